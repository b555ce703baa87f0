//! The trees, laid out for prediction.

use super::edges::Edges;
use super::tree::{Node, Tree, VOTE_SCALE};
use meltwatch_core::{Error, Result, check};

/// The trees that are traversed together.
pub(super) const TREES_PER_BATCH: usize = 16;
/// Marks a link to a leaf, as opposed to the index of a split.
pub(super) const LEAF: u32 = 1 << 31;
/// Marks a link to a leaf with a soft vote; the other bits are its row in `PredictionLayout::probabilities`. In a link
/// to any other leaf, they are `(class - 1) * TREES_PER_BATCH + tree % TREES_PER_BATCH`.
pub(super) const MIXED: u32 = 1 << 30;
/// The link to a leaf that votes for class 0. It is never followed: class 0 gets what the others leave.
pub(super) const NORMAL: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Split {
    /// Links to the lower and the upper child.
    pub children: [u32; 2],
    pub input: u16,
    pub bin: u8,
}

pub(super) struct PredictionLayout {
    pub splits: Vec<Split>,
    /// A link to each tree.
    pub roots: Vec<u32>,
    /// (mixed leaf, anomalous class)
    pub probabilities: Vec<u16>,
    /// The bin edges of each input that some split reads.
    pub edges: Vec<Option<Box<Edges>>>,
}

impl PredictionLayout {
    /// Lays the trees out, checking all that prediction relies on.
    pub fn new(trees: &[Tree], edges: &[Vec<f32>], classes: usize) -> Result<Self> {
        let nodes: usize = trees.iter().map(|tree| tree.nodes.len()).sum();
        check::ensure_in_range("node_count", nodes, 1..=MIXED as usize - 1)?;
        let mut layout = Self {
            splits: Vec::with_capacity(nodes / 2),
            roots: Vec::new(),
            probabilities: Vec::new(),
            edges: Vec::new(),
        };
        for (index, tree) in trees.iter().enumerate() {
            let added = layout.add(tree, classes);
            added.map_err(|reason| Error::corrupt_data(format!("tree {index} of the forest {reason}")))?;
        }
        let mut used = vec![false; edges.len()];
        for split in &layout.splits {
            let input = usize::from(split.input);
            if edges.get(input).is_none_or(|edges| edges.len() <= split.bin.into()) {
                return Err(Error::corrupt_data(
                    "a split of the forest has an input or bin that is out of range",
                ));
            }
            used[input] = true;
        }
        for (edges, used) in edges.iter().zip(used) {
            layout.edges.push(used.then_some(Box::new(Edges::new(edges)?)));
        }
        Ok(layout)
    }

    fn add(&mut self, tree: &Tree, classes: usize) -> Result<(), &'static str> {
        let batch_index = self.roots.len() % TREES_PER_BATCH;
        let mut probabilities = tree.probabilities.chunks_exact(classes - 1);
        // The parent and side of each node that is still to come.
        let mut pending = vec![None::<(usize, usize)>];
        for &node in &tree.nodes {
            let parent = pending.pop().ok_or("has nodes beyond its last leaf")?;
            let link = match node {
                Node::Pure(0) => NORMAL,
                Node::Pure(class) if usize::from(class) >= classes => {
                    return Err("votes for an unknown class");
                }
                Node::Pure(class) => LEAF | (usize::from(class - 1) * TREES_PER_BATCH + batch_index) as u32,
                Node::Mixed => {
                    let valid = |probabilities: &&[u16]| {
                        probabilities.iter().map(|&s| u32::from(s)).sum::<u32>() <= VOTE_SCALE.into()
                    };
                    let row = self.probabilities.len() / (classes - 1);
                    self.probabilities.extend(
                        probabilities.next().filter(valid).ok_or("has a leaf without valid probabilities")?,
                    );
                    LEAF | MIXED | row as u32
                }
                Node::Split { input, bin } => {
                    let index = self.splits.len();
                    self.splits.push(Split { children: [NORMAL; 2], input, bin });
                    pending.extend([Some((index, 1)), Some((index, 0))]);
                    index as u32
                }
            };
            match parent {
                Some((parent, side)) => self.splits[parent].children[side] = link,
                None => self.roots.push(link),
            }
        }
        if pending.is_empty() { Ok(()) } else { Err("is truncated") }
    }
}
