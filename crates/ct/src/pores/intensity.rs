//! The grey levels of a scan, and the thresholds that follow from them.

use serde::{Deserialize, Serialize};

/// Gaussian noise exceeds this many standard deviations once in 25 billion voxels.
pub(super) const MAX_NOISE_DEVIATIONS: f32 = 6.5;
/// The minimum distance from the threshold to the level of a phase, in standard deviations of the noise.
const THRESHOLD_MARGIN: f32 = 4.0;

/// The statistics from which the automatic threshold is computed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IntensityStatistics {
    /// The level of air and pores; `None` if nothing is darker than noise explains.
    pub air: Option<f32>,
    /// The material's median level.
    pub material: f32,
    /// Its 10% and 90% quantiles over blocks of a slice, which beam hardening separates.
    pub shading: [f32; 2],
    /// The level of the darkest blocks, if the material fills the field of view.
    pub min_material: Option<f32>,
    /// The standard deviation of the noise in the material, after any smoothing.
    pub noise: f32,
    /// Each voxel was averaged with its neighbours to reduce noise.
    pub smoothed: bool,
    /// The shading was corrected.
    pub flattened: bool,
    /// The level of the next darker phase than the material, other than air, such as an aluminium fixture.
    pub darker_phase: Option<f32>,
    /// The level of the next brighter phase, such as a steel clamp on an aluminium part.
    pub brighter_phase: Option<f32>,
}

impl IntensityStatistics {
    /// The range of local levels that the material may have.
    pub(super) fn shading_limits(&self) -> [f32; 2] {
        let [low, high] = self.shading;
        [(low - 0.5 * (high - low)).min(self.min_material.unwrap_or(f32::MAX)), high + 0.5 * (high - low)]
    }

    /// The range of values that are closer to the material than to another solid phase.
    pub(super) fn material_range(&self) -> [f32; 2] {
        let midpoint = |phase: f32| 0.5 * (phase + self.material);
        [self.darker_phase.map_or(f32::MIN, midpoint), self.brighter_phase.map_or(f32::MAX, midpoint)]
    }

    /// Halfway between air and material, unless a fixture is so close to that level that noise would split it.
    pub(super) fn threshold(&self) -> f32 {
        let Some(air) = self.air else {
            let margin = (MAX_NOISE_DEVIATIONS * self.noise).max(self.shading[1] - self.shading[0]);
            return (self.shading_limits()[0] - margin).next_down();
        };
        let (midpoint, contrast) = (0.5 * (air + self.material), self.material - air);
        let margin = (THRESHOLD_MARGIN * self.noise).clamp(0.05 * contrast, 0.12 * contrast);
        match self.darker_phase {
            Some(phase) if phase <= midpoint => midpoint.max(phase + margin),
            Some(phase) => midpoint.min(phase - margin),
            None => midpoint,
        }
    }

    /// A small component is a pore only if it has a value this low.
    pub(super) fn seed_threshold(&self) -> f32 {
        let material = if self.flattened { self.material } else { self.shading[0] };
        (self.threshold() - 1.5 * self.noise).min(material - MAX_NOISE_DEVIATIONS * self.noise)
    }

    /// Whether the contrast is high enough that noise rarely crosses the threshold.
    pub fn has_sufficient_contrast(&self) -> bool {
        self.noise == 0.0
            || self.air.is_some_and(|air| 0.5 * (self.shading[0] - air) >= THRESHOLD_MARGIN * self.noise)
    }
}
