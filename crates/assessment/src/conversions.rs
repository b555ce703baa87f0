//! Converts the pipelines' results, through the same records as their files.

use crate::records::{CHANNEL_CLASS, ScanRecord};
use crate::{DetectionRecord, Sensor, SensorResult, SummaryRecord};
use meltwatch_core::{Error, Result};
use meltwatch_ct::{CorrelatedPore, Correlation, ScanStatistics};
use meltwatch_hotspots::{Event, Findings};
use meltwatch_layers::monitor::{BuildResults, Indication};

impl TryFrom<&Findings> for SensorResult {
    type Error = Error;

    fn try_from(findings: &Findings) -> Result<Self> {
        let summary = SummaryRecord {
            plate_frame: findings.plate_frame.clone(),
            coverage: findings.coverage,
            part_verdicts: findings.part_verdicts.clone(),
            resolution_mm: findings.resolution_mm,
            layer_thickness_mm: findings.layer_thickness_mm,
            detection_count: findings.events.len(),
            ..Default::default()
        };
        let to_record = |event: &Event| {
            let Event { id, plate_x_mm, plate_y_mm, plate_z_mm, diameter_mm, .. } = *event;
            let (part_name, layer) = (event.part_name.clone(), event.layer.map(u64::from));
            DetectionRecord {
                id,
                plate_x_mm,
                plate_y_mm,
                plate_z_mm,
                diameter_mm,
                part_name,
                layer,
                ..Default::default()
            }
        };
        Self::from_records(Sensor::Video, summary, findings.events.iter().map(to_record))
    }
}

impl TryFrom<&BuildResults> for SensorResult {
    type Error = Error;

    /// Fails if the monitor did not retain every indication.
    fn try_from(results: &BuildResults) -> Result<Self> {
        let summary = SummaryRecord {
            plate_frame: results.plate_frame.clone(),
            coverage: results.coverage,
            part_verdicts: results.part_verdicts.clone(),
            resolution_mm: results.resolution_mm,
            layer_thickness_mm: results.layer_thickness_mm,
            layers_fingerprint: results.layers_fingerprint.clone(),
            calibration: results.calibration,
            scan: None,
            detection_count: results.indication_count,
        };
        let to_record = |indication: &Indication| {
            let Indication { id, plate_x_mm, plate_y_mm, plate_z_mm, part, height_mm, .. } = *indication;
            let (width_mm, length_mm) = indication.span_mm.unzip();
            DetectionRecord {
                part_name: indication.part_name.clone(),
                other_parts: Some(indication.other_parts.join(";")),
                class: indication.channel.then(|| CHANNEL_CLASS.into()),
                first_layer: Some(indication.first_layer),
                last_layer: Some(indication.last_layer),
                ..DetectionRecord {
                    id,
                    plate_x_mm,
                    plate_y_mm,
                    plate_z_mm,
                    part,
                    width_mm,
                    length_mm,
                    height_mm,
                    ..Default::default()
                }
            }
        };
        Self::from_records(Sensor::Layers, summary, results.indications.iter().map(to_record))
    }
}

impl TryFrom<&Correlation> for SensorResult {
    type Error = Error;

    fn try_from(correlation: &Correlation) -> Result<Self> {
        let ScanStatistics { pores, pores_open, porosity, part_volume_mm3, .. } = correlation.scan;
        let summary = SummaryRecord {
            plate_frame: correlation.plate_frame.clone(),
            coverage: correlation.coverage,
            part_verdicts: correlation.part_verdicts.clone(),
            resolution_mm: Some(correlation.resolution_mm),
            layers_fingerprint: correlation.layers_fingerprint.clone(),
            scan: Some(ScanRecord { pores, pores_open, porosity, part_volume_mm3 }),
            ..Default::default()
        };
        let to_record = |pore: &CorrelatedPore| {
            let CorrelatedPore { id, plate_x_mm, plate_y_mm, plate_z_mm, first_layer, last_layer, .. } =
                *pore;
            DetectionRecord {
                part_name: pore.part_name.clone(),
                diameter_mm: Some(pore.diameter_mm),
                largest_diameter_mm: Some(pore.largest_diameter_mm),
                surface_distance_mm: pore.surface_distance_mm,
                ..DetectionRecord {
                    id,
                    plate_x_mm,
                    plate_y_mm,
                    plate_z_mm,
                    first_layer,
                    last_layer,
                    ..Default::default()
                }
            }
        };
        Self::from_records(Sensor::Ct, summary, correlation.correlated_pores.iter().map(to_record))
    }
}
