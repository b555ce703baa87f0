use super::{CHARACTER_WIDTH, TEXT, WIDE, svg};
use crate::Colour;
use crate::format::truncate_name;
use maud::{Markup, html};
use std::collections::BTreeSet;

const MARGIN: f64 = 44.0;
const MAX_HEIGHT: f64 = 520.0;

/// The build plate from above, with y upwards: named parts in colour, and markers. Positions are millimetres.
#[derive(Clone, Debug)]
pub struct PlateMap {
    title: String,
    parts: Vec<MappedPart>,
    markers: Vec<MarkerSeries>,
    keys: Vec<(String, Colour)>,
}

#[derive(Clone, Debug)]
struct MappedPart {
    name: String,
    colour: Colour,
    contours: Vec<Vec<[f64; 2]>>,
}

#[derive(Clone, Debug)]
struct MarkerSeries {
    colour: Colour,
    diameter: f64,
    positions: Vec<[f64; 2]>,
}

impl PlateMap {
    /// An empty plate.
    pub fn new(title: impl ToString) -> Self {
        Self { title: title.to_string(), parts: Vec::new(), markers: Vec::new(), keys: Vec::new() }
    }

    /// Adds a part. Its `contours` are anticlockwise around material and clockwise around holes. Those of
    /// several heights give its footprint.
    #[must_use]
    pub fn part(mut self, name: impl ToString, contours: Vec<Vec<[f64; 2]>>, colour: Colour) -> Self {
        self.parts.push(MappedPart { name: truncate_name(&name.to_string(), 28), colour, contours });
        self
    }

    /// Adds dots of `diameter` pixels.
    #[must_use]
    pub fn markers(
        mut self,
        positions: impl IntoIterator<Item = [f64; 2]>,
        diameter: f64,
        colour: Colour,
    ) -> Self {
        let positions = positions.into_iter().filter(|[x, y]| (x + y).is_finite()).collect();
        self.markers.push(MarkerSeries { colour, diameter, positions });
        self
    }

    /// Adds an entry to the legend.
    #[must_use]
    pub fn key(mut self, name: impl ToString, colour: Colour) -> Self {
        self.keys.push((name.to_string(), colour));
        self
    }

    pub(super) fn draw(&self) -> Markup {
        let vertices = self.parts.iter().flat_map(|part| part.contours.iter().flatten());
        let [low, high] =
            find_bounds(vertices.chain(self.markers.iter().flat_map(|series| &series.positions)));
        let [width, depth] = [0, 1].map(|axis| (high[axis] - low[axis]).max(1.0));
        let scale = ((WIDE - 2.0 * MARGIN) / width).min(MAX_HEIGHT / depth);
        let (left, bottom) = ((WIDE - scale * width) / 2.0, MARGIN + 12.0 + scale * depth);
        // Half pixels are finer than the screen, and let most vertices of a dense contour be dropped.
        let to_pixel = |&[x, y]: &[f64; 2]| {
            [left + scale * (x - low[0]), bottom - scale * (y - low[1])]
                .map(|value| (2.0 * value).round() / 2.0)
        };
        let format_contour = |contour: &Vec<[f64; 2]>| {
            let mut points: Vec<_> = contour.iter().map(to_pixel).collect();
            points.dedup();
            format!("M{}Z", points.iter().map(|[x, y]| format!("{x} {y} ")).collect::<String>())
        };
        let mut key_left = MARGIN;
        let body = html! {
            @for MappedPart { colour, contours, .. } in &self.parts {
                path d=(contours.iter().map(format_contour).collect::<String>()) fill=(colour.paler()) stroke=(colour) stroke-width="0.5" {}
            }
            @for MarkerSeries { colour, diameter, positions } in &self.markers {
                @let dots: BTreeSet<_> = positions.iter().map(to_pixel).map(|point| point.map(|value| (value / 2.0).round() as i32 * 2)).collect();
                path d=(dots.iter().map(|[x, y]| format!("M{x} {y}h0")).collect::<String>())
                    stroke=(colour) stroke-width=(diameter) stroke-linecap="round" {}
            }
            @for part in self.parts.iter().filter(|part| !part.contours.is_empty()) {
                @let [low, high] = find_bounds(part.contours.iter().flatten());
                @let [x, y] = to_pixel(&[(low[0] + high[0]) / 2.0, high[1]]);
                text x=(x) y=(y - 6.0) text-anchor="middle" font-size="13" font-weight="600" fill=(TEXT) stroke="#fff"
                    stroke-width="3" paint-order="stroke" { (part.name) }
            }
            @for (name, colour) in &self.keys {
                @let x = key_left;
                @let () = key_left += (32.0 + CHARACTER_WIDTH * name.chars().count() as f64).round();
                rect x=(x) y=(bottom + 22.0) width="10" height="10" rx="2" fill=(colour) {}
                text x=(x + 15.0) y=(bottom + 31.0) { (name) }
            }
            text x=(WIDE - MARGIN) y=(bottom + 31.0) text-anchor="end" {
                (format!("x {:.0} to {:.0} mm, y {:.0} to {:.0} mm", low[0], high[0], low[1], high[1]))
            }
        };
        svg(&self.title, WIDE, (bottom + MARGIN).round(), body)
    }
}

/// The lowest and highest corner; the origin if there is no point.
fn find_bounds<'a>(points: impl Iterator<Item = &'a [f64; 2]>) -> [[f64; 2]; 2] {
    let merge = |[low, high]: [[f64; 2]; 2], [a, b]: [[f64; 2]; 2]| {
        [[0, 1].map(|i| low[i].min(a[i])), [0, 1].map(|i| high[i].max(b[i]))]
    };
    points.map(|&point| [point; 2]).reduce(merge).unwrap_or_default()
}
