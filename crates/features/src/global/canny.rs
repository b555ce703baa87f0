//! Canny's edges, with OpenCV's rules for directions and ties.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use meltwatch_core::filter::mirror_index;
use meltwatch_core::simd_level;
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

const WEAK: u8 = 1;
pub(crate) const EDGE: u8 = 2;
const BAND: usize = 64;

/// Marks edges with [`EDGE`]; other pixels get a lower value.
pub(crate) fn edges(image: ArrayView2<f32>, low: f32, high: f32) -> Array2<u8> {
    let (height, width) = image.dim();
    let pixels = image.to_slice().expect("an extractor's images are row-major");
    let mut marks = vec![0; pixels.len()];
    let boundary_pixels = marks.par_chunks_mut(BAND * width).enumerate().flat_map_iter(|(band, marks)| {
        dispatch!(simd_level(), simd => suppress_non_maxima(simd, pixels, (height, width), band * BAND, [low, high], marks));
        let weak = positions(marks, WEAK);
        apply_hysteresis(marks, width, weak);
        // Edges may continue into the bands above and below.
        let (first, last) = (band * BAND * width, marks.len() - width);
        let ends = [0, last].map(|start| positions(&marks[start..][..width], WEAK).into_iter().map(move |x| first + start + x));
        ends.into_iter().flatten()
    });
    let boundary_pixels = boundary_pixels.collect();
    apply_hysteresis(&mut marks, width, boundary_pixels);
    Array2::from_shape_vec((height, width), marks).expect("there is a mark for each pixel")
}

fn positions(marks: &[u8], mark: u8) -> Vec<usize> {
    let chunks = marks
        .chunks(16)
        .enumerate()
        .filter(|(_, chunk)| chunk.iter().fold(false, |any, &m| any | (m == mark)));
    chunks
        .flat_map(|(index, chunk)| {
            (0..chunk.len()).filter(move |&x| chunk[x] == mark).map(move |x| index * 16 + x)
        })
        .collect()
}

/// Hysteresis: makes edges of the `weak` pixels that touch one, and of all the weak pixels joined to those.
fn apply_hysteresis(marks: &mut [u8], width: usize, weak: Vec<usize>) {
    let height = marks.len() / width;
    let neighbours = |index: usize| {
        let (row, column) = (index / width, index % width);
        let (left, right) = (column.saturating_sub(1), (column + 1).min(width - 1));
        [row.saturating_sub(1), row, (row + 1).min(height - 1)]
            .map(|row| [left, column, right].map(|x| row * width + x))
    };
    let mut stack = Vec::new();
    for start in weak {
        if marks[start] == WEAK
            && neighbours(start).as_flattened().iter().fold(0, |all, &near| all | marks[near]) >= EDGE
        {
            marks[start] = EDGE;
            stack.push(start);
        }
        while let Some(index) = stack.pop() {
            for &near in neighbours(index).as_flattened() {
                if marks[near] == WEAK {
                    marks[near] = EDGE;
                    stack.push(near);
                }
            }
        }
    }
}

/// One row's gradient. `length` has a 0 at each end.
#[derive(Clone)]
struct Gradients {
    x: Vec<f32>,
    y: Vec<f32>,
    length: Vec<f32>,
}

impl Gradients {
    #[inline(always)]
    fn measure(&mut self, pixels: &[f32], (height, width): (usize, usize), row: isize) {
        if !(0..height as isize).contains(&row) {
            return self.length.fill(0.0);
        }
        let [a, b, c] =
            [row - 1, row, row + 1].map(|row| &pixels[mirror_index(row, height) * width..][..width]);
        let (x, y) = (&mut self.x[..width], &mut self.y[..width]);
        let sobel = |left: usize, middle: usize, right: usize| {
            let x = (a[right] - a[left]) + (c[right] - c[left]) + 2.0 * (b[right] - b[left]);
            (x, (c[left] - a[left]) + (c[right] - a[right]) + 2.0 * (c[middle] - a[middle]))
        };
        for left in 0..width.saturating_sub(2) {
            (x[left + 1], y[left + 1]) = sobel(left, left + 1, left + 2);
        }
        for end in [0, width - 1] {
            (x[end], y[end]) =
                sobel(mirror_index(end as isize - 1, width), end, mirror_index(end as isize + 1, width));
        }
        for (length, (x, y)) in self.length[1..].iter_mut().zip(x.iter().zip(&*y)) {
            *length = x.abs() + y.abs();
        }
    }
}

/// Marks the pixels whose gradient is longer than that of their two neighbours along it.
#[simd]
fn suppress_non_maxima<S: Simd>(
    _: S,
    pixels: &[f32],
    dim: (usize, usize),
    top: usize,
    thresholds: [f32; 2],
    marks: &mut [u8],
) {
    const TAN_22_5: f32 = std::f32::consts::SQRT_2 - 1.0;
    let ([low, high], width) = (thresholds, dim.1);
    let blank = Gradients { x: vec![0.0; width], y: vec![0.0; width], length: vec![0.0; width + 2] };
    let mut rows = [blank.clone(), blank.clone(), blank];
    rows[1].measure(pixels, dim, top as isize - 1);
    rows[2].measure(pixels, dim, top as isize);
    for (row, marks) in marks.chunks_exact_mut(width).enumerate() {
        rows.rotate_left(1);
        rows[2].measure(pixels, dim, (top + row + 1) as isize);
        let shifted = |row: usize, by: usize| &rows[row].length[by..][..width];
        let (north_west, north, north_east) = (shifted(0, 0), shifted(0, 1), shifted(0, 2));
        let (west, centre, east) = (shifted(1, 0), shifted(1, 1), shifted(1, 2));
        let (south_west, south, south_east) = (shifted(2, 0), shifted(2, 1), shifted(2, 2));
        let (dx, dy, marks) = (&rows[1].x[..width], &rows[1].y[..width], &mut marks[..width]);
        for at in 0..width {
            let (x, y, length) = (dx[at].abs(), dy[at].abs(), centre[at]);
            let (is_horizontal, is_vertical) = (y < x * TAN_22_5, y * TAN_22_5 > x);
            let falling = (dx[at] < 0.0) == (dy[at] < 0.0);
            let diagonal = (falling & (length > north_west[at]) & (length > south_east[at]))
                | (!falling & (length > north_east[at]) & (length > south_west[at]));
            let ridge = (is_horizontal & (length > west[at]) & (length >= east[at]))
                | (is_vertical & (length > north[at]) & (length >= south[at]))
                | (!is_horizontal & !is_vertical & diagonal);
            marks[at] = u8::from(ridge & (length > low)) + u8::from(ridge & (length > high));
        }
    }
}
