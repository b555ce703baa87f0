//! What `detect` found, as it is printed and saved.

use super::DetectOptions;
use meltwatch_core::{Coverage, Frames, PartVerdict, PlateFrame, UnassessedReason, Verdict};
use meltwatch_hotspots::{Event, Findings, ZoneScore};
use meltwatch_io::Source;
use meltwatch_registration::calibration::CalibrationFit;
use meltwatch_report::{Cell, format_count, row};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

/// The most events that are printed.
const MAX_PRINTED_EVENTS: usize = 10;

/// One row of `events.csv`: an [`Event`], rounded.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EventRow {
    /// Its number, from 1 in the order of the alarms.
    pub event: u64,
    /// The frame in which it was first seen apart from the laser.
    pub first_frame: u64,
    /// The frame in which a live system would have raised the alarm.
    pub alarm_frame: u64,
    /// The last frame in which it was seen.
    pub last_frame: u64,
    /// Its column.
    pub x: f64,
    /// Its row.
    pub y: f64,
    /// Its duration in milliseconds.
    pub duration_ms: f64,
    /// Its area in pixels.
    pub area: f64,
    /// Its score, from 0 to 1.
    pub score: f64,
    /// The time constant of its cooling in milliseconds.
    pub cooling_time_ms: Option<f64>,
    /// Its number again, under the name that the tables of all sensors use.
    pub id: u64,
    /// Its layer.
    pub layer: Option<u32>,
    /// Its x on the plate.
    pub plate_x_mm: Option<f64>,
    /// Its y on the plate.
    pub plate_y_mm: Option<f64>,
    /// The height of the middle of its layer.
    pub plate_z_mm: Option<f64>,
    /// The diameter of a disc with its area on the plate.
    pub diameter_mm: Option<f64>,
    /// The part that it lies in.
    pub part_name: Option<String>,
}

impl EventRow {
    pub(super) const HEADINGS: [&str; 17] = [
        "event",
        "first_frame",
        "alarm_frame",
        "last_frame",
        "x",
        "y",
        "duration_ms",
        "area",
        "score",
        "cooling_time_ms",
        "id",
        "layer",
        "plate_x_mm",
        "plate_y_mm",
        "plate_z_mm",
        "diameter_mm",
        "part_name",
    ];

    fn new(event: &Event) -> Self {
        let round = |value: f64, scale: f64| (value * scale).round() / scale;
        let round_mm = |value: Option<f64>| value.map(|value| round(value, 1e4));
        Self {
            event: event.id,
            first_frame: event.first_frame,
            alarm_frame: event.alarm_frame,
            last_frame: event.last_frame,
            x: round(event.x, 100.0),
            y: round(event.y, 100.0),
            duration_ms: round(1000.0 * event.duration, 100.0),
            area: event.area,
            score: round(event.score, 1000.0),
            cooling_time_ms: event.cooling_time.map(|seconds| round(1000.0 * seconds, 10.0)),
            id: event.id,
            layer: event.layer,
            plate_x_mm: round_mm(event.plate_x_mm),
            plate_y_mm: round_mm(event.plate_y_mm),
            plate_z_mm: round_mm(event.plate_z_mm),
            diameter_mm: round_mm(event.diameter_mm),
            part_name: event.part_name.clone(),
        }
    }

    pub(super) fn cells(&self) -> Vec<Cell> {
        let Self { event, first_frame, alarm_frame, last_frame, x, y, duration_ms, area, score, .. } = *self;
        let Self { cooling_time_ms, id, layer, plate_x_mm, plate_y_mm, plate_z_mm, diameter_mm, .. } = *self;
        let in_video = row![
            event,
            first_frame,
            alarm_frame,
            last_frame,
            x,
            y,
            duration_ms,
            area,
            score,
            cooling_time_ms
        ];
        let on_plate =
            row![id, layer, plate_x_mm, plate_y_mm, plate_z_mm, diameter_mm, self.part_name.as_deref()];
        in_video.into_iter().chain(on_plate).collect()
    }

    /// Its position in words, as far as it is known.
    pub(super) fn describe_position(&self) -> String {
        let layer = self.layer.map(|layer| format!("layer {layer}"));
        let plate = self.plate_x_mm.zip(self.plate_y_mm).map(|(x, y)| format!("({x:.1}, {y:.1}) mm"));
        let pixel = Some(format!("x = {:.1}, y = {:.1}", self.x, self.y));
        [pixel, layer, plate, self.part_name.clone()].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// What [`detect`](super::detect()) found: the [`Findings`], with the job's inputs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DetectSummary {
    /// Anomalous if there is a hot-spot; otherwise normal only if the coverage has no gap.
    pub verdict: Verdict,
    /// The coverage, in frames.
    pub coverage: Coverage,
    /// The method's name.
    pub method: String,
    /// The frame rate that was used.
    pub fps: f64,
    /// The number of frames in the video.
    pub frames: usize,
    /// The number that were assessed.
    pub assessed: u64,
    /// The number that were not, including missing ones, for each reason.
    pub not_assessed: BTreeMap<UnassessedReason, u64>,
    /// The number of hot-spots.
    pub events: usize,
    /// The hot-spots.
    pub hot_spots: Vec<EventRow>,
    /// The score against the defect zones, if any were given.
    pub zones: Option<ZoneScore>,
    /// The numbers of the layers that were seen, where they are known.
    pub layers: Vec<u32>,
    /// What the plate coordinates refer to.
    pub plate_frame: PlateFrame,
    /// The verdict on each part in view.
    pub part_verdicts: Vec<PartVerdict>,
    /// The largest size of a pixel on the plate.
    pub resolution_mm: Option<f64>,
    /// The thickness of a layer.
    pub layer_thickness_mm: Option<f64>,
    /// The calibration, with its residuals.
    pub calibration_fit: Option<CalibrationFit>,
    /// The absolute paths of the build files.
    pub nominal_files: Vec<PathBuf>,
    /// The absolute paths of the files of supports.
    pub support_files: Vec<PathBuf>,
    /// Remarks for the user, a sentence each.
    pub notes: Vec<String>,
}

impl DetectSummary {
    pub(super) fn new(
        options: &DetectOptions,
        video: &Source,
        findings: &Findings,
        zones: Option<ZoneScore>,
        calibration_fit: Option<CalibrationFit>,
    ) -> Self {
        let to_absolute = |paths: &[PathBuf]| paths.iter().flat_map(std::path::absolute).collect();
        Self {
            verdict: findings.verdict,
            coverage: findings.coverage,
            method: options.method.to_string(),
            fps: findings.fps,
            frames: video.info().len,
            assessed: findings.coverage.assessed_count(),
            not_assessed: findings.coverage.unassessed().collect(),
            events: findings.events.len(),
            hot_spots: findings.events.iter().map(EventRow::new).collect(),
            zones,
            layers: findings.layers.iter().copied().collect(),
            plate_frame: findings.plate_frame.clone(),
            part_verdicts: findings.part_verdicts.clone(),
            resolution_mm: findings.resolution_mm,
            layer_thickness_mm: findings.layer_thickness_mm,
            calibration_fit,
            nominal_files: to_absolute(&options.plate.nominal),
            support_files: to_absolute(&options.plate.supports),
            notes: [video.notes(), &findings.notes].concat(),
        }
    }

    pub(super) fn headline(&self) -> String {
        let assessed = format_count(self.assessed as usize, "assessed frame");
        match self.verdict {
            Verdict::Anomalous => format!("{} in {assessed}", format_count(self.events, "hot-spot")),
            Verdict::Normal => format!("No hot-spot in {assessed}"),
            Verdict::NotAssessed => format!(
                "No verdict: {} could not be assessed, and there is no hot-spot in {assessed}",
                format_count(self.coverage.gap_count() as usize, "frame")
            ),
        }
    }

    /// A phrase for each reason that is a gap, or for each that is not.
    pub(super) fn describe_unassessed(&self, is_gap: bool) -> impl Iterator<Item = String> {
        let reasons = self.coverage.unassessed().filter(move |(reason, _)| reason.is_gap() == is_gap);
        reasons.map(|(reason, count)| format!("{}: {reason}", format_count(count as usize, "frame")))
    }
}

impl fmt::Display for DetectSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        for event in self.hot_spots.iter().take(MAX_PRINTED_EVENTS) {
            let (EventRow { alarm_frame, first_frame, last_frame, area, .. }, position) =
                (event, event.describe_position());
            writeln!(
                f,
                "  alarm at frame {alarm_frame}: {position}, {area} pixels, frames {first_frame} to {last_frame}"
            )?;
        }
        if self.events > MAX_PRINTED_EVENTS {
            writeln!(f, "  and {} more in events.csv", self.events - MAX_PRINTED_EVENTS)?;
        }
        if let Some(ZoneScore { first_signal, inside, outside, .. }) = self.zones {
            let first = first_signal.map_or(String::new(), |frame| format!(", the first at frame {frame}"));
            writeln!(f, "Inside the zones: {inside}{first}. Outside: {outside}")?;
        }
        if let Some((first, last)) = self.layers.first().zip(self.layers.last()) {
            writeln!(f, "Layers {first} to {last}")?;
        }
        if let Some(fit) = &self.calibration_fit {
            let rejected = format_count(fit.outliers.len(), "point");
            writeln!(f, "Calibration: residual {:.3} mm, {rejected} rejected", fit.rms_mm)?;
        }
        let mut unassessed = self.describe_unassessed(true).chain(self.describe_unassessed(false));
        unassessed.try_for_each(|phrase| writeln!(f, "Not assessed: {phrase}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}
