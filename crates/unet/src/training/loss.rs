//! Cross-entropy plus the soft Dice loss of anomalous against normal pixels.
//!
//! Dice is a ratio of sums over all patches. It is linearised about the running means of those sums, so each
//! patch has a loss of its own, and the gradient is less noisy than that of one batch's Dice.

use crate::tensor::Tensor;
use ndarray::Array3;

/// The weight of the cross-entropy, summed over pixels and divided by the Dice denominator.
const CROSS_ENTROPY_WEIGHT: f32 = 0.5;
/// The weight of the latest batch in the running means.
const UPDATE_RATE: f32 = 0.05;

/// Sums over the labelled pixels, where p is the predicted and y the true probability of any anomaly.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LossSums {
    /// The linearised loss.
    pub loss: f64,
    /// Σ p y
    pub intersection: f32,
    /// Σ (p + y)
    pub total: f32,
    /// The number of normal pixels with p > 0.5.
    pub false_positive_count: usize,
}

/// The point about which Dice is linearised: running means for one patch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loss {
    intersection: f32,
    total: f32,
}

impl Loss {
    pub fn new(patch_area: usize) -> Self {
        Self { intersection: 0.0, total: 0.1 * patch_area as f32 }
    }

    pub fn update(&mut self, sums: &[LossSums]) {
        let mean = |term: fn(&LossSums) -> f32| sums.iter().map(term).sum::<f32>() / sums.len() as f32;
        self.intersection += UPDATE_RATE * (mean(|sums| sums.intersection) - self.intersection);
        self.total += UPDATE_RATE * (mean(|sums| sums.total) - self.total);
    }

    /// The loss of one patch, and its `gradient` with respect to the `logits`. `targets` is (row, column, class).
    pub fn evaluate(&self, logits: &Tensor, targets: &Array3<f32>, gradient: &mut Tensor) -> LossSums {
        let (rows, columns, class_count) = targets.dim();
        gradient.reshape(class_count, (rows, columns));
        let scale = 1.0 / (self.total + 1.0);
        let dice = 2.0 * self.intersection * scale;
        let (mut sums, mut probabilities) = (LossSums::default(), vec![0.0; class_count]);
        let pixels = (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)));
        for ((row, column), target) in
            pixels.zip(targets.as_slice().unwrap_or_default().chunks_exact(class_count))
        {
            let weight: f32 = target.iter().sum();
            if weight == 0.0 {
                (0..class_count).for_each(|class| gradient[(class, row, column)] = 0.0);
                continue;
            }
            logits.softmax(row, column, &mut probabilities);
            let (predicted, actual) = (1.0 - probabilities[0], weight - target[0]);
            // The derivative of 1 - Dice with respect to `predicted`, times the denominator.
            let dice_slope = dice * weight - 2.0 * actual;
            let mut loss = dice_slope * predicted;
            for (class, (&probability, &target)) in probabilities.iter().zip(target).enumerate() {
                if target > 0.0 {
                    loss -= CROSS_ENTROPY_WEIGHT * target * probability.ln();
                }
                let predicted_slope = probabilities[0] * (probability - f32::from(class == 0));
                gradient[(class, row, column)] = scale
                    * (CROSS_ENTROPY_WEIGHT * (weight * probability - target) + dice_slope * predicted_slope);
            }
            sums.loss += f64::from(scale * loss);
            sums.intersection += predicted * actual;
            sums.total += predicted * weight + actual;
            sums.false_positive_count += usize::from(actual == 0.0 && predicted > 0.5);
        }
        sums
    }
}
