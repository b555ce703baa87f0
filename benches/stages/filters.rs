//! Each filter, and the two banks.

use criterion::{Criterion, Throughput};
use meltwatch::features::{Bank, Feature, FeatureExtractor, Gabor, Normalisation, Tile};
use meltwatch::sim::layers::{Build, BuildParams};
use std::hint::black_box;

fn main() -> meltwatch::Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let pixel = Feature::pixel();
    let mut banks = vec![("paper's bank", Bank::paper()), ("default bank", Bank::default())];
    for (name, feature) in [
        ("gabor", pixel.gabor(Gabor { theta: 45.0, sigma: 3.0, wavelength: 8.0, gamma: 0.5 })),
        ("canny", Feature::canny(1.5, 3.0)),
        ("roberts", pixel.roberts()),
        ("sobel", pixel.sobel()),
        ("scharr", pixel.scharr()),
        ("prewitt", pixel.prewitt()),
        ("gaussian 3", pixel.gaussian(3.0)),
        ("gaussian 7", pixel.gaussian(7.0)),
        ("median", pixel.median()),
        ("variance", pixel.variance()),
        ("hessian", pixel.hessian_high()),
        ("maximum 8", pixel.maximum(8)),
        ("background 16", Feature::background(16)),
    ] {
        banks.push((name, Bank::new(Normalisation::Standard, [feature])?));
    }
    for build in [Build::params(), BuildParams::plate()] {
        let image = build.layers(1).build()?.layer(0).image;
        let mut group = criterion.benchmark_group(format!("filters/{}x{}", image.ncols(), image.nrows()));
        group.throughput(Throughput::Elements(image.len() as u64));
        for (name, bank) in &banks {
            group.bench_function(*name, |b| {
                b.iter(|| {
                    let scene =
                        FeatureExtractor::new(bank, vec![bank.normalisation().apply(image.view())?], None)?;
                    scene.map_tiles(&Tile::cover(image.dim()), |_, features| {
                        Ok(black_box(features).get(0).len())
                    })
                })
            });
        }
    }
    Ok(())
}
