//! The expected image of a layer, and the regions that deviate from it.
//!
//! In log signal, a cell is expected at its part's level, plus what its geometry explains, plus a regression on its
//! own earlier layers. A flagged cell enters the history at its expected value, so a flaw never becomes its own
//! reference. What the history absorbs unflagged, such as a slow change, is searched in its running mean.

mod geometry;
mod history;
mod outline;
mod regions;
mod score;
mod window;

use super::cells::{CellKind, InteriorCells, to_pixel_runs};
use super::inspector::SearchParams;
use crate::run_map::clip_runs;
use history::{History, Regression};
use meltwatch_regions::runs::{area, connected_components, union};
use meltwatch_regions::{Region, Run};
use ndarray::{Array2, Zip, s};
use rayon::prelude::*;
use regions::{CellRegion, Limits, RegionSearch};
use score::{Filters, Responses, Scale};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use window::{Cell, Window, median_filter};

/// The fractions of the contrast that is sought which are allowed as noise everywhere, and which a blurred flaw keeps.
const FLOOR_FRACTION: f32 = 0.1;
const MIN_CONTRAST_FRACTION: f32 = 0.65;
/// The fraction of it from which the running mean is flagged.
const PERSISTENT_CONTRAST_FRACTION: f32 = 0.8;
/// The significance allows for the many layers of a build. A single image is tested at a fraction of it, but
/// needs more contrast: these are its fractions of the significance, for the least contrast, and for the floor.
const SINGLE_IMAGE_FRACTIONS: [f32; 3] = [0.593, 0.92, 0.115];
/// A flagged cell stays out of the regression's fit for this many layers.
const EXCLUSION_LAYERS: u8 = 4;
/// A scene's first layers enter the history as they are.
const SCENE_LEARNING_LAYERS: u32 = 4;
/// A part with fewer pixels, or that fills less of its bounding box, shares its statistics with other such parts.
const MIN_GROUP_AREA: usize = 1000;
const MIN_GROUP_FILL: f32 = 0.15;
/// Those are pooled in squares of this side, in pixels.
const POOL_SIDE: usize = 256;
/// A score that recurs in consecutive layers counts this many times as much: about the square root of 2.
const RECURRENCE_GAIN: f32 = 1.45;
/// The running mean spans about this many layers, and is searched at this interval.
const MEAN_LAYERS: u8 = 16;
const PERSISTENT_INTERVAL: u32 = 8;

/// A region that is hotter or colder than expected.
pub(super) struct Deviation {
    pub runs: Vec<Run>,
    /// Its mean signal over the expected signal, less 1.
    pub contrast: f32,
    /// Its peak, in standard deviations.
    pub score: f32,
    pub is_persistent: bool,
}

/// One layer as the search reads it.
pub(super) struct SearchInput<'a> {
    pub params: SearchParams,
    /// The side of a cell in pixels.
    pub side: usize,
    pub interior: &'a InteriorCells,
    pub solid: &'a [Run],
    /// For each part, the pixels of each of its islands and the part's signal.
    pub parts: Vec<Vec<(&'a [Run], f32)>>,
    /// Whether the image is a photograph of the bed, and not parts on it.
    pub is_scene: bool,
    /// Whether the image is assessed by itself.
    pub is_single_image: bool,
    /// The cells that a trained model flags.
    pub model_cells: &'a [Run],
}

/// The result of searching one layer.
#[derive(Default)]
pub(super) struct SearchOutput {
    pub deviations: Vec<Deviation>,
    /// The model's cells whose contrast is expected.
    pub explained_cells: Vec<Run>,
}

/// The model of a build's images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ExpectedImage {
    history: History,
}

impl ExpectedImage {
    /// Searches the next layer, and adds it to the history.
    pub fn push(&mut self, input: &SearchInput) -> SearchOutput {
        self.history.ensure_shape(input.interior.dim());
        let mut output = SearchOutput::default();
        // Batches keep the windows in the cache, and bound their memory.
        for batch in group_parts(&input.parts).chunks(4 * rayon::current_num_threads()) {
            let search = |islands: &Vec<_>| {
                let mut window = Window::new(islands, input.side, input.interior, &self.history);
                (search_window(&mut window, input, self.history.layer_index), window)
            };
            for (found, window) in batch.par_iter().map(search).collect::<Vec<_>>() {
                for cell in window.edge_cells.iter().chain(&window.cells) {
                    self.history.store(window.to_layer_cell(cell.position), cell.state);
                }
                output.deviations.extend(found.deviations);
                output.explained_cells.extend(found.explained_cells);
            }
        }
        self.history.layer_index += 1;
        SearchOutput { explained_cells: union(output.explained_cells), ..output }
    }
}

/// The islands that share a window. Pooling keeps the total area of the windows linear in that of the layer.
fn group_parts<'a>(parts: &[Vec<(&'a [Run], f32)>]) -> Vec<Vec<(&'a [Run], f32)>> {
    let (mut groups, mut pools) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for islands in parts {
        let islands = || islands.iter().copied().filter(|(runs, _)| !runs.is_empty());
        let boxes = islands().map(|(runs, _)| Region::new(runs).bounding_box());
        let corners = boxes.map(|b| [b.rows.start, b.columns.start, b.rows.end, b.columns.end]);
        let merge =
            |a: [usize; 4], b: [usize; 4]| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])];
        let Some([top, left, bottom, right]) = corners.reduce(merge) else { continue };
        let pixel_count: usize = islands().map(|(runs, _)| area(runs)).sum();
        let fill = pixel_count as f32 / ((bottom - top) * (right - left)) as f32;
        let is_wide = (bottom - top).max(right - left) > POOL_SIDE;
        if pixel_count >= MIN_GROUP_AREA && (fill >= MIN_GROUP_FILL || !is_wide) {
            groups.push(islands().collect());
        } else {
            pools
                .entry((!is_wide).then_some((top / POOL_SIDE, left / POOL_SIDE)))
                .or_default()
                .extend(islands());
        }
    }
    groups.extend(pools.into_values());
    groups
}

fn search_window(window: &mut Window, input: &SearchInput, layer_index: u32) -> SearchOutput {
    let (params, filters) = (input.params, Filters::new(window));
    let observed = despeckle(window.scatter(|cell| cell.log_ratio), &filters);
    let mut residuals = observed.clone();
    geometry::subtract_geometry(window, &filters.adjacent.support, &filters.wide.support, &mut residuals);
    // A fit that included a lasting flaw would learn to predict it from whatever trace it leaves.
    let fitted: Vec<_> = window.cells.iter().filter(|cell| cell.state.exclusion_layers == 0).collect();
    let regression = Regression::fit(fitted.len(), layer_index, |index| {
        (&fitted[index].state, residuals[fitted[index].position])
    });
    let deviation = window.scatter(|cell| residuals[cell.position] - cell.state.predict(&regression));
    let unfiltered = &window
        .scatter_over(f32::NAN, |cell| deviation[cell.position] + cell.log_ratio - observed[cell.position]);
    let responses = Responses::new(window, &filters, &deviation);

    let fractions = if input.is_single_image {
        SINGLE_IMAGE_FRACTIONS
    } else {
        [1.0, MIN_CONTRAST_FRACTION, FLOOR_FRACTION]
    };
    let scores = responses.score(window, fractions[2] * params.contrast, true);
    let (significance, min_contrast) = (fractions[0] * params.significance, fractions[1] * params.contrast);
    // What a scene shows from the start, or at the coarse scale, is its lighting and its fixtures.
    let is_learning = input.is_scene && layer_index < SCENE_LEARNING_LAYERS;
    let limits = Limits { significance, has_coarse_scale: !input.is_scene, min_contrast };
    let search = RegionSearch { responses: &responses, unfiltered, limits };
    let regions = search.find_regions(window, &scores, |cell, score| {
        let recurrence =
            f32::from(cell.state.score) / 8.0 / score.clamp(-params.significance, params.significance);
        1.0 + (RECURRENCE_GAIN - 1.0) * (2.5 * recurrence - 1.0).clamp(0.0, 1.0)
    });
    let to_deviation = |region: &CellRegion| Deviation {
        runs: outline::trace_region(region, window, &search, input.side, input.solid),
        contrast: region.separation.contrast.exp_m1(),
        score: region.separation.score.abs(),
        is_persistent: false,
    };
    let mut deviations: Vec<_> = regions.iter().map(to_deviation).collect();

    // For each flagged cell and its neighbours: the deviation that is stored in place of its own, and its score.
    let mut imputed = Array2::from_elem(window.dim, None);
    for region in regions.iter().filter(|_| !is_learning) {
        for &(row, column) in &region.positions {
            let value = (region.separation.ring_deviation, region.separation.score);
            imputed.slice_mut(s![row - 1..row + 2, column - 1..column + 2]).fill(Some(value));
        }
    }
    let (explained, unexplained): (Vec<_>, Vec<_>) =
        window.select_cells(input.model_cells).partition(|cell| {
            let contrast = observed[cell.position].abs();
            let is_expected =
                contrast > 0.5 * params.contrast && deviation[cell.position].abs() < 0.4 * contrast;
            is_expected && cell.state.observation_count >= MEAN_LAYERS / 2
        });
    unexplained.iter().for_each(|cell| imputed[cell.position] = imputed[cell.position].or(Some((0.0, 0.0))));
    let explained_cells = window.to_layer_runs(explained.iter().map(|cell| cell.position));

    for (cell, score) in window.cells.iter_mut().zip(scores) {
        let (residual, score) = match imputed[cell.position] {
            Some((value, score)) => (residuals[cell.position] - deviation[cell.position] + value, score),
            None => {
                responses.update_variances(cell);
                (residuals[cell.position], score.responses[Scale::Fine as usize])
            }
        };
        let state = &mut cell.state;
        state.record(layer_index, residual);
        state.mean += (residual - state.mean) / f32::from(MEAN_LAYERS);
        state.score = (8.0 * score) as i8;
        state.exclusion_layers =
            imputed[cell.position].map_or(state.exclusion_layers.saturating_sub(1), |_| EXCLUSION_LAYERS);
        state.observation_count = state.observation_count.saturating_add(1);
        state.age = if cell.kind == CellKind::Thin { 0 } else { state.age.saturating_add(1) };
    }
    for state in window.edge_cells.iter_mut().map(|cell| &mut cell.state) {
        state.record(layer_index, state.predict(&regression));
        (state.age, state.score) = (state.age.saturating_add(1), 0);
    }
    if !input.is_scene && layer_index >= MEAN_LAYERS.into() && layer_index.is_multiple_of(PERSISTENT_INTERVAL)
    {
        flag_persistent_cells(window, &filters, params);
    }
    deviations.extend(list_persistent_regions(window, input));
    SearchOutput { deviations, explained_cells }
}

fn despeckle(mut plane: Array2<f32>, filters: &Filters) -> Array2<f32> {
    let means = filters.adjacent.apply(&plane);
    Zip::from(&mut plane)
        .and(&means)
        .and(&filters.weights)
        .for_each(|value, mean, weight| *value += mean * (1.0 - weight));
    median_filter(&plane) * &filters.weights
}

/// Flags the cells whose running mean stands out, until it falls to half of the limits.
fn flag_persistent_cells(window: &mut Window, filters: &Filters, params: SearchParams) {
    let responses = Responses::new(window, filters, &window.scatter(|cell| cell.state.mean));
    let scores = responses.score(window, FLOOR_FRACTION * params.contrast, false);
    let limits = Limits {
        significance: params.significance,
        has_coarse_scale: true,
        min_contrast: PERSISTENT_CONTRAST_FRACTION * params.contrast,
    };
    let search = RegionSearch {
        responses: &responses,
        unfiltered: &window.scatter_over(f32::NAN, |cell| cell.state.mean),
        limits,
    };
    let gain =
        |cell: &Cell, score: f32| if f32::from(cell.state.persistent_sign) * score > 0.0 { 2.0 } else { 1.0 };
    let mut signs = Array2::zeros(window.dim);
    for region in search.find_regions(window, &scores, gain) {
        region
            .positions
            .iter()
            .for_each(|&position| signs[position] = region.separation.score.signum() as i8);
    }
    for cell in window.cells.iter_mut().chain(&mut window.edge_cells) {
        cell.state.persistent_sign = signs[cell.position];
    }
}

fn list_persistent_regions(window: &Window, input: &SearchInput) -> Vec<Deviation> {
    let mut deviations = Vec::new();
    for sign in [1, -1] {
        let cells =
            window.cells.iter().chain(&window.edge_cells).filter(|cell| cell.state.persistent_sign == sign);
        let means: BTreeMap<_, _> =
            cells.clone().map(|cell| (window.to_layer_cell(cell.position), cell.state.mean)).collect();
        for runs in connected_components(window.to_layer_runs(cells.map(|cell| cell.position)), 1) {
            let mean = Region::new(&runs).pixels().map(|cell| means[&cell]).sum::<f32>() / area(&runs) as f32;
            deviations.push(Deviation {
                runs: clip_runs(&to_pixel_runs(&runs, input.side), input.solid),
                contrast: mean.exp_m1().abs().copysign(sign.into()),
                score: input.params.significance / f32::from(MEAN_LAYERS).sqrt(),
                is_persistent: true,
            });
        }
    }
    deviations
}
