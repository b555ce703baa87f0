//! The model of what the camera sees: the static scene, the light that moves in it, and the camera's faults.
//!
//! Every frame is inspected for faults. Some frames, at most about 500 a second, are *readings*: they are
//! compared with the static scene pixel by pixel.

mod activity;
mod background;
mod cells;
mod excess;
mod foreground;
mod health;
mod motion;
mod noise;
mod range;
mod sample;
mod texture;

pub(crate) use background::Background;
#[cfg(feature = "paper")]
pub(crate) use cells::{CELL_COUNT, lattice_point};
pub(crate) use excess::{Block, SparseImage};
pub(crate) use foreground::{Foreground, PEDESTAL_CONTRAST};
pub use range::IntensityRange;
pub(crate) use sample::{PixelBuffer, Sample, WORD, block_from_fn, sum_bytes};

use crate::frame_result::Revision;
use crate::params::Config;
use activity::Activity;
use health::{Health, ReadingContext, SceneChange};
use meltwatch_core::UnassessedReason::{
    self, Dark, Defocused, Frozen, Idle, NotFinite, Obscured, Overflow, WarmUp,
};
use motion::MotionFilter;
use ndarray::ArrayView2;
use range::WhiteEstimator;

/// The contrast above which a pixel is foreground.
pub(crate) const FOREGROUND_CONTRAST: f32 = 0.45;
/// The readings after a reset that only initialise the model.
const WARM_UP_READINGS: u32 = 3;
/// For this many seconds after a reset, bright background is assumed to be a laser.
const LEARNING_SECONDS: f64 = 0.25;
/// The number of readings that are kept.
pub(crate) const HISTORY_LENGTH: usize = 12;
/// The age of the reading against which motion is measured.
const MOTION_AGE: usize = 3;
/// Light must exceed the background by this many standard deviations of the noise.
const MIN_SIGNAL_TO_NOISE: f32 = 8.0;
/// After a change of illumination, the laser must keep this fraction of its contrast.
const MIN_RETAINED_CONTRAST: f32 = 0.25;
/// During a pause, light of this contrast is searched for at this interval in seconds. If it moves like a laser
/// in 5 of 8 searches, the window is fogged.
const FAINT_CONTRAST: f32 = 0.06;
const FAINT_SEARCH_SECONDS: f64 = 0.02;
const FAINT_MIN_VOTES: u32 = 5;

/// The longest final pause, in seconds, that is accepted in a scene that is black when unlit.
const MAX_UNVERIFIED_SECONDS: f64 = 0.1;

/// What the scene model concludes from one frame.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SceneUpdate {
    pub unassessed: Option<UnassessedReason>,
    pub is_reading: bool,
    /// Whether the scene or the intensity range has been replaced, so that earlier measurements are void.
    pub is_reset: bool,
    pub revision: Option<Revision>,
}

#[derive(Debug)]
pub(crate) struct Scene {
    config: Config,
    pub background: Background,
    pub foreground: Foreground,
    pub range: Option<IntensityRange>,
    /// Whether a new light may be the cause of the foreground, so that alarms must wait.
    pub is_illumination_pending: bool,
    health: Health,
    activity: Activity,
    white: WhiteEstimator,
    faint_foreground: Foreground,
    faint_motion: MotionFilter,
    has_faint_laser: bool,
    /// The width of the pixel type that the background holds; 0 before the first frame.
    pixel_bits: u8,
    /// The intensity range before the last reset, and the status until a laser is found.
    previous_span: f32,
    status_without_laser: UnassessedReason,
    /// The status of the last reading, which also holds for the frames up to the next.
    status: Option<UnassessedReason>,
    reading_count: u32,
    reset_time: f64,
    reading_time: f64,
    observed_time: f64,
    faint_search_time: f64,
}

impl Scene {
    pub fn new(config: Config) -> Self {
        Self {
            config,
            background: Background::new(config.dim),
            foreground: Foreground::new(config.dim, HISTORY_LENGTH),
            range: None,
            is_illumination_pending: false,
            health: Health::new(config.dim),
            activity: Activity::new(config.min_pause),
            white: WhiteEstimator::default(),
            faint_foreground: Foreground::new(config.dim, 1),
            faint_motion: MotionFilter::default(),
            has_faint_laser: false,
            pixel_bits: 0,
            previous_span: 0.0,
            status_without_laser: Dark,
            status: Some(WarmUp),
            reading_count: 0,
            reset_time: 0.0,
            reading_time: 0.0,
            observed_time: 0.0,
            faint_search_time: 0.0,
        }
    }

    pub fn layer_index(&self) -> Option<u32> {
        self.activity.layer_index()
    }

    /// Whether a laser was measured in the reading at `time`.
    pub fn is_scanning_at(&self, time: f64) -> bool {
        self.activity.seconds_since_scan(time) == Some(0.0)
    }

    /// The typical foreground area while a laser is scanning.
    pub fn typical_lit_area(&self) -> f32 {
        self.activity.lit_area
    }

    /// Ends a layer. If it ends in a pause that looks the same as a covered lens, the pause is a gap.
    pub fn end_layer(&mut self) -> Option<Revision> {
        self.activity.end_layer();
        let is_unverified = self.status == Some(Idle) && !self.health.has_visible_scene(self.range?.span());
        let seconds = self.activity.seconds_since_scan(self.reading_time)? - self.config.min_pause;
        (is_unverified && seconds > MAX_UNVERIFIED_SECONDS).then_some(Revision { reason: Dark, seconds })
    }

    pub fn update<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        time: f64,
        white_level: Option<f32>,
    ) -> SceneUpdate {
        let fault = |reason| SceneUpdate { unassessed: Some(reason), ..SceneUpdate::default() };
        if P::FULL_SCALE.is_none()
            && !frame.fold(true, |is_finite, &value| is_finite & value.into().is_finite())
        {
            return fault(NotFinite);
        }
        let is_initialised = self.pixel_bits == P::BITS;
        if let Some(reason) = self.health.inspect(frame, self.range.filter(|_| is_initialised), white_level) {
            return fault(reason);
        }
        if !is_initialised {
            (self.pixel_bits, self.observed_time) = (P::BITS, time);
            return self.reset(frame, time, 0.0, Dark);
        }
        let elapsed = time - self.reading_time;
        if elapsed < self.config.reading_period - 0.5 / self.config.fps {
            return SceneUpdate { unassessed: self.status, ..SceneUpdate::default() };
        }
        self.reading_time = time;
        let update = self.read(frame, time, elapsed.min(4.0 * self.config.reading_period));
        self.status = update.unassessed;
        update
    }

    fn reset<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        time: f64,
        span: f32,
        status: UnassessedReason,
    ) -> SceneUpdate {
        self.background.reset(frame);
        self.health.reset(frame);
        self.foreground.clear();
        (self.range, self.white, self.has_faint_laser) = (None, WhiteEstimator::default(), false);
        (self.previous_span, self.status_without_laser, self.status) = (span, status, Some(WarmUp));
        (self.reading_count, self.reset_time, self.reading_time) = (1, time, time);
        SceneUpdate { unassessed: self.status, is_reset: true, ..SceneUpdate::default() }
    }

    fn noise_floor<P: Sample>(&self) -> f32 {
        let quantisation = if P::FULL_SCALE.is_some() { 1.0 } else { 1e-4 * self.health.level.abs() };
        MIN_SIGNAL_TO_NOISE * self.health.noise().max(quantisation)
    }

    fn read<P: Sample>(&mut self, frame: &ArrayView2<P>, time: f64, elapsed: f64) -> SceneUpdate {
        let span = self.range.map_or(self.previous_span, IntensityRange::span).max(self.noise_floor::<P>());
        let is_learning = time - self.reset_time < LEARNING_SECONDS;
        let is_paused = self.range.is_none() || self.activity.is_paused(time);
        let change = self.health.compare(frame, ReadingContext { elapsed, span, is_paused, is_learning });
        self.is_illumination_pending = change == SceneChange::Pending { is_brighter: true };
        match change {
            SceneChange::Illumination { gain, is_verified } => {
                let span = self.range.map_or(self.previous_span, IntensityRange::span);
                let old_range = self.range;
                let update = self.reset(
                    frame,
                    time,
                    gain * span,
                    if is_verified || span == 0.0 { Dark } else { Obscured },
                );
                // Dark frames are revised once the laser is seen. A pause continues if a laser would still show.
                let has_headroom =
                    |range: IntensityRange| range.contrast(self.health.level) < 1.0 - MIN_RETAINED_CONTRAST;
                if is_verified && is_paused && old_range.is_some_and(has_headroom) {
                    self.status_without_laser = Idle;
                }
                return update;
            }
            SceneChange::Blocked { reason, seconds } => {
                let revision = (self.status != Some(reason)).then_some(Revision { reason, seconds });
                return SceneUpdate { unassessed: Some(reason), revision, ..SceneUpdate::default() };
            }
            // A recoater must not darken the background.
            SceneChange::None if self.health.has_shadow && self.activity.is_paused(time) => {}
            SceneChange::None => self.background.advance_sweep(frame, elapsed, span),
            SceneChange::Pending { .. } => {}
        }
        let unobserved = time - std::mem::replace(&mut self.observed_time, time) - elapsed;
        self.activity.skip(time, unobserved);
        self.reading_count = self.reading_count.saturating_add(1);
        if is_learning {
            self.background.remove_transients(frame, self.health.level + 0.2 * span, self.health.low_level);
        }
        let mut update = SceneUpdate { is_reading: true, ..SceneUpdate::default() };
        let previous_range = self.range;
        self.measure_light(frame, time);
        if let Some(range) =
            self.range.filter(|range| previous_range.is_none_or(|old| range.span() > 1.5 * old.span()))
        {
            // The masks so far were thresholded against another range.
            self.foreground.clear();
            self.foreground.push(frame, &self.background, self.foreground_margin::<P>(Some(range)));
            update.is_reset = true;
            if previous_range.is_none() && self.status_without_laser == Dark {
                update.revision = Some(Revision { reason: WarmUp, seconds: time - self.reset_time });
            }
        }
        if self.search_faint_laser(frame, time) {
            let seconds =
                self.activity.seconds_since_scan(time).unwrap_or(0.0).min(16.0 * FAINT_SEARCH_SECONDS);
            update.revision = Some(Revision { reason: Defocused, seconds });
        }
        update.unassessed = self.reading_status(time);
        update
    }

    fn reading_status(&self, time: f64) -> Option<UnassessedReason> {
        let seconds_without_laser = self.activity.seconds_since_scan(time).unwrap_or(time - self.reset_time);
        match self.range {
            _ if self.reading_count <= WARM_UP_READINGS => Some(WarmUp),
            _ if self.has_faint_laser => Some(Defocused),
            _ if seconds_without_laser > self.config.max_pause => Some(Dark),
            None => Some(self.status_without_laser),
            // Without noise, a frozen picture is told from a pause by its light.
            Some(_) if self.health.is_unchanged && self.foreground.is_repeated() => Some(Frozen),
            Some(_) if self.foreground.run_count as usize > self.config.max_runs => Some(Overflow),
            Some(_) => self.activity.is_paused(time).then_some(Idle),
        }
    }

    fn foreground_margin<P: Sample>(&self, range: Option<IntensityRange>) -> f32 {
        match (range, self.config.threshold) {
            (Some(range), Some(threshold)) => (threshold - range.background).max(0.0),
            (Some(range), None) => FOREGROUND_CONTRAST * range.span(),
            (None, _) => self.noise_floor::<P>().max(MIN_RETAINED_CONTRAST * self.previous_span),
        }
    }

    /// Updates the foreground, the activity and the intensity range.
    fn measure_light<P: Sample>(&mut self, frame: &ArrayView2<P>, time: f64) {
        self.foreground.push(frame, &self.background, self.foreground_margin::<P>(self.range));
        if !self.activity.is_due(time) && self.white.is_converged() {
            return;
        }
        // The lowest value of a cross of 5 pixels, which no faulty pixel, row or column can raise.
        let mut peak = f32::MIN;
        let light = self.foreground.measure_moving_light(MOTION_AGE, |row, column| {
            let value = |row: usize, column: usize| -> f32 { frame[(row, column)].into() };
            if value(row, column) > peak {
                let cross = [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)];
                peak = peak.max(cross.iter().fold(value(row, column), |min, &(y, x)| min.min(value(y, x))));
            }
        });
        let is_scanning =
            self.range.is_some() && !self.is_illumination_pending && self.activity.update(time, light);
        self.has_faint_laser &= !is_scanning;
        if light.area > 0.0 {
            // Light that is bright enough to be foreground, such as a glint, is no faded laser.
            self.faint_motion = MotionFilter::default();
        }
        let is_laser = light.area > 0.0 && (is_scanning || self.activity.seconds_since_scan(time).is_none());
        if is_laser && self.range.is_some() {
            self.activity.add_lit_area(self.foreground.area as f32);
        }
        let is_resolved = peak - self.health.level > self.noise_floor::<P>();
        if is_resolved && (is_laser || self.range.is_none_or(|range| peak > range.white)) {
            self.range = Some(self.white.update(peak, self.health.level));
        }
    }

    /// Returns true when it first finds a laser that is too faint to be foreground.
    fn search_faint_laser<P: Sample>(&mut self, frame: &ArrayView2<P>, time: f64) -> bool {
        let is_due = self.activity.is_paused(time) && time - self.faint_search_time >= FAINT_SEARCH_SECONDS;
        // A recoater hides and uncovers the spots that are still cooling, which looks like motion.
        let Some(range) = self.range.filter(|_| is_due && !self.has_faint_laser && !self.health.has_shadow)
        else {
            return false;
        };
        self.faint_search_time = time;
        let margin = (FAINT_CONTRAST * range.span()).max(self.noise_floor::<P>() / 2.0);
        self.faint_foreground.push(frame, &self.background, margin);
        let light = self.faint_foreground.measure_moving_light(1, |_, _| ());
        self.has_faint_laser = self.faint_motion.update(time, light, FAINT_MIN_VOTES);
        self.has_faint_laser
    }
}
