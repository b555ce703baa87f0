//! Code common to the binary classifiers, the SVM and the MLP, which map a row to the log-odds of class 1.

use crate::classifier::unassessable_row_error;
use crate::{Classifier, Examples, check_shapes};
use meltwatch_core::{Error, Result, check};
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2};
use serde::{Deserialize, Serialize};

/// The default of the `balance` settings. For a class of 1 in 10 to 1 in 100 it puts the decision at a
/// true probability of 0.37 to 0.24: Dice is highest where that probability is half of Dice itself.
pub(crate) const DEFAULT_BALANCE: f64 = 0.25;

/// Takes one input to mean 0 and deviation 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct StandardScaler {
    pub mean: f32,
    /// 0 for an input that was constant, from which nothing was learnt.
    pub factor: f32,
}

impl StandardScaler {
    /// One for each column.
    pub fn fit(rows: ArrayView2<f32>) -> Vec<Self> {
        let fit = |column: ArrayView1<f32>| {
            let column = column.mapv(f64::from);
            let factor = column.std(0.0).recip() as f32;
            Self {
                mean: column.mean().unwrap_or(0.0) as f32,
                factor: if factor.is_finite() { factor } else { 0.0 },
            }
        };
        rows.columns().into_iter().map(fit).collect()
    }

    #[inline(always)]
    pub fn apply(self, value: f32) -> f32 {
        (value - self.mean) * self.factor
    }

    pub fn is_finite(&self) -> bool {
        self.mean.is_finite() && self.factor.is_finite()
    }
}

/// The examples of one class.
pub(crate) struct ClassRows {
    /// Row numbers, resampled so that all count the same: a heavy row is repeated, a light one may be left out.
    pub rows: Vec<usize>,
    /// The weight of each row. The mean over both classes is 1.
    pub weight: f64,
}

impl ClassRows {
    /// Both classes. With `balance` 1 their totals are made equal; with 0 they are left as they are.
    pub fn from_examples(examples: &Examples, balance: f64, learner: &str) -> Result<[Self; 2]> {
        check::ensure_in_range("balance", balance, 0.0..=1.0)?;
        if examples.classes() != 2 {
            let highest = examples.classes() - 1;
            return Err(Error::input(format!("the {learner} supports classes 0 and 1, got class {highest}")));
        }
        let weight = |row: usize| examples.weights().map_or(1.0, |weights| f64::from(weights[row]));
        let mut classes = [0, 1].map(|class| {
            let labels = examples.labels();
            let members: Vec<_> =
                (0..labels.len()).filter(|&row| labels[row] == class && weight(row) > 0.0).collect();
            let total: f64 = members.iter().map(|&row| weight(row)).sum();
            let (mut rows, mut cumulative) = (Vec::new(), 0.0);
            for &row in &members {
                cumulative += weight(row) / total * members.len() as f64;
                rows.resize(cumulative.round() as usize, row);
            }
            Self { weight: total.powf(1.0 - balance) / rows.len() as f64, rows }
        });
        let mean = classes.iter().map(Self::total).sum::<f64>()
            / classes.iter().map(|c| c.rows.len() as f64).sum::<f64>();
        classes.iter_mut().for_each(|class| class.weight /= mean);
        Ok(classes)
    }

    pub fn total(&self) -> f64 {
        self.weight * self.rows.len() as f64
    }
}

pub(crate) fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

fn anomaly(row: ArrayView1<f32>, log_odds: impl Fn(ArrayView1<f32>) -> f64) -> f32 {
    if row.iter().all(|value| value.is_finite()) { sigmoid(log_odds(row)) as f32 } else { f32::NAN }
}

/// [`Classifier::probabilities`], without allocating.
pub(crate) fn probabilities(
    model: &dyn Classifier,
    log_odds: impl Fn(ArrayView1<f32>) -> f64,
    rows: ArrayView2<f32>,
    mut out: ArrayViewMut2<f32>,
) -> Result<()> {
    check_shapes(model, rows.dim(), out.dim())?;
    for (row, mut out) in rows.rows().into_iter().zip(out.rows_mut()) {
        out[1] = anomaly(row, &log_odds);
        out[0] = 1.0 - out[1];
    }
    Ok(())
}

/// [`Classifier::predict`], without allocating.
pub(crate) fn predict(
    model: &dyn Classifier,
    log_odds: impl Fn(ArrayView1<f32>) -> f64,
    rows: ArrayView2<f32>,
    out: &mut [u8],
) -> Result<()> {
    check_shapes(model, rows.dim(), (out.len(), 2))?;
    for (index, (row, label)) in rows.rows().into_iter().zip(out).enumerate() {
        let anomaly = anomaly(row, &log_odds);
        if anomaly.is_nan() {
            return Err(unassessable_row_error(index));
        }
        *label = u8::from(anomaly > 0.5);
    }
    Ok(())
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use ndarray::Array2;
    use rand::{Rng, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    /// Points of a square, in very unlike units and with a constant third input. Class 1 is a disc that
    /// covers `fraction` of it.
    pub fn disc(count: usize, fraction: f32, seed: u64) -> (Array2<f32>, Vec<u8>) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let points: Vec<(f32, f32)> = (0..count).map(|_| rng.r#gen()).collect();
        let inside = |&(x, y): &(f32, f32)| {
            u8::from((x - 0.5).hypot(y - 0.6).powi(2) * std::f32::consts::PI < fraction)
        };
        let rows: Vec<_> = points.iter().map(|&(x, y)| [40_000.0 + 5_000.0 * x, 0.001 * y, 7.0]).collect();
        (rows.into(), points.iter().map(inside).collect())
    }

    /// The Dice score of `model` on new points of [`disc`].
    pub fn dice(model: &dyn Classifier, fraction: f32) -> f64 {
        let (rows, truth) = disc(20_000, fraction, 99);
        let mut actual = vec![0; truth.len()];
        model.predict(rows.view(), &mut actual).unwrap();
        let positive_count = |labels: &[u8]| labels.iter().map(|&label| f64::from(label)).sum::<f64>();
        let overlap: Vec<_> = truth.iter().zip(&actual).map(|(a, b)| a & b).collect();
        2.0 * positive_count(&overlap) / (positive_count(&truth) + positive_count(&actual))
    }

    /// Checks that a saved model predicts the same, and that no corrupt byte leads to a panic.
    pub fn assert_serialisation_is_safe<M: Classifier + Serialize + serde::de::DeserializeOwned>(model: &M) {
        let score = |model: &M| {
            let mut out = Array2::zeros((2, 2));
            let rows = Array2::from_shape_fn((2, model.inputs()), |(row, _)| [0.5, f32::NAN][row]);
            model.probabilities(rows.view(), out.view_mut()).unwrap();
            assert!(out[(1, 0)].is_nan() && out[(1, 1)].is_nan());
            out[(0, 1)]
        };
        let bytes = postcard::to_stdvec(model).unwrap();
        assert_eq!(score(&postcard::from_bytes(&bytes).unwrap()), score(model));
        for (index, value) in (0..bytes.len()).flat_map(|index| [(index, 0), (index, 1), (index, 0xFF)]) {
            let mut corrupted = bytes.clone();
            corrupted[index] = value;
            postcard::from_bytes(&corrupted).iter().for_each(|model| _ = score(model));
        }
    }

    #[test]
    fn row_weights_become_repeats_and_class_weights() {
        let rows = Array2::zeros((6, 1));
        let examples = Examples::new(rows.view(), &[0, 0, 0, 0, 1, 1]).unwrap();
        let examples = examples.weighted(&[0.01, 1.99, 1.0, 0.0, 6.0, 6.0]).unwrap();
        let [normal, hot] = ClassRows::from_examples(&examples, 0.0, "test").unwrap();
        assert_eq!((&normal.rows[..], &hot.rows[..]), (&[1, 1, 2][..], &[4, 5][..]));
        assert!((hot.weight / normal.weight - 6.0).abs() < 1e-6);
        let [normal, hot] = ClassRows::from_examples(&examples, 1.0, "test").unwrap();
        assert!((normal.total() - 2.5).abs() < 1e-9 && (hot.total() - 2.5).abs() < 1e-9);
    }

    #[test]
    fn third_class_is_rejected() {
        let rows = Array2::zeros((2, 1));
        let error = ClassRows::from_examples(&Examples::new(rows.view(), &[0, 2]).unwrap(), 0.0, "SVM")
            .err()
            .unwrap();
        assert_eq!(error.kind(), meltwatch_core::ErrorKind::InvalidInput);
    }
}
