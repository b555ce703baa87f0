//! Early stopping of a vote.
//!
//! Trees are grown independently, so the first `n` are a random sample of the forest. If the full
//! vote lay just at the threshold, their anomalous votes would be hypergeometric. A row whose count
//! is far out in either tail is determined. Leaves with soft votes only narrow that distribution.

use super::tree::VOTE_SCALE;
use std::ops::Range;

/// The probability, at one checkpoint, of misclassifying a row whose full vote is as close as possible to the
/// threshold. It is far lower for any other row.
const ERROR_PROBABILITY: f64 = 2e-5;

/// A test of the votes of the first `trees` trees.
#[derive(Debug)]
pub(super) struct Checkpoint {
    pub trees: usize,
    /// The sums of anomalous votes at which a row's vote continues.
    pub undecided: Range<u32>,
}

impl Checkpoint {
    pub fn last(trees: usize) -> Self {
        Self { trees, undecided: 0..0 }
    }
}

/// The checkpoints for a forest of `trees`. The first comes as soon as it can determine a unanimously normal row.
pub(super) fn plan_checkpoints(trees: usize, threshold: f32) -> Vec<Checkpoint> {
    // The minimum number of anomalous votes that reach the threshold. One more or fewer allows for soft votes.
    let at_threshold = f64::from(threshold) * trees as f64;
    let (votes_floor, votes_ceiling) =
        (at_threshold.floor() as usize, (at_threshold.ceil() as usize).min(trees));
    let (mut evaluated, mut none_anomalous) = (0, 1.0);
    while evaluated < trees && none_anomalous > ERROR_PROBABILITY {
        none_anomalous *= (trees - votes_floor).saturating_sub(evaluated) as f64 / (trees - evaluated) as f64;
        evaluated += 1;
    }
    let mut checkpoints = Vec::new();
    while evaluated < trees {
        let min_count = hypergeometric_quantile(trees, votes_floor, evaluated);
        let max_count = evaluated - hypergeometric_quantile(trees, trees - votes_ceiling, evaluated);
        // A sum is determined once it is one vote beyond the plausible counts.
        let vote = u32::from(VOTE_SCALE);
        let undecided = (min_count as u32 * vote + 1).saturating_sub(vote)..(max_count as u32 + 1) * vote;
        checkpoints.push(Checkpoint { trees: evaluated, undecided });
        evaluated += evaluated.div_ceil(2).next_multiple_of(16);
    }
    checkpoints.push(Checkpoint::last(trees));
    checkpoints
}

/// The largest count such that `evaluated` of `trees` trees, of which `marked` are marked, hold fewer
/// marked ones with a probability of at most [`ERROR_PROBABILITY`].
fn hypergeometric_quantile(trees: usize, marked: usize, evaluated: usize) -> usize {
    let unmarked = trees - marked;
    let (lowest, highest) = (evaluated.saturating_sub(unmarked), evaluated.min(marked));
    // P(k + 1) / P(k)
    let ratio = |k: usize| {
        ((marked - k) * (evaluated - k)) as f64 / ((k + 1) * (unmarked + k + 1 - evaluated)) as f64
    };
    // Probabilities relative to that of the mode, out to where they are negligible.
    let negligible = ERROR_PROBABILITY * 1e-4;
    let (mut count, mut probability) =
        (((evaluated + 1) * (marked + 1) / (trees + 2)).clamp(lowest, highest), 1.0);
    while count > lowest && probability > negligible {
        count -= 1;
        probability /= ratio(count);
    }
    let mut sums = vec![probability];
    for k in count..highest {
        probability *= ratio(k);
        if probability < negligible {
            break;
        }
        sums.push(sums[sums.len() - 1] + probability);
    }
    count + sums.partition_point(|&sum| sum <= ERROR_PROBABILITY * sums[sums.len() - 1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_match_scipy() {
        // scipy.stats.hypergeom.ppf(2e-5, trees, marked, seen)
        for (trees, marked, evaluated, expected) in
            [(1000, 500, 16, 1), (1000, 300, 240, 47), (100, 90, 48, 38), (10000, 5000, 6000, 2899)]
        {
            assert_eq!(hypergeometric_quantile(trees, marked, evaluated), expected);
        }
    }

    #[test]
    fn checkpoints_end_at_the_last_tree() {
        for trees in [1, 2, 17, 100, 10_000] {
            for threshold in [0.0, 0.001, 0.5, 0.999, 1.0] {
                let checkpoints = plan_checkpoints(trees, threshold);
                assert!(checkpoints.is_sorted_by(|a, b| a.trees < b.trees) && checkpoints[0].trees > 0);
                assert_eq!(checkpoints.last().map(|checkpoint| checkpoint.trees), Some(trees));
            }
        }
    }
}
