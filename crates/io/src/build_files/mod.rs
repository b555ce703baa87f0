//! Build files: Common Layer Interface (`.cli`), STL and 3MF.
//!
//! A file or body whose name starts with `s_` or contains `support`, in any case, is a support.

mod cli;
mod stl;
mod threemf;

use meltwatch_core::{Error, Result};
use meltwatch_geometry::{Geometry, GeometryBuilder, Role};
use std::path::{Path, PathBuf};

/// The most triangles in one file, counting each copy of a 3MF component.
pub const MAX_TRIANGLES: u64 = 50_000_000;
/// The most parts and supports in one file.
pub const MAX_BODIES: usize = 100_000;
/// The most layers in one file.
pub const MAX_LAYERS: usize = 1_000_000;

/// What one build file holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuildFileInfo {
    /// The name of the format and its encoding.
    pub format: &'static str,
    /// The parts and supports.
    pub geometry: Geometry,
    /// The number of layers, including empty ones; `None` if nothing is sliced.
    pub layer_count: Option<usize>,
    /// The top of the last layer, in millimetres.
    pub top_z_mm: Option<f64>,
    /// The number of triangles.
    pub triangle_count: u64,
    /// The number of closed polylines in all layers.
    pub closed_polyline_count: u64,
    /// The number of open polylines in all layers.
    pub open_polyline_count: u64,
    /// The number of hatch segments in all layers.
    pub hatch_count: u64,
}

/// The fields of [`BuildFileInfo`] that a reader counts.
#[derive(Default)]
struct FileStatistics {
    format: &'static str,
    layer_count: Option<usize>,
    top_z_mm: Option<f64>,
    triangle_count: u64,
    closed_polyline_count: u64,
    open_polyline_count: u64,
    hatch_count: u64,
}

/// A file to read, with the name and role that its bodies have by default.
struct BuildFile<'a> {
    path: &'a Path,
    stem: String,
    is_support: bool,
}

impl BuildFile<'_> {
    fn get_role(&self, name: &str) -> Role {
        let is_support_name = |name: &str| {
            let name = name.to_lowercase();
            name.starts_with("s_") || name.contains("support")
        };
        if self.is_support || is_support_name(&self.stem) || is_support_name(name) {
            Role::Support
        } else {
            Role::Part
        }
    }
}

type Reader = fn(&BuildFile, GeometryBuilder) -> Result<(GeometryBuilder, FileStatistics)>;

fn find_reader(path: &Path) -> Option<Reader> {
    match crate::file::extension(path).as_str() {
        "cli" => Some(cli::read_cli),
        "stl" => Some(stl::read_stl),
        "3mf" => Some(threemf::read_3mf),
        _ => None,
    }
}

/// Whether `path` has the extension of a build file.
pub fn is_build_file(path: impl AsRef<Path>) -> bool {
    find_reader(path.as_ref()).is_some()
}

/// Reads the files of one build. All bodies in `supports` are supports, whatever their names.
///
/// A Common Layer Interface file is checked and indexed now, and stays open: its layers are read on demand.
pub fn read_build(nominal: &[PathBuf], supports: &[PathBuf]) -> Result<Geometry> {
    // Supports come first, so that a file in both lists is a support.
    let files = supports.iter().map(|path| (path, true)).chain(nominal.iter().map(|path| (path, false)));
    let (mut builder, mut seen) = (Geometry::builder(), std::collections::HashSet::new());
    for (path, is_support) in files {
        if seen.insert(path.canonicalize().map_err(|error| Error::from(error).in_file(path))?) {
            builder = read_file(path, is_support, builder)?.0;
        }
    }
    builder.build()
}

/// Reads one build file, and counts what it holds.
pub fn describe_build_file(path: impl AsRef<Path>) -> Result<BuildFileInfo> {
    let (builder, statistics) = read_file(path.as_ref(), false, Geometry::builder())?;
    Ok(BuildFileInfo {
        format: statistics.format,
        geometry: builder.build().map_err(|error| error.in_file(path.as_ref()))?,
        layer_count: statistics.layer_count,
        top_z_mm: statistics.top_z_mm,
        triangle_count: statistics.triangle_count,
        closed_polyline_count: statistics.closed_polyline_count,
        open_polyline_count: statistics.open_polyline_count,
        hatch_count: statistics.hatch_count,
    })
}

fn read_file(
    path: &Path,
    is_support: bool,
    builder: GeometryBuilder,
) -> Result<(GeometryBuilder, FileStatistics)> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let reader = find_reader(path)
        .ok_or_else(|| Error::unsupported_format("a build file must end in .cli, .stl or .3mf"));
    let result = reader.and_then(|read| read(&BuildFile { path, stem, is_support }, builder));
    result
        .and_then(|(builder, statistics)| Ok((builder.validate()?, statistics)))
        .map_err(|error| error.in_file(path))
}

fn ensure_within_limit(count: u64, limit: u64, unit: &str) -> Result<()> {
    if count > limit {
        return Err(Error::limit_exceeded(format!("has {count} {unit} or more, but the limit is {limit}")));
    }
    Ok(())
}

/// Parses a value of a text format. `what` names it in the error.
fn parse_value<T: std::str::FromStr>(text: &str, what: &str) -> Result<T> {
    let text = text.trim_ascii();
    text.parse().map_err(|_| {
        Error::corrupt_data(format!("{:?} is not a valid {what}", &text[..text.floor_char_boundary(40)]))
    })
}
