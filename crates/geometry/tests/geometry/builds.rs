use crate::{assert_close, make_hole, make_rectangle};
use meltwatch_core::ErrorKind;
use meltwatch_geometry::{Geometry, Outline, Role, Slice};

/// Slices whose area in square millimetres is their position in `tops`, from 1.
fn make_slices(tops: &[f64]) -> Vec<Slice> {
    let shape = |width: u32| Outline::from_contours(vec![make_rectangle([0.0, 0.0, width.into(), 1.0])]);
    tops.iter().zip(1..).map(|(&top, width)| Slice { top, shape: shape(width) }).collect()
}

#[test]
fn height_selects_the_slice_when_thickness_varies() {
    let slices = make_slices(&[0.06, 0.12, 0.15, 0.25]);
    let geometry = Geometry::builder().slices("a", Role::Part, slices).build().unwrap();
    for (z, number) in
        [(0.0, 0), (0.03, 1), (0.06, 1), (0.061, 2), (0.135, 3), (0.2, 4), (0.25, 4), (0.26, 0)]
    {
        assert_close(geometry.part_section(0, z).unwrap().area(), number.into(), 1e-9);
        assert_eq!(geometry.layer_at(z).unwrap_or(0), number, "z = {z}");
    }
    assert_eq!(
        [0, 1, 4, 5].map(|n| geometry.layer_range(n)),
        [None, Some([0.0, 0.06]), Some([0.15, 0.25]), None]
    );
}

#[test]
fn layers_count_from_the_plate_when_slices_start_higher() {
    let geometry = Geometry::builder().slices("a", Role::Part, make_slices(&[3.0, 3.05])).build().unwrap();
    assert_eq!(geometry.layer_at(2.975), Some(60));
    assert!(geometry.part_section(0, 2.9).unwrap().is_empty());
}

#[test]
fn part_at_gives_the_nearest_part_and_no_support() {
    let ring = vec![make_rectangle([0.0, 0.0, 10.0, 10.0]), make_hole([2.0, 2.0, 8.0, 8.0])];
    let geometry = Geometry::builder()
        .prism("post", Role::Support, vec![make_rectangle([20.0, 0.0, 22.0, 2.0])], [0.0, 5.0])
        .prism("ring", Role::Part, ring, [0.0, 5.0])
        .prism("pin", Role::Part, vec![make_rectangle([3.0, 3.0, 7.0, 7.0])], [0.0, 2.0])
        .build()
        .unwrap();
    let part_at = |point, tolerance| geometry.part_at(point, tolerance).unwrap();
    assert_eq!(part_at([1.0, 1.0, 1.0], 0.0), Some(0));
    assert_eq!(part_at([5.0, 5.0, 1.0], 0.0), Some(1));
    assert_eq!(part_at([2.7, 5.0, 1.0], 0.2), None);
    assert_eq!(part_at([2.7, 5.0, 1.0], 1.0), Some(1));
    assert_eq!(part_at([5.0, 5.0, 2.1], 0.0), None);
    assert_eq!(part_at([5.0, 5.0, 2.1], 0.2), Some(1));
    assert_eq!(part_at([21.0, 1.0, 1.0], 0.5), None);
    assert_eq!(part_at([f64::NAN; 3], 0.5), None);
}

#[test]
fn fingerprint_depends_on_shapes_and_not_on_order() {
    let fingerprint = |parts: [(&str, f64); 2]| {
        let builder = parts.iter().fold(Geometry::builder(), |builder, &(name, x)| {
            builder.prism(name, Role::Part, vec![make_rectangle([x, 0.0, x + 1.0, 1.0])], [0.0, 1.0])
        });
        builder.build().unwrap().fingerprint()
    };
    assert_eq!(fingerprint([("a", 0.0), ("b", 5.0)]), fingerprint([("b", 5.0), ("a", 0.0)]));
    assert_ne!(fingerprint([("a", 0.0), ("b", 5.0)]), fingerprint([("b", 0.0), ("a", 5.0)]));
}

#[test]
fn repeated_names_become_unique() {
    let builder = ["a", "a", "a_2", "a"]
        .into_iter()
        .fold(Geometry::builder(), |builder, name| builder.slices(name, Role::Part, make_slices(&[1.0])));
    let geometry = builder.build().unwrap();
    assert!(geometry.parts().iter().map(|part| &part.name).eq(["a", "a_3", "a_2", "a_4"]));
}

#[test]
fn invalid_bodies_are_rejected() {
    let get_kind = |slices| Geometry::builder().slices("a", Role::Part, slices).build().unwrap_err().kind();
    assert_eq!(get_kind(make_slices(&[2.0, 1.0])), ErrorKind::CorruptData);
    assert_eq!(get_kind(make_slices(&[f64::NAN])), ErrorKind::CorruptData);
    assert_eq!(get_kind(Vec::new()), ErrorKind::InvalidInput);
    assert_eq!(Geometry::builder().build().unwrap_err().kind(), ErrorKind::InvalidInput);
}
