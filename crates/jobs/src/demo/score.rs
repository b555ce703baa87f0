//! Scores the demo's assessment against the planted flaws.

use crate::assess::AssessSummary;
use meltwatch_assessment::{Finding, PartAssessment};
use meltwatch_core::Verdict;
use meltwatch_report::format_count;
use meltwatch_sim::plate::{PlantedFlaw, Plate};
use serde::Serialize;
use std::fmt;

/// One planted flaw, and the finding at its position.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FlawScore {
    /// The part that it was planted in.
    pub part_name: String,
    /// Its relative change of the layer signal.
    pub contrast: f64,
    /// The sensors whose simulated data holds it, such as `layers+ct`.
    pub visible_to: String,
    /// The best-ranked finding within its radius.
    pub finding_id: Option<u64>,
    /// That finding's sensors.
    pub found_by: Option<String>,
    /// That finding's distance from it.
    pub error_mm: Option<f64>,
}

/// The demo's result against its truth.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DemoSummary {
    /// The verdict on the plate.
    pub verdict: Verdict,
    /// The verdict on each part.
    pub parts: Vec<PartAssessment>,
    /// The planted flaws.
    pub flaws: Vec<FlawScore>,
    /// The number of findings that exceed a limit and are no planted flaw.
    pub false_finding_count: usize,
    #[serde(skip)]
    assessment_text: String,
}

impl DemoSummary {
    pub(super) fn new(plate: &Plate, assessment: &AssessSummary) -> Self {
        let score_flaw = |flaw: &PlantedFlaw| {
            let measure_error = |finding: &Finding| {
                let squares =
                    (0..3).map(|axis| Some((finding.position_mm[axis]? - flaw.position[axis]).powi(2)));
                squares.sum::<Option<f64>>().map(f64::sqrt).filter(|&error| error < flaw.radius)
            };
            let finding = assessment.findings.iter().find(|finding| measure_error(finding).is_some());
            let sensors =
                [("video", plate.is_filmed(flaw)), ("layers", true), ("ct", plate.is_scanned(flaw))];
            FlawScore {
                part_name: flaw.part_name.into(),
                contrast: flaw.contrast,
                visible_to: sensors
                    .iter()
                    .filter_map(|&(name, is_visible)| is_visible.then_some(name))
                    .collect::<Vec<_>>()
                    .join("+"),
                finding_id: finding.map(|finding| finding.id),
                found_by: finding.map(Finding::sensor_names),
                error_mm: finding.and_then(measure_error),
            }
        };
        let flaws: Vec<_> = plate.flaws().iter().map(score_flaw).collect();
        let is_false = |finding: &&Finding| {
            finding.exceeds_limits && flaws.iter().all(|flaw| flaw.finding_id != Some(finding.id))
        };
        let false_finding_count = assessment.findings.iter().filter(is_false).count();
        Self {
            verdict: assessment.verdict,
            parts: assessment.parts.clone(),
            flaws,
            false_finding_count,
            assessment_text: assessment.to_string(),
        }
    }

    pub(super) fn format_score(&self) -> String {
        let found_count =
            self.flaws.iter().filter(|flaw| flaw.found_by.as_ref() == Some(&flaw.visible_to)).count();
        let (planted, false_findings) = (
            format_count(self.flaws.len(), "planted flaw"),
            format_count(self.false_finding_count, "false finding"),
        );
        format!("{found_count} of {planted} found by every sensor that can see it; {false_findings}.")
    }
}

impl fmt::Display for DemoSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "On simulated data: {}{}", self.assessment_text, self.format_score())
    }
}
