//! What one layer shows by itself.

use super::cells::{CellMeans, InteriorCells};
use super::input::LayerFailure;
use super::inspector::{AnomalyClasses, SearchParams};
use crate::parts::{Part, quantile, sample};
use meltwatch_core::{PixelView, UnassessedReason};
use meltwatch_regions::runs::area;
use meltwatch_regions::{Region, Run};
use ndarray::Array3;
use std::sync::Arc;

const MAX_CROP_PIXELS: usize = 512 * 512;

/// A layer reduced to what a [`Monitor`](super::Monitor) needs.
#[derive(Clone, Debug, Default)]
pub struct LayerMeasurement {
    pub(super) dim: (usize, usize),
    pub(super) params: SearchParams,
    pub(super) classes: AnomalyClasses,
    pub(super) failure: Option<LayerFailure>,
    pub(super) has_dark_background: bool,
    /// Whether the pixels vary as a sensor's do, so that two equal images are a fault.
    pub(super) has_noise: bool,
    /// The sharpness of the parts' edges.
    pub(super) focus: Option<f32>,
    pub(super) islands: Vec<Island>,
    /// The pixels of all islands.
    pub(super) solid: Vec<Run>,
    pub(super) specks: Vec<Run>,
    pub(super) means: Arc<CellMeans>,
    pub(super) interior: InteriorCells,
    /// The differences from the nominal cross-section, if there is one.
    pub(super) nominal: Option<NominalDifferences>,
    /// The pixels of each class that a trained model flags.
    pub(super) model_runs: Option<Vec<(u8, Vec<Run>)>>,
    pub(super) probabilities: Option<Array3<f32>>,
    pub(super) unassessed: Vec<(UnassessedReason, Vec<Run>)>,
}

impl LayerMeasurement {
    /// The layer's (rows, columns); zeros if it was not read.
    pub fn dim(&self) -> (usize, usize) {
        self.dim
    }

    /// Whether the image is a photograph: larger than a crop of one part, and mostly one bright area that runs off it.
    pub(super) fn is_scene(&self) -> bool {
        let pixel_count = self.dim.0 * self.dim.1;
        let fills_view = |island: &Island| {
            2 * island.pixel_count > pixel_count && Region::new(&island.runs).touches_border(self.dim)
        };
        self.nominal.is_none() && pixel_count > MAX_CROP_PIXELS && self.islands.iter().any(fills_view)
    }

    /// The median signal of the islands.
    pub(super) fn median_signal(&self) -> Option<f32> {
        let exposed = self.islands.iter().filter(|island| !island.runs.is_empty());
        quantile(&mut exposed.map(|island| island.signal).collect::<Vec<_>>(), 0.5)
    }
}

/// Where a layer differs from its nominal cross-section.
#[derive(Clone, Debug, Default)]
pub(super) struct NominalDifferences {
    pub missing: Vec<Run>,
    pub extra: Vec<Run>,
}

/// One connected piece of a part or, with build files, all of a part's cross-section.
#[derive(Clone, Debug)]
pub(super) struct Island {
    /// Its solid pixels.
    pub runs: Vec<Run>,
    pub pixel_count: usize,
    /// The dark patches that it encloses or, with a nominal cross-section, its missing pixels.
    pub holes: Vec<Vec<Run>>,
    /// The index of its part in the build files.
    pub nominal_index: Option<usize>,
    pub level: f32,
    /// The level above the background.
    pub signal: f32,
    /// The 1st and 99th percentiles.
    pub range: (f32, f32),
    /// The robust standard deviation, as a fraction of the signal.
    pub spread: f32,
}

impl Island {
    pub fn measure(layer: PixelView, part: &Part, background: f32) -> Self {
        let mut values = sample(layer, &part.runs, (part.area() / 4).clamp(24, 400));
        let [low, lower, upper, high] = [0.01, 0.25, 0.75, 0.99]
            .map(|probability| quantile(&mut values, probability).unwrap_or(background));
        let signal = part.level - background;
        Self {
            runs: part.runs.clone(),
            pixel_count: area(&part.runs),
            holes: part.holes.clone(),
            nominal_index: None,
            level: part.level,
            signal,
            range: (low, high),
            spread: (upper - lower) / 1.349 / signal,
        }
    }
}
