//! The random forest.

use crate::convert::{
    Keywords, Reduced, borrow_floats, borrow_labels, call_setters, from_choices, reduce_model,
};
use crate::error::Result;
use crate::execution::{run_cancellable, run_detached};
use meltwatch::classifiers::{self, Classifier, Examples, LeafVote};
use meltwatch::model;
use meltwatch::ndarray::{Array2, Axis, Ix1, Ix2};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use rayon::prelude::*;

const MODEL_KIND: &str = "random forest";
/// The rows that one thread classifies between two checks for cancellation.
const CHUNK_ROWS: usize = 16_384;

from_choices!(LeafVote; "soft" => Soft, "hard" => Hard);

/// A random forest of rows of features. Make one with `fit`.
///
/// float32 rows are not copied, and are classified fastest in Fortran order. Other real types are converted.
#[pyclass(frozen, module = "meltwatch")]
pub struct Forest(classifiers::Forest);

#[pymethods]
impl Forest {
    /// Trains on rows of shape (count, features) and their class numbers, from 0 to 255.
    ///
    /// Options:
    ///     weights: one for each row.
    ///     trees: default 100.
    ///     max_depth, min_samples_leaf: limits on each tree.
    ///     features_per_split: default the square root of their number.
    ///     split_sample: the rows of each class on which a split is chosen.
    ///     bootstrap_fraction: the size of each tree's sample. Default: 1.
    ///     leaf_vote: "soft" (the default) or "hard".
    ///     seed: gives the same forest on any number of threads.
    #[staticmethod]
    #[pyo3(signature = (rows, labels, *, progress=None, **options))]
    fn fit(
        rows: &Bound<PyAny>,
        labels: &Bound<PyAny>,
        progress: Option<&Bound<PyAny>>,
        options: Option<&Bound<PyDict>>,
    ) -> Result<Self> {
        let py = rows.py();
        let (params, weights) = Keywords::parse(options, |keywords| {
            let mut params = classifiers::Forest::params();
            call_setters!(keywords, params; trees, max_depth, min_samples_leaf, features_per_split, split_sample,
                bootstrap_fraction, leaf_vote, seed);
            Ok((params, keywords.get_object("weights")?))
        })?;
        let rows = borrow_floats(rows, "rows")?;
        let (rows, labels) =
            (rows.as_array(), borrow_labels::<u8, Ix1>(labels, "labels")?.as_array().to_vec());
        let weights = weights.map(|weights| borrow_floats::<f32, Ix1>(&weights, "weights")).transpose()?;
        let weights = weights.map(|weights| weights.as_array().to_vec());
        run_cancellable(py, progress, |progress| {
            let examples = weights
                .iter()
                .try_fold(Examples::new(rows, &labels)?, |examples, weights| examples.weighted(weights))?;
            params.progress(progress).fit(&examples).map(Self)
        })
    }

    /// The most probable class of each row. A row with a value that is not finite is an error.
    fn predict<'py>(&self, rows: &Bound<'py, PyAny>) -> Result<Bound<'py, PyArray1<u8>>> {
        let (py, rows) = (rows.py(), borrow_floats::<f32, Ix2>(rows, "rows")?);
        let rows = rows.as_array();
        let mut labels = vec![0; rows.nrows()];
        run_cancellable(py, None, |progress| {
            let chunks = rows
                .axis_chunks_iter(Axis(0), CHUNK_ROWS)
                .into_par_iter()
                .zip(labels.par_chunks_mut(CHUNK_ROWS));
            chunks.enumerate().try_for_each(|(index, (rows, labels))| {
                progress.check_cancelled()?;
                self.0.predict(rows, labels).map_err(|error| match index {
                    0 => error,
                    _ => error.with_context(format_args!("counting from row {}", index * CHUNK_ROWS)),
                })
            })
        })?;
        Ok(labels.into_pyarray(py))
    }

    /// The probabilities as (row, class number). They are NaN for a row with a value that is not finite.
    fn predict_proba<'py>(&self, rows: &Bound<'py, PyAny>) -> Result<Bound<'py, PyArray2<f32>>> {
        let (py, rows) = (rows.py(), borrow_floats::<f32, Ix2>(rows, "rows")?);
        let rows = rows.as_array();
        let mut probabilities = Array2::zeros((rows.nrows(), self.0.classes()));
        run_cancellable(py, None, |progress| {
            let outputs = probabilities.axis_chunks_iter_mut(Axis(0), CHUNK_ROWS);
            rows.axis_chunks_iter(Axis(0), CHUNK_ROWS).into_par_iter().zip(outputs).try_for_each(
                |(rows, output)| {
                    progress.check_cancelled()?;
                    self.0.probabilities(rows, output)
                },
            )
        })?;
        Ok(probabilities.into_pyarray(py))
    }

    /// The importance of each feature, summing to 1.
    #[getter]
    fn importances<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.importances().unwrap_or_default().into_pyarray(py)
    }

    /// Reads what `to_bytes` returns.
    #[classmethod]
    fn from_bytes(class: &Bound<PyType>, data: &[u8]) -> Result<Self> {
        run_detached(class.py(), || model::from_bytes(data, MODEL_KIND).map(Self))
    }

    /// Serialises it as a model file of the kind "random forest".
    fn to_bytes(&self, py: Python) -> Result<Vec<u8>> {
        run_detached(py, || model::to_bytes(MODEL_KIND, &self.0))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Reduced<'py> {
        reduce_model(this)
    }
}
