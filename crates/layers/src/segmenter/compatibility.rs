//! Detects layers whose pixel size or noise is unlike the training set's.
//!
//! Both show in the second differences along rows. At a lag of 1 pixel they measure the noise, which also falls
//! steeply as pixels get finer. Their ratio between lags 4 and 1, the smoothness, falls towards 1 as pixels get
//! coarser. It has no upper limit here, because the profile of a thin wall raises it.

use super::Segmenter;
use super::params::validate_pixel_size;
use super::prepare::validate_channels;
use crate::parts::{Parts, every_pixel, with_pixel_view};
use meltwatch_core::statistics::quantile;
use meltwatch_core::{Error, Pixel, PixelView, Result};
use meltwatch_regions::Run;
use meltwatch_regions::runs::area;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

const COARSE_LAG: usize = 4;
/// Samples keep this distance from the ends of a run: the lag, and the blur of a part's edge.
const EDGE_DISTANCE: u32 = COARSE_LAG as u32 + 3;
const SAMPLE_SIZE: usize = 4096;
const MIN_SAMPLE_SIZE: usize = 200;
/// The mean leaves out the largest differences, which come from edges and anomalies.
const TRIM_QUANTILE: f64 = 0.8;
/// Differences below this fraction of the signal are irrelevant to a model.
const NOISE_FLOOR: f32 = 0.0003;
/// The accepted factor beyond the range of the training layers.
const TEXTURE_TOLERANCE: f32 = 2.0;
/// Wider, since noise varies between builds and less of it is harmless. Halving the pixel size divides it by 3.
const LOW_NOISE_TOLERANCE: f32 = 2.5;
/// The accepted ratio of stated pixel sizes.
const PIXEL_SIZE_TOLERANCE: f64 = 1.25;

/// The range of the texture statistics over one or more layers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct TextureRange {
    /// As a fraction of the signal.
    min_noise: f32,
    max_noise: f32,
    min_smoothness: f32,
}

impl TextureRange {
    /// Measures each channel inside `parts`, or everywhere. `None` where there are too few usable pixels, as
    /// in a lattice or a blank layer.
    pub fn measure(channels: &[PixelView], parts: Option<&Parts>) -> Vec<Option<Self>> {
        let mut runs = match parts {
            Some(parts) => parts.parts().iter().flat_map(|part| &part.runs).copied().collect(),
            None => every_pixel(channels[0].dim()),
        };
        runs.retain(|run| run.end - run.start > 2 * EDGE_DISTANCE);
        runs.iter_mut()
            .for_each(|run| (run.start, run.end) = (run.start + EDGE_DISTANCE, run.end - EDGE_DISTANCE));
        let measure = |(index, &channel): (usize, &PixelView)| {
            let background = parts.filter(|_| index == 0).map_or(0.0, Parts::background_level);
            let [fine, coarse] =
                with_pixel_view!(channel, |pixels| sample_second_differences(pixels, &runs, background));
            let (noise, coarse) = (trimmed_mean(fine)? + NOISE_FLOOR, trimmed_mean(coarse)? + NOISE_FLOOR);
            Some(Self { min_noise: noise, max_noise: noise, min_smoothness: coarse / noise })
        };
        channels.iter().enumerate().map(measure).collect()
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            min_noise: self.min_noise.min(other.min_noise),
            max_noise: self.max_noise.max(other.max_noise),
            min_smoothness: self.min_smoothness.min(other.min_smoothness),
        }
    }

    fn ensure_contains(self, layer: Self) -> Result<()> {
        let deviations = [
            (layer.max_noise / self.max_noise, TEXTURE_TOLERANCE, "noisier", "another camera or exposure"),
            (
                self.min_noise / layer.min_noise,
                LOW_NOISE_TOLERANCE,
                "smoother",
                "a finer pixel size or defocus",
            ),
            (self.min_smoothness / layer.min_smoothness, TEXTURE_TOLERANCE, "finer", "a coarser pixel size"),
        ];
        match deviations.into_iter().find(|&(factor, tolerance, ..)| factor > tolerance) {
            None => Ok(()),
            Some((factor, _, comparison, cause)) => Err(Error::model_mismatch(format!(
                "the image is unlike the model's training set: its texture is {factor:.1} times {comparison} than in \
                 any training image, which suggests {cause}; train a model on images like this one"
            ))),
        }
    }
}

/// The absolute second differences at lags 1 and [`COARSE_LAG`], relative to the local signal.
fn sample_second_differences<P: Pixel>(image: ArrayView2<P>, runs: &[Run], background: f32) -> [Vec<f32>; 2] {
    // An odd step does not alias with the blocks of a compressed image.
    let step = (area(runs) / SAMPLE_SIZE) | 1;
    let (mut differences, mut offset) = ([Vec::new(), Vec::new()], 0);
    for run in runs {
        while offset < run.length() {
            let column = run.start as usize + offset;
            let value = |column: usize| -> f32 { image[[run.row as usize, column]].into() };
            let [fine, coarse] = [1, COARSE_LAG].map(|lag| value(column - lag) + value(column + lag));
            let signal = (value(column) + fine + coarse) / 5.0 - background;
            let [fine, coarse] = [fine, coarse].map(|sum| (sum - 2.0 * value(column)).abs() / signal);
            let is_clipped = value(column - 1) == value(column) && value(column) == value(column + 1);
            if signal > 0.0 && !is_clipped && (fine + coarse).is_finite() {
                differences[0].push(fine);
                differences[1].push(coarse);
            }
            offset += step;
        }
        offset -= run.length();
    }
    differences
}

fn trimmed_mean(mut values: Vec<f32>) -> Option<f32> {
    let limit = quantile(&mut values, TRIM_QUANTILE).filter(|_| values.len() >= MIN_SAMPLE_SIZE)?;
    values.retain(|&value| value <= limit);
    Some(values.iter().sum::<f32>() / values.len() as f32)
}

impl Segmenter {
    /// Fails with [`ErrorKind::ModelMismatch`](meltwatch_core::ErrorKind::ModelMismatch) if the layer is unlike
    /// the training set in its channel count, `pixel_size`, noise or texture scale. Segmenting makes the same
    /// checks, except of `pixel_size`. A model of format 1 has no record of noise and texture.
    pub fn check_compatibility(
        &self,
        channels: &[PixelView],
        parts: Option<&Parts>,
        pixel_size: Option<f64>,
    ) -> Result<()> {
        self.check_pixel_size(pixel_size)?;
        validate_channels(channels, self.channels())?;
        self.check_texture(channels, self.data.roi_policy.resolve_parts(channels[0], parts)?.as_deref())
    }

    /// Fails with a model mismatch if `pixel_size` and that of the training set are both known, and differ by
    /// more than 25%.
    pub fn check_pixel_size(&self, pixel_size: Option<f64>) -> Result<()> {
        validate_pixel_size(pixel_size)?;
        match pixel_size.zip(self.pixel_size()) {
            Some((actual, expected)) if (actual / expected).max(expected / actual) > PIXEL_SIZE_TOLERANCE => {
                Err(Error::model_mismatch(format!(
                    "`pixel_size` is {actual} mm, but the model was trained at {expected} mm"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The same model with no check of noise and texture, for images that it has been evaluated on.
    #[must_use]
    pub fn without_texture_check(mut self) -> Self {
        self.data.texture_ranges.clear();
        self
    }

    pub(super) fn check_texture(&self, channels: &[PixelView], parts: Option<&Parts>) -> Result<()> {
        // Where parts are expected and there are none, the texture is that of the powder bed.
        if self.data.texture_ranges.is_empty() || (self.data.roi_policy.detects_parts && parts.is_none()) {
            return Ok(());
        }
        let pairs = self.data.texture_ranges.iter().zip(TextureRange::measure(channels, parts));
        pairs
            .filter_map(|(training, layer)| training.zip(layer))
            .try_for_each(|(training, layer)| training.ensure_contains(layer))
    }
}
