//! Tells when a part's level, or that of a whole layer, departs from its history.
//!
//! The log level of a part is its baseline, plus a term common to the layer, plus a remainder. The common term holds
//! the swing with the scan direction and any change of the camera or the laser. It and each remainder are tested
//! against their own spread, for a sudden change and for drift.

use crate::parts::quantile;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};

/// A series is tested once it has this many values, and its baseline is the median of its first [`WINDOW`].
const MIN_VALUES: usize = 3;
const WINDOW: usize = 16;
/// The standard deviations from which a single value departs, and from which the recent median has drifted.
const SUDDEN_DEVIATIONS: f32 = 5.0;
const DRIFT_DEVIATIONS: f32 = 2.5;
/// The common term is the median over the parts, if there are this many.
const MIN_PARTS: usize = 3;
/// A part's baseline restarts when a descriptor of its cross-section changes by this much.
const MAX_SHAPE_CHANGE: f32 = 0.12;
/// A smaller part does not average out its texture, so it needs a larger change to depart.
const MIN_AVERAGING_AREA: f32 = 100.0;

/// The test of one value.
#[derive(Clone, Copy, Debug)]
pub(super) struct LevelTest {
    /// The relative change of level.
    pub change: f32,
    pub departs: bool,
    pub is_drift: bool,
}

/// One series of log levels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Series {
    /// The last values that did not depart suddenly.
    recent: VecDeque<f32>,
    count: usize,
    baseline: f32,
    /// Half the mean square of successive differences, which a trend does not inflate.
    variance: f32,
    has_drifted: bool,
}

impl Series {
    fn push(&mut self, value: f32, min_change: f32) -> Option<LevelTest> {
        let median =
            |count: usize| quantile(&mut self.recent.iter().copied().take(count).collect::<Vec<_>>(), 0.5);
        let (change, deviation) = (value - median(WINDOW).unwrap_or(value), self.variance.sqrt());
        let drift = median(WINDOW / 2).unwrap_or(value) - self.baseline;
        // A short series says less about its spread.
        let limit = min_change.max(SUDDEN_DEVIATIONS * deviation) * (1.0 + 1.5 / self.count as f32);
        let is_tested = self.count >= MIN_VALUES;
        if is_tested && change.abs() > limit {
            return Some(LevelTest { change: change.exp_m1(), departs: true, is_drift: false });
        }
        let hysteresis = if self.has_drifted { 0.5 } else { 1.0 };
        self.has_drifted =
            self.count >= WINDOW && drift.abs() > hysteresis * min_change.max(DRIFT_DEVIATIONS * deviation);
        if let Some(previous) = self.recent.front() {
            self.variance +=
                ((value - previous).powi(2) / 2.0 - self.variance) / self.count.min(4 * WINDOW) as f32;
        }
        self.recent.truncate(WINDOW - 1);
        self.recent.push_front(value);
        self.count += 1;
        if self.count <= WINDOW {
            self.baseline = quantile(&mut Vec::from(self.recent.clone()), 0.5).unwrap_or(value);
        }
        let change = if self.has_drifted { value - self.baseline } else { change };
        is_tested.then(|| LevelTest {
            change: change.exp_m1(),
            departs: self.has_drifted,
            is_drift: self.has_drifted,
        })
    }
}

/// A part's level in one layer.
pub(super) struct PartLevel {
    pub part: u32,
    pub signal: f32,
    pub pixel_count: usize,
    /// The fractions of its cross-section that are interior and that are downskin, which both change its level.
    pub shape: [f32; 2],
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LevelTrends {
    /// Each part's remainder, and its shape when that series began.
    parts: BTreeMap<u32, (Series, [f32; 2])>,
    common: Series,
    common_term: Option<f32>,
}

impl LevelTrends {
    /// Tests the layer as a whole, and each of `levels`.
    pub fn push(
        &mut self,
        levels: &[PartLevel],
        min_change: f32,
    ) -> (Option<LevelTest>, Vec<Option<LevelTest>>) {
        let min_change = min_change.ln_1p();
        let mut previous = std::mem::take(&mut self.parts);
        let mut series: Vec<_> = (levels.iter())
            .map(|level| {
                let is_similar = |(_, shape): &(Series, [f32; 2])| {
                    shape
                        .iter()
                        .zip(level.shape)
                        .all(|(before, now)| (before - now).abs() <= MAX_SHAPE_CHANGE)
                };
                previous.remove(&level.part).filter(is_similar).unwrap_or((Series::default(), level.shape))
            })
            .collect();
        let known = levels.iter().zip(&series).filter(|(_, (series, _))| series.count > 0);
        let mut changes: Vec<_> =
            known.map(|(level, (series, _))| level.signal.ln() - series.baseline).collect();
        let common_term = quantile(&mut changes, 0.5).filter(|_| changes.len() >= MIN_PARTS);
        let layer_test = common_term.and_then(|term| self.common.push(term, min_change));
        if common_term.is_none() && self.common_term.is_some() {
            // From here on the swing stays in each part's series, which must learn its spread again.
            series.iter_mut().for_each(|(series, _)| *series = Series::default());
            self.common = Series::default();
        }
        self.common_term = common_term;

        let offset = common_term.unwrap_or(0.0);
        let test = |(level, (series, _)): (&PartLevel, &mut (Series, _))| {
            let uncertainty = (MIN_AVERAGING_AREA / level.pixel_count as f32).sqrt().max(1.0);
            series.push(level.signal.ln() - offset, min_change * uncertainty)
        };
        let tests = levels.iter().zip(&mut series).map(test).collect();
        self.parts = levels.iter().map(|level| level.part).zip(series).collect();
        (layer_test, tests)
    }
}
