//! The trained network and its serialised form.

use crate::UNetParams;
use crate::architecture::Architecture;
use crate::kernels::convolution::{PackedWeights, TAPS};
use crate::network::Convolution;
use meltwatch_core::{Error, Result};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Standardised inputs are limited to this many deviations, so that one extreme pixel has bounded influence.
const MAX_STANDARD_SCORE: f32 = 30.0;

/// Standardises one input channel.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChannelScaler {
    pub mean: f32,
    pub inverse_deviation: f32,
}

impl ChannelScaler {
    #[inline(always)]
    pub fn apply(self, value: f32) -> f32 {
        ((value - self.mean) * self.inverse_deviation).clamp(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct UNetData {
    pub widths: Vec<usize>,
    pub class_count: usize,
    pub scalers: Vec<ChannelScaler>,
    pub layers: Vec<Convolution>,
    pub step_count: usize,
}

/// A trained U-Net. It maps an image of one or more channels to a probability for each class and pixel.
/// Class 0 is normal. Clones share the weights.
#[derive(Clone, Deserialize)]
#[serde(try_from = "UNetData")]
pub struct UNet {
    pub(crate) data: Arc<UNetData>,
    pub(crate) architecture: Architecture,
    pub(crate) packed_layers: Arc<[PackedWeights]>,
}

impl UNet {
    /// The default parameters.
    pub fn params() -> UNetParams {
        UNetParams::default()
    }

    /// The number of channels of an input image.
    pub fn channel_count(&self) -> usize {
        self.data.scalers.len()
    }

    /// The number of classes, including class 0.
    pub fn class_count(&self) -> usize {
        self.data.class_count
    }

    /// The number of feature channels at each level, from the finest.
    pub fn widths(&self) -> &[usize] {
        &self.data.widths
    }

    /// The number of training steps that produced these weights.
    pub fn step_count(&self) -> usize {
        self.data.step_count
    }

    /// The distance in pixels beyond which an input does not affect an output.
    pub fn margin(&self) -> usize {
        self.architecture.margin()
    }

    /// A crop whose origin is a multiple of this gives the same probabilities as the full image, for the
    /// pixels that are at least [`margin`](Self::margin) from its cut edges.
    pub fn alignment(&self) -> usize {
        self.architecture.alignment()
    }
}

impl TryFrom<UNetData> for UNet {
    type Error = Error;

    fn try_from(data: UNetData) -> Result<Self> {
        let architecture = Architecture::new(data.scalers.len(), &data.widths, data.class_count)?;
        let expected =
            architecture.layer_shapes.iter().map(|&(inputs, outputs)| (inputs * outputs * TAPS, outputs));
        if !data.layers.iter().map(|layer| (layer.weights.len(), layer.biases.len())).eq(expected) {
            return Err(Error::corrupt_data(format!(
                "the U-Net's layers do not match widths {:?}",
                data.widths
            )));
        }
        let scales = data.scalers.iter().flat_map(|scaler| [&scaler.mean, &scaler.inverse_deviation]);
        let parameters = data.layers.iter().flat_map(|layer| layer.weights.iter().chain(&layer.biases));
        if !parameters.chain(scales).all(|value| value.is_finite()) {
            return Err(Error::corrupt_data("the U-Net has a non-finite parameter"));
        }
        let packed_layers = data.layers.iter().map(Convolution::pack).collect();
        Ok(Self { data: Arc::new(data), architecture, packed_layers })
    }
}

impl Serialize for UNet {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.data.as_ref().serialize(serializer)
    }
}

impl std::fmt::Debug for UNet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("UNet")
            .field("channel_count", &self.channel_count())
            .field("class_count", &self.class_count())
            .field("widths", &self.widths())
            .finish_non_exhaustive()
    }
}
