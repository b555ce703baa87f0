use super::pca::Pca;
use super::planes::Planes;
use super::weights::Convolution;
use super::{Baseline, Weights};
use meltwatch_core::{Error, Result, check};

/// What a [`Baseline`] maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Statistic {
    /// Each pixel's mean over the frames.
    AverageIntensity,
    /// Hotelling's T² of a PCA in which pixels are the rows and frames the columns.
    TModePca,
    /// The same, with the covariance X'WX / (p - 1), where W holds spatial [`Weights`].
    StPca,
}

/// Which frames a [`Baseline`] looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Updating {
    /// The latest [`window`](BaselineParams::window).
    MovingWindow,
    /// All so far, up to the latest [`max_history_frames`](BaselineParams::max_history_frames).
    Recursive,
}

/// The parameters of a [`Baseline`]. By default: ST-PCA on a moving window of 50 frames, every 10 frames.
#[derive(Clone, Debug)]
#[must_use]
pub struct BaselineParams {
    statistic: Statistic,
    updating: Updating,
    pub(super) window: usize,
    pub(super) step: usize,
    max_history_frames: usize,
    explained_variance_ratio: f64,
    weights: Weights,
    radius: usize,
    pub(super) min_area: usize,
    pub(super) max_area_fraction: f64,
}

impl Default for BaselineParams {
    fn default() -> Self {
        Self {
            statistic: Statistic::StPca,
            updating: Updating::MovingWindow,
            window: 50,
            step: 10,
            max_history_frames: 300,
            explained_variance_ratio: 0.8,
            weights: Weights::Bisquare,
            radius: 5,
            min_area: 4,
            max_area_fraction: 0.05,
        }
    }
}

/// The most frames stored: the eigenvectors take time that grows with its cube.
const MAX_FRAMES: usize = 2000;
/// The most pixels stored, 4 GB of them.
const MAX_VALUES: usize = 1 << 30;

impl BaselineParams {
    /// The bare rule: any third cluster is an alarm, however scattered or large it is.
    pub fn paper() -> Self {
        Self::default().min_area(1).max_area_fraction(1.0)
    }

    /// What is mapped.
    pub fn statistic(self, statistic: Statistic) -> Self {
        Self { statistic, ..self }
    }

    /// Whether old frames are dropped.
    pub fn updating(self, updating: Updating) -> Self {
        Self { updating, ..self }
    }

    /// The number of frames in the moving window, and before the first assessment; up to 2,000.
    pub fn window(self, window: usize) -> Self {
        Self { window, ..self }
    }

    /// The number of frames from one assessment to the next, at most the window.
    pub fn step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    /// The most frames that recursive updating keeps; 300 by default, up to 2,000.
    pub fn max_history_frames(self, max_history_frames: usize) -> Self {
        Self { max_history_frames, ..self }
    }

    /// The fraction of the variance that the kept components must explain; 0.8 by default.
    pub fn explained_variance_ratio(self, explained_variance_ratio: f64) -> Self {
        Self { explained_variance_ratio, ..self }
    }

    /// The form of ST-PCA's weights; a bisquare by default.
    pub fn weights(self, weights: Weights) -> Self {
        Self { weights, ..self }
    }

    /// The radius of ST-PCA's weights in pixels; 5 by default, up to 64.
    pub fn radius(self, radius: usize) -> Self {
        Self { radius, ..self }
    }

    /// The minimum area of a spot; 4 by default.
    pub fn min_area(self, min_area: usize) -> Self {
        Self { min_area, ..self }
    }

    /// The largest fraction of the frame that the hottest cluster may cover and still be an alarm; 0.05 by default.
    pub fn max_area_fraction(self, max_area_fraction: f64) -> Self {
        Self { max_area_fraction, ..self }
    }

    /// A baseline for frames of shape `dim`, (rows, columns).
    pub fn build(&self, dim: (usize, usize)) -> Result<Baseline> {
        check::ensure_in_range("window", self.window, 2..=MAX_FRAMES)?;
        check::ensure_in_range("step", self.step, 1..=self.window)?;
        let history_length =
            if self.updating == Updating::Recursive { self.max_history_frames } else { self.window };
        check::ensure_in_range("max_history_frames", history_length, self.window..=MAX_FRAMES)?;
        check::ensure_in_range("explained_variance_ratio", self.explained_variance_ratio, 0.01..=1.0)?;
        check::ensure_in_range("radius", self.radius, 1..=64)?;
        check::ensure_in_range("max_area_fraction", self.max_area_fraction, 0.0..=1.0)?;
        let pixels = dim.0.saturating_mul(dim.1);
        let is_spatial = self.statistic == Statistic::StPca;
        // ST-PCA also holds a weighted copy of each new frame, of which there can be a full window.
        let weighted = if is_spatial { self.window } else { 0 };
        check::ensure(pixels >= 2, "dim", format_args!("{dim:?}"), "at least 2 pixels")?;
        let max_pixels = MAX_VALUES / (history_length + weighted);
        if pixels > max_pixels {
            return Err(Error::limit_exceeded(format!(
                "a frame has {pixels} pixels, and this baseline's limit is {max_pixels}"
            )));
        }

        let spatial = is_spatial
            .then(|| (Convolution::new(self.weights, self.radius, dim), Planes::new(weighted, pixels)));
        let pca = (self.statistic != Statistic::AverageIntensity)
            .then(|| Pca::new(history_length, pixels, self.explained_variance_ratio, spatial));
        let frames = Planes::new(history_length, pixels);
        Ok(Baseline {
            params: self.clone(),
            dim,
            frames,
            pca,
            start: 0,
            assessed: 0,
            pushed: 0,
            result: None,
        })
    }
}
