//! The status of every frame of a recording, as ranges.

use crate::FrameResult;
use crate::frame_result::Revision;
use meltwatch_core::{Coverage, UnassessedReason};
use serde::{Deserialize, Serialize};

/// Consecutive frames that were not assessed for one reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnassessedRange {
    /// The id of the first frame.
    pub first_frame: u64,
    /// The id of the last frame.
    pub last_frame: u64,
    /// Why they were not assessed.
    pub reason: UnassessedReason,
}

#[derive(Clone, Copy, Debug)]
struct Segment {
    first_id: u64,
    frame_count: u64,
    unassessed: Option<UnassessedReason>,
}

#[derive(Debug, Default)]
pub(crate) struct StatusTimeline {
    segments: Vec<Segment>,
}

impl StatusTimeline {
    pub fn record(&mut self, id: u64, result: &FrameResult, fps: f64) {
        if result.dropped > 0 {
            // Across a wrap of the counter, the ids of the missing frames are not consecutive.
            let (first_id, unassessed) = (id.saturating_sub(result.dropped), Some(UnassessedReason::Dropped));
            self.append(Segment { first_id, frame_count: result.dropped, unassessed });
        }
        result.revision.into_iter().for_each(|revision| self.revise(revision, fps));
        self.append(Segment { first_id: id, frame_count: 1, unassessed: result.unassessed });
    }

    /// Changes the status of the most recent frames.
    pub fn revise(&mut self, Revision { reason, seconds }: Revision, fps: f64) {
        let (mut remaining, mut revised) = ((seconds * fps).round() as u64, Vec::new());
        while let Some(last) = self.segments.last_mut().filter(|_| remaining > 0) {
            let frame_count = remaining.min(last.frame_count);
            last.frame_count -= frame_count;
            remaining -= frame_count;
            let is_replaced = match last.unassessed {
                None | Some(UnassessedReason::Idle) => reason.is_gap(),
                Some(old) => old == UnassessedReason::Dark && !reason.is_gap(),
            };
            let unassessed = if is_replaced { Some(reason) } else { last.unassessed };
            revised.push(Segment { first_id: last.first_id + last.frame_count, frame_count, unassessed });
            self.segments.pop_if(|last| last.frame_count == 0);
        }
        revised.into_iter().rev().for_each(|segment| self.append(segment));
    }

    fn append(&mut self, next: Segment) {
        match self.segments.last_mut() {
            Some(last)
                if last.unassessed == next.unassessed
                    && last.first_id.checked_add(last.frame_count) == Some(next.first_id) =>
            {
                last.frame_count += next.frame_count;
            }
            _ => self.segments.push(next),
        }
    }

    pub fn finish(self) -> (Coverage, Vec<UnassessedRange>) {
        let (mut coverage, mut ranges) = (Coverage::default(), Vec::new());
        for Segment { first_id, frame_count, unassessed } in self.segments {
            let Some(reason) = unassessed else {
                coverage.add_assessed(frame_count);
                continue;
            };
            coverage.add_unassessed(reason, frame_count);
            ranges.push(UnassessedRange {
                first_frame: first_id,
                last_frame: first_id + (frame_count - 1),
                reason,
            });
        }
        (coverage, ranges)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use UnassessedReason::{Dropped, Obscured};

    #[test]
    fn revision_backdates_a_gap_and_keeps_other_gaps() {
        let mut timeline = StatusTimeline::default();
        for (first_id, frame_count, unassessed) in [(0, 50, None), (50, 2, Some(Dropped)), (52, 3, None)] {
            timeline.append(Segment { first_id, frame_count, unassessed });
        }
        timeline.revise(Revision { reason: Obscured, seconds: 0.1 }, 100.0);
        let (coverage, ranges) = timeline.finish();
        let ranges: Vec<_> =
            ranges.iter().map(|range| (range.first_frame, range.last_frame, range.reason)).collect();
        assert_eq!(ranges, [(45, 49, Obscured), (50, 51, Dropped), (52, 54, Obscured)]);
        assert_eq!(coverage.assessed_count(), 45);
    }
}
