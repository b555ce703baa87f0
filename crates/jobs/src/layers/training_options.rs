//! The training options of `layers train` and `layers evaluate`.

use super::dataset::LabelledFiles;
use meltwatch_core::{Error, Result, check};
use meltwatch_features::Bank;
use meltwatch_layers::segmenter::SegmenterParams;
use meltwatch_unet::UNet;
use serde::Serialize;
use std::str::FromStr;

/// A built-in bank of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BankName {
    /// [`Bank::default`].
    #[default]
    Default,
    /// [`Bank::paper`].
    Paper,
}

impl FromStr for BankName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "default" => Ok(Self::Default),
            "paper" => Ok(Self::Paper),
            _ => Err(Error::InvalidParameter {
                name: "bank",
                actual: name.into(),
                expected: "default or paper".into(),
            }),
        }
    }
}

/// The kind of model to train.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SegmenterMethod {
    /// A random forest of pixels.
    #[default]
    Forest,
    /// A [`UNet`].
    UNet,
}

impl FromStr for SegmenterMethod {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "forest" => Ok(Self::Forest),
            "unet" => Ok(Self::UNet),
            _ => Err(Error::InvalidParameter {
                name: "method",
                actual: name.into(),
                expected: "forest or unet".into(),
            }),
        }
    }
}

/// How to train. `None` keeps the default of [`SegmenterParams`], which describes each parameter.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TrainingOptions {
    /// The kind of model.
    pub method: SegmenterMethod,
    /// Forest only: starts from [`SegmenterParams::paper`].
    pub paper: bool,
    /// Forest only: the features.
    pub bank: Option<BankName>,
    /// Forest only: the number of trees.
    pub trees: Option<usize>,
    /// Forest only: grows the trees with linfa-trees.
    pub linfa_trees: bool,
    /// Forest only: the approximate number of training pixels.
    pub pixels: Option<usize>,
    /// Forest only: keeps this many of the most important features.
    pub select: Option<usize>,
    /// U-Net only: the maximum number of training steps.
    pub steps: Option<usize>,
    /// The probability at or above which a pixel is anomalous.
    pub threshold: Option<f32>,
    /// The names of classes 1, 2 and so on.
    pub classes: Vec<String>,
    /// The pixel size in millimetres. It overrides any that the images state.
    pub pixel_size: Option<f64>,
    /// The seed.
    pub seed: u64,
}

impl TrainingOptions {
    /// Fails if an option is set that the method would ignore.
    pub(super) fn validate(&self) -> Result<()> {
        let is_forest = self.method == SegmenterMethod::Forest;
        let forest_options = [
            ("paper", self.paper),
            ("bank", self.bank.is_some()),
            ("trees", self.trees.is_some()),
            ("linfa_trees", self.linfa_trees),
            ("pixels", self.pixels.is_some()),
            ("select", self.select.is_some()),
        ];
        for (name, is_set) in forest_options {
            check::ensure(
                is_forest || !is_set,
                "method",
                "unet",
                format_args!("forest when `{name}` is set"),
            )?;
        }
        check::ensure(!is_forest || self.steps.is_none(), "method", "forest", "unet when `steps` is set")
    }

    pub(super) fn to_params(&self, layers: &LabelledFiles) -> SegmenterParams {
        let mut params = if self.paper { SegmenterParams::paper() } else { SegmenterParams::default() };
        params = match self.bank {
            Some(BankName::Default) => params.bank(Bank::default()),
            Some(BankName::Paper) => params.bank(Bank::paper()),
            None => params,
        };
        if self.linfa_trees {
            params = params.linfa_trees();
        }
        if self.method == SegmenterMethod::UNet {
            params =
                params.unet(self.steps.into_iter().fold(UNet::params(), |unet, steps| unet.steps(steps)));
        }
        params = self.trees.into_iter().fold(params, SegmenterParams::trees);
        params = self.pixels.into_iter().fold(params, SegmenterParams::pixels);
        params = self.select.into_iter().fold(params, SegmenterParams::select);
        params = self.threshold.into_iter().fold(params, SegmenterParams::threshold);
        params
            .class_names(&self.classes)
            .channel_names(layers.channels.names())
            .pixel_size(self.pixel_size.or(layers.channels.first().pixel_size()))
            .seed(self.seed)
    }
}
