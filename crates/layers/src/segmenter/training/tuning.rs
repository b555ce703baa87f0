//! Selects the smoothing and the threshold from the probabilities of held-out pixels.

use super::TrainingSet;
use crate::segmenter::UNLABELLED;
use crate::segmenter::patch::{Patch, Smoothing, Tiling};
use crate::segmenter::predictor::Predictor;
use meltwatch_core::Result;
use meltwatch_features::Bank;
use meltwatch_metrics::Counts;
use meltwatch_regions::runs::difference;
use ndarray::{Array2, s};

const BINS: usize = 100;
/// Below this threshold, a small held-out set gives an unreliable Dice.
const MIN_THRESHOLD: f32 = 0.15;
const SMOOTHING_SIGMAS: [f32; 3] = [0.0, 0.7, 1.2];

#[derive(Clone, Copy)]
pub(super) struct OperatingPoint {
    pub smoothing: f32,
    pub threshold: f32,
    pub held_out_dice: Option<f64>,
}

impl TrainingSet<'_> {
    /// One pass over the layers, unless both values are set. `held_out_predictor(layer, patch)` is a predictor
    /// that was not trained on the patch.
    pub fn tune<'p>(
        &self,
        bank: &Bank,
        tiling: Tiling,
        max_threshold: f32,
        held_out_predictor: impl Fn(usize, &Patch) -> Option<&'p Predictor> + Sync,
    ) -> Result<OperatingPoint> {
        let params = self.params;
        if let (Some(smoothing), Some(threshold)) = (params.smoothing, params.threshold) {
            return Ok(OperatingPoint { smoothing, threshold, held_out_dice: None });
        }
        let sigmas = params.smoothing.map_or(SMOOTHING_SIGMAS.to_vec(), |sigma| vec![sigma]);
        let smoothings = sigmas.iter().map(|&sigma| Smoothing::new(sigma)).collect::<Result<Vec<_>>>()?;
        let inputs = Vec::from_iter(0..bank.feature_count());
        let score = |patch: &Patch, labels: &Array2<u8>, &layer: &usize| {
            let Some(predictor) = held_out_predictor(layer, patch) else { return Ok(Vec::new()) };
            let probabilities = predictor.predict(patch, &inputs, None)?;
            let assessed = difference(patch.core, &probabilities.unassessed);
            let count = |smoothing: &Smoothing| {
                let (mut histograms, smoothed) =
                    (ProbabilityHistograms::new(), smoothing.apply(probabilities.anomaly())?);
                for &run in &assessed {
                    let labels = labels.slice(s![run.row as usize, run.columns()]);
                    let pairs = labels.iter().zip(patch.run_values(smoothed.view(), run));
                    for (&label, &probability) in pairs.filter(|(label, _)| **label != UNLABELLED) {
                        histograms.record(label != 0, probability);
                    }
                }
                Ok(histograms)
            };
            smoothings.iter().map(count).collect()
        };
        let mut totals = vec![ProbabilityHistograms::new(); sigmas.len()];
        let smoothing_radius = smoothings.iter().map(|smoothing| smoothing.radius).max().unwrap_or(0);
        let pass = ("choosing the threshold", bank, Tiling { smoothing_radius, ..tiling });
        self.for_each_patch(
            pass,
            |layer, _| layer,
            score,
            |histograms: Vec<ProbabilityHistograms>| {
                totals.iter_mut().zip(&histograms).for_each(|(total, histograms)| total.merge(histograms));
            },
        )?;
        let candidates = sigmas.iter().zip(&totals).filter_map(|(&smoothing, histograms)| {
            let threshold = params.threshold.or(histograms.select_threshold(max_threshold))?;
            Some(OperatingPoint { smoothing, threshold, held_out_dice: Some(histograms.dice(threshold)?) })
        });
        let best =
            candidates.reduce(|best, next| if next.held_out_dice > best.held_out_dice { next } else { best });
        let (smoothing, threshold) = (sigmas[sigmas.len() / 2], params.threshold.unwrap_or(0.5));
        Ok(best.unwrap_or(OperatingPoint { smoothing, threshold, held_out_dice: None }))
    }
}

/// Histograms of the probability of an anomaly, for normal and for anomalous pixels.
#[derive(Clone)]
struct ProbabilityHistograms([[u64; BINS]; 2]);

fn nearest_bin(threshold: f32) -> usize {
    ((threshold * BINS as f32).round() as usize).min(BINS)
}

impl ProbabilityHistograms {
    fn new() -> Self {
        Self([[0; BINS]; 2])
    }

    #[inline]
    fn record(&mut self, is_anomalous: bool, probability: f32) {
        self.0[usize::from(is_anomalous)][((probability * BINS as f32) as usize).min(BINS - 1)] += 1;
    }

    fn merge(&mut self, other: &Self) {
        self.0
            .as_flattened_mut()
            .iter_mut()
            .zip(other.0.as_flattened())
            .for_each(|(sum, count)| *sum += count);
    }

    /// `None` if no anomalous pixel was held out.
    fn dice(&self, threshold: f32) -> Option<f64> {
        let first = nearest_bin(threshold);
        let [(true_negatives, false_positives), (false_negatives, true_positives)] =
            self.0.each_ref().map(|bins| (bins[..first].iter().sum(), bins[first..].iter().sum()));
        let counts = Counts { true_positives, false_positives, false_negatives, true_negatives };
        counts.recall().and(counts.dice())
    }

    /// The weighted mean of the thresholds whose Dice is near the maximum, which varies less than the best one.
    fn select_threshold(&self, max_threshold: f32) -> Option<f32> {
        let thresholds =
            (nearest_bin(MIN_THRESHOLD)..=nearest_bin(max_threshold)).map(|bin| bin as f32 / BINS as f32);
        let scores: Vec<_> = thresholds
            .map(|threshold| Some((f64::from(threshold), self.dice(threshold)?)))
            .collect::<Option<_>>()?;
        let max_dice = scores.iter().map(|&(_, dice)| dice).fold(0.0, f64::max);
        let tolerance = 0.002 + 0.08 * (1.0 - max_dice);
        let (mut weighted_sum, mut total_weight) = (0.0, 0.0);
        for (threshold, dice) in scores {
            let weight = (1.0 - (max_dice - dice) / tolerance).max(0.0);
            (weighted_sum, total_weight) = (weighted_sum + threshold * weight, total_weight + weight);
        }
        Some((weighted_sum / total_weight * BINS as f64).round() as f32 / BINS as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threshold_is_midway_between_separable_classes() {
        let mut histograms = ProbabilityHistograms::new();
        histograms.record(false, 0.205);
        assert_eq!(histograms.select_threshold(0.85), None);
        histograms.record(true, 0.415);
        assert_eq!(histograms.select_threshold(0.85), Some(0.31));
        assert_eq!(histograms.dice(0.31), Some(1.0));
        assert_eq!(histograms.dice(0.1), Some(2.0 / 3.0));
    }
}
