use crate::Confusion;
use serde::{Deserialize, Serialize};

/// A scalar score of a confusion matrix.
pub trait Metric: Send + Sync {
    /// The name shown in tables.
    fn name(&self) -> &str;

    /// The score, or `None` where it is undefined.
    fn score(&self, confusion: &Confusion) -> Option<f64>;
}

/// The built-in metrics. The first four treat every anomalous class as positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Score {
    /// See [`Counts::dice`](crate::Counts::dice).
    Dice,
    /// See [`Counts::iou`](crate::Counts::iou).
    Iou,
    /// See [`Counts::precision`](crate::Counts::precision).
    Precision,
    /// See [`Counts::recall`](crate::Counts::recall).
    Recall,
    /// See [`Confusion::accuracy`].
    Accuracy,
    /// See [`Confusion::error_rate`].
    ErrorRate,
}

impl Score {
    /// Every score, starting with those that are robust to class imbalance.
    pub const ALL: [Self; 6] =
        [Self::Dice, Self::Iou, Self::Precision, Self::Recall, Self::Accuracy, Self::ErrorRate];
}

impl Metric for Score {
    fn name(&self) -> &str {
        match self {
            Self::Dice => "Dice",
            Self::Iou => "IoU",
            Self::Precision => "precision",
            Self::Recall => "recall",
            Self::Accuracy => "accuracy",
            Self::ErrorRate => "error rate",
        }
    }

    fn score(&self, confusion: &Confusion) -> Option<f64> {
        match self {
            Self::Dice => confusion.anomalies().dice(),
            Self::Iou => confusion.anomalies().iou(),
            Self::Precision => confusion.anomalies().precision(),
            Self::Recall => confusion.anomalies().recall(),
            Self::Accuracy => confusion.accuracy(),
            Self::ErrorRate => confusion.error_rate(),
        }
    }
}

/// One metric over the folds of a cross-validation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FoldScores {
    /// The metric's name.
    pub name: String,
    /// Its value in each fold.
    pub folds: Vec<Option<f64>>,
    /// The mean over the folds where it is defined.
    pub mean: Option<f64>,
    /// The sample standard deviation over those folds, if there are at least two.
    pub deviation: Option<f64>,
}

impl FoldScores {
    /// Scores each fold's matrix with `metric`.
    pub fn new(metric: &dyn Metric, folds: &[Confusion]) -> Self {
        let folds: Vec<_> =
            folds.iter().map(|fold| metric.score(fold).filter(|score| score.is_finite())).collect();
        let defined = folds.iter().flatten();
        let count = defined.clone().count() as f64;
        let mean = (count > 0.0).then(|| defined.clone().sum::<f64>() / count);
        let deviation = mean
            .filter(|_| count > 1.0)
            .map(|mean| (defined.map(|score| (score - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt());
        Self { name: metric.name().to_owned(), folds, mean, deviation }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mean_excludes_undefined_folds() {
        let folds = [([1, 1], [1, 1]), ([0, 0], [0, 0]), ([1, 1], [1, 0])]
            .map(|(truth, predicted)| Confusion::from_labels(2, &truth, &predicted).unwrap());
        let recall = FoldScores::new(&Score::Recall, &folds);
        assert_eq!(recall.folds, [Some(1.0), None, Some(0.5)]);
        assert_eq!((recall.mean, recall.deviation), (Some(0.75), Some(0.125f64.sqrt())));
    }
}
