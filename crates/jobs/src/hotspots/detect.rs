use super::summary::{DetectSummary, EventRow};
use super::{page, pictures, read_scan_log, read_zones};
use crate::output::OutputDirectory;
use crate::plate::{PlateInputs, PlateOptions};
use meltwatch_core::{Error, Progress, Result, check};
use meltwatch_hotspots::{DetectionMethod, Detector, DetectorParams, Findings, HitsInPlace};
use meltwatch_io::{HOTSPOT_MODEL, ReadOptions, load_model};
use meltwatch_report::row;
use rayon::prelude::*;
use std::path::PathBuf;

/// The most events that get a picture in `evidence/`.
const MAX_EVIDENCE_COUNT: usize = 200;

/// The options of [`detect`]. Only `video` and `output_directory` are required.
#[derive(Clone, Debug, Default)]
pub struct DetectOptions {
    /// A video file, or a directory of frames.
    pub video: PathBuf,
    /// The directory for the results.
    pub output_directory: PathBuf,
    /// The frame rate, in place of the file's.
    pub fps: Option<f64>,
    /// How hot-spots are found.
    pub method: DetectionMethod,
    /// A model from [`train`](super::train). With the default method, it must confirm each alarm.
    pub model: Option<PathBuf>,
    /// A table of the lasers' positions: see [`read_scan_log`].
    pub scan_log: Option<PathBuf>,
    /// The scan log's time at frame 0, in seconds.
    pub clock_offset: f64,
    /// The number of hits at one position that make an alarm; 1 by default.
    pub hits: Option<u32>,
    /// The grey value above which a pixel is bright; estimated from the video by default.
    pub threshold: Option<f32>,
    /// Whether a baseline keeps old frames, in place of a moving window.
    pub recursive: bool,
    /// A table of known defects to score the alarms against: see [`read_zones`].
    pub zones: Option<PathBuf>,
    /// The region of interest as [x, y, width, height] in pixels.
    pub roi: Option<[usize; 4]>,
    /// See [`DetectorParams::min_cooling_time`].
    pub min_cooling_time: Option<f64>,
    /// See [`DetectorParams::min_pause`].
    pub min_pause: Option<f64>,
    /// See [`DetectorParams::max_pause`].
    pub max_pause: Option<f64>,
    /// The number of the first layer in the video.
    pub first_layer: Option<u32>,
    /// The thickness of a layer in millimetres.
    pub layer_height: Option<f64>,
    /// The build files and the calibration.
    pub plate: PlateOptions,
    /// What the file does not state.
    pub read: ReadOptions,
}

/// Finds the hot-spots in a video, reading it once. Writes `events.csv`, `curves.csv`, `not_assessed.csv`,
/// `evidence/`, `report.html` and `summary.json`. The events are those that [`Detector::push`] gives.
pub fn detect(options: &DetectOptions, progress: &Progress) -> Result<DetectSummary> {
    let mut video = meltwatch_io::open(&options.video, &options.read)?;
    let fps = video.resolve_fps(options.fps).map_err(|error| error.in_file(&options.video))?;
    let zones =
        options.zones.as_ref().map(|path| read_zones(path, &[(&options.video, &video)])).transpose()?;
    let model = options.model.as_ref().map(|path| load_model(path, HOTSPOT_MODEL)).transpose()?;
    let plate = options.plate.load()?;
    let params = create_params(options, &plate)?.fps(fps).max_clips(MAX_EVIDENCE_COUNT).progress(progress);

    let tables = [&options.model, &options.scan_log, &options.zones].into_iter().flatten();
    let inputs = video.files().iter().chain(tables).chain(options.plate.files());
    let output = OutputDirectory::create(&options.output_directory, "hotspots", inputs)?;
    let findings = params
        .detect_by_method(options.method, model, options.recursive, &video)
        .map_err(|error| error.in_file(&options.video))?;

    let zone_score = zones.map(|zones| zones[0].score(&findings.events));
    let summary = DetectSummary::new(options, &video, &findings, zone_score, plate.calibration_fit.clone());
    write_tables(&output, &summary, &findings)?;
    write_evidence(&output, &findings)?;
    output.finish(&summary, &page::create_page(options, &video, &findings, &plate, &summary)?)?;
    Ok(summary)
}

fn create_params(options: &DetectOptions, plate: &PlateInputs) -> Result<DetectorParams> {
    if let Some(path) = &plate.masks {
        return Err(Error::unsupported_format(
            "`nominal` takes CLI, STL or 3MF files for a video, not masks",
        )
        .in_file(path));
    }
    let hits = options.hits.unwrap_or(1);
    check::ensure_in_range("hits", hits, 1..=u32::MAX)?;
    let scan_log =
        options.scan_log.as_ref().map(|path| read_scan_log(path, options.clock_offset)).transpose()?;
    let mut params = Detector::params().alarm_rule(HitsInPlace(hits));
    params = scan_log.into_iter().fold(params, DetectorParams::scan_log);
    params = options.threshold.into_iter().fold(params, DetectorParams::threshold);
    params = options.min_cooling_time.into_iter().fold(params, DetectorParams::min_cooling_time);
    params = options.min_pause.into_iter().fold(params, DetectorParams::min_pause);
    params = options.max_pause.into_iter().fold(params, DetectorParams::max_pause);
    params = options.first_layer.into_iter().fold(params, DetectorParams::first_layer);
    params = options.layer_height.into_iter().fold(params, DetectorParams::layer_height);
    params = plate.calibration.into_iter().fold(params, DetectorParams::calibration);
    params = plate.geometry.clone().into_iter().fold(params, DetectorParams::geometry);
    Ok(options.roi.into_iter().fold(params, |params, [x, y, width, height]| {
        params.roi(y..y.saturating_add(height), x..x.saturating_add(width))
    }))
}

fn write_tables(output: &OutputDirectory, summary: &DetectSummary, findings: &Findings) -> Result<()> {
    let mut events = output.csv("events.csv", EventRow::HEADINGS)?;
    summary.hot_spots.iter().try_for_each(|event| events.row(event.cells()))?;
    events.finish()?;

    let mut curves = output.csv("curves.csv", ["event", "frame", "brightness"])?;
    for event in &findings.events {
        for (sample, &value) in (0..).zip(event.curve.values()) {
            curves.row(row![event.id, event.first_frame.wrapping_add(sample * event.curve.step()), value])?;
        }
    }
    curves.finish()?;

    let mut ranges = output.csv("not_assessed.csv", ["first_frame", "last_frame", "reason"])?;
    for range in &findings.not_assessed {
        ranges.row(row![range.first_frame, range.last_frame, range.reason.label()])?;
    }
    ranges.finish()
}

fn write_evidence(output: &OutputDirectory, findings: &Findings) -> Result<()> {
    let clips = findings.footage.as_ref().map_or(&[][..], |footage| &footage.clips);
    clips.par_iter().try_for_each(|clip| {
        output.write(
            &format!("evidence/{}.png", clip.event_id),
            pictures::draw_strip(clip, findings, 320).png(),
        )
    })
}
