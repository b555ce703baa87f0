//! The pixels that exceed the background, in the most recent readings: as bit masks, and as bytes.

use super::FOREGROUND_CONTRAST;
use super::background::Background;
use super::excess::SparseImage;
use super::sample::{Sample, WORD, row_slice};
use fearless_simd::{dispatch, prelude::*, u8x64};
use fearless_simd_macros::simd;
use meltwatch_core::simd_level;
use ndarray::ArrayView2;

/// The contrast that the byte 0 stands for. Less is taken as noise.
pub(crate) const PEDESTAL_CONTRAST: f32 = 0.15;
/// A wide row is skipped if no pixel exceeds its lowest background by this contrast.
const GATE_CONTRAST: f32 = 0.25;
/// The number of masks that are kept.
const MASK_COUNT: usize = 4;
/// In a row of at least this many pixels, a test of the maximum first is faster than reading the background.
const MIN_GATED_WIDTH: usize = 256;

/// One bit for each pixel.
#[derive(Clone, Debug)]
struct Mask {
    words: Vec<u64>,
    /// The rows that have a bit set, in ascending order. All other rows are 0.
    rows: Vec<u32>,
}

/// Foreground that is at least 3 x 3 pixels thick and was background shortly before: a laser, and not
/// spatter, text, a telemetry row or a hot-spot.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct MovingLight {
    pub area: f32,
    /// The approximate centroid, (x, y).
    pub centre: (f32, f32),
}

#[derive(Debug)]
pub(crate) struct Foreground {
    /// The newest first.
    masks: [Mask; MASK_COUNT],
    /// A ring buffer.
    images: Vec<SparseImage>,
    newest_image: usize,
    /// The scale of the images.
    pub bytes_per_contrast: f32,
    words_per_row: usize,
    /// The number of pixels and runs in the newest mask.
    pub area: u32,
    pub run_count: u32,
}

impl Foreground {
    pub fn new((height, width): (usize, usize), history_length: usize) -> Self {
        let words_per_row = width.div_ceil(WORD);
        let masks = std::array::from_fn(|_| Mask {
            words: vec![0; height * words_per_row],
            rows: Vec::with_capacity(height),
        });
        let images = (0..history_length).map(|_| SparseImage::new((height, width))).collect();
        Self { masks, images, newest_image: 0, bytes_per_contrast: 1.0, words_per_row, area: 0, run_count: 0 }
    }

    pub fn clear(&mut self) {
        (0..MASK_COUNT).for_each(|_| self.advance_masks());
        self.images.iter_mut().for_each(SparseImage::clear);
    }

    /// The excess over the background and the pedestal, `age` readings ago.
    #[inline(always)]
    pub fn excess(&self, age: usize) -> &SparseImage {
        let index = self.newest_image + age;
        &self.images[if index < self.images.len() { index } else { index - self.images.len() }]
    }

    /// Adds the mask of the pixels that exceed `background` by more than `margin`.
    pub fn push<P: Sample>(&mut self, frame: &ArrayView2<P>, background: &Background, margin: f32) {
        self.advance_masks();
        self.newest_image = self.newest_image.checked_sub(1).unwrap_or(self.images.len() - 1);
        dispatch!(simd_level(), simd => threshold_frame(simd, self, frame, background, margin));
    }

    /// Replaces the oldest mask with an empty one.
    fn advance_masks(&mut self) {
        self.masks.rotate_right(1);
        let Mask { words, rows } = &mut self.masks[0];
        if let Some((&first, &last)) = rows.first().zip(rows.last()) {
            words[first as usize * self.words_per_row..(last as usize + 1) * self.words_per_row].fill(0);
        }
        rows.clear();
    }

    /// Whether a pixel was foreground `age` readings ago.
    #[inline]
    pub fn contains(&self, age: usize, (row, column): (usize, usize)) -> bool {
        self.masks[age].words[row * self.words_per_row + column / WORD] >> (column % WORD) & 1 == 1
    }

    /// Whether the newest mask has foreground, and equals the one before it.
    pub fn is_repeated(&self) -> bool {
        self.area > 0 && self.masks[0].words == self.masks[1].words
    }

    /// The rows of the newest mask that have foreground, with their words.
    pub fn rows(&self) -> impl Iterator<Item = (usize, &[u64])> {
        let Mask { words, rows } = &self.masks[0];
        rows.iter()
            .map(|&row| (row as usize, &words[row as usize * self.words_per_row..][..self.words_per_row]))
    }

    /// Sets `rows` and `words` to the pixels that are foreground in each of the last `count` readings, 2 or 3.
    pub fn intersect(&self, count: usize, rows: &mut Vec<u32>, words: &mut Vec<u64>) {
        let (newest, stride) = (&self.masks[0], self.words_per_row);
        let (second, third) = (&self.masks[1].words[..], &self.masks[count - 1].words[..]);
        rows.clone_from(&newest.rows);
        words.resize(rows.len() * stride, 0);
        let mut row_count = 0;
        for &row in &newest.rows {
            let (range, mut union) = (row as usize * stride..(row as usize + 1) * stride, 0);
            let sources = newest.words[range.clone()].iter().zip(&second[range.clone()]).zip(&third[range]);
            for (word, ((first, second), third)) in
                words[row_count * stride..][..stride].iter_mut().zip(sources)
            {
                *word = first & second & third;
                union |= *word;
            }
            rows[row_count] = row;
            row_count += usize::from(union != 0);
        }
        rows.truncate(row_count);
        words.truncate(row_count * stride);
    }

    /// Measures the light that has moved since the reading of this `age`, and calls `visit` with the
    /// (row, column) of some of its pixels, which are not on the frame's border.
    pub(super) fn measure_moving_light(
        &self,
        age: usize,
        mut visit: impl FnMut(usize, usize),
    ) -> MovingLight {
        let (Mask { words, rows }, old_words) = (&self.masks[0], &self.masks[age].words);
        let (mut area, mut sum_x, mut sum_y) = (0, 0, 0);
        for triple in rows.windows(3).filter(|triple| triple[2] == triple[0] + 2) {
            let (row, stride) = (triple[1] as usize, self.words_per_row);
            for word in 0..stride {
                let index = row * stride + word;
                let tall = words[index - stride] & words[index] & words[index + stride];
                let moving = tall & tall << 1 & tall >> 1 & !old_words[index];
                if moving != 0 {
                    let (first, count) = (moving.trailing_zeros(), moving.count_ones() as usize);
                    visit(row, word * WORD + (first + (moving >> first).trailing_ones() / 2) as usize);
                    area += count;
                    sum_x += count * (word * WORD + (first + moving.ilog2()) as usize / 2);
                    sum_y += count * row;
                }
            }
        }
        let divisor = area.max(1) as f32;
        MovingLight { area: area as f32, centre: (sum_x as f32 / divisor, sum_y as f32 / divisor) }
    }
}

#[simd]
fn threshold_frame<S: Simd, P: Sample>(
    simd: S,
    foreground: &mut Foreground,
    frame: &ArrayView2<P>,
    background: &Background,
    margin: f32,
) {
    if frame.ncols() < MIN_GATED_WIDTH {
        threshold_rows::<S, P, false>(simd, foreground, frame, background, margin);
    } else {
        threshold_rows::<S, P, true>(simd, foreground, frame, background, margin);
    }
}

/// If `IS_SPARSE`, unlit rows and blocks are skipped. In a small frame, those branches cost more than they save.
#[inline(always)]
fn threshold_rows<S: Simd, P: Sample, const IS_SPARSE: bool>(
    simd: S,
    foreground: &mut Foreground,
    frame: &ArrayView2<P>,
    background: &Background,
    margin: f32,
) {
    let (height, width) = frame.dim();
    let (stride, span) = (foreground.words_per_row, margin / FOREGROUND_CONTRAST);
    let (pedestal, scale) = (P::from_f32(PEDESTAL_CONTRAST * span), P::byte_scale(span));
    let threshold = u8x64::splat(simd, ((margin - pedestal.into()) * scale) as u8);
    foreground.bytes_per_contrast = (span * scale).max(1.0);
    let (image, Mask { words, rows }) =
        (&mut foreground.images[foreground.newest_image], &mut foreground.masks[0]);
    rows.extend(0..height as u32);
    if IS_SPARSE {
        image.clear();
        // With no branch on the pixels, the loads of many rows are in flight at once.
        let (gate, mut row_count) = (P::from_f32(GATE_CONTRAST * span), 0);
        for row in 0..height {
            rows[row_count] = row as u32;
            let level = background.row_minimum::<P>(row).add_saturating(gate);
            row_count += usize::from(P::any_exceeds(simd, row_slice(frame, row), level));
        }
        rows.truncate(row_count);
    } else {
        image.begin_overwrite();
    }
    // The last block of a row is read from further left, so that it stays inside the row.
    let last_column = width.saturating_sub(WORD);
    let (mut area, mut run_count, mut row_count) = (0u32, 0u32, 0);
    for candidate in 0..rows.len() {
        let row = rows[candidate] as usize;
        let (pixels, levels) = (row_slice(frame, row), background.row::<P>(row));
        let (row_offset, mut union, mut carry) = (image.offset((row, 0)), 0, 0);
        let (last_word, full_words) =
            words[row * stride..][..stride].split_last_mut().expect("a row has a word");
        // A macro, since a closure is not compiled with the caller's vector instructions.
        macro_rules! threshold_block {
            ($word:expr, $column:expr, $shift:expr, $pixels:expr, $levels:expr) => {
                let block = P::excess_block(simd, $pixels, $levels, pedestal, scale);
                let values = u8x64::load_array_ref(simd, &block);
                let (is_lit, mut bits) = (!values.simd_eq(0).all_true(), 0);
                if is_lit || !IS_SPARSE {
                    image.write_block(row_offset + $column, &block, is_lit);
                    bits = values.simd_gt(threshold).to_bitmask() >> ($shift);
                    *$word = bits;
                    area = area.wrapping_add(bits.count_ones());
                    run_count = run_count.wrapping_add((bits & !(bits << 1 | carry)).count_ones());
                }
                union |= bits;
            };
        }
        let blocks = pixels.as_chunks().0.iter().zip(levels.as_chunks().0);
        for (index, (word, (pixels, levels))) in full_words.iter_mut().zip(blocks).enumerate() {
            threshold_block!(word, index * WORD, 0, pixels, levels);
            carry = *word >> (WORD - 1);
        }
        let padded;
        let (pixels, levels) = match pixels.last_chunk().zip(levels.last_chunk()) {
            Some(blocks) => blocks,
            None => {
                padded = [pixels, levels].map(pad_block);
                (&padded[0], &padded[1])
            }
        };
        threshold_block!(last_word, last_column, (stride - 1) * WORD - last_column, pixels, levels);
        rows[row_count] = row as u32;
        row_count += usize::from(union != 0);
    }
    rows.truncate(row_count);
    (foreground.area, foreground.run_count) = (area, run_count);
}

#[cold]
fn pad_block<P: Sample>(pixels: &[P]) -> [P; WORD] {
    let mut block = [P::default(); WORD];
    block[..pixels.len()].copy_from_slice(pixels);
    block
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::{Array2, s};
    use rand::{Rng, SeedableRng};

    fn assert_matches_reference<P: Sample>(width: usize) {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(width as u64);
        let mut image = || {
            Array2::from_shape_simple_fn((5, width), || P::from_f32(f32::from(8 * rng.gen_range(0..32u8))))
        };
        let (scene, frame) = (image(), image());
        let (mut background, mut foreground) = (Background::new((5, width)), Foreground::new((5, width), 2));
        background.reset(&scene.view());
        foreground.push(&frame.view(), &background, 60.0);
        let mut expected_area = 0;
        for (index, &value) in frame.indexed_iter() {
            let expected = value.into() - scene[index].into() > 60.0;
            assert_eq!(foreground.contains(0, index), expected, "{index:?} of width {width}");
            expected_area += u32::from(expected);
        }
        assert_eq!(foreground.area, expected_area);
    }

    #[test]
    fn threshold_matches_scalar_reference_at_any_width_and_depth() {
        for width in [4, 63, 64, 65, 121, 300] {
            assert_matches_reference::<u8>(width);
            assert_matches_reference::<u16>(width);
            assert_matches_reference::<f32>(width);
        }
    }

    #[test]
    fn moving_light_excludes_thin_and_stationary_foreground() {
        let (mut background, mut foreground) = (Background::new((20, 40)), Foreground::new((20, 40), 2));
        let mut frame = Array2::<u8>::zeros((20, 40));
        background.reset(&frame.view());
        frame.slice_mut(s![1..6, 1..6]).fill(200);
        foreground.push(&frame.view(), &background, 100.0);
        frame.slice_mut(s![18.., ..]).fill(200);
        frame.slice_mut(s![8..13, 20..25]).fill(200);
        foreground.push(&frame.view(), &background, 100.0);
        let light = foreground.measure_moving_light(1, |_, _| ());
        assert_eq!((light.area, light.centre), (9.0, (22.0, 10.0)));
    }
}
