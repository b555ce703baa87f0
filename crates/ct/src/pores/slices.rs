//! Reads, samples and crops the slices of a scan.

use meltwatch_core::{Error, Frames, FramesInfo, Image, Pixel, Progress, Result, with_pixels};
use ndarray::{Array2, s};
use std::ops::Range;

const MAX_SAMPLE_COUNT: usize = 24;
const MAX_SAMPLE_PIXELS: usize = 32_000_000;

/// Reads a slice, and checks that it has the shape that the scan states.
pub(crate) fn read_slice(scan: &dyn Frames, index: usize, image: &mut Image) -> Result<()> {
    scan.read_into(index, image)?;
    let (actual, expected) = (image.dim(), scan.info().dim);
    if actual == expected {
        return Ok(());
    }
    Err(Error::shape_mismatch(format!("slice {index} has shape {actual:?}, expected {expected:?}")))
}

/// Evenly spaced slices, and their indices. Constant slices are omitted, unless all are constant.
pub(super) fn sample_slices(scan: &dyn Frames, progress: &Progress) -> Result<(Vec<usize>, Vec<Image>)> {
    let (len, (rows, columns)) = (scan.info().len, scan.info().dim);
    let count = (MAX_SAMPLE_PIXELS / (rows * columns)).clamp(5, MAX_SAMPLE_COUNT).min(len);
    let mut samples: Vec<_> =
        (0..count).map(|sample| ((2 * sample + 1) * len / (2 * count), Image::default())).collect();
    for (done_count, (index, slice)) in samples.iter_mut().enumerate() {
        progress.report("sampling slices", done_count, count)?;
        read_slice(scan, *index, slice)?;
    }
    if samples.iter().any(|(_, slice)| find_constant(slice).is_none()) {
        samples.retain(|(_, slice)| find_constant(slice).is_none());
    }
    Ok(samples.into_iter().unzip())
}

/// The value of a slice whose pixels are all equal.
pub(super) fn find_constant(slice: &Image) -> Option<f32> {
    fn find<P: Pixel>(pixels: &Array2<P>) -> Option<f32> {
        let first = *pixels.first()?;
        // The central row rejects almost every slice, whereas the first rows may be padding.
        let rows = std::iter::once(pixels.row(pixels.nrows() / 2)).chain(pixels.rows());
        rows.into_iter().all(|row| row.iter().all(|&value| value == first)).then_some(first.into())
    }
    with_pixels!(slice, |pixels| find(pixels))
}

/// A box of a scan, as ranges of columns, rows and slices.
pub(super) struct CroppedScan<'a> {
    pub scan: &'a dyn Frames,
    pub ranges: [Range<usize>; 3],
}

impl Frames for CroppedScan<'_> {
    fn info(&self) -> FramesInfo {
        let ([columns, rows, slices], mut info) = (&self.ranges, self.scan.info());
        (info.len, info.dim) = (slices.len(), (rows.len(), columns.len()));
        info
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        let [columns, rows, slices] = self.ranges.clone();
        read_slice(self.scan, slices.start + index, image)?;
        if image.dim() != (rows.len(), columns.len()) {
            *image = with_pixels!(&*image, |pixels| pixels.slice(s![rows, columns]).to_owned().into());
        }
        Ok(())
    }
}
