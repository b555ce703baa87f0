//! Phantom CINE, uncompressed.

use super::{Reader, Stack};
use crate::colour::SampleLayout;
use crate::file::Input;
use crate::orientation::Orientation;
use crate::sample::Raster;
use crate::{bail, ensure, limits};
use meltwatch_core::{Image, Result, with_pixels};
use ndarray::Array2;

// Offsets in the camera's setup block.
const SETUP_LENGTH: u64 = 142;
const FLIP_HORIZONTAL: u64 = 756;
const FLIP_VERTICAL: u64 = 760;
const FRAME_RATE: u64 = 768;
/// Counter-clockwise, in degrees.
const ROTATION: u64 = 884;
const REAL_BITS: u64 = 896;
const WHITE_LEVEL: u64 = 5736;
/// The tagged block with one timestamp for each saved frame.
const TIMES: u16 = 1002;
/// In seconds. The lowest two bits of a timestamp are flags.
const TIME_RESOLUTION: f64 = 1e-9;

struct Cine {
    input: Input,
    raster: Raster,
    /// Where the table of the frames' offsets starts, and the width of an entry.
    table: (u64, u64),
}

pub(super) fn open(input: Input) -> Result<Stack> {
    let read_word = |offset| input.read_u32(offset).map(u64::from);
    let (compression, version) = (input.read_u16(4)?, input.read_u16(6)?);
    let (len, bitmap, setup, table) =
        (limits::validate_len(read_word(20)?)?, read_word(24)?, read_word(28)?, read_word(32)?);
    ensure!(compression != 1, UnsupportedFormat, "is JPEG-compressed: save it as an uncompressed CINE");
    ensure!(
        compression == 0,
        UnsupportedFormat,
        "contains a colour sensor's raw mosaic: save it as interpolated colour or as grey"
    );

    let dim = limits::validate_dim(read_word(bitmap + 8)?, read_word(bitmap + 4)?)?;
    let raster = match (read_word(bitmap + 16)?, input.read_u16(bitmap + 14)?) {
        (256, _) => Raster::packed(dim, 10),
        (1024, _) => Raster::packed(dim, 12),
        (0, bits @ (8 | 16)) => Raster::packed(dim, bits as u8),
        (0, bits @ (24 | 48)) => Raster { channels: 3, ..Raster::packed(dim, bits as u8 / 3) },
        (packing, bits) => bail!(
            UnsupportedFormat,
            "its pixels have {bits} bits and packing {packing}, which is not supported"
        ),
    };
    let cine = Cine { input: input.clone(), raster, table: (table, if version == 0 { 4 } else { 8 }) };
    input.ensure_range(table, raster.byte_count() * len as u64)?;
    cine.find_pixel_offset(len - 1)?;

    let mut stack = Stack::new("CINE", &raster, len, cine);
    let setup_length = u64::from(input.read_u16(setup + SETUP_LENGTH)?);
    // Older cameras write a shorter block.
    let read_setting =
        |offset: u64| (setup_length > offset).then(|| input.read_u32(setup + offset)).transpose();
    if let Some(bits) = read_setting(REAL_BITS)?.filter(|bits| (8..u32::from(raster.bits)).contains(bits)) {
        stack.set_bit_depth(bits as u8);
    }
    let valid_levels = 1 << (stack.info.bit_depth - 1)..1 << stack.info.bit_depth;
    if let Some(level) = read_setting(WHITE_LEVEL)?.filter(|level| valid_levels.contains(level)) {
        stack.info.white_level = Some(level as f32);
    }
    if raster.bits == 10 {
        // The codes saturate below their maximum.
        stack.info.white_level = None;
        stack
            .notes
            .push("The camera's 10-bit codes are read as stored: they are not linear in brightness.".into());
    }
    stack.set_fps(read_setting(FRAME_RATE)?.unwrap_or(input.read_u16(setup)?.into()).into());
    // The timestamps differ from the header after decimation, a rate profile or an external clock.
    stack.set_timestamps(&read_times(&input, setup + setup_length, table, len)?, TIME_RESOLUTION);

    let is_set = |offset| read_setting(offset).map(|value| value.is_some_and(|value| value != 0));
    let flip = Orientation {
        transpose: false,
        flip_rows: is_set(FLIP_VERTICAL)?,
        flip_columns: is_set(FLIP_HORIZONTAL)?,
    };
    let degrees = read_setting(ROTATION)?.unwrap_or(0).cast_signed() % 360;
    Ok(stack.orient(flip.then(Orientation::from_clockwise_degrees(-degrees))))
}

/// Each frame's time in seconds, from the tagged blocks in `offset..end`; empty if there are none.
fn read_times(input: &Input, mut offset: u64, end: u64, len: usize) -> Result<Vec<f64>> {
    while offset + 8 <= end {
        let size = u64::from(input.read_u32(offset)?);
        if input.read_u16(offset + 4)? == TIMES && size == 8 + 8 * len as u64 {
            // Seconds in 32.32 fixed point.
            let bytes = input.read_bytes(offset + 8, size - 8)?;
            let ticks: Vec<i64> =
                bytes.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)).collect();
            return Ok(ticks.iter().map(|tick| tick.wrapping_sub(ticks[0]) as f64 / 2f64.powi(32)).collect());
        }
        offset += size.max(8);
    }
    Ok(Vec::new())
}

impl Cine {
    /// The offset of a frame's pixels, which follow an annotation that ends with their length.
    fn find_pixel_offset(&self, index: usize) -> Result<u64> {
        let (table, width) = self.table;
        let mut entry = [0; 8];
        self.input.read_exact_at(table + index as u64 * width, &mut entry[..width as usize])?;
        let frame = u64::from_le_bytes(entry);
        let annotation = u64::from(self.input.read_u32(frame)?);
        ensure!(annotation >= 8, CorruptData, "frame {index} is corrupt");
        let (actual, expected) =
            (u64::from(self.input.read_u32(frame + annotation - 4)?), self.raster.byte_count());
        ensure!(actual == expected, CorruptData, "frame {index} has {actual} bytes, expected {expected}");
        self.input.ensure_range(frame + annotation, expected)?;
        Ok(frame + annotation)
    }
}

impl Reader for Cine {
    fn read(&self, index: usize, image: &mut Image) -> Result<SampleLayout> {
        let offset = self.find_pixel_offset(index)?;
        self.raster.decode(image, &mut |bytes| self.input.read_exact_at(offset, bytes))?;
        if !self.raster.is_packed() {
            with_pixels!(image, |pixels| reorder_bitmap(pixels, self.raster.channels));
        }
        Ok(SampleLayout::Channels(self.raster.channels))
    }
}

/// Unpacked frames are Windows bitmaps: the bottom row first, and blue before red.
fn reorder_bitmap<P>(pixels: &mut Array2<P>, channels: usize) {
    let width = pixels.ncols();
    let samples = pixels.as_slice_mut().expect("a decoded image is row-major");
    let mut rows = samples.chunks_exact_mut(width);
    while let (Some(top), Some(bottom)) = (rows.next(), rows.next_back()) {
        top.swap_with_slice(bottom);
    }
    if channels == 3 {
        samples.chunks_exact_mut(3).for_each(<[P]>::reverse);
    }
}
