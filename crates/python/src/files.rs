//! Reads images, layers and masks.

use crate::convert::{Keywords, assign_fields, from_choices, from_text, to_python};
use crate::error::Result;
use crate::execution::run_detached;
use crate::frames::{iterate_by_index, resolve_index, to_numpy};
use meltwatch::io::{self, ColourChannel, MaskMapping, MaskRole, RawShape, ReadOptions, SampleType};
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;
use std::path::PathBuf;

from_text!(ColourChannel, MaskMapping, RawShape, SampleType);
from_choices!(MaskRole; "labels" => Labels, "sparse_labels" => SparseLabels, "anomalies" => Anomalies, "pores" => Pores, "nominal" => Nominal);

pub fn parse_read_options(keywords: &mut Keywords) -> Result<ReadOptions> {
    let mut options = ReadOptions::default();
    assign_fields!(keywords, options; raw_shape, raw_type, raw_offset, big_endian, channel, colour, number_step, mask_values);
    Ok(options)
}

/// Reads a file that contains one image, as uint8, uint16 or float32. The options are those of `Frames`.
#[pyfunction]
#[pyo3(signature = (path, **options))]
pub fn read_image<'py>(
    py: Python<'py>,
    path: PathBuf,
    options: Option<&Bound<PyDict>>,
) -> Result<Bound<'py, PyAny>> {
    let options = Keywords::parse(options, parse_read_options)?;
    Ok(to_numpy(py, run_detached(py, || io::read_image(path, &options))?))
}

fn to_file_table<'py>(py: Python<'py>, layers: &[io::Layer]) -> Result<Bound<'py, PyAny>> {
    let to_row = |layer: &io::Layer| json!({ "number": layer.number, "height_mm": layer.height_mm, "stem": layer.stem, "path": layer.path.to_string_lossy() });
    to_python(py, &Vec::from_iter(layers.iter().map(to_row)))
}

/// The layer images of a build, in order, with the numbers and heights that their names state.
///
/// Each image is read when it is indexed. With collection=True they need not be one series, as in a training
/// set. The other options are those of `Frames`.
#[pyclass(frozen, sequence, module = "meltwatch")]
pub struct Layers(io::Layers);

#[pymethods]
impl Layers {
    #[new]
    #[pyo3(signature = (path, *, collection=false, **options))]
    fn new(py: Python, path: PathBuf, collection: bool, options: Option<&Bound<PyDict>>) -> Result<Self> {
        let options = Keywords::parse(options, parse_read_options)?;
        let open = if collection { io::Layers::open_collection } else { io::Layers::open };
        run_detached(py, || open(path, &options).map(Self))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __getitem__<'py>(&self, py: Python<'py>, index: isize) -> Result<Bound<'py, PyAny>> {
        let index = resolve_index(index, self.0.len())?;
        Ok(to_numpy(py, run_detached(py, || self.0.read(index))?))
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        iterate_by_index(this)
    }

    /// A table of each layer's number, height_mm (of its top), stem and path.
    #[getter]
    fn files<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        to_file_table(py, self.0.list())
    }

    /// The side of a pixel in millimetres, if the first file states it.
    #[getter]
    fn pixel_size(&self) -> Option<f64> {
        self.0.pixel_size()
    }

    /// The distance between layers in millimetres, if the first file states it.
    #[getter]
    fn layer_height(&self) -> Option<f64> {
        self.0.layer_height()
    }

    /// Remarks on how the files are read.
    #[getter]
    fn notes(&self) -> Vec<String> {
        self.0.notes().to_vec()
    }
}

/// The masks in a directory, a stack or a file, as uint8 class numbers that agree across all of them.
///
/// role is "labels" (the default), "sparse_labels", "anomalies", "pores" or "nominal". mask_values maps stored
/// values to classes, as in "1=0,2=1,255=ignore". number_step is as for `Frames`.
#[pyclass(frozen, sequence, module = "meltwatch")]
pub struct Masks(io::Masks);

#[pymethods]
impl Masks {
    #[new]
    #[pyo3(signature = (path, **options))]
    fn new(py: Python, path: PathBuf, options: Option<&Bound<PyDict>>) -> Result<Self> {
        let mut read_options = ReadOptions::default();
        let role = Keywords::parse(options, |keywords| {
            assign_fields!(keywords, read_options; mask_values, number_step);
            keywords.get("role")
        })?;
        run_detached(py, || {
            io::Masks::open_as(path, role.unwrap_or(MaskRole::Labels), &read_options).map(Self)
        })
    }

    fn __len__(&self) -> usize {
        self.0.list().len()
    }

    fn __getitem__<'py>(&self, py: Python<'py>, index: isize) -> Result<Bound<'py, PyArray2<u8>>> {
        let index = resolve_index(index, self.__len__())?;
        Ok(run_detached(py, || self.0.read(index))?.into_pyarray(py))
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        iterate_by_index(this)
    }

    /// A table of each mask's number, height_mm, stem and path.
    #[getter]
    fn files<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        to_file_table(py, self.0.list())
    }

    /// For each of the images, the index of its mask, or None if it has no mask.
    fn pair_images(&self, images: &Layers) -> Result<Vec<Option<usize>>> {
        Ok(self.0.pair(&images.0)?)
    }
}
