use super::inputs::{Buffer, SHAPE_INPUT_COUNT};
use super::{CurveConfig, CurveSet, CurveSetParams, Inputs, ModelParams, Voting};
use meltwatch_classifiers::AnyClassifier;
use meltwatch_core::{Error, Result, check, model};
use meltwatch_kmeans::KMeans;
use ndarray::{Array2, ArrayViewMut1, Axis, aview1};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The most classifiers in a model.
const MAX_MEMBERS: usize = 16;

/// One of the paper's classifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Method {
    /// Two clusters of the curves' running minima. It needs no labels.
    KMeans,
    /// A support vector machine.
    Svm,
    /// A fully connected network.
    Mlp,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::KMeans => "k-means",
            Self::Svm => "SVM",
            Self::Mlp => "network",
        })
    }
}

/// The rate and depth of the video that curves come from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Camera {
    pub fps: f64,
    pub bit_depth: u8,
}

impl Camera {
    /// Rejects a video of another kind. `subject` starts the message.
    pub fn check(self, fps: f64, bit_depth: Option<u8>, subject: &str) -> Result<()> {
        if (fps / self.fps - 1.0).abs() > 0.05 {
            return Err(Error::model_mismatch(format!(
                "{subject} a frame rate of {} fps, but this video has {fps}",
                self.fps
            )));
        }
        match bit_depth.filter(|&bits| bits != self.bit_depth) {
            Some(bits) => Err(Error::model_mismatch(format!(
                "{subject} a bit depth of {}, but this video has {bits}",
                self.bit_depth
            ))),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Member {
    Clusters(KMeans),
    /// `method` is `None` for an integrator's learner, and `settings` says what the tuning chose.
    Trained {
        method: Option<Method>,
        inputs: Inputs,
        classifier: AnyClassifier,
        settings: String,
    },
}

impl Member {
    fn method(&self) -> Option<Method> {
        match self {
            Self::Clusters(_) => Some(Method::KMeans),
            Self::Trained { method, .. } => *method,
        }
    }

    pub fn probability(&self, row: &[f32]) -> Result<f32> {
        let mut buffer: Buffer = [0.0; _];
        match self {
            Self::Clusters(clusters) => {
                let curve = &Inputs::Cooling.extract(row, &mut buffer)[..row.len() - SHAPE_INPUT_COUNT];
                let distances = clusters.distance(curve, 0).zip(clusters.distance(curve, 1));
                Ok(distances.map_or(f32::NAN, |(normal, hot)| (normal / (normal + hot)) as f32))
            }
            Self::Trained { inputs, classifier, .. } => {
                let mut out = [0.0; 2];
                let row = aview1(inputs.extract(row, &mut buffer)).insert_axis(Axis(0));
                classifier.probabilities(row, ArrayViewMut1::from(&mut out).insert_axis(Axis(0)))?;
                Ok(out[1])
            }
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ModelRecord {
    pub camera: Camera,
    pub curve_config: CurveConfig,
    pub seed: u64,
    pub voting: Voting,
    pub members: Vec<Member>,
}

/// One classifier of brightness curves, or several that vote. It knows the frame rate and bit depth that it
/// was made for, and refuses others.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "ModelRecord")]
pub struct Model(ModelRecord);

impl TryFrom<ModelRecord> for Model {
    type Error = Error;

    fn try_from(record: ModelRecord) -> Result<Self> {
        check::ensure_positive("fps", record.camera.fps)?;
        check::ensure_in_range("members", record.members.len(), 1..=MAX_MEMBERS)?;
        record.curve_config.validate()?;
        for member in &record.members {
            let length = record.curve_config.length;
            let (actual, expected) = match member {
                Member::Clusters(clusters) => {
                    ((clusters.curve_length(), clusters.sizes().len()), (length, 2))
                }
                Member::Trained { inputs, classifier, .. } => {
                    ((classifier.inputs(), classifier.classes()), (inputs.count(length), 2))
                }
            };
            check::ensure(
                actual == expected,
                "classifier",
                format_args!("{actual:?}"),
                format_args!("of (inputs, classes) {expected:?}"),
            )?;
        }
        Ok(Self(record))
    }
}

impl Serialize for Model {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        for member in &self.0.members {
            if let Member::Trained { classifier, .. } = member {
                classifier.check_savable().map_err(serde::ser::Error::custom)?;
            }
        }
        self.0.serialize(serializer)
    }
}

impl Model {
    /// The parameters.
    pub fn params() -> ModelParams {
        ModelParams::default()
    }

    /// Lets the classifiers of several models vote. The models must have been made for the same curves.
    pub fn combine(models: impl IntoIterator<Item = Self>, voting: Voting) -> Result<Self> {
        let mut models = models.into_iter();
        let Self(mut first) = models.next().ok_or_else(|| Error::input("there is no model to combine"))?;
        for Self(other) in models {
            if (other.camera, other.curve_config) != (first.camera, first.curve_config) {
                return Err(Error::model_mismatch(
                    "the models differ in frame rate, bit depth, threshold or curve length",
                ));
            }
            first.members.extend(other.members);
        }
        ModelRecord { voting, ..first }.try_into()
    }

    /// The model with only its classifiers of this kind.
    pub fn only(&self, method: Method) -> Result<Self> {
        let members: Vec<_> =
            self.0.members.iter().filter(|member| member.method() == Some(method)).cloned().collect();
        if members.is_empty() {
            return Err(Error::model_mismatch(format!("the model contains no {method}")));
        }
        Ok(Self(ModelRecord { members, ..self.0 }))
    }

    /// Which of the paper's classifiers it holds.
    pub fn methods(&self) -> Vec<Method> {
        self.0.members.iter().filter_map(Member::method).collect()
    }

    /// The frame rate that it was made for.
    pub fn fps(&self) -> f64 {
        self.0.camera.fps
    }

    /// The bit depth that it was made for.
    pub fn bit_depth(&self) -> u8 {
        self.0.camera.bit_depth
    }

    /// The parameters that collect curves of the kind that it was fitted to.
    pub fn curve_params(&self) -> CurveSetParams {
        let CurveConfig { length, threshold } = self.0.curve_config;
        threshold.into_iter().fold(CurveSet::params().length(length), CurveSetParams::threshold)
    }

    /// Its k-means, whose first centroid is the normal curve and whose second is the hot one.
    pub fn clusters(&self) -> Option<&KMeans> {
        self.0
            .members
            .iter()
            .find_map(|member| if let Member::Clusters(clusters) = member { Some(clusters) } else { None })
    }

    /// For each curve, whether it is hot.
    pub fn classify(&self, curves: &CurveSet) -> Result<Vec<bool>> {
        let (actual, length) = (curves.curve_config().length, self.0.curve_config.length);
        check::ensure(actual == length, "length", actual, format_args!("the model's, {length}"))?;
        if let Ok(camera) = curves.camera() {
            self.check_camera(camera.fps, Some(camera.bit_depth))?;
        }
        let classify = |(index, row)| match self.probability(row)? {
            probability if probability.is_finite() => Ok(probability > 0.5),
            probability => Err(Error::input(format!("the probability of curve {index} is {probability}"))),
        };
        curves.rows().enumerate().map(classify).collect()
    }

    /// The contents of a model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        model::to_bytes(model::HOTSPOT_MODEL, self)
    }

    /// Reads the contents of a model file of any released format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        model::from_bytes(bytes, model::HOTSPOT_MODEL)
    }

    /// The probability of the member that decides the vote; NaN if any member gives NaN.
    pub(super) fn probability(&self, row: &[f32]) -> Result<f32> {
        let mut probabilities = [0.0; MAX_MEMBERS];
        let probabilities = &mut probabilities[..self.0.members.len()];
        for (probability, member) in probabilities.iter_mut().zip(&self.0.members) {
            *probability = member.probability(row)?;
        }
        Ok(self.0.voting.combine(probabilities))
    }

    pub(crate) fn curve_config(&self) -> CurveConfig {
        self.0.curve_config
    }

    pub(crate) fn check_camera(&self, fps: f64, bit_depth: Option<u8>) -> Result<()> {
        self.0.camera.check(fps, bit_depth, "the model was made for")
    }

    /// Rejects pixels of this width, unless the model's bit depth is stored in such.
    pub(crate) fn check_pixel_type(&self, bits: u8) -> Result<()> {
        let stored_in = self.bit_depth().clamp(8, 32).next_power_of_two();
        self.check_camera(self.fps(), (bits != stored_in).then_some(bits))
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ModelRecord { camera: Camera { fps, bit_depth }, curve_config, voting, members, .. } = &self.0;
        write!(
            f,
            "Hot-spot model for {bit_depth}-bit video at {fps} fps, on curves of {} samples",
            curve_config.length
        )?;
        if let Some(threshold) = curve_config.threshold {
            write!(f, " of regions above {threshold}")?;
        }
        for member in members {
            match member {
                Member::Clusters(clusters) => {
                    write!(f, "\n  k-means: separation {:.2}", clusters.separation().unwrap_or(0.0))?
                }
                Member::Trained { method: Some(method), settings, .. } => {
                    write!(f, "\n  {method}: {settings}")?
                }
                Member::Trained { classifier, .. } => write!(f, "\n  {}", classifier.name())?,
            }
        }
        match voting {
            _ if members.len() == 1 => Ok(()),
            Voting::All => write!(f, "\n  A curve is hot when all agree"),
            Voting::Majority => write!(f, "\n  A curve is hot when most agree"),
        }
    }
}

/// The inputs of some rows, as one array.
pub(super) fn to_input_table<'a>(
    rows: impl Iterator<Item = &'a [f32]>,
    inputs: Inputs,
    length: usize,
) -> Array2<f32> {
    let (mut table, mut buffer) = (Array2::zeros((0, inputs.count(length))), [0.0; _]);
    rows.for_each(|row| {
        table.push_row(aview1(inputs.extract(row, &mut buffer))).expect("rows have one length")
    });
    table
}
