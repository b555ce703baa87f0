//! Pores in a CT scan, and their correlation with the layers.

use crate::convert::{
    FromPython, Keywords, Record, borrow_labels, call_setters, extract, from_record, to_matrix, to_python,
    to_record,
};
use crate::error::{Result, invalid_parameter, type_error};
use crate::execution::{run_cancellable, run_detached};
use crate::frames::FramesArgument;
use crate::registration::parse_landmarks;
use meltwatch::ct::{Correlation, MonitoredBuild, PartSelector, Pore, Pores, PoresParams};
use meltwatch::layers::monitor::BuildResults;
use meltwatch::ndarray::Ix3;
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use serde_json::{Value, json};
use std::ops::Range;

impl FromPython for PartSelector {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        match value.is_instance_of::<PyString>() {
            true => extract(value, name).map(Self::Name),
            false => extract(value, name).map(Self::Pixel),
        }
    }
}

pub fn parse_roi(keywords: &mut Keywords) -> Result<Option<[Range<usize>; 3]>> {
    Ok(keywords.get::<[usize; 6]>("roi")?.map(|[x0, y0, z0, x1, y1, z1]| [x0..x1, y0..y1, z0..z1]))
}

fn parse_pores_params(keywords: &mut Keywords) -> Result<PoresParams> {
    let mut params = parse_roi(keywords)?.into_iter().fold(Pores::params(), PoresParams::roi);
    call_setters!(keywords, params; spacing, threshold, material_level, connectivity, min_voxels, min_feature_size,
        gas_diameter, round, resolved_voxels, open_pores);
    Ok(params)
}

fn to_pore_rows<'a>(pores: impl Iterator<Item = &'a Pore>) -> Vec<Value> {
    let to_row = |(id, pore): (u64, &Pore)| {
        let [x, y, z] = pore.centre.mm;
        json!({
            "id": id, "x_mm": x, "y_mm": y, "z_mm": z, "voxels": pore.voxels, "volume_mm3": pore.volume,
            "diameter_mm": pore.diameter, "largest_diameter_mm": pore.largest_diameter, "sqrt_area_mm": pore.sqrt_area,
            "surface_distance_mm": pore.surface_distance, "sphericity": pore.sphericity, "class": pore.class,
            "wall": pore.wall, "thin": pore.thin,
        })
    };
    (1..).zip(pores).map(to_row).collect()
}

/// Finds the pores in a scan whose material is bright: an array of (slice, row, column), a `Frames` or a path.
///
/// Returns verdict, coverage, statistics (such as porosity), and the tables pores and designed_cavities.
///
/// Options:
///     spacing: the side of a voxel in millimetres, or (x, y, z). Default: what the scan states.
///     threshold: the highest grey value that is void. Default: estimated, with partial voxels.
///     material_level: the approximate grey level of the part, among several solids.
///     roi: (x0, y0, z0, x1, y1, z1) of the voxels to search.
///     pore_mask: a volume that is above 0 in the pores, which are then measured and not searched for.
///     connectivity: 6 or 26 (the default).
///     min_voxels: the minimum voxel count of a pore.
///     min_feature_size: the width in millimetres of the narrowest designed feature.
///     gas_diameter, round, resolved_voxels: the limits of size, sphericity and voxel count between the classes.
///     open_pores: False to skip the pores that open into the outside air.
#[pyfunction]
#[pyo3(signature = (scan, *, progress=None, **options))]
pub fn find_pores<'py>(
    scan: &Bound<'py, PyAny>,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<'py, PyDict>>,
) -> Result<Record<'py>> {
    let py = scan.py();
    let (params, mask) = Keywords::parse(options, |keywords| {
        Ok((parse_pores_params(keywords)?, parse_mask(keywords, "pore_mask")?))
    })?;
    let scan = FramesArgument::borrow(scan, "scan")?;
    let (scan, mask) = (scan.view(), mask.as_ref().map(FramesArgument::view));
    let pores = run_cancellable(py, progress, |progress| match mask {
        Some(mask) => params.progress(progress).measure_mask(&*mask, Some(&*scan)),
        None => params.progress(progress).find(&*scan),
    })?;
    let record = to_record(
        py,
        &json!({ "verdict": pores.verdict(), "coverage": pores.coverage(), "statistics": pores.statistics() }),
    )?;
    record.set_item("pores", to_python(py, &to_pore_rows(pores.iter()))?)?;
    record.set_item("designed_cavities", to_python(py, &to_pore_rows(pores.designed_cavities().iter()))?)?;
    Ok(record)
}

fn parse_mask<'py>(
    keywords: &mut Keywords<'_, 'py>,
    name: &'static str,
) -> Result<Option<FramesArgument<'py>>> {
    keywords.get_object(name)?.map(|mask| FramesArgument::borrow_mask(&mask, name)).transpose()
}

impl FromPython for MonitoredBuild {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        if value.is_instance_of::<PyDict>() {
            return Ok((&extract::<BuildResults>(value, name)?).into());
        }
        Ok(borrow_labels::<u8, Ix3>(value, name)?.as_array().into())
    }
}

/// Finds the pores of a scan, registers it to the layer images, and scores the pores against results: those of
/// `Monitor.get_results`, or an array of masks as (layer, row, column).
///
/// Returns verdict, coverage, ct_to_ot and ct_to_plate (4 x 4, or None if the pose is not determined),
/// registration, pod, the tables correlated_pores, correlated_anomalies and by_size, and more.
///
/// The options are those of `find_pores`, and:
///     part: the scanned part's name, or the (x, y) of a pixel on it, if the plate has several.
///     pixel_size, layer_height, geometry, calibration: in place of those in results.
///     nominal_masks: the design as one mask for each layer, if there is no geometry.
///     landmarks: (points in the scan, the same points in the layers), each (count, 3) in millimetres.
///     transform: a known 4 x 4 ct_to_ot, in place of registration.
///     left_handed: whether the scan's axes are a mirror image. Default: what its file states.
///     tolerance: the (pixels, layers) within which a pore matches an anomaly. Default: (1, 1).
///     seed: the seed of the rates by chance.
///     training_labels: True to add a list of that name: for each layer, 1 at pores, 0 in sound material and
///         `UNLABELLED` elsewhere; or None if the pose is not determined.
#[pyfunction]
#[pyo3(signature = (scan, layers, results, *, progress=None, **options))]
pub fn correlate<'py>(
    scan: &Bound<'py, PyAny>,
    layers: &Bound<'py, PyAny>,
    results: &Bound<PyAny>,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<'py, PyDict>>,
) -> Result<Record<'py>> {
    let py = scan.py();
    let (params, masks, is_left_handed, has_labels) = Keywords::parse(options, |keywords| {
        let mut params = Correlation::params().pores(parse_pores_params(keywords)?);
        call_setters!(keywords, params; pixel_size, layer_height, geometry, calibration, part: PartSelector, transform, seed;
            tolerance(pixels, layers));
        params =
            parse_landmarks(keywords)?.iter().fold(params, |params, landmarks| params.landmarks(landmarks));
        let masks = [parse_mask(keywords, "pore_mask")?, parse_mask(keywords, "nominal_masks")?];
        Ok((params, masks, keywords.get("left_handed")?, keywords.get("training_labels")?))
    })?;
    let (scan, layers) = (FramesArgument::borrow(scan, "scan")?, FramesArgument::borrow(layers, "layers")?);
    let build: MonitoredBuild = extract(results, "results")?;
    let [pore_mask, nominal_masks] = masks.each_ref().map(|mask| mask.as_ref().map(FramesArgument::view));
    let params = params.left_handed(is_left_handed.unwrap_or(scan.is_left_handed()));
    let params = pore_mask.iter().fold(params, |params, mask| params.pore_mask(&**mask));
    let params = nominal_masks.iter().fold(params, |params, masks| params.nominal_masks(&**masks));
    let (scan, layers) = (scan.view(), layers.view());
    let correlation =
        run_cancellable(py, progress, |progress| params.progress(progress).run(&*scan, &*layers, build))?;

    let record = to_record(py, &correlation)?;
    // Serialisation omits an empty table.
    for name in ["correlated_pores", "correlated_anomalies"] {
        record.call_method1("setdefault", (name, PyList::empty(py)))?;
    }
    record.set_item("ct_to_ot", correlation.ct_to_ot.map(|matrix| to_matrix(py, matrix)))?;
    record.set_item("ct_to_plate", correlation.ct_to_plate.map(|matrix| to_matrix(py, matrix)))?;
    if has_labels == Some(true) {
        let compute_labels = |index| correlation.volumes.as_ref()?.compute_pore_mask(index);
        let labels: Option<Vec<_>> =
            run_detached(py, || Ok((0..layers.info().len).map(compute_labels).collect()))?;
        record.set_item(
            "training_labels",
            labels.map(|labels| Vec::from_iter(labels.into_iter().map(|mask| mask.into_pyarray(py)))),
        )?;
    }
    Ok(record)
}

/// The inverse of the conversion in [`correlate`].
impl FromPython for Correlation {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        const EXPECTED: &str = "a result of correlate";
        let record = value.cast::<PyDict>().map_err(|_| type_error(name, value, EXPECTED))?.copy()?;
        for key in ["ct_to_ot", "ct_to_plate"] {
            let matrix = record
                .get_item(key)?
                .map_or(Ok(None), |matrix| extract::<Option<[[f64; 4]; 4]>>(&matrix, key))?;
            record.set_item(key, matrix)?;
        }
        // A command's summary has no rows, and would pass for a scan with no pores.
        if !record.contains("correlated_pores")? {
            return Err(invalid_parameter(name, "a record without `correlated_pores`", EXPECTED));
        }
        from_record(&record, name, EXPECTED)
    }
}
