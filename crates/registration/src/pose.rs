//! An affine transform without space parameters, so that the fitting code is compiled once.

use crate::{Affine, Space};
use meltwatch_core::statistics;
use nalgebra::{Matrix3, Rotation3, Vector3};

pub(crate) type Vector = Vector3<f64>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pose {
    pub linear: Matrix3<f64>,
    pub translation: Vector,
}

impl Pose {
    /// The transform with matrix `linear` that maps `from` to `to`.
    pub fn from_correspondence(from: Vector, to: Vector, linear: Matrix3<f64>) -> Self {
        Self { linear, translation: to - linear * from }
    }

    /// The identity, or the reflection in z.
    pub fn from_handedness(is_mirrored: bool) -> Self {
        let diagonal = Vector::new(1.0, 1.0, if is_mirrored { -1.0 } else { 1.0 });
        Self { linear: Matrix3::from_diagonal(&diagonal), translation: Vector::zeros() }
    }

    pub fn from_axis_angle(origin: Vector, axis: Vector, radians: f64) -> Self {
        Self::from_correspondence(origin, origin, Rotation3::new(axis.normalize() * radians).into_inner())
    }

    pub fn from_affine<From: Space, To: Space>(affine: &Affine<From, To>) -> Self {
        Self { linear: Matrix3::from(affine.linear()).transpose(), translation: affine.translation().into() }
    }

    pub fn to_affine<From: Space, To: Space>(self) -> Affine<From, To> {
        Affine::new_unchecked(self.linear.transpose().into(), self.translation.into())
    }

    #[inline]
    pub fn apply(&self, point: Vector) -> Vector {
        self.linear * point + self.translation
    }

    pub fn then(&self, next: &Self) -> Self {
        Self { linear: next.linear * self.linear, translation: next.apply(self.translation) }
    }

    pub fn inverse(&self) -> Self {
        let linear = self.linear.try_inverse().unwrap_or_default();
        Self { linear, translation: -(linear * self.translation) }
    }

    /// Composes this pose with a small affine transform about `centre`. `increment` holds the translation,
    /// the rotation vector, the normal strains in x, y and z, and the shear strains in yz, xz and xy.
    pub fn apply_increment(&self, centre: Vector, increment: &[f64]) -> Self {
        let strain = Matrix3::new(
            increment[6],
            increment[11],
            increment[10],
            increment[11],
            increment[7],
            increment[9],
            increment[10],
            increment[9],
            increment[8],
        );
        let linear =
            Rotation3::new(Vector::from_row_slice(&increment[3..6])) * (Matrix3::identity() + strain);
        self.then(&Self::from_correspondence(
            centre,
            centre + Vector::from_row_slice(&increment[..3]),
            linear,
        ))
    }

    /// The strain tensor, in the axes of the target space.
    pub fn strain(&self) -> Matrix3<f64> {
        0.5 * (self.linear * self.linear.transpose() - Matrix3::identity())
    }

    /// An estimate of the distance between the two poses' images of points within `radius` of `centre`.
    pub fn distance_to(&self, other: &Self, centre: Vector, radius: f64) -> f64 {
        (self.apply(centre) - other.apply(centre)).norm()
            + radius * (self.linear - other.linear).norm() / 2f64.sqrt()
    }
}

/// The derivative of a point's displacement along `direction` with respect to the parameters of
/// [`Pose::apply_increment`]. `arm` is the point relative to the centre.
#[inline]
pub(crate) fn compute_jacobian(arm: Vector, direction: Vector) -> [f64; 12] {
    let ([x, y, z], [u, v, w]) = (arm.into(), direction.into());
    let (rotation, shear) = (arm.cross(&direction), [v * z + w * y, u * z + w * x, u * y + v * x]);
    [u, v, w, rotation.x, rotation.y, rotation.z, u * x, v * y, w * z, shear[0], shear[1], shear[2]]
}

/// The quantile of `values`; 0 if there are none.
pub(crate) fn quantile_or_zero(values: impl IntoIterator<Item = f64>, probability: f64) -> f64 {
    statistics::quantile(&mut Vec::from_iter(values), probability).unwrap_or(0.0)
}

/// The SplitMix64 hash of `index`, for deterministic sampling without generator state.
pub(crate) fn hash_index(index: usize) -> u64 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    mixed ^ (mixed >> 31)
}
