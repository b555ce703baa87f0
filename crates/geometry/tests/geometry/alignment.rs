use crate::{assert_close, make_hole, make_rectangle};
use meltwatch_core::filter::gaussian_blur;
use meltwatch_core::{Calibration, ErrorKind, Progress, Result};
use meltwatch_geometry::{Alignment, Geometry, Role, align_layers, align_masks};
use ndarray::Array2;

const PIXEL_SIZE: f64 = 0.2;
const BLOCKS: [[f64; 4]; 4] =
    [[2.0, 2.0, 14.0, 8.0], [20.0, 3.0, 24.0, 18.0], [3.0, 14.0, 12.0, 25.0], [18.0, 23.0, 33.0, 28.0]];
const HOLE: [f64; 4] = [5.0, 16.0, 8.0, 20.0];

fn build(blocks: &[[f64; 4]], role: Role) -> Geometry {
    let builder = blocks.iter().fold(Geometry::builder(), |builder, &block| {
        let hole = (block == BLOCKS[2]).then(|| make_hole(HOLE));
        builder.prism("block", role, [make_rectangle(block)].into_iter().chain(hole).collect(), [0.0, 1.0])
    });
    builder.build().unwrap()
}

/// A camera rotated by `degrees`, with `centre` on the plate in the middle of a square image of `side` pixels.
fn make_camera(degrees: f64, mirror: f64, centre: [f64; 2], side: usize) -> Calibration {
    let (sin, cos) = degrees.to_radians().sin_cos();
    let rows = [[cos, -mirror * sin], [sin, mirror * cos]].map(|row| row.map(|value| value * PIXEL_SIZE));
    let [first, second] = [0, 1].map(|axis| {
        let [a, b] = rows[axis];
        [a, b, centre[axis] - (a + b) * side as f64 / 2.0]
    });
    Calibration::from_homography([first, second, [0.0, 0.0, 1.0]]).unwrap()
}

/// Point-samples `blocks` at levels that differ fourfold, and adds blur, a halo, a warm bed and noise.
fn render(blocks: &[[f64; 4]], camera: &Calibration, side: usize) -> Array2<f32> {
    let get_level = |[x, y]: [f64; 2]| {
        let contains = |&[x0, y0, x1, y1]: &[f64; 4]| (x0..x1).contains(&x) && (y0..y1).contains(&y);
        let index =
            blocks.iter().position(|block| contains(block) && !(*block == BLOCKS[2] && contains(&HOLE)));
        index.map_or(0.0, |index| 1000.0 * (1 + index % 4) as f32)
    };
    let sharp = Array2::from_shape_fn((side, side), |(row, column)| {
        let offset = |step: u32| (f64::from(step) - 1.5) / 4.0;
        let points = (0..16).map(|index| [column as f64 + offset(index % 4), row as f64 + offset(index / 4)]);
        points.map(|point| get_level(camera.pixel_to_plate(point))).sum::<f32>() / 16.0
    });
    let mut state = 1u32;
    (gaussian_blur(sharp.view(), 0.8) + 0.3 * gaussian_blur(sharp.view(), 6.0)).mapv(|value| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (value + 200.0) * (0.9 + 0.2 * (state >> 16) as f32 / 65536.0)
    })
}

fn align(geometry: &Geometry, image: &Array2<f32>) -> Result<Alignment> {
    align_layers(geometry, &[(0.5, image.view().into())], PIXEL_SIZE, &Progress::default())
}

#[track_caller]
fn assert_recovered(geometry: &Geometry, blocks: &[[f64; 4]], camera: &Calibration, side: usize) {
    let alignment = align(geometry, &render(blocks, camera, side)).unwrap();
    for pixel in [[0.3, 0.3], [0.7, 0.3], [0.5, 0.7]].map(|point| point.map(|value| value * side as f64)) {
        let actual = alignment.calibration.plate_to_pixel(camera.pixel_to_plate(pixel));
        (0..2).for_each(|axis| assert_close(actual[axis], pixel[axis], 0.15));
    }
    assert!(alignment.residual_mm < 0.5 * PIXEL_SIZE, "{alignment:?}");
}

#[track_caller]
fn assert_ambiguous(result: Result<Alignment>) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.parameter()), (ErrorKind::AmbiguousInput, Some("calibration")));
}

#[test]
fn every_orientation_is_recovered() {
    for (degrees, mirror) in
        [0.0, 92.0, 178.5, 270.3].into_iter().flat_map(|angle| [(angle, 1.0), (angle, -1.0)])
    {
        assert_recovered(
            &build(&BLOCKS, Role::Part),
            &BLOCKS,
            &make_camera(degrees, mirror, [16.33, 14.1], 200),
            200,
        );
    }
}

#[test]
fn partial_view_partial_files_and_supports_alone_are_aligned() {
    let wide = make_camera(90.0, -1.0, [16.0, 14.0], 200);
    assert_recovered(&build(&BLOCKS, Role::Part), &BLOCKS, &make_camera(90.0, -1.0, [11.0, 15.0], 110), 110);
    assert_recovered(&build(&BLOCKS[1..3], Role::Part), &BLOCKS, &wide, 200);
    assert_recovered(&build(&BLOCKS, Role::Support), &BLOCKS, &wide, 200);
}

#[test]
fn symmetric_plate_is_ambiguous_until_one_small_part_breaks_the_symmetry() {
    let corners = (0..9).map(|index| [index % 3, index / 3].map(|step| 40.0 + 10.0 * f64::from(step)));
    let mut blocks: Vec<_> = corners.map(|[x, y]| [x, y, x + 6.0, y + 6.0]).collect();
    let camera = make_camera(180.0, -1.0, [53.0, 52.0], 200);
    assert_ambiguous(align(&build(&blocks, Role::Part), &render(&blocks, &camera, 200)));
    blocks.push([42.0, 36.0, 44.0, 38.0]);
    assert_recovered(&build(&blocks, Role::Part), &blocks, &camera, 200);
}

#[test]
fn images_that_do_not_fit_are_rejected() {
    let (geometry, camera) = (build(&BLOCKS, Role::Part), make_camera(0.0, 1.0, [16.0, 14.0], 200));
    let other_build =
        [[1.0, 1.0, 6.0, 6.0], [10.0, 2.0, 30.0, 9.0], [8.0, 15.0, 15.0, 29.0], [22.0, 14.0, 31.0, 21.0]];
    assert_ambiguous(align(&geometry, &render(&other_build, &camera, 200)));
    assert_ambiguous(align(&geometry, &render(&[], &camera, 200)));
    assert_ambiguous(align(&geometry, &render(&BLOCKS, &camera.for_window([0.0; 2], 1.25).unwrap(), 200)));
    for side in [0, 1, 3, 40] {
        assert_ambiguous(align(&geometry, &Array2::from_elem((side, side), f32::NAN)));
    }
}

#[test]
fn offset_masks_are_moved_and_exact_masks_are_not() {
    let camera = make_camera(0.0, 1.0, [16.1, 14.1], 220);
    let (image, geometry) = (render(&BLOCKS, &camera, 220), build(&BLOCKS, Role::Part));
    let make_mask = |offset: [f64; 2]| {
        let rasteriser = meltwatch_geometry::Rasteriser::new(
            &geometry,
            &camera.for_window(offset, 1.0).unwrap(),
            (220, 220),
        );
        rasteriser.rasterise(0.5).unwrap().to_labels().mapv(|label| label as u8)
    };
    for offset in [[0.0, 0.0], [1.0, 0.0], [4.0, -4.0], [-15.0, 9.0]] {
        let mask = make_mask(offset);
        let alignment = align_masks(&[(mask.view(), image.view().into())]).unwrap();
        assert_eq!(alignment.is_identity(), offset == [0.0; 2]);
        assert!(alignment.apply(mask.view()) == make_mask([0.0; 2]), "{offset:?}: {alignment:?}");
    }
    let blank = render(&[], &camera, 220);
    assert!(align_masks(&[(make_mask([0.0; 2]).view(), blank.view().into())]).unwrap().is_identity());
}
