//! Pixels to runs.

use crate::{Foreground, Run, Threshold};
use fearless_simd::{dispatch, f32x16, prelude::*, u8x64, u16x32};
use fearless_simd_macros::simd;
use meltwatch_core::{Pixel, PixelView, simd_level};
use ndarray::ArrayView2;

/// Pixels are compared in words of this many, one bit each.
const WORD: usize = 64;
/// The rows that are tested for being dark at once.
const BAND: usize = 32;

/// Appends the foreground's runs in raster order. Returns false, having stopped, if there are over `limit`.
pub(crate) fn find_runs(
    image: PixelView,
    foreground: &dyn Foreground,
    runs: &mut Vec<Run>,
    limit: usize,
) -> bool {
    let mut out = Output { runs, limit, edges: [(0, 0); _], len: 0 };
    let vectorised = foreground.as_threshold().and_then(
        |threshold| dispatch!(simd_level(), simd => scan_threshold(simd, image, threshold, &mut out)),
    );
    let fits = vectorised.unwrap_or_else(|| match image {
        PixelView::U8(image) => scan_pixels(image, foreground, &mut out),
        PixelView::U16(image) => scan_pixels(image, foreground, &mut out),
        PixelView::F32(image) => scan_pixels(image, foreground, &mut out),
    });
    fits && out.flush()
}

/// Appends the runs of bit-packed rows, as [`Labeller::label_bits`](crate::Labeller::label_bits) takes them.
/// Returns false if there are over `limit`.
pub(crate) fn unpack_runs(
    rows: &[u32],
    words: &[u64],
    width: usize,
    runs: &mut Vec<Run>,
    limit: usize,
) -> bool {
    let mut out = Output { runs, limit, edges: [(0, 0); _], len: 0 };
    dispatch!(simd_level(), simd => scan_words(simd, rows, words, width, &mut out)) && out.flush()
}

#[simd]
fn scan_words<S: Simd>(_simd: S, rows: &[u32], words: &[u64], width: usize, out: &mut Output) -> bool {
    for (&row, words) in rows.iter().zip(words.chunks_exact(width.div_ceil(WORD).max(1))) {
        if !out.push_row(
            row as usize,
            width,
            #[inline(always)]
            |column| words[column / WORD],
        ) {
            return false;
        }
    }
    true
}

struct Output<'a> {
    runs: &'a mut Vec<Run>,
    limit: usize,
    /// The (row, column) where runs start and end, in turn, that are not yet in `runs`.
    edges: [(u32, u32); 2 * WORD + 2],
    len: usize,
}

impl Output<'_> {
    /// Turns one row's bits into runs. `word(column)` has a bit for each pixel from `column` on.
    /// Returns false if they exceed the limit.
    #[inline(always)]
    fn push_row(&mut self, row: usize, width: usize, word: impl Fn(usize) -> u64) -> bool {
        let mut inside = 0;
        for column in (0..width).step_by(WORD) {
            let bits = word(column);
            let mut edges = bits ^ (bits << 1 | inside);
            inside = bits >> (WORD - 1);
            if edges == 0 {
                continue;
            }
            if self.len > WORD && !self.flush() {
                return false;
            }
            // Writing four edges whether they exist or not is faster than a mispredicted branch for each.
            let count = edges.count_ones() as usize;
            for group in self.edges[self.len..self.len + WORD].as_chunks_mut::<4>().0 {
                for edge in group {
                    *edge = (row as u32, (column as u32).wrapping_add(edges.trailing_zeros()));
                    edges &= edges.wrapping_sub(1);
                }
                if edges == 0 {
                    break;
                }
            }
            self.len += count;
        }
        self.edges[self.len] = (row as u32, width as u32);
        self.len += inside as usize;
        true
    }

    /// Moves each pair of edges to `runs`. Returns false if they exceed the limit.
    fn flush(&mut self) -> bool {
        let (pairs, rest) = self.edges[..self.len].as_chunks();
        if pairs.len() > self.limit - self.runs.len() {
            return false;
        }
        self.runs.extend(pairs.iter().map(|&[(row, start), (_, end)]| Run { row, start, end }));
        (self.edges[0], self.len) = (rest.first().copied().unwrap_or_default(), rest.len());
        true
    }
}

fn scan_pixels<P: Pixel>(image: ArrayView2<P>, foreground: &dyn Foreground, out: &mut Output) -> bool {
    let (rows, width) = image.dim();
    (0..rows).all(|row| {
        out.push_row(row, width, |first| {
            (first..width.min(first + WORD))
                .filter(|&column| foreground.contains(row, column, image[[row, column]].into()))
                .fold(0, |bits, column| bits | 1 << (column - first))
        })
    })
}

/// `None` if the rows are not contiguous or the threshold holds no value of the type.
#[simd]
fn scan_threshold<S: Simd>(
    simd: S,
    image: PixelView,
    threshold: Threshold,
    out: &mut Output,
) -> Option<bool> {
    let Threshold { lowest, highest } = threshold;
    let integer_bounds = |full_scale: f32| {
        let (low, high) = (lowest.ceil(), highest.floor());
        (low <= high && low <= full_scale && high >= 0.0).then_some((low, high))
    };
    match image {
        PixelView::U8(image) => {
            let (low, high) = integer_bounds(u8::MAX.into())?;
            scan_vectors(simd, image, u8x64::splat(simd, low as u8), u8x64::splat(simd, high as u8), out)
        }
        PixelView::U16(image) => {
            let (low, high) = integer_bounds(u16::MAX.into())?;
            scan_vectors(simd, image, u16x32::splat(simd, low as u16), u16x32::splat(simd, high as u16), out)
        }
        PixelView::F32(image) => {
            scan_vectors(simd, image, f32x16::splat(simd, lowest), f32x16::splat(simd, highest), out)
        }
    }
}

#[inline(always)]
fn scan_vectors<S: Simd, P: Pixel, V: SimdBase<S, Element = P>>(
    simd: S,
    image: ArrayView2<P>,
    low: V,
    high: V,
    out: &mut Output,
) -> Option<bool> {
    let (rows, width) = image.dim();
    for first in (0..rows).step_by(BAND) {
        // With no branch on the pixels, the loads of a whole band are under way at once.
        let mut candidates = 0u32;
        for row in first..rows.min(first + BAND) {
            // The stride is the same in every row, so this fails on the first or never.
            candidates |= u32::from(!is_dark(simd, image.row(row).to_slice()?, low)) << (row - first);
        }
        while candidates != 0 {
            let row = first + candidates.trailing_zeros() as usize;
            let pixels = image.row(row).to_slice()?;
            if !out.push_row(
                row,
                width,
                #[inline(always)]
                |column| word_at(simd, pixels, column, low, high),
            ) {
                return Some(false);
            }
            candidates &= candidates - 1;
        }
    }
    Some(true)
}

/// A fast test that skips most rows of a video frame: one maximum a vector.
#[inline(always)]
fn is_dark<S: Simd, P: Pixel, V: SimdBase<S, Element = P>>(simd: S, pixels: &[P], low: V) -> bool {
    // A float's maximum may be NaN, which would hide its neighbours.
    if P::FULL_SCALE.is_none() || pixels.len() < V::LEN || low[0] == P::default() {
        return false;
    }
    let mut brightest = V::from_slice(simd, &pixels[pixels.len() - V::LEN..]);
    for chunk in pixels.chunks_exact(V::LEN) {
        brightest = brightest.max(V::from_slice(simd, chunk));
    }
    !brightest.simd_ge(low).any_true()
}

#[inline(always)]
fn word_at<S: Simd, P: Pixel, V: SimdBase<S, Element = P>>(
    simd: S,
    pixels: &[P],
    column: usize,
    low: V,
    high: V,
) -> u64 {
    let width = pixels.len();
    if width < WORD {
        let mut padded = [P::default(); WORD];
        padded[..width].copy_from_slice(pixels);
        return compare(simd, &padded, low, high) & ((1 << width) - 1);
    }
    // The last word is read from further left, so that it stays inside the row.
    let first = column.min(width - WORD);
    compare(simd, &pixels[first..first + WORD], low, high) >> (column - first)
}

#[inline(always)]
fn compare<S: Simd, P: Pixel, V: SimdBase<S, Element = P>>(simd: S, word: &[P], low: V, high: V) -> u64 {
    let mut bits = 0;
    for first in (0..WORD).step_by(V::LEN) {
        let values = V::from_slice(simd, &word[first..first + V::LEN]);
        bits |= (values.simd_ge(low) & values.simd_le(high)).to_bitmask() << first;
    }
    bits
}
