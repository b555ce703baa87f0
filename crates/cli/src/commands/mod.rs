//! One module a command, each with its arguments and the call of its job.

mod assess;
mod ct;
mod demo;
mod hotspots;
mod info;
mod layers;

use clap::Subcommand;
use meltwatch::{Progress, Result};

#[derive(Subcommand)]
pub enum Command {
    Demo(demo::Args),
    /// Find hot-spots in high-speed video
    #[command(subcommand)]
    Hotspots(hotspots::Command),
    /// Find anomalies in layer images from optical tomography (OT)
    #[command(subcommand)]
    Layers(layers::Command),
    /// Find pores in a CT scan, and check the layers' anomalies against them
    #[command(subcommand)]
    Ct(ct::Command),
    Assess(assess::AssessArgs),
    Info(info::Args),
}

impl Command {
    /// Does the work, and returns the summary to print.
    pub fn run(self, progress: &Progress) -> Result<String> {
        match self {
            Self::Demo(args) => args.run(progress),
            Self::Hotspots(command) => command.run(progress),
            Self::Layers(command) => command.run(progress),
            Self::Ct(command) => command.run(progress),
            Self::Assess(args) => args.run(progress),
            Self::Info(args) => args.run(progress),
        }
    }
}
