//! Scores the deviation from the expected image against each location's usual variation.
//!
//! The deviation is band-passed at a fine and a coarse scale. The variance of a fine response is that of its
//! part in this layer, times the running variance of its cell relative to the part's.

use super::window::{Cell, MaskedFilter, Window};
use crate::monitor::cells::CellKind;
use meltwatch_core::filter::reduce_blocks;
use meltwatch_core::statistics::{MAD_TO_DEVIATION, median};
use ndarray::{Array2, Zip};

/// The sigmas, in cells, of the fine scale, of a cell's neighbourhood, and of the background.
const FINE_SIGMA: f32 = 1.0;
const NEIGHBOURHOOD_SIGMA: f32 = 1.75;
const BACKGROUND_SIGMA: f32 = 5.0;
/// The coarse scale is the fine one on blocks of this many cells.
const BLOCK_SIDE: usize = 4;
/// A cell pulls the background by no more than this, in log signal, so that a flaw casts no ring.
const BACKGROUND_CLIP: f32 = 0.08;
/// A response raises a variance as if it were at most this many deviations.
const MAX_DEVIATIONS: f32 = 3.5;
/// The weight of the newest layer in a running variance, once there are enough layers.
const LEARNING_RATE: f32 = 0.04;
/// The initial variance counts as this many layers.
const PRIOR_LAYERS: f32 = 4.0;

/// No location is taken to be steadier than this fraction of its part's variance.
const MIN_RELATIVE_VARIANCE: f32 = 0.5;
/// Wide, smooth variation is common in sound parts, so the coarse scale has a higher floor.
const COARSE_FLOOR_GAIN: f32 = 2.0;
/// The fine deviation adds at most this multiple of the floor to the coarse one.
const MAX_TEXTURE_GAIN: f32 = 1.5;

/// How far one cell is from its expected value.
#[derive(Clone, Copy)]
pub(super) struct CellScore {
    /// The signed response at each [`Scale`], in standard deviations.
    pub responses: [f32; 2],
    /// Those standard deviations, in log signal.
    pub deviations: [f32; 2],
}

/// The filters of one window.
pub(super) struct Filters {
    pub weights: Array2<f32>,
    pub adjacent: MaskedFilter,
    pub wide: MaskedFilter,
    fine: MaskedFilter,
    background: MaskedFilter,
    block_weights: Array2<f32>,
    block_smoothing: MaskedFilter,
    block_background: MaskedFilter,
}

impl Filters {
    pub fn new(window: &Window) -> Self {
        let weights = window.scatter(|_| 1.0);
        let block_weights = average_blocks(&weights);
        Self {
            adjacent: MaskedFilter::mean(&weights),
            wide: MaskedFilter::gaussian(&weights, NEIGHBOURHOOD_SIGMA),
            fine: MaskedFilter::gaussian(&weights, FINE_SIGMA),
            background: MaskedFilter::gaussian(&weights, BACKGROUND_SIGMA),
            block_smoothing: MaskedFilter::gaussian(&block_weights, 0.7),
            block_background: MaskedFilter::gaussian(&block_weights, BACKGROUND_SIGMA),
            block_weights,
            weights,
        }
    }
}

/// Block means, with an empty border.
fn average_blocks(plane: &Array2<f32>) -> Array2<f32> {
    let mean = |sums: &[f32], _| sums.iter().sum::<f32>() / (BLOCK_SIDE * BLOCK_SIDE) as f32;
    let blocks = reduce_blocks(plane.view(), (BLOCK_SIDE, BLOCK_SIDE), |sum: f32, value| sum + value, mean);
    let mut padded = Array2::zeros((blocks.nrows() + 2, blocks.ncols() + 2));
    padded.slice_mut(ndarray::s![1..=blocks.nrows(), 1..=blocks.ncols()]).assign(&blocks);
    padded
}

fn to_block((row, column): (usize, usize)) -> (usize, usize) {
    (row / BLOCK_SIDE + 1, column / BLOCK_SIDE + 1)
}

fn estimate_background(filter: &MaskedFilter, weighted: &Array2<f32>, weights: &Array2<f32>) -> Array2<f32> {
    let mut clipped = filter.apply(weighted);
    Zip::from(&mut clipped).and(weighted).and(weights).for_each(|mean, &value, &weight| {
        let limit = BACKGROUND_CLIP * weight;
        *mean = *mean * weight + (value - *mean * weight).max(-limit).min(limit);
    });
    filter.apply(&clipped)
}

/// Which background a deviation is measured from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scale {
    Fine,
    Coarse,
}

/// A deviation plane, band-passed.
pub(super) struct Responses<'a> {
    filters: &'a Filters,
    smoothed: Array2<f32>,
    background: Array2<f32>,
    block_smoothed: Array2<f32>,
    block_background: Array2<f32>,
    /// The robust deviation of the fine response, for bulk and for thin cells.
    deviations: [f32; 2],
    coarse_deviation: f32,
}

impl<'a> Responses<'a> {
    /// `deviation` is 0 where the weights are.
    pub fn new(window: &Window, filters: &'a Filters, deviation: &Array2<f32>) -> Self {
        let blocks = average_blocks(deviation);
        let mut this = Self {
            filters,
            smoothed: filters.fine.apply(deviation),
            background: estimate_background(&filters.background, deviation, &filters.weights),
            block_smoothed: filters.block_smoothing.apply(&blocks),
            block_background: estimate_background(&filters.block_background, &blocks, &filters.block_weights),
            deviations: Default::default(),
            coarse_deviation: 0.0,
        };
        let sampled = || window.cells.iter().step_by((window.cells.len() / 500) | 1);
        let estimate = |is_thin: bool, response: &dyn Fn(&Cell) -> f32| {
            let cells = sampled().filter(|cell| (cell.kind == CellKind::Thin) == is_thin);
            let mut sizes: Vec<_> = cells.map(|cell| response(cell).abs()).collect();
            MAD_TO_DEVIATION * median(&mut sizes).unwrap_or(0.0) + 0.003
        };
        let [bulk, thin] =
            [false, true].map(|is_thin| estimate(is_thin, &|cell| this.contrast(Scale::Fine, cell.position)));
        this.coarse_deviation = estimate(false, &|cell| this.coarse_response(cell));
        this.deviations = [bulk, thin.max(bulk)];
        this
    }

    fn coarse_response(&self, cell: &Cell) -> f32 {
        self.block_smoothed[to_block(cell.position)] - self.block_background[to_block(cell.position)]
    }

    fn deviation(&self, cell: &Cell) -> f32 {
        self.deviations[usize::from(cell.kind == CellKind::Thin)]
    }

    fn standardise(&self, cell: &Cell) -> f32 {
        self.contrast(Scale::Fine, cell.position) / self.deviation(cell)
    }

    /// The background at `position`.
    fn background(&self, scale: Scale, position: (usize, usize)) -> f32 {
        match scale {
            Scale::Fine => self.background[position],
            Scale::Coarse => self.block_background[to_block(position)],
        }
    }

    /// The lightly smoothed deviation at `position`, less the background.
    pub fn contrast(&self, scale: Scale, position: (usize, usize)) -> f32 {
        self.smoothed[position] - self.background(scale, position)
    }

    /// The lightly smoothed deviation at `position`.
    pub fn smoothed(&self, position: (usize, usize)) -> f32 {
        self.smoothed[position]
    }

    /// The searched fraction of the 3 x 3 cells around `position`.
    pub fn support(&self, position: (usize, usize)) -> f32 {
        self.filters.adjacent.support[position]
    }

    /// The score of each searched cell. `floor` is the deviation that is allowed on top of all that is measured.
    /// Without `use_history`, every location has its part's variance.
    pub fn score(&self, window: &Window, floor: f32, use_history: bool) -> Vec<CellScore> {
        let get_variance = |cell: &Cell| {
            if use_history && cell.state.fine_variance > 0.0 { cell.state.fine_variance } else { 1.0 }
        };
        let location_variance = self.filters.wide.apply(&window.scatter(get_variance));
        let coarse_floor = COARSE_FLOOR_GAIN * floor;
        let score_cell = |cell: &Cell| {
            let fine =
                self.deviation(cell).powi(2) * location_variance[cell.position].max(MIN_RELATIVE_VARIANCE);
            // The rim of a wide flaw inflates its part's fine variance, so that counts only up to a limit.
            let texture = fine.min((MAX_TEXTURE_GAIN * floor).powi(2));
            let coarse = if use_history { cell.state.coarse_variance.max(texture) } else { texture };
            let deviations = [(fine + floor * floor).sqrt(), (coarse + coarse_floor * coarse_floor).sqrt()];
            let responses = [
                self.contrast(Scale::Fine, cell.position) / deviations[0],
                self.coarse_response(cell) / deviations[1],
            ];
            CellScore { responses, deviations }
        };
        window.cells.iter().map(score_cell).collect()
    }

    /// Adds this layer to the running variances of a cell that is not flagged.
    pub fn update_variances(&self, cell: &mut Cell) {
        let squares = [self.standardise(cell).powi(2), self.coarse_response(cell).powi(2)];
        let priors = [1.0, self.coarse_deviation.powi(2)];
        let rate = LEARNING_RATE.max(1.0 / (f32::from(cell.state.observation_count) + 1.0 + PRIOR_LAYERS));
        let variances = [&mut cell.state.fine_variance, &mut cell.state.coarse_variance];
        for ((variance, square), prior) in variances.into_iter().zip(squares).zip(priors) {
            let usual = if *variance > 0.0 { *variance } else { prior };
            *variance = (usual + rate * (square.min(MAX_DEVIATIONS.powi(2) * usual) - usual)).max(1e-5);
        }
    }
}
