use meltwatch_core::{ErrorKind, Frames, FramesInfo, Image, Result, Spacing, UnassessedReason, Verdict};
use meltwatch_ct::{Pores, PoresParams, ScanStatistics};
use meltwatch_registration::{Ct, Point};
use meltwatch_sim::ct::Specimen;
use ndarray::{Array3, Axis, s};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use std::f64::consts::PI;

pub fn read_volume(scan: &dyn Frames) -> Array3<f32> {
    let slices: Vec<_> =
        (0..scan.info().len).map(|index| scan.read(index).unwrap().to_f32().into_owned()).collect();
    ndarray::stack(Axis(0), &slices.iter().map(|slice| slice.view()).collect::<Vec<_>>()).unwrap()
}

/// A cube of `side` voxels with air at 40 and material at 200. `density` takes (x, y, z) from its centre.
fn render(side: usize, density: impl Fn([f64; 3]) -> f64) -> Array3<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    Array3::from_shape_fn((side, side, side), |(z, y, x)| {
        let noise: f32 = (0..3).map(|_| random.gen_range(-4.0..4.0)).sum();
        40.0 + 160.0 * density([x, y, z].map(|index| index as f64 - 0.5 * (side - 1) as f64)) as f32 + noise
    })
}

fn build_params(voxel_size: f64) -> PoresParams {
    Pores::params().spacing(Spacing::cube(voxel_size))
}

fn measure(scan: &Array3<f32>) -> ScanStatistics {
    build_params(0.01).find(scan).unwrap().statistics()
}

fn is_in_box(point: [f64; 3], half_side: f64) -> bool {
    point.iter().all(|coordinate| coordinate.abs() < half_side)
}

/// A box of 40 voxels with a cubic pore of 4 voxels.
fn box_with_pore(point: [f64; 3]) -> f64 {
    f64::from(is_in_box(point, 20.0) && !is_in_box(point, 2.0))
}

fn is_close(actual: Option<f64>, expected: f64, tolerance: f64) -> bool {
    actual.is_some_and(|actual| (actual / expected - 1.0).abs() < tolerance)
}

#[test]
fn partial_voxels_give_the_volume_of_small_pores() {
    let specimen = Specimen::params()
        .size(6.0, 6.0)
        .pores(40)
        .pore_diameters(0.14, 0.2)
        .false_anomalies(0)
        .build()
        .unwrap();
    let expected: f64 = specimen.pores().iter().map(|pore| PI / 6.0 * pore.diameter.powi(3)).sum();
    let automatic = Pores::params().find(&specimen.scan()).unwrap();
    let whole = Pores::params().threshold(automatic.threshold().unwrap()).find(&specimen.scan()).unwrap();
    assert!(
        is_close(Some(automatic.statistics().pore_volume_mm3), expected, 0.05),
        "{:?}",
        automatic.statistics()
    );
    assert!(whole.statistics().pore_volume_mm3 < 0.85 * expected);
    assert!(whole.iter().all(|pore| (pore.volume / 0.05f64.powi(3) - pore.voxels as f64).abs() < 1e-6));

    // A sphere of radius 2 voxels, supersampled and then blurred.
    let sharp = |[x, y, z]: [f64; 3]| (x - 0.3).hypot(y).hypot(z + 0.2) < 2.0;
    let scan = render(24, |point| {
        let offsets = (0..1000).map(|index| {
            [index % 10, index / 10 % 10, index / 100].map(|step| (f64::from(step) - 4.5) * 0.25)
        });
        let void_count = if is_in_box(point, 5.0) {
            offsets.filter(|offset| sharp([0, 1, 2].map(|axis| point[axis] + offset[axis]))).count()
        } else {
            0
        };
        f64::from(is_in_box(point, 9.0)) - void_count as f64 / 1000.0
    });
    let pores = build_params(1.0).find(&scan).unwrap();
    let (pore, expected) = (&pores.as_slice()[0], 4.0 / 3.0 * PI * 8.0);
    assert!(is_close(Some(pore.volume), expected, 0.1) && (pore.voxels as f64) < 0.8 * expected, "{pore:?}");
}

#[test]
fn padding_of_any_grey_and_a_bright_rim_are_not_material() {
    let is_outside = |[x, y, _]: [f64; 3]| x.hypot(y) > 39.5;
    for padding in [0.0, 110.0, 255.0] {
        let mut scan = render(80, box_with_pore);
        scan.indexed_iter_mut()
            .filter(|((_, y, x), _)| is_outside([*x as f64 - 39.5, *y as f64 - 39.5, 0.0]))
            .for_each(|(_, value)| *value = padding);
        assert!(is_close(measure(&scan).porosity, 0.001, 0.05), "{padding}");
    }
    let corners = render(80, |point| box_with_pore(point) + 0.8 * f64::from(is_outside(point)));
    let ring = render(80, |point| {
        box_with_pore(point) + 0.7 * f64::from((37.5..40.0).contains(&point[0].hypot(point[1])))
    });
    for scan in [corners, ring].map(|scan| measure(&scan)) {
        assert!(scan.pores == 1 && is_close(scan.porosity, 0.001, 0.05), "{scan:?}");
    }
}

#[test]
fn fixture_is_excluded_and_the_part_can_be_selected() {
    let with_fixture = |density: f64, half_width: f64| {
        render(80, move |point @ [x, y, z]| {
            box_with_pore(point)
                + density * f64::from((-36.0..-20.0).contains(&z) && x.abs().max(y.abs()) < half_width)
        })
    };
    for density in [0.25, 0.5, 0.6] {
        let scan = measure(&with_fixture(density, 25.0));
        assert!(
            scan.pores == 1
                && is_close(Some(scan.part_volume_mm3), 0.064, 0.02)
                && is_close(Some(scan.fixture_volume_mm3), 0.04, 0.05),
            "{scan:?}"
        );
    }
    let clamped = with_fixture(1.8, 15.0);
    let error = build_params(0.01).find(&clamped).unwrap_err();
    assert_eq!((error.kind(), error.parameter()), (ErrorKind::AmbiguousInput, Some("material_level")));
    let scan = build_params(0.01).material_level(210.0).find(&clamped).unwrap().statistics();
    assert!(scan.pores == 1 && is_close(Some(scan.part_volume_mm3), 0.064, 0.05), "{scan:?}");
}

#[test]
fn enclosed_powder_is_a_pore_and_no_fixture() {
    let scan =
        measure(&render(
            80,
            |point| if is_in_box(point, 12.0) { 0.6 } else { f64::from(is_in_box(point, 30.0)) },
        ));
    assert!(
        scan.pores == 1 && is_close(scan.porosity, 0.064, 0.05) && scan.fixture_volume_mm3 < 1e-4,
        "{scan:?}"
    );
}

/// Random blocks of `side` voxels, of which `fraction` are solid.
fn is_random_solid(point: [f64; 3], side: f64, fraction: f64) -> bool {
    let [x, y, z] = point.map(|coordinate| ((coordinate + 100.0) / side) as u64);
    Xoshiro256PlusPlus::seed_from_u64(x + (y << 16) + (z << 32)).gen_bool(fraction)
}

#[test]
fn dense_porosity_is_not_noise() {
    let scan = measure(&render(80, |point| {
        f64::from(is_in_box(point, 38.0) && (!is_in_box(point, 34.0) || is_random_solid(point, 2.0, 0.5)))
    }));
    assert!(
        scan.gaps.is_empty() && is_close(scan.porosity, 0.5 * (34.0f64 / 38.0).powi(3), 0.03),
        "{scan:?}"
    );
}

#[test]
fn open_network_counts_as_open_porosity() {
    for half_side in [36.0, 50.0] {
        let scan = measure(&render(80, |point| {
            f64::from(is_in_box(point, half_side) && is_random_solid(point, 2.0, 0.3))
        }));
        assert!(is_close(scan.open_porosity, 0.7, 0.05) && scan.porosity < Some(0.01), "{scan:?}");
    }
}

#[test]
fn channel_and_engraving_are_designed_but_a_crack_is_an_open_pore() {
    let scan = render(80, |point @ [x, y, z]| {
        let is_channel = (x - 10.0).hypot(z) < 6.0;
        let is_groove = z > 23.0 && x.abs() < 4.0 && y.abs() < 20.0;
        let is_crack = x < -16.0 && y.abs() < 10.0 && z.abs() < 1.0;
        f64::from(is_in_box(point, 30.0) && !(is_channel || is_groove || is_crack))
    });
    let pores = build_params(0.06).find(&scan).unwrap();
    assert_eq!(
        (pores.as_slice().len(), pores.open_pores().len(), pores.designed_cavities().len()),
        (0, 1, 1)
    );
    assert!(is_close(Some(pores.open_pores()[0].volume), 14.0 * 20.0 * 2.0 * 0.06f64.powi(3), 0.05));
}

#[test]
fn pore_has_its_surface_distance_projected_area_and_extent() {
    let scan = render(80, |point @ [x, y, z]| {
        f64::from(is_in_box(point, 30.0) && !((x - 8.0).hypot(y) < 10.0 && z.abs() < 1.0))
    });
    let pores = build_params(0.1).find(&scan).unwrap();
    let pore = &pores.as_slice()[0];
    assert!(
        is_close(pore.surface_distance, 1.2, 0.05) && is_close(Some(pore.sqrt_area), PI.sqrt(), 0.02),
        "{pore:?}"
    );
    assert!(is_close(pores.statistics().largest_extent_mm, 2.0, 0.06));
}

#[test]
fn region_of_interest_keeps_the_coordinates_of_the_scan() {
    let mut scan = render(60, box_with_pore);
    scan.slice_mut(s![14..17, 14..17, 14..17]).fill(40.0);
    let pores = build_params(1.0).roi([20..40, 22..40, 24..40]).find(&scan).unwrap();
    assert_eq!(pores.iter().map(|pore| pore.centre.mm).collect::<Vec<_>>(), [[29.5; 3]]);
    assert!(is_close(pores.statistics().porosity, 64.0 / (20.0 * 18.0 * 16.0), 0.05));
    assert_eq!(build_params(1.0).roi([0..61, 0..9, 0..9]).find(&scan).unwrap_err().parameter(), Some("roi"));
}

#[test]
fn constant_slices_are_a_gap_only_where_the_part_reaches_them() {
    let sound = render(60, |point| f64::from(is_in_box(point, 20.0)));
    for (first_blank, expected) in [(30, Verdict::NotAssessed), (55, Verdict::Normal)] {
        let mut scan = sound.clone();
        scan.slice_mut(s![first_blank.., .., ..]).fill(0.0);
        for params in [build_params(1.0), build_params(1.0).threshold(120.0)] {
            let pores = params.find(&scan).unwrap();
            assert_eq!(pores.verdict(), expected);
            assert_eq!(
                pores.coverage().count(UnassessedReason::Missing),
                if first_blank == 30 { 30 } else { 0 }
            );
        }
    }
}

#[test]
fn degenerate_pores_give_finite_flagged_rows() {
    let mut scan = Array3::from_elem((40, 50, 50), 20u8);
    scan.slice_mut(s![3..37, 5..45, 5..45]).fill(200);
    scan[[8, 10, 10]] = 20;
    scan.slice_mut(s![12, 20, 10..30]).fill(20);
    scan.slice_mut(s![20, 10..20, 10..20]).fill(20);
    scan.slice_mut(s![28..32, 30..34, 36..45]).fill(20);
    for params in [build_params(0.01), build_params(0.01).threshold(110.0)] {
        let pores = params.find(&scan).unwrap();
        let rows: Vec<_> = pores
            .as_slice()
            .iter()
            .map(|pore| (pore.voxels, (pore.volume * 1e6).round(), pore.thin))
            .collect();
        assert_eq!(rows, [(100, 100.0, true), (20, 20.0, true), (1, 1.0, true)]);
        assert!(
            pores.iter().all(|pore| (pore.sphericity + pore.largest_diameter + pore.sqrt_area).is_finite())
        );
        assert_eq!((pores.open_pores().len(), pores.coverage().gap_count()), (1, 0));
    }
}

#[test]
fn tiny_constant_and_non_finite_scans_do_not_panic() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    for case in 0..300 {
        let values =
            [[0.0, 200.0, 90.0], [7.0; 3], [f32::NAN, 1.0, 0.0], [f32::MAX, f32::MIN, f32::INFINITY]]
                [case % 4];
        let dim = (random.gen_range(0..6), random.gen_range(0..14), random.gen_range(0..14));
        let scan = Array3::from_shape_simple_fn(dim, || values[random.gen_range(0..3)]);
        if let Ok(pores) = build_params(1.0).find(&scan) {
            assert!(
                pores.statistics().porosity.is_some_and(|porosity| (0.0..=1.0).contains(&porosity)),
                "{scan:?}"
            );
        }
    }
}

#[test]
fn sphere_has_its_analytic_measures() {
    let (centre, radius, cell) = ([0.61, 0.47, 0.55], 0.2_f64, Spacing::new(0.02, 0.02, 0.01));
    let mask = Array3::from_shape_fn((100, 50, 60), |(z, y, x)| {
        let point = Point::<Ct>::new([x as f64 * cell.x, y as f64 * cell.y, z as f64 * cell.z]);
        u8::from(point.distance(Point::new(centre)) < radius)
    });
    let pores = Pores::params().spacing(cell).measure_mask(&mask, None).unwrap();
    let [sphere] = pores.as_slice() else { panic!("{} pores", pores.as_slice().len()) };
    assert!(sphere.centre.distance(Point::new(centre)) < 0.001 && sphere.sphericity > 0.95);
    assert!(is_close(Some(sphere.diameter), 0.4, 0.01) && is_close(Some(sphere.largest_diameter), 0.4, 0.07));
    assert!(is_close(Some(sphere.sqrt_area), PI.sqrt() * radius, 0.02));
    assert_eq!(sphere.voxels, mask.fold(0, |sum, &voxel| sum + u64::from(voxel)));
}

/// 1,100 slices of 2,000 x 2,000, with one pore in the last but one.
struct LargeScan;

impl Frames for LargeScan {
    fn info(&self) -> FramesInfo {
        FramesInfo::new(1100, (2000, 2000), 8)
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        let slice = image.ensure_shape::<u8>((2000, 2000));
        slice.fill(200);
        slice[[1500, 700]] = if index == 1098 { 10 } else { 200 };
        Ok(())
    }
}

#[test]
fn pore_beyond_four_billion_voxels_is_found() {
    let pores = build_params(1.0).threshold(100.0).find(&LargeScan).unwrap();
    assert_eq!(pores.iter().map(|pore| pore.centre.mm).collect::<Vec<_>>(), [[700.0, 1500.0, 1098.0]]);
    assert_eq!(pores.total().material, 4_400_000_000 - 1);
}
