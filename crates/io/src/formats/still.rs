//! PNG, JPEG and BMP.

use super::{Reader, Stack};
use crate::colour::SampleLayout;
use crate::file::Input;
use crate::limits::{self, DEFLATE_RATIO, MAX_IN_MEMORY_BYTES};
use crate::orientation::Orientation;
use crate::sample::Raster;
use crate::{decode_error, ensure};
use image::ImageDecoder;
use image::codecs::{bmp::BmpDecoder, jpeg::JpegDecoder};
use meltwatch_core::{Image, Result};
use std::io::Cursor;

/// An upper bound on the pixels that one byte of JPEG or run-length BMP encodes.
const MAX_PIXELS_PER_BYTE: u64 = 1024;

/// The keyword and text of the PNG chunk which states that palette indices are labels.
pub(crate) const LABEL_CHUNK: (&str, &str) = ("meltwatch", "palette indices are classes; 255 is unlabelled");

#[derive(Clone, Copy)]
enum Codec {
    Png,
    Jpeg,
    Bmp,
}

struct Still {
    bytes: Vec<u8>,
    codec: Codec,
    raster: Raster,
}

pub(super) fn open_png(input: Input) -> Result<Stack> {
    let bytes = input.read_all(MAX_IN_MEMORY_BYTES)?;
    let mut decoder = png::Decoder::new(Cursor::new(&bytes));
    let info = decoder.read_header_info().map_err(decode_error)?;
    let dim = limits::validate_dim(info.height.into(), info.width.into())?;
    let channels = info.color_type.samples();
    let raster = Raster { channels, big_endian: true, ..Raster::packed(dim, info.bit_depth as u8) };
    limits::ensure_expansion(raster.byte_count(), input.len, DEFLATE_RATIO)?;
    let orientation = read_orientation(find_png_chunks(&bytes, b"eXIf").next());
    Ok(Stack::new("PNG", &raster, 1, Still { bytes, codec: Codec::Png, raster }).orient(orientation))
}

/// The data of each chunk of this `kind`, including those that follow the pixels.
fn find_png_chunks<'a>(png: &'a [u8], kind: &'a [u8; 4]) -> impl Iterator<Item = &'a [u8]> {
    let mut rest = png.get(8..).unwrap_or_default();
    let chunks = std::iter::from_fn(move || {
        let data_len = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let chunk = rest.split_off(..data_len.checked_add(12)?)?;
        Some(&chunk[4..8 + data_len])
    });
    chunks.filter_map(move |chunk| chunk.strip_prefix(kind))
}

fn read_orientation(exif: Option<&[u8]>) -> Orientation {
    let stated = exif.and_then(image::metadata::Orientation::from_exif_chunk);
    stated.map_or(Orientation::default(), |stated| Orientation::from_exif(stated.to_exif().into()))
}

pub(super) fn open_jpeg(input: Input) -> Result<Stack> {
    let bytes = input.read_all(MAX_IN_MEMORY_BYTES)?;
    // The decoder would fill the missing part with grey. A complete file has an end marker after its last scan.
    let last_marker = bytes.windows(2).rfind(|pair| matches!(pair, [0xFF, 0xD9 | 0xDA]));
    ensure!(last_marker == Some(&[0xFF, 0xD9]), CorruptData, "is truncated: it has no end marker");
    let mut decoder = JpegDecoder::new(Cursor::new(&bytes)).map_err(decode_error)?;
    let raster = read_raster(&decoder, input.len)?;
    let orientation = read_orientation(decoder.exif_metadata().map_err(decode_error)?.as_deref());
    drop(decoder);
    let stack = Stack::new("JPEG", &raster, 1, Still { bytes, codec: Codec::Jpeg, raster });
    Ok(Stack { is_lossy: true, ..stack }.orient(orientation))
}

pub(super) fn open_bmp(input: Input) -> Result<Stack> {
    let bytes = input.read_all(MAX_IN_MEMORY_BYTES)?;
    let raster = read_raster(&BmpDecoder::new(Cursor::new(&bytes)).map_err(decode_error)?, input.len)?;
    // The decoder expands a grey palette to RGB, so the channels say nothing about colour.
    Ok(Stack {
        notes: Vec::new(),
        ..Stack::new("BMP", &raster, 1, Still { bytes, codec: Codec::Bmp, raster })
    })
}

fn read_raster(decoder: &impl ImageDecoder, stored: u64) -> Result<Raster> {
    let (columns, rows) = decoder.dimensions();
    let dim = limits::validate_dim(rows.into(), columns.into())?;
    limits::ensure_expansion((dim.0 * dim.1) as u64, stored, MAX_PIXELS_PER_BYTE)?;
    let raster = Raster { channels: decoder.color_type().channel_count().into(), ..Raster::packed(dim, 8) };
    ensure!(
        raster.byte_count() == decoder.total_bytes(),
        UnsupportedFormat,
        "has more than 8 bits per channel: save it as PNG or TIFF"
    );
    Ok(raster)
}

impl Reader for Still {
    fn read(&self, _: usize, image: &mut Image) -> Result<SampleLayout> {
        let mut samples = SampleLayout::Channels(self.raster.channels);
        let stored = Cursor::new(self.bytes.as_slice());
        self.raster.decode(image, &mut |bytes| match self.codec {
            Codec::Png => read_png(stored.clone(), bytes, &mut samples),
            Codec::Jpeg => {
                JpegDecoder::new(stored.clone()).and_then(|jpeg| jpeg.read_image(bytes)).map_err(decode_error)
            }
            Codec::Bmp => {
                BmpDecoder::new(stored.clone()).and_then(|bmp| bmp.read_image(bytes)).map_err(decode_error)
            }
        })?;
        Ok(samples)
    }
}

fn read_png(stored: Cursor<&[u8]>, bytes: &mut [u8], samples: &mut SampleLayout) -> Result<()> {
    let label_text = [LABEL_CHUNK.0, LABEL_CHUNK.1].join("\0");
    let has_labels = find_png_chunks(stored.get_ref(), b"tEXt").any(|text| text == label_text.as_bytes());
    let mut decoder = png::Decoder::new(stored);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let mut reader = decoder.read_info().map_err(decode_error)?;
    ensure!(
        !reader.info().is_animated(),
        UnsupportedFormat,
        "is an animated PNG: save its frames as separate images"
    );
    reader.next_frame(bytes).and_then(|_| reader.finish()).map_err(decode_error)?;
    let info = reader.info();
    if info.color_type == png::ColorType::Indexed {
        let colours = info.palette.as_deref().unwrap_or_default().as_chunks().0;
        ensure!(!colours.is_empty(), CorruptData, "is corrupt: its palette is missing");
        let alphas = info.trns.as_deref().unwrap_or_default().iter().chain(std::iter::repeat(&255));
        let palette = SampleLayout::pad_palette(
            colours.iter().zip(alphas).map(|(&[r, g, b], &alpha)| [r, g, b, alpha]),
        );
        *samples = if has_labels { SampleLayout::Labels(palette) } else { SampleLayout::Palette(palette) };
    }
    Ok(())
}
