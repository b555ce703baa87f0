//! The plate from above, and each part in 3D.

use super::AssessSummary;
use meltwatch_assessment::{Sensor, SensorResult};
use meltwatch_core::{Calibration, Progress, Result, Spacing, Verdict};
use meltwatch_geometry::{Geometry, Rasteriser};
use meltwatch_report::{Colour, DisplayMesh, PlateMap, Scene};
use ndarray::{Array3, Axis};
use rayon::prelude::*;
use std::collections::HashMap;

/// The heights at which each part is sectioned for its footprint.
const FOOTPRINT_SECTION_COUNT: usize = 8;
/// These budgets keep the page under 20 MB, beside the evidence.
const FOOTPRINT_VERTEX_BUDGET: usize = 100_000;
const TRIANGLE_BUDGET: usize = 220_000;
const SPHERE_BUDGET: usize = 60_000;
const MAX_PART_VIEWS: usize = 200;
const MAX_CELLS: usize = 96;

fn get_verdict_colour(verdict: Verdict) -> Colour {
    match verdict {
        Verdict::Normal => Colour::GREEN,
        Verdict::NotAssessed => Colour::NOT_ASSESSED,
        Verdict::Anomalous => Colour::RED,
    }
}

pub(super) fn draw_plate(summary: &AssessSummary, geometry: Option<&Geometry>) -> Result<PlateMap> {
    let mut map = PlateMap::new("The plate from above");
    for part in &summary.parts {
        if let Some((geometry, index)) =
            geometry.and_then(|geometry| Some((geometry, geometry.part_index(&part.part_name)?)))
        {
            let contours = trace_footprint(geometry, index, FOOTPRINT_VERTEX_BUDGET / summary.parts.len())?;
            map = map.part(&part.part_name, contours, get_verdict_colour(part.verdict));
        }
    }
    for (verdict, label) in [
        (Verdict::Normal, "normal"),
        (Verdict::Anomalous, "anomalous"),
        (Verdict::NotAssessed, "not assessed"),
    ] {
        map = map.key(label, get_verdict_colour(verdict).paler());
    }
    for (sensor_count, label, diameter, colour) in [
        (1, "finding of one sensor", 4.0, Colour(93, 104, 119)),
        (2, "two sensors", 8.0, Colour::BLUE),
        (3, "three sensors", 11.0, Colour(20, 26, 35)),
    ] {
        let findings = summary.findings.iter().filter(|finding| finding.sensors().count() == sensor_count);
        let positions =
            findings.filter_map(|finding| Some([finding.position_mm[0]?, finding.position_mm[1]?]));
        map = map.markers(positions, diameter, colour).key(label, colour);
    }
    Ok(map)
}

/// The contours of a part's largest sections that fit `vertex_budget`, or else its bounding box.
fn trace_footprint(
    geometry: &Geometry,
    part_index: usize,
    mut vertex_budget: usize,
) -> Result<Vec<Vec<[f64; 2]>>> {
    let bounds = &geometry.parts()[part_index].bounds;
    let ([left, bottom, low], [right, top, high]) = (bounds.min, bounds.max);
    let heights = (0..FOOTPRINT_SECTION_COUNT)
        .map(|index| low + (high - low) * (index as f64 + 0.5) / FOOTPRINT_SECTION_COUNT as f64);
    let mut sections = heights.map(|z| geometry.part_section(part_index, z)).collect::<Result<Vec<_>>>()?;
    sections.sort_by(|a, b| b.area().total_cmp(&a.area()));
    let mut contours = Vec::new();
    for section in sections {
        let Some(remaining) = vertex_budget.checked_sub(section.contours.iter().map(Vec::len).sum()) else {
            break;
        };
        vertex_budget = remaining;
        contours.extend(section.contours);
    }
    if contours.is_empty() {
        contours.push(vec![[left, bottom], [right, bottom], [right, top], [left, top]]);
    }
    Ok(contours)
}

/// A view of each part, the worst first, with each sensor's detections in it.
pub(super) fn draw_parts(
    summary: &AssessSummary,
    results: &[SensorResult],
    geometry: Option<&Geometry>,
    progress: &Progress,
) -> Result<Vec<Scene>> {
    let mut parts = summary.sort_parts();
    parts.truncate(MAX_PART_VIEWS);
    let mut spheres = HashMap::<(&str, Sensor), Vec<([f64; 3], f64)>>::new();
    let detections: Vec<HashMap<_, _>> = results
        .iter()
        .map(|result| result.detections.iter().map(|detection| (detection.id, detection)).collect())
        .collect();
    for finding in &summary.findings {
        for source in &finding.sources {
            let detection = detections[source.result_index][&source.id];
            if let (Some(name), Some(centre)) = (finding.part_name(), detection.centre()) {
                // The shorter side, so that a streak does not hide its part.
                let diameter = detection.extent_mm[0].min(detection.extent_mm[1]).min(2.0);
                spheres.entry((name, source.sensor)).or_default().push((centre, diameter));
            }
        }
    }
    let sphere_limit = SPHERE_BUDGET / spheres.len().max(1);
    let draw = |part: &&meltwatch_assessment::PartAssessment| {
        progress.check_cancelled()?;
        let name = part.part_name.as_str();
        let mut scene = Scene::new().compact().title(format!("{name}: {}", part.verdict));
        let nominal = geometry.and_then(|geometry| Some((geometry, geometry.part_index(name)?)));
        if let Some((geometry, index)) = nominal {
            scene = scene.add_transparent_mesh(
                "nominal",
                build_mesh(geometry, index, TRIANGLE_BUDGET / parts.len())?,
                Colour::GREY,
            );
        }
        let series = [
            (Sensor::Video, "hot-spots", Colour::YELLOW),
            (Sensor::Layers, "indications", Colour::BLUE),
            (Sensor::Ct, "pores", Colour::RED),
        ];
        let mut is_empty = nominal.is_none();
        for (sensor, label, colour) in series {
            if let Some(spheres) = spheres.get(&(name, sensor)) {
                let shown = spheres.iter().copied().take(sphere_limit);
                let label = if spheres.len() > sphere_limit {
                    format!("{label} (the first {sphere_limit})")
                } else {
                    label.into()
                };
                scene = if sensor == Sensor::Ct {
                    scene.add_spheres(label, shown, colour)
                } else {
                    scene.add_rings(label, shown, colour)
                };
                is_empty = false;
            }
        }
        Ok((!is_empty).then_some(scene))
    };
    parts.par_iter().map(draw).filter_map(Result::transpose).collect()
}

/// The part's surface at the finest resolution that keeps it within `triangle_budget`.
fn build_mesh(geometry: &Geometry, part_index: usize, triangle_budget: usize) -> Result<DisplayMesh> {
    let bounds = &geometry.parts()[part_index].bounds;
    let sides = [0, 1, 2].map(|axis| bounds.max[axis] - bounds.min[axis]);
    let mut cell_count = MAX_CELLS.min((triangle_budget / 3).isqrt()).max(4);
    loop {
        let pitch = sides.into_iter().fold(1e-3, f64::max) / cell_count as f64;
        let [columns, rows, slices] = sides.map(|side| ((side / pitch).round() as usize).max(1));
        let spacing = Spacing::new(
            sides[0].max(pitch) / columns as f64,
            sides[1].max(pitch) / rows as f64,
            sides[2] / slices as f64,
        );
        let origin = [
            bounds.min[0] + spacing.x / 2.0,
            bounds.min[1] + spacing.y / 2.0,
            bounds.min[2] + spacing.z / 2.0,
        ];
        let grid = Calibration::from_homography([
            [spacing.x, 0.0, origin[0]],
            [0.0, spacing.y, origin[1]],
            [0.0, 0.0, 1.0],
        ])?;
        let rasteriser = Rasteriser::new(geometry, &grid, (rows, columns)).zones(false).only_part(part_index);
        let mut occupancy = Array3::zeros((slices, rows, columns));
        for (index, mut slice) in occupancy.axis_iter_mut(Axis(0)).enumerate() {
            let coverage = rasteriser.rasterise(origin[2] + index as f64 * spacing.z)?.to_coverage();
            slice.zip_mut_with(&coverage, |fraction, &coverage| *fraction = f32::from(coverage) / 255.0);
        }
        let mesh = DisplayMesh::from_fractions(occupancy.view(), spacing)
            .map(|point| [0, 1, 2].map(|axis| point[axis] + origin[axis]));
        if mesh.triangles().len() <= triangle_budget || cell_count <= 4 {
            return Ok(mesh);
        }
        cell_count = cell_count * 3 / 4;
    }
}
