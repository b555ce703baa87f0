//! Filters that run down the columns and then along the rows: Gaussian, minimum and maximum.

use super::{load, store};
use crate::plane::{LANES, Plane, Window};
use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

/// How the centre, and then each pair of pixels at one distance from it, join the result.
trait Fold: Copy {
    fn start<S: Simd>(self, centre: f32x16<S>) -> f32x16<S>;
    fn add<S: Simd>(self, total: f32x16<S>, distance: usize, a: f32x16<S>, b: f32x16<S>) -> f32x16<S>;
}

impl Fold for &[f32] {
    #[inline(always)]
    fn start<S: Simd>(self, centre: f32x16<S>) -> f32x16<S> {
        centre * self[0]
    }

    #[inline(always)]
    fn add<S: Simd>(self, total: f32x16<S>, distance: usize, a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        total + (a + b) * self[distance]
    }
}

#[derive(Clone, Copy)]
struct Extreme<const HIGHEST: bool>;

impl<const HIGHEST: bool> Fold for Extreme<HIGHEST> {
    #[inline(always)]
    fn start<S: Simd>(self, centre: f32x16<S>) -> f32x16<S> {
        centre
    }

    #[inline(always)]
    fn add<S: Simd>(self, total: f32x16<S>, _: usize, a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        if HIGHEST { total.max(a.max(b)) } else { total.min(a.min(b)) }
    }
}

#[simd]
pub(crate) fn blur<S: Simd>(simd: S, input: Window, weights: &[f32], line: &mut Plane, out: &mut Plane) {
    filter_both_axes(simd, input, weights, weights.len() - 1, line, out);
}

#[simd]
pub(crate) fn minimum<S: Simd>(simd: S, input: Window, radius: usize, line: &mut Plane, out: &mut Plane) {
    filter_both_axes(simd, input, Extreme::<false>, radius, line, out);
}

#[simd]
pub(crate) fn maximum<S: Simd>(simd: S, input: Window, radius: usize, line: &mut Plane, out: &mut Plane) {
    filter_both_axes(simd, input, Extreme::<true>, radius, line, out);
}

#[inline(always)]
fn filter_both_axes<S: Simd>(
    simd: S,
    input: Window,
    fold: impl Fold,
    radius: usize,
    line: &mut Plane,
    out: &mut Plane,
) {
    // A few rows at a time: reading a row at once after writing it, shifted, would stall the processor.
    const BAND: usize = 8;
    line.reshape((BAND, out.columns + 2 * radius), 0);
    for top in (0..out.rows).step_by(BAND) {
        let band = BAND.min(out.rows - top);
        for row in 0..band {
            filter_line(simd, input.at(top + row, 0), input.stride, fold, radius, line.row_mut(row));
        }
        for row in 0..band {
            filter_line(simd, line.window(0).at(row, 0), 1, fold, radius, out.row_mut(top + row));
        }
    }
}

/// Folds `input[x]`, `input[x + step]`, ... `input[x + 2 * radius * step]` into `out[x]`.
#[inline(always)]
fn filter_line<S: Simd>(
    simd: S,
    input: &[f32],
    step: usize,
    fold: impl Fold,
    radius: usize,
    out: &mut [f32],
) {
    let mut x = 0;
    while x + 4 * LANES <= out.len() {
        block::<S, 4>(simd, &input[x..], step, fold, radius, &mut out[x..]);
        x += 4 * LANES;
    }
    while x < out.len() {
        block::<S, 1>(simd, &input[x..], step, fold, radius, &mut out[x..]);
        x += LANES;
    }
}

#[inline(always)]
fn block<S: Simd, const N: usize>(
    simd: S,
    input: &[f32],
    step: usize,
    fold: impl Fold,
    radius: usize,
    out: &mut [f32],
) {
    let tap = |index: usize| &input[index * step..][..N * LANES];
    let mut totals = [f32x16::splat(simd, 0.0); N];
    for (index, total) in totals.iter_mut().enumerate() {
        *total = fold.start(load(simd, tap(radius), index));
    }
    for distance in 1..radius + 1 {
        let (before, after) = (tap(radius - distance), tap(radius + distance));
        for (index, total) in totals.iter_mut().enumerate() {
            *total = fold.add(*total, distance, load(simd, before, index), load(simd, after, index));
        }
    }
    for (index, total) in totals.into_iter().enumerate() {
        store(total, out, index);
    }
}
