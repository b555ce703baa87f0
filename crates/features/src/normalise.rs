use meltwatch_core::statistics::quantile;
use meltwatch_core::{Error, Pixel, Result};
use ndarray::{Array2, ArrayView2, Axis, Zip, parallel::prelude::*};
use serde::{Deserialize, Serialize};

/// Normalised values are held within this of 0, so that no filter overflows.
const MAX_MAGNITUDE: f32 = 1e9;
/// The median is taken from about this many pixels.
const MEDIAN_SAMPLE_SIZE: usize = 1 << 14;

/// How grey values are scaled before they are filtered, so that the camera's gain and depth do not matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Normalisation {
    /// The values as they are.
    None,
    /// The paper's: subtracts the image's mean and divides by its standard deviation.
    Standard,
    /// Divides by the typical level, which becomes 1. [`apply`](Self::apply) takes the image's median for it;
    /// a caller that knows the parts gives each its own [`Scale::between`].
    Level,
}

/// A linear map of grey values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    zero: f32,
    gain: f32,
    /// The replacement for a non-finite value.
    typical: f32,
}

impl Scale {
    /// Takes `zero` to 0 and `level` to 1. If `level` is not the higher, it only shifts `level` to 1.
    pub fn between(zero: f32, level: f32) -> Self {
        let gain = 1.0 / (level - zero);
        if gain > 0.0 && gain.is_finite() {
            Self { zero, gain, typical: 1.0 }
        } else {
            Self { zero: level - 1.0, gain: 1.0, typical: 1.0 }
        }
    }

    /// Maps a value. NaN and infinities become a typical value, so that they do not spread.
    #[inline]
    pub fn apply(self, value: f32) -> f32 {
        if value.is_finite() {
            ((value - self.zero) * self.gain).clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        } else {
            self.typical
        }
    }
}

impl Normalisation {
    /// The normalised image. A constant image stays constant, and NaN and infinities become a typical value.
    pub fn apply<P: Pixel>(self, image: ArrayView2<P>) -> Result<Array2<f32>> {
        if image.is_empty() {
            return Err(Error::input("the image is empty"));
        }
        let scale = match self {
            Self::None => Scale { zero: 0.0, gain: 1.0, typical: 0.0 },
            Self::Standard => fit_standard_scale(image),
            Self::Level => fit_level_scale(image),
        };
        let mut out = Array2::zeros(image.dim());
        Zip::from(&mut out).and(image).par_for_each(|out, &pixel| *out = scale.apply(pixel.into()));
        Ok(out)
    }
}

fn fit_standard_scale<P: Pixel>(image: ArrayView2<P>) -> Scale {
    // Sums about one of the pixels keep their precision however high the level is.
    let origin = f64::from(
        image.iter().map(|&pixel| pixel.into()).find(|value: &f32| value.is_finite()).unwrap_or(0.0),
    );
    let rows: Vec<_> = image
        .axis_iter(Axis(0))
        .into_par_iter()
        .map(|row| moments(row.as_standard_layout().as_slice().unwrap_or_default(), origin))
        .collect();
    let [count, sum, squares] = [0, 1, 2].map(|moment| rows.iter().map(|row| row[moment]).sum::<f64>());
    let mean = sum / count.max(1.0);
    let gain = (squares / count - mean * mean).sqrt().recip() as f32;
    Scale { zero: (origin + mean) as f32, gain: if gain.is_normal() { gain } else { 1.0 }, typical: 0.0 }
}

/// The count, sum and sum of squares of the finite values, less `origin`.
fn moments<P: Pixel>(pixels: &[P], origin: f64) -> [f64; 3] {
    let mut lanes = [[0.0; 8]; 3];
    let mut add = |lane: usize, pixel: P| {
        let value: f32 = pixel.into();
        let finite = P::FULL_SCALE.is_some() || value.is_finite();
        let offset = if finite { f64::from(value) - origin } else { 0.0 };
        lanes[0][lane] += if finite { 1.0 } else { 0.0 };
        lanes[1][lane] += offset;
        lanes[2][lane] += offset * offset;
    };
    let (chunks, rest) = pixels.as_chunks::<8>();
    chunks.iter().for_each(|chunk| (0..8).for_each(|lane| add(lane, chunk[lane])));
    rest.iter().for_each(|&pixel| add(0, pixel));
    lanes.map(|lanes| lanes.iter().sum())
}

/// The upper middle value of an even count. Saved models depend on this choice.
pub(crate) fn upper_median(values: &mut [f32]) -> Option<f32> {
    quantile(values, 0.5 + 0.25 / values.len() as f64)
}

fn fit_level_scale<P: Pixel>(image: ArrayView2<P>) -> Scale {
    let step = (image.len() / MEDIAN_SAMPLE_SIZE).isqrt().max(1);
    let sample = image.slice(ndarray::s![..;step, ..;step]);
    let mut values: Vec<f32> =
        sample.iter().map(|&pixel| pixel.into()).filter(|value: &f32| value.is_finite()).collect();
    let Some(median) = upper_median(&mut values) else { return Scale::between(0.0, 1.0) };
    let spread =
        values.iter().map(|value| f64::from(value - median).abs()).sum::<f64>() / values.len() as f64;
    // If the median is below the mean deviation, as in a difference image, the deviation sets the scale.
    Scale::between((median - spread as f32).min(0.0), median)
}
