/// Selects which pixels belong to regions. A [`Threshold`] is one, and so is a closure of (row, column, value).
pub trait Foreground: Send + Sync {
    /// Whether this pixel is foreground.
    fn contains(&self, row: usize, column: usize, value: f32) -> bool;

    /// The threshold that gives the same answers, if there is one. It is applied with vector instructions.
    fn as_threshold(&self) -> Option<Threshold> {
        None
    }
}

impl<F: Fn(usize, usize, f32) -> bool + Send + Sync> Foreground for F {
    fn contains(&self, row: usize, column: usize, value: f32) -> bool {
        self(row, column, value)
    }
}

/// A range of grey values that counts as foreground. NaN is never in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    pub(crate) lowest: f32,
    pub(crate) highest: f32,
}

impl Threshold {
    /// Values from `lowest` to `highest`, both included.
    pub const fn between(lowest: f32, highest: f32) -> Self {
        Self { lowest, highest }
    }

    /// Values over `level`. `above(0.0)` selects the marked pixels of a mask.
    pub const fn above(level: f32) -> Self {
        Self::at_least(level.next_up())
    }

    /// Values of `level` or more.
    pub const fn at_least(level: f32) -> Self {
        Self::between(level, f32::INFINITY)
    }

    /// Values of `level` or less.
    pub const fn at_most(level: f32) -> Self {
        Self::between(f32::NEG_INFINITY, level)
    }
}

impl Foreground for Threshold {
    fn contains(&self, _row: usize, _column: usize, value: f32) -> bool {
        self.lowest <= value && value <= self.highest
    }

    fn as_threshold(&self) -> Option<Threshold> {
        Some(*self)
    }
}
