//! k-means of brightness curves, and of a map's values.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use meltwatch::kmeans::{KMeans, KMeans1d};
use meltwatch::ndarray::Array2;

/// Spreads integers evenly over 0 to 1.
fn scatter(index: usize) -> f32 {
    (index as f64 * 0.618_033_988_749_895).fract() as f32
}

/// Curves of 10 frames, of which one in twenty cools slowly.
fn curves(count: usize) -> Array2<f32> {
    Array2::from_shape_fn((count, 10), |(curve, frame)| {
        let rate = if curve % 20 == 0 { 0.9 + 0.1 * scatter(curve) } else { 0.7 * scatter(curve) };
        100.0 + 150.0 * rate.powi(frame as i32) + 10.0 * scatter(curve * (frame + 2))
    })
}

fn kmeans(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("kmeans");
    group.sample_size(10);
    for (count, p) in [(2000, 1.0), (2000, 2.0), (2000, 3.0), (200_000, 1.0), (200_000, 2.0)] {
        let (curves, params) = (curves(count), KMeans::params().norm(p));
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(format!("fit/L{p}/{count}"), |bencher| {
            bencher.iter(|| params.fit(curves.view()).unwrap())
        });
    }

    let curves = curves(2000);
    let model = KMeans::params().fit(curves.view()).unwrap();
    group.throughput(Throughput::Elements(curves.nrows() as u64));
    group.bench_function("assign", |bencher| {
        bencher.iter(|| {
            curves.as_slice().unwrap().chunks(10).filter_map(|curve| model.assign(curve)).sum::<usize>()
        });
    });

    for (columns, rows) in [(121, 71), (1024, 1024)] {
        let map: Vec<f32> = (0..rows * columns).map(|pixel| scatter(pixel).powi(4)).collect();
        group.throughput(Throughput::Elements(map.len() as u64));
        group.bench_function(format!("levels/{columns}x{rows}"), |bencher| {
            bencher.iter(|| KMeans1d::up_to(6, &map).unwrap())
        });
    }
}

criterion_group!(benches, kmeans);
criterion_main!(benches);
