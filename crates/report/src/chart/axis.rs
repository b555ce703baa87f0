//! From values to positions, and round values to label.

use crate::format::{format_number, group_digits, round_to_digits};

#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    /// The values at the two ends, as logarithms if `log`.
    values: (f64, f64),
    pixels: (f64, f64),
    log: bool,
}

impl Axis {
    /// An axis that covers `values`, with `margin` times their range of padding at any end that is not 0.
    pub fn covering(values: impl Iterator<Item = f64>, margin: f64, log: bool, pixels: (f64, f64)) -> Self {
        let scaled = values.map(|value| if log { value.log10() } else { value }).filter(|v| v.abs() < 1e300);
        let (low, high) = scaled.fold((f64::MAX, f64::MIN), |(low, high), v| (low.min(v), high.max(v)));
        let pad = |end: f64, padding: f64| if end == 0.0 && !log { 0.0 } else { padding };
        let values = if low > high || (low, high) == (0.0, 0.0) {
            (0.0, 1.0)
        } else if high - low <= 1e-9 * high.abs() {
            let padding = (0.1 * high.abs()).max(0.5);
            (low - padding, high + padding)
        } else {
            let padding = margin * (high - low);
            (low - pad(low, padding), high + pad(high, padding))
        };
        Self { values, pixels, log }
    }

    /// A value's position, to a tenth of a pixel. Values past an end are placed at that end.
    pub fn to_pixel(self, value: f64) -> f64 {
        let scaled = if self.log { value.max(f64::MIN_POSITIVE).log10() } else { value };
        let fraction = ((scaled - self.values.0) / (self.values.1 - self.values.0)).clamp(0.0, 1.0);
        ((self.pixels.0 + fraction * (self.pixels.1 - self.pixels.0)) * 10.0).round() / 10.0
    }

    /// Round values at least `gap` pixels apart, with their labels. With `is_integer`, no fractions.
    pub fn ticks(&self, gap: f64, is_integer: bool) -> Vec<(f64, String)> {
        let (low, high) = self.values;
        let min_step = (high - low) * gap / (self.pixels.1 - self.pixels.0).abs();
        if self.log && high - low >= 0.8 {
            let digits: &[f64] = if min_step <= 0.4 { &[1.0, 2.0, 5.0] } else { &[1.0] };
            let decades =
                (low.floor() as i32..=high.floor() as i32).step_by(min_step.ceil().max(1.0) as usize);
            let values =
                decades.flat_map(|decade| digits.iter().map(move |digit| digit * 10f64.powi(decade)));
            let inside = |value: &f64| (low - 1e-9..=high + 1e-9).contains(&value.log10());
            return values.filter(inside).map(|value| (value, format_number(value))).collect();
        }
        if self.log {
            return Self { values: (10f64.powf(low), 10f64.powf(high)), log: false, ..*self }
                .ticks(gap, is_integer);
        }
        let decade = 10f64.powf(min_step.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|digit| digit * decade).into_iter().find(|&step| step >= min_step);
        let step = step.unwrap_or(10.0 * decade).max(if is_integer { 1.0 } else { 0.0 });
        let label = |value: f64| match value.abs() {
            size if size >= 1e15 || step < 1e-6 => format_number(value),
            size if size >= 1e4 && step >= 1.0 => group_digits(value.round() as i128),
            _ => round_to_digits(value, 12).to_string(),
        };
        let steps = (low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64;
        steps.take(40).map(|n| (n as f64 * step, label(n as f64 * step))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: [f64; 2], log: bool, is_integer: bool) -> String {
        let ticks = Axis::covering(values.into_iter(), 0.0, log, (0.0, 400.0)).ticks(60.0, is_integer);
        ticks.into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round() {
        assert_eq!(labels([0.0, 0.6], false, false), "0 0.1 0.2 0.3 0.4 0.5 0.6");
        assert_eq!(labels([1.0, 3.0], false, true), "1 2 3");
        assert_eq!(labels([-15e3, 25e3], false, false), "-10,000 0 10,000 20,000");
        assert_eq!(labels([10.0, 1000.0], true, false), "10 20 50 100 200 500 1,000");
        assert_eq!(labels([f64::NAN, f64::INFINITY], false, true), "0 1");
    }
}
