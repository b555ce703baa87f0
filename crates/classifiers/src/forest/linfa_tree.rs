//! Grows one tree with linfa-trees, and loads it into our layout.

use super::ForestParams;
use super::bins::Binned;
use super::bootstrap::{BootstrapEntry, ClassRange};
use super::tree::{Node, Tree};
use linfa::prelude::{Dataset, Fit};
use linfa_trees::DecisionTree;
use meltwatch_core::{Error, Result};
use ndarray::{Array1, Axis};

/// linfa-trees takes many seconds a tree beyond this.
pub(super) const MAX_BOOTSTRAP_ROWS: usize = 50_000;
/// linfa-trees recurses, so depth costs stack.
const MAX_DEPTH: usize = 64;

/// Returns the tree, and each input's summed gain.
pub(super) fn grow(
    binned: &Binned,
    params: &ForestParams,
    entries: &[BootstrapEntry],
    groups: &[ClassRange],
) -> Result<(Tree, Vec<f64>)> {
    let (mut rows, mut labels) = (Vec::new(), Vec::new());
    for group in groups {
        for draw in group.of(entries) {
            rows.extend(std::iter::repeat_n(draw.row(), draw.count() as usize));
        }
        labels.resize(rows.len(), usize::from(group.class));
    }
    // Bin numbers, because linfa-trees never splits values that are closer than 1e-5.
    let records = binned.by_row.select(Axis(0), &rows).mapv(f64::from);
    let fitted = DecisionTree::params()
        .max_depth(Some(params.max_depth.min(MAX_DEPTH)))
        .min_weight_leaf(params.min_samples_leaf as f32)
        .min_impurity_decrease(1e-12)
        .fit(&Dataset::new(records, Array1::from(labels.clone())))
        .map_err(|error| Error::Other(error.into()))?;

    // The rows go down the tree again, since linfa-trees keeps no counts, and its importances ignore them.
    let (mut tree, mut gains) = (Tree::default(), vec![0.0; binned.inputs()]);
    let mut pending = vec![(fitted.root_node(), rows.into_iter().zip(labels).collect::<Vec<_>>())];
    while let Some((node, members)) = pending.pop() {
        let counts = class_counts(&members, binned.classes());
        let [Some(lower), Some(upper)] = node.children()[..] else {
            tree.push_leaf(&counts);
            continue;
        };
        let (input, between_bins, _) = node.split();
        let bin = between_bins as u8;
        tree.nodes.push(Node::Split { input: input as u16, bin });
        let (below, above): (Vec<_>, Vec<_>) =
            members.iter().partition(|(row, _)| binned.by_row[[*row, input]] <= bin);
        let after: f64 =
            [&below, &above].map(|side| impurity(&class_counts(side, binned.classes()))).iter().sum();
        gains[input] += (impurity(&counts) - after).max(0.0);
        pending.extend([(upper.as_ref(), above), (lower.as_ref(), below)]);
    }
    Ok((tree, gains))
}

fn class_counts(members: &[(usize, usize)], classes: usize) -> Vec<u64> {
    let mut counts = vec![0; classes];
    members.iter().for_each(|&(_, class)| counts[class] += 1);
    counts
}

/// The Gini impurity, times the number of rows.
fn impurity(counts: &[u64]) -> f64 {
    let total = counts.iter().sum::<u64>() as f64;
    total - counts.iter().map(|count| count * count).sum::<u64>() as f64 / total.max(1.0)
}
