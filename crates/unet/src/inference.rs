//! Tiled inference. Each layer computes only the pixels that a requested output depends on.

use crate::UNet;
use crate::architecture::{Architecture, Operation};
use crate::tensor::Tensor;
use meltwatch_core::filter::mirror_index;
use meltwatch_core::{Error, Result};
use ndarray::{Array2, Array3, ArrayView2, ArrayView3, ArrayViewMut3, Axis, s};
use rayon::prelude::*;
use std::cell::Cell;

/// A tile of this side needs about 45 MB with the default widths.
const TILE_SIZE: usize = 400;

thread_local! {
    /// Reused across tiles and images: mapping new pages costs a third as much as the convolutions.
    static TENSORS: Cell<Vec<Tensor>> = Cell::default();
}

impl UNet {
    /// The probability of each class, as (class, row, column), for finite `inputs` of shape (channel, row,
    /// column). The image is mirrored at its borders. Pixels outside `mask` are skipped and are 0.
    pub fn probabilities(
        &self,
        inputs: ArrayView3<f32>,
        mask: Option<ArrayView2<bool>>,
    ) -> Result<Array3<f32>> {
        self.predict_tiled(inputs, mask, TILE_SIZE)
    }

    pub(crate) fn predict_tiled(
        &self,
        inputs: ArrayView3<f32>,
        mask: Option<ArrayView2<bool>>,
        tile_size: usize,
    ) -> Result<Array3<f32>> {
        let (channel_count, rows, columns) = inputs.dim();
        if channel_count != self.channel_count() {
            let expected = self.channel_count();
            return Err(Error::model_mismatch(format!(
                "the U-Net expects {expected} channel(s), got {channel_count}"
            )));
        }
        if let Some(dim) = mask.map(|mask| mask.dim()).filter(|&dim| dim != (rows, columns)) {
            return Err(Error::shape_mismatch(format!(
                "`mask` has shape {dim:?}, expected {:?}",
                (rows, columns)
            )));
        }
        ensure_finite(inputs)?;
        let mask =
            mask.map_or_else(|| Array2::from_elem((rows, columns), true).into(), ndarray::CowArray::from);
        let mut probabilities = Array3::zeros((self.class_count(), rows, columns));
        let Some([top, left, bottom, right]) = self.find_aligned_bounds(mask.view()) else {
            return Ok(probabilities);
        };

        let mut tiles = Vec::new();
        let mut bounded = probabilities.slice_mut(s![.., top..bottom, left..right]);
        let mut bands: Vec<_> = bounded.axis_chunks_iter_mut(Axis(1), tile_size).collect();
        for (row, band) in (top..).step_by(tile_size).zip(&mut bands) {
            let origins = (left..).step_by(tile_size).map(|column| (row, column));
            tiles.extend(origins.zip(band.axis_chunks_iter_mut(Axis(2), tile_size)));
        }
        tiles.into_par_iter().with_max_len(1).for_each(|((row, column), output)| {
            let (_, height, width) = output.dim();
            let mask = mask.slice(s![row..row + height, column..column + width]);
            if mask.iter().any(|&is_set| is_set) {
                self.predict_tile(inputs, (row, column), mask, output);
            }
        });
        Ok(probabilities)
    }

    /// The [top, left, bottom, right] of the set pixels, with the origin rounded down to the alignment.
    fn find_aligned_bounds(&self, mask: ArrayView2<bool>) -> Option<[usize; 4]> {
        let extent = |axis: usize| {
            let occupied = mask.fold_axis(Axis(1 - axis), false, |any, is_set| any | is_set).to_vec();
            let first = occupied.iter().position(|&is_set| is_set)?;
            Some((first - first % self.alignment(), occupied.iter().rposition(|&is_set| is_set)? + 1))
        };
        let ((top, bottom), (left, right)) = (extent(0)?, extent(1)?);
        Some([top, left, bottom, right])
    }

    fn predict_tile(
        &self,
        inputs: ArrayView3<f32>,
        origin: (usize, usize),
        mask: ArrayView2<bool>,
        mut output: ArrayViewMut3<f32>,
    ) {
        let (architecture, margin, (rows, columns)) = (&self.architecture, self.margin(), mask.dim());
        let window_dim = (
            (rows + 2 * margin).next_multiple_of(architecture.alignment()),
            (columns + 2 * margin).next_multiple_of(architecture.width_multiple()),
        );
        let mut output_mask = Array2::from_elem(window_dim, false);
        output_mask.slice_mut(s![margin..margin + rows, margin..margin + columns]).assign(&mask);
        let (masks, buffers) =
            (propagate_mask(architecture, output_mask), architecture.assign_shared_buffers());

        let mut tensors = TENSORS.take();
        tensors.resize_with(tensors.len().max(3 * architecture.level_count), Tensor::default);
        let window_origin = [origin.0, origin.1].map(|start| start as isize - margin as isize);
        self.load_window(inputs, window_origin, &masks[0], &mut tensors[buffers[0]]);
        architecture.forward(&self.packed_layers, Some(&masks), &buffers, &mut tensors);

        let (logits, mut probabilities) =
            (&tensors[buffers[buffers.len() - 1]], vec![0.0; self.class_count()]);
        for (row, mask) in mask.outer_iter().enumerate() {
            for (column, _) in mask.iter().enumerate().filter(|(_, is_set)| **is_set) {
                logits.softmax(row + margin, column + margin, &mut probabilities);
                for (class, &probability) in probabilities.iter().enumerate() {
                    output[[class, row, column]] = probability;
                }
            }
        }
        TENSORS.set(tensors);
    }

    fn load_window(
        &self,
        inputs: ArrayView3<f32>,
        [top, left]: [isize; 2],
        mask: &Array2<bool>,
        window: &mut Tensor,
    ) {
        let (channel_count, height, width) = inputs.dim();
        window.reshape(channel_count + 1, mask.dim());
        let source_columns: Vec<_> =
            (left..).take(mask.ncols()).map(|column| mirror_index(column, width)).collect();
        for (row, mask) in mask.outer_iter().enumerate() {
            let source = inputs.index_axis(Axis(1), mirror_index(top + row as isize, height));
            for (column, _) in mask.iter().enumerate().filter(|(_, is_set)| **is_set) {
                for (channel, scaler) in self.data.scalers.iter().enumerate() {
                    window[(channel, row, column)] = scaler.apply(source[[channel, source_columns[column]]]);
                }
                // The orientation channel of an unrotated image.
                window[(channel_count, row, column)] = 1.0;
            }
        }
    }
}

pub(crate) fn ensure_finite(inputs: ArrayView3<f32>) -> Result<()> {
    if !inputs.fold(true, |is_finite, value| is_finite & value.is_finite())
        && let Some((index, value)) = inputs.indexed_iter().find(|(_, value)| !value.is_finite())
    {
        return Err(Error::input(format!("`inputs` must be finite, got {value} at index {index:?}")));
    }
    Ok(())
}

/// For each node, the pixels that the pixels of `output_mask` depend on.
fn propagate_mask(architecture: &Architecture, output_mask: Array2<bool>) -> Vec<Array2<bool>> {
    let (nodes, (rows, columns)) = (&architecture.nodes, output_mask.dim());
    let empty_mask = |level: usize| Array2::from_elem((rows >> level, columns >> level), false);
    let mut masks: Vec<_> = nodes[..nodes.len() - 1].iter().map(|node| empty_mask(node.level)).collect();
    masks.push(output_mask);
    let quadrants = || [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(row, column)| s![row..;2, column..;2]);
    for (index, node) in nodes.iter().enumerate().skip(1).rev() {
        let (earlier, later) = masks.split_at_mut(index);
        let (mask, input_mask) = (&later[0], &mut earlier[index - 1]);
        match node.operation {
            Operation::Convolution { .. } => dilate_into(mask, input_mask),
            Operation::MaxPool => {
                for quadrant in quadrants() {
                    input_mask.slice_mut(quadrant).zip_mut_with(mask, |input, output| *input |= output);
                }
            }
            Operation::UpsampleAdd { skip } => {
                quadrants().into_iter().for_each(|quadrant| *input_mask |= &mask.slice(quadrant));
                earlier[skip].assign(mask);
            }
            Operation::Input => {}
        }
    }
    masks
}

/// A 3 x 3 dilation on the flat array. Wrapping from one row to the next only adds pixels to compute.
fn dilate_into(mask: &Array2<bool>, dilated: &mut Array2<bool>) {
    let columns = mask.ncols();
    let (Some(mask), Some(dilated)) = (mask.as_slice(), dilated.as_slice_mut()) else { return };
    let spread = |source: &[bool], step: usize, target: &mut [bool]| {
        target.copy_from_slice(source);
        target[step..].iter_mut().zip(source).for_each(|(target, source)| *target |= source);
        target.iter_mut().zip(&source[step..]).for_each(|(target, source)| *target |= source);
    };
    let mut horizontal = vec![false; mask.len()];
    spread(mask, 1, &mut horizontal);
    spread(&horizontal, columns, dilated);
}
