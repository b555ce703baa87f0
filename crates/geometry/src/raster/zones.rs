//! Splits the spans of parts into zones.

use super::layer::{Span, Zone, append_span, collect_runs};
use meltwatch_core::Run;

/// The pixels that are at least half covered by parts.
pub(super) fn collect_solid_runs(spans: &[Span]) -> Vec<Run> {
    collect_runs(spans.iter().filter(|span| span.is_solid() && span.part().is_some()))
}

/// Assigns `zone` to the solid bulk pixels that are outside `mask`. Both lists are in raster order.
pub(super) fn assign_outside(spans: &[Span], mask: &[Run], zone: Zone) -> Vec<Span> {
    let (mut result, mut mask) = (Vec::with_capacity(spans.len() + 2 * mask.len()), mask);
    for &span in spans {
        if span.zone != Zone::Bulk || !span.is_solid() {
            append_span(&mut result, span);
            continue;
        }
        let Run { row, mut start, end } = span.run;
        while mask.first().is_some_and(|run| (run.row, run.end) <= (row, start)) {
            mask = &mask[1..];
        }
        let mut emit_until = |column: u32, zone: Zone| {
            let column = column.min(end);
            if start < column {
                append_span(&mut result, Span { run: Run { row, start, end: column }, zone, ..span });
                start = column;
            }
        };
        for run in mask.iter().take_while(|run| run.row == row && run.start < end) {
            emit_until(run.start, zone);
            emit_until(run.end, Zone::Bulk);
        }
        emit_until(end, zone);
    }
    result
}

/// Assigns [`Zone::Contour`] to bulk pixels within `radius` pixels of one that is not solid.
/// The border of the image is no edge.
pub(super) fn assign_contour(spans: &[Span], radius: u32, (rows, columns): (usize, usize)) -> Vec<Span> {
    let solid = collect_solid_runs(spans);
    let (rows, columns, radius) = (rows as i64, columns as u32, i64::from(radius));
    // Each row of the disc keeps the pixels for which `margin` columns on each side are solid, `offset` rows away.
    let erode_by_row = |offset: i64| {
        let margin = (radius * radius - offset * offset).isqrt() as u32;
        let full_row = move |row: i64| Run { row: row as u32, start: 0, end: columns };
        let shifted = solid.iter().filter_map(move |run| {
            let start = if run.start == 0 { 0 } else { run.start + margin };
            let end = if run.end == columns { columns } else { run.end.saturating_sub(margin) };
            let row = u32::try_from(i64::from(run.row) - offset).ok()?;
            (start < end).then_some(Run { row, start, end })
        });
        let (above, below) = ((0..-offset).map(full_row), ((rows - offset).max(0)..rows).map(full_row));
        above.chain(shifted).chain(below).collect::<Vec<_>>()
    };
    let interior = (-radius..=radius).map(erode_by_row).reduce(|a, b| intersect_runs(&a, &b));
    let mut spans = assign_outside(spans, &interior.unwrap_or_default(), Zone::Contour);
    for span in spans.iter_mut().filter(|span| span.zone == Zone::Bulk && !span.is_solid()) {
        span.zone = Zone::Contour;
    }
    spans
}

fn intersect_runs(mut a: &[Run], mut b: &[Run]) -> Vec<Run> {
    let mut common = Vec::with_capacity(a.len());
    while let ([first, a_rest @ ..], [second, b_rest @ ..]) = (a, b) {
        let (start, end) = (first.start.max(second.start), first.end.min(second.end));
        if first.row == second.row && start < end {
            common.push(Run { row: first.row, start, end });
        }
        if (first.row, first.end) < (second.row, second.end) { a = a_rest } else { b = b_rest }
    }
    common
}
