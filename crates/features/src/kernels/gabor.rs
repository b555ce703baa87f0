//! Many Gabor kernels at once. Each is point-symmetric, so it weighs the four pixels (+-x, +-y) through
//! only their sum and their sum with the sign of xy. Those 41 sums are made once for all the kernels,
//! and a kernel along an axis needs at most 25 of them.

use super::{load, store};
use crate::Gabor;
use crate::plane::{LANES, Plane, Window};
use crate::step::GABOR_RADIUS as RADIUS;
use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

/// Vectors made at a time.
const BLOCK: usize = 4;
const SIDE: usize = RADIUS + 1;
/// Capacity for the plain sums and then the signed ones; a power of two, which spares a bounds check.
const SUMS: usize = 64;

/// A kernel, as the sums that it uses and their weights.
pub(crate) type Taps = Vec<(usize, f32)>;

fn plain(y: usize, x: usize) -> usize {
    y * SIDE + x
}

fn signed(y: usize, x: usize) -> usize {
    SIDE * SIDE + y * SIDE + x
}

pub(crate) fn taps(gabor: Gabor) -> Taps {
    let [theta, sigma, wavelength, gamma] =
        [gabor.theta, gabor.sigma, gabor.wavelength, gabor.gamma].map(f64::from);
    let (sin, cos) = theta.to_radians().sin_cos();
    let value = |x: f64, y: f64| {
        let (across, along) = (x * cos + y * sin, y * cos - x * sin);
        let envelope = (-(across.powi(2) + (gamma * along).powi(2)) / (2.0 * sigma * sigma)).exp();
        envelope * (std::f64::consts::TAU * across / wavelength).cos()
    };
    let mut taps = Vec::new();
    for (y, x) in (0..SIDE).flat_map(|y| (0..SIDE).map(move |x| (y, x))) {
        let (same, opposite) = (value(x as f64, y as f64), value(-(x as f64), y as f64));
        // On an axis, the four pixels are the same ones twice over.
        let repeats = f64::from((1 + u8::from(x == 0)) * (1 + u8::from(y == 0)));
        taps.push((plain(y, x), (0.5 * (same + opposite) / repeats) as f32));
        taps.push((signed(y, x), (0.5 * (same - opposite)) as f32));
    }
    // The centre weighs 1, so f32 cannot show these.
    taps.retain(|(_, weight)| weight.abs() > 5e-8);
    taps
}

#[simd]
pub(crate) fn apply<S: Simd>(simd: S, input: Window, kernels: &[&Taps], outs: &mut [Plane]) {
    let (rows, stride) = (outs[0].rows, outs[0].stride);
    let mut sums = [[f32x16::splat(simd, 0.0); BLOCK]; SUMS];
    for row in 0..rows {
        for left in (0..stride).step_by(BLOCK * LANES) {
            let vectors = BLOCK.min((stride - left) / LANES);
            for y in 0..SIDE {
                let (above, below) = (input.at(row + RADIUS - y, left), input.at(row + RADIUS + y, left));
                #[expect(clippy::needless_range_loop, reason = "it indexes the inner arrays")]
                for vector in 0..vectors {
                    let span = vector * LANES..(vector + 1) * LANES + 2 * RADIUS;
                    let (above, below) = (&above[span.clone()], &below[span]);
                    for x in 0..SIDE {
                        let same = load(simd, &above[RADIUS - x..], 0) + load(simd, &below[RADIUS + x..], 0);
                        let opposite =
                            load(simd, &above[RADIUS + x..], 0) + load(simd, &below[RADIUS - x..], 0);
                        sums[plain(y, x)][vector] = same + opposite;
                        sums[signed(y, x)][vector] = same - opposite;
                    }
                }
            }
            for (taps, out) in kernels.iter().zip(&mut *outs) {
                let mut totals = [f32x16::splat(simd, 0.0); BLOCK];
                for &(sum, weight) in *taps {
                    for (total, &value) in totals.iter_mut().zip(&sums[sum % SUMS]) {
                        *total += value * weight;
                    }
                }
                let out = &mut out.row_mut(row)[left..];
                for (index, total) in totals.into_iter().enumerate() {
                    if index < vectors {
                        store(total, out, index);
                    }
                }
            }
        }
    }
}
