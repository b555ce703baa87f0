//! Draws the slices of the CT scan.

use super::shape::smooth_step;
use super::{Specimen, add, norm, subtract};
use meltwatch_core::{Error, Frames, FramesInfo, Image, Pixel, Result};
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

const AIR: f32 = 10_000.0;
const CONTRAST: f32 = 30_000.0;
/// An edge fades over this many voxels on each side.
const BLUR: f64 = 1.4;
/// Away from the surface the level is computed once in this many voxels.
const STRIDE: usize = 8;
/// Each row takes its noise from a random offset in a table of this length.
const NOISE_TABLE: usize = 1 << 18;

/// A [`Specimen`]'s CT scan in `u16`, with beam hardening, noise, and zeros outside the field of view.
#[derive(Clone, Debug)]
pub struct Scan {
    specimen: Specimen,
    noise: Vec<f32>,
}

impl Scan {
    pub(super) fn new(specimen: Specimen) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(!specimen.params.seed);
        let sigma = CONTRAST * specimen.params.noise as f32;
        let noise =
            (0..NOISE_TABLE + specimen.scan_side).map(|_| sigma * random.sample::<f32, _>(StandardNormal));
        Self { noise: noise.collect(), specimen }
    }

    /// Fills `row` with the fraction of full contrast along a line of the body's frame.
    fn draw_body(&self, start: [f64; 3], step: [f64; 3], row: &mut [f32]) {
        let Specimen { params, body, .. } = &self.specimen;
        let margin = BLUR * params.voxel_size;
        let position = |x: usize| self.specimen.remove_warp(add(start, step.map(|s| s * x as f64)));
        let distance = |x: usize| self.specimen.distance_after_machining(position(x));
        let level = |distance: f64| {
            let depth = (-distance / body.half_width).max(0.0);
            (smooth_step(distance, margin) * (1.0 - params.beam_hardening * depth / (depth + 0.15))) as f32
        };
        let mut current = distance(0);
        for (index, chunk) in row.chunks_mut(STRIDE).enumerate() {
            let next = distance((index + 1) * STRIDE);
            let is_far = (current + next).abs() > STRIDE as f64 * norm(step) + 2.0 * margin;
            let (first, slope) = (level(current), (level(next) - level(current)) / STRIDE as f32);
            for (x, value) in chunk.iter_mut().enumerate() {
                *value = if is_far { first + slope * x as f32 } else { level(distance(index * STRIDE + x)) };
            }
            current = next;
        }
        if params.fixture > 0.0 {
            for (x, value) in row.iter_mut().enumerate() {
                *value += (params.fixture
                    * smooth_step(self.specimen.distance_to_fixture(position(x)), margin))
                    as f32;
            }
        }
    }
}

impl Frames for Scan {
    fn info(&self) -> FramesInfo {
        let side = self.specimen.scan_side;
        let mut info = FramesInfo::new(side, (side, side), 16);
        info.spacing = Some(self.specimen.scan_spacing());
        info
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        let specimen = &self.specimen;
        let (side, voxel) = (specimen.scan_side, specimen.params.voxel_size);
        if index >= side {
            return Err(Error::input(format!("slice index {index} is out of range for {side} slices")));
        }
        let z = index as f64 * voxel;
        let corner = specimen.to_body([0.0, 0.0, z]);
        let [right, down] =
            [[voxel, 0.0, z], [0.0, voxel, z]].map(|to| subtract(specimen.to_body(to), corner));
        let margin = |lateral_radius: f64| 1.05 * lateral_radius + 4.0 * voxel;
        let near = specimen.pores.iter().map(|pore| (pore, pore.radii()));
        let near: Vec<_> = near
            .filter(|(pore, (lateral_radius, _))| (pore.ct[2] - z).abs() < margin(*lateral_radius))
            .collect();
        let mut random = Xoshiro256PlusPlus::seed_from_u64(specimen.params.seed ^ ((index as u64) << 32));
        let mut levels = vec![0.0; side];
        for (y, mut row) in image.ensure_shape::<u16>((side, side)).rows_mut().into_iter().enumerate() {
            let start = add(corner, down.map(|d| d * y as f64));
            self.draw_body(start, right, &mut levels);
            for &(pore, (lateral_radius, axial_radius)) in &near {
                if (pore.ct[1] - y as f64 * voxel).abs() > margin(lateral_radius) {
                    continue;
                }
                let [from, to] =
                    [-1.0, 1.0].map(|sign| ((pore.ct[0] + sign * margin(lateral_radius)) / voxel) as usize);
                let centre = subtract(pore.ot, specimen.ot_centre);
                for (x, level) in levels.iter_mut().enumerate().take(to + 1).skip(from) {
                    let [u, v, w] =
                        subtract(specimen.remove_warp(add(start, right.map(|r| r * x as f64))), centre);
                    let radius = norm([u / lateral_radius, v / lateral_radius, w / axial_radius]).max(1e-9);
                    let slope = norm([
                        u / (lateral_radius * lateral_radius),
                        v / (lateral_radius * lateral_radius),
                        w / (axial_radius * axial_radius),
                    ]) / radius;
                    // A blur conserves volume, so it moves the half-contrast surface inwards by its variance times
                    // the mean curvature.
                    let offset = 0.2 * (BLUR * voxel).powi(2) / (0.5 * pore.diameter);
                    let distance = (radius - 1.0) / slope.max(1.0 / lateral_radius) + offset;
                    *level *= 1.0 - smooth_step(distance, BLUR * voxel) as f32;
                }
            }
            let noise = &self.noise[random.gen_range(0..NOISE_TABLE)..];
            let row = row.as_slice_mut().expect("a reused image is row-major");
            for ((pixel, level), noise) in row.iter_mut().zip(&levels).zip(noise) {
                *pixel = u16::from_f32((AIR + CONTRAST * level + noise).max(1.0));
            }
            let radius = 0.5 * side as f64;
            let padding = (radius - (radius * radius - (y as f64 + 0.5 - radius).powi(2)).sqrt()) as usize;
            row[..padding].fill(0);
            row[side - padding..].fill(0);
        }
        Ok(())
    }
}
