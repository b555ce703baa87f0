//! Reads pixels of a layer through runs.

use meltwatch_core::statistics::quantile as core_quantile;
use meltwatch_core::{Pixel, PixelView};
use meltwatch_regions::runs::{area, intersection, translate};
use meltwatch_regions::{BoundingBox, Connectivity, Labeller, Region, Run, Threshold};
use ndarray::{ArrayView2, s};

/// Runs an expression on a [`PixelView`]'s array, whatever its pixel type.
macro_rules! with_pixel_view {
    ($view:expr, |$pixels:ident| $body:expr) => {
        match $view {
            meltwatch_core::PixelView::U8($pixels) => $body,
            meltwatch_core::PixelView::U16($pixels) => $body,
            meltwatch_core::PixelView::F32($pixels) => $body,
        }
    };
}
pub(crate) use with_pixel_view;

/// One run for each row of an image.
pub(crate) fn every_pixel((rows, columns): (usize, usize)) -> Vec<Run> {
    (0..rows as u32).filter(|_| columns > 0).map(|row| Run { row, start: 0, end: columns as u32 }).collect()
}

/// The quantile at the nearest rank. Format 1 models were trained on levels with this rounding.
pub(crate) fn quantile(values: &mut [f32], probability: f32) -> Option<f32> {
    let rank = (probability * values.len().checked_sub(1)? as f32).round();
    core_quantile(values, (f64::from(rank) + 0.5) / values.len() as f64)
}

/// The finite values among about `count` pixels that are evenly spread over `runs`.
pub(crate) fn sample(layer: PixelView, runs: &[Run], count: usize) -> Vec<f32> {
    fn gather<P: Pixel>(layer: ArrayView2<P>, runs: &[Run], count: usize) -> Vec<f32> {
        // An irrational step cannot alias with the image's width or a hatch pattern.
        let pixel_count = area(runs);
        let step = (pixel_count as f64 / (count as f64 + 0.618_034)).max(1.0);
        let (mut values, mut next) = (Vec::with_capacity(count.min(pixel_count) + 2), 0.0);
        for run in runs {
            let length = f64::from(run.end - run.start);
            while next < length {
                values.push(layer[(run.row as usize, (run.start + next as u32) as usize)].into());
                next += step;
            }
            next -= length;
        }
        values.retain(|value: &f32| value.is_finite());
        values
    }
    with_pixel_view!(layer, |pixels| gather(pixels, runs, count))
}

/// The pixels of `within` whose value exceeds `level`, in time proportional to the area of `within`.
pub(crate) fn select_above(layer: PixelView, within: &[Run], level: f32) -> Vec<Run> {
    fn scan<P: Pixel>(layer: ArrayView2<P>, within: &[Run], level: f32) -> Vec<Run> {
        let mut selected: Vec<Run> = Vec::with_capacity(within.len());
        for &Run { row, start, end } in within {
            let pixels = layer.row(row as usize);
            let is_above =
                |column: u32| (level.next_up()..=f32::MAX).contains(&pixels[column as usize].into());
            let mut column = start;
            while let Some(start) = (column..end).find(|&column| is_above(column)) {
                column = (start + 1..end).find(|&column| !is_above(column)).unwrap_or(end);
                selected.push(Run { row, start, end: column });
            }
        }
        selected
    }
    let BoundingBox { rows, columns } = Region::new(within).bounding_box();
    if columns.len() < 32 || 8 * area(within) < rows.len() * columns.len() {
        return with_pixel_view!(layer, |pixels| scan(pixels, within, level));
    }
    // The vectorised labeller is faster on the bounding box of a compact set.
    let (window, threshold) = (s![rows.clone(), columns.clone()], Threshold::above(level));
    let mut labeller = Labeller::new(Connectivity::Eight);
    let regions = with_pixel_view!(layer, |pixels| labeller.label(pixels.slice(window), &threshold));
    intersection(&translate(regions.runs(), rows.start, columns.start).collect::<Vec<_>>(), within)
}

/// Whether a layer holds no signal: it is constant, or sensor noise alone, so that neighbouring pixels differ as
/// much as distant ones do. Pixels that are not finite are ignored.
///
/// ```
/// use meltwatch_layers::parts::is_blank;
///
/// let mut layer = ndarray::Array2::<u16>::from_elem((40, 40), 100);
/// assert!(is_blank(layer.view().into()));
/// layer.slice_mut(ndarray::s![10..30, 10..30]).fill(900);
/// assert!(!is_blank(layer.view().into()));
/// ```
pub fn is_blank(layer: PixelView) -> bool {
    fn compare<P: Pixel>(layer: ArrayView2<P>) -> bool {
        // Whole rows are read, so that a part as small as the row step is seen.
        let row_step = (layer.len() / 500_000).clamp(1, 4);
        let (mut near, mut distant) = (0.0, 0.0);
        for row in (0..layer.nrows()).step_by(row_step) {
            let (pixels, other) = (layer.row(row), layer.row((row + layer.nrows() / 3) % layer.nrows()));
            let others = other.iter().cycle().skip(layer.ncols() / 3);
            for ((&value, &neighbour), &other) in pixels.iter().zip(pixels.iter().skip(1)).zip(others) {
                let [a, b] = [neighbour, other].map(|pixel| f64::from(value.into() - pixel.into()).powi(2));
                if (a + b).is_finite() {
                    (near, distant) = (near + a, distant + b);
                }
            }
        }
        near >= 0.9 * distant
    }
    with_pixel_view!(layer, |pixels| compare(pixels))
}

/// Shortens the lifetime of a view, which is invariant.
pub(crate) fn reborrow<'a>(layer: &'a PixelView) -> PixelView<'a> {
    with_pixel_view!(layer, |pixels| pixels.view().into())
}
