//! The tables that users write: defect zones and scan logs.

use meltwatch_core::{Error, Frames, Result};
use meltwatch_hotspots::{DefectZone, ScanLog, ScanRow, Zones};
use meltwatch_io::{Row, Table};
use std::path::{Path, PathBuf};

const X: &[&str] = &["x", "x_px", "x_pixels"];
const Y: &[&str] = &["y", "y_px", "y_pixels"];
const LOG_X: &[&str] = &["x", "x_px", "x_pixels", "x_mm", "plate_x", "plate_x_mm"];
const LOG_Y: &[&str] = &["y", "y_px", "y_pixels", "y_mm", "plate_y", "plate_y_mm"];
const RADIUS: &[&str] = &["radius", "r", "radius_px"];
const CORNERS: [&[&str]; 4] = [
    &["x0", "x_min", "min_x", "left"],
    &["y0", "y_min", "min_y", "top"],
    &["x1", "x_max", "max_x", "right"],
    &["y1", "y_max", "max_y", "bottom"],
];
const TIME: &[&str] = &["time", "time_s", "t", "t_s", "seconds"];
const ON: &[&str] = &["on", "laser_on", "on_off", "state", "power"];

/// Reads a table of defect zones, and returns the labels of each of `videos`.
///
/// A row is a disc (`x`, `y`, `radius`) or a box (`x0`, `y0`, `x1`, `y1`), in pixels. Optional columns:
/// `video` (a file's name or stem; empty means all), `first_frame` and `last_frame` (when the zone is
/// hot), and `skip` (frames with a lower id are skipped). A row that applies to none of `videos` is an error.
pub fn read_zones(path: impl AsRef<Path>, videos: &[(&PathBuf, &dyn Frames)]) -> Result<Vec<Zones>> {
    let path = path.as_ref();
    let table =
        Table::read(path, &[X, Y, RADIUS]).or_else(|error| Table::read(path, &CORNERS).map_err(|_| error))?;
    if table.rows().len() == 0 {
        return Err(Error::input("the table has no zone").in_file(path));
    }
    let mut labels = vec![Zones::default(); videos.len()];
    for row in table.rows() {
        let find_filled = |names: &[&str]| {
            Ok::<_, Error>(table.find_column(names)?.filter(|&column| !row.text(column).is_empty()))
        };
        let integer = |names: &[&str]| find_filled(names)?.map(|column| row.parse_u64(column)).transpose();
        let number = |names: &[&str]| row.parse_f64(table.require(names)?);
        let zone = if find_filled(CORNERS[0])?.is_some() {
            let [x0, y0, x1, y1] = CORNERS.map(number);
            DefectZone::rectangle((x0?, y0?), (x1?, y1?))
        } else {
            let radius = number(RADIUS)?;
            if radius <= 0.0 {
                return Err(row.error(format_args!("radius must be greater than 0, got {radius}")));
            }
            DefectZone::disc(number(X)?, number(Y)?, radius)
        };
        let frames = integer(&["first_frame"])?.unwrap_or(0)..=integer(&["last_frame"])?.unwrap_or(u64::MAX);
        if frames.is_empty() {
            return Err(row.error("first_frame is greater than last_frame"));
        }
        let skip = integer(&["skip", "skip_frames"])?.unwrap_or(0);
        let name = find_filled(&["video", "file"])?.map(|column| Path::new(row.text(column)));
        let (zone, mut is_applied) = (zone.during(frames), false);
        for (&(video_path, video), labels) in videos.iter().zip(&mut labels) {
            if name.is_none_or(|name| is_named(video_path, name)) {
                let info = video.info();
                is_applied |= info.len > 0 && zone.overlaps(info.dim, video.id(0)..=video.id(info.len - 1));
                labels.zones.push(zone.clone());
                labels.skip = labels.skip.max(skip);
            }
        }
        if !is_applied {
            return Err(match name.filter(|name| !videos.iter().any(|(path, _)| is_named(path, name))) {
                Some(name) => {
                    row.error(format_args!("the video {} is not one of the inputs", name.display()))
                }
                None => row.error("the zone lies outside the pixels or the frames of the video"),
            });
        }
    }
    Ok(labels)
}

fn is_named(video: &Path, name: &Path) -> bool {
    video.ends_with(name) || video.with_extension("").ends_with(name) || name.ends_with(video)
}

/// Reads a scanner's log: `time`, `x`, `y`, `on`, and optionally `laser` and `layer`. Positions are the video's
/// pixels, or plate millimetres for a detector with a calibration. `clock_offset` is the log's time at frame 0.
pub fn read_scan_log(path: impl AsRef<Path>, clock_offset: f64) -> Result<ScanLog> {
    let path = path.as_ref();
    let table = Table::read(path, &[TIME, LOG_X, LOG_Y, ON])?;
    let [time, x, y, on] = [TIME, LOG_X, LOG_Y, ON].map(|names| table.require(names));
    let (time, x, y, on) = (time?, x?, y?, on?);
    let (laser, layer) =
        (table.find_column(&["laser", "laser_id"])?, table.find_column(&["layer", "layer_number"])?);
    let mut laser_numbers = std::collections::HashMap::new();
    let rows = table.rows().map(|row| {
        let next_number = laser_numbers.len() as u32;
        let laser = *laser_numbers.entry(laser.map(|column| row.text(column))).or_insert(next_number);
        let parse_layer =
            |column| u32::try_from(row.parse_u64(column)?).map_err(|_| row.error("layer must be below 2^32"));
        let layer = layer.filter(|&column| !row.text(column).is_empty()).map(parse_layer).transpose()?;
        Ok(ScanRow::new(row.parse_f64(time)?, row.parse_f64(x)?, row.parse_f64(y)?, is_on(row, on)?)
            .laser(laser)
            .layer(layer))
    });
    ScanLog::new(rows.collect::<Result<Vec<_>>>()?, clock_offset).map_err(|error| error.in_file(path))
}

fn is_on(row: Row, column: usize) -> Result<bool> {
    match row.text(column).to_lowercase().as_str() {
        "on" | "true" | "yes" => Ok(true),
        "off" | "false" | "no" => Ok(false),
        _ => Ok(row.parse_f64(column)? > 0.0),
    }
}
