//! What `summary.json` holds, and the lines that the command prints.

use super::SegmentOptions;
use super::inputs::{Inputs, Setup};
use meltwatch_core::{
    Calibration, Coverage, Error, PartVerdict, PlateFrame, Result, UnassessedReason, Verdict,
};
use meltwatch_layers::monitor::{BuildResults, Departure, Indication, LayerReport, Monitor};
use meltwatch_registration::calibration::CalibrationFit;
use meltwatch_report::format_count;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

/// The most entries of each list. The tables hold them all.
const MAX_LISTED: usize = 100;
/// The most entries of each list that are printed.
const MAX_PRINTED: usize = 5;

/// What is known of a build.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SegmentSummary {
    /// As [`BuildResults::verdict`].
    pub verdict: Verdict,
    /// False while a watch is running, and after it was interrupted.
    pub finished: bool,
    /// The coverage in layers.
    pub coverage: Coverage,
    /// The number of layer images.
    pub layers: usize,
    /// How many of them were not assessed at all.
    pub layers_not_assessed: usize,
    /// How many of those could not be read.
    pub layers_unreadable: u64,
    /// The number of layers that the numbering skips.
    pub layers_missing: u64,
    /// The number of parts.
    pub parts: u32,
    /// The number of parts with an indication or a departure.
    pub parts_affected: usize,
    /// The number of indications, channels aside.
    pub indications: usize,
    /// The number of holes that may be designed.
    pub channels: usize,
    /// How often a level departed from its history.
    pub departures: usize,
    /// The first 100 gaps in the coverage, a phrase each.
    pub not_assessed: Vec<String>,
    /// Remarks on how the files were read, a sentence each.
    pub notes: Vec<String>,
    /// The side of a pixel in millimetres.
    pub pixel_size: Option<f64>,
    /// The thickness of a layer in millimetres, unless each layer's name gave its height.
    pub layer_height: Option<f64>,
    /// As [`BuildResults::resolution_mm`].
    pub resolution_mm: Option<f64>,
    /// As [`BuildResults::layer_thickness_mm`].
    pub layer_thickness_mm: Option<f64>,
    /// As [`BuildResults::layers_fingerprint`].
    pub layers_fingerprint: Option<String>,
    /// What the plate coordinates refer to.
    pub plate_frame: PlateFrame,
    /// The map from pixels to the plate.
    pub calibration: Option<Calibration>,
    /// The fit to the calibration table.
    pub calibration_fit: Option<CalibrationFit>,
    /// As [`BuildResults::alignment_residual_mm`].
    pub alignment_residual_mm: Option<f64>,
    /// As [`BuildResults::nominal_mask_offset`].
    pub nominal_mask_offset: Option<[f64; 2]>,
    /// The absolute paths of the build files.
    pub nominal_files: Vec<PathBuf>,
    /// The absolute paths of the build files that were given as supports.
    pub support_files: Vec<PathBuf>,
    /// The model file's checksum.
    pub model_checksum: Option<String>,
    /// The name of each class of anomaly.
    pub classes: BTreeMap<u8, String>,
    /// The verdict on each part.
    pub part_verdicts: Vec<PartVerdict>,
    /// The 100 most severe indications, in descending order.
    #[serde(rename = "worst")]
    pub top_indications: Vec<Indication>,
    /// The first 100 departures.
    pub first_departures: Vec<Departure>,
    #[serde(skip)]
    pub(super) first_unreadable: Option<String>,
}

/// The gaps in a build's coverage. Consecutive layers with the same cause are one entry.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct GapList {
    /// The first layer, the last layer and the cause.
    entries: Vec<(u64, u64, String)>,
    failed_layer_count: usize,
    first_unreadable: Option<String>,
}

impl GapList {
    pub fn add_layer(&mut self, report: &LayerReport) {
        if let Some(gap) = &report.gap {
            self.add(*gap.start(), *gap.end(), "missing".into());
        }
        match &report.failure {
            Some(failure) if failure.reason.is_gap() => {
                self.failed_layer_count += 1;
                if failure.reason == UnassessedReason::Unreadable {
                    self.first_unreadable.get_or_insert_with(|| failure.message.clone());
                }
                self.add(report.number, report.number, failure.message.clone());
            }
            _ => report
                .coverage
                .gaps()
                .for_each(|(reason, _)| self.add(report.number, report.number, describe_gap(reason))),
        }
    }

    fn add(&mut self, first: u64, last: u64, cause: String) {
        let is_full = self.entries.len() == MAX_LISTED;
        match self.entries.iter_mut().rfind(|(_, end, other)| end + 1 == first && *other == cause) {
            Some((_, end, _)) => *end = last,
            None if is_full => {}
            None => self.entries.push((first, last, cause)),
        }
    }
}

fn describe_gap(reason: UnassessedReason) -> String {
    match reason {
        UnassessedReason::PossiblyDesigned => {
            "material is absent, by design or not; build files in `nominal` would decide".into()
        }
        UnassessedReason::Unresolved => "some features are too thin to search".into(),
        UnassessedReason::Obscured => "much of the layer is dark, as with a blocked view".into(),
        UnassessedReason::NotFinite => "some pixels are not finite".into(),
        _ => format!("some pixels are {reason}"),
    }
}

pub(super) fn format_layer_range(first: u64, last: u64) -> String {
    if first == last { format!("layer {first}") } else { format!("layers {first} to {last}") }
}

/// A part's name, or else its number.
pub(super) fn format_part(part: Option<u32>, name: Option<&String>) -> Option<String> {
    name.cloned().or(part.map(|number| format!("part {number}")))
}

impl SegmentSummary {
    pub(super) fn new(
        options: &SegmentOptions,
        setup: &Setup,
        inputs: &Inputs,
        monitor: &Monitor,
        results: BuildResults,
        gaps: &GapList,
    ) -> Self {
        let (layers, mut notes) = (inputs.channels.first(), inputs.channels.first().notes().to_vec());
        if !layers.is_numbered() && layers.len() > 1 {
            notes.push("The names hold no running number, so each image is assessed by itself.".into());
        }
        let to_absolute = |paths: &[PathBuf]| {
            let paths = paths.iter().filter(|_| setup.plate.geometry.is_some());
            paths.map(|path| path.canonicalize().unwrap_or_else(|_| path.clone())).collect()
        };
        let format_gap = |(first, last, cause): &(u64, u64, String)| {
            format!("{}: {cause}", format_layer_range(*first, *last))
        };
        Self {
            verdict: results.verdict,
            finished: true,
            coverage: results.coverage,
            layers: results.layer_count,
            layers_not_assessed: gaps.failed_layer_count,
            layers_unreadable: results.coverage.count(UnassessedReason::Unreadable),
            layers_missing: results.coverage.count(UnassessedReason::Missing),
            parts: results.part_count as u32,
            parts_affected: results.affected_part_count,
            indications: results.indication_count,
            channels: results.channel_count,
            departures: results.departure_count,
            not_assessed: gaps.entries.iter().map(format_gap).collect(),
            notes,
            pixel_size: options.pixel_size.or(inputs.pixel_size()),
            layer_height: options.layer_height.or(layers.layer_height()),
            resolution_mm: results.resolution_mm,
            layer_thickness_mm: results.layer_thickness_mm,
            layers_fingerprint: results.layers_fingerprint,
            plate_frame: results.plate_frame,
            calibration: results.calibration,
            calibration_fit: setup.plate.calibration_fit.clone(),
            alignment_residual_mm: results.alignment_residual_mm,
            nominal_mask_offset: results.nominal_mask_offset,
            nominal_files: to_absolute(&options.plate.nominal),
            support_files: to_absolute(&options.plate.supports),
            model_checksum: setup.model_checksum.clone(),
            classes: monitor.inspector().classes().iter().cloned().collect(),
            part_verdicts: results.part_verdicts,
            top_indications: results
                .indications
                .into_iter()
                .filter(|indication| !indication.channel)
                .take(MAX_LISTED)
                .collect(),
            first_departures: results.departures.into_iter().take(MAX_LISTED).collect(),
            first_unreadable: gaps.first_unreadable.clone(),
        }
    }

    /// Fails, naming the first, if any layer could not be read. The command then exits with 1.
    pub fn ensure_all_read(&self) -> Result<()> {
        let count = format_count(self.layers_unreadable as usize, "layer");
        self.first_unreadable
            .as_ref()
            .map_or(Ok(()), |first| Err(Error::corrupt_data(format!("{count} not assessed: {first}"))))
    }

    /// The result in one sentence.
    pub fn headline(&self) -> String {
        let assessed_count = self.layers - self.layers_not_assessed;
        if assessed_count == 0 {
            return "No layer could be assessed".into();
        }
        let mut findings = match self.indications {
            0 => "No indications".into(),
            count => format_count(count, "indication"),
        };
        if self.departures > 0 {
            findings += &format!(" and {} from the usual level", format_count(self.departures, "departure"));
        }
        let affected =
            if self.parts_affected > 0 { format!("{} of ", self.parts_affected) } else { String::new() };
        let (parts, layers) =
            (format_count(self.parts as usize, "part"), format_count(assessed_count, "layer"));
        let caveat = if self.coverage.is_complete() { "" } else { ", but not all was assessed" };
        format!("{findings} in {affected}{parts}, over {layers}{caveat}")
    }

    /// How the images were mapped to the plate, a sentence each.
    pub(super) fn describe_alignment(&self) -> impl Iterator<Item = String> {
        let table = self.calibration_fit.as_ref().map(|fit| {
            format!(
                "Calibrated with a residual of {:.3} mm; {} rejected.",
                fit.rms_mm,
                format_count(fit.outliers.len(), "point")
            )
        });
        let unaided = self
            .alignment_residual_mm
            .map(|mm| format!("Aligned with the build files, with a residual of {mm:.3} mm."));
        let masks = self
            .nominal_mask_offset
            .map(|[x, y]| format!("The nominal masks were off by ({x:.1}, {y:.1}) pixels, and were moved."));
        [table, unaided, masks].into_iter().flatten()
    }
}

impl fmt::Display for SegmentSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        for indication in self.top_indications.iter().take(MAX_PRINTED) {
            let Indication { class_name, x, y, pixels, .. } = indication;
            let part =
                format_part(indication.part, indication.part_name.as_ref()).unwrap_or("no part".into());
            let layers = format_layer_range(indication.first_layer, indication.last_layer);
            write!(f, "  {class_name} in {part}, {layers}, at x {x:.0}, y {y:.0}: {pixels} pixels")?;
            indication.contrast.map_or(Ok(()), |contrast| write!(f, ", {:+.0}%", 100.0 * contrast))?;
            writeln!(f)?;
        }
        for departure in self.first_departures.iter().take(MAX_PRINTED) {
            let part = format_part(departure.part, departure.part_name.as_ref());
            let (subject, kind) = (
                part.unwrap_or("all parts (camera or laser)".into()),
                if departure.drift { "drift" } else { "departure" },
            );
            let layers = format_layer_range(departure.layer, departure.last_layer);
            writeln!(f, "  {kind} of {subject}, {layers}: {:+.0}%", 100.0 * departure.level_change)?;
        }
        if self.channels > 0 {
            writeln!(
                f,
                "Possibly designed, and so not assessed: {}",
                format_count(self.channels, "channel")
            )?;
        }
        self.not_assessed.iter().take(MAX_PRINTED).try_for_each(|gap| writeln!(f, "Not assessed: {gap}"))?;
        if self.not_assessed.len() > MAX_PRINTED {
            writeln!(f, "More was not assessed: see layers.csv")?;
        }
        self.describe_alignment().chain(self.notes.iter().cloned()).try_for_each(|note| writeln!(f, "{note}"))
    }
}
