//! Refuses results that cannot be joined.

use crate::{Sensor, SensorResult};
use meltwatch_core::{Error, PlateFrame, Result, check};
use meltwatch_geometry::Geometry;

/// Returns the frame that all `results` share.
pub(crate) fn ensure_compatible(results: &[SensorResult], geometry: Option<&Geometry>) -> Result<PlateFrame> {
    check::ensure(!results.is_empty(), "results", 0, "at least one sensor's result")?;
    let layer_result_count = results.iter().filter(|result| result.sensor == Sensor::Layers).count();
    check::ensure(layer_result_count <= 1, "layers", layer_result_count, "at most one result")?;
    results.iter().try_for_each(|result| ensure_located(result, results.len() > 1))?;

    let mut frames: Vec<_> =
        results.iter().map(|result| (result.label.as_str(), result.plate_frame.clone())).collect();
    frames.extend(
        geometry
            .map(|geometry| ("`nominal`", PlateFrame::BuildFiles { fingerprint: geometry.fingerprint() })),
    );
    // A calibration maps to the frame of any build files, so those are the stricter reference.
    let reference =
        frames.iter().find(|(_, frame)| matches!(frame, PlateFrame::BuildFiles { .. })).unwrap_or(&frames[0]);
    frames.iter().try_for_each(|frame| ensure_same_frame(reference, frame))?;

    let mut builds =
        results.iter().filter_map(|result| Some((&result.label, result.layers_fingerprint.as_ref()?)));
    if let Some((first, expected)) = builds.next()
        && let Some((second, _)) = builds.find(|(_, actual)| *actual != expected)
    {
        return Err(Error::input(format!(
            "{first} and {second} are of different builds: their layer images differ"
        )));
    }
    Ok(reference.1.clone())
}

fn ensure_located(result: &SensorResult, is_joined: bool) -> Result<()> {
    let label = &result.label;
    let mut ids: Vec<_> = result.detections.iter().map(|detection| detection.id).collect();
    ids.sort_unstable();
    if let Some(pair) = ids.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(Error::corrupt_data(format!("{label}: the id {} is not unique", pair[0])));
    }
    for detection in &result.detections {
        let (id, lengths) = (detection.id, detection.extent_mm.iter().chain(&detection.size_mm));
        let is_valid = |value: f64| value.abs() <= MAX_COORDINATE_MM;
        if !(detection.position_mm.into_iter().flatten().all(is_valid)
            && lengths.into_iter().all(|&length| length >= 0.0 && is_valid(length)))
        {
            return Err(Error::corrupt_data(format!(
                "{label}: detection {id} has an invalid position or size"
            )));
        }
        // The pores of a scan that is not registered still count against its part.
        let is_in_scanned_part = result.sensor == Sensor::Ct && !detection.part_names.is_empty();
        if is_joined && detection.centre().is_none() && !is_in_scanned_part {
            return Err(Error::input(format!(
                "{label}: detection {id} has no plate position, so it cannot be joined: {}",
                describe_remedy(result.sensor)
            )));
        }
    }
    if is_joined && result.plate_frame == PlateFrame::Unknown {
        return Err(Error::input(format!(
            "{label} is not in a plate frame: {}",
            describe_remedy(result.sensor)
        )));
    }
    Ok(())
}

const MAX_COORDINATE_MM: f64 = 1e6;

fn describe_remedy(sensor: Sensor) -> &'static str {
    match sensor {
        Sensor::Video => {
            "rerun the hot-spot detection with a calibration, the first layer's number, and build files or a layer height"
        }
        Sensor::Layers => "rerun the layer segmentation with the pixel size and the layer height",
        Sensor::Ct => {
            "rerun the correlation so that the scan is registered, with landmarks if the part is symmetric"
        }
    }
}

fn ensure_same_frame(
    (first, expected): &(&str, PlateFrame),
    (second, actual): &(&str, PlateFrame),
) -> Result<()> {
    match (expected, actual) {
        _ if expected == actual => Ok(()),
        (PlateFrame::BuildFiles { .. }, PlateFrame::Calibration) => Ok(()),
        (PlateFrame::BuildFiles { .. }, PlateFrame::BuildFiles { .. }) => Err(Error::input(format!(
            "{first} and {second} are of different builds: their build files differ"
        ))),
        _ => Err(Error::input(format!(
            "{first} and {second} are in different frames ({} and {}): rerun them with the same build files",
            describe_frame(expected),
            describe_frame(actual)
        ))),
    }
}

fn describe_frame(frame: &PlateFrame) -> &'static str {
    match frame {
        PlateFrame::BuildFiles { .. } => "that of the build files",
        PlateFrame::Calibration => "that of a calibration",
        PlateFrame::LayerImage => "that of the layer images",
        _ => "pixels",
    }
}
