use super::{CHARACTER_WIDTH, NARROW, svg};
use crate::Colour;
use crate::format::{format_number, truncate_name};
use maud::{Markup, html};

const MAX_BARS: usize = 20;

/// Named values as bars, the largest on top. It shows the first 20.
#[derive(Clone, Debug)]
pub struct Ranking {
    title: String,
    values: Vec<(String, f64)>,
}

impl Ranking {
    /// Ranks (name, value) pairs, leaving out values that are not finite.
    pub fn new(title: impl ToString, values: impl IntoIterator<Item = (impl ToString, f64)>) -> Self {
        let named = values.into_iter().map(|(name, value)| (truncate_name(&name.to_string(), 40), value));
        let mut values: Vec<_> = named.filter(|(_, value)| value.is_finite()).collect();
        values.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut title = title.to_string();
        if values.len() > MAX_BARS {
            title += &format!(" (the first {MAX_BARS} of {})", values.len());
            values.truncate(MAX_BARS);
        }
        Self { title, values }
    }

    pub(super) fn draw(&self) -> Markup {
        let max_name_length = self.values.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let left = (24.0 + CHARACTER_WIDTH * max_name_length as f64).round();
        let largest = self.values.iter().map(|bar| bar.1).fold(f64::MIN_POSITIVE, f64::max);
        let top = |bar: usize| 38.0 + 20.0 * bar as f64;
        let body = html! {
            @for (n, (name, value)) in self.values.iter().enumerate() {
                @let width = (value.max(0.0) / largest * (NARROW - left - 76.0)).round();
                text x=(left - 8.0) y=(top(n) + 11.0) text-anchor="end" { (name) }
                rect x=(left) y=(top(n)) width=(width) height="14" rx="2" fill=(Colour::BLUE) {}
                text x=(left + width + 6.0) y=(top(n) + 11.0) { (format_number(*value)) }
            }
        };
        svg(&self.title, NARROW, top(self.values.len()) + 8.0, body)
    }
}
