//! The settings of a simulated build.

use super::patch::PatchRanges;
use super::{Build, SimulatedLayer};
use crate::random::create_random_stream;
use meltwatch_core::{Result, check};
use rand::Rng;
use rayon::prelude::*;

/// The settings of a [`Build`]. The default is the paper's crop: 217 x 217, with 0.7% of it anomalous.
#[derive(Clone, Debug)]
#[must_use]
pub struct BuildParams {
    pub(super) dim: (usize, usize),
    pub(super) layers: usize,
    pub(super) parts: usize,
    pub(super) fill: f32,
    pub(super) level: f32,
    pub(super) level_spread: f32,
    pub(super) bed: f32,
    pub(super) noise: f32,
    pub(super) stripes: f32,
    pub(super) drift: f32,
    pub(super) anomalous: f32,
    pub(super) patch_layers: usize,
    pub(super) missed_patches: usize,
    pub(super) bored_parts: usize,
    pub(super) seed: u64,
    pub(super) ranges: PatchRanges,
}

impl Default for BuildParams {
    fn default() -> Self {
        Self {
            dim: (217, 217),
            layers: 100,
            parts: 1,
            fill: 0.4,
            level: 3800.0,
            level_spread: 1.33,
            bed: 0.0,
            noise: 0.04,
            stripes: 0.08,
            drift: 0.08,
            anomalous: 0.0175,
            patch_layers: 4,
            missed_patches: 0,
            bored_parts: 0,
            seed: 0,
            ranges: PatchRanges::default(),
        }
    }
}

impl BuildParams {
    /// A full plate: 2560 x 2160, a quarter of it covered by 72 parts of about the default crop's size.
    pub fn plate() -> Self {
        Self::default().dim((2160, 2560)).parts(72).fill(0.25)
    }

    /// The size of a layer as (rows, columns). Default 217 x 217.
    pub fn dim(self, dim: (usize, usize)) -> Self {
        Self { dim, ..self }
    }

    /// The number of layers. Default 100.
    pub fn layers(self, layers: usize) -> Self {
        Self { layers, ..self }
    }

    /// The number of parts, laid out on a grid. Default 1.
    pub fn parts(self, parts: usize) -> Self {
        Self { parts, ..self }
    }

    /// The fraction of the image that parts cover. At 1, one part fills it. Default 0.4.
    pub fn fill(self, fill: f32) -> Self {
        Self { fill, ..self }
    }

    /// The typical grey value of a part. Default 3800.
    pub fn level(self, level: f32) -> Self {
        Self { level, ..self }
    }

    /// The ratio of the highest level that a part may have to the lowest. Default 1.33.
    pub fn level_spread(self, level_spread: f32) -> Self {
        Self { level_spread, ..self }
    }

    /// The grey value of the powder bed, as a fraction of `level`. Default 0.
    pub fn bed(self, bed: f32) -> Self {
        Self { bed, ..self }
    }

    /// The standard deviation of a part's fine texture, as a fraction of its level. Default 0.04.
    pub fn noise(self, noise: f32) -> Self {
        Self { noise, ..self }
    }

    /// How much brighter the overlaps of stripes are. The stripes turn 67 degrees a layer. Default 0.08.
    pub fn stripes(self, stripes: f32) -> Self {
        Self { stripes, ..self }
    }

    /// The relative change of level across a part and, at half this, along the build. Default 0.08.
    pub fn drift(self, drift: f32) -> Self {
        Self { drift, ..self }
    }

    /// The fraction of the parts' pixels that hot and cold patches cover. Default 0.0175.
    pub fn anomalous(self, anomalous: f32) -> Self {
        Self { anomalous, ..self }
    }

    /// The most layers that one patch lasts. Default 4.
    pub fn patch_layers(self, patch_layers: usize) -> Self {
        Self { patch_layers, ..self }
    }

    /// The number of patches in the whole build that the laser missed. Default 0.
    pub fn missed_patches(self, missed_patches: usize) -> Self {
        Self { missed_patches, ..self }
    }

    /// The number of parts with a designed hole through all their layers. Default 0.
    pub fn bored_parts(self, bored_parts: usize) -> Self {
        Self { bored_parts, ..self }
    }

    /// The seed. Default 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The range of the patches' short diameters in pixels. Default 4 to 13.
    pub fn patch_width(mut self, min: f32, max: f32) -> Self {
        self.ranges.width = (min, max);
        self
    }

    /// The range of the patches' relative change, up or down. Default 0.12 to 0.45.
    pub fn patch_contrast(mut self, min: f32, max: f32) -> Self {
        self.ranges.contrast = (min, max);
        self
    }

    /// The fraction of patches that are hot; the others are cold. Default 0.6.
    pub fn hot_fraction(mut self, fraction: f64) -> Self {
        self.ranges.hot_fraction = fraction;
        self
    }

    /// Lays out the parts and plants the patches. Layers are drawn when they are asked for.
    pub fn build(&self) -> Result<Build> {
        check::ensure_in_range("the number of rows", self.dim.0, 16..=16_384)?;
        check::ensure_in_range("the number of columns", self.dim.1, 16..=16_384)?;
        check::ensure_in_range("the number of layers", self.layers, 1..=100_000)?;
        check::ensure_in_range(
            "the number of parts",
            self.parts,
            1..=(self.dim.0 * self.dim.1 / 256).min(10_000),
        )?;
        check::ensure_in_range("fill", self.fill, 0.001..=1.0)?;
        check::ensure_in_range("level", self.level, 1.0..=65_535.0)?;
        check::ensure_in_range("the level spread", self.level_spread, 1.0..=100.0)?;
        check::ensure_in_range("bed", self.bed, 0.0..=1.0)?;
        check::ensure_in_range("noise", self.noise, 0.0..=0.5)?;
        check::ensure_in_range("stripes", self.stripes, 0.0..=1.0)?;
        check::ensure_in_range("drift", self.drift, 0.0..=1.0)?;
        check::ensure_in_range("anomalous", self.anomalous, 0.0..=0.2)?;
        check::ensure_in_range("the layers of a patch", self.patch_layers, 1..=1000)?;
        check::ensure_in_range("the number of missed patches", self.missed_patches, 0..=100_000)?;
        self.ranges.check()?;
        Ok(Build::plan(self.clone()))
    }

    /// `count` unrelated layers, each from a build of its own: a training or test set.
    pub fn samples(&self, count: usize) -> Result<Vec<SimulatedLayer>> {
        let sample = |index| {
            let seed = create_random_stream(self.seed, index, usize::MAX).r#gen();
            Ok(self.clone().seed(seed).layers(1).build()?.layer(0))
        };
        (0..count).into_par_iter().map(sample).collect()
    }
}
