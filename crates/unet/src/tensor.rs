//! Feature maps in the layout that the kernels read.

use fearless_simd::{f32x8, prelude::*};

/// The channels in one vector.
pub(crate) const LANES: usize = 8;
/// The adjacent pixels that a kernel computes together. Every width is a multiple of it.
pub(crate) const GROUP: usize = 8;

/// [`LANES`] consecutive channels of one pixel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(32))]
pub(crate) struct Lanes(pub [f32; LANES]);

impl Lanes {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x8<S> {
        f32x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vector: f32x8<S>) {
        vector.store_array(&mut self.0);
    }
}

/// A feature map, as (channel block, row, column, lane), with one pixel of zero padding around each plane.
/// The right padding of a row is the left padding of the next.
#[derive(Clone, Default)]
pub(crate) struct Tensor {
    values: Vec<Lanes>,
    pub channel_count: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Tensor {
    /// Changes the shape and keeps the allocation. The padding is zero; other values are unspecified.
    pub fn reshape(&mut self, channel_count: usize, (rows, columns): (usize, usize)) {
        if (channel_count, rows, columns) == (self.channel_count, self.rows, self.columns) {
            return;
        }
        (self.channel_count, self.rows, self.columns) = (channel_count, rows, columns);
        let (stride, length) = (self.stride(), self.block_count() * self.plane_length());
        if self.values.len() < length {
            self.values.reserve_exact(length - self.values.len());
            self.values.resize(length, Lanes::default());
        }
        for block in 0..self.block_count() {
            let plane = self.plane_mut(block);
            plane[..stride].fill(Lanes::default());
            plane[(rows + 1) * stride..].fill(Lanes::default());
            plane.iter_mut().step_by(stride).for_each(|padding| *padding = Lanes::default());
        }
    }

    pub fn dim(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    #[inline(always)]
    pub fn block_count(&self) -> usize {
        self.channel_count.div_ceil(LANES)
    }

    /// The number of lanes of `block` that hold a channel.
    #[inline(always)]
    pub fn lane_count(&self, block: usize) -> usize {
        (self.channel_count - block * LANES).min(LANES)
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.columns + 1
    }

    #[inline(always)]
    fn plane_length(&self) -> usize {
        (self.rows + 2) * self.stride() + 1
    }

    /// One channel block, including its padding.
    #[inline(always)]
    pub fn plane(&self, block: usize) -> &[Lanes] {
        &self.values[block * self.plane_length()..][..self.plane_length()]
    }

    #[inline(always)]
    pub fn plane_mut(&mut self, block: usize) -> &mut [Lanes] {
        let length = self.plane_length();
        &mut self.values[block * length..][..length]
    }

    #[inline(always)]
    pub fn row(&self, block: usize, row: usize) -> &[Lanes] {
        &self.plane(block)[(row + 1) * self.stride() + 1..][..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, block: usize, row: usize) -> &mut [Lanes] {
        let (start, columns) = ((row + 1) * self.stride() + 1, self.columns);
        &mut self.plane_mut(block)[start..][..columns]
    }

    #[inline(always)]
    fn offset(&self, channel: usize, row: usize, column: usize) -> usize {
        channel / LANES * self.plane_length() + (row + 1) * self.stride() + column + 1
    }

    /// The softmax over the channels of one pixel.
    #[inline]
    pub fn softmax(&self, row: usize, column: usize, probabilities: &mut [f32]) {
        let mut max_logit = f32::NEG_INFINITY;
        for (class, logit) in probabilities.iter_mut().enumerate() {
            *logit = self[(class, row, column)];
            max_logit = max_logit.max(*logit);
        }
        let mut sum = 0.0;
        for value in probabilities.iter_mut() {
            // The lower bound keeps probabilities and their gradients clear of slow subnormal numbers.
            *value = if *value == max_logit { 1.0 } else { (*value - max_logit).clamp(-25.0, 0.0).exp() };
            sum += *value;
        }
        probabilities.iter_mut().for_each(|value| *value /= sum);
    }
}

/// Indexed by (channel, row, column).
impl std::ops::Index<(usize, usize, usize)> for Tensor {
    type Output = f32;

    #[inline(always)]
    fn index(&self, (channel, row, column): (usize, usize, usize)) -> &f32 {
        &self.values[self.offset(channel, row, column)].0[channel % LANES]
    }
}

impl std::ops::IndexMut<(usize, usize, usize)> for Tensor {
    #[inline(always)]
    fn index_mut(&mut self, (channel, row, column): (usize, usize, usize)) -> &mut f32 {
        let offset = self.offset(channel, row, column);
        &mut self.values[offset].0[channel % LANES]
    }
}
