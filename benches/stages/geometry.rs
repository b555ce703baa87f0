//! Indexing, slicing and rasterising a mesh, and aligning it to a layer.

use criterion::{Criterion, Throughput};
use meltwatch::geometry::{Geometry, Mesh, Rasteriser, Role, align_layers};
use meltwatch::{Calibration, Progress};
use meltwatch_benches::Result;
use std::f32::consts::TAU;

const PIXEL_SIZE: f64 = 0.125;
const CENTRES: [[f32; 2]; 4] = [[40.0, 50.0], [150.0, 70.0], [90.0, 160.0], [200.0, 210.0]];

/// Upright tori of `2 x side x side` triangles each.
fn build_tori(side: u32) -> meltwatch::Result<Geometry> {
    let steps = || (0..side * side).map(|index| [index / side, index % side]);
    let mut builder = Geometry::builder();
    for [x, y] in CENTRES {
        let vertices = steps().map(|step| {
            let [major, minor] = step.map(|step| step as f32 / side as f32 * TAU);
            let radius = 20.0 + 8.0 * minor.cos();
            [x + radius * major.cos(), y + 8.0 * minor.sin(), 28.0 + radius * major.sin()]
        });
        let triangles = steps().flat_map(|[i, j]| {
            let [a, b, c, d] =
                [[i, j], [i + 1, j], [i + 1, j + 1], [i, j + 1]].map(|[i, j]| i % side * side + j % side);
            [[a, c, b], [a, d, c]]
        });
        builder = builder.mesh("torus", Role::Part, Mesh::new(vertices.collect(), triangles.collect())?);
    }
    builder.build()
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("geometry");
    let calibration = Calibration::from_pixel_size(PIXEL_SIZE)?;
    for side in [112, 354] {
        let (geometry, count) = (build_tori(side)?, u64::from(8 * side * side));
        let rasteriser = Rasteriser::new(&geometry, &calibration, (2000, 2000));
        group.throughput(Throughput::Elements(count));
        group.bench_function(format!("index {count} triangles"), |b| b.iter(|| build_tori(side)));
        group.bench_function(format!("section of {count} triangles"), |b| b.iter(|| geometry.section(45.0)));
        group
            .bench_function(format!("zones of {count} triangles"), |b| b.iter(|| rasteriser.rasterise(45.0)));
    }
    let geometry = build_tori(112)?;
    let image = Rasteriser::new(&geometry, &calibration, (2000, 2000)).rasterise(45.0)?.to_coverage();
    let align = || align_layers(&geometry, &[(45.0, image.view().into())], PIXEL_SIZE, &Progress::default());
    align()?;
    group.throughput(Throughput::Elements(image.len() as u64));
    group.bench_function("align 2000 x 2000", |b| b.iter(align));
    Ok(())
}
