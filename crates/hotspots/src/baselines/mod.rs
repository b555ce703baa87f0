//! The methods that came before brightness curves: average intensity, T-mode PCA and ST-PCA.
//!
//! Each turns a window of video into one map, clusters the map's values, and alarms when there are more
//! than two clusters: the bed, the scanned area, and something hotter. They serve for comparison, as they
//! alarm later and less reliably than the default detector.
//!
//! ```
//! use meltwatch_hotspots::baselines::{Baseline, Statistic};
//!
//! let mut frame = ndarray::Array2::from_elem((40, 60), 100u8);
//! frame.slice_mut(ndarray::s![.., ..30]).fill(130); // the scanned area
//! frame.slice_mut(ndarray::s![10..17, 20..27]).fill(255);
//!
//! let mut baseline = Baseline::params().statistic(Statistic::AverageIntensity).build((40, 60))?;
//! for _ in 0..49 {
//!     assert!(baseline.push(frame.view())?.is_none());
//! }
//! let spot = &baseline.push(frame.view())?.unwrap().spots[0];
//! assert_eq!((spot.x, spot.y, spot.area), (23.0, 13.0, 49));
//! # Ok::<(), meltwatch_core::Error>(())
//! ```

mod alarm;
mod detect;
mod params;
mod pca;
mod planes;
#[cfg(test)]
mod tests;
mod weights;

pub use alarm::Spot;
pub(crate) use detect::BaselineStage;
pub use params::{BaselineParams, Statistic, Updating};
pub use weights::Weights;

use meltwatch_core::{Error, Pixel, Result};
use ndarray::{Array2, ArrayView2};
use pca::Pca;
use planes::Planes;

/// What a window of frames shows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BaselineResult {
    /// The window's first frame, counting the frames pushed from 0.
    pub first_frame: u64,
    /// Its last frame.
    pub last_frame: u64,
    /// Each pixel's average intensity, or Hotelling's T².
    pub map: Array2<f32>,
    /// The number of principal components kept; 0 for the average intensity.
    pub components: usize,
    /// The number of clusters among the map's values. With 1, the frames showed nothing at all.
    pub clusters: usize,
    /// The hottest cluster's regions, strongest first. Empty unless there is an alarm.
    pub spots: Vec<Spot>,
}

/// One of the baselines, fed frame by frame.
pub struct Baseline {
    params: BaselineParams,
    dim: (usize, usize),
    /// Frame n lies in plane n modulo the number of planes, less its mean if `pca` is there.
    frames: Planes,
    pca: Option<Pca>,
    /// The first frame since the start or the last flush.
    start: u64,
    /// The frames before this one have been in an assessment.
    assessed: u64,
    pushed: u64,
    result: Option<BaselineResult>,
}

impl Baseline {
    /// The parameters, to change and then [`build`](BaselineParams::build).
    pub fn params() -> BaselineParams {
        BaselineParams::default()
    }

    /// Takes the next frame. Gives an assessment when the first window is full, and after each step from then on.
    ///
    /// A frame of another shape, or with a value that is not finite, is an error and is not counted.
    pub fn push<P: Pixel>(&mut self, frame: ArrayView2<P>) -> Result<Option<&BaselineResult>> {
        if frame.dim() != self.dim {
            let (actual, expected) = (frame.dim(), self.dim);
            return Err(Error::shape_mismatch(format!(
                "the frame has (rows, columns) {actual:?}, expected {expected:?}"
            )));
        }
        // Products of larger values would overflow.
        if P::FULL_SCALE.is_none() && !frame.fold(true, |all, &value| all & (value.into().abs() < 1e12)) {
            return Err(Error::corrupt_data("pixel values must be finite and below 1e12 in magnitude"));
        }
        let frame = frame.as_standard_layout();
        let pixels = frame.as_slice().expect("a standard layout is contiguous");
        self.frames.store(self.frames.plane_index(self.pushed), pixels, self.pca.is_some());
        self.pushed += 1;
        let past_window = (self.pushed - self.start).checked_sub(self.params.window as u64);
        if past_window.is_some_and(|past| past % self.params.step as u64 == 0) {
            self.assess()
        } else {
            Ok(None)
        }
    }

    /// Ends a layer: assesses the frames that no assessment has covered yet, if there are any, and resets.
    pub fn flush(&mut self) -> Result<Option<&BaselineResult>> {
        let is_due = self.assessed < self.pushed;
        if is_due {
            self.assess()?;
        }
        self.start = self.pushed;
        Ok(self.result.as_ref().filter(|_| is_due))
    }

    fn assess(&mut self) -> Result<Option<&BaselineResult>> {
        let first_frame = self.start.max(self.pushed.saturating_sub(self.frames.len() as u64));
        let indices: Vec<usize> =
            (first_frame..self.pushed).map(|frame| self.frames.plane_index(frame)).collect();
        let new_count = (self.pushed - self.assessed) as usize;
        let (mut values, components) = match &mut self.pca {
            Some(pca) => pca.hotelling(&self.frames, &indices, new_count)?,
            None => (self.frames.mean(&indices), 0),
        };
        self.assessed = self.pushed;
        values.truncate(self.dim.0 * self.dim.1);
        let map = Array2::from_shape_vec(self.dim, values).expect("a plane holds a frame");
        let (clusters, spots) = alarm::cluster(&map, &self.params)?;
        let result =
            BaselineResult { first_frame, last_frame: self.pushed - 1, map, components, clusters, spots };
        Ok(Some(self.result.insert(result)))
    }
}

impl std::fmt::Debug for Baseline {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Baseline")
            .field("params", &self.params)
            .field("pushed", &self.pushed)
            .finish_non_exhaustive()
    }
}
