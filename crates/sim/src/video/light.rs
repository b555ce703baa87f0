//! The light of the process, and the primitives that draw it.

use super::scan::Point;
use ndarray::Array2;
use std::ops::Range;

/// 0 is the unlit bed, and 1 saturates the camera.
pub(super) struct Light(pub Array2<f32>);

fn pixel_range(a: f64, b: f64, margin: f64, size: usize) -> Range<usize> {
    (a.min(b) - margin).ceil() as usize..((a.max(b) + margin + 1.0) as usize).min(size)
}

impl Light {
    /// Raises the pixels within `margin` of the line `from`..`to` to `profile(offset from the line)`.
    pub fn draw_stroke(&mut self, from: Point, to: Point, margin: f64, profile: impl Fn(f32, f32) -> f32) {
        let (dx, dy) = ((to.0 - from.0) as f32, (to.1 - from.1) as f32);
        let inverse_length = 1.0 / (dx * dx + dy * dy).max(1e-9);
        for row in pixel_range(from.1, to.1, margin, self.0.nrows()) {
            for column in pixel_range(from.0, to.0, margin, self.0.ncols()) {
                let (x, y) = (column as f32 - from.0 as f32, row as f32 - from.1 as f32);
                let along = ((x * dx + y * dy) * inverse_length).clamp(0.0, 1.0);
                let (x, y) = (x - along * dx, y - along * dy);
                if x * x + y * y <= (margin * margin) as f32 {
                    let pixel = &mut self.0[(row, column)];
                    *pixel = pixel.max(profile(x, y));
                }
            }
        }
    }

    /// Draws a stroke with a soft edge, at half its `strength` at `radius`.
    pub fn draw_streak(&mut self, from: Point, to: Point, radius: f64, strength: f64) {
        let (inverse_square, strength) = ((radius * radius).recip() as f32, strength as f32);
        self.draw_stroke(from, to, 2.0 * radius, |x, y| {
            strength / (1.0 + ((x * x + y * y) * inverse_square).powi(3))
        });
    }

    /// Adds a Gaussian with the standard deviations `sigma` along x and y.
    pub fn add_gaussian(&mut self, (x, y): Point, sigma: Point, peak: f64) {
        let weight = |index: usize, centre: f64, sigma: f64| {
            (-0.5 * ((index as f64 - centre) / sigma).powi(2) as f32).exp()
        };
        let columns = pixel_range(x, x, 3.5 * sigma.0, self.0.ncols());
        let weights: Vec<f32> = columns.clone().map(|column| weight(column, x, sigma.0)).collect();
        for row in pixel_range(y, y, 3.5 * sigma.1, self.0.nrows()) {
            let scale = peak as f32 * weight(row, y, sigma.1);
            for (column, weight) in columns.clone().zip(&weights) {
                self.0[(row, column)] += scale * weight;
            }
        }
    }
}
