//! The map between pixels and the plate.

use crate::convert::{
    FromPython, Record, Reduced, borrow_floats, ensure_same_length, extract, from_record, reduce_model,
    to_matrix, to_points, to_python, to_record,
};
use crate::error::Result;
use crate::execution::run_detached;
use meltwatch::ndarray::{Axis, IxDyn};
use meltwatch::registration::calibration::{self, CalibrationPoint};
use meltwatch::{Error, model};
use numpy::{IntoPyArray, PyArray2, PyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyType;

const MODEL_KIND: &str = "calibration";

/// Maps pixels (x, y) to plate millimetres and back. Make one with `fit_calibration` or a `from_` method.
///
/// Wherever one is expected, the calibration record of a result or a summary.json also serves.
#[pyclass(frozen, eq, module = "meltwatch")]
#[derive(PartialEq)]
pub struct Calibration(pub meltwatch::Calibration);

impl FromPython for meltwatch::Calibration {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        match value.cast::<Calibration>() {
            Ok(calibration) => Ok(calibration.get().0),
            Err(_) => from_record(value, name, "a Calibration"),
        }
    }
}

fn map_points<'py>(
    points: &Bound<'py, PyAny>,
    map: impl Fn([f64; 2]) -> [f64; 2] + Send,
) -> Result<Bound<'py, PyArrayDyn<f64>>> {
    let mut mapped = borrow_floats::<f64, IxDyn>(points, "points")?.as_array().to_owned();
    if mapped.shape().last() != Some(&2) {
        return Err(Error::shape_mismatch(format!(
            "points must have shape (..., 2), got {:?}",
            mapped.shape()
        ))
        .into());
    }
    let mapped = points.py().detach(move || {
        let last_axis = Axis(mapped.ndim() - 1);
        for mut point in mapped.lanes_mut(last_axis) {
            [point[0], point[1]] = map([point[0], point[1]]);
        }
        mapped
    });
    Ok(mapped.into_pyarray(points.py()))
}

#[pymethods]
impl Calibration {
    /// The image's own axes, scaled by pixel_size in millimetres.
    #[staticmethod]
    fn from_pixel_size(pixel_size: f64) -> Result<Self> {
        Ok(Self(meltwatch::Calibration::from_pixel_size(pixel_size)?))
    }

    /// From the 3 x 3 matrix that maps a pixel (x, y, 1) to the plate.
    #[staticmethod]
    fn from_homography(homography: &Bound<PyAny>) -> Result<Self> {
        Ok(Self(meltwatch::Calibration::from_homography(extract(homography, "homography")?)?))
    }

    /// From the calibration record of a result or a summary.json.
    #[staticmethod]
    fn from_record(record: &Bound<PyAny>) -> Result<Self> {
        extract(record, "record").map(Self)
    }

    /// The matrix that maps an undistorted pixel to the plate.
    #[getter]
    fn homography<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        to_matrix(py, self.0.homography())
    }

    /// The lens's centre, radius, k1 and k2; None if it has no distortion.
    #[getter]
    fn distortion<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        to_python(py, &self.0.distortion())
    }

    /// The plate positions of pixels, in an array of shape (..., 2).
    fn pixel_to_plate<'py>(&self, points: &Bound<'py, PyAny>) -> Result<Bound<'py, PyArrayDyn<f64>>> {
        map_points(points, |pixel| self.0.pixel_to_plate(pixel))
    }

    /// The pixels at plate positions, in an array of shape (..., 2).
    fn plate_to_pixel<'py>(&self, points: &Bound<'py, PyAny>) -> Result<Bound<'py, PyArrayDyn<f64>>> {
        map_points(points, |position| self.0.plate_to_pixel(position))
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

/// Fits a homography to 4 or more pixels and their plate positions, each of shape (count, 2), with radial
/// distortion if 7 or more show it. Returns calibration, residuals_mm, rms_mm and outliers.
#[pyfunction]
pub fn fit_calibration<'py>(pixels: &Bound<'py, PyAny>, positions: &Bound<PyAny>) -> Result<Record<'py>> {
    let py = pixels.py();
    let pixels = to_points(borrow_floats(pixels, "pixels")?, "pixels")?;
    let positions = to_points(borrow_floats(positions, "positions")?, "positions")?;
    ensure_same_length(("pixels", pixels.len()), ("positions", positions.len()))?;
    let points: Vec<_> =
        pixels.into_iter().zip(positions).map(|(pixel, plate)| CalibrationPoint { pixel, plate }).collect();
    let fit = run_detached(py, || calibration::fit_calibration(&points))?;
    let record = to_record(py, &fit)?;
    record.set_item("calibration", Calibration(fit.calibration))?;
    Ok(record)
}
