//! The result of one layer.

use super::indication::Indication;
use super::input::LayerFailure;
use meltwatch_core::{Coverage, UnassessedReason, Verdict};
use meltwatch_regions::runs::{difference, union};
use meltwatch_regions::{Region, Run};
use ndarray::{Array2, Array3};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// The pixels of one indication in one layer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AnomalySection {
    /// The [`Indication::id`].
    pub id: u64,
    /// The [class](super::Inspector::classes).
    pub class: u8,
    /// The pixels, in raster order.
    pub runs: Vec<Run>,
}

/// One part in one layer. Its islands are measured together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartStatistics {
    /// Its number, from 1, which is the same in every layer.
    pub part: u32,
    /// Its name in the build files.
    pub part_name: Option<String>,
    /// The column of its centroid.
    pub x: f64,
    /// The row of its centroid.
    pub y: f64,
    /// The first column and the first row that it covers.
    pub origin: (usize, usize),
    /// The number of columns and of rows that it spans.
    pub span: (usize, usize),
    /// The number of solid pixels.
    pub pixels: usize,
    /// Its median grey value; `None` if it was not exposed at all.
    pub level: Option<f32>,
    /// The 1st and 99th percentiles of its grey values.
    pub range: Option<(f32, f32)>,
    /// The robust standard deviation of its grey values, as a fraction of its level above the bed.
    pub spread: Option<f32>,
    /// The number of anomalous pixels, apart from missed ones.
    pub anomalous_pixels: usize,
    /// The number of pixels in missed patches and channels.
    pub missed_pixels: usize,
    /// Its level against its history, less the change common to the layer: -0.3 is 30% darker. `None` in the first
    /// three layers of a cross-section.
    pub level_change: Option<f32>,
    /// The number of assessed layers just before this one in which it was absent.
    pub absent_layers: usize,
    /// Whether its level departs from its history.
    pub departs: bool,
}

/// The final result of one layer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LayerReport {
    /// The layer's number.
    pub number: u64,
    /// The height of its top in millimetres.
    pub height_mm: Option<f64>,
    /// Its thickness in millimetres.
    pub thickness_mm: Option<f64>,
    /// Its (rows, columns); zeros if it was not read.
    pub dim: (usize, usize),
    /// Anomalous if an indication reaches it or a level departs.
    pub verdict: Verdict,
    /// Its coverage in pixels. The bed counts as assessed.
    pub coverage: Coverage,
    /// The numbers that were skipped before it. Those layers were not assessed.
    pub gap: Option<RangeInclusive<u64>>,
    /// Why no pixel was assessed, if none was.
    pub failure: Option<LayerFailure>,
    /// The anomalous pixels of each indication.
    pub sections: Vec<AnomalySection>,
    /// The pixels that were not assessed, by reason.
    pub unassessed: Vec<(UnassessedReason, Vec<Run>)>,
    /// Each part in it.
    pub parts: Vec<PartStatistics>,
    /// The change of level common to all parts, if it departs from the build's history: a fault of the camera or
    /// the laser, and not of one part.
    pub departure: Option<f32>,
    /// The number of indications that reach it, channels aside.
    pub active_indication_count: usize,
    /// The indications that ended below it.
    pub ended: Vec<Indication>,
    /// The model's probabilities as (class, row, column), if [requested](super::MonitorParams::probabilities).
    #[serde(skip)]
    pub probabilities: Option<Array3<f32>>,
}

impl LayerReport {
    /// Each pixel's [class](super::Inspector::classes): 0 where it is normal or was not assessed.
    pub fn mask(&self) -> Array2<u8> {
        let mut mask = Array2::zeros(self.dim);
        self.sections
            .iter()
            .for_each(|section| Region::new(&section.runs).fill_mask(mask.view_mut(), section.class));
        mask
    }

    /// The pixels that were not assessed for any reason, other than those that are flagged.
    pub fn unassessed_runs(&self) -> Vec<Run> {
        let gaps = self.unassessed.iter().filter(|(reason, _)| reason.is_gap());
        let flagged = union(self.sections.iter().flat_map(|section| section.runs.iter().copied()));
        difference(&union(gaps.flat_map(|(_, runs)| runs.iter().copied())), &flagged)
    }

    /// [`unassessed_runs`](Self::unassessed_runs) as a mask; `None` if there are none.
    pub fn unassessed_mask(&self) -> Option<Array2<bool>> {
        Some(self.unassessed_runs()).filter(|runs| !runs.is_empty()).map(|runs| {
            let mut mask = Array2::from_elem(self.dim, false);
            Region::new(&runs).fill_mask(mask.view_mut(), true);
            mask
        })
    }
}
