//! `layers train` and `layers evaluate`.

use crate::read_args::ReadArgs;
use crate::terminal;
use meltwatch::jobs::layers::{
    BankName, Dataset, EvaluateOptions, GroupBy, SegmenterMethod, TrainOptions, TrainingOptions, evaluate,
    train,
};
use meltwatch::{Progress, Result};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct TrainArgs {
    /// The model file to write; an existing file is replaced only if it is a layer model
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    #[command(flatten)]
    training: TrainingArgs,
}

#[derive(clap::Args)]
pub struct EvaluateArgs {
    /// Number of folds [default: 5, or one for each group if there are fewer]
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    /// Instead of folds, one split that holds out this fraction, such as 0.1
    #[arg(long, value_name = "FRACTION", conflicts_with = "folds")]
    hold_out: Option<f64>,
    /// The unit of splitting: a block of consecutive images, an image, a part, or a build (names equal up to the first _)
    #[arg(long, value_name = "block|image|part|build", default_value = "block")]
    group_by: GroupBy,
    /// Directory for the results
    #[arg(long = "out", value_name = "DIR")]
    output_directory: PathBuf,
    #[command(flatten)]
    training: TrainingArgs,
}

#[derive(clap::Args)]
struct TrainingArgs {
    /// Directory or stack of images; repeat it for more channels, or give --channel Int,Max
    #[arg(long, required = true, value_name = "DIR")]
    images: Vec<PathBuf>,
    /// Their masks, paired by file stem: 0 is normal, and each other value or colour is a class
    #[arg(long, value_name = "DIR")]
    masks: PathBuf,
    /// Directory or stack of images with no anomaly, which need no masks; one for each --images
    #[arg(long, value_name = "DIR")]
    clean: Vec<PathBuf>,
    /// The masks are strokes: 0 is unlabelled, 1 is normal, 2 and up are anomalies
    #[arg(long)]
    sparse: bool,
    /// Names of the classes of anomaly, from class 1 up
    #[arg(long = "classes", value_name = "NAME,...", value_delimiter = ',')]
    class_names: Vec<String>,
    /// A random forest trains in seconds; a U-Net takes minutes and is usually more accurate
    #[arg(long, value_name = "forest|unet", default_value = "forest")]
    method: SegmenterMethod,
    /// U-Net: the maximum number of training steps [default: 6000]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Forest: the number of trees [default: 100]
    #[arg(long, value_name = "N")]
    trees: Option<usize>,
    /// Forest: the multi-scale features, or the paper's 42
    #[arg(long, value_name = "default|paper")]
    bank: Option<BankName>,
    /// Forest: the paper's configuration, with its features, 1,000 trees, every pixel and a majority vote
    #[arg(long)]
    paper: bool,
    /// Forest: the approximate number of training pixels [default: 120000]
    #[arg(long, value_name = "N")]
    pixels: Option<usize>,
    /// Forest: keep only the N most important features
    #[arg(long, value_name = "N")]
    select: Option<usize>,
    /// Forest: grow the trees with linfa-trees, which is slow; --pixels then defaults to 3000
    #[arg(long)]
    linfa_trees: bool,
    /// Probability at or above which a pixel is anomalous [default: selected on held-out pixels]
    #[arg(long, value_name = "P")]
    threshold: Option<f32>,
    /// Pixel size, which the model records and later checks
    #[arg(long, value_name = "MM")]
    pixel_size: Option<f64>,
    /// Random seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    read: ReadArgs,
}

impl TrainArgs {
    pub fn run(self, progress: &Progress) -> Result<String> {
        let (dataset, training) = self.training.into_options();
        let options = TrainOptions { dataset, training, model: self.model };
        Ok(format!("{}Saved {}", train(&options, progress)?, options.model.display()))
    }
}

impl EvaluateArgs {
    pub fn run(self, progress: &Progress) -> Result<String> {
        let Self { folds, hold_out, group_by, output_directory, training } = self;
        let (dataset, training) = training.into_options();
        let options = EvaluateOptions { dataset, training, folds, hold_out, group_by, output_directory };
        Ok(terminal::format_with_report(evaluate(&options, progress)?, &options.output_directory))
    }
}

impl TrainingArgs {
    fn into_options(self) -> (Dataset, TrainingOptions) {
        let Self { images, masks, clean, sparse, read, class_names: classes, .. } = self;
        let Self {
            method,
            steps,
            paper,
            bank,
            trees,
            linfa_trees,
            pixels,
            select,
            threshold,
            pixel_size,
            seed,
            ..
        } = self;
        let training = TrainingOptions {
            method,
            paper,
            bank,
            trees,
            linfa_trees,
            pixels,
            select,
            steps,
            threshold,
            classes,
            pixel_size,
            seed,
        };
        (Dataset { images, masks, clean, sparse, read: read.options() }, training)
    }
}
