use crate::binary::StandardScaler;
use fearless_simd::{dispatch, f32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;
use ndarray::{ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

/// Support vectors are scored this many at a time. Sums keep this width on every processor, and no
/// multiply-add is fused, so a decision does not depend on the vector instructions.
const LANES: usize = 16;
type Lanes = [f32; LANES];

/// The decision function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Boundary {
    scalers: Vec<StandardScaler>,
    shape: Shape,
    bias: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Shape {
    Linear {
        normal: Vec<f64>,
    },
    /// Each block holds the coefficients of [`LANES`] support vectors, then each of their inputs.
    Rbf {
        gamma: f32,
        blocks: Vec<Lanes>,
    },
}

impl Boundary {
    /// From the solver's signed `coefficients` of standardised `rows`. Without `gamma`, the kernel is linear.
    pub fn new(
        scalers: &[StandardScaler],
        rows: ArrayView2<f64>,
        coefficients: &[f64],
        gamma: Option<f64>,
        bias: f64,
    ) -> Self {
        let shape = match gamma {
            None => {
                let weigh =
                    |column: ArrayView1<f64>| column.iter().zip(coefficients).map(|(x, a)| x * a).sum();
                Shape::Linear { normal: rows.columns().into_iter().map(weigh).collect() }
            }
            Some(gamma) => {
                let support: Vec<_> = (0..rows.nrows()).filter(|&row| coefficients[row] != 0.0).collect();
                let mut blocks = Vec::new();
                for members in support.chunks(LANES) {
                    let gather = |values: ArrayView1<f64>| -> Lanes {
                        std::array::from_fn(|lane| members.get(lane).map_or(0.0, |&row| values[row] as f32))
                    };
                    blocks.push(gather(coefficients.into()));
                    blocks.extend(rows.columns().into_iter().map(gather));
                }
                Shape::Rbf { gamma: gamma as f32, blocks }
            }
        };
        Self { scalers: scalers.to_vec(), shape, bias }
    }

    pub fn inputs(&self) -> usize {
        self.scalers.len()
    }

    pub fn is_valid(&self) -> bool {
        let is_shape_valid = match &self.shape {
            Shape::Linear { normal } => normal.len() == self.inputs() && normal.iter().all(|x| x.is_finite()),
            Shape::Rbf { gamma, blocks } => {
                (f32::MIN_POSITIVE..=f32::MAX).contains(gamma)
                    && blocks.len().is_multiple_of(self.inputs() + 1)
                    && blocks.as_flattened().iter().all(|x| x.is_finite())
            }
        };
        is_shape_valid
            && self.inputs() > 0
            && self.bias.is_finite()
            && self.scalers.iter().all(StandardScaler::is_finite)
    }

    pub fn decision(&self, row: ArrayView1<f32>) -> f64 {
        let sum: f64 = match &self.shape {
            Shape::Linear { normal } => {
                let inputs = row.iter().zip(&self.scalers).map(|(&x, scaler)| f64::from(scaler.apply(x)));
                inputs.zip(normal).map(|(x, weight)| x * weight).sum()
            }
            Shape::Rbf { gamma, blocks } => {
                let sums = dispatch!(meltwatch_core::simd_level(), simd => sum_rbf_kernels(simd, row, &self.scalers, *gamma, blocks));
                sums.into_iter().map(f64::from).sum()
            }
        };
        sum + self.bias
    }
}

#[simd]
fn sum_rbf_kernels<S: Simd>(
    simd: S,
    row: ArrayView1<f32>,
    scalers: &[StandardScaler],
    gamma: f32,
    blocks: &[Lanes],
) -> Lanes {
    let mut sums = f32x16::splat(simd, 0.0);
    for block in blocks.chunks_exact(scalers.len() + 1) {
        let mut squares = f32x16::splat(simd, 0.0);
        for (input, (scaler, support)) in scalers.iter().zip(&block[1..]).enumerate() {
            let difference = f32x16::from_slice(simd, support) - scaler.apply(row[input]);
            squares += difference * difference;
        }
        sums += f32x16::from_slice(simd, &block[0])
            * exp2_negative(simd, squares * (gamma * std::f32::consts::LOG2_E));
    }
    sums.into()
}

/// 2^-x for x of 0 or more, to 3 parts in 10^7.
#[inline(always)]
fn exp2_negative<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    // Adding this leaves the nearest integer in a float's lowest bits, with the exponent's bias.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    // Beyond this the kernel is as good as 0, and its products would be slow subnormal numbers.
    let x = x.min(f32x16::splat(simd, 60.0));
    let rounded = f32x16::splat(simd, ROUNDER) - x;
    let remainder = (f32x16::splat(simd, ROUNDER) - rounded - x) * std::f32::consts::LN_2;
    let mut series = f32x16::splat(simd, 1.0 / 720.0);
    for term in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series * remainder + term;
    }
    series * (rounded.bitcast::<u32x16<S>>() << 23).bitcast::<f32x16<S>>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::{array, aview1};

    #[test]
    fn one_support_vector_gives_the_gaussian() {
        let scalers = [StandardScaler { mean: 0.0, factor: 1.0 }];
        let boundary = Boundary::new(&scalers, array![[0.0]].view(), &[1.0], Some(0.5), 0.0);
        for x in (0..2000).map(|step| step as f32 / 100.0).chain([1e30]) {
            let expected = (-0.5 * f64::from(x).powi(2)).exp();
            assert!((boundary.decision(aview1(&[x])) - expected).abs() < 3e-7, "at {x}");
        }
    }
}
