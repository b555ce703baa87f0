use crate::Coverage;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The conclusion about a frame range, a layer, a part or a run.
///
/// Verdicts are ordered by severity, so the verdict of several results is their maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Everything that should have been observed was assessed, and nothing was found.
    Normal,
    /// Nothing was found, but the coverage has a gap.
    #[default]
    NotAssessed,
    /// Something was found.
    Anomalous,
}

impl Verdict {
    /// Applies the verdict rule of all pipelines.
    ///
    /// ```
    /// # use meltwatch_core::{Coverage, UnassessedReason, Verdict};
    /// let mut coverage = Coverage::default();
    /// assert_eq!(Verdict::new(0, &coverage), Verdict::NotAssessed);
    /// coverage.add_assessed(997);
    /// coverage.add_unassessed(UnassessedReason::WarmUp, 3);
    /// assert_eq!(Verdict::new(0, &coverage), Verdict::Normal);
    /// coverage.add_unassessed(UnassessedReason::Dropped, 1);
    /// assert_eq!(Verdict::new(0, &coverage), Verdict::NotAssessed);
    /// assert_eq!(Verdict::new(1, &coverage), Verdict::Anomalous);
    /// ```
    pub fn new(finding_count: usize, coverage: &Coverage) -> Self {
        match finding_count {
            0 if coverage.is_complete() => Self::Normal,
            0 => Self::NotAssessed,
            _ => Self::Anomalous,
        }
    }

    /// The name in tables and JSON: `normal`, `not_assessed` or `anomalous`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Normal => "normal",
            Self::NotAssessed => "not_assessed",
            Self::Anomalous => "anomalous",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// One sensor's verdict on one part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartVerdict {
    /// The part's name in the build files, or else its number.
    pub part_name: String,
    /// The verdict.
    pub verdict: Verdict,
    /// The number of findings in the part.
    pub finding_count: usize,
    /// The sensor's coverage of the part.
    pub coverage: Coverage,
}

impl PartVerdict {
    /// Applies [`Verdict::new`] to a part.
    pub fn new(part_name: impl Into<String>, finding_count: usize, coverage: Coverage) -> Self {
        let verdict = Verdict::new(finding_count, &coverage);
        Self { part_name: part_name.into(), verdict, finding_count, coverage }
    }
}
