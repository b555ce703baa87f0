use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Neighbouring foreground pixels in one row. Runs sort in raster order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Run {
    /// The row.
    pub row: u32,
    /// The first column.
    pub start: u32,
    /// The column after the last.
    pub end: u32,
}

impl Run {
    /// The number of pixels.
    #[inline]
    pub fn length(self) -> usize {
        self.columns().len()
    }

    /// The columns, as indices.
    #[inline]
    pub fn columns(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The number of columns that both runs cover.
    #[inline]
    pub fn shared_columns(self, other: Self) -> usize {
        self.end.min(other.end).saturating_sub(self.start.max(other.start)) as usize
    }
}
