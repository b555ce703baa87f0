//! The grey levels of a layer's background and parts.

use super::OutlineMethod;
use super::sampling::{every_pixel, quantile, sample, select_above};
use meltwatch_core::PixelView;

/// The grey levels of a layer.
pub(super) struct LayerLevels {
    /// The level of the powder bed; 0 if none is visible.
    pub background: f32,
    /// How far the background's noise extends above its level.
    pub noise: f32,
    /// The level of a typical part above the background.
    pub signal: f32,
}

impl LayerLevels {
    /// `None` if no pixel exceeds 0 or the background.
    pub fn estimate(layer: PixelView, method: OutlineMethod) -> Option<Self> {
        let ((rows, columns), all) = (layer.dim(), every_pixel(layer.dim()));
        let mut values = sample(layer, &all, (rows * columns / 64).clamp(1024, 8192));
        let (lowest, low) = (quantile(&mut values, 0.01)?, quantile(&mut values, 0.1)?);
        // In a normal distribution these quantiles are one deviation apart, and the mean is 1.3 above the higher.
        let deviation = low - lowest;
        let ceiling = low + 6.0 * deviation;
        let (mut dark, mut bright): (Vec<_>, Vec<_>) = values.iter().partition(|&&value| value <= ceiling);
        let is_sparse = (bright.len() as f32 / values.len() as f32) < 0.03;
        let background = quantile(&mut dark, 0.5)?;
        if bright.len() < 32 {
            bright = sample(layer, &select_above(layer, &all, ceiling), 1024);
        }
        // An intense hot spot in a crop that its part fills resembles a small part on a warm bed. A bed is
        // either much darker than its parts, or much smoother than exposed metal.
        let (max_ratio, min_deviations) = if is_sparse { (0.2, 50.0) } else { (0.55, 20.0) };
        let is_textured =
            deviation > 0.0 || (!is_sparse && quantile(&mut bright, 0.5) < quantile(&mut bright, 0.75));
        let is_background = |signal: f32| {
            let is_smooth = is_textured && signal > min_deviations * deviation;
            background < max_ratio * (background + signal) || (method == OutlineMethod::Gradient && is_smooth)
        };
        match estimate_signal(&mut bright, background).filter(|&signal| is_background(signal)) {
            Some(signal) => Some(Self { background, noise: ceiling - background, signal }),
            None => Some(Self { background: 0.0, noise: 0.0, signal: estimate_signal(&mut values, 0.0)? }),
        }
    }
}

/// The level above `background` of the solid among `values`, however much faint halo they include. Sorts `values`.
pub(super) fn estimate_signal(values: &mut [f32], background: f32) -> Option<f32> {
    values.sort_unstable_by(f32::total_cmp);
    let foreground = &values[values.partition_point(|&value| value <= background)..];
    let mut remainder = foreground.iter().map(|&value| f64::from(value - background)).sum::<f64>() / 2.0;
    let weighted_median = foreground.iter().find(|&&value| {
        remainder -= f64::from(value - background);
        remainder <= 0.0
    })?;
    let is_halo = |&value: &f32| value - background < 0.3 * (weighted_median - background);
    let solid = &foreground[foreground.partition_point(is_halo)..];
    Some(solid.get(solid.len() / 2)? - background)
}
