//! The position of a volume's voxels in physical space.

use meltwatch_core::Spacing;

/// The origin and direction that a NRRD, MetaImage or OME-TIFF header states, in ITK's frame (LPS).
/// The default, for a file that states neither, is the identity.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct VolumeGeometry {
    /// The centre of the voxel at `origin_index`, in millimetres.
    pub origin: [f64; 3],
    /// (column, row, slice) of the file's first voxel: zero, unless the slices were reversed.
    pub origin_index: [usize; 3],
    /// The unit vectors along which the column, row and slice indices increase.
    pub axes: [[f64; 3]; 3],
    /// The header's unit of length. ITK does not apply it, so ITK's coordinates are millimetres divided by this.
    pub millimetres_per_unit: f64,
}

impl Default for VolumeGeometry {
    fn default() -> Self {
        let axes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        Self { origin: [0.0; 3], origin_index: [0; 3], axes, millimetres_per_unit: 1.0 }
    }
}

impl VolumeGeometry {
    /// Whether the voxels, taken as (column, row, slice), are a mirror image of the object.
    pub fn is_left_handed(&self) -> bool {
        let [[a, b, c], [d, e, f], [g, h, i]] = self.axes;
        a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g) < 0.0
    }

    /// The row-major affine matrix from (column, row, slice) times `spacing` to physical millimetres.
    pub fn to_physical_matrix(&self, spacing: Spacing) -> [[f64; 4]; 4] {
        let translation = self.voxel_position([0; 3], spacing);
        let [x, y, z] = self.axes;
        let row = |index: usize| [x[index], y[index], z[index], translation[index]];
        [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]]
    }

    /// The centre of the voxel at (column, row, slice), in physical millimetres.
    pub fn voxel_position(&self, index: [usize; 3], spacing: Spacing) -> [f64; 3] {
        let sizes = [spacing.x, spacing.y, spacing.z];
        let offset = |axis: usize| (index[axis] as f64 - self.origin_index[axis] as f64) * sizes[axis];
        std::array::from_fn(|component| {
            self.origin[component] + (0..3).map(|axis| self.axes[axis][component] * offset(axis)).sum::<f64>()
        })
    }

    /// Reverses the index along `axis`, which has `len` voxels.
    pub(crate) fn invert_axis(&mut self, axis: usize, len: usize) {
        self.axes[axis] = self.axes[axis].map(|component| 0.0 - component);
        self.origin_index[axis] = len - 1 - self.origin_index[axis];
    }
}
