//! The single pass through a scan: some threads read and label slices while another links them.

use super::collector::{PoreCollector, SweepResult};
use super::field::FieldOfView;
use super::overview::compute_binning;
use super::partial_volume::{PartialVolume, PartialVolumeModel};
use super::pore::ClassLimits;
use super::slices::read_slice;
use meltwatch_core::{Frames, Image, Pixel, Progress, Result, filter, with_pixels};
use meltwatch_regions::{Connectivity, Labeller, Regions, Threshold};
use meltwatch_registration::{Ct, Grid, Volume};
use ndarray::{Array2, Array3, ArrayViewMut2, Axis};
use rayon::prelude::*;
use std::sync::{Mutex, PoisonError};

/// Noise forms no component of this many voxels.
pub(super) const MAX_NOISE_VOXELS: usize = 27;
/// The maximum number of voxels that are being read at once, and the target number in one batch.
const MAX_READ_VOXELS: usize = 32_000_000;
const BATCH_VOXELS: usize = 8_000_000;

pub(super) struct Sweep<'a> {
    pub grid: Grid<Ct>,
    pub field: &'a FieldOfView,
    /// The values that are void.
    pub void_range: Threshold,
    /// The substitutes for a value that is not finite, and for one that is out of view in the overview.
    pub solid_value: f32,
    pub outside_value: f32,
    /// A component of under [`MAX_NOISE_VOXELS`] is a pore only if it has a value this low.
    pub seed_threshold: f32,
    /// `None` to count whole voxels.
    pub partial_volumes: Option<PartialVolumeModel>,
    /// A void whose surroundings are outside this range is in a fixture.
    pub material_range: [f32; 2],
    pub connectivity: Connectivity,
    pub min_voxels: u64,
    pub class_limits: ClassLimits,
    pub progress: &'a Progress,
}

pub(super) struct LabelledSlice {
    pub z: usize,
    pub image: Image,
    pub is_blank: bool,
    pub regions: Regions,
    /// For each region, whether it is too large or too dark to be noise.
    pub is_significant: Vec<bool>,
    pub partial_volumes: Vec<PartialVolume>,
    pub non_finite_count: u64,
}

impl Sweep<'_> {
    /// The components of the scan, and its downsampled copy.
    pub fn run(&self, scan: &dyn Frames) -> Result<(SweepResult, Volume<Ct>)> {
        let ((len, rows, columns), binning) = (self.grid.dim(), compute_binning(&self.grid));
        let reader_count = rayon::current_num_threads().min(MAX_READ_VOXELS / (rows * columns)).max(1);
        let mut labellers: Vec<_> = (0..reader_count).map(|_| Labeller::new(self.connectivity)).collect();
        let batch_size = (BATCH_VOXELS / (rows * columns)).min(32).max(reader_count);
        let overview_grid = self.grid.binned(binning);
        let mut overview = Array3::zeros(overview_grid.dim());
        let (mut collector, mut pending, mut buffers) = (PoreCollector::new(self), Vec::new(), Vec::new());
        for first in (0..len + batch_size).step_by(batch_size) {
            self.progress.report("finding pores", first.min(len), len)?;
            buffers.resize_with(batch_size.max(buffers.len()), Image::default);
            let tasks =
                (first..len.min(first + batch_size)).zip(buffers.split_off(buffers.len() - batch_size));
            let (labelled, linked) = rayon::join(
                || self.label_batch(scan, tasks, &mut labellers),
                || {
                    for (slice, binned) in pending.drain(..) {
                        let (slice, binned): (LabelledSlice, Array2<f32>) = (slice, binned);
                        let (cell, offset) = (slice.z / binning[2], slice.z % binning[2]);
                        let slice_count = binning[2].min(len - cell * binning[2]);
                        accumulate_plane(
                            overview.index_axis_mut(Axis(0), cell),
                            &binned,
                            offset,
                            slice_count,
                        );
                        buffers.extend(collector.push(slice)?);
                    }
                    Ok(())
                },
            );
            pending = Result::and(linked, labelled)?;
        }
        Ok((collector.finish()?, Volume::from_grid(overview_grid, overview)?))
    }

    /// Each reader takes the next slice when it is idle, so that a compressed file is read in order.
    fn label_batch(
        &self,
        scan: &dyn Frames,
        tasks: impl Iterator<Item = (usize, Image)> + Send,
        labellers: &mut [Labeller],
    ) -> Result<Vec<(LabelledSlice, Array2<f32>)>> {
        let tasks = Mutex::new(tasks);
        let next_task = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let labelled = labellers.par_iter_mut().flat_map_iter(|labeller| {
            std::iter::from_fn(next_task).map(move |(z, mut image)| {
                read_slice(scan, z, &mut image)?;
                let is_blank = self.field.is_blank(&image);
                let (slice, binned) =
                    with_pixels!(&mut image, |pixels| self.label(z, pixels, is_blank, labeller));
                Ok((LabelledSlice { image, ..slice }, binned))
            })
        });
        let mut labelled: Vec<(LabelledSlice, _)> = labelled.collect::<Result<_>>()?;
        labelled.sort_by_key(|(slice, _)| slice.z);
        Ok(labelled)
    }

    fn label<P: Pixel>(
        &self,
        z: usize,
        pixels: &mut Array2<P>,
        is_blank: bool,
        labeller: &mut Labeller,
    ) -> (LabelledSlice, Array2<f32>) {
        if is_blank {
            pixels.fill(P::from_f32(self.outside_value));
        }
        self.field.fill_outside(pixels, self.outside_value);
        let is_finite = |value: P| P::FULL_SCALE.is_some() || value.into().is_finite();
        let non_finite_count = pixels.fold(0, |count, &value| count + u64::from(!is_finite(value)));
        if non_finite_count > 0 {
            pixels.mapv_inplace(|value| if is_finite(value) { value } else { P::from_f32(self.solid_value) });
        }
        let binned = match compute_binning(&self.grid) {
            [1, 1, _] => pixels.mapv(Into::into),
            [across, down, _] => filter::block_means(pixels.view(), (down, across)),
        };
        self.field.fill_outside(pixels, self.solid_value);
        let regions = match is_blank {
            true => labeller.label_runs(pixels.dim(), []),
            false => labeller.label(pixels.view(), &self.void_range),
        };
        let is_significant = regions.iter().map(|region| {
            region.area() >= MAX_NOISE_VOXELS
                || region.pixels().any(|pixel| pixels[pixel].into() <= self.seed_threshold)
        });
        let slice = LabelledSlice {
            z,
            image: Image::default(),
            is_blank,
            is_significant: is_significant.collect(),
            partial_volumes: vec![PartialVolume::default(); regions.len()],
            regions: regions.clone(),
            non_finite_count,
        };
        (slice, binned)
    }
}

/// Adds slice `offset` of the `slice_count` whose mean is `plane`.
fn accumulate_plane(mut plane: ArrayViewMut2<f32>, binned: &Array2<f32>, offset: usize, slice_count: usize) {
    let weight = (slice_count as f32).recip();
    // A fresh page that is read before it is written faults twice.
    if offset == 0 {
        plane.zip_mut_with(binned, |cell, value| *cell = weight * value);
    } else {
        plane.scaled_add(weight, binned);
    }
}
