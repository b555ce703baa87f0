//! Draws one layer of a build.

use super::patch::span;
use super::shape::Shape;
use super::{Build, Random, SimulatedLayer, soft_step};
use crate::random::create_random_stream;
use meltwatch_core::Pixel;
use ndarray::{Array2, Zip, s};
use rand::Rng;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use std::f32::consts::TAU;

/// How far the halo reaches from a part's edge, in pixels.
const HALO: f32 = 30.0;
const STRIPE_WIDTH: f32 = 48.0;
const TURN_A_LAYER: f32 = 67.0;

/// One part's light, and where its nominal cross-section is, in a window that starts at `origin`.
struct Glow {
    origin: (usize, usize),
    light: Array2<f32>,
    inside: Array2<bool>,
}

pub(super) fn layer(build: &Build, index: usize) -> SimulatedLayer {
    let params = &build.params;
    let glows: Vec<_> = (0..build.parts.len()).into_par_iter().map(|part| glow(build, index, part)).collect();
    let mut light = Array2::<f32>::zeros(params.dim);
    let mut parts = Array2::zeros(params.dim);
    let mut random = create_random_stream(params.seed, index, usize::MAX - 1);
    for (number, (glow, (shape, level))) in (1..).zip(glows.iter().zip(&build.parts)) {
        let ((top, left), (rows, columns)) = (glow.origin, glow.light.dim());
        let window = s![top..top + rows, left..left + columns];
        light.slice_mut(window).zip_mut_with(&glow.light, |sum, &value| *sum = sum.max(value));
        parts
            .slice_mut(window)
            .zip_mut_with(&glow.inside, |part, &inside| *part = if inside { number } else { *part });
        spatter(&mut light, shape, *level, &mut random);
    }

    let mut truth = Array2::zeros(params.dim);
    for patch in build.patches_near(index).iter().filter(|patch| patch.layers.contains(&index)) {
        patch.visit(params.dim, index, params.ranges.softness, |at, gain, inside| {
            light[at] *= gain;
            if inside && parts[at] != 0 {
                truth[at] = patch.kind as u8;
            }
        });
    }

    // The camera's software sets faint light to exactly 0.
    let (floor, bed) = (0.02 * params.level, params.bed * params.level);
    let image = light.mapv(|value| match bed {
        0.0 if value < floor => 0,
        0.0 => u16::from_f32(value),
        _ => u16::from_f32(value.max(0.0) + bed * (1.0 + 0.1 * random.sample::<f32, _>(StandardNormal))),
    });
    SimulatedLayer { image, truth, parts }
}

fn glow(build: &Build, layer: usize, part: usize) -> Glow {
    let (params, (shape, level)) = (&build.params, &build.parts[part]);
    let mut random = create_random_stream(params.seed, layer, part);
    let rows = span(shape.y, shape.reach() + HALO, params.dim.0);
    let columns = span(shape.x, shape.reach() + HALO, params.dim.1);
    let mut light = texture((rows.len(), columns.len()), &mut random);
    let mut inside = Array2::from_elem(light.dim(), false);

    let along_build = 0.5 * params.drift * (build.phase + layer as f32 / 40.0).sin();
    let level = level * (1.0 + along_build + random.gen_range(-0.015..0.015));
    let (sin, cos) = (build.phase + TURN_A_LAYER * (layer % 360) as f32).to_radians().sin_cos();
    let (slope_y, slope_x) = random.gen_range(0.0..TAU).sin_cos();
    let (offset, reach) = (random.gen_range(0.0..1.0), shape.reach().min(params.dim.1 as f32));
    Zip::indexed(&mut light).and(&mut inside).for_each(|(row, column), light, inside| {
        let (x, y) = ((columns.start + column) as f32, (rows.start + row) as f32);
        let (depth, grain) = (shape.depth(x, y), *light);
        let (dx, dy) = (x - shape.x, y - shape.y);
        let fade = (1.0 + depth.min(0.0) / HALO).max(0.0);
        let halo = (0.12 * fade + 0.14 * fade.powi(9)) * (1.0 + 0.15 * grain);
        let cover = soft_step(depth, 1.0);
        let mut melt = 0.0;
        if cover > 0.0 {
            let across = (dx * cos + dy * sin) / STRIPE_WIDTH + offset;
            let within = across - across.floor() - 0.5;
            let overlap = soft_step(2.0 - (0.5 - within.abs()) * STRIPE_WIDTH, 1.0);
            let stripes = params.stripes * (overlap + 0.4 * within * (1.0 - overlap));
            let slope = 0.5 * params.drift * (dx * slope_x + dy * slope_y) / reach;
            // Heat gathers in the middle of a part, so its rim is dimmer.
            let rim = 0.16 * (1.0 - depth.clamp(0.0, 30.0) / 30.0).powi(3);
            melt = (1.0 + stripes + slope - rim) * (1.0 + params.noise * grain);
        }
        *light = level * (cover * melt + (1.0 - cover) * halo);
        *inside = depth > 0.0;
    });
    Glow { origin: (rows.start, columns.start), light, inside }
}

/// Noise of unit variance that is correlated over two or three pixels.
fn texture((rows, columns): (usize, usize), random: &mut Random) -> Array2<f32> {
    const WEIGHTS: [f32; 5] = [0.12, 0.48, 0.714, 0.48, 0.12];
    let white =
        Array2::from_shape_simple_fn((rows + 4, columns + 4), || random.sample::<f32, _>(StandardNormal));
    let (mut down, mut both) = (Array2::zeros((rows, columns + 4)), Array2::zeros((rows, columns)));
    for (shift, weight) in WEIGHTS.into_iter().enumerate() {
        down.scaled_add(weight, &white.slice(s![shift..shift + rows, ..]));
    }
    for (shift, weight) in WEIGHTS.into_iter().enumerate() {
        both.scaled_add(weight, &down.slice(s![.., shift..shift + columns]));
    }
    both
}

/// Thin curved streaks that start in the part and fade as they fly.
fn spatter(light: &mut Array2<f32>, shape: &Shape, level: f32, random: &mut Random) {
    for _ in 0..(shape.reach() as usize).min(200) {
        let mut x = shape.x + shape.reach() * random.gen_range(-0.7..0.7);
        let mut y = shape.y + shape.reach() * random.gen_range(-0.7..0.7);
        let (mut heading, bend) = (random.gen_range(0.0..TAU), random.gen_range(-0.006..0.006));
        let length = 40.0 + 160.0 * random.r#gen::<f32>().powi(4);
        let brightness = level * (0.02 + 0.08 * random.r#gen::<f32>().powi(6));
        for step in 0..length as usize {
            let (sin, cos) = f32::sin_cos(heading);
            (x, y, heading) = (x + cos, y + sin, heading + bend);
            match light.get_mut((y as usize, x as usize)) {
                Some(pixel) if x >= 0.0 && y >= 0.0 => {
                    *pixel += brightness * (1.0 - 0.6 * step as f32 / length)
                }
                _ => break,
            }
        }
    }
}
