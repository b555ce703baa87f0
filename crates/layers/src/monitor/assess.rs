//! Assesses one measured layer against the layers below it.

use super::cells::to_cell_runs;
use super::expected::{ExpectedImage, SearchInput, SearchOutput};
use super::indication::{Fragment, IndicationAccumulator};
use super::inspector::AnomalyClasses;
use super::linking::{IndicationLinker, LinkedLayer};
use super::measurement::{Island, LayerMeasurement};
use super::params::MonitorParams;
use super::position::LayerPosition;
use super::report::PartStatistics;
use super::tracking::{PartTracker, TrackedLayer};
use super::trend::{LevelTest, LevelTrends, PartLevel};
use super::voids::{MISSING_SCORE, VoidInput, VoidTracker, is_widespread};
use crate::run_map::{clip_runs, subtract_runs};
use meltwatch_core::UnassessedReason;
use meltwatch_regions::runs::{area, connected_components, dilate, erode, intersection, union};
use meltwatch_regions::{Region, Run};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};

/// Material is stable, and no longer downskin, once it has been solid in this many layers.
const STABLE_LAYERS: usize = 3;

/// What the monitor remembers of the layers below.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct BuildHistory {
    pub tracker: PartTracker,
    pub linker: IndicationLinker,
    pub trends: LevelTrends,
    pub voids: VoidTracker,
    expected: ExpectedImage,
    /// The solid pixels of the last layers, newest first.
    recent_solids: VecDeque<Vec<Run>>,
    last_id: u64,
}

/// The assessment of one layer, before it is converted to millimetres and names.
pub(super) struct AssessedLayer {
    pub linked: LinkedLayer,
    pub unassessed: Vec<(UnassessedReason, Vec<Run>)>,
    pub parts: Vec<(PartStatistics, Option<LevelTest>)>,
    pub level_test: Option<LevelTest>,
}

impl BuildHistory {
    pub fn push(
        &mut self,
        layer: &LayerMeasurement,
        position: LayerPosition,
        params: &MonitorParams,
    ) -> AssessedLayer {
        let MonitorParams { channel_layers, departure, use_history, .. } = *params;
        let tracked = self.tracker.push(layer);
        let previous = self.recent_solids.front().map_or(&[][..], Vec::as_slice);
        let stable =
            self.recent_solids.iter().skip(1).fold(previous.to_vec(), |all, solid| intersection(&all, solid));
        let mut parts: Vec<_> =
            tracked.parts.iter().map(|(&part, islands)| measure_part(part, islands)).collect();
        let signals: BTreeMap<_, _> = (tracked.parts.iter())
            .filter_map(|(&part, islands)| Some((part, average(islands, |island| island.signal)?)))
            .collect();

        let mut unassessed = layer.unassessed.clone();
        unassessed.push((UnassessedReason::Unresolved, tracked.unresolved.clone()));
        let found = search(&mut self.expected, layer, &tracked, &signals, !use_history);
        let fragments = collect_fragments(layer, found, &self.tracker, &signals, &mut unassessed);
        let mut linked = self.linker.push(fragments, position, &mut self.last_id);
        if layer.nominal.is_none() {
            let input = VoidInput {
                layer,
                position,
                parts: &self.tracker,
                stable: &stable,
                previous,
                channel_layers,
            };
            let update = self.voids.push(&input, &mut self.last_id);
            // A class that the search or a model gave to a pixel is drawn over that of the void.
            linked.sections.splice(0..0, update.sections);
            linked.ended.extend(update.ended);
            unassessed.push((UnassessedReason::PossiblyDesigned, update.ambiguous));
        }
        for section in &linked.sections {
            for runs in connected_components(section.runs.clone(), 1) {
                let part = self.tracker.find_part(&runs);
                if let Some(index) =
                    part.and_then(|part| parts.binary_search_by_key(&part, |row| row.part).ok())
                {
                    let PartStatistics { missed_pixels, anomalous_pixels, .. } = &mut parts[index];
                    *(if section.class == layer.classes.missed() {
                        missed_pixels
                    } else {
                        anomalous_pixels
                    }) += area(&runs);
                }
            }
        }

        let interior = erode(&erode(&layer.solid));
        let to_level = |(&part, &signal): (&u32, &f32)| {
            let fraction = |within: &[Run]| {
                average(&tracked.parts[&part], |island| {
                    area(&clip_runs(&island.runs, within)) as f32 / island.pixel_count as f32
                })
            };
            let downskin =
                fraction(&stable).filter(|_| !previous.is_empty()).map_or(0.0, |stable| 1.0 - stable);
            let pixel_count = tracked.parts[&part].iter().map(|island| island.pixel_count).sum();
            PartLevel { part, signal, pixel_count, shape: [fraction(&interior).unwrap_or(0.0), downskin] }
        };
        let levels: Vec<_> = signals.iter().filter(|(_, signal)| **signal > 0.0).map(to_level).collect();
        let (level_test, tests) = self.trends.push(&levels, departure);
        let tests: BTreeMap<_, _> = levels.iter().map(|level| level.part).zip(tests).collect();
        let parts = parts.into_iter().map(|row| {
            let test = tests.get(&row.part).copied().flatten();
            let (level_change, departs) =
                (test.map(|test| test.change), test.is_some_and(|test| test.departs));
            (PartStatistics { level_change, departs, ..row }, test)
        });

        self.recent_solids.truncate(STABLE_LAYERS - 1);
        self.recent_solids.push_front(layer.solid.clone());
        AssessedLayer { linked, unassessed, parts: parts.collect(), level_test }
    }

    /// The indications that reach the last layer.
    pub fn active(&self) -> impl Iterator<Item = &IndicationAccumulator> {
        self.linker.active().chain(self.voids.active())
    }

    /// Forgets all layers, and ends their indications. Ids and part numbers are not reused.
    pub fn finish(&mut self) -> Vec<IndicationAccumulator> {
        let ended = [self.linker.finish(), self.voids.finish()].concat();
        self.tracker.reset();
        *self = Self { tracker: std::mem::take(&mut self.tracker), last_id: self.last_id, ..Self::default() };
        ended
    }
}

/// The mean of `value` over the solid pixels of `islands`.
fn average(islands: &[&Island], value: impl Fn(&Island) -> f32) -> Option<f32> {
    let solid = islands.iter().filter(|island| island.pixel_count > 0);
    let sum: f64 = solid.map(|island| f64::from(value(island)) * island.pixel_count as f64).sum();
    let pixel_count: usize = islands.iter().map(|island| island.pixel_count).sum();
    (pixel_count > 0).then(|| (sum / pixel_count as f64) as f32)
}

fn measure_part(part: u32, islands: &[&Island]) -> PartStatistics {
    let regions = islands.iter().flat_map(|island| island.holes.iter().chain([&island.runs]));
    let runs = union(regions.flatten().copied());
    let ((x, y), bounds) = (Region::new(&runs).centroid(), Region::new(&runs).bounding_box());
    PartStatistics {
        part,
        part_name: None,
        x,
        y,
        origin: (bounds.columns.start, bounds.rows.start),
        span: (bounds.columns.len(), bounds.rows.len()),
        pixels: islands.iter().map(|island| island.pixel_count).sum(),
        level: average(islands, |island| island.level),
        range: average(islands, |island| island.range.0).zip(average(islands, |island| island.range.1)),
        spread: average(islands, |island| island.spread),
        anomalous_pixels: 0,
        missed_pixels: 0,
        level_change: None,
        absent_layers: 0,
        departs: false,
    }
}

fn search(
    expected: &mut ExpectedImage,
    layer: &LayerMeasurement,
    tracked: &TrackedLayer,
    signals: &BTreeMap<u32, f32>,
    is_single_image: bool,
) -> SearchOutput {
    let marked = layer.model_runs.iter().flatten().flat_map(|(_, runs)| runs.iter().copied());
    let to_islands = |(part, &signal): (&u32, &f32)| {
        tracked.parts[part].iter().map(|island| (island.runs.as_slice(), signal)).collect()
    };
    expected.push(&SearchInput {
        params: layer.params,
        side: layer.means.side,
        interior: &layer.interior,
        solid: &layer.solid,
        is_scene: layer.is_scene(),
        is_single_image,
        parts: signals.iter().map(to_islands).collect(),
        model_cells: &to_cell_runs(&union(marked), layer.means.side),
    })
}

/// The disjoint anomalous regions of a layer, other than its voids.
fn collect_fragments(
    layer: &LayerMeasurement,
    found: SearchOutput,
    tracker: &PartTracker,
    signals: &BTreeMap<u32, f32>,
    unassessed: &mut Vec<(UnassessedReason, Vec<Run>)>,
) -> Vec<Fragment> {
    let measure = |class: u8, runs: Vec<Run>| {
        let part = tracker.find_part(&runs);
        let expected = part.and_then(|part| signals.get(&part).copied()).or_else(|| layer.median_signal());
        let ratio = layer.means.mean_signal(&runs).zip(expected).map(|(signal, expected)| signal / expected);
        let contrast = ratio.map(|ratio| if class == layer.classes.extra() { ratio } else { ratio - 1.0 });
        let score = MISSING_SCORE * contrast.map_or(1.0, f32::abs);
        Fragment { class, runs, part, contrast, score, is_persistent: false }
    };
    let mut fragments = Vec::new();
    if let Some(nominal) = &layer.nominal {
        let affected =
            layer.islands.iter().filter(|island| 10 * area(&island.holes.concat()) > island.pixel_count);
        if is_widespread(
            area(&nominal.missing),
            area(&nominal.missing) + area(&layer.solid),
            affected.count(),
        ) {
            unassessed.push((UnassessedReason::Obscured, nominal.missing.clone()));
        } else {
            let missing = connected_components(nominal.missing.clone(), 1);
            fragments.extend(missing.into_iter().map(|runs| measure(layer.classes.missed(), runs)));
        }
        let extra = connected_components(nominal.extra.clone(), 1);
        fragments.extend(extra.into_iter().map(|runs| measure(layer.classes.extra(), runs)));
    }

    if let Some(model_runs) = &layer.model_runs {
        let dark = union(layer.islands.iter().flat_map(|island| island.holes.iter().flatten().copied()));
        let fringe = dilate(&dark, 3);
        for (class, runs) in model_runs {
            // A void is reported once, as missed, although a model may flag it and its blurred edge.
            let is_reported = |runs: &Vec<Run>| {
                let cells = to_cell_runs(runs, layer.means.side);
                2 * area(&clip_runs(&cells, &found.explained_cells)) <= area(&cells)
                    && (!layer.has_dark_background || 4 * area(&subtract_runs(runs, &fringe)) > area(runs))
            };
            let components = connected_components(runs.clone(), 1).into_iter().filter(is_reported);
            fragments.extend(components.map(|runs| measure(*class, runs)));
        }
    } else {
        fragments.extend(found.deviations.into_iter().filter(|deviation| !deviation.runs.is_empty()).map(
            |deviation| Fragment {
                class: if deviation.contrast > 0.0 { AnomalyClasses::HOT } else { AnomalyClasses::COLD },
                part: tracker.find_part(&deviation.runs),
                runs: deviation.runs,
                contrast: Some(deviation.contrast),
                score: deviation.score,
                is_persistent: deviation.is_persistent,
            },
        ));
    }
    remove_overlaps(fragments)
}

/// Gives each pixel to one fragment.
fn remove_overlaps(mut fragments: Vec<Fragment>) -> Vec<Fragment> {
    let mut labelled: Vec<_> = (fragments.iter_mut().enumerate())
        .flat_map(|(index, fragment)| {
            std::mem::take(&mut fragment.runs).into_iter().map(move |run| (run, index))
        })
        .collect();
    labelled.sort_unstable();
    let mut last = Run::default();
    for (mut run, index) in labelled {
        run.start = if run.row == last.row { run.start.max(last.end) } else { run.start };
        if run.start < run.end {
            fragments[index].runs.push(run);
            last = run;
        }
    }
    fragments.retain(|fragment| !fragment.runs.is_empty());
    fragments
}
