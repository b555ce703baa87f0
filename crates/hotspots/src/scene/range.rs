//! The intensity range of a video, from its unlit level to the level of the laser.

use meltwatch_core::statistics::quantile;
use serde::{Deserialize, Serialize};

/// The number of recent peaks from which white is estimated.
const PEAK_HISTORY_LENGTH: usize = 8;
/// White does not fall below this fraction of its highest contrast. A laser that fades further is no longer
/// detected, so a fogging window is reported instead of being normalised away.
const MIN_RANGE_FRACTION: f32 = 0.5;

/// The two ends of a video's grey scale. A threshold between them suits any gain, offset and bit depth.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IntensityRange {
    /// The typical level of the unlit scene.
    pub background: f32,
    /// The level of the brightest moving light, which usually saturates the camera.
    pub white: f32,
}

impl IntensityRange {
    /// White minus the background.
    #[inline]
    pub fn span(self) -> f32 {
        self.white - self.background
    }

    /// The grey value that has this contrast.
    #[inline]
    pub fn value_at_contrast(self, contrast: f32) -> f32 {
        self.background + contrast * self.span()
    }

    /// A grey value on the scale where the background is 0 and white is 1.
    #[inline]
    pub fn contrast(self, value: f32) -> f32 {
        (value - self.background) / self.span()
    }
}

/// Estimates white from the peaks of moving light.
#[derive(Debug, Default)]
pub(super) struct WhiteEstimator {
    peaks: [f32; PEAK_HISTORY_LENGTH],
    peak_count: usize,
    /// The highest estimate from a full history.
    max_white: Option<f32>,
}

impl WhiteEstimator {
    pub fn is_converged(&self) -> bool {
        self.peak_count >= PEAK_HISTORY_LENGTH
    }

    /// Adds a peak, and returns the new range.
    pub fn update(&mut self, peak: f32, background: f32) -> IntensityRange {
        self.peaks[self.peak_count % PEAK_HISTORY_LENGTH] = peak;
        self.peak_count += 1;
        // The second highest of a full history ignores both a flash and frames that show only a plume.
        let probability = if self.is_converged() { 0.85 } else { 1.0 };
        let mut peaks = self.peaks;
        let peaks = &mut peaks[..self.peak_count.min(PEAK_HISTORY_LENGTH)];
        let white = quantile(peaks, probability).unwrap_or(peak);
        if self.is_converged() {
            self.max_white = Some(self.max_white.map_or(white, |max_white| max_white.max(white)));
        }
        let highest = IntensityRange { background, white: self.max_white.unwrap_or(white) };
        IntensityRange { background, white: white.max(highest.value_at_contrast(MIN_RANGE_FRACTION)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_ignores_one_flash_and_follows_a_fading_laser_only_halfway() {
        let mut estimator = WhiteEstimator::default();
        let mut last_white =
            |peaks: &[f32]| peaks.iter().map(|&peak| estimator.update(peak, 100.0).white).last();
        assert_eq!(last_white(&[300.0; 8]), Some(300.0));
        assert_eq!(last_white(&[900.0, 300.0]), Some(300.0));
        assert_eq!(last_white(&[120.0; 8]), Some(200.0));
    }
}
