//! Training on crops, and layer to mask.

use criterion::{Criterion, Throughput};
use meltwatch::layers::segmenter::{LabelledLayer, Segmenter};
use meltwatch::sim::layers::{Build, BuildParams};

fn main() -> meltwatch::Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let crops = Build::params().samples(30)?;
    let layers: Vec<_> =
        crops.iter().map(|crop| LabelledLayer::new(crop.image.clone(), crop.anomalous())).collect();
    let mut group = criterion.benchmark_group("segmenter");
    group.throughput(Throughput::Elements(30 * 217 * 217));
    group.bench_function("train on 30 crops", |b| b.iter(|| Segmenter::params().fit(&layers)));
    for (trees, build) in [(100, Build::params()), (1000, Build::params()), (100, BuildParams::plate())] {
        let model = Segmenter::params().trees(trees).fit(&layers)?;
        let image = build.layers(1).seed(1).build()?.layer(0).image;
        group.throughput(Throughput::Elements(image.len() as u64));
        let name = format!("{trees} trees, {}x{}", image.ncols(), image.nrows());
        group.bench_function(name, |b| b.iter(|| model.segment(image.view())));
    }
    Ok(())
}
