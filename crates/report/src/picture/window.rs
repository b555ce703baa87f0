use meltwatch_core::statistics::quantile;
use meltwatch_core::{Image, Pixel, with_pixels};
use ndarray::{ArrayView2, s};
use serde::{Deserialize, Serialize};

/// The values that a picture shows as black and as white.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// Black.
    pub low: f32,
    /// White.
    pub high: f32,
}

impl Window {
    /// A window from `low` to `high`.
    pub const fn new(low: f32, high: f32) -> Self {
        Self { low, high }
    }

    /// A window that suits an image, whatever its depth or gain. A few stuck pixels do not widen it,
    /// and it leaves headroom above the bulk of the values, so that hot areas are visible in a bright part.
    pub fn from_pixels<P: Pixel>(image: ArrayView2<P>) -> Self {
        let step = (image.len() / 40_000).isqrt().max(1);
        let sample = image.slice(s![..;step, ..;step]);
        let mut values: Vec<f32> =
            sample.iter().map(|&value| value.into()).filter(|v| v.is_finite()).collect();
        let [Some(low), Some(high), Some(highest)] = [0.005, 0.999, 1.0].map(|p| quantile(&mut values, p))
        else {
            return Self::new(0.0, 1.0);
        };
        if high > low {
            Self::new(low, highest.min(high + 0.2 * (high - low)))
        } else {
            Self::new(low, highest)
        }
    }

    /// [`Window::from_pixels`] for an image of any pixel type.
    pub fn from_image(image: &Image) -> Self {
        with_pixels!(image, |pixels| Self::from_pixels(pixels.view()))
    }

    /// Shades from 0 to 255 for each unit of value.
    pub(super) fn gain(self) -> f32 {
        if self.high > self.low { 255.0 / (self.high - self.low) } else { 1.0 }
    }
}
