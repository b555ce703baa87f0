//! The vector loops. None uses a fused multiply-add, so every processor gives the same bits.

pub(crate) mod gabor;
pub(crate) mod pointwise;
pub(crate) mod separable;
pub(crate) mod stencil;

use crate::plane::LANES;
use fearless_simd::{f32x16, prelude::*};

/// The `index`th vector of `values`.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], index: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[index * LANES..][..LANES])
}

#[inline(always)]
fn store<S: Simd>(vector: f32x16<S>, values: &mut [f32], index: usize) {
    vector.store_slice(&mut values[index * LANES..][..LANES]);
}
