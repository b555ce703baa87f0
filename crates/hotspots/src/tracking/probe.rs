//! A fixed set of 32 pixels in and around a spot, so that a reading takes the same time at any size.

use meltwatch_regions::Region;
use std::ops::Range;

pub(super) const POINT_COUNT: usize = 32;
/// The points inside the spot, on its outline, just outside it, and further out.
pub(super) const CORE: Range<usize> = 0..8;
pub(super) const EDGE: Range<usize> = 8..16;
pub(super) const NEAR: Range<usize> = 16..24;
pub(super) const FAR: Range<usize> = 24..32;

/// The contrast at each point: 0 is the background of that pixel, and 1 is the intensity range above it.
pub(super) type Contrasts = [f32; POINT_COUNT];

const DIAGONAL: f32 = std::f32::consts::FRAC_1_SQRT_2;
const DIRECTIONS: [(f32, f32); 4] = [(1.0, 0.0), (DIAGONAL, DIAGONAL), (0.0, 1.0), (-DIAGONAL, DIAGONAL)];

/// The (x, y) offsets of the points around a peak, and the area that they stand for.
#[rustfmt::skip]
pub(super) const PEAK_OFFSETS: [(i8, i8); POINT_COUNT] = [
    (0, 0), (0, 0), (0, 0), (0, 0), (1, 0), (0, 1), (-1, 0), (0, -1),
    (2, 0), (1, 1), (0, 2), (-1, 1), (-2, 0), (-1, -1), (0, -2), (1, -1),
    (3, 0), (2, 2), (0, 3), (-2, 2), (-3, 0), (-2, -2), (0, -3), (2, -2),
    (5, 0), (4, 4), (0, 5), (-4, 4), (-5, 0), (-4, -4), (0, -5), (4, -4),
];
/// The largest of those offsets.
pub(super) const PEAK_RADIUS: usize = 5;
const PEAK_AREA: f32 = 13.0;

/// The position and size of a spot.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blob {
    pub x: f32,
    pub y: f32,
    pub area: f32,
}

impl Blob {
    pub fn from_region(region: Region) -> Self {
        let (x, y) = region.centroid();
        Self { x: x as f32, y: y as f32, area: region.area() as f32 }
    }

    pub fn from_peak((row, column): (usize, usize)) -> Self {
        Self { x: column as f32, y: row as f32, area: PEAK_AREA }
    }

    pub fn radius(&self) -> f32 {
        (self.area / std::f32::consts::PI).sqrt()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Probe {
    /// The (row, column) of each point.
    points: [(u16, u16); POINT_COUNT],
    pub blob: Blob,
    pub is_peak: bool,
    /// The region's area over that of the ellipse with its moments: 1 if it is convex, less for text.
    pub solidity: f32,
    /// The ratio of that ellipse's axes, at least 1.
    pub elongation: f32,
    /// The fraction of the points that lie outside the frame, and have been moved to its border.
    pub clipped_fraction: f32,
}

impl Probe {
    pub fn from_peak(blob: Blob, dim: (usize, usize)) -> Self {
        let clamp = |centre: f32, offset: i8, size: usize| {
            (centre as i32 + i32::from(offset)).clamp(0, size as i32 - 1) as u16
        };
        let mut points = [(0, 0); POINT_COUNT];
        for (point, &(dx, dy)) in points.iter_mut().zip(&PEAK_OFFSETS) {
            *point = (clamp(blob.y, dy, dim.0), clamp(blob.x, dx, dim.1));
        }
        let margin = blob.x.min(blob.y).min((dim.1 - 1) as f32 - blob.x).min((dim.0 - 1) as f32 - blob.y);
        let clipped_fraction = 0.06 * (PEAK_RADIUS as f32 - margin).max(0.0);
        Self { points, blob, is_peak: true, solidity: 1.0, elongation: 1.0, clipped_fraction }
    }

    pub fn from_region(region: Region, blob: Blob, dim: (usize, usize)) -> Self {
        let runs = region.runs();
        let (mut xx, mut xy, mut yy) = (0.0, 0.0, 0.0);
        for run in runs {
            let length = (run.end - run.start) as f32;
            let (dx, dy) = ((run.start + run.end - 1) as f32 / 2.0 - blob.x, run.row as f32 - blob.y);
            xx += length * (dx * dx + length * length / 12.0);
            xy += length * dx * dy;
            yy += length * (dy * dy + 1.0 / 12.0);
        }
        let (xx, xy, yy) = (xx / blob.area, xy / blob.area, yy / blob.area);
        // The square root of the covariance maps the unit circle to the ellipse of one standard deviation.
        let root_determinant = (xx * yy - xy * xy).max(1e-4).sqrt();
        let scale = 2.0 / (xx + yy + 2.0 * root_determinant).sqrt();
        let (a, b, c) = (scale * (xx + root_determinant), scale * xy, scale * (yy + root_determinant));

        let mut points = [(0, 0); POINT_COUNT];
        for (index, point) in points[CORE].iter_mut().enumerate() {
            // Points on the region's own runs lie inside it, whatever its shape.
            let run = runs[runs.len() * [8, 8, 5, 5, 11, 11, 7, 9][index] / 16];
            let sixteenths = [8, 4, 6, 10, 6, 10, 12, 8][index];
            *point = (run.row as u16, (run.start + (run.end - run.start) * sixteenths / 16) as u16);
        }
        let (max_x, max_y, mut clipped_count) = ((dim.1 - 1) as f32, (dim.0 - 1) as f32, 0u8);
        for (index, (cos, sin)) in DIRECTIONS.into_iter().enumerate() {
            let (dx, dy) = (a * cos + b * sin, b * cos + c * sin);
            let pixel = (dx * dx + dy * dy).sqrt().recip();
            for (ring, factor) in [(EDGE, 0.9), (NEAR, 1.15 + 1.2 * pixel), (FAR, 1.5 + 3.0 * pixel)] {
                for (side, factor) in [(0, factor), (4, -factor)] {
                    let (x, y) = (blob.x + factor * dx, blob.y + factor * dy);
                    let (column, row) = (x.clamp(0.0, max_x), y.clamp(0.0, max_y));
                    clipped_count += u8::from((column, row) != (x, y));
                    points[ring.start + side + index] = ((row + 0.5) as u16, (column + 0.5) as u16);
                }
            }
        }
        let half_trace = (xx + yy) / (2.0 * root_determinant);
        Self {
            blob,
            is_peak: false,
            points,
            solidity: blob.area / (4.0 * std::f32::consts::PI * root_determinant),
            elongation: half_trace + (half_trace * half_trace - 1.0).max(0.0).sqrt(),
            clipped_fraction: f32::from(clipped_count) / POINT_COUNT as f32,
        }
    }

    /// The (row, column) of a point. Point 0 is in the middle of the spot.
    #[inline]
    pub fn point(&self, index: usize) -> (usize, usize) {
        (self.points[index].0.into(), self.points[index].1.into())
    }
}

/// The mean of a multiple of 4 values, summed in 4 lanes.
#[inline(always)]
pub(super) fn mean(points: Range<usize>, value: impl Fn(usize) -> f32) -> f32 {
    let mut sums = [0.0; 4];
    for first in points.clone().step_by(4) {
        (0..4).for_each(|lane| sums[lane] += value(first + lane));
    }
    (sums[0] + sums[2] + (sums[1] + sums[3])) / points.len() as f32
}

#[cfg(test)]
mod tests {
    use super::*;
    use meltwatch_regions::{Connectivity, Labeller, Threshold};
    use ndarray::Array2;

    #[test]
    fn core_is_inside_and_rings_are_outside_an_ellipse_of_any_size() {
        for radius in [1.6, 4.0, 25.0] {
            let is_inside = |(row, column): (usize, usize)| {
                ((column as f32 - 100.0) / 2.0).hypot(row as f32 - 60.0) <= radius
            };
            let frame = Array2::from_shape_fn((120, 200), |index| 200 * u8::from(is_inside(index)));
            let mut labeller = Labeller::new(Connectivity::Eight);
            let region = labeller.label(frame.view(), &Threshold::above(1.0)).get(0).unwrap();
            let probe = Probe::from_region(region, Blob::from_region(region), (120, 200));
            assert!(CORE.into_iter().all(|point| is_inside(probe.point(point))), "{radius}");
            assert!(!NEAR.chain(FAR).any(|point| is_inside(probe.point(point))), "{radius}");
            assert!((probe.elongation - 2.0).abs() < 0.3 && (probe.solidity - 1.0).abs() < 0.1, "{probe:?}");
        }
    }
}
