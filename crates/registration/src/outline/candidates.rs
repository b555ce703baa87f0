//! Finds the candidate poses: coarse search, affine refinement, and pairwise comparison.

use super::compare::{SurfaceComparer, SurfaceMatch};
use super::refine::{RefinedPose, Refiner};
use super::search;
use super::symmetry::{PROBE_ANGLES, SymmetryAxis};
use crate::TransformModel;
use crate::pose::{Pose, Vector};
use crate::solid::Surface;
use meltwatch_core::{Progress, Result};
use rayon::prelude::*;

/// The maximum difference in shrinkage between axes. A part that is shorter than that explains was cut.
const MAX_ANISOTROPY: f64 = 0.015;
/// The order of a cube's rotation group.
const MAX_CANDIDATE_COUNT: usize = 24;

/// The poses that no other pose dominates.
pub(super) struct Candidates {
    /// Best first.
    pub poses: Vec<RefinedPose>,
    /// The point-by-point match of the best pose.
    pub surface_match: SurfaceMatch,
    /// The axis about which any rotation fits equally well.
    pub free_axis: Option<SymmetryAxis>,
}

pub(super) struct CandidateSearch<'a> {
    pub moving: &'a Surface,
    pub refiner: Refiner<'a>,
    pub axis: Option<SymmetryAxis>,
    pub model: TransformModel,
    pub progress: &'a Progress,
}

impl CandidateSearch<'_> {
    /// Searches from `starts` and from every orientation of `handedness`.
    pub fn run(&self, handedness: &Pose, starts: &[Pose]) -> Result<Candidates> {
        let Self { moving, ref refiner, axis, model, progress } = *self;
        let cell_size = refiner.cell_size;
        progress.report("registering", 0, 4)?;
        let mut poses = starts.to_vec();
        for pose in search::find_coarse_poses(moving, refiner.fixed, handedness, progress)? {
            // The rotations of a symmetric solid must not displace its inverted pose from the list.
            let is_rotation =
                |other: &&Pose| axis.is_some_and(|axis| axis.is_rotation_between(other, &pose, f64::MAX));
            if poses.len() < MAX_CANDIDATE_COUNT && poses.iter().filter(is_rotation).count() < 3 {
                poses.push(pose);
            }
        }
        progress.report("registering", 1, 4)?;
        let mut fits =
            self.shortlist(poses.par_iter().flat_map_iter(|pose| self.refine_ends(*pose)).collect());
        progress.report("registering", 2, 4)?;
        let tolerance = (3.0 * fits[0].noise).clamp(0.25 * cell_size, cell_size);
        let comparer = SurfaceComparer { moving, refiner, tolerance };
        if let Some(axis) = axis {
            let families = deduplicate(fits.clone(), |a, b| {
                a.free_ends == b.free_ends && axis.is_rotation_between(&a.pose, &b.pose, 2.0 * cell_size)
            });
            for fit in families.iter().take(6) {
                let refine = |pose: Pose| refiner.refine(pose, model, fit.free_ends, 2.0 * cell_size);
                fits.par_extend(axis.find_best_rotations(fit, &comparer).into_par_iter().map(refine));
            }
            fits = self.shortlist(fits);
        }
        progress.report("registering", 3, 4)?;
        Ok(self.select(&fits, &comparer))
    }

    /// Refines a coarse pose under each truncation of the ends that its height allows.
    fn refine_ends(&self, coarse: Pose) -> Vec<RefinedPose> {
        let (refiner, fixed, cell_size) = (&self.refiner, self.refiner.fixed, self.refiner.cell_size);
        let max_distance = (0.1 * fixed.radius).max(3.0 * cell_size);
        let rigid = refiner.refine(coarse, TransformModel::Rigid, [false; 2], max_distance).pose;
        if !fixed.is_layered {
            return vec![refiner.refine(rigid, self.model, [false; 2], max_distance)];
        }
        let [bottom, top] = refiner.measure_end_gaps(&rigid);
        let refine_at = |z_offset: f64, free_ends| {
            let pose = Pose { translation: rigid.translation + Vector::z() * z_offset, ..rigid };
            refiner.refine(pose, self.model, free_ends, max_distance)
        };
        let sawn = refine_at(top, [true, false]);
        let (layer, height) = (fixed.cell_size[2], fixed.bounds[1].z - fixed.bounds[0].z);
        let shrinkage = (4.0 * sawn.bottom_deviation).min(MAX_ANISOTROPY * height).max(layer);
        if refiner.measure_end_gaps(&sawn.pose)[0].abs() < shrinkage {
            return vec![refiner.refine(sawn.pose, self.model, [false; 2], cell_size + 2.0 * shrinkage)];
        }
        vec![sawn, refine_at(-bottom, [false, true]), refine_at(0.0, [true; 2])]
    }

    /// Ranks truncations. A cut at the bottom has no penalty, since parts are sawn off the plate.
    fn compute_truncation_penalty(&self, fit: &RefinedPose) -> usize {
        let layers_are_incomplete = || self.refiner.measure_end_gaps(&fit.pose)[1] < 0.0;
        match fit.free_ends {
            [_, false] => 0,
            [false, true] => usize::from(!layers_are_incomplete()),
            [true, true] => 2,
        }
    }

    /// The distinct fits whose unmatched fraction is close to the lowest, best first.
    fn shortlist(&self, mut fits: Vec<RefinedPose>) -> Vec<RefinedPose> {
        fits.sort_by(|a, b| a.unmatched_fraction.total_cmp(&b.unmatched_fraction));
        let max_unmatched = 1.3 * fits[0].unmatched_fraction + 0.04;
        fits.retain(|fit| fit.unmatched_fraction <= max_unmatched);
        fits.sort_by_cached_key(|fit| self.compute_truncation_penalty(fit));
        deduplicate(fits, |a, b| self.measure_distance(&a.pose, &b.pose) < 0.5 * self.refiner.cell_size)
    }

    fn measure_distance(&self, a: &Pose, b: &Pose) -> f64 {
        a.distance_to(b, self.moving.centre, self.moving.radius)
    }

    /// Whether two poses agree within a cell, up to a rotation about `free_axis`.
    pub fn is_same_pose(&self, a: &Pose, b: &Pose, free_axis: Option<SymmetryAxis>) -> bool {
        let cell_size = self.refiner.cell_size;
        self.measure_distance(a, b) < cell_size
            || free_axis.is_some_and(|axis| axis.is_rotation_between(a, b, cell_size))
    }

    /// Selects the simplest undominated fit, and the fits that it does not dominate.
    fn select(&self, fits: &[RefinedPose], comparer: &SurfaceComparer) -> Candidates {
        let mut matches: Vec<_> = fits.iter().map(|fit| comparer.surface_match(fit)).collect();
        let anisotropy = |index: usize| {
            let strains = fits[index].pose.strain().symmetric_eigenvalues();
            strains.max() - strains.min()
        };
        let sort_key = |index: usize| {
            let own = &matches[index];
            let is_dominated = own.can_be_dominated() && matches.iter().any(|other| other.dominates(own));
            let is_distorted = anisotropy(index) > 2.0 * MAX_ANISOTROPY;
            (is_dominated, self.compute_truncation_penalty(&fits[index]), is_distorted, own.mismatch())
        };
        let mut order: Vec<_> = (0..fits.len()).map(|index| (sort_key(index), index)).collect();
        order.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        let ((_, best_penalty, ..), best) = order[0];
        let fits_after_rotation = |axis: &SymmetryAxis, angle| {
            !matches[best].dominates(&comparer.surface_match(&axis.rotate(&fits[best], angle)))
        };
        let free_axis =
            self.axis.filter(|axis| PROBE_ANGLES.iter().any(|&angle| fits_after_rotation(axis, angle)));
        let equivalent = order.iter().filter(|&&((_, penalty, is_distorted, _), index)| {
            penalty <= best_penalty
                && !(is_distorted && anisotropy(index) > 2.0 * anisotropy(best))
                && !matches[best].dominates(&matches[index])
        });
        let poses = equivalent.map(|&(_, index)| fits[index]).collect();
        Candidates {
            poses: deduplicate(poses, |a, b| self.is_same_pose(&a.pose, &b.pose, free_axis)),
            surface_match: matches.swap_remove(best),
            free_axis,
        }
    }
}

/// Removes each item that equals an earlier one under `is_same`.
pub(super) fn deduplicate<T>(items: Vec<T>, is_same: impl Fn(&T, &T) -> bool) -> Vec<T> {
    let mut distinct: Vec<T> = Vec::new();
    for item in items {
        if !distinct.iter().any(|earlier| is_same(earlier, &item)) {
            distinct.push(item);
        }
    }
    distinct
}
