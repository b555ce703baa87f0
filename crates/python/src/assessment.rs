//! The assessment of all sensors' results.

use crate::convert::{FromPython, Keywords, Record, call_setters, from_record, to_record};
use crate::error::Result;
use crate::execution::run_detached;
use meltwatch::assessment::{Assessment, Limits, Sensor, SensorResult, Tolerance};
use meltwatch::ct::Correlation;
use meltwatch::hotspots::Findings;
use meltwatch::layers::monitor::BuildResults;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::collections::BTreeMap;

impl FromPython for Findings {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        from_record(value, name, "a result of detect_hotspots")
    }
}

impl FromPython for Limits {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        from_record(value, name, "a dict like the limits file")
    }
}

impl FromPython for BTreeMap<Sensor, (f64, f64)> {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        from_record(value, name, "a dict from a sensor to (lateral_mm, vertical_mm)")
    }
}

/// Joins the sensors' results in the plate frame, and gives each part a verdict.
///
/// Returns verdict, and the tables parts, findings and agreement.
///
/// Options:
///     hotspots: one or more results of `detect_hotspots`.
///     layers: the result of `Monitor.get_results`.
///     ct: one or more results of `correlate`.
///     limits: as in the limits file: {"all": {"max_pore_extent_mm": 0.2}, "parts": {"bracket": {...}}}.
///         Default: no finding is accepted.
///     geometry: the nominal build. Default: that of layers.
///     tolerances: {"video", "layers" or "ct": (lateral_mm, vertical_mm)}, in place of that sensor's resolution.
#[pyfunction]
#[pyo3(signature = (**options))]
pub fn assess<'py>(py: Python<'py>, options: Option<&Bound<PyDict>>) -> Result<Record<'py>> {
    let (params, results) = Keywords::parse(options, |keywords| {
        let videos: Vec<Findings> = keywords.get("hotspots")?.unwrap_or_default();
        let layers: Option<BuildResults> = keywords.get("layers")?;
        let scans: Vec<Correlation> = keywords.get("ct")?.unwrap_or_default();
        let mut params =
            Assessment::params().geometry(layers.as_ref().and_then(|layers| layers.geometry.clone()));
        call_setters!(keywords, params; limits, geometry: meltwatch::geometry::Geometry);
        for (sensor, (lateral_mm, vertical_mm)) in
            keywords.get::<BTreeMap<_, _>>("tolerances")?.unwrap_or_default()
        {
            params = params.tolerance(sensor, Tolerance { lateral_mm, vertical_mm });
        }
        let results =
            videos.iter().map(SensorResult::try_from).chain(layers.iter().map(SensorResult::try_from));
        Ok((
            params,
            results.chain(scans.iter().map(SensorResult::try_from)).collect::<meltwatch::Result<Vec<_>>>()?,
        ))
    })?;
    let assessment = run_detached(py, || params.run(&results))?;
    let findings = assessment.findings.iter().map(|finding| {
        // The columns of findings.csv.
        let row = to_record(py, finding)?;
        for (name, coordinate) in
            ["plate_x_mm", "plate_y_mm", "plate_z_mm"].into_iter().zip(finding.position_mm)
        {
            row.set_item(name, coordinate)?;
        }
        row.set_item("part_name", finding.part_name())?;
        row.set_item("sensors", finding.sensor_names())?;
        Ok(row)
    });
    let record = to_record(py, &assessment)?;
    record.set_item("findings", findings.collect::<Result<Vec<_>>>()?)?;
    Ok(record)
}
