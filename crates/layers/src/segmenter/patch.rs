//! Divides a layer into patches, so that each is processed while its features are in the cache.

use super::ImageModel;
use super::prepare::PreparedLayer;
use meltwatch_core::{Result, check};
use meltwatch_features::{Bank, Feature, FeatureExtractor, Normalisation, Tile, TileFeatures};
use meltwatch_regions::runs::in_rows;
use meltwatch_regions::{Region, Run};
use ndarray::{Array2, Array3, ArrayView2, Axis, s};
use rayon::prelude::*;

const MAX_SMOOTHING_SIGMA: f32 = 2.0;
const MAX_SMOOTHING_RADIUS: usize = 4;
/// Large, so that the model's margin is a small overhead.
const IMAGE_MODEL_CELL_SIZE: usize = 384;

/// The geometry of patches.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    /// The side of the grid cells that partition the region of interest.
    pub cell_size: usize,
    /// How far the classified pixels extend beyond a cell.
    pub smoothing_radius: usize,
    /// How far the features extend beyond the classified pixels.
    pub model_margin: usize,
    pub alignment: usize,
}

impl Tiling {
    pub fn for_classifier(smoothing_radius: usize) -> Self {
        Self {
            cell_size: Tile::SIDE - 2 * MAX_SMOOTHING_RADIUS,
            smoothing_radius,
            model_margin: 0,
            alignment: 1,
        }
    }

    pub fn for_image_model(model: &dyn ImageModel, smoothing_radius: usize) -> Self {
        let (model_margin, alignment) = (model.margin(), model.alignment());
        Self { cell_size: IMAGE_MODEL_CELL_SIZE, smoothing_radius, model_margin, alignment }
    }
}

/// The part of the region of interest in one grid cell, with its features.
pub(super) struct Patch<'a> {
    /// The index of the cell.
    pub index: usize,
    /// The pixels of the region of interest in the cell.
    pub core: &'a [Run],
    /// `core`, and the pixels of the region of interest that smoothing it reads.
    pub context: &'a [Run],
    /// The area that `features` cover.
    pub tile: &'a Tile,
    pub features: TileFeatures<'a>,
}

impl PreparedLayer<'_> {
    /// Runs `process` on each patch, in parallel, and returns the results in raster order.
    pub fn map_patches<T: Send>(
        &self,
        tiling: Tiling,
        process: impl Fn(&Patch) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let dim = self.extractor.dim();
        let process_cell = |(index, cell): (usize, &Tile)| {
            let core = Some(clip_runs(&self.roi, cell)).filter(|core| !core.is_empty())?;
            let classified = bounding_tile(&core).expanded(tiling.smoothing_radius, dim);
            let context = clip_runs(&self.roi, &classified);
            let mut tile = classified.expanded(tiling.model_margin, dim);
            tile.rows.start -= tile.rows.start % tiling.alignment;
            tile.columns.start -= tile.columns.start % tiling.alignment;
            Some(self.extractor.with_tile(&tile, |features| {
                process(&Patch { index, core: &core, context: &context, tile: &tile, features })
            }))
        };
        let cells = bounding_tile(&self.roi).split(tiling.cell_size);
        cells.par_iter().with_max_len(1).enumerate().filter_map(process_cell).collect()
    }
}

fn bounding_tile(runs: &[Run]) -> Tile {
    let bounds = Region::new(runs).bounding_box();
    Tile { rows: bounds.rows, columns: bounds.columns }
}

/// The pixels of `runs` in `tile`. Each row is bisected, so the time does not grow with the layer's width.
fn clip_runs(runs: &[Run], tile: &Tile) -> Vec<Run> {
    let (start, end) = (tile.columns.start as u32, tile.columns.end as u32);
    let (mut remaining, mut clipped) = (in_rows(runs, tile.rows.clone()), Vec::new());
    for row in tile.rows.start as u32..tile.rows.end as u32 {
        remaining = &remaining[remaining.partition_point(|run| (run.row, run.end) <= (row, start))..];
        let overlapping = remaining.iter().take_while(|run| run.row == row && run.start < end);
        clipped.extend(overlapping.map(|run| Run {
            row,
            start: run.start.max(start),
            end: run.end.min(end),
        }));
    }
    clipped
}

impl Patch<'_> {
    /// Converts a pixel of the layer to a pixel of the tile.
    #[inline]
    pub fn to_local(&self, (row, column): (usize, usize)) -> (usize, usize) {
        (row - self.tile.rows.start, column - self.tile.columns.start)
    }

    /// The values of `run` in a plane that covers the tile.
    #[inline]
    pub fn run_values<'p>(&self, plane: ArrayView2<'p, f32>, run: Run) -> &'p [f32] {
        let (row, column) = self.to_local((run.row as usize, run.start as usize));
        let line = plane.index_axis_move(Axis(0), row).to_slice().expect("a plane's rows are contiguous");
        &line[column..][..run.length()]
    }

    /// Copies the values of `runs` in `plane` to the start of `output`.
    #[inline]
    pub fn gather(&self, plane: ArrayView2<f32>, runs: &[Run], mut output: &mut [f32]) {
        for &run in runs {
            let values = output.split_off_mut(..run.length()).expect("the output covers the runs");
            values.copy_from_slice(self.run_values(plane, run));
        }
    }

    /// The pixels of `runs`, as a mask of the tile.
    pub fn to_mask(&self, runs: &[Run]) -> Array2<bool> {
        let mut mask = Array2::from_elem(self.tile.dim(), false);
        for run in runs {
            let (row, column) = self.to_local((run.row as usize, run.start as usize));
            mask.slice_mut(s![row, column..column + run.length()]).fill(true);
        }
        mask
    }

    /// The features, as (feature, row, column).
    pub fn stack_features(&self, feature_count: usize) -> Array3<f32> {
        let (rows, columns) = self.tile.dim();
        let mut stack = Array3::zeros((feature_count, rows, columns));
        stack
            .outer_iter_mut()
            .enumerate()
            .for_each(|(feature, mut plane)| plane.assign(&self.features.get(feature)));
        stack
    }
}

/// A Gaussian blur of the probabilities, which smooths outlines and removes isolated pixels.
#[derive(Clone, Debug)]
pub(super) struct Smoothing {
    pub radius: usize,
    bank: Bank,
}

impl Smoothing {
    pub fn new(sigma: f32) -> Result<Self> {
        check::ensure_in_range("smoothing", sigma, 0.0..=MAX_SMOOTHING_SIGMA)?;
        let radius = (2.0 * sigma).round() as usize;
        let blur = Feature::pixel().gaussian_within(sigma.max(0.1), radius);
        Ok(Self { radius, bank: Bank::new(Normalisation::None, [blur])? })
    }

    pub fn apply(&self, plane: ArrayView2<f32>) -> Result<Array2<f32>> {
        if self.radius == 0 {
            return Ok(plane.to_owned());
        }
        let tile = Tile { rows: 0..plane.nrows(), columns: 0..plane.ncols() };
        FeatureExtractor::new(&self.bank, vec![plane.to_owned()], None)?
            .with_tile(&tile, |blurred| Ok(blurred.get(0).to_owned()))
    }
}
