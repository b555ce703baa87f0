use super::{CHARACTER_WIDTH, NARROW, TEXT, svg};
use crate::Colour;
use crate::format::{format_number, truncate_name};
use maud::{Markup, html};
use ndarray::{Array2, ArrayView2};

/// A confusion matrix. Cells are shaded by their fraction of the true class, so that a rare class reads
/// as well as a common one.
#[derive(Clone, Debug)]
pub struct ConfusionChart {
    title: String,
    classes: Vec<String>,
    counts: Array2<f64>,
}

impl ConfusionChart {
    /// `counts` has a row for each true class and a column for each predicted one.
    pub fn new(
        title: impl ToString,
        classes: impl IntoIterator<Item = impl ToString>,
        counts: ArrayView2<f64>,
    ) -> Self {
        let classes = classes.into_iter().map(|name| name.to_string()).collect();
        Self { title: title.to_string(), classes, counts: counts.to_owned() }
    }

    pub(super) fn draw(&self) -> Markup {
        let (left, top) = (130.0, 72.0);
        let classes = self.classes.len().max(1) as f64;
        let (width, height) =
            (((NARROW - left - 20.0) / classes).floor().max(64.0), (190.0 / classes).floor().max(44.0));
        let body = html! {
            text x=(left + width * classes / 2.0) y="44" text-anchor="middle" font-weight="600" { "predicted" }
            text transform={ "translate(20 " (top + height * classes / 2.0) ")rotate(-90)" }
                text-anchor="middle" font-weight="600" { "true" }
            @for (n, name) in self.classes.iter().enumerate() {
                @let middle = n as f64 + 0.5;
                text x=(left + width * middle) y=(top - 8.0) text-anchor="middle" {
                    (truncate_name(name, (width / CHARACTER_WIDTH) as usize))
                }
                text x=(left - 8.0) y=(top + height * middle + 4.0) text-anchor="end" { (truncate_name(name, 14)) }
            }
            @for ((truth, predicted), &count) in self.counts.indexed_iter() {
                @let fraction = Some(count / self.counts.row(truth).sum()).filter(|fraction| fraction.is_finite());
                @let depth = fraction.unwrap_or(0.0).sqrt() as f32;
                @let colour = if truth == predicted { Colour::BLUE } else { Colour::RED };
                g transform={ "translate(" (left + width * predicted as f64) " " (top + height * truth as f64) ")" }
                    text-anchor="middle" fill=(if depth > 0.7 { "#fff" } else { TEXT }) {
                    rect width=(width - 3.0) height=(height - 3.0) rx="4" fill=(Colour(243, 245, 248).blend(colour, depth)) {}
                    text x=(width / 2.0) y=(height / 2.0 - 3.0) font-size="15" font-weight="600" { (format_number(count)) }
                    text x=(width / 2.0) y=(height / 2.0 + 13.0) {
                        @if let Some(fraction) = fraction { (format!("{:.2}%", 100.0 * fraction)) } @else { "–" }
                    }
                }
            }
        };
        svg(&self.title, NARROW.max(left + width * classes + 20.0), top + height * classes + 14.0, body)
    }
}
