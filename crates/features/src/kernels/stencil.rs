//! The 3 x 3 filters.

use super::{load, store};
use crate::plane::{LANES, Plane, Window};
use crate::step::Stencil;
use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

/// A pixel's neighbourhood, as [row][column].
type Neighbourhood<S> = [[f32x16<S>; 3]; 3];

#[simd]
pub(crate) fn apply<S: Simd>(simd: S, stencil: Stencil, input: Window, out: &mut Plane) {
    // A loop for each filter, so that it loads only the neighbours that it reads.
    macro_rules! each {
        ($patch:ident => $value:expr) => {
            for (row, out) in out.rows_mut().enumerate() {
                let lines = [input.at(row, 0), input.at(row + 1, 0), input.at(row + 2, 0)];
                for index in 0..out.len() / LANES {
                    let $patch = [
                        load_neighbours(simd, lines[0], index),
                        load_neighbours(simd, lines[1], index),
                        load_neighbours(simd, lines[2], index),
                    ];
                    store($value, out, index);
                }
            }
        };
    }
    match stencil {
        Stencil::Roberts => each!(p => length(p[1][1] - p[2][2], p[1][2] - p[2][1])),
        Stencil::Sobel => each!(p => gradient(p, 1.0, 2.0)),
        Stencil::Scharr => each!(p => gradient(p, 3.0, 10.0)),
        Stencil::Prewitt => each!(p => gradient(p, 1.0, 1.0)),
        Stencil::Median => each!(p => median(p)),
        Stencil::Variance => each!(p => variance(p)),
        Stencil::HessianHigh => each!(p => curvature(p, 1.0)),
        Stencil::HessianLow => each!(p => curvature(p, -1.0)),
    }
}

#[inline(always)]
fn load_neighbours<S: Simd>(simd: S, line: &[f32], index: usize) -> [f32x16<S>; 3] {
    let line = &line[index * LANES..][..LANES + 2];
    [load(simd, line, 0), load(simd, &line[1..], 0), load(simd, &line[2..], 0)]
}

#[inline(always)]
fn length<S: Simd>(x: f32x16<S>, y: f32x16<S>) -> f32x16<S> {
    (x * x + y * y).sqrt()
}

#[inline(always)]
fn gradient<S: Simd>(p: Neighbourhood<S>, corner: f32, side: f32) -> f32x16<S> {
    let (falling, rising) = (p[2][2] - p[0][0], p[0][2] - p[2][0]);
    length(
        (falling + rising) * corner + (p[1][2] - p[1][0]) * side,
        (falling - rising) * corner + (p[2][1] - p[0][1]) * side,
    )
}

#[inline(always)]
fn sort<S: Simd>([a, b, c]: [f32x16<S>; 3]) -> [f32x16<S>; 3] {
    let (low, high) = (a.min(b), a.max(b));
    [low.min(c), low.max(high.min(c)), high.max(c)]
}

/// With each row sorted, the median is the middle of the highest low, the middle middle and the lowest high.
#[inline(always)]
fn median<S: Simd>(p: Neighbourhood<S>) -> f32x16<S> {
    let (a, b, c) = (sort(p[0]), sort(p[1]), sort(p[2]));
    sort([a[0].max(b[0]).max(c[0]), sort([a[1], b[1], c[1]])[1], a[2].min(b[2]).min(c[2])])[1]
}

/// Taken about the centre pixel, so that a high level costs no precision.
#[inline(always)]
fn variance<S: Simd>(p: Neighbourhood<S>) -> f32x16<S> {
    let zero = f32x16::splat(p[1][1].simd, 0.0);
    let (mut sum, mut squares) = (zero, zero);
    for &value in p.as_flattened() {
        let offset = value - p[1][1];
        sum += offset;
        squares += offset * offset;
    }
    let mean = sum * (1.0 / 9.0);
    squares * (1.0 / 9.0) - mean * mean
}

#[inline(always)]
fn curvature<S: Simd>(p: Neighbourhood<S>, sign: f32) -> f32x16<S> {
    let xx = p[1][0] + p[1][2] - p[1][1] * 2.0;
    let yy = p[0][1] + p[2][1] - p[1][1] * 2.0;
    let xy = ((p[0][0] + p[2][2]) - (p[0][2] + p[2][0])) * 0.25;
    (xx + yy) * 0.5 + length((xx - yy) * 0.5, xy) * sign
}
