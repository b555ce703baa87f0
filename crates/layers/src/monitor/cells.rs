//! A layer reduced to square cells, the resolution at which the expected image is modelled.

use crate::parts::with_pixel_view;
use meltwatch_core::filter::block_means;
use meltwatch_core::{Pixel, PixelView};
use meltwatch_regions::runs::{difference, dilate, erode, union};
use meltwatch_regions::{Region, Run};
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

/// Cells are 2 pixels wide, or wider where a layer would have more cells than this, which bounds memory.
const MAX_CELL_COUNT: usize = 1 << 23;

/// The mean signal of every cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct CellMeans {
    /// The side of a cell in pixels.
    pub side: usize,
    means: Array2<f32>,
    background: f32,
}

impl CellMeans {
    pub fn new(layer: PixelView, background: f32) -> Self {
        let (rows, columns) = layer.dim();
        let side = (((rows * columns) as f64 / MAX_CELL_COUNT as f64).sqrt().ceil() as usize).max(2);
        Self { side, means: with_pixel_view!(layer, |pixels| block_means(pixels, (side, side))), background }
    }

    /// The mean signal above the background of the cells under `runs`.
    pub fn mean_signal(&self, runs: &[Run]) -> Option<f32> {
        let stride = (runs.len() / 64) | 1;
        let pixels =
            runs.iter().step_by(stride).flat_map(|run| Region::new(std::slice::from_ref(run)).pixels());
        let values = pixels.filter_map(|(row, column)| self.means.get((row / self.side, column / self.side)));
        let (sum, count) = values
            .filter(|value| value.is_finite())
            .fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
        (count > 0).then(|| sum / count as f32 - self.background)
    }

    /// Equal for equal images.
    pub fn checksum(&self) -> u64 {
        let hash_row = |row: ndarray::ArrayView1<f32>| {
            let terms = (0u32..).zip(row).map(|(index, value)| value.to_bits().rotate_left(index) ^ index);
            terms.fold(0u64, |sum, term| sum.wrapping_add(term.into()))
        };
        self.means
            .rows()
            .into_iter()
            .fold(0, |hash, row| (hash ^ hash_row(row)).wrapping_mul(0x0100_0000_01b3))
    }
}

/// What a cell of a part contributes to the search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CellKind {
    /// On the blurred edge, where brightness depends on the sub-pixel position of the outline.
    Edge,
    /// Clear of the edge.
    Bulk,
    /// On the centre line of a feature under 5 pixels wide.
    Thin,
}

/// The signal of the parts' interior pixels, summed by cell.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct InteriorCells {
    sums: Array2<f32>,
    /// The number of pixels in each sum, negated for a thin feature.
    counts: Array2<i8>,
}

impl InteriorCells {
    pub fn new(layer: PixelView, solid: &[Run], means: &CellMeans) -> Self {
        let mut cells =
            Self { sums: Array2::zeros(means.means.dim()), counts: Array2::zeros(means.means.dim()) };
        let depth_1 = erode(solid);
        let depth_2 = erode(&depth_1);
        let depth_3 = erode(&depth_2);
        // Each feature is read at the greatest depth that it has.
        let tiers: [(&[Run], &[Run], i8); 4] =
            [(&depth_3, &[], 1), (&depth_2, &depth_3, 1), (&depth_1, &depth_2, -1), (solid, &depth_1, -1)];
        for (runs, deeper, step) in tiers {
            let runs = difference(runs, &dilate(deeper, 2));
            with_pixel_view!(layer, |pixels| cells.accumulate(pixels, &runs, means, step));
        }
        cells
    }

    fn accumulate<P: Pixel>(&mut self, layer: ArrayView2<P>, runs: &[Run], means: &CellMeans, step: i8) {
        for run in runs {
            let (pixels, cell_row) = (layer.row(run.row as usize), run.row as usize / means.side);
            let (mut sums, mut counts) = (self.sums.row_mut(cell_row), self.counts.row_mut(cell_row));
            let (mut cell, mut phase) = (run.start as usize / means.side, run.start as usize % means.side);
            for column in run.columns() {
                let count = &mut counts[cell];
                if *count != -step * count.abs() && count.abs() < i8::MAX || *count == 0 {
                    sums[cell] += pixels[column].into() - means.background;
                    *count += step;
                }
                phase += 1;
                if phase == means.side {
                    (cell, phase) = (cell + 1, 0);
                }
            }
        }
    }

    /// The (rows, columns) of the grid.
    pub fn dim(&self) -> (usize, usize) {
        self.sums.dim()
    }

    /// The kind of a cell and, unless it is on the edge, its mean signal.
    pub fn get(&self, cell: (usize, usize)) -> (CellKind, f32) {
        match self.counts[cell] {
            0 => (CellKind::Edge, 0.0),
            count @ 1.. => (CellKind::Bulk, self.sums[cell] / f32::from(count)),
            count => (CellKind::Thin, -self.sums[cell] / f32::from(count)),
        }
    }
}

/// The cells that hold any pixel of `runs`.
pub(super) fn to_cell_runs(runs: &[Run], side: usize) -> Vec<Run> {
    let side = side as u32;
    union(runs.iter().map(|run| Run {
        row: run.row / side,
        start: run.start / side,
        end: run.end.div_ceil(side),
    }))
}

/// The pixels of `cells`.
pub(super) fn to_pixel_runs(cells: &[Run], side: usize) -> Vec<Run> {
    let side = side as u32;
    let expand = |cell: &Run| {
        let (start, end) = (cell.start * side, cell.end * side);
        (cell.row * side..(cell.row + 1) * side).map(move |row| Run { row, start, end })
    };
    union(cells.iter().flat_map(expand))
}
