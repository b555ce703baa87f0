//! The fields of the jobs' summaries and tables that an assessment needs, under their released names.

use crate::{Detection, DetectionKind, Sensor, SensorResult, Tolerance};
use meltwatch_core::{Calibration, Coverage, Error, PartVerdict, PlateFrame, Result};
use serde::Deserialize;
use std::collections::HashMap;

/// The class of an indication that may be designed. It is a gap in the coverage, and no detection.
pub(crate) const CHANNEL_CLASS: &str = "channel";

/// A job's `summary.json`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct SummaryRecord {
    pub(crate) plate_frame: PlateFrame,
    pub(crate) coverage: Coverage,
    pub(crate) part_verdicts: Vec<PartVerdict>,
    pub(crate) resolution_mm: Option<f64>,
    pub(crate) layer_thickness_mm: Option<f64>,
    pub(crate) layers_fingerprint: Option<String>,
    pub(crate) calibration: Option<Calibration>,
    pub(crate) scan: Option<ScanRecord>,
    /// The number of rows that the table must have. A scan states it in `scan`.
    #[serde(default, alias = "events", alias = "indications")]
    pub(crate) detection_count: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct ScanRecord {
    pub pores: usize,
    pub pores_open: usize,
    pub porosity: Option<f64>,
    pub part_volume_mm3: f64,
}

/// A row of `events.csv`, `indications.csv` or a correlation's `pores.csv`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct DetectionRecord {
    pub(crate) id: u64,
    pub(crate) plate_x_mm: Option<f64>,
    pub(crate) plate_y_mm: Option<f64>,
    pub(crate) plate_z_mm: Option<f64>,
    pub(crate) part_name: Option<String>,
    pub(crate) part: Option<u32>,
    /// Separated by semicolons.
    pub(crate) other_parts: Option<String>,
    pub(crate) class: Option<String>,
    pub(crate) layer: Option<u64>,
    pub(crate) first_layer: Option<u64>,
    pub(crate) last_layer: Option<u64>,
    pub(crate) diameter_mm: Option<f64>,
    pub(crate) largest_diameter_mm: Option<f64>,
    pub(crate) surface_distance_mm: Option<f64>,
    pub(crate) width_mm: Option<f64>,
    pub(crate) length_mm: Option<f64>,
    pub(crate) height_mm: Option<f64>,
}

impl SensorResult {
    /// From a job's summary and the rows of its table, which must be complete.
    pub fn from_records(
        sensor: Sensor,
        summary: SummaryRecord,
        rows: impl IntoIterator<Item = DetectionRecord>,
    ) -> Result<Self> {
        let rows = rows.into_iter().filter(|row| row.class.as_deref() != Some(CHANNEL_CLASS));
        let detections: Vec<_> = rows.map(|row| row.into_detection(sensor, &summary)).collect();
        let expected_count =
            summary.scan.as_ref().map_or(summary.detection_count, |scan| scan.pores + scan.pores_open);
        if detections.len() != expected_count {
            let actual_count = detections.len();
            return Err(Error::shape_mismatch(format!(
                "the {sensor} result states {expected_count} detections, but lists {actual_count}"
            )));
        }
        let mut result = Self::new(sensor, summary.plate_frame, summary.coverage);
        let mut detection_counts = HashMap::<&str, usize>::new();
        detections
            .iter()
            .flat_map(|detection| &detection.part_names)
            .for_each(|name| *detection_counts.entry(name).or_default() += 1);
        for PartVerdict { part_name, finding_count, .. } in &summary.part_verdicts {
            let measurement = result.measurements.entry(part_name.clone()).or_default();
            measurement.porosity = summary.scan.as_ref().and_then(|scan| scan.porosity);
            measurement.volume_mm3 = summary.scan.as_ref().map(|scan| scan.part_volume_mm3);
            if sensor == Sensor::Layers {
                // The monitor's findings are its indications and its departures.
                measurement.departure_count =
                    finding_count.saturating_sub(*detection_counts.get(part_name.as_str()).unwrap_or(&0));
            }
        }
        let vertical_mm = summary.layer_thickness_mm.map(|thickness| thickness / 2.0);
        result.resolution = summary
            .resolution_mm
            .map(|lateral_mm| Tolerance { lateral_mm, vertical_mm: vertical_mm.unwrap_or(lateral_mm) });
        Ok(Self {
            layers_fingerprint: summary.layers_fingerprint,
            part_verdicts: summary.part_verdicts,
            detections,
            ..result
        })
    }
}

impl DetectionRecord {
    fn into_detection(self, sensor: Sensor, summary: &SummaryRecord) -> Detection {
        let (diameter, thickness) =
            (self.diameter_mm.unwrap_or(0.0), summary.layer_thickness_mm.unwrap_or(0.0));
        let (kind, size_mm, extent_mm) = match sensor {
            Sensor::Video => (DetectionKind::HotSpot, self.diameter_mm, [diameter, diameter, thickness]),
            Sensor::Layers => {
                let sides = self.width_mm.zip(self.length_mm);
                let [x, y] = rotate_to_plate(sides.unwrap_or_default().into(), summary.calibration.as_ref());
                (
                    DetectionKind::Indication,
                    sides.map(|(width, length)| width.max(length)),
                    [x, y, self.height_mm.unwrap_or(0.0)],
                )
            }
            Sensor::Ct => {
                let (kind, extent) = (
                    DetectionKind::Pore { surface_distance_mm: self.surface_distance_mm },
                    self.largest_diameter_mm.unwrap_or(diameter),
                );
                (kind, Some(extent), [extent, extent, diameter])
            }
        };
        let part_name = self.part_name.or(self.part.map(|number| number.to_string()));
        let other_parts =
            self.other_parts.iter().flat_map(|names| names.split_terminator(';')).map(String::from);
        let layers = self.first_layer.or(self.layer).zip(self.last_layer.or(self.layer));
        Detection {
            id: self.id,
            kind,
            position_mm: [self.plate_x_mm, self.plate_y_mm, self.plate_z_mm],
            extent_mm,
            size_mm,
            layers: layers.map(Into::into),
            part_names: part_name
                .into_iter()
                .chain(other_parts)
                .map(|name| restore_name(name, summary))
                .collect(),
        }
    }
}

/// Removes the apostrophe that keeps a spreadsheet from running a name as a formula.
fn restore_name(name: String, summary: &SummaryRecord) -> String {
    let is_listed = |name: &str| summary.part_verdicts.iter().any(|part| part.part_name == name);
    match name.strip_prefix('\'') {
        Some(stripped) if !is_listed(&name) => stripped.into(),
        _ => name,
    }
}

/// The extent along the plate's axes of an ellipse with these extents along the image's.
fn rotate_to_plate([width, length]: [f64; 2], calibration: Option<&Calibration>) -> [f64; 2] {
    let Some(calibration) = calibration else { return [width, length] };
    let (origin, step) = (calibration.pixel_to_plate([0.0; 2]), calibration.pixel_to_plate([1.0, 0.0]));
    let (sin, cos) = (step[1] - origin[1]).atan2(step[0] - origin[0]).sin_cos();
    [(cos * width).hypot(sin * length), (sin * width).hypot(cos * length)]
}
