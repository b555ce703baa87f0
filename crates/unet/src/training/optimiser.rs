//! Muon for the weights of the hidden layers, and Adam for the biases and the first and last layers.
//!
//! Muon replaces the momentum of a weight matrix by the nearest orthogonal matrix. That conditions the
//! updates as batch normalisation would, without coupling the patches of a batch.

use crate::kernels::convolution::PackedWeights;
use crate::network::Convolution;
use ndarray::{Array2, ArrayView2};

const MOMENTUM: f32 = 0.9;
const ADAM_SECOND_BETA: f32 = 0.99;
/// Adam's learning rate relative to Muon's.
const ADAM_RATE_RATIO: f32 = 0.3;
/// The quintic whose iteration takes every singular value to about 1.
const NEWTON_SCHULZ_COEFFICIENTS: [f32; 3] = [3.4445, -4.775, 2.0315];
const NEWTON_SCHULZ_ITERATIONS: usize = 5;

#[derive(Clone, Copy)]
pub(super) struct StepParams {
    /// From 1.
    pub step: usize,
    pub learning_rate: f32,
    pub weight_decay: f32,
    /// The weight of this step in the moving average of the parameters.
    pub averaging_rate: f32,
}

/// One layer's parameters and optimiser state.
pub(super) struct LayerOptimiser {
    pub parameters: Convolution,
    /// The exponential moving average of `parameters`, which is what is validated and saved.
    pub average: Convolution,
    is_hidden: bool,
    packed_gradient: PackedWeights,
    gradient: Convolution,
    first_moment: Convolution,
    second_moment: Convolution,
}

impl LayerOptimiser {
    pub fn new(parameters: Convolution, shape: (usize, usize), is_hidden: bool) -> Self {
        let zeros = Convolution::zeros(shape);
        Self {
            average: parameters.clone(),
            parameters,
            is_hidden,
            packed_gradient: zeros.pack(),
            gradient: zeros.clone(),
            first_moment: zeros.clone(),
            second_moment: zeros,
        }
    }

    /// Updates the parameters from the gradients of the patches, which are summed in order.
    pub fn step<'a>(&mut self, gradients: impl Iterator<Item = &'a PackedWeights>, params: StepParams) {
        self.packed_gradient.assign_sum(gradients);
        self.gradient.unpack_from(&mut self.packed_gradient);
        let Self { parameters, gradient, first_moment: first, second_moment: second, .. } = self;
        step_adam(&mut parameters.biases, &gradient.biases, (&mut first.biases, &mut second.biases), params);
        if self.is_hidden {
            step_muon(parameters, &mut gradient.weights, &mut first.weights, params);
        } else {
            step_adam(
                &mut parameters.weights,
                &gradient.weights,
                (&mut first.weights, &mut second.weights),
                params,
            );
        }
        let Convolution { weights, biases } = &mut self.average;
        for (averages, values) in [(weights, &parameters.weights), (biases, &parameters.biases)] {
            for (average, value) in averages.iter_mut().zip(values) {
                *average += params.averaging_rate * (value - *average);
            }
        }
    }
}

fn step_adam(
    values: &mut [f32],
    gradients: &[f32],
    (first, second): (&mut [f32], &mut [f32]),
    params: StepParams,
) {
    let correction = |beta: f32| 1.0 - beta.powi(params.step.min(10_000) as i32);
    let rate =
        ADAM_RATE_RATIO * params.learning_rate * correction(ADAM_SECOND_BETA).sqrt() / correction(MOMENTUM);
    for ((value, gradient), (first, second)) in
        values.iter_mut().zip(gradients).zip(first.iter_mut().zip(second))
    {
        *first += (1.0 - MOMENTUM) * (gradient - *first);
        *second += (1.0 - ADAM_SECOND_BETA) * (gradient * gradient - *second);
        *value -= rate * *first / (second.sqrt() + 1e-8);
    }
}

fn step_muon(parameters: &mut Convolution, gradients: &mut [f32], momentum: &mut [f32], params: StepParams) {
    for (gradient, momentum) in gradients.iter_mut().zip(momentum) {
        *momentum = MOMENTUM * *momentum + *gradient;
        // Nesterov's look-ahead.
        *gradient += MOMENTUM * *momentum;
    }
    let shape = (parameters.biases.len(), gradients.len() / parameters.biases.len());
    let update =
        orthogonalise(ArrayView2::from_shape(shape, gradients).expect("each output has a row of weights"));
    for (weight, update) in parameters.weights.iter_mut().zip(&update) {
        *weight -= params.learning_rate * (update + params.weight_decay * *weight);
    }
}

/// The matrix with the same singular vectors and with singular values near 1. The iteration runs on the
/// small Gram matrix, so the wide matrix is multiplied only twice.
fn orthogonalise(matrix: ArrayView2<f32>) -> Array2<f32> {
    let [a, b, c] = NEWTON_SCHULZ_COEFFICIENTS;
    let mut gram = matrix.dot(&matrix.t());
    let squared_norm = gram.diag().sum() + 1e-20;
    gram /= squared_norm;
    // Rounding can leave slightly negative eigenvalues, which the iteration would amplify.
    gram.diag_mut().mapv_inplace(|value| value + 1e-6);
    let mut transform = Array2::eye(gram.nrows()) / squared_norm.sqrt();
    for _ in 0..NEWTON_SCHULZ_ITERATIONS {
        let mut polynomial = gram.dot(&gram) * c;
        polynomial.scaled_add(b, &gram);
        polynomial.diag_mut().mapv_inplace(|value| value + a);
        transform = polynomial.dot(&transform);
        gram = polynomial.dot(&gram).dot(&polynomial);
    }
    transform.dot(&matrix)
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    #[test]
    fn orthogonalise_equalises_singular_values() {
        // Orthogonal rows, of lengths 50 and 1.
        let result = orthogonalise(array![[30.0, 40.0, 0.0], [0.8, -0.6, 0.0]].view());
        let gram = result.dot(&result.t());
        assert!(gram.diag().iter().all(|square| (0.65..1.25).contains(&square.sqrt())), "{gram}");
        assert!(gram[[0, 1]].abs() < 1e-2 && result[[0, 0]] > 0.0 && result[[1, 1]] < 0.0, "{result}");
    }
}
