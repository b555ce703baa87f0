//! The filters against SciPy, OpenCV and reference implementations, and tiles against the full image.

use meltwatch_features::{Bank, Feature, FeatureExtractor, Normalisation, Tile};
use ndarray::{Array2, Array3, Axis, s};
use proptest::prelude::*;

fn apply_feature(feature: Feature, image: &Array2<f32>) -> Array2<f32> {
    let bank = Bank::new(Normalisation::None, [feature]).unwrap();
    bank.apply(image.view()).unwrap().index_axis_move(Axis(0), 0)
}

fn images(side: usize) -> impl Strategy<Value = Array2<f32>> {
    (1..side, 1..side).prop_flat_map(|(rows, columns)| {
        let values = prop::collection::vec(0.0f32..2.0, rows * columns);
        values.prop_map(move |values| Array2::from_shape_vec((rows, columns), values).unwrap())
    })
}

/// `reduce` of each pixel's square of neighbours, which bounce off the image's edges.
fn reference_filter(image: &Array2<f32>, radius: isize, reduce: impl Fn(Vec<f32>) -> f32) -> Array2<f32> {
    let bounced = |mut at: isize, len: usize| {
        let last = len as isize - 1;
        while last > 0 && !(0..=last).contains(&at) {
            at = if at < 0 { -at } else { 2 * last - at };
        }
        at.clamp(0, last) as usize
    };
    Array2::from_shape_fn(image.dim(), |(row, column)| {
        let offsets = (-radius..=radius).flat_map(|down| (-radius..=radius).map(move |right| (down, right)));
        let at = |(down, right)| {
            image[[
                bounced(row as isize + down, image.nrows()),
                bounced(column as isize + right, image.ncols()),
            ]]
        };
        reduce(offsets.map(at).collect())
    })
}

fn apply_tiled(bank: &Bank, image: &Array2<f32>, side: usize) -> Array3<f32> {
    let scene =
        FeatureExtractor::new(bank, vec![image.clone()], Some(image.mapv(|value| value > 0.2))).unwrap();
    let mut cube = Array3::zeros((bank.feature_count(), image.nrows(), image.ncols()));
    for tile in (Tile { rows: 0..image.nrows(), columns: 0..image.ncols() }).split(side) {
        let copied = scene.with_tile(&tile, |features| {
            for (index, mut plane) in cube.outer_iter_mut().enumerate() {
                plane.slice_mut(s![tile.rows.clone(), tile.columns.clone()]).assign(&features.get(index));
            }
            Ok(())
        });
        copied.unwrap();
    }
    cube
}

#[test]
fn features_match_scipy_and_opencv() {
    let fixture: serde_json::Value = serde_json::from_str(include_str!("fixtures/filters.json")).unwrap();
    let image: Vec<u16> = serde_json::from_value(fixture["image"].clone()).unwrap();
    let expected: Vec<Vec<f32>> = serde_json::from_value(fixture["features"].clone()).unwrap();
    assert_eq!(Bank::paper().feature_count(), 42);
    let bank = Bank::paper().with(Feature::pixel().hessian_high()).unwrap();
    let bank = bank.with(Feature::pixel().hessian_low()).unwrap();
    let actual = bank.apply(Array2::from_shape_vec((23, 37), image).unwrap().view()).unwrap();
    assert_eq!(expected.len(), bank.feature_count());
    for ((name, actual), expected) in bank.names().zip(actual.outer_iter()).zip(expected) {
        let peak = expected.iter().fold(0.0f32, |peak, value| peak.max(value.abs()));
        let gap = actual.iter().step_by(11).zip(expected).fold(0.0f32, |gap, (a, b)| gap.max((a - b).abs()));
        assert!(gap <= 1e-4 * peak, "{name}: {gap} of {peak}");
    }
}

#[test]
fn sigma_must_be_positive_and_may_exceed_the_image() {
    for sigma in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        let error = Bank::new(Normalisation::None, [Feature::pixel().gaussian(sigma)]).unwrap_err();
        assert_eq!(error.parameter(), Some("sigma"));
    }
    let blurred = apply_feature(Feature::pixel().gaussian(7.0), &Array2::from_elem((3, 3), 5.0));
    assert!(blurred.iter().all(|value| (value - 5.0).abs() < 1e-5));
}

#[test]
fn constant_image_gives_constant_features_and_empty_image_is_rejected() {
    for bank in [Bank::paper(), Bank::default()] {
        for dim in [(1, 1), (150, 140)] {
            for plane in bank.apply(Array2::from_elem(dim, 900u16).view()).unwrap().outer_iter() {
                assert!(plane.iter().all(|&value| value == plane[[0, 0]]));
            }
        }
        assert!(bank.apply(Array2::<u8>::zeros((0, 0)).view()).is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: prop::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn rank_filters_match_the_reference(image in images(40), radius in 0..12isize) {
        let pixel = Feature::pixel();
        let ranked = |rank: fn(usize) -> usize| move |mut values: Vec<f32>| {
            values.sort_by(f32::total_cmp);
            values[rank(values.len())]
        };
        prop_assert_eq!(apply_feature(pixel.minimum(radius as usize), &image), reference_filter(&image, radius, ranked(|_| 0)));
        prop_assert_eq!(apply_feature(pixel.maximum(radius as usize), &image), reference_filter(&image, radius, ranked(|len| len - 1)));
        prop_assert_eq!(apply_feature(pixel.median(), &image), reference_filter(&image, 1, ranked(|_| 4)));
    }

    #[test]
    fn gaussian_matches_the_reference(image in images(40), sigma in 0.3..4.0f32, radius in 0..9isize) {
        let expected = reference_filter(&image, radius, |values| {
            let side = 2 * radius + 1;
            let square = |at: isize| ((at / side - radius).pow(2) + (at % side - radius).pow(2)) as f32;
            let weights = (0..side * side).map(|at| (-square(at) / (2.0 * sigma * sigma)).exp());
            weights.clone().zip(values).map(|(weight, value)| weight * value).sum::<f32>() / weights.sum::<f32>()
        });
        let actual = apply_feature(Feature::pixel().gaussian_within(sigma, radius as usize), &image);
        prop_assert!((actual - expected).iter().all(|gap| gap.abs() < 1e-4));
    }

    #[test]
    fn tiled_equals_untiled(image in images(70), side in 5..50usize) {
        for bank in [Bank::paper(), Bank::default()] {
            prop_assert!(apply_tiled(&bank, &image, side) == apply_tiled(&bank, &image, 1000));
        }
    }
}
