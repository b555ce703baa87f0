use crate::binary::sigmoid;
use rand::Rng;
use serde::{Deserialize, Serialize};

/// The widest hidden layer, so that prediction can work on the stack.
pub(super) const MAX_WIDTH: usize = 256;

/// Fully connected layers: rectified hidden ones, then one output, the log-odds of class 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Network {
    pub layers: Vec<Layer>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Layer {
    pub width: usize,
    /// Rows of `width`: the biases, then the weights from each input.
    pub values: Vec<f64>,
}

fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

impl Layer {
    fn weights(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values[self.width..].chunks_exact(self.width)
    }

    #[inline]
    fn apply(&self, inputs: impl Iterator<Item = f64>, sums: &mut [f64]) {
        sums.copy_from_slice(&self.values[..self.width]);
        inputs.zip(self.weights()).for_each(|(input, weights)| add_scaled(sums, input, weights));
    }
}

/// Keeps NaN, so that an overflow ends as "not assessed".
fn rectified(sums: &[f64]) -> impl Iterator<Item = f64> {
    sums.iter().map(|&sum| if sum < 0.0 { 0.0 } else { sum })
}

impl Network {
    /// Random weights that keep the signal's variance from layer to layer (He's rule), and no biases.
    pub fn random(mut inputs: usize, hidden: &[usize], rng: &mut impl Rng) -> Self {
        let layer = |&width: &usize| {
            let bound = (6.0 / inputs as f64).sqrt();
            let mut values = vec![0.0; width];
            values.extend((0..inputs * width).map(|_| rng.gen_range(-bound..bound)));
            inputs = width;
            Layer { width, values }
        };
        Self { layers: hidden.iter().chain(&[1]).map(layer).collect() }
    }

    /// The same shape, all 0.
    pub fn zeroed(&self) -> Self {
        let layer = |layer: &Layer| Layer { width: layer.width, values: vec![0.0; layer.values.len()] };
        Self { layers: self.layers.iter().map(layer).collect() }
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        self.layers.iter_mut().flat_map(|layer| &mut layer.values)
    }

    pub fn is_valid(&self, mut inputs: usize) -> bool {
        let fits = |layer: &Layer| {
            let rows = std::mem::replace(&mut inputs, layer.width) + 1;
            (1..=MAX_WIDTH).contains(&layer.width)
                && layer.values.len() == rows * layer.width
                && layer.values.iter().all(|value| value.is_finite())
        };
        self.layers.iter().all(fits) && self.layers.last().is_some_and(|layer| layer.width == 1)
    }

    pub fn log_odds(&self, inputs: impl Iterator<Item = f64>) -> f64 {
        let (mut sums, mut next) = (&mut [0.0; MAX_WIDTH], &mut [0.0; MAX_WIDTH]);
        self.layers[0].apply(inputs, &mut sums[..self.layers[0].width]);
        for layer in &self.layers[1..] {
            layer.apply(rectified(sums), &mut next[..layer.width]);
            std::mem::swap(&mut sums, &mut next);
        }
        sums[0]
    }
}

/// The gradient of the binary cross-entropy, summed over rows by back-propagation.
pub(super) struct Gradient {
    pub sum: Network,
    /// Each layer's sums before rectifying; in the backward pass, the gradients with respect to them.
    activations: Vec<Vec<f64>>,
}

impl Gradient {
    pub fn new(network: &Network) -> Self {
        Self {
            sum: network.zeroed(),
            activations: network.layers.iter().map(|layer| vec![0.0; layer.width]).collect(),
        }
    }

    /// Adds the gradient at one row, whose `label` is 0 or 1.
    pub fn add(&mut self, network: &Network, inputs: &[f64], label: f64) {
        let depth = network.layers.len();
        network.layers[0].apply(inputs.iter().copied(), &mut self.activations[0]);
        for index in 1..depth {
            let (before, after) = self.activations.split_at_mut(index);
            network.layers[index].apply(rectified(&before[index - 1]), &mut after[0]);
        }
        self.activations[depth - 1][0] = sigmoid(self.activations[depth - 1][0]) - label;

        for (index, layer) in network.layers.iter().enumerate().rev() {
            let (before, after) = self.activations.split_at_mut(index);
            let deltas = &after[0];
            let (biases, weights) = self.sum.layers[index].values.split_at_mut(layer.width);
            let rows = weights.chunks_exact_mut(layer.width);
            add_scaled(biases, 1.0, deltas);
            let Some(before) = before.last_mut() else {
                rows.zip(inputs).for_each(|(row, &input)| add_scaled(row, input, deltas));
                break;
            };
            for ((activation, row), weights) in before.iter_mut().zip(rows).zip(layer.weights()) {
                if *activation > 0.0 {
                    add_scaled(row, *activation, deltas);
                    *activation = weights.iter().zip(deltas).map(|(weight, slope)| weight * slope).sum();
                } else {
                    *activation = 0.0;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;
    use rand_xoshiro::Xoshiro256PlusPlus;

    #[test]
    fn forward_pass_matches_arithmetic() {
        let hidden = Layer { width: 2, values: vec![1.0, 0.0, 2.0, -1.0, 0.5, 0.25] };
        let network = Network { layers: vec![hidden, Layer { width: 1, values: vec![-3.0, 0.5, 10.0] }] };
        // The hidden sums are 1 + 6 + 2 = 9 and 0 - 3 + 1 = -2.
        assert_eq!(network.log_odds([3.0, 4.0].into_iter()), -3.0 + 0.5 * 9.0);
    }

    #[test]
    fn gradients_match_central_differences() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        for hidden in [&[][..], &[5], &[6, 4, 3]] {
            let mut network = Network::random(3, hidden, &mut rng);
            network.values_mut().for_each(|value| *value += rng.gen_range(-0.2..0.2));
            let batch: Vec<([f64; 3], f64)> = (0..12)
                .map(|row| (std::array::from_fn(|_| rng.gen_range(-1.0..1.0)), f64::from(row % 2)))
                .collect();
            let mut gradient = Gradient::new(&network);
            batch.iter().for_each(|(inputs, label)| gradient.add(&network, inputs, *label));

            let loss = |index: usize, perturbation: f64| -> f64 {
                let mut network = network.clone();
                *network.values_mut().nth(index).unwrap() += perturbation;
                let entropy = |&(inputs, label): &([f64; 3], f64)| {
                    let p = sigmoid(network.log_odds(inputs.into_iter()));
                    -label * p.ln() - (1.0 - label) * (1.0 - p).ln()
                };
                batch.iter().map(entropy).sum()
            };
            for (index, actual) in gradient.sum.values_mut().enumerate() {
                let expected = (loss(index, 1e-6) - loss(index, -1e-6)) / 2e-6;
                assert!(
                    (*actual - expected).abs() < 1e-6,
                    "{hidden:?}, value {index}: {actual} against {expected}"
                );
            }
        }
    }
}
