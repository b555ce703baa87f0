//! NRRD: attached or detached; raw, gzip or text.

use super::Stack;
use super::contiguous::Contiguous;
use super::text::{self, Fields, MAX_HEADER_BYTES};
use super::volume_header::{HeaderGeometry, list_data_files, open_data_files, vector_length};
use crate::SampleType::{self, *};
use crate::colour::SampleLayout;
use crate::file::Input;
use crate::sample::Raster;
use crate::{bail, ensure};
use meltwatch_core::{Error, Image, Result, with_pixels};
use ndarray::s;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// The layout of the voxels in one file.
#[derive(Clone)]
struct DataLayout {
    raster: Raster,
    len: usize,
    encoding: String,
    line_skip: u64,
    byte_skip: i64,
}

pub(super) fn open(input: Input, path: &Path) -> Result<Stack> {
    let head = input.read_head(MAX_HEADER_BYTES)?;
    let header_len = text::find_header_len(&head, <[u8]>::is_empty).unwrap_or(head.len());
    let header = String::from_utf8_lossy(&head[..header_len]);
    let fields: Fields = header.lines().filter_map(|line| line.split_once(": ")).collect();

    let sizes = fields.numbers("sizes")?;
    let is_consistent = fields.number("dimension")? == Some(sizes.len());
    ensure!(is_consistent, CorruptData, "the header's \"sizes\" do not match its \"dimension\"");
    let kinds = fields.text("kinds").unwrap_or_default().to_lowercase();
    let axis_kinds: Vec<&str> = kinds.split_whitespace().collect();
    let has_colour_planes =
        sizes.get(2) == Some(&3) && matches!(axis_kinds.get(2), Some(&("rgb-color" | "3-color")));
    let is_sequence_axis = |(axis, kind): (usize, &&str)| {
        ["domain", "space", "time", "none", "???"].contains(kind)
            || axis >= 2 && (has_colour_planes || *kind == "list" || sizes.get(axis) == Some(&1))
    };
    ensure!(
        axis_kinds.iter().enumerate().all(is_sequence_axis),
        UnsupportedFormat,
        "has several values per voxel (kinds: {kinds}), expected one"
    );
    let (len, dim) = text::validate_shape(&sizes)?;
    let encoding = fields.require("encoding")?.to_lowercase();
    let mut raster = Raster::new(dim, parse_sample_type(fields.require("type")?)?);
    raster.big_endian =
        raster.bits > 8 && !is_text(&encoding) && fields.require("endian")?.eq_ignore_ascii_case("big");
    let (line_skip, byte_skip) =
        (fields.number("line skip")?.unwrap_or(0), fields.number("byte skip")?.unwrap_or(0));
    let mut layout = DataLayout { raster, len, encoding, line_skip, byte_skip };

    let mut stack = match fields.text("data file") {
        None => layout.open(input, header_len as u64)?,
        Some(specification) => {
            let following_lines = header.lines().skip_while(|line| !line.contains(": LIST")).skip(1);
            let files = list_data_files(path, specification, following_lines, len)?;
            layout.len /= files.len();
            open_data_files(files, move |path| layout.open(Input::open(path)?, 0))?
        }
    };
    if has_colour_planes {
        stack = interleave_colour_planes(stack);
    }
    read_geometry(&fields)?.apply(&mut stack);
    Ok(stack)
}

fn is_text(encoding: &str) -> bool {
    matches!(encoding, "ascii" | "text" | "txt")
}

impl DataLayout {
    fn open(&self, input: Input, mut offset: u64) -> Result<Stack> {
        let mut lines = BufReader::new(input.reader_at(offset));
        for _ in 0..self.line_skip {
            let line_len = lines.skip_until(b'\n')?;
            ensure!(
                line_len > 0,
                CorruptData,
                "is truncated: it ends within the lines that the header skips"
            );
            offset += line_len as u64;
        }
        let mut data = Contiguous { input, offset, raster: self.raster, len: self.len };
        match (self.encoding.as_str(), u64::try_from(self.byte_skip)) {
            ("gzip" | "gz", Ok(skip)) => data.into_inflated_stack("NRRD", skip),
            ("raw", skip) => {
                // A negative skip means that the data ends where the file does.
                let from_end = data.input.len.saturating_sub(data.byte_count()).max(offset);
                data.offset = skip.map_or(from_end, |skip| offset.saturating_add(skip));
                data.into_exact_stack("NRRD")
            }
            (encoding, Ok(0)) if is_text(encoding) => data.into_text_stack("NRRD"),
            (encoding, _) => bail!(
                UnsupportedFormat,
                "the encoding {encoding:?} with a byte skip of {} is not supported: save it as raw or gzip",
                self.byte_skip
            ),
        }
    }
}

/// Reads the three images of `stack` as the red, green and blue of one.
fn interleave_colour_planes(mut stack: Stack) -> Stack {
    (stack.info.len, stack.ids) = (1, None);
    stack.notes.push("The image is stored in colour and read as grey.".into());
    stack.wrap_reader(|reader, _, image| {
        let mut planes: [Image; 3] = Default::default();
        for (index, plane) in planes.iter_mut().enumerate() {
            reader.read(index, plane)?;
        }
        let (rows, columns) = planes[0].dim();
        for (index, plane) in planes.iter().enumerate() {
            with_pixels!(plane, |plane| image
                .ensure_shape((rows, 3 * columns))
                .slice_mut(s![.., index..;3])
                .assign(plane));
        }
        Ok(SampleLayout::Channels(3))
    })
}

fn read_geometry(fields: &Fields) -> Result<HeaderGeometry<'_>> {
    let signs = match fields.text("space").unwrap_or_default().to_lowercase().trim_end_matches("-time") {
        "right-anterior-superior" | "ras" | "rast" => [-1.0, -1.0, 1.0],
        "left-anterior-superior" | "las" | "last" => [1.0, -1.0, 1.0],
        _ => [1.0; 3],
    };
    let parse_vectors = |key| -> Vec<Vec<f64>> {
        let vectors = fields.text(key).unwrap_or_default().split('(').skip(1);
        let parse_vector = |vector: &str| {
            let components = vector.split(')').next().unwrap_or_default().split(',').zip(signs);
            components.map(|(text, sign)| sign * text.trim().parse().unwrap_or(f64::NAN) + 0.0).collect()
        };
        vectors.map(parse_vector).collect()
    };
    let directions = parse_vectors("space directions");
    let (steps, units_key) = if directions.is_empty() {
        (fields.numbers("spacings")?, "units")
    } else {
        (directions.iter().map(|direction| vector_length(direction)).collect(), "space units")
    };
    let units = fields.text(units_key).unwrap_or_default().split_whitespace().collect();
    Ok(HeaderGeometry { steps, directions, origin: parse_vectors("space origin").concat(), units })
}

fn parse_sample_type(name: &str) -> Result<SampleType> {
    let name = name.to_lowercase();
    Ok(match name.trim_end_matches("_t").trim_start_matches("signed ") {
        "char" => I8,
        "uchar" | "unsigned char" => U8,
        "short" | "short int" => I16,
        "ushort" | "unsigned short" | "unsigned short int" => U16,
        "int" => I32,
        "uint" | "unsigned int" => U32,
        "longlong" | "long long" | "long long int" => I64,
        "ulonglong" | "unsigned long long" | "unsigned long long int" => U64,
        "float" => F32,
        "double" => F64,
        sized => sized
            .parse()
            .map_err(|_| Error::unsupported_format(format!("the type {name:?} is not numeric")))?,
    })
}
