//! The forward and backward passes.

use crate::architecture::{Architecture, Operation};
use crate::kernels::convolution::{
    PackedWeights, TAPS, backpropagate_activation, compute_weight_gradients, convolve,
};
use crate::kernels::resampling::{backpropagate_max_pool, backpropagate_upsample, max_pool, upsample_add};
use crate::tensor::Tensor;
use fearless_simd::dispatch;
use meltwatch_core::simd_level;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

/// The parameters of one convolution, in PyTorch's order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Convolution {
    /// (output, input, kernel row, kernel column)
    pub weights: Vec<f32>,
    pub biases: Vec<f32>,
}

impl Convolution {
    pub fn zeros((input_count, output_count): (usize, usize)) -> Self {
        Self { weights: vec![0.0; output_count * input_count * TAPS], biases: vec![0.0; output_count] }
    }

    fn input_count(&self) -> usize {
        self.weights.len() / (TAPS * self.biases.len())
    }

    pub fn pack(&self) -> PackedWeights {
        let input_count = self.input_count();
        let mut packed = PackedWeights::zeros(input_count, self.biases.len());
        packed.for_each_weight(|output, input, tap, weight| {
            *weight = self.weights[(output * input_count + input) * TAPS + tap];
        });
        packed.biases_mut().zip(&self.biases).for_each(|(packed, &bias)| *packed = bias);
        packed
    }

    /// The convolution that maps the gradient at the output to the gradient at the input.
    pub fn pack_transposed(&self) -> PackedWeights {
        let input_count = self.input_count();
        let mut packed = PackedWeights::zeros(self.biases.len(), input_count);
        packed.for_each_weight(|input, output, tap, weight| {
            *weight = self.weights[(output * input_count + input) * TAPS + (TAPS - 1 - tap)];
        });
        packed
    }

    pub fn unpack_from(&mut self, packed: &mut PackedWeights) {
        let input_count = self.input_count();
        packed.for_each_weight(|output, input, tap, weight| {
            self.weights[(output * input_count + input) * TAPS + tap] = *weight;
        });
        packed.biases_mut().zip(&mut self.biases).for_each(|(packed, bias)| *bias = *packed);
    }
}

impl Architecture {
    /// Computes each node into `tensors[buffers[node]]`, from the input that is in the first node's buffer.
    /// With `masks`, one for each node, only their pixels are computed.
    pub fn forward(
        &self,
        layers: &[PackedWeights],
        masks: Option<&[Array2<bool>]>,
        buffers: &[usize],
        tensors: &mut [Tensor],
    ) {
        for (index, node) in self.nodes.iter().enumerate().skip(1) {
            let mut output = std::mem::take(&mut tensors[buffers[index]]);
            let (input, mask) = (&tensors[buffers[index - 1]], masks.map(|masks| &masks[index]));
            dispatch!(simd_level(), simd => match node.operation {
                Operation::Convolution { layer, is_activated } => {
                    convolve(simd, input, &layers[layer], is_activated, mask, &mut output);
                }
                Operation::MaxPool => max_pool(simd, input, mask, &mut output),
                Operation::UpsampleAdd { skip } => upsample_add(simd, input, &tensors[buffers[skip]], mask, &mut output),
                Operation::Input => {}
            });
            tensors[buffers[index]] = output;
        }
    }

    /// Computes `layer_gradients` from the output of each node and the last of `node_gradients`.
    pub fn backward(
        &self,
        transposed_layers: &[PackedWeights],
        outputs: &[Tensor],
        node_gradients: &mut [Tensor],
        layer_gradients: &mut [PackedWeights],
    ) {
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            let (earlier, later) = node_gradients.split_at_mut(index);
            let (gradient, input, output) = (&mut later[0], &outputs[index - 1], &outputs[index]);
            dispatch!(simd_level(), simd => match node.operation {
                Operation::Convolution { layer, is_activated } => {
                    if is_activated {
                        backpropagate_activation(simd, output, gradient);
                    }
                    compute_weight_gradients(simd, input, gradient, &mut layer_gradients[layer]);
                    if layer > 0 {
                        convolve(simd, gradient, &transposed_layers[layer], false, None, &mut earlier[index - 1]);
                    }
                }
                Operation::MaxPool => backpropagate_max_pool(simd, (input, output), gradient, &mut earlier[index - 1]),
                Operation::UpsampleAdd { skip } => {
                    backpropagate_upsample(simd, gradient, &mut earlier[index - 1]);
                    std::mem::swap(gradient, &mut earlier[skip]);
                }
                Operation::Input => {}
            });
        }
    }
}
