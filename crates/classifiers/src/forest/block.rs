//! A block of rows as bit sets, from which any split follows in three loads and two operations.

use super::edges::Edges;
use fearless_simd::{f32x16, prelude::*, u8x64, u64x8};
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, Axis};

/// The rows of a block.
pub(super) const BLOCK: usize = 512;

/// A set of a block's rows, one bit each.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct RowSet(pub [u64; BLOCK / 64]);

impl RowSet {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> u64x8<S> {
        u64x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn of<S: Simd>(bits: u64x8<S>) -> Self {
        Self(bits.to_array())
    }

    pub fn contains(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }
}

/// One input of a block, with each row's bin written as 16 h + l.
#[derive(Clone, Default)]
pub(super) struct BinnedInput {
    /// At `k`, the rows with h < k.
    high: [RowSet; 17],
    /// At `k`, the rows with l <= k.
    low: [RowSet; 16],
}

impl BinnedInput {
    /// The rows in `bin` or a lower one.
    #[inline(always)]
    pub fn at_most<S: Simd>(&self, simd: S, bin: u8) -> u64x8<S> {
        let (high, low) = (usize::from(bin / 16), usize::from(bin % 16));
        self.high[high].load(simd) | self.high[high + 1].load(simd) & self.low[low].load(simd)
    }
}

/// Bins the used inputs of the rows `members`, which ascend, and returns those rows that are finite.
#[simd]
pub(super) fn load<S: Simd>(
    simd: S,
    rows: ArrayView2<f32>,
    members: &[usize],
    edges: &[Option<Box<Edges>>],
    block: &mut [BinnedInput],
) -> RowSet {
    let mut finite = RowSet::default();
    for (word, members) in finite.0.iter_mut().zip(members.chunks(64)) {
        *word = u64::MAX >> (64 - members.len());
    }
    let mut gathered = [0.0; 64];
    for ((column, edges), input) in rows.axis_iter(Axis(1)).zip(edges).zip(block) {
        let Some(edges) = edges else { continue };
        let mut bits = [RowSet::default(); 8];
        for (word, members) in members.chunks(64).enumerate() {
            let is_contiguous = members.get(63) == Some(&(members[0] + 63));
            let values = match column.to_slice().and_then(|plane| plane[members[0]..].first_chunk()) {
                Some(values) if is_contiguous => values,
                _ => {
                    gathered.iter_mut().zip(members).for_each(|(value, &row)| *value = column[row]);
                    &gathered
                }
            };
            finite.0[word] &= finite_values(simd, values);
            let bins = u8x64::load_array(simd, edges.bins(simd, values));
            for (bit, rows) in bits.iter_mut().enumerate() {
                rows.0[word] = (bins & (1 << bit)).simd_eq(0).to_bitmask();
            }
        }
        at_most_each(simd, &bits[4..], &mut input.high[1..]);
        at_most_each(simd, &bits[..4], &mut input.low);
    }
    finite
}

#[inline(always)]
fn finite_values<S: Simd>(simd: S, values: &[f32; 64]) -> u64 {
    let mut finite = 0;
    for (part, values) in values.as_chunks::<16>().0.iter().enumerate() {
        finite |= f32x16::load_array_ref(simd, values).is_finite().to_bitmask() << (16 * part);
    }
    finite
}

/// From the rows in which each of four bits is clear, lowest first, the rows whose number is at most 0 to 15.
#[inline(always)]
fn at_most_each<S: Simd>(simd: S, clear: &[RowSet], sets: &mut [RowSet]) {
    let mut at_most = [u64x8::splat(simd, u64::MAX); 16];
    for (bit, clear) in clear[..4].iter().enumerate() {
        let clear = clear.load(simd);
        for number in 0..1 << bit {
            at_most[number + (1 << bit)] = clear | at_most[number];
            at_most[number] &= clear;
        }
    }
    for (set, rows) in sets.iter_mut().zip(at_most) {
        *set = RowSet::of(rows);
    }
}
