//! Renders the plate's optical tomography layers.

use super::parts::{PARTS, list_support_tracks};
use super::{LAYER_HEIGHT, PIXEL_SIZE, Plate, SIZE, get_layer_middle};
use crate::random::create_random_stream;
use meltwatch_core::Pixel;
use meltwatch_core::filter::gaussian_blur;
use ndarray::{Array2, Zip};
use rand::Rng;
use rand_distr::StandardNormal;

pub(super) const DIM: (usize, usize) = ((SIZE[1] / PIXEL_SIZE) as usize, (SIZE[0] / PIXEL_SIZE) as usize);
const LEVEL: f32 = 12_000.0;
/// The excess of normal features over the bulk level, as fractions of it.
const DOWNSKIN: f32 = 0.25;
const CONTOUR: f32 = 0.12;
const STRIPE_OVERLAP: f64 = 0.1;
const SUPPORT_LEVEL: f32 = 0.7;
const HALO: f32 = 0.25;
const TEXTURE: f32 = 0.05;
const VIGNETTING: f64 = 0.12;
const STRIPE_WIDTH_MM: f64 = 6.0;

/// The plate position of a pixel. Rows run downwards, and y upwards.
fn to_plate(row: f64, column: f64) -> [f64; 2] {
    [(column + 0.5) * PIXEL_SIZE, SIZE[1] - (row + 0.5) * PIXEL_SIZE]
}

fn to_pixel([x, y]: [f64; 2]) -> (usize, usize) {
    (((SIZE[1] - y) / PIXEL_SIZE) as usize, (x / PIXEL_SIZE) as usize)
}

/// The fraction of each pixel that the parts cover at height `z`.
fn sample_coverage(z: f64) -> Array2<f32> {
    const OFFSETS: [(f64, f64); 4] = [(-0.375, -0.125), (-0.125, 0.375), (0.125, -0.375), (0.375, 0.125)];
    let mut coverage = Array2::zeros(DIM);
    for part in &PARTS {
        let corner = |sign: f64| {
            to_pixel([part.centre[0] + sign * part.half_size[0], part.centre[1] - sign * part.half_size[1]])
        };
        let ((top, left), (bottom, right)) = (corner(-1.0), corner(1.0));
        for (row, column) in (top..=bottom).flat_map(|row| (left..=right).map(move |column| (row, column))) {
            let samples = OFFSETS.map(|(down, across)| to_plate(row as f64 + down, column as f64 + across));
            let inside_count =
                samples.iter().filter(|&&[x, y]| part.signed_distance([x, y, z]) < 0.0).count();
            coverage[(row, column)] = inside_count as f32 / 4.0;
        }
    }
    coverage
}

pub(super) fn render_layer(plate: &Plate, number: u64) -> Array2<u16> {
    let (z, mut random) = (get_layer_middle(number), create_random_stream(plate.seed, number as usize, 0));
    let coverage = sample_coverage(z);
    let (below, interior) = (
        sample_coverage((z - 3.0 * LAYER_HEIGHT).max(get_layer_middle(1))),
        gaussian_blur(coverage.view(), 2.0),
    );
    let (sin, cos) = (67.0 * number as f64).to_radians().sin_cos();
    let flaws: Vec<_> = plate.flaws.iter().filter(|flaw| flaw.layers.contains(&number)).collect();
    let mut signal = Zip::indexed(&coverage).and(&below).and(&interior).map_collect(
        |(row, column), &cover, &below, &interior| {
            if cover == 0.0 {
                return 0.0;
            }
            let [x, y] = to_plate(row as f64, column as f64);
            let to_seam = ((x * cos + y * sin).rem_euclid(STRIPE_WIDTH_MM) - STRIPE_WIDTH_MM / 2.0).abs();
            let stripes = 1.0 + STRIPE_OVERLAP * (1.0 - to_seam / 0.25).max(0.0);
            let flaw_gain: f64 = flaws.iter().map(|flaw| flaw.gain_at([x, y])).product();
            let skin = (DOWNSKIN * (1.0 - below)).max(CONTOUR * (3.0 * (1.0 - interior)).min(1.0));
            cover * (1.0 + skin) * (stripes * flaw_gain) as f32
        },
    );
    for [start, end] in list_support_tracks(z) {
        for fraction in (0..=100).map(|step| f64::from(step) / 100.0) {
            signal[to_pixel([0, 1].map(|axis| start[axis] + fraction * (end[axis] - start[axis])))] =
                SUPPORT_LEVEL;
        }
    }

    let mut draw_normal = || random.sample::<f32, _>(StandardNormal);
    let gain = LEVEL * (1.0 + 0.01 * draw_normal());
    // A blur of sigma 1 divides the deviation of white noise by 3.54.
    let texture =
        gaussian_blur(Array2::from_shape_simple_fn(DIM, &mut draw_normal).view(), 1.0) * (3.54 * TEXTURE);
    let (direct, halo) = (gaussian_blur(signal.view(), 0.8), gaussian_blur(signal.view(), 7.0));
    Zip::indexed(&direct).and(&halo).and(&texture).and(&coverage).map_collect(
        |(row, column), &direct, &halo, &texture, &cover| {
            let [x, y] = to_plate(row as f64, column as f64);
            let falloff =
                1.0 - VIGNETTING * 2.0 * ((x / SIZE[0] - 0.5).powi(2) + (y / SIZE[1] - 0.5).powi(2));
            let light = (direct + HALO * halo * (1.0 - cover) * (1.0 - direct).max(0.0)) * (1.0 + texture);
            u16::from_f32(gain * falloff as f32 * light + 40.0 * draw_normal() - 80.0)
        },
    )
}
