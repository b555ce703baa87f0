//! The live detector: the clock, the scene model, and then the detection methods.

use crate::clock::{Clock, Step};
use crate::events::{EventLog, FrameContext};
#[cfg(feature = "paper")]
use crate::paper::PaperStages;
use crate::params::Config;
use crate::scan_log::LogVerifier;
use crate::scene::{PixelBuffer, Sample, Scene, SceneUpdate};
use crate::tracking::Tracker;
use crate::{Candidate, DetectorParams, Event, FrameResult, IntensityRange, ScanLog};
use meltwatch_core::UnassessedReason::{self, Idle, OutOfOrder, Overflow, Repeated};
use meltwatch_core::{Error, ImageMetadata, Pixel, PixelView, Result, check};
use ndarray::{ArrayView2, ArrayViewMut2, Axis, Slice};

/// Tracks and events do not continue across a gap of more than this many seconds.
const MAX_GAP_SECONDS: f64 = 0.1;

/// Finds hot-spots in a stream of frames. After [`build`](DetectorParams::build), pushing a frame never
/// allocates, locks or waits, and keeps no reference to the frame.
pub struct Detector {
    pub(crate) params: DetectorParams,
    pub(crate) config: Config,
    frame_dim: (usize, usize),
    pub(crate) clock: Clock,
    /// The time of the last frame that the methods saw.
    assessed_time: f64,
    pub(crate) scene: Scene,
    /// The result of the scene model for the last frame.
    pub(crate) scene_update: SceneUpdate,
    /// The scan log in the frame's pixels.
    pub(crate) scan_log: Option<ScanLog>,
    pub(crate) log_verifier: LogVerifier,
    pub(crate) tracker: Option<Tracker>,
    #[cfg(feature = "paper")]
    pub(crate) paper: PaperStages,
    pub(crate) events: EventLog,
    /// A copy of a frame whose columns are not adjacent in memory.
    row_major_copy: Option<PixelBuffer>,
}

impl DetectorParams {
    /// Validates the parameters, and allocates all the memory for frames of shape (rows, columns).
    pub fn build(&self, dim: (usize, usize)) -> Result<Detector> {
        let config = self.validate(dim)?;
        let to_pixels = |log: &ScanLog| log.to_pixels(self.locator.calibration.as_ref(), dim);
        let detector = Detector {
            params: self.clone(),
            config,
            frame_dim: dim,
            clock: Clock::new(config.fps),
            assessed_time: 0.0,
            scene: Scene::new(config),
            scene_update: SceneUpdate::default(),
            scan_log: self.scan_log.as_deref().map(to_pixels).transpose()?,
            log_verifier: LogVerifier::default(),
            tracker: Some(Tracker::new(config)),
            #[cfg(feature = "paper")]
            paper: PaperStages::default(),
            events: EventLog::new(config.fps, self.rule.clone(), 2 * config.reading_step, false),
            row_major_copy: Some(PixelBuffer::new(config.dim.0 * config.dim.1)),
        };
        #[cfg(feature = "paper")]
        let detector = detector.with_model()?;
        Ok(detector)
    }
}

impl Detector {
    /// The parameters.
    pub fn params() -> DetectorParams {
        DetectorParams::default()
    }

    /// Assesses the next frame. `id` is the camera's frame counter, which may skip or wrap.
    ///
    /// Fails if the frame has another shape than the detector or another depth than the model, or once the scan
    /// log is found not to follow the lasers.
    pub fn push<P: Pixel>(&mut self, id: u64, frame: ArrayView2<P>) -> Result<FrameResult<'_>> {
        self.push_with_metadata(id, frame.into(), ImageMetadata::default())
    }

    /// Like [`push`](Self::push), with a timestamp in seconds in place of the counter. Frames get ids from 0,
    /// which skip where the timestamps do.
    pub fn push_at<P: Pixel>(&mut self, timestamp: f64, frame: ArrayView2<P>) -> Result<FrameResult<'_>> {
        let metadata = ImageMetadata::default().timestamp(timestamp);
        self.push_with_metadata(self.clock.id_at(timestamp), frame.into(), metadata)
    }

    /// Like [`push`](Self::push), for a frame of any pixel type. A timestamp gives the time in place of `id`, and
    /// reveals frames that were dropped before they were counted.
    pub fn push_with_metadata(
        &mut self,
        id: u64,
        frame: PixelView,
        metadata: ImageMetadata,
    ) -> Result<FrameResult<'_>> {
        if frame.dim() != self.frame_dim {
            let (actual, expected) = (frame.dim(), self.frame_dim);
            return Err(Error::shape_mismatch(format!(
                "frame {id} has (rows, columns) {actual:?}, expected {expected:?}"
            )));
        }
        if let Some(timestamp) = metadata.timestamp {
            check::ensure(timestamp.is_finite(), "timestamp", timestamp, "finite")?;
        }
        self.begin_frame();
        let dropped = match self.clock.advance(id, metadata.timestamp) {
            Step::Repeat => return Ok(self.to_result(Some(Repeated), 0)),
            Step::Reversal => return Ok(self.to_result(Some(OutOfOrder), 0)),
            Step::Forward { dropped } => dropped,
            Step::Restart => {
                self.end_tracks();
                0
            }
        };
        let unassessed = match frame {
            PixelView::U8(frame) => self.crop_and_assess(frame, metadata.white_level),
            PixelView::U16(frame) => self.crop_and_assess(frame, metadata.white_level),
            PixelView::F32(frame) => self.crop_and_assess(frame, metadata.white_level),
        }?;
        let is_observed = unassessed.is_none_or(|reason| reason == Idle);
        let extra_frames = if is_observed { dropped } else { (MAX_GAP_SECONDS * self.config.fps) as u64 };
        self.events.end_expired(self.clock.now, extra_frames.min(1 << 32));
        // A hot-spot that is followed into a pause is still being assessed.
        let unassessed = unassessed.filter(|&reason| reason != Idle || !self.events.has_open_alarm());
        Ok(self.to_result(unassessed, dropped))
    }

    /// Ends a layer: every open event ends, and the next frame may have any id. The scene model is kept.
    pub fn flush(&mut self) -> FrameResult<'_> {
        self.begin_frame();
        self.clock.interrupt();
        self.end_tracks();
        self.scene_update.revision = self.scene.end_layer();
        self.to_result(None, 0)
    }

    /// The background and white, once a laser has been seen.
    pub fn intensity_range(&self) -> Option<IntensityRange> {
        self.scene.range
    }

    /// The current layer, from the scan log or from [`first_layer`](DetectorParams::first_layer). A count of
    /// pauses becomes `None` after a gap that may have hidden one.
    pub fn layer(&self) -> Option<u32> {
        let logged = self.scan_log.as_ref().and_then(|log| log.layer_at(self.clock.now.log_time));
        logged.or_else(|| self.params.locator.first_layer?.checked_add(self.scene.layer_index()?))
    }

    /// Sets an event's `part_name`. This slices the geometry, and so allocates.
    pub fn assign_part(&self, event: &mut Event) -> Result<()> {
        self.params.locator.assign_parts(std::slice::from_mut(event))
    }

    /// The tracks that the default method scored in the last frame.
    pub fn candidates(&self) -> &[Candidate] {
        self.tracker.as_ref().map_or(&[], |tracker| &tracker.candidates)
    }

    fn begin_frame(&mut self) {
        self.events.begin_frame();
        self.scene_update = SceneUpdate::default();
        self.tracker.iter_mut().for_each(|tracker| tracker.candidates.clear());
        #[cfg(feature = "paper")]
        self.paper.begin_frame();
    }

    fn crop_and_assess<P: Sample>(
        &mut self,
        mut frame: ArrayView2<P>,
        white_level: Option<f32>,
    ) -> Result<Option<UnassessedReason>> {
        let Config { origin, dim, .. } = self.config;
        if dim != self.frame_dim {
            frame.slice_axis_inplace(Axis(0), Slice::from(origin.0..origin.0 + dim.0));
            frame.slice_axis_inplace(Axis(1), Slice::from(origin.1..origin.1 + dim.1));
        }
        let Some(mut buffer) = self.row_major_copy.take_if(|_| frame.stride_of(Axis(1)) != 1) else {
            return self.assess(&frame, white_level);
        };
        let mut copy =
            ArrayViewMut2::from_shape(dim, buffer.as_mut_slice()).expect("the buffer holds one frame");
        copy.assign(&frame);
        let result = self.assess(&copy.view(), white_level);
        self.row_major_copy = Some(buffer);
        result
    }

    fn assess<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        white_level: Option<f32>,
    ) -> Result<Option<UnassessedReason>> {
        let now = self.clock.now;
        self.scene_update = self.scene.update(frame, now.time, white_level);
        let SceneUpdate { unassessed, is_reading, is_reset, .. } = self.scene_update;
        if is_reset || now.time - self.assessed_time > MAX_GAP_SECONDS + self.config.reading_period {
            self.end_tracks();
        }
        #[cfg(feature = "paper")]
        self.paper.observe(frame, &self.scene, unassessed, now)?;
        let Some(range) = self.scene.range.filter(|_| unassessed.is_none_or(|reason| reason == Idle)) else {
            return Ok(unassessed);
        };
        self.assessed_time = now.time;
        let context = FrameContext {
            now,
            range,
            layer: self.layer(),
            origin: (self.config.origin.1 as f64, self.config.origin.0 as f64),
            scan_log: self.scan_log.as_ref(),
            locator: &self.params.locator,
        };
        if is_reading {
            self.log_verifier.compare(&context, &self.scene, &self.config)?;
        }
        let fits = (self.tracker.as_mut())
            .is_none_or(|tracker| tracker.push(frame, &self.scene, &context, is_reading, &mut self.events));
        #[cfg(feature = "paper")]
        if let Some(reason) = self.paper.classify(frame, &self.scene, &context, &mut self.events)? {
            return Ok(Some(reason));
        }
        Ok(if fits { unassessed } else { Some(Overflow) })
    }

    fn end_tracks(&mut self) {
        self.tracker.iter_mut().for_each(Tracker::clear);
        #[cfg(feature = "paper")]
        self.paper.clear();
        self.events.end_all();
    }

    fn to_result(&self, unassessed: Option<UnassessedReason>, dropped: u64) -> FrameResult<'_> {
        FrameResult {
            alarms: &self.events.alarms,
            ended: &self.events.ended,
            unassessed,
            dropped,
            has_open_event: self.events.has_open_alarm(),
            revision: self.scene_update.revision,
        }
    }
}

impl std::fmt::Debug for Detector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Detector")
            .field("params", &self.params)
            .field("dim", &self.frame_dim)
            .finish_non_exhaustive()
    }
}
