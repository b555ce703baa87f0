//! Probability of detection (POD) from hit/miss data, after MIL-HDBK-1823A.
//!
//! The model is `logit POD(a) = intercept + slope * ln(a)`, fitted by maximum likelihood. The confidence bound is
//! the one-sided 95% profile likelihood-ratio bound.
//!
//! ```
//! use meltwatch_metrics::pod::Pod;
//!
//! // At each size from 1 to 10, that many of 10 flaws are detected.
//! let trials = (1..=10).flat_map(|size| (0..10).map(move |flaw| (f64::from(size), flaw < size)));
//! let pod = Pod::fit(trials)?;
//! assert!(pod.a50.is_some_and(|a50| (4.0..5.0).contains(&a50)));
//! # Ok::<(), meltwatch_core::Error>(())
//! ```

mod likelihood;

use likelihood::Trials;
use meltwatch_core::{Result, check};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The minimum numbers of trials, and of hits and of misses. The handbook recommends 60 trials or more.
const MIN_TRIAL_COUNT: usize = 20;
const MIN_OUTCOME_COUNT: usize = 3;
/// The 90% quantile of chi-squared with one degree of freedom, which gives a one-sided 95% bound.
const CRITICAL_DEVIANCE: f64 = 2.705_543_454;
/// The bound is searched up to this multiple of a90.
const MAX_BOUND_RATIO: f64 = 100.0;
const CURVE_POINT_COUNT: usize = 25;

/// Why figures of a [`Pod`] are undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PodUndefinedReason {
    /// There are under 20 trials, or under 3 hits or misses.
    TooFewTrials,
    /// One size separates all hits from all misses, so the likelihood has no maximum.
    Separated,
    /// The slope is not significantly positive.
    NotIncreasing,
    /// The curve is under 90% at the largest size.
    BelowNinetyPercent,
    /// The confidence bound does not reach 90%.
    Unbounded,
}

impl fmt::Display for PodUndefinedReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooFewTrials => "too few data: the fit needs 20 flaws, with at least 3 hits and 3 misses",
            Self::Separated => {
                "size separates the hits from the misses completely, so the fit is undetermined"
            }
            Self::NotIncreasing => "the detection rate does not rise significantly with size",
            Self::BelowNinetyPercent => "the curve does not rise to 90% within the observed sizes",
            Self::Unbounded => "the 95% confidence bound does not rise to 90%",
        })
    }
}

/// A point of the POD curve.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PodPoint {
    /// The flaw size.
    pub size: f64,
    /// The probability of detection.
    pub probability: f64,
    /// Its lower 95% confidence bound.
    pub lower_bound: f64,
}

/// A fitted POD curve. Sizes are in the unit of the input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pod {
    /// The size that is detected with a probability of 50%.
    pub a50: Option<f64>,
    /// The size that is detected with a probability of 90%.
    pub a90: Option<f64>,
    /// The upper 95% confidence bound of `a90`.
    pub a90_95: Option<f64>,
    /// Why any of the three is `None`.
    pub undefined_reason: Option<PodUndefinedReason>,
    /// The intercept and the slope of the model.
    pub coefficients: Option<[f64; 2]>,
    /// The curve and its bound, from the smallest size to the largest or to `a90_95`.
    pub curve: Vec<PodPoint>,
}

impl Pod {
    /// Fits `(size, is_hit)` trials. Fails only if a size is not finite and positive.
    pub fn fit(trials: impl IntoIterator<Item = (f64, bool)>) -> Result<Self> {
        let trials: Vec<_> = trials.into_iter().collect();
        trials.iter().try_for_each(|&(size, _)| check::ensure_positive("size", size))?;
        Ok(Self::fit_checked(&trials)
            .unwrap_or_else(|reason| Self { undefined_reason: Some(reason), ..Self::default() }))
    }

    fn fit_checked(trials: &[(f64, bool)]) -> Result<Self, PodUndefinedReason> {
        let [(miss_count, misses), (hit_count, hits)] = [false, true].map(|outcome| {
            let sizes = trials.iter().filter(|trial| trial.1 == outcome).map(|trial| trial.0.ln());
            sizes.fold((0, [f64::MAX, f64::MIN]), |(count, [min, max]), size| {
                (count + 1, [size.min(min), size.max(max)])
            })
        });
        if trials.len() < MIN_TRIAL_COUNT || hit_count.min(miss_count) < MIN_OUTCOME_COUNT {
            return Err(PodUndefinedReason::TooFewTrials);
        } else if hits[1] <= misses[0] {
            return Err(PodUndefinedReason::NotIncreasing);
        } else if misses[1] <= hits[0] {
            return Err(PodUndefinedReason::Separated);
        }
        let (trials, [min, max]) = (Trials::new(trials), [hits[0].min(misses[0]), hits[1].max(misses[1])]);
        let [intercept, slope] = trials.maximise();
        let max_likelihood = trials.compute_log_likelihood(0.0, intercept, slope);
        let null_likelihood =
            trials.compute_log_likelihood(0.0, (hit_count as f64 / miss_count as f64).ln(), 0.0);
        if slope <= 0.0 || 2.0 * (max_likelihood - null_likelihood) <= CRITICAL_DEVIANCE {
            return Err(PodUndefinedReason::NotIncreasing);
        }
        let is_rejected = |log_size: f64, logit: f64| {
            2.0 * (max_likelihood - trials.compute_profile(log_size, logit, slope)) > CRITICAL_DEVIANCE
        };
        let logit_90 = 9f64.ln();
        let [log_a50, log_a90] = [0.0, logit_90].map(|logit| (logit - intercept) / slope);
        let limit = log_a90 + MAX_BOUND_RATIO.ln();
        let (log_bound, undefined_reason) = if log_a90 > max {
            (None, Some(PodUndefinedReason::BelowNinetyPercent))
        } else if is_rejected(limit, logit_90) {
            (Some(bisect(log_a90, limit, 30, |log_size| is_rejected(log_size, logit_90))), None)
        } else {
            (None, Some(PodUndefinedReason::Unbounded))
        };
        let curve = (0..CURVE_POINT_COUNT).map(|index| {
            let log_size = min
                + (log_bound.unwrap_or(max).max(max) - min) * index as f64 / (CURVE_POINT_COUNT - 1) as f64;
            let logit = intercept + slope * log_size;
            let lower = bisect(logit, logit.min(0.0) - 15.0, 16, |logit| is_rejected(log_size, logit));
            PodPoint {
                size: log_size.exp(),
                probability: likelihood::logistic(logit),
                lower_bound: likelihood::logistic(lower),
            }
        });
        Ok(Self {
            a50: (log_a50 <= max).then(|| log_a50.exp()),
            a90: (log_a90 <= max).then(|| log_a90.exp()),
            a90_95: log_bound.map(f64::exp),
            undefined_reason,
            coefficients: Some([intercept, slope]),
            curve: curve.collect(),
        })
    }
}

/// The point between `accepted` and `rejected` at which `is_rejected` changes.
fn bisect(mut accepted: f64, mut rejected: f64, step_count: usize, is_rejected: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..step_count {
        let middle = 0.5 * (accepted + rejected);
        *if is_rejected(middle) { &mut rejected } else { &mut accepted } = middle;
    }
    0.5 * (accepted + rejected)
}

/// An observed proportion, such as a detection rate or a false-call rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Proportion {
    /// The number of events over the number of trials.
    pub rate: f64,
    /// Its two-sided 95% Wilson interval.
    pub confidence_interval: [f64; 2],
}

impl Proportion {
    /// `None` if there are no trials, or more events than trials.
    pub fn new(event_count: usize, trial_count: usize) -> Option<Self> {
        let (rate, shrinkage) =
            (event_count as f64 / trial_count as f64, 1.959_964f64.powi(2) / trial_count as f64);
        let half_width = (shrinkage * rate * (1.0 - rate) + 0.25 * shrinkage * shrinkage).sqrt();
        let confidence_interval = [-half_width, half_width]
            .map(|offset| ((rate + 0.5 * shrinkage + offset) / (1.0 + shrinkage)).clamp(0.0, 1.0));
        (rate <= 1.0).then_some(Self { rate, confidence_interval })
    }
}

#[cfg(test)]
mod tests;
