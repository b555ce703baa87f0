use crate::Counts;
use meltwatch_core::{Error, Result, check};
use ndarray::{Array2, ArrayView, ArrayView2, Dimension};
use serde::{Deserialize, Serialize};

/// Labels are compared this many at a time, so that a chunk of normal pixels costs a few vector operations.
const CHUNK_LENGTH: usize = 64;

/// How often each true class (rows) was given each predicted class (columns). Class 0 is "normal".
///
/// ```
/// # use meltwatch_metrics::Confusion;
/// let confusion = Confusion::from_labels(2, &[0, 0, 0, 1, 1], &[0, 1, 1, 1, 0])?;
/// assert_eq!(confusion.accuracy(), Some(0.4));
/// assert_eq!(confusion.anomalies().recall(), Some(0.5));
/// # Ok::<(), meltwatch_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Vec<Vec<u64>>")]
pub struct Confusion {
    counts: Array2<u64>,
}

impl Confusion {
    /// An empty matrix of 2 to 256 classes.
    pub fn new(classes: usize) -> Result<Self> {
        check::ensure_in_range("classes", classes, 2..=256)?;
        Ok(Self { counts: Array2::zeros((classes, classes)) })
    }

    /// The matrix of two lists of labels.
    pub fn from_labels(classes: usize, truth: &[u8], predicted: &[u8]) -> Result<Self> {
        let mut confusion = Self::new(classes)?;
        confusion.add(truth.into(), predicted.into())?;
        Ok(confusion)
    }

    /// Counts two arrays of labels of one shape. After an error, nothing has been counted.
    pub fn add<D: Dimension>(&mut self, truth: ArrayView<u8, D>, predicted: ArrayView<u8, D>) -> Result<()> {
        self.add_labelled(truth, predicted, None)
    }

    /// As [`add`](Self::add), but skips the elements where either array is `ignored_label`, which marks
    /// unlabelled or unassessed pixels.
    pub fn add_labelled<D: Dimension>(
        &mut self,
        truth: ArrayView<u8, D>,
        predicted: ArrayView<u8, D>,
        ignored_label: Option<u8>,
    ) -> Result<()> {
        if truth.shape() != predicted.shape() {
            let (truth, predicted) = (truth.shape(), predicted.shape());
            return Err(Error::shape_mismatch(format!(
                "`truth` has shape {truth:?}, but `predicted` has {predicted:?}"
            )));
        }
        let (truth, predicted) = (truth.as_standard_layout(), predicted.as_standard_layout());
        let layout = "a standard layout is contiguous";
        let added =
            self.count(truth.as_slice().expect(layout), predicted.as_slice().expect(layout), ignored_label)?;
        self.merge(&added)
    }

    fn count(&self, truth: &[u8], predicted: &[u8], ignored_label: Option<u8>) -> Result<Self> {
        let mut added = Self::new(self.classes())?;
        for (truth, predicted) in truth.chunks(CHUNK_LENGTH).zip(predicted.chunks(CHUNK_LENGTH)) {
            let pairs = truth.iter().zip(predicted);
            if ignored_label != Some(0) && pairs.clone().fold(0, |any, (a, b)| any | a | b) == 0 {
                added.counts[(0, 0)] += truth.len() as u64;
                continue;
            }
            for (&truth, &predicted) in
                pairs.filter(|&(&a, &b)| Some(a) != ignored_label && Some(b) != ignored_label)
            {
                added.record(truth, predicted, 1)?;
            }
        }
        Ok(added)
    }

    /// Counts one pair of labels, `count` times.
    #[inline]
    pub fn record(&mut self, truth: u8, predicted: u8, count: u64) -> Result<()> {
        match self.counts.get_mut((usize::from(truth), usize::from(predicted))) {
            Some(total) => {
                *total += count;
                Ok(())
            }
            None => {
                check::ensure_in_range("label", usize::from(truth.max(predicted)), 0..=self.classes() - 1)
            }
        }
    }

    /// Adds the counts of another matrix of the same classes.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if other.classes() != self.classes() {
            let (actual, expected) = (other.classes(), self.classes());
            return Err(Error::shape_mismatch(format!("`other` has {actual} classes, expected {expected}")));
        }
        self.counts += &other.counts;
        Ok(())
    }

    /// The mean, cell by cell, of the matrices of several folds.
    pub fn mean(folds: &[Self]) -> Result<Array2<f64>> {
        let (first, others) = folds.split_first().ok_or_else(|| Error::input("`folds` is empty"))?;
        let mut sum = first.clone();
        others.iter().try_for_each(|fold| sum.merge(fold))?;
        Ok(sum.counts.mapv(|count| count as f64 / folds.len() as f64))
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.counts.nrows()
    }

    /// The counts, as (true class, predicted class).
    pub fn counts(&self) -> ArrayView2<'_, u64> {
        self.counts.view()
    }

    /// The number of pairs counted.
    pub fn total(&self) -> u64 {
        self.counts.sum()
    }

    /// The number of pairs whose labels differ.
    pub fn misclassified(&self) -> u64 {
        self.total() - self.counts.diag().sum()
    }

    /// The fraction of pairs whose labels agree. With a rare class, prefer [`Counts::dice`].
    pub fn accuracy(&self) -> Option<f64> {
        crate::counts::ratio(self.counts.diag().sum(), self.total())
    }

    /// The actual error rate: misclassified pairs over all pairs.
    pub fn error_rate(&self) -> Option<f64> {
        crate::counts::ratio(self.misclassified(), self.total())
    }

    /// One class against all others. A class beyond the matrix was never seen and never predicted.
    pub fn class(&self, class: u8) -> Counts {
        self.to_binary(|label| label == usize::from(class))
    }

    /// Every anomalous class together against class 0.
    pub fn anomalies(&self) -> Counts {
        self.to_binary(|label| label != 0)
    }

    fn to_binary(&self, is_positive: impl Fn(usize) -> bool) -> Counts {
        let mut counts = Counts::default();
        for ((truth, predicted), &count) in self.counts.indexed_iter() {
            counts.record(is_positive(truth), is_positive(predicted), count);
        }
        counts
    }
}

/// Serialised as a list of rows, one for each true class.
impl Serialize for Confusion {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.counts.rows().into_iter().map(|row| row.to_vec()))
    }
}

impl TryFrom<Vec<Vec<u64>>> for Confusion {
    type Error = Error;

    fn try_from(rows: Vec<Vec<u64>>) -> Result<Self> {
        let mut confusion = Self::new(rows.len())?;
        if rows.iter().any(|row| row.len() != rows.len()) {
            return Err(Error::shape_mismatch("a confusion matrix must be square"));
        }
        confusion.counts.indexed_iter_mut().for_each(|((row, column), count)| *count = rows[row][column]);
        Ok(confusion)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::{array, aview1};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn absent_class_does_not_renumber_others() {
        let confusion = Confusion::from_labels(4, &[1, 1, 3, 3, 0], &[1, 3, 3, 3, 1]).unwrap();
        assert_eq!(confusion.class(3).precision(), Some(2.0 / 3.0));
        assert_eq!(confusion.class(2).dice(), None);
        assert_eq!(confusion.anomalies().precision(), Some(0.8));
        assert_eq!(confusion.error_rate(), Some(0.4));
    }

    #[test]
    fn invalid_labels_are_rejected_and_not_counted() {
        let mut confusion = Confusion::new(2).unwrap();
        let error = confusion.add(aview1(&[0, 255]), aview1(&[0, 1])).unwrap_err();
        assert_eq!(error.parameter(), Some("label"));
        assert!(confusion.add(aview1(&[0, 1]), aview1(&[0])).is_err());
        assert_eq!(confusion.accuracy(), None);
    }

    #[test]
    fn arrays_pair_by_index_in_any_memory_order() {
        let mut confusion = Confusion::new(2).unwrap();
        confusion.add(array![[0, 1], [0, 0]].view(), array![[0, 0], [1, 0]].t()).unwrap();
        assert_eq!(confusion.misclassified(), 0);
    }

    #[test]
    fn mean_is_element_wise() {
        let folds = [
            Confusion::from_labels(2, &[0, 1], &[0, 1]).unwrap(),
            Confusion::from_labels(2, &[0, 1], &[0, 0]).unwrap(),
        ];
        assert_eq!(Confusion::mean(&folds).unwrap(), array![[1.0, 0.0], [0.5, 0.5]]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn counts_match_the_reference_implementation(
            pairs in prop::collection::vec(prop_oneof![60 => Just((0, 0)), 1 => (0..4u8, 0..4u8)], 0..600),
            ignored_label in prop::option::of(0..4u8),
        ) {
            let (truth, predicted): (Vec<u8>, Vec<u8>) = pairs.iter().copied().unzip();
            let mut confusion = Confusion::new(4).unwrap();
            confusion.add_labelled(aview1(&truth), aview1(&predicted), ignored_label).unwrap();
            let kept = pairs.iter().filter(|pair| Some(pair.0) != ignored_label && Some(pair.1) != ignored_label);
            for ((a, b), &count) in confusion.counts().indexed_iter() {
                prop_assert_eq!(count, kept.clone().filter(|&&pair| pair == (a as u8, b as u8)).count() as u64);
            }
            let both = kept.clone().filter(|pair| pair.0 > 0 && pair.1 > 0).count();
            let either = kept.filter(|pair| pair.0 > 0 || pair.1 > 0).count();
            prop_assert_eq!(confusion.anomalies().iou(), (either > 0).then(|| both as f64 / either as f64));
        }
    }
}
