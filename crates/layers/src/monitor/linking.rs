//! Groups the fragments of a layer, and links the groups to those of the layer before.

use super::indication::{Fragment, IndicationAccumulator};
use super::position::LayerPosition;
use super::report::AnomalySection;
use crate::run_map::RunMap;
use meltwatch_regions::runs::{connected_components, dilate, union};
use meltwatch_regions::{Region, Run};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Fragments within twice this many pixels are one flaw, as are those within this many of the layer before.
const LINK_RADIUS: u32 = 3;
/// A fragment is a streak if it is this many pixels long, and this many times as long as it is wide.
const MIN_STREAK_LENGTH: f64 = 16.0;
const MIN_STREAK_ELONGATION: f64 = 3.0;
/// A wider fragment is a zone of its own part.
const MAX_STREAK_WIDTH: f64 = 14.0;
/// The longest streaks of a layer that are extended to other fragments.
const MAX_STREAKS: usize = 16;

/// The indications that reach the last layer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct IndicationLinker {
    /// For each class, the pixels of the last layer and their ids.
    previous: BTreeMap<u8, RunMap>,
    active: BTreeMap<u64, IndicationAccumulator>,
}

/// What linking one layer gives.
#[derive(Default)]
pub(super) struct LinkedLayer {
    pub sections: Vec<AnomalySection>,
    pub ended: Vec<IndicationAccumulator>,
    /// The older id that each of these has been joined to.
    pub merged_ids: BTreeMap<u64, u64>,
}

pub(super) fn resolve_id(merged_ids: &BTreeMap<u64, u64>, id: u64) -> u64 {
    std::iter::successors(Some(id), |id| merged_ids.get(id).copied()).last().unwrap_or(id)
}

impl IndicationLinker {
    /// Adds a layer's fragments, which are disjoint. New indications take their ids after `last_id`.
    pub fn push(
        &mut self,
        fragments: Vec<Fragment>,
        position: LayerPosition,
        last_id: &mut u64,
    ) -> LinkedLayer {
        let mut by_class = BTreeMap::<_, Vec<_>>::new();
        fragments.into_iter().for_each(|fragment| by_class.entry(fragment.class).or_default().push(fragment));
        let (mut linked, mut unmatched) = (LinkedLayer::default(), std::mem::take(&mut self.active));
        for (class, fragments) in by_class {
            for group in group_fragments(fragments) {
                let runs = union(group.iter().flat_map(|fragment| fragment.runs.iter().copied()));
                let below = self
                    .previous
                    .get(&class)
                    .map_or(Vec::new(), |map| map.count_overlaps(&dilate(&runs, LINK_RADIUS)));
                let older: Vec<_> = below.iter().map(|&(id, _)| resolve_id(&linked.merged_ids, id)).collect();
                let id = older.iter().copied().min().unwrap_or_else(|| {
                    *last_id += 1;
                    *last_id
                });
                linked
                    .merged_ids
                    .extend(older.iter().filter(|&&other| other != id).map(|&other| (other, id)));
                let earlier =
                    older.iter().filter_map(|id| unmatched.remove(id).or_else(|| self.active.remove(id)));
                let pieces = earlier
                    .chain(group.iter().map(|fragment| IndicationAccumulator::new(id, fragment, position)));
                let merged = pieces.reduce(|mut total, piece| {
                    total.merge(piece);
                    total
                });
                self.active.extend(merged.map(|accumulator| (id, accumulator)));
                linked.sections.push(AnomalySection { id, class, runs });
            }
        }
        linked
            .sections
            .iter_mut()
            .for_each(|section| section.id = resolve_id(&linked.merged_ids, section.id));
        let classes = linked.sections.chunk_by(|a, b| a.class == b.class);
        let to_map =
            |sections: &[AnomalySection]| RunMap::from_regions(sections.iter().map(|s| (s.id, &s.runs[..])));
        self.previous = classes.map(|sections| (sections[0].class, to_map(sections))).collect();
        LinkedLayer { ended: unmatched.into_values().collect(), ..linked }
    }

    pub fn active(&self) -> impl Iterator<Item = &IndicationAccumulator> {
        self.active.values()
    }

    /// Ends every indication.
    pub fn finish(&mut self) -> Vec<IndicationAccumulator> {
        std::mem::take(self).active.into_values().collect()
    }
}

/// Groups the fragments of one class that are close together, or that lie along one streak.
fn group_fragments(fragments: Vec<Fragment>) -> Vec<Vec<Fragment>> {
    let all = union(fragments.iter().flat_map(|fragment| fragment.runs.iter().copied()));
    let clusters = connected_components(dilate(&all, LINK_RADIUS), 1);
    let map = RunMap::from_regions((0..).zip(clusters.iter().map(Vec::as_slice)));
    let mut groups = vec![Vec::new(); clusters.len()];
    for fragment in fragments {
        groups[map.majority_label(&fragment.runs).unwrap_or(0) as usize].push(fragment);
    }
    groups.retain(|group| !group.is_empty());

    let to_axis = |group: &Vec<Fragment>| {
        Axis::fit(&group.iter().flat_map(|f| f.runs.iter().copied()).collect::<Vec<_>>())
    };
    let axes: Vec<_> = groups.iter().map(to_axis).collect();
    let is_streak = |&index: &usize| {
        axes[index].width <= MAX_STREAK_WIDTH
            && axes[index].length >= MIN_STREAK_LENGTH.max(MIN_STREAK_ELONGATION * axes[index].width)
    };
    let mut streaks: Vec<_> = (0..groups.len()).filter(is_streak).collect();
    streaks.sort_by(|&a, &b| axes[b].length.total_cmp(&axes[a].length));
    for streak in streaks.into_iter().take(MAX_STREAKS) {
        for other in (0..groups.len()).filter(|&other| other != streak) {
            if !groups[streak].is_empty() && axes[streak].is_continued_by(&axes[other]) {
                let fragments = std::mem::take(&mut groups[other]);
                groups[streak].extend(fragments);
            }
        }
    }
    groups.retain(|group| !group.is_empty());
    groups
}

/// The principal axis of a set of pixels.
struct Axis {
    centre: (f64, f64),
    angle: f64,
    /// The sides of the rectangle that has the same second moments.
    length: f64,
    width: f64,
}

impl Axis {
    fn fit(runs: &[Run]) -> Self {
        let region = Region::new(runs);
        let (centre, count) = (region.centroid(), region.area() as f64);
        let [xx, xy, yy] = runs.iter().fold([0.0; 3], |[xx, xy, yy], run| {
            let length = run.length() as f64;
            let (x, y) = (f64::from(run.start + run.end - 1) / 2.0 - centre.0, f64::from(run.row) - centre.1);
            [
                xx + length * (x * x + length * length / 12.0),
                xy + length * x * y,
                yy + length * (y * y + 1.0 / 12.0),
            ]
        });
        let side = |sign: f64| (6.0 * (xx + yy + sign * (xx - yy).hypot(2.0 * xy)) / count).sqrt();
        Self { centre, angle: (2.0 * xy).atan2(xx - yy) / 2.0, length: side(1.0), width: side(-1.0) }
    }

    /// Whether `other` is elongated along this axis, and on it to within the uncertainty of the angle.
    fn is_continued_by(&self, other: &Self) -> bool {
        let (dx, dy) = (other.centre.0 - self.centre.0, other.centre.1 - self.centre.1);
        let offset = (dy * self.angle.cos() - dx * self.angle.sin()).abs();
        other.length > 1.5 * other.width
            && other.width <= MAX_STREAK_WIDTH
            && (other.angle - self.angle).sin().abs() < 0.25
            && offset < self.width / 2.0 + dx.hypot(dy) * (1.5 / self.length).min(0.04)
    }
}
