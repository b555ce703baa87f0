//! Outlines, their registration, and resampling.

use criterion::{Criterion, Throughput};
use meltwatch::ct::Pores;
use meltwatch::registration::{Interpolation, Ot, Solid, Volume, register};
use meltwatch::sim::ct::Specimen;

fn main() -> meltwatch::Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let specimen = Specimen::params().scan_side(260).build()?;
    let pores = Pores::params().find(&specimen.scan())?;
    let layers = Volume::<Ot>::new(specimen.layers().mapv(f32::from), specimen.layer_spacing())?;
    let (scan, build) = (pores.solid()?, Solid::of_layers(&layers, 10_000.0)?);
    let ot_to_ct = register(&scan, &build)?.best.inverse();

    let mut group = criterion.benchmark_group("registration");
    group.throughput(Throughput::Elements(pores.downsampled_volume().values().len() as u64));
    group.bench_function("outline of the scan", |b| b.iter(|| pores.solid()));
    group.bench_function("register", |b| b.iter(|| register(&scan, &build)));
    group.throughput(Throughput::Elements(layers.values().len() as u64));
    group.bench_function("outline of the layers", |b| b.iter(|| Solid::of_layers(&layers, 10_000.0)));
    for interpolation in [Interpolation::Nearest, Interpolation::Linear, Interpolation::Average] {
        let resample = || pores.downsampled_volume().resample(layers.grid(), &ot_to_ct, interpolation);
        group.bench_function(format!("resample {interpolation:?}"), |b| b.iter(resample));
    }
    Ok(())
}
