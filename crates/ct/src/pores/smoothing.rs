//! A scan that is denoised as it is read.

use super::field::FieldOfView;
use super::slices::read_slice;
use meltwatch_core::{Frames, FramesInfo, Image, Result, filter};
use ndarray::{Array2, Zip, s};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

/// A slice that is blurred in its plane; `None` if it is blank.
type BlurredSlice = Option<Arc<Array2<f32>>>;

/// A scan blurred by (1, 2, 1) / 4 along each axis, which reduces white noise to under a quarter.
pub(super) struct SmoothedScan<'a> {
    scan: &'a dyn Frames,
    field: &'a FieldOfView,
    /// The most recent slices. Each is needed three times.
    cache: Mutex<VecDeque<(usize, BlurredSlice)>>,
}

impl<'a> SmoothedScan<'a> {
    pub fn new(scan: &'a dyn Frames, field: &'a FieldOfView) -> Self {
        Self { scan, field, cache: Mutex::default() }
    }

    fn read_blurred(&self, index: usize) -> Result<BlurredSlice> {
        let lock_cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, slice)) = lock_cache().iter().find(|(cached, _)| *cached == index) {
            return Ok(slice.clone());
        }
        let mut image = Image::default();
        read_slice(self.scan, index, &mut image)?;
        let slice = (!self.field.is_blank(&image)).then(|| {
            let mut slice = image.to_f32().into_owned();
            replicate_border(&mut slice, self.field);
            Arc::new(filter::convolve_separable(slice.view(), &[0.5, 0.25]))
        });
        let mut cache = lock_cache();
        cache.push_front((index, slice.clone()));
        cache.truncate(rayon::current_num_threads() + 3);
        Ok(slice)
    }
}

impl Frames for SmoothedScan<'_> {
    fn info(&self) -> FramesInfo {
        self.scan.info()
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        let below = self.read_blurred(index.saturating_sub(1))?;
        let Some(centre) = self.read_blurred(index)? else { return self.scan.read_into(index, image) };
        let above = self.read_blurred((index + 1).min(self.info().len - 1))?;
        let [below, above] = [below, above].map(|slice| slice.unwrap_or_else(|| centre.clone()));
        Zip::from(image.ensure_shape::<f32>(centre.dim()))
            .and(&*below)
            .and(&*centre)
            .and(&*above)
            .for_each(|output, below, centre, above| *output = 0.25 * (below + above) + 0.5 * centre);
        Ok(())
    }
}

/// Extends the edge of the field outwards, so that the padding does not bleed into it.
fn replicate_border(slice: &mut Array2<f32>, field: &FieldOfView) {
    let is_in_view = |y: usize| field.rows.get(y).is_some_and(|span| !span.is_empty());
    for (mut row, span) in slice.rows_mut().into_iter().zip(&field.rows).filter(|(_, span)| !span.is_empty())
    {
        let (first, last) = (row[span.start], row[span.end - 1]);
        row.slice_mut(s![..span.start]).fill(first);
        row.slice_mut(s![span.end..]).fill(last);
    }
    for y in (0..slice.nrows()).filter(|&y| !is_in_view(y)) {
        if let Some(source) = [y.wrapping_sub(1), y + 1].into_iter().find(|&other| is_in_view(other)) {
            let (mut target, source) = slice.multi_slice_mut((s![y, ..], s![source, ..]));
            target.assign(&source);
        }
    }
}
