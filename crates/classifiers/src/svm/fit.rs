use super::boundary::Boundary;
use super::{Svm, SvmData};
use crate::binary::{ClassRows, DEFAULT_BALANCE, StandardScaler, sigmoid};
use crate::{AnyClassifier, Examples, Learner};
use linfa::traits::Fit;
use meltwatch_core::{Error, Progress, Result, check};
use ndarray::{Array1, Array2, ArrayView2};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

/// How an [`Svm`] compares two standardised rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kernel {
    /// Their dot product: the boundary is a plane.
    Linear,
    /// exp(-gamma |a - b|^2).
    Gaussian,
}

/// The settings of an [`Svm`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SvmParams {
    kernel: Kernel,
    gamma: Option<f64>,
    cost: f64,
    tolerance: f64,
    balance: f64,
    working_set: usize,
    seed: u64,
    progress: Progress,
}

impl Default for SvmParams {
    fn default() -> Self {
        Self {
            kernel: Kernel::Gaussian,
            gamma: None,
            cost: 1.0,
            tolerance: 1e-3,
            balance: DEFAULT_BALANCE,
            working_set: 2000,
            seed: 0,
            progress: Progress::default(),
        }
    }
}

/// The maximum number of times that the working set is renewed.
const MAX_ROUNDS: usize = 8;
/// A row is clearly inside the margin below this. Rows between it and 1 say little: under a Gaussian
/// kernel, most of a large class lies there.
const VIOLATION_MARGIN: f64 = 0.9;
/// The rounds end when hardly a row outside the working set has a smaller margin than this.
const CONVERGENCE_MARGIN: f64 = 0.98;

impl SvmParams {
    /// The standard SVM, with no class balancing.
    pub fn paper() -> Self {
        Self::default().balance(0.0)
    }

    /// The kernel; Gaussian by default.
    pub fn kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// The Gaussian kernel's sharpness on standardised inputs; by default, 1 over their number.
    pub fn gamma(self, gamma: f64) -> Self {
        Self { gamma: Some(gamma), ..self }
    }

    /// C, the penalty for a row inside the margin; 1 by default. Where the classes overlap, the time to fit
    /// grows nearly in proportion to it.
    pub fn cost(self, cost: f64) -> Self {
        Self { cost, ..self }
    }

    /// How closely the solver must meet the conditions of the optimum; 0.001 by default.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// The degree of class balancing, from 0 (not at all) to 1 (both classes count the same);
    /// 0.25 by default.
    pub fn balance(self, balance: f64) -> Self {
        Self { balance, ..self }
    }

    /// The maximum rows that the solver sees at once, from 16 to 5,000; 2,000 by default. Memory grows with its
    /// square.
    ///
    /// A larger set of examples is solved in rounds, each on the support vectors so far and the rows with the lowest margins. If the classes overlap in more rows than fit, a random subset of the examples is used.
    pub fn working_set(self, working_set: usize) -> Self {
        Self { working_set, ..self }
    }

    /// The seed that orders the rows of a set larger than the working set.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports each round, and can cancel between them.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Fits a machine to examples of classes 0 and 1.
    pub fn fit(&self, examples: &Examples) -> Result<Svm> {
        let gamma = self.gamma.unwrap_or(1.0 / examples.inputs() as f64);
        check::ensure_in_range("gamma", gamma, 1e-9..=1e9)?;
        check::ensure_in_range("cost", self.cost, 1e-6..=1e6)?;
        check::ensure_in_range("tolerance", self.tolerance, 1e-9..=1.0)?;
        check::ensure_in_range("working_set", self.working_set, 16..=5000)?;
        let mut classes = ClassRows::from_examples(examples, self.balance, "SVM")?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        classes.iter_mut().for_each(|class| class.rows.shuffle(&mut rng));
        let problem = Problem {
            params: self,
            gamma: (self.kernel == Kernel::Gaussian).then_some(gamma),
            scalers: StandardScaler::fit(examples.rows()),
            rows: examples.rows().reborrow(),
            classes,
        };
        let boundary = problem.solve_all()?;
        self.progress.report("SVM", MAX_ROUNDS, MAX_ROUNDS)?;
        SvmData { slope: problem.slope(&boundary), boundary }.try_into()
    }
}

impl Learner for SvmParams {
    fn learn(&self, examples: &Examples, progress: &Progress) -> Result<AnyClassifier> {
        Ok(self.clone().progress(progress).fit(examples)?.into())
    }
}

struct Problem<'a> {
    params: &'a SvmParams,
    gamma: Option<f64>,
    scalers: Vec<StandardScaler>,
    rows: ArrayView2<'a, f32>,
    /// Shuffled, so that the first rows of a class are a fair sample of it.
    classes: [ClassRows; 2],
}

/// For each class, indices into its list of rows.
type RowIndices = [Vec<usize>; 2];

impl Problem<'_> {
    fn sizes(&self) -> [usize; 2] {
        self.classes.each_ref().map(|class| class.rows.len())
    }

    fn solve_all(&self) -> Result<Boundary> {
        let (sizes, capacity) = (self.sizes(), self.params.working_set);
        self.params.progress.report("SVM", 0, MAX_ROUNDS)?;
        let sample = [0, 1].map(|class| sizes[class].min(capacity - sizes[1 - class].min(capacity / 2)));
        let (pilot, mut support) = self.solve(&sample.map(|size| (0..size).collect()), sample)?;
        if sample == sizes {
            return Ok(pilot);
        }

        // Nearly every row inside the pilot's margin will be a support vector, and they must leave capacity for others.
        let mut margins = self.margins(&pilot, sizes);
        let pool = [0, 1].map(|class| {
            let inside = margins[class].iter().enumerate().filter(|(_, margin)| **margin < VIOLATION_MARGIN);
            inside.map(|(index, _)| index).nth(capacity * 3 / 8).unwrap_or(sizes[class])
        });
        let mut best = (self.hinge_loss(&margins), pilot);
        for round in 1..MAX_ROUNDS {
            self.params.progress.report("SVM", round, MAX_ROUNDS)?;
            let selected = select_working_set(&margins, &support, pool, capacity);
            let boundary;
            (boundary, support) = self.solve(&selected, pool)?;
            margins = self.margins(&boundary, pool);
            let is_satisfied = |class: usize, index| {
                margins[class][index] >= CONVERGENCE_MARGIN || selected[class].binary_search(&index).is_ok()
            };
            let count_violations =
                |class: usize| (0..pool[class]).filter(|&index| !is_satisfied(class, index)).count();
            if (0..2).all(|class| count_violations(class) <= support[class].len() / 50) {
                return Ok(boundary);
            }
            let loss = self.hinge_loss(&margins);
            if loss < best.0 {
                best = (loss, boundary);
            }
        }
        Ok(best.1)
    }

    /// Solves for the `selected` rows, as part of the first `pool` of each class, and lists the support vectors.
    fn solve(&self, selected: &RowIndices, pool: [usize; 2]) -> Result<(Boundary, RowIndices)> {
        // The cost of a class scales with its subsampling, which preserves the class proportions.
        let subsampling_ratio = [0, 1].map(|class| self.sizes()[class] as f64 / pool[class] as f64);
        let cost = |class: usize| {
            self.params.cost * self.classes[class].weight * subsampling_ratio[class]
                / subsampling_ratio[0].min(subsampling_ratio[1])
        };
        let members: Vec<_> =
            (0..2).flat_map(|class| selected[class].iter().map(move |&index| (class, index))).collect();
        let records = Array2::from_shape_fn((members.len(), self.scalers.len()), |(member, input)| {
            let (class, index) = members[member];
            f64::from(self.scalers[input].apply(self.rows[(self.classes[class].rows[index], input)]))
        });
        if !records.iter().all(|value| value.is_finite()) {
            return Err(Error::input("the inputs span too wide a range to be standardised"));
        }
        let targets: Array1<bool> = members.iter().map(|&(class, _)| class == 1).collect();
        let params = linfa_svm::Svm::<f64, bool>::params()
            .pos_neg_weights(cost(1), cost(0))
            .eps(self.params.tolerance);
        let params = match self.gamma {
            Some(gamma) => params.gaussian_kernel(gamma.recip()),
            None => params.linear_kernel(),
        };
        let dataset = linfa::Dataset::new(records, targets);
        let solved = params.shrinking(false).fit(&dataset).map_err(|error| Error::Other(error.into()))?;
        let mut support = RowIndices::default();
        for (&(class, index), _) in members.iter().zip(&solved.alpha).filter(|(_, alpha)| **alpha != 0.0) {
            support[class].push(index);
        }
        Ok((
            Boundary::new(&self.scalers, dataset.records.view(), &solved.alpha, self.gamma, -solved.rho),
            support,
        ))
    }

    /// The decision values of the first rows of each class, with the sign that makes the right side positive.
    fn margins(&self, boundary: &Boundary, first: [usize; 2]) -> [Vec<f64>; 2] {
        [(0, -1.0), (1, 1.0)].map(|(class, sign)| {
            let rows = self.classes[class].rows[..first[class]].par_iter();
            rows.map(|&row| sign * boundary.decision(self.rows.row(row))).collect()
        })
    }

    /// The weighted sum of `term(margin)` over all rows, estimated from the first of each class.
    fn total(&self, margins: &[Vec<f64>; 2], term: impl Fn(f64) -> f64) -> f64 {
        let mean =
            |margins: &[f64]| margins.iter().map(|&margin| term(margin)).sum::<f64>() / margins.len() as f64;
        self.classes.iter().zip(margins).map(|(class, margins)| class.total() * mean(margins)).sum()
    }

    fn hinge_loss(&self, margins: &[Vec<f64>; 2]) -> f64 {
        self.total(margins, |margin| (1.0 - margin).max(0.0))
    }

    /// The sigmoid's most likely slope, within bounds that keep separable classes from certainty.
    fn slope(&self, boundary: &Boundary) -> f64 {
        let margins = self.margins(boundary, self.sizes().map(|size| size.min(10_000)));
        let (mut low, mut high) = (0.1f64, 6.0);
        for _ in 0..12 {
            let slope = low.midpoint(high);
            let gain = self.total(&margins, |margin| margin * sigmoid(-slope * margin));
            *(if gain > 0.0 { &mut low } else { &mut high }) = slope;
        }
        low.midpoint(high)
    }
}

/// The next working set, half from each class if it has the rows: the support vectors, then the rows clearly
/// inside the margin in their random order (the worst alone would be mostly outliers), then the nearest to it.
fn select_working_set(
    margins: &[Vec<f64>; 2],
    support: &RowIndices,
    pool: [usize; 2],
    capacity: usize,
) -> RowIndices {
    [0, 1].map(|class| {
        let rank = |index: usize| match margins[class][index] {
            _ if support[class].binary_search(&index).is_ok() => 0.0,
            margin => margin.max(VIOLATION_MARGIN),
        };
        let mut ranked: Vec<_> = (0..pool[class]).map(|index| (rank(index), index)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.truncate(capacity - pool[1 - class].min(capacity / 2));
        let mut indices: Vec<_> = ranked.into_iter().map(|(_, index)| index).collect();
        indices.sort_unstable();
        indices
    })
}
