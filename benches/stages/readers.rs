//! Opening a file and reading all its images, from the page cache.

use criterion::{Criterion, Throughput};
use meltwatch::io::{self, StackScale};
use meltwatch::sim::layers::{Build, BuildParams};
use meltwatch::{Frames, Image, Spacing};

fn main() -> meltwatch::Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let directory = tempfile::tempdir()?;
    let at = |name: &str| directory.path().join(name);
    let (crops, plate) =
        (Build::params().build()?, BuildParams::plate().layers(1).build()?.layer(0).image.into());
    io::write_tiff(at("crops.tif"), &crops, StackScale::Unknown)?;
    io::write_nrrd(at("crops.nrrd"), &crops, Spacing::cube(0.1))?;
    io::write_image(at("plate.tif"), &plate)?;
    io::write_image(at("plate.png"), &plate)?;

    let mut group = criterion.benchmark_group("readers");
    for name in ["crops.tif", "crops.nrrd", "plate.tif", "plate.png"] {
        let (info, mut image) = (io::open(at(name), &Default::default())?.info(), Image::default());
        group.throughput(Throughput::Bytes((2 * info.len * info.dim.0 * info.dim.1) as u64));
        group.bench_function(name, |b| {
            b.iter(|| {
                let source = io::open(at(name), &Default::default())?;
                (0..info.len).try_for_each(|index| source.read_into(index, &mut image))
            })
        });
    }
    Ok(())
}
