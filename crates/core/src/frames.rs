use crate::{Image, Pixel, Result, Spacing, check};
use ndarray::{ArrayBase, Axis, Data, Ix3};

/// What is known about a sequence of images before any is read.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FramesInfo {
    /// The number of images.
    pub len: usize,
    /// Each image's (rows, columns).
    pub dim: (usize, usize),
    /// The bits that a value uses, counted from the lowest: 12 for a camera whose white is 4095, if its file says so.
    pub bit_depth: u8,
    /// The value at which the sensor saturates, if the source states it.
    pub white_level: Option<f32>,
    /// Frames a second, if the source states it.
    pub fps: Option<f64>,
    /// The size of a cell, if the source states it.
    pub spacing: Option<Spacing>,
}

impl FramesInfo {
    /// A sequence with no known rate or spacing.
    pub fn new(len: usize, dim: (usize, usize), bit_depth: u8) -> Self {
        Self { len, dim, bit_depth, white_level: None, fps: None, spacing: None }
    }
}

/// Optional facts about one image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ImageMetadata {
    /// The time of the exposure in seconds, from any origin.
    pub timestamp: Option<f64>,
    /// The value at which the sensor saturates.
    pub white_level: Option<f32>,
}

impl ImageMetadata {
    /// Sets the timestamp.
    #[must_use]
    pub fn timestamp(self, seconds: impl Into<Option<f64>>) -> Self {
        Self { timestamp: seconds.into(), ..self }
    }

    /// Sets the white level.
    #[must_use]
    pub fn white_level(self, value: impl Into<Option<f32>>) -> Self {
        Self { white_level: value.into(), ..self }
    }
}

/// A sequence of images of one shape that can be read again: a video, a stack of layers or a CT volume.
///
/// Any `Array3` or `ArrayView3` of a [`Pixel`] is one, as (slice, row, column).
pub trait Frames: Send + Sync {
    /// The sequence's size, depth, rate and spacing.
    fn info(&self) -> FramesInfo;

    /// Reads image `index` into `image`, reusing its memory where it can (see [`Image::ensure_shape`]).
    /// Any order works, and several threads may read at once; ascending order is the fastest.
    fn read_into(&self, index: usize, image: &mut Image) -> Result<()>;

    /// The number that the source gave image `index`. A step of more than 1 is a gap.
    fn id(&self, index: usize) -> u64 {
        index as u64
    }

    /// The time of image `index` in seconds, from any origin, if the source states it.
    fn timestamp(&self, _index: usize) -> Option<f64> {
        None
    }

    /// Reads image `index` into new memory.
    fn read(&self, index: usize) -> Result<Image> {
        let mut image = Image::default();
        self.read_into(index, &mut image)?;
        Ok(image)
    }
}

impl<P: Pixel, S: Data<Elem = P> + Send + Sync> Frames for ArrayBase<S, Ix3> {
    fn info(&self) -> FramesInfo {
        let (len, rows, columns) = self.dim();
        FramesInfo::new(len, (rows, columns), P::BITS)
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        let FramesInfo { len, dim, .. } = self.info();
        check::ensure(index < len, "index", index, format_args!("less than the image count, {len}"))?;
        image.ensure_shape::<P>(dim).assign(&self.index_axis(Axis(0), index));
        Ok(())
    }
}
