//! The recent readings, as each pixel's excess over the background in one byte.
//!
//! Most of a frame is unlit and has the value 0, so only the blocks that hold light are written.

use super::sample::WORD;

/// The rows of zeros above and below an image, which let a filter read its neighbourhood without bounds tests.
const GUARD_ROWS: usize = 5;

pub(crate) type Block = [u8; WORD];

/// An image of bytes that is cleared in time proportional to its content.
#[derive(Debug)]
pub(crate) struct SparseImage {
    bytes: Vec<u8>,
    stride: usize,
    /// The offsets of the blocks that hold light, in ascending order. Blocks may overlap.
    offsets: Vec<u32>,
    block_count: usize,
}

impl SparseImage {
    pub fn new((height, width): (usize, usize)) -> Self {
        let stride = width.max(WORD);
        let offsets = vec![0; height * width.div_ceil(WORD)];
        Self { bytes: vec![0; (height + 2 * GUARD_ROWS) * stride], stride, offsets, block_count: 0 }
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn offset(&self, (row, column): (usize, usize)) -> usize {
        (row + GUARD_ROWS) * self.stride + column
    }

    #[inline(always)]
    pub fn position(&self, offset: usize) -> (usize, usize) {
        (offset / self.stride - GUARD_ROWS, offset % self.stride)
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline(always)]
    pub fn block_offsets(&self) -> impl Iterator<Item = usize> {
        self.offsets[..self.block_count].iter().map(|&offset| offset as usize)
    }

    #[inline(always)]
    pub fn block(&self, offset: usize) -> &Block {
        self.bytes[offset..].first_chunk().expect("a block lies inside the image and its guard rows")
    }

    /// Writes a block, which is all 0 unless `is_lit`.
    #[inline(always)]
    pub fn write_block(&mut self, offset: usize, block: &Block, is_lit: bool) {
        self.bytes[offset..offset + WORD].copy_from_slice(block);
        self.offsets[self.block_count] = offset as u32;
        self.block_count += usize::from(is_lit);
    }

    /// Prepares for every block to be written.
    #[inline(always)]
    pub fn begin_overwrite(&mut self) {
        self.block_count = 0;
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        for &offset in &self.offsets[..std::mem::take(&mut self.block_count)] {
            self.bytes[offset as usize..][..WORD].fill(0);
        }
    }
}
