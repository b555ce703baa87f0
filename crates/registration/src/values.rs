//! Registration by values: a coarse-to-fine search that needs no derivatives of the similarity.

use crate::pose::{Pose, Vector, hash_index, quantile_or_zero};
use crate::{Grid, Point, Similarity, Space, TerminationReason, TransformModel, Volume};
use meltwatch_core::{Error, Progress, Result};
use nalgebra::Matrix3;
use rayon::prelude::*;

/// For each round: the maximum cells along a side, the sample count, the maximum poses retained, and the
/// final step in cells.
const ROUNDS: [(usize, usize, usize, f64); 3] =
    [(50, 4_000, 6, 0.3), (128, 20_000, 3, 0.1), (512, 80_000, 3, 0.02)];
/// The number of initial rotations about z.
const START_ROTATION_COUNT: usize = 30;
/// A pose with at least this fraction of the best score is an alternative.
const EQUIVALENT_SCORE_RATIO: f64 = 0.98;
/// The moving volume is sampled within this fraction of its half-widths from its centre. Its corners leave
/// the overlap under rotation, and a scan's rim and ends hold artefacts that bias the scale.
const CENTRAL_FRACTION: f64 = 0.85;
const MAX_SWEEPS: usize = 40;

/// Normalises the values to 0..=1 and erases the space parameter.
pub(crate) fn normalise<S: Space>(volume: &Volume<S>) -> Result<Volume<()>> {
    let values = volume.as_slice();
    let sample = (0..100_000).map(|index| f64::from(values[hash_index(index) as usize % values.len()]));
    let [low, high] = [0.001, 0.999]
        .map(|fraction| quantile_or_zero(sample.clone().filter(|v| v.is_finite()), fraction) as f32);
    if low >= high {
        return Err(Error::input(
            "a volume is constant between its 0.1% and 99.9% quantiles, so it cannot be registered",
        ));
    }
    let grid = volume.grid();
    let grid = Grid::new(grid.shape(), grid.cell_size())?.with_origin(Point::new(grid.point([0.0; 3]).mm));
    Volume::from_grid(grid, volume.values().mapv(|value| ((value - low) / (high - low)).clamp(0.0, 1.0)))
}

/// The best pose and its alternatives, with the best score.
pub(crate) fn fit(
    moving: Volume<()>,
    fixed: Volume<()>,
    similarity: &dyn Similarity,
    model: TransformModel,
    starts: &[Pose],
    progress: &Progress,
) -> Result<(Vec<Pose>, f64, TerminationReason)> {
    let ((from, radius), (to, _)) = (compute_centre_of_mass(&moving), compute_centre_of_mass(&fixed));
    let mut poses = starts.to_vec();
    for flip in [1.0, -1.0] {
        let upright =
            Pose::from_correspondence(from, to, Matrix3::from_diagonal(&Vector::new(1.0, flip, flip)));
        let angles = (0..START_ROTATION_COUNT)
            .map(|index| std::f64::consts::TAU * index as f64 / START_ROTATION_COUNT as f64);
        poses.extend(angles.map(|angle| upright.then(&Pose::from_axis_angle(to, Vector::z(), angle))));
    }
    let mut best = (0.0, TerminationReason::Converged);
    for (round, (side, samples, max_poses, last_step)) in ROUNDS.into_iter().enumerate() {
        progress.report("registering", round, ROUNDS.len())?;
        let coarse =
            |volume: &Volume<()>| volume.binned(volume.grid().shape().map(|count| count.div_ceil(side)));
        let fixed = coarse(&fixed);
        let cell = fixed.grid().spacing().volume().cbrt();
        let search = CoordinateSearch {
            samples: sample(&coarse(&moving), samples, CENTRAL_FRACTION),
            fixed,
            similarity,
            centre: to,
            radius,
        };
        // Coarse rounds are rigid: with free scale, a wrong pose can outscore the right one.
        let model = if round + 1 < ROUNDS.len() { TransformModel::Rigid } else { model };
        let first_step = if round == 0 { 1.5 } else { 0.5 };
        let maximise =
            |pose: &Pose| search.maximise(*pose, model, first_step * cell, last_step * cell, progress);
        let mut results: Vec<_> = poses.par_iter().map(maximise).collect::<Result<_>>()?;
        results.sort_by(|a, b| b.1.total_cmp(&a.1));
        best = (results[0].1, results[0].2);
        let min_score = best.0 - best.0.abs() * if round == 0 { 0.3 } else { 1.0 - EQUIVALENT_SCORE_RATIO };
        poses.clear();
        for (pose, ..) in results.into_iter().filter(|results| results.1 >= min_score) {
            if poses.len() < max_poses
                && poses.iter().all(|kept| kept.distance_to(&pose, from, radius) > 0.1 * radius)
            {
                poses.push(pose);
            }
        }
        if !best.0.is_finite() || poses.is_empty() {
            return Err(Error::input(
                "the similarity is undefined in every pose: the volumes may not overlap",
            ));
        }
    }
    Ok((poses, best.0, best.1))
}

/// The centre of mass, and the root mean square distance from it.
fn compute_centre_of_mass(volume: &Volume<()>) -> (Vector, f64) {
    let samples = sample(volume, 50_000, f64::INFINITY);
    let mass: f64 = samples.iter().map(|&(_, value)| f64::from(value)).sum();
    let centre = samples.iter().map(|&(point, value)| point * f64::from(value)).sum::<Vector>() / mass;
    let inertia: f64 =
        samples.iter().map(|&(point, value)| (point - centre).norm_squared() * f64::from(value)).sum();
    (centre, (inertia / mass).sqrt())
}

/// Samples at pseudo-random points within `max_distance` of the centre (1 is the border), in memory order.
/// Points on the grid would bias the fit towards poses that align the grids.
fn sample(volume: &Volume<()>, count: usize, max_distance: f64) -> Vec<(Vector, f32)> {
    let grid = volume.grid();
    let position = |index: usize| {
        let fraction = |axis: usize| hash_index(3 * index + axis) as f64 / u64::MAX as f64;
        [0, 1, 2].map(|axis| fraction(axis) * (grid.shape()[axis] - 1) as f64)
    };
    let is_central = |position: &[f64; 3]| {
        let offset = |axis: usize| (2.0 * position[axis] + 1.0) / grid.shape()[axis] as f64 - 1.0;
        offset(0).hypot(offset(1)).hypot(offset(2)) <= max_distance
    };
    let mut positions: Vec<_> = (0..).map(position).filter(is_central).take(count).collect();
    positions.sort_by_key(|&[_, y, z]| (z as usize / 4, y as usize));
    let points = positions.into_iter().map(|position| grid.point(position));
    points
        .filter_map(|point| Some((point.mm.into(), volume.sample(point).filter(|v| v.is_finite())?)))
        .collect()
}

struct CoordinateSearch<'a> {
    samples: Vec<(Vector, f32)>,
    fixed: Volume<()>,
    similarity: &'a dyn Similarity,
    centre: Vector,
    radius: f64,
}

impl CoordinateSearch<'_> {
    /// The samples that `pose` maps into the fixed volume. The set is frozen during a search, which could
    /// otherwise raise its score by moving mismatched samples outside.
    fn select_overlapping(&self, pose: &Pose) -> Vec<(Vector, f32)> {
        let is_inside =
            |sample: &(Vector, f32)| self.fixed.sample(Point::new(pose.apply(sample.0).into())).is_some();
        self.samples.iter().copied().filter(is_inside).collect()
    }

    fn score(&self, pose: &Pose, samples: &[(Vector, f32)]) -> f64 {
        let grid = self.fixed.grid();
        let [first, min_step] = [[0.0; 3], grid.shape().map(|count| (count - 1) as f64)]
            .map(|index| Vector::from(grid.point(index).mm));
        let pair = |&(point, value): &(Vector, f32)| {
            let nearest = pose.apply(point).sup(&first).inf(&min_step);
            Some((value, self.fixed.sample(Point::new(nearest.into())).filter(|v| v.is_finite())?))
        };
        let (moving, fixed): (Vec<f32>, Vec<f32>) = samples.iter().filter_map(pair).unzip();
        // A small overlap can score highly by chance.
        let score = (20 * moving.len() > self.samples.len()).then(|| self.similarity.score(&moving, &fixed));
        score.flatten().filter(|score| score.is_finite()).unwrap_or(f64::NEG_INFINITY)
    }

    /// Coordinate ascent. The step is halved when no parameter moves by a full step.
    fn maximise(
        &self,
        mut pose: Pose,
        model: TransformModel,
        mut step: f64,
        min_step: f64,
        progress: &Progress,
    ) -> Result<(Pose, f64, TerminationReason)> {
        let mut parameter_groups: Vec<_> =
            (0..if model == TransformModel::Affine { 12 } else { 6 }).map(|k| k..k + 1).collect();
        parameter_groups.extend((model == TransformModel::Similarity).then_some(6..9));
        let samples = self.select_overlapping(&pose);
        let mut score = self.score(&pose, &samples);
        for _ in 0..MAX_SWEEPS {
            progress.check_cancelled()?;
            let mut took_full_step = false;
            for group in &parameter_groups {
                let evaluate_step = |steps: f64| {
                    let mut increment = [0.0; 12];
                    increment[group.clone()]
                        .fill(steps * step / if group.start < 3 { 1.0 } else { self.radius });
                    let pose = pose.apply_increment(self.centre, &increment);
                    (pose, self.score(&pose, &samples))
                };
                let (backward, forward) = (evaluate_step(-1.0), evaluate_step(1.0));
                let curvature = 2.0 * score - backward.1 - forward.1;
                let full_step = if backward.1 > forward.1 { backward } else { forward };
                took_full_step |= full_step.1 > score;
                let peak = || evaluate_step(0.5 * (forward.1 - backward.1) / curvature);
                let candidate = if full_step.1 <= score && curvature.is_finite() && curvature > 0.0 {
                    peak()
                } else {
                    full_step
                };
                if candidate.1 > score {
                    (pose, score) = candidate;
                }
            }
            step *= if took_full_step { 1.0 } else { 0.5 };
            if step < min_step {
                return Ok((pose, score, TerminationReason::Converged));
            }
        }
        Ok((pose, score, TerminationReason::IterationLimit))
    }
}
