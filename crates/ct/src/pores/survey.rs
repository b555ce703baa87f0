//! Estimates the [`IntensityStatistics`] of a scan from sampled slices.

use super::field::FieldOfView;
use super::intensity::{IntensityStatistics, MAX_NOISE_DEVIATIONS};
use super::phases::{Phases, Probe, collect_probes};
use super::shading::{compute_block_levels, compute_block_side, gather_neighbourhood};
use super::slices::read_slice;
use meltwatch_core::statistics::quantile;
use meltwatch_core::{Error, Frames, Image, Progress, Result, with_pixels};
use ndarray::Array2;
use rayon::prelude::*;

/// The shading is corrected if it exceeds this fraction of the contrast.
const MAX_SHADING: f32 = 0.15;
/// The number of dark voxels that determine the level of air where the material fills the field.
const MIN_DARK_VOXEL_COUNT: usize = 200;
/// The distance in slices over which a phase must keep its level: wider than an edge.
const AXIAL_LAG: usize = 3;

pub(super) struct Survey<'a> {
    pub scan: &'a dyn Frames,
    pub field: &'a FieldOfView,
    pub material_level: Option<f32>,
    pub progress: &'a Progress,
}

impl Survey<'_> {
    pub fn run(&self, (indices, samples): (Vec<usize>, Vec<Image>)) -> Result<IntensityStatistics> {
        let field = self.field;
        let probes = samples.par_iter().enumerate();
        let probes: Vec<Probe> = probes
            .flat_map_iter(|(index, slice)| {
                with_pixels!(slice, |pixels| collect_probes(pixels, index, field))
            })
            .collect();
        let phases =
            Phases::detect(&probes, self.material_level, |probes| self.read_neighbours(probes, &indices))?;
        let range = phases.map_or([f32::MIN, f32::MAX], |phases| phases.material_range());
        let blocks = samples
            .par_iter()
            .flat_map_iter(|slice| with_pixels!(slice, |pixels| compute_block_levels(pixels, field, range)));
        let mut blocks: Vec<f32> = blocks.filter(|level| level.is_finite()).collect();
        let fallback = phases.map_or(field.value_range[1], |phases| phases.material);
        let [low, material, high] =
            [0.1, 0.5, 0.9].map(|probability| quantile(&mut blocks, probability).unwrap_or(fallback));
        let mut statistics = IntensityStatistics {
            air: phases.map(|phases| phases.air),
            material,
            shading: [low, high],
            // Without air, nothing but shading can darken a complete block.
            min_material: quantile(&mut blocks, 0.002).filter(|_| phases.is_none()),
            noise: estimate_noise(&probes, range),
            smoothed: false,
            flattened: false,
            darker_phase: phases.and_then(|phases| phases.darker),
            brighter_phase: phases.and_then(|phases| phases.brighter),
        };
        if phases.is_none() {
            statistics.air = self.estimate_air_from_pores(&statistics, &samples)?;
        }
        statistics.air = statistics.air.filter(|&air| air < material);
        if statistics.air.is_none() && field.value_range[0] == field.value_range[1] && material <= 0.0 {
            return Err(Error::input(format!("no material detected: every sampled voxel is {material}")));
        }
        statistics.flattened = statistics.air.is_some_and(|air| high - low > MAX_SHADING * (material - air));
        Ok(statistics)
    }

    /// The value at each probe's pixel, [`AXIAL_LAG`] slices nearer to the middle of the scan.
    fn read_neighbours(&self, probes: &[&Probe], indices: &[usize]) -> Result<Vec<f32>> {
        let (len, mut slice, mut values) = (self.scan.info().len, Image::default(), Vec::new());
        for probes in probes.chunk_by(|a, b| a.sample == b.sample) {
            let index = indices[probes[0].sample];
            let neighbour = if 2 * index < len {
                (index + AXIAL_LAG).min(len - 1)
            } else {
                index.saturating_sub(AXIAL_LAG)
            };
            read_slice(self.scan, neighbour, &mut slice)?;
            values.extend(
                probes
                    .iter()
                    .map(|probe| with_pixels!(&slice, |pixels| Into::<f32>::into(pixels[probe.pixel]))),
            );
        }
        Ok(values)
    }

    /// Where material fills the field, the level of air is that of voxels far below their local material level.
    fn estimate_air_from_pores(
        &self,
        statistics: &IntensityStatistics,
        samples: &[Image],
    ) -> Result<Option<f32>> {
        let find_dark_voxels = |slice: &Image| {
            let mut values = Vec::new();
            if self.field.is_blank(slice) {
                return values;
            }
            let (slice, side) = (slice.to_f32().into_owned(), compute_block_side(slice.dim()));
            let blocks = compute_block_levels(&slice, self.field, [f32::MIN, f32::MAX]);
            // The darkest block nearby, so that a steep shading gradient is not taken for a pore.
            let levels = Array2::from_shape_fn(blocks.dim(), |block| {
                let level = quantile(&mut gather_neighbourhood(&blocks, block), 0.2);
                level.unwrap_or(f32::MIN).max(statistics.shading_limits()[0])
            });
            for (y, columns) in self.field.rows.iter().enumerate() {
                for x in columns.clone() {
                    let (value, level) = (slice[(y, x)], levels[(y / side, x / side)]);
                    if value < level - MAX_NOISE_DEVIATIONS * statistics.noise && value.is_finite() {
                        values.push(value);
                    }
                }
            }
            values
        };
        let len = self.scan.info().len;
        let mut values: Vec<f32> = samples.par_iter().flat_map_iter(find_dark_voxels).collect();
        let mut slice = Image::default();
        for index in 0..if samples.len() < len { len } else { 0 } {
            if values.len() >= MIN_DARK_VOXEL_COUNT {
                break;
            }
            self.progress.report("estimating the level of air", index, len)?;
            read_slice(self.scan, index, &mut slice)?;
            values.extend(find_dark_voxels(&slice));
        }
        if values.iter().any(|&value| !self.field.is_padding(value)) {
            values.retain(|&value| !self.field.is_padding(value));
        }
        // Most of these voxels lie on a pore's blurred wall.
        Ok(quantile(&mut values, 0.2))
    }
}

/// The standard deviation of the noise, from the probes whose ends are both in `range`.
fn estimate_noise(probes: &[Probe], [min, max]: [f32; 2]) -> f32 {
    let is_material =
        |probe: &&Probe| probe.means.iter().chain(&probe.values).all(|&value| value > min && value <= max);
    let (mut steps, mut values): (Vec<f32>, Vec<f32>) = probes
        .iter()
        .filter(is_material)
        .map(|probe| ((probe.values[0] - probe.values[1]).abs(), probe.values[0]))
        .unzip();
    // For Gaussian noise, the mean of the smallest 95% of the differences is one standard deviation.
    let max_step = quantile(&mut steps, 0.95).unwrap_or(0.0);
    steps.retain(|&step| step <= max_step);
    let from_steps =
        (steps.iter().map(|&step| f64::from(step)).sum::<f64>() / steps.len().max(1) as f64) as f32;
    // Dense pores inflate the differences, but only darken voxels, so the upper tail bounds the noise.
    let [low, high] = [0.7, 0.97].map(|probability| quantile(&mut values, probability).unwrap_or(0.0));
    if high > low { from_steps.min(high - low) } else { from_steps }
}
