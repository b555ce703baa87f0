//! Chooses where the patches of a batch lie.

use super::dataset::{TrainingImage, UNLABELLED};
use meltwatch_core::{Error, Result};
use rand::Rng;
use rand::distributions::{Distribution, WeightedIndex};
use std::collections::VecDeque;

/// Patches are drawn by cells of this side, so a small anomaly is drawn more often than its area implies.
const CELL_SIZE: usize = 16;
const MAX_HARD_NEGATIVES: usize = 256;

/// The centre of a cell.
#[derive(Clone, Copy, Debug)]
pub(super) struct Location {
    pub image: u32,
    pub row: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stratum {
    /// A cell with an anomaly.
    Anomaly,
    /// Any cell with normal pixels.
    Normal,
    /// A normal cell near which the network recently gave false positives.
    HardNegative,
}

impl Stratum {
    /// The strata of consecutive patches.
    pub const CYCLE: [Self; 8] = [
        Self::Anomaly,
        Self::Normal,
        Self::Anomaly,
        Self::Normal,
        Self::Anomaly,
        Self::Normal,
        Self::Anomaly,
        Self::HardNegative,
    ];
}

pub(super) struct PatchSampler {
    /// For each class, the cells that contain it.
    cells: Vec<Vec<Location>>,
    /// Over the classes from 1. The weights are square roots of the cell counts, which favours rare classes.
    anomaly_classes: WeightedIndex<f64>,
    hard_negatives: VecDeque<Location>,
}

impl PatchSampler {
    pub fn new(images: &[TrainingImage]) -> Result<Self> {
        let mut cells = vec![Vec::new(); usize::from(UNLABELLED)];
        for (image, TrainingImage { labels, .. }) in (0..).zip(images) {
            for (cell_row, band) in labels.axis_chunks_iter(ndarray::Axis(0), CELL_SIZE).enumerate() {
                for (cell_column, cell) in band.axis_chunks_iter(ndarray::Axis(1), CELL_SIZE).enumerate() {
                    let row = (cell_row * CELL_SIZE + cell.nrows() / 2) as u32;
                    let column = (cell_column * CELL_SIZE + cell.ncols() / 2) as u32;
                    let mut is_present = [false; 256];
                    cell.for_each(|&label| is_present[usize::from(label)] = true);
                    for (cells, _) in cells.iter_mut().zip(is_present).filter(|(_, is_present)| *is_present) {
                        cells.push(Location { image, row, column });
                    }
                }
            }
        }
        while cells.pop_if(|cells| cells.is_empty()).is_some() {}
        let weights = cells.iter().skip(1).map(|cells| (cells.len() as f64).sqrt());
        match WeightedIndex::new(weights) {
            Ok(anomaly_classes) if !cells[0].is_empty() => {
                Ok(Self { cells, anomaly_classes, hard_negatives: VecDeque::new() })
            }
            _ => Err(Error::input("the training labels must contain class 0 and at least one other class")),
        }
    }

    /// The highest label plus one.
    pub fn class_count(&self) -> usize {
        self.cells.len()
    }

    pub fn draw(&self, stratum: Stratum, rng: &mut impl Rng) -> Location {
        if stratum == Stratum::HardNegative && !self.hard_negatives.is_empty() {
            return self.hard_negatives[rng.gen_range(0..self.hard_negatives.len())];
        }
        let class = if stratum == Stratum::Anomaly { 1 + self.anomaly_classes.sample(rng) } else { 0 };
        self.cells[class][rng.gen_range(0..self.cells[class].len())]
    }

    pub fn add_hard_negative(&mut self, location: Location) {
        self.hard_negatives.truncate(MAX_HARD_NEGATIVES - 1);
        self.hard_negatives.push_front(location);
    }
}
