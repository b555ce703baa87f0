//! Frames as flat planes of floats, and the vector kernels over them.
//!
//! Sums keep their width on every processor and no multiply-add is fused, so maps do not depend on the
//! vector instructions.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use meltwatch_core::{Pixel, simd_level};

pub(super) const LANES: usize = 16;
/// The number of planes, or of components, that one pass works on.
pub(super) const GROUP: usize = 4;
/// The vectors of each plane in a group that stay in the nearest cache while the other planes pass by.
const CHUNK: usize = 64;

type Lanes = [f32; LANES];

/// A few planes, and their dot products with each of those at `indices`, which have the same stride.
pub(super) struct Group<'a> {
    pub members: [&'a [f32]; GROUP],
    pub indices: &'a [usize],
    pub products: Vec<[f64; GROUP]>,
}

/// Planes of one length, each starting on a cache line and filled up with zeros to whole vectors.
pub(super) struct Planes {
    values: Vec<f32>,
    offset: usize,
    stride: usize,
    len: usize,
}

impl Planes {
    pub fn new(len: usize, pixels: usize) -> Self {
        // An odd number of lines keeps the planes from competing for one set of the cache.
        let stride = (pixels.div_ceil(LANES) | 1) * LANES;
        let values = vec![0.0f32; len * stride + LANES];
        Self { offset: values.as_ptr().align_offset(size_of::<Lanes>()), values, stride, len }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The plane in which frame number `frame` lies.
    pub fn plane_index(&self, frame: u64) -> usize {
        (frame % self.len as u64) as usize
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &[f32] {
        &self.values[self.offset + index * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn get_mut(&mut self, index: usize) -> &mut [f32] {
        &mut self.values[self.offset + index * self.stride..][..self.stride]
    }

    #[inline(always)]
    fn vectors(&self, index: usize) -> &[Lanes] {
        self.get(index).as_chunks().0
    }

    /// Copies a frame in, less its mean if `centred`.
    pub fn store<P: Pixel>(&mut self, index: usize, pixels: &[P], centred: bool) {
        let plane = self.get_mut(index);
        dispatch!(simd_level(), simd => store(simd, plane, pixels, centred));
    }

    /// The mean of the planes at `indices`.
    pub fn mean(&self, indices: &[usize]) -> Vec<f32> {
        dispatch!(simd_level(), simd => mean(simd, self, indices))
    }

    /// Adds up each group's products.
    pub fn products(&self, groups: &mut [Group]) {
        dispatch!(simd_level(), simd => products(simd, self, groups));
    }

    /// The sum of the squares of several mixtures of the planes at `indices`. For each group of mixtures,
    /// `factors` has each plane's factors in turn.
    pub fn squared_mixtures(&self, indices: &[usize], factors: &[[f32; GROUP]]) -> Vec<f32> {
        dispatch!(simd_level(), simd => squared_mixtures(simd, self, indices, factors))
    }
}

#[simd]
fn store<S: Simd, P: Pixel>(simd: S, plane: &mut [f32], pixels: &[P], centred: bool) {
    // Sums start from one of the pixels, so that a flat frame comes out as exact zeros.
    let origin: f32 = if centred { pixels[0].into() } else { 0.0 };
    plane.iter_mut().zip(pixels).for_each(|(value, &pixel)| *value = pixel.into() - origin);
    if centred {
        let mut total = 0.0;
        for chunk in plane.as_chunks::<LANES>().0.chunks(CHUNK) {
            let mut sum = f32x16::splat(simd, 0.0);
            for vector in chunk {
                sum += f32x16::from_slice(simd, vector);
            }
            total += sum_lanes(sum);
        }
        let mean = (total / pixels.len() as f64) as f32;
        plane[..pixels.len()].iter_mut().for_each(|value| *value -= mean);
    }
}

#[inline(always)]
fn sum_lanes<S: Simd>(vector: f32x16<S>) -> f64 {
    let (low, high) = vector.split();
    let (low, high) = (low + high).split();
    let [a, b, c, d]: [f32; 4] = (low + high).into();
    f64::from((a + b) + (c + d))
}

#[simd]
fn mean<S: Simd>(_simd: S, planes: &Planes, indices: &[usize]) -> Vec<f32> {
    let mut sums = vec![0.0; planes.stride];
    for &index in indices {
        sums.iter_mut().zip(planes.get(index)).for_each(|(sum, value)| *sum += value);
    }
    sums.iter_mut().for_each(|sum| *sum /= indices.len() as f32);
    sums
}

#[simd]
fn products<S: Simd>(simd: S, planes: &Planes, groups: &mut [Group]) {
    let length = planes.stride / LANES;
    // All the groups take their turn at a chunk while it is in the cache.
    for start in (0..length).step_by(CHUNK) {
        let count = CHUNK.min(length - start);
        for group in &mut *groups {
            add_chunk(simd, planes, group, start, count);
        }
    }
}

/// Adds to a group's products those of the `count` vectors from `start`.
#[inline(always)]
fn add_chunk<S: Simd>(simd: S, planes: &Planes, group: &mut Group, start: usize, count: usize) {
    // Slices of one known length spare the inner loop its bounds checks.
    let [p, q, r, s] = group.members.map(|plane| plane.as_chunks::<LANES>().0);
    let members = [&p[start..][..count], &q[start..][..count], &r[start..][..count], &s[start..][..count]];
    // The sums of two planes would not fit in narrower registers.
    let together = if S::f32s::LEN < LANES { 1 } else { 2 };
    for (pair, totals) in group.indices.chunks(together).zip(group.products.chunks_mut(together)) {
        let chunk = |index: usize| &planes.vectors(index)[start..][..count];
        let pair = [chunk(pair[0]), chunk(pair[pair.len() - 1])];
        let mut sums = [[f32x16::splat(simd, 0.0); GROUP]; 2];
        for at in 0..count {
            for (sums, plane) in sums.iter_mut().zip(pair).take(together) {
                let values = f32x16::from_slice(simd, &plane[at]);
                for (sum, member) in sums.iter_mut().zip(members) {
                    *sum += values * f32x16::from_slice(simd, &member[at]);
                }
            }
        }
        for (total, &sum) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *total += sum_lanes(sum);
        }
    }
}

#[simd]
fn squared_mixtures<S: Simd>(
    simd: S,
    planes: &Planes,
    indices: &[usize],
    factors: &[[f32; GROUP]],
) -> Vec<f32> {
    let mut map = vec![0.0; planes.stride];
    let planes: Vec<_> = indices.iter().map(|&index| planes.vectors(index)).collect();
    for (at, out) in map.chunks_exact_mut(LANES).enumerate() {
        let mut squares = f32x16::splat(simd, 0.0);
        for factors in factors.chunks_exact(planes.len()) {
            let mut sums = [f32x16::splat(simd, 0.0); GROUP];
            for (plane, factors) in planes.iter().zip(factors) {
                let values = f32x16::from_slice(simd, &plane[at]);
                for (sum, &factor) in sums.iter_mut().zip(factors) {
                    *sum += values * factor;
                }
            }
            for sum in sums {
                squares += sum * sum;
            }
        }
        squares.store_slice(out);
    }
    map
}
