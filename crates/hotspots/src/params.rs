use crate::location::Locator;
#[cfg(feature = "paper")]
use crate::paper::ModelRole;
use crate::{AlarmRule, HitsInPlace, ScanLog};
use meltwatch_core::{Calibration, Error, Progress, Result, check};
use meltwatch_geometry::Geometry;
use std::ops::Range;
use std::sync::Arc;

/// The shortest and the longest side of a frame, in pixels.
const MIN_SIDE: usize = 4;
const MAX_SIDE: usize = 16_384;
/// The most readings in `min_cooling_time`. More would add time and no information.
const READINGS_PER_COOLING_TIME: f64 = 8.0;
/// The rate at which an event's curve and the paper's curves are sampled, about.
const CURVE_SAMPLE_RATE: f64 = 300.0;

/// The parameters of a [`Detector`](crate::Detector). Only the frame rate is required.
#[derive(Clone)]
#[must_use]
pub struct DetectorParams {
    pub(crate) fps: Option<f64>,
    pub(crate) bit_depth: Option<u8>,
    pub(crate) threshold: Option<f32>,
    max_runs: Option<usize>,
    roi: Option<(Range<usize>, Range<usize>)>,
    min_cooling_time: f64,
    min_evidence: f32,
    min_pause: f64,
    max_pause: f64,
    pub(crate) max_clips: usize,
    pub(crate) locator: Locator,
    #[cfg(feature = "paper")]
    pub(crate) model: Option<(ModelRole, crate::Model)>,
    pub(crate) rule: Arc<dyn AlarmRule>,
    pub(crate) scan_log: Option<Arc<ScanLog>>,
    pub(crate) progress: Progress,
}

/// The validated parameters that the stages of a detector share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Config {
    /// The (row, column) and the (rows, columns) of the region of interest.
    pub origin: (usize, usize),
    pub dim: (usize, usize),
    pub fps: f64,
    pub threshold: Option<f32>,
    pub max_runs: usize,
    pub min_cooling_time: f64,
    pub min_evidence: f32,
    pub min_pause: f64,
    pub max_pause: f64,
    /// The frames and the seconds from one reading to the next.
    pub reading_step: u64,
    pub reading_period: f64,
    /// The frames from one sample of a curve to the next.
    pub curve_step: u64,
}

impl Default for DetectorParams {
    fn default() -> Self {
        Self {
            fps: None,
            bit_depth: None,
            threshold: None,
            max_runs: None,
            roi: None,
            min_cooling_time: 0.016,
            min_evidence: 8.0,
            min_pause: 0.15,
            max_pause: 60.0,
            max_clips: 0,
            locator: Locator::default(),
            #[cfg(feature = "paper")]
            model: None,
            rule: Arc::new(HitsInPlace(1)),
            scan_log: None,
            progress: Progress::default(),
        }
    }
}

impl DetectorParams {
    /// Frames a second, from 10 to a million. Every window is a duration, so this must be right.
    pub fn fps(self, fps: f64) -> Self {
        Self { fps: Some(fps), ..self }
    }

    /// The camera's bit depth. It is only compared with that of a model.
    pub fn bit_depth(self, bit_depth: u8) -> Self {
        Self { bit_depth: Some(bit_depth), ..self }
    }

    /// The grey value above which a pixel of typical background is bright. By default it is 45% of the way from
    /// the background to white.
    pub fn threshold(self, threshold: f32) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// The most runs of bright pixels in a frame, which bounds the time that one can take. A frame with
    /// more is not assessed. By default 4 for each row and each column, and at least 1,024.
    pub fn max_runs(self, max_runs: usize) -> Self {
        Self { max_runs: Some(max_runs), ..self }
    }

    /// The region of interest. Pixels outside it are never read; positions stay those of the full frame.
    pub fn roi(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self { roi: Some((rows, columns)), ..self }
    }

    /// The shortest cooling time constant of a hot-spot, in seconds; 0.016 by default. Sound metal takes a few
    /// milliseconds. The default method's other windows scale with it.
    pub fn min_cooling_time(self, seconds: f64) -> Self {
        Self { min_cooling_time: seconds, ..self }
    }

    /// The sum of the classifier's log odds at one position above which it is a hot-spot; 8 by default. A lower
    /// value alarms sooner and more often.
    pub fn min_evidence(self, min_evidence: f32) -> Self {
        Self { min_evidence, ..self }
    }

    /// The seconds without a laser that separate two layers; 0.15 by default.
    pub fn min_pause(self, seconds: f64) -> Self {
        Self { min_pause: seconds, ..self }
    }

    /// The seconds without a laser after which frames are a gap, and no longer idle; 60 by default.
    pub fn max_pause(self, seconds: f64) -> Self {
        Self { max_pause: seconds, ..self }
    }

    /// The number of the first layer in the video. Each pause, and each [`flush`](crate::Detector::flush),
    /// starts the next.
    pub fn first_layer(mut self, first_layer: u32) -> Self {
        self.locator.first_layer = Some(first_layer);
        self
    }

    /// The thickness of a layer in millimetres, for events' heights where no sliced build file states them.
    pub fn layer_height(mut self, layer_height: f64) -> Self {
        self.locator.layer_height = Some(layer_height);
        self
    }

    /// Maps pixels to the plate. Events get plate coordinates, and a scan log is in plate millimetres.
    pub fn calibration(mut self, calibration: Calibration) -> Self {
        self.locator.calibration = Some(calibration);
        self
    }

    /// The nominal build, from which events get their parts. It requires a calibration and layer numbers.
    pub fn geometry(mut self, geometry: Geometry) -> Self {
        self.locator.geometry = Some(geometry);
        self
    }

    /// When the hits at one position are an alarm. By default, at the first.
    pub fn alarm_rule(self, rule: impl AlarmRule + 'static) -> Self {
        Self { rule: Arc::new(rule), ..self }
    }

    /// Raises no alarm where the log has a laser, and takes the layers from the log if it has them.
    pub fn scan_log(self, scan_log: ScanLog) -> Self {
        Self { scan_log: Some(Arc::new(scan_log)), ..self }
    }

    /// Makes [`detect`](Self::detect) keep [`Footage`](crate::Footage), with clips of this many events.
    pub fn max_clips(self, max_clips: usize) -> Self {
        Self { max_clips, ..self }
    }

    /// Reports the frames that [`detect`](Self::detect) has read, and can cancel it.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Validates the parameters for frames of shape `dim`.
    pub(crate) fn validate(&self, dim: (usize, usize)) -> Result<Config> {
        let fps =
            self.fps.ok_or_else(|| Error::ambiguous_input("the frame rate is unknown: set `fps`", "fps"))?;
        check::ensure_in_range("fps", fps, 10.0..=1e6)?;
        if dim.0.min(dim.1) < MIN_SIDE || dim.0.max(dim.1) > MAX_SIDE {
            let message =
                format!("each side of a frame must be in {MIN_SIDE}..={MAX_SIDE}, got {} x {}", dim.1, dim.0);
            return Err(if dim.0.max(dim.1) > MAX_SIDE {
                Error::limit_exceeded(message)
            } else {
                Error::shape_mismatch(message)
            });
        }
        let (rows, columns) = self.roi.clone().unwrap_or((0..dim.0, 0..dim.1));
        check::ensure(
            rows.len().min(columns.len()) >= MIN_SIDE && rows.end <= dim.0 && columns.end <= dim.1,
            "roi",
            format_args!("columns {columns:?} and rows {rows:?}"),
            format_args!(
                "at least {MIN_SIDE} x {MIN_SIDE} pixels, inside the frame of {} x {}",
                dim.1, dim.0
            ),
        )?;
        let max_runs = self.max_runs.unwrap_or((4 * (rows.len() + columns.len())).max(1024));
        check::ensure_in_range("max_runs", max_runs, 1..=1 << 22)?;
        if let Some(threshold) = self.threshold {
            check::ensure(threshold.is_finite(), "threshold", threshold, "finite")?;
        }
        check::ensure_in_range("min_cooling_time", self.min_cooling_time, 1e-4..=1.0)?;
        check::ensure(!self.min_evidence.is_nan(), "min_evidence", self.min_evidence, "a number")?;
        check::ensure_in_range("min_pause", self.min_pause, 0.05..=f64::INFINITY)?;
        check::ensure_in_range("max_pause", self.max_pause, self.min_pause..=f64::INFINITY)?;
        self.locator.validate(self.scan_log.as_ref().is_some_and(|log| log.has_layers()))?;
        #[cfg(feature = "paper")]
        if let Some((_, model)) = &self.model {
            model.check_camera(fps, self.bit_depth)?;
        }
        let reading_step = (0.999 * fps * self.min_cooling_time / READINGS_PER_COOLING_TIME).ceil();
        Ok(Config {
            origin: (rows.start, columns.start),
            dim: (rows.len(), columns.len()),
            fps,
            threshold: self.threshold,
            max_runs,
            min_cooling_time: self.min_cooling_time,
            min_evidence: self.min_evidence,
            min_pause: self.min_pause,
            max_pause: self.max_pause,
            reading_step: reading_step as u64,
            reading_period: reading_step / fps,
            curve_step: (fps / CURVE_SAMPLE_RATE).round().max(1.0) as u64,
        })
    }
}

impl std::fmt::Debug for DetectorParams {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("DetectorParams");
        fields.field("fps", &self.fps).field("threshold", &self.threshold).field("roi", &self.roi);
        #[cfg(feature = "paper")]
        fields.field("model", &self.model);
        fields.finish_non_exhaustive()
    }
}
