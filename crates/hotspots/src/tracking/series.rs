//! The recent readings at the points of a probe.

use super::probe::{CORE, NEAR, PEAK_OFFSETS, PEAK_RADIUS, POINT_COUNT, Probe};
use crate::scene::{Foreground, HISTORY_LENGTH, PEDESTAL_CONTRAST};
use fearless_simd::{prelude::*, u8x16, u8x32};

const PEAK_SIDE: usize = 2 * PEAK_RADIUS + 1;

/// For each row around a peak, 0xFF at the points that lie in it; and the column of each point.
const PEAK_SHUFFLE: ([Reading; PEAK_SIDE], Reading) = {
    let (mut row_masks, mut columns, mut point) = ([[0; POINT_COUNT]; PEAK_SIDE], [0; POINT_COUNT], 0);
    while point < POINT_COUNT {
        let (dx, dy) = PEAK_OFFSETS[point];
        row_masks[(dy + PEAK_RADIUS as i8) as usize][point] = 0xFF;
        columns[point] = (dx + PEAK_RADIUS as i8) as u8;
        point += 1;
    }
    (row_masks, columns)
};

/// One reading's excess at each point, as stored by [`Foreground`].
pub(super) type Reading = [u8; POINT_COUNT];

/// The readings from the newest to the oldest.
#[derive(Clone, Debug)]
pub(super) struct Series {
    pub readings: [Reading; HISTORY_LENGTH],
    pub bytes_per_contrast: f32,
}

impl Series {
    #[inline(always)]
    pub fn read<S: Simd>(simd: S, probe: &Probe, foreground: &Foreground) -> Self {
        let (newest, mut readings) = (foreground.excess(0), [[0; POINT_COUNT]; HISTORY_LENGTH]);
        let mut images = [newest.bytes(); HISTORY_LENGTH];
        for (age, bytes) in images.iter_mut().enumerate() {
            *bytes = &foreground.excess(age).bytes()[..newest.bytes().len()];
        }
        if probe.is_peak && probe.clipped_fraction == 0.0 {
            // The points of a peak are fixed, so each row is one load and one shuffle.
            let first = newest.offset(probe.point(0)) - PEAK_RADIUS * (newest.stride() + 1);
            let columns = u8x32::load_array_ref(simd, &PEAK_SHUFFLE.1);
            for (reading, bytes) in readings.iter_mut().zip(&images) {
                let mut values = u8x32::splat(simd, 0);
                for (row, mask) in PEAK_SHUFFLE.0.iter().enumerate() {
                    let pixels = u8x16::from_slice(simd, &bytes[first + row * newest.stride()..][..16]);
                    values |= u8x32::block_splat(pixels).swizzle_dyn_within_blocks(columns)
                        & u8x32::load_array_ref(simd, mask);
                }
                *reading = values.to_array();
            }
        } else {
            for point in 0..POINT_COUNT {
                let offset = newest.offset(probe.point(point));
                for (reading, bytes) in readings.iter_mut().zip(&images) {
                    reading[point] = bytes[offset];
                }
            }
        }
        Self { readings, bytes_per_contrast: foreground.bytes_per_contrast }
    }

    fn mean(&self, age: usize, points: std::ops::Range<usize>) -> f32 {
        let sum: u32 = self.readings[age][points.clone()].iter().map(|&value| u32::from(value)).sum();
        sum as f32 / (points.len() as f32 * self.bytes_per_contrast)
    }

    /// The contrast of the core at this age.
    pub fn core_contrast(&self, age: usize) -> f32 {
        PEDESTAL_CONTRAST + self.mean(age, CORE)
    }

    /// The age of the oldest reading in which the spot was already there, with its surroundings as dark as ever.
    pub fn first_visible_age(&self) -> usize {
        let min_core = 0.9 * self.core_contrast(0).min(self.core_contrast(1)).min(self.core_contrast(2));
        let lit_count = (0..HISTORY_LENGTH).take_while(|&age| self.core_contrast(age) >= min_core).count();
        let darkest = (0..lit_count).map(|age| self.mean(age, NEAR)).fold(f32::MAX, f32::min);
        (0..lit_count).rfind(|&age| self.mean(age, NEAR) <= darkest + 0.04).unwrap_or(0)
    }
}
