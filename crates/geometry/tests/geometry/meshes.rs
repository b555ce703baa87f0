use crate::assert_close;
use meltwatch_core::{Calibration, ErrorKind, Result};
use meltwatch_geometry::{Geometry, Mesh, Rasteriser, Role};
use serde::Deserialize;

type Triangle = [[f32; 3]; 3];

#[derive(Deserialize)]
struct Fixture {
    vertices: Vec<[f32; 3]>,
    triangles: Vec<[usize; 3]>,
    sections: Vec<ExpectedSection>,
}

#[derive(Deserialize)]
struct ExpectedSection {
    z: f64,
    area: f64,
    centroid: [f64; 2],
}

fn load_fixtures() -> impl Iterator<Item = (Vec<Triangle>, Vec<ExpectedSection>)> {
    let fixtures: Vec<Fixture> =
        serde_json::from_str(include_str!("../fixtures/trimesh_sections.json")).unwrap();
    fixtures.into_iter().map(|Fixture { vertices, triangles, sections }| {
        (triangles.iter().map(|triangle| triangle.map(|index| vertices[index])).collect(), sections)
    })
}

/// 12 triangles: the bottom, the top, then the sides.
fn make_box(min: [f32; 3], max: [f32; 3]) -> Vec<Triangle> {
    let corner =
        |index: usize| [0, 1, 2].map(|axis| if index >> axis & 1 == 1 { max[axis] } else { min[axis] });
    let faces = [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]];
    faces.iter().flat_map(|&[a, b, c, d]| [[a, b, c].map(corner), [a, c, d].map(corner)]).collect()
}

fn invert(triangles: &[Triangle]) -> Vec<Triangle> {
    triangles.iter().map(|&[a, b, c]| [b, a, c]).collect()
}

fn build(triangles: &[Triangle], role: Role) -> Geometry {
    let indices = (0..triangles.len() as u32).map(|index| [0, 1, 2].map(|corner| 3 * index + corner));
    let mesh = Mesh::new(triangles.as_flattened().to_vec(), indices.collect()).unwrap();
    Geometry::builder().mesh("bracket", role, mesh).build().unwrap()
}

/// The area and the centroid of the rasterised section.
fn measure_section(triangles: &[Triangle], z: f64) -> Result<(f64, [f64; 2])> {
    let rasteriser =
        Rasteriser::new(&build(triangles, Role::Part), &Calibration::from_pixel_size(0.1)?, (250, 250));
    let coverage = rasteriser.zones(false).rasterise(z)?.to_coverage();
    let moment = |weight: fn((usize, usize)) -> usize| {
        coverage
            .indexed_iter()
            .map(|(index, &value)| weight(index) as f64 * f64::from(value) / 255.0)
            .sum::<f64>()
    };
    let count = moment(|_| 1);
    Ok((count * 0.01, [moment(|index| index.1), moment(|index| index.0)].map(|sum| 0.1 * sum / count)))
}

#[track_caller]
fn assert_area(triangles: &[Triangle], z: f64, expected: f64) {
    assert_close(measure_section(triangles, z).unwrap().0, expected, 0.003 * expected + 0.01);
}

#[test]
fn sections_agree_with_trimesh() {
    for (triangles, sections) in load_fixtures() {
        for ExpectedSection { z, area, centroid } in sections {
            assert_close(build(&triangles, Role::Part).part_section(0, z).unwrap().area(), area, 1e-6);
            let (actual_area, actual_centroid) = measure_section(&triangles, z).unwrap();
            assert_close(actual_area, area, 0.01);
            (0..2).for_each(|axis| assert_close(actual_centroid[axis], centroid[axis], 0.001));
        }
    }
}

#[test]
fn flipped_repeated_and_cracked_triangles_give_the_same_sections() {
    for (triangles, sections) in load_fixtures() {
        let modify = |change: fn(usize, Triangle) -> Triangle| -> Vec<Triangle> {
            triangles.iter().enumerate().map(|(index, &triangle)| change(index, triangle)).collect()
        };
        let variants = [
            invert(&triangles),
            modify(|index, [a, b, c]| if index * 7 % 11 < 5 { [b, a, c] } else { [a, b, c] }),
            [&triangles[..], &triangles[10..30]].concat(),
            modify(|index, triangle| triangle.map(|[x, y, z]| [x + (index * 7 % 11) as f32 * 1e-4, y, z])),
        ];
        for variant in variants {
            sections.iter().for_each(|section| assert_area(&variant, section.z, section.area));
        }
    }
}

#[test]
fn horizontal_face_on_the_plane_belongs_to_the_layer_below() {
    let steps =
        [make_box([1.0, 1.0, 0.0], [11.0, 11.0, 2.0]), make_box([1.0, 1.0, 2.0], [6.0, 11.0, 4.0])].concat();
    for (z, area) in [(0.0, 0.0), (2.0, 100.0), (2.001, 50.0), (4.0, 50.0), (4.001, 0.0)] {
        assert_area(&steps, z, area);
    }
}

#[test]
fn overlapping_shells_unite_and_cavities_subtract() {
    let base = make_box([1.0, 1.0, 0.0], [11.0, 11.0, 4.0]);
    let (inner, crossing) =
        (make_box([3.0, 3.0, 1.0], [5.0, 5.0, 3.0]), make_box([6.0, 6.0, 0.0], [16.0, 16.0, 3.0]));
    let adjacent = make_box([11.0, 1.0, 0.0], [13.0, 11.0, 4.0]);
    let hollow = [base.clone(), invert(&inner)].concat();
    let cases = [(invert(&crossing), 175.0), (crossing, 175.0), (inner, 100.0), (adjacent, 120.0)];
    for (other, area) in cases {
        assert_area(&[base.clone(), other].concat(), 2.0, area);
    }
    assert_area(&hollow, 2.0, 96.0);
    assert_area(&invert(&hollow), 2.0, 96.0);
}

#[test]
fn small_gap_is_closed_and_large_gap_names_part_and_height() {
    let mut triangles = make_box([1.0, 1.0, 0.0], [11.0, 11.0, 10.0]);
    triangles.remove(4);
    assert_area(&triangles, 9.0, 100.0);
    let error = measure_section(&triangles, 2.5).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::CorruptData);
    assert!(error.to_string().contains("\"bracket\"") && error.to_string().contains("z = 2.500"), "{error}");
}

#[test]
fn open_support_surfaces_are_lines() {
    let walls = &make_box([1.0, 1.0, 0.0], [11.0, 11.0, 10.0])[4..];
    for (triangles, length) in [(walls, 40.0), (&walls[..2], 10.0)] {
        let section = build(triangles, Role::Support).section(5.0).unwrap();
        let (_, outline) = section.supports().next().unwrap();
        let segments = outline.lines.iter().flat_map(|line| line.array_windows());
        assert_close(segments.map(|[a, b]| (a[0] - b[0]).hypot(a[1] - b[1])).sum(), length, 1e-9);
        assert!(outline.contours.is_empty());
    }
}

#[test]
fn invalid_meshes_are_rejected() {
    assert_eq!(Mesh::new(vec![[0.0; 3]], vec![[0, 0, 1]]).unwrap_err().kind(), ErrorKind::CorruptData);
    assert_eq!(Mesh::new(vec![[f32::NAN; 3]], vec![[0; 3]]).unwrap_err().kind(), ErrorKind::CorruptData);
}
