//! A classifier of your own, cross-validated beside the forest.

use meltwatch::classifiers::{AnyClassifier, Classifier, Examples};
use meltwatch::features::{Bank, Feature, Normalisation};
use meltwatch::layers::evaluation::Evaluation;
use meltwatch::layers::segmenter::{LabelledLayer, Segmenter};
use meltwatch::ndarray::{ArrayView2, ArrayViewMut2};
use meltwatch::sim::layers::Build;

/// Calls a pixel anomalous when its one feature is far from the mean of the normal pixels.
struct Outlier {
    mean: f32,
    deviation: f32,
}

impl Classifier for Outlier {
    fn inputs(&self) -> usize {
        1
    }

    fn classes(&self) -> usize {
        2
    }

    fn probabilities(&self, rows: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) -> meltwatch::Result<()> {
        for (row, mut out) in rows.outer_iter().zip(out.outer_iter_mut()) {
            let square = ((row[0] - self.mean) / self.deviation).powi(2);
            out[1] = square / (square + 9.0);
            out[0] = 1.0 - out[1];
        }
        Ok(())
    }
}

/// Any function of this shape is a `Learner`.
fn learn(examples: &Examples) -> meltwatch::Result<AnyClassifier> {
    let pairs = examples.rows().into_iter().zip(examples.labels());
    let normal: meltwatch::ndarray::Array1<f32> =
        pairs.filter(|pair| *pair.1 == 0).map(|pair| *pair.0).collect();
    Ok(AnyClassifier::custom(Outlier { mean: normal.mean().unwrap_or(0.0), deviation: normal.std(0.0) }))
}

fn main() -> meltwatch::Result<()> {
    // Crops that a part fills, so that there is no edge to tell from an anomaly.
    let crops = Build::params().fill(1.0).samples(12)?;
    let layers: Vec<_> =
        crops.iter().map(|crop| LabelledLayer::new(crop.image.clone(), crop.anomalous())).collect();
    let contrast = Feature::pixel().gaussian(1.5).over(&Feature::background(16));
    let own = Segmenter::params().bank(Bank::new(Normalisation::Level, [contrast])?).learner(learn);
    for (name, recipe) in [("outlier", own), ("forest", Segmenter::params())] {
        let evaluation = Evaluation::params().segmenter(recipe).folds(3).run(&layers)?;
        println!("{name}: Dice {:.3}", evaluation.pooled.anomalies().dice().unwrap_or(f64::NAN));
    }
    Ok(())
}
