//! Computes the class probabilities of a patch, with a pixel classifier or an image model.

use super::ImageModel;
use super::patch::{Patch, Tiling};
use meltwatch_classifiers::{AnyClassifier, Classifier};
use meltwatch_core::{Error, Result, check};
use meltwatch_features::Tile;
use meltwatch_regions::runs::{area, union};
use meltwatch_regions::{Region, Run};
use ndarray::{Array2, Array3, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The pixels in one call of a classifier.
const BATCH_SIZE: usize = 4096;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Predictor {
    Classifier(AnyClassifier),
    #[cfg(feature = "unet")]
    UNet(meltwatch_unet::UNet),
    #[serde(skip)]
    Custom(Arc<dyn ImageModel>),
}

enum PredictorRef<'a> {
    Classifier(&'a AnyClassifier),
    ImageModel(&'a dyn ImageModel),
}

/// The probabilities over the tile of a patch.
pub(super) struct PatchProbabilities {
    /// Plane 0 is the probability of any anomaly. With several anomalous classes, plane `k` is that of class
    /// `k`. Pixels that were not classified, or are unassessed, are 0.
    pub planes: Array3<f32>,
    /// The pixels for which the predictor returned NaN.
    pub unassessed: Vec<Run>,
}

impl PatchProbabilities {
    pub fn anomaly(&self) -> ArrayView2<'_, f32> {
        self.planes.index_axis(Axis(0), 0)
    }

    /// Stores the predictor's `output`, which is (class, pixel) for the consecutive pixels of `runs`.
    fn store(&mut self, patch: &Patch, runs: &[Run], output: ArrayView2<f32>, name: &str) -> Result<()> {
        let is_probability = |value: &f32| (-0.01..=1.01).contains(value);
        for (class, (mut plane, values)) in self.planes.outer_iter_mut().zip(output.outer_iter()).enumerate()
        {
            let mut remaining = values.to_slice().expect("the rows of the output are contiguous");
            for &run in runs {
                let (row, column) = patch.to_local((run.row as usize, run.start as usize));
                let line = &mut plane.row_mut(row).into_slice().unwrap_or_default()[column..][..run.length()];
                line.copy_from_slice(
                    remaining.split_off(..run.length()).expect("the output covers the runs"),
                );
                if class == 0 {
                    line.iter_mut().for_each(|normal| *normal = 1.0 - *normal);
                }
            }
        }
        if output.fold(true, |is_valid, value| is_valid & is_probability(value)) {
            return Ok(());
        }
        for ((row, column), values) in Region::new(runs).pixels().zip(output.columns()) {
            if values.iter().any(|value| value.is_nan()) {
                let (local_row, local_column) = patch.to_local((row, column));
                self.planes.slice_mut(s![.., local_row, local_column]).fill(0.0);
                self.unassessed.push(Run { row: row as u32, start: column as u32, end: column as u32 + 1 });
            } else if let Some(value) = values.iter().find(|value| !is_probability(value)) {
                return Err(Error::input(format!(
                    "the {name} returned a probability of {value} at x {column}, y {row}"
                )));
            }
        }
        self.unassessed = union(std::mem::take(&mut self.unassessed));
        Ok(())
    }
}

impl Predictor {
    fn get(&self) -> PredictorRef<'_> {
        match self {
            Self::Classifier(classifier) => PredictorRef::Classifier(classifier),
            #[cfg(feature = "unet")]
            Self::UNet(model) => PredictorRef::ImageModel(model),
            Self::Custom(model) => PredictorRef::ImageModel(model.as_ref()),
        }
    }

    pub fn as_classifier(&self) -> Option<&AnyClassifier> {
        if let Self::Classifier(classifier) = self { Some(classifier) } else { None }
    }

    /// (inputs, classes)
    fn shape(&self) -> (usize, usize) {
        match self.get() {
            PredictorRef::Classifier(classifier) => (classifier.inputs(), classifier.classes()),
            PredictorRef::ImageModel(model) => (model.input_count(), model.class_count()),
        }
    }

    pub fn validate(&self, feature_count: usize, class_count: usize) -> Result<()> {
        let (actual, expected) = (self.shape(), (feature_count, class_count));
        if actual != expected {
            return Err(Error::shape_mismatch(format!(
                "the {self} has (inputs, classes) {actual:?}, expected {expected:?}"
            )));
        }
        let Tiling { model_margin, alignment, .. } = self.tiling(0);
        check::ensure_in_range("margin", model_margin, 0..=1024)?;
        check::ensure_in_range("alignment", alignment, 1..=256)
    }

    pub fn ensure_serialisable(&self) -> Result<()> {
        match self {
            Self::Custom(model) => {
                Err(Error::input(format!("the custom image model `{}` cannot be serialised", model.name())))
            }
            _ => self.as_classifier().map_or(Ok(()), AnyClassifier::check_savable),
        }
    }

    pub fn tiling(&self, smoothing_radius: usize) -> Tiling {
        match self.get() {
            PredictorRef::Classifier(_) => Tiling::for_classifier(smoothing_radius),
            PredictorRef::ImageModel(model) => Tiling::for_image_model(model, smoothing_radius),
        }
    }

    /// Classifies the context of `patch`. `inputs` has the predictor's input index for each feature of the
    /// patch. With `near`, a classifier may estimate the probabilities that are far from that threshold.
    pub fn predict(&self, patch: &Patch, inputs: &[usize], near: Option<f32>) -> Result<PatchProbabilities> {
        let (class_count, (rows, columns)) = (self.shape().1, patch.tile.dim());
        let planes = Array3::zeros((if class_count > 2 { class_count } else { 1 }, rows, columns));
        let mut probabilities = PatchProbabilities { planes, unassessed: Vec::new() };
        match self.get() {
            PredictorRef::Classifier(classifier) => {
                classify_runs(&**classifier, patch, inputs, patch.context, near, &mut probabilities)?;
            }
            PredictorRef::ImageModel(model) => predict_window(model, patch, &mut probabilities)?,
        }
        Ok(probabilities)
    }
}

/// Classifies the pixels of `runs` in batches.
pub(super) fn classify_runs(
    classifier: &dyn Classifier,
    patch: &Patch,
    inputs: &[usize],
    runs: &[Run],
    near: Option<f32>,
    probabilities: &mut PatchProbabilities,
) -> Result<()> {
    // Planes a power of two apart would evict each other from the cache.
    let capacity = area(runs).min(BATCH_SIZE).next_multiple_of(32) + 16;
    let mut features = Array2::zeros((classifier.inputs(), capacity));
    let mut output = Array2::zeros((classifier.classes(), capacity));
    let mut batch_length = 0;
    let fits_in_batch = |_: &Run, next: &Run| {
        batch_length += next.length();
        let fits = batch_length + Tile::SIDE <= BATCH_SIZE;
        batch_length *= usize::from(fits);
        fits
    };
    for batch in runs.chunk_by(fits_in_batch) {
        for (feature, &input) in inputs.iter().enumerate() {
            patch.gather(
                patch.features.get(feature),
                batch,
                features.row_mut(input).into_slice().unwrap_or_default(),
            );
        }
        let pixels = s![.., ..area(batch)];
        let (rows, out) = (features.slice(pixels).reversed_axes(), output.slice_mut(pixels).reversed_axes());
        match near {
            Some(threshold) => classifier.probabilities_near(rows, threshold, out)?,
            None => classifier.probabilities(rows, out)?,
        }
        probabilities.store(patch, batch, output.slice(pixels), classifier.name())?;
    }
    Ok(())
}

fn predict_window(
    model: &dyn ImageModel,
    patch: &Patch,
    probabilities: &mut PatchProbabilities,
) -> Result<()> {
    let (rows, columns) = patch.tile.dim();
    let planes = model
        .predict(patch.stack_features(model.input_count()).view(), patch.to_mask(patch.context).view())?;
    let (name, actual, expected) = (model.name(), planes.dim(), (model.class_count(), rows, columns));
    if actual != expected {
        return Err(Error::shape_mismatch(format!(
            "the {name} returned shape {actual:?}, expected {expected:?}"
        )));
    }
    let mut output = Array2::zeros((model.class_count(), area(patch.context)));
    for (plane, values) in planes.as_standard_layout().outer_iter().zip(output.outer_iter_mut()) {
        patch.gather(plane, patch.context, values.into_slice().unwrap_or_default());
    }
    probabilities.store(patch, patch.context, output.view(), name)
}

impl From<AnyClassifier> for Predictor {
    fn from(classifier: AnyClassifier) -> Self {
        Self::Classifier(classifier)
    }
}

impl std::fmt::Display for Predictor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Classifier(classifier) => {
                f.write_str(classifier.name())?;
                classifier.as_forest().map_or(Ok(()), |forest| write!(f, " of {} trees", forest.trees()))
            }
            #[cfg(feature = "unet")]
            Self::UNet(model) => {
                write!(f, "U-Net of widths {:?} after {} steps", model.widths(), model.step_count())
            }
            Self::Custom(model) => f.write_str(model.name()),
        }
    }
}

impl std::fmt::Debug for Predictor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
