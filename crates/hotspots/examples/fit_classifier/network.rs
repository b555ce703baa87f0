//! A network with one hidden layer, fitted by Adam to a weighted cross-entropy.

use meltwatch_hotspots::FEATURE_COUNT;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use std::fmt::Write;

const HIDDEN_COUNT: usize = 32;
const EPOCHS: usize = 24;
const BATCH_SIZE: usize = 512;
const LEARNING_RATE: f32 = 0.008;
const WEIGHT_DECAY: f32 = 0.02;
/// The amplitude of the noise added to each standardised feature, so that no decision rests on a detail of the
/// simulation.
const INPUT_NOISE: f32 = 0.3;

pub type Features = [f32; FEATURE_COUNT];

pub struct Example {
    pub features: Features,
    pub is_hot: bool,
    pub weight: f32,
}

/// One row for each feature, then the hidden biases, the output weights, and the output bias in column 0.
type Parameters = [[f32; HIDDEN_COUNT]; FEATURE_COUNT + 3];
const HIDDEN_BIASES: usize = FEATURE_COUNT;
const OUTPUT_WEIGHTS: usize = FEATURE_COUNT + 1;
const OUTPUT_BIAS: usize = FEATURE_COUNT + 2;
const ZEROS: Parameters = [[0.0; _]; _];

pub struct Network(Parameters);

impl Network {
    pub fn fit(mut examples: Vec<&Example>) -> Self {
        let average = |value: &dyn Fn(&Features, usize) -> f32| {
            let mut sums = [0.0; FEATURE_COUNT];
            for example in examples.iter().step_by(8) {
                sums.iter_mut()
                    .enumerate()
                    .for_each(|(index, sum)| *sum += f64::from(value(&example.features, index)));
            }
            sums.map(|sum| (sum / examples.len().div_ceil(8) as f64) as f32)
        };
        let means = average(&|features, index| features[index]);
        let scales = average(&|features, index| (features[index] - means[index]).powi(2))
            .map(|variance| (variance.sqrt() + 1e-3).recip());
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        let mut network = Self(ZEROS.map(|row| row.map(|_| rng.gen_range(-0.15..0.15))));
        let noise: Vec<f32> = (0..1 << 16).map(|_| rng.gen_range(-INPUT_NOISE..INPUT_NOISE)).collect();
        let (mut momenta, mut variances) = (ZEROS, ZEROS);
        for epoch in 0..EPOCHS {
            let rate = LEARNING_RATE * (1.0 - epoch as f32 / EPOCHS as f32).powi(2);
            examples.shuffle(&mut rng);
            for batch in examples.chunks(BATCH_SIZE) {
                let mut gradients = ZEROS;
                for example in batch {
                    let noise = &noise[rng.gen_range(0..noise.len() - FEATURE_COUNT)..][..FEATURE_COUNT];
                    let inputs = std::array::from_fn(|index| {
                        (example.features[index] - means[index]) * scales[index] + noise[index]
                    });
                    network.add_gradient(&inputs, example, &mut gradients);
                }
                let state = momenta.as_flattened_mut().iter_mut().zip(variances.as_flattened_mut());
                let parameters = network.0.as_flattened_mut().iter_mut().zip(gradients.as_flattened());
                for ((parameter, gradient), (momentum, variance)) in parameters.zip(state) {
                    *momentum += 0.1 * (gradient - *momentum);
                    *variance += 0.001 * (gradient * gradient - *variance);
                    *parameter -= rate * (*momentum / (variance.sqrt() + 1e-3) + WEIGHT_DECAY * *parameter);
                }
            }
        }
        // Fold the standardisation into the first layer.
        for (feature, unit) in ndarray::indices((FEATURE_COUNT, HIDDEN_COUNT)) {
            network.0[feature][unit] *= scales[feature];
            network.0[HIDDEN_BIASES][unit] -= network.0[feature][unit] * means[feature];
        }
        network
    }

    /// The hidden activations and the log odds.
    pub fn forward(&self, inputs: &Features) -> ([f32; HIDDEN_COUNT], f32) {
        let mut hidden = self.0[HIDDEN_BIASES];
        for (weights, input) in self.0.iter().zip(inputs) {
            hidden.iter_mut().zip(weights).for_each(|(unit, weight)| *unit += weight * input);
        }
        let hidden = hidden.map(|unit| unit.max(0.0));
        let output: f32 = hidden.iter().zip(self.0[OUTPUT_WEIGHTS]).map(|(unit, weight)| unit * weight).sum();
        (hidden, output + self.0[OUTPUT_BIAS][0])
    }

    fn add_gradient(&self, inputs: &Features, example: &Example, gradients: &mut Parameters) {
        let (hidden, output) = self.forward(inputs);
        let error = example.weight
            * ((1.0 + (-output.clamp(-30.0, 30.0)).exp()).recip() - f32::from(u8::from(example.is_hot)));
        if error.abs() < 1e-3 {
            return;
        }
        let errors: [f32; HIDDEN_COUNT] =
            std::array::from_fn(
                |unit| if hidden[unit] > 0.0 { error * self.0[OUTPUT_WEIGHTS][unit] } else { 0.0 },
            );
        for (row, input) in gradients.iter_mut().zip(inputs.iter().chain(&[1.0])) {
            row.iter_mut().zip(errors).for_each(|(gradient, error)| *gradient += error * input);
        }
        gradients[OUTPUT_WEIGHTS]
            .iter_mut()
            .zip(hidden)
            .for_each(|(gradient, unit)| *gradient += error * unit);
        gradients[OUTPUT_BIAS][0] += error;
    }

    /// The source of `tracking/weights.rs`.
    pub fn to_source(&self) -> Result<String, std::fmt::Error> {
        let (rows, row_type) = (&self.0, format!("[f32; {HIDDEN_COUNT}]"));
        let mut source =
            String::from("//! Generated by examples/fit_classifier.\n#![allow(clippy::approx_constant)]\n\n");
        writeln!(source, "pub(super) static HIDDEN_WEIGHTS: [{row_type}; {FEATURE_COUNT}] = [")?;
        rows[..FEATURE_COUNT].iter().try_for_each(|row| writeln!(source, "    {row:.4?},"))?;
        writeln!(source, "];\npub(super) const HIDDEN_BIASES: {row_type} = {:.4?};", rows[HIDDEN_BIASES])?;
        writeln!(source, "pub(super) const OUTPUT_WEIGHTS: {row_type} = {:.4?};", rows[OUTPUT_WEIGHTS])?;
        writeln!(source, "pub(super) const OUTPUT_BIAS: f32 = {:.4};", rows[OUTPUT_BIAS][0])?;
        Ok(source)
    }
}
