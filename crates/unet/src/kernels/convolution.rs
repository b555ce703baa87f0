//! Direct 3 x 3 convolution and its gradients. The lanes of a vector are output channels.

use super::{Mask, active_groups};
use crate::tensor::{GROUP, LANES, Lanes, Tensor};
use fearless_simd::{f32x8, prelude::*};
use fearless_simd_macros::simd;

pub(crate) const TAPS: usize = 9;
/// The slope of the leaky ReLU below 0.
const NEGATIVE_SLOPE: f32 = 0.1;
/// The pixels of one pass of the weight gradient: their inputs and gradients fit in the L1 cache.
const CHUNK_LENGTH: usize = 256;

/// The weights or gradients from one block of input channels to one block of output channels, as
/// (kernel row, input lane, kernel column).
type WeightBlock = [[[Lanes; 3]; LANES]; 3];

/// The weights and biases of a convolution, or their gradients, in the layout of the kernels.
#[derive(Clone, Debug)]
pub(crate) struct PackedWeights {
    input_count: usize,
    output_count: usize,
    /// (output block, input block)
    blocks: Vec<WeightBlock>,
    biases: Vec<Lanes>,
}

impl PackedWeights {
    pub fn zeros(input_count: usize, output_count: usize) -> Self {
        let (input_blocks, output_blocks) = (input_count.div_ceil(LANES), output_count.div_ceil(LANES));
        let blocks = vec![WeightBlock::default(); input_blocks * output_blocks];
        Self { input_count, output_count, blocks, biases: vec![Lanes::default(); output_blocks] }
    }

    /// Calls `visit(output, input, tap, weight)` for each weight.
    #[inline(always)]
    pub fn for_each_weight(&mut self, mut visit: impl FnMut(usize, usize, usize, &mut f32)) {
        let input_blocks = self.input_count.div_ceil(LANES);
        for (index, block) in self.blocks.iter_mut().enumerate() {
            let (first_output, first_input) = (index / input_blocks * LANES, index % input_blocks * LANES);
            for (kernel_row, inputs) in block.iter_mut().enumerate() {
                for (input, taps) in (first_input..self.input_count).zip(inputs) {
                    for (tap, lanes) in (3 * kernel_row..).zip(taps) {
                        for (output, weight) in (first_output..self.output_count).zip(&mut lanes.0) {
                            visit(output, input, tap, weight);
                        }
                    }
                }
            }
        }
    }

    pub fn biases_mut(&mut self) -> impl Iterator<Item = &mut f32> {
        self.biases.iter_mut().flat_map(|lanes| &mut lanes.0).take(self.output_count)
    }

    /// Sets the values to the sum of `terms`, added in order.
    pub fn assign_sum<'a>(&mut self, terms: impl Iterator<Item = &'a Self>) {
        self.clear();
        for term in terms {
            let blocks = self.blocks.as_flattened_mut().as_flattened_mut().as_flattened_mut();
            add_lanes(blocks, term.blocks.as_flattened().as_flattened().as_flattened());
            add_lanes(&mut self.biases, &term.biases);
        }
    }

    fn clear(&mut self) {
        self.blocks.fill(WeightBlock::default());
        self.biases.fill(Lanes::default());
    }
}

fn add_lanes(sums: &mut [Lanes], terms: &[Lanes]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        sum.0 = std::array::from_fn(|lane| sum.0[lane] + term.0[lane]);
    }
}

/// Convolves `input` with zero padding, and applies the leaky ReLU if `is_activated`.
#[simd]
pub(crate) fn convolve<S: Simd>(
    simd: S,
    input: &Tensor,
    weights: &PackedWeights,
    is_activated: bool,
    mask: Mask,
    output: &mut Tensor,
) {
    output.reshape(weights.output_count, input.dim());
    let slope = if is_activated { NEGATIVE_SLOPE } else { 1.0 };
    let (stride, input_blocks) = (input.stride(), input.block_count());
    for row in 0..input.rows {
        for (output_block, bias) in weights.biases.iter().enumerate() {
            let blocks = &weights.blocks[output_block * input_blocks..][..input_blocks];
            let output = output.row_mut(output_block, row);
            for column in active_groups(mask, row, input.columns) {
                let mut sums = [bias.load(simd); GROUP];
                for (input_block, block) in blocks.iter().enumerate() {
                    let plane = &input.plane(input_block)[row * stride + column..];
                    for (kernel_row, taps) in block.iter().enumerate() {
                        let pixels = plane[kernel_row * stride..].first_chunk().expect("planes are padded");
                        accumulate_row(simd, pixels, &taps[..input.lane_count(input_block)], &mut sums);
                    }
                }
                for (output, sum) in output[column..][..GROUP].iter_mut().zip(sums) {
                    output.store(sum.max(sum * slope));
                }
            }
        }
    }
}

/// Each input value is loaded once and serves the three outputs that it contributes to.
#[inline(always)]
fn accumulate_row<S: Simd>(
    simd: S,
    pixels: &[Lanes; GROUP + 2],
    taps: &[[Lanes; 3]],
    sums: &mut [f32x8<S>; GROUP],
) {
    for (lane, taps) in (0..LANES).zip(taps) {
        let (left, centre, right) = (taps[0].load(simd), taps[1].load(simd), taps[2].load(simd));
        for (index, pixel) in pixels.iter().enumerate() {
            let value = f32x8::splat(simd, pixel.0[lane]);
            if index >= 2 {
                sums[index - 2] = value.mul_add(right, sums[index - 2]);
            }
            if (1..=GROUP).contains(&index) {
                sums[index - 1] = value.mul_add(centre, sums[index - 1]);
            }
            if index < GROUP {
                sums[index] = value.mul_add(left, sums[index]);
            }
        }
    }
}

/// Converts the gradient at the `output` of a leaky ReLU to the gradient at its input.
#[simd]
pub(crate) fn backpropagate_activation<S: Simd>(simd: S, output: &Tensor, gradient: &mut Tensor) {
    for block in 0..output.block_count() {
        for (gradient, output) in gradient.plane_mut(block).iter_mut().zip(output.plane(block)) {
            let value = gradient.load(simd);
            gradient.store(output.load(simd).simd_gt(0.0).select(value, value * NEGATIVE_SLOPE));
        }
    }
}

/// The gradients of a convolution's weights and biases, from its `input` and the gradient at its output.
/// The padding is zero, so each plane is processed as one long row.
#[simd]
pub(crate) fn compute_weight_gradients<S: Simd>(
    simd: S,
    input: &Tensor,
    output_gradient: &Tensor,
    gradients: &mut PackedWeights,
) {
    gradients.clear();
    let (stride, input_blocks) = (input.stride(), input.block_count());
    let end = (input.rows + 1) * stride + 1;
    let chunk_length = (end - stride).div_ceil((end - stride).div_ceil(CHUNK_LENGTH));
    for start in (stride..end).step_by(chunk_length) {
        let length = chunk_length.min(end - start);
        for (output_block, bias) in gradients.biases.iter_mut().enumerate() {
            let deltas = &output_gradient.plane(output_block)[start - 1..][..length + 2];
            let mut bias_sum = bias.load(simd);
            for delta in &deltas[1..=length] {
                bias_sum += delta.load(simd);
            }
            bias.store(bias_sum);
            for input_block in 0..input_blocks {
                let plane = input.plane(input_block);
                let rows = [&plane[start - stride..], &plane[start..], &plane[start + stride..]];
                let block = &mut gradients.blocks[output_block * input_blocks + input_block];
                for lane in 0..input.lane_count(input_block) {
                    correlate_lane(simd, rows, deltas, lane % LANES, block);
                }
            }
        }
    }
}

/// Adds to the nine taps of one input lane. `deltas` extends one pixel beyond `rows` on each side.
#[inline(always)]
fn correlate_lane<S: Simd>(
    simd: S,
    [above, centre, below]: [&[Lanes]; 3],
    deltas: &[Lanes],
    lane: usize,
    block: &mut WeightBlock,
) {
    let mut sums = [[f32x8::splat(simd, 0.0); 3]; 3];
    let (mut previous, mut current) = (deltas[0].load(simd), deltas[1].load(simd));
    for (((next, above), centre), below) in deltas[2..].iter().zip(above).zip(centre).zip(below) {
        let next = next.load(simd);
        for (sums, pixel) in sums.iter_mut().zip([above, centre, below]) {
            let value = f32x8::splat(simd, pixel.0[lane]);
            *sums = [
                value.mul_add(next, sums[0]),
                value.mul_add(current, sums[1]),
                value.mul_add(previous, sums[2]),
            ];
        }
        (previous, current) = (current, next);
    }
    for (kernel_row, sums) in block.iter_mut().zip(sums) {
        for (total, sum) in kernel_row[lane].iter_mut().zip(sums) {
            total.store(total.load(simd) + sum);
        }
    }
}
