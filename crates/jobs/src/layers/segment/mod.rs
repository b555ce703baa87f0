//! `layers segment`: layer images in; masks, parts and indications out.

mod build;
mod inputs;
mod page;
mod pictures;
mod series;
mod summary;
mod tables;
mod watch;

pub use summary::SegmentSummary;
pub use watch::watch;

use crate::output::OutputDirectory;
use crate::plate::PlateOptions;
use build::{BuildRun, RunState};
use inputs::{Inputs, Setup};
use meltwatch_core::{Progress, Result};
use meltwatch_io::ReadOptions;
use meltwatch_report::Slider;
use std::path::PathBuf;

const JOB: &str = "segment";

/// The inputs and parameters of [`segment`] and [`watch`].
#[derive(Clone, Debug, Default)]
pub struct SegmentOptions {
    /// A file, stack or directory of layers for each channel.
    pub layers: Vec<PathBuf>,
    /// A trained model. Without one, regions that are hotter or colder than expected are flagged.
    pub model: Option<PathBuf>,
    /// The build files or nominal masks, and the calibration.
    pub plate: PlateOptions,
    /// The side of a pixel in millimetres, in place of any that the files state.
    pub pixel_size: Option<f64>,
    /// The thickness of a layer in millimetres. Heights that the files state are kept.
    pub layer_height: Option<f64>,
    /// Without a model, the fraction by which the faintest flaw to be found is off its expected signal. Default 0.2.
    pub contrast: Option<f32>,
    /// Without a model, the number of standard deviations from which a deviation is flagged. Default 5.9.
    pub significance: Option<f32>,
    /// Whether to write the model's probabilities too.
    pub probabilities: bool,
    /// How to read the layers. `channel` may list several words, as in `Int,Max`.
    pub read: ReadOptions,
    /// The directory for the results.
    pub output_directory: PathBuf,
}

/// Writes `masks/`, `unassessed/`, `evidence/`, `indications.csv`, `parts.csv`, `layers.csv`, the summary and the report.
///
/// A layer that cannot be read is not assessed, and the rest are processed: see [`SegmentSummary::ensure_all_read`].
pub fn segment(options: &SegmentOptions, progress: &Progress) -> Result<SegmentSummary> {
    let setup = Setup::load(options)?;
    let inputs = Inputs::open(options, &setup)?;
    let monitor = setup.build_monitor(options, Some(&inputs), false)?;
    let output = OutputDirectory::create(&options.output_directory, JOB, inputs.files(options))?;
    let state = RunState::new(Slider::new(inputs.list().len()));
    let mut run = BuildRun::new(options, &setup, &output, monitor, state);
    run.extend(&inputs, inputs.list().len(), progress)?;
    run.publish(&inputs, true)
}
