//! The temporal noise of the camera.

use super::cells::{CELL_COUNT, CELL_WIDTH, CellGrid};
use super::sample::Sample;
use meltwatch_core::statistics::quantile;
use ndarray::ArrayView2;

/// Every this many cells is measured.
const CELL_STEP: usize = 4;
/// The standard deviation of a pixel, over the lower quartile of the cells' mean absolute second differences.
const DEVIATION_FACTOR: f32 = 0.74;

#[derive(Debug, Default)]
pub(super) struct NoiseEstimator {
    /// The differences between neighbouring pixels in the last sample, which the glow of a laser hardly changes.
    gradients: [[f32; CELL_WIDTH - 1]; CELL_COUNT / CELL_STEP],
    /// The standard deviation of a pixel.
    pub deviation: f32,
}

impl NoiseEstimator {
    /// Samples a frame and, if `is_same_scene`, updates the estimate from the change since the last sample.
    pub fn measure<P: Sample>(&mut self, grid: &CellGrid, frame: &ArrayView2<P>, is_same_scene: bool) {
        let mut changes = [0.0; CELL_COUNT / CELL_STEP];
        for (index, (previous, change)) in self.gradients.iter_mut().zip(&mut changes).enumerate() {
            let pixels = grid.read_cell(frame, index * CELL_STEP).map(Into::<f32>::into);
            for (pair, previous) in pixels.windows(2).zip(previous) {
                let gradient = pair[1] - pair[0];
                *change += (gradient - std::mem::replace(previous, gradient)).abs();
            }
        }
        // Cells that are masked or clipped have no noise, and cells under a laser have too much.
        changes.sort_unstable_by_key(|&change| change == 0.0);
        let count = changes.iter().filter(|&&change| change > 0.0).count().max(changes.len() / 2);
        let deviation =
            DEVIATION_FACTOR * quantile(&mut changes[..count], 0.25).unwrap_or(0.0) / (CELL_WIDTH - 1) as f32;
        if is_same_scene {
            let weight = if self.deviation > 0.0 { 0.25 } else { 1.0 };
            self.deviation += weight * (deviation - self.deviation);
        }
    }
}
