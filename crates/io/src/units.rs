//! Units of length and time, as headers, file names and table headings spell them.

/// Lower case and singular, with `u` for each spelling of the micro sign.
fn normalise(unit: &str) -> String {
    // ImageJ escapes the sign.
    let unit = unit.trim_matches('"').to_lowercase().replace("\\u00b5", "u").replace(['µ', 'μ'], "u");
    let unit = unit.replace("metre", "meter");
    unit.strip_suffix('s').filter(|singular| singular.len() > 2).unwrap_or(&unit).into()
}

/// The number of `unit` in a millimetre.
pub(crate) fn per_millimetre(unit: &str) -> Option<f64> {
    match normalise(unit).as_str() {
        "m" | "meter" => Some(1e-3),
        "in" | "inch" | "inche" => Some(1.0 / 25.4),
        "cm" | "centimeter" => Some(0.1),
        "mm" | "millimeter" => Some(1.0),
        "um" | "micron" | "micrometer" => Some(1e3),
        "nm" | "nanometer" => Some(1e6),
        _ => None,
    }
}

/// The number of `unit` in a second.
pub(crate) fn per_second(unit: &str) -> Option<f64> {
    match normalise(unit).as_str() {
        "min" | "minute" => Some(1.0 / 60.0),
        "s" | "sec" | "second" => Some(1.0),
        "ms" | "msec" | "millisecond" => Some(1e3),
        "us" | "usec" | "microsecond" => Some(1e6),
        "ns" | "nsec" | "nanosecond" => Some(1e9),
        _ => None,
    }
}
