use super::*;
use meltwatch_core::Calibration;
use meltwatch_geometry::{Geometry, Role};

#[test]
fn void_that_closes_is_an_indication_at_any_depth_and_position() {
    for (rows, columns) in [(30..42, 30..42), (10..20, 30..42), (0..80, 0..80)] {
        let (_, results) = run_build(30, |number| {
            scale_patch(create_plate(), rows.clone(), columns.clone(), f32::from(!(8..=22).contains(&number)))
        });
        assert_eq!(
            (list_indications(&results), results.part_count),
            (vec![("missed", 8, 22)], 3),
            "{rows:?}"
        );
        assert_eq!(list_part_verdicts(&results), [Verdict::Anomalous, Verdict::Normal, Verdict::Normal]);
    }
}

#[test]
fn void_that_stays_open_is_not_assessed() {
    for (rows, first_layer, expected) in [(30..42, 1, vec![("channel", 1, 20)]), (10..20, 8, vec![])] {
        let (_, results) = run_build(20, |number| {
            scale_patch(create_plate(), rows.clone(), 30..42, f32::from(number < first_layer))
        });
        assert_eq!((list_indications(&results), results.verdict), (expected, Verdict::NotAssessed));
        assert_eq!(list_part_verdicts(&results), [Verdict::NotAssessed, Verdict::Normal, Verdict::Normal]);
    }
}

#[test]
fn void_around_a_channel_is_an_indication() {
    let (_, results) = run_build(20, |number| {
        let range = if number == 15 { 25..55 } else { 36..44 };
        scale_patch(create_plate(), range.clone(), range, 0.0)
    });
    assert_eq!(list_indications(&results), [("channel", 1, 20), ("missed", 15, 15)]);
}

/// The plate with a bore in its first part and a wall of 0.25 mm, in pixels of 0.125 mm.
fn create_design() -> (MonitorParams, Array2<f32>) {
    let rectangle = |rows: Range<usize>, columns: Range<usize>| {
        let [left, right, top, bottom] =
            [columns.start, columns.end, rows.start, rows.end].map(|edge| (edge as f64 - 0.5) * 0.125);
        vec![[left, top], [right, top], [right, bottom], [left, bottom]]
    };
    let bore = rectangle(30..42, 30..42).into_iter().rev().collect();
    let parts = [
        ("bored", vec![rectangle(10..70, 10..70), bore]),
        ("plain", vec![rectangle(10..70, 90..150)]),
        ("third", vec![rectangle(10..70, 170..230)]),
        ("wall", vec![rectangle(10..70, 79..81)]),
    ];
    let builder = parts.into_iter().fold(Geometry::builder(), |builder, (name, contours)| {
        builder.prism(name, Role::Part, contours, [0.0, 0.6])
    });
    let mut heat = scale_patch(create_plate(), 30..42, 30..42, 0.0);
    heat.slice_mut(s![10..70, 79..81]).fill(1.0);
    let params = Monitor::params().geometry(builder.build().unwrap()).layer_height(0.06);
    (params.calibration(Calibration::from_pixel_size(0.125).unwrap()), heat)
}

#[test]
fn geometry_decides_what_is_missing_or_extra() {
    let (params, design) = create_design();
    assert_eq!(
        list_part_verdicts(&run_images(params.clone(), 10, |number| render(&design, number)).1),
        [Verdict::Normal; 4]
    );
    let (_, results) = run_images(params, 10, |number| {
        let mut heat = design.clone();
        match number {
            3 => heat.slice_mut(s![30..38, 79..81]).fill(0.0),
            5 => heat.slice_mut(s![20..30, 150..162]).fill(1.0),
            7.. => heat.slice_mut(s![.., 165..]).fill(0.0),
            _ => {}
        }
        render(&heat, number)
    });
    assert_eq!(list_indications(&results), [("missed", 3, 3), ("extra", 5, 5), ("missed", 7, 10)]);
    let names: Vec<_> =
        results.indications.iter().filter_map(|indication| indication.part_name.as_deref()).collect();
    assert_eq!(names, ["third", "plain", "wall"]);
}

#[test]
fn part_with_layers_outside_the_series_is_not_assessed() {
    let (params, design) = create_design();
    let (_, results) = run_images(params, 6, |number| render(&design, number));
    assert_eq!(results.part_verdicts[0].coverage.count(UnassessedReason::Missing), 4);
}

#[test]
fn displaced_nominal_mask_is_aligned() {
    let (_, design) = create_design();
    let mask = Array2::from_shape_fn(DIM, |(row, column)| {
        design.get((row + 3, column + 4)).map_or(0, |&heat| heat as u8)
    });
    let mut monitor = Monitor::params().build().unwrap();
    let report =
        monitor.push_layer(1, LayerInput::from(render(&design, 0).view()).nominal_mask(mask.view())).unwrap();
    assert_eq!(report.verdict, Verdict::Normal);
}
