//! Voids that open into the outside air: porous networks, open pores, and designed cavities.

use super::accumulator::ShapeAccumulator;
use super::crofton::Crofton;
use super::exterior::{Exterior, SurfaceIndex};
use super::run_volume::{Component, RunVolume};
use meltwatch_core::Run;
use meltwatch_core::statistics::quantile;
use meltwatch_regions::{Merge, runs};
use rayon::prelude::*;

/// An air cell is in a pocket if, along two axes, it lies in a gap of at most this many cells.
const MAX_GAP: usize = 16;
/// It is also in a pocket if it lies in a crack: a gap of at most this many cells along one axis.
const MAX_CRACK_GAP: usize = 3;
/// The wall of a hemisphere has 3 times the faces of its opening; a concave edge of the part has under 2.
const MIN_WALL_RATIO: f64 = 2.5;
/// The minimum volume of a pocket over the area of its opening, in cells. A sliver along an edge has under 1.
const MIN_MEAN_DEPTH: f64 = 1.25;
/// Smaller pockets are roughness or noise.
const MIN_CELL_COUNT: u64 = 12;
/// A cavity has a constant cross-section if its hydraulic diameter is at least this fraction of its inscribed
/// diameter. The ratio is 2/3 for a sphere, 1 for a tube and 2 for a slot.
const MIN_PRISMATIC_RATIO: f64 = 0.8;
/// A porous network has at least this many gaps in the mean row of the part.
const MIN_GAPS_PER_ROW: f64 = 3.0;
/// A network fills the field of view if it reaches the border, and its hull covers this fraction.
const MIN_FILLED_FRACTION: f64 = 0.7;
/// Chords are irregular if their upper quartile is this multiple of the lower. It is 4.8 in a random medium.
const MIN_QUARTILE_RATIO: f64 = 2.5;

/// A void that is connected to the outside air.
pub(super) struct OpenVoid {
    pub shape: ShapeAccumulator,
    pub is_designed: bool,
}

pub(super) struct OpenVoidSearch<'a> {
    pub exterior: &'a Exterior<'a>,
    pub surface: &'a SurfaceIndex,
    pub crofton: &'a Crofton,
    /// The width of the narrowest designed feature, in millimetres.
    pub min_feature_size: f64,
}

impl OpenVoidSearch<'_> {
    pub fn run(&self) -> Vec<OpenVoid> {
        let (Exterior { air, solid, volume, .. }, slice_count) = (self.exterior, self.exterior.air.0.len());
        if self.is_porous_network() {
            let network = RunVolume::from_fn(slice_count, |z| {
                let (hull, field) = (fill_convex_hull(solid.slice(z)), self.exterior.field);
                // A sample that is wider than the field of view has no outer surface in it.
                let fills_field = runs::area(&hull) as f64 > MIN_FILLED_FRACTION * field.area() as f64
                    && solid.slice(z).iter().any(|&run| field.is_on_border(run));
                if fills_field { air.slice(z).to_vec() } else { runs::intersection(air.slice(z), &hull) }
            });
            let shapes = network
                .measure_components(volume.grid(), self.crofton)
                .into_iter()
                .map(|component| component.sums);
            let shape = shapes.reduce(|mut total, shape| {
                total.merge(shape);
                total
            });
            return Vec::from_iter(shape.map(|shape| OpenVoid { shape, is_designed: false }));
        }
        let [gaps, cracks] =
            [MAX_GAP, MAX_CRACK_GAP].map(|max_gap| [0, 1, 2].map(|axis| close_along(solid, axis, max_gap)));
        let pockets = RunVolume::from_fn(slice_count, |z| {
            let select_air = |closed: &RunVolume| runs::intersection(closed.slice(z), air.slice(z));
            let [x, y, z] = gaps.each_ref().map(select_air);
            let enclosed =
                [(&x, &y), (&x, &z), (&y, &z)].into_iter().flat_map(|(a, b)| runs::intersection(a, b));
            runs::union(enclosed.chain(cracks.iter().flat_map(select_air)))
        });
        let components = pockets.measure_components(volume.grid(), self.crofton);
        components.into_par_iter().filter_map(|component| self.classify_pocket(component, &pockets)).collect()
    }

    /// Whether the air crosses the part in many gaps that are too narrow or too irregular to be designed.
    fn is_porous_network(&self) -> bool {
        let Exterior { air, solid, field, volume, .. } = self.exterior;
        let is_interior = |run: &&Run| {
            run.start as usize > field.rows[run.row as usize].start
                && (run.end as usize) < field.rows[run.row as usize].end
        };
        let mut gaps: Vec<usize> =
            air.0.iter().flatten().filter(is_interior).map(|run| run.length()).collect();
        let row_count: usize =
            solid.0.iter().map(|slice| slice.chunk_by(|a, b| a.row == b.row).count()).sum();
        if (gaps.len() as f64) < MIN_GAPS_PER_ROW * row_count.max(1) as f64 {
            return false;
        }
        let mut walls: Vec<usize> = solid.0.iter().flatten().map(|run| run.length()).collect();
        let [gaps, walls] = [&mut gaps, &mut walls]
            .map(|chords| [0.25, 0.75].map(|probability| quantile(chords, probability).unwrap_or(0) as f64));
        let is_irregular = |[lower, upper]: [f64; 2]| upper >= MIN_QUARTILE_RATIO * lower;
        gaps[1] * volume.grid().cell_size()[0] < self.min_feature_size
            || (is_irregular(gaps) && is_irregular(walls))
    }

    /// `None` if the pocket is roughness, or a concave edge of the part.
    fn classify_pocket(&self, pocket: Component<ShapeAccumulator>, pockets: &RunVolume) -> Option<OpenVoid> {
        let (Exterior { volume, threshold, .. }, cell_count) = (self.exterior, pocket.sums.voxel_count);
        if cell_count < MIN_CELL_COUNT {
            return None;
        }
        let (values, grid) = (volume.values(), volume.grid());
        let (mut wall_faces, mut open_faces) = (0.0, 0.0);
        for [x, y, z] in pocket.cells() {
            let [left, above, below] = [x, y, z].map(|index| index.wrapping_sub(1));
            for [x, y, z] in
                [[left, y, z], [x + 1, y, z], [x, above, z], [x, y + 1, z], [x, y, below], [x, y, z + 1]]
            {
                match values.get((z, y, x)) {
                    Some(value) if value > threshold => wall_faces += 1.0,
                    Some(_) if !pockets.contains([x, y, z]) => open_faces += 1.0,
                    _ => {}
                }
            }
        }
        if wall_faces < MIN_WALL_RATIO * open_faces
            || (cell_count as f64) < MIN_MEAN_DEPTH * open_faces
            || open_faces == 0.0
        {
            return None;
        }
        let sample = pocket
            .cells()
            .step_by(cell_count as usize / 4000 + 1)
            .map(|cell| grid.point(cell.map(|index| index as f64)));
        let inscribed_diameter =
            2.0 * sample.filter_map(|point| self.surface.measure_distance(point)).fold(0.0, f64::max);
        let wall_area =
            self.crofton.compute_area(&pocket.sums.entries) * wall_faces / (wall_faces + open_faces);
        let hydraulic_diameter = 4.0 * cell_count as f64 * grid.spacing().volume() / wall_area;
        let is_designed = inscribed_diameter >= self.min_feature_size
            && hydraulic_diameter >= MIN_PRISMATIC_RATIO * inscribed_diameter;
        Some(OpenVoid { shape: pocket.sums, is_designed })
    }
}

/// The closing of `solid` by a line of `max_gap` + 1 cells along `axis`.
fn close_along(solid: &RunVolume, axis: usize, max_gap: usize) -> RunVolume {
    let slice_count = solid.0.len();
    if axis == 0 {
        return RunVolume::from_fn(slice_count, |z| {
            let widened =
                runs::union(solid.slice(z).iter().map(|&run| Run { end: run.end + max_gap as u32, ..run }));
            widened.into_iter().map(|run| Run { end: run.end - max_gap as u32, ..run }).collect()
        });
    }
    // A line is the Minkowski sum of pairs of cells whose distances double.
    let distances = (0..=max_gap.ilog2()).map(|level| (1 << level).min(max_gap + 1 - (1 << level)));
    let (rows, slices) = (usize::from(axis == 1), usize::from(axis == 2));
    let padded_count = slice_count + slices * max_gap;
    let mut closed = solid.clone();
    for distance in distances.clone() {
        closed = RunVolume::from_fn(padded_count, |z| {
            let shifted =
                runs::translate(closed.slice(z.wrapping_sub(slices * distance)), rows * distance, 0);
            runs::union(closed.slice(z).iter().copied().chain(shifted))
        });
    }
    for distance in distances {
        closed = RunVolume::from_fn(padded_count, |z| {
            let raise = |run: &Run| Some(Run { row: run.row.checked_sub((rows * distance) as u32)?, ..*run });
            let shifted: Vec<_> = closed.slice(z + slices * distance).iter().filter_map(raise).collect();
            runs::intersection(closed.slice(z), &shifted)
        });
    }
    closed
}

/// The convex hull of `runs`, as one run per row.
fn fill_convex_hull(runs: &[Run]) -> Vec<Run> {
    // The lower convex envelope of the row starts, and of the negated row ends, by Andrew's monotone chain.
    let [starts, ends] = [1.0, -1.0].map(|sign| {
        let mut chain: Vec<[f64; 2]> = Vec::new();
        for row in runs.chunk_by(|a, b| a.row == b.row) {
            let column = if sign > 0.0 { row[0].start } else { row[row.len() - 1].end };
            let [y, x] = [f64::from(row[0].row), sign * f64::from(column)];
            while let [.., [y0, x0], [y1, x1]] = chain[..] {
                if (x1 - x0) * (y - y0) < (x - x0) * (y1 - y0) {
                    break;
                }
                chain.pop();
            }
            chain.push([y, x]);
        }
        let segments = chain.windows(2).flat_map(|pair| {
            let ([y0, x0], [y1, x1]) = (pair[0], pair[1]);
            (y0 as u32..y1 as u32).map(move |y| x0 + (x1 - x0) * (f64::from(y) - y0) / (y1 - y0))
        });
        segments
            .chain(chain.last().map(|point| point[1]))
            .map(|x| (sign * x).round() as u32)
            .collect::<Vec<_>>()
    });
    let first_row = runs.first().map_or(0, |run| run.row);
    (first_row..)
        .zip(starts.into_iter().zip(ends))
        .map(|(row, (start, end))| Run { row, start, end })
        .collect()
}
