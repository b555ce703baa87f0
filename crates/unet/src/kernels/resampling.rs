//! 2 x 2 max pooling, nearest-neighbour upsampling onto a skip connection, and their gradients.

use super::{Mask, active_groups};
use crate::tensor::{GROUP, Tensor};
use fearless_simd::{f32x8, prelude::*};
use fearless_simd_macros::simd;

#[simd]
pub(crate) fn max_pool<S: Simd>(simd: S, input: &Tensor, mask: Mask, output: &mut Tensor) {
    output.reshape(input.channel_count, (input.rows / 2, input.columns / 2));
    for block in 0..input.block_count() {
        for row in 0..output.rows {
            let upper = input.row(block, 2 * row).as_chunks::<2>().0;
            let lower = input.row(block, 2 * row + 1).as_chunks::<2>().0;
            let output = output.row_mut(block, row);
            for start in active_groups(mask, row, output.len()) {
                for column in start..start + GROUP {
                    let ([a, b], [c, d]) = (&upper[column], &lower[column]);
                    output[column].store(a.load(simd).max(b.load(simd)).max(c.load(simd).max(d.load(simd))));
                }
            }
        }
    }
}

/// Adds each output gradient to the gradient of the first input that equals the maximum.
#[simd]
pub(crate) fn backpropagate_max_pool<S: Simd>(
    simd: S,
    (input, output): (&Tensor, &Tensor),
    output_gradient: &Tensor,
    input_gradient: &mut Tensor,
) {
    let zero = f32x8::splat(simd, 0.0);
    for block in 0..input.block_count() {
        for row in 0..output.rows {
            let pooled = output.row(block, row).iter().zip(output_gradient.row(block, row));
            for (column, (maximum, gradient)) in pooled.enumerate() {
                let (maximum, mut remaining) = (maximum.load(simd), gradient.load(simd));
                for input_row in [2 * row, 2 * row + 1] {
                    let values = &input.row(block, input_row)[2 * column..][..2];
                    let gradients = &mut input_gradient.row_mut(block, input_row)[2 * column..][..2];
                    for (value, gradient) in values.iter().zip(gradients) {
                        let routed = value.load(simd).simd_eq(maximum).select(remaining, zero);
                        gradient.store(gradient.load(simd) + routed);
                        remaining -= routed;
                    }
                }
            }
        }
    }
}

#[simd]
pub(crate) fn upsample_add<S: Simd>(simd: S, input: &Tensor, skip: &Tensor, mask: Mask, output: &mut Tensor) {
    output.reshape(skip.channel_count, skip.dim());
    for block in 0..skip.block_count() {
        for row in 0..skip.rows {
            let (input, skip) = (input.row(block, row / 2), skip.row(block, row));
            let output = output.row_mut(block, row);
            for start in active_groups(mask, row, output.len()) {
                for column in start..start + GROUP {
                    output[column].store(input[column / 2].load(simd) + skip[column].load(simd));
                }
            }
        }
    }
}

#[simd]
pub(crate) fn backpropagate_upsample<S: Simd>(
    simd: S,
    output_gradient: &Tensor,
    input_gradient: &mut Tensor,
) {
    let (rows, columns) = output_gradient.dim();
    input_gradient.reshape(output_gradient.channel_count, (rows / 2, columns / 2));
    for block in 0..output_gradient.block_count() {
        for row in 0..rows / 2 {
            let upper = output_gradient.row(block, 2 * row).as_chunks::<2>().0;
            let lower = output_gradient.row(block, 2 * row + 1).as_chunks::<2>().0;
            for (sum, ([a, b], [c, d])) in
                input_gradient.row_mut(block, row).iter_mut().zip(upper.iter().zip(lower))
            {
                sum.store((a.load(simd) + b.load(simd)) + (c.load(simd) + d.load(simd)));
            }
        }
    }
}
