use crate::{AnyClassifier, Classifier, check_shapes};
use meltwatch_core::{Result, check};
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2};

struct Closure<F> {
    inputs: usize,
    anomaly: F,
}

impl AnyClassifier {
    /// A classifier of two classes, from a function that gives one row's probability of an anomaly.
    ///
    /// ```
    /// # use meltwatch_classifiers::AnyClassifier;
    /// let bright = AnyClassifier::from_fn(1, |row| if row[0] > 200.0 { 1.0 } else { 0.0 });
    /// let mut labels = [0; 2];
    /// bright.predict(ndarray::array![[90.0], [250.0]].view(), &mut labels)?;
    /// assert_eq!(labels, [0, 1]);
    /// # Ok::<(), meltwatch_core::Error>(())
    /// ```
    pub fn from_fn(inputs: usize, anomaly: impl Fn(ArrayView1<f32>) -> f32 + Send + Sync + 'static) -> Self {
        Self::custom(Closure { inputs, anomaly })
    }
}

impl<F: Fn(ArrayView1<f32>) -> f32 + Send + Sync> Classifier for Closure<F> {
    fn inputs(&self) -> usize {
        self.inputs
    }

    fn classes(&self) -> usize {
        2
    }

    fn probabilities(&self, rows: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) -> Result<()> {
        check_shapes(self, rows.dim(), out.dim())?;
        for (row, mut out) in rows.rows().into_iter().zip(out.rows_mut()) {
            let anomaly =
                if row.iter().all(|value| value.is_finite()) { (self.anomaly)(row) } else { f32::NAN };
            if !anomaly.is_nan() {
                check::ensure_in_range("probability", anomaly, 0.0..=1.0)?;
            }
            (out[0], out[1]) = (1.0 - anomaly, anomaly);
        }
        Ok(())
    }

    fn name(&self) -> &str {
        "closure"
    }
}
