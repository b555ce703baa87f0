use crate::{Result, check};
use serde::{Deserialize, Serialize};

/// The size of a pixel or voxel in millimetres. The origin is the centre of the first cell.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spacing {
    /// From column to column.
    pub x: f64,
    /// From row to row.
    pub y: f64,
    /// From slice to slice.
    pub z: f64,
}

impl Spacing {
    /// A cell of any proportions.
    pub const fn new(x: f64, y: f64, z: f64) -> Self {
        Self { x, y, z }
    }

    /// A cube.
    pub const fn cube(side: f64) -> Self {
        Self::new(side, side, side)
    }

    /// A cell's volume in cubic millimetres.
    pub fn volume(&self) -> f64 {
        self.x * self.y * self.z
    }

    /// Accepts finite sizes above 0.
    pub fn validate(&self) -> Result<()> {
        check::ensure_positive("spacing.x", self.x)?;
        check::ensure_positive("spacing.y", self.y)?;
        check::ensure_positive("spacing.z", self.z)
    }
}
