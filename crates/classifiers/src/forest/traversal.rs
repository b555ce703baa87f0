//! Sends a block of rows down the trees together, as bit sets.
//!
//! Neighbouring pixels take much the same branches, so a block of 512 visits only a few times as many
//! nodes as one of its rows would. Several trees are traversed level by level, from a list of visits, which
//! leaves the processor no branch to predict.

use super::block::{BLOCK, BinnedInput, RowSet};
use super::layout::{LEAF, MIXED, NORMAL, PredictionLayout, TREES_PER_BATCH};
use super::tree::VOTE_SCALE;
use fearless_simd::{mask8x64, prelude::*, u8x64, u32x16};
use fearless_simd_macros::simd;
use std::ops::Range;

const LANES: usize = 16;

/// Links, each with the index of its rows in a level's `rows`.
#[derive(Default)]
struct Visits {
    links: Vec<u32>,
    indices: Vec<u32>,
}

/// One thread's buffers. They only grow.
#[derive(Default)]
pub(super) struct TraversalBuffers {
    /// The rows that reach each node of this level, and of the next.
    rows: [Vec<RowSet>; 2],
    /// The link to each node of this level, or `NORMAL` if no row reaches it.
    links: Vec<u32>,
    splits: Visits,
    leaves: Visits,
    /// (anomalous class, tree): the rows to which the tree gives a hard vote for that class.
    hard_votes: Vec<RowSet>,
}

impl TraversalBuffers {
    fn reserve(&mut self, nodes: usize) {
        if self.links.len() < nodes + LANES {
            let size = (nodes + LANES).next_power_of_two();
            self.rows.iter_mut().for_each(|rows| rows.resize(size, RowSet::default()));
            let Self { links, splits, leaves, .. } = self;
            for list in
                [links, &mut splits.links, &mut splits.indices, &mut leaves.links, &mut leaves.indices]
            {
                list.resize(size, 0);
            }
        }
    }

    /// Sorts the `nodes` of a level into splits and leaves, dropping the rest, and counts both.
    #[inline(always)]
    fn sort<S: Simd>(&mut self, simd: S, nodes: usize) -> (usize, usize) {
        let (mut splits, mut leaves) = (0, 0);
        let mut indices = u32x16::from_fn(simd, |lane| lane as u32);
        for links in &self.links.as_chunks::<LANES>().0[..nodes.div_ceil(LANES)] {
            let links = indices
                .simd_lt(nodes as u32)
                .select(u32x16::load_array_ref(simd, links), u32x16::splat(simd, NORMAL));
            let (is_split, is_leaf) = (links.simd_lt(LEAF), links.simd_ge(LEAF) & links.simd_ne(NORMAL));
            for (visits, count, chosen) in
                [(&mut self.splits, &mut splits, is_split), (&mut self.leaves, &mut leaves, is_leaf)]
            {
                links.compress(chosen).store_slice(&mut visits.links[*count..][..LANES]);
                indices.compress(chosen).store_slice(&mut visits.indices[*count..][..LANES]);
                *count += chosen.to_bitmask().count_ones() as usize;
            }
            indices += LANES as u32;
        }
        (splits, leaves)
    }

    #[inline(always)]
    fn visit_leaves<S: Simd>(
        &mut self,
        simd: S,
        leaves: usize,
        layout: &PredictionLayout,
        votes: &mut [[u32; BLOCK]],
    ) {
        for (&link, &index) in self.leaves.links[..leaves].iter().zip(&self.leaves.indices) {
            let (rows, index) = (&self.rows[0][index as usize], (link & (MIXED - 1)) as usize);
            if link & MIXED == 0 {
                self.hard_votes[index] = RowSet::of(self.hard_votes[index].load(simd) | rows.load(simd));
                continue;
            }
            let probabilities = &layout.probabilities[index * votes.len()..];
            for (votes, &fraction) in votes.iter_mut().zip(probabilities) {
                for (votes, mut word) in votes.as_chunks_mut::<64>().0.iter_mut().zip(rows.0) {
                    while word != 0 {
                        votes[word.trailing_zeros() as usize] += u32::from(fraction);
                        word &= word - 1;
                    }
                }
            }
        }
    }

    /// Makes the next level, two nodes for each split.
    #[inline(always)]
    fn visit_splits<S: Simd>(
        &mut self,
        simd: S,
        splits: usize,
        layout: &PredictionLayout,
        block: &[BinnedInput],
    ) {
        self.reserve(2 * splits);
        let [rows, next] = &mut self.rows;
        let (rows, nodes) = (rows.as_slice(), layout.splits.as_slice());
        let visits = self.splits.links[..splits].iter().zip(&self.splits.indices);
        let children = next.as_chunks_mut::<2>().0.iter_mut().zip(self.links.as_chunks_mut::<2>().0);
        for ((&link, &index), (next, links)) in visits.zip(children) {
            let (split, rows) = (nodes[link as usize], rows[index as usize].load(simd));
            let is_lower = block[usize::from(split.input)].at_most(simd, split.bin);
            for (side, rows) in [rows & is_lower, rows & !is_lower].into_iter().enumerate() {
                next[side] = RowSet::of(rows);
                links[side] =
                    std::hint::select_unpredictable(rows.simd_eq(0).all_true(), NORMAL, split.children[side]);
            }
        }
        self.rows.swap(0, 1);
    }

    /// Moves `hard_votes` into `votes`.
    #[inline(always)]
    fn count<S: Simd>(&mut self, simd: S, votes: &mut [[u32; BLOCK]]) {
        for (trees, votes) in self.hard_votes.as_chunks_mut::<TREES_PER_BATCH>().0.iter_mut().zip(votes) {
            for (word, votes) in votes.as_chunks_mut::<64>().0.iter_mut().enumerate() {
                let mut counts = u8x64::splat(simd, 0);
                for rows in trees.iter() {
                    counts = mask8x64::from_bitmask(simd, rows.0[word]).select(counts + 1, counts);
                }
                for (votes, &count) in votes.iter_mut().zip(counts.as_array()) {
                    *votes += u32::from(count) * u32::from(VOTE_SCALE);
                }
            }
            trees.fill(RowSet::default());
        }
    }
}

/// Adds the votes of `trees` for the `rows` of a block to `votes`, which holds each class but class 0.
#[simd]
pub(super) fn add_votes<S: Simd>(
    simd: S,
    buffers: &mut TraversalBuffers,
    layout: &PredictionLayout,
    trees: Range<usize>,
    block: &[BinnedInput],
    rows: RowSet,
    votes: &mut [[u32; BLOCK]],
) {
    buffers.reserve(TREES_PER_BATCH);
    buffers.hard_votes.resize(votes.len() * TREES_PER_BATCH, RowSet::default());
    for roots in layout.roots[trees].chunks(TREES_PER_BATCH) {
        let mut nodes = roots.len();
        buffers.links[..nodes].copy_from_slice(roots);
        buffers.rows[0][..nodes].fill(rows);
        while nodes > 0 {
            let (splits, leaves) = buffers.sort(simd, nodes);
            buffers.visit_leaves(simd, leaves, layout, votes);
            buffers.visit_splits(simd, splits, layout, block);
            nodes = 2 * splits;
        }
        buffers.count(simd, votes);
    }
}
