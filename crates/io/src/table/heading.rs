//! Matches a table's headings to column names, with their units.

use crate::units::{per_millimetre, per_second};

/// How a heading relates to a column's accepted names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum HeadingMatch {
    /// It is the column, and its numbers must be divided by this.
    Known { divisor: f64 },
    /// It is an accepted name followed by a unit that is not accepted.
    UnknownUnit,
}

/// A name that ends in `_s` or `_mm` also accepts the other units of time or length.
pub(super) fn match_heading(heading: &str, names: &[&str]) -> Option<HeadingMatch> {
    if names.iter().any(|name| normalise(name) == normalise(heading)) {
        return Some(HeadingMatch::Known { divisor: 1.0 });
    }
    let (quantity, unit, is_bracketed) = split_unit(heading)?;
    let accepts = |suffix: &str| {
        names
            .iter()
            .filter_map(|name| name.strip_suffix(suffix))
            .any(|name| normalise(name) == normalise(quantity))
    };
    // Without brackets, `x_in` and `t_min` are more likely an input and a minimum.
    let unit = if is_bracketed || !["in", "min"].contains(&unit.to_lowercase().as_str()) { unit } else { "" };
    let divisor =
        per_second(unit).filter(|_| accepts("_s")).or(per_millimetre(unit).filter(|_| accepts("_mm")));
    let is_unit = is_bracketed || per_second(unit).or(per_millimetre(unit)).is_some();
    match divisor {
        Some(divisor) => Some(HeadingMatch::Known { divisor }),
        None => (is_unit && ["", "_s", "_mm"].into_iter().any(accepts)).then_some(HeadingMatch::UnknownUnit),
    }
}

/// Splits `Time (ms)`, `time_ms` or `t / ms` into the quantity and the unit, and says whether that is bracketed.
fn split_unit(heading: &str) -> Option<(&str, &str, bool)> {
    match heading.strip_suffix([')', ']']).and_then(|text| text.rsplit_once(['(', '['])) {
        Some((quantity, unit)) => Some((quantity, unit.trim(), true)),
        None => {
            heading.rsplit_once(['_', ' ', '/', '-', '.']).map(|(quantity, unit)| (quantity, unit, false))
        }
    }
}

/// A name in lower case, without separators. Symbols are kept, since `%`, `°` or an undecodable byte may be a unit.
pub(super) fn normalise(name: &str) -> String {
    let is_separator = |c: &char| c.is_whitespace() || "_-–./\\()[]{}<>:;,|#*?!\u{FEFF}\u{200B}".contains(*c);
    let letters = name.chars().filter(|c| !is_separator(c)).flat_map(char::to_lowercase);
    letters.map(|c| if matches!(c, 'µ' | 'μ') { 'u' } else { c }).collect()
}
