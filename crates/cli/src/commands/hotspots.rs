use crate::plate_args::PlateArgs;
use crate::read_args::ReadArgs;
use meltwatch::hotspots::{self, DetectionMethod, Voting};
use meltwatch::jobs::hotspots::{DetectOptions, HotspotTrainOptions, detect, train};
use meltwatch::{Progress, Result};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Command {
    Detect(Detect),
    Train(Train),
}

/// Find the spots that cool too slowly. Needs no labels and no tuning
#[derive(clap::Args)]
#[command(after_help = "Example:\n  meltwatch hotspots detect layer-164.tif --fps 300 --out results")]
pub struct Detect {
    /// A video file, or a directory of frames
    video: PathBuf,
    /// Directory for events.csv, summary.json and report.html
    #[arg(long = "out", value_name = "DIR")]
    output_directory: PathBuf,
    /// Frames a second [default: the file's]
    #[arg(long, value_name = "N")]
    fps: Option<f64>,
    /// stillness; the paper's kmeans, svm, mlp, or all (their vote); or a baseline: average, t-pca, st-pca
    #[arg(long, value_name = "NAME", default_value_t)]
    method: DetectionMethod,
    /// A model from `hotspots train`. With the default method, it must confirm each alarm
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Table of the lasers' positions, where no alarm is raised: time, x, y (pixels, or mm with --calibration), on, and optionally laser and layer
    #[arg(long, value_name = "FILE")]
    scan_log: Option<PathBuf>,
    /// The scan log's time at frame 0
    #[arg(
        long,
        value_name = "SECONDS",
        default_value_t,
        requires = "scan_log",
        allow_negative_numbers = true
    )]
    clock_offset: f64,
    /// Hits at one position that make an alarm [default: 1]
    #[arg(long, value_name = "N")]
    hits: Option<u32>,
    /// Grey value above which a pixel is bright [default: estimated from the video]
    #[arg(long, value_name = "GREY")]
    threshold: Option<f32>,
    /// Let a baseline keep old frames, in place of a moving window of 50
    #[arg(long)]
    recursive: bool,
    /// Table of known defects to score the alarms against, as for `hotspots train`
    #[arg(long, value_name = "FILE")]
    zones: Option<PathBuf>,
    /// Region of interest in pixels; nothing outside it is read
    #[arg(long, value_name = "X,Y,WIDTH,HEIGHT", value_parser = parse_roi)]
    roi: Option<[usize; 4]>,
    /// Shortest cooling time constant of a hot-spot [default: 0.016]
    #[arg(long, value_name = "SECONDS")]
    min_cooling_time: Option<f64>,
    /// Time without a laser that separates two layers [default: 0.15]
    #[arg(long, value_name = "SECONDS")]
    min_pause: Option<f64>,
    /// Time without a laser after which frames are not assessed [default: 60]
    #[arg(long, value_name = "SECONDS")]
    max_pause: Option<f64>,
    /// Number of the first layer in the video; each pause starts the next
    #[arg(long, value_name = "N", help_heading = "Build plate")]
    first_layer: Option<u32>,
    /// Thickness of a layer, for events' heights [default: a sliced build file's]
    #[arg(long, value_name = "MM", help_heading = "Build plate")]
    layer_height: Option<f64>,
    #[command(flatten)]
    plate: PlateArgs,
    #[command(flatten)]
    read: ReadArgs,
}

/// Fit the paper's classifiers of brightness curves
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  meltwatch hotspots train layer-164.tif --fps 300 --classifier all --zones zones.csv --model corner.model"
)]
pub struct Train {
    /// Video files or directories of frames, from one camera
    #[arg(required = true, value_name = "VIDEO")]
    videos: Vec<PathBuf>,
    /// What to fit. Only kmeans needs no zones
    #[arg(long, value_enum)]
    classifier: Classifier,
    /// File to save the model as
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// Table of defect zones: x, y, radius or x0, y0, x1, y1 (pixels), and optionally video, first_frame, last_frame, skip
    #[arg(long, value_name = "FILE")]
    zones: Option<PathBuf>,
    /// A video to score the model on, and not to learn from; may be repeated
    #[arg(long, value_name = "VIDEO", requires = "zones")]
    test: Vec<PathBuf>,
    /// Frames a second [default: the files']
    #[arg(long, value_name = "N")]
    fps: Option<f64>,
    /// Samples in a curve [default: 10]
    #[arg(long, value_name = "L")]
    length: Option<usize>,
    /// Grey value above which a pixel is bright [default: estimated from the video]
    #[arg(long, value_name = "GREY")]
    threshold: Option<f32>,
    /// Call a curve hot when most classifiers do [default: when all do]
    #[arg(long)]
    majority: bool,
    /// Give the SVM only the paper's mean gradient and largest drop, in place of the full curve
    #[arg(long)]
    paper: bool,
    /// Seed of everything random
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
    /// Directory for summary.json and report.html
    #[arg(long = "out", value_name = "DIR")]
    output_directory: Option<PathBuf>,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Classifier {
    Kmeans,
    Svm,
    Mlp,
    All,
}

impl Command {
    pub fn run(self, progress: &Progress) -> Result<String> {
        match self {
            Self::Detect(args) => Ok(detect(&args.options(), progress)?.to_string()),
            Self::Train(args) => Ok(train(&args.options(), progress)?.to_string()),
        }
    }
}

fn parse_roi(text: &str) -> Result<[usize; 4], String> {
    let numbers = text.split(',').map(|number| number.trim().parse().ok()).collect::<Option<Vec<_>>>();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .ok_or_else(|| "expected four integers, such as 0,16,320,192".into())
}

impl Detect {
    fn options(self) -> DetectOptions {
        DetectOptions {
            video: self.video,
            output_directory: self.output_directory,
            fps: self.fps,
            method: self.method,
            model: self.model,
            scan_log: self.scan_log,
            clock_offset: self.clock_offset,
            hits: self.hits,
            threshold: self.threshold,
            recursive: self.recursive,
            zones: self.zones,
            roi: self.roi,
            min_cooling_time: self.min_cooling_time,
            min_pause: self.min_pause,
            max_pause: self.max_pause,
            first_layer: self.first_layer,
            layer_height: self.layer_height,
            plate: self.plate.into(),
            read: self.read.options(),
        }
    }
}

impl Train {
    fn options(self) -> HotspotTrainOptions {
        use hotspots::Method::{KMeans, Mlp, Svm};
        let Self {
            videos, model, zones, test, fps, length, threshold, paper, seed, output_directory, ..
        } = self;
        let classifiers = match self.classifier {
            Classifier::Kmeans => vec![KMeans],
            Classifier::Svm => vec![Svm],
            Classifier::Mlp => vec![Mlp],
            Classifier::All => vec![KMeans, Svm, Mlp],
        };
        let (voting, read) =
            (if self.majority { Voting::Majority } else { Voting::All }, self.read.options());
        HotspotTrainOptions {
            videos,
            model,
            classifiers,
            voting,
            zones,
            test,
            fps,
            length,
            threshold,
            paper,
            seed,
            output_directory,
            read,
        }
    }
}
