//! The detectors on simulated video, against its planted truth.

mod camera_faults;
mod production;

use crate::support::*;
use meltwatch::hotspots::*;
use meltwatch::ndarray::{Array2, Array3, s};
use meltwatch::sim::video::{HotSpot, Injected, Score, Video, VideoParams};
use meltwatch::{Frames, Pixel, UnassessedReason, camera_view};
use rayon::prelude::*;

fn score_video(params: &DetectorParams, video: &Video) -> Score {
    let events = params.detect(video).unwrap().events;
    Score::new(video.hot_spots(), events.iter().map(|event| (event.alarm_frame, event.x, event.y)))
}

/// The default detector on a machine and a camera drawn from each seed.
fn score_seeds(seeds: std::ops::Range<u64>, set: impl Fn(VideoParams) -> VideoParams + Sync) -> Score {
    let one = |seed| score_video(&Detector::params(), &set(Video::params().varied(seed)).build().unwrap());
    seeds.into_par_iter().map(one).reduce(Score::default, |mut total, score| {
        total.add(&score);
        total
    })
}

fn find_alarms<P: Pixel>(video: &Array3<P>) -> Vec<(u64, i64, i64)> {
    let events = Detector::params().fps(300.0).detect(video).unwrap().events;
    events.iter().map(|event| (event.alarm_frame, event.x.round() as i64, event.y.round() as i64)).collect()
}

fn with_three_hot_spots() -> Video {
    Video::params().frames(500).hot_spots(3).tau(25..=40).seed(3).build().unwrap()
}

#[test]
fn nearly_all_hot_spots_are_alarmed_soon_and_once() {
    let score = score_seeds(61_000..61_060, |video| video.hot_spots(9).tau(12..=50));
    assert!(score.found() * 100 >= score.delays.len() * 95, "{} of {}", score.found(), score.delays.len());
    assert!(score.median_delay().unwrap() < 10);
    assert_eq!((score.false_alarms, score.repeats), (0, 0));
}

#[test]
fn hundred_thousand_clean_frames_raise_no_alarm() {
    assert_eq!(score_seeds(62_000..62_100, |video| video.frames(1000)).false_alarms, 0);
}

#[test]
fn windows_are_durations() {
    for fps in [150.0, 2000.0, 20_000.0] {
        let score = score_seeds(63_000..63_004, |video| {
            video.fps(fps).frames(fps as usize).hot_spots(2).tau(30..=50)
        });
        assert!(score.found() >= 7 && score.false_alarms == 0, "{fps}: {score:?}");
        assert!(score.median_delay().unwrap() as f64 / fps < 0.035, "{fps}: {score:?}");
    }
}

#[test]
fn twelve_bits_low_or_high_give_the_same_events() {
    let low = Video::params().frames(500).hot_spots(3).bit_depth(12).build().unwrap().to_array::<u16>();
    assert_eq!(find_alarms(&low).len(), 3);
    assert_eq!(find_alarms(&low), find_alarms(&low.mapv(|value| value << 4)));
}

#[test]
fn padded_buffers_pushed_live_give_the_events_of_the_recording() {
    let video = with_three_hot_spots().to_array::<u8>().mapv(u16::from);
    let mut detector = Detector::params().fps(300.0).build((71, 121)).unwrap();
    let (mut padded, mut live) = (Array2::from_elem((71, 128), u16::MAX), Vec::new());
    for (id, frame) in (0..).zip(video.outer_iter()) {
        padded.slice_mut(s![.., ..121]).assign(&frame);
        let view = camera_view(&padded.as_slice().unwrap()[..70 * 128 + 121], (71, 121), 128).unwrap();
        live.extend(detector.push(id, view).unwrap().ended().cloned());
    }
    live.extend(detector.flush().ended().cloned());
    assert_eq!(live.len(), 3);
    assert_eq!(live, Detector::params().fps(300.0).detect(&video).unwrap().events);
}

#[test]
fn stuck_pixels_and_lamps_raise_no_alarm() {
    let mut video = with_three_hot_spots().to_array::<u8>();
    video.slice_mut(s![.., 2, 3]).fill(255);
    video.slice_mut(s![.., 66..70, 1..5]).fill(255);
    video.slice_mut(s![200.., 1, 118]).fill(255);
    assert_eq!(find_alarms(&video).len(), 3);
}

#[test]
fn invalid_frames_are_not_assessed() {
    let video = with_three_hot_spots().to_array::<u8>();
    let mut detector = Detector::params().fps(300.0).build((71, 121)).unwrap();
    let mut push = |id: u64, frame: Array2<u8>| detector.push(id, frame.view()).unwrap().not_assessed();
    let frame = |index: u64| video.slice(s![index as usize, .., ..]).to_owned();
    assert_eq!(push(0, frame(0)), Some(UnassessedReason::WarmUp));
    assert_eq!((1..20).map(|id| push(id, frame(id))).last(), Some(None));
    assert_eq!(push(25, frame(25)), Some(UnassessedReason::Dropped));
    assert_eq!(push(25, frame(25)), Some(UnassessedReason::Repeated));
    assert_eq!(push(24, frame(24)), Some(UnassessedReason::OutOfOrder));
    assert_eq!(push(26, Array2::zeros((71, 121))), Some(UnassessedReason::Dark));
    assert_eq!(push(27, Array2::from_elem((71, 121), 255)), Some(UnassessedReason::Saturated));
    let checkerboard = Array2::from_shape_fn((71, 121), |(y, x)| if (x + y) % 2 == 0 { 255 } else { 100 });
    assert_eq!(push(28, checkerboard), Some(UnassessedReason::Overflow));
    assert_eq!(push(29, frame(29)), None);
}

#[test]
fn paper_threshold_excludes_tau_below_eight() {
    let dark = Array3::from_elem((1, 20, 20), 100u8);
    let first_value = |tau| {
        let mut frame = Default::default();
        Injected::new(&dark, vec![HotSpot::new(10.0, 10.0, 9, 0, tau)]).read_into(0, &mut frame).unwrap();
        frame.to_f32()[[10, 10]]
    };
    assert_eq!([7, 8].map(first_value), [193.0, 201.0]);
}

#[test]
fn svm_and_network_classify_held_out_videos() {
    let model = Model::params().methods(&[Method::Svm, Method::Mlp]).fit(&curves(64_000..64_012)).unwrap();
    let held_out = curves(64_100..64_112);
    for method in [Method::Svm, Method::Mlp] {
        let confusion = model.only(method).unwrap().confusion(&held_out).unwrap();
        let hot = confusion.anomalies();
        let scores = [confusion.accuracy(), hot.precision(), hot.recall()].map(Option::unwrap);
        println!("{method}: accuracy, precision and recall {scores:.3?}");
        assert!(scores[0] >= 0.97 && scores[1] >= 0.9 && scores[2] >= 0.9, "{method}: {scores:?}");
    }
}

#[test]
fn scan_log_removes_false_alarms_on_the_laser() {
    let video = Video::params().frames(600).dwell(0.04).build().unwrap();
    let model = Model::params().methods(&[Method::KMeans]).fit(&curves(0..2)).unwrap();
    let rows = video.scan_log().iter();
    let rows = rows.map(|point| ScanRow::new(point.time + 7.0, point.x, point.y, point.on));
    let paper = Detector::params().paper(model);
    let without = score_video(&paper, &video).false_alarms;
    let with = score_video(&paper.scan_log(ScanLog::new(rows, 7.0).unwrap()), &video).false_alarms;
    assert!(without >= 10 && 3 * with < without, "{without}, then {with}");
}
