//! The slices of a scan that could not be assessed.

use super::Pores;
use meltwatch_core::{Coverage, UnassessedReason, Verdict};
use serde::{Deserialize, Serialize};

/// Consecutive slices of a scan that were not assessed, or only in part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScanGap {
    /// `Missing` if the slices hold no data, `NotFinite` if some voxels are NaN or infinite, and `Unresolved` if
    /// the contrast is too low.
    pub reason: UnassessedReason,
    /// The index of the first slice.
    pub first_slice: usize,
    /// The index of the last slice.
    pub last_slice: usize,
}

impl Pores {
    /// The gaps, in the order of the slices.
    pub fn gaps(&self) -> Vec<ScanGap> {
        let slices = &self.slices;
        let is_unresolved = self
            .intensity_statistics
            .is_some_and(|statistics| statistics.air.is_none() || !statistics.has_sufficient_contrast());
        let mut reasons: Vec<_> = slices
            .iter()
            .map(|slice| match slice.unreadable {
                0 => is_unresolved.then_some(UnassessedReason::Unresolved),
                _ => Some(UnassessedReason::NotFinite),
            })
            .collect();
        let max_material = slices.iter().map(|slice| slice.material).max().unwrap_or(0);
        let mut start = 0usize;
        for range in slices.chunk_by(|a, b| (a.is_blank, a.material == 0) == (b.is_blank, b.material == 0)) {
            let neighbours = [start.wrapping_sub(1), start + range.len()]
                .map(|z| slices.get(z).map_or(0, |slice| slice.material));
            // Blank slices matter if the part reaches them. Slices of air are lost if the part stops and resumes
            // abruptly, since it would otherwise taper.
            let is_missing = match range[0].is_blank {
                true => neighbours.iter().any(|&material| material > max_material / 100),
                false => {
                    range[0].material == 0 && neighbours.iter().all(|&material| material > max_material / 4)
                }
            };
            for reason in reasons[start..][..range.len()].iter_mut().filter(|_| is_missing) {
                *reason = reason
                    .filter(|&reason| reason == UnassessedReason::NotFinite)
                    .or(Some(UnassessedReason::Missing));
            }
            start += range.len();
        }
        let mut next = self.first_slice;
        let ranges = reasons.chunk_by(PartialEq::eq).filter_map(|range| {
            next += range.len();
            Some(ScanGap { reason: range[0]?, first_slice: next - range.len(), last_slice: next - 1 })
        });
        ranges.collect()
    }

    /// The coverage, in slices.
    pub fn coverage(&self) -> Coverage {
        let mut coverage = Coverage::default();
        for gap in self.gaps() {
            coverage.add_unassessed(gap.reason, (gap.last_slice + 1 - gap.first_slice) as u64);
        }
        coverage.add_assessed(self.slices.len() as u64 - coverage.gap_count());
        coverage
    }

    /// `Anomalous` if there is any closed, cut or open pore.
    pub fn verdict(&self) -> Verdict {
        Verdict::new(self.pores.len() + self.open_pores.len(), &self.coverage())
    }
}
