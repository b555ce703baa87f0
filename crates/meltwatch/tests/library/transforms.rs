//! Transforms, landmarks and resampling against plain arithmetic.

use meltwatch::Spacing;
use meltwatch::ndarray::{Array3, s};
use meltwatch::registration::*;
use proptest::prelude::*;

fn arbitrary_pose() -> impl Strategy<Value = Affine<Ct, Ot>> {
    let three = prop::array::uniform3;
    (three(0.1..1.0), -180.0..180.0, three(0.9..1.1), three(-9.0..9.0)).prop_map(
        |(axis, degrees, scale, shift)| {
            let rotation = Affine::<Ct, Ct>::from_axis_angle([0.0; 3], axis, degrees).unwrap();
            rotation
                .then(&Affine::<Ct, Ct>::from_scale(scale).unwrap())
                .then(&Affine::from_translation(shift))
        },
    )
}

fn apply_matrix(transform: &Affine<Ct, Ot>, [x, y, z]: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|row| transform.matrix()[row]).map(|[a, b, c, d]| a * x + b * y + c * z + d)
}

/// The volume of what is in a mask, and its centroid.
fn measure<S: Space>(mask: &Volume<S>) -> (f64, Point<S>) {
    let (mut total, mut moment) = (0.0, [0.0; 3]);
    for ((z, y, x), &value) in mask.values().indexed_iter().filter(|(_, value)| value.is_finite()) {
        let position = mask.grid().point([x, y, z].map(|index| index as f64)).mm;
        total += f64::from(value);
        (0..3).for_each(|axis| moment[axis] += f64::from(value) * position[axis]);
    }
    (total * mask.grid().spacing().volume(), Point::new(moment.map(|sum| sum / total)))
}

#[test]
fn downsampling_by_25_preserves_volume_and_centroid() {
    let mut values = Array3::zeros((150, 150, 150));
    values.slice_mut(s![50..100, 25..75, 75..125]).fill(1.0);
    let fine = Volume::<Ot>::new(values, Spacing::new(0.125, 0.125, 0.06)).unwrap();
    let coarse =
        fine.resample(&fine.grid().binned([25; 3]), &Affine::<Ot, Ot>::identity(), Interpolation::Average);
    for (volume, centre) in [measure(&fine), measure(&coarse.unwrap())] {
        assert!((volume / (6.25 * 6.25 * 3.0) - 1.0).abs() < 0.01, "{volume}");
        assert!(centre.distance(Point::new([99.5 * 0.125, 49.5 * 0.125, 74.5 * 0.06])) < 0.01);
    }
}

#[test]
fn resampling_agrees_with_point_mapping() {
    let mut values = Array3::zeros((12, 80, 80));
    values.slice_mut(s![3..9, 20..50, 20..30]).fill(1.0);
    values.slice_mut(s![3..9, 40..50, 20..45]).fill(1.0);
    let shape = Volume::<Ct>::new(values, Spacing::cube(0.1)).unwrap();
    let pose = Affine::<Ct, Ct>::from_axis_angle([4.0; 3], [0.0, 0.0, 1.0], 30.0).unwrap();
    let pose = pose.then(&Affine::<Ct, Ct>::from_translation([1.0, 0.0, 0.0]));
    for interpolation in [Interpolation::Nearest, Interpolation::Linear, Interpolation::Average] {
        let moved = shape.resample(shape.grid(), &pose.inverse(), interpolation).unwrap();
        assert!(measure(&moved).1.distance(pose.apply(measure(&shape).1)) < 0.02, "{interpolation:?}");
    }
}

#[test]
fn rotation_by_90_degrees_maps_x_to_y() {
    let rotated = Affine::<Ct, Ot, 2>::from_rotation_z(90.0).apply(Point::new([2.0, 0.0]));
    assert!(rotated.distance(Point::new([0.0, 2.0])) < 1e-12);
}

#[test]
fn too_few_or_degenerate_landmarks_are_an_error() {
    let landmarks = |points: &[[f64; 3]]| {
        points.iter().map(|&position| Landmark::<Ct, Ot>::new(position, position)).collect::<Vec<_>>()
    };
    let flat = landmarks(&[[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 1.0, 0.0]]);
    assert!(fit_landmarks(&flat, TransformModel::Rigid).is_ok());
    assert!(fit_landmarks(&flat, TransformModel::Affine).is_err());
    assert!(fit_landmarks(&flat[..2], TransformModel::Rigid).is_err());
    assert!(fit_landmarks(&landmarks(&[[0.0; 3], [1.0; 3], [2.0; 3]]), TransformModel::Rigid).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn composition_and_inverse_agree_with_the_matrices(a in arbitrary_pose(), b in arbitrary_pose(), position in prop::array::uniform3(-9.0..9.0)) {
        let expected = Point::new(apply_matrix(&a, position));
        prop_assert!(a.apply(Point::new(position)).distance(expected) < 1e-9);
        prop_assert!(Point::new(apply_matrix(&b, a.then(&b.inverse()).apply(Point::new(position)).mm)).distance(expected) < 1e-9);
    }

    #[test]
    fn decomposition_recovers_rotation_and_scale(degrees in 0.0..180.0f64, scale in prop::array::uniform3(0.5..2.0)) {
        let rotation = Affine::<Ct, Ct>::from_axis_angle([0.0; 3], [1.0, 2.0, 3.0], degrees).unwrap();
        let factors = rotation.then(&Affine::<Ct, Ot>::from_scale(scale).unwrap()).decompose();
        prop_assert!((factors.turn_degrees - degrees).abs() < 1e-5);
        prop_assert!((0..3).all(|axis| (factors.scale[axis] - scale[axis]).abs() < 1e-9));
    }

    #[test]
    fn landmark_fit_rejects_an_outlier(pose in arbitrary_pose(), outlier in 0..8usize) {
        let corners = (0..8).map(|corner| [1, 2, 4].map(|bit| f64::from((corner & bit) * 5 / bit + corner * corner % 3)));
        let mut landmarks: Vec<_> = corners.map(|position| Landmark::<Ct, Ot>::new(position, apply_matrix(&pose, position))).collect();
        landmarks[outlier].to.mm[1] += 3.0;
        let fit = fit_landmarks(&landmarks, TransformModel::Affine).unwrap();
        prop_assert_eq!(&fit.rejected, &[outlier]);
        prop_assert!(fit.rms < 1e-6 && (fit.residuals[outlier] - 3.0).abs() < 1e-6);
    }
}
