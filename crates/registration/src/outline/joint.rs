//! The final fit: pose, warp and one offset per face, from the surface and any landmarks together.
//!
//! Only faces that [`machining`](super::machining) finds to be as built determine the pose.

use super::faces::{Faces, MIN_PATCH_COUNT};
use super::machining::{Hypothesis, OffsetPriors};
use super::refine::{CommonHeightRange, FreeEnds, MIN_NORMAL_COSINE, Refiner, STRAIN_DEVIATIONS};
use super::refine::{classify_normal, compute_strain_priors};
use crate::pose::{Pose, Vector, quantile_or_zero};
use crate::solid::{Patch, Surface};
use crate::warp::{FIRST_WARP, PARAMETER_COUNT, Parameters, Posterior, SURFACE_OFFSET, WARP_COUNT};
use crate::warp::{Warp, WarpedPose};
use crate::{TerminationReason, TransformModel};
use meltwatch_core::statistics::MAD_TO_DEVIATION;
use nalgebra::{DMatrix, DVector, Matrix3, SMatrix};
use rayon::prelude::*;

/// Errors at neighbouring points are correlated, so a surface counts as this many independent measurements.
const EFFECTIVE_POINT_COUNT: f64 = 500.0;
/// The prior standard deviation of isotropic shrinkage.
const SHRINKAGE_DEVIATION: f64 = 0.015;
/// The prior standard deviation of a warp coefficient, as a fraction of the solid's radius.
const WARP_DEVIATION: f64 = 0.003;
/// The log Bayes factor above which the warp is fitted.
const MIN_WARP_EVIDENCE: f64 = 3.0;
/// The standard deviation of an as-built wall's offset, and of the offset common to all walls, in cells.
const WALL_DEVIATION_CELLS: f64 = 0.08;
const SURFACE_OFFSET_DEVIATION_CELLS: f64 = 0.2;
/// The standard deviation of a horizontal face's height in layers: inside the stack, and at its ends.
const FACE_DEVIATION_LAYERS: [f64; 2] = [0.15, 0.05];
/// The maximum machining depth in millimetres, and as a fraction of the solid's radius.
const MAX_DEPTH_MM: f64 = 3.0;
const MAX_DEPTH_FRACTION: f64 = 0.4;
/// A machined face has its own orientation and flatness, so its points have this relative weight.
const FREE_FACE_WEIGHT: f64 = 0.02;
/// A hypothesis with at least this posterior, relative to the best, is an equally valid answer.
const MIN_ALTERNATIVE_ODDS: f64 = 0.3;
const MAX_ITERATIONS: usize = 10;

pub(super) struct JointFit<'a> {
    pub refiner: &'a Refiner<'a>,
    pub moving: &'a Surface,
    pub faces: &'a Faces,
    pub model: TransformModel,
    /// Maps vectors of the fixed space to true millimetres.
    pub metric: Matrix3<f64>,
    /// Pairs of (source, target) points, and the standard deviation of their coordinates.
    pub landmarks: &'a [[Vector; 2]],
    pub landmark_deviation: f64,
    /// An axis of symmetry, about which the rotation is held for other evidence to determine.
    pub locked_axis: Option<Vector>,
}

pub(super) struct JointResult {
    pub posterior: Posterior,
    /// Poses under other choices of as-built faces that are about as probable.
    pub equivalent_poses: Vec<Pose>,
    /// For each face, its inward offset if it is not as built.
    pub free_offsets: Vec<Option<f64>>,
    pub free_ends: FreeEnds,
    /// A robust standard deviation of the distances within faces.
    pub noise: f64,
    /// The fractions of the moving surface that are as built, and neither as built nor machined.
    pub as_built_fraction: f64,
    pub unexplained_fraction: f64,
    pub is_scale_assumed: bool,
    pub termination: TerminationReason,
}

/// One patch, matched to the fixed surface.
struct Observation {
    patch: usize,
    row: Parameters,
    distance: f64,
    weight: f64,
    /// The standard deviation of the patch's face, if it is as built.
    face_deviation: f64,
    /// `distance` minus the median distance of the patch's face.
    residual: f64,
}

struct Iteration {
    linearised_at: WarpedPose,
    observations: Vec<Observation>,
    attempted_count: usize,
    noise: f64,
}

impl JointFit<'_> {
    /// Fits from `pose`. `None` if the surfaces have too few correspondences.
    pub fn run(&self, pose: Pose, free_ends: FreeEnds) -> Option<JointResult> {
        let (fixed, cell_size) = (self.refiner.fixed, self.refiner.cell_size);
        let warp = Warp::new(self.moving.centre, self.moving.radius, &self.moving.interior);
        let mut estimate = WarpedPose { pose, warp, centre: fixed.centre };
        let mut has_warp = self.model == TransformModel::Affine;
        let (mut surface_offset, mut free_faces) = (0.0, 0u64);
        for iteration in 0..MAX_ITERATIONS {
            let (mut observations, attempted_count) = self.observe(&estimate, surface_offset, free_ends);
            if observations.len() < 20 {
                return None;
            }
            let face_deviations = self.subtract_face_medians(&mut observations);
            let residuals = observations.iter().map(|observation| observation.residual.abs());
            let noise = f64::from(MAD_TO_DEVIATION) * quantile_or_zero(residuals, 0.5);
            let (mut normal, mut gradient) = self.accumulate(&observations, noise, iteration, free_faces);
            self.add_priors(&estimate, surface_offset, has_warp, &mut normal, &mut gradient);
            for (index, deviation) in (PARAMETER_COUNT..).zip(&face_deviations) {
                normal[(index, index)] += deviation.powi(-2);
            }
            let covariance = normal.cholesky()?.inverse();
            let priors = OffsetPriors {
                as_built_deviations: &face_deviations,
                free_deviation: self.max_depth() / 3.0,
            };
            let hypotheses = priors.search(&covariance * gradient, covariance);
            let best = hypotheses.first()?;
            let previous = estimate;
            estimate = previous.apply_increment(best.mean.as_slice());
            surface_offset += best.mean[SURFACE_OFFSET];

            let step_size = previous.pose.distance_to(&estimate.pose, self.moving.centre, self.moving.radius);
            let drops_warp = has_warp && iteration >= 1 && !self.is_warp_significant(&estimate.warp, best);
            let is_converged = iteration >= 2
                && !drops_warp
                && best.free_faces == free_faces
                && step_size < 0.03 * cell_size;
            if is_converged || iteration + 1 == MAX_ITERATIONS {
                let termination = if is_converged {
                    TerminationReason::Converged
                } else {
                    TerminationReason::IterationLimit
                };
                let last = Iteration { linearised_at: previous, observations, attempted_count, noise };
                return Some(self.summarise(&last, &hypotheses, free_ends, termination));
            }
            if drops_warp {
                (has_warp, estimate.warp) = (false, warp);
            }
            free_faces = best.free_faces;
        }
        None
    }

    fn max_depth(&self) -> f64 {
        (MAX_DEPTH_FRACTION * self.refiner.fixed.radius).min(MAX_DEPTH_MM).max(6.0 * self.refiner.cell_size)
    }

    /// Matches each patch to the nearest facet of similar orientation. Also counts the patches attempted.
    fn observe(
        &self,
        estimate: &WarpedPose,
        surface_offset: f64,
        free_ends: FreeEnds,
    ) -> (Vec<Observation>, usize) {
        let Refiner { patches, fixed, cell_size } = *self.refiner;
        let heights = self.refiner.measure_heights(&estimate.pose);
        let common_range = CommonHeightRange::new(heights, fixed, free_ends, cell_size);
        let normal_matrix = estimate.pose.inverse().linear.transpose();
        let observe = |(index, patch): (usize, &Patch)| {
            let (position, normal) =
                (estimate.apply(patch.position), (normal_matrix * patch.normal).normalize());
            let (normal, is_horizontal) = classify_normal(fixed, patch, normal)?;
            if !common_range.contains(position, normal) {
                return None;
            }
            let search = |radius| fixed.find_nearest_aligned(position, radius, normal, MIN_NORMAL_COSINE);
            let facet = search(2.0 * cell_size)
                .or_else(|| self.faces.labels[index].and_then(|_| search(self.max_depth())));
            Some(facet.map(|facet| {
                let mut row = estimate.compute_row(patch.position, normal);
                row[SURFACE_OFFSET] =
                    if is_horizontal || !fixed.is_layered { 0.0 } else { normal.xy().norm() };
                let layer = fixed.cell_size[2];
                let is_end =
                    fixed.bounds.iter().any(|bound| (bound.z - facet.position.z).abs() < 0.5 * layer);
                Observation {
                    patch: index,
                    distance: (position - facet.position).dot(&normal) + surface_offset * row[SURFACE_OFFSET],
                    row,
                    weight: if patch.is_smooth { 1.0 } else { 0.1 },
                    face_deviation: match is_horizontal {
                        true => FACE_DEVIATION_LAYERS[usize::from(is_end)] * layer,
                        false => WALL_DEVIATION_CELLS * cell_size,
                    },
                    residual: 0.0,
                }
            }))
        };
        let attempts: Vec<_> = patches.par_iter().enumerate().with_min_len(500).filter_map(observe).collect();
        let attempted_count = attempts.len();
        (attempts.into_iter().flatten().collect(), attempted_count)
    }

    /// Sets each observation's residual, and returns the as-built standard deviation of each face.
    fn subtract_face_medians(&self, observations: &mut [Observation]) -> Vec<f64> {
        let mut by_face = vec![Vec::new(); self.faces.members.len()];
        for observation in &*observations {
            if let Some(face) = self.faces.labels[observation.patch] {
                by_face[face].push([observation.distance, observation.face_deviation]);
            }
        }
        let medians = |column: usize| -> Vec<f64> {
            by_face.iter().map(|rows| quantile_or_zero(rows.iter().map(|row| row[column]), 0.5)).collect()
        };
        let (distances, deviations) = (medians(0), medians(1));
        for observation in observations {
            let face = self.faces.labels[observation.patch];
            observation.residual = observation.distance - face.map_or(0.0, |face| distances[face]);
            if face.is_some_and(|face| by_face[face].len() < MIN_PATCH_COUNT / 2) {
                observation.weight = 0.0;
            }
        }
        let fallback = WALL_DEVIATION_CELLS * self.refiner.cell_size;
        deviations.into_iter().map(|deviation| if deviation > 0.0 { deviation } else { fallback }).collect()
    }

    /// The normal equations of the surface, with Tukey weights.
    fn accumulate(
        &self,
        observations: &[Observation],
        noise: f64,
        iteration: usize,
        free_faces: u64,
    ) -> (DMatrix<f64>, DVector<f64>) {
        let (cell_size, size) = (self.refiner.cell_size, PARAMETER_COUNT + self.faces.members.len());
        let point_weight = (EFFECTIVE_POINT_COUNT / observations.len() as f64).min(1.0)
            / noise.max(0.05 * cell_size).powi(2);
        // The first residuals include the warp that is still to be fitted.
        let cutoff = (4.5 * noise).max(0.6 * cell_size) * (3.0 - iteration as f64).max(1.0);
        let (mut normal, mut gradient) = (DMatrix::zeros(size, size), DVector::zeros(size));
        let mut block = SMatrix::<f64, PARAMETER_COUNT, PARAMETER_COUNT>::zeros();
        for Observation { patch, row, distance, weight, residual, .. } in observations {
            let face = self.faces.labels[*patch];
            let face_weight = match face {
                Some(face) if free_faces >> face & 1 == 1 => FREE_FACE_WEIGHT,
                // Points without a face offset would hold the fit at its initial, possibly stretched, pose.
                None if iteration == 0 && size > PARAMETER_COUNT => 0.001,
                _ => 1.0,
            };
            let tukey = (1.0 - (residual / cutoff).powi(2)).max(0.0).powi(2);
            let weight = point_weight * weight * face_weight * tukey;
            for (column, &value) in block.data.0.iter_mut().zip(row.as_slice()) {
                column.iter_mut().zip(row.as_slice()).for_each(|(sum, other)| *sum += weight * value * other);
            }
            gradient.fixed_rows_mut::<PARAMETER_COUNT>(0).axpy(-weight * distance, row, 1.0);
            if let Some(index) = face.map(|face| PARAMETER_COUNT + face) {
                normal.fixed_view_mut::<PARAMETER_COUNT, 1>(0, index).axpy(weight, row, 1.0);
                normal[(index, index)] += weight;
                gradient[index] -= weight * distance;
            }
        }
        normal.fixed_view_mut::<PARAMETER_COUNT, PARAMETER_COUNT>(0, 0).copy_from(&block);
        normal.fill_lower_triangle_with_upper_triangle();
        (normal, gradient)
    }

    /// Adds the landmarks, and the priors on everything except the face offsets.
    fn add_priors(
        &self,
        estimate: &WarpedPose,
        surface_offset: f64,
        has_warp: bool,
        normal: &mut DMatrix<f64>,
        gradient: &mut DVector<f64>,
    ) {
        let mut add = |first: usize, row: &[f64], value: f64, deviation: f64| {
            let (row, weight) = (DVector::from_row_slice(row), deviation.powi(-2));
            normal.view_mut((first, first), (row.len(), row.len())).ger(weight, &row, &row, 1.0);
            gradient.rows_mut(first, row.len()).axpy(-weight * value, &row, 1.0);
        };
        for &[from, to] in self.landmarks {
            for axis in [Vector::x(), Vector::y(), Vector::z()] {
                let residual = (estimate.apply(from) - to).dot(&axis);
                add(0, estimate.compute_row(from, axis).as_slice(), residual, self.landmark_deviation);
            }
        }
        let metric_pose = Pose { linear: self.metric * estimate.pose.linear, ..estimate.pose };
        for (row, value, deviation) in compute_strain_priors(&metric_pose, self.model, SHRINKAGE_DEVIATION) {
            add(6, &row, value, deviation);
        }
        let (cell_size, radius) = (self.refiner.cell_size, self.moving.radius);
        for axis in 0..3 {
            // Damping, which keeps an undetermined parameter at its initial value.
            add(axis, &[1.0], 0.0, self.max_depth());
            add(3 + axis, &[1.0], 0.0, cell_size / radius);
        }
        self.locked_axis.inspect(|axis| add(3, axis.as_slice(), 0.0, 1e-6));
        let offset_cells =
            if self.model == TransformModel::Rigid { 1e-5 } else { SURFACE_OFFSET_DEVIATION_CELLS };
        add(SURFACE_OFFSET, &[1.0], surface_offset, offset_cells * cell_size);
        for (index, &coefficient) in (FIRST_WARP..).zip(&estimate.warp.coefficients) {
            add(index, &[1.0], coefficient, radius * if has_warp { WARP_DEVIATION } else { 1e-8 });
        }
    }

    /// The Savage-Dickey test of the warp against none.
    fn is_warp_significant(&self, warp: &Warp, hypothesis: &Hypothesis) -> bool {
        let block = hypothesis.covariance.view((FIRST_WARP, FIRST_WARP), (WARP_COUNT, WARP_COUNT));
        block.into_owned().cholesky().is_some_and(|factor| {
            let coefficients = DVector::from_column_slice(warp.coefficients.as_slice());
            let log_prior_volume = WARP_COUNT as f64 * (WARP_DEVIATION * self.moving.radius).ln();
            let log_ratio = coefficients.dot(&factor.solve(&coefficients)) + factor.ln_determinant();
            0.5 * log_ratio - log_prior_volume > MIN_WARP_EVIDENCE
        })
    }

    fn summarise(
        &self,
        iteration: &Iteration,
        hypotheses: &[Hypothesis],
        free_ends: FreeEnds,
        termination: TerminationReason,
    ) -> JointResult {
        let Iteration { linearised_at, ref observations, attempted_count, noise } = *iteration;
        let (best, others) = (&hypotheses[0], &hypotheses[1..]);
        let solve = |hypothesis: &Hypothesis| linearised_at.apply_increment(hypothesis.mean.as_slice());
        let free_offsets: Vec<_> = (0..self.faces.members.len())
            .map(|face| best.is_free(face).then_some(best.mean[PARAMETER_COUNT + face]))
            .collect();
        let fraction = |accepts: fn(Option<f64>) -> bool| {
            let inliers = observations.iter().filter(|observation| {
                let offset = self.faces.labels[observation.patch].and_then(|face| free_offsets[face]);
                observation.residual.abs() < self.refiner.cell_size && accepts(offset)
            });
            inliers.count() as f64 / attempted_count as f64
        };
        let is_equivalent = |other: &&Hypothesis| {
            best.free_faces != 0 && other.log_posterior > best.log_posterior + MIN_ALTERNATIVE_ODDS.ln()
        };
        let anisotropy = Vector::new(-0.5, -0.5, 1.0);
        let anisotropy_variance = anisotropy.dot(&(best.covariance.fixed_view::<3, 3>(6, 6) * anisotropy));
        JointResult {
            posterior: Posterior {
                estimate: solve(best),
                covariance: best.covariance.fixed_view::<PARAMETER_COUNT, PARAMETER_COUNT>(0, 0).into_owned(),
                alternatives: others.iter().map(solve).collect(),
            },
            equivalent_poses: others.iter().filter(is_equivalent).map(|other| solve(other).pose).collect(),
            as_built_fraction: fraction(|offset| offset.is_none()),
            unexplained_fraction: 1.0 - fraction(|offset| offset.is_none_or(|offset| offset > 0.0)),
            free_offsets,
            is_scale_assumed: anisotropy_variance.sqrt() > 0.95 * STRAIN_DEVIATIONS[1],
            free_ends,
            noise,
            termination,
        }
    }
}
