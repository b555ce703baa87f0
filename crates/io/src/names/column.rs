//! One numeric field across a set of names.

use super::{Name, Numbering, Series};
use crate::clock::Clock;
use crate::units::{per_millimetre, per_second};

/// The minimum number of names that shows a step to be regular.
const MIN_REGULAR_COUNT: usize = 4;
/// Integers whose steps are all this large are times or serial numbers, not layer or frame numbers.
const MAX_COUNTER_STEP: f64 = 100.0;
/// A height without a unit is in millimetres if its usual step is at most this.
const MAX_LAYER_THICKNESS_MM: f64 = 2.0;

/// A number this large is a time since 1970, not a counter.
const MIN_UNIX_TIME: f64 = 1e9;

/// One numeric field of all names.
pub(super) struct Column {
    pub field: usize,
    pub values: Vec<f64>,
    /// The differences between the sorted values, in ascending order. All are positive.
    pub steps: Vec<f64>,
    /// 1 for integers.
    pub resolution: f64,
    pub is_integer: bool,
}

impl Column {
    /// Returns `None` unless the values are distinct.
    pub fn new(field: usize, values: Vec<f64>, resolution: f64, is_integer: bool) -> Option<Self> {
        let sorted: Vec<f64> = sort_indices(&values).into_iter().map(|index| values[index]).collect();
        let mut steps: Vec<f64> = sorted.windows(2).map(|pair| pair[1] - pair[0]).collect();
        steps.sort_by(f64::total_cmp);
        let is_valid = values.iter().all(|value| value.is_finite()) && steps.iter().all(|&step| step > 0.0);
        is_valid.then_some(Self { field, values, steps, resolution, is_integer })
    }

    pub fn read(names: &[&Name], field: usize) -> Option<Self> {
        let fields = || names.iter().map(|name| &name.fields[field]);
        let dash_is_sign = fields().any(|field| !field.has_dash)
            || names[0].has_minus_sign(field) && names.iter().all(|name| name.value(field) != 0.0);
        let sign = |name: &Name| if dash_is_sign && name.fields[field].has_dash { -1.0 } else { 1.0 };
        let decimal_count = fields().map(|field| field.fraction.len()).max()?.min(9);
        let values = names.iter().map(|name| sign(name) * name.value(field)).collect();
        let column = Self::new(field, values, 0.1f64.powi(decimal_count as i32), decimal_count == 0);
        // In `sample2.0001` the dot separates a counter.
        let has_unit = column.as_ref().is_some_and(|column| column.height_unit(names[0]).is_some())
            || per_second(names[0].word_after(field)).is_some();
        if decimal_count > 0
            && !has_unit
            && fields().all(|other| other.integer == names[0].fields[field].integer)
        {
            let fractions = fields().map(|field| field.fraction.parse().unwrap_or(f64::NAN)).collect();
            let counter = Self::new(field, fractions, 1.0, true);
            return counter
                .filter(|counter| counter.is_dense() && names[0].fields[field].integer != "0")
                .or(column);
        }
        column
    }

    fn median_step(&self) -> Option<f64> {
        self.steps.get(self.steps.len().saturating_sub(1) / 2).copied()
    }

    pub fn is_dense(&self) -> bool {
        self.median_step().is_none_or(|step| step == 1.0)
    }

    pub fn has_negative_value(&self) -> bool {
        self.values.iter().any(|&value| value < 0.0)
    }

    pub fn has_exact_step(&self) -> bool {
        self.regular_step().is_some_and(|step| self.steps.iter().all(|other| other % step == 0.0))
    }

    /// The median step, if it is above 1 and three quarters of the steps are within rounding or jitter of it.
    pub fn regular_step(&self) -> Option<f64> {
        let median =
            self.median_step().filter(|&step| step > 1.0 && self.values.len() >= MIN_REGULAR_COUNT)?;
        let tolerance = if median < 3.0 { 0.0 } else { (0.05 * median).max(1.0) };
        let regular_count = self.steps.iter().filter(|step| (*step - median).abs() <= tolerance).count();
        (4 * regular_count >= 3 * self.steps.len()).then_some(median)
    }

    /// The number of this column's units in a millimetre, if it is a height.
    pub fn height_unit(&self, name: &Name) -> Option<f64> {
        let is_labelled =
            ["z", "h", "height"].contains(&name.word_before(self.field).to_lowercase().as_str());
        let is_millimetres =
            !self.is_integer && self.median_step().is_none_or(|step| step <= MAX_LAYER_THICKNESS_MM);
        let unit = per_millimetre(name.word_after(self.field)).filter(|&unit| unit == 1.0 || unit == 1e3);
        // In a single name, `50um` is as likely a pixel size.
        unit.or((is_labelled && is_millimetres).then_some(1.0))
            .filter(|_| is_labelled || self.values.len() > 1)
    }

    /// The number of this column's units in a second, if it is a time.
    pub fn time_unit(&self, name: &Name) -> Option<f64> {
        let is_unix_time = !self.is_integer && self.values[0] >= MIN_UNIX_TIME;
        per_second(name.word_after(self.field)).or(is_unix_time.then_some(1.0))
    }

    pub fn to_counter(&self, names: &[&Name]) -> Series {
        let indices = sort_indices(&self.values);
        let (first, last) = (self.values[indices[0]], self.values[indices[indices.len() - 1]]);
        let is_serial =
            indices.len() >= 3 && self.steps[0] >= MAX_COUNTER_STEP && self.regular_step().is_none();
        if is_serial || last >= MIN_UNIX_TIME {
            let is_regular = self.is_dense() || self.regular_step().is_some();
            return if is_regular { self.to_multiples(false) } else { Series::from_times(&self.values) };
        }
        let numbers = indices.iter().map(|&index| (self.values[index] - first.min(0.0)) as u64).collect();
        let may_be_negative = first > 0.0 && names.iter().all(|name| name.fields[self.field].has_dash);
        Series { indices, numbers, numbering: Numbering::Counter { may_be_negative }, ..Series::default() }
    }

    /// Numbers the values in units of their usual step, from 0 or, if `is_absolute`, from the first value.
    pub fn to_multiples(&self, is_absolute: bool) -> Series {
        let indices = sort_indices(&self.values);
        let sorted: Vec<f64> = indices.iter().map(|&index| self.values[index]).collect();
        let numbers = Clock::fit(&sorted, self.resolution, None).map_or(vec![1], |clock| {
            let first = if is_absolute { (sorted[0] * clock.rate).round() as u32 } else { 0 };
            clock.ids.iter().map(|id| id + u64::from(first)).collect()
        });
        Series { indices, numbers, numbering: Numbering::Derived, ..Series::default() }
    }
}

pub(super) fn sort_indices(values: &[f64]) -> Vec<usize> {
    let mut indices: Vec<usize> = (0..values.len()).collect();
    indices.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    indices
}
