use crate::{Error, Result, check};
use ndarray::{Array2, ArrayView2, CowArray, Ix2, ShapeBuilder};
use std::fmt::Debug;

mod sealed {
    pub trait Sealed {}
}

/// A type that the stages compute on: `u8`, `u16` or `f32`. Values are never rescaled.
pub trait Pixel:
    sealed::Sealed + Copy + Default + PartialOrd + Debug + Into<f32> + Send + Sync + 'static
{
    /// The width of the type.
    const BITS: u8;
    /// The largest value of an integer type; `None` for `f32`.
    const FULL_SCALE: Option<u16>;

    /// The nearest value of this type, saturating.
    fn from_f32(value: f32) -> Self;
    /// Wraps an array of this type.
    fn wrap(pixels: Array2<Self>) -> Image;
    /// Wraps a view of this type.
    fn wrap_view(pixels: ArrayView2<'_, Self>) -> PixelView<'_>;
    /// The image's array, if it is of this type.
    fn unwrap_mut(image: &mut Image) -> Option<&mut Array2<Self>>;
}

macro_rules! pixel {
    ($type:ty, $variant:ident, $full_scale:expr, $from_f32:expr) => {
        impl sealed::Sealed for $type {}

        impl Pixel for $type {
            const BITS: u8 = 8 * size_of::<$type>() as u8;
            const FULL_SCALE: Option<u16> = $full_scale;

            #[inline]
            fn from_f32(value: f32) -> Self {
                $from_f32(value)
            }

            fn wrap(pixels: Array2<Self>) -> Image {
                Image::$variant(pixels)
            }

            #[inline]
            fn wrap_view(pixels: ArrayView2<'_, Self>) -> PixelView<'_> {
                PixelView::$variant(pixels)
            }

            fn unwrap_mut(image: &mut Image) -> Option<&mut Array2<Self>> {
                if let Image::$variant(pixels) = image { Some(pixels) } else { None }
            }
        }
    };
}

pixel!(u8, U8, Some(255), |value: f32| (value + 0.5) as u8);
pixel!(u16, U16, Some(u16::MAX), |value: f32| (value + 0.5) as u16);
pixel!(f32, F32, None, |value: f32| value);

/// A grey image, (row, column), whose pixel type is known only at run time.
#[derive(Clone, Debug, PartialEq)]
pub enum Image {
    /// Up to 8 bits, unsigned.
    U8(Array2<u8>),
    /// 9 to 16 bits, unsigned.
    U16(Array2<u16>),
    /// Floats, and signed or wider integers.
    F32(Array2<f32>),
}

/// A borrowed [`Image`]. A generic function converts to it, so that the implementation is compiled once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PixelView<'a> {
    /// Up to 8 bits, unsigned.
    U8(ArrayView2<'a, u8>),
    /// 9 to 16 bits, unsigned.
    U16(ArrayView2<'a, u16>),
    /// Floats.
    F32(ArrayView2<'a, f32>),
}

/// Runs an expression on an [`Image`]'s array, whatever its pixel type.
///
/// ```
/// # use meltwatch_core::{Image, with_pixels};
/// let image = Image::from(ndarray::array![[1u16, 2, 3]]);
/// assert_eq!(with_pixels!(&image, |pixels| pixels.len()), 3);
/// ```
#[macro_export]
macro_rules! with_pixels {
    ($image:expr, |$pixels:ident| $body:expr) => {
        match $image {
            $crate::Image::U8($pixels) => $body,
            $crate::Image::U16($pixels) => $body,
            $crate::Image::F32($pixels) => $body,
        }
    };
}

impl Image {
    /// (rows, columns).
    pub fn dim(&self) -> (usize, usize) {
        with_pixels!(self, |pixels| pixels.dim())
    }

    /// Borrows the pixels.
    pub fn view(&self) -> PixelView<'_> {
        with_pixels!(self, |pixels| pixels.view().into())
    }

    /// The same values as `f32`, borrowed if they are `f32` already.
    pub fn to_f32(&self) -> CowArray<'_, f32, Ix2> {
        match self {
            Self::U8(pixels) => pixels.mapv(f32::from).into(),
            Self::U16(pixels) => pixels.mapv(f32::from).into(),
            Self::F32(pixels) => pixels.view().into(),
        }
    }

    /// Makes this a row-major image of type `P` and shape `dim`, for a reader to overwrite.
    /// An image that is one already keeps its memory and its values.
    pub fn ensure_shape<P: Pixel>(&mut self, dim: (usize, usize)) -> &mut Array2<P> {
        if !P::unwrap_mut(self).is_some_and(|pixels| pixels.dim() == dim && pixels.is_standard_layout()) {
            *self = P::wrap(Array2::from_elem(dim, P::default()));
        }
        P::unwrap_mut(self).expect("the image has just been given this type")
    }
}

impl PixelView<'_> {
    /// (rows, columns).
    pub fn dim(&self) -> (usize, usize) {
        match self {
            Self::U8(pixels) => pixels.dim(),
            Self::U16(pixels) => pixels.dim(),
            Self::F32(pixels) => pixels.dim(),
        }
    }
}

impl<'a, P: Pixel> From<ArrayView2<'a, P>> for PixelView<'a> {
    fn from(pixels: ArrayView2<'a, P>) -> Self {
        P::wrap_view(pixels)
    }
}

impl Default for Image {
    fn default() -> Self {
        Self::U8(Array2::default((0, 0)))
    }
}

impl<P: Pixel> From<Array2<P>> for Image {
    fn from(pixels: Array2<P>) -> Self {
        P::wrap(pixels)
    }
}

/// Views a camera's buffer, whose rows start `stride` pixels apart, without copying it.
/// The last row needs no padding.
///
/// ```
/// let buffer = [1u16, 2, 0xFFFF, 3, 4];
/// let frame = meltwatch_core::camera_view(&buffer, (2, 2), 3)?;
/// assert_eq!(frame, ndarray::array![[1, 2], [3, 4]]);
/// # Ok::<(), meltwatch_core::Error>(())
/// ```
pub fn camera_view<P: Pixel>(buffer: &[P], dim: (usize, usize), stride: usize) -> Result<ArrayView2<'_, P>> {
    let (rows, columns) = dim;
    check::ensure(stride >= columns, "stride", stride, format_args!("at least the width, {columns}"))?;
    ArrayView2::from_shape(dim.strides((stride, 1)), buffer).map_err(|_| {
        let length = buffer.len();
        Error::shape_mismatch(format!(
            "buffer of {length} pixels is too short for dim ({rows}, {columns}) with stride {stride}"
        ))
    })
}
