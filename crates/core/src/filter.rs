//! Separable smoothing and block means.

use crate::{Pixel, simd_level};
use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array2, ArrayView2, Axis, aview_mut1};

const LANES: usize = 16;

/// The normalised weights of a Gaussian, from its centre outwards.
pub fn gaussian_weights(sigma: f32, radius: usize) -> Vec<f32> {
    let density = |offset: usize| (-0.5 * (offset as f64 / f64::from(sigma)).powi(2)).exp();
    let sum = 1.0 + 2.0 * (1..=radius).map(density).sum::<f64>();
    (0..=radius).map(|offset| (density(offset) / sum) as f32).collect()
}

/// The index in `0..length` that `position` reflects to, without repeating the end values: `cb|abcd|cb`.
#[inline]
pub fn mirror_index(position: isize, length: usize) -> usize {
    if (0..length as isize).contains(&position) {
        return position as usize;
    }
    let period = (2 * length).saturating_sub(2).max(1);
    let phase = position.rem_euclid(period as isize) as usize;
    if phase < length { phase } else { period - phase }
}

/// A Gaussian blur, truncated at 3 `sigma`, with the border replicated. `sigma` must be positive.
pub fn gaussian_blur(image: ArrayView2<f32>, sigma: f32) -> Array2<f32> {
    convolve_separable(image, &gaussian_weights(sigma, (3.0 * sigma).ceil() as usize))
}

/// Convolves the columns and then the rows with a symmetric kernel, whose `weights` run from its centre
/// outwards. The border is replicated.
pub fn convolve_separable(image: ArrayView2<f32>, weights: &[f32]) -> Array2<f32> {
    let mut output = Array2::zeros(image.dim());
    if !image.is_empty() && !weights.is_empty() {
        let image = image.as_standard_layout();
        if let (Some(input), Some(pixels)) = (image.as_slice(), output.as_slice_mut()) {
            dispatch!(simd_level(), simd => convolve_image(simd, input, image.ncols(), weights, pixels));
        }
    }
    output
}

#[simd]
fn convolve_image<S: Simd>(simd: S, input: &[f32], width: usize, weights: &[f32], output: &mut [f32]) {
    let (radius, last_row) = (weights.len() - 1, input.len() / width - 1);
    let mut line = vec![0.0; width + 2 * radius];
    for (row, output) in output.chunks_exact_mut(width).enumerate() {
        let rows = |distance: usize| {
            [row.saturating_sub(distance), last_row.min(row + distance)].map(|row| &input[row * width..])
        };
        convolve_line(simd, weights, rows, &mut line[radius..][..width]);
        let (first, last) = (line[radius], line[radius + width - 1]);
        line[..radius].fill(first);
        line[radius + width..].fill(last);
        convolve_line(
            simd,
            weights,
            |distance| [&line[radius - distance..], &line[radius + distance..]],
            output,
        );
    }
}

/// Fills `output` with the weighted sum of lines. `lines(distance)` gives the two lines at that distance from
/// the centre, each at least as long as `output`.
#[doc(hidden)]
#[inline(always)]
pub fn convolve_line<'a, S: Simd>(
    simd: S,
    weights: &[f32],
    lines: impl Fn(usize) -> [&'a [f32]; 2],
    output: &mut [f32],
) {
    let (width, centre) = (output.len(), lines(0)[0]);
    let taps = || weights.iter().enumerate().skip(1).map(|(distance, &weight)| (lines(distance), weight));
    if width < LANES {
        for (x, output) in output.iter_mut().enumerate() {
            *output =
                taps().fold(centre[x] * weights[0], |sum, ([a, b], weight)| sum + (a[x] + b[x]) * weight);
        }
        return;
    }
    for start in (0..width).step_by(LANES) {
        // The last vector overlaps its predecessor.
        let columns = start.min(width - LANES)..start.min(width - LANES) + LANES;
        let mut sum = f32x16::from_slice(simd, &centre[columns.clone()]) * weights[0];
        for ([a, b], weight) in taps() {
            let (a, b) = (&a[columns.clone()], &b[columns.clone()]);
            sum += (f32x16::from_slice(simd, a) + f32x16::from_slice(simd, b)) * weight;
        }
        output[columns].copy_from_slice(&sum.to_array());
    }
}

/// Reduces blocks of `block` = (rows, columns) pixels, which are smaller at the far borders. `fold` runs down
/// each column of a block, which vectorises; `finish` gets the block's column totals and its row count.
pub fn reduce_blocks<P: Copy, T: Copy + Default, U: Clone + Default>(
    image: ArrayView2<P>,
    block: (usize, usize),
    fold: impl Fn(T, P) -> T,
    finish: impl Fn(&[T], usize) -> U,
) -> Array2<U> {
    let (height, width) = (block.0.max(1), block.1.max(1));
    let mut output = Array2::default((image.nrows().div_ceil(height), image.ncols().div_ceil(width)));
    let mut totals = vec![T::default(); image.ncols()];
    for (band, mut output) in image.axis_chunks_iter(Axis(0), height).zip(output.rows_mut()) {
        totals.fill(T::default());
        for row in band.rows() {
            aview_mut1(&mut totals).zip_mut_with(&row, |total, &value| *total = fold(*total, value));
        }
        for (output, totals) in output.iter_mut().zip(totals.chunks(width)) {
            *output = finish(totals, band.nrows());
        }
    }
    output
}

/// The mean of each block of `block` = (rows, columns) pixels.
///
/// ```
/// # use {meltwatch_core::filter::block_means, ndarray::array};
/// assert_eq!(block_means(array![[1u8, 3, 10], [5, 7, 20]].view(), (2, 2)), array![[4.0, 15.0]]);
/// ```
pub fn block_means<P: Pixel>(image: ArrayView2<P>, block: (usize, usize)) -> Array2<f32> {
    let mean = |sums: &[f32], row_count: usize| sums.iter().sum::<f32>() / (sums.len() * row_count) as f32;
    reduce_blocks(image, block, |sum: f32, value| sum + value.into(), mean)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separable_convolution_matches_the_2d_sum() {
        let weights = [0.4, 0.2, 0.1];
        for (rows, columns) in [(1, 1), (2, 15), (7, 16), (5, 37)] {
            let image = Array2::from_shape_fn((rows, columns), |(y, x)| ((y * 31 + x * 17) % 23) as f32);
            for ((y, x), actual) in convolve_separable(image.view(), &weights).indexed_iter() {
                let clamp = |index: usize, offset: isize, len: usize| {
                    index.saturating_add_signed(offset).min(len - 1)
                };
                let offsets = (-2..=2isize).flat_map(|dy| (-2..=2isize).map(move |dx| (dy, dx)));
                let terms = offsets.map(|(dy, dx)| {
                    let weight = weights[dy.unsigned_abs()] * weights[dx.unsigned_abs()];
                    weight * image[(clamp(y, dy, rows), clamp(x, dx, columns))]
                });
                assert!((actual - terms.sum::<f32>()).abs() < 1e-4, "{rows} x {columns} at ({x}, {y})");
            }
        }
    }
}
