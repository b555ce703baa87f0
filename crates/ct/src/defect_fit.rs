//! Selects among the poses of a symmetric outline by matching pores to anomalies.

use crate::{Anomalies, Pores};
use meltwatch_core::{Error, Result};
use meltwatch_registration::{Affine, Ct, Fit, Landmark, Ot, Point, Transform};
use rayon::prelude::*;

const FOLD_COUNT: usize = 5;
/// The maximum number of pores that are used, and their minimum distance in pixels: a cluster counts once.
const MAX_CONTROL_POINT_COUNT: usize = 400;
const MIN_CONTROL_POINT_DISTANCE: f64 = 5.0;
/// The accepted probability that unrelated pores and anomalies agree as well in some pose.
const SIGNIFICANCE_LEVEL: f64 = 1e-3;

/// A pose that the defects determined.
///
/// Aligning on the pores that are then scored would inflate their agreement. So they are split into
/// five folds, and [`measure_held_out`](crate::AgreementParams::measure_held_out) scores each fold
/// under the pose that the other four give.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DefectFit {
    /// The pose that is fitted to all the pores.
    pub transform: Affine<Ct, Ot>,
    /// The number of distinct anomalies that a pore matches under it.
    pub pair_count: usize,
    /// Its jackknife standard error at the outermost pore, in millimetres.
    pub standard_error: f64,
    control_points: Vec<Point<Ct>>,
    folds: Vec<Affine<Ct, Ot>>,
}

impl DefectFit {
    /// Selects among a [symmetric](Fit::is_symmetric) fit's poses. Fails unless one is significantly better
    /// than chance and than all others.
    pub fn new(fit: &Fit<Ct, Ot>, pores: &Pores, anomalies: &Anomalies) -> Result<Self> {
        if !fit.is_symmetric() {
            return Err(Error::input("`fit` is not symmetric, so the defects have no poses to select from"));
        }
        let search = PoseSearch::new(fit, pores, anomalies);
        let (transform, pair_count) = search.select_pose()?;
        let folds: Vec<_> = (0..FOLD_COUNT)
            .map(|fold| search.refine(search.find_best(&search.compute_scores(Some(fold))), Some(fold)))
            .collect();
        let variance = |&control_point: &Point<Ct>| {
            folds
                .iter()
                .map(|fold| fold.apply(control_point).distance(transform.apply(control_point)).powi(2))
                .sum()
        };
        // The jackknife's estimate.
        let standard_error = (search.control_points.iter().map(variance).fold(0.0, f64::max)
            * (FOLD_COUNT - 1) as f64
            / FOLD_COUNT as f64)
            .sqrt();
        if standard_error > anomalies.pixel_size() {
            return Err(Error::input(format!(
                "the defects determine the pose with a standard error of {standard_error:.2} mm, over one pixel"
            )));
        }
        Ok(Self { transform, pair_count, standard_error, control_points: search.control_points, folds })
    }

    /// The pose that was fitted without the pore at `centre`, and without its neighbours.
    pub(crate) fn select_held_out(&self, centre: Point<Ct>) -> &Affine<Ct, Ot> {
        let distance = |&k: &usize| self.control_points[k].distance(centre);
        let nearest = (0..self.control_points.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
        &self.folds[nearest.unwrap_or(0) % FOLD_COUNT]
    }
}

struct PoseSearch<'a> {
    fit: &'a Fit<Ct, Ot>,
    anomalies: &'a Anomalies,
    control_points: Vec<Point<Ct>>,
    poses: Vec<Affine<Ct, Ot>>,
    /// Each candidate pose occurs at this many consecutive rotations.
    rotation_count: usize,
    /// For each pose, the control points that match an anomaly, each with that anomaly.
    hits: Vec<Vec<(usize, usize)>>,
}

impl<'a> PoseSearch<'a> {
    fn new(fit: &'a Fit<Ct, Ot>, pores: &Pores, anomalies: &'a Anomalies) -> Self {
        let (mut control_points, pixel) = (Vec::<Point<Ct>>::new(), anomalies.pixel_size());
        for pore in pores.as_slice() {
            if control_points.len() < MAX_CONTROL_POINT_COUNT
                && control_points.iter().all(|control_point| {
                    control_point.distance(pore.centre) > MIN_CONTROL_POINT_DISTANCE * pixel
                })
            {
                control_points.push(pore.centre);
            }
        }
        // Between consecutive rotations, no control point moves by more than a pixel.
        let opposite_poses = fit.candidates(2);
        let diameter = control_points
            .iter()
            .map(|&control_point| {
                opposite_poses[0].apply(control_point).distance(opposite_poses[1].apply(control_point))
            })
            .fold(0.0, f64::max);
        let poses = fit.candidates(((std::f64::consts::PI * diameter / pixel) as usize).clamp(90, 5000));
        let mut search = Self {
            fit,
            anomalies,
            control_points,
            rotation_count: poses.len() / (1 + fit.alternative_poses.len()),
            poses,
            hits: Vec::new(),
        };
        search.hits = search.poses.par_iter().map(|pose| search.find_hits(pose)).collect();
        search
    }

    fn find_hits(&self, pose: &Affine<Ct, Ot>) -> Vec<(usize, usize)> {
        let find_anomaly = |control_point| {
            self.anomalies
                .find_near(
                    [self.anomalies.locate(pose.apply(self.fit.remove_warp(control_point))); 2],
                    [1, 1],
                )
                .min()
        };
        self.control_points
            .iter()
            .enumerate()
            .filter_map(|(index, &control_point)| Some((index, find_anomaly(control_point)?)))
            .collect()
    }

    /// For each pose, the number of anomalies that the control points outside a fold match.
    fn compute_scores(&self, held_out: Option<usize>) -> Vec<usize> {
        let score = |hits: &Vec<(usize, usize)>| {
            let training_hits =
                hits.iter().filter(|(control_point, _)| Some(control_point % FOLD_COUNT) != held_out);
            training_hits.map(|hit| hit.1).collect::<std::collections::BTreeSet<_>>().len()
        };
        self.hits.iter().map(score).collect()
    }

    fn find_best(&self, scores: &[usize]) -> usize {
        (0..scores.len()).max_by_key(|&pose| scores[pose]).unwrap_or(0)
    }

    /// The best pose and its score, if that is significant.
    fn select_pose(&self) -> Result<(Affine<Ct, Ot>, usize)> {
        let scores = self.compute_scores(None);
        let (best, mean) =
            (self.find_best(&scores), scores.iter().sum::<usize>() as f64 / scores.len() as f64);
        // Rotations on the flanks of the peak are the same solution.
        let neighbour =
            |steps: usize| best - best % self.rotation_count + (best + steps) % self.rotation_count;
        let is_high = |&pose: &usize| scores[pose] as f64 > mean + 0.25 * (scores[best] as f64 - mean);
        let flank = |direction: usize| {
            (0..self.rotation_count.div_ceil(8))
                .map(move |step| neighbour(step * direction))
                .take_while(is_high)
        };
        let peak: Vec<usize> = flank(1).chain(flank(self.rotation_count - 1)).chain([best]).collect();
        let others = (0..scores.len()).filter(|pose| !peak.contains(pose)).map(|pose| scores[pose]);
        let null_mean = others.clone().sum::<usize>() as f64 / others.clone().count().max(1) as f64;
        let (best_score, second_score) = (scores[best], others.max().unwrap_or(0));
        let p_value = compute_poisson_tail(best_score, null_mean.max(0.25)) * scores.len().max(100) as f64;
        if p_value > SIGNIFICANCE_LEVEL
            || ((best_score - second_score) as f64)
                < (1.5 * ((best_score + second_score) as f64).sqrt()).max(3.0)
        {
            return Err(Error::input(format!(
                "no pose is significant by its defects: of {} pores, {best_score} match an anomaly in the best and {second_score} in another",
                self.control_points.len()
            )));
        }
        Ok((self.refine(best, None), best_score))
    }

    /// Rotates a pose to minimise the distances from the control points to their anomalies' centres.
    fn refine(&self, pose: usize, held_out: Option<usize>) -> Affine<Ct, Ot> {
        (0..3).fold(self.poses[pose], |pose, _| {
            let training_hits = self
                .find_hits(&pose)
                .into_iter()
                .filter(|(control_point, _)| Some(control_point % FOLD_COUNT) != held_out);
            let pairs = training_hits.map(|(control_point, anomaly)| Landmark {
                from: self.fit.remove_warp(self.control_points[control_point]),
                to: self.anomalies.as_slice()[anomaly].centre,
            });
            self.fit.align_rotation(&pose, &pairs.collect::<Vec<_>>())
        })
    }
}

/// The Poisson probability of at least `count` events.
fn compute_poisson_tail(count: usize, mean: f64) -> f64 {
    let terms =
        (1..).scan((-mean).exp(), |term, k| Some(std::mem::replace(term, *term * mean / f64::from(k))));
    terms.skip(count).take(1000).sum()
}
