//! A sparse grid of short row segments, from which the state of the camera is measured.

use super::sample::{Sample, row_slice};
use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use meltwatch_core::simd_level;
use ndarray::ArrayView2;

pub(crate) const CELL_COUNT: usize = 64;
pub(super) const CELL_WIDTH: usize = 16;

/// One value for each cell.
pub(super) type CellValues = [f32; CELL_COUNT];
/// One bit for each cell.
pub(super) type CellSet = u64;

/// The (row, column) of point `index` of a Fibonacci lattice, in which no two points share a row or a column.
pub(crate) fn lattice_point(index: usize, (height, width): (usize, usize)) -> (usize, usize) {
    let scale = |index: usize, size: usize| (2 * index + 1) * size / (2 * CELL_COUNT);
    (scale(index, height), scale(index * 39 % CELL_COUNT, width))
}

#[inline(always)]
pub(super) fn select_cells(predicate: impl Fn(usize) -> bool) -> CellSet {
    (0..CELL_COUNT).fold(0, |set, cell| set | u64::from(predicate(cell)) << cell)
}

#[inline(always)]
pub(super) fn count_cells(predicate: impl Fn(usize) -> bool) -> u32 {
    (0..CELL_COUNT).fold(0, |count: u32, cell| count.wrapping_add(predicate(cell).into()))
}

#[derive(Debug)]
pub(super) struct CellGrid {
    origins: [(usize, usize); CELL_COUNT],
    /// The same as offsets in a contiguous frame.
    offsets: [usize; CELL_COUNT],
    /// The left, right, top and bottom halves.
    pub halves: [CellSet; 4],
}

impl CellGrid {
    pub fn new((height, width): (usize, usize)) -> Self {
        let extent = (height, width.saturating_sub(CELL_WIDTH) + 1);
        let origins = std::array::from_fn(|cell| lattice_point(cell, extent));
        let left = select_cells(|cell| lattice_point(cell, (2, 2)).1 == 0);
        let top = select_cells(|cell| lattice_point(cell, (2, 2)).0 == 0);
        Self {
            origins,
            offsets: origins.map(|(row, column): (usize, usize)| row * width + column),
            halves: [left, !left, top, !top],
        }
    }

    pub fn read_means<P: Sample>(&self, frame: &ArrayView2<P>) -> CellValues {
        dispatch!(simd_level(), simd => read_means(simd, self, frame))
    }

    /// The pixels of a cell. In a frame that is narrower than a cell, they repeat.
    #[inline(always)]
    pub fn read_cell<P: Sample>(&self, frame: &ArrayView2<P>, cell: usize) -> [P; CELL_WIDTH] {
        let (row, column) = self.origins[cell];
        let pixels = &row_slice(frame, row)[column..];
        pixels.first_chunk().copied().unwrap_or_else(|| repeat_pixels(pixels))
    }
}

#[cold]
fn repeat_pixels<P: Copy>(pixels: &[P]) -> [P; CELL_WIDTH] {
    std::array::from_fn(|index| pixels[index % pixels.len()])
}

#[simd]
fn read_means<S: Simd, P: Sample>(_simd: S, grid: &CellGrid, frame: &ArrayView2<P>) -> CellValues {
    // A loop that only copies has all of its cache misses in flight at once.
    let mut cells = [[P::default(); CELL_WIDTH]; CELL_COUNT];
    match frame.to_slice().filter(|_| frame.ncols() >= CELL_WIDTH) {
        Some(all) => {
            for (pixels, &offset) in cells.iter_mut().zip(&grid.offsets) {
                pixels.copy_from_slice(&all[offset..offset + CELL_WIDTH]);
            }
        }
        None => cells.iter_mut().enumerate().for_each(|(cell, pixels)| *pixels = grid.read_cell(frame, cell)),
    }
    let mut means = [0.0; CELL_COUNT];
    for (mean, pixels) in means.iter_mut().zip(&cells) {
        *mean = P::sum(pixels) / CELL_WIDTH as f32;
    }
    means
}
