use crate::registration::{build_params, measure_error, run};
use meltwatch_core::{Calibration, ErrorKind, PlateFrame, UnassessedReason, Verdict};
use meltwatch_ct::{Correlation, CorrelationVolumes, MonitoredBuild, Pores};
use meltwatch_geometry::{Geometry, Role};
use meltwatch_layers::monitor::Monitor;
use meltwatch_sim::ct::{Specimen, SpecimenParams};
use ndarray::{Axis, concatenate, s};

fn build_small_params() -> SpecimenParams {
    Specimen::params().size(6.0, 6.0).pores(30).false_anomalies(5)
}

#[test]
fn part_is_selected_on_a_plate_of_several() {
    let [specimen, other] = [1, 2].map(|seed| build_small_params().seed(seed).build().unwrap());
    let layers = concatenate![Axis(2), specimen.layers().mapv(|value| value / 3), other.layers()];
    let masks = concatenate![Axis(2), specimen.masks(), other.masks()];
    let error = build_params().run(&specimen.scan(), &layers, masks.view()).unwrap_err();
    assert_eq!((error.kind(), error.parameter()), (ErrorKind::AmbiguousInput, Some("part")));

    let pixel = [0, 1].map(|axis| (specimen.pores()[0].ot[axis] / 0.125) as usize);
    let correlation = build_params().part(pixel).run(&specimen.scan(), &layers, masks.view()).unwrap();
    assert!(measure_error(&specimen, &correlation) < 10.0);
    let anomalies = correlation.anomalies_with_pore.unwrap();
    assert_eq!((correlation.pores_matched, anomalies.total, anomalies.not_assessed), (Some(24), 29, 29));
    let restored: Correlation = serde_json::from_str(&serde_json::to_string(&correlation).unwrap()).unwrap();
    assert_eq!((restored.correlated_pores, restored.scan), (correlation.correlated_pores, correlation.scan));
}

#[test]
fn monitor_results_keep_their_ids_and_part() {
    // Large pores, whose hot spots the monitor detects without a model.
    let specimen = Specimen::params().pores(10).pore_diameters(0.8, 1.0).false_anomalies(0).build().unwrap();
    let (layers, mut monitor) =
        (specimen.layers(), Monitor::params().pixel_size(0.125).layer_height(0.06).build().unwrap());
    for (number, layer) in (1..).zip(layers.outer_iter()) {
        monitor.push_layer(number, layer).unwrap();
    }
    let results = monitor.results();
    let correlation = Correlation::params().run(&specimen.scan(), &layers, &results).unwrap();
    assert!(measure_error(&specimen, &correlation) < 15.0);
    assert!(correlation.pores_matched > Some(0), "{:?}", results.indications);
    assert_eq!(correlation.part_name.as_ref(), Some(&results.part_verdicts[0].part_name));
    for pore in correlation.correlated_pores.iter().filter(|pore| pore.matched == Some(true)) {
        let indication =
            results.indications.iter().find(|indication| Some(indication.id) == pore.indication_id).unwrap();
        let offsets = [
            (indication.plate_x_mm, pore.plate_x_mm),
            (indication.plate_y_mm, pore.plate_y_mm),
            (indication.plate_z_mm, pore.plate_z_mm),
        ];
        assert!(
            offsets.iter().all(|(a, b)| (a.unwrap() - b.unwrap()).abs() < 0.7),
            "{indication:?} {pore:?}"
        );
    }
}

#[test]
fn pores_in_dark_layers_are_counted_apart() {
    let specimen = build_small_params().build().unwrap();
    let (mut layers, mut masks) = (specimen.layers(), specimen.masks());
    layers.slice_mut(s![20..40, .., ..]).mapv_inplace(|value| value / 30);
    masks.slice_mut(s![20..40, .., ..]).fill(0);
    let correlation = build_params().run(&specimen.scan(), &layers, masks.view()).unwrap();
    let dark_count =
        specimen.pores().iter().filter(|pore| (19.5..39.5).contains(&(pore.ot[2] / 0.06))).count();
    assert!(dark_count > 0 && correlation.pores_with_anomaly.unwrap().not_assessed == dark_count);
    let gaps: Vec<_> =
        correlation.layer_gaps.iter().map(|gap| (gap.reason, gap.first_layer, gap.last_layer)).collect();
    assert_eq!(gaps, [(UnassessedReason::Dark, 20, 39)]);
    assert!(
        correlation
            .volumes
            .unwrap()
            .compute_pore_mask(30)
            .unwrap()
            .iter()
            .all(|&label| label == CorrelationVolumes::UNLABELLED)
    );
}

#[test]
fn layer_heights_set_the_plate_origin_but_not_that_of_ct_to_ot() {
    let specimen = build_small_params().build().unwrap();
    let mut build = MonitoredBuild::from(specimen.masks().view());
    build.layers.iter_mut().for_each(|layer| layer.number += 101);
    let correlation = build_params().run(&specimen.scan(), &specimen.layers(), build).unwrap();
    assert!(measure_error(&specimen, &correlation) < 10.0);
    let offset = correlation.ct_to_plate.unwrap()[2][3] - correlation.ct_to_ot.unwrap()[2][3];
    assert!((offset - 6.03).abs() < 1e-9 && correlation.plate_frame == PlateFrame::LayerImage);
}

#[test]
fn sound_part_is_normal_only_if_the_scan_covers_it() {
    let specimen = build_small_params().pores(0).build().unwrap();
    assert_eq!(run(build_params(), &specimen).verdict, Verdict::Normal);
    let side = meltwatch_core::Frames::info(&specimen.scan()).len;
    let cropped = build_params().pores(Pores::params().roi([0..side, 0..side, side / 3..side]));
    assert_eq!(run(cropped, &specimen).verdict, Verdict::NotAssessed);
}

#[test]
fn pore_masks_label_pores_and_scanned_material_only() {
    let specimen = build_small_params().sawn(0.6).build().unwrap();
    let (volumes, layers) = (run(build_params(), &specimen).volumes.unwrap(), specimen.layers());
    let masks: Vec<_> = (0..100).map(|index| volumes.compute_pore_mask(index).unwrap()).collect();
    for pore in specimen.pores() {
        let [x, y, z] =
            [pore.ot[0] / 0.125, pore.ot[1] / 0.125, pore.ot[2] / 0.06].map(|index| index.round() as usize);
        assert_eq!(masks[z][(y, x)], 1);
    }
    assert!(masks[..9].iter().flatten().all(|&label| label == CorrelationVolumes::UNLABELLED));
    let pixels = || masks[15..].iter().flatten().zip(layers.slice(s![15.., .., ..]));
    assert!(pixels().all(|(&label, &value)| label == CorrelationVolumes::UNLABELLED || value > 5000));
    let exposed = pixels().filter(|(_, value)| **value > 14_000);
    assert!(exposed.clone().filter(|(label, _)| **label == 0).count() * 10 > exposed.count() * 9);
}

#[test]
fn nominal_geometry_gives_the_plate_frame_and_excludes_a_sealed_cavity() {
    // An L of two boxes with a sealed cubic cavity, about the body's centre.
    let distance = |point: [f64; 3], [min, max]: [[f64; 3]; 2]| {
        (0..3).map(|axis| (min[axis] - point[axis]).max(point[axis] - max[axis])).fold(f64::MIN, f64::max)
    };
    let [tall, low, cavity] = [
        [[-2.5, -2.0, -3.0], [0.0, 2.0, 3.0]],
        [[-1.0, -2.0, -3.0], [2.5, 0.0, 0.0]],
        [[-1.75, -0.5, 0.6], [-0.75, 0.5, 1.8]],
    ];
    let body = move |point| distance(point, tall).min(distance(point, low)).max(-distance(point, cavity));
    let specimen = Specimen::params()
        .size(7.0, 6.0)
        .body(body)
        .pores(9)
        .false_anomalies(0)
        .pore([1.5, -1.0, -1.5], 0.3, 1.0)
        .build()
        .unwrap();
    let centre = [specimen.pores()[0].ot[0] - 1.5, specimen.pores()[0].ot[1] + 1.0];

    // The plate has the body's centre at (50, 60), and its y axis against the image's.
    let camera = Calibration::from_homography([
        [0.125, 0.0, 50.0 - centre[0]],
        [0.0, -0.125, 60.0 + centre[1]],
        [0.0, 0.0, 1.0],
    ])
    .unwrap();
    let contour =
        |points: &[[f64; 2]]| points.iter().rev().map(|[x, y]| [50.0 + x, 60.0 - y]).collect::<Vec<_>>();
    let rectangle = [[-2.5, -2.0], [0.0, -2.0], [0.0, 2.0], [-2.5, 2.0]];
    let l_shape = [[-2.5, -2.0], [2.5, -2.0], [2.5, 0.0], [0.0, 0.0], [0.0, 2.0], [-2.5, 2.0]];
    let hole = [[-1.75, -0.5], [-1.75, 0.5], [-0.75, 0.5], [-0.75, -0.5]];
    let slices = (1..=100).map(|number| {
        let mut contours = vec![if number <= 50 { contour(&l_shape) } else { contour(&rectangle) }];
        contours.extend((61..=80).contains(&number).then(|| contour(&hole)));
        meltwatch_geometry::Slice {
            top: 0.06 * f64::from(number),
            shape: meltwatch_geometry::Outline { contours, lines: Vec::new() },
        }
    });
    let geometry = Geometry::builder().prism(
        "other",
        Role::Part,
        vec![vec![[0.0, 0.0], [5.0, 0.0], [0.0, 5.0]]],
        [0.0, 6.0],
    );
    let geometry = geometry.slices("bracket", Role::Part, slices.collect()).build().unwrap();
    let params = build_params().geometry(geometry).calibration(camera);
    let error = params
        .clone()
        .part("brace")
        .run(&specimen.scan(), &specimen.layers(), specimen.masks().view())
        .unwrap_err();
    assert_eq!(error.parameter(), Some("part"));

    let correlation = run(params.part("bracket"), &specimen);
    assert!(measure_error(&specimen, &correlation) < 10.0);
    assert_eq!(
        (
            correlation.scan.pores,
            correlation.scan.designed_cavities,
            run(build_params(), &specimen).scan.pores
        ),
        (10, 1, 11)
    );
    assert_eq!(
        (correlation.part_verdicts[0].part_name.as_str(), correlation.part_verdicts[0].finding_count),
        ("bracket", 10)
    );
    let is_planted = |pore: &meltwatch_ct::CorrelatedPore| {
        [pore.plate_x_mm, pore.plate_y_mm, pore.plate_z_mm]
            .into_iter()
            .zip([51.5, 61.0, 1.5])
            .all(|(actual, expected)| (actual.unwrap() - expected).abs() < 0.02)
    };
    assert!(correlation.correlated_pores.iter().any(is_planted));
}
