//! One reader for each file format.

mod cine;
mod contiguous;
mod ffmpeg;
mod metaimage;
mod mraw;
mod npy;
mod nrrd;
mod raw;
mod still;
mod stream;
mod text;
mod tiff;
mod volume_header;

pub(crate) use still::LABEL_CHUNK;

use crate::file::{Input, extension};
use crate::stack::{Reader, Stack};
use crate::{ReadOptions, bail, ensure, with_path};
use meltwatch_core::Result;
use std::path::Path;

/// The extensions of files that count as images in a directory. Of files with one stem, the earliest here is read.
pub(crate) const IMAGE_EXTENSIONS: [&str; 14] =
    ["tif", "tiff", "tf8", "btf", "npy", "nrrd", "nhdr", "mha", "mhd", "raw", "png", "bmp", "jpg", "jpeg"];

/// Opens a file by its signature, or by its extension where the format has none.
pub(crate) fn open(path: &Path, options: &ReadOptions) -> Result<Stack> {
    with_path(path, || {
        let input = Input::open(path)?;
        ensure!(input.len > 0, CorruptData, "is empty");
        let (head, extension) = (input.read_head(8)?, extension(path));
        let is_video = ffmpeg::EXTENSIONS.contains(&extension.as_str());
        let has_header = is_video
            || extension != "raw" && IMAGE_EXTENSIONS.contains(&extension.as_str())
            || ["cine", "mraw", "cih", "cihx"].contains(&extension.as_str());
        let mut stack = match (head.as_slice(), extension.as_str()) {
            _ if options.raw_shape.is_some() && !has_header => raw::open(input, path, options),
            (_, "raw" | "bin" | "dat" | "vol") => raw::open(input, path, options),
            (_, "mraw" | "cih" | "cihx") => mraw::open(path),
            (_, "mha" | "mhd") => metaimage::open(input, path),
            ([b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..], _) => tiff::open(input),
            ([0x89, b'P', b'N', b'G', ..], _) => still::open_png(input),
            ([0xFF, 0xD8, 0xFF, ..], _) if !is_video => still::open_jpeg(input),
            ([b'B', b'M', ..], _) => still::open_bmp(input),
            ([b'C', b'I', 44, 0, ..], _) => cine::open(input),
            ([b'N', b'R', b'R', b'D', ..], _) => nrrd::open(input, path),
            ([0x93, b'N', b'U', b'M', b'P', b'Y', ..], _) => npy::open(input),
            _ if is_video => ffmpeg::open(&input, path, options),
            _ if has_header => bail!(CorruptData, "is corrupt, or is not a {extension} file"),
            _ => bail!(
                UnsupportedFormat,
                "is not TIFF, PNG, JPEG, BMP, MRAW, CINE, NRRD, MetaImage, NPY or a video. \
                 For headerless data, set `raw_shape` and `raw_type`"
            ),
        }?;
        stack.files.insert(0, path.into());
        stack.files.dedup();
        Ok(stack)
    })
}
