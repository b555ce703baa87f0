//! `layers evaluate`: cross-validates training options on labelled images.

mod page;
mod summary;

pub use summary::{ClassScores, EvaluateSummary, FoldSummary, Importance, Scores};

use super::dataset::LabelledFiles;
use super::{Dataset, TrainingOptions};
use crate::output::OutputDirectory;
use meltwatch_core::{Error, Progress, Result};
use meltwatch_layers::evaluation::{Evaluation, Grouping, Prediction};
use meltwatch_layers::segmenter::LabelledLayers;
use meltwatch_report::{Cell, Slider, row};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

/// The unit that is never divided between training and testing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GroupBy {
    /// A run of consecutive images.
    #[default]
    Block,
    /// One image.
    Image,
    /// A part, through all layers.
    Part,
    /// The images whose names agree up to the first `_`, `-` or space.
    Build,
}

impl GroupBy {
    const ALL: [(Self, &str); 4] =
        [(Self::Block, "block"), (Self::Image, "image"), (Self::Part, "part"), (Self::Build, "build")];

    fn grouping(self, layers: &LabelledFiles) -> Grouping {
        let build = |index| layers.stem(index).split(['_', '-', ' ']).next().unwrap_or_default().to_string();
        match self {
            Self::Block => Grouping::Block,
            Self::Image => Grouping::Image,
            Self::Part => Grouping::Part,
            Self::Build => Grouping::Named((0..layers.len()).map(build).collect()),
        }
    }
}

impl FromStr for GroupBy {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let entry = Self::ALL.iter().find(|(_, known)| *known == name);
        entry.map(|&(group, _)| group).ok_or_else(|| Error::InvalidParameter {
            name: "group_by",
            actual: name.into(),
            expected: "block, image, part or build".into(),
        })
    }
}

/// The options of [`evaluate`].
#[derive(Clone, Debug, Default)]
pub struct EvaluateOptions {
    /// The labelled images.
    pub dataset: Dataset,
    /// The training options to score.
    pub training: TrainingOptions,
    /// The number of folds. Default: 5, or one for each group if there are fewer.
    pub folds: Option<usize>,
    /// Instead of folds, one split that holds out this fraction.
    pub hold_out: Option<f64>,
    /// The unit of splitting.
    pub group_by: GroupBy,
    /// The directory for the results.
    pub output_directory: PathBuf,
}

/// Writes `folds.csv`, `images.csv`, `importances.csv`, the summary and the report.
pub fn evaluate(options: &EvaluateOptions, progress: &Progress) -> Result<EvaluateSummary> {
    options.training.validate()?;
    let layers = options.dataset.open()?;
    let Dataset { images, masks, clean, .. } = &options.dataset;
    let inputs = layers.files().into_iter().chain(images.iter().chain(clean).chain([masks]).cloned());
    let out = OutputDirectory::create(&options.output_directory, "evaluate", inputs.collect::<Vec<_>>())?;
    let mut params =
        Evaluation::params().segmenter(options.training.to_params(&layers)).seed(options.training.seed);
    params = options.folds.into_iter().fold(params, |params, folds| params.folds(folds));
    params = options.hold_out.into_iter().fold(params, |params, fraction| params.hold_out(fraction));
    params = params.grouping(options.group_by.grouping(&layers)).progress(progress);

    // Split by part, an image is tested in every fold.
    let by_part = options.group_by == GroupBy::Part;
    let label = |index: usize, fold: usize| match by_part {
        true => format!("{}, fold {}", layers.name(index), fold + 1),
        false => layers.name(index),
    };
    let mut slider =
        Slider::new(layers.len() * if by_part { options.folds.unwrap_or(5).min(1000) } else { 1 });
    let slides = Mutex::new(Vec::new());
    let evaluation = params.run_inspecting(&layers, |prediction| {
        let &Prediction { index, fold, .. } = prediction;
        let slide = page::draw_slide(&slider, &label(index, fold), prediction);
        slides.lock().unwrap_or_else(PoisonError::into_inner).push(((index, fold), slide));
    })?;
    let mut slides = slides.into_inner().unwrap_or_else(PoisonError::into_inner);
    slides.sort_by_key(|&(key, _)| key);
    slides.into_iter().for_each(|(_, slide)| slider.push(slide));

    let mut summary =
        EvaluateSummary::new(&evaluation, layers.len(), GroupBy::ALL[options.group_by as usize].1);
    summary.notes.clone_from(&layers.notes);

    write_tables(&out, &evaluation, &summary, &layers)?;
    out.finish(&summary, &page::build_page(options, &evaluation, &summary, slider, &label))?;
    Ok(summary)
}

fn write_tables(
    out: &OutputDirectory,
    evaluation: &Evaluation,
    summary: &EvaluateSummary,
    layers: &LabelledFiles,
) -> Result<()> {
    let mut folds = out.csv("folds.csv", ["fold"].into_iter().chain(Scores::COLUMNS))?;
    let mut images = out.csv("images.csv", ["image", "fold"].into_iter().chain(Scores::COLUMNS))?;
    for (fold, fold_summary) in evaluation.folds.iter().zip(&summary.folds) {
        folds.row([Cell::from(fold_summary.fold)].into_iter().chain(fold_summary.scores.cells()))?;
        for &(index, counts) in &fold.layers {
            images.row(
                row![layers.name(index), fold_summary.fold].into_iter().chain(Scores::from(counts).cells()),
            )?;
        }
    }
    let mut importances = out.csv("importances.csv", ["feature", "importance"])?;
    evaluation
        .importances
        .iter()
        .try_for_each(|(feature, importance)| importances.row(row![feature, *importance]))?;
    [folds, images, importances].into_iter().try_for_each(|table| table.finish())
}
