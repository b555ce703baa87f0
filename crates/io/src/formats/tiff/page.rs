//! The pixels of one page: strips or tiles, compression and prediction.

use super::codecs::{Decoders, codec_name, decode_group_4, unpack_runs};
use super::directory::{Container, Directory};
use crate::file::Input;
use crate::sample::Raster;
use crate::{SampleType, bail, ensure, limits};
use meltwatch_core::Result;

const WIDTH: u16 = 256;
const HEIGHT: u16 = 257;
const BITS: u16 = 258;
const COMPRESSION: u16 = 259;
const PHOTOMETRIC: u16 = 262;
const FILL_ORDER: u16 = 266;
const STRIP_OFFSETS: u16 = 273;
const CHANNELS: u16 = 277;
const STRIP_ROWS: u16 = 278;
const STRIP_BYTES: u16 = 279;
const PLANAR: u16 = 284;
const PREDICTOR: u16 = 317;
const TILE_WIDTH: u16 = 322;
const TILE_HEIGHT: u16 = 323;
const TILE_OFFSETS: u16 = 324;
const TILE_BYTES: u16 = 325;
const SAMPLE_FORMAT: u16 = 339;
const DEPTH: u16 = 32997;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Photometric {
    WhiteIsZero,
    BlackIsZero,
    Rgb,
    Palette,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Codec {
    None,
    Lzw,
    Deflate,
    PackBits,
    Group4,
}

/// How a page's pixels are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Layout {
    pub raster: Raster,
    pub photometric: Photometric,
    /// One strip or tile, of one channel if the channels are in separate planes.
    chunk: Raster,
    tiled: bool,
    codec: Codec,
    predictor: u64,
    reversed_bits: bool,
}

impl Layout {
    pub fn read(file: &Container, tags: &Directory) -> Result<Self> {
        let read_or = |tag, default| tags.read_first(tag).map(|value| value.unwrap_or(default));
        let dim = limits::validate_dim(read_or(HEIGHT, 0)?, read_or(WIDTH, 0)?)?;
        ensure!(
            read_or(DEPTH, 1)? == 1,
            UnsupportedFormat,
            "has a volume in one page: save it with a page for each slice"
        );
        let (bits, format) = (read_or(BITS, 1)?, read_or(SAMPLE_FORMAT, 1)?);
        let kind = [(1, 'u'), (2, 'i'), (3, 'f'), (4, 'u')].into_iter().find(|&(code, _)| code == format);
        let mut raster = match kind.map(|(_, kind)| (kind, SampleType::new(kind, bits))) {
            Some((_, Some(sample))) => Raster::new(dim, sample),
            Some(('u', None)) if (1..16).contains(&bits) => Raster::packed(dim, bits as u8),
            _ => bail!(
                UnsupportedFormat,
                "has {bits}-bit samples of format {format}: save it with 8-, 16- or 32-bit samples"
            ),
        };
        let codec = match read_or(COMPRESSION, 1)? {
            1 => Codec::None,
            4 if bits == 1 => Codec::Group4,
            5 => Codec::Lzw,
            8 | 32946 => Codec::Deflate,
            32773 => Codec::PackBits,
            code => {
                bail!(
                    UnsupportedFormat,
                    "its compression is {}: save it with none, LZW, Deflate or PackBits",
                    codec_name(code)
                )
            }
        };
        let channels = read_or(CHANNELS, 1)?;
        let photometric = match (read_or(PHOTOMETRIC, if channels < 3 { 1 } else { 2 })?, channels) {
            (0, 1 | 2) => Photometric::WhiteIsZero,
            (1 | 4, 1 | 2) => Photometric::BlackIsZero,
            (2, 3 | 4) => Photometric::Rgb,
            (3, 1) => Photometric::Palette,
            (code, _) => {
                bail!(
                    UnsupportedFormat,
                    "has {channels} channels in colour model {code}, expected grey, RGB or palette"
                )
            }
        };
        (raster.channels, raster.big_endian) = (channels as usize, file.big_endian);

        let tiled = tags.read_first(TILE_WIDTH)?.is_some();
        let chunk = Raster {
            dim: match tiled {
                true => limits::validate_dim(read_or(TILE_HEIGHT, 0)?, read_or(TILE_WIDTH, 0)?)?,
                false => (
                    Some(read_or(STRIP_ROWS, 0)?)
                        .filter(|rows| (1..dim.0 as u64).contains(rows))
                        .map_or(dim.0, |rows| rows as usize),
                    dim.1,
                ),
            },
            channels: if read_or(PLANAR, 1)? == 2 { 1 } else { raster.channels },
            ..raster
        };
        let predictor = if codec == Codec::None { 1 } else { read_or(PREDICTOR, 1)? };
        ensure!(
            (1..=3).contains(&predictor),
            UnsupportedFormat,
            "uses predictor {predictor}, expected 1, 2 or 3"
        );
        let is_byte_aligned = chunk.dim.1.is_multiple_of(8) || !tiled;
        ensure!(
            !raster.is_packed() || predictor == 1 && chunk.channels == raster.channels && is_byte_aligned,
            UnsupportedFormat,
            "has {bits}-bit samples with a predictor, separate planes or odd tiles: save it with 16-bit samples"
        );
        let ratio = match codec {
            Codec::None => 1,
            Codec::Lzw => 2731,
            Codec::Deflate => limits::DEFLATE_RATIO,
            Codec::PackBits => 64,
            // One bit encodes a repeated row.
            Codec::Group4 => 8 * chunk.row_bytes() as u64,
        };
        let layout = Self {
            raster,
            photometric,
            chunk,
            tiled,
            codec,
            predictor,
            reversed_bits: read_or(FILL_ORDER, 1)? == 2,
        };
        let decoded =
            if tiled { chunk.byte_count() * layout.chunk_count() as u64 } else { raster.byte_count() };
        limits::ensure_expansion(decoded, file.input.len, ratio)?;
        Ok(layout)
    }

    /// The number of (planes, chunks down, chunks across).
    fn grid(&self) -> (usize, usize, usize) {
        let Self { raster, chunk, .. } = self;
        (
            raster.channels / chunk.channels,
            raster.dim.0.div_ceil(chunk.dim.0),
            raster.dim.1.div_ceil(chunk.dim.1),
        )
    }

    fn chunk_count(&self) -> usize {
        let (planes, down, across) = self.grid();
        planes * down * across
    }

    /// Whether the stored bytes are the rows of the raster, strip after strip.
    pub fn is_uncompressed_strips(&self) -> bool {
        self.codec == Codec::None && !self.tiled && !self.reversed_bits && self.grid().0 == 1
    }

    /// The offset and length of each strip or tile, which the file is checked to hold.
    pub fn read_chunks(&self, input: &Input, tags: &Directory) -> Result<Vec<(u64, u64)>> {
        let (offsets, lengths) =
            if self.tiled { (TILE_OFFSETS, TILE_BYTES) } else { (STRIP_OFFSETS, STRIP_BYTES) };
        let count = self.chunk_count();
        let (offsets, mut lengths) = (tags.read_numbers(offsets, count)?, tags.read_numbers(lengths, count)?);
        if lengths.is_empty() && count == 1 && self.codec == Codec::None {
            lengths.push(self.chunk.byte_count());
        }
        let chunks: Vec<_> = offsets.into_iter().zip(lengths).collect();
        ensure!(
            chunks.len() == count,
            CorruptData,
            "is corrupt: a page lists {} of its {count} strips or tiles",
            chunks.len()
        );
        for &(offset, length) in &chunks {
            ensure!(
                offset > 0 && length > 0,
                CorruptData,
                "is corrupt or unfinished: a strip or tile is missing"
            );
            input.ensure_range(offset, length)?;
        }
        Ok(chunks)
    }

    /// Where the page starts, if it is one contiguous run of bytes.
    pub fn find_contiguous_offset(&self, chunks: &[(u64, u64)]) -> Option<u64> {
        let (start, step) = (chunks[0].0, self.chunk.byte_count());
        let is_in_sequence = |(index, &(offset, length)): (u64, &(u64, u64))| {
            offset == start + index * step && length >= step.min(self.raster.byte_count() - index * step)
        };
        (self.is_uncompressed_strips() && (0..).zip(chunks).all(is_in_sequence)).then_some(start)
    }

    /// Decodes the `chunks` into the bytes of the raster.
    pub fn fill(&self, input: &Input, chunks: &[(u64, u64)], page: &mut [u8]) -> Result<()> {
        let (planes, down, across) = self.grid();
        let (page_row, chunk_row) = (self.raster.row_bytes(), self.chunk.row_bytes());
        let (mut decoders, mut tile) = (Decoders::default(), Vec::new());
        for (index, &stored) in chunks.iter().enumerate() {
            let (plane, top, column) =
                (index / (down * across), index / across % down * self.chunk.dim.0, index % across);
            let rows = self.chunk.dim.0.min(self.raster.dim.0 - top);
            let band = &mut page[top * page_row..][..rows * page_row];
            if !self.tiled && planes == 1 {
                self.decode(input, stored, &mut decoders, band)?;
                continue;
            }
            tile.resize(rows * chunk_row, 0);
            self.decode(input, stored, &mut decoders, &mut tile)?;
            for (to, from) in band.chunks_exact_mut(page_row).zip(tile.chunks_exact(chunk_row)) {
                let to = &mut to[column * chunk_row * planes..];
                if planes == 1 {
                    let count = to.len().min(chunk_row);
                    to[..count].copy_from_slice(&from[..count]);
                } else {
                    let width = usize::from(self.raster.bits / 8);
                    let samples = to.chunks_exact_mut(width).skip(plane).step_by(planes);
                    samples.zip(from.chunks_exact(width)).for_each(|(to, from)| to.copy_from_slice(from));
                }
            }
        }
        Ok(())
    }

    fn decode(
        &self,
        input: &Input,
        (offset, length): (u64, u64),
        decoders: &mut Decoders,
        out: &mut [u8],
    ) -> Result<()> {
        // No codec expands its data eightfold, so any more is corrupt and need not be read.
        decoders.stored.resize(length.min(8 * self.chunk.byte_count() + 1024) as usize, 0);
        input.read_exact_at(offset, &mut decoders.stored)?;
        if self.reversed_bits {
            decoders.stored.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        let decoded = match self.codec {
            Codec::None => decoders.stored.get(..out.len()).map(|stored| out.copy_from_slice(stored)),
            Codec::Lzw => decoders.decode_lzw(out),
            Codec::Deflate => decoders.decode_deflate(out),
            Codec::PackBits => unpack_runs(&decoders.stored, out),
            Codec::Group4 => decode_group_4(&decoders.stored, &self.chunk, out),
        };
        ensure!(
            decoded.is_some(),
            CorruptData,
            "is corrupt: the strip or tile at byte {offset} does not decode"
        );
        for row in out.chunks_exact_mut(self.chunk.row_bytes()) {
            match self.predictor {
                2 => self.undo_differences(row),
                3 => self.undo_float_differences(row, &mut decoders.stored),
                _ => {}
            }
        }
        Ok(())
    }

    /// Predictor 2 stores each sample as its difference from the one to the left.
    fn undo_differences(&self, row: &mut [u8]) {
        macro_rules! sum {
            ($type:ty) => {{
                let samples = row.as_chunks_mut().0;
                for channel in 0..self.chunk.channels {
                    let mut sum: $type = 0;
                    for sample in samples[channel..].iter_mut().step_by(self.chunk.channels) {
                        sum = sum.wrapping_add(<$type>::from_ne_bytes(*sample));
                        *sample = sum.to_ne_bytes();
                    }
                }
            }};
        }
        self.chunk.swap_byte_order(row);
        match self.chunk.bits {
            8 => sum!(u8),
            16 => sum!(u16),
            32 => sum!(u32),
            _ => sum!(u64),
        }
        self.chunk.swap_byte_order(row);
    }

    /// Predictor 3 stores all the highest bytes of a row, then the next highest, as differences.
    fn undo_float_differences(&self, row: &mut [u8], planes: &mut Vec<u8>) {
        for index in self.chunk.channels..row.len() {
            row[index] = row[index].wrapping_add(row[index - self.chunk.channels]);
        }
        row.clone_into(planes);
        let width = usize::from(self.chunk.bits / 8);
        for (rank, plane) in planes.chunks_exact(row.len() / width).enumerate() {
            let byte_index = if self.chunk.big_endian { rank } else { width - 1 - rank };
            row.chunks_exact_mut(width).zip(plane).for_each(|(sample, &byte)| sample[byte_index] = byte);
        }
    }
}
