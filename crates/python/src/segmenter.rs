//! Trained models of layers.

use crate::convert::{
    ImageArray, Keywords, Record, Reduced, borrow_channels, from_class, reduce_model, to_python, to_record,
};
use crate::error::Result;
use crate::execution::{run_cancellable, run_detached};
use crate::training::{LabelledArrays, parse_segmenter_params};
use meltwatch::io::{LAYER_MODEL, load_model, save_model};
use meltwatch::layers::segmenter;
use meltwatch::ndarray::Array2;
use numpy::{IntoPyArray, PyArray3};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use serde_json::json;
use std::path::PathBuf;
use std::sync::Arc;

from_class!(Segmenter => Arc<segmenter::Segmenter>);

/// A random forest or a U-Net that classifies the pixels of layers. Make one with `fit` or `load`.
#[pyclass(frozen, module = "meltwatch")]
pub struct Segmenter(Arc<segmenter::Segmenter>);

impl From<segmenter::Segmenter> for Segmenter {
    fn from(segmenter: segmenter::Segmenter) -> Self {
        Self(Arc::new(segmenter))
    }
}

#[pymethods]
impl Segmenter {
    /// Trains on a sequence of images, each an array or a list of channels, and a sequence of their labels:
    /// 0 for normal, a class number from 1, or `UNLABELLED`.
    ///
    /// Options:
    ///     method: "forest" (the default) or "unet".
    ///     threshold, smoothing: the probability from which a pixel is anomalous, and the sigma of its blur.
    ///         Default: selected on held-out pixels.
    ///     bank: the `Bank` of features.
    ///     full_image: whether to classify a dark powder bed too.
    ///     class_names, channel_names, pixel_size: recorded in the model.
    ///     seed: gives the same model on any number of threads.
    ///
    /// For a forest: paper (True starts from the paper's configuration), trees, pixels (the number to train on),
    /// sampling ("focused" or "uniform") and select (the number of features to keep).
    ///
    /// For a U-Net: steps, widths, batch_size, patch_size, learning_rate and weight_decay.
    #[staticmethod]
    #[pyo3(signature = (images, labels, *, progress=None, **options))]
    fn fit(
        images: &Bound<PyAny>,
        labels: &Bound<PyAny>,
        progress: Option<&Bound<PyAny>>,
        options: Option<&Bound<PyDict>>,
    ) -> Result<Self> {
        let params = Keywords::parse(options, parse_segmenter_params)?;
        let arrays = LabelledArrays::borrow(images, labels)?;
        let layers = arrays.view();
        run_cancellable(images.py(), progress, |progress| {
            params.progress(progress).fit(&layers).map(Self::from)
        })
    }

    /// Classifies a layer: one image, or a list of channels. One that is unlike the training set is an error.
    ///
    /// Returns the arrays mask, of class numbers, and unassessed. An unassessed pixel is 0 in mask.
    fn segment<'py>(&self, image: &Bound<'py, PyAny>) -> Result<Record<'py>> {
        let (py, channels) = (image.py(), borrow_channels(image, "image")?);
        let views: Vec<_> = channels.iter().map(ImageArray::view).collect();
        let segmentation = run_detached(py, || self.0.segment_views(&views, None))?;
        let unassessed =
            segmentation.unassessed.unwrap_or_else(|| Array2::from_elem(segmentation.classes.dim(), false));
        let record = to_record(py, &json!({}))?;
        record.set_item("mask", segmentation.classes.into_pyarray(py))?;
        record.set_item("unassessed", unassessed.into_pyarray(py))?;
        Ok(record)
    }

    /// The probability of each of `classes`, as (class, row, column). It is NaN where a pixel is unassessed.
    fn predict_proba<'py>(&self, image: &Bound<'py, PyAny>) -> Result<Bound<'py, PyArray3<f32>>> {
        let (py, channels) = (image.py(), borrow_channels(image, "image")?);
        let views: Vec<_> = channels.iter().map(ImageArray::view).collect();
        Ok(run_detached(py, || self.0.probability_maps(&views, None))?.into_pyarray(py))
    }

    /// A table of each class's number, name and training pixels, starting with normal.
    #[getter]
    fn classes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        to_python(py, self.0.classes())
    }

    /// The smoothed probability from which a pixel is anomalous.
    #[getter]
    fn threshold(&self) -> f32 {
        self.0.threshold()
    }

    /// The pixel size of the training images in millimetres, if it was given.
    #[getter]
    fn pixel_size(&self) -> Option<f64> {
        self.0.pixel_size()
    }

    /// Each feature's (name, importance) in descending order; None for a U-Net.
    #[getter]
    fn importances(&self) -> Option<Vec<(String, f64)>> {
        self.0.importances()
    }

    /// Reads a model file, as `meltwatch layers train` writes it.
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> Result<Self> {
        run_detached(py, || load_model::<segmenter::Segmenter>(path, LAYER_MODEL).map(Self::from))
    }

    /// Writes a model file. It replaces only a model of the same kind.
    fn save(&self, py: Python, path: PathBuf) -> Result<()> {
        run_detached(py, || save_model(path, LAYER_MODEL, &*self.0))
    }

    /// Reads the contents of a model file.
    #[classmethod]
    fn from_bytes(class: &Bound<PyType>, data: &[u8]) -> Result<Self> {
        run_detached(class.py(), || segmenter::Segmenter::from_bytes(data).map(Self::from))
    }

    /// The contents of its model file.
    fn to_bytes(&self, py: Python) -> Result<Vec<u8>> {
        run_detached(py, || self.0.to_bytes())
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Reduced<'py> {
        reduce_model(this)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}
