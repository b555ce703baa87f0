//! The default detector on real video. The corner's site and frames are model-labelled.

use crate::support::*;
use meltwatch::hotspots::Detector;
use meltwatch::ndarray::{Array3, s};
use meltwatch::{Frames, Pixel};

fn read_corner<P: Pixel>() -> Array3<P> {
    read_real_stack("hotspot-video/corner.tif")
}

/// `to_original` maps a point of `video` to the original.
#[track_caller]
fn assert_both_events(name: &str, video: &dyn Frames, to_original: impl Fn(f64, f64) -> (f64, f64)) {
    let events = Detector::params().fps(300.0).detect(video).unwrap().events;
    let alarms: Vec<_> =
        events.iter().map(|event| (event.alarm_frame, to_original(event.x, event.y))).collect();
    assert!(alarms.iter().all(|(_, (x, y))| (x - 28.0).hypot(y - 14.0) < 12.0), "{name}: {alarms:.0?}");
    assert_eq!(alarms.len(), 2, "{name}: {alarms:.0?}");
    for clear in [94, 161] {
        assert!(alarms.iter().any(|(frame, _)| (clear..=clear + 5).contains(frame)), "{name}: {alarms:.0?}");
    }
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn corner_is_found_at_any_depth_and_background() {
    let video = read_corner::<u8>();
    let identity = |x, y| (x, y);
    assert_both_events("as it is", &video, identity);
    for gain in [16, 256, 257] {
        assert_both_events(&format!("times {gain}"), &video.mapv(|value| u16::from(value) * gain), identity);
    }
    assert_both_events("black", &video.mapv(|value| value.saturating_sub(100)), identity);
    let stretched = video.mapv(|value| (f32::from(value.saturating_sub(100)) * 255.0 / 155.0) as u8);
    assert_both_events("black and stretched", &stretched, identity);
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn corner_is_found_after_quarter_rotations() {
    let video = read_corner::<u8>();
    assert_both_events("upside down", &video.slice(s![.., ..;-1, ..;-1]), |x, y| (120.0 - x, 70.0 - y));
    let transposed = video.view().permuted_axes([0, 2, 1]);
    assert_both_events("left", &transposed.slice(s![.., ..;-1, ..]), |x, y| (120.0 - y, x));
    assert_both_events("right", &transposed.slice(s![.., .., ..;-1]), |x, y| (y, 70.0 - x));
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn corner_is_found_after_scaling_and_rotation() {
    let video = read_corner::<f32>();
    for (scale, degrees) in [(1.5, 0.0), (2.0, 0.0), (3.0, 0.0), (4.0, 0.0), (1.0, 30.0), (2.0, 135.0_f64)] {
        let (side, (sin, cos)) = ((142.0 * scale) as usize, degrees.to_radians().sin_cos());
        let to_original = |x: f64, y: f64| {
            let (x, y) = (x / scale - 71.0, y / scale - 71.0);
            (60.0 + cos * x + sin * y, 35.0 - sin * x + cos * y)
        };
        let resampled = Array3::from_shape_fn((250, side, side), |(frame, row, column)| {
            let (x, y) = to_original(column as f64, row as f64);
            if !(0.0..120.0).contains(&x) || !(0.0..70.0).contains(&y) {
                return 100;
            }
            let at =
                |down: usize, right: usize| f64::from(video[[frame, y as usize + down, x as usize + right]]);
            let along = |down| at(down, 0) + x.fract() * (at(down, 1) - at(down, 0));
            (along(0) + y.fract() * (along(1) - along(0))).round() as u8
        });
        assert_both_events(&format!("{scale} times, {degrees} degrees"), &resampled, to_original);
    }
    for scale in [2, 4] {
        let dim = (250, 71 * scale, 121 * scale);
        let blocky = Array3::from_shape_fn(dim, |(frame, y, x)| video[[frame, y / scale, x / scale]] as u8);
        assert_both_events("blocky", &blocky, |x, y| (x / scale as f64, y / scale as f64));
    }
}

#[test]
#[ignore = "requires MELTWATCH_DATA and ffmpeg"]
fn blown_powder_raises_no_alarm() {
    let path = get_real_path("hotspot-video/blown-powder.m4v");
    let video = meltwatch::io::open(path, &Default::default()).unwrap();
    for fps in [300.0, 5000.0] {
        let events = Detector::params().fps(fps).detect(&video).unwrap().events;
        assert_eq!(events.len(), 0, "{fps} fps");
    }
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn corner_is_found_with_telemetry_stuck_pixels_a_clock_or_an_offset() {
    let video = read_corner::<u16>();
    let assert_found = |name, change: &dyn Fn((usize, usize, usize), u16) -> u16| {
        let changed = Array3::from_shape_fn(video.dim(), |index| change(index, video[index]));
        assert_both_events(name, &changed, |x, y| (x, y));
    };
    assert_found("telemetry", &|(frame, y, x), value| {
        if y >= 69 { (7919 * (frame + 3) * (x + y)) as u16 } else { 16 * value }
    });
    assert_found("stuck", &|(_, y, x), value| if y / 2 == 30 && x / 2 == 2 { 4095 } else { 7 * value });
    assert_found("centikelvin", &|_, value| 29_315 + 30 * value);
    let clock = meltwatch::sim::video::Video::params().frames(250).clock_stroke(1).noise(0.0).dim((512, 512));
    let digits = clock.build().unwrap().to_array::<u8>();
    let is_digit = |frame, y: usize, x| y >= 59 && x < 28 && digits[(frame, y - 59, x)] == 255;
    assert_found("clock", &|(frame, y, x), value| if is_digit(frame, y, x) { 255 } else { value });
}
