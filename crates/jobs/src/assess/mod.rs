//! `assess`: joins the result directories of the other jobs, and gives each part a verdict.

mod evidence;
mod exports;
mod page;
mod results;
mod summary;
mod views;

pub(crate) use page::add_overview;
pub use summary::{AssessSummary, AssessedInput};

use crate::output::OutputDirectory;
use crate::plate::PlateOptions;
use meltwatch_assessment::{Assessment, Limits, Sensor, SensorResult, Tolerance};
use meltwatch_core::{Error, Progress, Result, check};
use meltwatch_geometry::Geometry;
use serde::Serialize;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_LIMITS_BYTES: u64 = 1 << 20;

/// The options of [`assess`].
#[derive(Clone, Debug, Default, Serialize)]
pub struct AssessOptions {
    /// Result directories of `hotspots detect`.
    pub hotspots: Vec<PathBuf>,
    /// The result directory of `layers segment`.
    pub layers: Option<PathBuf>,
    /// Result directories of `ct correlate`.
    pub ct: Vec<PathBuf>,
    /// A TOML file of acceptance limits.
    pub limits: Option<PathBuf>,
    /// The build files, if they are not where the results say.
    pub nominal: Vec<PathBuf>,
    /// Every sensor's tolerance in millimetres, in place of its resolution.
    pub tolerance: Option<f64>,
    /// The directory for the results.
    #[serde(skip)]
    pub output_directory: PathBuf,
}

/// Reads the results, assesses them, and writes the tables and the report.
pub fn assess(options: &AssessOptions, progress: &Progress) -> Result<AssessSummary> {
    let directories: Vec<_> = (options.hotspots.iter().map(|path| (Sensor::Video, path)))
        .chain(options.layers.iter().map(|path| (Sensor::Layers, path)))
        .chain(options.ct.iter().map(|path| (Sensor::Ct, path)))
        .collect();
    if directories.is_empty() {
        return Err(Error::input("no result to assess: set `hotspots`, `layers` or `ct`"));
    }
    let limits = options.limits.as_deref().map(read_limits).transpose()?.unwrap_or_default();
    let (mut inputs, mut results) = (Vec::<AssessedInput>::new(), Vec::<SensorResult>::new());
    for (index, &(sensor, directory)) in directories.iter().enumerate() {
        progress.report("results", index, directories.len())?;
        let (input, result) = results::read_result(sensor, directory)?;
        if let Some(earlier) = inputs.iter().find(|earlier| earlier.checksums == input.checksums) {
            return Err(Error::input(format!("holds the same results as {}", earlier.directory.display()))
                .in_file(directory));
        }
        inputs.push(input);
        results.push(result);
    }
    let geometry = load_geometry(options, &inputs)?;

    let mut params = Assessment::params().limits(limits.clone()).geometry(geometry.clone());
    if let Some(millimetres) = options.tolerance {
        check::ensure_positive("tolerance", millimetres)?;
        let tolerance = Tolerance { lateral_mm: millimetres, vertical_mm: millimetres };
        params = Sensor::ALL.into_iter().fold(params, |params, sensor| params.tolerance(sensor, tolerance));
    }
    let summary = AssessSummary::new(params.run(&results)?, inputs, limits);

    let input_paths =
        directories.iter().map(|&(_, path)| path).chain(&options.limits).chain(&options.nominal);
    let output = OutputDirectory::create(&options.output_directory, "assess", input_paths)?;
    exports::write_exports(&summary, &output)?;
    let page = page::build_page(options, &summary, &results, geometry.as_ref(), progress)?;
    progress.check_cancelled()?;
    output.finish(&summary, &page)?;
    Ok(summary)
}

/// Reads acceptance limits from a TOML file. An unknown key is an error.
pub fn read_limits(path: &Path) -> Result<Limits> {
    let parse = || {
        let file = std::fs::File::open(path)?;
        if file.metadata()?.len() > MAX_LIMITS_BYTES {
            return Err(Error::limit_exceeded(format!("a limits file has at most {MAX_LIMITS_BYTES} bytes")));
        }
        let text = std::io::read_to_string(file.take(MAX_LIMITS_BYTES))?;
        toml::from_str(&text)
            .map_err(|error| Error::corrupt_data(error.to_string().trim_end()).with_source(error))
    };
    parse().map_err(|error| error.in_file(path))
}

/// The given build files; else those that a result names, if they still exist. They only add to the report.
fn load_geometry(options: &AssessOptions, inputs: &[AssessedInput]) -> Result<Option<Geometry>> {
    let mut plate = PlateOptions { nominal: options.nominal.clone(), ..Default::default() };
    let is_available = |input: &&AssessedInput| {
        !input.nominal_files.is_empty()
            && input.nominal_files.iter().chain(&input.support_files).all(|path| path.exists())
    };
    if let Some(input) = inputs.iter().find(is_available).filter(|_| plate.nominal.is_empty()) {
        (plate.nominal, plate.supports) = (input.nominal_files.clone(), input.support_files.clone());
    }
    let geometry = plate.load()?.geometry;
    if geometry.is_none() && !options.nominal.is_empty() {
        return Err(Error::unsupported_format(
            "`nominal` must be build files (.cli, .stl or .3mf), not masks",
        ));
    }
    Ok(geometry)
}
