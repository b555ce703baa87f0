//! The axis of a solid with approximate rotational symmetry, and candidate rotations about it.

use super::compare::{PointMatch, SurfaceComparer};
use super::refine::RefinedPose;
use crate::pose::{Pose, Vector, quantile_or_zero};
use crate::solid::{Patch, Surface};
use nalgebra::{Matrix3, Matrix6, Vector6};
use rayon::prelude::*;
use std::f64::consts::TAU;

/// The maximum mean squared normal displacement, per radian and radius, of a nearly symmetric surface.
const MAX_NORMAL_DISPLACEMENT: f64 = 0.06;
/// Angles in radians that are no symmetry of any regular polygon.
pub(super) const PROBE_ANGLES: [f64; 3] = [0.23, 1.39, 2.71];
/// The number of points that are tracked around the axis.
const TRACKED_POINT_COUNT: usize = 400;
const MAX_ROTATION_COUNT: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct SymmetryAxis {
    pub origin: Vector,
    pub direction: Vector,
    /// The solid is nearly symmetric about a second axis too.
    pub is_spherical: bool,
}

impl SymmetryAxis {
    /// The axis that minimises the normal displacement of the surface, if the solid is nearly symmetric.
    pub fn from_surface(surface: &Surface) -> Option<Self> {
        let mut patches = surface.patches(4000, 2.5 * surface.resolution());
        patches.retain(|patch| patch.is_smooth);
        let row = |patch: &Patch| {
            let (n, lever) =
                (patch.normal, (patch.position - surface.centre).cross(&patch.normal) / surface.radius);
            Vector6::new(n.x, n.y, n.z, lever.x, lever.y, lever.z)
        };
        let (mut weights, mut axis) = (vec![1.0; patches.len()], None);
        for round in 0..4 {
            let sum: Matrix6<f64> =
                patches.iter().map(row).zip(&weights).map(|(row, &w)| row * row.transpose() * w).sum();
            let mean = sum / weights.iter().sum::<f64>();
            let coupling = -(mean.fixed_view::<3, 3>(0, 0) + Matrix3::identity() * 1e-6).try_inverse()?
                * mean.fixed_view::<3, 3>(0, 3);
            let rotations = (mean.fixed_view::<3, 3>(3, 3) + mean.fixed_view::<3, 3>(3, 0) * coupling)
                .try_symmetric_eigen(1e-12, 200)?;
            let (min_index, displacement) = rotations.eigenvalues.argmin();
            if round == 0 && displacement > MAX_NORMAL_DISPLACEMENT {
                return None;
            }
            let mut direction: Vector = rotations.eigenvectors.column(min_index).into();
            if surface.is_layered && direction.z.abs() > 0.9995 {
                direction = Vector::z();
            }
            let translation = coupling * direction;
            let origin = surface.centre + surface.radius * direction.cross(&translation);
            let is_spherical =
                rotations.eigenvalues.iter().filter(|&&displacement| displacement < 0.01).count() > 1;
            axis = Some(Self { origin, direction, is_spherical });
            // Downweights asymmetric features, such as a notch, which would bias the axis.
            let screw = Vector6::new(
                translation.x,
                translation.y,
                translation.z,
                direction.x,
                direction.y,
                direction.z,
            );
            let displacements = patches.iter().map(|patch| row(patch).dot(&screw).abs());
            let baseline = 3.0 * quantile_or_zero(displacements.clone(), 0.8) + 1e-3;
            weights =
                displacements.map(|displacement| 1.0 / (1.0 + (displacement / baseline).powi(4))).collect();
        }
        axis
    }

    pub fn rotate(&self, fit: &RefinedPose, radians: f64) -> RefinedPose {
        RefinedPose {
            pose: fit.pose.then(&Pose::from_axis_angle(self.origin, self.direction, radians)),
            ..*fit
        }
    }

    /// Whether the poses differ only by a rotation about this axis.
    pub fn is_rotation_between(&self, a: &Pose, b: &Pose, tolerance: f64) -> bool {
        let (a, b) = (a.inverse(), b.inverse());
        (a.linear * self.direction).dot(&(b.linear * self.direction)) > 0.98
            && (a.apply(self.origin) - b.apply(self.origin)).norm() < tolerance
    }

    /// The rotations of `fit` at which most asymmetric points match the other surface.
    pub fn find_best_rotations(&self, fit: &RefinedPose, comparer: &SurfaceComparer) -> Vec<Pose> {
        let probes = PROBE_ANGLES.map(|angle| comparer.surface_match(&self.rotate(fit, angle)).0);
        let asymmetric_points: Vec<usize> = (0..probes[0].len())
            .filter(|&k| probes.iter().any(|axis| axis[k] == PointMatch::Outlier))
            .collect();
        if asymmetric_points.len() < 8 {
            return Vec::new();
        }
        let fixed = comparer.refiner.fixed;
        let steps = ((TAU * fixed.radius / comparer.refiner.cell_size) as usize).clamp(90, 720);
        let rotated = |step: usize| self.rotate(fit, TAU * step as f64 / steps as f64);
        let score = |step: usize| {
            let point_matches = asymmetric_points
                .iter()
                .copied()
                .step_by(asymmetric_points.len().div_ceil(TRACKED_POINT_COUNT))
                .map(comparer.point_classifier(&rotated(step)));
            point_matches
                .map(|point_match| {
                    2 * usize::from(point_match == PointMatch::Inlier)
                        + usize::from(point_match == PointMatch::Uncertain)
                })
                .sum()
        };
        let scores: Vec<usize> = (0..steps).into_par_iter().map(score).collect();
        let neighbours = |step: usize| {
            (1..=3).flat_map(move |offset| [(step + offset) % steps, (step + steps - offset) % steps])
        };
        let mut peaks: Vec<usize> = (0..steps)
            .filter(|&step| neighbours(step).all(|k| (scores[k], k) < (scores[step], step)))
            .collect();
        peaks.sort_by_key(|&step| std::cmp::Reverse(scores[step]));
        let (baseline, highest) =
            (quantile_or_zero(scores.iter().map(|&score| score as f64), 0.25), scores[peaks[0]] as f64);
        peaks.retain(|&step| scores[step] as f64 >= 0.5 * (baseline + highest));
        peaks.into_iter().take(MAX_ROTATION_COUNT).map(|step| rotated(step).pose).collect()
    }
}
