//! The baselines: one window of 50 frames, from pixels to the alarm.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use meltwatch::hotspots::baselines::{Baseline, Statistic};
use meltwatch::sim::video::Video;

fn pca(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("pca");
    group.sample_size(10).throughput(Throughput::Elements(50));
    for dim in [(71, 121), (1024, 1024)] {
        let video = Video::params().frames(50).dim(dim).build().unwrap().to_array::<u8>();
        for statistic in [Statistic::AverageIntensity, Statistic::TModePca, Statistic::StPca] {
            let mut baseline = Baseline::params().statistic(statistic).step(50).build(dim).unwrap();
            group.bench_function(format!("{statistic:?}/{}x{}", dim.1, dim.0), |bencher| {
                bencher.iter(|| {
                    video.outer_iter().filter(|&frame| baseline.push(frame).unwrap().is_some()).count()
                });
            });
        }
    }
}

criterion_group!(benches, pca);
criterion_main!(benches);
