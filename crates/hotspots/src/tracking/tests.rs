//! Each condition that a spot must meet to be scored, and to be alarmed.

use crate::{Detector, DetectorParams};
use ndarray::{Array2, s};

/// The frames in which a spot is scored, and those with an alarm. A laser crosses the view; it passes (57, 24) in
/// frame 22, and from frame 23 on `spot(age)` gives the left column, side and contrast of a square there.
fn run(params: DetectorParams, spot: impl Fn(u64) -> (usize, usize, f64)) -> (Vec<u64>, Vec<u64>) {
    let (mut detector, mut scored, mut alarmed) =
        (params.fps(300.0).build((48, 128)).unwrap(), Vec::new(), Vec::new());
    for id in 0..30u64 {
        let (mut frame, laser) = (Array2::from_elem((48, 128), 50u8), 13 * id as usize % 117);
        if let Some((column, side, contrast)) = id.checked_sub(23).map(&spot) {
            frame.slice_mut(s![22..22 + side, column..column + side]).fill(50 + (200.0 * contrast) as u8);
        }
        frame.slice_mut(s![19..30, laser..laser + 11]).fill(250);
        alarmed.extend(detector.push(id, frame.view()).unwrap().alarms().map(|_| id));
        scored.extend(detector.candidates().first().map(|_| id));
    }
    (scored, alarmed)
}

fn cooling(time_constant: f64) -> impl Fn(u64) -> (usize, usize, f64) {
    move |age| (55, 5, 0.95 * (-(age as f64) / 300.0 / time_constant).exp())
}

#[test]
fn region_is_scored_once_it_has_been_foreground_in_two_readings() {
    assert_eq!(run(Detector::params(), cooling(0.1)).0[0], 23);
    assert_eq!(run(Detector::params(), |_| (5, 5, 0.9)).0[0], 24);
}

#[test]
fn single_pixel_is_no_hot_spot() {
    assert_eq!(run(Detector::params(), |age| (55, 1, cooling(0.1)(age).2)).1, [0u64; 0]);
}

#[test]
fn slow_cooling_is_alarmed_once_and_fast_cooling_is_not() {
    assert_eq!(run(Detector::params(), cooling(0.1)).1.len(), 1);
    assert_eq!(run(Detector::params(), cooling(0.008)).1, [0u64; 0]);
}

#[test]
fn drifting_spot_is_no_hot_spot() {
    assert_eq!(run(Detector::params(), |age| (55 - 2 * age as usize, 5, cooling(0.1)(age).2)).1, [0u64; 0]);
}

#[test]
fn higher_min_evidence_delays_the_alarm() {
    let alarm_frame = |params| run(params, cooling(0.1)).1.first().copied().unwrap_or(u64::MAX);
    assert!(alarm_frame(Detector::params().min_evidence(25.0)) > alarm_frame(Detector::params()));
}
