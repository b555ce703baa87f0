use super::*;

#[test]
fn camera_faults_are_not_assessed() {
    type Fault = fn(u64) -> Array2<f32>;
    let faults: [(UnassessedReason, Fault); 6] = [
        (UnassessedReason::Frozen, |_| render(&create_plate(), 5)),
        (UnassessedReason::Dark, |number| render(&(create_plate() * 0.03), number)),
        (UnassessedReason::Dark, |number| render(&Array2::zeros(DIM), number)),
        (UnassessedReason::Defocused, |number| gaussian_blur(render(&create_plate(), number).view(), 3.0)),
        (UnassessedReason::Saturated, |number| {
            render(&(create_plate() * 1.3), number).mapv(|value| value.min(4300.0))
        }),
        (UnassessedReason::PossiblyDesigned, |number| {
            render(&scale_patch(create_plate(), 0..80, 80..240, 0.0), number)
        }),
    ];
    for (reason, fault) in faults {
        let image =
            |number| if (6..=8).contains(&number) { fault(number) } else { render(&create_plate(), number) };
        let (reports, results) = run_images(Monitor::params(), 10, image);
        assert_eq!((results.coverage.count(reason), results.indication_count), (3, 0), "{reason}");
        assert!(reports[6].unassessed_mask().is_some_and(|mask| mask[(40, 120)]), "{reason}");
        assert_eq!(results.part_verdicts[1].verdict, Verdict::NotAssessed, "{reason}");
    }
}

#[test]
fn pixels_that_are_not_finite_are_not_assessed() {
    let mut layer = scale_patch(create_plate(), 30..36, 30..36, f32::NAN);
    layer[(20, 100)] = f32::INFINITY;
    let inspection = Inspector::params().build().unwrap().inspect(layer.view()).unwrap();
    assert_eq!(inspection.unassessed, Some(layer.mapv(|value| !value.is_finite())));
    assert!(inspection.mask.iter().all(|&class| class == 0));
}

#[test]
fn features_below_the_resolution_are_not_assessed() {
    let (_, results) = run_build(6, |_| {
        let mut heat = create_plate();
        heat.slice_mut(s![40..43, 79..82]).fill(1.0);
        heat
    });
    assert!(
        results.coverage.count(UnassessedReason::Unresolved) > 0 && results.verdict == Verdict::NotAssessed
    );
}

#[test]
fn degenerate_layers_give_an_error_or_no_assessment() {
    let mut monitor = Monitor::params().build().unwrap();
    let error = monitor.push_layer(0, Array2::<u8>::zeros((0, 0)).view()).unwrap_err();
    assert_eq!(error.kind(), meltwatch_core::ErrorKind::ShapeMismatch);
    for (number, layer) in
        (1..).zip([Array2::ones((1, 1)), Array2::zeros((1, 90)), Array2::from_elem((90, 90), f32::NAN)])
    {
        assert_eq!(monitor.push_layer(number, layer.view()).unwrap().verdict, Verdict::NotAssessed);
    }
}
