//! Requests a video's samples in their stored range and depth, since ffmpeg's conversions stretch them.

use super::process::Pipe;
use crate::ColourChannel;
use crate::colour::refuse_false_colour;
use crate::formats::stream::Decoder;
use crate::sample::Raster;
use meltwatch_core::Result;

/// The 8-bit chroma deviation below which no colour is vivid enough to be false colour.
const NEUTRAL_CHROMA: u16 = 10;
/// The maximum number of pixels of a frame that are tested for false colour.
const MAX_COLOUR_SAMPLES: usize = 1 << 14;

/// A pixel format to request from ffmpeg.
pub(super) struct PixelFormat {
    pub name: String,
    /// The layout of the images that the decoder yields.
    pub raster: Raster,
    /// The significant bits of a sample.
    pub bits: u8,
    planes: Planes,
}

#[derive(Clone, Copy)]
enum Planes {
    Interleaved,
    /// Green, blue and red planes.
    Gbr,
    /// Luma, then two chroma planes that are subsampled by `step`, as (rows, columns).
    Yuv {
        step: (usize, usize),
        check_colour: bool,
    },
}

impl PixelFormat {
    /// The format that preserves the samples of the `stored` one.
    pub fn select(stored: &str, dim: (usize, usize), colour: Option<ColourChannel>) -> Self {
        let bits = parse_bits(stored);
        let suffix = if bits > 8 { format!("{bits}le") } else { String::new() };
        let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| stored.starts_with(prefix));
        let is_yuv = has_prefix(&["yuv", "yuyv", "uyvy", "yvyu", "nv", "p01"]);
        let (name, planes, channels) = if has_prefix(&["gray", "mono", "ya"]) {
            (format!("gray{suffix}"), Planes::Interleaved, 1)
        } else if is_yuv && colour.is_none_or(|colour| colour == ColourChannel::Luma) {
            let layouts =
                [("444", (1, 1)), ("422", (1, 2)), ("440", (2, 1)), ("411", (1, 4)), ("410", (4, 4))];
            let (code, step) =
                layouts.into_iter().find(|(code, _)| stored.contains(code)).unwrap_or(("420", (2, 2)));
            let full_range = if stored.starts_with("yuvj") { "j" } else { "" };
            (
                format!("yuv{full_range}{code}p{suffix}"),
                Planes::Yuv { step, check_colour: colour.is_none() },
                1,
            )
        } else {
            match bits {
                8 => ("rgb24".into(), Planes::Interleaved, 3),
                _ => (format!("gbrp{suffix}"), Planes::Gbr, 3),
            }
        };
        Self {
            name,
            bits,
            planes,
            raster: Raster { channels, ..Raster::packed(dim, bits.next_multiple_of(8)) },
        }
    }

    pub fn is_luma(&self) -> bool {
        matches!(self.planes, Planes::Yuv { .. })
    }

    pub fn to_decoder(&self, pipe: Pipe) -> Box<dyn Decoder> {
        Box::new(PlanarDecoder {
            pipe,
            raster: self.raster,
            bits: self.bits,
            planes: self.planes,
            buffer: Vec::new(),
        })
    }
}

/// The bits per channel of a pixel format such as `gray12le` or `rgb48be`.
fn parse_bits(format: &str) -> u8 {
    let name = format.strip_suffix("le").or(format.strip_suffix("be")).unwrap_or_default();
    [("p9", 9), ("y9", 9), ("10", 10), ("12", 12), ("14", 14), ("16", 16), ("48", 16), ("64", 16), ("32", 16)]
        .into_iter()
        .find_map(|(suffix, bits)| name.ends_with(suffix).then_some(bits))
        .unwrap_or(8)
}

struct PlanarDecoder {
    pipe: Pipe,
    raster: Raster,
    bits: u8,
    planes: Planes,
    buffer: Vec<u8>,
}

impl PlanarDecoder {
    /// Tests `luma` and the chroma planes in `self.buffer` for false colour.
    fn check_colour(&self, luma: &[u8], step: (usize, usize)) -> Result<()> {
        let to_8_bits = |plane: &[u8], index: usize| match self.bits {
            8 => u16::from(plane[index]),
            bits => u16::from_le_bytes([plane[2 * index], plane[2 * index + 1]]) >> (bits - 8),
        };
        let sample_count = self.buffer.len() / usize::from(self.raster.bits / 8);
        let max_deviation = match self.bits {
            8 => self.buffer.iter().fold(0, |max, chroma| chroma.abs_diff(128).max(max)).into(),
            _ => {
                (0..sample_count).fold(0, |max, index| to_8_bits(&self.buffer, index).abs_diff(128).max(max))
            }
        };
        if max_deviation < NEUTRAL_CHROMA {
            return Ok(());
        }
        let (columns, plane_len) = (self.raster.dim.1, sample_count / 2);
        let chroma_columns = columns.div_ceil(step.1);
        // BT.601 with limited range is close enough to judge vividness.
        let to_rgb = |index: usize| {
            let luma_index = index / chroma_columns * step.0 * columns + index % chroma_columns * step.1;
            let y = 1.164 * (f32::from(to_8_bits(luma, luma_index)) - 16.0);
            let [u, v] =
                [index, plane_len + index].map(|index| f32::from(to_8_bits(&self.buffer, index)) - 128.0);
            [y + 1.596 * v, y - 0.392 * u - 0.813 * v, y + 2.017 * u]
                .map(|level| level.clamp(0.0, 255.0).round())
        };
        let colours: Vec<_> =
            (0..plane_len).step_by(plane_len.div_ceil(MAX_COLOUR_SAMPLES)).map(to_rgb).collect();
        refuse_false_colour(colours.iter().copied())
    }
}

impl Decoder for PlanarDecoder {
    fn read_next(&mut self, bytes: &mut [u8]) -> Result<()> {
        let Raster { dim: (rows, columns), bits, .. } = self.raster;
        match self.planes {
            Planes::Interleaved => self.pipe.read_next(bytes),
            Planes::Gbr => {
                self.buffer.resize(bytes.len(), 0);
                self.pipe.read_next(&mut self.buffer)?;
                for (plane, channel) in self.buffer.as_chunks::<2>().0.chunks(rows * columns).zip([1, 2, 0]) {
                    let samples = bytes.as_chunks_mut::<2>().0[channel..].iter_mut().step_by(3);
                    samples.zip(plane).for_each(|(sample, stored)| *sample = *stored);
                }
                Ok(())
            }
            Planes::Yuv { step, check_colour } => {
                self.buffer
                    .resize(2 * rows.div_ceil(step.0) * columns.div_ceil(step.1) * usize::from(bits / 8), 0);
                self.pipe.read_next(bytes)?;
                self.pipe.read_next(&mut self.buffer)?;
                if check_colour { self.check_colour(bytes, step) } else { Ok(()) }
            }
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.pipe.finish()
    }
}
