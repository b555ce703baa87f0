//! Charts, drawn as SVG.

mod axis;
mod confusion;
mod plate_map;
mod plot;
mod ranking;
mod timeline;

pub use confusion::ConfusionChart;
pub use plate_map::PlateMap;
pub use ranking::Ranking;
pub use timeline::Timeline;

use crate::{Block, Colour};
use maud::{Markup, html};

const NARROW: f64 = 540.0;
const WIDE: f64 = 1100.0;
const TEXT: &str = "#1d2530";
const FAINT_TEXT: &str = "#5d6877";
const GRID: &str = "#e6e9ee";
/// About the width of a character in a label.
const CHARACTER_WIDTH: f64 = 6.6;

/// Series over two axes, drawn in the order given. A series named `""` stays out of the legend.
///
/// Values that are not finite are left out, and break a line. A long series is decimated to what
/// can be seen, with its peaks kept.
///
/// ```
/// # use meltwatch_report::{Chart, Colour};
/// let curve = (0..50).map(|frame| (f64::from(frame), 255.0 * 0.9f64.powi(frame)));
/// let svg = Chart::new("Cooling").x("frame").y("grey level").line("spatter", curve, Colour::BLUE).svg();
/// assert!(svg.starts_with("<svg"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Chart {
    title: String,
    x: String,
    y: String,
    series: Vec<Series>,
    categories: Vec<String>,
    y_range: Option<(f64, f64)>,
    log_x: bool,
    wide: bool,
}

#[derive(Clone, Debug)]
struct Series {
    name: String,
    colour: Colour,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    Line(Vec<(f64, f64)>),
    Points(Vec<(f64, f64)>),
    Bars(Vec<(f64, f64)>),
    Band(Vec<(f64, f64, f64)>),
    ErrorBars(Vec<(f64, f64, f64)>),
    Span(f64, f64),
    Level(f64),
}

impl Chart {
    /// An empty chart.
    pub fn new(title: impl ToString) -> Self {
        Self { title: title.to_string(), ..Self::default() }
    }

    /// Names the horizontal axis.
    #[must_use]
    pub fn x(self, name: impl ToString) -> Self {
        Self { x: name.to_string(), ..self }
    }

    /// Names the vertical axis.
    #[must_use]
    pub fn y(self, name: impl ToString) -> Self {
        Self { y: name.to_string(), ..self }
    }

    /// Fixes the vertical axis, which otherwise covers the data.
    #[must_use]
    pub fn y_range(self, low: f64, high: f64) -> Self {
        Self { y_range: Some((low, high)), ..self }
    }

    /// Makes the horizontal axis logarithmic.
    #[must_use]
    pub fn log_x(self) -> Self {
        Self { log_x: true, ..self }
    }

    /// Labels x = 0, 1, 2... with these names.
    #[must_use]
    pub fn categories(self, names: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { categories: names.into_iter().map(|name| name.to_string()).collect(), ..self }
    }

    /// Takes a page's full width instead of half.
    #[must_use]
    pub fn wide(self) -> Self {
        Self { wide: true, ..self }
    }

    /// Adds a line through (x, y) points.
    #[must_use]
    pub fn line(self, name: &str, points: impl IntoIterator<Item = (f64, f64)>, colour: Colour) -> Self {
        self.with(name, colour, Shape::Line(points.into_iter().collect()))
    }

    /// Adds a dot at each (x, y).
    #[must_use]
    pub fn points(self, name: &str, points: impl IntoIterator<Item = (f64, f64)>, colour: Colour) -> Self {
        self.with(name, colour, Shape::Points(points.into_iter().collect()))
    }

    /// Adds a bar for each (x, height). Several series of bars stand side by side.
    #[must_use]
    pub fn bars(self, name: &str, bars: impl IntoIterator<Item = (f64, f64)>, colour: Colour) -> Self {
        self.with(name, colour, Shape::Bars(bars.into_iter().collect()))
    }

    /// Shades the area given by (x, low, high).
    #[must_use]
    pub fn band(self, name: &str, band: impl IntoIterator<Item = (f64, f64, f64)>, colour: Colour) -> Self {
        self.with(name, colour, Shape::Band(band.into_iter().collect()))
    }

    /// Adds a whisker for each (x, low, high).
    #[must_use]
    pub fn error_bars(self, bars: impl IntoIterator<Item = (f64, f64, f64)>, colour: Colour) -> Self {
        self.with("", colour, Shape::ErrorBars(bars.into_iter().collect()))
    }

    /// Shades the chart's full height between two values of x.
    #[must_use]
    pub fn span(self, name: &str, from: f64, to: f64, colour: Colour) -> Self {
        self.with(name, colour, Shape::Span(from, to))
    }

    /// Adds a dashed level line, such as a threshold.
    #[must_use]
    pub fn level(self, name: &str, y: f64, colour: Colour) -> Self {
        self.with(name, colour, Shape::Level(y))
    }

    fn with(mut self, name: &str, colour: Colour, shape: Shape) -> Self {
        self.series.push(Series { name: name.into(), colour, shape });
        self
    }
}

/// The document around any chart.
fn svg(title: &str, width: f64, height: f64, body: Markup) -> Markup {
    html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (width) " " (height) } width=(width)
            role="img" aria-label=(title) font-family="system-ui, sans-serif" font-size="12" fill=(FAINT_TEXT) {
            rect width=(width) height=(height) fill="#fff" {}
            text x="12" y="22" font-size="14" font-weight="600" fill=(TEXT) { (title) }
            (body)
        }
    }
}

macro_rules! impl_svg_output {
    ($($chart:ty),*) => {$(
        impl $chart {
            /// The drawing as an SVG document.
            pub fn svg(&self) -> String {
                self.draw().into_string()
            }
        }

        impl From<$chart> for Block {
            fn from(chart: $chart) -> Self {
                Self(html! { figure.chart { (chart.draw()) } })
            }
        }
    )*};
}

impl_svg_output!(Chart, ConfusionChart, PlateMap, Ranking, Timeline);
