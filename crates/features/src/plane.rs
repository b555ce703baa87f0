use crate::Tile;
use meltwatch_core::filter::mirror_index;
use ndarray::{ArrayView2, ArrayViewMut2, ShapeBuilder};

/// Rows are padded to a multiple of this, so that kernels need no scalar tail.
pub(crate) const LANES: usize = 16;

/// One step's values over a tile and a margin around it. The padding of its rows holds arbitrary
/// values, which only ever flow into other padding.
#[derive(Default)]
pub(crate) struct Plane {
    values: Vec<f32>,
    /// The first value that starts a cache line.
    start: usize,
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
    pub margin: usize,
}

impl Plane {
    /// Shapes it for a tile of `dim`, keeping its memory.
    pub fn reshape(&mut self, dim: (usize, usize), margin: usize) {
        (self.rows, self.columns, self.margin) = (dim.0 + 2 * margin, dim.1 + 2 * margin, margin);
        self.stride = self.columns.next_multiple_of(LANES);
        // Capacity to align the start, and for a kernel's last vectors to overhang the last row.
        let length = self.rows * self.stride + 4 * LANES;
        if self.values.len() < length {
            self.values = vec![0.0; length];
            self.start = self.values.as_ptr().align_offset(LANES * size_of::<f32>()) % LANES;
        }
    }

    /// The values from the corner of the area that extends `margin` beyond the tile.
    pub fn window(&self, margin: usize) -> Window<'_> {
        let inset = self.margin - margin;
        Window { values: &self.values[self.start + inset * (self.stride + 1)..], stride: self.stride }
    }

    /// Every row, with its padding.
    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        self.values[self.start..][..self.rows * self.stride].chunks_exact_mut(self.stride)
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values[self.start + row * self.stride..][..self.stride]
    }

    /// The tile and `margin` pixels around it.
    pub fn view(&self, margin: usize) -> ArrayView2<'_, f32> {
        let trim = 2 * (self.margin - margin);
        let shape = (self.rows - trim, self.columns - trim).strides((self.stride, 1));
        ArrayView2::from_shape(shape, self.window(margin).values).expect("the plane holds its rows")
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, f32> {
        let shape = (self.rows, self.columns).strides((self.stride, 1));
        ArrayViewMut2::from_shape(shape, &mut self.values[self.start..]).expect("the plane holds its rows")
    }

    /// Copies from a row-major image, mirrored at its edges.
    #[inline(always)]
    pub fn load<T: Copy>(&mut self, image: ArrayView2<T>, tile: &Tile, convert: impl Fn(T) -> f32) {
        let (height, width) = image.dim();
        let pixels = image.to_slice().expect("an extractor's images are row-major");
        let (margin, columns) = (self.margin, self.columns);
        let (top, left) =
            (tile.rows.start as isize - margin as isize, tile.columns.start as isize - margin as isize);
        let inside = tile.expanded(margin, (height, width)).columns;
        let before = (inside.start as isize - left) as usize;
        for (row, out) in self.rows_mut().enumerate() {
            let source = &pixels[mirror_index(top + row as isize, height) * width..][..width];
            for (out, &value) in out[before..].iter_mut().zip(&source[inside.clone()]) {
                *out = convert(value);
            }
            for column in (0..before).chain(before + inside.len()..columns) {
                out[column] = convert(source[mirror_index(left + column as isize, width)]);
            }
        }
    }
}

/// Part of a plane, from some corner on.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    pub values: &'a [f32],
    pub stride: usize,
}

impl<'a> Window<'a> {
    /// The values from this position on.
    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> &'a [f32] {
        &self.values[row * self.stride + column..]
    }
}
