//! The training pixels of a pixel classifier.

use super::statistics::DatasetStatistics;
use crate::segmenter::patch::Patch;
use crate::segmenter::predictor::Predictor;
use crate::segmenter::{Sampling, UNLABELLED};
use meltwatch_classifiers::{Examples, Learner};
use meltwatch_core::{Progress, Result};
use ndarray::ArrayView2;

/// The fraction of the pixel budget for anomalies and their borders.
const ANOMALY_FRACTION: f64 = 0.55;
/// The fraction of the pixel budget for the false positives of the pilot forest.
pub(super) const HARD_NEGATIVE_FRACTION: f64 = 0.15;

/// A uniform number in 0..1 for one pixel of one layer, independent of the order of processing.
#[inline]
pub(super) fn hash_pixel(seed: u64, layer: usize, (row, column): (usize, usize)) -> f32 {
    // SplitMix64's finaliser.
    let mut bits = (seed ^ (layer as u64) << 20)
        .wrapping_mul(0x9E37_79B9_7F4A_7C15)
        .wrapping_add((row as u64) << 32 | column as u64);
    bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    (bits >> 40) as f32 / (1 << 24) as f32
}

/// The probability that a pixel is drawn.
pub(super) struct SamplingRates {
    by_label: [f32; 256],
    pub border: f32,
}

impl SamplingRates {
    pub fn new(statistics: &DatasetStatistics, sampling: Sampling, pixels: usize) -> Self {
        let (budget, anomalies) = (pixels as f64, &statistics.classes[1..]);
        let anomalous = anomalies.iter().map(|&(_, count)| count as f64).sum::<f64>();
        let (normal, border) = (statistics.normal_count_in_roi as f64, statistics.border_count as f64);
        let mut by_label = [(budget / (anomalous + normal)) as f32; 256];
        by_label[usize::from(UNLABELLED)] = 0.0;
        if sampling == Sampling::Uniform {
            return Self { by_label, border: by_label[0] };
        }
        // Both sides of an outline get the same rate, or the learnt outline would shift.
        let outline_rate = (ANOMALY_FRACTION * budget / (anomalous + border)).min(1.0);
        let min_class_pixels = 0.2 * ANOMALY_FRACTION * budget / anomalies.len() as f64;
        for &(class, count) in anomalies {
            by_label[usize::from(class)] = outline_rate.max(min_class_pixels / count as f64) as f32;
        }
        by_label[0] =
            ((1.0 - ANOMALY_FRACTION - HARD_NEGATIVE_FRACTION) * budget / (normal - border).max(1.0)) as f32;
        Self { by_label, border: outline_rate as f32 }
    }

    #[inline]
    pub fn get(&self, label: u8, is_near_anomaly: bool) -> f32 {
        if label == 0 && is_near_anomaly { self.border } else { self.by_label[usize::from(label)] }
    }
}

/// Rows of features, with the class index and the fold of each.
#[derive(Clone, Default)]
pub(super) struct PixelSample {
    values: Vec<f32>,
    classes: Vec<u8>,
    folds: Vec<u8>,
}

impl PixelSample {
    /// `pixels` are positions in the layer, with their class indices.
    pub fn from_patch(
        patch: &Patch,
        feature_count: usize,
        pixels: &[((usize, usize), u8)],
        fold: u8,
    ) -> Self {
        let mut values = vec![0.0; pixels.len() * feature_count];
        for feature in 0..feature_count {
            let plane = patch.features.get(feature);
            for (row, &(pixel, _)) in values.chunks_exact_mut(feature_count).zip(pixels) {
                row[feature] = plane[patch.to_local(pixel)];
            }
        }
        Self {
            values,
            classes: pixels.iter().map(|&(_, class)| class).collect(),
            folds: vec![fold; pixels.len()],
        }
    }

    pub fn len(&self) -> usize {
        self.classes.len()
    }

    fn feature_count(&self) -> usize {
        self.values.len() / self.len().max(1)
    }

    pub fn append(&mut self, mut other: Self) {
        self.values.append(&mut other.values);
        self.classes.append(&mut other.classes);
        self.folds.append(&mut other.folds);
    }

    /// The rows whose index satisfies `predicate`.
    pub fn filter_rows(&self, predicate: impl Fn(usize) -> bool) -> Self {
        let (mut filtered, feature_count) = (Self::default(), self.feature_count());
        for row in (0..self.len()).filter(|&row| predicate(row)) {
            filtered.values.extend_from_slice(&self.values[row * feature_count..][..feature_count]);
            filtered.classes.push(self.classes[row]);
            filtered.folds.push(self.folds[row]);
        }
        filtered
    }

    pub fn without_fold(&self, fold: usize) -> Self {
        self.filter_rows(|row| usize::from(self.folds[row]) != fold)
    }

    pub fn retain_features(&mut self, features: &[usize]) {
        let rows = self.values.chunks_exact(self.feature_count());
        self.values = rows.flat_map(|row| features.iter().map(|&feature| row[feature])).collect();
    }

    pub fn has_normal_and_anomalous_rows(&self) -> bool {
        self.classes.contains(&0) && self.classes.iter().any(|&class| class > 0)
    }

    pub fn fit(&self, learner: &dyn Learner, class_count: usize, progress: &Progress) -> Result<Predictor> {
        let shape = (self.len(), self.feature_count());
        let rows = ArrayView2::from_shape(shape, &self.values).expect("every row has every feature");
        let examples = Examples::new(rows, &self.classes)?.with_classes(class_count)?;
        let predictor = Predictor::from(learner.learn(&examples, progress)?);
        predictor.validate(self.feature_count(), class_count)?;
        Ok(predictor)
    }
}
