//! Images that follow one another in a file: uncompressed, in one Deflate stream, or as text.

use super::stream::{Decoder, Stream};
use super::{Reader, Stack};
use crate::colour::SampleLayout;
use crate::file::Input;
use crate::sample::Raster;
use crate::{SampleType, decode_error, ensure, limits};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use meltwatch_core::{Image, Result};
use ndarray::Array2;
use std::io::{self, Read};

/// `len` images of one raster, from `offset` on.
#[derive(Clone)]
pub(super) struct Contiguous {
    pub input: Input,
    pub offset: u64,
    pub raster: Raster,
    pub len: usize,
}

impl Contiguous {
    pub fn byte_count(&self) -> u64 {
        self.raster.byte_count() * self.len as u64
    }

    pub fn into_stack(self, format: &'static str) -> Result<Stack> {
        self.input.ensure_range(self.offset, self.byte_count())?;
        Ok(Stack::new(format, &{ self.raster }, self.len, self))
    }

    /// As [`Self::into_stack`], for data that must end where the file does: a header that
    /// describes less than is there has the wrong shape or type.
    pub fn into_exact_stack(self, format: &'static str) -> Result<Stack> {
        let (actual, described) = (self.input.len.saturating_sub(self.offset), self.byte_count());
        // Some writers end the file with a line break.
        ensure!(
            actual <= described + 2,
            CorruptData,
            "has {actual} bytes of pixels, but the header describes {described}"
        );
        self.into_stack(format)
    }

    /// The images as decimal numbers, which are parsed into memory.
    pub fn into_text_stack(self, format: &'static str) -> Result<Stack> {
        let Self { input, offset, raster, len } = self;
        let bytes = input.read_all(limits::MAX_TEXT_BYTES)?;
        let text = String::from_utf8_lossy(bytes.get(offset as usize..).unwrap_or_default());
        let words = text.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty());
        let values: Vec<f32> = words.map(str::parse).collect::<Result<_, _>>().map_err(decode_error)?;
        let dim = (raster.dim.0, raster.dim.1 * raster.channels);
        let (actual, expected) = (values.len(), dim.0 * dim.1 * len);
        ensure!(actual == expected, CorruptData, "has {actual} values, but the header describes {expected}");
        let read = move |index: usize, image: &mut Image| {
            let slice =
                Array2::from_shape_fn(dim, |(row, column)| values[(index * dim.0 + row) * dim.1 + column]);
            *image = match raster.sample {
                SampleType::U8 => slice.mapv(|value| value as u8).into(),
                SampleType::U16 => slice.mapv(|value| value as u16).into(),
                _ => slice.into(),
            };
            Ok(SampleLayout::Channels(raster.channels))
        };
        Ok(Stack::new(format, &raster, len, read))
    }

    /// The images in a gzip or zlib stream that starts at `offset`, after `skip` decoded bytes.
    pub fn into_inflated_stack(self, format: &'static str, skip: u64) -> Result<Stack> {
        let stored = self.input.len.saturating_sub(self.offset);
        limits::ensure_expansion(self.byte_count().saturating_add(skip), stored, limits::DEFLATE_RATIO)?;
        let is_gzip = self.input.read_array(self.offset)? == [0x1F, 0x8B];
        let Self { input, offset, raster, len } = self;
        let start = move || -> Result<Box<dyn Decoder>> {
            let reader = input.reader_at(offset);
            let mut bytes: Box<dyn Read + Send> = if is_gzip {
                Box::new(MultiGzDecoder::new(reader))
            } else {
                Box::new(ZlibDecoder::new(reader))
            };
            io::copy(&mut bytes.by_ref().take(skip), &mut io::sink()).map_err(decode_error)?;
            Ok(Box::new(Inflater(bytes)))
        };
        Ok(Stack::new(format, &raster, len, Stream::new(raster, len, start)))
    }
}

impl Reader for Contiguous {
    fn read(&self, index: usize, image: &mut Image) -> Result<SampleLayout> {
        let offset = self.offset + index as u64 * self.raster.byte_count();
        self.raster.decode(image, &mut |bytes| self.input.read_exact_at(offset, bytes))?;
        Ok(SampleLayout::Channels(self.raster.channels))
    }
}

struct Inflater(Box<dyn Read + Send>);

impl Decoder for Inflater {
    fn read_next(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.0.read_exact(bytes).map_err(decode_error)
    }

    /// Reading on to the end verifies the stream's checksum.
    fn finish(&mut self) -> Result<()> {
        ensure!(
            self.0.read(&mut [0]).map_err(decode_error)? == 0,
            CorruptData,
            "has more pixels than its header describes"
        );
        Ok(())
    }
}
