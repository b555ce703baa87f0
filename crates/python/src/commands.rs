//! Each command as a function. Keywords are the options of `meltwatch COMMAND --help`, and results are `summary.json`.

use crate::convert::{Keywords, Record, assign_fields, extract, from_text, to_record};
use crate::ct::parse_roi;
use crate::error::{Result, invalid_parameter, type_error};
use crate::execution::run_cancellable;
use crate::files::parse_read_options;
use crate::segmenter::Segmenter;
use meltwatch::Error;
use meltwatch::io::{ReadOptions, SampleType};
use meltwatch::jobs;
use meltwatch::jobs::ct::ScanOptions;
use meltwatch::jobs::layers::{BankName, Dataset, GroupBy, SegmentSummary, TrainingOptions};
use meltwatch::jobs::plate::PlateOptions;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::Serialize;
use std::path::PathBuf;
use std::time::Duration;

from_text!(BankName, GroupBy);

/// Converts through JSON text, so that keys and numbers are exactly those of `summary.json`.
fn to_summary<'py>(py: Python<'py>, summary: &impl Serialize) -> Result<Record<'py>> {
    let value = serde_json::to_string(summary).and_then(|text| text.parse::<serde_json::Value>());
    to_record(py, &value.map_err(|error| Error::Other(error.into()))?)
}

fn parse_plate_options(keywords: &mut Keywords) -> Result<PlateOptions> {
    let mut options = PlateOptions::default();
    assign_fields!(keywords, options; nominal, supports, calibration);
    Ok(options)
}

fn parse_scan_options(keywords: &mut Keywords, volume: PathBuf) -> Result<ScanOptions> {
    let mut options = ScanOptions {
        volume,
        roi: parse_roi(keywords)?,
        read: parse_read_options(keywords)?,
        ..Default::default()
    };
    assign_fields!(keywords, options; voxel_size, threshold, material_level, pore_mask, connectivity, min_voxels,
        min_feature_size, gas_diameter, round, reverse_slices);
    Ok(options)
}

fn parse_training_options(
    keywords: &mut Keywords,
    images: &Bound<PyAny>,
    masks: PathBuf,
) -> Result<(Dataset, TrainingOptions)> {
    let mut dataset = Dataset {
        images: extract(images, "images")?,
        masks,
        read: parse_read_options(keywords)?,
        ..Default::default()
    };
    let mut training = TrainingOptions::default();
    assign_fields!(keywords, dataset; clean, sparse);
    assign_fields!(keywords, training; method, paper, bank, trees, linfa_trees, pixels, select, steps, threshold, classes, pixel_size, seed);
    Ok((dataset, training))
}

/// Runs `meltwatch hotspots detect`, and returns its summary.json. The keywords are its options.
#[pyfunction]
#[pyo3(signature = (video, output_directory, *, progress=None, **options))]
pub fn run_hotspots_detect<'py>(
    py: Python<'py>,
    video: PathBuf,
    output_directory: PathBuf,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let options = Keywords::parse(options, |keywords| {
        let (plate, read) = (parse_plate_options(keywords)?, parse_read_options(keywords)?);
        let mut options =
            jobs::hotspots::DetectOptions { video, output_directory, plate, read, ..Default::default() };
        assign_fields!(keywords, options; fps, method, model, scan_log, clock_offset, hits, threshold, recursive, zones, roi,
            min_cooling_time, min_pause, max_pause, first_layer, layer_height);
        Ok(options)
    })?;
    to_summary(py, &run_cancellable(py, progress, |progress| jobs::hotspots::detect(&options, progress))?)
}

/// Runs `meltwatch hotspots train`, and returns its summary.json. The keywords are its options, except that
/// classifiers is any of "kmeans", "svm" and "mlp", and voting is "all" or "majority".
#[pyfunction]
#[pyo3(signature = (videos, model, classifiers, *, progress=None, **options))]
pub fn run_hotspots_train<'py>(
    videos: &Bound<'py, PyAny>,
    model: PathBuf,
    classifiers: &Bound<PyAny>,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let py = videos.py();
    let mut options = Keywords::parse(options, |keywords| {
        let mut options = jobs::hotspots::HotspotTrainOptions {
            model,
            read: parse_read_options(keywords)?,
            ..Default::default()
        };
        assign_fields!(keywords, options; voting, zones, test, fps, length, threshold, paper, seed, output_directory);
        Ok(options)
    })?;
    (options.videos, options.classifiers) =
        (extract(videos, "videos")?, extract(classifiers, "classifiers")?);
    to_summary(py, &run_cancellable(py, progress, |progress| jobs::hotspots::train(&options, progress))?)
}

/// Runs `meltwatch layers segment`, and returns its summary.json. The keywords are its options.
///
/// With watch=True it continues as layers arrive, until Ctrl-C or idle seconds without a change, and passes each
/// new summary to on_update, on another thread. An unreadable layer is an error, after the results are written.
#[pyfunction]
#[pyo3(signature = (layers, output_directory, *, progress=None, **options))]
pub fn run_layers_segment<'py>(
    layers: &Bound<'py, PyAny>,
    output_directory: PathBuf,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let py = layers.py();
    let (options, is_watching, idle, on_update) = Keywords::parse(options, |keywords| {
        let (layers, plate, read) =
            (extract(layers, "layers")?, parse_plate_options(keywords)?, parse_read_options(keywords)?);
        let mut options =
            jobs::layers::SegmentOptions { layers, output_directory, plate, read, ..Default::default() };
        assign_fields!(keywords, options; model, pixel_size, layer_height, contrast, significance, probabilities);
        Ok((
            options,
            keywords.get("watch")?.unwrap_or(false),
            keywords.get::<f64>("idle")?,
            keywords.get_object("on_update")?,
        ))
    })?;
    if !is_watching && (idle.is_some() || on_update.is_some()) {
        return Err(invalid_parameter("watch", "False", "True when `idle` or `on_update` is set"));
    }
    if let Some(callback) = on_update.as_ref().filter(|callback| !callback.is_callable()) {
        return Err(type_error("on_update", callback, "callable"));
    }
    let to_duration = |seconds| {
        Duration::try_from_secs_f64(seconds)
            .map_err(|_| invalid_parameter("idle", seconds, "finite and at least 0"))
    };
    let (idle, on_update) = (idle.map(to_duration).transpose()?, on_update.map(Bound::unbind));
    let notify = |summary: &SegmentSummary| {
        let Some(callback) = &on_update else { return Ok(()) };
        Python::attach(|py| callback.call1(py, (to_summary(py, summary)?,)).map(drop))
            .map_err(|exception: PyErr| Error::Other(exception.into()))
    };
    let summary = run_cancellable(py, progress, |progress| match is_watching {
        true => jobs::layers::watch(&options, idle, notify, progress),
        false => jobs::layers::segment(&options, progress),
    })?;
    summary.ensure_all_read()?;
    to_summary(py, &summary)
}

/// Runs `meltwatch layers train`, and returns the segmenter that it saved as model, and notes on how the files
/// were read. The keywords are its options.
#[pyfunction]
#[pyo3(signature = (images, masks, model, *, progress=None, **options))]
pub fn run_layers_train<'py>(
    images: &Bound<'py, PyAny>,
    masks: PathBuf,
    model: PathBuf,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let py = images.py();
    let (dataset, training) =
        Keywords::parse(options, |keywords| parse_training_options(keywords, images, masks))?;
    let options = jobs::layers::TrainOptions { dataset, training, model };
    let summary = run_cancellable(py, progress, |progress| jobs::layers::train(&options, progress))?;
    let record = to_record(py, &serde_json::json!({ "notes": summary.notes }))?;
    record.set_item("segmenter", Segmenter::from(summary.model))?;
    Ok(record)
}

/// Runs `meltwatch layers evaluate`, and returns its summary.json. The keywords are its options.
#[pyfunction]
#[pyo3(signature = (images, masks, output_directory, *, progress=None, **options))]
pub fn run_layers_evaluate<'py>(
    images: &Bound<'py, PyAny>,
    masks: PathBuf,
    output_directory: PathBuf,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let py = images.py();
    let options = Keywords::parse(options, |keywords| {
        let (dataset, training) = parse_training_options(keywords, images, masks)?;
        let mut options =
            jobs::layers::EvaluateOptions { dataset, training, output_directory, ..Default::default() };
        assign_fields!(keywords, options; folds, hold_out, group_by);
        Ok(options)
    })?;
    to_summary(py, &run_cancellable(py, progress, |progress| jobs::layers::evaluate(&options, progress))?)
}

/// Runs `meltwatch ct pores`, and returns its summary.json. The keywords are its options; for --is-mask, pass
/// the volume as pore_mask too.
#[pyfunction]
#[pyo3(signature = (volume, output_directory, *, progress=None, **options))]
pub fn run_ct_pores<'py>(
    py: Python<'py>,
    volume: PathBuf,
    output_directory: PathBuf,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let scan = Keywords::parse(options, |keywords| parse_scan_options(keywords, volume))?;
    let options = jobs::ct::PoresOptions { scan, output_directory };
    to_summary(py, &run_cancellable(py, progress, |progress| jobs::ct::pores(&options, progress))?)
}

/// Runs `meltwatch ct correlate`, and returns its summary.json. The keywords are its options.
#[pyfunction]
#[pyo3(signature = (volume, layers, masks, output_directory, *, progress=None, **options))]
pub fn run_ct_correlate<'py>(
    py: Python<'py>,
    volume: PathBuf,
    layers: PathBuf,
    masks: PathBuf,
    output_directory: PathBuf,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let options = Keywords::parse(options, |keywords| {
        let (scan, plate) = (parse_scan_options(keywords, volume)?, parse_plate_options(keywords)?);
        let raw_shape = keywords.get("layer_raw_shape")?;
        let read_layers = ReadOptions {
            channel: keywords.get("layer_channel")?,
            raw_shape,
            raw_type: raw_shape.map(|_| SampleType::F32),
            raw_offset: 0,
            big_endian: false,
            ..scan.read.clone()
        };
        let mut options = jobs::ct::CorrelateOptions {
            scan,
            layers,
            masks,
            output_directory,
            plate,
            read_layers,
            ..Default::default()
        };
        assign_fields!(keywords, options; pixel_size, layer_height, part, landmarks, transform, tolerance);
        Ok(options)
    })?;
    to_summary(py, &run_cancellable(py, progress, |progress| jobs::ct::correlate(&options, progress))?)
}

/// Runs `meltwatch assess`, and returns its summary.json. The keywords are its options.
#[pyfunction]
#[pyo3(signature = (output_directory, *, progress=None, **options))]
pub fn run_assess<'py>(
    py: Python<'py>,
    output_directory: PathBuf,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let options = Keywords::parse(options, |keywords| {
        let mut options = jobs::assess::AssessOptions { output_directory, ..Default::default() };
        assign_fields!(keywords, options; hotspots, layers, ct, limits, nominal, tolerance);
        Ok(options)
    })?;
    to_summary(py, &run_cancellable(py, progress, |progress| jobs::assess::assess(&options, progress))?)
}

/// Runs `meltwatch info`, and returns its facts as (name, text). The keywords are its options.
#[pyfunction]
#[pyo3(signature = (path, *, progress=None, **options))]
pub fn run_info(
    py: Python,
    path: PathBuf,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Vec<(String, String)>> {
    let options = jobs::info::InfoOptions { path, read: Keywords::parse(options, parse_read_options)? };
    let summary = run_cancellable(py, progress, |progress| jobs::info::info(&options, progress))?;
    summary.ensure_all_read()?;
    Ok(summary.facts)
}

/// Runs `meltwatch demo`, and returns its summary.json.
#[pyfunction]
#[pyo3(signature = (output_directory, *, seed=0, progress=None))]
pub fn run_demo<'py>(
    py: Python<'py>,
    output_directory: PathBuf,
    seed: u64,
    progress: Option<&Bound<PyAny>>,
) -> Result<Record<'py>> {
    let options = jobs::demo::DemoOptions { output_directory, seed };
    to_summary(py, &run_cancellable(py, progress, |progress| jobs::demo::demo(&options, progress))?)
}
