//! One layer as a caller supplies it.

use meltwatch_core::{ImageMetadata, Pixel, PixelView, UnassessedReason};
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

/// A borrowed layer image with optional metadata. An `ArrayView2` converts to one.
#[derive(Clone, Debug)]
#[must_use]
pub struct LayerInput<'a> {
    pub(super) channels: Vec<PixelView<'a>>,
    pub(super) height: Option<f64>,
    pub(super) thickness: Option<f64>,
    pub(super) metadata: ImageMetadata,
    pub(super) nominal_mask: Option<ArrayView2<'a, u8>>,
    pub(super) failure: Option<LayerFailure>,
}

impl<'a> LayerInput<'a> {
    /// A layer with as many channels as the model, or one. Parts are measured in the first.
    pub fn from_channels(channels: impl IntoIterator<Item = PixelView<'a>>) -> Self {
        let (channels, metadata) = (channels.into_iter().collect(), ImageMetadata::default());
        Self { channels, height: None, thickness: None, metadata, nominal_mask: None, failure: None }
    }

    /// Stands for a layer that could not be read. It is not assessed.
    pub fn unreadable(message: impl ToString) -> Self {
        let failure = LayerFailure { reason: UnassessedReason::Unreadable, message: message.to_string() };
        Self { failure: Some(failure), ..Self::from_channels([]) }
    }

    /// The height of the layer's top above the build plate, in millimetres. Default: from its number.
    pub fn height(self, height: impl Into<Option<f64>>) -> Self {
        Self { height: height.into(), ..self }
    }

    /// The layer's thickness in millimetres. Default: the monitor's `layer_height`, or the step in height.
    pub fn thickness(self, thickness: impl Into<Option<f64>>) -> Self {
        Self { thickness: thickness.into(), ..self }
    }

    /// The sensor's white level, if it is known. Default: inferred from the pixels.
    pub fn metadata(self, metadata: ImageMetadata) -> Self {
        Self { metadata, ..self }
    }

    /// The cross-section that was to be exposed, in which any value but 0 is solid.
    pub fn nominal_mask(self, mask: impl Into<Option<ArrayView2<'a, u8>>>) -> Self {
        Self { nominal_mask: mask.into(), ..self }
    }
}

impl<'a> From<PixelView<'a>> for LayerInput<'a> {
    fn from(layer: PixelView<'a>) -> Self {
        Self::from_channels([layer])
    }
}

impl<'a, P: Pixel> From<ArrayView2<'a, P>> for LayerInput<'a> {
    fn from(layer: ArrayView2<'a, P>) -> Self {
        PixelView::from(layer).into()
    }
}

/// Why no pixel of a layer was assessed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LayerFailure {
    /// The category.
    pub reason: UnassessedReason,
    /// The cause, as a phrase.
    pub message: String,
}

impl LayerFailure {
    pub(super) fn new(reason: UnassessedReason, message: impl ToString) -> Self {
        Self { reason, message: message.to_string() }
    }
}
