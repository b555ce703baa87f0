//! The plate as a Common Layer Interface file.

use super::parts::{PARTS, PlatePart, list_support_tracks};
use super::{LAYER_COUNT, LAYER_HEIGHT, get_layer_middle};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// The pitch of the grid on which contours are traced, in millimetres.
const PITCH: f64 = 0.125;

type Node = (i32, i32);
/// An edge of the grid, from its node inside the part to its node outside.
type Crossing = (Node, Node);

pub(super) fn format_build_file() -> String {
    let names = PARTS.iter().map(|part| part.name).chain(["s_hinge"]);
    let labels: String = (1..).zip(names).map(|(id, name)| format!("$$LABEL/{id},\"{name}\"\n")).collect();
    let layers: String = (1..=LAYER_COUNT).into_par_iter().map(format_layer).collect();
    format!(
        "$$HEADERSTART\n$$ASCII\n$$UNITS/1\n$$VERSION/200\n{labels}$$LAYERS/{LAYER_COUNT}\n$$HEADEREND\n\
         $$GEOMETRYSTART\n{layers}$$GEOMETRYEND\n"
    )
}

fn format_layer(number: u64) -> String {
    let format_points =
        |points: &[[f64; 2]]| -> String { points.iter().map(|[x, y]| format!(",{x:.3},{y:.3}")).collect() };
    let (z, mut text) = (get_layer_middle(number), format!("$$LAYER/{:.3}\n", number as f64 * LAYER_HEIGHT));
    for (id, part) in (1..).zip(&PARTS) {
        for contour in trace_contours(part, z) {
            let direction = u8::from(measure_signed_area(&contour) > 0.0);
            text += &format!("$$POLYLINE/{id},{direction},{}{}\n", contour.len(), format_points(&contour));
        }
    }
    let tracks = list_support_tracks(z);
    if !tracks.is_empty() {
        text += &format!(
            "$$HATCHES/{},{}{}\n",
            PARTS.len() + 1,
            tracks.len(),
            format_points(tracks.as_flattened())
        );
    }
    text
}

fn measure_signed_area(contour: &[[f64; 2]]) -> f64 {
    contour.windows(2).map(|edge| edge[0][0] * edge[1][1] - edge[1][0] * edge[0][1]).sum::<f64>() / 2.0
}

/// The closed contours of a section by marching squares, with the material on their left.
pub(super) fn trace_contours(part: &PlatePart, z: f64) -> Vec<Vec<[f64; 2]>> {
    // The offset keeps nodes off the faces, which lie on round coordinates.
    let to_plate = |(i, j): Node| {
        [part.centre[0] + (f64::from(i) + 0.37) * PITCH, part.centre[1] + (f64::from(j) + 0.37) * PITCH]
    };
    let is_inside = |[x, y]: [f64; 2]| part.signed_distance([x, y, z]) < 0.0;
    let [columns, rows] = part.half_size.map(|half| (half / PITCH) as i32 + 2);
    let mut successors = BTreeMap::<Crossing, Crossing>::new();
    for (i, j) in (-columns..columns).flat_map(|i| (-rows..rows).map(move |j| (i, j))) {
        let corners = [(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)];
        let inside = corners.map(|node| is_inside(to_plate(node)));
        for exit in (0..4).filter(|&k| inside[k] && !inside[(k + 1) % 4]) {
            let entry = (exit + 1..).find(|k| inside[(k + 1) % 4]).unwrap_or(exit);
            successors.insert(
                (corners[exit], corners[(exit + 1) % 4]),
                (corners[(entry + 1) % 4], corners[entry % 4]),
            );
        }
    }
    let bisect = |(inner, outer): Crossing| {
        let halve = |(inner, outer): ([f64; 2], [f64; 2]), _| {
            let middle = [0, 1].map(|axis| (inner[axis] + outer[axis]) / 2.0);
            if is_inside(middle) { (middle, outer) } else { (inner, middle) }
        };
        (0..9).fold((to_plate(inner), to_plate(outer)), halve).0
    };
    let mut contours = Vec::new();
    while let Some((&start, _)) = successors.first_key_value() {
        contours.push(
            std::iter::successors(Some(start), |crossing| successors.remove(crossing)).map(bisect).collect(),
        );
    }
    contours
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::f64::consts::PI;

    #[test]
    fn contours_enclose_the_analytic_areas() {
        // The bracket's base less two holes; the nozzle's ring of radius 2.2 and width 1.4.
        for (part_index, z, count, expected) in
            [(0, 1.0, 3, 108.0 - PI * (1.44 + 0.64)), (2, 4.0, 2, 2.0 * PI * 2.2 * 1.4)]
        {
            let contours = trace_contours(&PARTS[part_index], z);
            let area: f64 = contours.iter().map(|contour| measure_signed_area(contour)).sum();
            assert!(contours.len() == count && (area - expected).abs() < 0.1, "{area} against {expected}");
        }
    }
}
