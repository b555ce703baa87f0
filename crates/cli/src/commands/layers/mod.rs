//! `layers train`, `layers segment` and `layers evaluate`.

mod segment;
mod train;

use meltwatch::{Progress, Result};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find anomalies in layer images, and link them into indications for each part
    #[command(
        after_help = "Example:\n  meltwatch layers segment build/ --pixel-size 0.125 --layer-height 0.06 --out results"
    )]
    Segment(segment::SegmentArgs),
    /// Learn a model from images and their masks
    #[command(
        after_help = "Example:\n  meltwatch layers train --images images/ --masks masks/ --model layers.model"
    )]
    Train(train::TrainArgs),
    /// Cross-validate training on images and their masks
    #[command(
        after_help = "Example:\n  meltwatch layers evaluate --images images/ --masks masks/ --folds 5 --out scores"
    )]
    Evaluate(train::EvaluateArgs),
}

impl Command {
    pub fn run(self, progress: &Progress) -> Result<String> {
        match self {
            Self::Segment(args) => args.run(progress),
            Self::Train(args) => args.run(progress),
            Self::Evaluate(args) => args.run(progress),
        }
    }
}
