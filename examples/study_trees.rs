//! The OT paper's study: what do more trees buy? A 90/10 split of 100 simulated crops, with 10, 50, 100
//! and 1,000 trees, for the default recipe and the paper's.
//!
//! `cargo run --release --example study_trees`. The paper's recipe learns from 200,000 of the 4.2 million
//! training pixels here; add `-- --all-pixels` to use them all, which takes minutes.

use meltwatch::layers::evaluation::Evaluation;
use meltwatch::layers::segmenter::{LabelledLayer, Segmenter, SegmenterParams};
use meltwatch::metrics::{Metric, Score};
use meltwatch::sim::layers::Build;

fn main() -> meltwatch::Result<()> {
    let crops = Build::params().samples(100)?;
    let layers: Vec<_> =
        crops.iter().map(|crop| LabelledLayer::new(crop.image.clone(), crop.anomalous())).collect();
    let all_pixels = std::env::args().any(|argument| argument == "--all-pixels");
    let paper = if all_pixels { SegmenterParams::paper() } else { SegmenterParams::paper().pixels(200_000) };

    println!("recipe    trees    Dice     IoU  precision  recall  training s  ms an image");
    for (name, recipe) in [("default", Segmenter::params()), ("paper", paper)] {
        for trees in [10, 50, 100, 1000] {
            let evaluation =
                Evaluation::params().segmenter(recipe.clone().trees(trees)).hold_out(0.1).run(&layers)?;
            let fold = &evaluation.folds[0];
            let [dice, iou, precision, recall] = [Score::Dice, Score::Iou, Score::Precision, Score::Recall]
                .map(|score| score.score(&fold.confusion).map_or("-".into(), |score| format!("{score:.3}")));
            let training = fold.training.as_secs_f64();
            let testing = 1000.0 * fold.testing.as_secs_f64() / fold.layers.len() as f64;
            println!(
                "{name:<8} {trees:>6} {dice:>7} {iou:>7} {precision:>10} {recall:>7} {training:>11.1} {testing:>12.1}"
            );
        }
    }
    Ok(())
}
