//! The text that both jobs give about the scan.

use meltwatch_core::UnassessedReason;
use meltwatch_ct::{ScanGap, ScanStatistics};
use meltwatch_report::{format_count, format_number};
use std::fmt;

const MAX_LISTED_GAPS: usize = 5;

/// A fraction as a percentage, or a dash if it is undefined.
pub(super) fn format_percentage(fraction: Option<f64>) -> String {
    fraction.map_or("–".into(), |fraction| format!("{}%", format_number(100.0 * fraction)))
}

pub(super) fn format_headline(scan: &ScanStatistics) -> String {
    let [closed, open] = [scan.porosity, scan.open_porosity].map(format_percentage);
    let open_count = if scan.pores_open > 0 {
        format!(" and {}", format_count(scan.pores_open, "open pore"))
    } else {
        String::new()
    };
    let largest =
        scan.largest_extent_mm.map(|mm| format!("; the largest is {} mm across", format_number(mm)));
    format!(
        "{}{open_count}, porosity {closed} closed and {open} open{}",
        format_count(scan.pores, "pore"),
        largest.unwrap_or_default()
    )
}

/// One sentence for each gap of the scan.
pub(super) fn describe_gaps(scan: &ScanStatistics) -> Vec<String> {
    let describe = |&ScanGap { reason, first_slice, last_slice, .. }: &ScanGap| {
        let cause = match reason {
            UnassessedReason::NotFinite => "some voxels are not finite, or are unlabelled in the mask",
            UnassessedReason::Unresolved if scan.levels.is_some_and(|levels| levels.air.is_none()) => {
                "the scan has one grey level, so either dense material fills it or it shows no part"
            }
            UnassessedReason::Unresolved => {
                "the noise is so high that small pores are lost, and some listed pores may be noise"
            }
            _ => "no data, although the part reaches them",
        };
        format!("Slices {first_slice} to {last_slice}: {cause}.")
    };
    let omitted = scan.gaps.len().checked_sub(MAX_LISTED_GAPS).filter(|&count| count > 0);
    let omitted =
        omitted.map(|count| format!("{} of slices: see summary.json.", format_count(count, "more range")));
    scan.gaps.iter().take(MAX_LISTED_GAPS).map(describe).chain(omitted).collect()
}

/// One sentence for each correction that was applied.
pub(super) fn describe_processing(scan: &ScanStatistics) -> impl Iterator<Item = String> {
    let fixture =
        format!("A fixture of {} mm³ was excluded from the part.", format_number(scan.fixture_volume_mm3));
    let cavities =
        format!("Designed cavities are not counted as pores: {} in cavities.csv.", scan.designed_cavities);
    let notes = [
        (
            scan.levels.is_some_and(|levels| levels.smoothed),
            "The scan is noisy, so each voxel was averaged with its neighbours.".into(),
        ),
        (
            scan.levels.is_some_and(|levels| levels.flattened),
            "The material's level varies, as with beam hardening, and was corrected.".into(),
        ),
        (scan.fixture_volume_mm3 > 0.0, fixture),
        (scan.designed_cavities > 0, cavities),
        (
            scan.threshold.is_none(),
            "A mask does not show the part, so all that it leaves unmarked counts as material.".into(),
        ),
        (
            scan.voxels[2] == 1,
            "This is one slice: porosity is by area, and each pore is taken as one voxel deep.".into(),
        ),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note))
}

pub(super) fn write_remarks(f: &mut fmt::Formatter<'_>, gaps: &[String], notes: &[String]) -> fmt::Result {
    gaps.iter().try_for_each(|gap| write!(f, "\nNot assessed: {gap}"))?;
    notes.iter().try_for_each(|note| write!(f, "\nNote: {note}"))
}
