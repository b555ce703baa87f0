//! `ct pores`.

use super::scan::{HEADINGS, OpenedScan};
use super::summary::{describe_gaps, describe_processing, format_headline, format_percentage, write_remarks};
use super::{ScanOptions, charts, pictures};
use crate::output::OutputDirectory;
use meltwatch_core::{Coverage, ErrorKind, Frames, Progress, Result, Verdict};
use meltwatch_ct::{Pores, ScanStatistics};
use meltwatch_report::{HtmlTable, Page, Scene, format_count, row};
use serde::Serialize;
use std::fmt;
use std::path::PathBuf;

/// The options of [`pores`].
#[derive(Clone, Debug, Default)]
pub struct PoresOptions {
    /// The scan, and how its pores are found.
    pub scan: ScanOptions,
    /// The directory for the results.
    pub output_directory: PathBuf,
}

/// The result of [`pores`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PoresSummary {
    /// `Anomalous` if there is any pore.
    pub verdict: Verdict,
    /// The coverage, in slices.
    pub coverage: Coverage,
    /// The figures of the scan.
    #[serde(flatten)]
    pub scan: ScanStatistics,
    /// What the figures do not cover.
    pub not_assessed: Vec<String>,
    /// Remarks on the input and its processing.
    pub notes: Vec<String>,
}

impl fmt::Display for PoresSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let classes: Vec<_> =
            self.scan.classes.iter().map(|(class, count)| format!("{count} {class}")).collect();
        write!(f, "{}\nClasses: {}", format_headline(&self.scan), classes.join(", "))?;
        write!(f, "\n{} cut by the scan's border", self.scan.pores_cut)?;
        write_remarks(f, &self.not_assessed, &self.notes)
    }
}

/// Finds and measures the pores in a scan. Writes `pores.csv`, `cavities.csv`, `porosity.csv`, `scene.ply`,
/// `report.html` and `summary.json`.
pub fn pores(options: &PoresOptions, progress: &Progress) -> Result<PoresSummary> {
    let scan = options.scan.open()?;
    let output = OutputDirectory::create(&options.output_directory, "ct-pores", scan.files())?;
    let (params, volume) =
        (scan.params.clone().progress(progress), scan.volume.as_ref().map(|volume| volume as &dyn Frames));
    let result = match (&scan.mask, volume) {
        (Some(mask), volume) => params.measure_mask(mask, volume),
        (None, volume) => params.find(volume.expect("there is a scan or a mask")),
    };
    let pores = result.map_err(|error| {
        if error.kind() == ErrorKind::InvalidParameter { error } else { error.in_file(&options.scan.volume) }
    })?;
    let statistics = pores.statistics();
    let summary = PoresSummary {
        verdict: pores.verdict(),
        coverage: pores.coverage(),
        not_assessed: describe_gaps(&statistics),
        notes: scan.notes().cloned().chain(describe_processing(&statistics)).collect(),
        scan: statistics,
    };

    let scene = pictures::draw_scan_scene(&pores);
    let (written, page) = rayon::join(
        || {
            write_tables(&output, &scan, &pores)
                .and_then(|()| output.write_with("scene.ply", |file| scene.write_ply(file)))
        },
        || build_page(options, &scan, &pores, &summary, scene.clone()),
    );
    written.and_then(|()| progress.check_cancelled())?;
    output.finish(&summary, &page)?;
    Ok(summary)
}

fn write_tables(output: &OutputDirectory, scan: &OpenedScan, pores: &Pores) -> Result<()> {
    let mut table = output.csv("pores.csv", HEADINGS.into_iter().chain(["id"]))?;
    pores
        .iter()
        .enumerate()
        .try_for_each(|(index, pore)| table.row(scan.to_cells(index, pore).chain(row![index + 1])))?;
    table.finish()?;
    write_cavities(output, pores)?;
    let mut table =
        output.csv("porosity.csv", ["slice", "z_mm", "material_voxels", "pore_voxels", "porosity"])?;
    for (z, slice) in (pores.first_slice()..).zip(pores.slices()) {
        table.row(row![
            z,
            z as f64 * pores.grid().cell_size()[2],
            slice.material,
            slice.pores,
            slice.porosity()
        ])?;
    }
    table.finish()
}

pub(super) fn write_cavities(output: &OutputDirectory, pores: &Pores) -> Result<()> {
    let mut table = output.csv(
        "cavities.csv",
        ["cavity", "x_mm", "y_mm", "z_mm", "largest_diameter_mm", "volume_mm3", "wall"],
    )?;
    for (index, cavity) in pores.designed_cavities().iter().enumerate() {
        let [x, y, z] = cavity.centre.mm;
        table.row(row![
            index + 1,
            x,
            y,
            z,
            cavity.largest_diameter,
            cavity.volume,
            cavity.wall.to_string()
        ])?;
    }
    table.finish()
}

fn build_page(
    options: &PoresOptions,
    scan: &OpenedScan,
    pores: &Pores,
    summary: &PoresSummary,
    scene: Scene,
) -> Page {
    let (mut page, statistics) = (Page::new("CT pores", options.scan.volume.display()), &summary.scan);
    page.verdict(summary.verdict, format_headline(statistics));
    for gap in &summary.not_assessed {
        page.not_assessed(gap);
    }
    page.figure("Closed porosity", format_percentage(statistics.porosity))
        .figure("Open porosity", format_percentage(statistics.open_porosity))
        .figure("Pores", statistics.pores + statistics.pores_open)
        .figure("Largest extent (mm)", statistics.largest_extent_mm)
        .figure("Largest √area (mm)", statistics.largest_sqrt_area_mm)
        .figure("Part (mm³)", statistics.part_volume_mm3);
    for note in &summary.notes {
        page.text(note);
    }
    if statistics.voxels[2] > 1 {
        page.section("In three dimensions").text("Each pore is drawn as a sphere of its volume.").add(scene);
    }
    page.section("Slices")
        .text("Check that the threshold follows the walls. Slices through the largest pores are flagged.");
    page.add(pictures::draw_slices(pores));
    page.section("Sizes and shapes").grid([charts::plot_sizes(pores), charts::plot_shapes(pores)]);
    page.add(charts::plot_porosity_by_height(pores).wide());
    page.section("Pores").text(format!(
        "{} rejected as noise or as too small.",
        format_count(statistics.specks as usize, "dark spot")
    ));
    // The physical coordinates are left to the CSV file.
    let column_count = HEADINGS.len() - 3;
    let mut table = HtmlTable::new(HEADINGS[..column_count].iter().map(|heading| heading.replace('_', " ")));
    for (index, pore) in pores.iter().enumerate() {
        table.row(scan.to_cells(index, pore).take(column_count));
    }
    page.add(table);
    options.scan.add_settings(&mut page, pores);
    page
}
