//! The tables, and the findings for ParaView.

use super::AssessSummary;
use crate::output::OutputDirectory;
use meltwatch_assessment::{Finding, PartAssessment, Sensor};
use meltwatch_core::Result;
use meltwatch_report::row;
use std::io::Write;

pub(super) fn write_exports(summary: &AssessSummary, output: &OutputDirectory) -> Result<()> {
    let vtk = || output.write_with("findings.vtk", |file| write_vtk(&summary.findings, file));
    let (findings, vtk) = rayon::join(|| write_findings(summary, output), vtk);
    findings.and(vtk).and(write_parts(&summary.parts, output))
}

/// The fraction of a part that `sensor` assessed, if it should have observed the part.
pub(super) fn get_coverage(part: &PartAssessment, sensor: Sensor) -> Option<f64> {
    part.sensors.iter().find(|coverage| coverage.sensor == sensor)?.coverage.fraction()
}

fn write_findings(summary: &AssessSummary, output: &OutputDirectory) -> Result<()> {
    let headings = "id,part_name,plate_x_mm,plate_y_mm,plate_z_mm,first_layer,last_layer,size_mm,sensors,\
        exceeds_limits,chance_probability,sources,other_parts";
    let mut table = output.csv("findings.csv", headings.split(','))?;
    for finding in &summary.findings {
        let ([x, y, z], [first, last]) =
            (finding.position_mm, [0, 1].map(|end| finding.layers.map(|layers| layers[end])));
        let Finding { id, size_mm, exceeds_limits, chance_probability, .. } = *finding;
        let (sensors, sources) = (finding.sensor_names(), summary.format_sources(finding));
        let other_parts = finding.part_names.get(1..).unwrap_or_default().join("; ");
        table.row(row![
            id,
            finding.part_name(),
            x,
            y,
            z,
            first,
            last,
            size_mm,
            sensors,
            exceeds_limits,
            chance_probability,
            sources,
            other_parts
        ])?;
    }
    table.finish()
}

fn write_parts(parts: &[PartAssessment], output: &OutputDirectory) -> Result<()> {
    let headings = "part_name,verdict,reason,findings,video_coverage,layers_coverage,ct_coverage,porosity";
    let mut table = output.csv("parts.csv", headings.split(','))?;
    for part in parts {
        let [video, layers, ct] = Sensor::ALL.map(|sensor| get_coverage(part, sensor));
        table.row(row![
            &part.part_name,
            part.verdict.as_str(),
            &part.reason,
            part.finding_count,
            video,
            layers,
            ct,
            part.porosity
        ])?;
    }
    table.finish()
}

/// Legacy binary VTK polygonal data: one vertex for each finding that has a position.
fn write_vtk(findings: &[Finding], file: &mut dyn Write) -> Result<()> {
    let located: Vec<_> =
        findings.iter().filter(|finding| finding.position_mm.iter().all(Option::is_some)).collect();
    let count = located.len();
    let mut write_array = |header: String, words: &mut dyn Iterator<Item = [u8; 4]>| {
        writeln!(file, "{header}")?;
        file.write_all(&words.flatten().chain(*b"\n").collect::<Vec<_>>())
    };
    let encode_float = |value: Option<f64>| (value.unwrap_or_default() as f32).to_be_bytes();
    let header = format!(
        "# vtk DataFile Version 3.0\nmeltwatch findings, in plate millimetres\nBINARY\nDATASET POLYDATA\nPOINTS {count} float"
    );
    write_array(header, &mut located.iter().flat_map(|finding| finding.position_mm.map(encode_float)))?;
    write_array(
        format!("VERTICES {count} {}", 2 * count),
        &mut (0..count as u32).flat_map(|index| [1, index]).map(u32::to_be_bytes),
    )?;
    let header = format!("POINT_DATA {count}\nFIELD findings 7\nsize_mm 1 {count} float");
    write_array(header, &mut located.iter().map(|finding| encode_float(finding.size_mm)))?;
    let mut write_integers = |name: &str, get_value: &dyn Fn(&Finding) -> u32| {
        write_array(
            format!("{name} 1 {count} int"),
            &mut located.iter().map(|finding| get_value(finding).to_be_bytes()),
        )
    };
    write_integers("id", &|finding| finding.id as u32)?;
    write_integers("sensor_count", &|finding| finding.sensors().count() as u32)?;
    write_integers("exceeds_limits", &|finding| finding.exceeds_limits.into())?;
    for sensor in Sensor::ALL {
        write_integers(sensor.as_str(), &|finding| finding.sensors().any(|other| other == sensor).into())?;
    }
    Ok(())
}
