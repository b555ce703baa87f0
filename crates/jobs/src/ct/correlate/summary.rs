//! The summary of a correlation.

use super::CorrelateOptions;
use crate::ct::summary::{self, describe_gaps, describe_processing, write_remarks};
use meltwatch_core::{Error, UnassessedReason};
use meltwatch_ct::{Correlation, DetectionCapability, MachinedFace, MatchRate, PoseSource, Registration};
use meltwatch_registration::calibration::CalibrationFit;
use meltwatch_report::{format_count, format_number};
use serde::Serialize;
use std::fmt;

const MAX_LISTED_ITEMS: usize = 8;

/// The result of [`correlate`](super::correlate).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CorrelateSummary {
    /// The figures. The rows are in the CSV files.
    #[serde(flatten)]
    pub correlation: Correlation,
    /// The build files of the parts.
    pub nominal_files: Vec<String>,
    /// The build files of the supports.
    pub support_files: Vec<String>,
    /// The fit of the calibration table.
    pub calibration_fit: Option<CalibrationFit>,
    /// What the figures do not cover.
    pub not_assessed: Vec<String>,
    /// Remarks on the input and its processing.
    pub notes: Vec<String>,
}

impl CorrelateSummary {
    pub(super) fn new(
        correlation: Correlation,
        options: &CorrelateOptions,
        calibration_fit: Option<CalibrationFit>,
        mask_errors: &[Error],
        mut notes: Vec<String>,
    ) -> Self {
        let mut not_assessed = [describe_layer_gaps(&correlation), describe_gaps(&correlation.scan)].concat();
        let errors = correlation
            .layer_gaps
            .iter()
            .filter_map(|gap| gap.error.clone())
            .chain(mask_errors.iter().map(Error::to_string));
        not_assessed.extend(errors.take(MAX_LISTED_ITEMS).map(|error| format!("{error}.")));
        if let count @ 1.. = correlation.coverage.count(UnassessedReason::OutOfView) {
            not_assessed.push(format!(
                "The scan does not cover {} of the part.",
                format_count(count as usize, "layer")
            ));
        }
        if let Some(count @ 1..) = correlation.pores_with_anomaly.map(|rate| rate.not_assessed) {
            not_assessed
                .push(format!("{} outside the assessed layers and pixels.", format_count(count, "pore")));
        }
        if let Some(count @ 1..) = correlation.anomalies_with_pore.map(|rate| rate.not_assessed) {
            not_assessed.push(format!("{count} of the anomalies, outside the scanned material."));
        }
        notes.extend(describe_processing(&correlation.scan));
        notes.extend(
            calibration_fit
                .as_ref()
                .map(|fit| format!("The calibration's RMS residual is {} mm.", format_number(fit.rms_mm))),
        );
        let [nominal_files, support_files] = [&options.plate.nominal, &options.plate.supports].map(|paths| {
            paths
                .iter()
                .map(|path| std::path::absolute(path).unwrap_or(path.clone()).display().to_string())
                .collect()
        });
        Self { correlation, nominal_files, support_files, calibration_fit, not_assessed, notes }
    }

    pub(super) fn format_headline(&self) -> String {
        match (&self.correlation.registration.reason, self.correlation.pores_with_anomaly) {
            (None, Some(rate)) if rate.total > 0 => format_rate(&rate, "pores have an anomaly"),
            (None, _) => "No pore lies in the assessed layers".into(),
            (Some(reason), _) => format!("The pose is not determined, so no pore was scored: {reason}"),
        }
    }
}

fn describe_layer_gaps(correlation: &Correlation) -> Vec<String> {
    let causes = [
        (UnassessedReason::Missing, "missing or without a mask"),
        (UnassessedReason::Dark, "in which the part is dark"),
        (UnassessedReason::Obscured, "with unassessed pixels"),
    ];
    let describe = |(reason, cause): (UnassessedReason, &str)| {
        let gaps: Vec<_> = correlation.layer_gaps.iter().filter(|gap| gap.reason == reason).collect();
        let count: u64 = gaps.iter().map(|gap| gap.last_layer + 1 - gap.first_layer).sum();
        let ranges = gaps.iter().take(MAX_LISTED_ITEMS).map(|gap| match gap.first_layer == gap.last_layer {
            true => gap.first_layer.to_string(),
            false => format!("{} to {}", gap.first_layer, gap.last_layer),
        });
        let (ranges, more) = (
            ranges.collect::<Vec<_>>().join(", "),
            if gaps.len() > MAX_LISTED_ITEMS { " and more" } else { "" },
        );
        (count > 0).then(|| format!("{} {cause}: {ranges}{more}.", format_count(count as usize, "layer")))
    };
    causes.into_iter().filter_map(describe).collect()
}

/// A rate to a tenth of a percent, or a dash if it is undefined.
pub(super) fn format_rate_percentage(rate: Option<f64>) -> String {
    rate.map_or("–".into(), |rate| format!("{:.1}%", 100.0 * rate))
}

fn format_rate(rate: &MatchRate, predicate: &str) -> String {
    let [by_count, by_volume, chance] =
        [rate.by_count, rate.by_volume, rate.chance_by_count].map(format_rate_percentage);
    format!(
        "{} of {} {predicate}: {by_count} by count ({chance} by chance), {by_volume} by volume",
        rate.matched, rate.total
    )
}

pub(super) fn format_pod(pod: &DetectionCapability) -> String {
    let sizes = [("a50", pod.a50_mm), ("a90", pod.a90_mm), ("a90/95", pod.a90_95_mm)];
    let sizes = sizes.into_iter().filter_map(|(name, mm)| Some(format!("{name} = {mm:.3} mm", mm = mm?)));
    let reason = pod.reason.as_ref().map(|reason| format!("a90/95 is undefined ({reason})"));
    let false_calls =
        pod.false_call_rate.map(|rate| format!("false-call rate {}", format_rate_percentage(Some(rate))));
    format!(
        "Probability of detection: {}",
        sizes.chain(reason).chain(false_calls).collect::<Vec<_>>().join(", ")
    )
}

pub(super) fn format_registration(registration: &Registration) -> String {
    let outline = if registration.uses_nominal { "nominal outline" } else { "outline" };
    let mut clauses = vec![match registration.source {
        Some(PoseSource::Outline) => format!("Registered by the {outline}"),
        Some(PoseSource::Landmarks) => "Registered with the landmarks".into(),
        Some(PoseSource::Defects) => format!(
            "Registered by the {outline} and the defects, each pore held out of the fit that scores it"
        ),
        Some(PoseSource::Given) => "Placed by the given transform".into(),
        None => "Not registered".into(),
    }];
    clauses.extend(
        registration
            .uncertainty_mm
            .map(|mm| format!("the uncertainty at the pores is up to {:.0} µm", (1000.0 * mm).ceil())),
    );
    clauses.extend(
        registration
            .surface_match
            .map(|fraction| format!("{} of the surface fits", format_rate_percentage(Some(fraction)))),
    );
    clauses.extend(
        registration
            .warp_mm
            .filter(|&mm| mm > 0.0)
            .map(|mm| format!("the remaining warp is {:.0} µm", 1000.0 * mm)),
    );
    for (end, missing) in [("foot", registration.foot_missing_mm), ("top", registration.top_missing_mm)] {
        clauses.extend(missing.map(|mm| match mm >= 0.0 {
            true => format!("{mm:.2} mm is missing at the {end}"),
            false => format!("the layers stop {:.2} mm short of the {end}", -mm),
        }));
    }
    clauses.join("; ")
}

pub(super) fn format_orientation(face: &MachinedFace) -> String {
    // Adding 0 turns a negative zero positive.
    let round = |component: f64| (10.0 * component).round() / 10.0 + 0.0;
    face.normal
        .map(|normal| normal.map(round))
        .map_or("curved".into(), |[x, y, z]| format!("normal ({x}, {y}, {z})"))
}

impl fmt::Display for CorrelateSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Correlation { anomalies_with_pore, pod, registration, scan, .. } = &self.correlation;
        f.write_str(&self.format_headline())?;
        if let Some(rate) = anomalies_with_pore.filter(|rate| rate.total > 0) {
            write!(f, "\n{}", format_rate(&rate, "anomalies have a pore"))?;
        }
        if registration.source.is_some() {
            write!(f, "\n{}", format_pod(pod))?;
        }
        write!(f, "\n{}", format_registration(registration))?;
        for face in registration
            .machined_surfaces
            .iter()
            .take(MAX_LISTED_ITEMS)
            .filter(|_| registration.source.is_some())
        {
            let [x, y, z] = face.centre_mm;
            write!(
                f,
                "\nMachined: {:.2} mm off the face at ({x:.1}, {y:.1}, {z:.1}), {}",
                face.depth_mm,
                format_orientation(face)
            )?;
        }
        write!(f, "\nScan: {}", summary::format_headline(scan))?;
        write_remarks(f, &self.not_assessed, &self.notes)
    }
}
