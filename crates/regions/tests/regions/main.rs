//! The regions crate against naive twins, imageproc and arithmetic.

mod curves;
mod labelling;
mod linking;
mod measures;

use meltwatch_core::Pixel;
use meltwatch_regions::{Connectivity, Labeller, Regions, Threshold};
use ndarray::{Array2, ArrayView2};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Images on both sides of each vector width, from nearly empty to nearly full.
fn images() -> impl Strategy<Value = Array2<u8>> {
    (2..12usize, 1..200usize, 0.0..1.0).prop_flat_map(|(rows, columns, fill): (_, _, f64)| {
        prop::collection::vec((prop::bool::weighted(fill.powi(2)), 1..=255u8), rows * columns)
            .prop_map(move |pixels| pixels.iter().map(|&(lit, value)| u8::from(lit) * value).collect())
            .prop_map(move |pixels| Array2::from_shape_vec((rows, columns), pixels).unwrap())
    })
}

fn lit<P: Pixel>(image: ArrayView2<P>, connectivity: Connectivity) -> Regions {
    let mut labeller = Labeller::new(connectivity);
    labeller.label(image, &Threshold::above(0.0));
    labeller.into_regions()
}
