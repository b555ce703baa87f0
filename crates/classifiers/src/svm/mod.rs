//! A support vector machine of two classes. linfa-svm solves; this module stores and evaluates the model.

mod boundary;
mod fit;
#[cfg(test)]
mod tests;

pub use fit::{Kernel, SvmParams};

use crate::any::Single;
use crate::{AnyClassifier, Classifier, binary};
use boundary::Boundary;
use meltwatch_core::{Error, Result};
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2};
use serde::{Deserialize, Serialize};

/// A support vector machine that tells class 1 from class 0. It standardises its inputs, and predicts
/// without allocating.
///
/// Its probability is a sigmoid of the [`decision`](Self::decision) value, 0.5 on the boundary.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "SvmData")]
pub struct Svm(SvmData);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SvmData {
    boundary: Boundary,
    /// The log-odds at a decision value of 1.
    slope: f64,
}

impl TryFrom<SvmData> for Svm {
    type Error = Error;

    fn try_from(data: SvmData) -> Result<Self> {
        if !(data.boundary.is_valid() && data.slope.is_finite() && data.slope > 0.0) {
            return Err(Error::corrupt_data("the SVM has non-finite parameters or inconsistent lengths"));
        }
        Ok(Self(data))
    }
}

impl Svm {
    /// The settings, to change and then [`fit`](SvmParams::fit).
    pub fn params() -> SvmParams {
        SvmParams::default()
    }

    /// A row's signed distance from the boundary, in margins: above 0 for class 1. `None` if the row has
    /// the wrong length or a value that is not finite.
    pub fn decision(&self, row: ArrayView1<f32>) -> Option<f64> {
        let is_valid = row.len() == self.inputs() && row.iter().all(|value| value.is_finite());
        is_valid.then(|| self.0.boundary.decision(row))
    }

    fn log_odds(&self, row: ArrayView1<f32>) -> f64 {
        self.0.slope * self.0.boundary.decision(row)
    }
}

impl Classifier for Svm {
    fn inputs(&self) -> usize {
        self.0.boundary.inputs()
    }

    fn classes(&self) -> usize {
        2
    }

    fn probabilities(&self, rows: ArrayView2<f32>, out: ArrayViewMut2<f32>) -> Result<()> {
        binary::probabilities(self, |row| self.log_odds(row), rows, out)
    }

    fn predict(&self, rows: ArrayView2<f32>, out: &mut [u8]) -> Result<()> {
        binary::predict(self, |row| self.log_odds(row), rows, out)
    }

    fn name(&self) -> &str {
        "SVM"
    }
}

impl From<Svm> for AnyClassifier {
    fn from(model: Svm) -> Self {
        Single::Svm(model).into()
    }
}
