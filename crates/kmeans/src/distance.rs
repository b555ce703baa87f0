use meltwatch_core::{Error, Result, check};
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A distance between curves, and the centroid that minimises it.
///
/// k-means minimises the sum of `distance(curve, centroid)` to the power [`exponent`](Self::exponent).
pub trait Distance: Send + Sync {
    /// The name used in messages.
    fn name(&self) -> &str;

    /// The distance between two curves of one length: finite, and 0 or more.
    fn distance(&self, a: &[f32], b: &[f32]) -> f64;

    /// Writes the curve that minimises that sum over the rows of `members`, of which there is at least one.
    fn centre(&self, members: ArrayView2<f32>, centre: &mut [f32]);

    /// The power to which distances are raised before they are summed.
    fn exponent(&self) -> f64 {
        2.0
    }
}

/// A p-norm. Its centroids are medians for p = 1, means for p = 2 and mid-ranges for an infinite p.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Norm(f64);

impl Norm {
    /// The sum of absolute differences.
    pub const L1: Self = Self(1.0);
    /// The Euclidean norm.
    pub const L2: Self = Self(2.0);

    /// The norm of order `p`, from 1 to infinity.
    pub fn new(p: f64) -> Result<Self> {
        check::ensure(p >= 1.0, "p", p, "at least 1")?;
        Ok(Self(p))
    }

    /// The value that minimises the sum of |x - value|^p.
    fn minimiser(self, values: &mut [f64]) -> f64 {
        let count = values.len();
        if self == Self::L2 {
            return values.iter().sum::<f64>() / count as f64;
        }
        if self == Self::L1 {
            let (lower_half, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
            let lower = lower_half.iter().copied().reduce(f64::max).filter(|_| count.is_multiple_of(2));
            return lower.unwrap_or(upper).midpoint(upper);
        }
        let (min, max) = values.iter().fold((f64::MAX, f64::MIN), |(a, b), &x| (a.min(x), b.max(x)));
        let (mut low, mut high) = (min, max);
        // The sum is convex, so its slope changes sign once. Dividing by `max_distance` keeps high powers in range.
        for _ in 0..if self.0.is_finite() && low < high { f32::MANTISSA_DIGITS } else { 0 } {
            let midpoint = low.midpoint(high);
            let max_distance = (max - midpoint).max(midpoint - min);
            let derivative =
                |x: &f64| ((x - midpoint).abs() / max_distance).powf(self.0 - 1.0).copysign(x - midpoint);
            *(if values.iter().map(derivative).sum::<f64>() > 0.0 { &mut low } else { &mut high }) = midpoint;
        }
        low.midpoint(high)
    }
}

/// The p-norm of magnitudes, computed so that no power overflows.
#[inline]
pub(crate) fn p_norm(magnitudes: impl Iterator<Item = f64> + Clone, p: f64) -> f64 {
    if p == 2.0 {
        return magnitudes.map(|x| x * x).sum::<f64>().sqrt();
    }
    if p == 1.0 {
        return magnitudes.sum();
    }
    let largest = magnitudes.clone().fold(0.0, f64::max);
    if largest == 0.0 || p.is_infinite() {
        return largest;
    }
    largest * magnitudes.map(|x| (x / largest).powf(p)).sum::<f64>().powf(p.recip())
}

impl Distance for Norm {
    fn name(&self) -> &str {
        "p-norm"
    }

    #[inline]
    fn distance(&self, a: &[f32], b: &[f32]) -> f64 {
        p_norm(a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).abs()), self.0)
    }

    fn centre(&self, members: ArrayView2<f32>, centre: &mut [f32]) {
        for (column, centre) in members.columns().into_iter().zip(centre) {
            let mut values: Vec<f64> = column.iter().map(|&x| x.into()).collect();
            *centre = if values.is_empty() { f32::NAN } else { self.minimiser(&mut values) as f32 };
        }
    }

    fn exponent(&self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Norm {
    type Error = Error;

    fn try_from(p: f64) -> Result<Self> {
        Self::new(p)
    }
}

impl From<Norm> for f64 {
    fn from(norm: Norm) -> Self {
        norm.0
    }
}

/// A built-in distance, which can be serialised, or a custom one, which cannot.
#[derive(Clone, Deserialize)]
#[serde(from = "Norm")]
pub(crate) enum DistanceMetric {
    Norm(Norm),
    Custom(Arc<dyn Distance>),
}

impl DistanceMetric {
    pub(crate) fn get(&self) -> &dyn Distance {
        match self {
            Self::Norm(norm) => norm,
            Self::Custom(custom) => custom.as_ref(),
        }
    }

    /// The first of the nearest `centroids`, which are concatenated, and its distance.
    #[inline]
    pub(crate) fn nearest(&self, curve: &[f32], centroids: &[f32]) -> (usize, f64) {
        let distances = centroids.chunks_exact(curve.len()).map(|centroid| match self {
            Self::Norm(norm) => norm.distance(curve, centroid),
            Self::Custom(custom) => custom.distance(curve, centroid),
        });
        distances.enumerate().fold((0, f64::INFINITY), |best, next| if next.1 < best.1 { next } else { best })
    }
}

impl From<Norm> for DistanceMetric {
    fn from(norm: Norm) -> Self {
        Self::Norm(norm)
    }
}

impl Serialize for DistanceMetric {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Norm(norm) => norm.serialize(serializer),
            Self::Custom(custom) => Err(serde::ser::Error::custom(format_args!(
                "a model with the custom distance `{}` cannot be serialised",
                custom.name()
            ))),
        }
    }
}

impl std::fmt::Debug for DistanceMetric {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} to the power {}", self.get().name(), self.get().exponent())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::{Array2, array};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn distances_and_centroids_match_arithmetic() {
        let members = array![[0.0], [1.0], [3.0], [100.0]];
        for (p, distance, minimiser) in [(1.0, 7.0, 2.0), (2.0, 5.0, 26.0), (f64::INFINITY, 4.0, 50.0)] {
            let (norm, mut centre) = (Norm::new(p).unwrap(), [0.0]);
            norm.centre(members.view(), &mut centre);
            assert_eq!((norm.distance(&[1.0, 5.0], &[4.0, 1.0]), centre), (distance, [minimiser]));
        }
        assert!((Norm(3.0).distance(&[0.0; 3], &[3.0, 4.0, 5.0]) - 6.0).abs() < 1e-12);
        assert!((Norm(500.0).distance(&[0.0; 2], &[65535.0, 9.0]) - 65535.0).abs() < 1e-6);
        assert!(Norm::new(0.5).is_err() && Norm::new(f64::NAN).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn centroid_minimises_the_cost(
            values in prop::collection::vec(0.0..255f32, 1..20),
            p in prop_oneof![Just(1.0), Just(2.0), 1.0..8.0],
        ) {
            let mut centre = [0.0];
            Norm(p).centre(Array2::from_shape_vec((values.len(), 1), values.clone()).unwrap().view(), &mut centre);
            let cost = |at: f32| values.iter().map(|&x| f64::from(x - at).abs().powf(p)).sum::<f64>();
            prop_assert!((0..=510).all(|step| cost(centre[0]) <= cost(step as f32 / 2.0) * 1.00001));
        }
    }
}
