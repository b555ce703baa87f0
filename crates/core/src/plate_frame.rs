use serde::{Deserialize, Serialize};

/// What the plate coordinates of a result refer to. They are millimetres, with z up from the build plate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "source", rename_all = "snake_case")]
#[non_exhaustive]
pub enum PlateFrame {
    /// The result has no plate coordinates.
    #[default]
    Unknown,
    /// x and y are those of the layer images, scaled by the pixel size.
    LayerImage,
    /// x and y come from a calibration, with no build files.
    Calibration,
    /// x and y are those of the build files.
    BuildFiles {
        /// Identifies the build's geometry, so that results of different builds are not joined.
        fingerprint: String,
    },
}
