use super::*;
use meltwatch_core::ErrorKind;
use ndarray::{Array3, ArrayView3, s};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use std::collections::HashMap;

const STATISTICS: [Statistic; 3] = [Statistic::AverageIntensity, Statistic::TModePca, Statistic::StPca];

fn assess(params: &BaselineParams, video: ArrayView3<f32>) -> Vec<BaselineResult> {
    let mut baseline = params.build((video.dim().1, video.dim().2)).unwrap();
    let mut all: Vec<_> =
        video.outer_iter().filter_map(|frame| baseline.push(frame).unwrap().cloned()).collect();
    all.extend(baseline.flush().unwrap().cloned());
    all
}

fn noise(dim: (usize, usize, usize)) -> Array3<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    Array3::from_shape_simple_fn(dim, || 100.0 + rng.gen_range(-4.0..4.0) + rng.gen_range(-4.0..4.0))
}

#[test]
fn maps_match_numpy() {
    let fixture: HashMap<String, Vec<f32>> =
        serde_json::from_str(include_str!("../../tests/fixtures/pca.json")).unwrap();
    let video = ArrayView3::from_shape((14, 5, 9), &fixture["video"]).unwrap();
    for (prefix, updating) in [("moving", Updating::MovingWindow), ("recursive", Updating::Recursive)] {
        let params = Baseline::params().updating(updating).window(8).step(5).radius(2);
        for (name, params) in [
            ("average", params.clone().statistic(Statistic::AverageIntensity)),
            ("t_mode", params.clone().statistic(Statistic::TModePca)),
            ("inverse_square", params.clone().weights(Weights::InverseSquare)),
            ("disc", params.clone().weights(Weights::Disc)),
            ("bisquare", params.weights(Weights::Bisquare)),
        ] {
            let map = assess(&params, video).pop().unwrap().map;
            for (actual, expected) in map.iter().zip(&fixture[&format!("{prefix} {name}")]) {
                assert!(
                    (actual - expected).abs() < 2e-4 * (1.0 + expected),
                    "{prefix} {name}: {actual}, not {expected}"
                );
            }
        }
    }
}

#[test]
fn t2_map_is_rotation_equivariant() {
    // Wide and long enough for several spans a row and several chunks a plane.
    let video = noise((9, 23, 150));
    let params = Baseline::params().window(9).step(9).explained_variance_ratio(1.0);
    let [plain, transposed] =
        [video.view(), video.view().permuted_axes([0, 2, 1])].map(|video| assess(&params, video));
    assert!((&plain[0].map - &transposed[0].map.t()).iter().all(|gap| gap.abs() < 1e-3));
}

#[test]
fn t_squared_averages_the_number_of_components() {
    let actual =
        assess(&Baseline::params().statistic(Statistic::TModePca), noise((50, 71, 121)).view()).remove(0);
    assert!((actual.map.mean().unwrap() / actual.components as f32 - 1.0).abs() < 1e-3);
}

#[test]
fn spot_in_scanned_area_is_detected_and_the_area_alone_is_not() {
    let mut video = noise((50, 40, 60));
    for frame in 0..50 {
        video.slice_mut(s![frame, 5..30, 5 + frame % 4 * 12..17 + frame % 4 * 12]).fill(220.0);
    }
    let mut hot = video.clone();
    hot.slice_mut(s![.., 10..17, 20..27]).fill(255.0);
    for statistic in STATISTICS {
        let params = Baseline::params().statistic(statistic);
        assert_eq!(assess(&params, video.view())[0].spots, [], "{statistic:?}");
        let spots = assess(&params, hot.view()).remove(0).spots;
        assert_eq!(
            spots.iter().map(|spot| (spot.x, spot.y)).collect::<Vec<_>>(),
            [(23.0, 13.0)],
            "{statistic:?}"
        );
    }
}

#[test]
fn noise_is_no_alarm_and_a_flat_video_has_one_cluster() {
    for statistic in STATISTICS {
        let params = BaselineParams::paper().statistic(statistic);
        assert!(assess(&params, noise((80, 71, 121)).view()).iter().all(|actual| actual.clusters == 2));
        assert_eq!(assess(&params, Array3::from_elem((50, 7, 9), 0.1).view())[0].clusters, 1);
    }
}

#[test]
fn windows_follow_the_updating_mode_and_flush_resets() {
    let params = Baseline::params().window(4).step(3).max_history_frames(8);
    let ranges = |params| -> Vec<_> {
        assess(&params, noise((11, 3, 3)).view())
            .iter()
            .map(|actual| (actual.first_frame, actual.last_frame))
            .collect()
    };
    assert_eq!(ranges(params.clone()), [(0, 3), (3, 6), (6, 9), (7, 10)]);
    assert_eq!(ranges(params.clone().updating(Updating::Recursive)), [(0, 3), (0, 6), (2, 9), (3, 10)]);

    let (mut baseline, frame) = (params.build((1, 2)).unwrap(), ndarray::array![[1u8, 2]]);
    for first_frame in 0..2 {
        assert!(baseline.push(frame.view()).unwrap().is_none());
        assert_eq!(baseline.flush().unwrap().unwrap().first_frame, first_frame);
        assert!(baseline.flush().unwrap().is_none());
    }
}

#[test]
fn invalid_frames_and_parameters_are_rejected() {
    let mut baseline = Baseline::params().build((1, 2)).unwrap();
    assert!(baseline.push(ndarray::array![[1.0, f32::NAN]].view()).is_err());
    assert!(baseline.push(ndarray::array![[1u8], [2]].view()).is_err());
    assert!(baseline.flush().unwrap().is_none());
    let kinds =
        [(0, 0), (1, 1), (usize::MAX, 2)].map(|dim| Baseline::params().build(dim).unwrap_err().kind());
    assert_eq!(kinds, [ErrorKind::InvalidParameter, ErrorKind::InvalidParameter, ErrorKind::LimitExceeded]);
    let error = Baseline::params().explained_variance_ratio(f64::NAN).build((9, 9)).unwrap_err();
    assert_eq!(error.parameter(), Some("explained_variance_ratio"));
}
