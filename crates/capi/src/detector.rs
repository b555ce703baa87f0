//! The hot-spot detector.

use crate::pointers::{
    ResultWriter, create_handle, filter_nonzero, free_handle, get_item, read_params, require, set_optional,
};
use crate::status::{REASON_LABELS, StringPool, run_guarded};
use crate::{
    MeltwatchCalibration, MeltwatchEvent, MeltwatchFrameResult, MeltwatchGeometry, MeltwatchHotspotModel,
    MeltwatchImage, MeltwatchStatus,
};
use meltwatch::hotspots::{Detector, DetectorParams, Event, FrameResult};
use meltwatch::{ImageMetadata, Result};

const NO_EVENTS: [*const [Event]; 2] = [std::ptr::from_ref::<[Event]>(&[]); 2];

/// Finds hot-spots in a stream of frames.
pub struct MeltwatchDetector {
    detector: Detector,
    /// The alarms and the ended events of the last frame. They point into `detector`, and are reset before it changes.
    events: [*const [Event]; 2],
    white_level: Option<f32>,
    strings: StringPool,
}

/// The parameters of a detector. `width`, `height` and `fps` are required.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MeltwatchDetectorParams {
    /// Set this to `sizeof(MeltwatchDetectorParams)`.
    pub struct_size: u32,
    /// The number of columns of a frame.
    pub width: u32,
    /// The number of rows of a frame.
    pub height: u32,
    /// The number of the first layer. Each pause and each flush starts the next. Default: layers are not counted.
    pub first_layer: u32,
    /// Frames a second.
    pub fps: f64,
    /// The thickness of a layer in millimetres, if no sliced build file states it.
    pub layer_height: f64,
    /// The shortest cooling time constant of a hot-spot, in seconds.
    pub min_cooling_time: f64,
    /// The seconds without a laser that separate two layers.
    pub min_pause: f64,
    /// The seconds without a laser after which frames are not assessed.
    pub max_pause: f64,
    /// The evidence above which a spot is alarmed. A lower value alarms sooner and more often.
    pub min_evidence: f32,
    /// The grey value above which a pixel is bright. Default: from the frames.
    pub threshold: f32,
    /// The grey value at which the sensor saturates. Default: from the frames.
    pub white_level: f32,
    /// The most runs of bright pixels in a frame, which bounds the time of a push.
    pub max_runs: u32,
    /// The first column of the region of interest. Default: the region is the full frame.
    pub roi_x: u32,
    /// Its first row.
    pub roi_y: u32,
    /// Its number of columns.
    pub roi_width: u32,
    /// Its number of rows.
    pub roi_height: u32,
    /// Optional: a model that must confirm each alarm.
    pub model: *const MeltwatchHotspotModel,
    /// Optional: gives events their plate coordinates.
    pub calibration: *const MeltwatchCalibration,
    /// Optional: gives events their parts. It requires `calibration` and `first_layer`.
    pub geometry: *const MeltwatchGeometry,
}

impl MeltwatchDetectorParams {
    unsafe fn build(&self) -> Result<MeltwatchDetector> {
        // SAFETY: by the contract, each handle is null or live.
        let (model, calibration, geometry) =
            unsafe { (self.model.as_ref(), self.calibration.as_ref(), self.geometry.as_ref()) };
        let mut params = Detector::params().fps(self.fps);
        params = set_optional(params, filter_nonzero(self.first_layer), DetectorParams::first_layer);
        params = set_optional(params, filter_nonzero(self.layer_height), DetectorParams::layer_height);
        params =
            set_optional(params, filter_nonzero(self.min_cooling_time), DetectorParams::min_cooling_time);
        params = set_optional(params, filter_nonzero(self.min_pause), DetectorParams::min_pause);
        params = set_optional(params, filter_nonzero(self.max_pause), DetectorParams::max_pause);
        params = set_optional(params, filter_nonzero(self.min_evidence), DetectorParams::min_evidence);
        params = set_optional(params, filter_nonzero(self.threshold), DetectorParams::threshold);
        params = set_optional(params, filter_nonzero(self.max_runs as usize), DetectorParams::max_runs);
        params = set_optional(params, model.map(|model| model.0.clone()), DetectorParams::model);
        params = set_optional(params, calibration.map(|fit| fit.0.calibration), DetectorParams::calibration);
        params = set_optional(params, geometry.map(|geometry| geometry.0.clone()), DetectorParams::geometry);
        if let Some([x, y, width, height]) =
            filter_nonzero([self.roi_x, self.roi_y, self.roi_width, self.roi_height])
        {
            let to_range = |start: u32, length| start as usize..start.saturating_add(length) as usize;
            params = params.roi(to_range(y, height), to_range(x, width));
        }
        let detector = params.build((self.height as usize, self.width as usize))?;
        std::sync::LazyLock::force(&REASON_LABELS);
        let white_level = filter_nonzero(self.white_level);
        Ok(MeltwatchDetector { detector, events: NO_EVENTS, white_level, strings: StringPool::default() })
    }
}

impl MeltwatchDetector {
    /// Runs `step`, and keeps its events for the getters.
    #[inline]
    fn advance(
        &mut self,
        step: impl FnOnce(&mut Detector) -> Result<FrameResult>,
    ) -> Result<MeltwatchFrameResult> {
        self.events = NO_EVENTS;
        let result = step(&mut self.detector)?;
        self.events = [result.alarms(), result.ended()].map(|events| std::ptr::from_ref(events.as_slice()));
        Ok(result.into())
    }
}

/// Creates a detector, and allocates all the memory that pushing frames needs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_detector_create(
    params: *const MeltwatchDetectorParams,
    detector: *mut *mut MeltwatchDetector,
) -> MeltwatchStatus {
    // SAFETY: the contract covers both pointers, and the parameters are numbers and pointers alone.
    unsafe { create_handle(detector, "detector", || read_params(params)?.build()) }
}

/// Assesses a frame. `id` is the camera's frame counter, from which dropped frames are noticed. `timestamp` is in
/// seconds, or NaN if there is none. A successful call does not allocate, lock or wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_detector_push(
    detector: *mut MeltwatchDetector,
    id: u64,
    timestamp: f64,
    frame: *const MeltwatchImage,
    result: *mut MeltwatchFrameResult,
) -> MeltwatchStatus {
    run_guarded(|| {
        // SAFETY: by the contract, each pointer is null or valid, and no other thread uses the detector.
        let (handle, frame, result) = unsafe {
            (
                require(detector.as_mut(), "detector")?,
                require(frame.as_ref(), "frame")?.view()?,
                ResultWriter::new(result, "result")?,
            )
        };
        let timestamp = (!timestamp.is_nan()).then_some(timestamp);
        let metadata = ImageMetadata::default().timestamp(timestamp).white_level(handle.white_level);
        result.write(handle.advance(|detector| detector.push_with_metadata(id, frame, metadata))?);
        Ok(())
    })
}

/// Ends a layer: every open event ends, and the next frame may have any id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_detector_flush(
    detector: *mut MeltwatchDetector,
    result: *mut MeltwatchFrameResult,
) -> MeltwatchStatus {
    run_guarded(|| {
        // SAFETY: by the contract, each pointer is null or valid, and no other thread uses the detector.
        let (handle, result) =
            unsafe { (require(detector.as_mut(), "detector")?, ResultWriter::new(result, "result")?) };
        result.write(handle.advance(|detector| Ok(detector.flush()))?);
        Ok(())
    })
}

/// Gets an alarm of the last push or flush, for `index` below its `alarm_count`. With a geometry, this slices the
/// build to name the part, and so allocates and may read a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_detector_get_alarm(
    detector: *mut MeltwatchDetector,
    index: u32,
    event: *mut MeltwatchEvent,
) -> MeltwatchStatus {
    // SAFETY: the contract covers both pointers.
    unsafe { write_event(detector, 0, index, event) }
}

/// As `meltwatch_detector_get_alarm`, for an event that has ended, with its final duration and position.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_detector_get_ended(
    detector: *mut MeltwatchDetector,
    index: u32,
    event: *mut MeltwatchEvent,
) -> MeltwatchStatus {
    // SAFETY: the contract covers both pointers.
    unsafe { write_event(detector, 1, index, event) }
}

unsafe fn write_event(
    detector: *mut MeltwatchDetector,
    list: usize,
    index: u32,
    event: *mut MeltwatchEvent,
) -> MeltwatchStatus {
    run_guarded(|| {
        // SAFETY: by the contract, each pointer is null or valid, and no other thread uses the detector.
        let (handle, output) =
            unsafe { (require(detector.as_mut(), "detector")?, ResultWriter::new(event, "event")?) };
        // SAFETY: the events are in the detector's heap buffers, which only `advance` changes, after resetting `events`.
        let mut event = get_item(unsafe { &*handle.events[list] }, index)?.clone();
        handle.detector.assign_part(&mut event)?;
        output.write(MeltwatchEvent::new(&event, &mut handle.strings));
        Ok(())
    })
}

/// Frees a detector. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_detector_free(detector: *mut MeltwatchDetector) {
    // SAFETY: by the contract, the handle is null or live.
    unsafe { free_handle(detector) }
}
