//! The network that scores a candidate: one hidden layer of rectified linear units.
//!
//! `cargo run --release -p meltwatch-hotspots --example fit_classifier` reproduces its weights.

use super::features::{FEATURE_COUNT, Surroundings, compute_features};
use super::probe::Probe;
use super::series::Series;
use super::weights::{HIDDEN_BIASES, HIDDEN_WEIGHTS, OUTPUT_BIAS, OUTPUT_WEIGHTS};
use crate::params::Config;
use crate::scene::Sample;
use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use meltwatch_core::simd_level;

/// The features of a candidate, and the log odds that it is a hot-spot.
pub(super) fn classify<P: Sample>(
    probe: &Probe,
    surroundings: &Surroundings,
    config: &Config,
) -> ([f32; FEATURE_COUNT], f32) {
    dispatch!(simd_level(), simd => evaluate::<_, P>(simd, probe, surroundings, config))
}

/// No multiply-add is fused and the order of the sums is fixed, so every processor gives the same result.
#[simd]
fn evaluate<S: Simd, P: Sample>(
    simd: S,
    probe: &Probe,
    surroundings: &Surroundings,
    config: &Config,
) -> ([f32; FEATURE_COUNT], f32) {
    let series = Series::read(simd, probe, &surroundings.scene.foreground);
    let features = compute_features::<S, P>(simd, probe, &series, surroundings, config);
    // Two sums for each half of the layer keep the adders busy.
    let mut sums = [[f32x16::splat(simd, 0.0); 2]; 2];
    for (rows, inputs) in HIDDEN_WEIGHTS.as_chunks::<2>().0.iter().zip(features.as_chunks::<2>().0) {
        for parity in 0..2 {
            for (sum, weights) in sums[parity].iter_mut().zip(rows[parity].as_chunks::<16>().0) {
                *sum += f32x16::load_array_ref(simd, weights) * inputs[parity];
            }
        }
    }
    let mut outputs = f32x16::splat(simd, 0.0);
    for (half, (biases, weights)) in
        HIDDEN_BIASES.as_chunks::<16>().0.iter().zip(OUTPUT_WEIGHTS.as_chunks::<16>().0).enumerate()
    {
        let hidden = (sums[0][half] + sums[1][half] + f32x16::load_array_ref(simd, biases)).max(0.0);
        outputs += hidden * f32x16::load_array_ref(simd, weights);
    }
    (features, outputs.to_array().iter().fold(OUTPUT_BIAS, |sum, output| sum + output))
}
