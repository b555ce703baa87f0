//! Rates of matched defects, and the probability of detection.

use meltwatch_core::Result;
use meltwatch_metrics::pod::{Pod, PodPoint, Proportion};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const SIZE_CLASSES_PER_DECADE: f64 = 5.0;

/// The fraction of the pores that have an anomaly, or of the anomalies that have a pore.
/// Each rate is `None` if nothing was assessed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MatchRate {
    /// The number that were assessed.
    pub total: usize,
    /// The number of those that have a match.
    pub matched: usize,
    /// The number that the other instrument did not cover. They are in no rate.
    pub not_assessed: usize,
    /// `matched` over `total`.
    pub by_count: Option<f64>,
    /// Its 95% Wilson interval.
    #[serde(rename = "bounds")]
    pub confidence_interval: Option<[f64; 2]>,
    /// The volume of those that have a match, over the volume of all.
    pub by_volume: Option<f64>,
    /// The rate by count when the same pores are moved to random positions in the part.
    pub chance_by_count: Option<f64>,
    /// The rate by volume under the same null hypothesis.
    pub chance_by_volume: Option<f64>,
}

/// The pores in a range of sizes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SizeClass {
    /// The minimum equivalent diameter, in millimetres.
    pub from_mm: f64,
    /// The diameter at which the next class starts.
    pub to_mm: f64,
    /// The fraction that have an anomaly.
    #[serde(flatten)]
    pub rate: MatchRate,
}

/// One pore or anomaly.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trial {
    pub volume: f64,
    /// `None` if it was not assessed.
    pub is_matched: Option<bool>,
    /// Its probability of a match by chance; NaN if unknown.
    pub null_probability: f64,
}

impl MatchRate {
    pub(crate) fn from_trials(trials: impl Iterator<Item = Trial> + Clone) -> Self {
        let assessed = trials.clone().filter(|trial| trial.is_matched.is_some());
        let weighted_mean = |value: fn(&Trial) -> f64, weight: fn(&Trial) -> f64| {
            let sum = assessed.clone().fold(0.0, |sum, trial| sum + value(&trial) * weight(&trial));
            Some(sum / assessed.clone().map(|trial| weight(&trial)).sum::<f64>())
                .filter(|mean| mean.is_finite())
        };
        let total = assessed.clone().count();
        let matched = assessed.clone().filter(|trial| trial.is_matched == Some(true)).count();
        let proportion = Proportion::new(matched, total);
        Self {
            total,
            matched,
            not_assessed: trials.count() - total,
            by_count: proportion.map(|proportion| proportion.rate),
            confidence_interval: proportion.map(|proportion| proportion.confidence_interval),
            by_volume: weighted_mean(|trial| f64::from(trial.is_matched == Some(true)), |trial| trial.volume),
            chance_by_count: weighted_mean(|trial| trial.null_probability, |_| 1.0),
            chance_by_volume: weighted_mean(|trial| trial.null_probability, |trial| trial.volume),
        }
    }
}

impl SizeClass {
    /// The classes that have assessed pores, by ascending size. Each pore is given with its diameter.
    pub(crate) fn from_trials(pores: &[(f64, Trial)]) -> Vec<Self> {
        let mut classes = BTreeMap::<i32, Vec<Trial>>::new();
        for &(diameter, trial) in pores {
            classes
                .entry((SIZE_CLASSES_PER_DECADE * diameter.log10()).floor() as i32)
                .or_default()
                .push(trial);
        }
        let classes = classes.into_iter().map(|(class, trials)| {
            let [from_mm, to_mm] =
                [class, class + 1].map(|class| 10f64.powf(f64::from(class) / SIZE_CLASSES_PER_DECADE));
            Self { from_mm, to_mm, rate: MatchRate::from_trials(trials.into_iter()) }
        });
        classes.filter(|class| class.rate.total > 0).collect()
    }
}

/// The probability that the monitor detects a pore, by its equivalent diameter, and the monitor's false calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DetectionCapability {
    /// The diameter that is detected with a probability of 50%.
    pub a50_mm: Option<f64>,
    /// The diameter that is detected with a probability of 90%.
    pub a90_mm: Option<f64>,
    /// The upper 95% confidence bound of `a90_mm`.
    pub a90_95_mm: Option<f64>,
    /// Why any of the three is `None`.
    pub reason: Option<String>,
    /// The intercept and the slope of `logit POD = intercept + slope * ln(diameter in mm)`.
    pub coefficients: Option<[f64; 2]>,
    /// The curve and its lower bound.
    pub curve: Vec<PodPoint>,
    /// The number of anomalies in the scanned material that have no pore.
    pub false_calls: Option<usize>,
    /// Their fraction of the anomalies in the scanned material.
    pub false_call_rate: Option<f64>,
    /// Its 95% Wilson interval.
    pub false_call_interval: Option<[f64; 2]>,
}

impl DetectionCapability {
    pub(crate) fn from_trials(pores: &[(f64, Trial)], anomalies: &MatchRate) -> Result<Self> {
        let pod =
            Pod::fit(pores.iter().filter_map(|&(diameter, trial)| Some((diameter, trial.is_matched?))))?;
        let false_calls = anomalies.total - anomalies.matched;
        let proportion = Proportion::new(false_calls, anomalies.total);
        Ok(Self {
            a50_mm: pod.a50,
            a90_mm: pod.a90,
            a90_95_mm: pod.a90_95,
            reason: pod.undefined_reason.map(|reason| reason.to_string()),
            coefficients: pod.coefficients,
            curve: pod.curve,
            false_calls: Some(false_calls),
            false_call_rate: proportion.map(|proportion| proportion.rate),
            false_call_interval: proportion.map(|proportion| proportion.confidence_interval),
        })
    }
}
