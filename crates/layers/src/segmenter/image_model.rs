use meltwatch_core::Result;
use ndarray::{Array3, ArrayView2, ArrayView3};

/// A model that maps an image to class probabilities, such as a network in another runtime.
/// [`SegmenterParams::build`](super::SegmenterParams::build) makes a segmenter of one.
///
/// The segmenter normalises each layer and calls [`predict`](Self::predict) from several threads, on windows
/// of at most 400 pixels plus the margins. It skips windows that contain only powder bed.
pub trait ImageModel: Send + Sync {
    /// The number of input planes.
    fn input_count(&self) -> usize;

    /// The number of classes, including class 0, which is normal.
    fn class_count(&self) -> usize;

    /// The radius of the receptive field in pixels, up to 1,024. A window extends at least this far beyond
    /// its requested pixels, except at the border of the layer.
    fn margin(&self) -> usize;

    /// The origin of each window is a multiple of this, from 1 to 256: the total stride of the pooling layers.
    fn alignment(&self) -> usize {
        1
    }

    /// The probabilities, as (class, row, column), for a window of finite `inputs`, as (plane, row, column).
    /// Only the pixels of `mask` are read. A pixel with a NaN is unassessed.
    fn predict(&self, inputs: ArrayView3<f32>, mask: ArrayView2<bool>) -> Result<Array3<f32>>;

    /// The name in messages.
    fn name(&self) -> &str {
        std::any::type_name::<Self>()
    }
}

#[cfg(feature = "unet")]
impl ImageModel for meltwatch_unet::UNet {
    fn input_count(&self) -> usize {
        self.channel_count()
    }

    fn class_count(&self) -> usize {
        self.class_count()
    }

    fn margin(&self) -> usize {
        self.margin()
    }

    fn alignment(&self) -> usize {
        self.alignment()
    }

    fn predict(&self, inputs: ArrayView3<f32>, mask: ArrayView2<bool>) -> Result<Array3<f32>> {
        self.probabilities(inputs, Some(mask))
    }

    fn name(&self) -> &str {
        "U-Net"
    }
}
