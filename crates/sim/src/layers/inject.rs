//! Laying patches into a real layer.

use super::patch::{Patch, PatchRanges, span};
use crate::random::create_random_stream;
use meltwatch_core::{Error, Pixel, Result};
use ndarray::{Array2, ArrayView2, s};
use rand::seq::SliceRandom;

/// A layer with patches laid into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Injection<P> {
    /// The layer, multiplied by each patch's gain, so that its texture carries on through the patch.
    pub image: Array2<P>,
    /// 0 for unchanged pixels, or a [`PatchKind`](super::PatchKind).
    pub truth: Array2<u8>,
    /// The patches, which do not touch.
    pub patches: Vec<Patch>,
}

impl Injection<u16> {
    /// The default settings, for any pixel type.
    pub fn params() -> InjectionParams {
        InjectionParams::default()
    }
}

/// The settings of an [`Injection`].
#[derive(Clone, Debug)]
#[must_use]
pub struct InjectionParams {
    patches: usize,
    ranges: PatchRanges,
    seed: u64,
}

impl Default for InjectionParams {
    fn default() -> Self {
        Self { patches: 40, ranges: PatchRanges::default(), seed: 0 }
    }
}

impl InjectionParams {
    /// How many patches to lay in. Default 40.
    pub fn patches(self, patches: usize) -> Self {
        Self { patches, ..self }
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

    /// The blur of the patches' edges, as a Gaussian's sigma in pixels. Default 1.
    pub fn patch_softness(mut self, sigma: f32) -> Self {
        self.ranges.softness = sigma;
        self
    }

    /// The fraction of patches that are hot; the others are cold. Default 0.6.
    pub fn hot_fraction(mut self, fraction: f64) -> Self {
        self.ranges.hot_fraction = fraction;
        self
    }

    /// The seed. Default 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Lays the patches into a copy of `layer`, each wholly where `allowed` is true.
    pub fn inject<P: Pixel>(&self, layer: ArrayView2<P>, allowed: ArrayView2<bool>) -> Result<Injection<P>> {
        self.ranges.check()?;
        let dim = layer.dim();
        if allowed.dim() != dim {
            return Err(Error::input(format!("the layer is {dim:?}, but its mask is {:?}", allowed.dim())));
        }
        let patches = self.position_patches(allowed)?;
        let (mut image, mut truth) = (layer.to_owned(), Array2::zeros(dim));
        for patch in &patches {
            patch.visit(dim, 0, self.ranges.softness, |at, gain, inside| {
                image[at] = P::from_f32(image[at].into() * gain);
                if inside {
                    truth[at] = patch.kind as u8;
                }
            });
        }
        Ok(Injection { image, truth, patches })
    }

    fn position_patches(&self, allowed: ArrayView2<bool>) -> Result<Vec<Patch>> {
        let (rows, columns) = allowed.dim();
        let sites: Vec<_> = allowed.indexed_iter().filter_map(|(at, &free)| free.then_some(at)).collect();
        let mut random = create_random_stream(self.seed, 0, 0);
        let mut patches: Vec<Patch> = Vec::new();
        while patches.len() < self.patches {
            let mut patch = self.ranges.draw(&mut random);
            let placed = (0..1000).any(|_| {
                let Some(&(row, column)) = sites.choose(&mut random) else { return false };
                (patch.x, patch.y) = (column as f32, row as f32);
                let around = s![span(patch.y, patch.radius(), rows), span(patch.x, patch.radius(), columns)];
                allowed.slice(around).iter().all(|&free| free)
                    && patches.iter().all(|p| p.is_clear_of(&patch))
            });
            if !placed {
                let (actual, expected) = (patches.len(), self.patches);
                return Err(Error::input(format!("the mask fits {actual} of {expected} patches")));
            }
            patches.push(patch);
        }
        Ok(patches)
    }
}
