use fast_surface_nets::ndshape::RuntimeShape;
use fast_surface_nets::{SurfaceNetsBuffer, surface_nets};
use meltwatch_core::Spacing;
use ndarray::{Array3, ArrayView3, Axis};

/// A surface of triangles, for display: it rounds corners, so measure the mask instead.
#[derive(Clone, Debug, Default)]
pub struct DisplayMesh {
    pub(super) vertices: Vec<[f32; 3]>,
    pub(super) triangles: Vec<[u32; 3]>,
}

impl DisplayMesh {
    /// The surface of a mask, (slice, row, column), in millimetres. Any value but 0 or `false` is inside.
    ///
    /// The mask is first coarsened to at most `cells` a side (up to 512). A blob smaller than a coarse
    /// cell is drawn at about the cell's size rather than lost.
    pub fn from_mask<M: Copy + Default + PartialEq>(
        mask: ArrayView3<M>,
        spacing: Spacing,
        cells: usize,
    ) -> Self {
        let sides: [usize; 3] = mask.dim().into();
        let pitch = [spacing.z, spacing.y, spacing.x];
        let cells = cells.clamp(1, 512);
        // Coarse cells are close to cubes, whatever the shape of the mask's own.
        let cube = (0..3).map(|axis| sides[axis] as f64 * pitch[axis]).fold(0.0, f64::max) / cells as f64;
        let factors = [0, 1, 2].map(|axis| {
            ((cube / pitch[axis]).round() as usize)
                .max(sides[axis].div_ceil(cells))
                .clamp(1, sides[axis].max(1))
        });
        let mesh = Self::from_occupancy(&measure_occupancy(mask, factors));
        let to_mm =
            |axis: usize, position: f64| ((position - 0.5) * factors[axis] as f64 - 0.5) * pitch[axis];
        mesh.map(|[x, y, z]| [to_mm(2, x), to_mm(1, y), to_mm(0, z)])
    }

    /// The surface of a grid, (slice, row, column), of occupied fractions from 0 to 1, in millimetres.
    pub fn from_fractions(fractions: ArrayView3<f32>, spacing: Spacing) -> Self {
        let (slices, rows, columns) = fractions.dim();
        let mut padded = Array3::zeros((slices + 3, rows + 3, columns + 3));
        padded.slice_mut(ndarray::s![1..=slices, 1..=rows, 1..=columns]).assign(&fractions);
        Self::from_occupancy(&padded)
            .map(|[x, y, z]| [(x - 1.0) * spacing.x, (y - 1.0) * spacing.y, (z - 1.0) * spacing.z])
    }

    /// A sphere for each (centre, diameter).
    pub fn from_spheres(spheres: impl IntoIterator<Item = ([f64; 3], f64)>) -> Self {
        const RINGS: u32 = 6;
        const AROUND: u32 = 10;
        let mut mesh = Self::default();
        for (centre, diameter) in spheres {
            let first = mesh.vertices.len() as u32;
            let index = |ring: u32, step: u32| first + ring * AROUND + step % AROUND;
            for (ring, step) in (0..=RINGS).flat_map(|ring| (0..AROUND).map(move |step| (ring, step))) {
                let (across, up) = (std::f64::consts::PI * f64::from(ring) / f64::from(RINGS)).sin_cos();
                let (y, x) = (std::f64::consts::TAU * f64::from(step) / f64::from(AROUND)).sin_cos();
                let direction = [across * x, across * y, up];
                mesh.vertices
                    .push([0, 1, 2].map(|axis| (centre[axis] + direction[axis] * diameter / 2.0) as f32));
                if ring < RINGS - 1 {
                    mesh.triangles.push([
                        index(ring, step),
                        index(ring + 1, step),
                        index(ring + 1, step + 1),
                    ]);
                }
                if ring > 0 && ring < RINGS {
                    mesh.triangles.push([
                        index(ring, step),
                        index(ring + 1, step + 1),
                        index(ring, step + 1),
                    ]);
                }
            }
        }
        mesh
    }

    /// Moves each vertex, for example from one space into another.
    #[must_use]
    pub fn map(mut self, transform: impl Fn([f64; 3]) -> [f64; 3]) -> Self {
        for vertex in &mut self.vertices {
            *vertex = transform(vertex.map(f64::from)).map(|value| value as f32);
        }
        self
    }

    /// The corners, as (x, y, z).
    pub fn vertices(&self) -> &[[f32; 3]] {
        &self.vertices
    }

    /// Each triangle's three vertices, anticlockwise from outside.
    pub fn triangles(&self) -> &[[u32; 3]] {
        &self.triangles
    }

    /// The surface at which cells are half full, in units of cells.
    fn from_occupancy(occupancy: &Array3<f32>) -> Self {
        let depth = Array3::from_shape_fn(occupancy.dim(), |(z, y, x)| {
            let fraction = occupancy[(z, y, x)];
            // The border is empty, so a cell with something in it has all six neighbours.
            let around =
                || [(z - 1, y, x), (z + 1, y, x), (z, y - 1, x), (z, y + 1, x), (z, y, x - 1), (z, y, x + 1)];
            let is_isolated =
                fraction > 0.0 && fraction <= 0.5 && around().iter().all(|&cell| occupancy[cell] <= fraction);
            if is_isolated { -1.5 } else { 0.499 - fraction }
        });
        let (slices, rows, columns) = depth.dim();
        let sides = [columns, rows, slices].map(|side| side as u32);
        let (shape, depth) = (RuntimeShape::<u32, 3>::new(sides), depth.into_raw_vec_and_offset().0);
        let mut buffer = SurfaceNetsBuffer::default();
        surface_nets(&depth, &shape, [0; 3], sides.map(|side| side - 1), &mut buffer);
        Self { vertices: buffer.positions, triangles: buffer.indices.as_chunks().0.to_vec() }
    }
}

/// The occupied fraction of each block of the mask, with an empty border that closes the surface. The border is
/// double at the far ends, where `surface_nets` leaves out the last faces.
fn measure_occupancy<M: Copy + Default + PartialEq>(
    mask: ArrayView3<M>,
    [down, along, across]: [usize; 3],
) -> Array3<f32> {
    let (slices, rows, columns) = mask.dim();
    let mut occupancy =
        Array3::zeros((slices.div_ceil(down) + 3, rows.div_ceil(along) + 3, columns.div_ceil(across) + 3));
    let weight = 1.0 / (down * along * across) as f32;
    for (z, slice) in mask.axis_iter(Axis(0)).enumerate() {
        for (y, row) in slice.rows().into_iter().enumerate() {
            for (x, block) in row.axis_chunks_iter(Axis(0), across).enumerate() {
                let inside = block.iter().filter(|&&value| value != M::default()).count();
                occupancy[(z / down + 1, y / along + 1, x + 1)] += inside as f32 * weight;
            }
        }
    }
    occupancy
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::s;

    /// By the divergence theorem, so it is right only for a closed surface that faces outwards.
    fn volume(mesh: &DisplayMesh) -> f32 {
        let signed = |triangle: &[u32; 3]| {
            let [a, b, c] = triangle.map(|vertex| mesh.vertices[vertex as usize]);
            (0..3)
                .map(|i| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3]))
                .sum::<f32>()
        };
        mesh.triangles.iter().map(signed).sum::<f32>() / 6.0
    }

    fn bounds(mesh: &DisplayMesh, axis: usize) -> (f32, f32) {
        mesh.vertices
            .iter()
            .fold((f32::MAX, f32::MIN), |(low, high), v| (low.min(v[axis]), high.max(v[axis])))
    }

    #[test]
    fn box_at_the_border_is_closed_and_positioned() {
        let mut mask = Array3::from_elem((40, 60, 80), false);
        mask.slice_mut(s![..40, 10..50, 20..80]).fill(true);
        for cells in [200, 40] {
            let mesh = DisplayMesh::from_mask(mask.view(), Spacing::new(0.1, 0.1, 0.05), cells);
            for (axis, (low, high)) in [(1.95, 7.95), (0.95, 4.95), (-0.025, 1.975)].into_iter().enumerate() {
                let actual = bounds(&mesh, axis);
                assert!((actual.0 - low).abs() < 0.01 && (actual.1 - high).abs() < 0.01, "{actual:?}");
            }
            assert!((volume(&mesh) / 48.0 - 1.0).abs() < 0.03, "{}", volume(&mesh));
        }
    }

    #[test]
    fn downsampling_preserves_one_voxel_and_an_empty_mask() {
        let mut mask = Array3::<u8>::zeros((50, 50, 50));
        mask[(12, 22, 47)] = 1;
        let (low, high) = bounds(&DisplayMesh::from_mask(mask.view(), Spacing::cube(1.0), 10), 0);
        assert!(low < 47.0 && 47.0 < high && high - low < 6.0);
        assert!(
            DisplayMesh::from_mask(mask.slice(s![..0, .., ..]), Spacing::cube(1.0), 10).triangles.is_empty()
        );
    }

    #[test]
    fn sphere_is_closed_with_outward_normals() {
        let expected = 4.0 / 3.0 * std::f32::consts::PI;
        assert!(
            (0.85..1.0).contains(&(volume(&DisplayMesh::from_spheres([([1.0, 2.0, 3.0], 2.0)])) / expected))
        );
    }
}
