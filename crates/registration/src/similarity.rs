//! Measures of how well two sets of values agree.

/// Scores pairs of values sampled at corresponding positions in two volumes.
pub trait Similarity: Send + Sync {
    /// Higher is more similar, and 0 is unrelated; `None` if undefined. The slices have equal length, and
    /// each volume's values are normalised to 0..=1.
    fn score(&self, moving: &[f32], fixed: &[f32]) -> Option<f64>;
}

/// The shape measure: Dice's overlap of two solids, each 1 inside and 0 outside.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overlap;

impl Similarity for Overlap {
    fn score(&self, moving: &[f32], fixed: &[f32]) -> Option<f64> {
        let total = dot_product(moving, moving) + dot_product(fixed, fixed);
        (total > 0.0).then(|| 2.0 * dot_product(moving, fixed) / total)
    }
}

/// Pearson's correlation, for volumes of the same kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct CrossCorrelation;

impl Similarity for CrossCorrelation {
    fn score(&self, moving: &[f32], fixed: &[f32]) -> Option<f64> {
        let sum = |values: &[f32]| values.iter().map(|&value| f64::from(value)).sum::<f64>();
        let covariance = |a: &[f32], b: &[f32]| dot_product(a, b) - sum(a) * sum(b) / a.len() as f64;
        let deviation_product = (covariance(moving, moving) * covariance(fixed, fixed)).sqrt();
        (deviation_product > 1e-9).then(|| covariance(moving, fixed) / deviation_product)
    }
}

/// Mutual information over the mean of the two entropies, from 0 to 1, for volumes of different kinds.
#[derive(Clone, Copy, Debug, Default)]
pub struct MutualInformation;

impl Similarity for MutualInformation {
    fn score(&self, moving: &[f32], fixed: &[f32]) -> Option<f64> {
        const BINS: usize = 32;
        // A value is shared between two bins, so that the score changes smoothly with the transform.
        let split_between_bins = |value: f32| {
            let position = value.clamp(0.0, 1.0) * (BINS - 1) as f32;
            let bin = (position as usize).min(BINS - 2);
            (bin, f64::from(position - bin as f32))
        };
        let mut joint = [[0.0; BINS]; BINS];
        for (&a, &b) in moving.iter().zip(fixed) {
            let ((row, down), (column, right)) = (split_between_bins(a), split_between_bins(b));
            for (row, weight) in [(row, 1.0 - down), (row + 1, down)] {
                joint[row][column] += weight * (1.0 - right);
                joint[row][column + 1] += weight * right;
            }
        }
        let entropy = |counts: &[f64]| {
            let probabilities =
                counts.iter().filter(|&&count| count > 0.0).map(|count| count / moving.len() as f64);
            -probabilities.map(|fraction| fraction * fraction.ln()).sum::<f64>()
        };
        let columns: [f64; BINS] = std::array::from_fn(|column| joint.iter().map(|row| row[column]).sum());
        let distance_to = entropy(&joint.map(|row| row.iter().sum())) + entropy(&columns);
        (distance_to > 1e-9).then(|| 2.0 * (distance_to - entropy(joint.as_flattened())) / distance_to)
    }
}

fn dot_product(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_match_manual_calculation() {
        let (halves, opposite, unrelated) =
            ([0.0, 0.0, 1.0, 1.0], [1.0, 1.0, 0.0, 0.0], [0.0, 1.0, 0.0, 1.0]);
        assert_eq!(Overlap.score(&halves, &unrelated), Some(0.5));
        assert_eq!(CrossCorrelation.score(&halves, &opposite), Some(-1.0));
        assert_eq!(CrossCorrelation.score(&halves, &[1.0; 4]), None);
        assert_eq!(MutualInformation.score(&halves, &opposite), Some(1.0));
        assert!(MutualInformation.score(&halves, &unrelated).unwrap().abs() < 1e-12);
        assert_eq!(MutualInformation.score(&[], &[]), None);
    }
}
