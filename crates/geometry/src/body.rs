//! The parts and supports of a build.

use serde::{Deserialize, Serialize};

/// The largest magnitude of a coordinate, in millimetres.
pub const MAX_COORDINATE_MM: f64 = 100_000.0;

/// Whether a body is a part or a support.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Material that is kept.
    Part,
    /// Material that is removed after the build. It may consist of lines alone.
    Support,
}

/// A named part or support.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Body {
    /// The name, which is unique among the parts or the supports of a [`Geometry`](crate::Geometry).
    pub name: String,
    /// Whether this is a part or a support.
    pub role: Role,
    /// The bounding box.
    pub bounds: Extent,
}

/// An axis-aligned box in the plate frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    /// The minimum (x, y, z), in millimetres.
    pub min: [f64; 3],
    /// The maximum (x, y, z), in millimetres.
    pub max: [f64; 3],
}

impl Extent {
    /// The box that contains no point.
    pub const EMPTY: Self = Self { min: [f64::INFINITY; 3], max: [f64::NEG_INFINITY; 3] };

    /// The bounding box of `points`.
    pub fn from_points(points: impl IntoIterator<Item = [f64; 3]>) -> Self {
        points.into_iter().fold(Self::EMPTY, |extent, point| extent.union(Self { min: point, max: point }))
    }

    /// The bounding box of both boxes.
    #[must_use]
    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self {
            min: std::array::from_fn(|axis| self.min[axis].min(other.min[axis])),
            max: std::array::from_fn(|axis| self.max[axis].max(other.max[axis])),
        }
    }

    /// Whether the box contains no point.
    pub fn is_empty(self) -> bool {
        self.min[0] > self.max[0]
    }

    /// The length along each axis.
    pub fn size(self) -> [f64; 3] {
        std::array::from_fn(|axis| self.max[axis] - self.min[axis])
    }

    /// Whether `other` lies inside this box.
    pub fn contains(self, other: Self) -> bool {
        (0..3).all(|axis| self.min[axis] <= other.min[axis] && other.max[axis] <= self.max[axis])
    }
}

/// Rejects a coordinate that is not finite or exceeds [`MAX_COORDINATE_MM`].
pub(crate) fn ensure_coordinates(values: impl IntoIterator<Item = f64>) -> meltwatch_core::Result<()> {
    match values.into_iter().find(|value| value.is_nan() || value.abs() > MAX_COORDINATE_MM) {
        Some(value) => Err(meltwatch_core::Error::corrupt_data(format!(
            "a coordinate must be within {MAX_COORDINATE_MM} mm of the origin, got {value:e}"
        ))),
        None => Ok(()),
    }
}
