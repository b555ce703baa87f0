//! Trains a pixel classifier, in up to three passes: draw pixels, add the false positives of a pilot forest,
//! and select the threshold. A pixel is only ever scored by a classifier that was not trained on its fold.

use super::sample::{HARD_NEGATIVE_FRACTION, PixelSample, SamplingRates, hash_pixel};
use super::statistics::find_labelled_anomalies;
use super::{FittedPredictor, TrainingSet};
use crate::segmenter::Sampling;
use crate::segmenter::patch::{Patch, Tiling};
use crate::segmenter::predictor::Predictor;
use crate::segmenter::prepare::runs_to_mask;
use meltwatch_classifiers::{Forest, Learner};
use meltwatch_core::{Result, check};
use meltwatch_features::Bank;
use meltwatch_regions::Region;
use ndarray::Array2;

const FOLD_COUNT: usize = 3;
/// The trees of the forests that find hard negatives and rank features.
const PILOT_TREES: usize = 16;
/// The trees of the forests that select the threshold.
const TUNING_TREES: usize = 32;
/// A normal pixel with at least this probability of an anomaly is a hard negative.
const MIN_HARD_NEGATIVE_PROBABILITY: f32 = 0.15;
/// Above this threshold, a forest's vote can rarely stop early.
const MAX_THRESHOLD: f32 = 0.85;

/// Without a `learner`, trains the forest of the parameters.
pub(super) fn fit(dataset: TrainingSet, learner: Option<&dyn Learner>) -> Result<FittedPredictor> {
    let TrainingSet { params, statistics, .. } = dataset;
    let bank = params.bank.clone().unwrap_or_default().for_channels(statistics.channel_count)?;
    check::ensure_in_range("select", params.select.unwrap_or(1), 1..=bank.feature_count())?;
    let rates = SamplingRates::new(statistics, params.sampling, params.pixels);
    let mut trainer = ClassifierTrainer {
        dataset,
        bank,
        rates,
        layer_folds: assign_layer_folds(&statistics.layer_classes),
    };

    let mut sample = trainer.draw_sample()?;
    if params.sampling == Sampling::Focused {
        sample.append(trainer.find_hard_negatives(&sample)?);
    }
    if let Some(feature_count) = params.select {
        trainer.select_features(&mut sample, feature_count)?;
    }
    let forest = |trees: usize| params.forest.clone().trees(trees).seed(params.seed);
    let fold_predictors = match (params.smoothing, params.threshold) {
        (Some(_), Some(_)) => Vec::new(),
        _ => trainer.fit_folds(&sample, learner.unwrap_or(&forest(params.trees.min(TUNING_TREES))))?,
    };
    let operating_point =
        dataset.tune(&trainer.bank, Tiling::for_classifier(0), MAX_THRESHOLD, |layer, patch| {
            fold_predictors[usize::from(trainer.fold(layer, patch))].as_ref()
        })?;
    let predictor =
        sample.fit(learner.unwrap_or(&forest(params.trees)), statistics.classes.len(), &params.progress)?;
    Ok(FittedPredictor { bank: trainer.bank, predictor, operating_point, pixel_count: sample.len() })
}

/// Blocks of consecutive layers, since neighbours are correlated, with equal numbers of anomalous layers.
/// `None` if too few layers have anomalies.
fn assign_layer_folds(layer_classes: &[Vec<u8>]) -> Option<Vec<u8>> {
    let anomalous_count = layer_classes.iter().filter(|classes| !classes.is_empty()).count();
    let folds = layer_classes.iter().scan(0, |preceding_count, classes| {
        let fold = (*preceding_count * FOLD_COUNT / anomalous_count.max(1)).min(FOLD_COUNT - 1);
        *preceding_count += usize::from(!classes.is_empty());
        Some(fold as u8)
    });
    (anomalous_count >= FOLD_COUNT).then(|| folds.collect())
}

struct ClassifierTrainer<'a> {
    dataset: TrainingSet<'a>,
    bank: Bank,
    rates: SamplingRates,
    layer_folds: Option<Vec<u8>>,
}

struct LayerContext {
    index: usize,
    is_near_anomaly: Array2<bool>,
}

impl LayerContext {
    fn new(index: usize, labels: &Array2<u8>) -> Self {
        Self { index, is_near_anomaly: runs_to_mask(&find_labelled_anomalies(labels).1, labels.dim()) }
    }
}

impl ClassifierTrainer<'_> {
    fn fold(&self, layer: usize, patch: &Patch) -> u8 {
        self.layer_folds.as_ref().map_or(((layer + patch.index) % FOLD_COUNT) as u8, |folds| folds[layer])
    }

    fn is_drawn(&self, layer: &LayerContext, label: u8, pixel: (usize, usize)) -> bool {
        hash_pixel(self.dataset.params.seed, layer.index, pixel)
            < self.rates.get(label, layer.is_near_anomaly[pixel])
    }

    fn pilot_forest(&self) -> impl Learner {
        Forest::params().trees(PILOT_TREES).seed(self.dataset.params.seed)
    }

    fn draw_sample(&self) -> Result<PixelSample> {
        let draw = |patch: &Patch, labels: &Array2<u8>, layer: &LayerContext| {
            let drawn =
                Region::new(patch.core).pixels().filter(|&pixel| self.is_drawn(layer, labels[pixel], pixel));
            let pixels: Vec<_> = drawn
                .filter_map(|pixel| Some((pixel, self.dataset.statistics.class_index(labels[pixel])?)))
                .collect();
            Ok(PixelSample::from_patch(
                patch,
                self.bank.feature_count(),
                &pixels,
                self.fold(layer.index, patch),
            ))
        };
        let (mut sample, pass) =
            (PixelSample::default(), ("drawing pixels", &self.bank, Tiling::for_classifier(0)));
        self.dataset.for_each_patch(pass, LayerContext::new, draw, |drawn| sample.append(drawn))?;
        let expected = "large enough to draw both normal and anomalous pixels";
        check::ensure(
            sample.has_normal_and_anomalous_rows(),
            "pixels",
            self.dataset.params.pixels,
            expected,
        )?;
        Ok(sample)
    }

    /// For each fold, a classifier that is trained on the other folds; `None` if those have only one class.
    fn fit_folds(&self, sample: &PixelSample, learner: &dyn Learner) -> Result<Vec<Option<Predictor>>> {
        let (progress, class_count) = (&self.dataset.params.progress, self.dataset.statistics.classes.len());
        let fit_fold = |fold: usize| {
            progress.report("fitting folds", fold, FOLD_COUNT)?;
            let rows = sample.without_fold(fold);
            rows.has_normal_and_anomalous_rows().then(|| rows.fit(learner, class_count, progress)).transpose()
        };
        (0..FOLD_COUNT).map(fit_fold).collect()
    }

    /// The undrawn normal pixels that the pilot forests misclassify. If they exceed their budget, those with the
    /// lowest hashes.
    fn find_hard_negatives(&self, sample: &PixelSample) -> Result<PixelSample> {
        let (params, pilots) = (self.dataset.params, self.fit_folds(sample, &self.pilot_forest())?);
        let max_count = (HARD_NEGATIVE_FRACTION * params.pixels as f64) as usize;
        let inputs = Vec::from_iter(0..self.bank.feature_count());
        let find = |patch: &Patch, labels: &Array2<u8>, layer: &LayerContext| {
            let fold = self.fold(layer.index, patch);
            let Some(pilot) = &pilots[usize::from(fold)] else { return Ok(Default::default()) };
            let probabilities = pilot.predict(patch, &inputs, None)?;
            let (anomaly, hash) =
                (probabilities.anomaly(), |pixel| hash_pixel(!params.seed, layer.index, pixel));
            // The rate is at most that of anomalous pixels, or the classifier would be biased to normal.
            let is_hard_negative = |&pixel: &(usize, usize)| {
                anomaly[patch.to_local(pixel)] >= MIN_HARD_NEGATIVE_PROBABILITY
                    && labels[pixel] == 0
                    && !layer.is_near_anomaly[pixel]
                    && !self.is_drawn(layer, 0, pixel)
                    && hash(pixel) < self.rates.border
            };
            let pixels: Vec<_> =
                Region::new(patch.core).pixels().filter(is_hard_negative).map(|pixel| (pixel, 0)).collect();
            let hashes: Vec<_> = pixels.iter().map(|&(pixel, _)| hash(pixel)).collect();
            Ok((PixelSample::from_patch(patch, inputs.len(), &pixels, fold), hashes))
        };
        let truncate = |(negatives, hashes): &mut (PixelSample, Vec<f32>)| {
            if hashes.len() > max_count {
                let limit = *hashes.clone().select_nth_unstable_by(max_count, f32::total_cmp).1;
                *negatives = negatives.filter_rows(|row| hashes[row] < limit);
                hashes.retain(|&hash| hash < limit);
            }
        };
        let mut collected = (PixelSample::default(), Vec::new());
        let pass = ("finding hard negatives", &self.bank, Tiling::for_classifier(0));
        self.dataset.for_each_patch(pass, LayerContext::new, find, |(negatives, hashes)| {
            collected.0.append(negatives);
            collected.1.extend(hashes);
            if collected.1.len() > 2 * max_count {
                truncate(&mut collected);
            }
        })?;
        truncate(&mut collected);
        Ok(collected.0)
    }

    /// Keeps the `feature_count` most important features.
    fn select_features(&mut self, sample: &mut PixelSample, feature_count: usize) -> Result<()> {
        let TrainingSet { params, statistics, .. } = self.dataset;
        let pilot = sample.fit(&self.pilot_forest(), statistics.classes.len(), &params.progress)?;
        let importances = pilot.as_classifier().and_then(|forest| forest.importances()).unwrap_or_default();
        let mut ranked: Vec<_> = (0..importances.len()).collect();
        ranked.sort_by(|&a, &b| importances[b].total_cmp(&importances[a]));
        ranked.truncate(feature_count);
        ranked.sort_unstable();
        sample.retain_features(&ranked);
        self.bank = self.bank.select(&ranked)?;
        Ok(())
    }
}
