//! Removes a smooth gradient from the powder bed.

use super::sampling::{quantile, with_pixel_view};
use crate::linear::solve_positive_definite;
use meltwatch_core::{Pixel, PixelView};
use ndarray::{Array2, ArrayView2, Zip};

/// The surface is fitted to a grid of this many blocks along each side, with this many samples along each block.
const BLOCK_COUNT: usize = 12;
const SAMPLE_COUNT: usize = 6;
/// A surface whose range is below this fraction of the parts' signal is left in the image.
const MIN_RELATIVE_RANGE: f32 = 0.15;

/// The terms of a quadratic surface, at coordinates from -1 to 1.
fn basis(x: f32, y: f32) -> [f32; 6] {
    [1.0, x, y, x * x, x * y, y * y]
}

fn evaluate(coefficients: &[f32; 6], x: f32, y: f32) -> f32 {
    basis(x, y).iter().zip(coefficients).map(|(term, coefficient)| term * coefficient).sum()
}

/// The layer with an even background, if it shows bright parts on an unevenly lit or heated bed.
pub(crate) fn flatten_background(layer: PixelView) -> Option<Array2<f32>> {
    with_pixel_view!(layer, |pixels| flatten(pixels))
}

fn flatten<P: Pixel>(layer: ArrayView2<P>) -> Option<Array2<f32>> {
    let (rows, columns) = layer.dim();
    let side = BLOCK_COUNT * SAMPLE_COUNT;
    if rows.min(columns) < side {
        return None;
    }
    let coordinate = |index: usize, count: usize| (2 * index + 1) as f32 / count as f32 - 1.0;
    let samples = Array2::from_shape_fn((side, side), |(row, column)| {
        let value: f32 =
            layer[((2 * row + 1) * rows / (2 * side), (2 * column + 1) * columns / (2 * side))].into();
        [coordinate(column, side), coordinate(row, side), if value.is_finite() { value } else { f32::MAX }]
    });
    let blocks = samples.exact_chunks((SAMPLE_COUNT, SAMPLE_COUNT)).into_iter();
    let minima: Vec<_> =
        blocks.filter_map(|block| block.iter().copied().min_by(|a, b| a[2].total_cmp(&b[2]))).collect();
    let surface = fit_lower_envelope(&minima)?;

    let mut heights: Vec<_> = minima.iter().map(|&[x, y, _]| evaluate(&surface, x, y)).collect();
    let (low, high) = (quantile(&mut heights, 0.0)?, quantile(&mut heights, 1.0)?);
    let mut residuals: Vec<_> =
        samples.iter().map(|&[x, y, value]| value - evaluate(&surface, x, y)).collect();
    let [lowest, lower, signal] = [0.02, 0.25, 0.99].map(|p| quantile(&mut residuals, p).unwrap_or(0.0));
    let has_parts = signal > 12.0 * (lower - lowest) && signal < f32::MAX / 2.0;
    (has_parts && high - low > MIN_RELATIVE_RANGE * signal).then(|| {
        Zip::indexed(layer).par_map_collect(|(row, column), &pixel| {
            pixel.into() + low - evaluate(&surface, coordinate(column, columns), coordinate(row, rows))
        })
    })
}

/// Least squares on the points that lie lowest under the previous fit, because a block inside a part has no bed.
fn fit_lower_envelope(points: &[[f32; 3]]) -> Option<[f32; 6]> {
    let mut surface = [0.0; 6];
    for _ in 0..5 {
        let residual = |&[x, y, value]: &[f32; 3]| value - evaluate(&surface, x, y);
        let limit = quantile(&mut points.iter().map(residual).collect::<Vec<_>>(), 0.5)?;
        let (mut normal, mut right) = (Array2::<f64>::eye(6) * 1e-3, vec![0.0; 6]);
        for &[x, y, value] in points.iter().filter(|point| residual(point) <= limit) {
            let terms = basis(x, y).map(f64::from);
            normal.indexed_iter_mut().for_each(|((i, j), sum)| *sum += terms[i] * terms[j]);
            right.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term * f64::from(value));
        }
        let solution = solve_positive_definite(normal, right)?;
        surface = std::array::from_fn(|index| solution[index] as f32);
    }
    Some(surface)
}
