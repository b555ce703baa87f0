//! Missing material without a nominal cross-section: what was solid in the layers below, and is dark now.
//!
//! Such a void may be designed. It is a flaw once material closes over it; until then it is a gap in the coverage.

use super::cells::CellMeans;
use super::indication::{Fragment, IndicationAccumulator};
use super::measurement::{Island, LayerMeasurement};
use super::position::LayerPosition;
use super::report::AnomalySection;
use super::tracking::PartTracker;
use crate::parts::EDGE_FRACTION;
use crate::run_map::{RunMap, clip_runs, subtract_runs};
use meltwatch_regions::Run;
use meltwatch_regions::runs::{area, connected_components, difference, dilate, intersection, open, union};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::sync::Arc;

/// The minimum pixel count of a void.
const MIN_AREA: usize = 5;
/// Material is lost only if its signal falls below this fraction, so that a wavering outline is no void.
const MAX_REMAINING_SIGNAL: f32 = 0.6;
/// A void has closed when this fraction of it is solid. One that is open to the bed must get there from below the
/// second fraction within two layers: a sloping surface, such as a strut, covers it gradually.
const CLOSED_FRACTIONS: [f32; 2] = [0.7, 0.3];
/// A hole is enclosed if solid surrounds it for this many pixels; the second applies if it was never solid, and so may
/// be the cell of a lattice or a support.
const WALL_THICKNESS: [u32; 2] = [3, 7];
/// An open void may widen for this many layers.
const WIDENING_LAYERS: usize = 5;
/// The score of a fully dark pixel: the reciprocal of a typical texture.
pub(super) const MISSING_SCORE: f32 = 16.0;

/// Whether the loss of `lost` of `total` pixels, in `part_count` parts, is more likely a blocked view than a flaw.
pub(super) fn is_widespread(lost: usize, total: usize, part_count: usize) -> bool {
    part_count >= 2 && 4 * lost >= total
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum VoidKind {
    /// A hole in a part. It is in the masks.
    Enclosed,
    /// Open to the bed: a bite from an edge, a lost strut, or a designed step.
    Open,
    /// Much of the layer at once, or a wide hole that was never solid: never a finding.
    Undecidable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Void {
    kind: VoidKind,
    runs: Vec<Run>,
    /// Its solid fraction in the last two layers.
    covered: [f32; 2],
    part: Option<u32>,
    contrast: Option<f32>,
    /// Has the id 0 until it is reported.
    total: IndicationAccumulator,
}

/// What one layer adds.
#[derive(Default)]
pub(super) struct VoidUpdate {
    pub sections: Vec<AnomalySection>,
    pub ended: Vec<IndicationAccumulator>,
    /// The pixels that may be missing or designed.
    pub ambiguous: Vec<Run>,
}

/// One layer as the tracker reads it.
pub(super) struct VoidInput<'a> {
    pub layer: &'a LayerMeasurement,
    pub position: LayerPosition,
    pub parts: &'a PartTracker,
    /// The pixels that were solid in each of the last few layers, and in the last.
    pub stable: &'a [Run],
    pub previous: &'a [Run],
    pub channel_layers: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct VoidTracker {
    voids: Vec<Void>,
    /// The last layer's cells and median signal.
    previous: Option<(Arc<CellMeans>, f32)>,
}

impl VoidTracker {
    pub fn push(&mut self, input: &VoidInput, last_id: &mut u64) -> VoidUpdate {
        let layer = input.layer;
        let holes: Vec<_> = layer
            .islands
            .iter()
            .flat_map(|island| island.holes.iter().map(move |hole| (hole, island)))
            .collect();
        let hole_map = RunMap::from_regions((0..).zip(holes.iter().map(|(hole, _)| hole.as_slice())));
        let (mut update, mut tracked_holes) = (VoidUpdate::default(), BTreeSet::new());
        let mut assign_id = |total: &mut IndicationAccumulator| {
            if total.id == 0 {
                *last_id += 1;
                total.id = *last_id;
            }
        };

        let (losses, mut closed) = (self.find_losses(input), Vec::new());
        let is_tracked = |void: &Void| void.kind == VoidKind::Enclosed;
        let taken =
            union(self.voids.iter().filter(|void| is_tracked(void)).flat_map(|void| &void.runs).copied());
        let mut excluded =
            union(losses.iter().filter(|loss| area(loss) > 4 * MIN_AREA).flatten().chain(&taken).copied());
        for mut void in std::mem::take(&mut self.voids) {
            let covered = area(&clip_runs(&void.runs, &layer.solid)) as f32 / area(&void.runs) as f32;
            let hole = hole_map.majority_label(&void.runs).filter(|_| is_tracked(&void));
            // The oldest void in a hole follows its outline.
            if let Some(index) = hole.filter(|&index| tracked_holes.insert(index)) {
                let hole = holes[index as usize].0;
                void.runs = union([clip_runs(&void.runs, hole), subtract_runs(hole, &excluded)].concat());
            } else if covered >= CLOSED_FRACTIONS[0] {
                if is_tracked(&void)
                    || (void.kind == VoidKind::Open && void.covered[1] <= CLOSED_FRACTIONS[1])
                {
                    void.total.is_channel = false;
                    closed.push((void.part, void.total));
                }
                continue;
            } else if is_tracked(&void) && hole.is_none() {
                // It has opened to the bed, or its part has ended around it.
                void.total.is_channel = true;
                update.ambiguous.extend(&void.runs);
                update.ended.push(void.total);
                continue;
            }
            void.covered = [covered, void.covered[0]];
            void.total.merge(IndicationAccumulator::new(
                void.total.id,
                &void.to_fragment(layer),
                input.position,
            ));
            self.voids.push(void);
        }

        // Open voids of one part that come and go together are one flaw, such as a gap through a row of struts.
        closed.sort_by_key(|(part, total)| (total.id, *part, total.layer_count()));
        closed.dedup_by(|(part, total), (kept_part, kept)| {
            let is_same =
                (total.id, kept.id, *part, total.layer_count()) == (0, 0, *kept_part, kept.layer_count());
            is_same.then(|| kept.merge(total.clone())).is_some()
        });
        for (_, mut total) in closed {
            assign_id(&mut total);
            update.ended.push(total);
        }

        let first_new = self.voids.len();
        excluded.clear();
        for (index, &(hole, island)) in (0..).zip(&holes) {
            if !tracked_holes.contains(&index)
                && let Some(kind) = classify_hole(hole, island, input, || self.has_darkened(hole, layer))
            {
                excluded.extend(hole);
                tracked_holes.insert(index);
                self.voids.push(Void::new(kind, hole.clone(), input));
            }
        }
        // The widening of a recent void is no second void.
        let recent = self.voids[..first_new]
            .iter()
            .filter(|void| void.kind == VoidKind::Open && void.total.layer_count() <= WIDENING_LAYERS);
        let excluded = union(excluded.into_iter().chain(recent.flat_map(|void| dilate(&void.runs, 6))));
        let losses: Vec<_> =
            losses.into_iter().filter(|loss| clip_runs(loss, &excluded).is_empty()).collect();
        let lost_parts: BTreeSet<_> = losses.iter().filter_map(|loss| input.parts.find_part(loss)).collect();
        let is_blocked =
            is_widespread(losses.iter().map(|loss| area(loss)).sum(), area(input.stable), lost_parts.len());
        for loss in losses {
            let kind = match hole_map.majority_label(&loss) {
                _ if is_blocked => VoidKind::Undecidable,
                Some(index) if tracked_holes.contains(&index) && area(&loss) <= 4 * MIN_AREA => continue,
                Some(index) if tracked_holes.contains(&index) => VoidKind::Enclosed,
                _ => VoidKind::Open,
            };
            self.voids.push(Void::new(kind, loss, input));
        }

        for (index, void) in self.voids.iter_mut().enumerate() {
            void.total.is_channel = void.total.layer_count() >= input.channel_layers;
            let is_ambiguous = match void.kind {
                VoidKind::Enclosed => void.total.is_channel,
                VoidKind::Open => index >= first_new,
                VoidKind::Undecidable => true,
            };
            if is_ambiguous {
                update.ambiguous.extend(subtract_runs(&void.runs, &layer.solid));
            }
            if void.kind == VoidKind::Enclosed {
                assign_id(&mut void.total);
                let runs = subtract_runs(&void.runs, &layer.solid);
                update.sections.push(AnomalySection {
                    id: void.total.id,
                    class: layer.classes.missed(),
                    runs,
                });
            }
        }
        self.previous = layer.median_signal().map(|signal| (layer.means.clone(), signal));
        VoidUpdate { ambiguous: union(update.ambiguous), ..update }
    }

    /// The patches of stable material that have gone dark since the last layer, other than by a gradual slope.
    fn find_losses(&self, input: &VoidInput) -> Vec<Vec<Run>> {
        let layer = input.layer;
        let lost = difference(input.stable, &layer.solid);
        let cores = open(&lost, 2);
        if cores.is_empty() {
            return Vec::new();
        }
        let cores = open(&difference(&cores, &dilate(&layer.solid, 1)), 2);
        let cores = union(connected_components(cores, MIN_AREA).concat());

        let mut losses = connected_components(intersection(&dilate(&cores, 1), &lost), MIN_AREA);
        losses.retain(|runs| {
            self.has_darkened(runs, layer)
                && measure_contrast(runs, layer).is_none_or(|contrast| contrast < EDGE_FRACTION - 1.0)
        });
        losses
    }

    fn has_darkened(&self, runs: &[Run], layer: &LayerMeasurement) -> bool {
        let Some((means, signal)) = &self.previous else { return false };
        let gain = (layer.median_signal().unwrap_or(*signal) / signal).min(1.0);
        let signals = layer.means.mean_signal(runs).zip(means.mean_signal(runs));
        signals.is_some_and(|(now, before)| now < MAX_REMAINING_SIGNAL * gain * before)
    }

    /// The voids that are reported while they are open.
    pub fn active(&self) -> impl Iterator<Item = &IndicationAccumulator> {
        self.voids.iter().filter(|void| void.kind == VoidKind::Enclosed).map(|void| &void.total)
    }

    /// Ends every void.
    pub fn finish(&mut self) -> Vec<IndicationAccumulator> {
        std::mem::take(self).active().cloned().collect()
    }
}

/// The kind of void that a hole starts, if it is new.
fn classify_hole(
    hole: &[Run],
    island: &Island,
    input: &VoidInput,
    has_darkened: impl Fn() -> bool,
) -> Option<VoidKind> {
    let pixel_count = area(hole);
    let was_solid = |runs: &[Run]| 2 * area(&clip_runs(runs, input.previous)) >= area(runs);
    if pixel_count < MIN_AREA || open(hole, 2).is_empty() {
        return None;
    }
    let is_lost = was_solid(hole) && has_darkened();
    let wall = difference(&dilate(hole, WALL_THICKNESS[usize::from(!is_lost)]), hole);
    // Features that have only now joined around a piece of bed enclose no void.
    let is_new = was_solid(hole) || !was_solid(&wall);
    if !is_new || 10 * area(&subtract_runs(&wall, &input.layer.solid)) > area(&wall) {
        return None;
    }
    Some(if is_lost || 4 * pixel_count < island.pixel_count {
        VoidKind::Enclosed
    } else {
        VoidKind::Undecidable
    })
}

/// The signal of `runs` against that of the solid around them, less 1.
fn measure_contrast(runs: &[Run], layer: &LayerMeasurement) -> Option<f32> {
    let surroundings = clip_runs(&difference(&dilate(runs, 6), &dilate(runs, 2)), &layer.solid);
    let expected = layer.means.mean_signal(&surroundings).or_else(|| layer.median_signal());
    Some(layer.means.mean_signal(runs)? / expected? - 1.0)
}

impl Void {
    fn new(kind: VoidKind, runs: Vec<Run>, input: &VoidInput) -> Self {
        let layer = input.layer;
        let (part, contrast) = (input.parts.find_part(&runs), measure_contrast(&runs, layer));
        let fragment = to_fragment(runs, part, contrast, layer);
        let total = IndicationAccumulator::new(0, &fragment, input.position);
        Self { kind, runs: fragment.runs, covered: [0.0; 2], part, contrast, total }
    }

    fn to_fragment(&self, layer: &LayerMeasurement) -> Fragment {
        to_fragment(self.runs.clone(), self.part, self.contrast, layer)
    }
}

fn to_fragment(
    runs: Vec<Run>,
    part: Option<u32>,
    contrast: Option<f32>,
    layer: &LayerMeasurement,
) -> Fragment {
    let score = MISSING_SCORE * contrast.map_or(1.0, f32::abs);
    Fragment { class: layer.classes.missed(), runs, part, contrast, score, is_persistent: false }
}
