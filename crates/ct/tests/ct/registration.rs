use meltwatch_ct::{Correlation, CorrelationParams, PoseSource};
use meltwatch_registration::Landmark;
use meltwatch_sim::ct::{Pose, Specimen, SpecimenParams, SpecimenShape};
use ndarray::Array3;

pub fn build_params<'a>() -> CorrelationParams<'a> {
    Correlation::params().pixel_size(0.125).layer_height(0.06)
}

pub fn run(params: CorrelationParams, specimen: &Specimen) -> Correlation {
    params.run(&specimen.scan(), &specimen.layers(), specimen.masks().view()).unwrap()
}

/// The mean error of `ct_to_ot` at the pores, in micrometres.
pub fn measure_error(specimen: &Specimen, correlation: &Correlation) -> f64 {
    let matrix = correlation.ct_to_ot.unwrap_or_else(|| panic!("{:?}", correlation.registration));
    1000.0 * specimen.error_at_pores(&matrix).unwrap()
}

/// Registers a specimen, and checks the stated uncertainty and the match rate.
fn register(params: SpecimenParams) -> (f64, Correlation) {
    let specimen = params.build().unwrap();
    let correlation = run(build_params(), &specimen);
    let (error, registration) = (measure_error(&specimen, &correlation), &correlation.registration);
    let uncertainty = 1000.0 * registration.uncertainty_mm.unwrap();
    let rate_error = (correlation.pores_with_anomaly.unwrap().by_count.unwrap()
        - specimen.matched_fraction().unwrap())
    .abs();
    let depths: Vec<_> =
        registration.machined_surfaces.iter().map(|face| format!("{:.3}", face.depth_mm)).collect();
    println!(
        "error {error:.1} um, uncertainty {uncertainty:.0} um, warp {:.3?} mm, machined {depths:?}",
        registration.warp_mm
    );
    assert_eq!(correlation.scan.pores_open, 0);
    assert!(error <= uncertainty && rate_error <= 0.04, "{rate_error}");
    (error, correlation)
}

#[test]
fn thirty_parts_in_random_poses_register_within_ten_microns() {
    for (seed, shape) in (4100..4130).zip(SpecimenShape::ASYMMETRIC.into_iter().cycle()) {
        let (error, correlation) = register(
            Specimen::params().shape(shape).matched_fraction([0.5, 0.8][seed as usize % 2]).seed(seed),
        );
        assert!(error <= 10.0 && correlation.registration.machined_surfaces.is_empty(), "{shape:?} {seed}");
    }
}

#[test]
fn sawn_part_registers_and_reports_an_assumed_z_scale() {
    for (seed, shape) in (4200..4205).zip(SpecimenShape::ASYMMETRIC) {
        let (error, Correlation { registration, .. }) =
            register(Specimen::params().shape(shape).sawn(0.6).seed(seed));
        // Without the foot, the shrinkage along z may be 1% off, over the 4.2 mm from the top to the middle.
        assert!(
            error <= 42.0 && registration.z_scale_assumed == (shape == SpecimenShape::Angle),
            "{shape:?}"
        );
        assert!((registration.foot_missing_mm.unwrap() - 0.6).abs() < 0.1);
    }
}

#[test]
fn machined_face_is_reported_and_is_not_taken_for_shrinkage() {
    for (seed, (depth, fixture)) in (4300..).zip([(0.15, 0.0), (0.4, 0.25), (0.7, 0.6), (1.0, 0.5)]) {
        let params = Specimen::params().size(10.0, 7.2).voxel_size(0.06).sawn(0.3).warp(0.15).seed(seed);
        let (error, Correlation { registration, scan, .. }) =
            register(params.machined_side(depth).fixture(fixture));
        assert!(
            error <= 25.0 && registration.scale.iter().all(|scale| (0.985..1.005).contains(scale)),
            "{registration:?}"
        );
        let is_side = |face: &&meltwatch_ct::MachinedFace| face.normal.unwrap()[2].abs() < 0.1;
        let sides: Vec<_> = registration.machined_surfaces.iter().filter(is_side).collect();
        assert!(sides.len() == 1 && (sides[0].depth_mm - depth).abs() < 0.04, "{sides:?}");
        assert!((0.03..0.12).contains(&registration.warp_mm.unwrap()));
        // The smallest pores are 2.5 voxels wide.
        assert!(
            (58..=60).contains(&scan.pores) && (scan.fixture_volume_mm3 > 0.0) == (fixture > 0.0),
            "{scan:?}"
        );
    }
}

fn select_landmarks(
    specimen: &Specimen,
) -> Vec<Landmark<meltwatch_registration::Ct, meltwatch_registration::Ot>> {
    specimen.pores()[..6].iter().map(|pore| Landmark::new(pore.ct, pore.ot)).collect()
}

#[test]
fn landmarks_constrain_the_scale_that_no_face_does() {
    let pose = Pose { scale: [1.0, 1.0, 0.988], ..Pose::UPRIGHT };
    let specimen = Specimen::params().shape(SpecimenShape::Angle).sawn(0.6).pose(pose).build().unwrap();
    let [alone, constrained] = [build_params(), build_params().landmarks(&select_landmarks(&specimen))]
        .map(|params| measure_error(&specimen, &run(params, &specimen)));
    assert!(alone > 35.0 && constrained < 15.0, "{alone} {constrained}");
}

#[test]
fn block_with_one_machined_side_is_ambiguous_until_landmarks_are_given() {
    let specimen = Specimen::params()
        .shape(SpecimenShape::Block)
        .machined_side(0.4)
        .matched_fraction(0.0)
        .build()
        .unwrap();
    assert_eq!(run(build_params(), &specimen).ct_to_ot, None);
    let correlation = run(build_params().landmarks(&select_landmarks(&specimen)), &specimen);
    assert!(measure_error(&specimen, &correlation) < 15.0);
}

#[test]
fn cylinder_is_registered_by_landmarks_or_defects_and_never_by_its_outline() {
    for seed in 0..2 {
        let params = Specimen::params().shape(SpecimenShape::Cylinder).seed(seed);
        let (error, correlation) = register(params.clone());
        assert!(error < 25.0 && correlation.registration.source == Some(PoseSource::Defects));

        let specimen = params.matched_fraction(0.0).false_anomalies(60).build().unwrap();
        assert_eq!(run(build_params(), &specimen).ct_to_ot, None);
        let mut landmarks = select_landmarks(&specimen);
        landmarks[2].to.mm[0] += 2.0;
        assert!(measure_error(&specimen, &run(build_params().landmarks(&landmarks), &specimen)) <= 10.0);
    }
}

#[test]
fn wrong_part_voxel_size_or_handedness_gives_no_transform() {
    let params = Specimen::params().size(6.0, 6.0).pores(10).false_anomalies(0);
    let [specimen, other] =
        [params.clone(), params.shape(SpecimenShape::Wedge)].map(|params| params.build().unwrap());
    let correlate = |params: CorrelationParams, scan: &dyn meltwatch_core::Frames| {
        params.run(scan, &specimen.layers(), specimen.masks().view()).unwrap()
    };
    assert_eq!(correlate(build_params(), &other.scan()).ct_to_ot, None);
    let with_voxel = |size| {
        build_params().pores(meltwatch_ct::Pores::params().spacing(meltwatch_core::Spacing::cube(size)))
    };
    assert_eq!(correlate(with_voxel(0.045), &specimen.scan()).ct_to_ot, None);

    let scan = crate::segmentation::read_volume(&specimen.scan());
    let mirrored: Array3<f32> = scan.slice(ndarray::s![..;-1, .., ..]).to_owned();
    assert!(correlate(with_voxel(0.05), &mirrored).registration.reason.unwrap().contains("mirror"));
    assert_eq!(correlate(with_voxel(0.05).left_handed(true), &mirrored).pores_matched, Some(8));
}

#[test]
fn result_is_independent_of_the_thread_count() {
    let specimen = Specimen::params().size(5.0, 4.8).pores(10).false_anomalies(2).build().unwrap();
    let [one, two, seven] = [1, 2, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        serde_json::to_string(&pool.install(|| run(build_params(), &specimen))).unwrap()
    });
    assert!(one == two && one == seven);
}
