use crate::inference::ensure_finite;
use crate::model::ChannelScaler;
use meltwatch_core::{Error, Result};
use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};

pub(crate) const UNLABELLED: u8 = 255;

/// An image and the class of each of its pixels. Images of one set may differ in size.
#[derive(Clone, Debug, PartialEq)]
pub struct TrainingImage {
    pub(crate) inputs: Array3<f32>,
    pub(crate) labels: Array2<u8>,
}

impl TrainingImage {
    /// `inputs` is (channel, row, column) and finite. In `labels`, 0 is normal and 255 is unlabelled.
    pub fn new(inputs: Array3<f32>, labels: Array2<u8>) -> Result<Self> {
        let (_, rows, columns) = inputs.dim();
        if labels.dim() != (rows, columns) {
            let (actual, expected) = (labels.dim(), (rows, columns));
            return Err(Error::shape_mismatch(format!(
                "`labels` has shape {actual:?}, expected {expected:?}"
            )));
        }
        if inputs.is_empty() {
            return Err(Error::input(format!("`inputs` is empty: its shape is {:?}", inputs.dim())));
        }
        ensure_finite(inputs.view())?;
        Ok(Self { inputs, labels })
    }

    /// The channels, as (channel, row, column).
    pub fn inputs(&self) -> ArrayView3<'_, f32> {
        self.inputs.view()
    }

    /// The class of each pixel.
    pub fn labels(&self) -> ArrayView2<'_, u8> {
        self.labels.view()
    }

    pub(crate) fn channel_count(&self) -> usize {
        self.inputs.len_of(Axis(0))
    }
}

/// The mean and deviation of one channel over the labelled pixels.
pub(super) fn fit_scaler(images: &[TrainingImage], channel: usize) -> ChannelScaler {
    let average = |term: &dyn Fn(f64) -> f64| {
        let (mut sum, mut count) = (0.0, 0.0);
        for image in images {
            // A stride of 3 leaves enough pixels, and is faster.
            let pixels = image.inputs.index_axis(Axis(0), channel).into_iter().zip(&image.labels).step_by(3);
            for (&value, _) in pixels.filter(|(_, label)| **label != UNLABELLED) {
                (sum, count) = (sum + term(value.into()), count + 1.0);
            }
        }
        sum / f64::max(count, 1.0)
    };
    let mean = average(&|value| value);
    let inverse_deviation = average(&|value| (value - mean).powi(2)).sqrt().recip() as f32;
    ChannelScaler {
        mean: mean as f32,
        inverse_deviation: if inverse_deviation.is_normal() { inverse_deviation } else { 1.0 },
    }
}
