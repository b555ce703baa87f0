//! The caller's pixel buffers.

use crate::pointers::borrow_slice;
use meltwatch::{Pixel, PixelView, Result, camera_view, check};
use std::ffi::c_void;

/// Pixels are `uint8_t`.
pub const MELTWATCH_PIXEL_U8: u32 = 1;
/// Pixels are `uint16_t`, in the machine's byte order, for cameras of 9 to 16 bits.
pub const MELTWATCH_PIXEL_U16: u32 = 2;
/// Pixels are `float`.
pub const MELTWATCH_PIXEL_F32: u32 = 3;

/// A grey image in the caller's memory, which is not copied. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct MeltwatchImage {
    /// The first pixel of the top row, aligned for its type.
    pub data: *const c_void,
    /// One of the `MELTWATCH_PIXEL_` constants.
    pub pixel_type: u32,
    /// The number of columns.
    pub width: u32,
    /// The number of rows.
    pub height: u32,
    /// The bytes from one row to the next, or 0 if rows have no padding. The last row needs none.
    pub row_stride: u32,
}

impl MeltwatchImage {
    /// Requires that `data` holds the pixels that the other fields describe, and that nothing writes to them.
    #[inline]
    pub(crate) unsafe fn view<'a>(&self) -> Result<PixelView<'a>> {
        let is_known = (MELTWATCH_PIXEL_U8..=MELTWATCH_PIXEL_F32).contains(&self.pixel_type);
        check::ensure(is_known, "pixel_type", self.pixel_type, "a MELTWATCH_PIXEL_ constant")?;
        // SAFETY: `pixel_type` states the type of the caller's pixels.
        unsafe {
            match self.pixel_type {
                MELTWATCH_PIXEL_U8 => self.view_as::<u8>(),
                MELTWATCH_PIXEL_U16 => self.view_as::<u16>(),
                _ => self.view_as::<f32>(),
            }
        }
    }

    #[inline]
    unsafe fn view_as<'a, P: Pixel>(&self) -> Result<PixelView<'a>> {
        let (data, rows, columns) = (self.data.cast::<P>(), self.height as usize, self.width as usize);
        let stride = if self.row_stride == 0 { columns } else { self.row_stride as usize / size_of::<P>() };
        let is_valid = stride >= columns && (self.row_stride as usize).is_multiple_of(size_of::<P>());
        check::ensure(
            is_valid,
            "row_stride",
            self.row_stride,
            "a whole number of pixels in bytes, and at least one row",
        )?;
        check::ensure(data.is_aligned(), "data", format_args!("{data:p}"), "aligned for its pixel type")?;
        let length = u64::from(self.height.saturating_sub(1)) * stride as u64 + columns as u64;
        let is_addressable =
            rows > 0 && columns > 0 && length <= (isize::MAX as usize / size_of::<P>()) as u64;
        check::ensure(
            is_addressable,
            "height",
            format_args!("{rows} for a width of {columns}"),
            "that of an image in memory",
        )?;
        // SAFETY: the caller's buffer spans `length` pixels, and it is aligned.
        let pixels = unsafe { borrow_slice(data, length as usize, "data") }?;
        Ok(camera_view(pixels, (rows, columns), stride)?.into())
    }
}
