//! The results of the detector.

use crate::MeltwatchVerdict;
use crate::status::{StringPool, get_reason_label};
use meltwatch::hotspots::{Event, FrameResult};
use std::ffi::c_char;

/// What one frame revealed.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MeltwatchFrameResult {
    /// Set this to `sizeof(MeltwatchFrameResult)`.
    pub struct_size: u32,
    /// The verdict on this frame: anomalous while an alarmed hot-spot lasts.
    pub verdict: MeltwatchVerdict,
    /// The number of hot-spots that are alarmed in this frame. Each is alarmed once.
    pub alarm_count: u32,
    /// The number of alarmed hot-spots that have ended.
    pub ended_count: u32,
    /// The number of frames that are missing before this one.
    pub dropped_count: u64,
    /// Why the frame was not assessed, or null. "warm-up" and "idle" are no fault. The string is never freed.
    pub unassessed_reason: *const c_char,
}

impl From<FrameResult<'_>> for MeltwatchFrameResult {
    #[inline]
    fn from(result: FrameResult) -> Self {
        Self {
            struct_size: 0,
            verdict: result.verdict().into(),
            alarm_count: result.alarms().len() as u32,
            ended_count: result.ended().len() as u32,
            dropped_count: result.dropped(),
            unassessed_reason: get_reason_label(result.not_assessed()),
        }
    }
}

/// A hot-spot.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MeltwatchEvent {
    /// Set this to `sizeof(MeltwatchEvent)`.
    pub struct_size: u32,
    /// Its layer, or 0 if that is unknown.
    pub layer: u32,
    /// Its number, from 1 in the order of the alarms.
    pub id: u64,
    /// The frame in which it was first seen.
    pub first_frame: u64,
    /// The frame that raised the alarm.
    pub alarm_frame: u64,
    /// The last frame in which it has been seen.
    pub last_frame: u64,
    /// Its duration so far, in seconds.
    pub duration: f64,
    /// The column of its centroid.
    pub x: f64,
    /// The row of its centroid.
    pub y: f64,
    /// Its largest area, in pixels.
    pub area: f64,
    /// Its severity, from 0 to 1.
    pub score: f64,
    /// The time constant of its cooling, in seconds.
    pub cooling_time: f64,
    /// Its x on the plate.
    pub plate_x_mm: f64,
    /// Its y on the plate.
    pub plate_y_mm: f64,
    /// The height of the middle of its layer.
    pub plate_z_mm: f64,
    /// The diameter of a disc with its area on the plate.
    pub diameter_mm: f64,
    /// The part that it lies in, or "". The string is valid until the detector is freed.
    pub part_name: *const c_char,
}

impl MeltwatchEvent {
    pub(crate) fn new(event: &Event, strings: &mut StringPool) -> Self {
        Self {
            struct_size: 0,
            layer: event.layer.unwrap_or(0),
            id: event.id,
            first_frame: event.first_frame,
            alarm_frame: event.alarm_frame,
            last_frame: event.last_frame,
            duration: event.duration,
            x: event.x,
            y: event.y,
            area: event.area,
            score: event.score,
            cooling_time: event.cooling_time.unwrap_or(f64::NAN),
            plate_x_mm: event.plate_x_mm.unwrap_or(f64::NAN),
            plate_y_mm: event.plate_y_mm.unwrap_or(f64::NAN),
            plate_z_mm: event.plate_z_mm.unwrap_or(f64::NAN),
            diameter_mm: event.diameter_mm.unwrap_or(f64::NAN),
            part_name: strings.intern(event.part_name.as_deref()),
        }
    }
}
