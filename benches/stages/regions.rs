//! Labelling, brightness curves and linking across slices.

use criterion::{Criterion, Throughput};
use meltwatch::Pixel;
use meltwatch::ndarray::Array2;
use meltwatch::regions::{Connectivity, Curves, Labeller, Linker, Merge, Threshold};
use std::hint::black_box;

const BRIGHT: Threshold = Threshold::above(200.0);
const SIZES: [(usize, usize); 3] = [(71, 121), (512, 512), (2160, 2560)];

/// Sixteen dark frames with five moving discs, so that the processor cannot learn one frame's branches.
fn frames<P: Pixel>((rows, columns): (usize, usize)) -> Vec<Array2<P>> {
    let frame = |time: usize| {
        Array2::from_shape_fn((rows, columns), |(row, column)| {
            let lit = (1..=5).any(|disc| {
                let (y, x) =
                    ((disc * rows / 6 + time * disc) % rows, (disc * disc * 37 + time * 7) % columns);
                row.abs_diff(y).pow(2) + column.abs_diff(x).pow(2) <= disc * disc * 2 + time
            });
            P::from_f32(if lit { 250.0 } else { 100.0 })
        })
    };
    (0..16).map(frame).collect()
}

fn each_size<P: Pixel>(criterion: &mut Criterion, name: &str, mut work: impl FnMut(&Array2<P>)) {
    let mut group = criterion.benchmark_group(format!("regions/{name}"));
    for (rows, columns) in SIZES {
        let frames = frames((rows, columns));
        let mut frames = frames.iter().cycle();
        group.throughput(Throughput::Elements((rows * columns) as u64));
        group.bench_function(format!("{columns}x{rows}"), |b| b.iter(|| frames.next().map(&mut work)));
    }
}

struct Volume(usize);

impl Merge for Volume {
    fn merge(&mut self, other: Self) {
        self.0 += other.0;
    }
}

fn main() -> meltwatch::Result<()> {
    let mut criterion = Criterion::default().configure_from_args();
    let mut labeller = Labeller::new(Connectivity::Eight);
    each_size::<u8>(&mut criterion, "label u8", |frame| _ = black_box(labeller.label(frame.view(), &BRIGHT)));
    each_size::<u16>(&mut criterion, "label u16", |frame| {
        _ = black_box(labeller.label(frame.view(), &BRIGHT))
    });

    let mut curves = Curves::params().build()?;
    each_size::<u8>(&mut criterion, "label and curves", |frame| {
        curves.push(0, frame.view(), labeller.label(frame.view(), &BRIGHT).iter());
        black_box(curves.finished().count());
    });

    let mut linker = Linker::new(1);
    each_size::<u16>(&mut criterion, "label and link", |frame| {
        black_box(linker.push(labeller.label(frame.view(), &BRIGHT), |_, region, _| Volume(region.area())));
    });
    Ok(())
}
