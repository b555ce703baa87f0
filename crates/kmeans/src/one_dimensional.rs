use crate::MAX_CLUSTERS;
use meltwatch_core::{Error, Result, check};

/// The values' range is cut into this many bins, and clusters meet only where bins do.
const BINS: usize = 256;

/// Euclidean k-means of single values, such as the pixels of a map.
///
/// In one dimension clusters are intervals, so the best ones are found by dynamic programming over a
/// histogram, with no random start and one pass over the data.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct KMeans1d {
    /// Each cluster's mean, in ascending order.
    pub means: Vec<f32>,
    /// Each cluster's lowest value.
    pub floors: Vec<f32>,
    /// The sum of the squared distances from the values to their means.
    pub inertia: f64,
}

/// Sums over some values, taken from the lowest value of all so that squares keep their precision.
#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    fn add_signed(self, other: Self, sign: f64) -> Self {
        Self {
            count: self.count + sign * other.count,
            sum: self.sum + sign * other.sum,
            squares: self.squares + sign * other.squares,
        }
    }

    fn inertia(self) -> f64 {
        (self.squares - self.sum * self.sum / self.count).max(0.0)
    }
}

impl KMeans1d {
    /// The best clusterings into 1, 2 and so on up to `clusters` clusters; fewer, if the values take
    /// too few distinct values.
    ///
    /// ```
    /// # use meltwatch_kmeans::KMeans1d;
    /// let levels = KMeans1d::up_to(2, &[1.0, 3.0, 20.0, 22.0])?;
    /// assert_eq!(levels[1].means, [2.0, 21.0]);
    /// assert_eq!(levels[1].inertia, 4.0);
    /// # Ok::<(), meltwatch_core::Error>(())
    /// ```
    pub fn up_to(clusters: usize, values: &[f32]) -> Result<Vec<Self>> {
        check::ensure_in_range("clusters", clusters, 1..=MAX_CLUSTERS)?;
        if values.is_empty() || !values.iter().fold(true, |all, x| all & x.is_finite()) {
            return Err(Error::input("`values` must be non-empty and finite"));
        }
        let (floors, cumulative) = build_histogram(values);
        let bins = floors.len();
        let interval = |start: usize, end: usize| cumulative[end].add_signed(cumulative[start], -1.0);

        // best[k][end]: the minimum inertia of the first `end` bins in k + 1 clusters, and the last one's start.
        let mut best = vec![(0..=bins).map(|end| (interval(0, end).inertia(), 0)).collect::<Vec<_>>()];
        for k in 1..clusters.min(bins) {
            let mut row = vec![(f64::INFINITY, 0); bins + 1];
            // The best start never falls as k rises, nor rises as the end falls (Knuth's bounds).
            let mut latest = bins - 1;
            for end in (k + 1..=bins).rev() {
                latest = latest.min(end - 1);
                let earliest = best[k - 1][end].1.max(k).min(latest);
                for (start, before) in (earliest..).zip(&best[k - 1][earliest..=latest]) {
                    let inertia = before.0 + interval(start, end).inertia();
                    if inertia <= row[end].0 {
                        row[end] = (inertia, start);
                    }
                }
                latest = row[end].1;
            }
            best.push(row);
        }

        let trace = |k: usize| {
            let mut levels =
                Self { means: vec![0.0; k + 1], floors: vec![0.0; k + 1], inertia: best[k][bins].0 };
            let mut end = bins;
            for cluster in (0..=k).rev() {
                let start = best[cluster][end].1;
                let sums = interval(start, end);
                levels.means[cluster] = (f64::from(floors[0]) + sums.sum / sums.count) as f32;
                levels.floors[cluster] = floors[start];
                end = start;
            }
            levels
        };
        Ok((0..best.len()).map(trace).collect())
    }
}

/// The lowest value in each occupied bin, and the sums over the bins below each, and below the end.
fn build_histogram(values: &[f32]) -> (Vec<f32>, Vec<Moments>) {
    let (low, high) = values.iter().fold((f32::MAX, f32::MIN), |(low, high), &x| {
        (if x < low { x } else { low }, if x > high { x } else { high })
    });
    let scale = BINS as f64 / (f64::from(high) - f64::from(low));
    let mut bins = [(f32::MAX, Moments::default()); BINS];
    for &value in values {
        let offset = f64::from(value) - f64::from(low);
        let (floor, sums) = &mut bins[((offset * scale) as u32 as usize).min(BINS - 1)];
        *floor = if value < *floor { value } else { *floor };
        *sums = sums.add_signed(Moments { count: 1.0, sum: offset, squares: offset * offset }, 1.0);
    }
    let (mut floors, mut cumulative) = (Vec::new(), vec![Moments::default()]);
    for (floor, sums) in bins.into_iter().filter(|(_, sums)| sums.count > 0.0) {
        cumulative.push(cumulative[floors.len()].add_signed(sums, 1.0));
        floors.push(floor);
    }
    (floors, cumulative)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// The minimum inertia of sorted values in `k` clusters, by trying every cut.
    fn min_inertia(sorted: &[f32], k: usize) -> f64 {
        if k == 1 {
            let mean = sorted.iter().map(|&x| f64::from(x)).sum::<f64>() / sorted.len() as f64;
            return sorted.iter().map(|&x| (f64::from(x) - mean).powi(2)).sum();
        }
        let cost = |cut| min_inertia(&sorted[..cut], k - 1) + min_inertia(&sorted[cut..], 1);
        (k - 1..sorted.len()).map(cost).fold(f64::INFINITY, f64::min)
    }

    #[test]
    fn constant_values_give_one_cluster() {
        let only = KMeans1d { means: vec![7.0], floors: vec![7.0], inertia: 0.0 };
        assert_eq!(KMeans1d::up_to(4, &[7.0; 9]).unwrap(), [only]);
        assert!(KMeans1d::up_to(4, &[]).is_err() && KMeans1d::up_to(4, &[1.0, f32::NAN]).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn inertia_matches_exhaustive_search(values in prop::collection::vec(prop_oneof![0..8u8, 0..=255u8], 1..18)) {
            let mut values: Vec<f32> = values.into_iter().map(f32::from).collect();
            let actual = KMeans1d::up_to(5, &values).unwrap();
            values.sort_by(f32::total_cmp);
            for (k, levels) in (1..).zip(&actual) {
                prop_assert!((levels.inertia - min_inertia(&values, k)).abs() < 1e-6);
            }
            values.dedup();
            prop_assert_eq!(actual.len(), values.len().min(5));
        }
    }
}
