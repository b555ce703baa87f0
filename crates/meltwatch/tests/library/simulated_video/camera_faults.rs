//! Faults of the camera are gaps in the coverage, and changes that leave it working are not.

use meltwatch::classifiers::AnyClassifier;
use meltwatch::hotspots::{Detector, Findings, Inputs, Model};
use meltwatch::ndarray::{Array2, Array3, s};
use meltwatch::sim::video::Video;
use meltwatch::{UnassessedReason, Verdict};
use std::sync::LazyLock;

const FAULT_FRAME: usize = 200;
type Index = (usize, usize, usize);

/// A sound scan over a textured bed, without noise.
static SCAN: LazyLock<Array3<f32>> = LazyLock::new(|| {
    let scan = Video::params().frames(500).noise(0.0).laser_radius(5.0).build().unwrap().to_array::<f32>();
    let texture = Array2::from_shape_fn((71, 121), |(y, x)| 16.0 * hash((0, y, x / 2)));
    (scan + texture).mapv(|value| value.min(255.0))
});

/// Uniform noise from -0.5 to 0.5.
fn hash((frame, y, x): Index) -> f32 {
    let key = (frame << 32 | y << 16 | x) as u64;
    let mixed = (1..4).fold(key, |key, _| (key ^ key >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    (mixed >> 40) as f32 / (1 << 24) as f32 - 0.5
}

/// The scan as a noisy camera sees it, with `fault` in place of its value from `FAULT_FRAME` on.
fn film(fault: impl Fn(Index, f32) -> f32) -> Array3<u8> {
    Array3::from_shape_fn(SCAN.dim(), |index @ (frame, y, x)| {
        let value = if frame < FAULT_FRAME { SCAN[index] } else { fault(index, SCAN[index]) };
        (value + 8.0 * hash((frame + 1, y, x))) as u8
    })
}

fn detect(video: &Array3<u8>) -> Findings {
    Detector::params().fps(300.0).detect(video).unwrap()
}

#[track_caller]
fn assert_gap_to_the_end(video: &Array3<u8>, expected: UnassessedReason) {
    let findings = detect(video);
    let gap = findings.not_assessed.last().unwrap();
    assert_eq!(
        (findings.verdict, gap.reason, gap.last_frame),
        (Verdict::NotAssessed, expected, 499),
        "{findings:?}"
    );
    assert!((160..=FAULT_FRAME as u64 + 1).contains(&gap.first_frame), "{gap:?}");
}

#[test]
fn covered_fogged_and_half_blocked_views_are_obscured() {
    assert_gap_to_the_end(&film(|_, _| 60.0), UnassessedReason::Obscured);
    assert_gap_to_the_end(&film(|_, value| 125.0 + 0.1 * (value - 100.0)), UnassessedReason::Obscured);
    assert_gap_to_the_end(
        &film(|(_, y, _), value| if y < 35 { 10.0 } else { value }),
        UnassessedReason::Obscured,
    );
    assert_gap_to_the_end(
        &film(|(_, _, x), value| if x > 95 { 40.0 } else { value }),
        UnassessedReason::Obscured,
    );
}

#[test]
fn defocused_view_is_a_gap_although_the_laser_is_visible() {
    let blur = |(frame, y, x): Index, _| {
        SCAN.slice(s![frame, y.saturating_sub(3)..71.min(y + 4), x.saturating_sub(3)..121.min(x + 4)])
            .mean()
            .unwrap()
    };
    assert_gap_to_the_end(&film(blur), UnassessedReason::Defocused);
}

#[test]
fn dark_saturated_and_frozen_frames_are_gaps() {
    assert_gap_to_the_end(&film(|_, _| 0.0), UnassessedReason::Dark);
    assert_gap_to_the_end(&film(|_, _| 400.0), UnassessedReason::Saturated);
    let mut frozen = film(|_, value| value);
    let last = frozen.slice(s![FAULT_FRAME - 1, .., ..]).to_owned();
    // A clock in the first rows keeps running.
    frozen.slice_mut(s![FAULT_FRAME.., 3.., ..]).assign(&last.slice(s![3.., ..]));
    assert_gap_to_the_end(&frozen, UnassessedReason::Frozen);
}

#[test]
fn half_saturated_view_is_not_normal() {
    assert_eq!(
        detect(&film(|(_, _, x), value| if x < 60 { 400.0 } else { value })).verdict,
        Verdict::NotAssessed
    );
}

#[test]
fn gain_step_lamp_and_pause_are_normal() {
    let bed = |(_, y, x): Index| 100.0 + 16.0 * hash((0, y, x / 2));
    for (name, video) in [
        ("none", film(|_, value| value)),
        ("higher gain", film(|_, value| 1.8 * value)),
        ("lower gain", film(|_, value| 0.5 * value)),
        ("lamp", film(|index, value| value + 2.0 * (bed(index) - 80.0))),
        ("pause", film(|index, _| bed(index))),
    ] {
        let findings = detect(&video);
        assert_eq!(findings.verdict, Verdict::Normal, "{name}: {findings:?}");
        assert_eq!(findings.coverage.count(UnassessedReason::Idle) > 200, name == "pause", "{name}");
    }
}

#[test]
fn frames_before_the_first_laser_are_idle_and_a_video_without_one_has_no_verdict() {
    let mut video = film(|(_, y, x), _| 100.0 + 16.0 * hash((0, y, x / 2)));
    video.invert_axis(meltwatch::ndarray::Axis(0));
    assert_eq!(detect(&video).verdict, Verdict::Normal);
    assert_eq!(detect(&video.slice(s![..250, .., ..]).to_owned()).verdict, Verdict::NotAssessed);
}

#[test]
fn nan_from_a_custom_classifier_is_a_gap() {
    let classifier = AnyClassifier::from_fn(Inputs::Cooling.count(10), |_| f32::NAN);
    let model =
        Model::params().classifier(Inputs::Cooling, classifier).fit(&crate::support::curves(0..1)).unwrap();
    let findings = Detector::params().fps(300.0).paper(model).detect(&film(|_, value| value)).unwrap();
    assert_eq!(findings.verdict, Verdict::NotAssessed);
    assert!(findings.coverage.count(UnassessedReason::NotFinite) > 400);
}
