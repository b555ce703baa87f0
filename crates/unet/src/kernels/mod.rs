//! The vector loops. They fuse multiplications and additions where the processor can, so results differ in
//! their last bits between processors with and without that instruction.

pub(crate) mod convolution;
pub(crate) mod resampling;

use crate::tensor::GROUP;
use ndarray::Array2;

/// The output pixels that a kernel must compute; `None` for all. Other pixels get unspecified values.
pub(crate) type Mask<'a> = Option<&'a Array2<bool>>;

/// The first column of each group of pixels in `row` that `mask` intersects.
#[inline(always)]
fn active_groups(mask: Mask, row: usize, columns: usize) -> impl Iterator<Item = usize> {
    let groups = mask.and_then(|mask| mask.row(row).to_slice()).map(|row| row.as_chunks::<GROUP>().0);
    (0..columns / GROUP)
        .filter(move |&group| groups.is_none_or(|groups| groups[group] != [false; GROUP]))
        .map(|group| group * GROUP)
}
