//! Compares two poses point by point.

use super::refine::{CommonHeightRange, RefinedPose, Refiner};
use crate::pose::{Pose, Vector};
use crate::solid::{Facet, Surface};
use rayon::prelude::*;

/// The maximum number of points of each surface that are compared.
pub(super) const MAX_POINT_COUNT: usize = 24_000;
/// The minimum number of points by which one pose dominates another.
const MIN_POINT_DIFFERENCE: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PointMatch {
    Inlier,
    Uncertain,
    Outlier,
    /// Cut off, or out of view.
    Absent,
}

/// The match of each compared point of the moving surface, and then of the fixed one.
pub(super) struct SurfaceMatch(pub Vec<PointMatch>);

impl SurfaceMatch {
    fn count(&self, point_match: PointMatch) -> usize {
        self.0.iter().filter(|&&actual| actual == point_match).count()
    }

    /// The fraction of the points that are outliers.
    pub fn mismatch(&self) -> f64 {
        let present = self.0.len() - self.count(PointMatch::Absent);
        if 5 * present < self.0.len() { 1.0 } else { self.count(PointMatch::Outlier) as f64 / present as f64 }
    }

    /// Whether significantly more points are inliers only in this pose than only in `other`. The margin grows
    /// with the number of outliers, some of which match by chance.
    pub fn dominates(&self, other: &Self) -> bool {
        let pairs = |a, b| {
            self.0
                .iter()
                .zip(&other.0)
                .filter(|&(&own, &other_position)| own == a && other_position == b)
                .count()
        };
        let (won, lost) =
            (pairs(PointMatch::Inlier, PointMatch::Outlier), pairs(PointMatch::Outlier, PointMatch::Inlier));
        won > 3 * lost + MIN_POINT_DIFFERENCE + self.count(PointMatch::Outlier) / 4
    }

    /// Whether there are enough outliers for another pose to dominate this one.
    pub fn can_be_dominated(&self) -> bool {
        self.count(PointMatch::Outlier) > MIN_POINT_DIFFERENCE
    }
}

pub(super) struct SurfaceComparer<'a> {
    pub moving: &'a Surface,
    pub refiner: &'a Refiner<'a>,
    /// The maximum distance of an inlier.
    pub tolerance: f64,
}

impl SurfaceComparer<'_> {
    pub fn surface_match(&self, fit: &RefinedPose) -> SurfaceMatch {
        let point_classifier = self.point_classifier(fit);
        SurfaceMatch((0..self.len()).into_par_iter().with_min_len(2000).map(point_classifier).collect())
    }

    fn len(&self) -> usize {
        self.moving.sample(MAX_POINT_COUNT).len() + self.refiner.fixed.sample(MAX_POINT_COUNT).len()
    }

    /// Classifies a point, given its index in a [`SurfaceMatch`].
    pub fn point_classifier(&self, fit: &RefinedPose) -> impl Fn(usize) -> PointMatch + Sync + use<'_> {
        let (moving, fixed, cell_size) = (self.moving, self.refiner.fixed, self.refiner.cell_size);
        let measure_heights =
            if fit.free_ends == [false; 2] { [0.0; 2] } else { self.refiner.measure_heights(&fit.pose) };
        let common_range = CommonHeightRange::new(measure_heights, fixed, fit.free_ends, cell_size);
        let (pose, inverse, surface_offset): (Pose, _, _) =
            (fit.pose, fit.pose.inverse(), fit.surface_offset);
        let first_fixed = moving.sample(MAX_POINT_COUNT).len();
        let point_match = move |position: Vector, normal: Vector, other: &Surface, surface_offset: f64| {
            let Some(facet) = other.find_nearest(position, 1.2 * cell_size + self.tolerance) else {
                return PointMatch::Outlier;
            };
            let Facet { position: other_position, normal: other_normal } = *facet;
            match ((position - other_position).dot(&other_normal) + surface_offset).abs() / self.tolerance {
                distance if distance > 1.7 => PointMatch::Outlier,
                distance if distance > 1.0 || normal.dot(&other_normal) < 0.7 => PointMatch::Uncertain,
                _ => PointMatch::Inlier,
            }
        };
        move |index| {
            if index < first_fixed {
                let facet = moving.facets[index];
                let (position, normal) = (pose.apply(facet.position), pose.linear * facet.normal);
                let is_in_view =
                    (0..2).all(|axis| (fixed.view[0][axis]..=fixed.view[1][axis]).contains(&position[axis]));
                let is_hidden =
                    !is_in_view && touches_border(fixed) || !common_range.contains(position, normal);
                if is_hidden {
                    PointMatch::Absent
                } else {
                    point_match(position, normal, fixed, surface_offset * normal.xy().norm())
                }
            } else {
                let facet = fixed.facets[index - first_fixed];
                let position = inverse.apply(facet.position);
                let is_in_view = position > moving.view[0].add_scalar(cell_size)
                    && position < moving.view[1].add_scalar(-cell_size);
                let is_hidden = !is_in_view && touches_border(moving)
                    || !common_range.contains(facet.position, facet.normal);
                let surface_offset = -surface_offset * facet.normal.xy().norm();
                if is_hidden {
                    PointMatch::Absent
                } else {
                    point_match(position, inverse.linear * facet.normal, moving, surface_offset)
                }
            }
        }
    }
}

/// Whether the solid may extend beyond its volume.
fn touches_border(surface: &Surface) -> bool {
    let margin = (surface.bounds[0] - surface.view[0]).inf(&(surface.view[1] - surface.bounds[1]));
    (0..if surface.is_layered { 2 } else { 3 }).any(|axis| margin[axis] < 1.5 * surface.cell_size[axis])
}
