use super::*;
use meltwatch_sim::layers::{Build, BuildParams};
use ndarray::s;
use std::f32::consts::PI;

fn plate_params() -> BuildParams {
    Build::params().dim((500, 600)).parts(12).fill(0.25).layers(1)
}

/// Dice between the detected and the planted cross-sections.
fn compute_dice(detected: &Parts, planted: ArrayView2<u16>) -> f64 {
    let pairs =
        detected.labels().into_iter().zip(planted).map(|(detected, &planted)| (planted > 0, detected > 0));
    pairs.collect::<meltwatch_metrics::Counts>().dice().unwrap()
}

#[test]
fn parts_are_detected_whatever_their_levels_and_the_bed() {
    let variants = [
        plate_params(),
        plate_params().level_spread(5.0),
        plate_params().bed(0.3),
        plate_params().level(60.0),
        plate_params().fill(0.7),
    ];
    for (seed, params) in (0..).zip(variants) {
        let layer = params.seed(seed).build().unwrap().layer(0);
        let detected = Parts::detect(layer.image.view());
        assert!(detected.has_dark_background());
        assert_eq!(detected.parts().len(), 12, "variant {seed}");
        assert!(compute_dice(&detected, layer.parts.view()) > 0.98, "variant {seed}");
    }
}

#[test]
fn a_crop_that_cuts_or_fills_a_part_gives_that_part() {
    let layer = Build::params().seed(2).build().unwrap().layer(0);
    for window in [s![..120, ..120], s![90..130, 10..130], s![85..135, 85..135]] {
        let detected = Parts::detect(layer.image.slice(window));
        assert_eq!(detected.parts().len(), 1);
        assert!(compute_dice(&detected, layer.parts.slice(window)) > 0.98);
    }
    assert!(!Parts::detect(layer.image.slice(s![85..135, 85..135])).has_dark_background());
}

#[test]
fn a_small_part_on_a_wide_noisy_bed_is_detected() {
    let layer = plate_params().parts(1).fill(0.001).bed(0.05).build().unwrap().layer(0);
    assert!(compute_dice(&Parts::detect(layer.image.view()), layer.parts.view()) > 0.9);
}

#[test]
fn a_hole_is_listed_but_the_inside_of_a_ring_with_a_pin_is_bed() {
    let mut layer = Array2::<u8>::zeros((60, 60));
    layer.slice_mut(s![5..55, 5..55]).fill(100);
    layer.slice_mut(s![20..40, 20..40]).fill(0);
    assert_eq!(area(&Parts::detect(layer.view()).parts()[0].holes[0]), 400);
    layer.slice_mut(s![26..34, 26..34]).fill(100);
    let detected = Parts::detect(layer.view());
    assert_eq!(
        detected.parts().iter().map(|part| (part.area(), part.holes.len())).collect::<Vec<_>>(),
        [(2100, 0), (64, 0)]
    );
}

#[test]
fn what_a_nominal_mask_has_and_the_layer_lacks_is_a_hole() {
    let mut mask = Array2::<u8>::zeros((40, 80));
    mask.slice_mut(s![5..35, 5..35]).fill(1);
    let mut layer = mask.mapv(|solid| 900.0 * f32::from(solid));
    layer.slice_mut(s![5..10, 5..11]).fill(0.0);
    mask.slice_mut(s![5..35, 50..60]).fill(1);
    let detected = Parts::nominal(layer.view(), mask.view()).unwrap();
    let areas: Vec<_> = detected.parts().iter().map(|part| (part.area(), area(&part.holes[0]))).collect();
    assert_eq!(areas, [(870, 30), (0, 300)]);
    assert!(Parts::nominal(layer.view(), mask.t()).is_err());
}

#[test]
fn empty_and_tiny_layers_have_no_parts() {
    for layer in [
        Array2::zeros((0, 0)),
        Array2::ones((1, 1)),
        Array2::zeros((30, 30)),
        Array2::from_elem((9, 9), f32::NAN),
    ] {
        assert!(Parts::detect(layer.view()).parts().is_empty());
    }
}

#[test]
fn outline_excludes_a_halo_at_half_the_level() {
    let layer = Array2::from_shape_fn((160, 160), |(row, column)| {
        let distance = (row as f32 - 80.0).hypot(column as f32 - 80.0) - 30.0;
        let halo = 550.0 * (-distance.max(0.0) / 15.0).exp();
        halo + 450.0 * (0.5 - distance / 2.0).clamp(0.0, 1.0)
    });
    let radius =
        |method| (Parts::detect_with(layer.view().into(), method).parts()[0].area() as f32 / PI).sqrt();
    assert!((radius(OutlineMethod::Gradient) - 30.0).abs() < 1.0);
    assert!(radius(OutlineMethod::LevelFraction) > 33.0);
}

#[test]
fn warm_and_uneven_beds_are_background() {
    let layer = plate_params().build().unwrap().layer(0);
    let level = Parts::detect(layer.image.view()).parts()[0].level;
    for slope in [0.0, 0.5] {
        let warm = Array2::from_shape_fn(layer.image.dim(), |(row, column)| {
            200.0 + slope * column as f32 + 150.0 * f32::from(layer.image[(row, column)]) / level
        });
        let detected = Parts::detect(warm.view());
        assert_eq!(detected.parts().len(), 12, "slope {slope}");
        assert!(compute_dice(&detected, layer.parts.view()) > 0.97, "slope {slope}");
    }
}
