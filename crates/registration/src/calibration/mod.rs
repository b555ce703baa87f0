//! Fits a camera [`Calibration`] to points whose pixel and plate positions are known.

mod model;

use meltwatch_core::{Calibration, Error, Result};
use model::{LensModel, MIN_DEVIATION_PIXELS, ModelFit, fit_best_model, fit_model};
use nalgebra::{Matrix2, Vector2};
use serde::{Deserialize, Serialize};

/// Points are collinear if their spread across their principal axis is under this fraction of that along it.
const MIN_ASPECT_RATIO: f64 = 0.01;
/// The probability of rejecting a point from a table that has no bad one.
const OUTLIER_SIGNIFICANCE: f64 = 0.02;
/// A point within this many pixels of the others' fit is never rejected.
const MIN_OUTLIER_PIXELS: f64 = 0.5;
/// Each of this many points with the largest residuals is left out in turn.
const MAX_SUSPECT_COUNT: usize = 24;
const MAX_OUTLIER_COUNT: usize = 8;
/// The factor by which omitting the bad point must fit better than omitting any other.
const MIN_RIVAL_RATIO: f64 = 3.0;
/// A fit is refused if the standard deviation of its residuals exceeds this many pixels.
const MAX_DEVIATION_PIXELS: f64 = 4.0;

/// A position in the image and on the plate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CalibrationPoint {
    /// (x, y) in pixels, from the centre of the first pixel.
    pub pixel: [f64; 2],
    /// (x, y) in plate millimetres.
    pub plate: [f64; 2],
}

/// The result of [`fit_calibration`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CalibrationFit {
    /// The fitted map.
    pub calibration: Calibration,
    /// For each point, the distance between its mapped pixel and its plate position.
    pub residuals_mm: Vec<f64>,
    /// The root mean square residual without the outliers. Four points always give 0.
    pub rms_mm: f64,
    /// The indices of the points that were rejected.
    pub outliers: Vec<usize>,
}

/// Fits a homography to 4 or more `points`, with radial distortion if 7 or more show it.
/// Among 6 or more, a bad point is found and left out.
///
/// Fails if the points are too few, collinear, or inconsistent with any camera.
///
/// ```
/// # use meltwatch_registration::calibration::{CalibrationPoint, fit_calibration};
/// let corners = [[0.0, 0.0], [80.0, 0.0], [80.0, 60.0], [0.0, 60.0]];
/// let points = corners.map(|[x, y]| CalibrationPoint { pixel: [x, y], plate: [x / 2.0, 30.0 - y / 2.0] });
/// let [x, y] = fit_calibration(&points)?.calibration.pixel_to_plate([10.0, 10.0]);
/// assert!((x - 5.0).hypot(y - 25.0) < 1e-9);
/// # Ok::<(), meltwatch_core::Error>(())
/// ```
pub fn fit_calibration(points: &[CalibrationPoint]) -> Result<CalibrationFit> {
    if points.len() < 4 {
        return Err(Error::input(format!("a calibration needs at least 4 points, got {}", points.len())));
    }
    if let Some(point) =
        points.iter().find(|point| !point.pixel.iter().chain(&point.plate).all(|value| value.is_finite()))
    {
        return Err(Error::input(format!("calibration points must be finite, got {point:?}")));
    }
    if !is_in_general_position(points) {
        return Err(Error::input(
            "the calibration points are collinear: 4 are needed of which no 3 are on one line",
        ));
    }

    let (mut inliers, mut indices) = (points.to_vec(), (0..points.len()).collect::<Vec<_>>());
    let (mut fit, mut outliers) = (fit_best_model(&inliers), Vec::new());
    while outliers.len() < (points.len() / 5).min(MAX_OUTLIER_COUNT)
        && let Some((index, refit)) = find_outlier(&inliers, fit.as_ref())
    {
        inliers.remove(index);
        outliers.push(indices.remove(index));
        fit = Some(refit);
    }
    outliers.sort_unstable();

    let fit = fit.filter(|fit| fit.is_one_sided(&inliers) && fit.deviation() <= MAX_DEVIATION_PIXELS);
    let Some(ModelFit { calibration, .. }) = fit else {
        return Err(Error::input(format!(
            "no camera fits the {} calibration points to within {MAX_DEVIATION_PIXELS} pixels: look for swapped or \
             mistyped values, or add points (one bad point can be identified among 6 or more)",
            points.len()
        )));
    };
    let residual =
        |point: &CalibrationPoint| measure_distance(calibration.pixel_to_plate(point.pixel), point.plate);
    let rms_mm =
        (inliers.iter().map(|point| residual(point).powi(2)).sum::<f64>() / inliers.len() as f64).sqrt();
    Ok(CalibrationFit { calibration, residuals_mm: points.iter().map(residual).collect(), rms_mm, outliers })
}

fn measure_distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// The point whose omission improves the fit significantly, by an F test, with the fit of the others.
fn find_outlier(points: &[CalibrationPoint], fit: Option<&ModelFit>) -> Option<(usize, ModelFit)> {
    let mut suspects: Vec<_> = (0..points.len()).collect();
    if let Some(fit) = fit {
        suspects.sort_by(|&a, &b| fit.measure_error(&points[b]).total_cmp(&fit.measure_error(&points[a])));
    }
    let refits = suspects.into_iter().take(MAX_SUSPECT_COUNT).filter_map(|index| {
        let others = [&points[..index], &points[index + 1..]].concat();
        let refit = is_in_general_position(&others).then(|| fit_best_model(&others))??;
        (refit.degrees_of_freedom() > 0.0).then_some((index, refit))
    });
    let mut refits: Vec<_> = refits.collect();
    refits.sort_by(|a, b| b.1.criterion().total_cmp(&a.1.criterion()));
    let (index, refit) = refits.pop()?;
    // In a small table, omitting either of two points may fit the rest. Neither is then identified.
    let max_rival_deviation = MIN_RIVAL_RATIO * refit.deviation().max(MIN_DEVIATION_PIXELS);
    if points.len() < 8 && refits.last().is_some_and(|(_, rival)| rival.deviation() < max_rival_deviation) {
        return None;
    }
    // The complete table gets at least as flexible a model, so that distortion is not taken for a bad point.
    let same_model = (refit.model != LensModel::Pinhole).then(|| fit_model(points, refit.model)).flatten();
    let full_sum =
        fit.into_iter().chain(&same_model).map(|fit| fit.squared_error).fold(f64::INFINITY, f64::min);
    let p_value = (refit.squared_error / full_sum).powf(refit.degrees_of_freedom() / 2.0);
    let is_significant = p_value * points.len() as f64 <= OUTLIER_SIGNIFICANCE;
    (is_significant && refit.measure_error(&points[index]) > MIN_OUTLIER_PIXELS).then_some((index, refit))
}

/// Whether, in the image and on the plate, no line holds all the distinct points or all but one.
fn is_in_general_position(points: &[CalibrationPoint]) -> bool {
    let is_general = |mut positions: Vec<[f64; 2]>| {
        positions.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
        positions.dedup();
        let count = positions.len() as f64;
        let mean = positions.iter().map(|&position| Vector2::from(position)).sum::<Vector2<f64>>() / count;
        let moments = positions
            .iter()
            .map(|&position| Vector2::from(position) - mean)
            .map(|offset| offset * offset.transpose());
        let scatter: Matrix2<f64> = moments.clone().sum();
        count >= 4.0
            && moments
                .map(|moment| scatter - moment * count / (count - 1.0))
                .all(|others| others.determinant() > (MIN_ASPECT_RATIO * others.trace()).powi(2))
    };
    is_general(points.iter().map(|point| point.pixel).collect())
        && is_general(points.iter().map(|point| point.plate).collect())
}

#[cfg(test)]
mod tests;
