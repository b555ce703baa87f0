//! The report of a build.

use super::series::{PartHistory, PartSeries};
use super::summary::format_part;
use super::{SegmentOptions, SegmentSummary};
use meltwatch_io::Layer;
use meltwatch_report::{Cell, Chart, Colour, HtmlTable, Page, PlateMap, Slider, format_count, row};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The most parts that get a chart.
const MAX_CHARTS: usize = 60;

pub(super) fn create_page(
    options: &SegmentOptions,
    summary: &SegmentSummary,
    layers: &[Layer],
    plate_map: Option<PlateMap>,
    slider: Slider,
    series: &PartSeries,
) -> Page {
    let mut page = Page::new("Layers", options.layers[0].display());
    page.verdict(summary.verdict, summary.headline());
    for gap in &summary.not_assessed {
        page.not_assessed(gap.replace('`', ""));
    }
    page.figure("Layers", summary.layers)
        .figure("Parts", summary.parts)
        .figure("Parts affected", summary.parts_affected);
    page.figure("Indications", summary.indications).figure("Departures", summary.departures);
    page.figure("Channels", summary.channels);
    if let Some(plate_map) = plate_map {
        page.section("Plate").add(plate_map);
    }
    page.section("Layers").add(slider);
    for note in summary.describe_alignment().chain(summary.notes.iter().cloned()) {
        page.text(note);
    }

    let link = |number: u64| match layers.binary_search_by_key(&number, |layer| layer.number) {
        Ok(index) => Cell::slide(number, &layers[index].stem),
        Err(_) => number.into(),
    };
    if summary.indications > 0 {
        let text = "Ranked by significance; indications.csv has them all. A layer number shows that layer.";
        page.section("Indications").text(text).add(create_indication_table(summary, link));
    }
    if summary.channels > 0 {
        let channels = format_count(summary.channels, "channel");
        page.text(format!("{channels}, which did not close and may be designed: see indications.csv. Build files would decide."));
    }
    if summary.departures > 0 {
        let mut table = HtmlTable::new(["First layer", "Last layer", "Part", "Change of level, %", "Onset"]);
        for departure in &summary.first_departures {
            let part = format_part(departure.part, departure.part_name.as_ref())
                .unwrap_or("all: camera or laser".into());
            let (change, onset) =
                (100.0 * departure.level_change, if departure.drift { "drift" } else { "sudden" });
            table.row(row![link(departure.layer), link(departure.last_layer), part, change, onset]);
        }
        page.section("Departures")
            .text("Levels that are off those of the other parts and of earlier layers.")
            .add(table);
    }
    add_parts(&mut page, summary, series);

    if let Some((path, checksum)) = options.model.as_ref().zip(summary.model_checksum.as_ref()) {
        page.model(path.display(), checksum);
    } else {
        let or_default = |value: Option<f32>| value.map_or("default".into(), Cell::from);
        page.setting("model", "none").setting("contrast", or_default(options.contrast));
        page.setting("significance", or_default(options.significance));
    }
    page.setting("pixel size, mm", summary.pixel_size)
        .setting("layer height, mm", summary.layer_thickness_mm);
    let files: Vec<_> = options.plate.files().map(|path| path.display().to_string()).collect();
    page.setting(
        "build plate",
        if files.is_empty() { "parts detected in the images".into() } else { files.join(", ") },
    );
    page
}

fn create_indication_table(summary: &SegmentSummary, link: impl Fn(u64) -> Cell) -> HtmlTable {
    let in_pixels = [
        "Id",
        "Part",
        "Class",
        "First layer",
        "Last layer",
        "Largest in",
        "x",
        "y",
        "Pixels",
        "Contrast, %",
        "Severity",
    ];
    let in_mm = ["Plate x, mm", "Plate y, mm", "Plate z, mm", "Area, mm²", "Volume, mm³"];
    let column_count = in_pixels.len() + if summary.calibration.is_some() { in_mm.len() } else { 0 };
    let mut table = HtmlTable::new(in_pixels.into_iter().chain(in_mm).take(column_count));
    for indication in &summary.top_indications {
        let [first, last, largest] =
            [indication.first_layer, indication.last_layer, indication.largest_layer].map(&link);
        let id = Cell::link(indication.id, &format!("evidence/{}.png", indication.id));
        let part = indication.part_name.clone().or(indication.part.map(|number| number.to_string()));
        let parts = part.iter().chain(&indication.other_parts).cloned().collect::<Vec<_>>().join(", ");
        let class =
            format!("{}{}", indication.class_name, if indication.persistent { ", persistent" } else { "" });
        let contrast = indication.contrast.map(|contrast| (100.0 * contrast).round());
        let [x, y, severity] = [indication.x, indication.y, indication.severity].map(f64::round);
        let in_pixels =
            row![id, parts, class, first, last, largest, x, y, indication.pixels, contrast, severity];
        let position = row![indication.plate_x_mm, indication.plate_y_mm, indication.plate_z_mm];
        let size = row![indication.area_mm2, indication.volume_mm3];
        table.row(in_pixels.into_iter().chain(position).chain(size).take(column_count));
    }
    table
}

fn add_parts(page: &mut Page, summary: &SegmentSummary, series: &PartSeries) {
    let histories: BTreeMap<_, _> = series.parts.values().map(|part| (&part.name, part)).collect();
    let mut parts: Vec<_> =
        summary.part_verdicts.iter().map(|part| (part, histories.get(&part.part_name).copied())).collect();
    if parts.is_empty() {
        return;
    }
    parts.sort_by_key(|(part, history)| Reverse((part.verdict, history.map(PartHistory::priority))));
    let mut table = HtmlTable::new([
        "Part",
        "Verdict",
        "Findings",
        "Layers not assessed",
        "First layer",
        "Last layer",
        "Anomalous, % of volume",
        "Missed pixels",
    ]);
    for (part, history) in &parts {
        let gaps: Vec<_> = part.coverage.gaps().map(|(reason, count)| format!("{count} {reason}")).collect();
        let (first, last) = history.map(|history| history.layers).unzip();
        let anomalous =
            history.map(|history| 100.0 * history.anomalous_pixels as f64 / history.pixels as f64);
        let (verdict, missed) =
            (part.verdict.as_str().replace('_', " "), history.map(|history| history.missed_pixels));
        table.row(row![
            &part.part_name,
            verdict,
            part.finding_count,
            gaps.join(", "),
            first,
            last,
            anomalous,
            missed
        ]);
    }
    page.section("Parts")
        .text("The most affected come first; parts.csv has each part in each layer.")
        .add(table);
    let charted =
        parts.iter().filter_map(|(_, history)| *history).filter(|part| part.layers.1 > part.layers.0);
    page.grid(charted.take(MAX_CHARTS).map(create_chart));
}

fn create_chart(part: &PartHistory) -> Chart {
    let chart = Chart::new(format!("Part {}", part.name)).x("layer").y("%");
    let chart = chart.line("change of level", part.level_change.points.iter().copied(), Colour::BLUE);
    chart.line("anomalous area", part.anomalous.points.iter().copied(), Colour::RED)
}
