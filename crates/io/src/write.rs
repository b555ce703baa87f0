//! Writing masks, images, videos and volumes.

use crate::file::extension;
use crate::formats::LABEL_CHUNK;
use crate::{SampleType, UNLABELLED, bail, ensure, limits, with_path, write_atomically};
use meltwatch_core::{Frames, Image, Result, Spacing, check, with_pixels};
use ndarray::{ArrayView2, Axis};
use png::{BitDepth, ColorType};
use std::io::Write;
use std::path::Path;

const IS_BIG_ENDIAN: bool = cfg!(target_endian = "big");

/// The axis along which the images of a stack are arranged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StackScale {
    /// Nothing is recorded.
    Unknown,
    /// Time: a video with this many frames a second.
    Fps(f64),
    /// Distance: a volume with cells of this size.
    Spacing(Spacing),
}

/// Writes a grey PNG that is 0 where `mask` is, and 255 elsewhere.
pub fn write_mask(path: impl AsRef<Path>, mask: ArrayView2<u8>) -> Result<()> {
    let mask = mask.as_standard_layout();
    let bytes = mask.as_slice().expect("the layout is standard").iter();
    let bytes: Vec<u8> = bytes.map(|&label| if label == 0 { 0 } else { 255 }).collect();
    write_png(path.as_ref(), mask.dim(), BitDepth::Eight, None, &bytes)
}

/// Writes a palette PNG whose indices are the `labels`. Class 0 should be black.
///
/// Pixels may be [`UNLABELLED`], and are drawn grey. The file states that its indices are labels, so
/// [`Masks`](crate::Masks) reads it without inference.
pub fn write_class_mask(path: impl AsRef<Path>, labels: ArrayView2<u8>, palette: &[[u8; 3]]) -> Result<()> {
    let max_class = labels.fold(0, |max, &label| if label == UNLABELLED { max } else { label.max(max) });
    check::ensure_in_range("palette.len()", palette.len(), usize::from(max_class) + 1..=256)?;
    let labels = labels.as_standard_layout();
    let (bytes, mut palette) = (labels.as_slice().expect("the layout is standard"), palette.to_vec());
    if bytes.contains(&UNLABELLED) {
        palette.resize(256, [128; 3]);
    }
    write_png(path.as_ref(), labels.dim(), BitDepth::Eight, Some(&palette), bytes)
}

/// Writes a `.png` (`u8` or `u16`) or a `.tif` (any type), by the extension of `path`.
pub fn write_image(path: impl AsRef<Path>, image: &Image) -> Result<()> {
    let path = path.as_ref();
    with_path(path, || match (extension(path).as_str(), image) {
        ("tif" | "tiff", _) => with_pixels!(image, |pixels| write_tiff(
            path,
            &pixels.view().insert_axis(Axis(0)),
            StackScale::Unknown
        )),
        ("png", Image::U8(pixels)) => {
            let pixels = pixels.as_standard_layout();
            write_png(
                path,
                image.dim(),
                BitDepth::Eight,
                None,
                pixels.as_slice().expect("the layout is standard"),
            )
        }
        ("png", Image::U16(pixels)) => {
            let bytes: Vec<[u8; 2]> = pixels.iter().map(|pixel| pixel.to_be_bytes()).collect();
            write_png(path, image.dim(), BitDepth::Sixteen, None, bytes.as_flattened())
        }
        _ => bail!(UnsupportedFormat, "the extension must be .tif or, for u8 and u16 pixels, .png"),
    })
}

fn write_png(
    path: &Path,
    dim: (usize, usize),
    depth: BitDepth,
    palette: Option<&[[u8; 3]]>,
    bytes: &[u8],
) -> Result<()> {
    write_atomically(path, |out| {
        limits::validate_dim(dim.0 as u64, dim.1 as u64)?;
        let mut encoder = png::Encoder::new(out, dim.1 as u32, dim.0 as u32);
        encoder.set_color(if palette.is_some() { ColorType::Indexed } else { ColorType::Grayscale });
        encoder.set_depth(depth);
        if let Some(palette) = palette {
            encoder.set_palette(palette.as_flattened());
            encoder
                .add_text_chunk(LABEL_CHUNK.0.into(), LABEL_CHUNK.1.into())
                .map_err(std::io::Error::from)?;
        }
        // The fastest compressor shortens only runs of zeros, which the Up filter produces.
        encoder.set_compression(png::Compression::Fastest);
        encoder.set_filter(png::Filter::Up);
        let mut writer = encoder.write_header().map_err(std::io::Error::from)?;
        Ok(writer.write_image_data(bytes).and_then(|()| writer.finish()).map_err(std::io::Error::from)?)
    })
}

/// Writes an uncompressed NRRD volume, slice by slice.
pub fn write_nrrd(path: impl AsRef<Path>, frames: &dyn Frames, spacing: Spacing) -> Result<()> {
    spacing.validate()?;
    write_atomically(path, |out| {
        let (len, (rows, columns), Spacing { x, y, z }) = (frames.info().len, frames.info().dim, spacing);
        write_pixels(out, frames, |sample| {
            let name = match sample {
                SampleType::U8 => "uint8",
                SampleType::U16 => "uint16",
                _ => "float",
            };
            let endian = if IS_BIG_ENDIAN { "big" } else { "little" };
            let header = format!(
                "NRRD0004\ntype: {name}\ndimension: 3\nsizes: {columns} {rows} {len}\nspacings: {x} {y} {z}\n\
                 units: \"mm\" \"mm\" \"mm\"\nendian: {endian}\nencoding: raw\n\n"
            );
            header.into_bytes()
        })
    })
}

/// Writes an uncompressed TIFF stack, image by image, as ImageJ lays it out and reads it.
pub fn write_tiff(path: impl AsRef<Path>, frames: &dyn Frames, scale: StackScale) -> Result<()> {
    let (len, dim) = (frames.info().len, frames.info().dim);
    let (axis, pixel) = match scale {
        StackScale::Unknown => (format!("slices={len}\n"), [1.0; 2]),
        StackScale::Fps(fps) => check::ensure_positive("fps", fps)
            .map(|()| (format!("frames={len}\nfinterval={}\n", 1.0 / fps), [1.0; 2]))?,
        StackScale::Spacing(spacing @ Spacing { x, y, z }) => {
            spacing.validate().map(|()| (format!("slices={len}\nunit=mm\nspacing={z}\n"), [x, y]))?
        }
    };
    let mut description = format!("ImageJ=1.11a\nimages={len}\n{axis}\0").into_bytes();
    description.resize(description.len().next_multiple_of(8), 0);
    write_atomically(path, |out| {
        let mut tiff_layout = None;
        write_pixels(out, frames, |sample| {
            let layout = TiffLayout { len: len as u64, dim, sample, description: description.len() as u64 };
            let mut head = if IS_BIG_ENDIAN { b"MM\0\x2a" } else { b"II\x2a\0" }.to_vec();
            head.extend(8u32.to_ne_bytes());
            head.extend(layout.encode_directory(0));
            // Pixels in a millimetre, as fractions that are exact to the nanometre.
            head.extend(
                pixel
                    .into_iter()
                    .flat_map(|size| [1_000_000, (size * 1e6).round() as u32])
                    .flat_map(u32::to_ne_bytes),
            );
            head.extend(&description);
            tiff_layout = Some(layout);
            head
        })?;
        let Some(layout) = tiff_layout.filter(TiffLayout::can_list_all_pages) else { return Ok(()) };
        out.write_all(&[0][..(layout.pixel_offset(layout.len) % 2) as usize])?;
        (1..layout.len).try_for_each(|page| Ok(out.write_all(&layout.encode_directory(page))?))
    })
}

/// The header, the first directory, the resolutions, the description, all pixels, then the other directories.
struct TiffLayout {
    len: u64,
    dim: (usize, usize),
    sample: SampleType,
    description: u64,
}

impl TiffLayout {
    const DIRECTORY: u64 = 2 + 13 * 12 + 4;
    const RESOLUTIONS: u64 = 8 + Self::DIRECTORY;

    fn page_bytes(&self) -> u64 {
        (self.dim.0 * self.dim.1) as u64 * u64::from(self.sample.bits() / 8)
    }

    fn pixel_offset(&self, page: u64) -> u64 {
        Self::RESOLUTIONS + 16 + self.description + page * self.page_bytes()
    }

    fn directory_offset(&self, page: u64) -> u64 {
        self.pixel_offset(self.len).next_multiple_of(2) + (page - 1) * Self::DIRECTORY
    }

    /// Past 4 GB, offsets do not fit. ImageJ then lists the first page alone, and counts on the description.
    fn can_list_all_pages(&self) -> bool {
        self.directory_offset(self.len) <= u32::MAX.into()
    }

    fn encode_directory(&self, page: u64) -> Vec<u8> {
        const TEXT: u16 = 2;
        const SHORT: u16 = 3;
        const LONG: u16 = 4;
        const FRACTION: u16 = 5;
        let (rows, columns) = (self.dim.0 as u64, self.dim.1 as u64);
        let entries: [(u16, u16, u64, u64); 13] = [
            (256, LONG, 1, columns),
            (257, LONG, 1, rows),
            (258, SHORT, 1, self.sample.bits().into()),
            (259, SHORT, 1, 1), // uncompressed
            (262, SHORT, 1, 1), // black is zero
            (270, TEXT, self.description, Self::RESOLUTIONS + 16),
            (273, LONG, 1, self.pixel_offset(page)),
            (278, LONG, 1, rows), // one strip
            (279, LONG, 1, self.page_bytes()),
            (282, FRACTION, 1, Self::RESOLUTIONS),
            (283, FRACTION, 1, Self::RESOLUTIONS + 8),
            (296, SHORT, 1, 1), // the resolution is not dpi
            (339, SHORT, 1, if self.sample == SampleType::F32 { 3 } else { 1 }),
        ];
        let mut bytes = (entries.len() as u16).to_ne_bytes().to_vec();
        for (tag, kind, count, value) in entries {
            bytes.extend([tag, kind].into_iter().flat_map(u16::to_ne_bytes));
            let value = if kind == SHORT && IS_BIG_ENDIAN { value << 16 } else { value };
            bytes.extend([count as u32, value as u32].into_iter().flat_map(u32::to_ne_bytes));
        }
        let next = if page + 1 < self.len && self.can_list_all_pages() {
            self.directory_offset(page + 1)
        } else {
            0
        };
        bytes.extend((next as u32).to_ne_bytes());
        bytes
    }
}

/// Writes a header, made for the type of the first image, then every image in the machine's byte order.
fn write_pixels(
    out: &mut dyn Write,
    frames: &dyn Frames,
    header: impl FnOnce(SampleType) -> Vec<u8>,
) -> Result<()> {
    let (info, mut image) = (frames.info(), Image::default());
    let get_sample_type = |image: &Image| match image {
        Image::U8(_) => SampleType::U8,
        Image::U16(_) => SampleType::U16,
        Image::F32(_) => SampleType::F32,
    };
    limits::validate_len(info.len as u64)?;
    limits::validate_dim(info.dim.0 as u64, info.dim.1 as u64)?;
    frames.read_into(0, &mut image)?;
    let sample = get_sample_type(&image);
    out.write_all(&header(sample))?;
    for index in 0..info.len {
        if index > 0 {
            frames.read_into(index, &mut image)?;
        }
        ensure!(
            image.dim() == info.dim && get_sample_type(&image) == sample,
            ShapeMismatch,
            "image {index} differs from the first in shape or type"
        );
        with_pixels!(&image, |pixels| {
            let pixels = pixels.as_standard_layout();
            out.write_all(bytemuck::cast_slice(pixels.as_slice().expect("the layout is standard")))
        })?;
    }
    Ok(())
}
