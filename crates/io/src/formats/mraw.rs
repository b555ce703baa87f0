//! Photron MRAW, described by a CIH (text) or CIHX (XML) file of the same name.

use super::Stack;
use super::contiguous::Contiguous;
use super::text::{Fields, MAX_HEADER_BYTES};
use crate::file::{Input, extension};
use crate::sample::Raster;
use crate::{bail, ensure, limits, with_path};
use meltwatch_core::Result;
use std::path::{Path, PathBuf};

/// CIH's name for each field that is needed, and its parent and element in CIHX.
const FIELDS: [(&str, &str, &str); 10] = [
    ("File Format", "imageFileInfo", "fileFormat"),
    ("Image Width", "resolution", "width"),
    ("Image Height", "resolution", "height"),
    ("Color Type", "colorInfo", "type"),
    ("Color Bit", "colorInfo", "bit"),
    ("EffectiveBit Depth", "effectiveBit", "depth"),
    ("EffectiveBit Side", "effectiveBit", "side"),
    ("Total Frame", "frameInfo", "totalFrame"),
    ("Save Step", "frameInfo", "skipFrame"),
    ("Record Rate(fps)", "recordInfo", "recordRate"),
];

pub(super) fn open(path: &Path) -> Result<Stack> {
    let header = if extension(path) == "mraw" { find_header(path) } else { Some(path.into()) };
    let Some(header) = header else {
        bail!(InvalidInput, "requires the .cihx or .cih file of the same name beside it")
    };
    let fields = with_path(&header, || read_fields(&header))?;
    let format = fields.text("File Format").unwrap_or("MRAW");
    ensure!(
        format.eq_ignore_ascii_case("mraw"),
        UnsupportedFormat,
        "describes a recording saved as {format}: open that instead"
    );
    let Some(data) = find_sibling(path, &["mraw", "MRAW"]) else {
        bail!(InvalidInput, "requires the .mraw file of the same name beside it")
    };

    let dim = limits::validate_dim(
        fields.required_number("Image Height")?,
        fields.required_number("Image Width")?,
    )?;
    let raster = match fields.required_number("Color Bit")? {
        bits @ (8 | 10 | 12 | 16) => Raster::packed(dim, bits),
        bits @ (24 | 30 | 36 | 48) => Raster { channels: 3, ..Raster::packed(dim, bits / 3) },
        bits => bail!(UnsupportedFormat, "has {bits} bits per pixel, expected 8, 10, 12 or 16 per channel"),
    };
    let is_mosaic = raster.channels == 1
        && fields.text("Color Type").is_some_and(|kind| kind.to_lowercase().contains("bayer"));
    ensure!(
        !is_mosaic,
        UnsupportedFormat,
        "contains a colour sensor's raw mosaic: save it as colour or as grey"
    );
    let row_bits = dim.1 * raster.channels * usize::from(raster.bits);
    ensure!(
        row_bits.is_multiple_of(8),
        UnsupportedFormat,
        "its packed rows of {} pixels do not end on a byte",
        dim.1
    );
    let len = limits::validate_len(fields.required_number("Total Frame")?)?;
    let mut stack = with_path(&data, || {
        Contiguous { input: Input::open(&data)?, offset: 0, raster, len }.into_exact_stack("MRAW")
    })?;

    // Values in the high bits of a word are not shifted.
    if let Some(depth) = fields.number("EffectiveBit Depth")?.filter(|depth| (8..raster.bits).contains(depth))
    {
        match fields.text("EffectiveBit Side").unwrap_or_default().to_lowercase().as_str() {
            "lower" => stack.set_bit_depth(depth),
            "higher" => {
                stack.info.white_level = Some((((1u32 << depth) - 1) << (raster.bits - depth)) as f32)
            }
            _ => {}
        }
    }
    stack.set_fps(compute_fps(&fields)?);
    if let (Some(step @ 2..), Some(rate)) =
        (fields.number::<u32>("Save Step")?, fields.text("Record Rate(fps)"))
    {
        stack.notes.push(format!("Recorded at {rate} fps, but only one frame in {step} was saved."));
    }
    stack.files.extend([header, data].into_iter().filter(|file| file != path));
    Ok(stack)
}

/// The rate in the header that Photron's software writes beside an exported video, unless it describes a
/// recording with another `frame_count`.
pub(super) fn read_recorded_fps(video: &Path, frame_count: usize) -> Result<Option<f64>> {
    let Some(header) = find_header(video) else { return Ok(None) };
    with_path(&header, || {
        let fields = read_fields(&header)?;
        let is_same_recording = fields.number("Total Frame")?.is_none_or(|count: usize| count == frame_count);
        Ok(Some(compute_fps(&fields)?).filter(|fps| is_same_recording && fps.is_finite() && *fps > 0.0))
    })
}

/// The rate of the saved frames, which may be every n-th of those recorded.
fn compute_fps(fields: &Fields) -> Result<f64> {
    let step = fields.number::<u32>("Save Step")?.unwrap_or(1).max(1);
    Ok(fields.number("Record Rate(fps)")?.unwrap_or(f64::NAN) / f64::from(step))
}

fn find_header(path: &Path) -> Option<PathBuf> {
    find_sibling(path, &["cihx", "CIHX", "cih", "CIH"])
}

fn find_sibling(path: &Path, extensions: &[&str]) -> Option<PathBuf> {
    extensions.iter().map(|extension| path.with_extension(extension)).find(|file| file.is_file())
}

fn read_fields(header: &Path) -> Result<Fields> {
    let bytes = Input::open(header)?.read_head(16 * MAX_HEADER_BYTES)?;
    let text = String::from_utf8_lossy(&bytes);
    if extension(header) == "cih" {
        return Ok(Fields::parse(&text, ':'));
    }
    // The XML lies between binary blocks, and the few elements needed are flat, with no attributes.
    let Some(xml) = find_element(&text, "cih") else {
        bail!(CorruptData, "is truncated or is not CIHX: it has no <cih> element")
    };
    let pairs = FIELDS.iter().filter_map(|&(key, parent, name)| {
        let scope = if parent == "resolution" { find_element(xml, "imageDataInfo")? } else { xml };
        Some((key, find_element(find_element(scope, parent)?, name)?))
    });
    Ok(pairs.collect())
}

fn find_element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    rest.split_once(&format!("</{name}>")).map(|(content, _)| content)
}
