use crate::terminal::format_with_report;
use meltwatch::jobs::demo::{DemoOptions, demo};
use meltwatch::{Progress, Result};
use std::path::PathBuf;

/// Assess a simulated plate from all three sensors, and score the result against its truth
#[derive(clap::Args)]
#[command(after_help = "Example:\n  meltwatch demo --out demo")]
pub struct Args {
    /// Directory for the simulated files and the results
    #[arg(long = "out", value_name = "DIR")]
    output_directory: PathBuf,
    /// Seed of the simulation
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Args {
    pub fn run(self, progress: &Progress) -> Result<String> {
        let options = DemoOptions { output_directory: self.output_directory, seed: self.seed };
        Ok(format_with_report(demo(&options, progress)?, &options.output_directory))
    }
}
