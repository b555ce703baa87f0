//! The results of the layer monitor.

use crate::MeltwatchVerdict;
use crate::status::{StringPool, get_reason_label};
use meltwatch::layers::monitor::{BuildResults, Indication, LayerReport};
use meltwatch::{Coverage, PartVerdict};
use std::ffi::c_char;

/// What one layer revealed.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MeltwatchLayerResult {
    /// Set this to `sizeof(MeltwatchLayerResult)`.
    pub struct_size: u32,
    /// Anomalous if an indication reaches the layer or a level departs.
    pub verdict: MeltwatchVerdict,
    /// The number of indications that reach this layer. They come first in `meltwatch_monitor_get_indication`.
    pub active_count: u32,
    /// The number of indications that ended below it, which follow them.
    pub ended_count: u32,
    /// The fraction of its pixels that was assessed.
    pub assessed_fraction: f64,
    /// The main reason why pixels were not assessed, or null. The string is never freed.
    pub unassessed_reason: *const c_char,
}

/// The result of a build so far.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MeltwatchBuildResult {
    /// Set this to `sizeof(MeltwatchBuildResult)`.
    pub struct_size: u32,
    /// The verdict on the build.
    pub verdict: MeltwatchVerdict,
    /// The number of indications.
    pub indication_count: u32,
    /// The number that `meltwatch_monitor_get_indication` now gives: the most severe ones, in order.
    pub listed_count: u32,
    /// The number of departures of a part's or a layer's level.
    pub departure_count: u32,
    /// The number of parts that `meltwatch_monitor_get_part_verdict` now gives.
    pub part_count: u32,
    /// The fraction of the layers that was completely assessed.
    pub assessed_fraction: f64,
    /// The residual of the alignment of the images with the build files.
    pub alignment_residual_mm: f64,
    /// The main reason why layers were not assessed, or null. The string is never freed.
    pub unassessed_reason: *const c_char,
}

/// The verdict on one part. Strings are valid until the monitor is freed.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MeltwatchPartVerdict {
    /// Set this to `sizeof(MeltwatchPartVerdict)`.
    pub struct_size: u32,
    /// The verdict.
    pub verdict: MeltwatchVerdict,
    /// The number of findings in the part.
    pub finding_count: u64,
    /// The fraction of its layers that was completely assessed.
    pub assessed_fraction: f64,
    /// Its name in the build files, or else its number.
    pub part_name: *const c_char,
    /// The main reason why layers were not assessed, or null.
    pub unassessed_reason: *const c_char,
}

/// An anomaly through one or more layers. Strings are valid until the monitor is freed.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MeltwatchIndication {
    /// Set this to `sizeof(MeltwatchIndication)`.
    pub struct_size: u32,
    /// The number of its part, from 1, or 0 if it is on none.
    pub part: u32,
    /// Its value in the mask.
    pub class_id: u32,
    /// 1 for a hole that may be designed, which is no finding; else 0.
    pub is_channel: u32,
    /// Identifies it in the build.
    pub id: u64,
    /// The number of its first layer.
    pub first_layer: u64,
    /// The number of its last layer.
    pub last_layer: u64,
    /// Its pixels in all layers.
    pub pixel_count: u64,
    /// The column of its centroid.
    pub x: f64,
    /// The row of its centroid.
    pub y: f64,
    /// Its signal against the expected signal: 0.3 is 30% brighter.
    pub contrast: f64,
    /// Its significance in standard deviations.
    pub severity: f64,
    /// The x of its centroid on the plate.
    pub plate_x_mm: f64,
    /// The y of its centroid on the plate.
    pub plate_y_mm: f64,
    /// The height of its middle.
    pub plate_z_mm: f64,
    /// The area of its largest section.
    pub area_mm2: f64,
    /// Its extent along z.
    pub height_mm: f64,
    /// The name of its class, such as "hot", "cold" or "missed".
    pub class_name: *const c_char,
    /// Its part's name in the build files, or "".
    pub part_name: *const c_char,
}

/// The assessed fraction, and the label of the largest gap.
fn describe_coverage(coverage: &Coverage) -> (f64, *const c_char) {
    let largest_gap = coverage.gaps().max_by_key(|&(_, count)| count).map(|(reason, _)| reason);
    (coverage.fraction().unwrap_or(f64::NAN), get_reason_label(largest_gap))
}

impl MeltwatchLayerResult {
    pub(crate) fn new(report: &LayerReport, active_count: usize) -> Self {
        let (assessed_fraction, unassessed_reason) = describe_coverage(&report.coverage);
        Self {
            struct_size: 0,
            verdict: report.verdict.into(),
            active_count: active_count as u32,
            ended_count: report.ended.len() as u32,
            assessed_fraction,
            unassessed_reason,
        }
    }
}

impl From<&BuildResults> for MeltwatchBuildResult {
    fn from(results: &BuildResults) -> Self {
        let (assessed_fraction, unassessed_reason) = describe_coverage(&results.coverage);
        Self {
            struct_size: 0,
            verdict: results.verdict.into(),
            indication_count: results.indication_count as u32,
            listed_count: results.indications.len() as u32,
            departure_count: results.departure_count as u32,
            part_count: results.part_verdicts.len() as u32,
            assessed_fraction,
            alignment_residual_mm: results.alignment_residual_mm.unwrap_or(f64::NAN),
            unassessed_reason,
        }
    }
}

impl MeltwatchPartVerdict {
    pub(crate) fn new(part: &PartVerdict, strings: &mut StringPool) -> Self {
        let (assessed_fraction, unassessed_reason) = describe_coverage(&part.coverage);
        Self {
            struct_size: 0,
            verdict: part.verdict.into(),
            finding_count: part.finding_count as u64,
            assessed_fraction,
            part_name: strings.intern(Some(&part.part_name)),
            unassessed_reason,
        }
    }
}

impl MeltwatchIndication {
    pub(crate) fn new(indication: &Indication, strings: &mut StringPool) -> Self {
        Self {
            struct_size: 0,
            part: indication.part.unwrap_or(0),
            class_id: indication.class.into(),
            is_channel: indication.channel.into(),
            id: indication.id,
            first_layer: indication.first_layer,
            last_layer: indication.last_layer,
            pixel_count: indication.pixels as u64,
            x: indication.x,
            y: indication.y,
            contrast: indication.contrast.unwrap_or(f64::NAN),
            severity: indication.severity,
            plate_x_mm: indication.plate_x_mm.unwrap_or(f64::NAN),
            plate_y_mm: indication.plate_y_mm.unwrap_or(f64::NAN),
            plate_z_mm: indication.plate_z_mm.unwrap_or(f64::NAN),
            area_mm2: indication.area_mm2.unwrap_or(f64::NAN),
            height_mm: indication.height_mm.unwrap_or(f64::NAN),
            class_name: strings.intern(Some(&indication.class_name)),
            part_name: strings.intern(indication.part_name.as_deref()),
        }
    }
}
