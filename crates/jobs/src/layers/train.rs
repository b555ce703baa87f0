//! `layers train`: labelled images in, a model file out.

use super::{Dataset, TrainingOptions};
use meltwatch_core::{Progress, Result};
use meltwatch_io::{AtomicFile, LAYER_MODEL, check_model_output, save_model};
use meltwatch_layers::segmenter::Segmenter;
use std::fmt;

use std::path::PathBuf;

/// The options of [`train`].
#[derive(Clone, Debug, Default)]
pub struct TrainOptions {
    /// The labelled images.
    pub dataset: Dataset,
    /// The training options.
    pub training: TrainingOptions,
    /// The file to write.
    pub model: PathBuf,
}

/// The result of [`train`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainSummary {
    /// The model that was saved.
    pub model: Segmenter,
    /// Notes on how the files were read, one sentence each.
    pub notes: Vec<String>,
}

/// Trains a [`Segmenter`] and saves it.
pub fn train(options: &TrainOptions, progress: &Progress) -> Result<TrainSummary> {
    options.training.validate()?;
    check_model_output(&options.model, LAYER_MODEL)?;
    let layers = options.dataset.open()?;
    // A trial file, which is discarded, so that an unwritable directory fails before the training.
    drop(AtomicFile::create(&options.model)?);
    let model = options.training.to_params(&layers).progress(progress).fit(&layers)?;
    save_model(&options.model, LAYER_MODEL, &model)?;

    let describe = |class: &meltwatch_layers::segmenter::Class| {
        Some(format!("{} is {} ({} pixels)", layers.stored_as(class.number)?, class.name, class.pixels))
    };
    let classes: Vec<_> = model.classes().iter().filter_map(describe).collect();
    let notes = [vec![format!("In the masks, {}.", classes.join(", "))], layers.notes].concat();
    Ok(TrainSummary { model, notes })
}

impl fmt::Display for TrainSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.model)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}
