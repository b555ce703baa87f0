//! Our side of benches/peers/rows_forest.py.
//!
//! - `peer_forest rows DIRECTORY LAYERS SEED` writes the paper's features of simulated layers, and their labels.
//! - `peer_forest fit TRAIN TEST TREES REPEATS` times a forest, and writes it and its probabilities to TRAIN.

use meltwatch::classifiers::{Classifier, Examples, Forest};
use meltwatch::features::Bank;
use meltwatch::ndarray::{Array1, Array2, Axis};
use meltwatch::sim::layers::Build;
use meltwatch_benches::{Result, best_time};
use ndarray_npy::{read_npy, write_npy};
use std::path::Path;

const CROP: usize = 217 * 217;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["rows", directory, layers, seed] => write_rows(directory.as_ref(), layers.parse()?, seed.parse()?),
        ["fit", train, test, trees, repeats] => {
            fit(train.as_ref(), test.as_ref(), trees.parse()?, repeats.parse()?)
        }
        _ => Err("expected `rows DIRECTORY LAYERS SEED` or `fit TRAIN TEST TREES REPEATS`".into()),
    }
}

fn write_rows(directory: &Path, layers: usize, seed: u64) -> Result<()> {
    let bank = Bank::paper();
    let (mut rows, mut labels) = (Array2::zeros((layers * CROP, bank.feature_count())), Vec::new());
    let layers = Build::params().seed(seed).samples(layers)?;
    for (layer, mut rows) in layers.iter().zip(rows.axis_chunks_iter_mut(Axis(0), CROP)) {
        rows.assign(
            &bank.apply(layer.image.view())?.into_shape_with_order((bank.feature_count(), CROP))?.t(),
        );
        labels.extend(layer.anomalous());
    }
    write_npy(directory.join("rows.npy"), &rows)?;
    Ok(write_npy(directory.join("labels.npy"), &Array1::from(labels))?)
}

fn fit(train: &Path, test: &Path, trees: usize, repeats: usize) -> Result<()> {
    let rows: Array2<f32> = read_npy(train.join("rows.npy"))?;
    let labels = read_npy::<_, Array1<u8>>(train.join("labels.npy"))?.to_vec();
    let (fit, forest) =
        best_time(repeats, || Forest::params().trees(trees).fit(&Examples::new(rows.view(), &labels)?))?;
    std::fs::write(train.join("forest.json"), serde_json::to_vec(&forest)?)?;

    let rows: Array2<f32> = read_npy(test.join("rows.npy"))?;
    let mut out = Array2::zeros((2, rows.nrows()));
    let mut seconds = Vec::new();
    for (rows, mut out) in rows.axis_chunks_iter(Axis(0), CROP).zip(out.axis_chunks_iter_mut(Axis(1), CROP)) {
        // One plane a feature, as the filters make them.
        let planes = rows.t().as_standard_layout().into_owned();
        seconds
            .push(best_time(repeats, || forest.probabilities(planes.t(), out.view_mut().reversed_axes()))?.0);
    }
    write_npy(train.join("probabilities.npy"), &out.row(1))?;
    println!("{}", serde_json::json!({ "fit": fit, "probabilities": seconds }));
    Ok(())
}
