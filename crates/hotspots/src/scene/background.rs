//! The static scene: one level for each pixel.

use super::sample::{PixelBuffer, Sample, row_slice};
use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use meltwatch_core::simd_level;
use ndarray::ArrayView2;
use std::ops::Range;

/// The time in which every row is updated once, in seconds.
const SWEEP_SECONDS: f64 = 0.1;
/// The highest rates of change, in multiples of the intensity range a second. They are low enough that neither
/// a hot-spot nor a passing recoater becomes part of the scene.
pub(super) const RISE_RATE: f32 = 0.25;
pub(super) const FALL_RATE: f32 = 0.5;

/// Limits on one update of a background level.
#[derive(Clone, Copy, Debug)]
struct StepLimits<P> {
    rise: P,
    fall: P,
    /// A level above this falls to it without limit.
    ceiling: P,
}

#[derive(Debug)]
pub(crate) struct Background {
    levels: PixelBuffer,
    width: usize,
    /// The lowest and the highest level in each row.
    row_minima: PixelBuffer,
    row_maxima: Vec<f32>,
    /// The position of the sweep, in rows.
    sweep_position: f64,
}

impl Background {
    pub fn new((height, width): (usize, usize)) -> Self {
        let levels = PixelBuffer::new(height * width);
        Self {
            levels,
            width,
            row_minima: PixelBuffer::new(height),
            row_maxima: vec![0.0; height],
            sweep_position: 0.0,
        }
    }

    #[inline(always)]
    pub fn row<P: Sample>(&self, row: usize) -> &[P] {
        &self.levels.as_slice()[row * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn level<P: Sample>(&self, (row, column): (usize, usize)) -> f32 {
        self.levels.as_slice::<P>()[row * self.width + column].into()
    }

    #[inline(always)]
    pub fn row_minimum<P: Sample>(&self, row: usize) -> P {
        self.row_minima.as_slice()[row]
    }

    /// Takes `frame` as the scene, including any laser in it.
    pub fn reset<P: Sample>(&mut self, frame: &ArrayView2<P>) {
        let limits =
            StepLimits { rise: P::from_f32(f32::MAX), fall: P::from_f32(f32::MAX), ceiling: P::default() };
        self.levels.as_mut_slice::<P>().fill(P::default());
        self.update_rows(frame, 0..frame.nrows(), limits);
    }

    /// Removes the light of a laser that was in the first frame: in each row that has a level above
    /// `bright_level`, levels fall at once to the frame's, but not below `floor`.
    pub fn remove_transients<P: Sample>(&mut self, frame: &ArrayView2<P>, bright_level: f32, floor: f32) {
        let limits = StepLimits { rise: P::default(), fall: P::default(), ceiling: P::from_f32(floor) };
        for row in 0..frame.nrows() {
            if self.row_maxima[row] > bright_level {
                self.update_rows(frame, row..row + 1, limits);
            }
        }
    }

    /// Moves the rows that are due after `elapsed` seconds towards `frame`. `span` is the intensity range.
    pub fn advance_sweep<P: Sample>(&mut self, frame: &ArrayView2<P>, elapsed: f64, span: f32) {
        let height = frame.nrows() as f64;
        let end = (self.sweep_position + height * elapsed / SWEEP_SECONDS).min(height);
        let rows = self.sweep_position as usize..end as usize;
        self.sweep_position = if end < height { end } else { 0.0 };
        let min_step = if P::FULL_SCALE.is_some() { 1.0 } else { 0.0 };
        let step = |rate: f32| P::from_f32((rate * span * SWEEP_SECONDS as f32).max(min_step));
        let limits =
            StepLimits { rise: step(RISE_RATE), fall: step(FALL_RATE), ceiling: P::from_f32(f32::MAX) };
        self.update_rows(frame, rows, limits);
    }

    fn update_rows<P: Sample>(&mut self, frame: &ArrayView2<P>, rows: Range<usize>, limits: StepLimits<P>) {
        dispatch!(simd_level(), simd => update_rows(simd, self, frame, rows, limits));
    }
}

#[simd]
fn update_rows<S: Simd, P: Sample>(
    _simd: S,
    background: &mut Background,
    frame: &ArrayView2<P>,
    rows: Range<usize>,
    limits: StepLimits<P>,
) {
    let min = |a: P, b: P| if a < b { a } else { b };
    let max = |a: P, b: P| if a > b { a } else { b };
    let width = background.width;
    for row in rows {
        let levels = &mut background.levels.as_mut_slice::<P>()[row * width..][..width];
        let (mut lowest, mut highest) = (P::from_f32(f32::MAX), P::from_f32(f32::MIN));
        for (level, &pixel) in levels.iter_mut().zip(row_slice(frame, row)) {
            let lower_limit = min(level.sub_saturating(limits.fall), limits.ceiling);
            *level = min(max(pixel, lower_limit), level.add_saturating(limits.rise));
            (lowest, highest) = (min(lowest, *level), max(highest, *level));
        }
        (background.row_minima.as_mut_slice()[row], background.row_maxima[row]) = (lowest, highest.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    #[test]
    fn laser_in_first_frame_is_removed_and_later_changes_are_rate_limited() {
        let mut background = Background::new((1, 3));
        background.reset(&array![[255u8, 255, 100]].view());
        background.remove_transients(&array![[90u8, 255, 255]].view(), 150.0, 98.0);
        assert_eq!(background.row::<u8>(0), [98, 255, 100]);
        // In one sweep of 0.1 s, a range of 200 allows a rise of 5 and a fall of 10.
        background.advance_sweep(&array![[0u8, 255, 255]].view(), 0.1, 200.0);
        assert_eq!(background.row::<u8>(0), [88, 255, 105]);
    }
}
