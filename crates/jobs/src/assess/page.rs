//! The assessment's report.

use super::exports::get_coverage;
use super::{AssessOptions, AssessSummary, evidence, views};
use meltwatch_assessment::{Sensor, SensorResult};
use meltwatch_core::{Progress, Result, Verdict};
use meltwatch_geometry::Geometry;
use meltwatch_report::{HtmlTable, Page, Scene, row};

const MAX_LISTED_PARTS: usize = 2000;

pub(super) fn build_page(
    options: &AssessOptions,
    summary: &AssessSummary,
    results: &[SensorResult],
    geometry: Option<&Geometry>,
    progress: &Progress,
) -> Result<Page> {
    let names: Vec<_> = summary.inputs.iter().map(|input| input.name.as_str()).collect();
    let mut page = Page::new("Assessment", names.join(", "));
    page.verdict(summary.verdict, summary.headline());
    let has_gap = |sensor: &meltwatch_assessment::SensorCoverage| sensor.coverage.gap_count() > 0;
    let incomplete = summary
        .parts
        .iter()
        .filter(|part| part.verdict == Verdict::NotAssessed || part.sensors.iter().any(has_gap));
    for part in incomplete.take(MAX_LISTED_PARTS) {
        page.not_assessed(format!("{}: {}", part.part_name, part.reason));
    }
    for result in results.iter().filter(|result| result.coverage.gap_count() > 0) {
        let reasons: Vec<_> = result.coverage.gaps().map(|(reason, _)| reason.label()).collect();
        page.not_assessed(format!("{} has gaps: {}", result.label, reasons.join(", ")));
    }

    add_overview(&mut page, summary, geometry)?;
    page.section("Parts in 3D").text(Scene::INSTRUCTIONS);
    page.grid(views::draw_parts(summary, results, geometry, progress)?);
    page.section("Findings").add(tabulate_findings(summary));
    if !summary.agreement.is_empty() {
        page.add(tabulate_agreement(summary));
    }
    evidence::add_evidence(&mut page, summary);
    page.section("Inputs").add(tabulate_inputs(summary));
    page.setting("limits file", options.limits.as_ref().map(|path| path.display().to_string()));
    page.settings(&serde_json::json!({"limit": summary.limits, "frame": summary.plate_frame}));
    Ok(page)
}

/// The plate from above, and the table of parts.
pub(crate) fn add_overview(
    page: &mut Page,
    summary: &AssessSummary,
    geometry: Option<&Geometry>,
) -> Result<()> {
    page.add(views::draw_plate(summary, geometry)?);
    if geometry.is_none() {
        page.text("The build files were not given or not found, so the parts' shapes are not drawn.");
    }
    page.section("Parts").add(tabulate_parts(summary));
    page.text(
        "Coverage is the percentage that a sensor assessed of what it should have observed of the part.",
    );
    Ok(())
}

fn tabulate_parts(summary: &AssessSummary) -> HtmlTable {
    let mut table =
        HtmlTable::new(["part", "verdict", "reason", "findings", "video, %", "layers, %", "CT, %"])
            .limit(MAX_LISTED_PARTS);
    for part in summary.sort_parts() {
        // Rounded down, so that a small gap does not read as 100.
        let [video, layers, ct] = Sensor::ALL
            .map(|sensor| get_coverage(part, sensor).map(|fraction| (1000.0 * fraction).floor() / 10.0));
        table.row(row![
            &part.part_name,
            part.verdict.as_str(),
            &part.reason,
            part.finding_count,
            video,
            layers,
            ct
        ]);
    }
    table
}

fn tabulate_findings(summary: &AssessSummary) -> HtmlTable {
    let headings = [
        "finding",
        "part",
        "sensors",
        "x, mm",
        "y, mm",
        "z, mm",
        "first layer",
        "last layer",
        "size, mm",
        "exceeds limits",
        "by chance",
    ];
    let mut table = HtmlTable::new(headings);
    for finding in &summary.findings {
        let ([x, y, z], [first, last]) =
            (finding.position_mm, [0, 1].map(|end| finding.layers.map(|layers| layers[end])));
        let (parts, exceeds) =
            (finding.part_names.join(", "), if finding.exceeds_limits { "yes" } else { "no" });
        table.row(row![
            finding.id,
            parts,
            finding.sensor_names(),
            x,
            y,
            z,
            first,
            last,
            finding.size_mm,
            exceeds,
            finding.chance_probability
        ]);
    }
    table
}

fn tabulate_agreement(summary: &AssessSummary) -> HtmlTable {
    let mut table =
        HtmlTable::new(["detections of", "compared with", "count", "in agreement", "expected by chance"]);
    for pair in &summary.agreement {
        table.row(row![
            pair.sensor.as_str(),
            pair.other_sensor.as_str(),
            pair.detection_count,
            pair.matched_count,
            pair.expected_by_chance
        ]);
    }
    table
}

fn tabulate_inputs(summary: &AssessSummary) -> HtmlTable {
    let mut table =
        HtmlTable::new(["result", "directory", "lateral tolerance, mm", "vertical tolerance, mm", "CRC-32"])
            .limit(10_000);
    for input in &summary.inputs {
        let checksums: Vec<_> =
            input.checksums.iter().map(|(name, checksum)| format!("{name} {checksum}")).collect();
        let tolerance = input.tolerance;
        table.row(row![
            &input.name,
            input.directory.display().to_string(),
            tolerance.lateral_mm,
            tolerance.vertical_mm,
            checksums.join(", ")
        ]);
    }
    table
}
