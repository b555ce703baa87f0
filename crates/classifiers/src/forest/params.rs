use super::bins::Binned;
use super::bootstrap::{Bootstrap, MAX_ROWS};
use super::edges::Edges;
use super::grow::TreeBuilder;
use super::linfa_tree::MAX_BOOTSTRAP_ROWS;
use super::{Forest, ForestData, MAX_INPUTS, MAX_TREES, linfa_tree};
use crate::{AnyClassifier, Examples, Learner};
use meltwatch_core::{Error, Progress, Result, check};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The algorithm that grows each tree of a [`Forest`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TreeLearner {
    /// The built-in learner, which splits on histograms.
    #[default]
    Histogram,
    /// linfa-trees, for up to 50,000 rows a tree. It tries every input at every split, stops at depth 64,
    /// and breaks ties at random, so a seed does not fix its result.
    LinfaTrees,
}

/// How a leaf with rows of several classes votes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeafVote {
    /// For each class in proportion to its rows.
    Soft,
    /// For the majority class. With [`min_samples_leaf`](ForestParams::min_samples_leaf) above 1, the forest is
    /// smaller and several times faster.
    Hard,
}

/// The settings of a [`Forest`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ForestParams {
    trees: usize,
    pub(super) max_depth: usize,
    pub(super) min_samples_leaf: usize,
    pub(super) leaf_vote: LeafVote,
    pub(super) features_per_split: Option<usize>,
    pub(super) split_sample: usize,
    bootstrap_fraction: f64,
    tree_learner: TreeLearner,
    seed: u64,
    progress: Progress,
}

impl Default for ForestParams {
    fn default() -> Self {
        Self {
            trees: 100,
            max_depth: usize::MAX,
            min_samples_leaf: 1,
            leaf_vote: LeafVote::Soft,
            features_per_split: None,
            split_sample: 4096,
            bootstrap_fraction: 1.0,
            tree_learner: TreeLearner::default(),
            seed: 0,
            progress: Progress::default(),
        }
    }
}

impl ForestParams {
    /// The optical tomography paper's forest: 1,000 trees, with each split chosen on all of its rows.
    pub fn paper() -> Self {
        Self::default().trees(1000).split_sample(usize::MAX)
    }

    /// The number of trees, from 1 to 10,000. Default: 100.
    pub fn trees(self, trees: usize) -> Self {
        Self { trees, ..self }
    }

    /// The maximum depth of a leaf. Default: no limit.
    pub fn max_depth(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }

    /// The minimum number of bootstrap rows in a leaf. Default: 1.
    pub fn min_samples_leaf(self, min_samples_leaf: usize) -> Self {
        Self { min_samples_leaf, ..self }
    }

    /// How a leaf of several classes votes. Default: [`LeafVote::Soft`].
    pub fn leaf_vote(self, leaf_vote: LeafVote) -> Self {
        Self { leaf_vote, ..self }
    }

    /// How many inputs each split chooses from. Default: the square root of their number, rounded down.
    pub fn features_per_split(self, features: usize) -> Self {
        Self { features_per_split: Some(features), ..self }
    }

    /// The maximum rows of each class on which a split is chosen, at least 64. A larger class is sampled for
    /// that choice alone: all of its rows go on down the tree. Default: 4,096.
    pub fn split_sample(self, split_sample: usize) -> Self {
        Self { split_sample, ..self }
    }

    /// The size of each tree's bootstrap, as a fraction of the rows: above 0 and at most 1. Default: 1.
    pub fn bootstrap_fraction(self, bootstrap_fraction: f64) -> Self {
        Self { bootstrap_fraction, ..self }
    }

    /// The tree learner. Default: [`TreeLearner::Histogram`].
    pub fn tree_learner(self, tree_learner: TreeLearner) -> Self {
        Self { tree_learner, ..self }
    }

    /// The seed. It gives the same forest on any number of threads. Default: 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports each finished tree, and cancels between trees.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Grows the forest. A row's weight scales its probability of being drawn for a tree.
    pub fn fit(&self, examples: &Examples) -> Result<Forest> {
        self.validate(examples)?;
        self.progress.report("trees", 0, self.trees)?;
        let binned = Binned::new(examples);
        let bootstrap = Bootstrap::new(&binned, examples.weights(), self.bootstrap_fraction)?;
        let mut seeds = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let seeds: Vec<u64> = (0..self.trees).map(|_| rand::Rng::r#gen(&mut seeds)).collect();
        let done = AtomicUsize::new(0);
        let grown = seeds
            .into_par_iter()
            .map_init(
                || (TreeBuilder::new(&binned, self), Vec::new(), Vec::new()),
                |(builder, counts, entries), seed| {
                    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
                    let groups = bootstrap.draw(&mut rng, counts, entries);
                    let grown = match self.tree_learner {
                        TreeLearner::Histogram => builder.grow(entries, groups, &mut rng),
                        TreeLearner::LinfaTrees => linfa_tree::grow(&binned, self, entries, &groups)?,
                    };
                    self.progress.report("trees", done.fetch_add(1, Ordering::Relaxed) + 1, self.trees)?;
                    Ok(grown)
                },
            )
            .collect::<Result<Vec<_>>>()?;

        let (trees, gains): (_, Vec<_>) = grown.into_iter().unzip();
        let mut importances = vec![0.0; examples.inputs()];
        for gains in gains {
            importances.iter_mut().zip(normalised(gains)).for_each(|(sum, gain)| *sum += gain);
        }
        let (edges, importances) =
            (binned.edges.iter().map(Edges::to_vec).collect(), normalised(importances));
        ForestData { classes: examples.classes(), edges, importances, seed: self.seed, trees }.try_into()
    }

    fn validate(&self, examples: &Examples) -> Result<()> {
        let (rows, inputs) = examples.rows().dim();
        check::ensure_in_range("trees", self.trees, 1..=MAX_TREES)?;
        check::ensure(self.max_depth >= 1, "max_depth", self.max_depth, "at least 1")?;
        check::ensure(self.min_samples_leaf >= 1, "min_samples_leaf", self.min_samples_leaf, "at least 1")?;
        check::ensure(self.split_sample >= 64, "split_sample", self.split_sample, "at least 64")?;
        let fraction = self.bootstrap_fraction;
        check::ensure(
            fraction > 0.0 && fraction <= 1.0,
            "bootstrap_fraction",
            fraction,
            "greater than 0 and at most 1",
        )?;
        if rows > MAX_ROWS || inputs > MAX_INPUTS {
            return Err(Error::limit_exceeded(format!(
                "`examples` has {rows} rows and {inputs} inputs; the maxima are {MAX_ROWS} and {MAX_INPUTS}"
            )));
        }
        check::ensure_in_range("features_per_split", self.features_per_split.unwrap_or(1), 1..=inputs)?;
        let row_count = (rows as f64 * fraction).ceil() as usize;
        if self.tree_learner == TreeLearner::LinfaTrees && row_count > MAX_BOOTSTRAP_ROWS {
            return Err(Error::limit_exceeded(format!(
                "linfa-trees accepts {MAX_BOOTSTRAP_ROWS} rows per tree, got {row_count}"
            )));
        }
        Ok(())
    }
}

impl Learner for ForestParams {
    fn learn(&self, examples: &Examples, progress: &Progress) -> Result<AnyClassifier> {
        Ok(self.clone().progress(progress).fit(examples)?.into())
    }
}

/// Scales `values` to sum to 1, unless all are 0.
fn normalised(values: Vec<f64>) -> Vec<f64> {
    let total = values.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    values.into_iter().map(|value| value / total).collect()
}
