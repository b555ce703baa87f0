use super::loss::{Loss, LossSums};
use crate::architecture::Architecture;
use crate::kernels::convolution::PackedWeights;
use crate::tensor::Tensor;
use ndarray::Array3;
use std::cell::Cell;

thread_local! {
    /// The output and the gradient of each node. One set for each thread stays in that thread's cache.
    static TENSORS: Cell<[Vec<Tensor>; 2]> = Cell::default();
}

/// One patch of a batch, and the gradients that it gives.
pub(crate) struct PatchWorker {
    pub inputs: Tensor,
    /// (row, column, class)
    pub targets: Array3<f32>,
    pub gradients: Vec<PackedWeights>,
}

impl PatchWorker {
    pub fn new(architecture: &Architecture, patch_size: usize, class_count: usize) -> Self {
        let shapes = architecture.layer_shapes.iter();
        Self {
            inputs: Tensor::default(),
            targets: Array3::zeros((patch_size, patch_size, class_count)),
            gradients: shapes.map(|&(inputs, outputs)| PackedWeights::zeros(inputs, outputs)).collect(),
        }
    }

    pub fn compute_gradients(
        &mut self,
        architecture: &Architecture,
        layers: &[PackedWeights],
        transposed_layers: &[PackedWeights],
        loss: &Loss,
    ) -> LossSums {
        let last = architecture.nodes.len() - 1;
        let [mut outputs, mut node_gradients] = TENSORS.take();
        outputs.resize_with(last + 1, Tensor::default);
        node_gradients.resize_with(last + 1, Tensor::default);
        std::mem::swap(&mut outputs[0], &mut self.inputs);
        architecture.forward(layers, None, &Vec::from_iter(0..=last), &mut outputs);
        let sums = loss.evaluate(&outputs[last], &self.targets, &mut node_gradients[last]);
        architecture.backward(transposed_layers, &outputs, &mut node_gradients, &mut self.gradients);
        std::mem::swap(&mut outputs[0], &mut self.inputs);
        TENSORS.set([outputs, node_gradients]);
        sums
    }
}
