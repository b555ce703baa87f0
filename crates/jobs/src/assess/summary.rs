use meltwatch_assessment::{Assessment, Finding, Limits, PartAssessment, Sensor, SensorAgreement, Tolerance};
use meltwatch_core::{PlateFrame, Verdict};
use meltwatch_report::{format_count, format_number};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

/// The parts that are printed; `parts.csv` has all.
const MAX_PRINTED_PARTS: usize = 30;

/// One result directory that was assessed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AssessedInput {
    /// Its sensor.
    pub sensor: Sensor,
    /// Its name in the sources of a finding: the sensor, numbered if it has several results.
    pub name: String,
    /// The directory.
    pub directory: PathBuf,
    /// The CRC-32 of each file that was read, by name.
    pub checksums: BTreeMap<String, String>,
    /// The tolerance that was applied to it.
    pub tolerance: Tolerance,
    /// The build files that its job read.
    pub nominal_files: Vec<PathBuf>,
    /// The support files that its job read.
    pub support_files: Vec<PathBuf>,
}

/// The result of [`assess`](super::assess), as in `summary.json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AssessSummary {
    /// The verdict on the build.
    pub verdict: Verdict,
    /// What the positions refer to.
    pub plate_frame: PlateFrame,
    /// The number of findings.
    pub finding_count: usize,
    /// The number of findings by their sensors, such as `video+layers+ct`.
    pub findings_by_sensors: BTreeMap<String, usize>,
    /// The agreement of each pair of sensors.
    pub agreement: Vec<SensorAgreement>,
    /// The verdict on each part.
    pub parts: Vec<PartAssessment>,
    /// The acceptance limits.
    pub limits: Limits,
    /// The results that were assessed.
    pub inputs: Vec<AssessedInput>,
    /// The findings, ranked, as in `findings.csv`.
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

impl AssessSummary {
    pub(super) fn new(assessment: Assessment, mut inputs: Vec<AssessedInput>, limits: Limits) -> Self {
        let Assessment { verdict, plate_frame, parts, findings, agreement, tolerances, .. } = assessment;
        inputs.iter_mut().zip(tolerances).for_each(|(input, tolerance)| input.tolerance = tolerance);
        for inputs in inputs.chunk_by_mut(|a, b| a.sensor == b.sensor).filter(|inputs| inputs.len() > 1) {
            (1..).zip(inputs).for_each(|(number, input)| input.name += &format!("{number}"));
        }
        let mut findings_by_sensors = BTreeMap::new();
        findings
            .iter()
            .for_each(|finding| *findings_by_sensors.entry(finding.sensor_names()).or_default() += 1);
        Self {
            verdict,
            plate_frame,
            finding_count: findings.len(),
            findings_by_sensors,
            agreement,
            parts,
            limits,
            inputs,
            findings,
        }
    }

    /// The verdicts and findings in one sentence.
    pub fn headline(&self) -> String {
        let findings = match self.findings.iter().filter(|finding| finding.sensors().count() > 1).count() {
            0 => format_count(self.finding_count, "finding"),
            agreed => format!(
                "{}, {agreed} of them by more than one sensor",
                format_count(self.finding_count, "finding")
            ),
        };
        let verdicts = [
            (Verdict::Anomalous, "anomalous"),
            (Verdict::NotAssessed, "not assessed"),
            (Verdict::Normal, "normal"),
        ];
        let counts = verdicts.map(|(verdict, label)| (self.count_parts(verdict), label));
        let counts: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, label)| format!("{count} {label}"))
            .collect();
        match self.parts.len() {
            0 => format!("{findings}; no part is named"),
            part_count => format!("{}: {}. {findings}", format_count(part_count, "part"), counts.join(", ")),
        }
    }

    pub(super) fn count_parts(&self, verdict: Verdict) -> usize {
        self.parts.iter().filter(|part| part.verdict == verdict).count()
    }

    /// The parts, the worst verdict first.
    pub(super) fn sort_parts(&self) -> Vec<&PartAssessment> {
        let mut parts: Vec<_> = self.parts.iter().collect();
        parts.sort_by_key(|part| std::cmp::Reverse(part.verdict));
        parts
    }

    /// A finding's sources, such as `video:3 video:5 layers:12 ct:40`.
    pub(super) fn format_sources(&self, finding: &Finding) -> String {
        let sources = finding
            .sources
            .iter()
            .map(|source| format!("{}:{}", self.inputs[source.result_index].name, source.id));
        sources.collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for AssessSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        for part in self.sort_parts().into_iter().take(MAX_PRINTED_PARTS) {
            writeln!(f, "  {:<12}  {}: {}", part.verdict.as_str(), part.part_name, part.reason)?;
        }
        if self.parts.len() > MAX_PRINTED_PARTS {
            writeln!(f, "  and {} more in parts.csv", self.parts.len() - MAX_PRINTED_PARTS)?;
        }
        for SensorAgreement {
            sensor,
            other_sensor,
            detection_count,
            matched_count,
            expected_by_chance,
            ..
        } in &self.agreement
        {
            write!(
                f,
                "{sensor} and {other_sensor} agree on {matched_count} of {detection_count} in {sensor}"
            )?;
            writeln!(
                f,
                "{}",
                expected_by_chance.map_or(String::new(), |count| format!(
                    " ({} by chance)",
                    format_number((100.0 * count).round() / 100.0)
                ))
            )?;
        }
        Ok(())
    }
}
