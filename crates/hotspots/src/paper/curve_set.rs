use super::model::Camera;
use super::{Collector, CurveConfig, ModelRole};
use crate::playback::for_each_frame;
use crate::{DetectorParams, ScanLog};
use meltwatch_core::{Error, Frames, Progress, Result};
use ndarray::{ArrayView2, s};

/// Where and when a region was found.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CurveOrigin {
    /// The number of its video, in the order of adding.
    pub video: usize,
    /// The id of its frame.
    pub frame: u64,
    /// The column of its centroid.
    pub x: f64,
    /// The row of its centroid.
    pub y: f64,
}

/// The parameters of a [`CurveSet`].
#[derive(Clone, Debug)]
#[must_use]
pub struct CurveSetParams {
    config: CurveConfig,
    detector: DetectorParams,
}

impl Default for CurveSetParams {
    fn default() -> Self {
        Self { config: CurveConfig { length: 10, threshold: None }, detector: DetectorParams::default() }
    }
}

impl CurveSetParams {
    /// The paper's fixed threshold of 200, for 8-bit video with a background near 100.
    pub fn paper() -> Self {
        Self::default().threshold(200.0)
    }

    /// The samples in a curve, L, from 2 to 100; 10 by default. They are one frame apart up to 450 fps,
    /// and about 3.3 ms apart in a faster video.
    pub fn length(self, length: usize) -> Self {
        Self { config: CurveConfig { length, ..self.config }, ..self }
    }

    /// The grey value above which a pixel is bright. By default, 65% of the way from the background to white.
    pub fn threshold(self, threshold: f32) -> Self {
        Self { config: CurveConfig { threshold: Some(threshold), ..self.config }, ..self }
    }

    /// The frame rate, in place of the videos' own.
    pub fn fps(self, fps: f64) -> Self {
        Self { detector: self.detector.fps(fps), ..self }
    }

    /// Excludes the regions in which the log has a laser.
    pub fn scan_log(self, scan_log: ScanLog) -> Self {
        Self { detector: self.detector.scan_log(scan_log), ..self }
    }

    /// Reports the frames that have been read, and can cancel the reading.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { detector: self.detector.progress(progress), ..self }
    }

    /// Takes the frame rate, the region of interest and the scan log from a detector's parameters.
    pub(super) fn detector(self, detector: DetectorParams) -> Self {
        Self { detector, ..self }
    }

    /// Validates the parameters, and returns an empty set.
    pub fn build(self) -> Result<CurveSet> {
        self.config.validate()?;
        Ok(CurveSet {
            params: self,
            camera: None,
            video_count: 0,
            rows: Vec::new(),
            hot: Vec::new(),
            origins: Vec::new(),
        })
    }
}

/// Labelled brightness curves, to fit a [`Model`](crate::Model) to or to test one on. They are collected by
/// the same code as in a live detector.
#[derive(Clone, Debug)]
pub struct CurveSet {
    params: CurveSetParams,
    camera: Option<Camera>,
    video_count: usize,
    rows: Vec<f32>,
    hot: Vec<bool>,
    origins: Vec<CurveOrigin>,
}

impl CurveSet {
    /// The parameters.
    pub fn params() -> CurveSetParams {
        CurveSetParams::default()
    }

    /// Adds a curve for each bright region of `video`, which must have the rate and depth of those before it.
    ///
    /// `label(frame, x, y)` says whether the region with that centroid is hot, or leaves it out with `None`.
    /// k-means does not learn from the labels.
    pub fn add_video(
        &mut self,
        video: &dyn Frames,
        label: impl Fn(u64, f64, f64) -> Option<bool> + Sync,
    ) -> Result<()> {
        let mut params = self.params.detector.for_video(video);
        params.threshold = None;
        let mut detector =
            params.build(video.info().dim)?.with_collector(self.params.config, ModelRole::Detect)?;
        let (fps, (top, left)) = (detector.config.fps, detector.config.origin);
        let camera = *self.camera.get_or_insert(Camera { fps, bit_depth: video.info().bit_depth });
        camera.check(fps, params.bit_depth, "the first video has")?;
        self.video_count += 1;
        for_each_frame(video, fps, &params.progress, &mut |frames| {
            detector.push_with_metadata(frames.id, frames.view(), frames.metadata)?;
            for (source, row) in detector.paper.collector.iter().flat_map(Collector::completed_rows) {
                let (frame, x, y) =
                    (source.frame.id, source.centre.0 + left as f64, source.centre.1 + top as f64);
                if let Some(hot) = label(frame, x, y) {
                    self.rows.extend_from_slice(row);
                    self.hot.push(hot);
                    self.origins.push(CurveOrigin { video: self.video_count - 1, frame, x, y });
                }
            }
            Ok(())
        })
    }

    /// The number of curves.
    pub fn len(&self) -> usize {
        self.hot.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.hot.is_empty()
    }

    /// Each curve's label.
    pub fn hot(&self) -> &[bool] {
        &self.hot
    }

    /// Each curve's region.
    pub fn origins(&self) -> &[CurveOrigin] {
        &self.origins
    }

    /// The curves, one a row, as contrast: 0 is the background and 1 is white.
    pub fn curves(&self) -> ArrayView2<'_, f32> {
        let config = self.curve_config();
        let rows = ArrayView2::from_shape((self.len(), config.row_length()), &self.rows)
            .expect("each label has a row");
        rows.slice_move(s![.., ..config.length])
    }

    pub(super) fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.rows.chunks_exact(self.curve_config().row_length())
    }

    pub(super) fn curve_config(&self) -> CurveConfig {
        self.params.config
    }

    pub(super) fn camera(&self) -> Result<Camera> {
        self.camera
            .filter(|_| !self.is_empty())
            .ok_or_else(|| Error::input("no bright region was found, so there are no curves"))
    }
}
