//! Tests of the readers of build files.

mod cli;
mod meshes;
mod real;

use meltwatch_core::Result;
use meltwatch_geometry::Geometry;
use meltwatch_io::build_files::{BuildFileInfo, describe_build_file};

/// Writes a file and reads it. The directory must outlive the geometry.
fn read_bytes(name: &str, bytes: impl AsRef<[u8]>) -> Result<(BuildFileInfo, tempfile::TempDir)> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join(name);
    std::fs::write(&path, bytes)?;
    Ok((describe_build_file(path)?, directory))
}

/// The area of the contours of all bodies at `z`.
fn measure_area(geometry: &Geometry, z: f64) -> f64 {
    let section = geometry.section(z).unwrap();
    section.parts().chain(section.supports()).map(|(_, outline)| outline.area()).sum()
}

/// The names of the parts, and of the supports.
fn list_names(geometry: &Geometry) -> [Vec<&str>; 2] {
    [geometry.parts(), geometry.supports()].map(|bodies| bodies.iter().map(|body| &*body.name).collect())
}
