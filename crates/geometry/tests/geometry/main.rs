//! Tests of the public API, against arithmetic, planted poses and trimesh.

mod alignment;
mod builds;
mod meshes;
mod rasters;

fn make_rectangle([x0, y0, x1, y1]: [f64; 4]) -> Vec<[f64; 2]> {
    vec![[x0, y0], [x1, y0], [x1, y1], [x0, y1]]
}

fn make_hole(corners: [f64; 4]) -> Vec<[f64; 2]> {
    make_rectangle(corners).into_iter().rev().collect()
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "expected {expected} within {tolerance}, got {actual}");
}
