//! The cross-sections of parts.

use super::Random;
use rand::Rng;
use std::f32::consts::{PI, TAU};

#[derive(Clone, Copy, Debug)]
enum Outline {
    Block,
    Disc,
    /// A block with one quarter cut away.
    Bracket,
}

/// A part's cross-section, in pixels.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub x: f32,
    pub y: f32,
    outline: Outline,
    half: (f32, f32),
    sin_cos: (f32, f32),
    /// The radius of a designed hole through the middle; 0 for none.
    bore: f32,
}

impl Shape {
    /// A shape of about `area` pixels that stays within `max_radius` of its centre along each axis, if it can.
    pub fn random((x, y): (f32, f32), area: f32, max_radius: f32, bored: bool, random: &mut Random) -> Self {
        let stretch: f32 = random.gen_range(1.0..1.2);
        let (outline, half) = match random.gen_range(0..5) {
            0 => (Outline::Disc, (area / PI).sqrt()),
            1 if !bored && area < max_radius * max_radius => (Outline::Bracket, (area / 3.0).sqrt()),
            _ => (Outline::Block, area.sqrt() / 2.0),
        };
        let turn = random.gen_range(0.0..TAU);
        let bore = if bored { 0.2 * half } else { 0.0 };
        let half = (half * stretch, half / stretch);
        let turned = Self { x, y, outline, half, sin_cos: turn.sin_cos(), bore };
        if turned.reach() <= max_radius {
            return turned;
        }
        let side = area.sqrt() / 2.0;
        Self { outline: Outline::Block, half: (side, side), sin_cos: (0.0, 1.0), ..turned }
    }

    /// How far the shape extends from its centre along either axis.
    pub fn reach(&self) -> f32 {
        let ((sin, cos), (a, b)) = (self.sin_cos, self.half);
        match self.outline {
            Outline::Disc => (a * b).sqrt(),
            _ => (a * cos.abs() + b * sin.abs()).max(a * sin.abs() + b * cos.abs()),
        }
    }

    /// The distance from a point to the edge: positive inside, negative outside.
    pub fn depth(&self, x: f32, y: f32) -> f32 {
        let ((sin, cos), (a, b)) = (self.sin_cos, self.half);
        let (dx, dy) = (x - self.x, y - self.y);
        let (u, v) = (dx * cos + dy * sin, dy * cos - dx * sin);
        let radius = (dx * dx + dy * dy).sqrt();
        let block = corner_depth(a - u.abs(), b - v.abs());
        let solid = match self.outline {
            Outline::Block => block,
            Outline::Disc => (a * b).sqrt() - radius,
            Outline::Bracket => block.min(-corner_depth(u, v)),
        };
        if self.bore > 0.0 { solid.min(radius - self.bore) } else { solid }
    }
}

/// The signed distance into the quadrant where both coordinates are positive.
fn corner_depth(u: f32, v: f32) -> f32 {
    if u < 0.0 && v < 0.0 { -(u * u + v * v).sqrt() } else { u.min(v) }
}
