//! Draws one frame: the bed, the cooling track, the laser, the spatters, the hot-spots and the noise.

use super::light::Light;
use super::{Stream, TICK, Video, random};
use meltwatch_core::Pixel;
use ndarray::{Array2, ArrayViewMut2, Zip};
use rand::Rng;
use std::f64::consts::TAU;

const WHITE: f64 = 255.0;
/// The longest time for which a spatter is visible, in seconds.
const SPATTER_SECONDS: f64 = 0.025;
/// The number of waves in the laser's outline.
const WAVES: usize = 8;

impl Video {
    pub(super) fn render_frame<P: Pixel>(&self, index: usize, mut frame: ArrayViewMut2<P>) {
        let params = &self.params;
        let time = index as f64 / params.fps;
        let mut light = Light(Array2::zeros(params.dim));
        for laser in 0..params.lasers {
            if params.overexposure == 0.0 {
                self.draw_track(laser, time, &mut light);
                self.draw_laser(laser, time, &mut light);
            }
            self.draw_spatters(laser, time, &mut light);
        }
        for laser in 0..params.lasers {
            self.draw_unresolved_laser(laser, time, &mut light);
            self.draw_plume(laser, time, &mut light);
            self.draw_slow_spatter(laser, time, &mut light);
        }
        self.draw_glints(time, &mut light);
        self.draw_dust(time, &mut light);
        self.hot_spots.iter().for_each(|spot| spot.draw_gaussian(index as u64, &mut light));

        let mut grey = light.0;
        Zip::from(&mut grey)
            .and(&self.bed)
            .for_each(|light, &bed| *light = bed + *light * (WHITE as f32 - bed));
        for spot in self.hot_spots.iter().filter(|spot| spot.gaussian.is_none()) {
            spot.draw_disc(index as u64, WHITE, grey.view_mut());
        }
        self.draw_recoater(time, &mut grey);
        self.draw_clock(time, &mut grey);

        let gain = ((f64::from(params.bit_depth).exp2() - 1.0) / WHITE) as f32;
        let mut rng = random(params.seed, Stream::Noise, index as u64);
        for (pixels, grey) in frame.rows_mut().into_iter().zip(grey.rows()) {
            let start = rng.gen_range(0..self.noise.len() - grey.len());
            Zip::from(pixels).and(grey).and(&self.noise[start..start + grey.len()]).for_each(
                |pixel, grey, noise| {
                    *pixel = P::from_f32((grey + noise).clamp(0.0, WHITE as f32) * gain);
                },
            );
        }
    }

    /// The metal behind the laser, which cools exponentially.
    fn draw_track(&self, laser: usize, time: f64, light: &mut Light) {
        let params = &self.params;
        let radius = (0.3 * params.laser_radius).max(1.2);
        let step = (params.cooling / 6.0).min(2.0 * radius / params.speed);
        for index in 0..(4.0 * params.cooling / step) as usize {
            let age = index as f64 * step;
            if let Some((from, to)) =
                self.scan.position(laser, time - age - step).zip(self.scan.position(laser, time - age))
            {
                light.draw_streak(from, to, radius, 1.3 * (-age / params.cooling).exp());
            }
        }
    }

    /// A saturated blob whose size and outline flicker, smeared over the exposure, in a fading glow.
    fn draw_laser(&self, laser: usize, time: f64, light: &mut Light) {
        let params = &self.params;
        let Some(to) = self.scan.position(laser, time) else { return };
        let from = self.scan.position(laser, time - params.shutter / params.fps).unwrap_or(to);

        // The outline is independent from one tick to the next, and is interpolated in between.
        let noise: [f64; 2 * WAVES + 1] = self.smooth_noise(Stream::Laser, laser, time / TICK + 1e-6);
        let mut noise = noise.into_iter();
        let mut flicker = || params.raggedness * noise.next().unwrap_or(0.0);
        let radius = (params.laser_radius * (0.6 * flicker()).exp()) as f32;
        let waves: [(f32, f32); WAVES] = std::array::from_fn(|wave| {
            let weight = 0.5 / (wave as f64 + 1.0).sqrt();
            ((weight * flicker()) as f32, (weight * flicker()) as f32)
        });

        let fade = (params.glow * params.laser_radius) as f32;
        let margin = f64::from(radius) * (1.0 + 3.0 * params.raggedness) + 3.0 * f64::from(fade);
        light.draw_stroke(from, to, margin, |x, y| {
            let distance = (x * x + y * y).sqrt().max(1e-6);
            let (cos, sin) = (x / distance, y / distance);
            let (mut harmonic, mut bulge) = ((cos, sin), 1.0);
            for (a, b) in waves {
                bulge += a * harmonic.0 + b * harmonic.1;
                harmonic = (harmonic.0 * cos - harmonic.1 * sin, harmonic.0 * sin + harmonic.1 * cos);
            }
            let outside = distance - radius * f32::max(bulge, 0.4);
            if outside <= 0.0 { 2.0 } else { 0.8 * (-outside / fade).exp() }
        });
    }

    /// The point spread of the melt pool over the exposure, and that of the metal behind it.
    fn draw_unresolved_laser(&self, laser: usize, time: f64, light: &mut Light) {
        let params = &self.params;
        if params.overexposure == 0.0 {
            return;
        }
        let sigma = params.laser_radius / 2.2;
        let [flicker] = self.smooth_noise(Stream::Laser, laser, 4.0 * time / TICK);
        // Gaussians that are one standard deviation apart sum to 2.5 times their peak.
        let (step, exposure) = (sigma / params.speed, params.shutter / params.fps);
        let count = (exposure / step).ceil().max(1.0);
        let peak = params.overexposure * (params.raggedness * flicker).exp() / count.min(2.5);
        for index in 0..count as usize {
            if let Some(centre) = self.scan.position(laser, time - exposure * index as f64 / count) {
                light.add_gaussian(centre, (sigma, sigma), peak);
            }
        }
        let track_sigma = (sigma * (0.25 + params.glow / 2.0)).max(0.7);
        let step = 1.5 * track_sigma / params.speed;
        for age in (1..=(4.0 * params.cooling / step) as usize).map(|index| index as f64 * step) {
            if let Some(centre) = self.scan.position(laser, time - age) {
                light.add_gaussian(centre, (track_sigma, track_sigma), 0.8 * (-age / params.cooling).exp());
            }
        }
    }

    /// Droplets that leave the laser in straight lines, slow down, and fade.
    fn draw_spatters(&self, laser: usize, time: f64, light: &mut Light) {
        let params = &self.params;
        for tick in ((time - SPATTER_SECONDS) / TICK) as u64..=(time / TICK) as u64 {
            let mut rng = random(params.seed, Stream::Spatter, ((laser as u64) << 40) + tick);
            let count = (2.0 * params.spatter_rate * TICK * rng.r#gen::<f64>() + rng.r#gen::<f64>()) as usize;
            for _ in 0..count {
                let start = (tick as f64 + rng.r#gen::<f64>()) * TICK;
                let (sin, cos) = rng.gen_range(0.0..TAU).sin_cos();
                let speed = params.spatter_speed * 2.5f64.powf(rng.gen_range(-1.0..1.0));
                let lifetime = SPATTER_SECONDS * rng.gen_range(0.3..1.0);
                let radius = rng.gen_range(0.7..1.8) * (params.laser_radius / 9.0).max(1.0);
                let strength = rng.gen_range(0.7..1.8);
                let age = time - start;
                let Some(origin) =
                    self.scan.position(laser, start).filter(|_| (0.0..lifetime).contains(&age))
                else {
                    continue;
                };
                let position = |age: f64| {
                    let distance = speed * age * (1.0 - 0.25 * age / lifetime);
                    (origin.0 + distance * cos, origin.1 + distance * sin)
                };
                let opened = (age - params.shutter / params.fps).max(0.0);
                light.draw_streak(
                    position(opened),
                    position(age),
                    radius,
                    strength * (1.0 - (age / lifetime).powi(2)),
                );
            }
        }
    }
}
