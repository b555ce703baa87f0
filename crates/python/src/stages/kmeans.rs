//! Functional k-means.

use crate::convert::{Keywords, Reduced, borrow_floats, call_setters, ensure_same_length, reduce_model};
use crate::error::Result;
use crate::execution::{run_cancellable, run_detached};
use meltwatch::ndarray::Ix2;
use meltwatch::{kmeans, model};
use numpy::{IntoPyArray, PyArray1, PyArray2, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

const MODEL_KIND: &str = "k-means";

/// Clusters of curves under a p-norm, in ascending order of their mean. Make one with `fit`.
#[pyclass(frozen, module = "meltwatch")]
pub struct KMeans(kmeans::KMeans);

#[pymethods]
impl KMeans {
    /// Clusters the rows of curves, which must be finite.
    ///
    /// Options: clusters (default 2), norm (p, from 1 to infinity; default 2), restarts and seed.
    #[staticmethod]
    #[pyo3(signature = (curves, *, progress=None, **options))]
    fn fit(
        curves: &Bound<PyAny>,
        progress: Option<&Bound<PyAny>>,
        options: Option<&Bound<PyDict>>,
    ) -> Result<Self> {
        let params = Keywords::parse(options, |keywords| {
            let mut params = kmeans::KMeans::params();
            call_setters!(keywords, params; clusters, norm, restarts, seed);
            Ok(params)
        })?;
        let array = borrow_floats(curves, "curves")?;
        let view = array.as_array();
        run_cancellable(curves.py(), progress, |progress| params.progress(progress).fit(view).map(Self))
    }

    /// The cluster of each row of curves, or -1 if it has a value that is not finite.
    fn predict<'py>(&self, curves: &Bound<'py, PyAny>) -> Result<Bound<'py, PyArray1<i64>>> {
        let (py, array) = (curves.py(), borrow_floats::<f32, Ix2>(curves, "curves")?);
        let view = array.as_array();
        ensure_same_length(("each of curves", view.ncols()), ("the centroids", self.0.curve_length()))?;
        let clusters = run_detached(py, || {
            let curves = view.as_standard_layout();
            let clusters = curves.outer_iter().map(|curve| self.0.assign(curve.as_slice()?));
            Ok(Vec::from_iter(clusters.map(|cluster| cluster.map_or(-1, |cluster| cluster as i64))))
        })?;
        Ok(clusters.into_pyarray(py))
    }

    /// One centroid a row.
    #[getter]
    fn centroids<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f32>> {
        self.0.centroids().to_pyarray(py)
    }

    /// The number of training curves in each cluster.
    #[getter]
    fn sizes(&self) -> Vec<usize> {
        self.0.sizes().to_vec()
    }

    /// The distance between the two least distinct clusters over the sum of their spreads. Above 2 is distinct.
    #[getter]
    fn separation(&self) -> Option<f64> {
        self.0.separation()
    }

    /// Reads what `to_bytes` returns.
    #[classmethod]
    fn from_bytes(_class: &Bound<PyType>, data: &[u8]) -> Result<Self> {
        Ok(Self(model::from_bytes(data, MODEL_KIND)?))
    }

    /// Serialises it as a model file of the kind "k-means".
    fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(model::to_bytes(MODEL_KIND, &self.0)?)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Reduced<'py> {
        reduce_model(this)
    }
}
