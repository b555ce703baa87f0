use super::axis::Axis;
use super::plot::join_distinct;
use super::{CHARACTER_WIDTH, WIDE, svg};
use crate::Colour;
use crate::format::truncate_name;
use maud::{Markup, html};

/// Lanes that show when something happened. The shortest span is still drawn wide enough to be seen.
#[derive(Clone, Debug)]
pub struct Timeline {
    title: String,
    unit: String,
    ends: [f64; 2],
    lanes: Vec<Lane>,
}

#[derive(Clone, Debug)]
struct Lane {
    name: String,
    spans: Vec<(f64, f64)>,
    colour: Colour,
}

impl Timeline {
    /// A timeline from `first` to `last`, counted in `unit`.
    pub fn new(title: impl ToString, unit: impl ToString, first: f64, last: f64) -> Self {
        Self { title: title.to_string(), unit: unit.to_string(), ends: [first, last], lanes: Vec::new() }
    }

    /// Adds a lane of (from, to) spans.
    #[must_use]
    pub fn lane(mut self, name: &str, spans: impl IntoIterator<Item = (f64, f64)>, colour: Colour) -> Self {
        let spans = spans.into_iter().filter(|(from, to)| (from + to).is_finite()).collect();
        self.lanes.push(Lane { name: truncate_name(name, 32), spans, colour });
        self
    }

    pub(super) fn draw(&self) -> Markup {
        let max_name_length = self.lanes.iter().map(|lane| lane.name.chars().count()).max().unwrap_or(0);
        let (left, right) = ((28.0 + CHARACTER_WIDTH * max_name_length as f64).round(), WIDE - 30.0);
        let axis = Axis::covering(self.ends.into_iter(), 0.0, false, (left, right));
        let top = |lane: usize| 38.0 + 28.0 * lane as f64;
        let bottom = top(self.lanes.len());
        let body = html! {
            @for (n, Lane { name, spans, colour }) in self.lanes.iter().enumerate() {
                @let span = |&(from, to): &(f64, f64)| {
                    format!("M{:.0} {}H{:.0}", axis.to_pixel(from).round() - 1.0, top(n) + 11.0, axis.to_pixel(to).round() + 1.0)
                };
                text x=(left - 10.0) y=(top(n) + 15.0) text-anchor="end" { (name) }
                rect x=(left) y=(top(n)) width=(right - left) height="22" rx="3" fill="#f1f3f6" {}
                path d=(join_distinct(spans.iter().map(span))) stroke=(colour) stroke-width="22" {}
            }
            @for (value, label) in axis.ticks(80.0, self.ends.iter().all(|end| end.fract() == 0.0)) {
                text x=(axis.to_pixel(value)) y=(bottom + 12.0) text-anchor="middle" { (label) }
            }
            text x=((left + right) / 2.0) y=(bottom + 30.0) text-anchor="middle" { (self.unit) }
        };
        svg(&self.title, WIDE, bottom + 42.0, body)
    }
}
