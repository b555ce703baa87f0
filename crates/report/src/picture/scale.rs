//! Shrinking and enlarging by integer factors.

use super::Picture;
use meltwatch_core::filter::reduce_blocks;
use ndarray::Array2;

impl Picture {
    /// Shrinks the picture until no side exceeds `max_side`. Shades are averaged, but no mark is
    /// lost: one anomalous pixel in a million still shows.
    #[must_use]
    pub fn shrink(self, max_side: usize) -> Self {
        match self.longest_side().div_ceil(max_side.max(1)) {
            0 | 1 => self,
            factor => self.downsample(factor),
        }
    }

    /// Repeats each pixel `factor` times both ways, up to a side of 8,192.
    #[must_use]
    pub fn enlarge(self, factor: usize) -> Self {
        let factor = factor.min(8192 / self.longest_side().max(1)).max(1);
        if factor == 1 {
            return self;
        }
        let dim = (self.dim().0 * factor, self.dim().1 * factor);
        let repeat =
            |small: &Array2<u8>| Array2::from_shape_fn(dim, |(y, x)| small[(y / factor, x / factor)]);
        Self {
            shades: repeat(&self.shades),
            marks: repeat(&self.marks),
            scale: self.scale * factor as f64,
            ..self
        }
    }

    /// Shrinks or enlarges the picture to come close to `side` without exceeding it.
    #[must_use]
    pub fn fit(self, side: usize) -> Self {
        let factor = side / self.longest_side().max(1);
        self.shrink(side).enlarge(factor)
    }

    pub(crate) fn longest_side(&self) -> usize {
        self.dim().0.max(self.dim().1)
    }

    pub(crate) fn downsample(&self, factor: usize) -> Self {
        let mean = |sums: &[u32], rows: usize| {
            let pixels = (sums.len() * rows) as u64;
            ((sums.iter().map(|&sum| u64::from(sum)).sum::<u64>() + pixels / 2) / pixels) as u8
        };
        let top = |marks: &[u8], _| marks.iter().copied().max().unwrap_or(0);
        Self {
            shades: reduce_blocks(
                self.shades.view(),
                (factor, factor),
                |sum: u32, shade| sum + u32::from(shade),
                mean,
            ),
            marks: if self.inks.is_empty() {
                Array2::zeros((self.dim().0.div_ceil(factor), self.dim().1.div_ceil(factor)))
            } else {
                reduce_blocks(self.marks.view(), (factor, factor), u8::max, top)
            },
            inks: self.inks.clone(),
            heat: self.heat,
            scale: self.scale / factor as f64,
            keys: self.keys.clone(),
        }
    }
}
