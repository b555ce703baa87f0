//! Simulated data with known truth. Images are rendered when they are read.

use crate::calibration::Calibration;
use crate::convert::{Keywords, Record, call_setters, from_choices, to_matrix, to_record};
use crate::error::Result;
use crate::execution::run_detached;
use crate::frames::{Frames, RenderedFrames};
use meltwatch::registration::calibration::{CalibrationPoint, fit_calibration};
use meltwatch::sim::ct::{Specimen, SpecimenShape};
use meltwatch::sim::layers::Build;
use meltwatch::sim::plate::{self, Plate};
use meltwatch::sim::video::{ScanOutline, Video};
use meltwatch::{Frames as _, FramesInfo};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;

from_choices!(ScanOutline; "rectangle" => Rectangle, "triangle" => Triangle, "disc" => Disc);
from_choices!(SpecimenShape; "bracket" => Bracket, "wedge" => Wedge, "cone" => Cone, "angle" => Angle,
    "notched_cylinder" => NotchedCylinder, "cylinder" => Cylinder, "block" => Block);

/// Simulates high-speed video: by default 1,000 frames of 71 x 121 at 300 fps, with no hot-spot.
///
/// Returns frames (a `Frames`), and the tables hot_spots (x, y, area, first_frame, last_frame) and scan_log.
///
/// Options, in pixels, seconds, and grey levels from 0 to 255:
///     The camera: frames, shape, fps, bit_depth, background, noise, tilt, shutter, overexposure.
///     The scan: outline ("rectangle", "triangle" or "disc"), lasers, parts, angle, hatch, speed, dwell, pause.
///     The process: laser_radius, cooling, plume, spatter_rate, spatter_speed, glints, dust, recoater.
///     The hot-spots: hot_spots (their number), areas, tau (their shortest and longest life), gaussian_hot_spots.
///     seed; and varied, a seed from which to draw a random machine and camera.
#[pyfunction]
#[pyo3(signature = (**options))]
pub fn simulate_video<'py>(py: Python<'py>, options: Option<&Bound<PyDict>>) -> Result<Record<'py>> {
    let params = Keywords::parse(options, |keywords| {
        let mut params = Video::params();
        call_setters!(keywords, params; varied, frames, fps, bit_depth, background, noise, tilt, shutter, overexposure,
            outline, lasers, parts, angle, hatch, speed, dwell, pause, laser_radius, cooling, plume, spatter_rate,
            spatter_speed, glints, dust, recoater, hot_spots, areas, tau, gaussian_hot_spots, seed);
        Ok(keywords.get("shape")?.into_iter().fold(params, |params, shape| params.dim(shape)))
    })?;
    let video = run_detached(py, || params.build())?;
    let hot_spots = video.hot_spots().iter().map(|spot| {
        json!({ "x": spot.x, "y": spot.y, "area": spot.area, "first_frame": spot.onset, "last_frame": spot.end() - 1 })
    });
    let scan_log = video.scan_log().iter().map(|point| {
        json!({ "time": point.time, "x": point.x, "y": point.y, "on": point.on, "laser": point.laser, "layer": point.layer + 1 })
    });
    let record = to_record(
        py,
        &json!({ "hot_spots": Vec::from_iter(hot_spots), "scan_log": Vec::from_iter(scan_log) }),
    )?;
    record.set_item("frames", Frames::from_frames(video))?;
    Ok(record)
}

/// Simulates the optical tomography layers of a build: by default 100 of 217 x 217, with one part.
///
/// Returns images and truth (each a `Frames`; 0 is normal, 1 hot, 2 cold and 3 missed), and the table patches.
///
/// Options:
///     The build: shape, layers, parts, fill (the fraction that parts cover), bored_parts.
///     The signal: level, level_spread, and as fractions of it bed, noise, stripes and drift.
///     The flaws: anomalous (their fraction of the parts), patch_layers, missed_patches, and the (min, max)
///         patch_width and patch_contrast.
///     seed.
#[pyfunction]
#[pyo3(signature = (**options))]
pub fn simulate_layers<'py>(py: Python<'py>, options: Option<&Bound<PyDict>>) -> Result<Record<'py>> {
    let params = Keywords::parse(options, |keywords| {
        let mut params = Build::params();
        call_setters!(keywords, params; layers, parts, fill, bored_parts, level, level_spread, bed, noise, stripes, drift,
            anomalous, patch_layers, missed_patches, seed; patch_width(min, max), patch_contrast(min, max));
        Ok(keywords.get("shape")?.into_iter().fold(params, |params, shape| params.dim(shape)))
    })?;
    let build = run_detached(py, || params.build())?;
    let patches = build.patches().iter().map(|patch| {
        json!({
            "class": patch.kind as u8, "x": patch.x, "y": patch.y, "width": patch.width, "length": patch.length,
            "contrast": patch.contrast, "first_index": patch.layers.start, "last_index": patch.layers.end - 1,
        })
    });
    let record = to_record(py, &json!({ "patches": Vec::from_iter(patches) }))?;
    record.set_item("images", Frames::from_frames(build.clone()))?;
    let info = FramesInfo::new(build.info().len, build.info().dim, 8);
    record.set_item(
        "truth",
        Frames::from_frames(RenderedFrames {
            info,
            first_id: 0,
            render: move |index| build.layer(index).truth,
        }),
    )?;
    Ok(record)
}

/// Simulates a part that is printed and then scanned in a random pose: by default a bracket with 60 pores.
///
/// Returns scan (a `Frames`), the arrays layers and masks, pixel_size, layer_height, the true ct_to_ot, and the
/// table pores.
///
/// Options, in millimetres:
///     The part: shape ("bracket", "wedge", "cone", "angle", "notched_cylinder", "cylinder" or "block"), size (its
///         width and height), sawn, machined_side, warp.
///     The flaws: pores, pore_diameters (min, max), matched_fraction, false_anomalies.
///     The images: voxel_size, pixel_size, layer_height, noise, beam_hardening, fixture.
///     seed.
#[pyfunction]
#[pyo3(signature = (**options))]
pub fn simulate_specimen<'py>(py: Python<'py>, options: Option<&Bound<PyDict>>) -> Result<Record<'py>> {
    let params = Keywords::parse(options, |keywords| {
        let mut params = Specimen::params();
        call_setters!(keywords, params; shape, sawn, machined_side, warp, pores, matched_fraction, false_anomalies,
            voxel_size, pixel_size, layer_height, noise, beam_hardening, fixture, seed; size(width, height), pore_diameters(min, max));
        Ok(params)
    })?;
    let (layers, masks, specimen) =
        run_detached(py, || params.build().map(|specimen| (specimen.layers(), specimen.masks(), specimen)))?;
    let pores = specimen.pores().iter().map(|pore| {
        json!({ "ct_mm": pore.ct, "ot_mm": pore.ot, "diameter_mm": pore.diameter, "has_anomaly": pore.has_anomaly })
    });
    let spacing = specimen.layer_spacing();
    let record = to_record(
        py,
        &json!({ "pixel_size": spacing.x, "layer_height": spacing.z, "pores": Vec::from_iter(pores) }),
    )?;
    record.set_item("scan", Frames::from_frames(specimen.scan()))?;
    record.set_item("layers", layers.into_pyarray(py))?;
    record.set_item("masks", masks.into_pyarray(py))?;
    record.set_item("ct_to_ot", to_matrix(py, specimen.ct_to_ot()))?;
    Ok(record)
}

/// Simulates the demo's plate of six parts, as all three sensors see it.
///
/// Returns layers, video and scan (each a `Frames`; the ids of layers are their numbers), build_file (the text of a
/// CLI file), pixel_size, layer_height, video_calibration, first_video_layer, scanned_part, and the table flaws.
#[pyfunction]
#[pyo3(signature = (*, seed=0))]
pub fn simulate_plate(py: Python<'_>, seed: u64) -> Result<Record<'_>> {
    let plate = Plate::new(seed);
    let (video, scan, build_file, dim) = run_detached(py, || {
        Ok((plate.video()?, plate.specimen()?.scan(), plate.build_file(), plate.layer(1).dim()))
    })?;
    let points = plate
        .parts()
        .iter()
        .map(|part| CalibrationPoint { pixel: plate::project_to_video(part.centre), plate: part.centre });
    let video_calibration = fit_calibration(&Vec::from_iter(points))?.calibration;
    let flaws = plate.flaws().iter().map(|flaw| {
        let [x, y, z] = flaw.position;
        json!({ "part_name": flaw.part_name, "plate_x_mm": x, "plate_y_mm": y, "plate_z_mm": z, "radius_mm": flaw.radius, "contrast": flaw.contrast })
    });
    let record = to_record(
        py,
        &json!({
            "build_file": build_file, "pixel_size": plate::PIXEL_SIZE, "layer_height": plate::LAYER_HEIGHT,
            "first_video_layer": plate::VIDEO_LAYERS.start(), "scanned_part": plate.parts()[0].name, "flaws": Vec::from_iter(flaws),
        }),
    )?;
    record.set_item("video", Frames::from_frames(video))?;
    record.set_item("video_calibration", Calibration(video_calibration))?;
    record.set_item("scan", Frames::from_frames(scan))?;
    let info = FramesInfo::new(plate::LAYER_COUNT as usize, dim, 16);
    record.set_item(
        "layers",
        Frames::from_frames(RenderedFrames {
            info,
            first_id: 1,
            render: move |index| plate.layer(index as u64 + 1),
        }),
    )?;
    Ok(record)
}
