//! The complete pipeline: from a scan, the layer images and the monitor's results to one serialisable result.

mod footprint;
mod frame;
mod input;
mod nominal;
mod outline;
mod params;
mod placement;
mod rows;
mod volumes;

pub use input::{IndicationLocation, MonitoredBuild, MonitoredLayer, MonitoredPart, PartSelector};
pub use params::CorrelationParams;
pub use placement::{MachinedFace, PoseSource, Registration};
pub use rows::{CorrelatedAnomaly, CorrelatedPore};
pub use volumes::CorrelationVolumes;

use crate::{DetectionCapability, MatchRate, ScanStatistics, SizeClass};
use meltwatch_core::{Coverage, PartVerdict, PlateFrame, UnassessedReason, Verdict};
use serde::{Deserialize, Serialize};

/// Consecutive layers in which the monitor did not assess every pixel. Pores there are counted apart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LayerGap {
    /// `Missing` without an image or a mask, `Unreadable`, `Dark` if the image shows no part, or `Obscured` if the
    /// monitor marked pixels as unassessed.
    pub reason: UnassessedReason,
    /// The number of the first layer.
    pub first_layer: u64,
    /// The number of the last layer.
    pub last_layer: u64,
    /// The error message, if the image was unreadable.
    pub error: Option<String>,
}

/// A scan's pores, registered to the build and scored against the monitor's findings.
/// Everything that depends on the pose is `None` unless that is determined.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Correlation {
    /// `Anomalous` if the scan has any pore.
    pub verdict: Verdict,
    /// The scan's coverage of the part, in layers.
    pub coverage: Coverage,
    /// What the plate coordinates refer to.
    pub plate_frame: PlateFrame,
    /// The name of the scanned part.
    pub part_name: Option<String>,
    /// The verdict on the scanned part, if it has a name.
    pub part_verdicts: Vec<PartVerdict>,
    /// Identifies the print, if the monitor's results do.
    pub layers_fingerprint: Option<String>,
    /// The voxel size plus the uncertainty of the registration.
    pub resolution_mm: f64,
    /// The transform from the scan to the layers, in millimetres, by rows. x and y are from the centre of the
    /// first pixel, and z is from the middle of the first layer.
    pub ct_to_ot: Option<[[f64; 4]; 4]>,
    /// The transform from the scan to the plate. The calibration is linearised at the part.
    pub ct_to_plate: Option<[[f64; 4]; 4]>,
    /// The number of closed and cut pores in assessed pixels; of all, if the pose is not determined.
    pub pores: usize,
    /// The number of those that have an anomaly.
    pub pores_matched: Option<usize>,
    /// The fraction of the pores that have an anomaly.
    pub pores_with_anomaly: Option<MatchRate>,
    /// The fraction of the anomalies that have a pore.
    pub anomalies_with_pore: Option<MatchRate>,
    /// The detection rate by pore size.
    pub by_size: Vec<SizeClass>,
    /// The probability of detection, and the false calls.
    pub pod: DetectionCapability,
    /// The maximum distance between a pore and its anomaly, in pixels.
    pub tolerance_pixels: u32,
    /// The same in layers.
    pub tolerance_layers: u32,
    /// The number of the layer whose middle is at z = 0 of `ct_to_ot`.
    pub first_layer: u64,
    /// The side of a layer's pixel.
    pub pixel_size_mm: f64,
    /// The layers that the monitor did not assess in full.
    pub layer_gaps: Vec<LayerGap>,
    /// How the pose was found, or why it was not.
    pub registration: Registration,
    /// The figures of the scan.
    pub scan: ScanStatistics,
    /// Every pore: closed and cut, then open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub correlated_pores: Vec<CorrelatedPore>,
    /// Every anomaly of the layers, largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub correlated_anomalies: Vec<CorrelatedAnomaly>,
    /// The volumes, for pictures and pore masks. They are not serialised, and can be dropped to free their memory.
    #[serde(skip)]
    pub volumes: Option<Box<CorrelationVolumes>>,
}

impl Correlation {
    /// The default parameters.
    pub fn params<'a>() -> CorrelationParams<'a> {
        CorrelationParams::default()
    }
}
