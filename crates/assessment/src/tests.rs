use super::*;
use meltwatch_core::{Coverage, ErrorKind, PartVerdict, PlateFrame, UnassessedReason, Verdict};
use meltwatch_geometry::{Geometry, Role};
use rand::{Rng, SeedableRng};

const THICKNESS: f64 = 0.06;

/// Three cubes of 10 mm, 20 mm apart along x.
fn build_geometry() -> Geometry {
    let square = |x: f64| vec![vec![[x, 0.0], [x + 10.0, 0.0], [x + 10.0, 10.0], [x, 10.0]]];
    let parts = [("a", 0.0), ("b", 20.0), ("c", 40.0)].into_iter();
    parts
        .fold(Geometry::builder(), |builder, (name, x)| {
            builder.prism(name, Role::Part, square(x), [0.0, 10.0])
        })
        .build()
        .unwrap()
}

fn create_result(sensor: Sensor, part_names: &[&str], detections: Vec<Detection>) -> SensorResult {
    let mut coverage = Coverage::default();
    coverage.add_assessed(100);
    let frame = PlateFrame::BuildFiles { fingerprint: build_geometry().fingerprint() };
    let (lateral_mm, vertical_mm) = [(0.3, 0.03), (0.125, 0.03), (0.06, 0.06)][sensor as usize];
    SensorResult {
        resolution: Some(Tolerance { lateral_mm, vertical_mm }),
        part_verdicts: part_names.iter().map(|&name| PartVerdict::new(name, 0, coverage)).collect(),
        detections,
        ..SensorResult::new(sensor, frame, coverage)
    }
}

fn create_detection(
    id: u64,
    kind: DetectionKind,
    [x, y]: [f64; 2],
    [first, last]: [u64; 2],
    size: f64,
) -> Detection {
    let z = (first + last - 1) as f64 / 2.0 * THICKNESS;
    Detection {
        extent_mm: [size, size, (last - first + 1) as f64 * THICKNESS],
        size_mm: Some(size),
        layers: Some([first, last]),
        ..Detection::new(id, kind, [x, y, z].map(Some))
    }
}

fn create_event(id: u64, position: [f64; 2], layer: u64) -> Detection {
    create_detection(id, DetectionKind::HotSpot, position, [layer; 2], 1.0)
}

fn create_indication(id: u64, position: [f64; 2], layers: [u64; 2]) -> Detection {
    create_detection(id, DetectionKind::Indication, position, layers, 1.0)
}

fn create_pore(id: u64, position: [f64; 2], layer: u64, size: f64) -> Detection {
    create_detection(id, DetectionKind::Pore { surface_distance_mm: Some(0.5) }, position, [layer; 2], size)
}

fn create_params() -> AssessmentParams {
    Assessment::params().geometry(build_geometry())
}

fn list_findings(assessment: &Assessment) -> Vec<(String, Vec<u64>)> {
    let describe = |finding: &Finding| {
        (finding.sensor_names(), finding.sources.iter().map(|source| source.id).collect())
    };
    assessment.findings.iter().map(describe).collect()
}

fn list_verdicts(assessment: &Assessment) -> Vec<Verdict> {
    assessment.parts.iter().map(|part| part.verdict).collect()
}

#[test]
fn neighbouring_flaws_stay_separate_three_sensor_findings() {
    let (left, right) = ([4.0, 5.0], [5.0, 5.0]);
    let events = vec![create_event(1, [4.1, 5.0], 70), create_event(2, left, 71), create_event(3, right, 71)];
    let indications = vec![create_indication(11, left, [70, 72]), create_indication(12, right, [70, 72])];
    let pores = vec![
        create_pore(21, [4.3, 5.0], 71, 0.4),
        create_pore(22, [4.7, 5.0], 71, 0.4),
        create_pore(23, left, 90, 3.0),
    ];
    let results = [
        create_result(Sensor::Ct, &["a"], pores),
        create_result(Sensor::Video, &["a", "b"], events),
        create_result(Sensor::Layers, &["a", "b"], indications),
    ];
    let assessment = create_params().run(&results).unwrap();
    let all = || "video+layers+ct".to_string();
    assert_eq!(
        list_findings(&assessment),
        [(all(), vec![1, 2, 11, 21]), (all(), vec![3, 12, 22]), ("ct".into(), vec![23])]
    );
    let first = &assessment.findings[0];
    assert_eq!(
        (first.part_name(), first.layers, first.position_mm[0]),
        (Some("a"), Some([70, 72]), Some(4.0))
    );
    assert_eq!(list_verdicts(&assessment), [Verdict::Anomalous, Verdict::Normal, Verdict::NotAssessed]);
    assert_eq!(assessment.parts[0].reason, "2 hot-spots; 2 indications; 3 pores");
}

#[test]
fn hot_spot_merges_over_consecutive_layers_and_videos_only() {
    let videos = [[(1, 10), (2, 11)], [(3, 12), (4, 14)]].map(|events| {
        create_result(
            Sensor::Video,
            &["a"],
            events.map(|(id, layer)| create_event(id, [5.0, 5.0], layer)).into(),
        )
    });
    let assessment = create_params().run(&videos).unwrap();
    assert_eq!(list_findings(&assessment), [("video".into(), vec![1, 2, 3]), ("video".into(), vec![4])]);
}

#[test]
fn pore_in_two_scans_is_one_finding_and_touching_pores_in_one_are_two() {
    let first = create_result(
        Sensor::Ct,
        &["a"],
        vec![create_pore(1, [5.0, 5.0], 50, 0.3), create_pore(2, [5.3, 5.0], 50, 0.2)],
    );
    let second = create_result(Sensor::Ct, &["a"], vec![create_pore(3, [5.02, 5.0], 50, 0.3)]);
    let assessment = create_params().run(&[first, second]).unwrap();
    assert_eq!(list_findings(&assessment), [("ct".into(), vec![1, 3]), ("ct".into(), vec![2])]);
}

#[test]
fn gap_in_one_sensor_makes_the_part_not_assessed() {
    let mut video = create_result(Sensor::Video, &["a", "b"], vec![]);
    video.part_verdicts[1].coverage.add_unassessed(UnassessedReason::Obscured, 300);
    let assessment =
        create_params().run(&[video, create_result(Sensor::Layers, &["a", "b", "c"], vec![])]).unwrap();
    assert_eq!(list_verdicts(&assessment), [Verdict::Normal, Verdict::NotAssessed, Verdict::Normal]);
    assert_eq!(assessment.parts[1].reason, "video assessed 25% (obscured)");
    assert_eq!(assessment.verdict, Verdict::NotAssessed);
}

#[test]
fn each_limit_accepts_its_own_value_and_rejects_a_stricter_one() {
    let mut scan = create_result(Sensor::Ct, &["a"], vec![create_pore(1, [2.0, 2.0], 50, 0.4)]);
    scan.measurements.insert("a".into(), PartMeasurement { porosity: Some(0.002), ..Default::default() });
    let events =
        vec![create_event(1, [8.0, 8.0], 5), create_event(2, [8.0, 8.0], 6), create_event(3, [8.0, 2.0], 6)];
    let layers = create_result(Sensor::Layers, &["a"], vec![create_indication(1, [5.0, 5.0], [10, 12])]);
    let results = [scan, layers, create_result(Sensor::Video, &["a"], events)];
    let all = PartLimits {
        max_pore_extent_mm: Some(0.4),
        min_pore_surface_distance_mm: Some(0.5),
        max_porosity_percent: Some(0.2),
        max_indication_size_mm: Some(1.0),
        max_indication_depth_mm: Some(0.18),
        max_hot_spot_count: Some(2),
    };
    let run = |all, part| {
        create_params().limits(Limits { all, parts: [("a".into(), part)].into() }).run(&results).unwrap()
    };
    let none = PartLimits::default();
    // The other parts have limits, and no result to check them against.
    assert_eq!(list_verdicts(&run(all, none)), [Verdict::Normal, Verdict::NotAssessed, Verdict::NotAssessed]);
    for (part, expected) in [
        (PartLimits { max_pore_extent_mm: Some(0.39), ..none }, "0.4 violates max_pore_extent_mm = 0.39"),
        (
            PartLimits { min_pore_surface_distance_mm: Some(0.6), ..none },
            "0.5 violates min_pore_surface_distance_mm = 0.6",
        ),
        (PartLimits { max_porosity_percent: Some(0.1), ..none }, "0.2 violates max_porosity_percent = 0.1"),
        (PartLimits { max_indication_size_mm: Some(0.9), ..none }, "1 violates max_indication_size_mm = 0.9"),
        (
            PartLimits { max_indication_depth_mm: Some(0.17), ..none },
            "0.18 violates max_indication_depth_mm = 0.17",
        ),
        (PartLimits { max_hot_spot_count: Some(1), ..none }, "2 violates max_hot_spot_count = 1"),
    ] {
        let part = &run(all, part).parts[0];
        assert_eq!((part.verdict, part.reason.as_str()), (Verdict::Anomalous, expected));
    }
    assert_eq!(run(PartLimits { max_hot_spot_count: None, ..all }, none).parts[0].reason, "2 hot-spots");
}

#[test]
fn invalid_limits_are_refused() {
    let results = [create_result(Sensor::Layers, &["a"], vec![])];
    let get_kind = |limits| create_params().limits(limits).run(&results).unwrap_err().kind();
    let not_a_number = PartLimits { max_pore_extent_mm: Some(f64::NAN), ..Default::default() };
    assert_eq!(get_kind(Limits { all: not_a_number, ..Default::default() }), ErrorKind::InvalidParameter);
    assert_eq!(
        get_kind(Limits { parts: [("d".into(), Default::default())].into(), ..Default::default() }),
        ErrorKind::InvalidInput
    );
}

#[test]
fn results_of_other_frames_or_builds_are_refused() {
    let layers = SensorResult {
        layers_fingerprint: Some("1".into()),
        ..create_result(Sensor::Layers, &["a"], vec![])
    };
    let scan = create_result(Sensor::Ct, &["a"], vec![]);
    let run = |other| Assessment::params().run(&[layers.clone(), other]);
    assert!(run(SensorResult { plate_frame: PlateFrame::Calibration, ..scan.clone() }).is_ok());
    let unlocated = Detection::new(1, DetectionKind::HotSpot, [Some(1.0), Some(1.0), None]);
    for (other, cause) in [
        (SensorResult { plate_frame: PlateFrame::LayerImage, ..scan.clone() }, "different frames"),
        (SensorResult { plate_frame: PlateFrame::Unknown, ..scan.clone() }, "not in a plate frame"),
        (
            SensorResult { plate_frame: PlateFrame::BuildFiles { fingerprint: "0".into() }, ..scan.clone() },
            "build files differ",
        ),
        (SensorResult { layers_fingerprint: Some("2".into()), ..scan.clone() }, "layer images differ"),
        (create_result(Sensor::Video, &[], vec![unlocated]), "no plate position"),
    ] {
        let error = run(other).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn finding_outside_every_part_makes_the_build_anomalous() {
    let video = create_result(Sensor::Video, &["a", "b", "c"], vec![create_event(1, [15.0, 5.0], 5)]);
    let assessment = create_params().run(&[video]).unwrap();
    assert_eq!(
        (assessment.verdict, list_verdicts(&assessment)),
        (Verdict::Anomalous, vec![Verdict::Normal; 3])
    );
}

#[test]
fn pore_in_an_unknown_part_keeps_every_part_from_being_normal() {
    let scan = create_result(Sensor::Ct, &[], vec![create_pore(1, [5.0, 5.0], 50, 0.3)]);
    let assessment =
        Assessment::params().run(&[scan, create_result(Sensor::Layers, &["a", "b"], vec![])]).unwrap();
    assert_eq!(
        (assessment.verdict, list_verdicts(&assessment)),
        (Verdict::Anomalous, vec![Verdict::NotAssessed; 2])
    );
}

#[test]
fn chance_agreement_predicts_the_matches_of_independent_detections() {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(3);
    let mut draw =
        |margin: f64| ([0; 2].map(|_| random.gen_range(margin..10.0 - margin)), random.gen_range(3..164));
    let indications = (0..200)
        .map(|id| (id, draw(0.5)))
        .map(|(id, (at, layer))| create_indication(id, at, [layer - 1, layer + 1]))
        .collect();
    let pores = (0..10_000)
        .map(|id| (id, draw(0.0)))
        .map(|(id, (at, layer))| create_pore(id, at, layer, 0.1))
        .collect();
    let results =
        [create_result(Sensor::Layers, &["a"], indications), create_result(Sensor::Ct, &["a"], pores)];
    let agreement = create_params().run(&results).unwrap().agreement[0];
    let ratio = agreement.matched_count as f64 / agreement.expected_by_chance.unwrap();
    assert!(agreement.matched_count > 1000 && (0.85..1.15).contains(&ratio), "{agreement:?}");
}
