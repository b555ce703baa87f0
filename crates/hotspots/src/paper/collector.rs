//! Converts bright regions into rows for a classifier, while the frames stream past.

use super::inputs::{MAX_LENGTH, SHAPE_INPUT_COUNT};
use super::normalisation::Normaliser;
use crate::clock::FrameTime;
use crate::events::{FrameContext, Hit};
use crate::params::Config;
use crate::scene::{Background, Sample};
use crate::{IntensityRange, Model, Trace};
use meltwatch_core::{Result, check};
use meltwatch_regions::{BoundingBox, Connectivity, Curves, Labeller, Region, Threshold};
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// The paper's threshold of 200, between its background of 100 and white.
const THRESHOLD_CONTRAST: f32 = 100.0 / 155.0;
/// The most curves that one frame may start.
const MAX_REGIONS: usize = 256;

/// How curves are collected. A model stores it, to be given the same kind as it was fitted to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CurveConfig {
    pub length: usize,
    pub threshold: Option<f32>,
}

impl CurveConfig {
    pub fn validate(&self) -> Result<()> {
        check::ensure_in_range("length", self.length, 2..=MAX_LENGTH)?;
        self.threshold
            .iter()
            .try_for_each(|level| check::ensure(level.is_finite(), "threshold", level, "finite"))
    }

    /// The length of a row: the curve, then the region's size and shape.
    pub fn row_length(&self) -> usize {
        self.length + SHAPE_INPUT_COUNT
    }
}

/// The region that a row describes.
#[derive(Clone, Copy, Debug)]
pub(super) struct RowSource {
    pub frame: FrameTime,
    pub centre: (f64, f64),
    pub area: f64,
}

#[derive(Debug)]
pub(super) struct Collector {
    config: CurveConfig,
    step: u64,
    normaliser: Normaliser,
    /// The range and the threshold against which the last frame was labelled.
    labelled: Option<(IntensityRange, f32)>,
    labeller: Labeller,
    curves: Curves,
    /// The frames that the open curves have sampled.
    sampled: VecDeque<FrameTime>,
    /// The curves that the last frame completed.
    rows: Vec<f32>,
    sources: Vec<RowSource>,
}

impl Collector {
    pub fn new(config: CurveConfig, detector: &Config) -> Result<Self> {
        config.validate()?;
        Ok(Self {
            config,
            step: detector.curve_step,
            normaliser: Normaliser::new(detector.fps),
            labelled: None,
            labeller: Labeller::with_capacity(Connectivity::Eight, detector.max_runs),
            curves: Curves::params()
                .length(config.length)
                .capacity(MAX_REGIONS, detector.max_runs)
                .build()?,
            sampled: VecDeque::with_capacity(config.length),
            rows: Vec::with_capacity(MAX_REGIONS * config.row_length()),
            sources: Vec::with_capacity(MAX_REGIONS),
        })
    }

    pub fn begin_frame(&mut self) {
        self.rows.clear();
        self.sources.clear();
    }

    pub fn clear(&mut self) {
        self.curves.clear();
        self.sampled.clear();
    }

    pub fn is_due(&self, now: FrameTime) -> bool {
        self.sampled.back().is_none_or(|last| now.count - last.count >= self.step)
    }

    /// Finds the bright regions of a frame, and updates the normalisation from them.
    pub fn label<P: Sample>(&mut self, frame: &ArrayView2<P>, scene_range: Option<IntensityRange>) {
        let Some(range) = self.normaliser.range(frame, scene_range) else { return };
        let threshold = self.config.threshold.unwrap_or(range.value_at_contrast(THRESHOLD_CONTRAST));
        self.labelled = Some((range, threshold));
        self.normaliser.update(frame, self.labeller.label(frame.view(), &Threshold::above(threshold)));
    }

    /// Samples the open curves and starts new ones. Returns false if the capacity is exceeded.
    pub fn sample<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        background: &Background,
        context: &FrameContext,
    ) -> bool {
        let Some((range, threshold)) = self.labelled else { return false };
        // A curve across a gap would appear to cool quickly.
        if self.sampled.back().is_some_and(|last| context.now.count - last.count > self.step + self.step / 4)
        {
            self.clear();
        }
        if self.sampled.len() == self.config.length {
            self.sampled.pop_front();
        }
        self.sampled.push_back(context.now);
        let is_static = |region: Region| {
            let is_bright =
                |row: u32, column: u32| background.level::<P>((row as usize, column as usize)) > threshold;
            region.runs().iter().all(|run| is_bright(run.row, run.start.midpoint(run.end - 1)))
        };
        let is_laser = |region: Region| {
            let BoundingBox { rows, columns } = region.bounding_box();
            let half_size = ((columns.len() - 1) as f64 / 2.0, (rows.len() - 1) as f64 / 2.0);
            context.has_logged_laser(
                (columns.start as f64 + half_size.0, rows.start as f64 + half_size.1),
                half_size,
            )
        };
        let regions = self.labeller.regions();
        let started = regions.iter().filter(|&region| !is_static(region) && !is_laser(region));
        let rejected_count = self.curves.push(context.now.count, frame.view(), started);
        for curve in self.curves.finished() {
            let (area, shape) = (curve.region.area() as f64, curve.region.shape());
            self.rows.extend(curve.values.iter().map(|&value| range.contrast(value)));
            self.rows.extend([area.ln(), shape.eccentricity, shape.compactness].map(|value| value as f32));
            self.sources.push(RowSource { frame: self.sampled[0], centre: curve.region.centroid(), area });
        }
        rejected_count == 0 && !regions.overflowed()
    }

    pub fn completed_rows(&self) -> impl Iterator<Item = (&RowSource, &[f32])> {
        self.sources.iter().zip(self.rows.chunks_exact(self.config.row_length()))
    }

    /// Reports each completed curve that `model` calls hot. Returns false if a probability is not finite.
    pub fn classify(&self, model: &Model, mut report: impl FnMut(&Hit)) -> Result<bool> {
        let mut is_finite = true;
        for (&RowSource { frame, centre, area }, row) in self.completed_rows() {
            let score = f64::from(model.probability(row)?);
            is_finite &= score.is_finite();
            if score > 0.5 && score.is_finite() {
                let mut curve = Trace::new(self.step);
                (0..)
                    .zip(&row[..self.config.length])
                    .for_each(|(index, &value)| curve.record(index * self.step, value));
                report(&Hit {
                    first: frame,
                    last: frame,
                    centre,
                    area,
                    score,
                    cooling_time: None,
                    curve: &curve,
                });
            }
        }
        Ok(is_finite)
    }
}
