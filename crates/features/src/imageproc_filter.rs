use crate::Filter;
use imageproc::definitions::Image;
use imageproc::image::{GrayImage, Luma};
use meltwatch_core::{Error, Result};
use ndarray::{ArrayView2, ArrayViewMut2, Zip};
use std::ops::Range;

type Apply = dyn Fn(&Image<Luma<f32>>) -> Image<Luma<f32>> + Send + Sync;

/// One of imageproc's filters as a [`Filter`]. Its `margin` must cover all that it looks at, or the tiles'
/// seams will show. That rules out imageproc's Canny: use [`Feature::canny`](crate::Feature::canny).
///
/// ```
/// use meltwatch_features::imageproc::filter::median_filter;
/// use meltwatch_features::{Bank, Feature, ImageprocFilter, Normalisation};
///
/// let median = ImageprocFilter::from_u8_filter("median 2", 2, 0.0..255.0, |image| median_filter(image, 2, 2));
/// let bank = Bank::new(Normalisation::None, [Feature::pixel().filter(median)])?;
/// let features = bank.apply(ndarray::array![[7u8, 7, 90, 7, 7]].view())?;
/// assert_eq!(features, ndarray::array![[[7.0, 7.0, 7.0, 7.0, 7.0]]]);
/// # Ok::<(), meltwatch_core::Error>(())
/// ```
pub struct ImageprocFilter {
    name: String,
    margin: usize,
    apply: Box<Apply>,
}

impl ImageprocFilter {
    /// A filter of floats that looks `margin` pixels to each side.
    pub fn new(
        name: impl Into<String>,
        margin: usize,
        apply: impl Fn(&Image<Luma<f32>>) -> Image<Luma<f32>> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), margin, apply: Box::new(apply) }
    }

    /// A filter that takes only bytes. `range` becomes 0 to 255 on the way in, and back on the way out.
    pub fn from_u8_filter(
        name: impl Into<String>,
        margin: usize,
        range: Range<f32>,
        apply: impl Fn(&GrayImage) -> GrayImage + Send + Sync + 'static,
    ) -> Self {
        use imageproc::map::map_subpixels;
        let (low, step) = (range.start, (range.end - range.start) / 255.0);
        Self::new(name, margin, move |image| {
            let bytes = map_subpixels(image, |value| ((value - low) / step).round() as u8);
            map_subpixels(&apply(&bytes), |byte| low + step * f32::from(byte))
        })
    }
}

impl Filter for ImageprocFilter {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn margin(&self) -> usize {
        self.margin
    }

    fn apply(&self, window: ArrayView2<f32>, out: ArrayViewMut2<f32>) -> Result<()> {
        let (width, height) = (window.ncols() as u32, window.nrows() as u32);
        let filtered =
            (self.apply)(&Image::from_fn(width, height, |x, y| Luma([window[[y as usize, x as usize]]])));
        if filtered.dimensions() != (width, height) {
            return Err(Error::shape_mismatch(format!(
                "the filter `{}` changed the size of its image",
                self.name
            )));
        }
        Zip::indexed(out).for_each(|(row, column), out| {
            *out = filtered[((column + self.margin) as u32, (row + self.margin) as u32)].0[0];
        });
        Ok(())
    }
}
