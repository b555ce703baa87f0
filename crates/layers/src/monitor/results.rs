//! The result of a build, and the totals from which it is made.

use super::indication::Indication;
use super::report::{AnomalySection, LayerReport};
use super::trend::LevelTest;
use meltwatch_core::{Calibration, Coverage, PartVerdict, PlateFrame, UnassessedReason, Verdict};
use meltwatch_geometry::Geometry;
use meltwatch_regions::Run;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Without [`retain_layers`](super::MonitorParams::retain_layers), this many indications and departures are kept.
const MAX_LISTED: usize = 200;

/// Consecutive layers in which a part, or the layer as a whole, is not at its usual level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Departure {
    /// The number of its first layer.
    pub layer: u64,
    /// The number of its last layer.
    pub last_layer: u64,
    /// The part; `None` if all parts depart together, which points to the camera or the laser.
    pub part: Option<u32>,
    /// That part's name in the build files.
    pub part_name: Option<String>,
    /// The largest relative change of level: -0.3 is 30% darker.
    pub level_change: f32,
    /// Whether the level drifted there gradually.
    pub drift: bool,
}

/// The masks of one layer, as runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LayerRecord {
    /// The layer's number.
    pub number: u64,
    /// The height of its top in millimetres.
    pub height_mm: Option<f64>,
    /// Its thickness in millimetres.
    pub thickness_mm: Option<f64>,
    /// Its (rows, columns); zeros if it was not read.
    pub dim: (usize, usize),
    /// Why no pixel was assessed, if none was.
    pub failure: Option<UnassessedReason>,
    /// The anomalous pixels of each indication.
    pub sections: Vec<AnomalySection>,
    /// The pixels that were not assessed.
    pub unassessed: Vec<Run>,
}

/// What is known of a build, as if it ended with the last layer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BuildResults {
    /// Anomalous if there is an indication or a departure; otherwise normal only if the coverage has no gap.
    pub verdict: Verdict,
    /// The coverage in layers. A layer with any gap counts under its largest.
    pub coverage: Coverage,
    /// What the plate coordinates refer to.
    pub plate_frame: PlateFrame,
    /// The verdict on each part, with its coverage in layers.
    pub part_verdicts: Vec<PartVerdict>,
    /// The nominal build, if the monitor has one. It is not serialised.
    #[serde(skip)]
    pub geometry: Option<Geometry>,
    /// The side of a pixel in millimetres, if the monitor was given it.
    pub pixel_size: Option<f64>,
    /// The map from pixels to the plate.
    pub calibration: Option<Calibration>,
    /// The residual of the unaided alignment with the build files, in millimetres.
    pub alignment_residual_mm: Option<f64>,
    /// The (x, y) offset in pixels by which the nominal masks were found to be displaced.
    pub nominal_mask_offset: Option<[f64; 2]>,
    /// The largest size of a pixel on the plate.
    pub resolution_mm: Option<f64>,
    /// The thickness of the first layer that has one.
    pub layer_thickness_mm: Option<f64>,
    /// A hash of the first assessed image, which tells two prints of the same build files apart.
    pub layers_fingerprint: Option<String>,
    /// The number of layers that were pushed.
    pub layer_count: usize,
    /// The number of parts that were seen.
    pub part_count: usize,
    /// The number of parts with an indication or a departure.
    pub affected_part_count: usize,
    /// The number of indications, channels aside.
    pub indication_count: usize,
    /// The number of holes that may be designed.
    pub channel_count: usize,
    /// The number of departures.
    pub departure_count: usize,
    /// The indications, most severe first, and then the channels.
    pub indications: Vec<Indication>,
    /// The departures in order.
    pub departures: Vec<Departure>,
    /// The masks of each layer, with the ids of `indications`.
    pub layers: Vec<LayerRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct PartTotals {
    pub finding_count: usize,
    pub coverage: Coverage,
    /// The index of the last assessed layer that held it.
    pub last_index: Option<usize>,
}

/// The totals over the layers so far, without the indications that are still active.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct BuildTotals {
    pub coverage: Coverage,
    pub layer_count: usize,
    pub assessed_layer_count: usize,
    pub parts: BTreeMap<u32, PartTotals>,
    pub indications: Vec<Indication>,
    pub indication_count: usize,
    pub channel_count: usize,
    pub departures: Vec<Departure>,
    pub departure_count: usize,
    /// For each part, or the layer, that departed in the last layer: the ordinal of that departure.
    ongoing_departures: BTreeMap<Option<u32>, usize>,
    pub layers: Vec<LayerRecord>,
    pub merged_ids: BTreeMap<u64, u64>,
    /// The bottom of the first layer and the top of the last.
    pub height_range: Option<[f64; 2]>,
}

impl BuildTotals {
    pub fn add_indication(
        &mut self,
        indication: Indication,
        parts: impl Iterator<Item = u32>,
        retain_all: bool,
    ) {
        if indication.channel {
            self.channel_count += 1;
        } else {
            self.indication_count += 1;
            parts.for_each(|part| self.parts.entry(part).or_default().finding_count += 1);
        }
        self.indications.push(indication);
        if !retain_all && self.indications.len() >= 2 * MAX_LISTED {
            self.rank_indications(false);
        }
    }

    pub fn rank_indications(&mut self, retain_all: bool) {
        let indications = &mut self.indications;
        indications.sort_by(|a, b| {
            a.channel.cmp(&b.channel).then(b.severity.total_cmp(&a.severity)).then(a.id.cmp(&b.id))
        });
        indications.truncate(if retain_all { usize::MAX } else { MAX_LISTED });
    }

    /// Starts or extends a departure for each of `departing`: a part or the layer, its name, and its test.
    pub fn add_departures(
        &mut self,
        report: &LayerReport,
        departing: Vec<(Option<u32>, Option<String>, LevelTest)>,
        retain_all: bool,
    ) {
        let (layer, ongoing) = (report.number, std::mem::take(&mut self.ongoing_departures));
        for (part, part_name, LevelTest { change, is_drift, .. }) in departing {
            let ordinal = ongoing.get(&part).copied().unwrap_or(self.departure_count);
            if ordinal == self.departure_count {
                self.departure_count += 1;
                let affected =
                    part.map_or_else(|| report.parts.iter().map(|row| row.part).collect(), |part| vec![part]);
                affected.into_iter().for_each(|part| self.parts.entry(part).or_default().finding_count += 1);
                if retain_all || ordinal < MAX_LISTED {
                    self.departures.push(Departure {
                        layer,
                        last_layer: layer,
                        part,
                        part_name,
                        level_change: change,
                        drift: is_drift,
                    });
                }
            }
            if let Some(departure) = self.departures.get_mut(ordinal) {
                departure.last_layer = layer;
                departure.level_change =
                    std::cmp::max_by(departure.level_change, change, |a, b| a.abs().total_cmp(&b.abs()));
            }
            self.ongoing_departures.insert(part, ordinal);
        }
    }
}
