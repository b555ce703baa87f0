//! Draws a [`Chart`].

use super::axis::Axis;
use super::{CHARACTER_WIDTH, Chart, FAINT_TEXT, GRID, NARROW, Series, Shape, WIDE, svg};
use crate::format::truncate_name;
use maud::{Markup, html};
use std::collections::BTreeSet;

const LEFT: f64 = 68.0;
const TOP: f64 = 40.0;
const BOTTOM: f64 = 230.0;

struct Frame {
    x: Axis,
    y: Axis,
    right: f64,
    /// The width of one bar in pixels, and the number of series of bars.
    bars: (f64, usize),
}

impl Shape {
    /// Every (x, y) that the axes must cover, with NaN for a coordinate that does not matter.
    fn extent(&self) -> Box<dyn Iterator<Item = (f64, f64)> + '_> {
        match self {
            Self::Line(points) | Self::Points(points) => Box::new(points.iter().copied()),
            Self::Bars(bars) => Box::new(bars.iter().copied().chain([(f64::NAN, 0.0)])),
            Self::Band(ranges) | Self::ErrorBars(ranges) => {
                Box::new(ranges.iter().flat_map(|&(x, low, high)| [(x, low), (x, high)]))
            }
            Self::Span(from, to) => Box::new([(*from, f64::NAN), (*to, f64::NAN)].into_iter()),
            Self::Level(y) => Box::new([(f64::NAN, *y)].into_iter()),
        }
    }
}

impl Chart {
    pub(super) fn draw(&self) -> Markup {
        let width = if self.wide { WIDE } else { NARROW };
        let frame = self.frame(width - 20.0);
        let Frame { x, y, right, .. } = &frame;
        let is_integer = |value: f64| !value.is_finite() || value.fract() == 0.0;
        let y_ticks = y.ticks(30.0, self.y_range.is_none() && self.extent().all(|point| is_integer(point.1)));
        let x_ticks = if self.categories.is_empty() {
            x.ticks(60.0, self.extent().all(|point| is_integer(point.0)))
        } else {
            let padding =
                self.categories.iter().map(|name| name.chars().count().min(20) + 1).max().unwrap_or(1);
            let step = (padding as f64 * CHARACTER_WIDTH * self.categories.len() as f64 / (right - LEFT))
                .ceil() as usize;
            let names = self.categories.iter().enumerate().step_by(step.max(1));
            names.map(|(n, name)| (n as f64, truncate_name(name, 20))).collect()
        };
        let (legend, height) = self.legend(*right);
        let mut bars_before = 0;
        let body = html! {
            @for (value, label) in y_ticks {
                path d={ "M" (LEFT) " " (y.to_pixel(value)) "H" (right) } stroke=(GRID) {}
                text x=(LEFT - 7.0) y=(y.to_pixel(value)) dy="4" text-anchor="end" { (label) }
            }
            @for (value, label) in x_ticks {
                path d={ "M" (x.to_pixel(value)) " " (BOTTOM) "v4" } stroke=(FAINT_TEXT) {}
                text x=(x.to_pixel(value)) y=(BOTTOM + 18.0) text-anchor="middle" { (label) }
            }
            text x=((LEFT + right) / 2.0) y=(BOTTOM + 36.0) text-anchor="middle" { (self.x) }
            text transform={ "translate(17 " ((TOP + BOTTOM) / 2.0) ")rotate(-90)" } text-anchor="middle" { (self.y) }
            @for series in &self.series { (frame.draw(series, &mut bars_before)) }
            path d={ "M" (LEFT) " " (BOTTOM) "H" (right) } stroke=(FAINT_TEXT) {}
            (legend)
        };
        svg(&self.title, width, height, body)
    }

    fn extent(&self) -> impl Iterator<Item = (f64, f64)> {
        self.series.iter().flat_map(|series| series.shape.extent())
    }

    fn frame(&self, right: f64) -> Frame {
        let bars = || self.series.iter().filter(|series| matches!(series.shape, Shape::Bars(_)));
        let positions = bars().flat_map(|series| series.shape.extent()).map(|bar| bar.0);
        let mut positions: Vec<f64> = positions.filter(|x| x.is_finite()).collect();
        positions.sort_by(f64::total_cmp);
        positions.dedup();
        // Half a bar's pitch lies beyond the first bar and the last.
        let padding = if self.categories.is_empty() && !positions.is_empty() {
            0.6 / positions.len() as f64
        } else {
            0.0
        };
        let slots = self.categories.len() as f64;
        let slots = [-0.5, slots - 0.5].into_iter().filter(|_| slots > 0.0);
        let xs = self.extent().map(|point| point.0).chain(slots);
        let inset = (right - LEFT) * padding.min(0.25) + 6.0;
        let x = Axis::covering(xs, 0.0, self.log_x, (LEFT + inset, right - inset));
        let y = match self.y_range {
            Some((low, high)) => Axis::covering([low, high].into_iter(), 0.0, false, (BOTTOM, TOP)),
            None => Axis::covering(self.extent().map(|point| point.1), 0.06, false, (BOTTOM, TOP)),
        };
        let pitch =
            positions.windows(2).map(|pair| x.to_pixel(pair[1]) - x.to_pixel(pair[0])).fold(90.0, f64::min);
        let series = bars().count();
        Frame { x, y, right, bars: ((0.8 * pitch / series.max(1) as f64).max(1.0), series) }
    }

    /// The legend, and the height of the chart with it.
    fn legend(&self, right: f64) -> (Markup, f64) {
        let (mut x, mut y) = (LEFT, BOTTOM + 56.0);
        let mut seen = BTreeSet::from([""]);
        let mut keys = Vec::new();
        for series in self.series.iter().filter(|series| seen.insert(&series.name)).take(24) {
            let name = truncate_name(&series.name, 48);
            let width = 30.0 + CHARACTER_WIDTH * name.chars().count() as f64;
            if x + width > right && x > LEFT {
                (x, y) = (LEFT, y + 18.0);
            }
            let opacity = if matches!(series.shape, Shape::Band(_) | Shape::Span(..)) { 0.3 } else { 1.0 };
            keys.push(html! {
                rect x=(x.round()) y=(y - 9.0) width="10" height="10" rx="2" fill=(series.colour) opacity=(opacity) {}
                text x=(x.round() + 15.0) y=(y) { (name) }
            });
            x += width;
        }
        (html! { @for key in &keys { (key) } }, if keys.is_empty() { BOTTOM + 48.0 } else { y + 12.0 })
    }
}

impl Frame {
    fn draw(&self, Series { colour, shape, .. }: &Series, bars_before: &mut usize) -> Markup {
        let finite = |&&(x, y): &&(f64, f64)| x.is_finite() && y.is_finite();
        let finite_range = |&(x, low, high): &(f64, f64, f64)| (x + low + high).is_finite();
        let stroked = |path: String, width: f64| {
            html! { path d=(path) fill="none" stroke=(colour) stroke-width=(width) stroke-linecap="round" stroke-linejoin="round" {} }
        };
        let shaded = |path: String| html! { path d=(path) fill=(colour) opacity="0.2" {} };
        match shape {
            Shape::Line(points) => {
                let segments = points.split(|point| !finite(&point)).filter(|segment| !segment.is_empty());
                // "h0" gives a lone point its dot.
                stroked(
                    join_distinct(
                        segments.map(|segment| format!("M{}h0", self.polyline(segment.iter().copied()))),
                    ),
                    1.6,
                )
            }
            Shape::Points(points) => {
                let (grain, size) = if points.len() > 300 { (2.0, 3.0) } else { (0.5, 7.0) };
                let snap = |position: f64| (position / grain).round() * grain;
                let dot = |&(x, y): &(f64, f64)| {
                    format!("M{} {}h0", snap(self.x.to_pixel(x)), snap(self.y.to_pixel(y)))
                };
                stroked(join_distinct(points.iter().filter(finite).map(dot)), size)
            }
            Shape::Bars(bars) => {
                let (width, series) = self.bars;
                let offset = (*bars_before as f64 - (series - 1) as f64 / 2.0) * width;
                *bars_before += 1;
                let baseline = self.y.to_pixel(0.0);
                let bar = |&(x, y): &(f64, f64)| {
                    format!("M{:.0} {baseline}V{:.0}", self.x.to_pixel(x) + offset, self.y.to_pixel(y))
                };
                html! { path d=(join_distinct(bars.iter().filter(finite).map(bar))) stroke=(colour) stroke-width=(width.floor()) {} }
            }
            Shape::Band(ranges) => {
                let segments =
                    ranges.split(|range| !finite_range(range)).filter(|segment| !segment.is_empty());
                shaded(join_distinct(segments.map(|segment| {
                    let upper = self.polyline(segment.iter().map(|range| (range.0, range.2)));
                    format!(
                        "M{upper} {}Z",
                        self.polyline(segment.iter().rev().map(|range| (range.0, range.1)))
                    )
                })))
            }
            Shape::ErrorBars(ranges) => {
                let whisker = |(x, low, high)| {
                    format!(
                        "M{} {}m-4 0h8m-4 0V{}m-4 0h8",
                        self.x.to_pixel(x),
                        self.y.to_pixel(low),
                        self.y.to_pixel(high)
                    )
                };
                stroked(join_distinct(ranges.iter().copied().filter(finite_range).map(whisker)), 1.4)
            }
            Shape::Span(from, to) if (from + to).is_finite() => {
                let (from, to) = (self.x.to_pixel(*from) - 1.0, self.x.to_pixel(*to) + 1.0);
                shaded(format!("M{from:.1} {TOP}H{to:.1}V{BOTTOM}H{from:.1}Z"))
            }
            Shape::Level(y) if y.is_finite() => {
                html! { path d={ "M" (LEFT) " " (self.y.to_pixel(*y)) "H" (self.right) } stroke=(colour) stroke-dasharray="5 4" {} }
            }
            Shape::Span(..) | Shape::Level(_) => html! {},
        }
    }

    /// Coordinates for a path. Of the points in one column of pixels, the highest and lowest are enough.
    fn polyline(&self, points: impl Iterator<Item = (f64, f64)>) -> String {
        let pixels: Vec<(f64, f64)> = points.map(|(x, y)| (self.x.to_pixel(x), self.y.to_pixel(y))).collect();
        let mut coordinates = Vec::new();
        for column in pixels.chunk_by(|a, b| a.0.floor() == b.0.floor()) {
            let by_height = |&a: &usize, &b: &usize| column[a].1.total_cmp(&column[b].1);
            let extremes = [(0..column.len()).min_by(by_height), (0..column.len()).max_by(by_height)];
            let in_order: BTreeSet<usize> = extremes.into_iter().flatten().collect();
            coordinates.extend(in_order.into_iter().map(|n| format!("{} {}", column[n].0, column[n].1)));
        }
        coordinates.join(" ")
    }
}

/// Joins segments of a path, leaving out those that would be drawn twice.
pub(super) fn join_distinct(segments: impl Iterator<Item = String>) -> String {
    segments.collect::<BTreeSet<_>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use crate::{Chart, Colour};

    #[test]
    fn decimated_line_keeps_its_peak() {
        let points = (0..200_000).map(|n| (f64::from(n), if n == 123_457 { 1.0 } else { 0.0 }));
        let svg = Chart::new("").line("", points, Colour::RED).y_range(0.0, 1.0).svg();
        let line = svg.split("<path d=\"").find(|path| path.contains(&Colour::RED.to_string())).unwrap();
        assert!(svg.len() < 20_000);
        assert_eq!(line.matches(&format!(" {} ", super::TOP)).count(), 1);
    }

    #[test]
    fn non_finite_values_break_a_line_and_are_not_drawn() {
        let (points, red) =
            ([(0.0, 1.0), (1.0, 2.0), (2.0, f64::NAN), (f64::INFINITY, 0.0), (3.0, 1.0)], Colour::RED);
        let ranges = points.map(|(x, y)| (x, y - 1.0, y));
        let chart = Chart::new("").line("", points, red);
        assert_eq!(chart.svg().matches("h0").count(), 2);
        let chart =
            chart.bars("", points, red).points("", points, red).band("", ranges, red).error_bars(ranges, red);
        let chart = chart.level("", f64::NAN, red).span("", 0.0, f64::NAN, red);
        for svg in [chart.svg(), chart.log_x().svg(), Chart::new("").svg()] {
            assert!(!svg.contains("NaN") && !svg.contains("inf"), "{svg}");
        }
    }
}
