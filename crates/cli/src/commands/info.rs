//! `info`.

use crate::read_args::ReadArgs;
use crate::terminal;
use meltwatch::jobs::info::{InfoOptions, info};
use meltwatch::{Progress, Result};
use std::path::PathBuf;

/// Describe a video, a volume, a directory of images, a build file or a model
#[derive(clap::Args)]
#[command(after_help = "Example:\n  meltwatch info scan.nrrd")]
pub struct Args {
    /// The file or directory
    #[arg(value_name = "FILE|DIR")]
    path: PathBuf,
    #[command(flatten)]
    read: ReadArgs,
}

impl Args {
    pub fn run(self, progress: &Progress) -> Result<String> {
        let summary = info(&InfoOptions { path: self.path, read: self.read.options() }, progress)?;
        terminal::print_before_failing(summary.to_string(), summary.ensure_all_read())
    }
}
