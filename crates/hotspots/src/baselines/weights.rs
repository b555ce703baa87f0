use super::planes::{LANES, Planes};
use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

/// ST-PCA's weight for two pixels a distance d apart. It is 1 at d = 0, and 0 beyond the radius r.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    /// 1 / d².
    InverseSquare,
    /// 1.
    Disc,
    /// (1 - d² / r²)².
    Bisquare,
}

impl Weights {
    fn at(self, squared_distance: usize, radius: usize) -> f32 {
        let reach = squared_distance as f32 / radius.pow(2) as f32;
        match self {
            _ if reach > 1.0 => 0.0,
            Self::InverseSquare => 1.0 / squared_distance.max(1) as f32,
            Self::Disc => 1.0,
            Self::Bisquare => (1.0 - reach).powi(2),
        }
    }
}

/// The pixels of a row that are weighed together, in as many vectors as keep the adders busy.
const SPAN: usize = 4 * LANES;

type Span<S> = [f32x16<S>; SPAN / LANES];

/// Multiplies a frame by W. As a matrix, W would take 590 MB for 121 x 71 pixels.
///
/// The weights are the same above and below, and left and right, so a quarter of them does the work.
pub(super) struct Convolution {
    dim: (usize, usize),
    /// For each dx from 0, the weights above 0 for each dy from 0.
    weights: Vec<Vec<f32>>,
    /// For the current row, plane dy is the sum of the rows dy above and dy below.
    folded: Planes,
    /// Plane dx is the sum of those under the weights of that dx, between margins of zeros.
    weighed: Planes,
    margin: usize,
}

impl Convolution {
    pub fn new(weights: Weights, radius: usize, dim: (usize, usize)) -> Self {
        // At dx = 0, the pixel to the left and the pixel to the right are the same one.
        let weight =
            |dx: usize, dy: usize| weights.at(dx * dx + dy * dy, radius) * if dx == 0 { 0.5 } else { 1.0 };
        let column = |dx| (0..=radius).map(|dy| weight(dx, dy)).take_while(|&weight| weight > 0.0).collect();
        let weights: Vec<Vec<f32>> =
            (0..=radius).map(column).take_while(|column: &Vec<_>| !column.is_empty()).collect();
        let (width, margin) = (dim.1.next_multiple_of(SPAN), radius.next_multiple_of(LANES));
        let (folded, weighed) =
            (Planes::new(weights.len(), width), Planes::new(weights.len(), width + 2 * margin));
        Self { dim, weights, folded, weighed, margin }
    }

    pub fn apply(&mut self, frame: &[f32], out: &mut [f32]) {
        dispatch!(meltwatch_core::simd_level(), simd => convolve(simd, self, frame, out));
    }
}

#[inline(always)]
fn add_scaled<S: Simd>(simd: S, sums: &mut Span<S>, values: &[f32], factor: f32) {
    for (sum, values) in sums.iter_mut().zip(values[..SPAN].chunks_exact(LANES)) {
        *sum += f32x16::from_slice(simd, values) * factor;
    }
}

#[inline(always)]
fn write<S: Simd>(sums: Span<S>, out: &mut [f32]) {
    for (sum, out) in sums.into_iter().zip(out[..SPAN].chunks_exact_mut(LANES)) {
        sum.store_slice(out);
    }
}

#[simd]
fn convolve<S: Simd>(simd: S, convolution: &mut Convolution, frame: &[f32], out: &mut [f32]) {
    let &mut Convolution { dim: (rows, columns), ref weights, ref mut folded, ref mut weighed, margin } =
        convolution;
    let zeros: Span<S> = [f32x16::splat(simd, 0.0); _];
    let row = |y: usize| &frame[y * columns..][..columns];
    for (y, out) in out[..rows * columns].chunks_exact_mut(columns).enumerate() {
        for dy in 0..weights.len() {
            let folded = &mut folded.get_mut(dy)[..columns];
            match (y.checked_sub(dy).filter(|_| dy > 0), Some(y + dy).filter(|&below| below < rows)) {
                (Some(above), Some(below)) => {
                    for ((sum, a), b) in folded.iter_mut().zip(row(above)).zip(row(below)) {
                        *sum = a + b;
                    }
                }
                (Some(only), None) | (None, Some(only)) => folded.copy_from_slice(row(only)),
                (None, None) => folded.fill(0.0),
            }
        }
        for x in (0..columns).step_by(SPAN) {
            for (dx, weights) in weights.iter().enumerate() {
                let mut sums = zeros;
                for (dy, &weight) in weights.iter().enumerate() {
                    add_scaled(simd, &mut sums, &folded.get(dy)[x..], weight);
                }
                write(sums, &mut weighed.get_mut(dx)[margin + x..]);
            }
        }
        for (x, out) in (margin..).step_by(SPAN).zip(out.chunks_mut(SPAN)) {
            let (mut sums, mut span) = (zeros, [0.0; SPAN]);
            for dx in 0..weights.len() {
                add_scaled(simd, &mut sums, &weighed.get(dx)[x - dx..], 1.0);
                add_scaled(simd, &mut sums, &weighed.get(dx)[x + dx..], 1.0);
            }
            write(sums, &mut span);
            out.copy_from_slice(&span[..out.len()]);
        }
    }
}
