//! The kernels that differ between pixel types.

use super::excess::Block;
use bytemuck::Pod;
use fearless_simd::{f32x16, prelude::*, u8x64, u16x32};
use meltwatch_core::Pixel;
use ndarray::ArrayView2;

/// The pixels in one word of a bit mask.
pub(crate) const WORD: usize = 64;

pub(crate) trait Sample: Pixel + Pod {
    /// The factor that converts an excess to a byte, given the excess that should become about 200.
    fn byte_scale(span: f32) -> f32;
    /// `(pixel - background - pedestal) * scale`, clamped to a byte.
    fn excess_block<S: Simd>(
        simd: S,
        pixels: &[Self; WORD],
        background: &[Self; WORD],
        pedestal: Self,
        scale: f32,
    ) -> Block;
    /// Whether any of at least [`WORD`] pixels exceeds `level`.
    fn any_exceeds<S: Simd>(simd: S, pixels: &[Self], level: Self) -> bool;
    fn sum(pixels: &[Self; 16]) -> f32;
    fn add_saturating(self, other: Self) -> Self;
    fn sub_saturating(self, other: Self) -> Self;
}

macro_rules! any_exceeds {
    ($vector:ident, $lanes:literal) => {
        #[inline(always)]
        fn any_exceeds<S: Simd>(simd: S, pixels: &[Self], level: Self) -> bool {
            let mut maxima = $vector::from_slice(simd, &pixels[pixels.len() - $lanes..]);
            for chunk in pixels.as_chunks::<$lanes>().0 {
                maxima = maxima.max($vector::load_array_ref(simd, chunk));
            }
            maxima.simd_gt(level).any_true()
        }
    };
}

macro_rules! integer_arithmetic {
    () => {
        #[inline(always)]
        fn add_saturating(self, other: Self) -> Self {
            self.saturating_add(other)
        }

        #[inline(always)]
        fn sub_saturating(self, other: Self) -> Self {
            self.saturating_sub(other)
        }
    };
}

/// Sums 8 bytes within one integer.
#[inline(always)]
pub(crate) fn sum_bytes(bytes: &[u8; 8]) -> u16 {
    const LOW_BYTES: u64 = 0x00FF_00FF_00FF_00FF;
    let word = u64::from_le_bytes(*bytes);
    let pairs = (word & LOW_BYTES).wrapping_add(word >> 8 & LOW_BYTES);
    let quads = pairs.wrapping_add(pairs >> 16);
    quads.wrapping_add(quads >> 32) as u16
}

/// Builds a block in a plain loop, which the compiler vectorises.
#[inline(always)]
pub(crate) fn block_from_fn(value: impl Fn(usize) -> u8) -> Block {
    let mut block = [0; WORD];
    for (lane, byte) in block.iter_mut().enumerate() {
        *byte = value(lane);
    }
    block
}

impl Sample for u8 {
    any_exceeds!(u8x64, 64);
    integer_arithmetic!();

    #[inline(always)]
    fn sum(pixels: &[Self; 16]) -> f32 {
        let [low, high]: [[u8; 8]; 2] = bytemuck::cast(*pixels);
        f32::from(sum_bytes(&low).wrapping_add(sum_bytes(&high)))
    }

    fn byte_scale(_span: f32) -> f32 {
        1.0
    }

    #[inline(always)]
    fn excess_block<S: Simd>(
        simd: S,
        pixels: &[Self; WORD],
        background: &[Self; WORD],
        pedestal: Self,
        _scale: f32,
    ) -> Block {
        let excess =
            u8x64::load_array_ref(simd, pixels).saturating_sub(u8x64::load_array_ref(simd, background));
        excess.saturating_sub(pedestal).to_array()
    }
}

impl Sample for u16 {
    any_exceeds!(u16x32, 32);
    integer_arithmetic!();

    #[inline(always)]
    fn sum(pixels: &[Self; 16]) -> f32 {
        const LOW_HALVES: u64 = 0x0000_FFFF_0000_FFFF;
        let add_pairs =
            |sums: u64, word: u64| sums.wrapping_add(word & LOW_HALVES).wrapping_add(word >> 16 & LOW_HALVES);
        let sums = bytemuck::cast::<_, [u64; 4]>(*pixels).into_iter().fold(0, add_pairs);
        sums.wrapping_add(sums >> 32) as i32 as f32
    }

    fn byte_scale(span: f32) -> f32 {
        (200.0 / span).min(0.999)
    }

    #[inline(always)]
    fn excess_block<S: Simd>(
        _simd: S,
        pixels: &[Self; WORD],
        background: &[Self; WORD],
        pedestal: Self,
        scale: f32,
    ) -> Block {
        // Copies cannot alias the result, so the loop has no scalar fallback.
        let (pixels, background) = (*pixels, *background);
        let factor = u32::from((scale * 65_536.0) as u16);
        block_from_fn(
            #[inline(always)]
            |lane| {
                let excess = pixels[lane].saturating_sub(background[lane]).saturating_sub(pedestal);
                ((u32::from(excess).wrapping_mul(factor) >> 16) as u16).min(255) as u8
            },
        )
    }
}

impl Sample for f32 {
    any_exceeds!(f32x16, 16);

    fn byte_scale(span: f32) -> f32 {
        200.0 / span.max(1e-30)
    }

    #[inline(always)]
    fn excess_block<S: Simd>(
        _simd: S,
        pixels: &[Self; WORD],
        background: &[Self; WORD],
        pedestal: Self,
        scale: f32,
    ) -> Block {
        // Adding 2^23 leaves the rounded value in the low bits, which vectorises where `as u8` does not.
        block_from_fn(
            #[inline(always)]
            |lane| {
                (((pixels[lane] - background[lane] - pedestal) * scale).clamp(0.0, 255.0) + 8_388_608.0)
                    .to_bits() as u8
            },
        )
    }

    #[inline(always)]
    fn sum(pixels: &[Self; 16]) -> f32 {
        pixels.as_chunks::<4>().0.iter().map(|[a, b, c, d]| (a + b) + (c + d)).sum()
    }

    #[inline(always)]
    fn add_saturating(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn sub_saturating(self, other: Self) -> Self {
        self - other
    }
}

/// One row of a frame whose columns are adjacent in memory, as the detector ensures.
#[inline(always)]
pub(crate) fn row_slice<'a, P: Copy>(frame: &ArrayView2<'a, P>, row: usize) -> &'a [P] {
    frame.index_axis_move(ndarray::Axis(0), row).to_slice().expect("the column stride is 1")
}

/// Memory for an image of any pixel type, allocated before the type is known.
#[derive(Debug)]
pub(crate) struct PixelBuffer(Vec<f32>);

impl PixelBuffer {
    pub fn new(pixel_count: usize) -> Self {
        Self(vec![0.0; pixel_count])
    }

    #[inline(always)]
    pub fn as_slice<P: Sample>(&self) -> &[P] {
        &bytemuck::cast_slice(&self.0)[..self.0.len()]
    }

    #[inline(always)]
    pub fn as_mut_slice<P: Sample>(&mut self) -> &mut [P] {
        let pixel_count = self.0.len();
        &mut bytemuck::cast_slice_mut(&mut self.0)[..pixel_count]
    }
}
