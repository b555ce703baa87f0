use crate::distance::DistanceMetric;
use crate::{KMeansParams, MAX_CLUSTERS};
use meltwatch_core::{Error, Result, check};
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

/// Fitted centroids, in ascending order of their mean: the last cluster is the brightest.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "KMeansData")]
pub struct KMeans(KMeansData);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KMeansData {
    pub metric: DistanceMetric,
    /// Concatenated.
    pub centroids: Vec<f32>,
    pub sizes: Vec<usize>,
    pub spreads: Vec<f64>,
}

impl TryFrom<KMeansData> for KMeans {
    type Error = Error;

    fn try_from(clusters: KMeansData) -> Result<Self> {
        let KMeansData { centroids, sizes, spreads, .. } = &clusters;
        check::ensure_in_range("cluster_count", sizes.len(), 1..=MAX_CLUSTERS)?;
        if centroids.is_empty() || centroids.len() % sizes.len() != 0 || spreads.len() != sizes.len() {
            return Err(Error::corrupt_data(
                "the k-means model's centroids, sizes and spreads differ in number",
            ));
        }
        if !centroids.iter().all(|x| x.is_finite()) || !spreads.iter().all(|x| (0.0..=f64::MAX).contains(x)) {
            return Err(Error::corrupt_data(
                "the k-means model has a centroid or a spread that is not finite",
            ));
        }
        Ok(Self(clusters))
    }
}

impl KMeans {
    /// The settings, to change and then [`fit`](KMeansParams::fit).
    pub fn params() -> KMeansParams {
        KMeansParams::default()
    }

    /// One centroid a row.
    pub fn centroids(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape((self.0.sizes.len(), self.curve_length()), &self.0.centroids)
            .expect("the lengths were checked")
    }

    /// The number of values in a curve.
    pub fn curve_length(&self) -> usize {
        self.0.centroids.len() / self.0.sizes.len()
    }

    /// The number of training curves in each cluster; never 0.
    pub fn sizes(&self) -> &[usize] {
        &self.0.sizes
    }

    /// The root mean square distance from each centroid to its training curves.
    pub fn spreads(&self) -> &[f64] {
        &self.0.spreads
    }

    /// The cluster of a curve, found without allocating. `None` if the curve has another length than
    /// the centroids or a value that is not finite.
    #[inline]
    pub fn assign(&self, curve: &[f32]) -> Option<usize> {
        let is_valid = curve.len() == self.curve_length() && curve.iter().all(|x| x.is_finite());
        is_valid.then(|| self.0.metric.nearest(curve, &self.0.centroids).0)
    }

    /// The distance from a curve to one centroid; `None` as for [`assign`](Self::assign), or if there is
    /// no such cluster.
    pub fn distance(&self, curve: &[f32], cluster: usize) -> Option<f64> {
        let centroid = self.0.centroids.chunks_exact(self.curve_length()).nth(cluster)?;
        let is_valid = curve.len() == centroid.len() && curve.iter().all(|x| x.is_finite());
        is_valid.then(|| self.0.metric.get().distance(curve, centroid))
    }

    /// The separation of the two least distinct clusters: the distance between their centroids over
    /// the sum of their [`spreads`](Self::spreads). `None` with one cluster.
    ///
    /// Splitting one Gaussian cluster in two gives at most 1.3, and a uniform distribution 1.7. A value above 2
    /// indicates distinct clusters.
    pub fn separation(&self) -> Option<f64> {
        let distance = self.0.metric.get();
        let clusters = self.0.centroids.chunks_exact(self.curve_length()).zip(&self.0.spreads);
        let pairs =
            clusters.clone().enumerate().flat_map(|(i, a)| clusters.clone().take(i).map(move |b| (a, b)));
        pairs.map(|(a, b)| distance.distance(a.0, b.0) / (a.1 + b.1)).reduce(f64::min)
    }
}
