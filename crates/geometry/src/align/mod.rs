//! Aligns the nominal build to layer images.
//!
//! 1. [`search`] correlates reduced images in the 8 orientations, and proposes poses.
//! 2. [`warp`] refines each pose from coarse to fine, by the displacements that [`tiles`] measures.
//! 3. The pose that matches most tiles is compared with each rival, on the tiles where the two differ.

mod layers;
mod masks;
mod search;
mod tiles;
mod warp;

pub use layers::{Alignment, align_layers};
pub use masks::{MaskAlignment, align_masks};

use meltwatch_core::PixelView;
use meltwatch_core::filter::{gaussian_blur, reduce_blocks};
use ndarray::{Array2, ArrayView2};

/// At most this many of the given layers are used, evenly spaced.
const MAX_SAMPLE_COUNT: usize = 6;
/// Larger images are aligned at a reduced resolution, which bounds memory.
const MAX_PIXEL_COUNT: usize = 6 << 20;
/// The sigma, in cells, of the blur that makes displacements of a cell or two linear.
const BLUR_SIGMA: f32 = 1.0;

fn select_samples<T>(samples: &[T]) -> impl Iterator<Item = &T> {
    let count = samples.len().min(MAX_SAMPLE_COUNT);
    (0..count).map(move |index| &samples[index * (samples.len() - 1) / (count - 1).max(1)])
}

/// The cell sizes in pixels from `coarsest`, a power of 2, to the finest that is used.
fn list_cell_sizes(coarsest: usize, (rows, columns): (usize, usize)) -> Vec<usize> {
    let halve = |&size: &usize| {
        (size > 1 && rows * columns / (size * size / 4) <= MAX_PIXEL_COUNT).then_some(size / 2)
    };
    std::iter::successors(Some(coarsest), halve).collect()
}

/// The blurred means of cells of `cell_size` pixels. Values that are not finite count as 0.
fn reduce_image(image: PixelView, cell_size: usize) -> Array2<f32> {
    let get_finite = |value: f32| if value.is_finite() { value } else { 0.0 };
    match image {
        PixelView::U8(pixels) => reduce_values(pixels, cell_size, f32::from),
        PixelView::U16(pixels) => reduce_values(pixels, cell_size, f32::from),
        PixelView::F32(pixels) => reduce_values(pixels, cell_size, get_finite),
    }
}

fn reduce_values<P: Copy>(image: ArrayView2<P>, cell_size: usize, convert: impl Fn(P) -> f32) -> Array2<f32> {
    let mean = |sums: &[f32], row_count: usize| sums.iter().sum::<f32>() / (sums.len() * row_count) as f32;
    let cells = match cell_size {
        1 => image.mapv(convert),
        _ => reduce_blocks(image, (cell_size, cell_size), |sum: f32, value| sum + convert(value), mean),
    };
    gaussian_blur(cells.view(), BLUR_SIGMA)
}

/// The pixel coordinate of the centre of cell 0.
fn get_cell_origin(cell_size: usize) -> f64 {
    (cell_size as f64 - 1.0) / 2.0
}
