//! The pictures of a build: layer overlays, evidence for each indication, and the plate.

use super::inputs::Inputs;
use super::series::PartSeries;
use crate::output::OutputDirectory;
use meltwatch_core::{Image, Result, Verdict, with_pixels};
use meltwatch_geometry::Geometry;
use meltwatch_layers::monitor::{BuildResults, Indication, Inspector, LayerReport};
use meltwatch_report::{Colour, Picture, PlateMap, Window};
use ndarray::{Array2, s};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// An evidence picture shows this many pixels around its indication, and is at most this wide and high.
const EVIDENCE_MARGIN: usize = 24;
const EVIDENCE_SIZE: (usize, usize) = (320, 160);
/// A nominal part's footprint is drawn from this many sections.
const FOOTPRINT_SECTIONS: usize = 6;
/// The most detected parts on the plate picture.
const MAX_DRAWN_PARTS: usize = 200;

/// A layer with its anomalous and unassessed pixels tinted, at most `side` pixels wide and high.
pub(super) fn draw_overlay(
    layer: &Image,
    report: &LayerReport,
    mask: &Array2<u8>,
    unassessed: Option<&Array2<bool>>,
    inspector: &Inspector,
    side: usize,
) -> Picture {
    let mut picture = Picture::from_image(layer, Window::from_image(layer)).shrink(side);
    if !report.sections.is_empty() {
        picture = picture.classes(mask.view());
    }
    for (class, name) in inspector.classes() {
        picture = picture.key(name, Colour::class(*class));
    }
    match unassessed {
        Some(pixels) => {
            picture.tint(pixels.view(), Colour::NOT_ASSESSED).key("not assessed", Colour::NOT_ASSESSED)
        }
        None => picture,
    }
}

/// Writes `evidence/ID.png` for each of `indications` whose largest layer differs from that in `written`.
pub(super) fn write_evidence(
    indications: &[Indication],
    inputs: &Inputs,
    written: &mut BTreeMap<u64, u64>,
    output: &OutputDirectory,
) -> Result<()> {
    let mut by_layer = BTreeMap::<_, Vec<_>>::new();
    for indication in
        indications.iter().filter(|indication| written.get(&indication.id) != Some(&indication.largest_layer))
    {
        by_layer.entry(indication.largest_layer).or_default().push(indication);
    }
    by_layer.par_iter().try_for_each(|(number, indications)| {
        let index = inputs.list().binary_search_by_key(number, |layer| layer.number);
        // A layer that has been removed since it was assessed has no picture.
        let Some(image) = index.ok().and_then(|index| inputs.channels.first().read(index).ok()) else {
            return Ok(());
        };
        let write = |indication: &&Indication| {
            output.write(&format!("evidence/{}.png", indication.id), draw_evidence(&image, indication).png())
        };
        indications.iter().try_for_each(write)
    })?;
    *written = indications.iter().map(|indication| (indication.id, indication.largest_layer)).collect();
    Ok(())
}

fn draw_evidence(layer: &Image, indication: &Indication) -> Picture {
    let (Indication { origin: (x, y), span: (width, height), .. }, (rows, columns)) =
        (indication, layer.dim());
    let widen = |start: usize, length: usize, limit: usize| {
        start.saturating_sub(EVIDENCE_MARGIN).min(limit - 1)..(start + length + EVIDENCE_MARGIN).min(limit)
    };
    let (rows, columns) = (widen(*y, *height, rows), widen(*x, *width, columns));
    let crop: Image =
        with_pixels!(layer, |pixels| pixels.slice(s![rows.clone(), columns.clone()]).to_owned().into());
    let side = (EVIDENCE_SIZE.1 * columns.len() / rows.len()).clamp(EVIDENCE_SIZE.1, EVIDENCE_SIZE.0);
    let (left, top) = (*x as f64 - columns.start as f64, *y as f64 - rows.start as f64);
    let (right, bottom) = (left + *width as f64, top + *height as f64);
    let picture = Picture::from_image(&crop, Window::from_image(&crop)).fit(side);
    picture.frame(left - 2.0, top - 2.0, right + 1.0, bottom + 1.0, Colour::class(indication.class))
}

/// The contours of each nominal part.
pub(super) type Footprints = Vec<Vec<Vec<[f64; 2]>>>;

pub(super) fn compute_footprints(geometry: Option<&Geometry>) -> Footprints {
    let Some(geometry) = geometry else { return Vec::new() };
    let compute = |(index, body): (usize, &meltwatch_geometry::Body)| {
        let fractions = (0..FOOTPRINT_SECTIONS).map(|step| (step as f64 + 0.5) / FOOTPRINT_SECTIONS as f64);
        let heights = fractions.map(|fraction| body.bounds.min[2] + fraction * body.bounds.size()[2]);
        heights
            .filter_map(|z| geometry.part_section(index, z).ok())
            .flat_map(|outline| outline.contours)
            .collect()
    };
    geometry.parts().par_iter().enumerate().map(compute).collect()
}

/// The parts in the colours of their verdicts, with their names and the indications. A detected part is drawn as
/// its bounding box, and with no calibration as the image shows it.
pub(super) fn draw_plate(
    results: &BuildResults,
    footprints: &Footprints,
    series: &PartSeries,
) -> Option<PlateMap> {
    let calibration = results.calibration?;
    let is_image_frame = results.plate_frame == meltwatch_core::PlateFrame::LayerImage;
    let to_plate = |pixel| {
        let [x, y] = calibration.pixel_to_plate(pixel);
        [x, if is_image_frame { -y } else { y }]
    };
    let styles = [
        (Verdict::Normal, Colour::GREEN),
        (Verdict::NotAssessed, Colour::NOT_ASSESSED),
        (Verdict::Anomalous, Colour::RED),
    ];
    let mut map = PlateMap::new(if is_image_frame {
        "Parts, with y negated to match the images"
    } else {
        "Parts on the plate"
    });
    for (index, part) in results.part_verdicts.iter().enumerate().take(MAX_DRAWN_PARTS.max(footprints.len()))
    {
        let to_box = || {
            let [left, top, right, bottom] =
                series.parts.get(&part.part_name.parse().ok()?)?.bounds.map(|value| value as f64);
            Some(vec![[[left, top], [left, bottom], [right, bottom], [right, top]].map(to_plate).to_vec()])
        };
        let colour = styles
            .iter()
            .find(|(verdict, _)| *verdict == part.verdict)
            .map_or(Colour::GREEN, |style| style.1);
        if let Some(contours) = footprints.get(index).cloned().or_else(to_box) {
            map = map.part(&part.part_name, contours, colour);
        }
    }
    let findings = results.indications.iter().filter(|indication| !indication.channel);
    map = map
        .markers(findings.map(|indication| to_plate([indication.x, indication.y])), 7.0, Colour::BLUE)
        .key("indication", Colour::BLUE);
    Some(
        styles
            .into_iter()
            .fold(map, |map, (verdict, colour)| map.key(verdict.as_str().replace('_', " "), colour)),
    )
}
