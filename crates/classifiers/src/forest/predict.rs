//! Feeds rows to the trees in blocks, and gathers those whose vote continues into new blocks.

use super::block::{self, BLOCK, BinnedInput};
use super::layout::{LEAF, MIXED, NORMAL, PredictionLayout, Split, TREES_PER_BATCH};
use super::stopping::Checkpoint;
use super::traversal::{TraversalBuffers, add_votes};
use super::tree::VOTE_SCALE;
use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

/// The maximum rows of one task. A larger task fills its later blocks better.
const MAX_TASK_ROWS: usize = 1 << 15;

pub(super) fn probabilities(
    layout: &PredictionLayout,
    checkpoints: &[Checkpoint],
    rows: ArrayView2<f32>,
    mut out: ArrayViewMut2<f32>,
) {
    let task =
        (rows.nrows() / rayon::current_num_threads()).clamp(BLOCK, MAX_TASK_ROWS).next_multiple_of(BLOCK);
    rows.axis_chunks_iter(Axis(0), task)
        .into_par_iter()
        .zip(out.axis_chunks_iter_mut(Axis(0), task))
        .for_each(|(rows, out)| dispatch!(meltwatch_core::simd_level(), simd => vote(simd, layout, checkpoints, rows, out)));
}

/// Predicts each row by a scalar traversal. The result equals that of the block path.
pub(super) fn predict_rows(layout: &PredictionLayout, rows: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
    let (anomaly_class_count, total_votes) =
        (out.ncols() - 1, layout.roots.len() as u32 * u32::from(VOTE_SCALE));
    for (row, mut out) in rows.outer_iter().zip(out.outer_iter_mut()) {
        if row.iter().zip(&layout.edges).any(|(value, edges)| edges.is_some() && !value.is_finite()) {
            out.fill(f32::NAN);
            continue;
        }
        let mut votes = [0; 256];
        for &(mut link) in &layout.roots {
            while link < LEAF {
                let Split { children, input, bin } = layout.splits[link as usize];
                let edges = layout.edges[usize::from(input)].as_ref().expect("a split's input has edges");
                link = children[usize::from(row[usize::from(input)] > edges.upper_edge(bin))];
            }
            let index = (link & (MIXED - 1)) as usize;
            if link & MIXED == 0 {
                votes[1 + index / TREES_PER_BATCH] += u32::from(VOTE_SCALE);
            } else if link != NORMAL {
                let leaf = &layout.probabilities[index * anomaly_class_count..][..anomaly_class_count];
                votes[1..].iter_mut().zip(leaf).for_each(|(votes, &vote)| *votes += u32::from(vote));
            }
        }
        votes[0] = total_votes - votes[1..=anomaly_class_count].iter().sum::<u32>();
        out.iter_mut().zip(votes).for_each(|(out, votes)| *out = votes as f32 / total_votes as f32);
    }
}

#[simd]
fn vote<S: Simd>(
    simd: S,
    layout: &PredictionLayout,
    checkpoints: &[Checkpoint],
    rows: ArrayView2<f32>,
    mut out: ArrayViewMut2<f32>,
) {
    let anomalous = out.ncols() - 1;
    let mut buffers = TraversalBuffers::default();
    let mut block = vec![BinnedInput::default(); rows.ncols()];
    let mut votes = vec![[0; BLOCK]; anomalous];
    // The rows whose vote continues, and their votes so far.
    let (mut pending, mut pending_votes): (Vec<usize>, Vec<u32>) = ((0..rows.nrows()).collect(), Vec::new());
    let mut evaluated = 0;
    for checkpoint in checkpoints {
        let (members, earlier) = (std::mem::take(&mut pending), std::mem::take(&mut pending_votes));
        let total_votes = checkpoint.trees as u32 * u32::from(VOTE_SCALE);
        let mut earlier = earlier.chunks(anomalous);
        for members in members.chunks(BLOCK) {
            let finite = block::load(simd, rows, members, &layout.edges, &mut block);
            votes.fill([0; BLOCK]);
            for (lane, earlier) in earlier.by_ref().take(BLOCK).enumerate() {
                votes.iter_mut().zip(earlier).for_each(|(votes, &earlier)| votes[lane] = earlier);
            }
            add_votes(simd, &mut buffers, layout, evaluated..checkpoint.trees, &block, finite, &mut votes);

            let mut sums = [0; BLOCK];
            for (class, votes) in votes.iter().enumerate() {
                sums.iter_mut().zip(votes).for_each(|(sum, votes)| *sum += votes);
                store(&mut out, class + 1, members, votes, total_votes);
            }
            store(&mut out, 0, members, &sums.map(|sum| total_votes - sum), total_votes);
            for (lane, &row) in members.iter().enumerate() {
                if !finite.contains(lane) {
                    out.row_mut(row).fill(f32::NAN);
                } else if checkpoint.undecided.contains(&sums[lane]) {
                    pending.push(row);
                    pending_votes.extend(votes.iter().map(|votes| votes[lane]));
                }
            }
        }
        evaluated = checkpoint.trees;
    }
}

#[inline(always)]
fn store(
    out: &mut ArrayViewMut2<f32>,
    class: usize,
    members: &[usize],
    votes: &[u32; BLOCK],
    total_votes: u32,
) {
    let mut probabilities = [0.0; BLOCK];
    probabilities
        .iter_mut()
        .zip(votes)
        .for_each(|(fraction, &votes)| *fraction = votes as i32 as f32 / total_votes as f32);
    let mut column = out.column_mut(class);
    members.iter().zip(probabilities).for_each(|(&row, fraction)| column[row] = fraction);
}
