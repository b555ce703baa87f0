//! Counting a confusion matrix from masks, and grouped folds.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use meltwatch::metrics::{Confusion, TrainTestSplit};
use meltwatch::ndarray::Array2;

/// Squares of 8 pixels every 96, which cover 0.7% of the mask, as anomalies do in the paper.
fn mask(dim: (usize, usize), shift: usize) -> Array2<u8> {
    Array2::from_shape_fn(dim, |(row, column)| u8::from(row % 96 < 8 && (column + shift) % 96 < 8))
}

fn metrics(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("metrics");
    for dim in [(217, 217), (2160, 2560)] {
        let (truth, predicted) = (mask(dim, 0), mask(dim, 2));
        group.throughput(Throughput::Elements(truth.len() as u64));
        group.bench_function(format!("confusion/{}x{}", dim.1, dim.0), |bencher| {
            bencher.iter(|| {
                let mut confusion = Confusion::new(2).unwrap();
                confusion.add(truth.view(), predicted.view()).unwrap();
                confusion.anomalies().dice()
            });
        });
    }
    let blocks: Vec<_> = (0..2000).map(|layer| layer / 20).collect();
    group.throughput(Throughput::Elements(blocks.len() as u64));
    group.bench_function("folds/2000 layers", |bencher| {
        bencher.iter(|| TrainTestSplit::folds(&blocks, 10, 0).unwrap())
    });
}

criterion_group!(benches, metrics);
criterion_main!(benches);
