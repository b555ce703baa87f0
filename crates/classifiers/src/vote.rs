use crate::any::Single;
use crate::{AnyClassifier, Classifier, check_shapes};
use meltwatch_core::{Error, Result, check};
use ndarray::{Array3, ArrayView2, ArrayViewMut2, s};
use serde::{Deserialize, Serialize};

/// How the anomaly probabilities of several classifiers are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Voting {
    /// Anomalous if every member predicts an anomaly.
    #[default]
    All,
    /// Anomalous if more than half of the members do.
    Majority,
}

impl Voting {
    /// The number of members, of `member_count`, that must predict an anomaly.
    pub fn required_votes(self, member_count: usize) -> usize {
        match self {
            Self::All => member_count,
            Self::Majority => member_count / 2 + 1,
        }
    }

    /// The combined probability: it reaches a threshold exactly when the required number of `probabilities`
    /// do. NaN if any is NaN or there are none. Reorders `probabilities`, and does not allocate.
    ///
    /// ```
    /// # use meltwatch_classifiers::Voting;
    /// assert_eq!(Voting::All.combine(&mut [0.9, 0.2, 0.6]), 0.2);
    /// assert_eq!(Voting::Majority.combine(&mut [0.9, 0.2, 0.6]), 0.6);
    /// assert!(Voting::Majority.combine(&mut [0.9, f32::NAN, 0.6]).is_nan());
    /// ```
    pub fn combine(self, probabilities: &mut [f32]) -> f32 {
        select_deciding(probabilities, self.required_votes(probabilities.len()))
    }
}

/// The `required_votes`-th highest score.
fn select_deciding(scores: &mut [f32], required_votes: usize) -> f32 {
    if scores.is_empty() || scores.iter().any(|score| score.is_nan()) {
        return f32::NAN;
    }
    *scores.select_nth_unstable_by(required_votes - 1, |a, b| b.total_cmp(a)).1
}

/// An ensemble of classifiers of the same rows, combined by a [`Voting`] rule. The combined probability of an
/// anomaly is divided among the anomalous classes in proportion to the members' sums.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "VoteData")]
pub struct Vote {
    members: Vec<Single>,
    required_votes: usize,
}

#[derive(Deserialize)]
struct VoteData {
    members: Vec<Single>,
    required_votes: usize,
}

impl TryFrom<VoteData> for Vote {
    type Error = Error;

    fn try_from(VoteData { members, required_votes }: VoteData) -> Result<Self> {
        check::ensure_in_range("member_count", members.len(), 1..=64)?;
        check::ensure_in_range("required_votes", required_votes, 1..=members.len())?;
        let shape = |member: &Single| (member.get().inputs(), member.get().classes());
        let first = shape(&members[0]);
        check::ensure_in_range("class_count", first.1, 2..=256)?;
        if let Some(mismatched) = members.iter().find(|member| shape(member) != first) {
            let (name, actual) = (mismatched.get().name(), shape(mismatched));
            return Err(Error::shape_mismatch(format!(
                "the {name} has (inputs, classes) {actual:?}, but the first member has {first:?}"
            )));
        }
        Ok(Self { members, required_votes })
    }
}

impl Vote {
    /// Combines 1 to 64 `members`.
    pub fn new(voting: Voting, members: Vec<AnyClassifier>) -> Result<Self> {
        let required_votes = voting.required_votes(members.len());
        VoteData { members: members.into_iter().map(AnyClassifier::into_single).collect(), required_votes }
            .try_into()
    }

    pub(crate) fn members(&self) -> &[Single] {
        &self.members
    }
}

impl Classifier for Vote {
    fn inputs(&self) -> usize {
        self.members[0].get().inputs()
    }

    fn classes(&self) -> usize {
        self.members[0].get().classes()
    }

    fn probabilities(&self, rows: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) -> Result<()> {
        check_shapes(self, rows.dim(), out.dim())?;
        let mut outputs = Array3::zeros((self.members.len(), out.nrows(), out.ncols()));
        for (member, output) in self.members.iter().zip(outputs.outer_iter_mut()) {
            member.get().probabilities(rows, output)?;
        }
        let mut scores = Vec::with_capacity(self.members.len());
        for (index, mut out) in out.rows_mut().into_iter().enumerate() {
            let outputs = outputs.slice(s![.., index, ..]);
            if outputs.sum().is_nan() {
                out.fill(f32::NAN);
                continue;
            }
            scores.clear();
            // Negation orders the members by their probability of an anomaly, with no rounding.
            scores.extend(outputs.column(0).iter().map(|normal| -normal));
            out[0] = -select_deciding(&mut scores, self.required_votes);
            let anomalous = outputs.slice(s![.., 1..]).sum().max(f32::MIN_POSITIVE);
            for class in 1..out.len() {
                out[class] = (1.0 - out[0]) * (outputs.column(class).sum() / anomalous);
            }
        }
        Ok(())
    }

    fn used_inputs(&self) -> Vec<bool> {
        self.members.iter().fold(vec![false; self.inputs()], |used, member| {
            used.iter()
                .zip(member.get().used_inputs())
                .map(|(&is_used, is_used_by_member)| is_used | is_used_by_member)
                .collect()
        })
    }

    fn name(&self) -> &str {
        "vote"
    }
}

impl std::fmt::Debug for Vote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<_> = self.members.iter().map(|member| member.get().name()).collect();
        f.debug_struct("Vote").field("members", &names).field("required_votes", &self.required_votes).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::{Array2, array};

    #[test]
    fn vote_selects_the_deciding_member_and_propagates_nan() {
        let members = || (0..3).map(|input| AnyClassifier::from_fn(3, move |row| row[input])).collect();
        for (voting, expected) in [(Voting::All, 0.25), (Voting::Majority, 0.5)] {
            let (rows, mut out) = (array![[0.75, 0.25, 0.5], [1.0, 1.0, f32::NAN]], Array2::zeros((2, 2)));
            Vote::new(voting, members()).unwrap().probabilities(rows.view(), out.view_mut()).unwrap();
            assert_eq!(out.row(0), array![1.0 - expected, expected]);
            assert!(out.row(1).iter().all(|probability| probability.is_nan()));
        }
    }
}
