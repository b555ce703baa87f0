use crate::{Result, check};
use serde::{Deserialize, Serialize};

type Matrix = [[f64; 3]; 3];

/// Radial lens distortion. With `r` the distance of a pixel `p` from `centre` in units of `radius`, its
/// undistorted position is `centre + (p - centre) (1 + k1 r² + k2 r⁴)`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RadialDistortion {
    /// The centre of distortion, (x, y) in pixels.
    pub centre: [f64; 2],
    /// The normalising radius in pixels.
    pub radius: f64,
    /// The coefficient of r².
    pub k1: f64,
    /// The coefficient of r⁴.
    pub k2: f64,
}

impl RadialDistortion {
    /// Where the polynomial's slope falls to this value, it continues as a line, so that it never folds back.
    const MIN_SLOPE: f64 = 0.25;

    fn undistort(&self, pixel: [f64; 2]) -> [f64; 2] {
        let radius = self.normalised_radius(pixel);
        let (undistorted, _) = self.evaluate(radius, self.max_polynomial_radius());
        self.scale_about_centre(pixel, if radius > 0.0 { undistorted / radius } else { 1.0 })
    }

    /// Inverts [`undistort`](Self::undistort) by Newton's method on the radius.
    fn distort(&self, point: [f64; 2]) -> [f64; 2] {
        let (target, limit) = (self.normalised_radius(point), self.max_polynomial_radius());
        let mut radius = target.min(1.0);
        for _ in 0..64 {
            let (value, slope) = self.evaluate(radius, limit);
            let step = (target - value) / slope;
            // A bounded step cannot oscillate about an inflection.
            radius += step.clamp(-0.5 * radius, radius);
            if step.abs() <= 1e-12 * radius {
                break;
            }
        }
        self.scale_about_centre(point, if target > 0.0 { radius / target } else { 1.0 })
    }

    /// The undistorted radius and its derivative.
    fn evaluate(&self, radius: f64, limit: f64) -> (f64, f64) {
        let inner = radius.min(limit);
        let square = inner * inner;
        let slope = 1.0 + square * (3.0 * self.k1 + 5.0 * square * self.k2);
        (inner * (1.0 + square * (self.k1 + square * self.k2)) + slope * (radius - inner), slope)
    }

    /// The first radius at which the slope is `MIN_SLOPE`, or infinity.
    fn max_polynomial_radius(&self) -> f64 {
        let (a, b, c) = (5.0 * self.k2, 3.0 * self.k1, 1.0 - Self::MIN_SLOPE);
        let square = 2.0 * c / ((b * b - 4.0 * a * c).sqrt() - b);
        if square > 0.0 { square.sqrt() } else { f64::INFINITY }
    }

    fn normalised_radius(&self, [x, y]: [f64; 2]) -> f64 {
        (x - self.centre[0]).hypot(y - self.centre[1]) / self.radius
    }

    fn scale_about_centre(&self, point: [f64; 2], factor: f64) -> [f64; 2] {
        [0, 1].map(|axis| self.centre[axis] + (point[axis] - self.centre[axis]) * factor)
    }
}

/// Maps pixels (x along the columns, from the centre of the first pixel) to plate millimetres and back.
///
/// ```
/// # use meltwatch_core::Calibration;
/// let camera = Calibration::from_homography([[0.25, 0.0, 10.0], [0.0, -0.25, 90.0], [0.0, 0.0, 1.0]])?;
/// assert_eq!(camera.pixel_to_plate([8.0, 40.0]), [12.0, 80.0]);
/// assert_eq!(camera.plate_to_pixel([12.0, 80.0]), [8.0, 40.0]);
/// # Ok::<(), meltwatch_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    homography: Matrix,
    inverse: Matrix,
    distortion: Option<RadialDistortion>,
}

impl Calibration {
    /// The image's own axes, scaled by `pixel_size` in millimetres.
    pub fn from_pixel_size(pixel_size: f64) -> Result<Self> {
        check::ensure_positive("pixel_size", pixel_size)?;
        Self::from_homography([[pixel_size, 0.0, 0.0], [0.0, pixel_size, 0.0], [0.0, 0.0, 1.0]])
    }

    /// From the rows of the matrix that maps an undistorted pixel (x, y, 1) to the plate.
    pub fn from_homography(homography: Matrix) -> Result<Self> {
        let inverse = invert(&homography);
        let is_invertible = inverse.as_flattened().iter().all(|value| value.is_finite());
        check::ensure(is_invertible, "homography", format_args!("{homography:?}"), "finite and invertible")?;
        Ok(Self { homography, inverse, distortion: None })
    }

    /// Adds lens distortion, which is removed from a pixel before the homography applies.
    #[must_use]
    pub fn with_distortion(self, distortion: RadialDistortion) -> Self {
        Self { distortion: Some(distortion), ..self }
    }

    /// The matrix that maps an undistorted pixel to the plate.
    pub fn homography(&self) -> Matrix {
        self.homography
    }

    /// The matrix that maps the plate to an undistorted pixel.
    pub fn inverse_homography(&self) -> Matrix {
        self.inverse
    }

    /// The calibration of a cropped or resampled image, whose pixel `p` is at `origin + step p` in this one.
    ///
    /// ```
    /// # use meltwatch_core::Calibration;
    /// let window = Calibration::from_pixel_size(0.5)?.for_window([10.0, 20.0], 0.25)?;
    /// assert_eq!(window.pixel_to_plate([4.0, 8.0]), [5.5, 11.0]);
    /// # Ok::<(), meltwatch_core::Error>(())
    /// ```
    pub fn for_window(&self, origin: [f64; 2], step: f64) -> Result<Self> {
        check::ensure_positive("step", step)?;
        let rows = self.homography.map(|[a, b, c]| [a * step, b * step, a * origin[0] + b * origin[1] + c]);
        let distortion = self.distortion.map(|distortion| RadialDistortion {
            centre: [0, 1].map(|axis| (distortion.centre[axis] - origin[axis]) / step),
            radius: distortion.radius / step,
            ..distortion
        });
        Ok(Self { distortion, ..Self::from_homography(rows)? })
    }

    /// The lens distortion.
    pub fn distortion(&self) -> Option<RadialDistortion> {
        self.distortion
    }

    /// The plate position of a pixel.
    pub fn pixel_to_plate(&self, pixel: [f64; 2]) -> [f64; 2] {
        project(&self.homography, self.distortion.map_or(pixel, |distortion| distortion.undistort(pixel)))
    }

    /// The pixel at a plate position.
    pub fn plate_to_pixel(&self, position: [f64; 2]) -> [f64; 2] {
        let point = project(&self.inverse, position);
        self.distortion.map_or(point, |distortion| distortion.distort(point))
    }

    /// The square root of the plate area that `pixel` covers, in millimetres.
    pub fn pixel_size_at(&self, [x, y]: [f64; 2]) -> f64 {
        let [along_x, along_y] = [[0.5, 0.0], [0.0, 0.5]].map(|[dx, dy]| {
            let (start, end) = (self.pixel_to_plate([x - dx, y - dy]), self.pixel_to_plate([x + dx, y + dy]));
            [end[0] - start[0], end[1] - start[1]]
        });
        (along_x[0] * along_y[1] - along_x[1] * along_y[0]).abs().sqrt()
    }
}

fn project(matrix: &Matrix, [x, y]: [f64; 2]) -> [f64; 2] {
    let [u, v, w] = matrix.map(|[a, b, c]| a * x + b * y + c);
    [u / w, v / w]
}

/// The adjugate over the determinant; not finite if `matrix` is singular.
fn invert(matrix: &Matrix) -> Matrix {
    let entry = |row: usize, column: usize| matrix[row % 3][column % 3];
    let cofactor = |i: usize, j: usize| {
        entry(i + 1, j + 1) * entry(i + 2, j + 2) - entry(i + 1, j + 2) * entry(i + 2, j + 1)
    };
    let determinant: f64 = (0..3).map(|column| matrix[0][column] * cofactor(0, column)).sum();
    [0, 1, 2].map(|row| [0, 1, 2].map(|column| cofactor(column, row) / determinant))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distortion_is_invertible_far_outside_the_image() {
        for (k1, k2) in [(0.0, 0.0), (0.1, 0.0), (-0.1, 0.0), (0.1, -0.05), (-0.2, 0.05), (0.05, 0.02)] {
            let distortion = RadialDistortion { centre: [50.0, 40.0], radius: 64.0, k1, k2 };
            let camera = Calibration::from_pixel_size(0.5).unwrap().with_distortion(distortion);
            let window = camera.for_window([7.0, -3.0], 4.0).unwrap();
            for x in [50.0, 51.0, 90.0, 114.0, 150.0, 200.0, 400.0, 5000.0] {
                let position = camera.pixel_to_plate([x, 40.0]);
                assert!((camera.plate_to_pixel(position)[0] - x).abs() < 1e-6, "k1 {k1}, k2 {k2}, x {x}");
                assert!((window.plate_to_pixel(position)[0] - (x - 7.0) / 4.0).abs() < 1e-6);
            }
        }
    }
}
