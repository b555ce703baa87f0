//! Queries of a few runs against many, in logarithmic time for each run.

use meltwatch_regions::Run;
use meltwatch_regions::runs::difference;
use serde::{Deserialize, Serialize};

/// The index of each of `runs`, which are in raster order, that overlaps `query`, and the overlap.
pub(crate) fn find_overlaps(runs: &[Run], query: Run) -> impl Iterator<Item = (usize, Run)> {
    let first = runs.partition_point(|run| (run.row, run.end) <= (query.row, query.start));
    let overlapping =
        runs[first..].iter().take_while(move |run| run.row == query.row && run.start < query.end);
    let clip =
        move |run: &Run| Run { start: run.start.max(query.start), end: run.end.min(query.end), ..query };
    (first..).zip(overlapping.map(clip))
}

/// The pixels of `few` that are in `many`.
pub(crate) fn clip_runs(few: &[Run], many: &[Run]) -> Vec<Run> {
    few.iter().flat_map(|&run| find_overlaps(many, run)).map(|(_, overlap)| overlap).collect()
}

/// The pixels of `few` that are not in `many`.
pub(crate) fn subtract_runs(few: &[Run], many: &[Run]) -> Vec<Run> {
    difference(few, &clip_runs(few, many))
}

/// Disjoint runs in raster order, each with a label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunMap {
    runs: Vec<Run>,
    labels: Vec<u64>,
}

impl RunMap {
    /// From the labels and runs of disjoint regions.
    pub fn from_regions<'a>(regions: impl IntoIterator<Item = (u64, &'a [Run])>) -> Self {
        let labelled =
            regions.into_iter().flat_map(|(label, runs)| runs.iter().map(move |&run| (run, label)));
        Self::from_labelled_runs(labelled.collect())
    }

    fn from_labelled_runs(mut labelled: Vec<(Run, u64)>) -> Self {
        labelled.sort_by_key(|(run, _)| (u64::from(run.row) << 32) | u64::from(run.start));
        labelled.dedup_by(|(next, next_label), (kept, label)| {
            let is_continuation = label == next_label && (next.row, next.start) == (kept.row, kept.end);
            kept.end = if is_continuation { next.end } else { kept.end };
            is_continuation
        });
        let (runs, labels) = labelled.into_iter().unzip();
        Self { runs, labels }
    }

    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    pub fn iter(&self) -> impl Iterator<Item = (Run, u64)> + '_ {
        self.runs.iter().copied().zip(self.labels.iter().copied())
    }

    /// Each label that `runs` overlap, in ascending order, with the number of common pixels.
    pub fn count_overlaps(&self, runs: &[Run]) -> Vec<(u64, usize)> {
        let overlaps = runs.iter().flat_map(|&run| find_overlaps(&self.runs, run));
        let mut counts: Vec<_> =
            overlaps.map(|(index, overlap)| (self.labels[index], overlap.length())).collect();
        counts.sort_unstable_by_key(|&(label, _)| label);
        counts.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
            next.0 == kept.0
        });
        counts
    }

    /// The label that covers most of `runs`.
    pub fn majority_label(&self, runs: &[Run]) -> Option<u64> {
        self.count_overlaps(runs).into_iter().max_by_key(|&(_, count)| count).map(|(label, _)| label)
    }

    /// This map, with the pixels of `lower` that it does not cover.
    pub fn overlay(&self, lower: &Self) -> Self {
        let mut index = 0;
        let visible = difference(&lower.runs, &self.runs).into_iter().map(|run| {
            while (lower.runs[index].row, lower.runs[index].end) < (run.row, run.end) {
                index += 1;
            }
            (run, lower.labels[index])
        });
        Self::from_labelled_runs(self.iter().chain(visible).collect())
    }
}
