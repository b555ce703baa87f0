//! Grows one tree, depth first.

use super::bins::Binned;
use super::bootstrap::{BootstrapEntry, ClassRange, random_index};
use super::split::{LANES, NodeRows, Split, Splitter};
use super::tree::{Node, Tree};
use super::{ForestParams, LeafVote};
use fearless_simd::{dispatch, mask32x16, prelude::*, u8x64, u32x16};
use fearless_simd_macros::simd;
use meltwatch_core::simd_level;
use ndarray::ArrayView1;
use rand_xoshiro::Xoshiro256PlusPlus;

/// Below this many entries, the search has just left a group's rows in the cache.
const MAX_CACHED_ENTRIES: usize = 512;

/// One thread's buffers, kept from tree to tree.
pub(super) struct TreeBuilder<'a> {
    binned: &'a Binned,
    params: &'a ForestParams,
    splitter: Splitter<'a>,
    scratch: Vec<BootstrapEntry>,
}

impl<'a> TreeBuilder<'a> {
    pub fn new(binned: &'a Binned, params: &'a ForestParams) -> Self {
        Self { binned, params, splitter: Splitter::new(binned, params.min_samples_leaf), scratch: Vec::new() }
    }

    /// Returns the tree, and each input's summed gain.
    pub fn grow(
        &mut self,
        entries: &mut [BootstrapEntry],
        root: Vec<ClassRange>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> (Tree, Vec<f64>) {
        let mut tree = Tree::default();
        let mut gains = vec![0.0; self.binned.inputs()];
        let mut inputs: Vec<u16> = (0..self.binned.inputs() as u16).collect();
        self.scratch.resize(entries.len(), BootstrapEntry::default());

        // Each pending node is its depth and the start of its groups, which run to the top of `stack`.
        let (mut pending, mut stack) = (vec![(0, 0)], root);
        let (mut groups, mut lower) = (Vec::new(), Vec::new());
        while let Some((depth, first)) = pending.pop() {
            groups.clear();
            groups.extend(stack.drain(first..));
            if let [only] = groups[..] {
                tree.push_pure(only.class);
                continue;
            }
            groups.sort_by_key(|group| group.len());
            let may_split = depth < self.params.max_depth;
            let Some(split) = may_split.then(|| self.choose(entries, &groups, &mut inputs, rng)).flatten()
            else {
                let mut counts = vec![0; self.binned.classes()];
                for group in &groups {
                    counts[usize::from(group.class)] =
                        group.of(entries).iter().map(|draw| u64::from(draw.count())).sum();
                }
                let majority = (0..=u8::MAX).zip(&counts).min_by_key(|&(_, count)| std::cmp::Reverse(count));
                match majority.filter(|_| self.params.leaf_vote == LeafVote::Hard) {
                    Some((class, _)) => tree.push_pure(class),
                    None => tree.push_leaf(&counts),
                }
                continue;
            };

            tree.nodes.push(Node::Split { input: split.input, bin: split.bin });
            gains[usize::from(split.input)] += f64::from(split.gain);
            for &group in &groups {
                let middle = group.start + self.partition(&mut entries[group.start..group.end], split);
                lower.extend((middle > group.start).then_some(ClassRange { end: middle, ..group }));
                stack.extend((middle < group.end).then_some(ClassRange { start: middle, ..group }));
            }
            pending.extend([(depth + 1, first), (depth + 1, stack.len())]);
            stack.append(&mut lower);
        }
        (tree, gains)
    }

    /// The best split on inputs drawn at random. If they offer none, more are drawn, and if a sample of
    /// the rows offers none, all rows are searched.
    fn choose(
        &mut self,
        entries: &[BootstrapEntry],
        groups: &[ClassRange],
        inputs: &mut [u16],
        rng: &mut Xoshiro256PlusPlus,
    ) -> Option<Split> {
        let candidate_count = self.params.features_per_split.unwrap_or(inputs.len().isqrt());
        let mut node = NodeRows {
            entries,
            groups,
            sample: self.params.split_sample,
            offset: random_index(rng, entries.len()),
        };
        loop {
            let (mut best, mut tried) = (None::<Split>, 0);
            while tried < candidate_count || (best.is_none() && tried < inputs.len()) {
                let more = if tried < candidate_count {
                    candidate_count - tried
                } else {
                    candidate_count.min(inputs.len() - tried)
                };
                let batch = tried..tried + more.min(LANES);
                for index in batch.clone() {
                    inputs.swap(index, index + random_index(rng, inputs.len() - index));
                }
                tried = batch.end;
                let (splitter, batch) = (&mut self.splitter, &inputs[batch]);
                let actual = dispatch!(simd_level(), simd => search(simd, splitter, &node, batch));
                best = actual.filter(|actual| best.is_none_or(|best| actual.gain > best.gain)).or(best);
            }
            if best.is_some() || groups.iter().all(|group| group.len() <= node.sample) {
                return best;
            }
            node.sample = usize::MAX;
        }
    }

    /// Moves the lower side's entries to the front and counts them. Both sides stay in order of row.
    fn partition(&mut self, entries: &mut [BootstrapEntry], split: Split) -> usize {
        let input = usize::from(split.input);
        let column = if entries.len() < MAX_CACHED_ENTRIES {
            self.binned.by_row.column(input)
        } else {
            self.binned.by_input.row(input)
        };
        dispatch!(simd_level(), simd => partition(simd, entries, &mut self.scratch, column, split.bin))
    }
}

#[simd]
fn partition<S: Simd>(
    simd: S,
    entries: &mut [BootstrapEntry],
    scratch: &mut [BootstrapEntry],
    column: ArrayView1<u8>,
    bin: u8,
) -> usize {
    let bin_of = |draw: BootstrapEntry| column[draw.row()];
    let (mut lower, mut index) = (0, 0);
    while index + 64 <= entries.len() {
        let mut bins = [0; 64];
        bins.iter_mut().zip(&entries[index..index + 64]).for_each(|(bin, &draw)| *bin = bin_of(draw));
        let mut is_lower = u8x64::load_array(simd, bins).simd_le(bin).to_bitmask();
        for _ in 0..4 {
            let batch = &entries[index..index + 16];
            let batch = u32x16::from_fn(simd, |lane| batch[lane].0);
            let mask = mask32x16::from_bitmask(simd, is_lower);
            entries[lower..lower + 16].copy_from_slice(&batch.compress(mask).to_array().map(BootstrapEntry));
            scratch[index - lower..][..16]
                .copy_from_slice(&batch.compress(!mask).to_array().map(BootstrapEntry));
            lower += (is_lower as u16).count_ones() as usize;
            (index, is_lower) = (index + 16, is_lower >> 16);
        }
    }
    for index in index..entries.len() {
        let draw = entries[index];
        (entries[lower], scratch[index - lower]) = (draw, draw);
        lower += usize::from(bin_of(draw) <= bin);
    }
    let upper = &mut entries[lower..];
    upper.copy_from_slice(&scratch[..upper.len()]);
    lower
}

#[simd]
fn search<S: Simd>(simd: S, splitter: &mut Splitter, node: &NodeRows, inputs: &[u16]) -> Option<Split> {
    splitter.best(simd, node, inputs)
}
