use crate::{assert_close, make_hole, make_rectangle};
use meltwatch_core::{Calibration, RadialDistortion};
use meltwatch_geometry::{Geometry, Outline, Rasteriser, Role, Slice, Zone};
use proptest::prelude::*;

fn make_unit_calibration() -> Calibration {
    Calibration::from_pixel_size(1.0).unwrap()
}

/// Compares each pixel's coverage with the fraction of 16 x 16 points in it that are inside the part.
fn assert_matches_point_sampling(geometry: &Geometry, calibration: &Calibration, shape: (usize, usize)) {
    let section = geometry.section(0.5).unwrap();
    let coverage = Rasteriser::new(geometry, calibration, shape).rasterise(0.5).unwrap().to_coverage();
    for ((row, column), &actual) in coverage.indexed_iter() {
        let offset = |step: u32| (f64::from(step) - 7.5) / 16.0;
        let points =
            (0..256).map(|index| [column as f64 + offset(index % 16), row as f64 + offset(index / 16)]);
        let inside =
            points.filter(|&point| section.part_at(calibration.pixel_to_plate(point), 0.0).is_some());
        assert_close(actual.into(), inside.count() as f64, 20.0);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]
    #[test]
    fn clipped_triangles_match_point_sampling(points in prop::array::uniform3(prop::array::uniform2(-8.0..20.0))) {
        let geometry = Geometry::builder().prism("a", Role::Part, vec![points.to_vec()], [0.0, 1.0]).build().unwrap();
        assert_matches_point_sampling(&geometry, &make_unit_calibration(), (10, 13));
    }
}

#[test]
fn perspective_and_distortion_match_point_sampling() {
    let contours = vec![make_rectangle([3.0, 4.0, 400.0, 37.0]), make_hole([10.0, 10.0, 30.0, 20.0])];
    let geometry = Geometry::builder().prism("a", Role::Part, contours, [0.0, 1.0]).build().unwrap();
    let distortion = RadialDistortion { centre: [30.0, 20.0], radius: 40.0, k1: -0.08, k2: 0.0 };
    let camera =
        Calibration::from_homography([[0.9, 0.1, -2.0], [0.1, -1.0, 42.0], [0.001, 0.002, 1.0]]).unwrap();
    assert_matches_point_sampling(&geometry, &camera.with_distortion(distortion), (45, 60));
}

#[test]
fn touching_parts_share_no_pixel_and_leave_no_seam() {
    let geometry = Geometry::builder()
        .prism("support", Role::Support, vec![make_rectangle([3.5, -1.0, 6.5, 1.0])], [0.0, 1.0])
        .prism("left", Role::Part, vec![make_rectangle([0.25, -1.0, 2.25, 1.0])], [0.0, 1.0])
        .prism("right", Role::Part, vec![make_rectangle([2.25, -1.0, 4.5, 1.0])], [0.0, 1.0])
        .build()
        .unwrap();
    let rasteriser = Rasteriser::new(&geometry, &make_unit_calibration(), (1, 8));
    let layer = rasteriser.rasterise(0.5).unwrap();
    assert_eq!(layer.to_coverage(), ndarray::array![[64, 255, 255, 255, 255, 0, 0, 0]]);
    assert_eq!(layer.to_labels(), ndarray::array![[0, 1, 1, 2, 2, 0, 0, 0]]);
    assert_eq!(layer.support_runs().iter().map(|run| (run.start, run.end)).collect::<Vec<_>>(), [(5, 7)]);
    assert_eq!(layer.part_runs().iter().map(Vec::len).collect::<Vec<_>>(), [1, 1]);
    let alone = rasteriser.only_part(1).rasterise(0.5).unwrap();
    assert_eq!(alone.to_coverage(), ndarray::array![[0, 0, 64, 255, 255, 0, 0, 0]]);
}

#[test]
fn zones_follow_overhang_step_and_edge() {
    let layers = [[0.5, 0.5, 6.5, 9.0], [0.5, 0.5, 8.5, 9.0], [2.5, 0.5, 8.5, 9.0]];
    let slices = layers.iter().zip(1..).map(|(&corners, top)| Slice {
        top: f64::from(top),
        shape: Outline::from_contours(vec![make_rectangle(corners)]),
    });
    let lines = Outline { contours: Vec::new(), lines: vec![vec![[10.0, 1.5], [10.0, 3.5]]] };
    let geometry = Geometry::builder()
        .slices("part", Role::Part, slices.collect())
        .slices("wall", Role::Support, vec![Slice { top: 2.0, shape: lines }])
        .build()
        .unwrap();
    let rasteriser =
        Rasteriser::new(&geometry, &make_unit_calibration(), (4, 11)).skin_depth(1.0).contour_width(1.0);
    let draw = |z| -> Vec<String> {
        let letter = |zone: &Option<Zone>| zone.map_or('.', |zone| format!("{zone:?}").remove(0));
        let zones = rasteriser.rasterise(z).unwrap().to_zones();
        zones.rows().into_iter().map(|row| row.iter().map(letter).collect()).collect()
    };
    assert_eq!(draw(0.5), ["...........", ".CCCCCC....", ".CBBBBC...S", ".CBBBBC...S"]);
    assert_eq!(draw(1.5), ["...........", ".UUCCCCDD..", ".UUBBBBDD.S", ".UUBBBBDD.S"]);
}
