//! Grey images with coloured marks on them.

mod draw;
mod encode;
mod scale;
mod window;

pub use window::Window;

use crate::page::legend;
use crate::{Block, Colour};
use maud::html;
use meltwatch_core::{Image, Pixel, with_pixels};
use ndarray::{Array2, ArrayView2};

/// An image to look at, with masks and marks drawn on it.
///
/// Masks and positions are always those of the source image, also after scaling. Scaling first and
/// drawing afterwards is faster and gives thin lines. Whatever lies outside the image is left out.
#[derive(Clone, Debug)]
pub struct Picture {
    shades: Array2<u8>,
    /// For each pixel, 0 or its ink's index in `inks` plus 1. Marks stay apart from shades so that
    /// shrinking can average the one and keep the other.
    marks: Array2<u8>,
    inks: Vec<Ink>,
    heat: bool,
    /// Picture pixels to one source pixel.
    scale: f64,
    keys: Vec<(String, Colour)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Ink {
    colour: Colour,
    opaque: bool,
}

impl Picture {
    /// An image in grey. Pixels that are not finite get [`Colour::NOT_ASSESSED`].
    pub fn grey<P: Pixel>(image: ArrayView2<P>, window: Window) -> Self {
        let image = image.as_standard_layout();
        let gain = window.gain();
        // Adding 2^23 leaves the rounded value in the low bits, which vectorises where `as u8` does not.
        let shade =
            |value: P| (((value.into() - window.low) * gain).clamp(0.0, 255.0) + 8_388_608.0).to_bits() as u8;
        let picture = Self {
            shades: image.mapv(shade),
            marks: Array2::zeros(image.dim()),
            inks: Vec::new(),
            heat: false,
            scale: 1.0,
            keys: Vec::new(),
        };
        let missing = |value: P| !value.into().is_finite();
        if P::FULL_SCALE.is_none() && image.fold(false, |any, &value| any | missing(value)) {
            return picture.fill(image.mapv(missing).view(), Colour::NOT_ASSESSED);
        }
        picture
    }

    /// [`Picture::grey`] for an image of any pixel type.
    pub fn from_image(image: &Image, window: Window) -> Self {
        with_pixels!(image, |pixels| Self::grey(pixels.view(), window))
    }

    /// An image in the colours of glowing metal, for maps of a score or a count.
    pub fn heat<P: Pixel>(image: ArrayView2<P>, window: Window) -> Self {
        Self { heat: true, ..Self::grey(image, window) }
    }

    /// (rows, columns), after scaling.
    pub fn dim(&self) -> (usize, usize) {
        self.shades.dim()
    }

    /// Says what a colour means, below the picture on a page.
    #[must_use]
    pub fn key(mut self, name: impl ToString, colour: Colour) -> Self {
        self.keys.push((name.to_string(), colour));
        self
    }

    /// The picture with its caption, for a page.
    pub fn captioned(&self, caption: impl ToString) -> Block {
        create_figure(&self.png(), &caption.to_string(), &self.keys)
    }

    pub(crate) fn keys(&self) -> &[(String, Colour)] {
        &self.keys
    }
}

impl Block {
    /// An encoded PNG file with its caption.
    pub fn from_png(png: &[u8], caption: impl ToString) -> Self {
        create_figure(png, &caption.to_string(), &[])
    }
}

fn create_figure(png: &[u8], caption: &str, keys: &[(String, Colour)]) -> Block {
    Block(
        html! { figure.picture { img src=(data_url(png)) alt=(caption); figcaption { (caption) " " (legend(keys)) } } },
    )
}

pub(crate) fn data_url(png: &[u8]) -> String {
    use base64::Engine;
    let mut url = String::from("data:image/png;base64,");
    base64::engine::general_purpose::STANDARD.encode_string(png, &mut url);
    url
}

#[cfg(test)]
mod tests;
