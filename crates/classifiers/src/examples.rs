use meltwatch_core::{Error, Result, check};
use ndarray::ArrayView2;

/// Labelled rows to learn from, checked once: finite, with at least two classes.
///
/// ```
/// # use meltwatch_classifiers::Examples;
/// let rows = ndarray::array![[0.1, 5.0], [0.9, 4.0], [0.2, 6.0]];
/// let examples = Examples::new(rows.view(), &[1, 3, 1])?;
/// assert_eq!(examples.classes(), 4); // classes keep their numbers
/// # Ok::<(), meltwatch_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Examples<'a> {
    rows: ArrayView2<'a, f32>,
    labels: &'a [u8],
    weights: Option<&'a [f32]>,
    classes: usize,
}

impl<'a> Examples<'a> {
    /// Pairs rows, in either memory order, with their class numbers.
    pub fn new<'rows: 'a>(rows: ArrayView2<'rows, f32>, labels: &'a [u8]) -> Result<Self> {
        if rows.nrows() != labels.len() {
            return Err(Error::shape_mismatch(format!(
                "`rows` has {} rows, but `labels` has {} elements",
                rows.nrows(),
                labels.len()
            )));
        }
        if rows.is_empty() {
            return Err(Error::input(format!("`rows` is empty: its shape is {:?}", rows.dim())));
        }
        // A fold runs in memory order and vectorises; the search for the index does neither.
        if !rows.fold(true, |finite, value| finite & value.is_finite())
            && let Some(((row, column), value)) = rows.indexed_iter().find(|(_, value)| !value.is_finite())
        {
            return Err(Error::input(format!(
                "`rows` must be finite, got {value} at row {row}, column {column}"
            )));
        }
        ensure_two_classes(labels.iter().copied())?;
        let classes = labels.iter().max().map_or(0, |&highest| usize::from(highest) + 1);
        Ok(Self { rows: rows.reborrow(), labels, weights: None, classes })
    }

    /// Gives each row a weight, finite and at least 0. Only their ratios matter.
    pub fn weighted(self, weights: &'a [f32]) -> Result<Self> {
        if weights.len() != self.labels.len() {
            let (actual, expected) = (weights.len(), self.labels.len());
            return Err(Error::shape_mismatch(format!(
                "`weights` has {actual} elements, expected {expected}"
            )));
        }
        if let Some(weight) = weights.iter().find(|weight| !(weight.is_finite() && **weight >= 0.0)) {
            check::ensure(false, "weights", weight, "finite and at least 0")?;
        }
        ensure_two_classes(
            self.labels.iter().zip(weights).filter(|(_, w)| **w > 0.0).map(|(label, _)| *label),
        )?;
        Ok(Self { weights: Some(weights), ..self })
    }

    /// States the number of classes, for when the highest may be missing from these rows.
    pub fn with_classes(self, classes: usize) -> Result<Self> {
        check::ensure_in_range("classes", classes, self.classes..=256)?;
        Ok(Self { classes, ..self })
    }

    /// The rows.
    pub fn rows(&self) -> ArrayView2<'a, f32> {
        self.rows
    }

    /// The class of each row.
    pub fn labels(&self) -> &'a [u8] {
        self.labels
    }

    /// The weight of each row, if they differ.
    pub fn weights(&self) -> Option<&'a [f32]> {
        self.weights
    }

    /// The number of columns.
    pub fn inputs(&self) -> usize {
        self.rows.ncols()
    }

    /// The highest class number plus one.
    pub fn classes(&self) -> usize {
        self.classes
    }
}

fn ensure_two_classes(mut labels: impl Iterator<Item = u8>) -> Result<()> {
    match labels.next() {
        Some(first) if labels.any(|label| label != first) => Ok(()),
        Some(only) => {
            Err(Error::input(format!("every example is of class {only}, but training requires two classes")))
        }
        None => Err(Error::input("every example has weight 0")),
    }
}
