use crate::{AnyClassifier, Examples};
use meltwatch_core::{Error, Progress, Result};
use ndarray::{ArrayView2, ArrayViewMut2};

/// A fitted model that gives each row of inputs a probability for each class. Class 0 is "normal".
///
/// Rows come in either memory order. Column-major rows, one contiguous plane an input, are the fast
/// case for a [`Forest`](crate::Forest).
pub trait Classifier: Send + Sync {
    /// The number of columns in a row.
    fn inputs(&self) -> usize;

    /// The highest class number plus one.
    fn classes(&self) -> usize;

    /// Fills `out`, of shape (rows, [`classes`](Self::classes)), so that each row sums to 1. A row that
    /// cannot be assessed, because an input that the model uses is not finite, gets NaN.
    fn probabilities(&self, rows: ArrayView2<f32>, out: ArrayViewMut2<f32>) -> Result<()>;

    /// Like [`probabilities`](Self::probabilities), for a caller who only asks whether the probability
    /// of an anomaly (1 minus that of class 0) reaches `threshold`. A row that is clearly on one side
    /// may get an estimate on that side, if that saves time. It depends on no other row.
    fn probabilities_near(
        &self,
        rows: ArrayView2<f32>,
        threshold: f32,
        out: ArrayViewMut2<f32>,
    ) -> Result<()> {
        let _ = threshold;
        self.probabilities(rows, out)
    }

    /// Writes each row's most probable class; a tie goes to the lower number. Fails on a row that
    /// cannot be assessed.
    fn predict(&self, rows: ArrayView2<f32>, out: &mut [u8]) -> Result<()> {
        check_shapes(self, rows.dim(), (out.len(), self.classes()))?;
        // A few rows fit on the stack, so a live detector does not allocate.
        let (mut stack, mut heap, length) = ([0.0; 256], Vec::new(), out.len() * self.classes());
        let buffer = stack.get_mut(..length).unwrap_or_else(|| {
            heap.resize(length, 0.0);
            &mut heap
        });
        let mut probabilities = ArrayViewMut2::from_shape((out.len(), self.classes()), buffer)
            .expect("the buffer has this length");
        self.probabilities(rows, probabilities.view_mut())?;
        for (index, (row, label)) in probabilities.rows().into_iter().zip(out).enumerate() {
            if row.iter().any(|p| p.is_nan()) {
                return Err(unassessable_row_error(index));
            }
            *label =
                (0..row.len()).fold(0, |best, class| if row[class] > row[best] { class } else { best }) as u8;
        }
        Ok(())
    }

    /// For each column, whether the model reads it. The others may hold anything, so a caller need
    /// not compute them.
    fn used_inputs(&self) -> Vec<bool> {
        vec![true; self.inputs()]
    }

    /// The importance of each column, summing to 1, if the model provides them.
    fn importances(&self) -> Option<Vec<f64>> {
        None
    }

    /// The name in error messages.
    fn name(&self) -> &str {
        std::any::type_name::<Self>()
    }
}

/// Makes a classifier from examples. The parameters of each built-in classifier are one, and so is a
/// closure from `&Examples` to `Result<AnyClassifier>`.
pub trait Learner: Send + Sync {
    /// Fits a classifier with `examples.inputs()` inputs and `examples.classes()` classes.
    fn learn(&self, examples: &Examples, progress: &Progress) -> Result<AnyClassifier>;
}

impl<F: Fn(&Examples) -> Result<AnyClassifier> + Send + Sync> Learner for F {
    fn learn(&self, examples: &Examples, progress: &Progress) -> Result<AnyClassifier> {
        progress.check_cancelled()?;
        self(examples)
    }
}

pub(crate) fn unassessable_row_error(index: usize) -> Error {
    Error::input(format!("row {index} cannot be classified: an input or its probability is not finite"))
}

/// Checks the shapes of the arguments of [`Classifier::probabilities`].
pub(crate) fn check_shapes<C: Classifier + ?Sized>(
    model: &C,
    rows: (usize, usize),
    out: (usize, usize),
) -> Result<()> {
    if rows.1 != model.inputs() {
        let (actual, name, expected) = (rows.1, model.name(), model.inputs());
        return Err(Error::shape_mismatch(format!(
            "`rows` has {actual} columns, but the {name} expects {expected}"
        )));
    }
    let expected = (rows.0, model.classes());
    if out != expected {
        return Err(Error::shape_mismatch(format!("`out` has shape {out:?}, expected {expected:?}")));
    }
    Ok(())
}
