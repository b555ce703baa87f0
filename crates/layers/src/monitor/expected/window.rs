//! The cells of one group of parts in their bounding box, and filters that ignore all other cells.

use super::history::{CellState, History};
use crate::monitor::cells::{CellKind, InteriorCells, to_cell_runs};
use crate::run_map::find_overlaps;
use meltwatch_core::filter::{convolve_separable, gaussian_weights};
use meltwatch_regions::Run;
use meltwatch_regions::runs::union;
use ndarray::{Array2, Zip, s};

/// A signal is limited to this multiple of its part's, and its reciprocal.
const MAX_RATIO: f32 = 8.0;

/// One solid cell.
pub(super) struct Cell {
    /// Its (row, column) in the window.
    pub position: (usize, usize),
    pub kind: CellKind,
    /// The logarithm of its signal over its part's.
    pub log_ratio: f32,
    pub state: CellState,
}

/// The cells of a group. The window has an empty border of one cell.
pub(super) struct Window {
    /// The cell of the layer at position (1, 1).
    origin: (usize, usize),
    pub dim: (usize, usize),
    /// The cells that are searched.
    pub cells: Vec<Cell>,
    /// The other solid cells.
    pub edge_cells: Vec<Cell>,
}

impl Window {
    /// From the pixels of each island and the signal of its part.
    pub fn new(islands: &[(&[Run], f32)], side: usize, interior: &InteriorCells, history: &History) -> Self {
        let islands: Vec<_> =
            islands.iter().map(|&(runs, signal)| (to_cell_runs(runs, side), signal)).collect();
        let all = || islands.iter().flat_map(|(runs, _)| runs);
        let limit = |value: Option<u32>| value.unwrap_or(0) as usize;
        let origin = (limit(all().map(|run| run.row).min()), limit(all().map(|run| run.start).min()));
        let end = (limit(all().map(|run| run.row + 1).max()), limit(all().map(|run| run.end).max()));
        let dim = (end.0 - origin.0 + 2, end.1 - origin.1 + 2);
        let cells = Vec::with_capacity(all().map(|run| run.length()).sum());
        let mut window = Self { origin, dim, cells, edge_cells: Vec::new() };
        for (runs, part_signal) in &islands {
            for cell in runs.iter().flat_map(|run| run.columns().map(|column| (run.row as usize, column))) {
                let (kind, signal) = interior.get(cell);
                let log_ratio = if signal > part_signal / MAX_RATIO {
                    (signal / part_signal).min(MAX_RATIO).ln()
                } else {
                    -MAX_RATIO.ln()
                };
                let position = (cell.0 - origin.0 + 1, cell.1 - origin.1 + 1);
                let list = if kind == CellKind::Edge { &mut window.edge_cells } else { &mut window.cells };
                list.push(Cell { position, kind, log_ratio, state: history.load(cell) });
            }
        }
        window
    }

    /// The cell of the layer at `position`.
    pub fn to_layer_cell(&self, (row, column): (usize, usize)) -> (usize, usize) {
        (row + self.origin.0 - 1, column + self.origin.1 - 1)
    }

    /// The cells of the layer at `positions`.
    pub fn to_layer_runs(&self, positions: impl Iterator<Item = (usize, usize)>) -> Vec<Run> {
        to_runs(positions.map(|position| self.to_layer_cell(position)))
    }

    /// The searched cells that are among the layer's `cells`.
    pub fn select_cells<'a>(&'a self, cells: &'a [Run]) -> impl Iterator<Item = &'a Cell> {
        self.cells.iter().take_while(|_| !cells.is_empty()).filter(|cell| {
            let (row, column) = self.to_layer_cell(cell.position);
            find_overlaps(cells, Run { row: row as u32, start: column as u32, end: column as u32 + 1 })
                .next()
                .is_some()
        })
    }

    /// The position of a fractional cell of the layer.
    pub fn to_position(&self, (row, column): (f32, f32)) -> (f32, f32) {
        (row + 1.0 - self.origin.0 as f32, column + 1.0 - self.origin.1 as f32)
    }

    /// A plane with a value for each searched cell, and 0 elsewhere.
    pub fn scatter(&self, value: impl Fn(&Cell) -> f32) -> Array2<f32> {
        self.scatter_over(0.0, value)
    }

    /// A plane with a value for each searched cell, and `fill` elsewhere.
    pub fn scatter_over(&self, fill: f32, value: impl Fn(&Cell) -> f32) -> Array2<f32> {
        let mut plane = Array2::from_elem(self.dim, fill);
        self.cells.iter().for_each(|cell| plane[cell.position] = value(cell));
        plane
    }
}

pub(super) fn to_runs(cells: impl Iterator<Item = (usize, usize)>) -> Vec<Run> {
    union(cells.map(|(row, column)| Run { row: row as u32, start: column as u32, end: column as u32 + 1 }))
}

/// A normalised convolution: a weighted mean over the cells that have a weight.
pub(super) struct MaskedFilter {
    kernel: Vec<f32>,
    /// The filtered weights: 1 deep inside a part, about 0.5 at its edge, and less at a corner.
    pub support: Array2<f32>,
}

impl MaskedFilter {
    pub fn gaussian(weights: &Array2<f32>, sigma: f32) -> Self {
        Self::new(weights, gaussian_weights(sigma, (2.5 * sigma).round() as usize))
    }

    /// The mean of 3 x 3 cells.
    pub fn mean(weights: &Array2<f32>) -> Self {
        Self::new(weights, vec![1.0 / 3.0; 2])
    }

    fn new(weights: &Array2<f32>, kernel: Vec<f32>) -> Self {
        Self { support: convolve_separable(weights.view(), &kernel), kernel }
    }

    /// Filters a plane that has been multiplied by the weights.
    pub fn apply(&self, weighted: &Array2<f32>) -> Array2<f32> {
        let mut sums = convolve_separable(weighted.view(), &self.kernel);
        sums.zip_mut_with(&self.support, |sum, &support| *sum /= support + 1e-6);
        sums
    }
}

/// The median of each 3 x 3 neighbourhood, which removes specks of spatter. The border is 0.
pub(super) fn median_filter(plane: &Array2<f32>) -> Array2<f32> {
    let (min, max) = (|a: f32, b: f32| if a < b { a } else { b }, |a: f32, b: f32| if a < b { b } else { a });
    let median = |a, b, c| max(min(a, b), min(max(a, b), c));
    let (rows, columns) = plane.dim();
    let mut output = Array2::zeros(plane.dim());
    let mut sorted = Array2::<f32>::zeros((3, columns));
    for row in 1..rows - 1 {
        let (low, middle, high) = sorted.multi_slice_mut((s![0, ..], s![1, ..], s![2, ..]));
        let inputs = Zip::from(plane.row(row - 1)).and(plane.row(row)).and(plane.row(row + 1));
        inputs.and(low).and(middle).and(high).for_each(|&a, &b, &c, low, middle, high| {
            (*low, *middle, *high) = (min(min(a, b), c), median(a, b, c), max(max(a, b), c));
        });
        let [low, middle, high] =
            [0, 1, 2].map(|index| sorted.row(index).to_slice().unwrap_or_default().windows(3));
        let outputs = &mut output.row_mut(row).into_slice().unwrap_or_default()[1..];
        for (output, ((low, middle), high)) in outputs.iter_mut().zip(low.zip(middle).zip(high)) {
            let (lowest, highest) = (max(max(low[0], low[1]), low[2]), min(min(high[0], high[1]), high[2]));
            *output = median(lowest, median(middle[0], middle[1], middle[2]), highest);
        }
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn median_filter_matches_sorting() {
        let plane =
            Array2::from_shape_fn((9, 21), |(row, column)| ((row * 37 + column * column * 11) % 29) as f32);
        let expected = plane.windows((3, 3)).into_iter().map(|window| {
            let mut values: Vec<_> = window.iter().copied().collect();
            values.sort_by(f32::total_cmp);
            values[4]
        });
        assert!(median_filter(&plane).slice(s![1..8, 1..20]).iter().copied().eq(expected));
    }
}
