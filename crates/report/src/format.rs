//! Formatting of numbers and names for display.

/// A count with its noun, which takes an `s` in the plural.
///
/// ```
/// # use meltwatch_report::format_count;
/// assert_eq!(format_count(1, "layer"), "1 layer");
/// assert_eq!(format_count(2000, "frame"), "2,000 frames");
/// ```
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", group_digits(count as i128), if count == 1 { "" } else { "s" })
}

/// A number to four significant digits, or a dash if it is not finite.
pub fn format_number(value: f64) -> String {
    match value.abs() {
        size if !size.is_finite() => "–".into(),
        size if size >= 1e15 || (size > 0.0 && size < 1e-6) => format!("{value:.2e}"),
        size if size >= 1000.0 => group_digits(value.round() as i128),
        _ => round_to_digits(value, 4).to_string(),
    }
}

/// The nearest number with so many significant digits.
pub(crate) fn round_to_digits(value: f64, digits: usize) -> f64 {
    let exponent = digits as f64 - 1.0 - value.abs().log10().floor();
    // Powers of ten are exact up to 1e22, so this division gives the float nearest to the decimal.
    if digits <= 15 && (0.0..=22.0).contains(&exponent) {
        let scale = 10f64.powi(exponent as i32);
        return (value * scale).round() / scale;
    }
    // Adding 0 turns -0 into 0.
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value) + 0.0
}

pub(crate) fn group_digits(value: i128) -> String {
    let digits = value.unsigned_abs().to_string();
    let mut text = String::from(if value < 0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// At most `limit` characters of a name, for a label of limited width.
pub(crate) fn truncate_name(name: &str, limit: usize) -> String {
    if name.chars().count() <= limit {
        name.into()
    } else {
        name.chars().take(limit - 1).chain(['…']).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_number_keeps_four_significant_digits() {
        let cases =
            [(0.123456, "0.1235"), (-0.0, "0"), (2.5, "2.5"), (-1234567.8, "-1,234,568"), (3e-9, "3.00e-9")];
        for (value, text) in cases {
            assert_eq!(format_number(value), text);
        }
        assert_eq!(format_number(f64::NAN), "–");
    }
}
