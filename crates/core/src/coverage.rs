use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

macro_rules! reasons {
    ($($(#[doc = $doc:literal])+ $variant:ident => $label:literal,)+) => {
        /// Why data was not assessed. Unassessed data is never normal.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum UnassessedReason {
            $($(#[doc = $doc])+ $variant,)+
        }

        impl UnassessedReason {
            /// Every reason, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// A short description.
            pub fn label(self) -> &'static str {
                match self {
                    $(Self::$variant => $label,)+
                }
            }
        }
    };
}

reasons! {
    /// The detector is initialising. Not a gap.
    WarmUp => "warm-up",
    /// Nothing is being exposed, as during recoating. Not a gap.
    Idle => "idle",
    /// Frames are missing from the sequence of ids or timestamps.
    Dropped => "dropped",
    /// A layer, slice or mask is missing.
    Missing => "missing",
    /// A file could not be read.
    Unreadable => "unreadable",
    /// The frame has the id of its predecessor.
    Repeated => "repeated id",
    /// The frame's id is lower than its predecessor's.
    OutOfOrder => "id out of order",
    /// The image is a copy of an earlier one.
    Frozen => "frozen",
    /// The image holds no signal.
    Dark => "dark",
    /// The view is covered or blocked.
    Obscured => "obscured",
    /// The view is fogged or out of focus.
    Defocused => "fogged or defocused",
    /// Pixels are at the sensor's white level.
    Saturated => "saturated",
    /// There are more regions than the detector's capacity.
    Overflow => "overflow of bright regions",
    /// A pixel or a classifier's output is NaN or infinite.
    NotFinite => "values not finite",
    /// The feature is too thin or too noisy to search at this resolution.
    Unresolved => "not resolved",
    /// Missing material may be designed, and no geometry is given to decide.
    PossiblyDesigned => "possibly designed",
    /// The location is outside the field of view or the region of interest.
    OutOfView => "out of view",
    /// The scan could not be registered to the build.
    Unregistered => "not registered",
    /// The image is unlike the model's training set.
    ModelMismatch => "unlike the training set",
}

impl UnassessedReason {
    /// Whether the data should have been observed. Expected idle time is not a gap.
    pub fn is_gap(self) -> bool {
        !matches!(self, Self::WarmUp | Self::Idle)
    }
}

impl fmt::Display for UnassessedReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.label())
    }
}

/// How much data was assessed, and why the rest was not. Its owner states the unit: frames, layers, pixels or
/// slices. Updating it does not allocate.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "CoverageRecord", from = "CoverageRecord")]
pub struct Coverage {
    assessed: u64,
    unassessed: [u64; UnassessedReason::ALL.len()],
}

impl Coverage {
    /// Counts assessed units.
    #[inline]
    pub fn add_assessed(&mut self, count: u64) {
        self.assessed = self.assessed.saturating_add(count);
    }

    /// Counts units that were not assessed.
    #[inline]
    pub fn add_unassessed(&mut self, reason: UnassessedReason, count: u64) {
        let total = &mut self.unassessed[reason as usize];
        *total = total.saturating_add(count);
    }

    /// Adds the counts of `other`, which has the same unit.
    pub fn merge(&mut self, other: &Self) {
        self.add_assessed(other.assessed);
        other.unassessed().for_each(|(reason, count)| self.add_unassessed(reason, count));
    }

    /// The number of assessed units.
    pub fn assessed_count(&self) -> u64 {
        self.assessed
    }

    /// The number of units that were not assessed for `reason`.
    pub fn count(&self, reason: UnassessedReason) -> u64 {
        self.unassessed[reason as usize]
    }

    /// Each reason that occurred, with its count. Idle time is included.
    pub fn unassessed(&self) -> impl Iterator<Item = (UnassessedReason, u64)> + use<> {
        UnassessedReason::ALL.iter().copied().zip(self.unassessed).filter(|&(_, count)| count > 0)
    }

    /// Each gap that occurred, with its count.
    pub fn gaps(&self) -> impl Iterator<Item = (UnassessedReason, u64)> + use<> {
        self.unassessed().filter(|(reason, _)| reason.is_gap())
    }

    /// The number of units that should have been assessed and were not.
    pub fn gap_count(&self) -> u64 {
        self.gaps().fold(0, |total, (_, count)| total.saturating_add(count))
    }

    /// The assessed fraction of what should have been observed; `None` if that is nothing.
    pub fn fraction(&self) -> Option<f64> {
        let expected = self.assessed as f64 + self.gap_count() as f64;
        (expected > 0.0).then(|| self.assessed as f64 / expected)
    }

    /// Whether something was assessed, and there is no gap.
    pub fn is_complete(&self) -> bool {
        self.assessed > 0 && self.gaps().next().is_none()
    }
}

impl fmt::Debug for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        CoverageRecord::from(*self).fmt(f)
    }
}

/// The serialised form, which lists only the reasons that occurred.
#[derive(Debug, Serialize, Deserialize)]
struct CoverageRecord {
    assessed: u64,
    unassessed: BTreeMap<UnassessedReason, u64>,
    fraction: Option<f64>,
}

impl From<Coverage> for CoverageRecord {
    fn from(coverage: Coverage) -> Self {
        let unassessed = coverage.unassessed().collect();
        Self { assessed: coverage.assessed, unassessed, fraction: coverage.fraction() }
    }
}

impl From<CoverageRecord> for Coverage {
    fn from(record: CoverageRecord) -> Self {
        let mut coverage = Self { assessed: record.assessed, ..Self::default() };
        record.unassessed.into_iter().for_each(|(reason, count)| coverage.add_unassessed(reason, count));
        coverage
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_time_is_counted_but_excluded_from_the_fraction() {
        let mut coverage = Coverage::default();
        coverage.add_assessed(30);
        coverage.add_unassessed(UnassessedReason::Idle, 500);
        coverage.add_unassessed(UnassessedReason::Frozen, 10);
        let json = serde_json::to_string(&coverage).unwrap();
        assert_eq!(json, r#"{"assessed":30,"unassessed":{"idle":500,"frozen":10},"fraction":0.75}"#);
        assert_eq!(serde_json::from_str::<Coverage>(&json).unwrap(), coverage);
    }
}
