//! A fully connected neural network of two classes.

mod fit;
mod network;

pub use fit::MlpParams;

use crate::any::Single;
use crate::binary::{self, StandardScaler};
use crate::{AnyClassifier, Classifier};
use meltwatch_core::{Error, Result};
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2};
use network::Network;
use serde::{Deserialize, Serialize};

/// A fully connected network that tells class 1 from class 0, with rectified hidden layers and a sigmoid
/// output. It standardises its inputs, and predicts without allocating.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "MlpData")]
pub struct Mlp(MlpData);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct MlpData {
    scalers: Vec<StandardScaler>,
    network: Network,
}

impl TryFrom<MlpData> for Mlp {
    type Error = Error;

    fn try_from(data: MlpData) -> Result<Self> {
        let inputs = data.scalers.len();
        if !(inputs > 0
            && data.scalers.iter().all(StandardScaler::is_finite)
            && data.network.is_valid(inputs))
        {
            return Err(Error::corrupt_data(
                "the neural network has non-finite weights or inconsistent layer sizes",
            ));
        }
        Ok(Self(data))
    }
}

impl Mlp {
    /// The settings, to change and then [`fit`](MlpParams::fit).
    pub fn params() -> MlpParams {
        MlpParams::default()
    }

    fn log_odds(&self, row: ArrayView1<f32>) -> f64 {
        self.0.network.log_odds(row.iter().zip(&self.0.scalers).map(|(&x, scaler)| scaler.apply(x).into()))
    }
}

impl Classifier for Mlp {
    fn inputs(&self) -> usize {
        self.0.scalers.len()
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
        "neural network"
    }
}

impl From<Mlp> for AnyClassifier {
    fn from(model: Mlp) -> Self {
        Single::Mlp(model).into()
    }
}
