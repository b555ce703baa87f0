//! Common Layer Interface 2.0, ASCII and binary. Only an index and one layer are in memory at a time.

mod binary;
mod header;
mod index;
mod text;

use super::{BuildFile, FileStatistics};
use header::Header;
use index::Index;
use meltwatch_core::{Error, Result};
use meltwatch_geometry::{Body, GeometryBuilder, Outline, SliceReader, signed_area};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

/// The most bytes of one layer.
const MAX_LAYER_BYTES: u64 = 256 << 20;
/// `$$GEOMETRYEND` is looked for in this many bytes at the end of an ASCII file.
const TAIL_BYTES: u64 = 1 << 16;
const BUFFER_BYTES: usize = 1 << 16;
/// Slicers give these labels to whatever a file holds.
const PLACEHOLDER_LABELS: [&str; 2] = ["part1", "default"];

enum Command {
    /// The height of the layer's top, in the file's units.
    Layer(f64),
    /// Its points are in [`CommandReader::points`], in the file's units.
    Path {
        id: i64,
        kind: PathKind,
        is_short: bool,
    },
    End,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
enum PathKind {
    Hole,
    Boundary,
    Open,
    Hatches,
}

impl PathKind {
    fn from_direction(direction: u32) -> Result<Self> {
        let kind = [Self::Hole, Self::Boundary, Self::Open].get(direction as usize).copied();
        kind.ok_or_else(|| {
            Error::corrupt_data(format!("a polyline's direction must be 0, 1 or 2, got {direction}"))
        })
    }

    fn count_points(self, stated_count: u32) -> u64 {
        u64::from(stated_count) * if self == Self::Hatches { 2 } else { 1 }
    }
}

struct CommandReader<R> {
    reader: R,
    is_binary: bool,
    /// The number of unread bytes.
    remaining: u64,
    bytes: Vec<u8>,
    points: Vec<[f64; 2]>,
}

impl<R: Read> CommandReader<BufReader<std::io::Take<R>>> {
    fn new(reader: R, length: u64, is_binary: bool) -> Self {
        let reader = BufReader::with_capacity(BUFFER_BYTES, reader.take(length));
        Self { reader, is_binary, remaining: length, bytes: Vec::new(), points: Vec::new() }
    }
}

impl<R: BufRead> CommandReader<R> {
    fn read_command(&mut self) -> Result<Command> {
        if self.remaining == 0 {
            return Ok(Command::End);
        }
        if self.is_binary {
            return binary::read_binary_command(
                &mut self.reader,
                &mut self.remaining,
                &mut self.bytes,
                &mut self.points,
            );
        }
        match text::read_text_command(&mut self.reader, &mut self.bytes)? {
            0 => return Err(Error::corrupt_data("was truncated after it was opened")),
            length => self.remaining -= length,
        }
        text::parse_text_command(&self.bytes, &mut self.points)
    }
}

fn to_signed(value: f64) -> f64 {
    f64::from(value as u16 as i16)
}

pub(super) fn read_cli(
    file: &BuildFile,
    builder: GeometryBuilder,
) -> Result<(GeometryBuilder, FileStatistics)> {
    let mut input = File::open(file.path)?;
    let length = input.metadata()?.len();
    let (header, start) = header::read_header(&mut BufReader::new(&input))?;
    if !header.is_binary {
        ensure_end_marker(&mut input, length)?;
    }
    input.seek(SeekFrom::Start(start))?;
    let commands = CommandReader::new(&input, length.saturating_sub(start), header.is_binary);
    let mut index = index::build_index(&header, commands, length)?;

    let is_single = index.bounds.len() == 1;
    let bodies = index.bounds.iter().map(|(id, &bounds)| {
        let is_name = |label: &&String| {
            !(label.is_empty() || is_single && PLACEHOLDER_LABELS.contains(&label.as_str()))
        };
        let name = match header.labels.get(id).filter(is_name) {
            Some(label) => label.clone(),
            None if is_single => file.stem.clone(),
            None => format!("{}_{id}", file.stem),
        };
        Body { role: file.get_role(&name), name, bounds }
    });
    let bodies = bodies.collect();
    let format =
        if header.is_binary { "Common Layer Interface, binary" } else { "Common Layer Interface, ASCII" };
    let statistics = FileStatistics { format, ..std::mem::take(&mut index.statistics) };
    let ids = index.bounds.keys().copied().collect();
    let layers = LayerReader { path: file.path.into(), input: Mutex::new(input), header, index, ids };
    Ok((builder.reader(bodies, layers), statistics))
}

/// Refuses a truncated ASCII file before any of it is parsed.
fn ensure_end_marker(input: &mut File, length: u64) -> Result<()> {
    let mut tail = Vec::new();
    input.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES)))?;
    input.take(TAIL_BYTES).read_to_end(&mut tail)?;
    match memchr::memmem::find(&tail, b"$$GEOMETRYEND") {
        Some(_) => Ok(()),
        None => Err(Error::corrupt_data("is truncated: it does not end with $$GEOMETRYEND")),
    }
}

struct LayerReader {
    path: PathBuf,
    input: Mutex<File>,
    header: Header,
    index: Index,
    /// The id of each body, in increasing order.
    ids: Vec<i64>,
}

/// The paths of one body in one layer.
#[derive(Default)]
struct Paths {
    contours: Vec<(PathKind, Vec<[f64; 2]>)>,
    lines: Vec<Vec<[f64; 2]>>,
    hatches: Vec<[f64; 2]>,
}

impl Paths {
    fn into_outline(mut self) -> Outline {
        // The direction flag decides, unless the writer gives every contour the same one.
        if self.contours.iter().any(|(kind, _)| *kind != self.contours[0].0) {
            for (kind, contour) in &mut self.contours {
                if (signed_area(contour) < 0.0) != (*kind == PathKind::Hole) {
                    contour.reverse();
                }
            }
        }
        // Hatches only fill the contours, if there are any.
        if self.contours.is_empty() {
            self.lines.extend(self.hatches.chunks_exact(2).map(<[_]>::to_vec));
        }
        Outline {
            contours: self.contours.into_iter().map(|(_, contour)| contour).collect(),
            lines: self.lines,
        }
    }
}

impl LayerReader {
    fn parse_layer(&self, layer: usize) -> Result<Vec<(usize, Outline)>> {
        let (start, end) = (self.index.offsets[layer], self.index.offsets[layer + 1]);
        let mut bytes = vec![0; (end - start) as usize];
        {
            let mut input = self.input.lock().unwrap_or_else(PoisonError::into_inner);
            input.seek(SeekFrom::Start(start))?;
            input.read_exact(&mut bytes)?;
        }
        let mut commands = CommandReader::new(&bytes[..], end - start, self.header.is_binary);
        let mut bodies = BTreeMap::<usize, Paths>::new();
        while commands.remaining > 0 {
            let Command::Path { id, kind, is_short } = commands.read_command()? else { continue };
            let Ok(body) = self.ids.binary_search(&id) else { continue };
            let to_mm = |value| {
                self.header.units * if is_short && self.index.is_signed { to_signed(value) } else { value }
            };
            let (paths, points) =
                (bodies.entry(body).or_default(), commands.points.iter().map(|point| point.map(to_mm)));
            match kind {
                PathKind::Hatches => paths.hatches.extend(points),
                PathKind::Hole | PathKind::Boundary if points.len() > 2 => {
                    paths.contours.push((kind, points.collect()))
                }
                _ => paths.lines.push(points.collect()),
            }
        }
        Ok(bodies.into_iter().map(|(body, paths)| (body, paths.into_outline())).collect())
    }
}

impl SliceReader for LayerReader {
    fn layer_tops(&self) -> &[f64] {
        &self.index.layer_tops
    }

    fn read_layer(&self, index: usize) -> Result<Vec<(usize, Outline)>> {
        self.parse_layer(index).map_err(|error| error.in_file(&self.path))
    }

    fn checksum(&self) -> u64 {
        self.index.checksum
    }
}
