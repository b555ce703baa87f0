use super::patch::Smoothing;
use super::predictor::Predictor;
use super::prepare::RoiPolicy;
use super::{Class, ImageModel, LabelledLayers, Segmenter, SegmenterData, Subset, training};
use meltwatch_classifiers::{Forest, ForestParams, LeafVote, Learner, TreeLearner};
use meltwatch_core::{Progress, Result, check};
use meltwatch_features::{Bank, Feature, Normalisation};
use std::sync::Arc;

/// At 42 features, this many training pixels take 3.4 GB.
const MAX_PIXELS: usize = 20_000_000;

/// How the training pixels of a pixel classifier are drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sampling {
    /// The anomalies, their borders, a uniform sample of normal pixels, and the normal pixels that a pilot
    /// forest misclassifies.
    #[default]
    Focused,
    /// Each labelled pixel with the same probability.
    Uniform,
}

#[derive(Clone)]
pub(super) enum TrainingMethod {
    Forest,
    Learner(Arc<dyn Learner>),
    #[cfg(feature = "unet")]
    UNet(meltwatch_unet::UNetParams),
}

/// The parameters of a [`Segmenter`].
#[derive(Clone)]
#[must_use]
pub struct SegmenterParams {
    pub(super) method: TrainingMethod,
    pub(super) bank: Option<Bank>,
    pub(super) forest: ForestParams,
    pub(super) trees: usize,
    pub(super) pixels: usize,
    pub(super) sampling: Sampling,
    pub(super) threshold: Option<f32>,
    pub(super) smoothing: Option<f32>,
    pub(super) full_image: bool,
    pub(super) select: Option<usize>,
    class_names: Vec<String>,
    pub(super) channel_names: Vec<String>,
    pub(super) pixel_size: Option<f64>,
    pub(super) seed: u64,
    pub(super) progress: Progress,
}

impl Default for SegmenterParams {
    fn default() -> Self {
        Self {
            method: TrainingMethod::Forest,
            bank: None,
            forest: Forest::params().min_samples_leaf(5).leaf_vote(LeafVote::Hard).bootstrap_fraction(0.5),
            trees: 100,
            pixels: 120_000,
            sampling: Sampling::Focused,
            threshold: None,
            smoothing: None,
            full_image: false,
            select: None,
            class_names: Vec::new(),
            channel_names: Vec::new(),
            pixel_size: None,
            seed: 0,
            progress: Progress::default(),
        }
    }
}

impl SegmenterParams {
    /// The paper's configuration: its 42 features, 1,000 trees, every pixel of the full image (up to 5
    /// million), and a majority vote with no smoothing.
    pub fn paper() -> Self {
        let params = Self::default().bank(Bank::paper()).forest(ForestParams::paper()).trees(1000);
        params.sampling(Sampling::Uniform).pixels(5_000_000).full_image(true).threshold(0.5).smoothing(0.0)
    }

    /// The features. A bank for one channel is repeated for each channel. Default: [`Bank::default`] for a
    /// pixel classifier; for a U-Net, the normalised pixel and its contrast to the local median.
    pub fn bank(self, bank: Bank) -> Self {
        Self { bank: Some(bank), ..self }
    }

    /// The number of trees. Default: 100.
    pub fn trees(self, trees: usize) -> Self {
        Self { trees, ..self }
    }

    /// Trains a forest with these parameters, except that `trees` and `seed` are those set here. Default: each
    /// tree draws half of the pixels, and its leaves have at least 5 and give hard votes.
    pub fn forest(self, forest: ForestParams) -> Self {
        Self { method: TrainingMethod::Forest, forest, ..self }
    }

    /// Trains a forest with linfa-trees, and sets `pixels` to 3,000, since its time is quadratic in them.
    pub fn linfa_trees(self) -> Self {
        self.forest(Forest::params().tree_learner(TreeLearner::LinfaTrees)).pixels(3000)
    }

    /// Trains another pixel classifier. Unless both `threshold` and `smoothing` are set, it is also fitted to
    /// each of three folds.
    pub fn learner(self, learner: impl Learner + 'static) -> Self {
        Self { method: TrainingMethod::Learner(Arc::new(learner)), ..self }
    }

    /// Trains a U-Net, with the `seed` and `progress` set here. It ignores `trees`, `pixels`, `sampling` and
    /// `select`. One layer in six is held out, to stop training and to select the threshold.
    #[cfg(feature = "unet")]
    pub fn unet(self, unet: meltwatch_unet::UNetParams) -> Self {
        Self { method: TrainingMethod::UNet(unet), ..self }
    }

    /// The approximate number of training pixels, from 100 to 20 million. Default: 120,000.
    pub fn pixels(self, pixels: usize) -> Self {
        Self { pixels, ..self }
    }

    /// How the training pixels are drawn. Default: [`Sampling::Focused`].
    pub fn sampling(self, sampling: Sampling) -> Self {
        Self { sampling, ..self }
    }

    /// The probability at or above which a pixel is anomalous, from 0.01 to 0.99. Default: selected by Dice
    /// on held-out pixels.
    pub fn threshold(self, threshold: f32) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// The sigma, from 0 to 2 pixels, of a blur of the probabilities before thresholding. Default: selected by
    /// Dice on held-out pixels.
    pub fn smoothing(self, sigma: f32) -> Self {
        Self { smoothing: Some(sigma), ..self }
    }

    /// Whether to classify a dark bed even if no training label lies on it. Default: false.
    pub fn full_image(self, full_image: bool) -> Self {
        Self { full_image, ..self }
    }

    /// Keeps only the `feature_count` features that a pilot forest ranks highest. Default: all.
    pub fn select(self, feature_count: usize) -> Self {
        Self { select: Some(feature_count), ..self }
    }

    /// The names of classes 1, 2 and so on. Default: "anomaly" for a single class, otherwise "class 1"...
    pub fn class_names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { class_names: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// The names of the channels, which the model records. Default: none.
    pub fn channel_names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { channel_names: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// The pixel size in millimetres, which the model records and later checks. Default: unknown.
    pub fn pixel_size(self, pixel_size: impl Into<Option<f64>>) -> Self {
        Self { pixel_size: pixel_size.into(), ..self }
    }

    /// The seed. It gives the same model on any number of threads. Default: 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports each pass over the layers and each tree or step, and cancels between them.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Trains on `layers`, which are read up to four times.
    pub fn fit(&self, layers: &(impl LabelledLayers + ?Sized)) -> Result<Segmenter> {
        self.validate()?;
        training::fit(self, &Subset::new(layers, &Vec::from_iter(0..layers.len())))
    }

    /// Makes a segmenter of a trained `model`. Unless `bank` is set, the model gets one plane for each channel,
    /// with the bed at 0 and each part's median at 1; with `full_image`, the image's median is 1. The default
    /// threshold is 0.5, with no smoothing. Such a segmenter cannot be serialised.
    pub fn build(&self, model: impl ImageModel + 'static) -> Result<Segmenter> {
        self.validate()?;
        let class_count = model.class_count();
        check::ensure_in_range("class_count", class_count, 2..=255)?;
        let bank = match &self.bank {
            Some(bank) => bank.clone(),
            None => Bank::new(Normalisation::Level, [Feature::pixel()])?.for_channels(model.input_count())?,
        };
        let has_parts = !self.full_image;
        Segmenter::try_from(SegmenterData {
            channel_count: bank.channel_count(),
            channel_names: self.channel_names.clone(),
            pixel_size: self.pixel_size,
            roi_policy: RoiPolicy {
                detects_parts: has_parts,
                part_margin: has_parts.then_some(training::PART_MARGINS[0]),
                outline_method: training::OUTLINE_METHOD,
            },
            has_dark_background: has_parts,
            bank,
            predictor: Predictor::Custom(Arc::new(model)),
            classes: self.name_classes(&Vec::from_iter((0..class_count as u8).map(|number| (number, 0))))?,
            smoothing: self.smoothing.unwrap_or(0.0),
            threshold: self.threshold.unwrap_or(0.5),
            held_out_dice: None,
            training_layer_count: 0,
            training_pixel_count: 0,
            seed: self.seed,
            texture_ranges: Vec::new(),
        })
    }

    fn validate(&self) -> Result<()> {
        check::ensure_in_range("trees", self.trees, 1..=10_000)?;
        check::ensure_in_range("pixels", self.pixels, 100..=MAX_PIXELS)?;
        self.threshold.map_or(Ok(()), validate_threshold)?;
        self.smoothing.map(Smoothing::new).transpose()?;
        #[cfg(feature = "unet")]
        if let TrainingMethod::UNet(unet) = &self.method {
            unet.validate()?;
        }
        validate_pixel_size(self.pixel_size)
    }

    /// `pixel_counts` has the number and the pixel count of each class, in ascending order.
    pub(super) fn name_classes(&self, pixel_counts: &[(u8, u64)]) -> Result<Vec<Class>> {
        let (names, highest) = (&self.class_names, pixel_counts.last().map_or(0, |&(number, _)| number));
        let expected = format_args!("one name for each class from 1 to {highest}");
        check::ensure(
            names.is_empty() || names.len() >= highest.into(),
            "class_names",
            format_args!("{names:?}"),
            expected,
        )?;
        let name = |number: u8| match number {
            0 => "normal".to_string(),
            _ if !names.is_empty() => names[usize::from(number) - 1].clone(),
            _ if pixel_counts.len() == 2 => "anomaly".to_string(),
            _ => format!("class {number}"),
        };
        Ok(pixel_counts
            .iter()
            .map(|&(number, pixels)| Class { number, name: name(number), pixels })
            .collect())
    }
}

pub(super) fn validate_threshold(threshold: f32) -> Result<()> {
    check::ensure_in_range("threshold", threshold, 0.01..=0.99)
}

pub(super) fn validate_pixel_size(pixel_size: Option<f64>) -> Result<()> {
    pixel_size.map_or(Ok(()), |size| check::ensure_positive("pixel_size", size))
}

impl std::fmt::Debug for SegmenterParams {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SegmenterParams")
            .field("trees", &self.trees)
            .field("pixels", &self.pixels)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}
