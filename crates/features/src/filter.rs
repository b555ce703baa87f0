use meltwatch_core::Result;
use ndarray::{ArrayView2, ArrayViewMut2};

/// A custom local filter, which [`Feature::filter`](crate::Feature::filter) puts in a bank.
///
/// It is called tile by tile, from several threads. Beyond the image, pixels are mirrored.
pub trait Filter: Send + Sync {
    /// The name in importances and error messages.
    fn name(&self) -> String;

    /// The radius of its window: 1 for a 3 x 3 filter.
    fn margin(&self) -> usize;

    /// Fills `out` with finite values. `window` is `out`'s area with [`margin`](Self::margin) more pixels
    /// on every side, so `out[[r, c]]` lies over `window[[r + margin, c + margin]]`.
    fn apply(&self, window: ArrayView2<f32>, out: ArrayViewMut2<f32>) -> Result<()>;
}
