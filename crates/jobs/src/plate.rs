//! The build files and calibration of a job.

use meltwatch_core::{Calibration, Error, Result};
use meltwatch_geometry::Geometry;
use meltwatch_io::Table;
use meltwatch_io::build_files::{is_build_file, read_build};
use meltwatch_registration::calibration::{CalibrationFit, CalibrationPoint, fit_calibration};
use serde::Serialize;
use std::path::{Path, PathBuf};

const COLUMNS: [&[&str]; 4] = [
    &["pixel_x", "pixel_x_px"],
    &["pixel_y", "pixel_y_px"],
    &["plate_x", "plate_x_mm"],
    &["plate_y", "plate_y_mm"],
];

/// The files that relate a sensor's data to the build plate.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PlateOptions {
    /// Build files (CLI, STL, 3MF) or directories of them; or one mask, or one directory of masks.
    pub nominal: Vec<PathBuf>,
    /// Build files, or directories of them, that hold only supports.
    pub supports: Vec<PathBuf>,
    /// A table of `pixel_x`, `pixel_y`, `plate_x` and `plate_y`.
    pub calibration: Option<PathBuf>,
}

/// The contents of [`PlateOptions`].
#[derive(Clone, Debug, Default)]
pub struct PlateInputs {
    /// The build, if build files were given. It has at least one part.
    pub geometry: Option<Geometry>,
    /// The path of the nominal masks, if they were given in place of build files.
    pub masks: Option<PathBuf>,
    /// The calibration from the table.
    pub calibration: Option<Calibration>,
    /// The same, with its residuals and rejected points.
    pub calibration_fit: Option<CalibrationFit>,
}

impl PlateOptions {
    /// All the paths, which a job must not overwrite.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.nominal.iter().chain(&self.supports).chain(&self.calibration)
    }

    /// Reads the build files and fits the calibration.
    pub fn load(&self) -> Result<PlateInputs> {
        let calibration_fit = self.calibration.as_deref().map(read_calibration).transpose()?;
        let calibration = calibration_fit.as_ref().map(|fit| fit.calibration);
        let (nominal, supports) = (expand_directories(&self.nominal)?, expand_directories(&self.supports)?);
        let (geometry, masks) = match (&nominal[..], nominal.iter().find(|path| !is_build_file(path))) {
            ([], _) if supports.is_empty() => (None, None),
            ([masks], Some(_)) if supports.is_empty() => (None, Some(masks.clone())),
            (_, Some(path)) => {
                let message = "is no build file (.cli, .stl or .3mf): `nominal` takes masks only as one file or \
                               directory, without build files or `supports`";
                return Err(Error::input(message).in_file(path));
            }
            (_, None) => (Some(read_build(&nominal, &supports)?), None),
        };
        if geometry.as_ref().is_some_and(|geometry| geometry.parts().is_empty()) {
            return Err(Error::input(
                "the build files have only supports: add the parts to `nominal`, and rename any part whose name \
                 or file name starts with \"s_\" or contains \"support\"",
            ));
        }
        Ok(PlateInputs { geometry, masks, calibration, calibration_fit })
    }
}

/// Replaces each directory that holds build files by those files, in order of name.
fn expand_directories(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut expanded = Vec::new();
    for path in paths {
        let list = || path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>();
        let mut files = if path.is_dir() { list().map_err(|error| error.in_file(path))? } else { Vec::new() };
        let is_hidden =
            |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        files.retain(|file| is_build_file(file) && !is_hidden(file));
        files.sort();
        expanded.extend(if files.is_empty() { vec![path.clone()] } else { files });
    }
    Ok(expanded)
}

/// Fits a calibration to a table of `pixel_x`, `pixel_y`, `plate_x` and `plate_y`.
pub fn read_calibration(path: &Path) -> Result<CalibrationFit> {
    let table = Table::read(path, &COLUMNS)?;
    let mut points = Vec::new();
    for row in table.rows() {
        let [pixel_x, pixel_y, plate_x, plate_y] = COLUMNS.map(|names| row.parse_f64(table.require(names)?));
        points.push(CalibrationPoint { pixel: [pixel_x?, pixel_y?], plate: [plate_x?, plate_y?] });
    }
    fit_calibration(&points).map_err(|error| error.in_file(path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use meltwatch_core::ErrorKind;

    const SQUARE: &str = "$$HEADERSTART\n$$ASCII\n$$UNITS/1\n$$HEADEREND\n$$GEOMETRYSTART\n$$LAYER/1\n\
                          $$POLYLINE/1,1,5,0,0,1,0,1,1,0,1,0,0\n$$GEOMETRYEND\n";

    #[test]
    fn nominal_is_build_files_or_masks_but_not_both() {
        let directory = tempfile::tempdir().unwrap();
        for name in ["b.cli", "a.CLI", "s_a.cli", "._a.cli", "mask.png"] {
            std::fs::write(directory.path().join(name), SQUARE).unwrap();
        }
        let load = |nominal: &[&str], supports: &[&str]| {
            let [nominal, supports] = [nominal, supports]
                .map(|names| names.iter().map(|name| directory.path().join(name)).collect());
            PlateOptions { nominal, supports, calibration: None }.load()
        };
        let geometry = load(&[""], &[]).unwrap().geometry.unwrap();
        assert!(geometry.parts().iter().map(|part| &part.name).eq(["a", "b"]));
        let geometry = load(&[""], &["b.cli"]).unwrap().geometry.unwrap();
        assert_eq!((geometry.parts().len(), geometry.supports().len()), (1, 2));
        assert!(load(&["mask.png"], &[]).unwrap().masks.is_some());
        for result in [load(&["b.cli", "mask.png"], &[]), load(&["s_a.cli"], &[]), load(&[], &["b.cli"])] {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::InvalidInput);
        }
    }

    #[test]
    fn calibration_table_is_fitted() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let table = "plate_x;plate_y;pixel_x;pixel_y\n0;50;0;0\n50;50;100;0\n50;0;100;100\n0,5;0;1;100\n";
        std::fs::write(&file, table).unwrap();
        let options = PlateOptions { calibration: Some(file.path().into()), ..PlateOptions::default() };
        let [x, y] = options.load().unwrap().calibration.unwrap().pixel_to_plate([20.0, 20.0]);
        assert!((x - 10.0).hypot(y - 40.0) < 1e-6);
    }
}
