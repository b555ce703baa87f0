//! Scores a segmenter's parameters on layers that it was not trained on.
//!
//! Pixels of one anomaly are never on both sides of a split, as they would be if pixels were drawn at
//! random: complete images, blocks of layers, parts or builds are held out.

mod grouping;

pub use grouping::Grouping;

use crate::segmenter::{
    Class, LabelledLayer, LabelledLayers, Segmenter, SegmenterParams, Subset, UNLABELLED,
};
use grouping::{Partition, SplitScheme};
use meltwatch_core::{Error, Progress, Result};
use meltwatch_metrics::{Confusion, Counts, FoldScores, Metric};
use ndarray::{Array2, ArrayView2, azip};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The result of a cross-validation, or of one split into training and test layers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The folds, in order. At least one was trained.
    pub folds: Vec<Fold>,
    /// The classes that any fold's model knew, normal first.
    pub classes: Vec<Class>,
    /// The sum of the folds' matrices. Scores from it weigh every pixel alike.
    pub pooled: Confusion,
    /// The mean matrix of the trained folds, as (true class, predicted class).
    pub mean: Array2<f64>,
    /// Each feature's importance, averaged over the folds, largest first. Empty if the classifier has none.
    pub importances: Vec<(String, f64)>,
}

/// One model's scores on what was held out from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fold {
    /// The held-out pixels that were labelled and assessed.
    pub confusion: Confusion,
    /// Each held-out layer's index, with its anomalies against its labels.
    pub layers: Vec<(usize, Counts)>,
    /// Held-out pixels that were labelled but not assessed, and are in no score.
    pub unassessed: u64,
    /// Why no model could be trained, as when this fold holds out every anomaly. Nothing was then scored.
    pub untrained: Option<String>,
    /// The time that training took.
    pub training: Duration,
    /// The time that reading and segmenting the held-out layers took.
    pub testing: Duration,
}

/// The prediction of a fold's model for one held-out layer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Prediction<'a> {
    /// The fold's index.
    pub fold: usize,
    /// The layer's index.
    pub index: usize,
    /// The layer. Parts that were trained on are [`UNLABELLED`].
    pub layer: &'a LabelledLayer,
    /// Each pixel's class, or [`UNLABELLED`] where it was not assessed.
    pub classes: ArrayView2<'a, u8>,
    /// Its anomalies against its labels.
    pub counts: Counts,
}

/// The parameters of an [`Evaluation`].
#[derive(Clone, Default)]
#[must_use]
pub struct EvaluationParams {
    segmenter: SegmenterParams,
    scheme: SplitScheme,
    grouping: Grouping,
    seed: u64,
    progress: Progress,
}

impl Evaluation {
    /// The default segmenter, in five folds of consecutive layers.
    pub fn params() -> EvaluationParams {
        EvaluationParams::default()
    }

    /// The fraction of pixels that are predicted anomalous in the held-out layers with no anomaly; `None` if
    /// there are no such layers.
    pub fn clean_false_positive_rate(&self) -> Option<f64> {
        let layers = self.folds.iter().flat_map(|fold| &fold.layers).map(|(_, counts)| counts);
        let clean = layers.filter(|counts| counts.recall().is_none());
        let (flagged, total) = clean.fold((0, 0), |(flagged, total), counts| {
            (flagged + counts.false_positives, total + counts.false_positives + counts.true_negatives)
        });
        (total > 0).then(|| flagged as f64 / total as f64)
    }

    /// A metric in each fold, with its mean and deviation over those where it is defined.
    pub fn scores(&self, metric: &dyn Metric) -> FoldScores {
        FoldScores::new(metric, &self.folds.iter().map(|fold| fold.confusion.clone()).collect::<Vec<_>>())
    }
}

impl EvaluationParams {
    /// The paper's configuration in ten folds, but of images where the paper's are of pixels.
    pub fn paper() -> Self {
        Self::default().segmenter(SegmenterParams::paper()).folds(10).grouping(Grouping::Image)
    }

    /// The parameters to score.
    pub fn segmenter(self, segmenter: SegmenterParams) -> Self {
        Self { segmenter, ..self }
    }

    /// Cross-validates in this many folds. The default is 5, or one for each group if there are fewer.
    pub fn folds(self, folds: usize) -> Self {
        Self { scheme: SplitScheme::Folds(Some(folds)), ..self }
    }

    /// Trains once, and tests on this fraction of the layers or parts: 0.1 for a 90/10 split.
    pub fn hold_out(self, fraction: f64) -> Self {
        Self { scheme: SplitScheme::HoldOut(fraction), ..self }
    }

    /// The unit that is never divided between training and testing.
    pub fn grouping(self, grouping: Grouping) -> Self {
        Self { grouping, ..self }
    }

    /// Seeds the split. The segmenter has its own seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports each fold, and lets the caller cancel.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Trains and tests one fold after another, reading the layers again for each.
    pub fn run(&self, layers: &(impl LabelledLayers + ?Sized)) -> Result<Evaluation> {
        self.run_inspecting(layers, |_| ())
    }

    /// Like [`run`](Self::run), and passes each prediction to `inspect`, from any thread.
    pub fn run_inspecting(
        &self,
        layers: &(impl LabelledLayers + ?Sized),
        inspect: impl Fn(&Prediction) + Sync,
    ) -> Result<Evaluation> {
        let all: Vec<_> = (0..layers.len()).collect();
        self.evaluate(&Subset::new(layers, &all), &inspect)
    }

    fn evaluate(
        &self,
        layers: &dyn LabelledLayers,
        inspect: &(dyn Fn(&Prediction) + Sync),
    ) -> Result<Evaluation> {
        let partitions = self.grouping.split(layers, self.scheme, self.seed, &self.progress)?;
        // Reading every layer now also finds a bad one before any training.
        let max_label = collect_labels(layers, &self.progress)?.last().copied().unwrap_or(0);
        let empty_confusion = Confusion::new(usize::from(max_label.max(1)) + 1)?;
        let (mut folds, mut classes, mut importances) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
        for (number, (train, test)) in partitions.iter().enumerate() {
            let params = self.segmenter.clone().progress(&self.progress.with_prefix(format!(
                "fold {} of {}",
                number + 1,
                partitions.len()
            )));
            let start = Instant::now();
            let model = params.fit(train);
            let mut fold = Fold {
                confusion: empty_confusion.clone(),
                layers: Vec::new(),
                unassessed: 0,
                untrained: None,
                training: start.elapsed(),
                testing: Duration::ZERO,
            };
            match model {
                Ok(model) => {
                    // A held-out layer is scored even if the model would refuse it, or the scores would be optimistic.
                    let model = model.without_texture_check();
                    self.test(&model, test, number, &mut fold, inspect)?;
                    classes.extend(model.classes().iter().map(|class| (class.number, class.clone())));
                    for (feature, importance) in model.importances().into_iter().flatten() {
                        *importances.entry(feature).or_insert(0.0) += importance;
                    }
                }
                Err(Error::Input { message: reason, .. }) if !is_trainable(train, &self.progress)? => {
                    fold.untrained = Some(reason)
                }
                Err(error) => return Err(error),
            }
            folds.push(fold);
        }
        summarise(folds, classes.into_values().collect(), importances)
    }

    fn test(
        &self,
        model: &Segmenter,
        partition: &Partition,
        number: usize,
        fold: &mut Fold,
        inspect: &(dyn Fn(&Prediction) + Sync),
    ) -> Result<()> {
        let (start, class_count) = (Instant::now(), fold.confusion.classes());
        let test = |position: usize| {
            self.progress.check_cancelled()?;
            let (index, layer) = (partition.indices[position], partition.read(position)?);
            let mut segmentation = model.segment_channels(&layer.channels, None)?;
            if let Some(unassessed) = &segmentation.unassessed {
                azip!((class in &mut segmentation.classes, &out in unassessed) if out { *class = UNLABELLED });
            }
            let mut confusion = Confusion::new(class_count)?;
            confusion.add_labelled(layer.labels.view(), segmentation.classes.view(), Some(UNLABELLED))?;
            let labelled = layer.labels.fold(0, |sum, &label| sum + u64::from(label != UNLABELLED));
            let counts = confusion.anomalies();
            inspect(&Prediction {
                fold: number,
                index,
                layer: &layer,
                classes: segmentation.classes.view(),
                counts,
            });
            Ok((index, labelled - confusion.total(), confusion))
        };
        // In batches, because a thread that waits inside one layer would otherwise start on another.
        let positions: Vec<usize> = (0..partition.len()).collect();
        for batch in positions.chunks(rayon::current_num_threads()) {
            let test_with_context = |&position: &usize| {
                test(position).map_err(|error: Error| error.with_context(partition.name(position)))
            };
            for (index, unassessed, confusion) in
                batch.par_iter().map(test_with_context).collect::<Result<Vec<_>>>()?
            {
                fold.confusion.merge(&confusion)?;
                fold.layers.push((index, confusion.anomalies()));
                fold.unassessed += unassessed;
            }
        }
        fold.testing = start.elapsed();
        Ok(())
    }
}

/// The classes that the labels have, in ascending order.
fn collect_labels(layers: &dyn LabelledLayers, progress: &Progress) -> Result<Vec<u8>> {
    let used = |index| {
        progress.check_cancelled()?;
        let mut used = [false; 256];
        layers.read(index)?.labels.for_each(|&label| used[usize::from(label)] = true);
        Ok::<_, Error>(used)
    };
    let merge = |a: [bool; 256], b: [bool; 256]| Ok(std::array::from_fn(|label| a[label] | b[label]));
    let used = (0..layers.len()).into_par_iter().map(used).try_reduce(|| [false; 256], merge)?;
    Ok((0..UNLABELLED).filter(|&label| used[usize::from(label)]).collect())
}

/// Whether there are both normal and anomalous labels.
fn is_trainable(layers: &dyn LabelledLayers, progress: &Progress) -> Result<bool> {
    Ok(matches!(collect_labels(layers, progress)?[..], [0, _, ..]))
}

fn summarise(
    folds: Vec<Fold>,
    classes: Vec<Class>,
    importances: BTreeMap<String, f64>,
) -> Result<Evaluation> {
    let trained: Vec<_> =
        folds.iter().filter(|fold| fold.untrained.is_none()).map(|fold| fold.confusion.clone()).collect();
    let Some((mut pooled, others)) = trained.split_first().map(|(first, others)| (first.clone(), others))
    else {
        let reason = folds.into_iter().find_map(|fold| fold.untrained).unwrap_or_default();
        return Err(Error::input(format!("no fold could be trained: {reason}")));
    };
    others.iter().try_for_each(|fold| pooled.merge(fold))?;
    let mut importances: Vec<_> =
        importances.into_iter().map(|(name, sum)| (name, sum / trained.len() as f64)).collect();
    importances.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(Evaluation { folds, classes, pooled, mean: Confusion::mean(&trained)?, importances })
}

#[cfg(test)]
mod tests;
