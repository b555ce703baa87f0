//! The thresholds that cut one input into at most 256 bins.

use fearless_simd::{f32x16, prelude::*, u32x16};
use meltwatch_core::{Error, Result};

pub(super) const BINS: usize = 256;

/// Ascending, and padded with infinity. A value's bin is the number of edges below it.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Edges([[f32; 16]; 16]);

impl Edges {
    /// Quantiles of a sample of (value, mass). An input with few distinct values gets a bin for each.
    pub fn quantiles(mut sample: Vec<(f32, f32)>) -> Self {
        sample.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let distinct: Vec<(f32, f64)> = sample
            .chunk_by(|a, b| a.0 == b.0)
            .map(|equal| (equal[0].0, equal.iter().map(|&(_, mass)| f64::from(mass)).sum()))
            .collect();

        // A value that fills many bins' worth, such as a black background, must not use them up.
        let max_bin_mass = distinct.iter().map(|&(_, mass)| mass).sum::<f64>() / BINS as f64;
        let mut remaining: f64 = distinct.iter().map(|&(_, mass)| mass.min(max_bin_mass)).sum();
        let (mut edges, mut in_bin) = (Vec::new(), 0.0);
        for (index, pair) in distinct.windows(2).enumerate() {
            let ((low, mass), (high, next_mass)) = (pair[0], pair[1]);
            in_bin += mass.min(max_bin_mass);
            let free = BINS - edges.len();
            let full = in_bin >= remaining / free as f64 || next_mass >= max_bin_mass;
            if free > 1 && (full || distinct.len() - index <= free) {
                let middle = low.midpoint(high);
                edges.push(if middle < high { middle } else { low });
                (remaining, in_bin) = (remaining - in_bin, 0.0);
            }
        }
        Self::padded(&edges)
    }

    /// Checks saved edges.
    pub fn new(edges: &[f32]) -> Result<Self> {
        if edges.len() >= BINS || !edges.is_sorted() || !edges.iter().all(|edge| edge.is_finite()) {
            return Err(Error::corrupt_data(
                "an input must have at most 255 bin edges, finite and ascending",
            ));
        }
        Ok(Self::padded(edges))
    }

    fn padded(edges: &[f32]) -> Self {
        let mut padded = [[f32::INFINITY; 16]; 16];
        padded.as_flattened_mut()[..edges.len()].copy_from_slice(edges);
        Self(padded)
    }

    /// The highest value in `bin`.
    pub fn upper_edge(&self, bin: u8) -> f32 {
        self.0.as_flattened()[usize::from(bin)]
    }

    pub fn to_vec(&self) -> Vec<f32> {
        self.0.into_iter().flatten().filter(|edge| edge.is_finite()).collect()
    }

    /// The bin of each value: first its row of 16 edges, for 16 values at once, then its index in that row.
    #[inline(always)]
    pub fn bins<S: Simd>(&self, simd: S, values: &[f32; 64]) -> [u8; 64] {
        let mut rows = [0; 64];
        for (values, rows) in values.as_chunks::<16>().0.iter().zip(rows.as_chunks_mut::<16>().0) {
            let values = f32x16::load_array_ref(simd, values);
            let mut row = u32x16::splat(simd, 0);
            for edges in &self.0[..15] {
                row = values.simd_gt(edges[15]).select(row + 16, row);
            }
            row.store_array(rows);
        }
        let mut bins = [0; 64];
        for ((bin, row), &value) in bins.iter_mut().zip(rows).zip(values) {
            let edges = f32x16::load_array_ref(simd, &self.0[row as usize / 16 % 16]);
            *bin = (row + edges.simd_lt(value).to_bitmask().count_ones()) as u8;
        }
        bins
    }
}
