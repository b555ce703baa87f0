//! Light that resembles a hot-spot and is none: plumes, slow spatter, glints, dust and a burnt-in clock.

use super::light::Light;
use super::{Stream, TICK, Video, random};
use ndarray::{Array2, s};
use rand::Rng;
use rand_distr::StandardNormal;
use std::f64::consts::TAU;

/// The correlation time of a plume's position and brightness, in seconds.
const PLUME_SECONDS: f64 = 0.012;
/// The longest time for which slow spatter is visible, in seconds.
const SLOW_SPATTER_SECONDS: f64 = 0.05;
/// The rows and columns of a glyph, in strokes.
const GLYPH_DIM: (usize, usize) = (7, 5);

impl Video {
    /// Standard normal values that change smoothly, and are independent after one unit of `phase`.
    pub(super) fn smooth_noise<const N: usize>(&self, stream: Stream, source: usize, phase: f64) -> [f64; N] {
        let key = ((source as u64) << 40) + phase as u64;
        let mut draws = [key, key + 1].map(|key| random(self.params.seed, stream, key));
        std::array::from_fn(|_| {
            let [now, next] = draws.each_mut().map(|rng| rng.sample::<f64, _>(StandardNormal));
            now + phase.fract() * (next - now)
        })
    }

    /// Vapour that rises from the melt pool and drifts with the gas flow.
    pub(super) fn draw_plume(&self, laser: usize, time: f64, light: &mut Light) {
        let params = &self.params;
        let Some((x, y)) = self.scan.position(laser, time).filter(|_| params.plume > 0.0) else { return };
        let mut rng = random(params.seed, Stream::Plume, u64::MAX);
        let size = params.laser_radius;
        let offset = (size * rng.gen_range(-1.5..1.5), -size * rng.gen_range(0.5..3.0));
        let sigma = (size * rng.gen_range(0.5..1.3), size * rng.gen_range(0.7..1.8));
        let [dx, dy, gain] = self.smooth_noise(Stream::Plume, laser, time / PLUME_SECONDS);
        let centre = (x + offset.0 + 0.6 * size * dx, y + offset.1 + 0.6 * size * dy);
        light.add_gaussian(centre, sigma, params.plume * (0.6 * gain).exp());
    }

    /// Droplets that fly along the line of sight: they hardly move, and cool within 13 ms.
    pub(super) fn draw_slow_spatter(&self, laser: usize, time: f64, light: &mut Light) {
        let params = &self.params;
        if params.slow_spatter_rate == 0.0 {
            return;
        }
        for tick in ((time - SLOW_SPATTER_SECONDS) / TICK) as u64..=(time / TICK) as u64 {
            let mut rng = random(params.seed, Stream::SlowSpatter, ((laser as u64) << 40) + tick);
            let is_ejected = rng.gen_bool((params.slow_spatter_rate * TICK).min(1.0));
            let start = (tick as f64 + rng.r#gen::<f64>()) * TICK;
            let Some((x, y)) = self.scan.position(laser, start).filter(|_| is_ejected && start <= time)
            else {
                continue;
            };
            let (age, (sin, cos)) = (time - start, rng.gen_range(0.0..TAU).sin_cos());
            let distance = age * 500.0 * rng.r#gen::<f64>().sqrt();
            let sigma = rng.gen_range(0.6..1.2) * (params.laser_radius / 6.0).max(1.0);
            let peak = rng.gen_range(1.0..5.0) * (-age / rng.gen_range(0.005..0.013)).exp();
            light.add_gaussian((x + distance * cos, y + distance * sin), (sigma, sigma), peak);
        }
    }

    /// Facets of the solidified surface that reflect a nearby laser.
    pub(super) fn draw_glints(&self, time: f64, light: &mut Light) {
        let params = &self.params;
        for glint in 0..params.glints {
            let mut rng = random(params.seed, Stream::Glints, u64::MAX - glint as u64);
            let site = self.scan.points[rng.gen_range(0..self.scan.points.len())];
            let distances = (0..params.lasers)
                .filter_map(|laser| self.scan.position(laser, time))
                .map(|(x, y)| (x - site.x).hypot(y - site.y));
            let Some(distance) = distances.reduce(f64::min) else { return };
            let [flicker] = self.smooth_noise(Stream::Glints, glint, time / TICK);
            let range = params.laser_radius * rng.gen_range(1.5..4.0);
            let peak = rng.gen_range(0.5..2.0) * (0.3 * flicker).exp() / (1.0 + (distance / range).powi(2));
            let size = (params.laser_radius / 15.0).max(0.7);
            light.add_gaussian(
                (site.x, site.y),
                (size * rng.gen_range(0.7..1.8), size * rng.gen_range(0.7..1.4)),
                peak,
            );
        }
    }

    /// Illuminated particles that drift into and out of the focal plane.
    pub(super) fn draw_dust(&self, time: f64, light: &mut Light) {
        let params = &self.params;
        for particle in 0..params.dust as u64 {
            let lifetime = random(params.seed, Stream::Dust, u64::MAX - particle).gen_range(0.02..0.5);
            let phase = time / lifetime + 0.37 * particle as f64;
            let mut rng = random(params.seed, Stream::Dust, (particle << 40) + phase as u64);
            let distance = phase.fract() * lifetime * 400.0 * rng.r#gen::<f64>().powi(3);
            let (sin, cos) = rng.gen_range(0.0..TAU).sin_cos();
            let x = rng.gen_range(0.0..params.dim.1 as f64) + distance * cos;
            let y = rng.gen_range(0.0..params.dim.0 as f64) + distance * sin;
            let sigma = 0.7 + 2.0 * rng.r#gen::<f64>().powi(3);
            let envelope = (rng.gen_range(3.0..30.0) * phase.fract() * (1.0 - phase.fract())).min(1.0);
            light.add_gaussian((x, y), (sigma, sigma), rng.gen_range(0.4..2.5) * envelope);
        }
    }

    /// A dark bar that crosses the frame in the second half of each pause, with a reflection on it.
    pub(super) fn draw_recoater(&self, time: f64, grey: &mut Array2<f32>) {
        let params = &self.params;
        let phase = 2.0 * (time - self.scan.exposures[self.layer_at(time)].1) / params.pause - 1.0;
        if !params.recoater || phase < 0.0 {
            return;
        }
        let (rows, columns) = (params.dim.0 as f64, params.dim.1 as f64);
        let x = phase * columns;
        let bar = (x - 0.07 * columns) as usize..((x + 0.07 * columns) as usize).min(params.dim.1);
        grey.slice_mut(s![.., bar]).fill(0.3 * params.background as f32);
        let mut reflection = Light(std::mem::take(grey));
        reflection.add_gaussian((x, 0.4 * rows), (1.3, 1.3), 400.0);
        *grey = reflection.0;
    }

    /// The time in milliseconds, as four digits in the top left corner. Each seed has its own font of random dots.
    pub(super) fn draw_clock(&self, time: f64, grey: &mut Array2<f32>) {
        let stroke = self.params.clock_stroke;
        for position in 0..4 * usize::from(stroke > 0) {
            let digit = (1000.0 * time) as u64 / 10u64.pow(3 - position as u32) % 10;
            let dots: u64 = random(self.params.seed, Stream::Font, digit).r#gen();
            for (row, column) in ndarray::indices((GLYPH_DIM.0 * stroke, GLYPH_DIM.1 * stroke)) {
                if dots >> (row / stroke * GLYPH_DIM.1 + column / stroke) & 1 == 1 {
                    let index = (2 + row, 2 + position * (GLYPH_DIM.1 + 1) * stroke + column);
                    grey.get_mut(index).into_iter().for_each(|pixel| *pixel = 300.0);
                }
            }
        }
    }
}
