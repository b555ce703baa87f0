//! The plan of a build: where its parts and patches are.

use super::patch::{Patch, PatchKind};
use super::shape::Shape;
use super::{BuildParams, Random, render};
use crate::random::create_random_stream;
use meltwatch_core::{Error, Frames, FramesInfo, Image, Result};
use ndarray::Array2;
use rand::Rng;

/// One simulated layer with its truth.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SimulatedLayer {
    /// The integral image.
    pub image: Array2<u16>,
    /// 0 for normal pixels, or a [`PatchKind`].
    pub truth: Array2<u8>,
    /// The nominal cross-section: 0 for the bed, or a part's number from 1.
    pub parts: Array2<u16>,
}

impl SimulatedLayer {
    /// The truth with one class of anomaly: 0 or 1.
    pub fn anomalous(&self) -> Array2<u8> {
        self.truth.mapv(|kind| u8::from(kind != 0))
    }
}

/// A simulated build. Any layer can be drawn at any time, so a long build takes little memory.
#[derive(Clone, Debug)]
pub struct Build {
    pub(super) params: BuildParams,
    /// Each part's shape and level.
    pub(super) parts: Vec<(Shape, f32)>,
    /// The angle of the stripes in layer 0, and the phase of the drift.
    pub(super) phase: f32,
    patches: Vec<Patch>,
}

impl Build {
    /// The default settings.
    pub fn params() -> BuildParams {
        BuildParams::default()
    }

    pub(super) fn plan(params: BuildParams) -> Self {
        let mut random = create_random_stream(params.seed, usize::MAX, 0);
        let parts = lay_out(&params, &mut random);
        let mut build = Self { params, parts, phase: random.gen_range(0.0..360.0), patches: Vec::new() };
        build.plant(&mut random);
        build
    }

    /// Draws layer `index`, counted from 0. Layers past the last have no patches.
    pub fn layer(&self, index: usize) -> SimulatedLayer {
        render::layer(self, index)
    }

    /// Every planted patch, in the order of their first layers.
    pub fn patches(&self) -> &[Patch] {
        &self.patches
    }

    /// The patches that are in `layer` or ended shortly before it.
    pub(super) fn patches_near(&self, layer: usize) -> &[Patch] {
        let before = |layer| self.patches.partition_point(|patch| patch.layers.start < layer);
        &self.patches[before(layer.saturating_sub(self.params.patch_layers))..before(layer.saturating_add(1))]
    }

    fn plant(&mut self, random: &mut Random) {
        let BuildParams { dim, layers, fill, anomalous, patch_layers, missed_patches, .. } = self.params;
        let area_a_layer = anomalous * fill * (dim.0 * dim.1) as f32;
        let mut missed: Vec<_> = (0..missed_patches).map(|_| random.gen_range(0..layers)).collect();
        missed.sort_unstable();
        let mut owed = 0.0;
        for layer in 0..layers {
            let lasting = |random: &mut Random| layer..layers.min(layer + random.gen_range(1..=patch_layers));
            for _ in missed.iter().filter(|&&first| first == layer) {
                let mut patch = self.params.ranges.draw(random);
                (patch.kind, patch.contrast, patch.layers) = (PatchKind::Missed, -0.92, lasting(random));
                self.position_patch(patch, random);
            }
            owed += area_a_layer;
            while owed > 0.0 {
                let mut patch = self.params.ranges.draw(random);
                patch.layers = lasting(random);
                let volume = patch.area() * patch.layers.len() as f32;
                // A patch that overshoots is kept by chance, which holds the mean at the fraction asked for.
                if random.r#gen::<f32>() * volume < owed {
                    self.position_patch(patch, random);
                }
                owed -= volume;
            }
            owed = 0.0;
        }
    }

    /// Puts `patch` inside a part and clear of the others, if there is max_radius.
    fn position_patch(&mut self, mut patch: Patch, random: &mut Random) {
        let (rows, columns) = self.params.dim;
        let margin = if patch.kind == PatchKind::Missed { patch.radius() + 4.0 } else { 0.5 * patch.width };
        for _ in 0..200 {
            let (shape, _) = &self.parts[random.gen_range(0..self.parts.len())];
            patch.x = shape.x + shape.reach() * random.gen_range(-1.0..1.0);
            patch.y = shape.y + shape.reach() * random.gen_range(-1.0..1.0);
            let in_view = (margin..columns as f32 - margin).contains(&patch.x)
                && (margin..rows as f32 - margin).contains(&patch.y);
            if in_view
                && shape.depth(patch.x, patch.y) > margin
                && self.patches_near(patch.layers.start).iter().all(|other| other.is_clear_of(&patch))
            {
                return self.patches.push(patch);
            }
        }
    }
}

fn lay_out(params: &BuildParams, random: &mut Random) -> Vec<(Shape, f32)> {
    let (height, width) = (params.dim.0 as f32, params.dim.1 as f32);
    let across = ((params.parts as f32 * width / height).sqrt().round() as usize).clamp(1, params.parts);
    let cell = (width / across as f32, height / params.parts.div_ceil(across) as f32);
    let area = match params.fill {
        1.0 => 4.0 * width.max(height).powi(2),
        fill => fill * width * height / params.parts as f32,
    };
    let max_radius = cell.0.min(cell.1) / 2.0 - 4.0;
    let part = |index: usize| {
        let centre = (((index % across) as f32 + 0.5) * cell.0, ((index / across) as f32 + 0.5) * cell.1);
        let mut shape = Shape::random(centre, area, max_radius, index < params.bored_parts, random);
        let slack = (max_radius - shape.reach()).max(0.0);
        shape.x += slack * random.gen_range(-0.6..0.6);
        shape.y += slack * random.gen_range(-0.6..0.6);
        (shape, params.level * params.level_spread.powf(random.gen_range(-0.5..0.5)))
    };
    (0..params.parts).map(part).collect()
}

impl Frames for Build {
    fn info(&self) -> FramesInfo {
        FramesInfo::new(self.params.layers, self.params.dim, 16)
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        if index >= self.params.layers {
            return Err(Error::input(format!(
                "there is no layer {index} in a build of {}",
                self.params.layers
            )));
        }
        *image = self.layer(index).image.into();
        Ok(())
    }
}
