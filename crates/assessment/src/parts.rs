//! The verdict on each part.

use crate::join::{Grouping, Member};
use crate::limits::Criterion;
use crate::{PartLimits, Sensor, SensorResult};
use meltwatch_core::{Coverage, UnassessedReason, Verdict};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

/// One sensor's view of one part, over all of that sensor's results.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SensorCoverage {
    /// The sensor.
    pub sensor: Sensor,
    /// Its coverage of the part.
    pub coverage: Coverage,
    /// The number of its detections in the part, with repeats counted once.
    pub detection_count: usize,
}

/// The verdict on one part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartAssessment {
    /// The part's name.
    pub part_name: String,
    /// The verdict.
    pub verdict: Verdict,
    /// The limits that it exceeds, and then the gaps in its coverage.
    pub reason: String,
    /// The number of findings in the part, within its limits or not.
    pub finding_count: usize,
    /// The highest porosity that a scan measured, as a fraction.
    pub porosity: Option<f64>,
    /// The sensors that should have observed the part.
    pub sensors: Vec<SensorCoverage>,
}

/// Each part's coverage by each sensor. A video that names no part covers all of them alike.
pub(crate) fn collect_coverage<'a>(
    results: &[SensorResult],
    part_names: &[&'a str],
) -> HashMap<&'a str, [Option<Coverage>; 3]> {
    let mut coverages: HashMap<_, _> = part_names.iter().map(|&name| (name, [None; 3])).collect();
    for result in results {
        let add = |part: &mut [Option<Coverage>; 3], coverage| {
            part[result.sensor as usize].get_or_insert_default().merge(coverage)
        };
        if result.part_verdicts.is_empty() && result.sensor == Sensor::Video {
            coverages.values_mut().for_each(|part| add(part, &result.coverage));
        }
        for verdict in &result.part_verdicts {
            if let Some(part) = coverages.get_mut(verdict.part_name.as_str()) {
                add(part, &verdict.coverage);
            }
        }
    }
    coverages
}

/// All that is known about one part.
pub(crate) struct PartEvidence<'a> {
    pub part_name: &'a str,
    pub limits: PartLimits,
    pub coverages: [Option<Coverage>; 3],
    pub results: &'a [SensorResult],
    pub members: &'a [Member<'a>],
    pub grouping: &'a Grouping,
    /// The members that lie in the part.
    pub member_indices: &'a [usize],
    /// The number of detections whose part is unknown, and which may therefore lie in this one.
    pub unattributed_count: usize,
}

impl PartEvidence<'_> {
    /// Gives the verdict, and sets `is_rejected` for each member that exceeds a limit.
    pub fn assess(&self, is_rejected: &mut [bool]) -> PartAssessment {
        let measurements =
            || self.results.iter().filter_map(|result| result.measurements.get(self.part_name));
        let porosity = measurements().filter_map(|measurement| measurement.porosity).reduce(f64::max);
        let departure_count: usize = measurements().map(|measurement| measurement.departure_count).sum();
        let counts = Sensor::ALL.map(|sensor| self.count_groups(&self.grouping.repeats, Some(sensor)));

        let mut violations = self.apply_limits(counts, porosity, is_rejected);
        if departure_count > 0 {
            violations.push(format_count(departure_count, "level departure"));
        }
        let (coverage, gaps) = self.combine_coverage();
        let verdict = Verdict::new(violations.len(), &coverage);
        let finding_count = self.count_groups(&self.grouping.anchors, None);
        let reason = match (verdict, finding_count) {
            (Verdict::Normal, 0) => "no finding".into(),
            (Verdict::Normal, _) => format!("{} within the limits", format_count(finding_count, "finding")),
            _ => [violations, gaps].concat().join("; "),
        };
        let sensors = Sensor::ALL.into_iter().filter_map(|sensor| {
            let coverage = self.coverages[sensor as usize]?;
            Some(SensorCoverage { sensor, coverage, detection_count: counts[sensor as usize] })
        });
        PartAssessment {
            part_name: self.part_name.into(),
            verdict,
            reason,
            finding_count,
            porosity,
            sensors: sensors.collect(),
        }
    }

    /// The number of distinct `representatives` among the members of `sensor`, or of any sensor.
    fn count_groups(&self, representatives: &[usize], sensor: Option<Sensor>) -> usize {
        let selected = self
            .member_indices
            .iter()
            .filter(|&&index| sensor.is_none_or(|sensor| self.members[index].sensor == sensor));
        let mut groups: Vec<_> = selected.map(|&index| representatives[index]).collect();
        groups.sort();
        groups.dedup();
        groups.len()
    }

    /// Describes each limit that is exceeded, by its worst value.
    fn apply_limits(
        &self,
        counts: [usize; 3],
        porosity: Option<f64>,
        is_rejected: &mut [bool],
    ) -> Vec<String> {
        let mut worst = BTreeMap::<&str, Criterion>::new();
        let mut is_exceeded = |criterion: Criterion| {
            if criterion.excess() > worst.get(criterion.name).and_then(Criterion::excess) {
                worst.insert(criterion.name, criterion);
            }
            criterion.excess().is_some()
        };
        for &index in self.member_indices {
            let Member { sensor, detection, .. } = self.members[index];
            let criteria = self.limits.list_criteria(detection, counts[Sensor::Video as usize]);
            let exceeded_count = criteria.filter(|&criterion| is_exceeded(criterion)).count();
            is_rejected[index] |= exceeded_count > 0 || !self.limits.has_limit_for(sensor);
        }
        if counts[Sensor::Ct as usize] > 0 || porosity.is_some() {
            self.limits.porosity_criterion(porosity).map(is_exceeded);
        }

        let unlimited = Sensor::ALL.into_iter().zip(counts).zip(["hot-spot", "indication", "pore"]);
        let unlimited =
            unlimited.filter(|&((sensor, count), _)| count > 0 && !self.limits.has_limit_for(sensor));
        let describe = |Criterion { name, limit, value, .. }| match value {
            Some(value) => format!("{} violates {name} = {limit}", (value * 1e4).round() / 1e4),
            None => format!("a detection has no measurement for {name}"),
        };
        unlimited
            .map(|((_, count), noun)| format_count(count, noun))
            .chain(worst.into_values().map(describe))
            .collect()
    }

    /// The coverage of all sensors together, and a description of each gap.
    fn combine_coverage(&self) -> (Coverage, Vec<String>) {
        let (mut combined, mut gaps) = (Coverage::default(), Vec::new());
        for (sensor, coverage) in Sensor::ALL.into_iter().zip(self.coverages) {
            let coverage = coverage.unwrap_or_default();
            combined.merge(&coverage);
            match coverage.fraction() {
                Some(fraction) if !coverage.is_complete() => {
                    let reasons: Vec<_> = coverage.gaps().map(|(reason, _)| reason.label()).collect();
                    let percent = (1000.0 * fraction).floor() / 10.0;
                    gaps.push(format!("{sensor} assessed {percent}% ({})", reasons.join(", ")));
                }
                None if self.limits.has_limit_for(sensor) => {
                    combined.add_unassessed(UnassessedReason::Missing, 1);
                    gaps.push(format!("no {sensor} result to check its limits against"));
                }
                _ => {}
            }
        }
        if self.unattributed_count > 0 {
            combined.add_unassessed(UnassessedReason::Unregistered, 1);
            gaps.push(format!("{} in an unknown part", format_count(self.unattributed_count, "detection")));
        }
        if combined.fraction().is_none() {
            gaps.push("no sensor observed it".into());
        }
        (combined, gaps)
    }
}

fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
