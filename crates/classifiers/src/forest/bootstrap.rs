//! The rows that one tree learns from, drawn with replacement.

use super::bins::Binned;
use meltwatch_core::{Error, Result};
use rand::Rng;
use rand_distr::WeightedAliasIndex;
use rand_xoshiro::Xoshiro256PlusPlus;

pub(super) const MAX_ROWS: usize = 1 << 28;

/// A row and how often it was drawn, packed into the word that partitions move about.
#[derive(Clone, Copy, Default)]
pub(super) struct BootstrapEntry(pub u32);

impl BootstrapEntry {
    const MAX_COUNT: u32 = 15;

    pub fn new(row: usize, count: u32) -> Self {
        Self((row as u32) << 4 | count)
    }

    pub fn row(self) -> usize {
        (self.0 >> 4) as usize
    }

    pub fn count(self) -> u32 {
        self.0 & Self::MAX_COUNT
    }
}

/// The entries of one class in one node.
#[derive(Clone, Copy)]
pub(super) struct ClassRange {
    pub class: u8,
    pub start: usize,
    pub end: usize,
}

impl ClassRange {
    pub fn len(self) -> usize {
        self.end - self.start
    }

    pub fn of(self, entries: &[BootstrapEntry]) -> &[BootstrapEntry] {
        &entries[self.start..self.end]
    }
}

pub(super) struct Bootstrap<'a> {
    class_starts: &'a [usize],
    rows: usize,
    size: usize,
    weighted: Option<WeightedAliasIndex<f64>>,
}

impl<'a> Bootstrap<'a> {
    /// Each tree draws `fraction` times the number of rows, with probabilities in proportion to `weights`.
    pub fn new(binned: &'a Binned, weights: Option<&[f32]>, fraction: f64) -> Result<Self> {
        let rows = binned.source.len();
        let sorted =
            |weights: &[f32]| binned.source.iter().map(|&row| f64::from(weights[row as usize])).collect();
        let weighted = weights.map(|weights| WeightedAliasIndex::new(sorted(weights))).transpose();
        Ok(Self {
            class_starts: &binned.class_starts,
            rows,
            size: (rows as f64 * fraction).ceil() as usize,
            weighted: weighted.map_err(Error::input)?,
        })
    }

    /// Replaces `entries`, in order of row, and returns the group of each class that was drawn.
    pub fn draw(
        &self,
        rng: &mut Xoshiro256PlusPlus,
        counts: &mut Vec<u8>,
        entries: &mut Vec<BootstrapEntry>,
    ) -> Vec<ClassRange> {
        counts.clear();
        counts.resize(self.rows, 0);
        // A heavy row can be drawn more often than a `BootstrapEntry` can count.
        let mut full = Vec::new();
        let counts = counts.as_mut_slice();
        let mut add = |row: usize| {
            counts[row] += 1;
            if u32::from(counts[row]) == BootstrapEntry::MAX_COUNT {
                counts[row] = 0;
                full.push(row);
            }
        };
        match &self.weighted {
            Some(weighted) => (0..self.size).for_each(|_| add(rng.sample(weighted))),
            None => (0..self.size).for_each(|_| add(random_index(rng, self.rows))),
        }

        entries.resize(self.size + 1, BootstrapEntry::default());
        let (mut groups, mut end) = (Vec::new(), 0);
        for (class, bounds) in self.class_starts.windows(2).enumerate() {
            let (start, rows) = (end, bounds[0]..bounds[1]);
            for (row, &count) in rows.clone().zip(&counts[rows.clone()]) {
                entries[end] = BootstrapEntry::new(row, count.into());
                end += usize::from(count > 0);
            }
            for &row in full.iter().filter(|row| rows.contains(row)) {
                entries[end] = BootstrapEntry::new(row, BootstrapEntry::MAX_COUNT);
                end += 1;
            }
            if end > start {
                groups.push(ClassRange { class: class as u8, start, end });
            }
        }
        groups
    }
}

/// A uniform number below `limit`, without the unpredictable retries of `gen_range`.
#[inline]
pub(super) fn random_index(rng: &mut Xoshiro256PlusPlus, limit: usize) -> usize {
    ((u128::from(rng.r#gen::<u64>()) * limit as u128) >> 64) as usize
}
