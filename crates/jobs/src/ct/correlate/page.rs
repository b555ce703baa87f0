//! The report of a correlation.

use super::summary::{format_orientation, format_pod, format_rate_percentage, format_registration};
use super::{CorrelateOptions, CorrelateSummary};
use crate::ct::summary::{format_headline, format_percentage};
use crate::ct::{charts, pictures};
use meltwatch_core::Result;
use meltwatch_ct::{CorrelatedPore, Correlation, CorrelationVolumes, MatchRate, Registration};
use meltwatch_registration::{Affine, Transform};
use meltwatch_report::{Cell, HtmlTable, Page, Scene, format_count, format_number, row};
use rayon::prelude::*;

pub(super) fn build_page(
    options: &CorrelateOptions,
    summary: &CorrelateSummary,
    volumes: &CorrelationVolumes,
    pores: &[CorrelatedPore],
    scene: Option<Scene>,
) -> Result<Page> {
    let (mut page, correlation) =
        (Page::new("CT against the layers", options.scan.volume.display()), &summary.correlation);
    page.verdict(correlation.verdict, summary.format_headline());
    for gap in &summary.not_assessed {
        page.not_assessed(gap);
    }
    if let Some((pores, anomalies)) = correlation.pores_with_anomaly.zip(correlation.anomalies_with_pore) {
        page.figure("Pores with an anomaly", format_rate_percentage(pores.by_count))
            .figure("By chance", format_rate_percentage(pores.chance_by_count))
            .figure("Anomalies with a pore", format_rate_percentage(anomalies.by_count))
            .figure("a90/95 (mm)", correlation.pod.a90_95_mm);
    }
    page.figure("Pores", pores.len()).figure("Porosity", format_percentage(correlation.scan.total_porosity));
    page.text(format!("Scan: {}.", format_headline(&correlation.scan)));
    for note in &summary.notes {
        page.text(note);
    }
    if let Some(scene) = scene {
        page.section("In three dimensions").text("Each pore is drawn as a sphere of its volume.").add(scene);
        add_agreement(&mut page, correlation);
    }
    add_registration(&mut page, &correlation.registration, volumes)?;
    if correlation.ct_to_ot.is_some() {
        page.section("Pores that the monitor missed").add(tabulate_missed(pores, correlation.pixel_size_mm));
    }
    page.setting("layers", options.layers.display().to_string())
        .setting("masks", options.masks.display().to_string())
        .setting("pixel size (mm)", correlation.pixel_size_mm)
        .setting("layer height (mm)", options.layer_height)
        .setting("part", correlation.part_name.clone().or(options.part.as_ref().map(ToString::to_string)))
        .setting("landmarks", options.landmarks.as_ref().map(|path| path.display().to_string()));
    options.scan.add_settings(&mut page, &volumes.pores);
    Ok(page)
}

fn add_agreement(page: &mut Page, correlation: &Correlation) {
    page.section("Agreement").text(format!(
        "A pore and an anomaly match if they come within {} in the plane and {} in height. \
         Chance is the rate when the same pores lie at random positions in the part. {}.",
        format_count(correlation.tolerance_pixels as usize, "pixel"),
        format_count(correlation.tolerance_layers as usize, "layer"),
        format_pod(&correlation.pod),
    ));
    let mut table = HtmlTable::new([
        "",
        "assessed",
        "matched",
        "by count",
        "95% interval",
        "by chance",
        "by volume",
        "by chance",
    ]);
    let totals =
        [("All anomalies", correlation.anomalies_with_pore), ("All pores", correlation.pores_with_anomaly)];
    let totals = totals.into_iter().filter_map(|(name, rate)| Some((name.to_owned(), rate?)));
    let classes = correlation.by_size.iter().map(|class| {
        let [from, to] = [class.from_mm, class.to_mm].map(|mm| format_number((1e4 * mm).round() / 10.0));
        (format!("Pores of {from} to {to} µm"), class.rate)
    });
    for (name, rate) in totals.chain(classes) {
        let MatchRate { total, matched, by_count, chance_by_count, by_volume, chance_by_volume, .. } = rate;
        let interval =
            rate.confidence_interval.map(|[low, high]| format!("{:.0} to {:.0}%", 100.0 * low, 100.0 * high));
        let rates = [chance_by_count, by_volume, chance_by_volume]
            .map(|rate| Cell::from(format_rate_percentage(rate)));
        table.row(
            row![name, total, matched, format_rate_percentage(by_count), interval].into_iter().chain(rates),
        );
    }
    page.add(charts::plot_detection(correlation).wide()).add(table);
}

fn add_registration(
    page: &mut Page,
    registration: &Registration,
    volumes: &CorrelationVolumes,
) -> Result<()> {
    let [x, y, z] = registration.scale.map(|scale| 100.0 * (scale - 1.0));
    page.section("Registration").text(format!(
        "{}. The scan is tilted by {:.1}°, and differs in size from the layers by {x:+.2}% along x, {y:+.2}% along y and {z:+.2}% along z{}.",
        format_registration(registration),
        registration.tilt_degrees,
        if registration.z_scale_assumed { " (assumed from the other two)" } else { "" },
    ));
    if !registration.machined_surfaces.is_empty() {
        let mut table =
            HtmlTable::new(["machined face", "depth (mm)", "area (mm²)", "plate x", "plate y", "plate z"]);
        for face in &registration.machined_surfaces {
            table.row(
                row![format_orientation(face), face.depth_mm, face.area_mm2]
                    .into_iter()
                    .chain(face.centre_mm.map(Cell::from)),
            );
        }
        page.add(table);
    }
    let (grid, best) = (volumes.outline().grid(), volumes.best_transform());
    let centred = Affine::from_translation(
        [0, 1, 2].map(|axis| grid.centre().mm[axis] - volumes.pores.grid().centre().mm[axis]),
    );
    let mut centres = volumes.pores.as_slice().iter().map(|pore| best.apply(pore.centre));
    let point = centres.find(|&point| grid.cell_at(point).is_some()).unwrap_or(grid.centre());
    for (name, pose) in
        [("Before", &centred), (if registration.source.is_some() { "After" } else { "Best candidate" }, best)]
    {
        let draw = |axis: usize| {
            let caption = format!("{name}: {} = {:.2} mm", ["x", "y", "z"][axis], point.mm[axis]);
            Ok(pictures::draw_section(volumes, pose, point, axis)?.captioned(caption))
        };
        page.grid([2, 1, 0].into_par_iter().map(draw).collect::<Result<Vec<_>>>()?);
    }
    Ok(())
}

fn tabulate_missed(pores: &[CorrelatedPore], pixel_size: f64) -> HtmlTable {
    let mut table = HtmlTable::new([
        "pore",
        "diameter (mm)",
        "√area (mm)",
        "to surface (mm)",
        "class",
        "layer",
        "column",
        "row",
    ]);
    for pore in pores.iter().filter(|pore| pore.matched == Some(false)) {
        let [x, y] = [0, 1].map(|axis| pore.ot_mm.map(|mm| (mm[axis] / pixel_size).round()));
        table.row(row![
            pore.id,
            pore.diameter_mm,
            pore.sqrt_area_mm,
            pore.surface_distance_mm,
            pore.class.to_string(),
            pore.layer,
            x,
            y
        ]);
    }
    table
}
