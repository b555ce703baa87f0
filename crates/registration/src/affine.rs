//! Transforms whose direction is in their type.

use crate::{Point, Space};
use meltwatch_core::{Error, Result};
use nalgebra::DMatrix;
use std::array::from_fn;
use std::marker::PhantomData;

/// Any map from the points of one space to those of another.
pub trait Transform<From: Space, To: Space, const N: usize = 3>: Send + Sync {
    /// Maps `point` to the target space.
    fn apply(&self, point: Point<From, N>) -> Point<To, N>;
}

/// `to = linear * from + translation`, in 3 or 2 dimensions. It is always invertible.
///
/// ```
/// use meltwatch_registration::{Affine, Ct, Ot, Point, Transform};
///
/// let ct_to_ot = Affine::<Ct, Ot>::from_translation([1.0, 0.0, 0.0]);
/// assert_eq!(ct_to_ot.apply(Point::new([1.0, 2.0, 3.0])), Point::<Ot>::new([2.0, 2.0, 3.0]));
/// ```
///
/// It cannot be applied backwards:
///
/// ```compile_fail,E0308
/// use meltwatch_registration::{Affine, Ct, Ot, Point, Transform};
///
/// let ct_to_ot = Affine::<Ct, Ot>::from_translation([1.0, 0.0, 0.0]);
/// ct_to_ot.apply(Point::<Ot>::new([1.0, 2.0, 3.0]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine<From, To, const N: usize = 3> {
    linear: [[f64; N]; N],
    translation: [f64; N],
    spaces: PhantomData<(From, To)>,
}

/// The factors of an [`Affine`]: `to = scale * shear * rotation * from + translation`. Scale and shear are
/// along the axes of the target space.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decomposition<const N: usize = 3> {
    /// The translation in millimetres.
    pub translation: [f64; N],
    /// The rotation matrix, by rows.
    pub rotation: [[f64; N]; N],
    /// The angle of that rotation, from 0 to 180.
    pub turn_degrees: f64,
    /// The scale along each axis. The first is negative if the transform mirrors.
    pub scale: [f64; N],
    /// An upper triangular matrix with ones on its diagonal, by rows.
    pub shear: [[f64; N]; N],
}

impl<From: Space, To: Space, const N: usize> Affine<From, To, N> {
    /// From the rows of the linear part and the translation, which must be finite and invertible.
    pub fn new(linear: [[f64; N]; N], translation: [f64; N]) -> Result<Self> {
        let matrix = DMatrix::from_row_slice(N, N, linear.as_flattened());
        let max_determinant: f64 = matrix.row_iter().map(|row| row.norm()).product();
        if translation.iter().all(|v| v.is_finite()) && matrix.determinant().abs() > 1e-9 * max_determinant {
            return Ok(Self::new_unchecked(linear, translation));
        }
        Err(Error::input(format!(
            "the transform {linear:?} + {translation:?} is not finite or has no inverse"
        )))
    }

    pub(crate) fn new_unchecked(linear: [[f64; N]; N], translation: [f64; N]) -> Self {
        Self { linear, translation, spaces: PhantomData }
    }

    /// The identity transform.
    pub fn identity() -> Self {
        Self::from_translation([0.0; N])
    }

    /// A pure translation.
    pub fn from_translation(translation: [f64; N]) -> Self {
        Self::new_unchecked(from_fn(|row| from_fn(|column| f64::from(row == column))), translation)
    }

    /// Scales along each axis, about the origin.
    pub fn from_scale(scale: [f64; N]) -> Result<Self> {
        Self::new(from_fn(|row| from_fn(|column| if row == column { scale[row] } else { 0.0 })), [0.0; N])
    }

    /// A rotation about the z axis, from x towards y.
    pub fn from_rotation_z(degrees: f64) -> Self {
        let (sin, cos) = degrees.to_radians().sin_cos();
        let mut rotation = Self::identity();
        rotation.linear[0][..2].copy_from_slice(&[cos, -sin]);
        rotation.linear[1][..2].copy_from_slice(&[sin, cos]);
        rotation
    }

    /// The matrix, by rows.
    pub fn linear(&self) -> [[f64; N]; N] {
        self.linear
    }

    /// The translation.
    pub fn translation(&self) -> [f64; N] {
        self.translation
    }

    /// The composition that applies this transform and then `next`.
    pub fn then<Next: Space>(&self, next: &Affine<To, Next, N>) -> Affine<From, Next, N> {
        let product =
            |row: usize, column: usize| (0..N).map(|k| next.linear[row][k] * self.linear[k][column]).sum();
        Affine::new_unchecked(
            from_fn(|row| from_fn(|column| product(row, column))),
            next.apply(Point::new(self.translation)).mm,
        )
    }

    /// The inverse transform.
    pub fn inverse(&self) -> Affine<To, From, N> {
        let matrix = DMatrix::from_row_slice(N, N, self.linear.as_flattened());
        let inverse = matrix.try_inverse().unwrap_or_else(|| DMatrix::from_element(N, N, f64::NAN));
        let linear: [[f64; N]; N] = from_fn(|row| from_fn(|column| inverse[(row, column)]));
        Affine::new_unchecked(linear, linear.map(|row| -dot(row, self.translation)))
    }

    /// Factors the transform into translation, rotation, scale and shear.
    pub fn decompose(&self) -> Decomposition<N> {
        // Gram-Schmidt on the rows, from the last to the first.
        let (mut rotation, mut scale, mut shear) = (self.linear, [0.0; N], Self::identity().linear);
        for row in (0..N).rev() {
            for other_row in row + 1..N {
                shear[row][other_row] = dot(rotation[row], rotation[other_row]);
                rotation[row] = from_fn(|column| {
                    rotation[row][column] - shear[row][other_row] * rotation[other_row][column]
                });
            }
            scale[row] = dot(rotation[row], rotation[row]).sqrt();
            if row == 0 {
                scale[0] *= DMatrix::from_row_slice(N, N, rotation.as_flattened()).determinant().signum();
            }
            rotation[row] = rotation[row].map(|value| value / scale[row]);
            shear[row][row + 1..].iter_mut().for_each(|value| *value /= scale[row]);
        }
        let cosine = 0.5 * ((0..N).map(|axis| rotation[axis][axis]).sum::<f64>() + 2.0 - N as f64);
        let turn_degrees = cosine.clamp(-1.0, 1.0).acos().to_degrees();
        Decomposition { translation: self.translation, rotation, turn_degrees, scale, shear }
    }

    /// The text of a `.tfm` file for ITK and 3D Slicer that moves a `From` image onto a `To` image.
    ///
    /// ITK stores the map that resampling needs, from the fixed image to the moving one, so the
    /// numbers in the file are those of the [inverse](Self::inverse).
    pub fn to_itk(&self) -> String {
        let Affine { linear, translation, .. } = self.inverse();
        let numbers: Vec<_> = linear.as_flattened().iter().chain(&translation).map(f64::to_string).collect();
        format!(
            "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_{N}_{N}\n\
             Parameters: {}\nFixedParameters:{}\n",
            numbers.join(" "),
            " 0".repeat(N)
        )
    }
}

impl<From: Space, To: Space> Affine<From, To, 3> {
    /// A right-handed rotation about the line through `origin` along `axis`.
    pub fn from_axis_angle(origin: [f64; 3], axis: [f64; 3], degrees: f64) -> Result<Self> {
        let rotation = crate::pose::Pose::from_axis_angle(origin.into(), axis.into(), degrees.to_radians())
            .to_affine::<From, To>();
        Self::new(rotation.linear, rotation.translation)
    }

    /// The 4 x 4 matrix that acts on (x, y, z, 1), by rows.
    pub fn matrix(&self) -> [[f64; 4]; 4] {
        let row = |r: usize| [self.linear[r][0], self.linear[r][1], self.linear[r][2], self.translation[r]];
        [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]]
    }

    /// The inverse of [`Self::matrix`].
    pub fn from_matrix(matrix: [[f64; 4]; 4]) -> Result<Self> {
        if matrix[3] != [0.0, 0.0, 0.0, 1.0] {
            return Err(Error::input(format!(
                "the last row of `matrix` must be [0, 0, 0, 1], got {:?}",
                matrix[3]
            )));
        }
        Self::new(from_fn(|row| from_fn(|column| matrix[row][column])), from_fn(|row| matrix[row][3]))
    }
}

impl<From: Space, To: Space, const N: usize> Transform<From, To, N> for Affine<From, To, N> {
    #[inline]
    fn apply(&self, point: Point<From, N>) -> Point<To, N> {
        Point::new(from_fn(|row| dot(self.linear[row], point.mm) + self.translation[row]))
    }
}

#[inline]
fn dot<const N: usize>(a: [f64; N], b: [f64; N]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
