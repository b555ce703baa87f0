//! The cross-section of one body.

use serde::{Deserialize, Serialize};

/// The cross-section of one body, as (x, y) points in plate millimetres.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// Closed polygons, filled by the non-zero rule: boundaries are counter-clockwise and holes clockwise.
    /// The last point connects to the first.
    pub contours: Vec<Vec<[f64; 2]>>,
    /// Open polylines, each a single laser track.
    pub lines: Vec<Vec<[f64; 2]>>,
}

impl Outline {
    /// An outline of closed polygons alone.
    pub fn from_contours(contours: Vec<Vec<[f64; 2]>>) -> Self {
        Self { contours, lines: Vec::new() }
    }

    /// The area inside the contours, in square millimetres. Overlapping contours count twice.
    pub fn area(&self) -> f64 {
        self.contours.iter().map(|contour| signed_area(contour)).sum::<f64>().abs()
    }

    /// Whether there is neither a contour nor a line.
    pub fn is_empty(&self) -> bool {
        self.contours.is_empty() && self.lines.is_empty()
    }

    /// The points of all contours and lines.
    pub fn points(&self) -> impl Iterator<Item = [f64; 2]> {
        self.contours.iter().chain(&self.lines).flatten().copied()
    }

    /// The distance from `point` to the material: 0 inside the contours.
    pub fn distance_to(&self, point: [f64; 2]) -> f64 {
        let edges = || self.contours.iter().flat_map(|contour| contour_edges(contour));
        if edges().map(|edge| count_crossing(edge, point)).sum::<i32>() != 0 {
            return 0.0;
        }
        let distances = edges().chain(self.line_segments()).map(|edge| squared_distance(edge, point));
        distances.fold(f64::INFINITY, f64::min).sqrt()
    }

    pub(crate) fn line_segments(&self) -> impl Iterator<Item = [[f64; 2]; 2]> {
        self.lines.iter().flat_map(|line| line.array_windows().copied())
    }
}

/// The area of a closed polygon: positive if it is counter-clockwise.
pub fn signed_area(contour: &[[f64; 2]]) -> f64 {
    contour_edges(contour).map(|[a, b]| (a[0] - b[0]) * (a[1] + b[1])).sum::<f64>() / 2.0
}

pub(crate) fn contour_edges(contour: &[[f64; 2]]) -> impl Iterator<Item = [[f64; 2]; 2]> {
    let closing = contour.last().zip(contour.first()).map(|(last, first)| [*last, *first]);
    contour.array_windows().copied().chain(closing)
}

pub(crate) fn distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

/// The edge's contribution to the winding number of `point`, by a ray towards +x.
fn count_crossing([a, b]: [[f64; 2]; 2], [x, y]: [f64; 2]) -> i32 {
    let direction = i32::from(b[1] > y) - i32::from(a[1] > y);
    let side = (b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0]);
    if side * f64::from(direction) > 0.0 { direction } else { 0 }
}

fn squared_distance([a, b]: [[f64; 2]; 2], [x, y]: [f64; 2]) -> f64 {
    let (dx, dy, px, py) = (b[0] - a[0], b[1] - a[1], x - a[0], y - a[1]);
    let fraction = ((px * dx + py * dy) / (dx * dx + dy * dy).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
    (px - fraction * dx).powi(2) + (py - fraction * dy).powi(2)
}
