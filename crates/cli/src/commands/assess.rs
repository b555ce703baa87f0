use crate::terminal::format_with_report;
use meltwatch::jobs::assess::{AssessOptions, assess};
use meltwatch::{Progress, Result};
use std::path::PathBuf;

/// Join the results of video, layers and CT, and give each part a verdict
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("results").required(true).multiple(true))]
#[command(
    after_help = "Example:\n  meltwatch assess --hotspots hotspots --layers layers --ct ct --limits limits.toml --out assessment"
)]
pub struct AssessArgs {
    /// Results of `hotspots detect`; repeat it for several videos
    #[arg(long, value_name = "DIR", group = "results", num_args = 1..)]
    hotspots: Vec<PathBuf>,
    /// Results of `layers segment`
    #[arg(long, value_name = "DIR", group = "results")]
    layers: Option<PathBuf>,
    /// Results of `ct correlate`; repeat it for several scans
    #[arg(long, value_name = "DIR", group = "results", num_args = 1..)]
    ct: Vec<PathBuf>,
    /// Acceptance limits in TOML [default: any finding makes a part anomalous]
    #[arg(long, value_name = "FILE")]
    limits: Option<PathBuf>,
    /// Build files, for the parts' shapes [default: those that the results were made with]
    #[arg(long, value_name = "FILE")]
    nominal: Vec<PathBuf>,
    /// Uncertainty of each sensor's positions [default: its resolution]
    #[arg(long, value_name = "MM")]
    tolerance: Option<f64>,
    /// Directory for the results
    #[arg(long = "out", value_name = "DIR")]
    output_directory: PathBuf,
}

impl AssessArgs {
    pub fn run(self, progress: &Progress) -> Result<String> {
        let Self { hotspots, layers, ct, limits, nominal, tolerance, output_directory } = self;
        let options = AssessOptions { hotspots, layers, ct, limits, nominal, tolerance, output_directory };
        Ok(format_with_report(assess(&options, progress)?, &options.output_directory))
    }
}
