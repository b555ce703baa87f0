//! Models, geometry and calibrations: immutable handles that threads may share.

use crate::MeltwatchStatus;
use crate::pointers::{borrow_slice, create_handle, free_handle, read_path, require};
use crate::status::run_guarded;
use meltwatch::geometry::Geometry;
use meltwatch::io::{HOTSPOT_MODEL, LAYER_MODEL, load_model};
use meltwatch::jobs::plate::{PlateOptions, read_calibration};
use meltwatch::layers::segmenter::Segmenter;
use meltwatch::registration::calibration::{CalibrationFit, CalibrationPoint, fit_calibration};
use meltwatch::{Error, Result, hotspots};
use std::ffi::c_char;
use std::path::PathBuf;
use std::sync::Arc;

/// A model from `meltwatch hotspots train`.
pub struct MeltwatchHotspotModel(pub(crate) hotspots::Model);

/// A model from `meltwatch layers train`.
pub struct MeltwatchLayerModel(pub(crate) Arc<Segmenter>);

/// The nominal build: named parts and supports.
pub struct MeltwatchGeometry(pub(crate) Geometry);

/// The map from a camera's pixels to the plate.
pub struct MeltwatchCalibration(pub(crate) CalibrationFit);

/// A position in the image and on the plate. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct MeltwatchCalibrationPoint {
    /// The column, from the centre of the first pixel.
    pub pixel_x: f64,
    /// The row.
    pub pixel_y: f64,
    /// The x on the plate, in millimetres.
    pub plate_x: f64,
    /// The y on the plate, in millimetres.
    pub plate_y: f64,
}

/// Reads a hot-spot model file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_hotspot_model_load(
    path: *const c_char,
    model: *mut *mut MeltwatchHotspotModel,
) -> MeltwatchStatus {
    // SAFETY: the contract covers the string and the output pointer.
    unsafe {
        create_handle(model, "model", || {
            load_model(read_path(path, "path")?, HOTSPOT_MODEL).map(MeltwatchHotspotModel)
        })
    }
}

/// Frees a hot-spot model. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_hotspot_model_free(model: *mut MeltwatchHotspotModel) {
    // SAFETY: by the contract, the handle is null or live.
    unsafe { free_handle(model) }
}

/// Reads a layer model file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_layer_model_load(
    path: *const c_char,
    model: *mut *mut MeltwatchLayerModel,
) -> MeltwatchStatus {
    let load = |path| Ok(MeltwatchLayerModel(Arc::new(load_model(path, LAYER_MODEL)?)));
    // SAFETY: the contract covers the string and the output pointer.
    unsafe { create_handle(model, "model", || load(read_path(path, "path")?)) }
}

/// Frees a layer model. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_layer_model_free(model: *mut MeltwatchLayerModel) {
    // SAFETY: by the contract, the handle is null or live.
    unsafe { free_handle(model) }
}

/// Reads the build files (CLI, STL, 3MF) at the `nominal` paths. `supports` are files that hold only supports,
/// whatever their names; it may be null if `support_count` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_geometry_load(
    nominal: *const *const c_char,
    nominal_count: u32,
    supports: *const *const c_char,
    support_count: u32,
    geometry: *mut *mut MeltwatchGeometry,
) -> MeltwatchStatus {
    let read_paths = |paths, count: u32, name| -> Result<Vec<PathBuf>> {
        // SAFETY: by the contract, `paths` has `count` strings.
        unsafe {
            borrow_slice(paths, count as usize, name)?.iter().map(|&path| read_path(path, name)).collect()
        }
    };
    let load = || {
        let nominal = read_paths(nominal, nominal_count, "nominal")?;
        let supports = read_paths(supports, support_count, "supports")?;
        let geometry = PlateOptions { nominal, supports, calibration: None }.load()?.geometry;
        geometry
            .map(MeltwatchGeometry)
            .ok_or_else(|| Error::unsupported_format("`nominal` has no .cli, .stl or .3mf file"))
    };
    // SAFETY: the contract covers the output pointer.
    unsafe { create_handle(geometry, "geometry", load) }
}

/// Frees a geometry. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_geometry_free(geometry: *mut MeltwatchGeometry) {
    // SAFETY: by the contract, the handle is null or live.
    unsafe { free_handle(geometry) }
}

/// Fits a calibration to a table of `pixel_x`, `pixel_y`, `plate_x` and `plate_y`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_calibration_load(
    path: *const c_char,
    calibration: *mut *mut MeltwatchCalibration,
) -> MeltwatchStatus {
    // SAFETY: the contract covers the string and the output pointer.
    unsafe {
        create_handle(calibration, "calibration", || {
            read_calibration(&read_path(path, "path")?).map(MeltwatchCalibration)
        })
    }
}

/// Fits a calibration to 4 or more points.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_calibration_fit(
    points: *const MeltwatchCalibrationPoint,
    point_count: u32,
    calibration: *mut *mut MeltwatchCalibration,
) -> MeltwatchStatus {
    let fit = |points: &[MeltwatchCalibrationPoint]| {
        let points = points.iter().map(|point| CalibrationPoint {
            pixel: [point.pixel_x, point.pixel_y],
            plate: [point.plate_x, point.plate_y],
        });
        fit_calibration(&points.collect::<Vec<_>>()).map(MeltwatchCalibration)
    };
    // SAFETY: the contract covers the array and the output pointer.
    unsafe {
        create_handle(calibration, "calibration", || {
            fit(borrow_slice(points, point_count as usize, "points")?)
        })
    }
}

/// Gets the root mean square residual of the points that were kept, and the number that were rejected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_calibration_get_residual(
    calibration: *const MeltwatchCalibration,
    rms_mm: *mut f64,
    outlier_count: *mut u32,
) -> MeltwatchStatus {
    // SAFETY: by the contract, each pointer is null or valid.
    let (calibration, rms_mm, outlier_count) =
        unsafe { (calibration.as_ref(), rms_mm.as_mut(), outlier_count.as_mut()) };
    run_guarded(|| {
        let fit = &require(calibration, "calibration")?.0;
        *require(rms_mm, "rms_mm")? = fit.rms_mm;
        *require(outlier_count, "outlier_count")? = fit.outliers.len() as u32;
        Ok(())
    })
}

/// Frees a calibration. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn meltwatch_calibration_free(calibration: *mut MeltwatchCalibration) {
    // SAFETY: by the contract, the handle is null or live.
    unsafe { free_handle(calibration) }
}
