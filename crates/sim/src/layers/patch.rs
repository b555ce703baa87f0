//! Planted anomalies.

use super::{Random, soft_step};
use meltwatch_core::{Result, check};
use rand::Rng;
use std::f32::consts::{PI, TAU};
use std::ops::Range;

/// What a patch does to the signal. `kind as u8` is its value in a truth mask, where 0 is normal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchKind {
    /// Brighter than its surroundings.
    Hot = 1,
    /// Darker than its surroundings.
    Cold = 2,
    /// Not exposed at all.
    Missed = 3,
}

/// One planted anomaly: a ragged ellipse with a soft edge. Its truth is where it has half its strength or more.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Patch {
    /// Hot, cold or missed.
    pub kind: PatchKind,
    /// The column of its centre.
    pub x: f32,
    /// The row of its centre.
    pub y: f32,
    /// Its short diameter in pixels.
    pub width: f32,
    /// Its long diameter in pixels.
    pub length: f32,
    /// Its relative change of the signal: 0.3 is 30% brighter, -0.3 is 30% darker.
    pub contrast: f32,
    /// The layers that show it, counted from 0.
    pub layers: Range<usize>,
    turn: f32,
    phases: [f32; 2],
}

/// The ranges that patches are drawn from.
#[derive(Clone, Debug)]
pub(super) struct PatchRanges {
    pub width: (f32, f32),
    pub contrast: (f32, f32),
    pub hot_fraction: f64,
    pub softness: f32,
}

impl Default for PatchRanges {
    fn default() -> Self {
        Self { width: (4.0, 13.0), contrast: (0.12, 0.45), hot_fraction: 0.6, softness: 1.0 }
    }
}

impl PatchRanges {
    pub fn check(&self) -> Result<()> {
        check::ensure_in_range("patch_width", self.width.0, 1.0..=1000.0)?;
        check::ensure_in_range("the greatest patch width", self.width.1, self.width.0..=1000.0)?;
        check::ensure_in_range("patch_contrast", self.contrast.0, 0.0..=10.0)?;
        check::ensure_in_range("the greatest patch contrast", self.contrast.1, self.contrast.0..=10.0)?;
        check::ensure_in_range("hot_fraction", self.hot_fraction, 0.0..=1.0)?;
        check::ensure_in_range("the softness of patches", self.softness, 0.01..=10.0)
    }

    /// A hot or cold patch at the origin of layer 0.
    pub fn draw(&self, random: &mut Random) -> Patch {
        let width = random.gen_range(self.width.0..=self.width.1);
        let strength = random.gen_range(self.contrast.0..=self.contrast.1);
        let (kind, contrast) = match random.gen_bool(self.hot_fraction) {
            true => (PatchKind::Hot, strength),
            false => (PatchKind::Cold, -strength.min(0.9)),
        };
        Patch {
            kind,
            x: 0.0,
            y: 0.0,
            width,
            length: width * (1.0 + 1.2 * random.r#gen::<f32>().powi(2)),
            contrast,
            layers: 0..1,
            turn: random.gen_range(0.0..PI),
            phases: [random.gen_range(0.0..TAU), random.gen_range(0.0..TAU)],
        }
    }
}

impl Patch {
    /// The radius of a circle that holds its truth.
    pub(super) fn radius(&self) -> f32 {
        0.6 * self.length
    }

    pub(super) fn area(&self) -> f32 {
        PI / 4.0 * self.width * self.length
    }

    pub(super) fn is_clear_of(&self, other: &Self) -> bool {
        self.layers.start > other.layers.end
            || other.layers.start > self.layers.end
            || (self.x - other.x).hypot(self.y - other.y) > self.radius() + other.radius() + 5.0
    }

    /// Calls `visit((row, column), gain, is_truth)` for the pixels that it changes. The outline shifts with `layer`.
    pub(super) fn visit(
        &self,
        dim: (usize, usize),
        layer: usize,
        softness: f32,
        mut visit: impl FnMut((usize, usize), f32, bool),
    ) {
        let reach = self.radius() + 2.0 * softness * self.length / self.width;
        let (sin, cos) = self.turn.sin_cos();
        let age = 0.6 * (layer - self.layers.start) as f32;
        for row in span(self.y, reach, dim.0) {
            for column in span(self.x, reach, dim.1) {
                let (dx, dy) = (column as f32 - self.x, row as f32 - self.y);
                let (u, v) = ((dx * cos + dy * sin) * self.width / self.length, dy * cos - dx * sin);
                let angle = v.atan2(u);
                let ragged = 0.1 * (3.0 * angle + self.phases[0] + age).sin()
                    + 0.06 * (5.0 * angle + self.phases[1] - age).sin();
                let weight = soft_step(self.width / 2.0 * (1.0 + ragged) - u.hypot(v), softness);
                if weight > 0.0 {
                    visit((row, column), 1.0 + self.contrast * weight, weight >= 0.5);
                }
            }
        }
    }
}

/// The indices below `len` that lie within `reach` of `centre`.
pub(super) fn span(centre: f32, reach: f32, len: usize) -> Range<usize> {
    ((centre - reach).ceil() as usize).min(len)..((centre + reach + 1.0) as usize).min(len)
}
