//! Registration of volumes. Python has no typed spaces, so every volume is in one.

use crate::convert::{
    FromPython, Keywords, Record, borrow_floats, call_setters, ensure_same_length, extract, from_choices,
    to_matrix, to_points, to_record,
};
use crate::error::{Result, invalid_parameter, type_error};
use crate::execution::{run_cancellable, run_detached};
use crate::frames::{FramesArgument, read_stack};
use meltwatch::Spacing;
use meltwatch::registration::{
    self, Affine, CrossCorrelation, Ct, Fit, FitParams, Grid, Interpolation, Landmark, MutualInformation,
    Overlap, Similarity, Space, TransformModel, Volume,
};
use numpy::{IntoPyArray, PyArray3};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;

from_choices!(TransformModel; "rigid" => Rigid, "similarity" => Similarity, "affine" => Affine);
from_choices!(Interpolation; "nearest" => Nearest, "linear" => Linear, "average" => Average);

impl<From: Space, To: Space> FromPython for Affine<From, To> {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        Ok(Self::from_matrix(extract(value, name)?)?)
    }
}

impl FromPython for &'static dyn Similarity {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        match extract::<String>(value, name)?.as_str() {
            "mutual_information" => Ok(&MutualInformation),
            "cross_correlation" => Ok(&CrossCorrelation),
            "overlap" => Ok(&Overlap),
            actual => {
                Err(invalid_parameter(name, actual, "one of mutual_information, cross_correlation, overlap"))
            }
        }
    }
}

fn pair_landmarks<From: Space, To: Space>(
    moving: &Bound<PyAny>,
    fixed: &Bound<PyAny>,
) -> Result<Vec<Landmark<From, To>>> {
    let moving = to_points(borrow_floats(moving, "the moving landmarks")?, "the moving landmarks")?;
    let fixed = to_points(borrow_floats(fixed, "the fixed landmarks")?, "the fixed landmarks")?;
    ensure_same_length(("the moving", moving.len()), ("the fixed landmarks", fixed.len()))?;
    Ok(moving.into_iter().zip(fixed).map(|(from, to)| Landmark::new(from, to)).collect())
}

pub fn parse_landmarks<From: Space, To: Space>(
    keywords: &mut Keywords,
) -> Result<Option<Vec<Landmark<From, To>>>> {
    let Some(value) = keywords.get_object("landmarks")? else { return Ok(None) };
    let [moving, fixed] = value
        .extract::<[Bound<PyAny>; 2]>()
        .map_err(|_| type_error("landmarks", &value, "a pair of arrays"))?;
    pair_landmarks(&moving, &fixed).map(Some)
}

fn parse_params(keywords: &mut Keywords) -> Result<FitParams<Ct, Ct>> {
    let mut params = Fit::params();
    call_setters!(keywords, params; model);
    params = keywords.get("start")?.iter().fold(params, FitParams::start);
    Ok(parse_landmarks(keywords)?.iter().fold(params, |params, landmarks| params.landmarks(landmarks)))
}

fn read_volume(
    value: &Bound<PyAny>,
    name: &'static str,
    spacing: Option<Spacing>,
    spacing_name: &'static str,
) -> Result<Volume<Ct>> {
    let argument = FramesArgument::borrow_mask(value, name)?;
    let frames = argument.view();
    let spacing = spacing
        .or(frames.info().spacing)
        .ok_or_else(|| invalid_parameter(spacing_name, "None", format!("given, since {name} states none")))?;
    Ok(Volume::new(read_stack(value.py(), &*frames, None)?, spacing)?)
}

fn read_single_volume(volume: &Bound<PyAny>, spacing: Option<&Bound<PyAny>>) -> Result<Volume<Ct>> {
    read_volume(volume, "volume", spacing.map(|spacing| extract(spacing, "spacing")).transpose()?, "spacing")
}

fn to_fit_record<'py>(py: Python<'py>, fit: &Fit<Ct, Ct>) -> Result<Record<'py>> {
    let issues: Vec<_> = fit.issues.iter().map(ToString::to_string).collect();
    let record = to_record(
        py,
        &json!({ "issues": issues, "score": fit.score, "residual_mm": fit.residual, "warp_mm": fit.max_warp }),
    )?;
    record.set_item("transform", fit.transform().ok().map(|transform| to_matrix(py, transform.matrix())))?;
    record.set_item(
        "poses",
        Vec::from_iter(
            [&fit.best].into_iter().chain(&fit.alternative_poses).map(|pose| to_matrix(py, pose.matrix())),
        ),
    )?;
    Ok(record)
}

/// The outline of the solid in a volume, for `register_solids`. Make one with `from_scan` or `from_layers`.
#[pyclass(frozen, module = "meltwatch")]
pub struct Solid(registration::Solid<Ct>);

#[pymethods]
impl Solid {
    /// The solid whose values exceed level. spacing is the side of a voxel in millimetres, or (x, y, z).
    #[staticmethod]
    #[pyo3(signature = (volume, level, *, spacing=None))]
    fn from_scan(volume: &Bound<PyAny>, level: f32, spacing: Option<&Bound<PyAny>>) -> Result<Self> {
        let values = read_single_volume(volume, spacing)?;
        run_detached(volume.py(), || registration::Solid::from_scan(&values, level).map(Self))
    }

    /// The same for a stack of layers, each of which is solid through its thickness.
    #[staticmethod]
    #[pyo3(signature = (volume, level, *, spacing=None))]
    fn from_layers(volume: &Bound<PyAny>, level: f32, spacing: Option<&Bound<PyAny>>) -> Result<Self> {
        let values = read_single_volume(volume, spacing)?;
        run_detached(volume.py(), || registration::Solid::of_layers(&values, level).map(Self))
    }
}

/// Registers two solids by their outlines, from any orientation.
///
/// Returns transform (4 x 4, from moving to fixed millimetres; None if there are issues), issues, poses (the best,
/// then any that fit equally well), score, residual_mm and warp_mm.
///
/// Options:
///     model: "rigid", "similarity" or "affine" (the default).
///     landmarks: (moving points, fixed points), each (count, 3).
///     start: a 4 x 4 pose to add to the search.
///     mirrored: whether the two have opposite handedness.
#[pyfunction]
#[pyo3(signature = (moving, fixed, *, progress=None, **options))]
pub fn register_solids<'py>(
    moving: &Bound<'py, PyAny>,
    fixed: &Bound<PyAny>,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let params = Keywords::parse(options, |keywords| {
        let mut params = parse_params(keywords)?;
        call_setters!(keywords, params; mirrored);
        Ok(params)
    })?;
    let py = moving.py();
    let moving = moving.cast::<Solid>().map_err(|_| type_error("moving", moving, "a Solid"))?.get();
    let fixed = fixed.cast::<Solid>().map_err(|_| type_error("fixed", fixed, "a Solid"))?.get();
    to_fit_record(
        py,
        &run_cancellable(py, progress, |progress| params.progress(progress).outlines(&moving.0, &fixed.0))?,
    )
}

/// Registers two volumes by their values, at any rotation about z and a tilt of up to about 15 degrees.
///
/// The result and the options model, landmarks and start are those of `register_solids`. Also:
///     moving_spacing, fixed_spacing: the side of a voxel in millimetres, or (x, y, z).
///     similarity: "mutual_information" (the default), "cross_correlation" or "overlap".
#[pyfunction]
#[pyo3(signature = (moving, fixed, *, progress=None, **options))]
pub fn register_volumes<'py>(
    moving: &Bound<'py, PyAny>,
    fixed: &Bound<PyAny>,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let py = moving.py();
    let (params, moving_spacing, fixed_spacing, similarity) = Keywords::parse(options, |keywords| {
        let similarity = keywords.get::<&dyn Similarity>("similarity")?.unwrap_or(&MutualInformation);
        Ok((
            parse_params(keywords)?,
            keywords.get("moving_spacing")?,
            keywords.get("fixed_spacing")?,
            similarity,
        ))
    })?;
    let moving = read_volume(moving, "moving", moving_spacing, "moving_spacing")?;
    let fixed = read_volume(fixed, "fixed", fixed_spacing, "fixed_spacing")?;
    to_fit_record(
        py,
        &run_cancellable(py, progress, |progress| {
            params.progress(progress).values(&moving, &fixed, similarity)
        })?,
    )
}

/// Fits a transform from moving to fixed points, each (count, 3), rejecting outliers. model is "rigid",
/// "similarity" or "affine" (the default). Returns transform (4 x 4), residuals_mm, rms_mm and outliers.
#[pyfunction]
#[pyo3(signature = (moving, fixed, **options))]
pub fn fit_landmarks<'py>(
    moving: &Bound<'py, PyAny>,
    fixed: &Bound<PyAny>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let py = moving.py();
    let model = Keywords::parse(options, |keywords| keywords.get("model"))?.unwrap_or_default();
    let landmarks = pair_landmarks::<Ct, Ct>(moving, fixed)?;
    let fit = run_detached(py, || registration::fit_landmarks(&landmarks, model))?;
    let record = to_record(
        py,
        &json!({ "residuals_mm": fit.residuals, "rms_mm": fit.rms, "outliers": fit.rejected }),
    )?;
    record.set_item("transform", to_matrix(py, fit.transform.matrix()))?;
    Ok(record)
}

/// Moves a volume by a 4 x 4 transform onto a grid of target_shape (slices, rows, columns) and target_spacing.
/// The result is float32, and NaN outside the volume.
///
/// Options: spacing, of the volume; interpolation, "nearest", "linear" or "average" (the default).
#[pyfunction]
#[pyo3(signature = (volume, transform, target_shape, target_spacing, **options))]
pub fn resample_volume<'py>(
    volume: &Bound<'py, PyAny>,
    transform: &Bound<PyAny>,
    target_shape: &Bound<PyAny>,
    target_spacing: &Bound<PyAny>,
    options: Option<&Bound<PyDict>>,
) -> Result<Bound<'py, PyArray3<f32>>> {
    let py = volume.py();
    let (spacing, interpolation) =
        Keywords::parse(options, |keywords| Ok((keywords.get("spacing")?, keywords.get("interpolation")?)))?;
    let to_source = extract::<Affine<Ct, Ct>>(transform, "transform")?.inverse();
    let target = Grid::from_volume_dim(
        extract::<[usize; 3]>(target_shape, "target_shape")?.into(),
        extract(target_spacing, "target_spacing")?,
    )?;
    let volume = read_volume(volume, "volume", spacing, "spacing")?;
    let resampled = run_detached(py, || {
        Ok(volume.resample(&target, &to_source, interpolation.unwrap_or_default())?.values().to_owned())
    })?;
    Ok(resampled.into_pyarray(py))
}
