use std::ops::Range;

/// A rectangle of an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Its rows.
    pub rows: Range<usize>,
    /// Its columns.
    pub columns: Range<usize>,
}

impl Tile {
    /// The side at which a bank's working set stays in the processor's cache.
    pub const SIDE: usize = 128;

    /// Tiles of [`SIDE`](Self::SIDE) that cover an image of (rows, columns).
    pub fn cover(dim: (usize, usize)) -> Vec<Self> {
        Self { rows: 0..dim.0, columns: 0..dim.1 }.split(Self::SIDE)
    }

    /// Cuts it, row by row, into squares of `side` (at least 1) and what is left at the far edges.
    pub fn split(&self, side: usize) -> Vec<Self> {
        let side = side.max(1);
        let cuts = |range: &Range<usize>| {
            let end = range.end;
            range.clone().step_by(side).map(move |start| start..end.min(start.saturating_add(side)))
        };
        cuts(&self.rows)
            .flat_map(|rows| cuts(&self.columns).map(move |columns| Self { rows: rows.clone(), columns }))
            .collect()
    }

    /// The tile with `margin` more pixels on each side, within an image of (rows, columns).
    #[must_use]
    pub fn expanded(&self, margin: usize, dim: (usize, usize)) -> Self {
        let grow = |range: &Range<usize>, end: usize| {
            range.start.saturating_sub(margin)..end.min(range.end + margin)
        };
        Self { rows: grow(&self.rows, dim.0), columns: grow(&self.columns, dim.1) }
    }

    /// (rows, columns).
    pub fn dim(&self) -> (usize, usize) {
        (self.rows.len(), self.columns.len())
    }
}
