//! Draws the OT layers and their anomaly masks.

use super::{Specimen, subtract};
use meltwatch_core::Pixel;
use meltwatch_core::filter::gaussian_blur;
use ndarray::{Array2, Array3, Axis, parallel::prelude::*};
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

const LEVEL: f64 = 20_000.0;
/// A pixel on the outline is sampled this many times.
const SAMPLES: usize = 64;

impl Specimen {
    /// The OT images, as (layer, row, column), with a halo, hatch stripes, noise and hot anomalies.
    pub fn layers(&self) -> Array3<u16> {
        let (params, masks) = (&self.params, self.masks());
        let mut layers = Array3::zeros(self.layers_dim);
        layers.axis_iter_mut(Axis(0)).into_par_iter().enumerate().for_each(|(layer, mut image)| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(params.seed ^ ((layer as u64 + 1) << 48));
            let melted_fraction = self.melted_fraction(layer).mapv(|fraction| fraction as f32);
            let [sharp, halo_image] =
                [0.5, 3.0].map(|sigma| gaussian_blur(melted_fraction.view(), sigma).mapv(f64::from));
            let (sin, cos) = (67.0 * layer as f64).to_radians().sin_cos();
            let gain = LEVEL * random.gen_range(0.95..1.05);
            for ((y, x), pixel) in image.indexed_iter_mut() {
                let stripe = 1.0 + params.stripes * (0.7 * (cos * x as f64 + sin * y as f64)).sin();
                let heat = if masks[(layer, y, x)] > 0 { 1.6 } else { 1.0 };
                let part = sharp[(y, x)];
                let signal = part * stripe * heat + (1.0 - part) * 2.0 * params.halo * halo_image[(y, x)];
                let noise = params.noise * random.sample::<f64, _>(StandardNormal);
                *pixel = u16::from_f32((gain * signal * (1.0 + noise)) as f32);
            }
        });
        layers
    }

    /// The anomaly masks, as (layer, row, column): 255 on an anomaly, otherwise 0.
    pub fn masks(&self) -> Array3<u8> {
        let (pixel, height) = (self.params.pixel_size, self.params.layer_height);
        let mut masks = Array3::zeros(self.layers_dim);
        for &([x, y, z], radius) in &self.anomalies {
            let around = |centre: f64, margin: f64, cell: f64| {
                ((centre - margin) / cell).ceil() as usize..=((centre + margin) / cell) as usize
            };
            for layer in around(z, 1.5 * height, height).filter(|&layer| layer < self.layers_dim.0) {
                for row in around(y, radius, pixel) {
                    let half_chord = (radius * radius - (row as f64 * pixel - y).powi(2)).max(0.0).sqrt();
                    around(x, half_chord, pixel).for_each(|column| masks[(layer, row, column)] = 255);
                }
            }
        }
        masks
    }

    /// The fraction of each pixel that the laser melts, at the middle of a layer.
    fn melted_fraction(&self, layer: usize) -> Array2<f64> {
        let pixel = self.params.pixel_size;
        let z = layer as f64 * self.params.layer_height;
        let distance =
            |x: f64, y: f64| self.body.distance(subtract([x * pixel, y * pixel, z], self.ot_centre));
        Array2::from_shape_fn((self.layers_dim.1, self.layers_dim.2), |(y, x)| {
            let (x, y) = (x as f64, y as f64);
            let centre = distance(x, y) < 0.0;
            let corners = [(-0.5, -0.5), (0.5, -0.5), (-0.5, 0.5), (0.5, 0.5)];
            if corners.iter().all(|(dx, dy)| (distance(x + dx, y + dy) < 0.0) == centre) {
                return f64::from(centre);
            }
            // A rank-1 lattice: no two samples share a row or a column, so a square edge is not quantised.
            let offset = |i: usize| ((i % SAMPLES) as f64 + 0.5) / SAMPLES as f64 - 0.5;
            (0..SAMPLES).filter(|&i| distance(x + offset(i), y + offset(i * 19)) < 0.0).count() as f64
                / SAMPLES as f64
        })
    }
}
