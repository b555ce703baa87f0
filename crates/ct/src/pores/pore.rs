//! One pore, and its class.

use meltwatch_regions::Run;
use meltwatch_registration::{Ct, Point};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The class of a pore, by its size and shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PoreClass {
    /// Round and small.
    Gas,
    /// Irregular and larger.
    LackOfFusion,
    /// Neither: round and large, or irregular and small.
    Other,
    /// Too few voxels to resolve a shape, or the scan is a single slice.
    Unresolved,
}

impl PoreClass {
    /// Every class.
    pub const ALL: [Self; 4] = [Self::Gas, Self::LackOfFusion, Self::Other, Self::Unresolved];
}

impl fmt::Display for PoreClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gas => "gas",
            Self::LackOfFusion => "lack of fusion",
            Self::Other => "other",
            Self::Unresolved => "unresolved",
        })
    }
}

/// Whether a pore is enclosed by scanned material.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wall {
    /// It is enclosed.
    Closed,
    /// The border of the scan or of its field of view cuts the pore, which may be larger than measured.
    Cut,
    /// The pore opens into the outside air.
    Open,
}

impl fmt::Display for Wall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Closed => "closed",
            Self::Cut => "cut",
            Self::Open => "open",
        })
    }
}

/// A connected void in the material. Lengths are in millimetres.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pore {
    /// The mean of its voxels' centres.
    pub centre: Point<Ct>,
    /// The number of its voxels at or below the threshold.
    pub voxels: u64,
    /// Its volume, including partial voxels unless the threshold was given.
    pub volume: f64,
    /// The diameter of the sphere of equal volume.
    pub diameter: f64,
    /// The greatest distance across it.
    pub largest_diameter: f64,
    /// The square root of its largest projected area: Murakami's parameter for the worst load direction.
    pub sqrt_area: f64,
    /// The thickness of the material between its wall and the outer surface; `None` if the scan shows no surface.
    pub surface_distance: Option<f64>,
    /// The surface area of the sphere of equal volume over its own: 1 for a sphere, near 0 for a sheet.
    pub sphericity: f64,
    /// Its class.
    pub class: PoreClass,
    /// Whether it is closed.
    pub wall: Wall,
    /// It is one voxel thick along an axis, so its shape is approximate.
    pub thin: bool,
    /// The minimum and the maximum (column, row, slice) of its voxels.
    pub(super) bounds: [[i32; 3]; 2],
    /// A sample of its runs, each with its slice.
    pub(super) runs: Vec<(u32, Run)>,
    /// Slices, possibly repeated, with its voxel count in each.
    pub(super) slice_voxels: Vec<(u32, u64)>,
    /// Its indices refer to the downsampled volume.
    pub(super) is_downsampled: bool,
}

/// The limits between the classes.
#[derive(Clone, Copy, Debug)]
pub(super) struct ClassLimits {
    pub gas_diameter: f64,
    pub round: f64,
    pub resolved_voxels: u64,
}

impl ClassLimits {
    pub fn classify(&self, voxels: u64, diameter: f64, sphericity: f64) -> PoreClass {
        match (sphericity >= self.round, diameter < self.gas_diameter) {
            _ if voxels < self.resolved_voxels => PoreClass::Unresolved,
            (true, true) => PoreClass::Gas,
            (false, false) => PoreClass::LackOfFusion,
            _ => PoreClass::Other,
        }
    }
}
