//! Stacks the part's sections in the layer images into a volume.

use super::footprint::PartFootprint;
use super::frame::{LayerFrame, sample_indices};
use crate::LayerMask;
use meltwatch_core::filter::block_means;
use meltwatch_core::statistics::median;
use meltwatch_core::{Error, Frames, Image, Progress, Result, Run, with_pixels};
use meltwatch_geometry::{MaskAlignment, align_masks};
use meltwatch_layers::parts::Parts;
use meltwatch_regions::{Region, runs};
use meltwatch_registration::{Grid, Ot, Point, Solid, Volume};
use ndarray::{Array2, Array3, s};
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A larger outline is averaged down within each layer.
const MAX_CELL_COUNT: f64 = 20e6;
/// A section with less than this fraction of the part's typical signal is a halo, or the camera is dark.
const MIN_SIGNAL_FRACTION: f32 = 0.3;
/// Grey values are kept within this many pixels of a section, which covers the profile across its edge.
const EDGE_MARGIN: u32 = 6;

/// The shape of the part in the frame of the layers.
#[derive(Clone, Debug)]
pub(super) struct PartOutline {
    /// About 1 in the part and 0 around it.
    pub volume: Volume<Ot>,
    /// 1 in the part, otherwise 0.
    pub mask: Array3<u8>,
    /// Whether it is the design, and not what was exposed.
    pub is_nominal: bool,
}

impl PartOutline {
    pub fn to_solid(&self) -> Result<Solid<Ot>> {
        Solid::from_layer_masks(&self.volume, self.mask.view())
    }

    pub fn contains(&self, point: Point<Ot>) -> bool {
        self.volume.grid().cell_at(point).is_some_and(|[x, y, z]| self.mask[(z, y, x)] > 0)
    }
}

/// The side of a cell in pixels that keeps a volume of `cell_count` within the limit.
pub(super) fn compute_binning(cell_count: f64) -> usize {
    (cell_count / MAX_CELL_COUNT).sqrt().ceil().max(1.0) as usize
}

/// The uniform cell depth for the layers: that of the thinnest, but at least a quarter of the mean.
pub(super) fn compute_cell_depth(thicknesses: &[f64]) -> f64 {
    let height: f64 = thicknesses.iter().sum();
    height
        / (height / thicknesses.iter().copied().fold(f64::MAX, f64::min))
            .round()
            .min(4.0 * thicknesses.len() as f64)
}

pub(super) fn read_layer(layers: &dyn Frames, index: usize) -> Result<Image> {
    let (image, expected) = (layers.read(index)?, layers.info().dim);
    match image.dim() {
        actual if actual == expected => Ok(image),
        actual => Err(Error::shape_mismatch(format!(
            "layer image {index} has shape {actual:?}, expected {expected:?}"
        ))),
    }
}

/// One nominal mask for each layer image, aligned to the images.
pub(super) struct NominalMasks<'a> {
    masks: &'a dyn Frames,
    alignment: MaskAlignment,
}

impl<'a> NominalMasks<'a> {
    pub fn new(masks: &'a dyn Frames, layers: &dyn Frames) -> Result<Self> {
        let [actual, expected] = [masks, layers].map(|frames| (frames.info().len, frames.info().dim));
        if actual != expected {
            return Err(Error::shape_mismatch(format!(
                "`nominal_masks` has shape {actual:?}, but the layers have {expected:?}"
            )));
        }
        let read = |index| Some((Self::read_dense(masks, index).ok()?, read_layer(layers, index).ok()?));
        let samples: Vec<_> = sample_indices(expected.0, 5).filter_map(read).collect();
        let views: Vec<_> = samples.iter().map(|(mask, image)| (mask.view(), image.view())).collect();
        Ok(Self { masks, alignment: align_masks(&views)? })
    }

    fn read_dense(masks: &dyn Frames, index: usize) -> Result<Array2<u8>> {
        Ok(with_pixels!(read_layer(masks, index)?, |pixels| pixels
            .mapv(|value| u8::from(Into::<f32>::into(value) > 0.0))))
    }

    pub fn read(&self, index: usize) -> Result<Vec<Run>> {
        Ok(LayerMask::from_dense(self.alignment.apply(Self::read_dense(self.masks, index)?.view()).view())
            .anomalous)
    }
}

/// The part in one layer, within the footprint's window.
struct Section {
    /// The grey values, scaled so that the bed is 0 and the part is 1.
    values: Array2<f32>,
    mask: Array2<u8>,
}

/// The outline, and what reading the layer images revealed. Indices are those of the images.
pub(super) struct StackedLayers {
    pub outline: PartOutline,
    pub unreadable: Vec<(usize, Error)>,
    /// The images that show no part, although some below and above do.
    pub dark_indices: Vec<usize>,
}

pub(super) struct LayerStacker<'a> {
    pub layers: &'a dyn Frames,
    pub nominal: Option<&'a NominalMasks<'a>>,
    pub footprint: &'a PartFootprint,
    pub frame: &'a LayerFrame,
}

impl LayerStacker<'_> {
    /// A layer that is missing, unreadable or dark takes the section of the one below.
    pub fn run(&self, progress: &Progress) -> Result<StackedLayers> {
        let LayerFrame { pixel_size, ref thicknesses, ref stack_indices, .. } = *self.frame;
        let window = &self.footprint.window;
        let binning =
            compute_binning((window.rows.len() * window.columns.len()) as f64 * thicknesses.len() as f64);
        let done_count = AtomicUsize::new(0);
        let read = |index: usize| {
            progress.report(
                "reading layers",
                done_count.fetch_add(1, Ordering::Relaxed),
                stack_indices.len(),
            )?;
            Ok(self.read_section(index, binning))
        };
        let results: Vec<Result<Option<Section>>> =
            (0..stack_indices.len()).into_par_iter().map(read).collect::<Result<_>>()?;
        let is_exposed = |result: &Result<Option<Section>>| matches!(result, Ok(Some(_)));
        let (Some(first), Some(last)) =
            (results.iter().position(is_exposed), results.iter().rposition(is_exposed))
        else {
            return Err(Error::input("no part detected in the layers"));
        };
        let dark_indices = (first..last).filter(|&index| matches!(results[index], Ok(None))).collect();
        let (mut sections, mut unreadable) = (Vec::new(), Vec::new());
        for (index, result) in results.into_iter().enumerate() {
            match result {
                Ok(section) => sections.extend(section.map(|section| (stack_indices[index], section))),
                Err(error) => unreadable.push((index, error)),
            }
        }

        let depth = compute_cell_depth(thicknesses);
        let shape = [
            window.columns.len(),
            window.rows.len(),
            (thicknesses.iter().sum::<f64>() / depth).round() as usize,
        ];
        let origin = [
            window.columns.start as f64 * pixel_size,
            window.rows.start as f64 * pixel_size,
            0.5 * (depth - thicknesses[0]),
        ];
        let grid = Grid::new(shape, [pixel_size, pixel_size, depth])?
            .with_origin(Point::new(origin))
            .binned([binning, binning, 1]);
        let (mut values, mut mask) = (Array3::zeros(grid.dim()), Array3::zeros(grid.dim()));
        let (mut layer, mut top) = (0, thicknesses[0]);
        for (z, (mut values, mut mask)) in values.outer_iter_mut().zip(mask.outer_iter_mut()).enumerate() {
            while top < (z as f64 + 0.5) * depth {
                layer += 1;
                top += thicknesses[layer];
            }
            if (stack_indices[first]..=stack_indices[last]).contains(&layer) {
                let (_, section) = &sections[sections.partition_point(|(index, _)| *index <= layer) - 1];
                values.assign(&section.values);
                mask.assign(&section.mask);
            }
        }
        let outline = PartOutline {
            volume: Volume::from_grid(grid, values)?,
            mask,
            is_nominal: self.nominal.is_some(),
        };
        Ok(StackedLayers { outline, unreadable, dark_indices })
    }

    /// `None` if the layer does not show the part.
    fn read_section(&self, index: usize, binning: usize) -> Result<Option<Section>> {
        let PartFootprint { ref window, background_level, level, has_dark_background, .. } = *self.footprint;
        let crop = with_pixels!(read_layer(self.layers, index)?, |pixels| pixels
            .slice(s![window.rows.clone(), window.columns.clone()])
            .mapv(Into::<f32>::into));
        let (rows, columns) = (
            window.rows.start as u32..window.rows.end as u32,
            window.columns.start as u32..window.columns.end as u32,
        );
        let to_window = |runs: &[Run]| -> Vec<Run> {
            let clip = |column: u32| column.clamp(columns.start, columns.end) - columns.start;
            let runs = runs.iter().filter(|run| rows.contains(&run.row));
            runs.map(|run| Run { row: run.row - rows.start, start: clip(run.start), end: clip(run.end) })
                .filter(|run| run.start < run.end)
                .collect()
        };
        let min_level = background_level + MIN_SIGNAL_FRACTION * (level - background_level);
        let components = match self.nominal {
            Some(nominal) => runs::connected_components(to_window(&nominal.read(index)?), 1),
            None => {
                let parts = Parts::detect(crop.view());
                let is_exposed = |part: &&meltwatch_layers::parts::Part| {
                    part.level > min_level && (parts.has_dark_background() || !has_dark_background)
                };
                parts.parts().iter().filter(is_exposed).map(|part| part.runs.clone()).collect()
            }
        };
        let footprint = to_window(&self.footprint.runs);
        let solid = runs::union(
            components
                .into_iter()
                .filter(|component| !runs::intersection(component, &footprint).is_empty())
                .flatten(),
        );
        let stride = runs::area(&solid) / 1000 + 1;
        let Some(layer_level) = median(
            &mut Region::new(&solid).pixels().step_by(stride).map(|pixel| crop[pixel]).collect::<Vec<_>>(),
        ) else {
            return Ok(None);
        };
        let (mut values, mut mask) = (Array2::zeros(crop.dim()), Array2::zeros(crop.dim()));
        Region::new(&solid).fill_mask(mask.view_mut(), 1u8);
        if layer_level > min_level {
            for pixel in Region::new(&runs::dilate(&solid, EDGE_MARGIN)).pixels() {
                if let Some(value) = crop.get(pixel).filter(|value| value.is_finite()) {
                    values[pixel] = (value - background_level) / (layer_level - background_level);
                }
            }
        } else {
            values = mask.mapv(f32::from);
        }
        if binning > 1 {
            values = block_means(values.view(), (binning, binning));
            mask = block_means(mask.view(), (binning, binning)).mapv(|fraction| u8::from(fraction >= 0.5));
        }
        Ok(Some(Section { values, mask }))
    }
}
