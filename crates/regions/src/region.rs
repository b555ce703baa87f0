use crate::Run;
use crate::contacts::for_each_contact;
use fearless_simd::{dispatch, f32x16, mask32x16, prelude::*};
use fearless_simd_macros::simd;
use meltwatch_core::{Pixel, PixelView, simd_level};
use ndarray::{ArrayView2, ArrayViewMut2, s};
use std::ops::Range;

/// A set of pixels, held as runs. Each measure but the area is computed on demand, in time that grows
/// with the runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region<'a> {
    runs: &'a [Run],
    area: usize,
}

/// The smallest box around a region.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BoundingBox {
    /// The rows that it covers.
    pub rows: Range<usize>,
    /// The columns that it covers.
    pub columns: Range<usize>,
}

impl<'a> Region<'a> {
    /// Views runs that are in raster order and do not touch within a row, such as a copy of another region's.
    #[inline]
    pub fn new(runs: &'a [Run]) -> Self {
        Self::with_area(runs, runs.iter().map(|run| run.length()).sum())
    }

    #[inline]
    pub(crate) fn with_area(runs: &'a [Run], area: usize) -> Self {
        Self { runs, area }
    }

    /// The runs, in raster order.
    #[inline]
    pub fn runs(self) -> &'a [Run] {
        self.runs
    }

    /// Each pixel's (row, column).
    pub fn pixels(self) -> impl Iterator<Item = (usize, usize)> + 'a {
        self.runs.iter().flat_map(|run| run.columns().map(|column| (run.row as usize, column)))
    }

    /// The number of pixels.
    #[inline]
    pub fn area(self) -> usize {
        self.area
    }

    /// The mean (x, y) of the pixels.
    #[inline]
    pub fn centroid(self) -> (f64, f64) {
        let (mut area, mut twice_x, mut y) = (0, 0, 0);
        for run in self.runs {
            let length = run.length() as i64;
            area += length;
            twice_x += length * (i64::from(run.start) + i64::from(run.end) - 1);
            y += length * i64::from(run.row);
        }
        (twice_x as f64 / (2 * area) as f64, y as f64 / area as f64)
    }

    /// The smallest box around the pixels.
    #[inline]
    pub fn bounding_box(self) -> BoundingBox {
        let (Some(first), Some(last)) = (self.runs.first(), self.runs.last()) else {
            return BoundingBox::default();
        };
        let (start, end) = (self.runs.iter())
            .fold((first.start, first.end), |(start, end), run| (start.min(run.start), end.max(run.end)));
        BoundingBox { rows: first.row as usize..last.row as usize + 1, columns: start as usize..end as usize }
    }

    /// Whether a pixel lies on the border of an image of shape `dim`.
    pub fn touches_border(self, dim: (usize, usize)) -> bool {
        let BoundingBox { rows, columns } = self.bounding_box();
        rows.start == 0 || columns.start == 0 || rows.end >= dim.0 || columns.end >= dim.1
    }

    /// The number of pixels that are in both regions.
    #[inline]
    pub fn overlap(self, other: Region) -> usize {
        self.overlap_below(other, 0)
    }

    /// The number of pixel sides between the region and what is not in it.
    pub fn outline_length(self) -> usize {
        2 * (self.runs.len() + self.area() - self.overlap_below(self, 1))
    }

    #[inline]
    fn overlap_below(self, other: Region, down: i64) -> usize {
        let mut shared = 0;
        for_each_contact(self.runs, other.runs, down, 0, |i, j| {
            shared += self.runs[i].shared_columns(other.runs[j]);
        });
        shared
    }

    /// The mean of `image` over the region; NaN if the region is empty or does not lie inside the image.
    #[inline]
    pub fn mean<P: Pixel>(self, image: ArrayView2<P>) -> f32 {
        let image = P::wrap_view(image);
        dispatch!(simd_level(), simd => compute_view_mean(simd, self.runs, &image))
    }

    /// UnionFind the region's pixels in `image` to `value`, as far as they lie inside it.
    pub fn fill_mask<T: Clone>(self, mut image: ArrayViewMut2<T>, value: T) {
        let (rows, width) = image.dim();
        for run in self.runs.iter().filter(|run| (run.row as usize) < rows) {
            let columns = width.min(run.start as usize)..width.min(run.end as usize);
            image.slice_mut(s![run.row as usize, columns]).fill(value.clone());
        }
    }
}

#[simd]
fn compute_view_mean<S: Simd>(simd: S, runs: &[Run], image: &PixelView) -> f32 {
    match image {
        PixelView::U8(image) => compute_mean(simd, runs, image),
        PixelView::U16(image) => compute_mean(simd, runs, image),
        PixelView::F32(image) => compute_mean(simd, runs, image),
    }
}

/// Sums full vectors with the pixels outside the run masked off: a loop over a short run's pixels
/// would be mispredicted once a run. The lanes are the same on every processor, and so is the result.
#[inline(always)]
fn compute_mean<S: Simd, P: Pixel>(simd: S, runs: &[Run], image: &ArrayView2<P>) -> f32 {
    const LANES: usize = 16;
    let (rows, width) = image.dim();
    let zero = f32x16::splat(simd, 0.0);
    let (mut sums, mut rest, mut area) = (zero, 0.0, 0);
    for run in runs {
        let Range { mut start, end } = run.columns();
        if run.row as usize >= rows || end > width {
            return f32::NAN;
        }
        area += run.length();
        let row = image.row(run.row as usize);
        let Some(pixels) = row.to_slice().filter(|_| width >= LANES) else {
            rest += run.columns().map(|column| row[column].into()).sum::<f32>();
            continue;
        };
        while start < end {
            let first = start.min(width - LANES);
            let window = &pixels[first..first + LANES];
            let values = f32x16::from_fn(simd, |lane| window[lane].into());
            let lane_mask = (1u64 << (end - first).min(LANES)) - (1 << (start - first));
            sums += mask32x16::from_bitmask(simd, lane_mask).select(values, zero);
            start = first + LANES;
        }
    }
    let mut lanes = sums.to_array();
    for half in [8, 4, 2, 1] {
        (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
    }
    (lanes[0] + rest) / area as f32
}
