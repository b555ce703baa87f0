//! Cuts a randomly transformed patch from a training image.

use super::dataset::{TrainingImage, UNLABELLED};
use super::sampler::Location;
use crate::model::ChannelScaler;
use crate::tensor::Tensor;
use meltwatch_core::filter::mirror_index;
use ndarray::{Array2, Array3};
use rand::Rng;

/// The fraction of patches that are rotated by any angle and rescaled. The others keep their exact pixels.
const RESAMPLED_FRACTION: f64 = 0.5;
const MAX_LOG_SCALE: f32 = 0.4;
const MAX_LOG_ASPECT: f32 = 0.15;
const MAX_LOG_GAIN: f32 = 0.25;
/// In deviations of the channel.
const MAX_OFFSET: f32 = 0.15;

/// The peak of the random field, in deviations of the least variable channel.
const MAX_FIELD_AMPLITUDE: f32 = 0.3;
const FIELD_CELL_SIZES: std::ops::Range<f32> = 4.0..24.0;

/// Smooth noise, interpolated from a coarse grid. It varies the normal texture, which the network would
/// otherwise memorise from a few images.
struct RandomField {
    nodes: Array2<f32>,
    nodes_per_pixel: f32,
}

impl RandomField {
    fn random(patch_size: usize, rng: &mut impl Rng) -> Self {
        let (nodes_per_pixel, amplitude) =
            (rng.gen_range(FIELD_CELL_SIZES).recip(), rng.r#gen::<f32>() * MAX_FIELD_AMPLITUDE);
        let side = (patch_size as f32 * nodes_per_pixel) as usize + 2;
        Self {
            nodes: Array2::from_shape_simple_fn((side, side), || amplitude * rng.gen_range(-1.0..1.0)),
            nodes_per_pixel,
        }
    }

    #[inline]
    fn get(&self, row: usize, column: usize) -> f32 {
        let [(top, y), (left, x)] = [row, column].map(|pixel| {
            let position = pixel as f32 * self.nodes_per_pixel;
            (position as i32 as usize, position - position as i32 as f32)
        });
        let along_row = |row: usize| self.nodes[[row, left]] * (1.0 - x) + self.nodes[[row, left + 1]] * x;
        along_row(top) * (1.0 - y) + along_row(top + 1) * y
    }
}

/// A map from patch pixels to image coordinates, as (row, column), and a change of contrast.
pub(super) struct Augmentation {
    origin: [f32; 2],
    row_step: [f32; 2],
    column_step: [f32; 2],
    /// cos(2 angle): 1 for an upright patch and -1 after a quarter rotation. With several anomalous classes
    /// it is an input channel, so the network can separate classes that differ only in direction.
    orientation: f32,
    gain: f32,
    offset: f32,
    field: RandomField,
}

impl Augmentation {
    pub fn random(location: Location, patch_size: usize, rng: &mut impl Rng) -> Self {
        let is_resampled = rng.gen_bool(RESAMPLED_FRACTION);
        let ((sin, cos), [row_scale, column_scale]) = if is_resampled {
            let angle = rng.gen_range(0.0..std::f32::consts::TAU);
            let log_scale = rng.gen_range(-1.0..1.0) * MAX_LOG_SCALE;
            let log_aspect = rng.gen_range(-1.0..1.0) * MAX_LOG_ASPECT;
            (angle.sin_cos(), [log_scale + log_aspect, log_scale - log_aspect].map(f32::exp))
        } else {
            ([(0.0, 1.0), (1.0, 0.0), (0.0, -1.0), (-1.0, 0.0)][rng.gen_range(0..4)], [1.0; 2])
        };
        let column_scale = if rng.r#gen() { -column_scale } else { column_scale };
        let (row_step, column_step) =
            ([row_scale * cos, -row_scale * sin], [column_scale * sin, column_scale * cos]);
        // The location lies anywhere in the central part of the patch.
        let [row, column] =
            [(); 2].map(|()| rng.gen_range(patch_size / 5..patch_size - patch_size / 5) as f32);
        let centre = [location.row as f32, location.column as f32];
        Self {
            origin: [0, 1].map(|axis| centre[axis] - row * row_step[axis] - column * column_step[axis]),
            row_step,
            column_step,
            orientation: cos * cos - sin * sin,
            gain: (rng.gen_range(-1.0..1.0) * MAX_LOG_GAIN).exp(),
            offset: rng.gen_range(-MAX_OFFSET..MAX_OFFSET),
            field: RandomField::random(patch_size, rng),
        }
    }

    /// Fills `inputs` and `targets`, which is (row, column, class), by bilinear interpolation. The targets of
    /// a pixel sum to the fraction of it that is labelled.
    pub fn apply(
        &self,
        image: &TrainingImage,
        scalers: &[ChannelScaler],
        inputs: &mut Tensor,
        targets: &mut Array3<f32>,
    ) {
        let ((height, width), (rows, columns, class_count)) = (image.labels.dim(), targets.dim());
        // With one anomalous class, the orientation would only let the network overfit to the directions it saw.
        let orientation = if class_count > 2 { self.orientation } else { 1.0 };
        inputs.reshape(scalers.len() + 1, (rows, columns));
        targets.fill(0.0);
        let field_scale =
            scalers.iter().map(|scaler| scaler.inverse_deviation.recip()).fold(f32::MAX, f32::min);
        let neighbours = |position: f32, length: usize| {
            // Truncation with a correction: `floor` is a library call on baseline x86-64.
            let lower = position as isize - isize::from(position < (position as isize) as f32);
            let fraction = position - lower as f32;
            [(mirror_index(lower, length), 1.0 - fraction), (mirror_index(lower + 1, length), fraction)]
        };
        for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
            let [y, x] = [0, 1].map(|axis| {
                self.origin[axis] + row as f32 * self.row_step[axis] + column as f32 * self.column_step[axis]
            });
            let ([top, bottom], [left, right]) = (neighbours(y, height), neighbours(x, width));
            let corners = [(top, left), (top, right), (bottom, left), (bottom, right)]
                .map(|((y, y_weight), (x, x_weight))| (y, x, y_weight * x_weight));
            let corners = if corners[0].2 == 1.0 { &corners[..1] } else { &corners[..] };
            let noise = field_scale * self.field.get(row, column);
            for (channel, scaler) in scalers.iter().enumerate() {
                let value: f32 =
                    corners.iter().map(|&(y, x, weight)| weight * image.inputs[[channel, y, x]]).sum();
                inputs[(channel, row, column)] = scaler.apply(value + noise) * self.gain + self.offset;
            }
            inputs[(scalers.len(), row, column)] = orientation;
            for &(y, x, weight) in corners {
                let label = image.labels[[y, x]];
                if label != UNLABELLED {
                    targets[[row, column, usize::from(label)]] += weight;
                }
            }
        }
    }
}
