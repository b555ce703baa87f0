//! Small spots beside a laser or its plume, where no threshold separates them.
//!
//! They are the peaks of a centre-surround filter on the minimum of the last readings, in which most of the
//! moving light is gone.

use crate::scene::{Block, Foreground, SparseImage, block_from_fn};
use fearless_simd::{dispatch, prelude::*, u8x64};
use fearless_simd_macros::simd;
use meltwatch_core::simd_level;

/// The lowest response of a peak, as a fraction of the intensity range.
const MIN_RESPONSE: f32 = 0.05;
/// The most peaks in one reading.
pub(super) const MAX_PEAKS: usize = 1024;

#[derive(Debug)]
pub(super) struct PeakFinder {
    minimum: SparseImage,
    response: SparseImage,
    /// The (row, column) of each peak.
    pub peaks: Vec<(usize, usize)>,
}

impl PeakFinder {
    pub fn new(dim: (usize, usize)) -> Self {
        Self {
            minimum: SparseImage::new(dim),
            response: SparseImage::new(dim),
            peaks: Vec::with_capacity(MAX_PEAKS),
        }
    }

    /// Finds the peaks in the minimum of the last `reading_count` readings.
    pub fn find(&mut self, foreground: &Foreground, reading_count: usize, width: usize) {
        dispatch!(simd_level(), simd => find(simd, self, foreground, reading_count, width));
    }
}

#[inline(always)]
fn average(a: u8, b: u8) -> u8 {
    (u16::from(a).wrapping_add(b.into()).wrapping_add(1) >> 1) as u8
}

/// The average of the pixels `step` bytes before and after each pixel of a block.
#[inline(always)]
fn average_opposite(image: &SparseImage, offset: usize, step: usize) -> Block {
    let (before, after) = (image.block(offset - step), image.block(offset + step));
    block_from_fn(
        #[inline(always)]
        |lane| average(before[lane], after[lane]),
    )
}

#[simd]
fn find<S: Simd>(
    simd: S,
    finder: &mut PeakFinder,
    foreground: &Foreground,
    reading_count: usize,
    width: usize,
) {
    let PeakFinder { minimum, response, peaks } = finder;
    let threshold = (MIN_RESPONSE * foreground.bytes_per_contrast) as u8;
    minimum.clear();
    response.clear();
    peaks.clear();
    for offset in foreground.excess(0).block_offsets() {
        let mut lowest = u8x64::load_array_ref(simd, foreground.excess(0).block(offset));
        for age in 1..reading_count {
            lowest = lowest.min(u8x64::load_array_ref(simd, foreground.excess(age).block(offset)));
        }
        if lowest.simd_gt(0).any_true() {
            minimum.write_block(offset, &lowest.to_array(), true);
        }
    }
    let stride = minimum.stride();
    for offset in minimum.block_offsets() {
        let pair = |step: usize| average_opposite(minimum, offset, step);
        let (centre, horizontal, vertical) = (minimum.block(offset), pair(1), pair(stride));
        let ring = [pair(3), pair(3 * stride), pair(2 * stride + 2), pair(2 * stride - 2)];
        let values = block_from_fn(
            #[inline(always)]
            |lane| {
                let surround =
                    average(average(ring[0][lane], ring[1][lane]), average(ring[2][lane], ring[3][lane]));
                average(centre[lane], average(horizontal[lane], vertical[lane])).saturating_sub(surround)
            },
        );
        if u8x64::load_array_ref(simd, &values).simd_gt(threshold).any_true() {
            response.write_block(offset, &values, true);
        }
    }
    let mut first_unseen = 0;
    for offset in response.block_offsets() {
        let load = |offset: usize| u8x64::load_array_ref(simd, response.block(offset));
        // Of equal neighbours, the first in raster order is the peak.
        let earlier = load(offset - 1)
            .max(load(offset - stride - 1))
            .max(load(offset - stride))
            .max(load(offset - stride + 1));
        let later = load(offset + 1)
            .max(load(offset + stride - 1))
            .max(load(offset + stride))
            .max(load(offset + stride + 1));
        let mut lanes =
            (load(offset).simd_gt(earlier.max(threshold)) & load(offset).simd_ge(later)).to_bitmask();
        while lanes != 0 && peaks.len() < MAX_PEAKS {
            let peak = offset + lanes.trailing_zeros() as usize;
            lanes &= lanes - 1;
            // The last block of a row overlaps the one before it.
            if peak >= first_unseen && response.position(peak).1 < width {
                peaks.push(response.position(peak));
                first_unseen = peak + 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::Background;
    use ndarray::{Array2, s};

    #[test]
    fn spot_is_found_under_a_laser_that_touches_it_in_every_frame() {
        let (mut background, mut foreground) = (Background::new((30, 100)), Foreground::new((30, 100), 4));
        background.reset(&Array2::<u8>::zeros((30, 100)).view());
        for columns in [50..62, 62..74, 55..67] {
            let spot = |(y, x): (usize, usize)| {
                200.0 * (-((x as f32 - 62.0).powi(2) + (y as f32 - 15.0).powi(2)) / 4.0).exp()
            };
            let mut frame = Array2::from_shape_fn((30, 100), |index| spot(index) as u8);
            frame.slice_mut(s![5..25, columns]).fill(255);
            foreground.push(&frame.view(), &background, 100.0);
        }
        let mut finder = PeakFinder::new((30, 100));
        finder.find(&foreground, 3, 100);
        assert_eq!(finder.peaks, [(15, 62)]);
    }
}
