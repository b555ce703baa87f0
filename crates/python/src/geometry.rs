//! The nominal build.

use crate::calibration::Calibration;
use crate::convert::{
    ImageArray, Keywords, Record, borrow_floats, borrow_labels, call_setters, collect_items,
    ensure_same_length, extract, from_class, to_points, to_python, to_record,
};
use crate::error::Result;
use crate::execution::{run_cancellable, run_detached};
use meltwatch::Error;
use meltwatch::geometry::{self, Body, Mesh, Outline, Rasteriser, Role, Zone};
use meltwatch::io::MAX_PIXELS;
use meltwatch::io::build_files::read_build;
use meltwatch::ndarray::arr2;
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping};
use serde_json::json;
use std::path::PathBuf;

from_class!(Geometry => geometry::Geometry);

/// The zones in the order of their numbers, from 1.
const ZONES: [Zone; 5] = [Zone::Bulk, Zone::Contour, Zone::Downskin, Zone::Upskin, Zone::Support];

/// The nominal build: named parts and supports, in plate millimetres. Make one with `read` or a `from_` method.
///
/// A height z selects the layer with bottom < z <= top. Pass the middle of a layer.
#[pyclass(frozen, module = "meltwatch")]
pub struct Geometry(pub geometry::Geometry);

/// Converts the values of the two mappings, and pairs each with its name and role.
fn collect_bodies<T>(
    parts: &Bound<PyMapping>,
    supports: Option<&Bound<PyMapping>>,
    convert: impl Fn(&Bound<PyAny>) -> Result<T>,
) -> Result<Vec<(String, Role, T)>> {
    let mut bodies = Vec::new();
    for (role, mapping) in
        [(Role::Part, parts)].into_iter().chain(supports.map(|supports| (Role::Support, supports)))
    {
        for (name, body) in mapping.keys()?.into_iter().zip(mapping.values()?) {
            bodies.push((extract(&name, "a body's name")?, role, convert(&body)?));
        }
    }
    Ok(bodies)
}

fn to_outline_row<'py>(py: Python<'py>, body: &Body, outline: &Outline) -> Result<Record<'py>> {
    let to_arrays = |polylines: &[Vec<[f64; 2]>]| {
        Vec::from_iter(polylines.iter().map(|points| arr2(points).into_pyarray(py)))
    };
    let row = to_record(py, &json!({ "name": body.name, "role": body.role, "area_mm2": outline.area() }))?;
    row.set_item("contours", to_arrays(&outline.contours))?;
    row.set_item("lines", to_arrays(&outline.lines))?;
    Ok(row)
}

#[pymethods]
impl Geometry {
    /// Reads one or more CLI, STL or 3MF files. Every body in the files of supports is a support.
    #[staticmethod]
    #[pyo3(signature = (nominal, supports=None))]
    fn read(nominal: &Bound<PyAny>, supports: Option<&Bound<PyAny>>) -> Result<Self> {
        let paths: Vec<PathBuf> = extract(nominal, "nominal")?;
        let support_paths = supports.map_or(Ok(Vec::new()), |supports| extract(supports, "supports"))?;
        run_detached(nominal.py(), || read_build(&paths, &support_paths).map(Self))
    }

    /// From {name: (vertices, triangles)}: arrays of shape (count, 3), of coordinates and of their indices.
    #[staticmethod]
    #[pyo3(signature = (parts, supports=None))]
    fn from_meshes(parts: &Bound<PyMapping>, supports: Option<&Bound<PyMapping>>) -> Result<Self> {
        let bodies = collect_bodies(parts, supports, |mesh| {
            let (vertices, triangles) = mesh.extract()?;
            Ok((
                to_points(borrow_floats(&vertices, "vertices")?, "vertices")?,
                to_points(borrow_labels(&triangles, "triangles")?, "triangles")?,
            ))
        })?;
        run_detached(parts.py(), || {
            let mut builder = geometry::Geometry::builder();
            for (name, role, (vertices, triangles)) in bodies {
                builder = builder.mesh(name, role, Mesh::new(vertices, triangles)?);
            }
            builder.build().map(Self)
        })
    }

    /// From {name: (contours, (bottom, top))}. A contour has shape (count, 2), and is clockwise for a hole.
    #[staticmethod]
    #[pyo3(signature = (parts, supports=None))]
    fn from_prisms(parts: &Bound<PyMapping>, supports: Option<&Bound<PyMapping>>) -> Result<Self> {
        let mut builder = geometry::Geometry::builder();
        for (name, role, (contours, heights)) in
            collect_bodies(parts, supports, |prism| extract(prism, "a prism"))?
        {
            builder = builder.prism(name, role, contours, heights);
        }
        Ok(Self(builder.build()?))
    }

    /// A table of each part's name, role and bounds.
    #[getter]
    fn parts<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        to_python(py, self.0.parts())
    }

    /// The same table for the supports.
    #[getter]
    fn supports<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        to_python(py, self.0.supports())
    }

    /// A hash of the parts' names and shapes.
    #[getter]
    fn fingerprint(&self) -> String {
        self.0.fingerprint()
    }

    /// The (bottom, top) of a layer, counted from 1. None above the last layer, and if no body is sliced.
    fn get_layer_range(&self, number: u32) -> Option<(f64, f64)> {
        self.0.layer_range(number).map(Into::into)
    }

    /// The name of the part that contains a point (x, y, z), or else of the nearest within tolerance_mm.
    #[pyo3(signature = (point, tolerance_mm=0.0))]
    fn find_part(&self, point: &Bound<PyAny>, tolerance_mm: f64) -> Result<Option<String>> {
        let position = extract(point, "point")?;
        let index = run_detached(point.py(), || self.0.part_at(position, tolerance_mm))?;
        Ok(index.map(|index| self.0.parts()[index].name.clone()))
    }

    /// A table of the bodies at height z: name, role, area_mm2, and contours and lines as arrays of points.
    fn compute_section<'py>(&self, py: Python<'py>, z: f64) -> Result<Vec<Record<'py>>> {
        let section = run_detached(py, || self.0.section(z))?;
        let parts =
            section.parts().map(|(index, outline)| to_outline_row(py, &self.0.parts()[index], outline));
        parts
            .chain(
                section
                    .supports()
                    .map(|(index, outline)| to_outline_row(py, &self.0.supports()[index], outline)),
            )
            .collect()
    }

    /// Draws the layer at height z into the grid of a calibrated image of shape (rows, columns).
    ///
    /// Returns the arrays labels (0, or 1 + the index in `parts`), coverage (0 to 255) and zones (0, or 1 + the
    /// index in zone_names). Options, in millimetres: contour_width, skin_depth and track_width.
    #[pyo3(signature = (z, calibration, shape, **options))]
    fn rasterise_layer<'py>(
        &self,
        z: f64,
        calibration: &Bound<'py, PyAny>,
        shape: &Bound<PyAny>,
        options: Option<&Bound<PyDict>>,
    ) -> Result<Record<'py>> {
        let py = calibration.py();
        let shape: (usize, usize) = extract(shape, "shape")?;
        // A failed allocation would abort the interpreter.
        if shape.0.saturating_mul(shape.1) > MAX_PIXELS {
            let message = format!("shape must have at most {MAX_PIXELS} pixels, got {shape:?}");
            return Err(Error::limit_exceeded(message).into());
        }
        let mut rasteriser = Rasteriser::new(&self.0, &extract(calibration, "calibration")?, shape);
        let rasteriser = Keywords::parse(options, |keywords| {
            call_setters!(keywords, rasteriser; contour_width, skin_depth, track_width);
            Ok(rasteriser)
        })?;
        let (labels, coverage, zones) = run_detached(py, || {
            let raster = rasteriser.rasterise(z)?;
            let zones = raster.to_array(|span| {
                (1u8..).zip(ZONES).find(|&(_, zone)| zone == span.zone).map(|(number, _)| number)
            });
            Ok((raster.to_labels(), raster.to_coverage(), zones))
        })?;
        let record = to_record(py, &json!({ "zone_names": ZONES }))?;
        record.set_item("labels", labels.into_pyarray(py))?;
        record.set_item("coverage", coverage.into_pyarray(py))?;
        record.set_item("zones", zones.into_pyarray(py))?;
        Ok(record)
    }

    fn __repr__(&self) -> String {
        format!("<meltwatch.Geometry: {} parts, {} supports>", self.0.parts().len(), self.0.supports().len())
    }
}

/// Finds the calibration of layer images from the geometry alone. heights has the middle of each image's layer,
/// and pixel_size must be right to within 5%. Returns calibration, residual_mm and matched_fraction.
#[pyfunction]
#[pyo3(signature = (geometry, heights, images, pixel_size, *, progress=None))]
pub fn align_layers<'py>(
    geometry: &Geometry,
    heights: &Bound<PyAny>,
    images: &Bound<'py, PyAny>,
    pixel_size: f64,
    progress: Option<&Bound<PyAny>>,
) -> Result<Record<'py>> {
    let py = images.py();
    let heights: Vec<f64> = extract(heights, "heights")?;
    let images = collect_items(images, "images", |image| ImageArray::borrow(image, "each of images"))?;
    ensure_same_length(("heights", heights.len()), ("images", images.len()))?;
    let layers: Vec<_> = heights.into_iter().zip(images.iter().map(ImageArray::view)).collect();
    let alignment = run_cancellable(py, progress, |progress| {
        geometry::align_layers(&geometry.0, &layers, pixel_size, progress)
    })?;
    let record = to_record(py, &alignment)?;
    record.set_item("calibration", Calibration(alignment.calibration))?;
    Ok(record)
}
