//! The form that all sensors' results share.

use meltwatch_core::{Coverage, PartVerdict, PlateFrame};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

/// A source of detections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sensor {
    /// High-speed video.
    Video,
    /// Layer images.
    Layers,
    /// X-ray CT.
    Ct,
}

impl Sensor {
    /// Every sensor, in order.
    pub const ALL: [Self; 3] = [Self::Video, Self::Layers, Self::Ct];

    /// The name in tables and JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Video => "video",
            Self::Layers => "layers",
            Self::Ct => "ct",
        }
    }
}

impl fmt::Display for Sensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The uncertainty of one sensor's positions, in millimetres. Two sensors' tolerances add.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    /// In x and y.
    pub lateral_mm: f64,
    /// In z.
    pub vertical_mm: f64,
}

/// What a [`Detection`] is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DetectionKind {
    /// An event in video.
    HotSpot,
    /// An indication in the layers.
    Indication,
    /// A pore in a scan.
    Pore {
        /// The distance from the pore to the part's surface.
        surface_distance_mm: Option<f64>,
    },
}

/// One event, indication or pore.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Detection {
    /// Its id in its sensor's result.
    pub id: u64,
    /// What it is.
    pub kind: DetectionKind,
    /// Its centre (x, y, z) in the plate frame, as far as that is known.
    pub position_mm: [Option<f64>; 3],
    /// The sides of its bounding box, which are 0 where unknown.
    pub extent_mm: [f64; 3],
    /// Its largest extent: in any direction for a pore, and within a layer otherwise.
    pub size_mm: Option<f64>,
    /// Its first and last layer.
    pub layers: Option<[u64; 2]>,
    /// The parts that it lies in, the most affected first.
    pub part_names: Vec<String>,
}

impl Detection {
    /// A detection with no extent, layer or part.
    pub fn new(id: u64, kind: DetectionKind, position_mm: [Option<f64>; 3]) -> Self {
        Self {
            id,
            kind,
            position_mm,
            extent_mm: [0.0; 3],
            size_mm: None,
            layers: None,
            part_names: Vec::new(),
        }
    }

    /// The centre, if all of it is known.
    pub fn centre(&self) -> Option<[f64; 3]> {
        let [x, y, z] = self.position_mm;
        Some([x?, y?, z?])
    }
}

/// What one sensor measured of a part as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartMeasurement {
    /// The volume of the material that it observed.
    pub volume_mm3: Option<f64>,
    /// The pores' fraction of that volume.
    pub porosity: Option<f64>,
    /// The number of times that the part's level departed from its expected level.
    pub departure_count: usize,
}

/// The result of one video, one build's layers, or one scan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SensorResult {
    /// The sensor.
    pub sensor: Sensor,
    /// What messages call this result, such as its directory.
    pub label: String,
    /// What its positions refer to.
    pub plate_frame: PlateFrame,
    /// Identifies the layer images that it was made from.
    pub layers_fingerprint: Option<String>,
    /// The default tolerance: the sensor's resolution.
    pub resolution: Option<Tolerance>,
    /// Its overall coverage, which for a video applies to every part if `part_verdicts` is empty.
    pub coverage: Coverage,
    /// The parts that it should have observed.
    pub part_verdicts: Vec<PartVerdict>,
    /// Its measurements, by part name.
    pub measurements: BTreeMap<String, PartMeasurement>,
    /// What it found.
    pub detections: Vec<Detection>,
}

impl SensorResult {
    /// A result with no parts and no detections.
    pub fn new(sensor: Sensor, plate_frame: PlateFrame, coverage: Coverage) -> Self {
        Self {
            sensor,
            label: sensor.to_string(),
            plate_frame,
            layers_fingerprint: None,
            resolution: None,
            coverage,
            part_verdicts: Vec::new(),
            measurements: BTreeMap::new(),
            detections: Vec::new(),
        }
    }
}
