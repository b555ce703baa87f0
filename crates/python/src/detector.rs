//! Hot-spots in video.

use crate::convert::{
    FromPython, ImageArray, Keywords, Record, Table, call_setters, from_record, from_text, to_python,
    to_record,
};
use crate::error::Result;
use crate::execution::{run_cancellable, run_detached};
use crate::frames::FramesArgument;
use meltwatch::hotspots::{self, DetectionMethod, DetectorParams, Event, HitsInPlace, ScanLog, ScanRow};
use meltwatch::{ImageMetadata, UnassessedReason, Verdict};
use pyo3::prelude::*;
use pyo3::types::PyDict;

from_text!(DetectionMethod);

/// A laser's state, as a bool or as a number that is 0 when it is off.
struct LaserState(bool);

impl FromPython for LaserState {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        Ok(Self(f64::from_python(value, name)? != 0.0))
    }
}

pub fn parse_scan_log(keywords: &mut Keywords) -> Result<Option<ScanLog>> {
    let clock_offset = keywords.get("clock_offset")?.unwrap_or(0.0);
    let Some(table) = keywords.get_object("scan_log")? else { return Ok(None) };
    let mut table = Table::new(&table, "scan_log");
    let (times, x, y) =
        (table.require_column("time")?, table.require_column("x")?, table.require_column("y")?);
    let states = table.require_column::<LaserState>("on")?;
    let (lasers, layers) = (table.find_column::<u32>("laser")?, table.find_column::<Option<u32>>("layer")?);
    let rows = (0..times.len()).map(|index| {
        ScanRow::new(times[index], x[index], y[index], states[index].0)
            .laser(lasers.as_ref().map_or(0, |lasers| lasers[index]))
            .layer(layers.as_ref().and_then(|layers| layers[index]))
    });
    Ok(Some(ScanLog::new(rows, clock_offset)?))
}

fn parse_params(keywords: &mut Keywords) -> Result<DetectorParams> {
    let mut params = hotspots::Detector::params();
    call_setters!(keywords, params; fps, bit_depth, threshold, max_runs, min_cooling_time, min_evidence, min_pause,
        max_pause, first_layer, layer_height, calibration: meltwatch::Calibration, geometry: meltwatch::geometry::Geometry);
    if let Some([x, y, width, height]) = keywords.get::<[usize; 4]>("roi")? {
        params = params.roi(y..y.saturating_add(height), x..x.saturating_add(width));
    }
    if let Some(hit_count) = keywords.get("hits")? {
        params = params.alarm_rule(HitsInPlace(hit_count));
    }
    Ok(parse_scan_log(keywords)?.into_iter().fold(params, DetectorParams::scan_log))
}

/// Finds hot-spots in a live stream of frames of shape (rows, columns).
///
/// Options:
///     fps: the frame rate. Required.
///     roi: (x, y, width, height) of the pixels to read.
///     threshold: the grey value above which a pixel is bright. Default: estimated.
///     hits: the hits at one position that make an alarm. Default: 1.
///     min_cooling_time: the shortest cooling time constant of a hot-spot, in seconds.
///     min_evidence: the log odds above which a track is a hot-spot. Lower values alarm more often.
///     min_pause, max_pause: the seconds without a laser that separate layers, and that are a gap.
///     max_runs: the runs of bright pixels above which a frame is not assessed.
///     model: a `HotspotModel` that must confirm each alarm. bit_depth is compared with its own.
///     scan_log: a table of time, x, y, on, and optionally laser and layer.
///     clock_offset: the log's time at frame 0, in seconds.
///     calibration, geometry, first_layer, layer_height: locate each event on the plate and in a part.
#[pyclass(module = "meltwatch")]
pub struct Detector(hotspots::Detector);

#[pymethods]
impl Detector {
    #[new]
    #[pyo3(signature = (shape, **options))]
    fn new(shape: &Bound<PyAny>, options: Option<&Bound<PyDict>>) -> Result<Self> {
        let params = Keywords::parse(options, |keywords| {
            let mut params = parse_params(keywords)?;
            call_setters!(keywords, params; model);
            Ok(params)
        })?;
        Ok(Self(params.build(FromPython::from_python(shape, "shape")?)?))
    }

    /// Assesses the next frame. id is the camera's frame counter, which may skip or wrap.
    ///
    /// timestamp, in seconds, gives the time in place of id. white_level is where the sensor saturates.
    #[pyo3(signature = (id, frame, *, timestamp=None, white_level=None))]
    fn push(
        &mut self,
        id: u64,
        frame: &Bound<PyAny>,
        timestamp: Option<f64>,
        white_level: Option<f32>,
    ) -> Result<FrameResult> {
        let array = ImageArray::borrow(frame, "frame")?;
        let (view, metadata) =
            (array.view(), ImageMetadata::default().timestamp(timestamp).white_level(white_level));
        Ok(frame.py().detach(|| self.0.push_with_metadata(id, view, metadata).map(FrameResult::from))?)
    }

    /// Ends a layer: every open event ends, and the next frame may have any id.
    fn flush(&mut self) -> FrameResult {
        self.0.flush().into()
    }

    /// Returns the event with its part_name set. This slices the geometry, so `push` does not do it.
    fn assign_part<'py>(&self, event: &Bound<'py, PyAny>) -> Result<Record<'py>> {
        let (py, mut event) = (event.py(), from_record::<Event>(event, "event", "an event")?);
        run_detached(py, || self.0.assign_part(&mut event))?;
        to_record(py, &event)
    }

    /// The number of the current layer, from scan_log or first_layer.
    #[getter]
    fn layer(&self) -> Option<u32> {
        self.0.layer()
    }
}

/// What one `Detector.push` or `Detector.flush` found.
#[pyclass(frozen, module = "meltwatch")]
pub struct FrameResult {
    // Converted on demand, since most frames have nothing to convert.
    alarms: Vec<Event>,
    ended: Vec<Event>,
    not_assessed: Option<UnassessedReason>,
    verdict: Verdict,
    /// The number of frames that are missing before this one.
    #[pyo3(get)]
    dropped: u64,
}

impl From<hotspots::FrameResult<'_>> for FrameResult {
    fn from(result: hotspots::FrameResult) -> Self {
        Self {
            alarms: result.alarms().cloned().collect(),
            ended: result.ended().cloned().collect(),
            not_assessed: result.not_assessed(),
            verdict: result.verdict(),
            dropped: result.dropped(),
        }
    }
}

#[pymethods]
impl FrameResult {
    /// The events that are alarmed in this frame. Each is alarmed once.
    #[getter]
    fn alarms<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        to_python(py, &self.alarms)
    }

    /// The alarmed events that have ended, with their full duration and curve.
    #[getter]
    fn ended<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        to_python(py, &self.ended)
    }

    /// Why this frame, or the interval before it, was not assessed, such as "warm_up" or "dropped"; else None.
    #[getter]
    fn not_assessed<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        to_python(py, &self.not_assessed)
    }

    /// "anomalous" while an alarmed hot-spot lasts; else "not_assessed" or "normal".
    #[getter]
    fn verdict(&self) -> &'static str {
        self.verdict.as_str()
    }

    fn __repr__(&self) -> String {
        format!(
            "<meltwatch.FrameResult: {}, {} alarms, {} ended>",
            self.verdict(),
            self.alarms.len(),
            self.ended.len()
        )
    }
}

/// Finds the hot-spots in a video: an array of (frame, row, column), a `Frames` or a path.
///
/// Returns verdict, coverage, the tables events, not_assessed and part_verdicts, and more. The options are those
/// of `Detector`, where fps defaults to the video's, and:
///     method: "stillness" (the default), "kmeans", "svm", "mlp", "all", "average", "t-pca" or "st-pca".
///     recursive: whether the last three keep old frames, in place of a moving window.
#[pyfunction]
#[pyo3(signature = (video, *, progress=None, **options))]
pub fn detect_hotspots<'py>(
    video: &Bound<'py, PyAny>,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let py = video.py();
    let (params, fps, method, model, recursive) = Keywords::parse(options, |keywords| {
        Ok((
            parse_params(keywords)?,
            keywords.get("fps")?,
            keywords.get("method")?,
            keywords.get("model")?,
            keywords.get("recursive")?,
        ))
    })?;
    let video = FramesArgument::borrow(video, "video")?;
    let frames = video.view_video(py, fps)?;
    let findings = run_cancellable(py, progress, |progress| {
        params.progress(progress).detect_by_method(
            method.unwrap_or_default(),
            model,
            recursive.unwrap_or(false),
            &*frames,
        )
    })?;
    to_record(py, &findings)
}
