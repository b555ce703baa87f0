use meltwatch_core::{Error, Result, check};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Items to train on and items to test on, as ascending indices. No group is on both sides:
/// neighbouring pixels or frames are correlated, and would leak into the test set.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct TrainTestSplit {
    /// The items to train on.
    pub train: Vec<usize>,
    /// The items to test on.
    pub test: Vec<usize>,
}

impl TrainTestSplit {
    /// Holds out random groups that make up about `test_fraction` of the items (0.1 for a 90/10
    /// split), with at least one group on each side. `groups[i]` names the group of item `i`.
    pub fn hold_out<G: Ord>(groups: &[G], test_fraction: f64, seed: u64) -> Result<Self> {
        check::ensure(
            test_fraction > 0.0 && test_fraction < 1.0,
            "test_fraction",
            test_fraction,
            "greater than 0 and less than 1",
        )?;
        let members = shuffle_groups(groups, 2, seed)?;
        let target_size = test_fraction * groups.len() as f64;
        let mut test = Vec::new();
        for group in &members {
            let reduces_error = test.len() as f64 + group.len() as f64 / 2.0 <= target_size;
            if reduces_error && test.len() + group.len() < groups.len() {
                test.extend(group);
            }
        }
        if test.is_empty() {
            test.extend(members.iter().min_by_key(|group| group.len()).into_iter().flatten());
        }
        Ok(Self::from_test_indices(test, groups.len()))
    }

    /// The `fold_count` splits of a cross-validation: each group is tested once, in folds of nearly equal size.
    /// `groups[i]` names the group of item `i`: its image, block of layers, part or build.
    ///
    /// ```
    /// # use meltwatch_metrics::TrainTestSplit;
    /// let folds = TrainTestSplit::folds(&["a", "a", "a", "b", "c"], 2, 0)?;
    /// assert_eq!(folds[0].test, [0, 1, 2]);
    /// assert_eq!(folds[0].train, [3, 4]);
    /// # Ok::<(), meltwatch_core::Error>(())
    /// ```
    pub fn folds<G: Ord>(groups: &[G], fold_count: usize, seed: u64) -> Result<Vec<Self>> {
        check::ensure(fold_count >= 2, "fold_count", fold_count, "at least 2")?;
        let mut members = shuffle_groups(groups, fold_count, seed)?;
        members.sort_by_key(|group| Reverse(group.len()));
        let mut tests = vec![Vec::new(); fold_count];
        for group in members {
            tests.iter_mut().min_by_key(|test| test.len()).expect("fold_count is at least 2").extend(group);
        }
        Ok(tests.into_iter().map(|test| Self::from_test_indices(test, groups.len())).collect())
    }

    fn from_test_indices(mut test: Vec<usize>, item_count: usize) -> Self {
        test.sort_unstable();
        Self { train: (0..item_count).filter(|item| test.binary_search(item).is_err()).collect(), test }
    }
}

/// The items of each group, with the groups in random order.
fn shuffle_groups<G: Ord>(groups: &[G], min_group_count: usize, seed: u64) -> Result<Vec<Vec<usize>>> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for (item, group) in groups.iter().enumerate() {
        members.entry(group).or_default().push(item);
    }
    if members.len() < min_group_count {
        let count = members.len();
        return Err(Error::input(format!(
            "the split needs at least {min_group_count} distinct groups, got {count}"
        )));
    }
    let mut members: Vec<_> = members.into_values().collect();
    members.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
    Ok(members)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn hold_out_size_is_exact_and_seeded() {
        let images: Vec<_> = (0..100).collect();
        let split = TrainTestSplit::hold_out(&images, 0.1, 1).unwrap();
        assert_eq!((split.train.len(), split.test.len()), (90, 10));
        assert_eq!(split, TrainTestSplit::hold_out(&images, 0.1, 1).unwrap());
        assert_ne!(split, TrainTestSplit::hold_out(&images, 0.1, 2).unwrap());
    }

    #[test]
    fn too_few_groups_are_rejected() {
        assert_eq!(
            TrainTestSplit::folds(&[7, 7, 8], 3, 0).unwrap_err().kind(),
            meltwatch_core::ErrorKind::InvalidInput
        );
        assert!(TrainTestSplit::hold_out(&[7, 7], 0.1, 0).is_err());
        assert!(TrainTestSplit::hold_out(&[7, 8], f64::NAN, 0).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn train_and_test_groups_are_disjoint(
            mut groups in prop::collection::vec(0..9u8, 0..60), fold_count in 2..5usize, fraction in 0.01..0.99, seed: u64,
        ) {
            groups.extend([0, 1, 2, 3]);
            let mut splits = TrainTestSplit::folds(&groups, fold_count, seed).unwrap();
            let mut tested: Vec<_> = splits.iter().flat_map(|split| split.test.clone()).collect();
            tested.sort_unstable();
            prop_assert_eq!(tested, (0..groups.len()).collect::<Vec<_>>());
            splits.push(TrainTestSplit::hold_out(&groups, fraction, seed).unwrap());
            for TrainTestSplit { train, test } in splits {
                prop_assert!(!train.is_empty() && !test.is_empty() && train.len() + test.len() == groups.len());
                prop_assert!(train.iter().all(|&a| test.iter().all(|&b| groups[a] != groups[b])));
            }
        }
    }
}
