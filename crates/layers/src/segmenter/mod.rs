//! Supervised segmentation of layers into normal and anomalous pixels.
//!
//! ```
//! use meltwatch_layers::segmenter::{LabelledLayer, Segmenter};
//! use meltwatch_sim::layers::Build;
//!
//! let layers = Build::params().samples(5)?;
//! let labelled: Vec<_> =
//!     layers[..4].iter().map(|layer| LabelledLayer::new(layer.image.clone(), layer.anomalous())).collect();
//! let model = Segmenter::params().trees(20).fit(&labelled)?;
//! let mask = model.segment(layers[4].image.view())?;
//! assert!(mask.classes.iter().any(|&class| class == 1));
//! # Ok::<(), meltwatch_core::Error>(())
//! ```

mod compatibility;
mod image_model;
mod labelled;
mod params;
mod patch;
mod predictor;
mod prepare;
mod segment;
mod training;

pub use image_model::ImageModel;
pub use labelled::{LabelledLayer, LabelledLayers, Subset, UNLABELLED};
pub use params::{Sampling, SegmenterParams};
pub use segment::Segmentation;

use crate::parts::OutlineMethod;
use compatibility::TextureRange;
use meltwatch_classifiers::AnyClassifier;
use meltwatch_core::{Error, Result, check, model};
use meltwatch_features::Bank;
use patch::Smoothing;
use predictor::Predictor;
use prepare::RoiPolicy;
use serde::{Deserialize, Serialize, Serializer};

/// A pixel class that a [`Segmenter`] predicts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Class {
    /// Its value in labels and masks. 0 is normal.
    pub number: u8,
    /// Its name.
    pub name: String,
    /// The number of training pixels with this label.
    pub pixels: u64,
}

/// A pixel classifier or an image model, with its normalisation, features, classes and threshold.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "SegmenterData")]
pub struct Segmenter {
    data: SegmenterData,
    /// The features that the predictor reads, and their indices among its inputs.
    used_bank: Bank,
    used_inputs: Vec<usize>,
    smoothing: Smoothing,
}

/// The serialised form. Format 1 depends on the order of the fields, and format 2 on their names.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SegmenterData {
    channel_count: usize,
    channel_names: Vec<String>,
    pixel_size: Option<f64>,
    roi_policy: RoiPolicy,
    has_dark_background: bool,
    bank: Bank,
    #[serde(deserialize_with = "model::upgrade::<_, AnyClassifier, _>")]
    predictor: Predictor,
    classes: Vec<Class>,
    smoothing: f32,
    threshold: f32,
    held_out_dice: Option<f64>,
    training_layer_count: usize,
    training_pixel_count: usize,
    seed: u64,
    /// For each channel, where it could be measured. Empty in format 1.
    #[serde(default, deserialize_with = "model::since_format_2")]
    texture_ranges: Vec<Option<TextureRange>>,
}

impl Segmenter {
    /// The default parameters.
    pub fn params() -> SegmenterParams {
        SegmenterParams::default()
    }

    /// The contents of a model file. Fails if the model has a custom filter, classifier or image model.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        model::to_bytes(model::LAYER_MODEL, self)
    }

    /// Reads the contents of a model file of format 1 or 2.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        model::from_bytes(bytes, model::LAYER_MODEL)
    }

    /// The classes of the training labels, in ascending order of number, starting with normal.
    pub fn classes(&self) -> &[Class] {
        &self.data.classes
    }

    /// The number of channels that a layer must have.
    pub fn channels(&self) -> usize {
        self.data.channel_count
    }

    /// The names of the channels; empty if they were not set.
    pub fn channel_names(&self) -> &[String] {
        &self.data.channel_names
    }

    /// The pixel size of the training images in millimetres, if it was set.
    pub fn pixel_size(&self) -> Option<f64> {
        self.data.pixel_size
    }

    /// Whether the training images were bright parts on a dark powder bed.
    pub fn dark_bed(&self) -> bool {
        self.data.has_dark_background
    }

    /// Whether every pixel is classified. If not, a dark bed beyond a margin around the parts is normal.
    pub fn full_image(&self) -> bool {
        self.data.roi_policy.part_margin.is_none()
    }

    /// The outlines that the model was trained on, and that it detects when it is given no parts.
    pub fn outline_method(&self) -> OutlineMethod {
        self.data.roi_policy.outline_method
    }

    /// The features that the classifier or the image model reads.
    pub fn bank(&self) -> &Bank {
        &self.data.bank
    }

    /// The pixel classifier; `None` for an image model. Its classes index [`classes`](Self::classes).
    pub fn classifier(&self) -> Option<&AnyClassifier> {
        self.data.predictor.as_classifier()
    }

    /// The smoothed probability at or above which a pixel is anomalous.
    pub fn threshold(&self) -> f32 {
        self.data.threshold
    }

    /// The sigma, in pixels, of the blur of the probabilities.
    pub fn smoothing(&self) -> f32 {
        self.data.smoothing
    }

    /// The Dice on the held-out pixels that selected the threshold, if there were any. It is optimistic:
    /// cross-validate for an unbiased score.
    pub fn held_out_dice(&self) -> Option<f64> {
        self.data.held_out_dice
    }

    /// Each feature's name and importance, in descending order, if the classifier provides them.
    pub fn importances(&self) -> Option<Vec<(String, f64)>> {
        let mut ranked: Vec<_> =
            self.bank().names().map(String::from).zip(self.classifier()?.importances()?).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        Some(ranked)
    }
}

impl TryFrom<SegmenterData> for Segmenter {
    type Error = Error;

    fn try_from(data: SegmenterData) -> Result<Self> {
        let SegmenterData { bank, predictor, classes, channel_count, .. } = &data;
        check::ensure_in_range("channel_count", *channel_count, bank.channel_count()..=256)?;
        params::validate_threshold(data.threshold)?;
        params::validate_pixel_size(data.pixel_size)?;
        for (name, length) in
            [("channel_names", data.channel_names.len()), ("texture_ranges", data.texture_ranges.len())]
        {
            if length != 0 && length != *channel_count {
                return Err(Error::shape_mismatch(format!(
                    "`{name}` has {length} entries for {channel_count} channel(s)"
                )));
            }
        }
        if classes.len() < 2 || classes[0].number != 0 || !classes.is_sorted_by(|a, b| a.number < b.number) {
            return Err(Error::corrupt_data(
                "the classes must be 0 and at least one more, in ascending order",
            ));
        }
        predictor.validate(bank.feature_count(), classes.len())?;
        let mut used_inputs: Vec<_> = (0..bank.feature_count()).collect();
        if let Some(is_used) = predictor.as_classifier().map(|classifier| classifier.used_inputs()) {
            // A bank cannot be empty, so a classifier that reads nothing keeps its inputs.
            used_inputs.retain(|&input| is_used.get(input) != Some(&false) || !is_used.contains(&true));
        }
        let (used_bank, smoothing) = (bank.select(&used_inputs)?, Smoothing::new(data.smoothing)?);
        Ok(Self { data, used_bank, used_inputs, smoothing })
    }
}

impl Serialize for Segmenter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.data.predictor.ensure_serialisable().map_err(serde::ser::Error::custom)?;
        self.data.serialize(serializer)
    }
}

impl std::fmt::Display for Segmenter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let SegmenterData { channel_count, training_layer_count, training_pixel_count, seed, .. } = self.data;
        writeln!(f, "Classifier: {}, on {} features", self.data.predictor, self.bank().feature_count())?;
        writeln!(
            f,
            "Trained on: {training_pixel_count} pixels of {training_layer_count} layer(s) with {channel_count} channel(s), seed {seed}"
        )?;
        if !self.channel_names().is_empty() {
            writeln!(f, "Channels: {}", self.channel_names().join(", "))?;
        }
        self.pixel_size().map_or(Ok(()), |size| writeln!(f, "Pixel size: {size} mm"))?;
        let classes: Vec<_> =
            self.classes().iter().map(|class| format!("{} {}", class.number, class.name)).collect();
        writeln!(f, "Classes: {}", classes.join(", "))?;
        let images = if self.dark_bed() { "bright parts on a dark bed" } else { "no dark bed" };
        match self.data.roi_policy.part_margin {
            Some(margin) => {
                writeln!(f, "Images: {images}; classifies the parts and a margin of {margin} pixels")?
            }
            None => writeln!(f, "Images: {images}; classifies every pixel")?,
        }
        write!(f, "Threshold: {}, after smoothing by {} pixels", self.threshold(), self.smoothing())?;
        self.held_out_dice().map_or(Ok(()), |dice| write!(f, " (Dice {dice:.3} on held-out pixels)"))
    }
}
