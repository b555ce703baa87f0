//! The serialisable figures of a scan.

use super::{IntensityStatistics, Pore, PoreClass, Pores, ScanGap, Wall};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The figures of a scan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScanStatistics {
    /// The number of voxels along x, y and z.
    pub voxels: [usize; 3],
    /// A voxel's sides along x, y and z.
    pub voxel_size_mm: [f64; 3],
    /// The highest grey value that counts as void.
    pub threshold: Option<f32>,
    /// The statistics behind the threshold, unless it was given.
    pub levels: Option<IntensityStatistics>,
    /// Whether there is air around the part.
    pub outside_air: bool,
    /// The number of closed and cut pores.
    pub pores: usize,
    /// The number of those that the scan's border cuts.
    pub pores_cut: usize,
    /// The number of those in each class.
    pub classes: BTreeMap<String, usize>,
    /// The number of open pores.
    pub pores_open: usize,
    /// The number of cavities that are designed, and so are no pores.
    pub designed_cavities: usize,
    /// The number of components that were rejected as noise or as too small.
    pub specks: u64,
    /// The closed and cut pores' fraction of `part_volume_mm3`.
    pub porosity: Option<f64>,
    /// The open pores' fraction of the part's volume including them.
    pub open_porosity: Option<f64>,
    /// The fraction of all pores in the same volume.
    pub total_porosity: Option<f64>,
    /// The volume of the closed and cut pores.
    pub pore_volume_mm3: f64,
    /// The volume of the open pores.
    pub open_pore_volume_mm3: f64,
    /// The volume of the material and its closed and cut pores.
    pub part_volume_mm3: f64,
    /// The volume of other solids, which is excluded from the part.
    pub fixture_volume_mm3: f64,
    /// The largest equivalent diameter of a closed or cut pore.
    pub largest_pore_mm: Option<f64>,
    /// The largest distance across any pore.
    pub largest_extent_mm: Option<f64>,
    /// The largest [`Pore::sqrt_area`].
    pub largest_sqrt_area_mm: Option<f64>,
    /// The slices that were not assessed.
    pub gaps: Vec<ScanGap>,
}

impl Pores {
    /// The figures of the scan.
    pub fn statistics(&self) -> ScanStatistics {
        let (total, voxel_volume) = (self.total(), self.grid.spacing().volume());
        let class_count = |class: PoreClass| {
            (class.to_string(), self.pores.iter().filter(|pore| pore.class == class).count())
        };
        let (part_volume_mm3, pore_volume_mm3) =
            ((total.pores + total.material) as f64 * voxel_volume, total.pore_volume * voxel_volume);
        let open_pore_volume_mm3 = self.open_pores.iter().fold(0.0, |sum, pore| sum + pore.volume);
        let bulk_fraction =
            |volume: f64| (part_volume_mm3 > 0.0).then(|| volume / (part_volume_mm3 + open_pore_volume_mm3));
        let maximum = |measure: fn(&Pore) -> f64| self.iter().map(measure).reduce(f64::max);
        ScanStatistics {
            voxels: self.grid.shape(),
            voxel_size_mm: self.grid.cell_size(),
            threshold: self.threshold,
            levels: self.intensity_statistics,
            outside_air: self.has_air,
            pores: self.pores.len(),
            pores_cut: self.pores.iter().filter(|pore| pore.wall == Wall::Cut).count(),
            classes: PoreClass::ALL.map(class_count).into(),
            pores_open: self.open_pores.len(),
            designed_cavities: self.designed_cavities.len(),
            specks: self.rejected_component_count,
            porosity: total.porosity(),
            open_porosity: bulk_fraction(open_pore_volume_mm3),
            total_porosity: bulk_fraction(open_pore_volume_mm3 + pore_volume_mm3),
            pore_volume_mm3,
            open_pore_volume_mm3,
            part_volume_mm3,
            fixture_volume_mm3: self.fixture_volume,
            largest_pore_mm: self.pores.first().map(|pore| pore.diameter),
            largest_extent_mm: maximum(|pore| pore.largest_diameter),
            largest_sqrt_area_mm: maximum(|pore| pore.sqrt_area),
            gaps: self.gaps(),
        }
    }
}
