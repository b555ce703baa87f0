//! MetaImage: `.mha`, or `.mhd` with data files; raw or compressed.

use super::Stack;
use super::contiguous::Contiguous;
use super::text::{self, Fields, MAX_HEADER_BYTES};
use super::volume_header::{HeaderGeometry, list_data_files, open_data_files};
use crate::SampleType::{self, *};
use crate::file::Input;
use crate::sample::Raster;
use crate::{bail, ensure};
use meltwatch_core::Result;
use std::path::Path;

pub(super) fn open(input: Input, path: &Path) -> Result<Stack> {
    let head = input.read_head(MAX_HEADER_BYTES)?;
    let Some(header_len) = text::find_header_len(&head, |line| line.starts_with(b"ElementDataFile")) else {
        bail!(CorruptData, "is truncated or is not MetaImage: the header has no \"ElementDataFile\"")
    };
    let fields = Fields::parse(&String::from_utf8_lossy(&head[..header_len]), '=');
    let get_flag = |key| fields.text(key).map(|value| value.starts_with(['T', 't', '1']));

    let sizes = fields.numbers("DimSize")?;
    let is_consistent = fields.number("NDims")? == Some(sizes.len());
    ensure!(is_consistent, CorruptData, "the header's \"DimSize\" does not match its \"NDims\"");
    let (len, dim) = text::validate_shape(&sizes)?;
    let mut raster = Raster::new(dim, parse_sample_type(fields.require("ElementType")?)?);
    raster.big_endian =
        get_flag("BinaryDataByteOrderMSB").or(get_flag("ElementByteOrderMSB")).unwrap_or(false);
    let channels = fields.number("ElementNumberOfChannels")?.unwrap_or(1);
    ensure!(
        matches!(channels, 1 | 3 | 4),
        UnsupportedFormat,
        "has {channels} channels, expected grey or RGB"
    );
    raster.channels = channels;

    let (is_text, is_compressed) =
        (get_flag("BinaryData") == Some(false), get_flag("CompressedData") == Some(true));
    let header_size = fields.number::<i64>("HeaderSize")?.unwrap_or(0);
    let open_data = move |input: Input, offset: u64, len: usize| {
        let mut data = Contiguous { input, offset, raster, len };
        match header_size {
            0 => {}
            ..0 => data.offset = data.input.len.saturating_sub(data.byte_count()).max(offset),
            size => data.offset = size as u64,
        }
        match (is_text, is_compressed) {
            (true, _) => data.into_text_stack("MetaImage"),
            (_, true) => data.into_inflated_stack("MetaImage", 0),
            _ => data.into_exact_stack("MetaImage"),
        }
    };
    let specification = fields.require("ElementDataFile")?;
    let mut stack = if specification.eq_ignore_ascii_case("local") {
        open_data(input, header_len as u64, len)?
    } else {
        let following_text = String::from_utf8_lossy(&head[header_len..]);
        let files = list_data_files(path, specification, following_text.lines(), len)?;
        let len = len / files.len();
        open_data_files(files, move |path| open_data(Input::open(path)?, 0, len))?
    };

    let read_numbers = |keys: &[&str]| {
        keys.iter()
            .find(|key| fields.text(key).is_some())
            .map_or(Ok(Vec::new()), |key| fields.numbers::<f64>(key))
    };
    let matrix = read_numbers(&["TransformMatrix", "Orientation", "Rotation"])?;
    let geometry = HeaderGeometry {
        steps: read_numbers(&["ElementSpacing", "ElementSize"])?,
        directions: matrix.chunks_exact(sizes.len()).map(<[f64]>::to_vec).collect(),
        origin: read_numbers(&["Offset", "Origin", "Position"])?,
        units: vec![fields.text("DistanceUnits").unwrap_or_default(); 3],
    };
    geometry.apply(&mut stack);
    Ok(stack)
}

fn parse_sample_type(name: &str) -> Result<SampleType> {
    Ok(match name.trim_end_matches("_ARRAY") {
        "MET_CHAR" => I8,
        "MET_UCHAR" => U8,
        "MET_SHORT" => I16,
        "MET_USHORT" => U16,
        "MET_INT" | "MET_LONG" => I32,
        "MET_UINT" | "MET_ULONG" => U32,
        "MET_LONG_LONG" => I64,
        "MET_ULONG_LONG" => U64,
        "MET_FLOAT" => F32,
        "MET_DOUBLE" => F64,
        _ => bail!(UnsupportedFormat, "the element type {name:?} is not numeric"),
    })
}
