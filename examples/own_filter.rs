//! A filter of your own in the bank. The segmenter tiles it, threads it and ranks it with the others.

use meltwatch::features::{Bank, Feature, Filter};
use meltwatch::layers::segmenter::{LabelledLayer, Segmenter};
use meltwatch::ndarray::{ArrayView2, ArrayViewMut2, Zip};
use meltwatch::sim::layers::Build;

/// How far a pixel is from the mean of four others, this many pixels away.
struct Cross(usize);

impl Filter for Cross {
    fn name(&self) -> String {
        format!("cross {}", self.0)
    }

    fn margin(&self) -> usize {
        self.0
    }

    fn apply(&self, window: ArrayView2<f32>, out: ArrayViewMut2<f32>) -> meltwatch::Result<()> {
        let (middle, far) = (self.0, 2 * self.0);
        Zip::from(out).and(window.windows((far + 1, far + 1))).for_each(|out, near| {
            let around = near[[0, middle]] + near[[far, middle]] + near[[middle, 0]] + near[[middle, far]];
            *out = (near[[middle, middle]] - around / 4.0).abs();
        });
        Ok(())
    }
}

fn main() -> meltwatch::Result<()> {
    let crops = Build::params().samples(20)?;
    let layers: Vec<_> =
        crops.iter().map(|crop| LabelledLayer::new(crop.image.clone(), crop.anomalous())).collect();
    let bank = Bank::default().with(Feature::pixel().gaussian(1.0).filter(Cross(9)))?;
    let model = Segmenter::params().bank(bank).fit(&layers)?;
    for (name, share) in model.importances().unwrap_or_default().iter().take(8) {
        println!("{:4.1}%  {name}", 100.0 * share);
    }
    Ok(())
}
