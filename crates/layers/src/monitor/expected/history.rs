//! What each cell has shown in earlier layers, and the regression that predicts the next layer from it.

use crate::linear::solve_positive_definite;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

/// The number of layers that a cell remembers: enough for several near repeats of each scan direction.
const DEPTH: usize = 48;
/// A stored residual is in units of 1 / this, in log signal.
const QUANTISATION: f32 = 128.0;
/// The regression uses at most this many of the most similar layers, and one for every so many cells.
const MAX_REGRESSORS: usize = 16;
const CELLS_PER_REGRESSOR: usize = 30;
/// The regression is fitted on about this many cells.
const SAMPLE_COUNT: usize = 600;
/// The ridge penalty, as a fraction of a regressor's mean square.
const RIDGE: f64 = 0.1;

/// The state of one cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct CellState {
    /// A ring buffer of its log signal less what geometry explains, in chunks that serde supports.
    residuals: [[i8; 16]; DEPTH / 16],
    /// The running mean of those residuals.
    pub mean: f32,
    /// The running variance of its fine response, relative to its part's; 0 before the first.
    pub fine_variance: f32,
    /// The running variance of its coarse response; 0 before the first.
    pub coarse_variance: f32,
    /// 1 more than the index of the last layer in which it was solid.
    next_index: u32,
    /// The number of consecutive layers in which it was solid and not thin, saturating.
    pub age: u8,
    /// The number of layers in which it was searched, saturating.
    pub observation_count: u8,
    /// The number of layers for which it is left out of the regression, because it was flagged.
    pub exclusion_layers: u8,
    /// Its signed score in the previous layer, in eighths.
    pub score: i8,
    /// The sign of the persistent deviation that covers it, or 0.
    pub persistent_sign: i8,
}

impl CellState {
    /// Stores the residual of layer `index`.
    pub fn record(&mut self, index: u32, residual: f32) {
        let quantised = residual * QUANTISATION + 0.5f32.copysign(residual);
        self.residuals.as_flattened_mut()[index as usize % DEPTH] = quantised as i8;
        self.next_index = index + 1;
    }

    /// The expected residual.
    pub fn predict(&self, weights: &Regression) -> f32 {
        let terms = self.residuals.as_flattened().iter().zip(&weights.0);
        let sum = terms.fold(0i32, |sum, (&residual, &weight)| {
            sum.wrapping_add(i32::from(residual).wrapping_mul(weight.into()))
        });
        sum as f32 / (QUANTISATION * Regression::SCALE)
    }
}

/// The state of every cell that has been solid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct History {
    /// For each cell, 1 more than its index in `states`, or 0.
    slots: Array2<u32>,
    states: Vec<CellState>,
    /// The index of the next layer.
    pub layer_index: u32,
}

impl History {
    pub fn ensure_shape(&mut self, dim: (usize, usize)) {
        if self.slots.dim() != dim {
            *self = Self { slots: Array2::zeros(dim), ..Self::default() };
        }
    }

    /// The state of `cell`, with zero residuals for the layers in which it was not solid.
    pub fn load(&self, cell: (usize, usize)) -> CellState {
        let slot = (self.slots[cell] as usize).checked_sub(1);
        let Some(mut state) = slot.and_then(|slot| self.states.get(slot).copied()) else {
            return CellState::default();
        };
        if state.next_index != self.layer_index {
            (state.next_index..self.layer_index).take(DEPTH).for_each(|index| state.record(index, 0.0));
            (state.age, state.score, state.persistent_sign, state.mean) = (0, 0, 0, 0.0);
        }
        state
    }

    pub fn store(&mut self, cell: (usize, usize), state: CellState) {
        match (self.slots[cell] as usize).checked_sub(1).and_then(|slot| self.states.get_mut(slot)) {
            Some(stored) => *stored = state,
            None => {
                self.states.push(state);
                self.slots[cell] = self.states.len() as u32;
            }
        }
    }
}

/// The weight of each remembered layer in the expected image, in fixed point.
pub(super) struct Regression([i16; DEPTH]);

impl Regression {
    const SCALE: f32 = 4096.0;

    /// A ridge regression of `count` observed residuals on the most similar earlier layers, which are those with
    /// a similar scan direction. The previous layer is left out, so that it cannot explain a flaw's second layer.
    pub fn fit<'a>(count: usize, layer_index: u32, get: impl Fn(usize) -> (&'a CellState, f32)) -> Self {
        let mut weights = [0; DEPTH];
        let mut layers: Vec<_> = (layer_index.saturating_sub(DEPTH as u32)..layer_index.saturating_sub(1))
            .map(|index| index as usize % DEPTH)
            .collect();
        if layers.is_empty() || count == 0 {
            return Self(weights);
        }
        let sample_count = count.min(SAMPLE_COUNT);
        let samples: Vec<_> = (0..sample_count).map(|index| get(index * count / sample_count)).collect();
        let mut distances = [0f32; DEPTH];
        for (state, observed) in &samples {
            for (distance, &residual) in distances.iter_mut().zip(state.residuals.as_flattened()) {
                *distance += (f32::from(residual) - observed * QUANTISATION).powi(2);
            }
        }
        layers.sort_by(|&a, &b| distances[a].total_cmp(&distances[b]));
        layers.truncate((count / CELLS_PER_REGRESSOR).clamp(2, MAX_REGRESSORS));

        // Row i holds the products of regressor i with each regressor; the last row, of the observations.
        let mut products = [[0f32; MAX_REGRESSORS]; MAX_REGRESSORS + 1];
        for (state, observed) in &samples {
            let mut terms = [0f32; MAX_REGRESSORS];
            let residuals = state.residuals.as_flattened();
            terms.iter_mut().zip(&layers).for_each(|(term, &layer)| *term = residuals[layer].into());
            for (row, factor) in products.iter_mut().zip(terms.into_iter().chain([observed * QUANTISATION])) {
                row.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
            }
        }
        let size = layers.len();
        let mut normal = Array2::from_shape_fn((size, size), |(i, j)| f64::from(products[i][j]));
        let penalty = RIDGE * normal.diag().sum() / size as f64 + sample_count as f64;
        normal.diag_mut().iter_mut().for_each(|value| *value += penalty);
        let right = products[MAX_REGRESSORS][..size].iter().map(|&sum| sum.into()).collect();
        for (layer, weight) in
            layers.into_iter().zip(solve_positive_definite(normal, right).unwrap_or_default())
        {
            weights[layer] = (weight as f32 * Self::SCALE).round() as i16;
        }
        Self(weights)
    }
}
