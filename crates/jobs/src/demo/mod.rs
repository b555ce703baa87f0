//! `demo`: one simulated plate, seen by all three sensors, assessed, and scored against its truth.

mod inputs;
mod score;

pub use score::{DemoSummary, FlawScore};

use crate::assess::{AssessOptions, AssessSummary, add_overview, assess};
use crate::ct::{CorrelateOptions, ScanOptions, correlate};
use crate::hotspots::{DetectOptions, detect};
use crate::layers::{SegmentOptions, segment};
use crate::output::OutputDirectory;
use crate::plate::PlateOptions;
use inputs::{BUILD_FILE, CALIBRATION, LAYERS, LIMITS, SCAN, VIDEO};
use meltwatch_core::{Progress, Result};
use meltwatch_report::{HtmlTable, Page, row};
use meltwatch_sim::plate::{PIXEL_SIZE, Plate, VIDEO_LAYERS};
use std::path::{Path, PathBuf};

/// The options of [`demo`].
#[derive(Clone, Debug, Default)]
pub struct DemoOptions {
    /// The directory for the simulated files and the results.
    pub output_directory: PathBuf,
    /// Seeds the simulation.
    pub seed: u64,
}

/// Writes simulated files to `input`, runs each job on them into a directory of its own, and writes a page that
/// compares the assessment with the planted flaws.
pub fn demo(options: &DemoOptions, progress: &Progress) -> Result<DemoSummary> {
    // The jobs read the inputs at their final paths, so these are not staged. A rerun reproduces them.
    let output = OutputDirectory::resume(&options.output_directory, "demo", [""; 0])?;
    output.remove_where(|name| name.starts_with("input/") || name.ends_with(".model"))?;
    let plate = Plate::new(options.seed);
    inputs::write_inputs(&plate, &output, progress)?;
    let assessment = run_jobs(output.path(), plate.parts()[0].name, progress)?;
    let summary = DemoSummary::new(&plate, &assessment);

    let mut page = Page::new("Demo", "One simulated plate, seen by video, layer images and CT");
    page.verdict(assessment.verdict, assessment.headline()).setting("seed", options.seed);
    let geometry =
        PlateOptions { nominal: vec![output.path().join(BUILD_FILE)], ..Default::default() }.load()?.geometry;
    add_overview(&mut page, &assessment, geometry.as_ref())?;
    page.link(
        "Open the assessment, with each part in 3D and each finding's evidence",
        "assessment/report.html",
    );
    page.section("Against the truth").text(summary.format_score()).add(tabulate_flaws(&summary.flaws));
    page.section("The commands")
        .text("From the demo's directory, these repeat it. Adapt them to your own files.");
    for (directory, command) in list_commands(plate.parts()[0].name) {
        page.code(format!("meltwatch {command} --out {directory}"));
        page.link(format!("Open {directory}/report.html"), format!("{directory}/report.html"));
    }
    output.finish(&summary, &page)?;
    Ok(summary)
}

fn run_jobs(root: &Path, scanned_part: &str, progress: &Progress) -> Result<AssessSummary> {
    let plate = PlateOptions { nominal: vec![root.join(BUILD_FILE)], ..Default::default() };
    let [hotspots, layers, ct] = ["hotspots", "layers", "ct"].map(|name| root.join(name));
    let detect_options = DetectOptions {
        video: root.join(VIDEO),
        plate: PlateOptions { calibration: Some(root.join(CALIBRATION)), ..plate.clone() },
        first_layer: Some(*VIDEO_LAYERS.start() as u32),
        output_directory: hotspots.clone(),
        ..Default::default()
    };
    detect(&detect_options, &progress.with_prefix("hot-spots"))?;
    let segment_options = SegmentOptions {
        layers: vec![root.join(LAYERS)],
        plate: plate.clone(),
        pixel_size: Some(PIXEL_SIZE),
        output_directory: layers.clone(),
        ..Default::default()
    };
    segment(&segment_options, &progress.with_prefix("layers"))?;
    let correlate_options = CorrelateOptions {
        scan: ScanOptions { volume: root.join(SCAN), ..Default::default() },
        layers: root.join(LAYERS),
        masks: layers.clone(),
        plate,
        part: Some(scanned_part.into()),
        pixel_size: Some(PIXEL_SIZE),
        output_directory: ct.clone(),
        ..Default::default()
    };
    correlate(&correlate_options, &progress.with_prefix("CT"))?;
    let assess_options = AssessOptions {
        hotspots: vec![hotspots],
        layers: Some(layers),
        ct: vec![ct],
        limits: Some(root.join(LIMITS)),
        output_directory: root.join("assessment"),
        ..Default::default()
    };
    assess(&assess_options, &progress.with_prefix("assessment"))
}

/// The result directory and the command of each step of [`run_jobs`].
fn list_commands(scanned_part: &str) -> [(&'static str, String); 4] {
    let (plate, first_layer) = (format!("--nominal {BUILD_FILE}"), VIDEO_LAYERS.start());
    [
        (
            "hotspots",
            format!(
                "hotspots detect {VIDEO} {plate} --calibration {CALIBRATION} --first-layer {first_layer}"
            ),
        ),
        ("layers", format!("layers segment {LAYERS} {plate} --pixel-size {PIXEL_SIZE}")),
        (
            "ct",
            format!(
                "ct correlate {SCAN} --layers {LAYERS} --masks layers {plate} --part {scanned_part} --pixel-size {PIXEL_SIZE}"
            ),
        ),
        ("assessment", format!("assess --hotspots hotspots --layers layers --ct ct --limits {LIMITS}")),
    ]
}

fn tabulate_flaws(flaws: &[FlawScore]) -> HtmlTable {
    let mut table = HtmlTable::new([
        "planted in",
        "signal change, %",
        "visible to",
        "finding",
        "found by",
        "position error, mm",
    ]);
    for flaw in flaws {
        table.row(row![
            &flaw.part_name,
            100.0 * flaw.contrast,
            &flaw.visible_to,
            flaw.finding_id,
            flaw.found_by.clone(),
            flaw.error_mm
        ]);
    }
    table
}
