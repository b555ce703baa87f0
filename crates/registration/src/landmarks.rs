//! Fitting a transform to pairs of points.

use crate::pose::{hash_index, quantile_or_zero};
use crate::{Affine, Point, Space, Transform};
use meltwatch_core::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::array::from_fn;

/// Points within this fraction of their extent from a line or plane are degenerate.
const MIN_RELATIVE_THICKNESS: f64 = 0.01;
/// The number of minimal subsets that are tried in the search for one without outliers.
const TRIAL_COUNT: usize = 400;
/// An outlier's residual exceeds this multiple of the inliers' RMS residual.
const OUTLIER_RMS_RATIO: f64 = 6.0;
/// An outlier's residual also exceeds this fraction of the landmarks' extent.
const OUTLIER_EXTENT_FRACTION: f64 = 0.01;

/// The degrees of freedom of a fitted transform.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TransformModel {
    /// Translation and rotation.
    Rigid,
    /// Also one scale.
    Similarity,
    /// Also a scale for each axis, and shear.
    #[default]
    Affine,
}

/// One feature's position in each of two spaces.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Landmark<From, To, const N: usize = 3> {
    /// The position in the source space.
    pub from: Point<From, N>,
    /// The position in the target space.
    pub to: Point<To, N>,
}

impl<From: Space, To: Space, const N: usize> Landmark<From, To, N> {
    /// A landmark at these coordinates, in millimetres.
    pub fn new(from: [f64; N], to: [f64; N]) -> Self {
        Self { from: Point::new(from), to: Point::new(to) }
    }

    /// The distance between `to` and the image of `from` under `transform`.
    pub fn residual(&self, transform: &impl Transform<From, To, N>) -> f64 {
        transform.apply(self.from).distance(self.to)
    }
}

/// The result of [`fit_landmarks`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LandmarkFit<From, To, const N: usize = 3> {
    /// The least-squares transform of the inliers.
    pub transform: Affine<From, To, N>,
    /// Each landmark's residual in millimetres.
    pub residuals: Vec<f64>,
    /// The indices of the outliers.
    pub rejected: Vec<usize>,
    /// The root mean square of the inliers' residuals.
    pub rms: f64,
}

/// Fits a transform to landmarks, rejecting outliers.
///
/// It needs `N` landmarks that are not collinear, or for [`TransformModel::Affine`] `N + 1` that are not
/// coplanar. Detecting an outlier takes one more, or two more for an affine fit.
pub fn fit_landmarks<From: Space, To: Space, const N: usize>(
    landmarks: &[Landmark<From, To, N>],
    model: TransformModel,
) -> Result<LandmarkFit<From, To, N>> {
    let (count, affine) = (landmarks.len(), usize::from(model == TransformModel::Affine));
    let min_count = N + affine;
    if count < min_count {
        return Err(Error::input(format!("the fit needs at least {min_count} `landmarks`, got {count}")));
    }
    let is_finite = |landmark: &Landmark<From, To, N>| {
        landmark.from.mm.iter().chain(&landmark.to.mm).all(|v| v.abs() < 1e9)
    };
    if let Some(index) = landmarks.iter().position(|landmark| !is_finite(landmark)) {
        return Err(Error::input(format!(
            "landmark {} has a coordinate that is not finite or exceeds 1e9",
            index + 1
        )));
    }
    let from = DMatrix::from_fn(N, count, |axis, index| landmarks[index].from.mm[axis]);
    let to = DMatrix::from_fn(N, count, |axis, index| landmarks[index].to.mm[axis]);
    let fit = |subset: &[usize]| {
        let (linear, translation) = solve(from.select_columns(subset), to.select_columns(subset), model)?;
        let transform =
            Affine::new(from_fn(|r| from_fn(|c| linear[(r, c)])), from_fn(|r| translation[r])).ok()?;
        let residuals: Vec<f64> = landmarks.iter().map(|landmark| landmark.residual(&transform)).collect();
        let rms = (subset.iter().map(|&i| residuals[i].powi(2)).sum::<f64>() / subset.len() as f64).sqrt();
        let rejected = (0..count).filter(|index| !subset.contains(index)).collect();
        Some(LandmarkFit { transform, residuals, rejected, rms })
    };
    let all: Vec<usize> = (0..count).collect();
    let full_fit = fit(&all).ok_or_else(|| {
        let position = ["at one point", "on one line", "in one plane"][(min_count - 2).min(2)];
        Error::input(format!("the `landmarks` lie {position}, so they do not determine the transform"))
    })?;

    // Least trimmed squares: the most consistent majority sets the scale of the residuals.
    let majority = (count / 2 + 1).max(min_count + affine).max(count.min(8) - count.min(8) / 4);
    let select_majority = |residuals: &[f64]| {
        let mut order = all.clone();
        order.sort_by(|&a, &b| residuals[a].total_cmp(&residuals[b]));
        order.truncate(majority);
        order
    };
    let trial = |trial: usize| {
        let mut subset = all.clone();
        (0..min_count)
            .for_each(|k| subset.swap(k, k + hash_index(trial * min_count + k) as usize % (count - k)));
        fit(&select_majority(&fit(&subset[..min_count])?.residuals))
    };
    let Some(trimmed_fit) = (0..TRIAL_COUNT).filter_map(trial).min_by(|a, b| a.rms.total_cmp(&b.rms)) else {
        return Ok(full_fit);
    };
    let centroid = to.column_mean();
    let extent = quantile_or_zero(to.column_iter().map(|point| (point - &centroid).norm()), 0.5);
    let limit = (OUTLIER_RMS_RATIO * trimmed_fit.rms).max(OUTLIER_EXTENT_FRACTION * extent);
    let inliers: Vec<usize> =
        all.iter().copied().filter(|&index| trimmed_fit.residuals[index] <= limit).collect();
    Ok(fit(&inliers).unwrap_or(full_fit))
}

/// The least-squares matrix and shift between columns of points, unless the points are degenerate.
fn solve(
    mut from: DMatrix<f64>,
    mut to: DMatrix<f64>,
    model: TransformModel,
) -> Option<(DMatrix<f64>, DVector<f64>)> {
    let (n, from_mean, to_mean) = (from.nrows(), from.column_mean(), to.column_mean());
    from.column_iter_mut().for_each(|mut point| point -= &from_mean);
    to.column_iter_mut().for_each(|mut point| point -= &to_mean);
    let rank = n - usize::from(model != TransformModel::Affine);
    let has_full_rank = |points: &DMatrix<f64>| {
        let extents = (points * points.transpose()).singular_values();
        extents[rank - 1] > MIN_RELATIVE_THICKNESS * MIN_RELATIVE_THICKNESS * extents[0] && extents[0] > 1e-18
    };
    if from.ncols() <= rank || !has_full_rank(&from) || !has_full_rank(&to) {
        return None;
    }
    let cross = &to * from.transpose();
    let linear = if model == TransformModel::Affine {
        cross * (&from * from.transpose()).try_inverse()?
    } else {
        let svd = cross.clone().svd(true, true);
        let (mut u, v_t) = (svd.u?, svd.v_t?);
        let handedness = (&u * &v_t).determinant().signum();
        u.column_mut(n - 1).scale_mut(handedness);
        let rotation = u * v_t;
        let scale =
            if model == TransformModel::Rigid { 1.0 } else { rotation.dot(&cross) / from.norm_squared() };
        rotation * scale
    };
    let translation = to_mean - &linear * from_mean;
    Some((linear, translation))
}
