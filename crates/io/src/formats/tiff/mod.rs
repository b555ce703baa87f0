//! TIFF and BigTIFF, with ImageJ's, OME's and tifffile's conventions for stacks.
//!
//! The directories are read here, and not by the `tiff` crate, which refuses palettes and 12 bits,
//! sees one page in a large ImageJ stack, and cannot read one file from several threads.

mod codecs;
mod description;
mod directory;
mod page;

use super::contiguous::Contiguous;
use super::{Reader, Stack};
use crate::colour::SampleLayout;
use crate::file::Input;
use crate::orientation::Orientation;
use crate::{SampleType, bail, ensure, limits};
use description::Description;
use directory::{Container, Directory};
use meltwatch_core::{Image, Result};
use page::{Layout, Photometric};

const SUBFILE_TYPE: u16 = 254;
const DESCRIPTION: u16 = 270;
const ORIENTATION: u16 = 274;
const SOFTWARE: u16 = 305;
const COLOUR_MAP: u16 = 320;

/// The location of a page.
#[derive(Clone, Copy)]
enum Page {
    /// Its pixels are one contiguous run from this offset, laid out as the first page's are.
    Pixels(u64),
    /// Its directory is at this offset.
    Directory(u64),
}

struct Tiff {
    file: Container,
    first: Layout,
    pages: Vec<Page>,
    /// ImageJ and tifffile set the colour model for display only: the stored numbers are the data.
    values_as_stored: bool,
}

pub(super) fn open(input: Input) -> Result<Stack> {
    let (file, start) = Container::open(input)?;
    ensure!(start > 0, CorruptData, "is corrupt or unfinished: it has no pages");
    let (pages, first_offset) = list_pages(&file, start)?;
    let tags = file.read_directory(first_offset)?;
    let first = Layout::read(&file, &tags)?;
    let description = Description::parse(&tags.read_text(DESCRIPTION)?, &tags, &first.raster, pages.len())?;
    let orientation = Orientation::from_exif(tags.read_first(ORIENTATION)?.unwrap_or(1));
    let values_as_stored =
        description.is_imagej || first.raster.bits == 1 && tags.read_text(SOFTWARE)?.contains("tifffile");
    let start = first.find_contiguous_offset(&first.read_chunks(&file.input, &tags)?);

    let raster = first.raster;
    let mut stack = match (description.image_count.filter(|&stated| stated > pages.len() as u64), start) {
        (None, _) => Stack::new("TIFF", &raster, pages.len(), Tiff { file, first, pages, values_as_stored }),
        // A large stack has one directory, and the other images follow the first.
        (Some(stated), Some(offset)) if pages.len() == 1 => {
            Contiguous { input: file.input, offset, raster, len: limits::validate_len(stated)? }
                .into_stack("TIFF")?
        }
        (Some(stated), _) => bail!(CorruptData, "is truncated: it has {} of its {stated} pages", pages.len()),
    };
    stack.set_spacing(&description.spacing);
    stack.geometry.origin = description.origin;
    stack.set_fps(description.fps.unwrap_or(f64::NAN));
    if description.times.len() == stack.info.len {
        stack.set_timestamps(&description.times, find_resolution(&description.times));
    }
    let is_unsigned = matches!(raster.sample, SampleType::U8 | SampleType::U16);
    if let Some(bits) =
        description.significant_bits.filter(|bits| is_unsigned && (8..raster.bits).contains(bits))
    {
        stack.set_bit_depth(bits);
    }
    stack.notes.extend(description.notes);
    if let Some(function) = description.value_calibration.filter(|_| is_unsigned && raster.channels == 1) {
        stack = calibrate_values(stack, function);
    }
    Ok(stack.orient(orientation))
}

/// A millisecond if all `times` are multiples of it, else a microsecond.
fn find_resolution(times: &[f64]) -> f64 {
    if times.iter().all(|time| ((time * 1e3).round() - time * 1e3).abs() < 1e-6) { 1e-3 } else { 1e-6 }
}

/// Maps stored values to measured ones. ImageJ stores signed 16-bit pixels as unsigned, with such an offset.
fn calibrate_values(mut stack: Stack, (offset, slope): (f32, f32)) -> Stack {
    let is_signed = (stack.sample, offset, slope) == (SampleType::U16, -32768.0, 1.0);
    stack.sample = if is_signed { SampleType::I16 } else { SampleType::F32 };
    (stack.info.bit_depth, stack.info.white_level) = (32, None);
    stack.wrap_reader(move |reader, index, image| {
        let layout = reader.read(index, image)?;
        *image = image.to_f32().mapv(|stored| offset + slope * stored).into();
        Ok(layout)
    })
}

/// Follows the chain of directories. Returns the pages that are not thumbnails, and the first one's directory.
fn list_pages(file: &Container, mut offset: u64) -> Result<(Vec<Page>, u64)> {
    let (mut pages, mut first) = (Vec::new(), None);
    // Brent's test for a loop: the chain must not return to where it was at the last power of two.
    let (mut steps, mut checkpoint) = (0u64, 0);
    while offset != 0 {
        ensure!(offset != checkpoint, CorruptData, "is corrupt: its pages form a loop");
        steps += 1;
        limits::validate_len(steps)?;
        if steps.is_power_of_two() {
            checkpoint = offset;
        }
        let tags = file.read_directory(offset)?;
        let is_reduced_or_mask = tags.read_first(SUBFILE_TYPE)?.unwrap_or(0) & 0b101 != 0;
        if !is_reduced_or_mask || steps == 1 && tags.next == 0 {
            let layout = Layout::read(file, &tags)?;
            let matches_first = first.get_or_insert((layout, offset)).0 == layout;
            let start = layout.find_contiguous_offset(&layout.read_chunks(&file.input, &tags)?);
            let is_grey_or_rgb = matches!(layout.photometric, Photometric::BlackIsZero | Photometric::Rgb);
            pages.push(
                start
                    .filter(|_| matches_first && is_grey_or_rgb)
                    .map_or(Page::Directory(offset), Page::Pixels),
            );
        }
        offset = tags.next;
    }
    let Some((_, first)) = first else { bail!(UnsupportedFormat, "contains only thumbnails") };
    Ok((pages, first))
}

impl Reader for Tiff {
    fn read(&self, index: usize, image: &mut Image) -> Result<SampleLayout> {
        let input = &self.file.input;
        let tags = match self.pages[index] {
            Page::Directory(offset) => self.file.read_directory(offset)?,
            Page::Pixels(offset) => {
                self.first.raster.decode(image, &mut |bytes| input.read_exact_at(offset, bytes))?;
                return Ok(SampleLayout::Channels(self.first.raster.channels));
            }
        };
        let layout = Layout::read(&self.file, &tags)?;
        let chunks = layout.read_chunks(input, &tags)?;
        layout.raster.decode(image, &mut |bytes| layout.fill(input, &chunks, bytes))?;
        let bits = layout.raster.bits;
        match (layout.photometric, image) {
            _ if self.values_as_stored => {}
            (Photometric::WhiteIsZero, Image::U8(pixels)) => *pixels ^= u8::MAX >> (8 - bits),
            (Photometric::WhiteIsZero, Image::U16(pixels)) => *pixels ^= u16::MAX >> (16 - bits),
            (Photometric::WhiteIsZero, _) => {
                bail!(UnsupportedFormat, "has white as zero, but its samples have no full scale")
            }
            (Photometric::Palette, Image::U8(_)) => return read_palette(&tags, 1 << bits),
            _ => {}
        }
        Ok(SampleLayout::Channels(layout.raster.channels))
    }
}

fn read_palette(tags: &Directory, len: usize) -> Result<SampleLayout> {
    let map = tags.read_numbers(COLOUR_MAP, 3 * len)?;
    ensure!(map.len() == 3 * len, CorruptData, "is corrupt: its palette is missing");
    // Entries should have 16 bits, but some writers store 8.
    let shift = if map.iter().all(|&level| level < 256) { 0 } else { 8 };
    let level = |index: usize| (map[index] >> shift) as u8;
    Ok(SampleLayout::Palette(SampleLayout::pad_palette(
        (0..len).map(|index| [level(index), level(len + index), level(2 * len + index), 255]),
    )))
}
