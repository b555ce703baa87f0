//! The static texture of the scene. Light changes its level and keeps it; fog, defocus and a cover remove it.
//!
//! A cell's texture power is the covariance of its pixels in two frames, so temporal noise does not add to it,
//! and a fresh layer of powder has the same power as the last.

use super::cells::{CELL_COUNT, CELL_WIDTH, CellGrid, CellSet, CellValues};
use super::sample::Sample;
use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use meltwatch_core::simd_level;
use meltwatch_core::statistics::quantile;
use ndarray::ArrayView2;

/// Deviations are clipped to this fraction of the intensity range plus the noise, so that text and edges do not dominate.
const MAX_AMPLITUDE: f32 = 0.05;
/// A texture with a lower amplitude may be an artefact of compression or of the laser's glow.
const MIN_AMPLITUDE: f32 = 0.008;
/// The reference power must exceed this many standard errors of one measurement.
const MIN_SIGNIFICANCE: f32 = 8.0;
/// The number of measurements that a reference needs, and the most over which it is averaged.
const MIN_REFERENCE_COUNT: f32 = 4.0;
const MAX_REFERENCE_COUNT: f32 = 3000.0;
/// The most measurements over which the current power is averaged.
const MAX_CURRENT_COUNT: f32 = 4.0;

#[derive(Debug)]
pub(super) struct Texture {
    /// The deviations of each cell's pixels from their mean, in the last measurement.
    deviations: [[f32; CELL_WIDTH]; CELL_COUNT],
    /// The cells for which `deviations` is valid.
    sampled: CellSet,
    current: RunningMeans,
    reference: RunningMeans,
}

#[derive(Debug)]
struct RunningMeans {
    means: CellValues,
    counts: CellValues,
}

impl RunningMeans {
    const EMPTY: Self = Self { means: [0.0; _], counts: [0.0; _] };

    #[inline(always)]
    fn add(&mut self, cell: usize, value: f32, max_count: f32) {
        self.counts[cell] = (self.counts[cell] + 1.0).min(max_count);
        self.means[cell] += (value - self.means[cell]) / self.counts[cell];
    }
}

impl Texture {
    pub const EMPTY: Self = Self {
        deviations: [[0.0; _]; _],
        sampled: 0,
        current: RunningMeans::EMPTY,
        reference: RunningMeans::EMPTY,
    };

    /// Discards the current power, after a change of the scene.
    pub fn restart(&mut self) {
        (self.sampled, self.current) = (0, RunningMeans::EMPTY);
    }

    /// Measures `cells`, and adds the result to the reference if `is_reference`.
    pub fn measure<P: Sample>(
        &mut self,
        grid: &CellGrid,
        frame: &ArrayView2<P>,
        cells: CellSet,
        noise: f32,
        span: f32,
        is_reference: bool,
    ) {
        dispatch!(simd_level(), simd => measure(simd, self, grid, frame, cells, MAX_AMPLITUDE * span + noise, is_reference));
    }

    /// The mean current power of `cells` over their reference power, if they have a measurable texture.
    pub fn power_ratio(&self, cells: CellSet, noise: f32, span: f32) -> Option<f32> {
        self.compare(cells, noise, span, |powers| powers.iter().sum::<f32>() / powers.len() as f32)
    }

    /// The same for the lower quartile, which the cells on the edge of an obstruction do not affect.
    pub fn quartile_power_ratio(&self, cells: CellSet, noise: f32, span: f32) -> Option<f32> {
        self.compare(cells, noise, span, |powers| quantile(powers, 0.25).unwrap_or(0.0))
    }

    fn compare(&self, cells: CellSet, noise: f32, span: f32, average: fn(&mut [f32]) -> f32) -> Option<f32> {
        let (mut count, mut current, mut reference) = (0, [0.0; CELL_COUNT], [0.0; CELL_COUNT]);
        for cell in 0..CELL_COUNT {
            (current[count], reference[count]) = (self.current.means[cell], self.reference.means[cell]);
            let is_known =
                (self.reference.counts[cell] >= MIN_REFERENCE_COUNT) & (self.current.counts[cell] > 0.0);
            count += usize::from(is_known & (cells >> cell & 1 == 1));
        }
        let (power, variance) = (average(&mut reference[..count]), noise * noise);
        let standard_error = (variance * (power + variance) / (count * CELL_WIDTH) as f32).sqrt();
        let is_measurable =
            power > (MIN_AMPLITUDE * span).powi(2) && power > MIN_SIGNIFICANCE * standard_error;
        (count >= 4 && is_measurable).then(|| average(&mut current[..count]) / power)
    }
}

#[simd]
fn measure<S: Simd, P: Sample>(
    simd: S,
    texture: &mut Texture,
    grid: &CellGrid,
    frame: &ArrayView2<P>,
    cells: CellSet,
    max_amplitude: f32,
    is_reference: bool,
) {
    let mut remaining = cells;
    while remaining != 0 {
        let cell = remaining.trailing_zeros() as usize;
        remaining &= remaining - 1;
        let pixels = grid.read_cell(frame, cell);
        let values = f32x16::from_fn(
            simd,
            #[inline(always)]
            |lane| pixels[lane].into(),
        );
        let deviations =
            (values - P::sum(&pixels) / CELL_WIDTH as f32).max(-max_amplitude).min(max_amplitude);
        let previous = f32x16::load_array_ref(simd, &texture.deviations[cell]);
        texture.deviations[cell] = deviations.to_array();
        if texture.sampled >> cell & 1 == 1 {
            let power = (deviations * previous).reduce_sum() / CELL_WIDTH as f32;
            texture.current.add(cell, power, MAX_CURRENT_COUNT);
            if is_reference {
                texture.reference.add(cell, power, MAX_REFERENCE_COUNT);
            }
        }
    }
    texture.sampled = cells;
}
