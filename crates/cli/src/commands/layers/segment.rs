//! `layers segment`.

use crate::plate_args::PlateArgs;
use crate::read_args::ReadArgs;
use crate::terminal;
use meltwatch::jobs::layers::{SegmentOptions, SegmentSummary, segment, watch};
use meltwatch::{Progress, Result};
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct SegmentArgs {
    /// An image, a stack or a directory of layers; one for each of the model's channels
    #[arg(required = true, value_name = "FILE|DIR")]
    layers: Vec<PathBuf>,
    /// A model from `layers train` [default: flag what is hotter or colder than expected]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Side of a pixel
    #[arg(long, value_name = "MM")]
    pixel_size: Option<f64>,
    /// Thickness of a layer [default: from the files, their names or the build files]
    #[arg(long, value_name = "MM")]
    layer_height: Option<f64>,
    /// With no model, how far off its expected signal the faintest flaw to be found is [default: 0.2]
    #[arg(long, value_name = "FRACTION", conflicts_with = "model")]
    contrast: Option<f32>,
    /// With no model, the standard deviations from which a deviation is flagged [default: 5.9]
    #[arg(long, value_name = "SIGMAS", conflicts_with = "model")]
    significance: Option<f32>,
    /// Also write the model's probabilities, as float TIFFs
    #[arg(long, requires = "model")]
    probabilities: bool,
    /// Follow the directory as it fills, until Ctrl-C; resumes after a restart
    #[arg(long)]
    watch: bool,
    /// Stop watching when nothing has arrived for this long
    #[arg(long, value_name = "SECONDS", requires = "watch")]
    idle: Option<u64>,
    /// Directory for the results
    #[arg(long = "out", value_name = "DIR")]
    output_directory: PathBuf,
    #[command(flatten)]
    plate: PlateArgs,
    #[command(flatten)]
    read: ReadArgs,
}

impl SegmentArgs {
    pub fn run(self, progress: &Progress) -> Result<String> {
        let options = SegmentOptions {
            layers: self.layers,
            model: self.model,
            plate: self.plate.into(),
            pixel_size: self.pixel_size,
            layer_height: self.layer_height,
            contrast: self.contrast,
            significance: self.significance,
            probabilities: self.probabilities,
            read: self.read.options(),
            output_directory: self.output_directory,
        };
        let summary = if self.watch {
            terminal::print_output(format_args!(
                "Watching {}; Ctrl-C stops it",
                options.layers[0].display()
            ))?;
            let on_update = |summary: &SegmentSummary| terminal::print_output(summary.headline());
            watch(&options, self.idle.map(Duration::from_secs), on_update, progress)?
        } else {
            segment(&options, progress)?
        };
        let text = terminal::format_with_report(&summary, &options.output_directory);
        terminal::print_before_failing(text, summary.ensure_all_read())
    }
}
