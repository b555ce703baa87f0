//! Exact area coverage of polygons, in time proportional to their perimeter.
//!
//! Each edge adds its signed height to the pixels that it crosses. The running sum along a row is the
//! winding number weighted by area, and its magnitude, limited to 1, is the coverage.

use meltwatch_core::Run;

/// The contribution of the edges inside one pixel.
#[derive(Clone, Copy, Default)]
struct Cell {
    row: u32,
    column: u32,
    /// The signed height, which applies in full to all pixels on the right.
    height: f32,
    /// The part of `height` that applies to this pixel.
    area: f32,
}

/// Collects edges in coordinates in which pixel (row, column) spans `column..column + 1` and `row..row + 1`.
pub(super) struct EdgeAccumulator {
    width: f64,
    height: f64,
    cells: Vec<Cell>,
    sorted: Vec<Cell>,
    row_offsets: Vec<usize>,
}

impl EdgeAccumulator {
    pub fn new((rows, columns): (usize, usize)) -> Self {
        let (cells, sorted, row_offsets) = Default::default();
        Self { width: columns as f64, height: rows as f64, cells, sorted, row_offsets }
    }

    #[inline]
    pub fn add_edge(&mut self, from: [f64; 2], to: [f64; 2]) {
        let (sign, [x0, y0], [x1, y1]) = if from[1] < to[1] { (1.0, from, to) } else { (-1.0, to, from) };
        let (mut y, last_y) = (if y0 > 0.0 { y0 } else { 0.0 }, min(y1, self.height));
        if y >= last_y {
            return;
        }
        let slope = (x1 - x0) / (y1 - y0);
        let (mut row, mut x) = (y as u32, x0 + slope * (y - y0));
        while y < last_y {
            let next_y = min(last_y, f64::from(row + 1));
            let next_x = x0 + slope * (next_y - y0);
            let (left, right) = if x < next_x { (x, next_x) } else { (next_x, x) };
            self.add_row_segment(row, left, right, sign * (next_y - y));
            (row, x, y) = (row + 1, next_x, next_y);
        }
    }

    /// Distributes `height` evenly from `left` to `right`.
    #[inline]
    fn add_row_segment(&mut self, row: u32, left: f64, right: f64, height: f64) {
        if right <= 0.0 {
            return self.add_cell(row, 0, height, 0.0);
        }
        if left >= self.width {
            return;
        }
        let first_column = left as u32;
        if left >= 0.0 && right <= f64::from(first_column) + 1.0 {
            return self.add_cell(row, first_column, height, (left + right) / 2.0 - f64::from(first_column));
        }
        let density = height / (right - left);
        if left < 0.0 {
            self.add_cell(row, 0, -left * density, 0.0);
        }
        let (mut column, mut x, last_x) = (first_column, left.max(0.0), min(right, self.width));
        while x < last_x {
            let next_x = min(last_x, f64::from(column + 1));
            self.add_cell(row, column, (next_x - x) * density, (x + next_x) / 2.0 - f64::from(column));
            (column, x) = (column + 1, next_x);
        }
    }

    /// `offset` is the mean distance of the edge from the pixel's left side.
    #[inline]
    fn add_cell(&mut self, row: u32, column: u32, height: f64, offset: f64) {
        let (height, area) = (height as f32, (height * (1.0 - offset)) as f32);
        match self.cells.last_mut() {
            Some(cell) if (cell.row, cell.column) == (row, column) => {
                (cell.height, cell.area) = (cell.height + height, cell.area + area);
            }
            _ => self.cells.push(Cell { row, column, height, area }),
        }
    }

    /// Moves the cells to `sorted` by a counting sort on their rows. `row_offsets` gets the end of each row.
    fn sort_by_row(&mut self) {
        let rows = || self.cells.iter().map(|cell| cell.row);
        let (first_row, last_row) = (rows().min().unwrap_or(0), rows().max().unwrap_or(0));
        self.row_offsets.clear();
        self.row_offsets.resize((last_row - first_row) as usize + 1, 0);
        rows().for_each(|row| self.row_offsets[(row - first_row) as usize] += 1);
        self.row_offsets.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        self.sorted.resize(self.cells.len(), Cell::default());
        for cell in self.cells.drain(..) {
            let offset = &mut self.row_offsets[(cell.row - first_row) as usize];
            self.sorted[*offset] = cell;
            *offset += 1;
        }
    }

    /// Calls `emit(run, coverage)` in raster order for all covered pixels, and removes the edges.
    pub fn drain_runs(&mut self, mut emit: impl FnMut(Run, u8)) {
        self.sort_by_row();
        let mut start = 0;
        for &end in &self.row_offsets {
            let cells = &mut self.sorted[std::mem::replace(&mut start, end)..end];
            cells.sort_unstable_by_key(|cell| cell.column);
            let Some(&Cell { row, mut column, .. }) = cells.first() else { continue };
            let mut emit_columns = |start: u32, end: u32, winding: f32| {
                let coverage = (winding.abs() * 255.0 + 0.5) as u8;
                if start < end && coverage > 0 {
                    emit(Run { row, start, end }, coverage);
                }
            };
            // The coverage of the pixel at `column`, and of those after it.
            let (mut area, mut winding) = (0.0, 0.0);
            for cell in cells {
                if cell.column != column {
                    emit_columns(column, column + 1, area);
                    emit_columns(column + 1, cell.column, winding);
                    (column, area) = (cell.column, winding);
                }
                (area, winding) = (area + cell.area, winding + cell.height);
            }
            emit_columns(column, column + 1, area);
            emit_columns(column + 1, self.width as u32, winding);
        }
    }
}

/// One instruction, unlike `f64::min`, which also handles NaN.
#[inline]
fn min(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
