//! Least-squares fits of camera models, and the choice between them.

use super::{CalibrationPoint, measure_distance};
use meltwatch_core::{Calibration, RadialDistortion};
use nalgebra::{DMatrix, DVector, Matrix3};

const MAX_ITERATIONS: usize = 60;
/// Residuals under this many pixels do not justify another parameter.
pub(super) const MIN_DEVIATION_PIXELS: f64 = 0.003;
/// A model with distortion needs this many more coordinates than parameters.
const MIN_DEGREES_OF_FREEDOM: usize = 5;

/// The discriminant is the number of parameters: the homography's 8, then k1, the centre, and k2.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LensModel {
    Pinhole = 8,
    /// Distortion about the middle of the points.
    Centred = 9,
    Decentred = 11,
    Quartic = 12,
}

pub(super) struct ModelFit {
    pub calibration: Calibration,
    pub model: LensModel,
    /// The sum of squared errors, in pixels.
    pub squared_error: f64,
    coordinate_count: f64,
}

impl ModelFit {
    pub fn degrees_of_freedom(&self) -> f64 {
        self.coordinate_count - f64::from(self.model as u8)
    }

    /// The estimated standard deviation of a coordinate, in pixels.
    pub fn deviation(&self) -> f64 {
        (self.squared_error / self.degrees_of_freedom().max(1.0)).sqrt()
    }

    /// The Bayesian information criterion, corrected for small samples. Lower is better.
    pub fn criterion(&self) -> f64 {
        let count = self.coordinate_count;
        let penalty =
            f64::from(self.model as u8) * count.ln() * count / (self.degrees_of_freedom() - 1.0).max(1.0);
        count * (self.squared_error / count + MIN_DEVIATION_PIXELS.powi(2)).ln() + penalty
    }

    /// The distance in pixels between the point's pixel and its mapped plate position.
    pub fn measure_error(&self, point: &CalibrationPoint) -> f64 {
        measure_distance(self.calibration.plate_to_pixel(point.plate), point.pixel)
    }

    /// Whether all points are on one side of the horizon, as they are for a real camera.
    pub fn is_one_sided(&self, points: &[CalibrationPoint]) -> bool {
        let [.., [a, b, c]] = self.calibration.inverse_homography();
        let depths = points.iter().map(|point| a * point.plate[0] + b * point.plate[1] + c);
        depths.clone().all(|depth| depth > 0.0) || depths.clone().all(|depth| depth < 0.0)
    }
}

/// The middle and the half-diagonal of a set of positions, by which they are normalised.
struct Normalisation {
    centre: [f64; 2],
    radius: f64,
}

impl Normalisation {
    fn new(positions: impl Iterator<Item = [f64; 2]> + Clone) -> Self {
        let bound = |pick: fn(f64, f64) -> f64| {
            [0, 1].map(|axis| positions.clone().map(|position| position[axis]).fold(f64::NAN, pick))
        };
        let (min, max) = (bound(f64::min), bound(f64::max));
        Self {
            centre: [0, 1].map(|axis| (min[axis] + max[axis]) / 2.0),
            radius: measure_distance(min, max) / 2.0,
        }
    }

    fn normalise(&self, position: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| (position[axis] - self.centre[axis]) / self.radius)
    }
}

pub(super) fn fit_best_model(points: &[CalibrationPoint]) -> Option<ModelFit> {
    let models =
        [LensModel::Pinhole, LensModel::Centred, LensModel::Decentred, LensModel::Quartic].into_iter();
    let is_determined = |&model: &LensModel| {
        model == LensModel::Pinhole || 2 * points.len() >= model as usize + MIN_DEGREES_OF_FREEDOM
    };
    let fits = models.filter(is_determined).filter_map(|model| fit_model(points, model));
    fits.min_by(|a, b| a.criterion().total_cmp(&b.criterion()))
}

/// Minimises the error in pixels, starting from the direct linear transform.
pub(super) fn fit_model(points: &[CalibrationPoint], model: LensModel) -> Option<ModelFit> {
    let image = Normalisation::new(points.iter().map(|point| point.pixel));
    let plate = Normalisation::new(points.iter().map(|point| point.plate));
    let (scale, [x, y], [u, v]) = (1.0 / image.radius, image.centre, plate.centre);
    let from_pixels = Matrix3::new(scale, 0.0, -scale * x, 0.0, scale, -scale * y, 0.0, 0.0, 1.0);
    let to_plate = Matrix3::new(plate.radius, 0.0, u, 0.0, plate.radius, v, 0.0, 0.0, 1.0);
    let to_calibration = |parameters: &DVector<f64>| {
        let homography = to_plate
            * Matrix3::from_row_iterator(parameters.iter().take(8).copied().chain([1.0]))
            * from_pixels;
        let calibration = Calibration::from_homography(homography.transpose().into()).ok()?;
        let [k1, dx, dy, k2] = [8, 9, 10, 11].map(|index| parameters.get(index).copied().unwrap_or(0.0));
        let distortion =
            RadialDistortion { centre: [x + dx / scale, y + dy / scale], radius: image.radius, k1, k2 };
        Some(if model == LensModel::Pinhole { calibration } else { calibration.with_distortion(distortion) })
    };
    let compute_errors = |parameters: &DVector<f64>| {
        let calibration = to_calibration(parameters)?;
        let errors = points.iter().flat_map(|point| {
            let mapped = calibration.plate_to_pixel(point.plate);
            [0, 1].map(|axis| mapped[axis] - point.pixel[axis])
        });
        Some(DVector::from_iterator(2 * points.len(), errors)).filter(|errors| errors.sum().is_finite())
    };

    let equations = points.iter().flat_map(|point| {
        let ([x, y], [u, v]) = (image.normalise(point.pixel), plate.normalise(point.plate));
        [[x, y, 1.0, 0.0, 0.0, 0.0, -u * x, -u * y, u], [0.0, 0.0, 0.0, x, y, 1.0, -v * x, -v * y, v]]
    });
    let system = DMatrix::from_row_iterator(2 * points.len(), 9, equations.flatten());
    let initial = solve_damped(&system.columns(0, 8).into(), &system.column(8).into(), 0.0)?;
    let (parameters, squared_error) =
        minimise(initial.resize_vertically(model as usize, 0.0), compute_errors)?;
    let coordinate_count = 2.0 * points.len() as f64;
    Some(ModelFit { calibration: to_calibration(&parameters)?, model, squared_error, coordinate_count })
}

/// Levenberg-Marquardt with forward differences. Returns the parameters and their sum of squared errors.
fn minimise(
    mut parameters: DVector<f64>,
    compute_errors: impl Fn(&DVector<f64>) -> Option<DVector<f64>>,
) -> Option<(DVector<f64>, f64)> {
    const STEP: f64 = 1e-6;
    let (mut errors, mut damping) = (compute_errors(&parameters)?, 1.0);
    for _ in 0..MAX_ITERATIONS {
        let mut jacobian = DMatrix::zeros(errors.len(), parameters.len());
        for index in 0..parameters.len() {
            let mut moved = parameters.clone();
            moved[index] += STEP;
            jacobian.set_column(index, &((compute_errors(&moved)? - &errors) / STEP));
        }
        let previous = errors.norm_squared();
        for _ in 0..12 {
            let trial = &parameters - solve_damped(&jacobian, &errors, damping)?;
            if let Some(smaller) = compute_errors(&trial).filter(|errors| errors.norm_squared() < previous) {
                (parameters, errors, damping) = (trial, smaller, damping / 10.0);
                break;
            }
            damping *= 10.0;
        }
        if previous - errors.norm_squared() <= 1e-7 * previous + 1e-18 {
            break;
        }
    }
    Some((parameters, errors.norm_squared()))
}

/// The `x` that minimises `|matrix x - right|² + damping |x|²`.
fn solve_damped(matrix: &DMatrix<f64>, right: &DVector<f64>, damping: f64) -> Option<DVector<f64>> {
    let normal =
        matrix.tr_mul(matrix) + DMatrix::from_diagonal_element(matrix.ncols(), matrix.ncols(), damping);
    Some(normal.cholesky()?.solve(&matrix.tr_mul(right)))
}
