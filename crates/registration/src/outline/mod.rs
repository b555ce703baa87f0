//! Registration by outline: a search for candidate poses, then a joint fit on the as-built faces.

mod candidates;
mod compare;
mod faces;
mod joint;
mod machining;
mod refine;
mod search;
mod symmetry;

use crate::pose::{Pose, Vector, quantile_or_zero};
use crate::solid::{Patch, Surface};
use crate::{Affine, EndTruncation, Fit, FitParams, Landmark, MachinedSurface, Point, RegistrationIssue};
use crate::{Space, TransformModel};
use candidates::{CandidateSearch, Candidates, deduplicate};
use faces::Faces;
use joint::{JointFit, JointResult};
use meltwatch_core::Result;
use rayon::prelude::*;
use refine::{FreeEnds, Refiner};
use symmetry::SymmetryAxis;

/// The maximum deviation of a scale from 1 that shrinkage explains.
pub(crate) const MAX_STRAIN: f64 = 0.06;
/// The maximum fraction of the surface that may differ between two outlines of one part.
const MAX_MISMATCH: f64 = 0.15;
/// Machining explains a larger mismatch only if this fraction of the surface is as built.
const MIN_AS_BUILT_FRACTION: f64 = 0.4;
/// The number of points in the candidate search, and in the joint fit.
const CANDIDATE_POINT_COUNT: usize = 1500;
const JOINT_POINT_COUNT: usize = 6000;

/// The landmarks without their outliers, and their fit on their own.
pub(crate) struct LandmarkEvidence<From, To> {
    pub inliers: Vec<Landmark<From, To>>,
    pub fit: Fit<From, To>,
}

pub(crate) fn fit<From: Space, To: Space>(
    params: &FitParams<From, To>,
    moving: &Surface,
    fixed: &Surface,
    landmarks: Option<LandmarkEvidence<From, To>>,
) -> Result<Fit<From, To>> {
    let cell_size = moving.resolution().max(fixed.resolution());
    let patches = moving.patches(JOINT_POINT_COUNT, 2.0 * cell_size);
    let [coarse, refiner] = [CANDIDATE_POINT_COUNT, JOINT_POINT_COUNT].map(|count| Refiner {
        patches: &patches[..count.min(patches.len())],
        fixed,
        cell_size,
    });
    let (model, progress, axis) = (params.model, &params.progress, SymmetryAxis::from_surface(fixed));
    let search = CandidateSearch { moving, refiner: coarse, axis, model, progress };
    let (candidates, faces) = rayon::join(
        || search.run(&Pose::from_handedness(params.is_mirrored), &params.collect_starts()?),
        || Faces::new(&patches, moving.area(), 0.5 * cell_size),
    );
    let candidates = candidates?;
    let joint = JointFit {
        refiner: &refiner,
        moving,
        faces: &faces,
        model,
        metric: params.metric,
        landmarks: &[],
        landmark_deviation: cell_size,
        locked_axis: candidates.free_axis.map(|axis| axis.direction),
    };
    let results: Vec<_> =
        candidates.poses.par_iter().filter_map(|fit| joint.run(fit.pose, fit.free_ends)).collect();
    let poses = results.iter().flat_map(|result| {
        let poses = std::iter::once(&result.posterior.estimate.pose).chain(&result.equivalent_poses);
        poses.map(|&pose| (pose, result.free_ends))
    });
    let poses = deduplicate(poses.collect(), |a, b| search.is_same_pose(&a.0, &b.0, candidates.free_axis));

    let mut fit = match results.first() {
        Some(best) => Fit {
            alternative_poses: poses[1..].iter().map(|(pose, _)| pose.to_affine()).collect(),
            ..build_fit(&joint, best, candidates.surface_match.mismatch())
        },
        None => Fit { score: Some(0.0), ..Fit::new(candidates.poses[0].pose.to_affine()) },
    };
    fit.issues = if mirror_image_fits_better(&search, &candidates, params.is_mirrored)? {
        vec![RegistrationIssue::Mirrored]
    } else {
        find_issues(&fit, &candidates, params)
    };
    progress.report("registering", 4, 4)?;
    Ok(match landmarks {
        Some(evidence) => apply_landmarks(fit, &poses, joint, &evidence.inliers, evidence.fit),
        None => fit,
    })
}

/// Reversed slice order mirrors a scan, and most of a mirrored part still fits.
fn mirror_image_fits_better(
    search: &CandidateSearch,
    candidates: &Candidates,
    is_mirrored: bool,
) -> Result<bool> {
    let direct = &candidates.surface_match;
    if !direct.can_be_dominated() || direct.mismatch() <= 0.002 {
        return Ok(false);
    }
    let mirrored = search.run(&Pose::from_handedness(!is_mirrored), &[])?.surface_match;
    Ok(mirrored.dominates(direct) && mirrored.mismatch() < MAX_MISMATCH.min(0.5 * direct.mismatch()))
}

fn find_issues<From: Space, To: Space>(
    fit: &Fit<From, To>,
    candidates: &Candidates,
    params: &FitParams<From, To>,
) -> Vec<RegistrationIssue<To>> {
    let mismatch = 1.0 - fit.score.unwrap_or(0.0);
    if mismatch > MAX_MISMATCH {
        return vec![RegistrationIssue::Mismatch(mismatch)];
    }
    let [fitted, unconstrained] = [Pose::from_affine(&fit.best), candidates.poses[0].pose]
        .map(|pose| (params.metric * pose.linear).singular_values().add_scalar(-1.0));
    // An error in the cell size scales every axis, and must not pass for machining of every face.
    for strain in [fitted[fitted.iamax()], unconstrained[unconstrained.iamin()]] {
        if strain.abs() > MAX_STRAIN {
            return vec![RegistrationIssue::Scale(1.0 + strain)];
        }
    }
    let mut issues = Vec::from_iter(candidates.free_axis.map(|axis| match axis.is_spherical {
        true => RegistrationIssue::FreeOrientation,
        false => RegistrationIssue::FreeRotation {
            origin: Point::new(axis.origin.into()),
            axis: axis.direction.into(),
        },
    }));
    if !fit.alternative_poses.is_empty() {
        issues.push(RegistrationIssue::AlternativePoses(fit.alternative_poses.len()));
    }
    let information = candidates.poses[0].translation_information.symmetric_eigen();
    let (weakest, eigenvalue) = information.eigenvalues.argmin();
    if eigenvalue < 5e-4 {
        let direction = Vector::from(information.eigenvectors.column(weakest));
        issues.push(RegistrationIssue::FreeTranslation(direction.into()));
    }
    issues
}

/// Selects the pose that the landmarks support, and repeats the joint fit with them as measurements.
fn apply_landmarks<From: Space, To: Space>(
    mut fit: Fit<From, To>,
    poses: &[(Pose, FreeEnds)],
    joint: JointFit,
    landmarks: &[Landmark<From, To>],
    mut landmark_fit: Fit<From, To>,
) -> Fit<From, To> {
    if fit.issues.iter().any(RegistrationIssue::is_outline_failure) {
        landmark_fit.issues.extend(fit.issues.iter().filter(|issue| **issue == RegistrationIssue::Mirrored));
        return landmark_fit;
    }
    let resolution = joint.refiner.fixed.resolution();
    let residual = |pose: &Affine<From, To>| {
        quantile_or_zero(landmarks.iter().map(|landmark| landmark.residual(pose)), 0.5)
    };
    let mut ranked: Vec<_> =
        poses.iter().map(|(pose, ends)| (fit.align_rotation(&pose.to_affine(), landmarks), *ends)).collect();
    ranked.sort_by(|a, b| residual(&a.0).total_cmp(&residual(&b.0)));
    let (mut start, free_ends) = ranked[0];
    if !fit.issues.is_empty() && !fit.is_symmetric() {
        start = landmark_fit.best;
    } else if ranked.get(1).is_some_and(|second| {
        let is_distinct = landmarks.iter().any(|landmark| {
            let [a, b] =
                [&start, &second.0].map(|pose| Pose::from_affine(pose).apply(landmark.from.mm.into()));
            (a - b).norm() > joint.refiner.cell_size
        });
        let tolerance = 2.0 * residual(&start) + 0.5 * resolution;
        residual(&start) <= 4.0 * resolution && (!is_distinct || residual(&second.0) <= tolerance)
    }) {
        return fit;
    }
    let pairs: Vec<_> = landmarks.iter().map(|pair| [pair.from.mm.into(), pair.to.mm.into()]).collect();
    let landmark_deviation = landmark_fit.residual.unwrap_or(resolution).max(0.2 * resolution);
    let joint = JointFit { landmarks: &pairs, landmark_deviation, locked_axis: None, ..joint };
    let result = joint.run(Pose::from_affine(&start), free_ends);
    let refitted = result.map(|result| build_fit(&joint, &result, 1.0 - fit.score.unwrap_or(0.0)));
    match refitted.filter(|refitted| residual(&refitted.best).max(residual(&start)) <= 4.0 * resolution) {
        Some(refitted) => Fit { used_landmarks: true, ..refitted },
        None => {
            fit.issues.push(RegistrationIssue::Landmarks(residual(&start)));
            fit
        }
    }
}

fn build_fit<From: Space, To: Space>(joint: &JointFit, result: &JointResult, mismatch: f64) -> Fit<From, To> {
    let (Refiner { patches, fixed, cell_size }, estimate) = (*joint.refiner, &result.posterior.estimate);
    let describe = |members: &[usize], depth: f64| {
        let mean = |value: &dyn Fn(&Patch) -> Vector| {
            members.iter().map(|&index| value(&patches[index])).sum::<Vector>() / members.len() as f64
        };
        let normal = mean(&|patch| estimate.pose.linear * patch.normal);
        MachinedSurface {
            centre: Point::<To>::new(mean(&|patch| estimate.apply(patch.position)).into()),
            normal: (normal.norm() > 0.9).then(|| normal.normalize().into()),
            area: members.len() as f64 * joint.faces.patch_area,
            depth,
        }
    };
    let mut gaps = joint.refiner.measure_end_gaps(&estimate.pose);
    let mut machined_surfaces = Vec::new();
    for (members, offset) in joint.faces.members.iter().zip(&result.free_offsets) {
        let mut surface = describe(members, offset.unwrap_or(0.0));
        // A face at a free end has no part in the fit, and its depth is measured from the end of the layers.
        for (end, sign) in [(0, -1.0), (1, 1.0)] {
            let depth = sign * (fixed.bounds[end].z - surface.centre.mm[2]);
            let is_end_face = surface.normal.is_some_and(|normal| sign * normal[2] > 0.95);
            if result.free_ends[end] && is_end_face && (depth - gaps[end]).abs() < 2.0 * cell_size {
                (surface.depth, gaps[end]) = (depth, depth);
            }
        }
        machined_surfaces.extend((surface.depth > 0.5 * cell_size).then_some(surface));
    }
    let is_machined = !machined_surfaces.is_empty() && result.as_built_fraction >= MIN_AS_BUILT_FRACTION;
    let mismatch = if is_machined { mismatch.min(result.unexplained_fraction) } else { mismatch };
    let [bottom_mm, top_mm] = [0, 1].map(|end| result.free_ends[end].then_some(gaps[end]));
    let is_scale_assumed =
        fixed.is_layered && joint.model == TransformModel::Affine && result.is_scale_assumed;
    let displacements = patches.iter().map(|patch| estimate.warp.compute_displacement(patch.position).norm());
    Fit {
        score: Some(1.0 - mismatch),
        residual: Some(result.noise),
        termination: result.termination,
        ends: EndTruncation { bottom_mm, top_mm, is_scale_assumed },
        machined_surfaces,
        max_warp: Some(displacements.fold(0.0, f64::max)),
        posterior: Some(Box::new(result.posterior.clone())),
        ..Fit::new(estimate.pose.to_affine())
    }
}
