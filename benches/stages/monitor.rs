//! Finding the parts of a layer, and assessing it with no model: alone, with history, and as a lattice.

use criterion::{Criterion, Throughput};
use meltwatch::layers::monitor::{Inspector, Monitor};
use meltwatch::layers::parts::Parts;
use meltwatch::ndarray::Array2;
use meltwatch::sim::layers::{Build, BuildParams};

/// More layers than the frozen-camera check remembers, so that they can be pushed in a cycle.
const LAYER_COUNT: usize = 10;

/// Struts 7 pixels wide and 12 apart, with the texture of `layer`.
fn create_lattice(layer: &Array2<u16>) -> Array2<u16> {
    Array2::from_shape_fn(layer.dim(), |(row, column)| {
        let is_strut = (row % 12).abs_diff(6).pow(2) + (column % 12).abs_diff(6).pow(2) <= 10;
        if is_strut { layer[(row, column)] } else { 0 }
    })
}

fn main() -> meltwatch::Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let inspector = Inspector::params().build()?;
    let render = |params: BuildParams| -> meltwatch::Result<Vec<_>> {
        let build = params.layers(LAYER_COUNT).build()?;
        Ok((0..LAYER_COUNT).map(|index| build.layer(index).image).collect())
    };
    let lattice = render(Build::params().dim((1728, 1728)).fill(1.0).anomalous(0.0))?
        .iter()
        .map(create_lattice)
        .collect();
    for (name, layers) in
        [("crop", render(Build::params())?), ("plate", render(BuildParams::plate())?), ("lattice", lattice)]
    {
        let (image, mut monitor) = (layers[0].view(), Monitor::params().retain_layers(false).build()?);
        let mut group =
            criterion.benchmark_group(format!("monitor/{name}/{}x{}", image.ncols(), image.nrows()));
        group.throughput(Throughput::Elements(image.len() as u64));
        group.bench_function("parts", |b| b.iter(|| Parts::detect(image)));
        group.bench_function("inspect", |b| b.iter(|| inspector.inspect(image)));
        let mut sequence = (0..).zip(layers.iter().cycle());
        group.bench_function("push_layer", |b| {
            b.iter(|| sequence.next().map(|(number, layer)| monitor.push_layer(number, layer.view())))
        });
    }
    Ok(())
}
