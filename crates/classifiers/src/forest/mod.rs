//! The random forest: learned on binned rows, and run on blocks of rows.

mod bins;
mod block;
mod bootstrap;
mod edges;
mod grow;
mod layout;
mod linfa_tree;
mod params;
mod predict;
mod split;
mod stopping;
#[cfg(test)]
mod tests;
mod traversal;
mod tree;

pub use params::{ForestParams, LeafVote, TreeLearner};

use crate::any::Single;
use crate::{AnyClassifier, Classifier, check_shapes};
use layout::PredictionLayout;
use meltwatch_core::{Error, Result, check};
use ndarray::{ArrayView2, ArrayViewMut2};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use stopping::Checkpoint;
use tree::Tree;

const MAX_TREES: usize = 10_000;
const MAX_INPUTS: usize = 4096;
/// Fewer rows than this are predicted one at a time, without allocation.
const MIN_BLOCK_ROWS: usize = 8;

/// A random forest: each tree learns from its own bootstrap of the rows, and each split from its own
/// sample of the inputs. A class's probability is its mean fraction in the leaves that a row reaches.
/// [`probabilities`](Classifier::probabilities) does not allocate for fewer than 8 rows.
///
/// ```
/// use meltwatch_classifiers::{Classifier, Examples, Forest};
/// use ndarray::array;
///
/// let rows = array![[0.1], [0.2], [0.3], [0.7], [0.8], [0.9]];
/// let forest = Forest::params().trees(50).fit(&Examples::new(rows.view(), &[0, 0, 0, 1, 1, 1])?)?;
/// let mut labels = [0; 2];
/// forest.predict(array![[0.15], [0.85]].view(), &mut labels)?;
/// assert_eq!(labels, [0, 1]);
/// # Ok::<(), meltwatch_core::Error>(())
/// ```
#[derive(Clone, Deserialize)]
#[serde(try_from = "ForestData")]
pub struct Forest {
    data: Arc<ForestData>,
    layout: Arc<PredictionLayout>,
}

#[derive(Serialize, Deserialize)]
struct ForestData {
    classes: usize,
    /// For each input, the highest value of each bin but the last.
    edges: Vec<Vec<f32>>,
    importances: Vec<f64>,
    seed: u64,
    trees: Vec<Tree>,
}

impl TryFrom<ForestData> for Forest {
    type Error = Error;

    fn try_from(data: ForestData) -> Result<Self> {
        check::ensure_in_range("class_count", data.classes, 2..=256)?;
        check::ensure_in_range("input_count", data.edges.len(), 1..=MAX_INPUTS)?;
        let (inputs, importances) = (data.edges.len(), data.importances.len());
        check::ensure(importances == inputs, "importance_count", importances, inputs)?;
        check::ensure_in_range("trees", data.trees.len(), 1..=MAX_TREES)?;
        data.importances
            .iter()
            .try_for_each(|&fraction| check::ensure_in_range("importance", fraction, 0.0..=1.0))?;
        let layout = PredictionLayout::new(&data.trees, &data.edges, data.classes)?;
        Ok(Self { data: Arc::new(data), layout: Arc::new(layout) })
    }
}

impl Serialize for Forest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.data.as_ref().serialize(serializer)
    }
}

impl Forest {
    /// The default settings: 100 trees, grown until their leaves are pure.
    pub fn params() -> ForestParams {
        ForestParams::default()
    }

    /// The number of trees.
    pub fn trees(&self) -> usize {
        self.data.trees.len()
    }

    /// The number of splits and leaves in all trees.
    pub fn nodes(&self) -> usize {
        self.data.trees.iter().map(|tree| tree.nodes.len()).sum()
    }

    /// The seed that it was grown from.
    pub fn seed(&self) -> u64 {
        self.data.seed
    }
}

impl Classifier for Forest {
    fn inputs(&self) -> usize {
        self.data.edges.len()
    }

    fn classes(&self) -> usize {
        self.data.classes
    }

    fn probabilities(&self, rows: ArrayView2<f32>, out: ArrayViewMut2<f32>) -> Result<()> {
        check_shapes(self, rows.dim(), out.dim())?;
        if rows.nrows() < MIN_BLOCK_ROWS {
            predict::predict_rows(&self.layout, rows, out);
        } else {
            predict::probabilities(&self.layout, &[Checkpoint::last(self.trees())], rows, out);
        }
        Ok(())
    }

    /// Stops a row's vote once its first trees determine the side of the threshold.
    fn probabilities_near(
        &self,
        rows: ArrayView2<f32>,
        threshold: f32,
        out: ArrayViewMut2<f32>,
    ) -> Result<()> {
        check_shapes(self, rows.dim(), out.dim())?;
        check::ensure_in_range("threshold", threshold, 0.0..=1.0)?;
        predict::probabilities(&self.layout, &stopping::plan_checkpoints(self.trees(), threshold), rows, out);
        Ok(())
    }

    fn used_inputs(&self) -> Vec<bool> {
        self.layout.edges.iter().map(Option::is_some).collect()
    }

    /// The mean decrease in Gini impurity.
    fn importances(&self) -> Option<Vec<f64>> {
        let importances = &self.data.importances;
        importances.iter().any(|&fraction| fraction > 0.0).then(|| importances.clone())
    }

    fn name(&self) -> &str {
        "random forest"
    }
}

impl std::fmt::Debug for Forest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Forest")
            .field("trees", &self.trees())
            .field("nodes", &self.nodes())
            .finish_non_exhaustive()
    }
}

impl From<Forest> for AnyClassifier {
    fn from(forest: Forest) -> Self {
        Single::Forest(forest).into()
    }
}
