//! The report of `detect`.

use super::summary::{DetectSummary, EventRow};
use super::{DetectOptions, pictures};
use crate::plate::PlateInputs;
use meltwatch_core::{Frames, Result};
use meltwatch_hotspots::Findings;
use meltwatch_report::{Cell, HtmlTable, Page, row};

/// The most events whose frames are shown.
const MAX_SHOWN_EVENTS: usize = 8;

pub(super) fn create_page(
    options: &DetectOptions,
    video: &dyn Frames,
    findings: &Findings,
    plate: &PlateInputs,
    summary: &DetectSummary,
) -> Result<Page> {
    let (events, info) = (&findings.events, video.info());
    let mut page = Page::new("Hot-spots", options.video.display());
    page.verdict(summary.verdict, summary.headline());
    summary.describe_unassessed(true).for_each(|phrase| _ = page.not_assessed(phrase));
    page.figure("Hot-spots", summary.events)
        .figure("First alarm, frame", events.first().map(|event| event.alarm_frame));
    page.figure("Frames", summary.frames).figure("Seconds", summary.frames as f64 / summary.fps);
    if let Some(zones) = summary.zones {
        page.figure("First signal in a zone", zones.first_signal).figure("Outside the zones", zones.outside);
    }

    page.section("When and where");
    summary.notes.iter().for_each(|note| _ = page.text(note));
    page.add(pictures::draw_timeline(video, findings));
    if let Some(map) = pictures::draw_map(findings, plate)? {
        page.add(map.captioned("Where the lasers scanned: the brighter, the longer"));
    }
    if !summary.part_verdicts.is_empty() {
        let mut table = HtmlTable::new(["part", "verdict", "hot-spots"]);
        for part in &summary.part_verdicts {
            table.row(row![&part.part_name, part.verdict.as_str(), part.finding_count]);
        }
        page.add(table);
    }
    if !events.is_empty() {
        page.add(create_event_table(&summary.hot_spots));
        add_clips(&mut page, findings, summary);
    }
    if events.iter().any(|event| !event.curve.values().is_empty()) {
        page.section("Curves").add(pictures::draw_event_curves(events, summary.fps));
    }

    page.setting("method", &summary.method).setting("frame rate", summary.fps);
    page.setting("hits for an alarm", options.hits.unwrap_or(1));
    page.setting("frame", format!("{} x {}, {} bits", info.dim.1, info.dim.0, info.bit_depth));
    page.settings(&serde_json::json!({
        "background": findings.intensity_range.map(|range| range.background.round()),
        "white": findings.intensity_range.map(|range| range.white.round()),
        "threshold": options.threshold,
        "region of interest": options.roi.map(|[x, y, width, height]| format!("{width} x {height} at ({x}, {y})")),
        "minimum cooling time, s": options.min_cooling_time,
        "recursive": options.recursive.then_some(true),
        "scan log": options.scan_log.as_ref().map(|path| path.to_string_lossy()),
        "clock offset": options.scan_log.as_ref().map(|_| options.clock_offset),
        "zones": options.zones.as_ref().map(|path| path.to_string_lossy()),
        "calibration residual, mm": summary.calibration_fit.as_ref().map(|fit| fit.rms_mm),
    }));
    if let Some(path) = &options.model {
        page.model(path.display(), meltwatch_io::model_checksum(path)?);
    }
    Ok(page)
}

/// The columns of `events.csv`, without the repeated id and those that are empty in every row.
fn create_event_table(events: &[EventRow]) -> HtmlTable {
    let rows: Vec<_> = events.iter().map(EventRow::cells).collect();
    let empty = Cell::from(None::<f64>);
    let is_shown =
        |&column: &usize| EventRow::HEADINGS[column] != "id" && rows.iter().any(|row| row[column] != empty);
    let columns: Vec<_> = (0..EventRow::HEADINGS.len()).filter(is_shown).collect();
    let mut table =
        HtmlTable::new(columns.iter().map(|&column| EventRow::HEADINGS[column].replace('_', " ")));
    rows.iter().for_each(|row| _ = table.row(columns.iter().map(|&column| row[column].clone())));
    table
}

fn add_clips(page: &mut Page, findings: &Findings, summary: &DetectSummary) {
    let clips = findings.footage.iter().flat_map(|footage| &footage.clips);
    let mut shown: Vec<_> =
        clips.map(|clip| (clip, &summary.hot_spots[clip.event_id as usize - 1])).collect();
    shown.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
    shown.truncate(MAX_SHOWN_EVENTS);
    page.section("Frames around each alarm").text(format!(
        "The {} highest scores of {} events. The hot-spot is ringed in red.",
        shown.len(),
        summary.events
    ));
    for (clip, event) in shown {
        let frames: Vec<_> = clip.frames.iter().map(|(id, _)| id.to_string()).collect();
        let caption = format!(
            "Event {} at {}. Frames {}; the alarm is at {}",
            event.id,
            event.describe_position(),
            frames.join(", "),
            event.alarm_frame
        );
        page.add(pictures::draw_strip(clip, findings, 800).captioned(caption));
    }
}
