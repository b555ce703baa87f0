use meltwatch_core::{Error, Image, Result};
use ndarray::Array2;
use std::borrow::Cow;

/// The label of a pixel that training ignores.
pub const UNLABELLED: u8 = 255;

/// A layer and the label of each pixel.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelledLayer {
    /// The layer's images, such as its integral and its maximum. Parts are found in the first.
    pub channels: Vec<Image>,
    /// 0 for normal, a class number from 1 up for an anomaly, or [`UNLABELLED`].
    pub labels: Array2<u8>,
}

impl LabelledLayer {
    /// A layer of one channel.
    pub fn new(image: impl Into<Image>, labels: Array2<u8>) -> Self {
        Self { channels: vec![image.into()], labels }
    }

    /// A layer of one channel that has no anomaly.
    pub fn from_clean_image(image: impl Into<Image>) -> Self {
        let image = image.into();
        Self { labels: Array2::zeros(image.dim()), channels: vec![image] }
    }

    /// Adds a channel.
    #[must_use]
    pub fn with_channel(mut self, image: impl Into<Image>) -> Self {
        self.channels.push(image.into());
        self
    }
}

/// A training set. It is read several times, a few layers at once, so it need not fit in memory.
/// Layers may differ in size and pixel type. A slice, array or `Vec` of [`LabelledLayer`] is one.
pub trait LabelledLayers: Sync {
    /// The number of layers.
    fn len(&self) -> usize;

    /// Whether there are no layers.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Reads one layer. Repeated reads must give the same data.
    fn read(&self, index: usize) -> Result<Cow<'_, LabelledLayer>>;

    /// The name of a layer in error messages.
    fn name(&self, index: usize) -> String {
        format!("layer {index}")
    }
}

impl<T: AsRef<[LabelledLayer]> + Sync + ?Sized> LabelledLayers for T {
    fn len(&self) -> usize {
        self.as_ref().len()
    }

    fn read(&self, index: usize) -> Result<Cow<'_, LabelledLayer>> {
        self.as_ref().get(index).map(Cow::Borrowed).ok_or_else(|| index_error(index))
    }
}

/// A subset of the layers of a training set, such as a fold.
pub struct Subset<'a, L: ?Sized> {
    layers: &'a L,
    indices: &'a [usize],
}

impl<'a, L: LabelledLayers + ?Sized> Subset<'a, L> {
    /// The layers at `indices`, in that order.
    pub fn new(layers: &'a L, indices: &'a [usize]) -> Self {
        Self { layers, indices }
    }
}

impl<L: LabelledLayers + ?Sized> LabelledLayers for Subset<'_, L> {
    fn len(&self) -> usize {
        self.indices.len()
    }

    fn read(&self, index: usize) -> Result<Cow<'_, LabelledLayer>> {
        self.layers.read(*self.indices.get(index).ok_or_else(|| index_error(index))?)
    }

    fn name(&self, index: usize) -> String {
        self.layers.name(self.indices.get(index).copied().unwrap_or(index))
    }
}

fn index_error(index: usize) -> Error {
    Error::input(format!("layer index {index} is out of range for the training set"))
}
