//! Corrects the small offset between nominal masks and their layer images.

use super::warp::{FitQuality, Warp, apply_matrix};
use super::{list_cell_sizes, reduce_image, reduce_values, select_samples};
use crate::outline::distance;
use meltwatch_core::{Calibration, Error, PixelView, Result};
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

/// The coarsest cell, in pixels. Offsets of up to about three cells are corrected.
const MAX_CELL_SIZE: usize = 8;
/// The fewest cells along an image's shorter side.
const MIN_CELL_COUNT: usize = 24;
/// A correction is applied only if this fraction of the masks' edges is then found.
const MIN_MATCHED_FRACTION: f64 = 0.6;
/// Masks move by whole pixels, so they stay unless some of their pixels are off by this much.
const MIN_CORRECTION: f64 = 0.75;

/// The result of [`align_masks`]. The default is the identity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MaskAlignment {
    /// The homography from image pixels to mask pixels, if a correction is needed.
    image_to_mask: Option<[[f64; 3]; 3]>,
    offset: [f64; 2],
    residual_pixels: Option<f64>,
}

impl MaskAlignment {
    /// Whether the masks stay as they are, because they fit already or fit nowhere.
    pub fn is_identity(&self) -> bool {
        self.image_to_mask.is_none()
    }

    /// The (x, y) in pixels by which the centre of a mask is moved.
    pub fn offset(&self) -> [f64; 2] {
        self.offset
    }

    /// The root mean square distance between nominal and observed edges; `None` if the masks fit nowhere.
    pub fn residual_pixels(&self) -> Option<f64> {
        self.residual_pixels
    }

    /// Moves `mask` onto its image, by nearest neighbour. The border is replicated.
    pub fn apply(&self, mask: ArrayView2<u8>) -> Array2<u8> {
        let Some(matrix) = &self.image_to_mask else { return mask.to_owned() };
        let (rows, columns) = mask.dim();
        Array2::from_shape_fn((rows, columns), |(row, column)| {
            let [x, y] = apply_matrix(matrix, [column as f64, row as f64]);
            mask[(((y + 0.5) as u32 as usize).min(rows - 1), ((x + 0.5) as u32 as usize).min(columns - 1))]
        })
    }
}

/// Finds the offset, of up to about 20 pixels, and the small rotation and scale that move nominal masks
/// (non-zero is solid) onto their images, in which parts are brighter than the bed. Up to 6 pairs are used.
pub fn align_masks(layers: &[(ArrayView2<u8>, PixelView)]) -> Result<MaskAlignment> {
    let shape = layers.first().map_or((0, 0), |(_, image)| image.dim());
    if let Some(other) =
        layers.iter().flat_map(|(mask, image)| [mask.dim(), image.dim()]).find(|&other| other != shape)
    {
        return Err(Error::shape_mismatch(format!(
            "nominal masks and layers have the shapes {shape:?} and {other:?}"
        )));
    }
    let coarsest = 1 << (shape.0.min(shape.1) / MIN_CELL_COUNT).clamp(1, MAX_CELL_SIZE).ilog2();
    let (mut warp, mut quality) = (Warp::identity(shape), FitQuality::default());
    for cell_size in list_cell_sizes(coarsest, shape) {
        let reduce = |&(mask, image): &(ArrayView2<u8>, PixelView)| {
            (reduce_values(mask, cell_size, |value| f32::from(value.min(1))), reduce_image(image, cell_size))
        };
        let (templates, images): (Vec<_>, Vec<_>) = select_samples(layers).map(reduce).unzip();
        quality = warp.refine(&templates, &images, cell_size);
    }
    if quality.matched_fraction() < MIN_MATCHED_FRACTION {
        return Ok(MaskAlignment::default());
    }

    let (matrix, residual_pixels) = (warp.to_matrix(), Some(quality.residual));
    let is_moved = |((row, column), &value): ((usize, usize), &u8)| {
        let pixel = [column as f64, row as f64];
        value > 0 && distance(apply_matrix(&matrix, pixel), pixel) >= MIN_CORRECTION
    };
    if !select_samples(layers).any(|(mask, _)| mask.indexed_iter().any(is_moved)) {
        return Ok(MaskAlignment { residual_pixels, ..MaskAlignment::default() });
    }
    let moved_centre = apply_matrix(&matrix, warp.centre());
    let offset = [0, 1].map(|axis| moved_centre[axis] - warp.centre()[axis]);
    let image_to_mask = Some(Calibration::from_homography(matrix)?.inverse_homography());
    Ok(MaskAlignment { image_to_mask, offset, residual_pixels })
}
