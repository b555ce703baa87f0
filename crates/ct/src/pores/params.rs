//! The parameters of the search for pores, and its steps.

use super::analysis::Analysis;
use super::collector::SweepResult;
use super::exterior::SurfaceIndex;
use super::field::FieldOfView;
use super::partial_volume::PartialVolumeModel;
use super::pore::ClassLimits;
use super::shading::FlattenedScan;
use super::slices::{CroppedScan, sample_slices};
use super::smoothing::SmoothedScan;
use super::survey::Survey;
use super::sweep::Sweep;
use super::{IntensityStatistics, Pores};
use meltwatch_core::{Error, Frames, Progress, Result, Spacing, check};
use meltwatch_regions::{Connectivity, Threshold};
use meltwatch_registration::{Ct, Grid};
use std::ops::Range;

/// The parameters of a search for [`Pores`].
#[derive(Clone, Debug)]
#[must_use]
pub struct PoresParams {
    spacing: Option<Spacing>,
    threshold: Option<f32>,
    material_level: Option<f32>,
    roi: Option<[Range<usize>; 3]>,
    connectivity: u8,
    min_voxels: u64,
    min_feature_size: f64,
    class_limits: ClassLimits,
    open_pores: bool,
    progress: Progress,
}

impl Default for PoresParams {
    fn default() -> Self {
        Self {
            spacing: None,
            threshold: None,
            material_level: None,
            roi: None,
            connectivity: 26,
            min_voxels: 1,
            min_feature_size: 0.3,
            class_limits: ClassLimits { gas_diameter: 0.02, round: 0.9, resolved_voxels: 27 },
            open_pores: true,
            progress: Progress::default(),
        }
    }
}

impl PoresParams {
    /// The size of a voxel. Default: what the scan states; if it states none, that is an error.
    pub fn spacing(self, spacing: Spacing) -> Self {
        Self { spacing: Some(spacing), ..self }
    }

    /// Counts whole voxels of at most this value as void, with no correction for noise, shading or fixtures.
    /// Default: halfway between air and the local material level, with partial voxels.
    pub fn threshold(self, threshold: f32) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// The approximate grey level of the part, among several solids. Default: the brightest solid.
    pub fn material_level(self, material_level: f32) -> Self {
        Self { material_level: Some(material_level), ..self }
    }

    /// Restricts the search to these ranges of columns, rows and slices. Positions still refer to the
    /// complete scan. Default: all voxels.
    pub fn roi(self, roi: [Range<usize>; 3]) -> Self {
        Self { roi: Some(roi), ..self }
    }

    /// Connects voxels that share a face (6), or also an edge or a corner (26). Default: 26.
    pub fn connectivity(self, connectivity: u8) -> Self {
        Self { connectivity, ..self }
    }

    /// The minimum voxel count of a pore. Default: 1.
    pub fn min_voxels(self, min_voxels: u64) -> Self {
        Self { min_voxels, ..self }
    }

    /// The width in millimetres of the narrowest designed feature. An open cavity is designed if it is at least
    /// this wide and has a constant cross-section. Default: 0.3.
    pub fn min_feature_size(self, min_feature_size: f64) -> Self {
        Self { min_feature_size, ..self }
    }

    /// The diameter in millimetres that separates gas pores from lack of fusion. Default: 0.02.
    pub fn gas_diameter(self, gas_diameter: f64) -> Self {
        Self { class_limits: ClassLimits { gas_diameter, ..self.class_limits }, ..self }
    }

    /// The minimum sphericity of a round pore. Default: 0.9.
    pub fn round(self, round: f64) -> Self {
        Self { class_limits: ClassLimits { round, ..self.class_limits }, ..self }
    }

    /// The minimum voxel count of a pore whose shape is resolved. Default: 27.
    pub fn resolved_voxels(self, resolved_voxels: u64) -> Self {
        Self { class_limits: ClassLimits { resolved_voxels, ..self.class_limits }, ..self }
    }

    /// Whether to search for [open pores](Pores::open_pores) too. Default: true.
    pub fn open_pores(self, open_pores: bool) -> Self {
        Self { open_pores, ..self }
    }

    /// Reports progress, and cancels the search.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Finds the pores in a scan whose material is bright.
    pub fn find(&self, scan: &dyn Frames) -> Result<Pores> {
        let (mut pores, surface) = self.segment(scan)?;
        surface.inspect(|surface| pores.measure_surface_distances(surface));
        Ok(pores)
    }

    /// Measures the pores of a mask, in which they are above 0 and unassessed voxels are NaN. Outside air in the
    /// mask is ignored. `scan` gives the part's outline and volume; without it, all else is material.
    pub fn measure_mask(&self, mask: &dyn Frames, scan: Option<&dyn Frames>) -> Result<Pores> {
        let (grid, ranges) = self.check(scan.unwrap_or(mask))?;
        let [actual, expected] =
            [mask, scan.unwrap_or(mask)].map(|frames| (frames.info().len, frames.info().dim));
        if actual != expected {
            return Err(Error::shape_mismatch(format!(
                "`pore_mask` has shape {actual:?}, but the scan has {expected:?}"
            )));
        }
        let field = FieldOfView::full((grid.dim().1, grid.dim().2));
        let sweep = Sweep {
            void_range: Threshold::above(0.0),
            solid_value: 0.0,
            ..self.build_sweep(grid, &field, 0.0)
        };
        let mut marked = self.run_sweep(&sweep, &CroppedScan { scan: mask, ranges })?;
        marked.count_pore_voxels();
        let Some(scan) = scan else { return Ok(marked) };
        let (mut part, surface) = self.clone().open_pores(false).segment(scan)?;
        for (slice, marked) in part.slices.iter_mut().zip(&marked.slices) {
            slice.material = (slice.material + slice.pores).saturating_sub(marked.pores);
            slice.unreadable = slice.unreadable.max(marked.unreadable);
        }
        (part.pores, part.rejected_component_count) = (marked.pores, marked.rejected_component_count);
        part.count_pore_voxels();
        surface.inspect(|surface| part.measure_surface_distances(surface));
        Ok(part)
    }

    fn segment(&self, scan: &dyn Frames) -> Result<(Pores, Option<SurfaceIndex>)> {
        let (grid, ranges) = self.check(scan)?;
        let scan = &CroppedScan { scan, ranges };
        let samples = sample_slices(scan, &self.progress)?;
        let field = &FieldOfView::detect(&samples.1)?;
        let mut pores = match self.threshold {
            Some(threshold) => {
                drop(samples);
                Pores {
                    threshold: Some(threshold),
                    ..self.run_sweep(&self.build_sweep(grid, field, threshold), scan)?
                }
            }
            None => {
                let survey =
                    Survey { scan, field, material_level: self.material_level, progress: &self.progress };
                let statistics = survey.run(samples)?;
                if statistics.has_sufficient_contrast() {
                    self.sweep_automatically(grid, field, scan, statistics)?
                } else {
                    let scan = &SmoothedScan::new(scan, field);
                    let statistics = Survey { scan, ..survey }.run(sample_slices(scan, &self.progress)?)?;
                    self.sweep_automatically(
                        grid,
                        field,
                        scan,
                        IntensityStatistics { smoothed: true, ..statistics },
                    )?
                }
            }
        };
        let Self { min_voxels, min_feature_size, open_pores: finds_open_pores, .. } = *self;
        let class_limits = self.resolve_class_limits(&grid);
        let surface =
            Analysis { class_limits, min_voxels, min_feature_size, finds_open_pores }.run(&mut pores);
        pores.count_pore_voxels();
        match (pores.total().material, pores.threshold) {
            (0, Some(threshold)) => Err(Error::input(format!(
                "no material detected: no voxel exceeds the threshold of {threshold}"
            ))),
            _ => Ok((pores, surface)),
        }
    }

    fn sweep_automatically(
        &self,
        grid: Grid<Ct>,
        field: &FieldOfView,
        scan: &dyn Frames,
        statistics: IntensityStatistics,
    ) -> Result<Pores> {
        let (threshold, material) = (statistics.threshold(), statistics.material);
        let halo_width = if statistics.smoothed { 2 } else { 1 };
        let sweep = Sweep {
            solid_value: material,
            outside_value: statistics.air.unwrap_or(threshold),
            seed_threshold: statistics.seed_threshold(),
            partial_volumes: statistics.air.map(|air| PartialVolumeModel {
                air,
                material,
                threshold,
                halo_width,
            }),
            material_range: statistics.material_range(),
            ..self.build_sweep(grid, field, threshold)
        };
        let flattened = FlattenedScan { scan, field, statistics };
        let pores = self.run_sweep(&sweep, if statistics.flattened { &flattened } else { scan })?;
        Ok(Pores { threshold: Some(threshold), intensity_statistics: Some(statistics), ..pores })
    }

    fn build_sweep<'a>(&'a self, grid: Grid<Ct>, field: &'a FieldOfView, threshold: f32) -> Sweep<'a> {
        Sweep {
            grid,
            field,
            void_range: Threshold::at_most(threshold),
            solid_value: field.value_range[1].max(threshold + threshold.abs().max(1.0)),
            outside_value: field.value_range[0].min(threshold),
            seed_threshold: f32::INFINITY,
            partial_volumes: None,
            material_range: [f32::MIN, f32::MAX],
            connectivity: if self.connectivity == 26 { Connectivity::Eight } else { Connectivity::Four },
            min_voxels: self.min_voxels,
            class_limits: self.resolve_class_limits(&grid),
            progress: &self.progress,
        }
    }

    /// No shape is resolved in a single slice.
    fn resolve_class_limits(&self, grid: &Grid<Ct>) -> ClassLimits {
        let resolved_voxels = if grid.dim().0 > 1 { self.class_limits.resolved_voxels } else { u64::MAX };
        ClassLimits { resolved_voxels, ..self.class_limits }
    }

    fn run_sweep(&self, sweep: &Sweep, scan: &dyn Frames) -> Result<Pores> {
        let (SweepResult { mut pores, slices, rejected_component_count, has_air }, downsampled_volume) =
            sweep.run(scan)?;
        pores.sort_by(|a, b| b.volume.total_cmp(&a.volume));
        Ok(Pores {
            grid: sweep.grid,
            field: sweep.field.clone(),
            first_slice: self.roi.as_ref().map_or(0, |roi| roi[2].start),
            pores,
            open_pores: Vec::new(),
            designed_cavities: Vec::new(),
            slices,
            rejected_component_count,
            has_air,
            fixture_volume: 0.0,
            threshold: None,
            intensity_statistics: None,
            downsampled_volume,
        })
    }

    /// Checks the parameters, and returns the grid and the index ranges of the region of interest.
    fn check(&self, scan: &dyn Frames) -> Result<(Grid<Ct>, [Range<usize>; 3])> {
        check::ensure(matches!(self.connectivity, 6 | 26), "connectivity", self.connectivity, "6 or 26")?;
        check::ensure_positive("gas_diameter", self.class_limits.gas_diameter)?;
        check::ensure_positive("min_feature_size", self.min_feature_size)?;
        check::ensure_in_range("round", self.class_limits.round, 0.0..=1.0)?;
        for (name, level) in [("threshold", self.threshold), ("material_level", self.material_level)] {
            level.map_or(Ok(()), |level| check::ensure(level.is_finite(), name, level, "finite"))?;
        }
        let info = scan.info();
        let unknown = || Error::ambiguous_input("the scan states no voxel size: set `spacing`", "spacing");
        let spacing = self.spacing.or(info.spacing).ok_or_else(unknown)?;
        for side in [spacing.x, spacing.y, spacing.z] {
            check::ensure_in_range("spacing", side, 1e-6..=1000.0)?;
        }
        if let Some(index) = (1..info.len).find(|&index| scan.id(index).abs_diff(scan.id(index - 1)) != 1) {
            let (previous, next) = (scan.id(index - 1), scan.id(index));
            return Err(Error::corrupt_data(format!(
                "slices are missing: slice {next} follows slice {previous}"
            )));
        }
        let grid = Grid::<Ct>::from_volume_dim((info.len, info.dim.0, info.dim.1), spacing)?;
        let (shape, ranges) = (grid.shape(), self.roi.clone().unwrap_or(grid.shape().map(|count| 0..count)));
        let is_valid = ranges.iter().zip(shape).all(|(range, count)| !range.is_empty() && range.end <= count);
        check::ensure(
            is_valid,
            "roi",
            format_args!("{ranges:?}"),
            format_args!("a non-empty box within {shape:?} voxels"),
        )?;
        let origin = grid.point(ranges.each_ref().map(|range| range.start as f64));
        Ok((Grid::new(ranges.each_ref().map(Range::len), grid.cell_size())?.with_origin(origin), ranges))
    }
}
