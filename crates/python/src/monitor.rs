//! The layer monitor.

use crate::calibration::Calibration;
use crate::convert::{
    FromPython, ImageArray, Keywords, Record, Reduced, borrow_channels, borrow_labels, call_setters,
    collect_items, ensure_same_length, from_record, reduce_model, to_python, to_record,
};
use crate::error::{Result, type_error};
use crate::execution::{run_cancellable, run_detached};
use crate::geometry::Geometry;
use meltwatch::layers::monitor::{self, BuildResults, LayerInput, LayerRecord};
use meltwatch::layers::segmenter::Segmenter;
use meltwatch::ndarray::Array2;
use meltwatch::{ImageMetadata, model};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyType};
use serde_json::json;
use std::sync::Arc;

const STATE_KIND: &str = "layer monitor state";
const RECORDS_KIND: &str = "layer records";

/// Assesses the layers of a build in order, against their geometry and history.
///
/// Options:
///     pixel_size, layer_height: in millimetres.
///     geometry: the nominal build. It needs calibration, or pixel_size to align the images with it.
///     calibration: the map from pixels to the plate.
///     contrast: the relative deviation of the faintest flaw to be found.
///     significance: the standard deviations from which a deviation is flagged.
///     segmenter: a trained `Segmenter`, in place of the search for hot and cold regions.
///     probabilities: whether each report has the segmenter's probabilities.
///     departure: the minimum relative change of a part's level that is reported.
///     channel_layers: without a geometry, the layers from which an open hole may be designed.
///     first_layer: the number of the build's first layer. Default: the first one pushed.
///     use_history: False if the images are not one build.
///     retain_layers: False to keep memory constant. `correlate` then cannot use the results.
#[pyclass(module = "meltwatch")]
pub struct Monitor(monitor::Monitor);

fn to_input<'a>(channels: &'a [ImageArray]) -> LayerInput<'a> {
    LayerInput::from_channels(channels.iter().map(ImageArray::view))
}

impl Monitor {
    fn push_input<'py>(&mut self, py: Python<'py>, number: u64, input: LayerInput) -> Result<Record<'py>> {
        let (mask, unassessed, mut report) = run_detached(py, || {
            let report = self.0.push_layer(number, input)?;
            let unassessed = report.unassessed_mask().unwrap_or_else(|| Array2::from_elem(report.dim, false));
            Ok((report.mask(), unassessed, report))
        })?;
        // The two masks replace the runs.
        report.unassessed.clear();
        let sections = std::mem::take(&mut report.sections).into_iter().map(|section| {
            json!({ "id": section.id, "class": section.class, "pixels": meltwatch::regions::runs::area(&section.runs) })
        });
        let record = to_record(py, &report)?;
        record.set_item("sections", to_python(py, &Vec::from_iter(sections))?)?;
        record.set_item("mask", mask.into_pyarray(py))?;
        record.set_item("unassessed", unassessed.into_pyarray(py))?;
        record.set_item("probabilities", report.probabilities.map(|planes| planes.into_pyarray(py)))?;
        Ok(record)
    }
}

#[pymethods]
impl Monitor {
    #[new]
    #[pyo3(signature = (**options))]
    fn new(options: Option<&Bound<PyDict>>) -> Result<Self> {
        let params = Keywords::parse(options, |keywords| {
            let mut params = monitor::Monitor::params();
            call_setters!(keywords, params; pixel_size: f64, layer_height: f64, geometry: meltwatch::geometry::Geometry,
                calibration: meltwatch::Calibration, segmenter: Arc<Segmenter>, contrast, significance, probabilities,
                channel_layers, departure, retain_layers, use_history, first_layer: u64);
            Ok(params)
        })?;
        Ok(Self(params.build()?))
    }

    /// Assesses a layer: one image, or a list of channels. number must be higher than the last.
    ///
    /// height is that of the layer's top, and thickness its own, in millimetres. nominal_mask is the cross-section
    /// that was to be exposed. white_level is where the sensor saturates.
    ///
    /// Returns the final verdict and coverage, the arrays mask (of class numbers) and unassessed, the tables parts,
    /// sections and ended (indications), and more.
    #[pyo3(signature = (number, image, *, height=None, thickness=None, nominal_mask=None, white_level=None))]
    fn push_layer<'py>(
        &mut self,
        number: u64,
        image: &Bound<'py, PyAny>,
        height: Option<f64>,
        thickness: Option<f64>,
        nominal_mask: Option<&Bound<PyAny>>,
        white_level: Option<f32>,
    ) -> Result<Record<'py>> {
        let channels = borrow_channels(image, "image")?;
        let nominal_mask = nominal_mask.map(|mask| borrow_labels(mask, "nominal_mask")).transpose()?;
        let input = to_input(&channels)
            .height(height)
            .thickness(thickness)
            .metadata(ImageMetadata::default().white_level(white_level))
            .nominal_mask(nominal_mask.as_ref().map(|mask| mask.as_array()));
        self.push_input(image.py(), number, input)
    }

    /// Records a layer whose image could not be read, as not assessed. message says why.
    fn push_unreadable<'py>(&mut self, py: Python<'py>, number: u64, message: &str) -> Result<Record<'py>> {
        self.push_input(py, number, LayerInput::unreadable(message))
    }

    /// Aligns the images with the geometry, from a few layers spread over the build. Without this call, the first
    /// layer that is not blank is used.
    #[pyo3(signature = (numbers, images, *, progress=None))]
    fn align_layers(
        &mut self,
        numbers: &Bound<PyAny>,
        images: &Bound<PyAny>,
        progress: Option<&Bound<PyAny>>,
    ) -> Result<()> {
        let numbers = Vec::<u64>::from_python(numbers, "numbers")?;
        let layers = collect_items(images, "images", |image| borrow_channels(image, "each of images"))?;
        ensure_same_length(("numbers", numbers.len()), ("images", layers.len()))?;
        let inputs: Vec<_> =
            numbers.into_iter().zip(layers.iter().map(|channels| to_input(channels))).collect();
        run_cancellable(images.py(), progress, |progress| self.0.align(&inputs, progress))
    }

    /// The result of the build as if it ended here, which `correlate` and `assess` take.
    ///
    /// It has verdict, coverage, the tables indications, departures and part_verdicts, and more.
    fn get_results<'py>(&self, py: Python<'py>) -> Result<Record<'py>> {
        let mut results = run_detached(py, || Ok(self.0.results()))?;
        let layers = LayerRecords(std::mem::take(&mut results.layers));
        let record = to_record(py, &results)?;
        record.set_item("layers", layers)?;
        record.set_item("geometry", results.geometry.map(Geometry))?;
        Ok(record)
    }

    /// Ends the build, and returns the indications that were active. Later layers start with no history.
    fn finish<'py>(&mut self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        to_python(py, &self.0.finish())
    }

    /// All that it has learnt, for `restore_state`.
    fn get_state(&self, py: Python) -> Result<Vec<u8>> {
        run_detached(py, || model::to_bytes(STATE_KIND, self.0.state()))
    }

    /// Continues from the state of a monitor that had the same options.
    fn restore_state(&mut self, py: Python, state: &[u8]) -> Result<()> {
        run_detached(py, || model::from_bytes(state, STATE_KIND).map(|state| self.0.restore(state)))
    }

    /// The indications that reach the last layer, as they are so far.
    #[getter]
    fn active_indications<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        to_python(py, &self.0.active_indications())
    }

    /// The name of each class number in the masks.
    #[getter]
    fn classes(&self) -> std::collections::BTreeMap<u8, String> {
        self.0.inspector().classes().iter().cloned().collect()
    }

    /// The map from pixels to the plate, once it is known.
    #[getter]
    fn calibration(&self) -> Option<Calibration> {
        self.0.calibration().map(Calibration)
    }
}

/// The run-length masks of a build's layers, which `Monitor.get_results` keeps for `correlate`.
#[pyclass(frozen, module = "meltwatch")]
pub struct LayerRecords(Vec<LayerRecord>);

#[pymethods]
impl LayerRecords {
    fn __len__(&self) -> usize {
        self.0.len()
    }

    /// Reads what `to_bytes` returns.
    #[classmethod]
    fn from_bytes(_class: &Bound<PyType>, data: &[u8]) -> Result<Self> {
        Ok(Self(model::from_bytes(data, RECORDS_KIND)?))
    }

    /// Serialises the masks.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(model::to_bytes(RECORDS_KIND, &self.0)?)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Reduced<'py> {
        reduce_model(this)
    }
}

/// The inverse of [`Monitor::get_results`].
impl FromPython for BuildResults {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        const EXPECTED: &str = "the result of Monitor.get_results";
        let to_error = || type_error(name, value, EXPECTED);
        let record = value.cast::<PyDict>().map_err(|_| to_error())?.copy()?;
        let layers = record
            .get_item("layers")?
            .and_then(|layers| layers.cast_into::<LayerRecords>().ok())
            .ok_or_else(to_error)?;
        record.set_item("layers", PyList::empty(value.py()))?;
        let geometry = record.get_item("geometry")?;
        let mut results: Self = from_record(&record, name, EXPECTED)?;
        results.layers = layers.get().0.clone();
        results.geometry =
            geometry.map_or(Ok(None), |geometry| FromPython::from_python(&geometry, "geometry"))?;
        Ok(results)
    }
}
