//! What the layer monitor found, as the input of a correlation.

use crate::LayerMask;
use meltwatch_core::{Calibration, PlateFrame};
use meltwatch_geometry::Geometry;
use meltwatch_layers::monitor::{BuildResults, Indication};
use meltwatch_regions::runs;
use ndarray::ArrayView3;
use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

/// One layer of a [`MonitoredBuild`].
#[derive(Clone, Debug, PartialEq)]
pub struct MonitoredLayer {
    /// Its number. Numbers ascend, and a step above 1 is a gap.
    pub number: u64,
    /// Its bottom and top above the plate in millimetres, if known.
    pub z_range: Option<[f64; 2]>,
    /// `None` if the layer was not assessed.
    pub mask: Option<LayerMask>,
}

/// A location of an indication, from which the anomaly there takes its id.
#[derive(Clone, Debug, PartialEq)]
pub struct IndicationLocation {
    /// The indication's id.
    pub id: u64,
    /// The numbers of the first and the last layer to which the location applies.
    pub layers: [u64; 2],
    /// The (x, y) of a pixel in it, or of its centroid.
    pub pixel: [f64; 2],
    /// The part that it is in.
    pub part_name: Option<String>,
}

/// A part that the monitor knows.
#[derive(Clone, Debug, PartialEq)]
pub struct MonitoredPart {
    /// Its name in the build files, or else its number.
    pub name: String,
    /// The (x, y) of a pixel on it, or of its centroid in a layer.
    pub pixel: Option<[f64; 2]>,
}

/// The findings in a build's layers. A monitor's results convert to this.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MonitoredBuild {
    /// One for each layer image.
    pub layers: Vec<MonitoredLayer>,
    /// Where the indications are.
    pub indications: Vec<IndicationLocation>,
    /// The parts, which name the scanned one if there is no geometry.
    pub parts: Vec<MonitoredPart>,
    /// The side of a pixel in millimetres.
    pub pixel_size: Option<f64>,
    /// The map from pixels to `plate_frame`.
    pub calibration: Option<Calibration>,
    /// What `calibration` maps to.
    pub plate_frame: PlateFrame,
    /// The nominal build.
    pub geometry: Option<Geometry>,
    /// Identifies the print that the layers are of.
    pub layers_fingerprint: Option<String>,
}

impl MonitoredBuild {
    /// From one entry for each layer image.
    pub fn new(layers: Vec<MonitoredLayer>) -> Self {
        Self { layers, ..Self::default() }
    }
}

/// A stack of masks, numbered from 0, in which any value but 0 is anomalous.
impl From<ArrayView3<'_, u8>> for MonitoredBuild {
    fn from(masks: ArrayView3<u8>) -> Self {
        let to_layer = |(number, mask)| MonitoredLayer {
            number,
            z_range: None,
            mask: Some(LayerMask::from_dense(mask)),
        };
        Self::new((0..).zip(masks.outer_iter()).map(to_layer).collect())
    }
}

/// A monitor's results, which must have retained their layers.
impl From<&BuildResults> for MonitoredBuild {
    fn from(results: &BuildResults) -> Self {
        let layers = results.layers.iter().map(|record| MonitoredLayer {
            number: record.number,
            z_range: record.height_mm.zip(record.thickness_mm).map(|(top, thickness)| [top - thickness, top]),
            mask: (record.dim != (0, 0)).then(|| LayerMask {
                anomalous: runs::union(record.sections.iter().flat_map(|section| &section.runs).copied()),
                unassessed: record.unassessed.clone(),
            }),
        });
        let part_names: HashMap<_, _> =
            results.indications.iter().map(|indication| (indication.id, &indication.part_name)).collect();
        let mut indications = Vec::new();
        for record in &results.layers {
            for section in &record.sections {
                let components = runs::connected_components(section.runs.clone(), 1);
                indications.extend(components.iter().map(|component| IndicationLocation {
                    id: section.id,
                    layers: [record.number; 2],
                    pixel: [component[0].start, component[0].row].map(f64::from),
                    part_name: part_names.get(&section.id).and_then(|&name| name.clone()),
                }));
            }
        }
        let parts = results.part_verdicts.iter().map(|verdict| {
            let is_in_part = |indication: &&Indication| {
                indication.part_name.clone().or(indication.part.map(|number| number.to_string())).as_ref()
                    == Some(&verdict.part_name)
                    && indication.other_parts.is_empty()
            };
            let pixel =
                results.indications.iter().find(is_in_part).map(|indication| indication.largest_pixel);
            MonitoredPart { name: verdict.part_name.clone(), pixel: pixel.map(|(x, y)| [x.into(), y.into()]) }
        });
        Self {
            layers: layers.collect(),
            indications,
            parts: parts.collect(),
            pixel_size: results.pixel_size,
            calibration: results.calibration,
            plate_frame: results.plate_frame.clone(),
            geometry: results.geometry.clone(),
            layers_fingerprint: results.layers_fingerprint.clone(),
        }
    }
}

/// Selects the scanned part on the plate. `X,Y` parses as a pixel, and any other text as a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PartSelector {
    /// The (x, y) of a pixel on the part.
    Pixel([usize; 2]),
    /// Its name in the build files.
    Name(String),
}

impl From<[usize; 2]> for PartSelector {
    fn from(pixel: [usize; 2]) -> Self {
        Self::Pixel(pixel)
    }
}

impl From<&str> for PartSelector {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

impl FromStr for PartSelector {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let pixel =
            text.split_once(',').and_then(|(x, y)| Some([x.trim().parse().ok()?, y.trim().parse().ok()?]));
        Ok(pixel.map_or_else(|| text.into(), Self::Pixel))
    }
}

impl fmt::Display for PartSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pixel([x, y]) => write!(f, "{x},{y}"),
            Self::Name(name) => f.write_str(name),
        }
    }
}
