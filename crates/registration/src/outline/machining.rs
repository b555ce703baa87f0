//! Decides which faces are as built, by Bayesian model selection in the linearised fit.
//!
//! Each face has an inward offset. An as-built face has a narrow prior on it, and a free face a wide one.
//! Switching a face between the two is a rank-one update of the Gaussian posterior, so a beam search over
//! the assignments is cheap. Machining only removes material, so an outward offset is less probable.

use nalgebra::{DMatrix, DVector};

/// The prior odds, against being as built, that a face is machined.
const MACHINED_ODDS: f64 = 0.1;
/// The prior odds that a face has excess material, such as dross or remains of supports.
const EXCESS_ODDS: f64 = 0.002;
const BEAM_WIDTH: usize = 6;
/// The search stops after this many levels without improvement.
const MAX_STALLED_LEVELS: usize = 3;
/// The posterior probability of the hypotheses that are returned.
const CREDIBLE_MASS: f64 = 0.95;

/// One assignment of the faces, and the posterior of the parameters under it.
#[derive(Clone)]
pub(super) struct Hypothesis {
    /// Bit `k` is set if face `k` is free.
    pub free_faces: u64,
    pub mean: DVector<f64>,
    pub covariance: DMatrix<f64>,
    /// The log evidence relative to all faces being as built, without the priors on the offsets' signs.
    log_evidence: f64,
    pub log_posterior: f64,
}

/// The priors on the face offsets, which are the last parameters of the fit.
pub(super) struct OffsetPriors<'a> {
    pub as_built_deviations: &'a [f64],
    pub free_deviation: f64,
}

impl Hypothesis {
    pub fn is_free(&self, face: usize) -> bool {
        self.free_faces >> face & 1 == 1
    }
}

impl OffsetPriors<'_> {
    /// The credible hypotheses, most probable first, given the posterior with every face as built.
    pub fn search(&self, mean: DVector<f64>, covariance: DMatrix<f64>) -> Vec<Hypothesis> {
        let root = Hypothesis { free_faces: 0, mean, covariance, log_evidence: 0.0, log_posterior: 0.0 };
        let (mut visited, mut beam_start) = (vec![root], 0);
        let (mut best_score, mut stalled_levels) = (0.0, 0);
        while stalled_levels < MAX_STALLED_LEVELS && beam_start < visited.len() {
            let mut children = Vec::new();
            for (index, parent) in visited.iter().enumerate().skip(beam_start) {
                for face in (0..self.as_built_deviations.len()).filter(|&face| !parent.is_free(face)) {
                    children.push((self.score(parent, face).1, parent.free_faces | 1 << face, index, face));
                }
            }
            children.retain(|child| child.0.is_finite());
            children.sort_by(|a, b| b.0.total_cmp(&a.0));
            beam_start = visited.len();
            stalled_levels += 1;
            for (score, free_faces, parent, face) in children {
                let beam = &visited[beam_start..];
                if beam.len() < BEAM_WIDTH && beam.iter().all(|other| other.free_faces != free_faces) {
                    visited.push(self.free_face(&visited[parent], face));
                    if score > best_score {
                        (best_score, stalled_levels) = (score, 0);
                    }
                }
            }
        }
        visited.sort_by(|a, b| b.log_posterior.total_cmp(&a.log_posterior));
        let weight = |hypothesis: &Hypothesis| (hypothesis.log_posterior - best_score).exp();
        let mut remaining = CREDIBLE_MASS * visited.iter().map(weight).sum::<f64>();
        visited.retain(|hypothesis| {
            let is_credible = remaining > 0.0;
            remaining -= weight(hypothesis);
            is_credible
        });
        visited
    }

    /// The parameter index of `face`, and the Sherman-Morrison factor for widening its prior.
    fn compute_update(&self, parent: &Hypothesis, face: usize) -> (usize, f64, f64) {
        let index = parent.mean.len() - self.as_built_deviations.len() + face;
        let change = self.free_deviation.powi(-2) - self.as_built_deviations[face].powi(-2);
        let determinant_ratio = 1.0 + change * parent.covariance[(index, index)];
        (index, change / determinant_ratio, determinant_ratio)
    }

    /// The log evidence and the log posterior of `parent` with `face` free.
    fn score(&self, parent: &Hypothesis, face: usize) -> (f64, f64) {
        let (index, factor, determinant_ratio) = self.compute_update(parent, face);
        let occam_factor = self.as_built_deviations[face] / self.free_deviation / determinant_ratio.sqrt();
        let log_evidence =
            parent.log_evidence + occam_factor.ln() - 0.5 * factor * parent.mean[index].powi(2);
        let free =
            (0..self.as_built_deviations.len()).filter(|&other| other == face || parent.is_free(other));
        let log_odds = free.map(|other| {
            let other = index - face + other;
            let coupling = parent.covariance[(other, index)];
            let offset = parent.mean[other] - factor * coupling * parent.mean[index];
            let deviation = (parent.covariance[(other, other)] - factor * coupling * coupling).sqrt();
            // The logistic approximation of the normal distribution function.
            let inward = 1.0 / (1.0 + (-1.7 * offset / deviation).exp());
            (2.0 * (MACHINED_ODDS * inward + EXCESS_ODDS * (1.0 - inward))).ln()
        });
        (log_evidence, log_evidence + log_odds.sum::<f64>())
    }

    fn free_face(&self, parent: &Hypothesis, face: usize) -> Hypothesis {
        let (index, factor, _) = self.compute_update(parent, face);
        let (log_evidence, log_posterior) = self.score(parent, face);
        let column = parent.covariance.column(index);
        let mut covariance = parent.covariance.clone();
        covariance.ger(-factor, &column, &column, 1.0);
        let mean = &parent.mean - column * (factor * parent.mean[index]);
        Hypothesis {
            free_faces: parent.free_faces | 1 << face,
            mean,
            covariance,
            log_evidence,
            log_posterior,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One translation `t`, and three parallel faces whose offsets are measured as `offsets[k] - t`.
    fn search(offsets: [f64; 3]) -> Vec<Hypothesis> {
        let mut normal = DMatrix::from_diagonal(&DVector::from_row_slice(&[1e-2, 1e4, 1e4, 1e4]));
        let mut gradient = DVector::zeros(4);
        for (face, offset) in offsets.into_iter().enumerate() {
            let row = DVector::from_fn(4, |index, _| f64::from(index == 0 || index == face + 1));
            normal += &row * row.transpose() * 1e6;
            gradient += row * (offset * 1e6);
        }
        let covariance = normal.try_inverse().unwrap();
        let priors = OffsetPriors { as_built_deviations: &[0.01; 3], free_deviation: 0.5 };
        priors.search(&covariance * gradient, covariance)
    }

    #[test]
    fn consistent_faces_are_as_built() {
        assert_eq!(search([0.3, 0.305, 0.295])[0].free_faces, 0);
    }

    #[test]
    fn inward_face_is_free_and_does_not_bias_the_translation() {
        let best = &search([0.1, 0.5, 0.1])[0];
        assert_eq!(best.free_faces, 0b010);
        assert!((best.mean[0] - 0.1).abs() < 1e-3 && (best.mean[2] - 0.4).abs() < 1e-3);
    }

    #[test]
    fn outermost_of_three_inconsistent_faces_is_as_built() {
        assert_eq!(search([0.4, 0.0, 0.7])[0].free_faces, 0b101);
    }
}
