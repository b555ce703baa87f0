//! Affine refinement of a candidate: robust Gauss-Newton steps on point-to-plane distances.

use crate::TransformModel;
use crate::pose::{Pose, Vector, compute_jacobian, quantile_or_zero};
use crate::solid::{Patch, Surface};
use crate::warp::SURFACE_OFFSET;
use meltwatch_core::statistics::MAD_TO_DEVIATION;
use nalgebra::{Matrix3, SMatrix, SVector};
use std::collections::BTreeMap;

/// The 12 parameters of [`Pose::apply_increment`], then the lateral offset of the layers' outlines.
type Row = SVector<f64, 13>;
type NormalMatrix = SMatrix<f64, 13, 13>;

/// Errors at neighbouring points are correlated, so a surface counts as this many independent measurements.
const EFFECTIVE_POINT_COUNT: f64 = 2000.0;
/// The prior standard deviations of isotropic strain, of the difference between axes, and of shear.
pub(super) const STRAIN_DEVIATIONS: [f64; 3] = [0.03, 0.005, 0.002];
/// The standard deviation of a horizontal face's height in layers: inside the stack, and at its ends.
const FACE_DEVIATION_LAYERS: [f64; 2] = [0.13, 0.02];
/// A wall whose normal has a smaller z component is taken as vertical, since that component is mostly noise.
const MAX_VERTICAL_NORMAL_Z: f64 = 0.08;
/// The minimum dot product of the normals of corresponding points.
pub(super) const MIN_NORMAL_COSINE: f64 = 0.75;
const MAX_ITERATIONS: usize = 30;

/// Whether the bottom and the top are excluded from the fit.
pub(super) type FreeEnds = [bool; 2];

#[derive(Clone, Copy, Debug)]
pub(super) struct RefinedPose {
    pub pose: Pose,
    pub free_ends: FreeEnds,
    /// A robust standard deviation of the distances.
    pub noise: f64,
    /// The fraction of the points without a correspondence.
    pub unmatched_fraction: f64,
    pub surface_offset: f64,
    /// The standard deviation of the height of the bottom.
    pub bottom_deviation: f64,

    /// The mean outer product of the matched normals, which measures how well each translation is
    /// constrained.
    pub translation_information: Matrix3<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct Refiner<'a> {
    pub patches: &'a [Patch],
    pub fixed: &'a Surface,
    /// The coarser of the two resolutions.
    pub cell_size: f64,
}

struct Correspondence {
    row: Row,
    distance: f64,
    weight: f64,
    /// The layer boundary at which a horizontal face lies.
    face: Option<i64>,
}

impl Refiner<'_> {
    /// The heights of the moving solid's bottom and top.
    pub fn measure_heights(&self, pose: &Pose) -> [f64; 2] {
        let up = pose.linear.row(2).transpose();
        [-1.0, 1.0].map(|sign| {
            let height = |patch: &Patch| sign * (up.dot(&patch.position) + pose.translation.z);
            let last = quantile_or_zero(self.patches.iter().map(height), 0.998);
            // The median of a face is more robust than its extreme point.
            let is_on_end_face =
                |patch: &&Patch| sign * up.dot(&patch.normal) > 0.99 && height(patch) > last - self.cell_size;
            let face: Vec<_> = self.patches.iter().filter(is_on_end_face).map(height).collect();
            sign * if face.len() >= 5 { quantile_or_zero(face, 0.5) } else { last }
        })
    }

    /// The distances by which the moving solid falls short of the fixed one's bottom and top.
    pub fn measure_end_gaps(&self, pose: &Pose) -> [f64; 2] {
        let ([bottom, top], bounds) = (self.measure_heights(pose), self.fixed.bounds);
        [bottom - bounds[0].z, bounds[1].z - top]
    }

    /// Fits from `pose`. `max_distance` is the initial cutoff of the robust weights.
    pub fn refine(
        &self,
        mut pose: Pose,
        model: TransformModel,
        free_ends: FreeEnds,
        mut max_distance: f64,
    ) -> RefinedPose {
        let (centre, radius) = (self.fixed.centre, self.fixed.radius);
        let (mut surface_offset, mut iteration) = (0.0, 0);
        loop {
            let (pairs, attempted_count) =
                self.find_correspondences(&pose, surface_offset, free_ends, max_distance);
            let noise = f64::from(MAD_TO_DEVIATION)
                * quantile_or_zero(pairs.iter().map(|pair| pair.distance.abs()), 0.5);
            let (mut normal, mut gradient, translation_information) =
                self.build_normal_equations(&pairs, max_distance, noise);
            self.add_priors(&pose, surface_offset, model, &mut normal, &mut gradient);
            let covariance = normal.cholesky().map_or(NormalMatrix::zeros(), |factor| factor.inverse());
            let increment = covariance * gradient;
            (pose, surface_offset, iteration) = (
                pose.apply_increment(centre, increment.as_slice()),
                surface_offset + increment[SURFACE_OFFSET],
                iteration + 1,
            );
            let step_size =
                increment.fixed_rows::<3>(0).norm() + radius * increment.fixed_rows::<9>(3).norm();
            let min_distance = (4.5 * noise).max(0.6 * self.cell_size);
            // The tolerance is the standard error of the sample.
            let is_converged = max_distance <= 1.2 * min_distance
                && step_size < 4.0 * noise.max(0.05 * self.cell_size) / (attempted_count as f64).sqrt();
            if is_converged || iteration == MAX_ITERATIONS || pairs.len() < 20 {
                let mut bottom = Row::zeros();
                (bottom[2], bottom[8]) = (1.0, self.fixed.bounds[0].z - centre.z);
                let matched_count = pairs.iter().filter(|pair| pair.distance.abs() < self.cell_size).count();
                return RefinedPose {
                    pose,
                    free_ends,
                    noise,
                    unmatched_fraction: 1.0 - matched_count as f64 / attempted_count.max(1) as f64,
                    surface_offset,
                    bottom_deviation: bottom.dot(&(covariance * bottom)).sqrt(),

                    translation_information,
                };
            }
            if step_size < 0.15 * max_distance {
                max_distance = (0.5 * max_distance).max(min_distance.min(max_distance));
            }
        }
    }

    /// Matches each patch to the nearest facet, if that has a similar normal. Also counts the patches
    /// attempted.
    fn find_correspondences(
        &self,
        pose: &Pose,
        surface_offset: f64,
        free_ends: FreeEnds,
        max_distance: f64,
    ) -> (Vec<Correspondence>, usize) {
        let (fixed, normal_matrix) = (self.fixed, pose.inverse().linear.transpose());
        let common_range = (free_ends != [false; 2])
            .then(|| CommonHeightRange::new(self.measure_heights(pose), fixed, free_ends, self.cell_size));
        let (mut pairs, mut attempted_count) = (Vec::with_capacity(self.patches.len()), 0);
        for patch in self.patches {
            let (position, normal) = (pose.apply(patch.position), (normal_matrix * patch.normal).normalize());
            if common_range.as_ref().is_some_and(|common_range| !common_range.contains(position, normal)) {
                continue;
            }
            attempted_count += 1;
            let facet = fixed.find_nearest(position, max_distance + self.cell_size);
            let Some(facet) = facet.filter(|facet| facet.normal.dot(&normal) > MIN_NORMAL_COSINE) else {
                continue;
            };
            let offset = position - facet.position;
            let Some((normal, is_horizontal)) = classify_normal(fixed, patch, normal) else {
                pairs.push(Correspondence {
                    row: Row::zeros(),
                    distance: offset.dot(&normal),
                    weight: 0.0,
                    face: None,
                });
                continue;
            };
            let lateral = if is_horizontal || !fixed.is_layered { 0.0 } else { normal.xy().norm() };
            pairs.push(Correspondence {
                row: Row::from_iterator(
                    compute_jacobian(position - fixed.centre, normal).into_iter().chain([lateral]),
                ),
                distance: offset.dot(&normal) + surface_offset * lateral,
                weight: if patch.is_smooth { 1.0 } else { 0.1 },
                face: is_horizontal
                    .then(|| ((facet.position.z - fixed.bounds[0].z) / fixed.cell_size[2]).round() as i64),
            });
        }
        (pairs, attempted_count)
    }

    /// The normal equations, with a random offset of each horizontal face marginalised out.
    fn build_normal_equations(
        &self,
        pairs: &[Correspondence],
        max_distance: f64,
        noise: f64,
    ) -> (NormalMatrix, Row, Matrix3<f64>) {
        let point_weight =
            (EFFECTIVE_POINT_COUNT / pairs.len() as f64).min(1.0) / noise.max(0.05 * self.cell_size).powi(2);
        let (mut normal, mut gradient) = (NormalMatrix::zeros(), Row::zeros());
        let mut faces = BTreeMap::new();
        for pair in pairs {
            let weight =
                point_weight * pair.weight * (1.0 - (pair.distance / max_distance).powi(2)).max(0.0).powi(2);
            normal.syger(weight, &pair.row, &pair.row, 1.0);
            gradient -= pair.row * (weight * pair.distance);
            if let Some(face) = pair.face {
                let (rows, distances, weights) = faces.entry(face).or_insert((Row::zeros(), 0.0, 0.0));
                *rows += pair.row * (weight * pair.row[2]);
                *distances += pair.distance * weight * pair.row[2];
                *weights += weight;
            }
        }
        normal.fill_upper_triangle_with_lower_triangle();
        let translations = normal.fixed_view::<3, 3>(0, 0).into_owned();
        let layer = self.fixed.cell_size[2];
        let last = ((self.fixed.bounds[1].z - self.fixed.bounds[0].z) / layer).round() as i64;
        for (face, (rows, distances, weights)) in faces {
            let total =
                weights + (FACE_DEVIATION_LAYERS[usize::from(face == 0 || face == last)] * layer).powi(-2);
            normal -= rows * rows.transpose() / total;
            gradient += rows * (distances / total);
        }
        (normal, gradient, translations / translations.trace().max(f64::MIN_POSITIVE))
    }

    /// Adds the priors, which determine the parameters that the measurements do not.
    fn add_priors(
        &self,
        pose: &Pose,
        surface_offset: f64,
        model: TransformModel,
        normal: &mut NormalMatrix,
        gradient: &mut Row,
    ) {
        let radius = self.fixed.radius;
        // On a box or a cylinder the surface offset is confounded with the scale, and is fixed at 0.
        let ridge = NormalMatrix::from_diagonal(&normal.diagonal().map(|value| 1e-4 * value + 1e-6));
        let independent_information = (*normal + ridge)
            .cholesky()
            .map_or(0.0, |factor| factor.l()[(SURFACE_OFFSET, SURFACE_OFFSET)].powi(2));
        let is_identifiable = model != TransformModel::Rigid
            && independent_information > 0.03 * normal[(SURFACE_OFFSET, SURFACE_OFFSET)];
        let mut add_prior = |first: usize, row: &[f64], value: f64, deviation: f64| {
            let row = Row::from_fn(|k, _| {
                k.checked_sub(first).and_then(|k| row.get(k)).map_or(0.0, |v| v / deviation)
            });
            *normal += row * row.transpose();
            *gradient -= row * (value / deviation);
        };
        for (row, value, deviation) in compute_strain_priors(pose, model, STRAIN_DEVIATIONS[0]) {
            add_prior(6, &row, value, deviation);
        }
        for k in 0..3 {
            // Damping, which keeps an undetermined parameter at its initial value.
            add_prior(k, &[1.0], 0.0, self.cell_size);
            add_prior(3 + k, &[1.0], 0.0, self.cell_size / radius);
        }
        add_prior(
            SURFACE_OFFSET,
            &[1.0],
            surface_offset,
            self.cell_size * if is_identifiable { 0.5 } else { 1e-5 },
        );
    }
}

/// The normal along which the distance of `patch` is measured, and whether it is on a horizontal face of a layer
/// stack. `None` on a horizontal edge of a stack, whose layers do not resolve it.
#[inline]
pub(super) fn classify_normal(fixed: &Surface, patch: &Patch, normal: Vector) -> Option<(Vector, bool)> {
    if !fixed.is_layered {
        Some((normal, false))
    } else if normal.z.abs() < if patch.is_smooth { MAX_VERTICAL_NORMAL_Z } else { 0.5 } {
        Some((Vector::new(normal.x, normal.y, 0.0).normalize(), false))
    } else {
        patch.is_smooth.then_some((normal, normal.z.abs() > 0.998))
    }
}

/// The priors on the six strain parameters, each as (coefficients, current value, standard deviation).
pub(super) fn compute_strain_priors(
    pose: &Pose,
    model: TransformModel,
    isotropic: f64,
) -> [([f64; 6], f64, f64); 6] {
    let [isotropic, anisotropic, shear] = match model {
        TransformModel::Rigid => [1e-8; 3],
        TransformModel::Similarity => [isotropic, 1e-8, 1e-8],
        TransformModel::Affine => [isotropic, STRAIN_DEVIATIONS[1], STRAIN_DEVIATIONS[2]],
    };
    let strain = pose.strain();
    let values = [(0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1)].map(|index| strain[index]);
    let third = 1.0 / 3.0;
    [
        ([third, third, third, 0.0, 0.0, 0.0], isotropic),
        ([1.0, -1.0, 0.0, 0.0, 0.0, 0.0], anisotropic),
        ([-0.5, -0.5, 1.0, 0.0, 0.0, 0.0], anisotropic),
        ([0.0, 0.0, 0.0, 1.0, 0.0, 0.0], shear),
        ([0.0, 0.0, 0.0, 0.0, 1.0, 0.0], shear),
        ([0.0, 0.0, 0.0, 0.0, 0.0, 1.0], shear),
    ]
    .map(|(row, deviation)| (row, row.iter().zip(values).map(|(a, b)| a * b).sum(), deviation))
}

/// The range of heights that both solids cover, excluding free ends.
pub(super) struct CommonHeightRange {
    range: [f64; 2],
    cell_size: f64,
    /// The distance by which a slanted cut may extend into the range.
    slant_margin: f64,
}

impl CommonHeightRange {
    pub fn new([bottom, top]: [f64; 2], fixed: &Surface, free_ends: FreeEnds, cell_size: f64) -> Self {
        let low = if free_ends[0] { bottom.max(fixed.bounds[0].z) } else { f64::MIN };
        let high = if free_ends[1] { top.min(fixed.bounds[1].z) } else { f64::MAX };
        let size = fixed.bounds[1] - fixed.bounds[0];
        Self {
            range: [low, high],
            cell_size: cell_size.min(0.1 * size.z),
            slant_margin: (0.04 * size.xy().norm()).min(0.2 * size.z),
        }
    }

    pub fn contains(&self, position: Vector, normal: Vector) -> bool {
        let clearance =
            |sign: f64| 3.0 * self.cell_size + if sign * normal.z > 0.8 { self.slant_margin } else { 0.0 };
        position.z > self.range[0] + clearance(-1.0) && position.z < self.range[1] - clearance(1.0)
    }
}
