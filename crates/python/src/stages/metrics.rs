//! Scores, probability of detection, and splits.

use crate::convert::{
    Record, borrow_floats, borrow_labels, collect_items, ensure_same_length, to_python, to_record,
};
use crate::error::Result;
use crate::execution::run_detached;
use meltwatch::io::UNLABELLED;
use meltwatch::metrics::pod::Pod;
use meltwatch::metrics::{Confusion, Counts, TrainTestSplit};
use meltwatch::ndarray::{Ix1, IxDyn};
use numpy::ToPyArray;
use pyo3::prelude::*;
use serde_json::json;

fn to_binary_scores<'py>(py: Python<'py>, counts: Counts) -> Result<Record<'py>> {
    let record = to_record(
        py,
        &json!({ "dice": counts.dice(), "iou": counts.iou(), "precision": counts.precision(), "recall": counts.recall() }),
    )?;
    record.update(to_record(py, &counts)?.as_mapping())?;
    Ok(record)
}

pub fn to_scores<'py>(py: Python<'py>, confusion: &Confusion) -> Result<Record<'py>> {
    let classes =
        (0..=u8::MAX).take(confusion.classes()).map(|class| to_binary_scores(py, confusion.class(class)));
    let record = to_binary_scores(py, confusion.anomalies())?;
    record.set_item("accuracy", confusion.accuracy())?;
    record.set_item("confusion", confusion.counts().to_pyarray(py))?;
    record.set_item("classes", classes.collect::<Result<Vec<_>>>()?)?;
    Ok(record)
}

/// Scores predicted class numbers against the truth, skipping elements where either is `UNLABELLED`.
///
/// Returns dice, iou, precision, recall and the four counts for all anomalous classes against class 0; accuracy;
/// confusion, as (true class, predicted class); and the table classes, with one class against the rest in each
/// row. An undefined score is None.
#[pyfunction]
#[pyo3(signature = (truth, predicted, *, class_count=2))]
pub fn score_labels<'py>(
    truth: &Bound<'py, PyAny>,
    predicted: &Bound<PyAny>,
    class_count: usize,
) -> Result<Record<'py>> {
    let py = truth.py();
    let (truth, predicted) =
        (borrow_labels::<u8, IxDyn>(truth, "truth")?, borrow_labels::<u8, IxDyn>(predicted, "predicted")?);
    let (truth, predicted) = (truth.as_array(), predicted.as_array());
    let mut confusion = Confusion::new(class_count)?;
    run_detached(py, || confusion.add_labelled(truth, predicted, Some(UNLABELLED)))?;
    to_scores(py, &confusion)
}

/// Fits a hit/miss probability of detection to flaw sizes and whether each was detected.
///
/// Returns a50, a90, a90_95 (None with an undefined_reason), coefficients, and the table curve.
#[pyfunction]
pub fn fit_pod<'py>(sizes: &Bound<'py, PyAny>, hits: &Bound<PyAny>) -> Result<Record<'py>> {
    let py = sizes.py();
    let sizes = borrow_floats::<f64, Ix1>(sizes, "sizes")?.as_array().to_vec();
    let hits = borrow_labels::<bool, Ix1>(hits, "hits")?.as_array().to_vec();
    ensure_same_length(("sizes", sizes.len()), ("hits", hits.len()))?;
    to_record(py, &run_detached(py, || Pod::fit(sizes.into_iter().zip(hits)))?)
}

/// The splits of a cross-validation, each with the indices train and test. groups names the group of each item,
/// such as its layer or build, and no group is on both sides.
#[pyfunction]
#[pyo3(signature = (groups, fold_count, *, seed=0))]
pub fn split_folds<'py>(
    groups: &Bound<'py, PyAny>,
    fold_count: usize,
    seed: u64,
) -> Result<Bound<'py, PyAny>> {
    let names = collect_items(groups, "groups", |group| Ok(group.to_string()))?;
    to_python(groups.py(), &TrainTestSplit::folds(&names, fold_count, seed)?)
}
