//! Keeps each part's identity from layer to layer.

use super::measurement::{Island, LayerMeasurement};
use crate::parts::SMALL_AREA;
use crate::run_map::{RunMap, clip_runs};
use meltwatch_regions::Run;
use meltwatch_regions::runs::{area, dilate, intersection, union};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Two parts that stay joined for this many layers are one part.
const MERGE_LAYERS: usize = 5;

/// The parts of one layer.
pub(super) struct TrackedLayer<'a> {
    /// The islands of each part, by its number.
    pub parts: BTreeMap<u32, Vec<&'a Island>>,
    /// Bright features that recur from layer to layer, but are too small to search.
    pub unresolved: Vec<Run>,
}

/// A part whose island has joined another part's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Junction {
    survivor: u32,
    layer_count: usize,
    /// Its pixels before it joined, by which it is recognised if the two separate.
    footprint: Vec<Run>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct PartTracker {
    /// For each pixel, the part that last covered it.
    owners: RunMap,
    /// The pixels of each part in the last layer.
    current: RunMap,
    junctions: BTreeMap<u32, Junction>,
    /// The part that each merged part has become.
    merged: BTreeMap<u32, u32>,
    /// The small islands without a part in the last layer, and those of them that were in the layer before too.
    candidates: [Vec<Run>; 2],
    highest_number: u32,
}

impl PartTracker {
    /// Assigns the islands to parts. With build files a part's number is 1 more than its index.
    pub fn push<'a>(&mut self, layer: &'a LayerMeasurement) -> TrackedLayer<'a> {
        let (mut parts, mut candidates) = (BTreeMap::<_, Vec<_>>::new(), layer.specks.clone());
        let (is_first, mut joined) = (self.owners.runs().is_empty(), BTreeMap::new());
        for island in &layer.islands {
            let footprint = if island.runs.is_empty() { island.holes.concat() } else { island.runs.clone() };
            // A new small island may be spatter, until it recurs.
            let is_confirmed = || {
                is_first
                    || layer.nominal.is_some()
                    || island.pixel_count >= SMALL_AREA
                    || !clip_runs(&footprint, &self.candidates[0]).is_empty()
            };
            let number = match island.nominal_index {
                Some(index) => index as u32 + 1,
                None => match self.identify(&footprint, &mut joined) {
                    Some(number) => number,
                    None if is_confirmed() => self.highest_number + 1,
                    None => {
                        candidates.extend(footprint);
                        continue;
                    }
                },
            };
            self.highest_number = self.highest_number.max(number);
            parts.entry(number).or_default().push(island);
        }
        joined.retain(|number, _| !parts.contains_key(number));
        self.update_junctions(joined);

        let is_nominal = layer.nominal.is_some();
        let regions = parts.iter().flat_map(|(&number, islands)| {
            let missing = islands.iter().filter(|_| is_nominal).flat_map(|island| &island.holes);
            islands
                .iter()
                .map(|island| &island.runs)
                .chain(missing)
                .map(move |runs| (number.into(), &runs[..]))
        });
        self.current = RunMap::from_regions(regions);
        let footprints =
            self.junctions.iter().map(|(&number, junction)| (number.into(), &junction.footprint[..]));
        let layered =
            footprints.fold(self.current.clone(), |map, region| RunMap::from_regions([region]).overlay(&map));
        self.owners = layered.overlay(&self.owners);

        let candidates = if is_nominal { Vec::new() } else { union(candidates) };
        let unresolved = intersection(&candidates, &self.candidates[1]);
        self.candidates[1] = intersection(&candidates, &self.candidates[0]);
        self.candidates[0] = candidates;
        TrackedLayer { parts, unresolved }
    }

    /// The oldest part that an island overlaps substantially. The other parts under it are added to `joined`.
    fn identify(&self, footprint: &[Run], joined: &mut BTreeMap<u32, u32>) -> Option<u32> {
        let overlaps = self.owners.count_overlaps(footprint);
        let largest = overlaps.iter().map(|&(_, count)| count).max()?;
        let substantial = overlaps.iter().filter(|&&(_, count)| 5 * count >= largest);
        let survivor = substantial.map(|&(number, _)| self.resolve(number as u32)).min()?;
        let others = overlaps
            .iter()
            .map(|&(number, _)| self.resolve(number as u32))
            .filter(|&other| other != survivor);
        joined.extend(others.map(|other| (other, survivor)));
        Some(survivor)
    }

    fn update_junctions(&mut self, joined: BTreeMap<u32, u32>) {
        let mut previous = std::mem::take(&mut self.junctions);
        // Many parts at once are struts that meet a node or a skin, not an accidental bridge.
        let is_designed = joined.len() > 16;
        for (number, survivor) in joined {
            let mut junction = previous.remove(&number).unwrap_or_else(|| {
                let runs = self.current.iter().filter(|&(_, label)| self.resolve(label as u32) == number);
                let footprint = if is_designed { Vec::new() } else { runs.map(|(run, _)| run).collect() };
                Junction { survivor, layer_count: 0, footprint }
            });
            (junction.survivor, junction.layer_count) = (survivor, junction.layer_count + 1);
            if junction.layer_count >= MERGE_LAYERS || junction.footprint.is_empty() {
                self.merged.insert(number, survivor);
            } else {
                self.junctions.insert(number, junction);
            }
        }
    }

    /// The part that `number` has become.
    pub fn resolve(&self, number: u32) -> u32 {
        std::iter::successors(Some(number), |number| self.merged.get(number).copied())
            .last()
            .unwrap_or(number)
    }

    /// The part that `runs` lie on, or beside.
    pub fn find_part(&self, runs: &[Run]) -> Option<u32> {
        let number =
            self.current.majority_label(runs).or_else(|| self.owners.majority_label(&dilate(runs, 4)))?;
        Some(self.resolve(number as u32))
    }

    /// Every part that last covered any of `runs`.
    pub fn find_parts(&self, runs: &[Run]) -> Vec<u32> {
        let overlaps = self.owners.count_overlaps(runs).into_iter();
        let min_count = (area(runs) / 100).clamp(1, 20);
        overlaps
            .filter(|&(_, count)| count >= min_count)
            .map(|(number, _)| self.resolve(number as u32))
            .collect()
    }

    /// Forgets where the parts are. Later parts get new numbers.
    pub fn reset(&mut self) {
        *self = Self {
            merged: std::mem::take(&mut self.merged),
            highest_number: self.highest_number,
            ..Self::default()
        };
    }
}
