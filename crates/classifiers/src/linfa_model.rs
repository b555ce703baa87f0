use crate::{AnyClassifier, Classifier, Examples, check_shapes};
use linfa::dataset::Pr;
use linfa::traits::PredictInplace;
use linfa::{Dataset, Float};
use meltwatch_core::{Result, check};
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, Ix1};
use std::marker::PhantomData;

/// What a linfa model predicts for a row: a class number, `true` for an anomaly, or an anomaly's
/// probability.
pub trait LinfaTarget: 'static {
    /// A class and its probability. The remainder goes to class 0.
    fn class(&self) -> (usize, f32);
}

impl LinfaTarget for usize {
    fn class(&self) -> (usize, f32) {
        (*self, 1.0)
    }
}

impl LinfaTarget for bool {
    fn class(&self) -> (usize, f32) {
        (usize::from(*self), 1.0)
    }
}

impl LinfaTarget for Pr {
    fn class(&self) -> (usize, f32) {
        (1, **self)
    }
}

struct LinfaModel<M, F, T> {
    model: M,
    inputs: usize,
    classes: usize,
    types: PhantomData<fn(F) -> T>,
}

impl AnyClassifier {
    /// A fitted linfa model as a classifier. linfa's models do not tell their number of inputs or
    /// classes, so give those that it was fitted with.
    pub fn from_linfa<M, F, T>(model: M, inputs: usize, classes: usize) -> Result<Self>
    where
        M: PredictInplace<Array2<F>, Array1<T>> + Send + Sync + 'static,
        F: Float,
        T: LinfaTarget,
    {
        check::ensure(inputs >= 1, "inputs", inputs, "at least 1")?;
        check::ensure_in_range("classes", classes, 2..=256)?;
        Ok(Self::custom(LinfaModel { model, inputs, classes, types: PhantomData }))
    }
}

impl<M, F, T> Classifier for LinfaModel<M, F, T>
where
    M: PredictInplace<Array2<F>, Array1<T>> + Send + Sync,
    F: Float,
    T: LinfaTarget,
{
    fn inputs(&self) -> usize {
        self.inputs
    }

    fn classes(&self) -> usize {
        self.classes
    }

    fn probabilities(&self, rows: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) -> Result<()> {
        check_shapes(self, rows.dim(), out.dim())?;
        out.fill(f32::NAN);
        // Some linfa models panic on NaN or on no rows, and others answer as if nothing were wrong.
        let finite: Vec<_> =
            (0..rows.nrows()).filter(|&row| rows.row(row).iter().all(|v| v.is_finite())).collect();
        if finite.is_empty() {
            return Ok(());
        }
        let records = to_records(rows.select(Axis(0), &finite).view());
        let mut targets = self.model.default_target(&records);
        self.model.predict_inplace(&records, &mut targets);
        for (&row, target) in finite.iter().zip(&targets) {
            let (class, probability) = target.class();
            check::ensure_in_range("class", class, 0..=self.classes - 1)?;
            let mut out = out.row_mut(row);
            out.fill(0.0);
            out[0] = 1.0 - probability;
            out[class] += probability;
        }
        Ok(())
    }

    fn name(&self) -> &str {
        std::any::type_name::<M>()
    }
}

impl Examples<'_> {
    /// Copies the rows, labels and weights into a linfa dataset of `f32` or `f64`.
    pub fn to_linfa<F: Float>(&self) -> Dataset<F, usize, Ix1> {
        let labels = self.labels().iter().map(|&label| usize::from(label)).collect();
        let weights = self.weights().unwrap_or_default().iter().copied().collect();
        Dataset::new(to_records(self.rows()), labels).with_weights(weights)
    }
}

/// Row-major, which linfa's neighbour searches need.
fn to_records<F: Float>(rows: ArrayView2<f32>) -> Array2<F> {
    Array2::from_shape_fn(rows.dim(), |index| F::cast(rows[index]))
}
