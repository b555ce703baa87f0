//! Order statistics.
//!
//! There is one definition of a quantile: the lowest value that at least a fraction `probability` of the
//! values do not exceed (NumPy's `inverted_cdf`). It is always one of the values.

use std::cmp::Ordering;

/// Scales the median absolute deviation of a normal distribution to its standard deviation.
pub const MAD_TO_DEVIATION: f32 = 1.4826;

/// The index of the quantile among `count` sorted values; `None` if `count` is 0.
#[inline]
pub fn quantile_index(count: usize, probability: f64) -> Option<usize> {
    Some(((probability * count as f64).ceil() as usize).saturating_sub(1).min(count.checked_sub(1)?))
}

/// An integer, or a float in the order of `total_cmp`.
pub trait TotalOrder: Copy {
    /// Compares two values.
    fn compare(&self, other: &Self) -> Ordering;
}

macro_rules! total_order {
    ($method:ident: $($type:ty),+) => {$(
        impl TotalOrder for $type {
            #[inline]
            fn compare(&self, other: &Self) -> Ordering {
                self.$method(other)
            }
        }
    )+};
}

total_order!(total_cmp: f32, f64);
total_order!(cmp: u8, u16, u32, u64, usize, i16, i32, i64);

/// The quantile of `values`, which are reordered; `None` if there are none. Linear time, with no allocation.
///
/// ```
/// # use meltwatch_core::statistics::quantile;
/// let mut values = [40.0, 10.0, 30.0, 20.0];
/// assert_eq!([0.0, 0.5, 0.51, 1.0].map(|p| quantile(&mut values, p).unwrap()), [10.0, 20.0, 30.0, 40.0]);
/// ```
pub fn quantile<T: TotalOrder>(values: &mut [T], probability: f64) -> Option<T> {
    let index = quantile_index(values.len(), probability)?;
    Some(*values.select_nth_unstable_by(index, T::compare).1)
}

/// The median of `values`, which are reordered: the lower middle value of an even count.
pub fn median<T: TotalOrder>(values: &mut [T]) -> Option<T> {
    quantile(values, 0.5)
}

/// The median, and the standard deviation estimated from the median absolute deviation. Overwrites `values`.
///
/// ```
/// # use meltwatch_core::statistics::median_and_deviation;
/// assert_eq!(median_and_deviation(&mut [1.0, 2.0, 3.0, 4.0, 900.0]), Some((3.0, 1.4826)));
/// ```
pub fn median_and_deviation(values: &mut [f32]) -> Option<(f32, f32)> {
    let centre = median(values)?;
    values.iter_mut().for_each(|value| *value = (*value - centre).abs());
    Some((centre, MAD_TO_DEVIATION * median(values)?))
}
