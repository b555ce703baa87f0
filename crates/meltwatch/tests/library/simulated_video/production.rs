//! Several lasers with plumes under an oblique camera: events in layers, on the plate and in parts.

use meltwatch::geometry::{Geometry, Role};
use meltwatch::hotspots::{Detector, DetectorParams, Findings, ScanLog, ScanRow};
use meltwatch::registration::calibration::{CalibrationPoint, fit_calibration};
use meltwatch::sim::video::{Score, Video, VideoParams};
use meltwatch::{Calibration, ErrorKind, UnassessedReason, Verdict};
use rayon::prelude::*;

fn machine(lasers: usize, fps: f64, seed: u64) -> VideoParams {
    let camera =
        Video::params().dim((96, 144)).fps(fps).frames((2.0 * fps) as usize).tilt(0.2).background(40.0);
    let scan =
        camera.lasers(lasers).parts(6).stripe_width(18.0).hatch(0.5).speed(4500.0).dwell(0.0).cooling(0.002);
    let light =
        scan.laser_radius(4.0).overexposure(5.0).plume(0.5).spatter_rate(200.0).slow_spatter_rate(2.0);
    light.gaussian_hot_spots(true).areas(vec![10, 16]).tau(35..=60).seed(seed)
}

fn calibrate(video: &Video) -> Calibration {
    let points = [[0.0, 0.0], [36.0, 0.0], [36.0, 24.0], [0.0, 24.0]]
        .map(|plate @ [x, y]| CalibrationPoint { pixel: video.plate_to_pixel(x, y).into(), plate });
    fit_calibration(&points).unwrap().calibration
}

fn layered_video() -> Video {
    machine(3, 500.0, 5).frames(2500).pause(0.25).recoater(true).hot_spots(6).build().unwrap()
}

#[test]
fn hot_spots_are_found_beside_several_lasers_and_their_plumes() {
    let scores: Vec<_> = (0..16u64)
        .into_par_iter()
        .map(|seed| {
            let fps = [300.0, 500.0, 1000.0, 500.0][seed as usize / 4];
            let video = machine(1 + seed as usize % 4, fps, 65_000 + seed).hot_spots(5).build().unwrap();
            let events = Detector::params().detect(&video).unwrap().events;
            (
                fps,
                Score::new(
                    video.hot_spots(),
                    events.iter().map(|event| (event.alarm_frame, event.x, event.y)),
                ),
            )
        })
        .collect();
    let mut delays: Vec<f64> = scores
        .iter()
        .flat_map(|(fps, score)| score.delays.iter().flatten().map(move |&delay| delay as f64 / fps))
        .collect();
    let false_alarms: usize = scores.iter().map(|(_, score)| score.false_alarms).sum();
    let (found, median) = (delays.len(), meltwatch::statistics::median(&mut delays).unwrap());
    println!("{found} of 80 after a median of {median} s, {false_alarms} false alarms");
    assert!(found >= 76 && median <= 0.03 && false_alarms == 0, "{found}, {median}, {false_alarms}");
}

#[test]
fn events_have_their_layer_position_part_and_cooling_time() {
    let video = layered_video();
    let rectangle =
        |left: f64, right: f64| vec![vec![[left, 0.5], [right, 0.5], [right, 23.5], [left, 23.5]]];
    let geometry = Geometry::builder()
        .prism("left", Role::Part, rectangle(0.5, 18.0), [0.0, 5.0])
        .prism("right", Role::Part, rectangle(18.0, 60.0), [0.0, 5.0])
        .prism("hidden", Role::Part, rectangle(70.0, 80.0), [0.0, 5.0]);
    let calibration = calibrate(&video);
    let params = Detector::params().calibration(calibration).geometry(geometry.build().unwrap());
    assert_eq!(params.detect(&video).unwrap_err().parameter(), Some("first_layer"));
    let findings = params.first_layer(10).layer_height(0.05).detect(&video).unwrap();
    assert_eq!((findings.events.len(), findings.coverage.gap_count()), (6, 0), "{findings:?}");
    assert!(findings.layers.len() >= 3 && findings.coverage.count(UnassessedReason::Idle) > 0);
    for (event, spot) in findings.events.iter().zip(video.hot_spots()) {
        let (layer, [x, y]) = (10 + video.layer(spot.onset), calibration.pixel_to_plate([spot.x, spot.y]));
        assert_eq!(event.layer, Some(layer));
        assert!((event.plate_x_mm.unwrap() - x).hypot(event.plate_y_mm.unwrap() - y) < 0.4, "{event:?}");
        assert!((event.plate_z_mm.unwrap() - 0.05 * (f64::from(layer) - 0.5)).abs() < 1e-9);
        assert_eq!(event.part_name.as_deref(), Some(if x < 18.0 { "left" } else { "right" }));
        let ratio = 500.0 * event.cooling_time.unwrap() / spot.time_constant().unwrap();
        assert!((0.7..1.3).contains(&ratio), "{ratio}");
    }
    let out_of_view: Vec<_> = findings
        .part_verdicts
        .iter()
        .map(|part| (&part.part_name[..], part.coverage.count(UnassessedReason::OutOfView) > 0))
        .collect();
    assert_eq!(out_of_view, [("left", false), ("right", true)]);
    assert_eq!(
        serde_json::from_str::<Findings>(&serde_json::to_string(&findings).unwrap()).unwrap(),
        findings
    );
}

#[test]
fn scan_log_is_mapped_gives_the_layers_and_must_follow_the_lasers() {
    let video = layered_video();
    let (calibration, frames) = (calibrate(&video), video.to_array::<u8>());
    let log = |clock_offset: f64| {
        let rows = video.scan_log().iter().map(|point| {
            let [x, y] = calibration.pixel_to_plate([point.x, point.y]);
            ScanRow::new(point.time, x, y, point.on).laser(point.laser).layer(70 + point.layer)
        });
        Detector::params().fps(500.0).scan_log(ScanLog::new(rows, clock_offset).unwrap())
    };
    // An 8-bit frame counter wraps nine times.
    let mut detector = log(0.0).calibration(calibration).build((96, 144)).unwrap();
    let mut layers = Vec::new();
    for (index, frame) in (0..).zip(frames.outer_iter()) {
        layers.extend(detector.push(index % 256, frame).unwrap().alarms().map(|event| event.layer));
    }
    assert_eq!(
        layers,
        video.hot_spots().iter().map(|spot| Some(70 + video.layer(spot.onset))).collect::<Vec<_>>()
    );
    for params in [log(0.0), log(0.3).calibration(calibration)] {
        let error = params.detect(&frames).unwrap_err();
        assert_eq!((error.kind(), error.parameter()), (ErrorKind::AmbiguousInput, Some("scan_log")));
    }
}

#[test]
fn region_of_interest_keeps_frame_coordinates_and_excludes_the_rest() {
    let video = Video::params().frames(1200).hot_spots(8).tau(30..=50).build().unwrap();
    let positions = |params: DetectorParams| -> Vec<_> {
        params.detect(&video).unwrap().events.iter().map(|event| (event.x.round(), event.y.round())).collect()
    };
    let inside = video.hot_spots().iter().map(|spot| (spot.x, spot.y)).filter(|&(x, _)| x >= 40.0);
    assert_eq!(positions(Detector::params().roi(2..71, 40..121)), inside.collect::<Vec<_>>());
    assert_eq!(Detector::params().roi(0..72, 0..9).detect(&video).unwrap_err().parameter(), Some("roi"));
}

#[test]
fn timestamps_replace_the_counter_and_reveal_a_change_of_rate() {
    let video = Video::params().frames(400).hot_spots(2).tau(40..=40).build().unwrap();
    let expected = Detector::params().detect(&video).unwrap().events;
    let mut detector = Detector::params().fps(300.0).build((71, 121)).unwrap();
    let (mut events, mut dropped, frames) = (Vec::new(), 0, video.to_array::<u8>());
    for (index, frame) in frames.outer_iter().enumerate().filter(|(index, _)| index < &200 || index % 2 == 0)
    {
        let result = detector.push_at(1e6 + index as f64 / 300.0, frame).unwrap();
        assert!(result.alarms().len() == 0 || result.verdict() == Verdict::Anomalous);
        dropped += result.dropped();
        events.extend(result.ended().cloned());
    }
    events.extend(detector.flush().ended().cloned());
    assert_eq!((events.len(), expected.len(), dropped), (2, 2, 99));
    for (actual, expected) in events.iter().zip(expected) {
        assert!((actual.duration - expected.duration).abs() < 0.015, "{actual:?}");
    }
}
