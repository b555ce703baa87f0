use crate::distance::{DistanceMetric, p_norm};
use crate::model::KMeansData;
use crate::{Distance, KMeans, KMeans1d, MAX_CLUSTERS, Norm};
use linfa::DatasetBase;
use linfa::traits::Fit;
use meltwatch_core::{Error, Progress, Result, check};
use ndarray::ArrayView2;
use rand::distributions::{Distribution, WeightedIndex};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use std::sync::Arc;

/// The settings of [`KMeans`]. The default is the paper's: two clusters, Euclidean.
#[derive(Clone, Debug)]
#[must_use]
pub struct KMeansParams {
    clusters: usize,
    p: f64,
    custom: Option<DistanceMetric>,
    restarts: usize,
    seed: u64,
    progress: Progress,
}

impl Default for KMeansParams {
    fn default() -> Self {
        Self { clusters: 2, p: 2.0, custom: None, restarts: 10, seed: 0, progress: Progress::default() }
    }
}

const MAX_ITERATIONS: usize = 300;

impl KMeansParams {
    /// The number of clusters, k.
    pub fn clusters(self, clusters: usize) -> Self {
        Self { clusters, ..self }
    }

    /// Uses the [`Norm`] of order `p`, from 1 to infinity.
    pub fn norm(self, p: f64) -> Self {
        Self { p, custom: None, ..self }
    }

    /// Uses a custom distance. Such a model cannot be saved.
    pub fn distance(self, distance: impl Distance + 'static) -> Self {
        Self { custom: Some(DistanceMetric::Custom(Arc::new(distance))), ..self }
    }

    /// The number of random starts, of which the best is kept.
    pub fn restarts(self, restarts: usize) -> Self {
        Self { restarts, ..self }
    }

    /// The seed of the random starts.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports each start, and can cancel.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Clusters the rows of `curves`, which must be finite and include k that differ.
    pub fn fit(&self, curves: ArrayView2<f32>) -> Result<KMeans> {
        let metric = self.custom.clone().map_or_else(|| Norm::new(self.p).map(DistanceMetric::Norm), Ok)?;
        let k = self.clusters;
        check::ensure_in_range("clusters", k, 1..=MAX_CLUSTERS)?;
        check::ensure_in_range("restarts", self.restarts, 1..=10_000)?;
        if curves.nrows() < k || curves.ncols() == 0 {
            let shape = curves.dim();
            return Err(Error::input(format!(
                "`curves` must have at least {k} rows and 1 column, got shape {shape:?}"
            )));
        }
        if let Some(((row, column), value)) = curves.indexed_iter().find(|(_, x)| !x.is_finite()) {
            return Err(Error::input(format!(
                "`curves` must be finite, got {value} at row {row}, column {column}"
            )));
        }
        let curves = curves.as_standard_layout();
        let values = curves.as_slice().expect("a standard layout is contiguous");
        let problem = Problem { values, length: curves.ncols(), k, metric, progress: &self.progress };
        let euclidean = matches!(problem.metric, DistanceMetric::Norm(Norm::L2));

        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let mut best: Option<Solution> = None;
        let restarts = if euclidean && problem.length == 1 { 1 } else { self.restarts };
        for restart in 0..restarts {
            let mut start = problem.initialise_centroids(&mut rng)?;
            if euclidean {
                start = problem.fit_euclidean_centroids(start)?;
            }
            let solution = problem.run_lloyd(start)?;
            best = Some(best.filter(|best| best.cost <= solution.cost).unwrap_or(solution));
            self.progress.report("k-means", restart + 1, restarts)?;
        }
        problem.into_model_data(&best.expect("there was a start")).try_into()
    }
}

struct Problem<'a> {
    /// The curves, concatenated.
    values: &'a [f32],
    length: usize,
    k: usize,
    metric: DistanceMetric,
    progress: &'a Progress,
}

struct Solution {
    centroids: Vec<f32>,
    /// Each curve's cluster, and its distance from that centroid.
    nearest: Vec<(usize, f64)>,
    cost: f64,
}

impl Problem<'_> {
    fn curves(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.length)
    }

    fn curve(&self, index: usize) -> &[f32] {
        &self.values[index * self.length..][..self.length]
    }

    fn matrix<'v>(&self, values: &'v [f32]) -> ArrayView2<'v, f32> {
        ArrayView2::from_shape((values.len() / self.length, self.length), values)
            .expect("the length is a multiple of the curve length")
    }

    /// k-means++: each further centroid is a curve, drawn by its squared distance from those chosen.
    fn initialise_centroids(&self, rng: &mut impl Rng) -> Result<Vec<f32>> {
        let mut weights = vec![f64::INFINITY; self.curves().len()];
        let mut centroids = self.curve(rng.gen_range(0..weights.len())).to_vec();
        for chosen in 1..self.k {
            let newest = &centroids[centroids.len() - self.length..];
            for (weight, curve) in weights.iter_mut().zip(self.curves()) {
                *weight = weight.min(self.metric.nearest(curve, newest).1.powi(2));
            }
            if !weights.iter().sum::<f64>().is_finite() {
                return Err(Error::input(format!(
                    "the distance `{}` returned a non-finite value",
                    self.metric.get().name()
                )));
            }
            let draw = WeightedIndex::new(&weights).map_err(|_| {
                Error::input(format!(
                    "`clusters` is {}, but `curves` has only {chosen} distinct row(s)",
                    self.k
                ))
            })?;
            centroids.extend(self.curve(draw.sample(rng)));
        }
        Ok(centroids)
    }

    /// Nearly converged centroids under the Euclidean norm, the only one that linfa's means minimise.
    fn fit_euclidean_centroids(&self, start: Vec<f32>) -> Result<Vec<f32>> {
        if self.length == 1 {
            let levels =
                KMeans1d::up_to(self.k, self.values)?.pop().filter(|levels| levels.means.len() == self.k);
            return Ok(levels.map_or(start, |levels| levels.means));
        }
        let curves = self.matrix(self.values).mapv(f64::from);
        let model = linfa_clustering::KMeans::params(self.k)
            .init_method(linfa_clustering::KMeansInit::Precomputed(self.matrix(&start).mapv(f64::from)))
            .n_runs(1)
            .tolerance((1e-4 * curves.std(0.0)).max(f64::MIN_POSITIVE))
            .max_n_iterations(MAX_ITERATIONS as u64)
            .fit(&DatasetBase::from(curves))
            .map_err(|error| Error::Other(error.into()))?;
        Ok(model.centroids().iter().map(|&x| x as f32).collect())
    }

    /// Lloyd's iteration, until no curve changes its cluster.
    fn run_lloyd(&self, mut centroids: Vec<f32>) -> Result<Solution> {
        let mut nearest = self.assign(&mut centroids);
        let mut members = Vec::new();
        for _ in 0..MAX_ITERATIONS {
            self.progress.check_cancelled()?;
            for (cluster, centroid) in centroids.chunks_exact_mut(self.length).enumerate() {
                members.clear();
                for (curve, _) in self.curves().zip(&nearest).filter(|(_, nearest)| nearest.0 == cluster) {
                    members.extend_from_slice(curve);
                }
                if !members.is_empty() {
                    self.metric.get().centre(self.matrix(&members), centroid);
                }
            }
            let before = std::mem::replace(&mut nearest, self.assign(&mut centroids));
            if before.iter().zip(&nearest).all(|(a, b)| a.0 == b.0) {
                break;
            }
        }
        let cost = p_norm(nearest.iter().map(|nearest| nearest.1), self.metric.get().exponent());
        Ok(Solution { centroids, nearest, cost })
    }

    /// Finds each curve's nearest centroid. The centroid of an empty cluster moves to the farthest curve.
    fn assign(&self, centroids: &mut [f32]) -> Vec<(usize, f64)> {
        let mut nearest = Vec::new();
        for _ in 0..=self.k {
            nearest = self.curves().map(|curve| self.metric.nearest(curve, centroids)).collect();
            let mut used = vec![false; self.k];
            nearest.iter().for_each(|&(cluster, _)| used[cluster] = true);
            let Some(empty) = used.iter().position(|used| !used) else { break };
            let farthest = (0..nearest.len()).max_by(|&a, &b| nearest[a].1.total_cmp(&nearest[b].1));
            centroids[empty * self.length..][..self.length]
                .copy_from_slice(self.curve(farthest.unwrap_or(0)));
        }
        nearest
    }

    fn into_model_data(self, solution: &Solution) -> KMeansData {
        let mut clusters: Vec<_> =
            solution.centroids.chunks_exact(self.length).map(|c| (c, 0, 0.0)).collect();
        for &(cluster, distance) in &solution.nearest {
            clusters[cluster].1 += 1;
            clusters[cluster].2 += distance * distance;
        }
        let centroid_sum = |centroid: &[f32]| centroid.iter().map(|&x| f64::from(x)).sum::<f64>();
        clusters.sort_by(|a, b| centroid_sum(a.0).total_cmp(&centroid_sum(b.0)));
        KMeansData {
            metric: self.metric,
            centroids: clusters.iter().flat_map(|cluster| cluster.0).copied().collect(),
            sizes: clusters.iter().map(|cluster| cluster.1).collect(),
            spreads: clusters.iter().map(|&(_, size, squares)| (squares / size as f64).sqrt()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::{Array2, array};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rand::Rng;

    /// Noisy cooling curves; every twentieth cools at `slow_rate`, the others at 0.4 a frame.
    fn cooling_curves(slow_rate: f32) -> Array2<f32> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
        Array2::from_shape_fn((400, 10), |(curve, frame)| {
            let rate = if curve % 20 == 0 { slow_rate } else { 0.4 };
            100.0 + 150.0 * rate.powi(frame as i32) + rng.gen_range(-8.0..8.0)
        })
    }

    #[test]
    fn slow_curves_form_the_last_cluster_under_any_norm() {
        let curves = cooling_curves(0.97);
        for p in [1.0, 1.5, 2.0, 4.0, f64::INFINITY] {
            let model = KMeans::params().norm(p).fit(curves.view()).unwrap();
            for (index, curve) in curves.rows().into_iter().enumerate() {
                assert_eq!(
                    model.assign(curve.as_slice().unwrap()),
                    Some(usize::from(index % 20 == 0)),
                    "p = {p}"
                );
            }
            assert!(model.separation().unwrap() > 5.0);
        }
    }

    #[test]
    fn unimodal_data_has_low_separation() {
        assert!(KMeans::params().fit(cooling_curves(0.4).view()).unwrap().separation().unwrap() < 1.0);
    }

    #[test]
    fn centroids_are_medians_under_l1_and_means_under_l2() {
        let curves = array![[0.0, 0.0], [1.0, 0.0], [8.0, 3.0], [100.0, 100.0]];
        let fit = |p| KMeans::params().norm(p).fit(curves.view()).unwrap();
        assert_eq!(fit(1.0).centroids(), array![[1.0, 0.0], [100.0, 100.0]]);
        assert_eq!(fit(2.0).centroids(), array![[3.0, 1.0], [100.0, 100.0]]);
        assert_eq!(fit(2.0).sizes(), [3, 1]);
    }

    #[test]
    fn invalid_input_is_rejected() {
        for curves in [Array2::zeros((0, 3)), Array2::zeros((5, 3)), array![[0.0], [f32::NAN]]] {
            assert_eq!(
                KMeans::params().fit(curves.view()).unwrap_err().kind(),
                meltwatch_core::ErrorKind::InvalidInput
            );
        }
        let model = KMeans::params().fit(array![[0.0], [1.0]].view()).unwrap();
        assert_eq!((model.assign(&[f32::NAN]), model.assign(&[0.0, 0.0])), (None, None));
    }

    #[test]
    fn serialisation_round_trips_and_corruption_never_panics() {
        let model = KMeans::params().norm(3.0).fit(cooling_curves(0.97).view()).unwrap();
        let bytes = postcard::to_stdvec(&model).unwrap();
        assert_eq!(postcard::from_bytes::<KMeans>(&bytes).unwrap().centroids(), model.centroids());
        for (index, value) in (0..bytes.len()).flat_map(|index| [(index, 0), (index, 0xFF)]) {
            let mut corrupted = bytes.clone();
            corrupted[index] = value;
            if let Ok(model) = postcard::from_bytes::<KMeans>(&corrupted) {
                assert!(model.assign(&vec![1.0; model.centroids().ncols()]).is_some());
            }
        }
    }

    #[test]
    fn cancelling_stops_the_fit() {
        let progress = Progress::default();
        progress.cancel();
        let result = KMeans::params().progress(&progress).fit(cooling_curves(0.9).view());
        assert!(matches!(result, Err(Error::Cancelled)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn centroids_are_cluster_means(
            values in prop::collection::vec(0.0..255f32, 36), length in 1..4usize, k in 1..7usize,
        ) {
            let curves = Array2::from_shape_vec((36 / length, length), values).unwrap();
            let model = KMeans::params().clusters(k).restarts(2).fit(curves.view()).unwrap();
            let mut sums = Array2::<f32>::zeros((k, length));
            for curve in curves.rows() {
                let squares = |cluster: &usize| (&curve - &model.centroids().row(*cluster)).pow2().sum();
                let nearest = (0..k).min_by(|a, b| squares(a).total_cmp(&squares(b))).unwrap();
                sums.row_mut(nearest).scaled_add(1.0 / model.sizes()[nearest] as f32, &curve);
            }
            prop_assert!((sums - model.centroids()).iter().all(|gap| gap.abs() < 1e-3));
        }
    }
}
