//! Builds with planted faults, through the public interface.

mod missing;
mod search;
mod sensor;

use super::*;
use meltwatch_core::filter::gaussian_blur;
use meltwatch_core::{UnassessedReason, Verdict};
use ndarray::{Array2, s};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use std::ops::Range;

const DIM: (usize, usize) = (80, 240);

/// The heat of three square parts in rows 10..70, and columns 10..70, 90..150 and 170..230.
fn create_plate() -> Array2<f32> {
    Array2::from_shape_fn(DIM, |(row, column)| {
        f32::from((10..70).contains(&row) && (10..70).contains(&(column % 80)))
    })
}

fn scale_patch(mut heat: Array2<f32>, rows: Range<usize>, columns: Range<usize>, gain: f32) -> Array2<f32> {
    heat.slice_mut(s![rows, columns]).mapv_inplace(|value| value * gain);
    heat
}

/// A camera image: 5% of texture, optical blur, a background of 100 and sensor noise.
fn render(heat: &Array2<f32>, seed: u64) -> Array2<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let textured = heat.mapv(|value| value * random.gen_range(0.8..1.2));
    gaussian_blur(textured.view(), 0.7).mapv(|value| 100.0 + 4000.0 * value + random.gen_range(-10.0..10.0))
}

fn run_images(
    params: MonitorParams,
    count: u64,
    image: impl Fn(u64) -> Array2<f32>,
) -> (Vec<LayerReport>, BuildResults) {
    let mut monitor = params.build().unwrap();
    let reports =
        (1..=count).map(|number| monitor.push_layer(number, image(number).view()).unwrap()).collect();
    (reports, monitor.results())
}

/// Monitors layers 1 to `count`, whose heat `create_heat` gives.
fn run_build(count: u64, create_heat: impl Fn(u64) -> Array2<f32>) -> (Vec<LayerReport>, BuildResults) {
    run_images(Monitor::params(), count, |number| render(&create_heat(number), number))
}

/// The class, first layer and last layer of each indication, in the order of their ids.
fn list_indications(results: &BuildResults) -> Vec<(&str, u64, u64)> {
    let mut indications: Vec<_> = results.indications.iter().collect();
    indications.sort_by_key(|indication| indication.id);
    let describe = |Indication { channel, class_name, first_layer, last_layer, .. }| {
        (if channel { "channel" } else { &*class_name.leak() }, first_layer, last_layer)
    };
    indications.into_iter().cloned().map(describe).collect()
}

fn list_part_verdicts(results: &BuildResults) -> Vec<Verdict> {
    results.part_verdicts.iter().map(|part| part.verdict).collect()
}

#[track_caller]
fn assert_near(actual: Option<f64>, expected: f64, tolerance: f64) {
    assert!(
        actual.is_some_and(|actual| (actual - expected).abs() <= tolerance),
        "{actual:?} is not {expected}"
    );
}

#[test]
fn sound_build_is_normal() {
    let (reports, results) = run_build(30, |_| create_plate());
    assert!(reports.iter().all(|report| report.verdict == Verdict::Normal));
    assert_eq!(
        (results.verdict, results.part_count, results.coverage.assessed_count()),
        (Verdict::Normal, 3, 30)
    );
}

#[test]
fn box_has_its_analytic_position_and_size_when_the_thickness_changes() {
    let mut monitor = Monitor::params().pixel_size(0.125).build().unwrap();
    for (number, height) in (7..).zip([1.0, 1.03, 1.09, 1.15, 1.21]) {
        let layer = scale_patch(create_plate(), 30..40, 100..120, f32::from(!(8..=10).contains(&number)));
        monitor.push_layer(number, LayerInput::from(layer.view()).height(height)).unwrap();
    }
    let [void] = &monitor.results().indications[..] else { panic!("{:?}", monitor.results()) };
    assert_eq!((void.part, void.first_layer, void.last_layer, void.pixels), (Some(2), 8, 10, 600));
    let actual = [
        void.plate_x_mm,
        void.y_mm,
        void.z_mm,
        void.plate_z_mm,
        void.height_mm,
        void.volume_mm3,
        void.contrast,
    ];
    let expected = [109.5 * 0.125, 34.5 * 0.125, 1.09, 1.065, 0.15, 2.5 * 1.25 * 0.15, -1.0];
    actual.into_iter().zip(expected).for_each(|(actual, expected)| assert_near(actual, expected, 1e-6));
    assert_eq!(monitor.push_layer(11, create_plate().view()).unwrap_err().parameter(), Some("number"));
}

#[test]
fn layer_height_keeps_the_origin_and_a_gap_splits_an_indication() {
    let mut monitor = Monitor::params().layer_height(0.06).build().unwrap();
    for number in [108, 109, 110, 112] {
        let layer = render(&scale_patch(create_plate(), 30..38, 30..38, 1.4), number);
        let gap = monitor.push_layer(number, layer.view()).unwrap().gap;
        assert_eq!(gap, (number == 112).then_some(111..=111));
    }
    let results = monitor.results();
    assert_eq!(list_indications(&results), [("hot", 108, 110), ("hot", 112, 112)]);
    assert_near(results.indications[1].z_mm, 112.0 * 0.06, 1e-9);
    assert_eq!(results.coverage.count(UnassessedReason::Missing), 1);
}

#[test]
fn inspector_and_restored_state_give_the_results_of_one_monitor() {
    let image = |number| {
        render(&scale_patch(create_plate(), 30..40, 30..40, if number % 4 == 0 { 0.6 } else { 1.0 }), number)
    };
    let (expected, _) = run_images(Monitor::params(), 12, image);
    let (inspector, mut state) = (Inspector::params().build().unwrap(), None);
    for (number, expected) in (1..).zip(expected) {
        let mut monitor = Monitor::params().build().unwrap();
        state.into_iter().for_each(|bytes: Vec<u8>| monitor.restore(postcard::from_bytes(&bytes).unwrap()));
        let findings = inspector.inspect(image(number).view()).unwrap().findings;
        assert_eq!(monitor.push(number, None, &findings).unwrap(), expected);
        state = Some(postcard::to_stdvec(monitor.state()).unwrap());
    }
}

#[test]
fn records_carry_the_id_of_indications_that_join() {
    let (_, results) = run_build(3, |number| {
        let heat = scale_patch(scale_patch(create_plate(), 30..38, 20..28, 1.5), 30..38, 50..58, 1.5);
        scale_patch(heat, 30..38, 28..50, if number == 3 { 1.5 } else { 1.0 })
    });
    let ids: Vec<Vec<_>> = results
        .layers
        .iter()
        .map(|layer| layer.sections.iter().map(|section| section.id).collect())
        .collect();
    assert_eq!((ids, results.indications[0].id), (vec![vec![1, 1], vec![1, 1], vec![1]], 1));
}

#[test]
fn parts_keep_their_numbers_through_a_bridge_and_merge_if_it_lasts() {
    for (bridge, part_count) in [(4..5, 3), (4..20, 2)] {
        let (reports, results) = run_build(12, |number| {
            let mut heat = create_plate();
            heat.slice_mut(s![30..50, 70..90]).fill(f32::from(bridge.contains(&number)));
            heat
        });
        let numbers: Vec<_> = reports[11].parts.iter().map(|part| part.part).collect();
        assert_eq!(
            (numbers, results.part_count),
            (if part_count == 3 { vec![1, 2, 3] } else { vec![1, 3] }, part_count)
        );
    }
}

#[test]
fn departure_of_one_part_is_told_from_that_of_the_layer() {
    let (reports, results) = run_build(15, |number| match number {
        6 => scale_patch(create_plate(), 0..80, 80..160, 0.75),
        9..=10 => create_plate() * 0.7,
        _ => create_plate(),
    });
    let departures: Vec<_> = results
        .departures
        .iter()
        .map(|departure| (departure.part, departure.layer, departure.last_layer))
        .collect();
    assert_eq!((departures, results.indication_count), (vec![(Some(2), 6, 6), (None, 9, 10)], 0));
    assert_near(reports[8].departure.map(f64::from), -0.3, 0.02);
    assert_eq!(list_part_verdicts(&results), [Verdict::Anomalous; 3]);
}

#[test]
fn drift_departs_but_a_swing_with_the_scan_direction_does_not() {
    let swing = |number: u64| 1.0 + 0.2 * (number as f32 * 1.17).cos();
    assert_eq!(run_build(60, |number| create_plate() * swing(number)).1.verdict, Verdict::Normal);
    let (_, results) = run_build(60, |number| create_plate() * 0.995f32.powi(number as i32));
    let [departure] = &results.departures[..] else { panic!("{:?}", results.departures) };
    assert!(departure.drift && departure.part.is_none() && departure.last_layer == 60);
}
