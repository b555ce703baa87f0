//! Thresholds and connected regions.

use crate::convert::{ImageArray, Record, to_python, to_record, with_pixels};
use crate::error::{Result, invalid_parameter};
use crate::execution::run_detached;
use meltwatch::Pixel;
use meltwatch::ndarray::{Array2, ArrayView2};
use meltwatch::regions::{Connectivity, Histogram, Labeller, Threshold};
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use serde::Serialize;
use serde_json::json;

#[derive(Serialize)]
struct RegionRow {
    label: u32,
    area: usize,
    x: f64,
    y: f64,
    left: usize,
    top: usize,
    right: usize,
    bottom: usize,
    mean: f32,
    length: f64,
    width: f64,
    eccentricity: f64,
    compactness: f64,
}

fn measure_regions<P: Pixel>(
    image: ArrayView2<P>,
    threshold: f32,
    connectivity: Connectivity,
) -> (Array2<u32>, Vec<RegionRow>) {
    let mut labeller = Labeller::new(connectivity);
    let mut labels = Array2::zeros(image.dim());
    let rows =
        (1..).zip(labeller.label(image, &Threshold::above(threshold)).iter()).map(|(label, region)| {
            region.fill_mask(labels.view_mut(), label);
            let ((x, y), bounds, shape) = (region.centroid(), region.bounding_box(), region.shape());
            RegionRow {
                label,
                area: region.area(),
                x,
                y,
                left: bounds.columns.start,
                top: bounds.rows.start,
                right: bounds.columns.end,
                bottom: bounds.rows.end,
                mean: region.mean(image),
                length: shape.length,
                width: shape.width,
                eccentricity: shape.eccentricity,
                compactness: shape.compactness,
            }
        });
    let rows = rows.collect();
    (labels, rows)
}

/// Finds the connected regions above threshold in an image or a bool mask. connectivity is 4 or 8.
///
/// Returns the array labels (0, or a region's label) and the table regions: label, area, the centroid x and y, the
/// box left, top, right and bottom (the last two exclusive), mean, length, width, eccentricity and compactness.
#[pyfunction]
#[pyo3(signature = (image, threshold=0.0, *, connectivity=8))]
pub fn label_regions<'py>(
    image: &Bound<'py, PyAny>,
    threshold: f32,
    connectivity: i64,
) -> Result<Record<'py>> {
    let py = image.py();
    let connectivity = match connectivity {
        4 => Connectivity::Four,
        8 => Connectivity::Eight,
        actual => return Err(invalid_parameter("connectivity", actual, "4 or 8")),
    };
    let array = match image.is_instance_of::<PyArray2<bool>>() {
        true => ImageArray::borrow(&image.call_method1("view", ("uint8",))?, "image")?,
        false => ImageArray::borrow(image, "image")?,
    };
    let (labels, rows) =
        with_pixels!(&array, |view| run_detached(py, || Ok(measure_regions(view, threshold, connectivity)))?);
    let record = to_record(py, &json!({}))?;
    record.set_item("labels", labels.into_pyarray(py))?;
    record.set_item("regions", to_python(py, &rows)?)?;
    Ok(record)
}

/// The highest value of the dark class by Otsu's method, or None if the image is constant.
#[pyfunction]
pub fn find_otsu_threshold(image: &Bound<PyAny>) -> Result<Option<f32>> {
    let array = ImageArray::borrow(image, "image")?;
    let split = with_pixels!(&array, |view| image
        .py()
        .detach(|| Histogram::from_values(view.iter().copied()).otsu()));
    Ok(split.map(|split| split.level))
}
