use crate::page::legend;
use crate::picture::data_url;
use crate::{Block, Colour, Picture, format_count};
use maud::html;
use serde::{Deserialize, Serialize};

/// Below this many bytes a picture shows nothing, and it is better to leave slides out.
const MIN_SLIDE_BYTES: usize = 3000;

/// A sequence of pictures behind a range control, within a byte budget.
///
/// Each picture is shrunk to its fraction of the budget. If they still do not fit, the slider leaves
/// some out, unflagged ones first, and says so.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slider {
    expected: usize,
    budget: usize,
    slides: Vec<Slide>,
    bytes: usize,
    pushed: usize,
}

/// One encoded picture of a [`Slider`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slide {
    label: String,
    note: String,
    flagged: bool,
    url: String,
    keys: Vec<(String, Colour)>,
    position: usize,
}

impl Slide {
    /// Marks the slide on the slider's track, so that a reader can jump to it.
    #[must_use]
    pub fn flagged(self, flagged: bool) -> Self {
        Self { flagged, ..self }
    }

    /// Sets a few words to show beside the label.
    #[must_use]
    pub fn note(self, note: impl ToString) -> Self {
        Self { note: note.to_string(), ..self }
    }

    fn bytes(&self) -> usize {
        self.url.len() + self.label.len() + self.note.len() + 64
    }
}

impl Slider {
    /// A slider for about `expected` pictures that adds at most 14 MB to its page.
    pub fn new(expected: usize) -> Self {
        Self { expected, budget: 14_000_000, slides: Vec::new(), bytes: 0, pushed: 0 }
    }

    /// Sets the bytes that the slider may add to its page.
    #[must_use]
    pub fn budget(self, budget: usize) -> Self {
        Self { budget, ..self }
    }

    /// The longest side that a picture is likely to keep. Shrinking to it before drawing saves time.
    pub fn side(&self) -> usize {
        (self.allowance() * 8).isqrt().min(900)
    }

    /// Encodes a picture, on any thread.
    pub fn slide(&self, label: impl ToString, picture: &Picture) -> Slide {
        let allowance = self.allowance();
        let mut factor = picture.longest_side().div_ceil(self.side()).max(1);
        let png = loop {
            let png =
                if factor == 1 { picture.compact_png() } else { picture.downsample(factor).compact_png() };
            if png.len() <= allowance || factor >= picture.longest_side() {
                break png;
            }
            // A file's size goes with the square of its side.
            let required_factor = factor as f64 * (png.len() as f64 / allowance as f64).sqrt();
            factor = (required_factor.round() as usize).max(factor + 1);
        };
        let (label, keys) = (label.to_string(), picture.keys().to_vec());
        Slide { label, note: String::new(), flagged: false, url: data_url(&png), keys, position: 0 }
    }

    /// Adds a slide after the others.
    pub fn push(&mut self, slide: Slide) {
        self.bytes += slide.bytes();
        self.slides.push(Slide { position: self.pushed, ..slide });
        self.pushed += 1;
        while self.bytes > self.budget {
            // Dropping the slide whose neighbours are closest keeps the rest evenly spread.
            let position = |index: usize| self.slides.get(index).map(|slide| slide.position);
            let gap = |index: usize| Some(position(index + 1)? - position(index.checked_sub(1)?)?);
            let priority = |&index: &usize| (gap(index).is_none(), self.slides[index].flagged, gap(index));
            let Some(index) = (0..self.slides.len()).min_by_key(priority) else { break };
            self.bytes -= self.slides.remove(index).bytes();
        }
    }

    /// A PNG's fraction of the budget, less its label and the quarter that base 64 takes.
    fn allowance(&self) -> usize {
        ((self.budget / self.expected.max(1)).saturating_sub(200) / 4 * 3).clamp(MIN_SLIDE_BYTES, 1 << 20)
    }
}

impl From<Slider> for Block {
    fn from(Slider { slides, pushed, .. }: Slider) -> Self {
        if slides.is_empty() {
            return Self(html! { p { "There are no pictures to show." } });
        }
        let mut keys = Vec::new();
        for key in slides.iter().flat_map(|slide| &slide.keys) {
            if !keys.contains(key) {
                keys.push(key.clone());
            }
        }
        Self(html! {
            figure.slider {
                div.controls {
                    button data-step="-1" title="Previous" { "‹" }
                    button data-step="1" title="Next" { "›" }
                    div.track { canvas height="1" {} input type="range" max=(slides.len() - 1) aria-label="Picture"; }
                    @if slides.iter().any(|slide| slide.flagged) { button.next-flagged { "Next flagged" } }
                }
                output {}
                img alt="";
                figcaption {
                    (legend(&keys))
                    @if pushed > slides.len() {
                        " To keep this page small, it shows " (slides.len()) " of " (format_count(pushed, "picture")) "."
                    }
                }
                template {
                    @for slide in &slides {
                        data.flagged[slide.flagged] title=(slide.label) value=(slide.url) { (slide.note) }
                    }
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Window;
    use ndarray::Array2;

    /// The worst case for PNG.
    fn noise() -> Picture {
        let mut state = 1u32;
        let image = Array2::from_shape_simple_fn((400, 400), || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 24) as u8
        });
        Picture::grey(image.view(), Window::new(0.0, 255.0))
    }

    #[test]
    fn two_thousand_noisy_slides_fit_the_budget() {
        let mut slider = Slider::new(2000);
        let slide = slider.slide("layer 1234", &noise()).note("3 indications");
        (0..2000).for_each(|_| slider.push(slide.clone()));
        assert_eq!(slider.slides.len(), 2000);
        assert!(Block::from(slider).0.0.len() < 14_000_000);
    }

    #[test]
    fn slider_over_budget_keeps_flagged_and_evenly_spaced_slides() {
        let mut slider = Slider::new(20).budget(200_000);
        let slide = slider.slide("", &noise());
        (0..500).for_each(|n| slider.push(slide.clone().flagged(n == 123 || n == 124)));
        let kept: Vec<usize> = slider.slides.iter().map(|slide| slide.position).collect();
        assert!([0, 123, 124, 499].iter().all(|n| kept.contains(n)));
        assert!(kept.windows(2).all(|pair| pair[1] - pair[0] < 3 * 500 / kept.len()));
        let html = Block::from(slider).0.0;
        assert!(html.len() < 201_000 && html.contains("of 500 pictures"));
    }
}
