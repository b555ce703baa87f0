//! Arithmetic between planes.

use super::{load, store};
use crate::plane::{LANES, Plane, Window};
use crate::step::Arithmetic;
use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

#[simd]
pub(crate) fn arithmetic<S: Simd>(simd: S, arithmetic: Arithmetic, a: Window, b: Window, out: &mut Plane) {
    let zero = f32x16::splat(simd, 0.0);
    match arithmetic {
        Arithmetic::Sum => each(simd, a, b, out, |a, b| a + b),
        Arithmetic::Difference => each(simd, a, b, out, |a, b| a - b),
        Arithmetic::Product => each(simd, a, b, out, |a, b| a * b),
        Arithmetic::Ratio => each(
            simd,
            a,
            b,
            out,
            #[inline(always)]
            |a, b| b.abs().simd_gt(1e-12).select(a / b, zero),
        ),
        Arithmetic::Larger => each(
            simd,
            a,
            b,
            out,
            #[inline(always)]
            |a, b| a.simd_gt(b).select(a, b),
        ),
    }
}

#[simd]
pub(crate) fn magnitude<S: Simd>(simd: S, input: Window, out: &mut Plane) {
    each(simd, input, input, out, |value, _| value.abs());
}

#[inline(always)]
fn each<S: Simd>(
    simd: S,
    a: Window,
    b: Window,
    out: &mut Plane,
    value: impl Fn(f32x16<S>, f32x16<S>) -> f32x16<S>,
) {
    for (row, out) in out.rows_mut().enumerate() {
        let (a, b) = (a.at(row, 0), b.at(row, 0));
        for vector in 0..out.len() / LANES {
            store(value(load(simd, a, vector), load(simd, b, vector)), out, vector);
        }
    }
}
