//! Pores of a scan that is in memory.

use criterion::{Criterion, Throughput};
use meltwatch::ct::Pores;
use meltwatch::sim::ct::Specimen;
use meltwatch_benches::{Result, in_memory};

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("pores");
    for voxel in [0.05, 0.025] {
        let specimen = Specimen::params().voxel_size(voxel).build()?;
        let (scan, params) =
            (in_memory::<u16>(&specimen.scan())?, Pores::params().spacing(specimen.scan_spacing()));
        group.throughput(Throughput::Elements(scan.len() as u64));
        group.bench_function(format!("{} cubed", scan.dim().0), |b| b.iter(|| params.find(&scan)));
    }
    Ok(())
}
