//! Parameter validation for the meltwatch crates. Each check states what is accepted, so NaN fails.

use crate::{Error, Result};
use std::fmt::Display;
use std::ops::RangeInclusive;

/// Fails with [`Error::InvalidParameter`] unless `is_valid`. `expected` completes "`name` must be".
pub fn ensure(
    is_valid: bool,
    name: &'static str,
    actual: impl Display,
    expected: impl Display,
) -> Result<()> {
    if is_valid {
        return Ok(());
    }
    Err(Error::InvalidParameter { name, actual: actual.to_string(), expected: expected.to_string() })
}

/// Accepts a finite number above 0.
pub fn ensure_positive(name: &'static str, value: impl Into<f64> + Display + Copy) -> Result<()> {
    let number: f64 = value.into();
    ensure(number.is_finite() && number > 0.0, name, value, "finite and greater than 0")
}

/// Accepts a value in `range`.
///
/// ```
/// # use meltwatch_core::check;
/// let error = check::ensure_in_range("fraction", f64::NAN, 0.0..=1.0).unwrap_err();
/// assert_eq!(error.to_string(), "fraction must be in 0..=1, got NaN");
/// ```
pub fn ensure_in_range<T: PartialOrd + Display>(
    name: &'static str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    ensure(range.contains(&value), name, value, format_args!("in {}..={}", range.start(), range.end()))
}
