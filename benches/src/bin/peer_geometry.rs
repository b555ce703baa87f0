//! Our side of the slicing comparison: `peer_geometry DIRECTORY` slices and rasterises the mesh that the peer
//! saved there, on one thread, saves one layer, and prints the time and each layer's area.

use meltwatch::Calibration;
use meltwatch::geometry::{Geometry, Mesh, Rasteriser, Role};
use meltwatch::ndarray::{Array1, Array2};
use meltwatch_benches::{Result, best_time};
use ndarray_npy::{read_npy, write_npy};
use serde_json::json;
use std::hint::black_box;
use std::path::PathBuf;

const PIXEL_SIZE: f64 = 0.125;
const SHAPE: (usize, usize) = (2000, 2000);

fn list_rows<T: Copy>(array: Array2<T>) -> Vec<[T; 3]> {
    array.outer_iter().map(|row| [row[0], row[1], row[2]]).collect()
}

fn main() -> Result<()> {
    let directory = PathBuf::from(std::env::args().nth(1).ok_or("usage: peer_geometry DIRECTORY")?);
    let vertices = list_rows::<f32>(read_npy(directory.join("vertices.npy"))?);
    let triangles = list_rows::<u32>(read_npy(directory.join("triangles.npy"))?);
    let heights: Array1<f64> = read_npy(directory.join("heights.npy"))?;
    let (seconds, rasteriser) = best_time(3, || {
        let mesh = Mesh::new(vertices.clone(), triangles.clone())?;
        let geometry = Geometry::builder().mesh("plate", Role::Part, mesh).build()?;
        let rasteriser =
            Rasteriser::new(&geometry, &Calibration::from_pixel_size(PIXEL_SIZE)?, SHAPE).zones(false);
        for &z in &heights {
            black_box(rasteriser.rasterise(z)?.to_coverage());
        }
        Ok(rasteriser)
    })?;
    write_npy(
        directory.join("middle.npy"),
        &rasteriser.rasterise(heights[heights.len() / 2])?.to_coverage(),
    )?;
    let mut areas = Vec::new();
    for &z in &heights {
        let layer = rasteriser.rasterise(z)?;
        let total: usize =
            layer.spans().iter().map(|span| span.run.length() * usize::from(span.coverage)).sum();
        areas.push(total as f64 / 255.0 * PIXEL_SIZE.powi(2));
    }
    println!("{}", json!({ "seconds": seconds, "areas": areas }));
    Ok(())
}
