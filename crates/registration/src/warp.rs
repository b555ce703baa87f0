//! The non-affine part of a registration, and the uncertainty of mapped points.

use crate::pose::{Pose, Vector, compute_jacobian};
use nalgebra::{Matrix4, SMatrix, SVector, Vector4, Vector6};

/// The parameters of the joint fit: 12 of [`Pose::apply_increment`], the surface offset, and 18 of the warp.
pub(crate) const PARAMETER_COUNT: usize = 31;
pub(crate) const SURFACE_OFFSET: usize = 12;
pub(crate) const FIRST_WARP: usize = 13;
pub(crate) const WARP_COUNT: usize = PARAMETER_COUNT - FIRST_WARP;
pub(crate) type Parameters = SVector<f64, PARAMETER_COUNT>;

/// A quadratic displacement field in the source space. Its basis is orthogonal to affine functions over the
/// solid's volume, so the affine part of a fit is the best affine approximation of the complete map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Warp {
    centre: Vector,
    radius: f64,
    /// The regression of each monomial on (1, x, y, z).
    affine_part: SMatrix<f64, 6, 4>,
    pub coefficients: SMatrix<f64, 3, 6>,
}

impl Warp {
    /// The zero field for a solid with these `interior` points.
    pub fn new(centre: Vector, radius: f64, interior: &[Vector]) -> Self {
        let mut warp = Self { centre, radius, affine_part: SMatrix::zeros(), coefficients: SMatrix::zeros() };
        let (mut gram, mut cross) = (Matrix4::identity() * 1e-9, SMatrix::<f64, 6, 4>::zeros());
        for (linear, quadratic) in interior.iter().map(|&point| warp.compute_monomials(point)) {
            gram += linear * linear.transpose();
            cross += quadratic * linear.transpose();
        }
        warp.affine_part = cross * gram.try_inverse().unwrap_or_default();
        warp
    }

    fn compute_monomials(&self, point: Vector) -> (Vector4<f64>, Vector6<f64>) {
        let [x, y, z] = ((point - self.centre) / self.radius).into();
        (Vector4::new(1.0, x, y, z), Vector6::new(x * x, y * y, z * z, y * z, x * z, x * y))
    }

    fn compute_basis(&self, point: Vector) -> Vector6<f64> {
        let (linear, quadratic) = self.compute_monomials(point);
        quadratic - self.affine_part * linear
    }

    pub fn compute_displacement(&self, point: Vector) -> Vector {
        self.coefficients * self.compute_basis(point)
    }
}

/// The state at which the joint fit is linearised.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct WarpedPose {
    pub pose: Pose,
    pub warp: Warp,
    /// The centre of the pose's increments, in the target space.
    pub centre: Vector,
}

impl WarpedPose {
    pub fn apply(&self, point: Vector) -> Vector {
        self.pose.apply(point + self.warp.compute_displacement(point))
    }

    /// The derivative of the image of `point` along `direction`, with respect to the parameters.
    pub fn compute_row(&self, point: Vector, direction: Vector) -> Parameters {
        let mut row = Parameters::zeros();
        let arm = self.pose.apply(point) - self.centre;
        row.as_mut_slice()[..SURFACE_OFFSET].copy_from_slice(&compute_jacobian(arm, direction));
        let by_warp = self.pose.linear.tr_mul(&direction) * self.warp.compute_basis(point).transpose();
        row.as_mut_slice()[FIRST_WARP..].copy_from_slice(by_warp.as_slice());
        row
    }

    pub fn apply_increment(mut self, increment: &[f64]) -> Self {
        self.pose = self.pose.apply_increment(self.centre, increment);
        self.warp.coefficients +=
            SMatrix::<f64, 3, 6>::from_column_slice(&increment[FIRST_WARP..][..WARP_COUNT]);
        self
    }
}

/// The posterior of a joint fit.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Posterior {
    pub estimate: WarpedPose,
    pub covariance: SMatrix<f64, PARAMETER_COUNT, PARAMETER_COUNT>,
    /// The estimates under the other credible choices of as-built faces.
    pub alternatives: Vec<WarpedPose>,
}

impl Posterior {
    /// Twice the RMS error of the image of `point`, plus its largest displacement under an alternative.
    pub fn compute_error_bound(&self, point: Vector) -> f64 {
        let rows = [Vector::x(), Vector::y(), Vector::z()].map(|axis| self.estimate.compute_row(point, axis));
        let variance: f64 = rows.iter().map(|row| row.dot(&(self.covariance * row))).sum();
        let image = self.estimate.apply(point);
        let displacements = self.alternatives.iter().map(|other| (other.apply(point) - image).norm());
        2.0 * variance.max(0.0).sqrt() + displacements.fold(0.0, f64::max)
    }
}
