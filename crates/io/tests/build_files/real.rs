use crate::measure_area;
use meltwatch_io::Table;
use meltwatch_io::build_files::describe_build_file;
use std::path::PathBuf;

fn get_directory() -> PathBuf {
    PathBuf::from(std::env::var_os("MELTWATCH_DATA").expect("MELTWATCH_DATA is not set")).join("build-files")
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn cli_files_agree_with_an_independent_reader() {
    let table = Table::read(get_directory().join("expected.csv"), &[&["file"]]).unwrap();
    assert!(table.rows().len() > 0);
    for row in table.rows() {
        let get_value = |name| row.parse_f64(table.require(&[name]).unwrap()).unwrap();
        let info = describe_build_file(get_directory().join(row.text(0))).unwrap();
        assert!(info.format.to_lowercase().ends_with(row.text(1)));
        let bounds = info.geometry.bounds();
        let values = [
            ("layer_count", info.layer_count.unwrap() as f64),
            ("top_z_mm", info.top_z_mm.unwrap()),
            ("closed_polylines", info.closed_polyline_count as f64),
            ("open_polylines", info.open_polyline_count as f64),
            ("hatches", info.hatch_count as f64),
            ("min_x_mm", bounds.min[0]),
            ("min_y_mm", bounds.min[1]),
            ("max_x_mm", bounds.max[0]),
            ("max_y_mm", bounds.max[1]),
            ("sample_area_mm2", measure_area(&info.geometry, get_value("sample_z_mm"))),
        ];
        for (name, actual) in values {
            assert!((actual - get_value(name)).abs() < 1e-3, "{}: {name} is {actual}", row.text(0));
        }
    }
}

#[test]
#[ignore = "requires MELTWATCH_DATA"]
fn mesh_files_have_material_at_every_height() {
    let entries = ["stl", "3mf"].into_iter().flat_map(|name| get_directory().join(name).read_dir().unwrap());
    let paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let geometry = describe_build_file(&path).unwrap().geometry;
        let bounds = geometry.bounds();
        for step in 1..200 {
            let z = bounds.min[2] + bounds.size()[2] * f64::from(step) / 200.0;
            assert!(measure_area(&geometry, z) > 0.0, "{} at {z}", path.display());
        }
    }
}
