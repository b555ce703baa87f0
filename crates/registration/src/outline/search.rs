//! The coarse search: rigid fits of a few points from evenly distributed orientations.

use crate::pose::{Pose, Vector};
use crate::solid::{Facet, Surface};
use meltwatch_core::{Progress, Result};
use nalgebra::{Matrix6, Quaternion, UnitQuaternion, Vector6};
use rayon::prelude::*;

/// Every orientation is within about 22 degrees of one of this many starts.
const START_COUNT: usize = 1000;
/// For each round: the point count, the step count, and the maximum poses retained.
const ROUNDS: [(usize, usize, usize); 3] = [(48, 6, 250), (100, 7, 100), (400, 5, 100)];
/// Poses whose cost, in 0..=1, is within this margin of the lowest are refined.
const COST_MARGIN: f64 = 0.1;
const LOOKUP_CELL_COUNT: f64 = 120_000.0;

/// The distinct coarse poses, by ascending cost. `handedness` is the identity or a reflection.
pub(super) fn find_coarse_poses(
    moving: &Surface,
    fixed: &Surface,
    handedness: &Pose,
    progress: &Progress,
) -> Result<Vec<Pose>> {
    let lookup = NearestFacetGrid::new(fixed);
    let start = |index| {
        Pose::from_correspondence(
            moving.centre,
            fixed.centre,
            sample_orientation(index).to_rotation_matrix().into_inner() * handedness.linear,
        )
    };
    let mut poses: Vec<Pose> = (0..START_COUNT).map(start).collect();
    for (round, (points, steps, max_poses)) in ROUNDS.into_iter().enumerate() {
        progress.check_cancelled()?;
        let mut results: Vec<_> =
            poses.par_iter().map(|pose| lookup.descend(*pose, moving.sample(points), steps)).collect();
        results.sort_by(|a, b| a.1.total_cmp(&b.1));
        let max_cost = results[0].1 + if round + 1 == ROUNDS.len() { COST_MARGIN } else { 1.0 };
        poses.clear();
        for (pose, _) in results.into_iter().filter(|results| results.1 <= max_cost) {
            let is_distinct =
                |kept: &Pose| kept.distance_to(&pose, moving.centre, moving.radius) > 0.1 * moving.radius;
            if poses.len() < max_poses && poses.iter().all(is_distinct) {
                poses.push(pose);
            }
        }
    }
    Ok(poses)
}

/// Super-Fibonacci sampling of the unit quaternions.
fn sample_orientation(index: usize) -> UnitQuaternion<f64> {
    let position = index as f64 + 0.5;
    let fraction = position / START_COUNT as f64;
    let [first, second] = [2f64.sqrt(), 1.533_751_168_755_204]
        .map(|pitch| (std::f64::consts::TAU * position / pitch).sin_cos());
    let (inner, outer) = (fraction.sqrt(), (1.0 - fraction).sqrt());
    UnitQuaternion::from_quaternion(Quaternion::new(
        inner * first.0,
        inner * first.1,
        outer * second.0,
        outer * second.1,
    ))
}

/// The nearest facet for each cell of a coarse grid around a surface.
struct NearestFacetGrid<'a> {
    surface: &'a Surface,
    corner: Vector,
    side: f64,
    shape: [usize; 3],
    nearest: Vec<u32>,
}

impl<'a> NearestFacetGrid<'a> {
    fn new(surface: &'a Surface) -> Self {
        let margin = Vector::repeat(0.25 * surface.radius);
        let (corner, size) =
            (surface.bounds[0] - margin, surface.bounds[1] - surface.bounds[0] + 2.0 * margin);
        let side = (size.product() / LOOKUP_CELL_COUNT).cbrt();
        let shape: [usize; 3] = size.map(|length| (length / side) as usize + 1).into();
        let mut lookup = Self { surface, corner, side, shape, nearest: vec![0; shape.iter().product()] };
        let facets = surface.sample(30_000);
        let positions: Vec<_> = facets
            .iter()
            .map(|facet| ((facet.position - corner) / side).add_scalar(-0.5).cast::<f32>())
            .collect();
        let mut squared_distances = vec![f32::MAX; lookup.nearest.len()];
        let strides = [1, shape[0], shape[0] * shape[1]];
        let mut relax = |nearest: &mut [u32], cell: usize, facet: u32| {
            let centre =
                [cell % shape[0], cell / strides[1] % shape[1], cell / strides[2]].map(|index| index as f32);
            let squared_distance =
                (positions[facet as usize] - nalgebra::Vector3::from(centre)).norm_squared();
            if squared_distance < squared_distances[cell] {
                (squared_distances[cell], nearest[cell]) = (squared_distance, facet);
            }
        };
        for (index, facet) in facets.iter().enumerate() {
            let cell = lookup.cell(facet.position);
            relax(&mut lookup.nearest, cell, index as u32);
        }
        // Propagates nearest facets between neighbours, in one forward and one backward sweep.
        let total = lookup.nearest.len();
        for (cell, forwards) in
            (0..total).map(|cell| (cell, true)).chain((0..total).rev().map(|cell| (cell, false)))
        {
            for stride in strides {
                let neighbour = if forwards { cell.wrapping_sub(stride) } else { cell + stride };
                if let Some(&facet) = lookup.nearest.get(neighbour) {
                    relax(&mut lookup.nearest, cell, facet);
                }
            }
        }
        lookup
    }

    #[inline]
    fn cell(&self, point: Vector) -> usize {
        let position = (point - self.corner) * self.side.recip();
        let [x, y, z] = [0, 1, 2].map(|axis| (position[axis] as u32 as usize).min(self.shape[axis] - 1));
        (z * self.shape[1] + y) * self.shape[0] + x
    }

    /// Damped Gauss-Newton steps on the distance to the surface. Returns the pose and its cost.
    fn descend(&self, mut pose: Pose, points: &[Facet], steps: usize) -> (Pose, f64) {
        let (centre, radius) = (self.surface.centre, self.surface.radius);
        let (inlier_distance, mut cost) = ((0.05 * radius).max(self.surface.resolution()), 0.0);
        // The first round needs a wide basin of attraction. Later rounds must be robust to cut faces.
        let scale = if points.len() < 100 { 0.5 * radius } else { 2.0 * inlier_distance };
        for step in 0..=steps {
            let mut normal = Matrix6::identity() * 0.01 * points.len() as f64;
            let mut gradient = Vector6::zeros();
            cost = 0.0;
            for point in points {
                let position = pose.apply(point.position);
                let facet = &self.surface.facets[self.nearest[self.cell(position)] as usize];
                let (offset, distance) = (position - facet.position, (position - facet.position).norm());
                let direction = if distance > 1.5 * self.side { offset / distance } else { facet.normal };
                let residual = offset.dot(&direction);
                if step == steps {
                    let is_aligned = (pose.linear * point.normal).dot(&facet.normal) > 0.5;
                    cost += (residual * residual / (residual * residual + inlier_distance * inlier_distance))
                        .max(if is_aligned { 0.0 } else { 0.5 });
                    continue;
                }
                let lever = (position - centre).cross(&direction) / radius;
                let row = Vector6::new(direction.x, direction.y, direction.z, lever.x, lever.y, lever.z);
                let weighted = row / (1.0 + (residual / scale).powi(2));
                normal += weighted * row.transpose();
                gradient -= weighted * residual;
            }
            if let Some(increment) = normal.cholesky().map(|factor| factor.solve(&gradient)) {
                let rotation = [increment[3], increment[4], increment[5]].map(|arc| arc / radius);
                pose = pose.apply_increment(
                    centre,
                    &[
                        increment[0],
                        increment[1],
                        increment[2],
                        rotation[0],
                        rotation[1],
                        rotation[2],
                        0.0,
                        0.0,
                        0.0,
                        0.0,
                        0.0,
                        0.0,
                    ],
                );
            }
        }
        (pose, cost / points.len() as f64)
    }
}
