//! The pictures that each sensor's job saved of a finding.

use super::AssessSummary;
use meltwatch_assessment::{DetectionRef, Finding, Sensor};
use meltwatch_report::{Block, Page, format_count};

const MAX_FINDINGS: usize = 200;
/// The bytes of PNG files; base 64 adds a third.
const BYTE_BUDGET: u64 = 6_000_000;

pub(super) fn add_evidence(page: &mut Page, summary: &AssessSummary) {
    page.section("Evidence");
    let (mut remaining_bytes, mut shown_count) = (BYTE_BUDGET, 0);
    for finding in summary.findings.iter().take(MAX_FINDINGS) {
        let mut read_picture = |source: &DetectionRef| {
            let input = &summary.inputs[source.result_index];
            let path = input.directory.join(format!("evidence/{}.png", source.id));
            remaining_bytes = remaining_bytes.checked_sub(path.metadata().ok()?.len())?;
            let subject = match source.sensor {
                Sensor::Video => "Video frames of event",
                Sensor::Layers => "Layer crop of indication",
                Sensor::Ct => "CT slice through pore",
            };
            Some(Block::from_png(
                &std::fs::read(path).ok()?,
                format!("{subject} {}:{}", input.name, source.id),
            ))
        };
        let by_sensor = finding.sources.chunk_by(|a, b| a.sensor == b.sensor);
        let pictures: Vec<_> =
            by_sensor.filter_map(|sources| sources.iter().find_map(&mut read_picture)).collect();
        if !pictures.is_empty() {
            page.subheading(describe_finding(finding)).columns(pictures);
            shown_count += 1;
        }
    }
    if shown_count < summary.finding_count || shown_count == 0 {
        page.text(format!(
            "Pictures are shown for {shown_count} of {}.",
            format_count(summary.finding_count, "finding")
        ));
    }
}

fn describe_finding(finding: &Finding) -> String {
    let mut text = format!("Finding {}: {}", finding.id, finding.sensor_names());
    text.extend(finding.part_name().map(|name| format!(" in {name}")));
    text.extend(finding.layers.map(|[first, last]| {
        if first == last { format!(", layer {first}") } else { format!(", layers {first} to {last}") }
    }));
    if let [Some(x), Some(y), Some(z)] = finding.position_mm {
        text += &format!(", at ({x:.2}, {y:.2}, {z:.2}) mm");
    }
    text
}
