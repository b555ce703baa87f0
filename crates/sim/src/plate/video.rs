//! Films some of the plate's layers with an oblique camera.

use super::parts::{PARTS, PlatePart};
use super::{Plate, SIZE, get_layer_middle};
use crate::video::{HotSpot, ScanPoint, Video};
use meltwatch_core::Result;
use std::ops::RangeInclusive;

/// The layers that are filmed.
pub const VIDEO_LAYERS: RangeInclusive<u64> = 40..=43;
/// The frame rate of the video.
pub const VIDEO_FPS: f64 = 400.0;

const DIM: (usize, usize) = (120, 192);
const LASER_COUNT: usize = 3;
const SPEED_MM_PER_SECOND: f64 = 1200.0;
const HATCH_MM: f64 = 0.14;
const PAUSE_SECONDS: f64 = 0.45;
const COOLING_SECONDS: f64 = 0.08;

/// The pixel at which the video camera sees a plate position.
pub fn project_to_video([x, y]: [f64; 2]) -> [f64; 2] {
    let depth = 1.0 + 0.2 * y / SIZE[1];
    [DIM.1 as f64 / 2.0 + 3.9 * (x - SIZE[0] / 2.0) / depth, DIM.0 as f64 - 2.0 - 4.2 * y / depth]
}

pub(super) fn build_video(plate: &Plate) -> Result<Video> {
    let (mut toolpaths, mut hot_spots, mut start_time) = (vec![Vec::new(); LASER_COUNT], Vec::new(), 0.05);
    for (layer_index, number) in (0..).zip(VIDEO_LAYERS) {
        let (mut end_time, mut samples) = (start_time, Vec::new());
        for (laser, toolpath) in toolpaths.iter_mut().enumerate() {
            let mut time = start_time;
            for track in
                PARTS.iter().skip(laser).step_by(LASER_COUNT).flat_map(|part| hatch_part(part, number))
            {
                let step_seconds = HATCH_MM / SPEED_MM_PER_SECOND;
                let end = time + step_seconds * (track.len() - 1) as f64;
                for (time, position, is_on) in [(time, track[0], true), (end, track[track.len() - 1], false)]
                {
                    let [x, y] = project_to_video(position);
                    toolpath.push(ScanPoint::new(time, x, y, is_on, layer_index));
                }
                samples.extend(
                    (0..)
                        .zip(track)
                        .map(|(step, position)| (time + f64::from(step) * step_seconds, position)),
                );
                time = end + step_seconds;
            }
            end_time = end_time.max(time);
        }
        for flaw in plate.flaws.iter().filter(|flaw| plate.is_filmed(flaw) && flaw.layers.contains(&number)) {
            let distance = |[x, y]: [f64; 2]| (x - flaw.position[0]).hypot(y - flaw.position[1]);
            let [x, y] = project_to_video([flaw.position[0], flaw.position[1]]);
            let onset = samples
                .iter()
                .min_by(|a, b| distance(a.1).total_cmp(&distance(b.1)))
                .map(|(time, _)| (time * VIDEO_FPS) as u64);
            hot_spots.extend(
                onset.map(|onset| HotSpot::from_gaussian(x, y, 12, onset, COOLING_SECONDS * VIDEO_FPS, 1.6)),
            );
        }
        start_time = end_time + PAUSE_SECONDS;
    }
    hot_spots.sort_by_key(|hot_spot| hot_spot.onset);
    let camera =
        Video::params().dim(DIM).fps(VIDEO_FPS).frames((start_time * VIDEO_FPS) as usize).background(40.0);
    let process = camera.laser_radius(4.0).overexposure(5.0).cooling(0.002).plume(0.5).spatter_rate(200.0);
    process.pause(PAUSE_SECONDS).toolpaths(toolpaths).planted(hot_spots).seed(plate.seed).build()
}

/// The tracks of a meander that rotates by 67 degrees a layer, each as points one hatch apart.
fn hatch_part(part: &PlatePart, layer_number: u64) -> Vec<Vec<[f64; 2]>> {
    let (sin, cos) = (67.0 * layer_number as f64).to_radians().sin_cos();
    let (z, half_count) =
        (get_layer_middle(layer_number), (part.half_size[0].hypot(part.half_size[1]) / HATCH_MM) as i32);
    let mut tracks = Vec::new();
    for line in -half_count..=half_count {
        let to_plate = |step: i32| {
            let (along, across) =
                (f64::from(if line % 2 == 0 { step } else { -step }) * HATCH_MM, f64::from(line) * HATCH_MM);
            [part.centre[0] + along * cos - across * sin, part.centre[1] + along * sin + across * cos]
        };
        let points: Vec<_> = (-half_count..=half_count).map(to_plate).collect();
        let inside = points.split(|&[x, y]| part.signed_distance([x, y, z]) >= 0.0);
        tracks.extend(inside.filter(|track| track.len() > 1).map(<[_]>::to_vec));
    }
    tracks
}
