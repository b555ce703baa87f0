use crate::{list_names, measure_area, read_bytes};
use meltwatch_core::ErrorKind;
use std::io::{Cursor, Write};

/// A tetrahedron whose section at z = 2 has an area of 2.
const VERTICES: [[f32; 3]; 4] = [[0.0, 0.0, 0.0], [4.0, 0.0, 0.0], [0.0, 4.0, 0.0], [0.0, 0.0, 4.0]];
const TRIANGLES: [[usize; 3]; 4] = [[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]];

fn write_solid(name: &str, triangles: &[[usize; 3]], offset: f32) -> String {
    let facets = triangles.iter().map(|triangle| {
        let vertices = triangle
            .map(|index| VERTICES[index])
            .map(|[x, y, z]| format!(" vertex {:e} {y} {z}\n", x + offset));
        format!("facet normal 0 0 0\n outer loop\n{} endloop\nendfacet\n", vertices.concat())
    });
    format!("solid {name}\n{}endsolid {name}\n", facets.collect::<String>())
}

fn write_binary_stl() -> Vec<u8> {
    let mut bytes = format!("{:80}\x04\0\0\0", "solid exported as binary\n").into_bytes();
    for triangle in TRIANGLES {
        let values = [0.0; 3].into_iter().chain(triangle.into_iter().flat_map(|index| VERTICES[index]));
        bytes.extend(values.flat_map(f32::to_le_bytes).chain([0, 0]));
    }
    bytes
}

fn write_3mf(unit: &str, resources: &str, items: &str) -> Vec<u8> {
    let vertices = VERTICES.map(|[x, y, z]| format!(r#"<vertex x="{x}" y="{y}" z="{z}"/>"#)).concat();
    let triangles = TRIANGLES.map(|[a, b, c]| format!(r#"<triangle v1="{a}" v2="{b}" v3="{c}"/>"#)).concat();
    let mesh = format!("<mesh><vertices>{vertices}</vertices><triangles>{triangles}</triangles></mesh>");
    let model = |resources: &str, items| {
        format!(
            r#"<model unit="{unit}"><resources>{}</resources><build>{items}</build></model>"#,
            resources.replace("MESH", &mesh)
        )
    };
    let relationship =
        r#"<Relationships><Relationship Target="/3D/root.model" Type="http://x/3dmodel"/></Relationships>"#;
    let parts = [
        ("_rels/.rels", relationship.into()),
        ("3D/root.model", model(resources, items)),
        ("3D/other.model", model(r#"<object id="1" name="inner">MESH</object>"#, "")),
    ];
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, text) in parts {
        archive.start_file(path, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn stl_encodings_give_the_same_part() {
    let ascii = write_solid("OpenSCAD_Model", &TRIANGLES, 0.0);
    let patches = write_solid("a", &TRIANGLES[..2], 0.0) + &write_solid("b", &TRIANGLES[2..], 0.0);
    for bytes in [write_binary_stl(), ascii.to_uppercase().into(), ascii.into(), patches.into()] {
        let (info, _directory) = read_bytes("tip.STL", bytes).unwrap();
        assert_eq!((list_names(&info.geometry), info.triangle_count), ([vec!["tip"], vec![]], 4));
        assert_eq!(measure_area(&info.geometry, 2.0), 2.0);
    }
}

#[test]
fn closed_stl_solids_are_named_bodies() {
    let text = write_solid("tip", &TRIANGLES, 0.0) + &write_solid("tip support", &TRIANGLES, 9.0);
    assert_eq!(list_names(&read_bytes("plate.stl", text).unwrap().0.geometry), [["tip"], ["tip support"]]);
}

#[test]
fn truncated_meshes_are_refused() {
    let archive = write_3mf("inch", r#"<object id="1">MESH</object>"#, r#"<item objectid="1"/>"#);
    for (name, bytes) in [
        ("a.stl", write_binary_stl()),
        ("a.stl", write_solid("", &TRIANGLES, 0.0).into()),
        ("a.3mf", archive),
    ] {
        for length in (0..bytes.len() - 2).step_by(7) {
            assert_eq!(
                read_bytes(name, &bytes[..length]).unwrap_err().kind(),
                ErrorKind::CorruptData,
                "{name}, {length}"
            );
        }
    }
}

#[test]
fn threemf_applies_units_components_and_transforms() {
    let resources = r#"<object id="1" name="a &amp; b">MESH</object><object id="2" type="solidsupport">MESH</object>
        <object id="3" name="pair"><components><component objectid="2"/>
        <component objectid="1" p:path="/3D/other.model" transform="-1 0 0 0 1 0 0 0 1 -1 0 0"/></components></object>"#;
    let items = r#"<item objectid="1"/><item objectid="3" transform="0 1 0 -1 0 0 0 0 1 20 10 1"/>
        <item objectid="1" transform="1 0 0 0 1 0 0 0 1 30 0 0"/>"#;
    let geometry = read_bytes("plate.3mf", write_3mf("centimeter", resources, items)).unwrap().0.geometry;
    assert_eq!(list_names(&geometry), [vec!["a & b", "pair", "a & b_2"], vec!["pair"]]);
    let bounds = geometry.parts()[1].bounds;
    assert_eq!((bounds.min, bounds.max), ([160.0, 50.0, 10.0], [200.0, 90.0, 50.0]));
    assert_eq!(geometry.part_section(1, 30.0).unwrap().area(), 200.0);
}

#[test]
fn threemf_slices_replace_the_mesh() {
    let resources = r#"<s:slicestack id="5" zbottom="1"><s:slice ztop="1.5"><s:vertices><s:vertex x="0" y="0"/>
        <s:vertex x="6" y="0"/><s:vertex x="0" y="6"/></s:vertices><s:polygon startv="0"><s:segment v2="1"/>
        <s:segment v2="2"/><s:segment v2="0"/></s:polygon></s:slice><s:slice ztop="3"/></s:slicestack>
        <object id="1" s:slicestackid="5">MESH</object>"#;
    let item = r#"<item objectid="1" transform="1 0 0 0 1 0 0 0 1 0 0 2"/>"#;
    let geometry = read_bytes("wedge.3mf", write_3mf("millimeter", resources, item)).unwrap().0.geometry;
    assert_eq!([2.9, 3.2, 4.0].map(|z| measure_area(&geometry, z)), [0.0, 18.0, 0.0]);
}

#[test]
fn invalid_threemf_models_are_refused() {
    let cases = [
        (r#"<object id="2">MESH</object>"#, ErrorKind::CorruptData),
        (
            r#"<object id="1"><components><component objectid="1"/></components></object>"#,
            ErrorKind::LimitExceeded,
        ),
        (r#"<object id="1"><mesh><b:beamlattice/></mesh></object>"#, ErrorKind::UnsupportedFormat),
    ];
    for (resources, kind) in cases {
        let bytes = write_3mf("millimeter", resources, r#"<item objectid="1"/>"#);
        assert_eq!(read_bytes("bad.3mf", bytes).unwrap_err().kind(), kind);
    }
}
