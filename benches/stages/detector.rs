//! The whole live detector, for one frame. `peer_hotspots latency` gives the slowest frames.

use criterion::{Criterion, Throughput};
use meltwatch::Pixel;
use meltwatch::hotspots::Detector;
use meltwatch::sim::video::Video;

fn push<P: Pixel>(
    criterion: &mut Criterion,
    dim: (usize, usize),
    fps: f64,
    frames: usize,
    lasers: usize,
) -> meltwatch::Result<()> {
    let video = Video::params()
        .lasers(lasers)
        .plume(if lasers > 1 { 0.5 } else { 0.0 })
        .dim(dim)
        .fps(fps)
        .bit_depth(P::BITS)
        .frames(frames)
        .build()?
        .to_array::<P>();
    let mut detector = Detector::params().fps(fps).build(dim)?;
    let mut frames = (0..).zip(video.outer_iter().collect::<Vec<_>>().into_iter().cycle());
    let mut group = criterion.benchmark_group("detector");
    group.throughput(Throughput::Elements(1));
    group.bench_function(format!("{}x{}, {} bits, {fps} fps, {lasers} lasers", dim.1, dim.0, P::BITS), |b| {
        b.iter(|| {
            frames.next().map(|(id, frame)| detector.push(id, frame).map(|outcome| outcome.alarms().len()))
        })
    });
    Ok(())
}

fn main() -> meltwatch::Result<()> {
    let mut criterion = Criterion::default().configure_from_args();
    push::<u8>(&mut criterion, (71, 121), 300.0, 1000, 1)?;
    push::<u8>(&mut criterion, (208, 320), 500.0, 1000, 4)?;
    push::<u16>(&mut criterion, (512, 512), 20_000.0, 400, 1)?;
    push::<u8>(&mut criterion, (1024, 1024), 300.0, 200, 1)
}
