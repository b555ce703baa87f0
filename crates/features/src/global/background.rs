//! A wide median at little cost: the median of 8 x 8 cell means at every second cell corner,
//! interpolated between those nodes.

use crate::Tile;
use crate::normalise::upper_median;
use crate::plane::Plane;
use meltwatch_core::filter::mirror_index;
use ndarray::{Array2, ArrayView2, Axis, Zip, parallel::prelude::*, s};

/// Cells from a node to the side of its window.
const WINDOW_RADIUS: usize = 4;
/// With fewer cells wholly in a part than this, as in a thin wall, partly covered ones count too.
const MIN_FULL_CELLS: usize = 6;

pub(crate) struct Background {
    nodes: Array2<f32>,
    /// Pixels from node to node.
    pitch: usize,
    dim: (usize, usize),
}

#[derive(Clone, Copy, Default)]
struct Cell {
    mean: f32,
    /// The fraction of its pixels that lie in a part.
    coverage: f32,
}

impl Background {
    pub fn new(image: ArrayView2<f32>, part: Option<ArrayView2<bool>>, radius: usize) -> Self {
        let side = radius / WINDOW_RADIUS;
        let cells = cells(image, part, side);
        let (rows, columns) = cells.dim();
        let mut nodes = Array2::zeros((rows / 2 + 2, columns / 2 + 2));
        Zip::indexed(&mut nodes).par_for_each(|(row, column), node| {
            let span = |node: usize, end: usize| {
                (2 * node).saturating_sub(WINDOW_RADIUS)..end.min(2 * node + WINDOW_RADIUS)
            };
            *node = median(cells.slice(s![span(row, rows), span(column, columns)]));
        });
        Self { nodes, pitch: 2 * side, dim: image.dim() }
    }

    #[inline(always)]
    pub fn load(&self, tile: &Tile, out: &mut Plane) {
        let margin = out.margin as isize;
        let locate = |start: usize, offset: usize, len: usize| {
            let pixel = mirror_index((start + offset) as isize - margin, len);
            (pixel / self.pitch, ((pixel % self.pitch) as f32 + 0.5) / self.pitch as f32)
        };
        let columns: Vec<_> = (0..out.columns).map(|x| locate(tile.columns.start, x, self.dim.1)).collect();
        let along = |node_row: usize| -> Vec<f32> {
            let nodes = self.nodes.row(node_row);
            columns
                .iter()
                .map(|&(node, fraction)| nodes[node] + (nodes[node + 1] - nodes[node]) * fraction)
                .collect()
        };
        let (mut current, mut above, mut below) = (None, Vec::new(), Vec::new());
        for (row, out) in out.rows_mut().enumerate() {
            let (node, fraction) = locate(tile.rows.start, row, self.dim.0);
            if current.replace(node) != Some(node) {
                (above, below) = (along(node), along(node + 1));
            }
            for (out, (above, below)) in out.iter_mut().zip(above.iter().zip(&below)) {
                *out = above + (below - above) * fraction;
            }
        }
    }
}

fn cells(image: ArrayView2<f32>, part: Option<ArrayView2<bool>>, side: usize) -> Array2<Cell> {
    let (height, width) = image.dim();
    let mut cells = Array2::<Cell>::default((height.div_ceil(side), width.div_ceil(side)));
    let full_mask = vec![true; width];
    cells.axis_iter_mut(Axis(0)).into_par_iter().enumerate().for_each(|(band, mut cells)| {
        let rows = band * side..height.min((band + 1) * side);
        let (mut sums, mut counts) = (vec![0.0; width], vec![0.0; width]);
        for row in rows.clone() {
            let inside = part.as_ref().and_then(|part| part.row(row).to_slice()).unwrap_or(&full_mask);
            let pixels = image.row(row).to_slice().expect("an extractor's images are row-major");
            for ((sum, count), (&pixel, &inside)) in
                sums.iter_mut().zip(&mut counts).zip(pixels.iter().zip(inside))
            {
                let weight = f32::from(u8::from(inside));
                *sum += pixel * weight;
                *count += weight;
            }
        }
        for (cell, (sums, counts)) in cells.iter_mut().zip(sums.chunks(side).zip(counts.chunks(side))) {
            let count: f32 = counts.iter().sum();
            *cell = Cell {
                mean: sums.iter().sum::<f32>() / count.max(1.0),
                coverage: count / (rows.len() * sums.len()) as f32,
            };
        }
    });
    cells
}

/// The median of the cells that lie in a part, or 0 if none does.
fn median(cells: ArrayView2<Cell>) -> f32 {
    let mut means = [0.0; 4 * WINDOW_RADIUS * WINDOW_RADIUS];
    let mut count = 0;
    for min_coverage in [1.0, f32::MIN_POSITIVE] {
        count = cells.fold(0, |count, cell| {
            means[count] = cell.mean;
            count + usize::from(cell.coverage >= min_coverage)
        });
        if count >= MIN_FULL_CELLS {
            break;
        }
    }
    upper_median(&mut means[..count]).unwrap_or(0.0)
}
