//! The contents of `summary.json`, and the lines that the command prints.

use meltwatch_layers::evaluation::Evaluation;
use meltwatch_metrics::{Confusion, Counts, FoldScores, Score};
use meltwatch_report::{Cell, format_count, row};
use serde::Serialize;
use std::fmt;

/// The result of [`evaluate`](super::evaluate).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EvaluateSummary {
    /// The number of labelled images.
    pub images: usize,
    /// The unit of splitting.
    pub grouped_by: &'static str,
    /// Anomalies against normal, over the held-out pixels of all folds together.
    #[serde(flatten)]
    pub pooled: Scores,
    /// The fraction of those pixels that are classified correctly.
    pub accuracy: Option<f64>,
    /// The fraction of pixels that are predicted anomalous in the held-out images with no anomaly.
    pub clean_false_positive_rate: Option<f64>,
    /// What the scores exclude.
    pub not_assessed: Vec<String>,
    /// Notes on how the files were read, one sentence each.
    pub notes: Vec<String>,
    /// Each class against all others, over all folds together, in the order of the matrices' rows.
    pub classes: Vec<ClassScores>,
    /// Each score in each fold, with its mean and deviation.
    pub scores: Vec<FoldScores>,
    /// The folds.
    pub folds: Vec<FoldSummary>,
    /// The mean of the folds' matrices: a row for each true class, a column for each predicted one.
    pub mean_confusion: Vec<Vec<f64>>,
    /// The features, the most important first.
    pub importances: Vec<Importance>,
}

/// One fold's result.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FoldSummary {
    /// Its number, from 1.
    pub fold: usize,
    /// The number of images that it tested.
    pub images: usize,
    /// Anomalies against normal.
    #[serde(flatten)]
    pub scores: Scores,
    /// A row for each true class, a column for each predicted one.
    pub confusion: Confusion,
}

/// One class against all others.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ClassScores {
    /// The class.
    pub name: String,
    /// Its scores.
    #[serde(flatten)]
    pub scores: Scores,
}

/// The importance of a feature.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Importance {
    /// Its name in the bank.
    pub feature: String,
    /// Its importance, averaged over the folds.
    pub importance: f64,
}

/// Scores of pixels, with the counts behind them. An undefined score is `None`.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// See [`Counts::dice`].
    pub dice: Option<f64>,
    /// See [`Counts::iou`].
    pub iou: Option<f64>,
    /// See [`Counts::precision`].
    pub precision: Option<f64>,
    /// See [`Counts::recall`].
    pub recall: Option<f64>,
    /// The pixels behind the scores.
    #[serde(flatten)]
    pub counts: Counts,
}

impl From<Counts> for Scores {
    fn from(counts: Counts) -> Self {
        Self {
            dice: counts.dice(),
            iou: counts.iou(),
            precision: counts.precision(),
            recall: counts.recall(),
            counts,
        }
    }
}

impl Scores {
    pub(super) const COLUMNS: [&str; 8] = [
        "dice",
        "iou",
        "precision",
        "recall",
        "true_positives",
        "false_positives",
        "false_negatives",
        "true_negatives",
    ];
    pub(super) const HEADINGS: [&str; 8] = [
        "Dice",
        "IoU",
        "Precision",
        "Recall",
        "True positives",
        "False positives",
        "False negatives",
        "True negatives",
    ];

    pub(super) fn cells(&self) -> [Cell; 8] {
        let Counts { true_positives, false_positives, false_negatives, true_negatives } = self.counts;
        row![
            self.dice,
            self.iou,
            self.precision,
            self.recall,
            true_positives,
            false_positives,
            false_negatives,
            true_negatives
        ]
    }
}

impl EvaluateSummary {
    pub(super) fn new(evaluation: &Evaluation, images: usize, grouped_by: &'static str) -> Self {
        let Evaluation { folds, pooled, .. } = evaluation;
        let mut not_assessed = Vec::new();
        for (number, fold) in (1..).zip(folds) {
            if let Some(reason) = &fold.untrained {
                not_assessed
                    .push(format!("fold {number} is in no score, since it could not be trained: {reason}"));
            }
            if fold.unassessed > 0 {
                let pixels = format_count(fold.unassessed as usize, "labelled pixel");
                not_assessed.push(format!("{pixels} of fold {number}, blank or not finite"));
            }
        }
        let class = |number: u8| {
            let known = evaluation.classes.iter().find(|class| class.number == number);
            let name = known.map_or_else(|| format!("class {number}"), |class| class.name.clone());
            ClassScores { name, scores: pooled.class(number).into() }
        };
        let folds = (1..).zip(folds).map(|(number, fold)| FoldSummary {
            fold: number,
            images: fold.layers.len(),
            scores: fold.confusion.anomalies().into(),
            confusion: fold.confusion.clone(),
        });
        let importances = evaluation.importances.iter().cloned();
        Self {
            images,
            grouped_by,
            pooled: pooled.anomalies().into(),
            accuracy: pooled.accuracy(),
            clean_false_positive_rate: evaluation.clean_false_positive_rate(),
            not_assessed,
            notes: Vec::new(),
            classes: (0..=u8::MAX).take(pooled.classes()).map(class).collect(),
            scores: Score::ALL.iter().map(|score| evaluation.scores(score)).collect(),
            folds: folds.collect(),
            mean_confusion: evaluation.mean.rows().into_iter().map(|row| row.to_vec()).collect(),
            importances: importances
                .map(|(feature, importance)| Importance { feature, importance })
                .collect(),
        }
    }

    /// The result in one sentence.
    pub(super) fn headline(&self) -> String {
        let (images, by) = (format_count(self.images, "image"), self.grouped_by);
        let split = match &self.folds[..] {
            [_] if by == "part" => format!("one split of {images} by part"),
            [only] => format!("{} of {images}, split by {by}", only.images),
            folds => format!("{} of {images}, split by {by}", format_count(folds.len(), "fold")),
        };
        format!("Dice {} on held-out data: {split}", format_score(self.pooled.dice))
    }
}

pub(super) fn format_score(score: Option<f64>) -> String {
    score.map_or("undefined".into(), |score| format!("{score:.3}"))
}

impl fmt::Display for EvaluateSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        let Scores { dice, iou, precision, recall, .. } = self.pooled;
        for (pooled, FoldScores { name, mean, deviation, .. }) in
            [dice, iou, precision, recall].into_iter().zip(&self.scores)
        {
            write!(f, "  {name:<10} {}", format_score(pooled))?;
            if deviation.is_some() {
                write!(f, "   by fold {} ± {}", format_score(*mean), format_score(*deviation))?;
            }
            writeln!(f)?;
        }
        if let Some(rate) = self.clean_false_positive_rate {
            writeln!(f, "Flagged in images with no anomaly: {:.2}% of the pixels", 100.0 * rate)?;
        }
        if !self.importances.is_empty() {
            let top_features: Vec<&str> =
                self.importances.iter().take(3).map(|entry| entry.feature.as_str()).collect();
            writeln!(f, "Most important: {}", top_features.join("; "))?;
        }
        self.not_assessed.iter().try_for_each(|reason| writeln!(f, "Not assessed: {reason}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}
