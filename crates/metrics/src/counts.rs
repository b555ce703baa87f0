use serde::{Deserialize, Serialize};
use std::ops::AddAssign;

/// The confusion counts of a binary classification, and the scores derived from them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Positive and predicted positive.
    pub true_positives: u64,
    /// Negative, but predicted positive.
    pub false_positives: u64,
    /// Positive, but predicted negative.
    pub false_negatives: u64,
    /// Negative and predicted negative.
    pub true_negatives: u64,
}

pub(crate) fn ratio(numerator: u64, denominator: u64) -> Option<f64> {
    (denominator > 0).then(|| numerator as f64 / denominator as f64)
}

impl Counts {
    /// Counts one decision, `count` times.
    #[inline]
    pub fn record(&mut self, truth: bool, predicted: bool, count: u64) {
        *match (truth, predicted) {
            (true, true) => &mut self.true_positives,
            (false, true) => &mut self.false_positives,
            (true, false) => &mut self.false_negatives,
            (false, false) => &mut self.true_negatives,
        } += count;
    }

    /// False positives and false negatives together.
    pub fn misclassified(&self) -> u64 {
        self.false_positives + self.false_negatives
    }

    /// TP / (TP + FP); undefined if there are no predicted positives.
    pub fn precision(&self) -> Option<f64> {
        ratio(self.true_positives, self.true_positives + self.false_positives)
    }

    /// TP / (TP + FN); undefined if there are no actual positives.
    pub fn recall(&self) -> Option<f64> {
        ratio(self.true_positives, self.true_positives + self.false_negatives)
    }

    /// 2 TP / (2 TP + FP + FN), also called F1; undefined if there are no actual and no predicted positives.
    pub fn dice(&self) -> Option<f64> {
        ratio(2 * self.true_positives, 2 * self.true_positives + self.misclassified())
    }

    /// Intersection over union, TP / (TP + FP + FN); undefined if there are no actual and no predicted positives.
    pub fn iou(&self) -> Option<f64> {
        ratio(self.true_positives, self.true_positives + self.misclassified())
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.true_positives += other.true_positives;
        self.false_positives += other.false_positives;
        self.false_negatives += other.false_negatives;
        self.true_negatives += other.true_negatives;
    }
}

/// Counts (truth, predicted) pairs.
impl FromIterator<(bool, bool)> for Counts {
    fn from_iter<I: IntoIterator<Item = (bool, bool)>>(pairs: I) -> Self {
        let mut counts = Self::default();
        pairs.into_iter().for_each(|(truth, predicted)| counts.record(truth, predicted, 1));
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_match_arithmetic() {
        let counts = Counts { true_positives: 6, false_positives: 2, false_negatives: 4, true_negatives: 88 };
        assert_eq!(counts.precision(), Some(0.75));
        assert_eq!(counts.recall(), Some(0.6));
        assert_eq!(counts.dice(), Some(2.0 / 3.0));
        assert_eq!(counts.iou(), Some(0.5));
    }

    #[test]
    fn recall_is_undefined_without_positives() {
        let counts: Counts = [(false, false), (false, true)].into_iter().collect();
        assert_eq!((counts.recall(), counts.precision(), counts.dice()), (None, Some(0.0), Some(0.0)));
    }
}
