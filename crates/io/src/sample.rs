//! From stored bytes to pixels.

use crate::parse_error;
use bytemuck::Pod;
use meltwatch_core::{Error, Image, Pixel, Result};
use std::fmt;
use std::str::FromStr;

/// The type of the numbers in a file. `U8` and `U16` are read as they are, and all others as `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleType {
    /// Unsigned, up to 8 bits.
    U8,
    /// Signed, 8 bits.
    I8,
    /// Unsigned, 9 to 16 bits.
    U16,
    /// Signed, 16 bits.
    I16,
    /// Unsigned, 32 bits.
    U32,
    /// Signed, 32 bits.
    I32,
    /// Unsigned, 64 bits.
    U64,
    /// Signed, 64 bits.
    I64,
    /// Half-precision floats.
    F16,
    /// Single-precision floats.
    F32,
    /// Double-precision floats.
    F64,
}

use SampleType::*;

impl SampleType {
    const ALL: [Self; 11] = [U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64];

    /// The type of this `kind` (`u`, `i` or `f`) and width.
    pub(crate) fn new(kind: char, bits: u64) -> Option<Self> {
        Self::ALL.into_iter().find(|sample| sample.kind() == kind && u64::from(sample.bits()) == bits)
    }

    fn kind(self) -> char {
        match self {
            U8 | U16 | U32 | U64 => 'u',
            I8 | I16 | I32 | I64 => 'i',
            F16 | F32 | F64 => 'f',
        }
    }

    pub(crate) fn bits(self) -> u8 {
        match self {
            U8 | I8 => 8,
            U16 | I16 | F16 => 16,
            U32 | I32 | F32 => 32,
            U64 | I64 | F64 => 64,
        }
    }

    fn long_name(self) -> String {
        let kind = match self.kind() {
            'u' => "uint",
            'i' => "int",
            _ => "float",
        };
        format!("{kind}{}", self.bits())
    }
}

impl fmt::Display for SampleType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind(), self.bits())
    }
}

/// Accepts `u16` and `uint16`, and so on.
impl FromStr for SampleType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.to_lowercase();
        let sample =
            Self::ALL.into_iter().find(|sample| sample.to_string() == name || sample.long_name() == name);
        sample.ok_or_else(|| {
            parse_error("raw_type", text, "u8, i8, u16, i16, u32, i32, u64, i64, f16, f32 or f64")
        })
    }
}

/// The byte layout of one image. Every row starts on a byte.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Raster {
    pub dim: (usize, usize),
    /// Interleaved samples in a pixel, at most 4.
    pub channels: usize,
    pub sample: SampleType,
    /// Fewer than the type's width means packed, most significant bit first.
    pub bits: u8,
    pub big_endian: bool,
}

impl Raster {
    /// Grey, unpacked and little-endian.
    pub fn new(dim: (usize, usize), sample: SampleType) -> Self {
        Self { dim, channels: 1, sample, bits: sample.bits(), big_endian: false }
    }

    /// Grey and unsigned, with 1 to 16 bits.
    pub fn packed(dim: (usize, usize), bits: u8) -> Self {
        Self { bits, ..Self::new(dim, if bits <= 8 { U8 } else { U16 }) }
    }

    pub fn is_packed(&self) -> bool {
        self.bits != self.sample.bits()
    }

    pub fn row_bytes(&self) -> usize {
        (self.dim.1 * self.channels * usize::from(self.bits)).div_ceil(8)
    }

    pub fn byte_count(&self) -> u64 {
        self.dim.0 as u64 * self.row_bytes() as u64
    }

    /// Calls `fill` for the stored bytes, and writes the samples to `image`, with interleaved channels.
    /// For unpacked `u8`, `u16` and `f32`, `fill` writes straight into the image.
    pub fn decode(&self, image: &mut Image, fill: &mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<()> {
        let dim = (self.dim.0, self.dim.1 * self.channels);
        if !self.is_packed() && matches!(self.sample, U8 | U16 | F32) {
            let bytes = match self.sample {
                U8 => pixels_mut::<u8>(image, dim),
                U16 => bytemuck::cast_slice_mut(pixels_mut::<u16>(image, dim)),
                _ => bytemuck::cast_slice_mut(pixels_mut::<f32>(image, dim)),
            };
            fill(bytes)?;
            self.swap_byte_order(bytes);
            return Ok(());
        }
        let mut bytes = vec![0; self.byte_count() as usize];
        fill(&mut bytes)?;
        if !self.is_packed() {
            self.swap_byte_order(&mut bytes);
        }
        match self.sample {
            U8 => self.unpack(&bytes, pixels_mut(image, dim), |value| value as u8),
            U16 => self.unpack(&bytes, pixels_mut(image, dim), |value| value),
            I8 => widen(&bytes, pixels_mut(image, dim), |value: i8| value.into()),
            I16 => widen(&bytes, pixels_mut(image, dim), |value: i16| value.into()),
            U32 => widen(&bytes, pixels_mut(image, dim), |value: u32| value as f32),
            I32 => widen(&bytes, pixels_mut(image, dim), |value: i32| value as f32),
            U64 => widen(&bytes, pixels_mut(image, dim), |value: u64| value as f32),
            I64 => widen(&bytes, pixels_mut(image, dim), |value: i64| value as f32),
            F16 => widen(&bytes, pixels_mut(image, dim), decode_half),
            F32 => widen(&bytes, pixels_mut(image, dim), |value: f32| value),
            F64 => widen(&bytes, pixels_mut(image, dim), |value: f64| value as f32),
        }
        Ok(())
    }

    /// Swaps unpacked samples between the stored byte order and the machine's.
    pub fn swap_byte_order(self, bytes: &mut [u8]) {
        if self.big_endian == cfg!(target_endian = "big") {
            return;
        }
        match self.bits {
            16 => bytes.as_chunks_mut().0.iter_mut().for_each(|b| *b = u16::from_le_bytes(*b).to_be_bytes()),
            32 => bytes.as_chunks_mut().0.iter_mut().for_each(|b| *b = u32::from_le_bytes(*b).to_be_bytes()),
            64 => bytes.as_chunks_mut().0.iter_mut().for_each(|b| *b = u64::from_le_bytes(*b).to_be_bytes()),
            _ => {}
        }
    }

    fn unpack<P>(&self, bytes: &[u8], out: &mut [P], narrow: impl Fn(u16) -> P) {
        let (bits, width) = (u32::from(self.bits), self.dim.1 * self.channels);
        for (bytes, row) in bytes.chunks_exact(self.row_bytes()).zip(out.chunks_exact_mut(width)) {
            // Cameras pack 12 bits, so that case takes four pixels at a time.
            let group_count = if bits == 12 { width / 4 } else { 0 };
            let (grouped, rest) = row.split_at_mut(4 * group_count);
            for (group, &[a, b, c, d, e, f]) in grouped.as_chunks_mut().0.iter_mut().zip(bytes.as_chunks().0)
            {
                let word = u64::from_be_bytes([0, 0, a, b, c, d, e, f]);
                *group = [36, 24, 12, 0].map(|shift| narrow((word >> shift) as u16 & 0xFFF));
            }
            let (mut next, mut buffer, mut buffered_bits) = (6 * group_count, 0u32, 0);
            for pixel in rest {
                while buffered_bits < bits {
                    buffer = buffer << 8 | u32::from(bytes[next]);
                    (next, buffered_bits) = (next + 1, buffered_bits + 8);
                }
                buffered_bits -= bits;
                *pixel = narrow((buffer >> buffered_bits & ((1 << bits) - 1)) as u16);
            }
        }
    }
}

/// The pixels of `image`, once it has this type and shape.
pub(crate) fn pixels_mut<P: Pixel>(image: &mut Image, dim: (usize, usize)) -> &mut [P] {
    image.ensure_shape(dim).as_slice_mut().expect("the image is row-major")
}

fn decode_half(bits: u16) -> f32 {
    let magnitude = f32::from_bits(u32::from(bits & 0x7FFF) << 13);
    let magnitude = match bits & 0x7FFF {
        0x7C00 => f32::INFINITY,
        0x7C01.. => f32::NAN,
        // The exponent biases are 127 and 15.
        _ => magnitude * 2f32.powi(127 - 15),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

fn widen<T: Pod>(bytes: &[u8], out: &mut [f32], convert: impl Fn(T) -> f32) {
    for (pixel, bytes) in out.iter_mut().zip(bytes.chunks_exact(size_of::<T>())) {
        *pixel = convert(bytemuck::pod_read_unaligned(bytes));
    }
}
