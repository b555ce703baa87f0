use super::network::{Gradient, MAX_WIDTH, Network};
use super::{Mlp, MlpData};
use crate::binary::{ClassRows, DEFAULT_BALANCE, StandardScaler};
use crate::{AnyClassifier, Examples, Learner};
use meltwatch_core::{Progress, Result, check};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// The settings of an [`Mlp`], which is trained by Adam on the binary cross-entropy.
#[derive(Clone, Debug)]
#[must_use]
pub struct MlpParams {
    layers: Vec<usize>,
    steps: usize,
    learning_rate: f64,
    weight_decay: f64,
    balance: f64,
    seed: u64,
    progress: Progress,
}

impl Default for MlpParams {
    fn default() -> Self {
        Self {
            layers: vec![32, 16],
            steps: 4000,
            learning_rate: 0.01,
            weight_decay: 1e-4,
            balance: DEFAULT_BALANCE,
            seed: 0,
            progress: Progress::default(),
        }
    }
}

const BATCH_SIZE: usize = 64;
/// Each batch has at least this many rows of each class, since most batches would otherwise lack a rare class.
const MIN_CLASS_ROWS_PER_BATCH: usize = 8;

impl MlpParams {
    /// Plain cross-entropy, in which every row counts the same however rare its class.
    pub fn paper() -> Self {
        Self::default().balance(0.0)
    }

    /// The widths of up to 16 hidden layers, each at most 256; 32 and 16 by default. With none, the network is
    /// a logistic regression.
    pub fn layers(self, widths: &[usize]) -> Self {
        Self { layers: widths.to_vec(), ..self }
    }

    /// The number of updates, each from 64 random rows; 4,000 by default.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// The initial learning rate, which decays linearly to 0; 0.01 by default.
    pub fn learning_rate(self, learning_rate: f64) -> Self {
        Self { learning_rate, ..self }
    }

    /// The factor of half the squared weights in the loss; 0.0001 by default.
    pub fn weight_decay(self, weight_decay: f64) -> Self {
        Self { weight_decay, ..self }
    }

    /// The degree of class balancing, from 0 (not at all) to 1 (both classes count the same);
    /// 0.25 by default.
    pub fn balance(self, balance: f64) -> Self {
        Self { balance, ..self }
    }

    /// The seed of the first weights and of the batches.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports the steps, and can cancel.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Fits a network to examples of classes 0 and 1.
    pub fn fit(&self, examples: &Examples) -> Result<Mlp> {
        check::ensure_in_range("layer_count", self.layers.len(), 0..=16)?;
        self.layers.iter().try_for_each(|&width| check::ensure_in_range("widths", width, 1..=MAX_WIDTH))?;
        check::ensure_in_range("steps", self.steps, 1..=100_000_000)?;
        check::ensure_in_range("learning_rate", self.learning_rate, 1e-9..=1.0)?;
        check::ensure_in_range("weight_decay", self.weight_decay, 0.0..=1.0)?;
        let classes = ClassRows::from_examples(examples, self.balance, "neural network")?;
        let odds = classes[1].total() / classes[0].total();
        let positive_count = ((BATCH_SIZE as f64 * odds / (1.0 + odds)).round() as usize)
            .clamp(MIN_CLASS_ROWS_PER_BATCH, BATCH_SIZE - MIN_CLASS_ROWS_PER_BATCH);

        let (rows, scalers) = (examples.rows(), StandardScaler::fit(examples.rows()));
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let mut network = Network::random(scalers.len(), &self.layers, &mut rng);
        let (mut gradient, mut adam) = (Gradient::new(&network), Adam::new(&mut network));
        let mut inputs = Vec::new();
        for step in 0..self.steps {
            if step % 64 == 0 {
                self.progress.report("neural network", step, self.steps)?;
            }
            for label in (0..BATCH_SIZE).map(|slot| u8::from(slot < positive_count)) {
                let members = &classes[usize::from(label)].rows;
                let row = rows.row(members[rng.gen_range(0..members.len())]);
                inputs.clear();
                inputs.extend(row.iter().zip(&scalers).map(|(&x, scaler)| f64::from(scaler.apply(x))));
                gradient.add(&network, &inputs, label.into());
            }
            let rate = self.learning_rate * (1.0 - step as f64 / self.steps as f64);
            adam.step(&mut network, &mut gradient.sum, rate, self.weight_decay);
        }
        self.progress.report("neural network", self.steps, self.steps)?;

        // By Bayes' rule, the classes' proportion in the batches only shifted the log-odds.
        network.layers[self.layers.len()].values[0] +=
            (odds * (BATCH_SIZE - positive_count) as f64 / positive_count as f64).ln();
        MlpData { scalers, network }.try_into()
    }
}

impl Learner for MlpParams {
    fn learn(&self, examples: &Examples, progress: &Progress) -> Result<AnyClassifier> {
        Ok(self.clone().progress(progress).fit(examples)?.into())
    }
}

struct Adam {
    /// For each weight, the moving averages of its gradient and squared gradient.
    moments: Vec<(f64, f64)>,
    /// The betas to the power of the step count, for the bias correction.
    beta_powers: (f64, f64),
}

impl Adam {
    const BETAS: (f64, f64) = (0.9, 0.999);

    fn new(network: &mut Network) -> Self {
        Self { moments: vec![(0.0, 0.0); network.values_mut().count()], beta_powers: (1.0, 1.0) }
    }

    /// Moves the weights against a batch's summed gradient, which it clears.
    fn step(&mut self, network: &mut Network, sum: &mut Network, rate: f64, decay: f64) {
        let (first, second) = Self::BETAS;
        self.beta_powers = (self.beta_powers.0 * first, self.beta_powers.1 * second);
        let rate = rate * (1.0 - self.beta_powers.1).sqrt() / (1.0 - self.beta_powers.0);
        for ((value, sum), (mean, square)) in
            network.values_mut().zip(sum.values_mut()).zip(&mut self.moments)
        {
            // The tiny constant keeps an unused weight from decaying into slow subnormal numbers.
            let slope = std::mem::take(sum) / BATCH_SIZE as f64 + decay * *value + 1e-30;
            *mean = first * *mean + (1.0 - first) * slope;
            *square = second * *square + (1.0 - second) * slope * slope;
            *value -= rate * *mean / (square.sqrt() + 1e-8);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Classifier;
    use crate::binary::tests::{assert_serialisation_is_safe, dice, disc};
    use meltwatch_core::Error;
    use ndarray::{Array2, array};

    fn fit(params: MlpParams, (rows, labels): &(Array2<f32>, Vec<u8>)) -> Result<Mlp> {
        params.fit(&Examples::new(rows.view(), labels)?)
    }

    #[test]
    fn learns_a_class_with_half_a_percent_prevalence() {
        let model = fit(Mlp::params(), &disc(40_000, 0.005, 1)).unwrap();
        assert!(dice(&model, 0.005) > 0.85, "{}", dice(&model, 0.005));
    }

    #[test]
    fn probabilities_are_calibrated_despite_oversampling() {
        // 1 in 100 of the rows at 0 is of class 1, and 1 in 10 of those at 1.
        let rows = Array2::from_shape_fn((2000, 1), |(row, _)| (row / 1000) as f32);
        let labels = (0..2000).map(|row| u8::from(row % if row < 1000 { 100 } else { 10 } == 0)).collect();
        let model = fit(MlpParams::paper().layers(&[]), &(rows, labels)).unwrap();
        let mut out = Array2::zeros((2, 2));
        model.probabilities(array![[0.0], [1.0]].view(), out.view_mut()).unwrap();
        assert!((out[(0, 1)] - 0.01).abs() < 0.001 && (out[(1, 1)] - 0.1).abs() < 0.005, "{out}");
    }

    #[test]
    fn seed_determines_the_weights() {
        let data = disc(100, 0.3, 1);
        let bytes =
            |seed| postcard::to_stdvec(&fit(Mlp::params().steps(20).seed(seed), &data).unwrap()).unwrap();
        assert_eq!(bytes(1), bytes(1));
        assert_ne!(bytes(1), bytes(2));
    }

    #[test]
    fn serialisation_validation_and_cancellation() {
        let data = disc(100, 0.3, 1);
        assert_serialisation_is_safe(&fit(Mlp::params().layers(&[4, 3]).steps(20), &data).unwrap());
        let error = fit(Mlp::params().layers(&[8, 0]), &data).unwrap_err();
        assert_eq!(error.parameter(), Some("widths"));
        let progress = Progress::default();
        progress.cancel();
        assert!(matches!(fit(Mlp::params().progress(&progress), &data), Err(Error::Cancelled)));
    }
}
