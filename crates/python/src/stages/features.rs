//! Banks of per-pixel features.

use crate::convert::{ImageArray, Reduced, extract, from_class, reduce_model, with_pixels};
use crate::error::Result;
use crate::execution::run_detached;
use meltwatch::{features, model};
use numpy::{IntoPyArray, PyArray3};
use pyo3::prelude::*;
use pyo3::types::PyType;

const MODEL_KIND: &str = "feature bank";

from_class!(Bank => features::Bank);

/// The features that a pixel classifier sees. paper=True gives the paper's 42 in place of the default ones.
#[pyclass(frozen, module = "meltwatch")]
pub struct Bank(features::Bank);

#[pymethods]
impl Bank {
    #[new]
    #[pyo3(signature = (*, paper=false))]
    fn new(paper: bool) -> Self {
        Self(if paper { features::Bank::paper() } else { features::Bank::default() })
    }

    /// The features' names, in order.
    #[getter]
    fn names(&self) -> Vec<&str> {
        self.0.names().collect()
    }

    /// A bank of only the features at these indices.
    fn select_features(&self, indices: &Bound<PyAny>) -> Result<Self> {
        Ok(Self(self.0.select(&extract::<Vec<usize>>(indices, "indices")?)?))
    }

    /// Normalises an image, and returns its features as float32 of (feature, row, column).
    fn compute_features<'py>(&self, image: &Bound<'py, PyAny>) -> Result<Bound<'py, PyArray3<f32>>> {
        let (py, array) = (image.py(), ImageArray::borrow(image, "image")?);
        Ok(with_pixels!(&array, |view| run_detached(py, || self.0.apply(view))?).into_pyarray(py))
    }

    /// Reads what `to_bytes` returns.
    #[classmethod]
    fn from_bytes(_class: &Bound<PyType>, data: &[u8]) -> Result<Self> {
        Ok(Self(model::from_bytes(data, MODEL_KIND)?))
    }

    /// Serialises it.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(model::to_bytes(MODEL_KIND, &self.0)?)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Reduced<'py> {
        reduce_model(this)
    }
}
