//! Our side of benches/peers/rows_layers.py.
//!
//! - `peer_layers simulate DIRECTORY crops|plates COUNT SEED` writes simulated `images` and `masks`.
//! - `peer_layers features IMAGE OUT.npy` times the paper's bank, and writes the features of one tile.
//! - `peer_layers segment MODEL IMAGES` times each image from pixels to mask.

use meltwatch::features::{Bank, FeatureExtractor, Tile};
use meltwatch::io::{self, LAYER_MODEL, Layers, ReadOptions};
use meltwatch::layers::segmenter::Segmenter;
use meltwatch::ndarray::{Axis, stack};
use meltwatch::sim::layers::BuildParams;
use meltwatch::with_pixels;
use meltwatch_benches::{Result, best_time};
use std::path::Path;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["simulate", directory, kind, count, seed] => {
            let params = if kind == "plates" { BuildParams::plate() } else { BuildParams::default() };
            simulate(directory.as_ref(), &params.seed(seed.parse()?), count.parse()?)
        }
        ["features", image, out] => features(image, out),
        ["segment", model, images] => segment(model, images),
        _ => Err("expected `simulate`, `features` or `segment`, with its arguments".into()),
    }
}

fn simulate(directory: &Path, params: &BuildParams, count: usize) -> Result<()> {
    for (index, layer) in params.samples(count)?.into_iter().enumerate() {
        io::write_mask(directory.join(format!("masks/{index:04}.png")), layer.truth.view())?;
        io::write_image(directory.join(format!("images/{index:04}.tif")), &layer.image.into())?;
    }
    Ok(())
}

fn features(image: &str, out: &str) -> Result<()> {
    let (image, bank) = (io::read_image(image, &ReadOptions::default())?, Bank::paper());
    let (seconds, scene) = best_time(5, || {
        let normalised = with_pixels!(&image, |pixels| bank.normalisation().apply(pixels.view()))?;
        let scene = FeatureExtractor::new(&bank, vec![normalised], None)?;
        scene.map_tiles(&Tile::cover(image.dim()), |_, features| {
            Ok(std::hint::black_box(features).get(0).len())
        })?;
        Ok(scene)
    })?;
    let planes = scene.with_tile(&Tile { rows: 0..400, columns: 0..400 }, |features| {
        Ok(stack(Axis(0), &(0..bank.feature_count()).map(|index| features.get(index)).collect::<Vec<_>>()))
    })??;
    ndarray_npy::write_npy(out, &planes)?;
    println!("{seconds}");
    Ok(())
}

fn segment(model: &str, images: &str) -> Result<()> {
    let model: Segmenter = io::load_model(model, LAYER_MODEL)?;
    let (layers, mut total) = (Layers::open(images, &ReadOptions::default())?, 0.0);
    for index in 0..layers.len() {
        let channels = [layers.read(index)?];
        total += best_time(3, || model.segment_channels(&channels, None))?.0;
    }
    println!("{}", total / layers.len() as f64);
    Ok(())
}
