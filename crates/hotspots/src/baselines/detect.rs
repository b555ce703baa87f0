//! A baseline as a stage of a detector, with events like those of the other methods.

use super::{Baseline, BaselineParams};
use crate::clock::FrameTime;
use crate::events::{EventLog, FrameContext, Hit};
use crate::{DetectorParams, Findings, Trace};
use meltwatch_core::{Frames, Pixel, Result};
use ndarray::ArrayView2;
use std::collections::VecDeque;

impl DetectorParams {
    /// Like [`detect`](Self::detect), but a baseline finds the hits, so a model and the threshold are not used.
    /// An event spans full windows, and has no curve.
    pub fn detect_by(&self, baseline: &BaselineParams, video: &dyn Frames) -> Result<Findings> {
        let mut params = self.for_video(video);
        (params.model, params.threshold) = (None, None);
        let mut detector = params.build(video.info().dim)?;
        detector.tracker = None;
        detector.events = EventLog::new(detector.config.fps, self.rule.clone(), baseline.step as u64, false);
        let baseline = baseline.build(detector.config.dim)?;
        detector.paper.baseline =
            Some(BaselineStage { baseline, frame_times: VecDeque::new(), has_new_map: false });
        detector.run(video)
    }
}

#[derive(Debug)]
pub(crate) struct BaselineStage {
    baseline: Baseline,
    /// The times of the frames that the baseline holds.
    frame_times: VecDeque<FrameTime>,
    has_new_map: bool,
}

impl BaselineStage {
    pub fn push<P: Pixel>(
        &mut self,
        frame: &ArrayView2<P>,
        now: FrameTime,
        is_last_frame: bool,
    ) -> Result<()> {
        if self.frame_times.len() == self.baseline.frames.len() {
            self.frame_times.pop_front();
        }
        self.frame_times.push_back(now);
        self.has_new_map = self.baseline.push(frame.view())?.is_some()
            || (is_last_frame && self.baseline.flush()?.is_some());
        Ok(())
    }

    /// Returns false if the capacity for events is exceeded.
    pub fn add_hits(&mut self, context: &FrameContext, events: &mut EventLog) -> bool {
        let Some(result) = self.baseline.result.as_ref().filter(|_| self.has_new_map) else { return true };
        let (first, last, mean) = (self.frame_times[0], context.now, result.map.mean().unwrap_or(0.0));
        result.spots.iter().all(|spot| {
            let score = f64::from(1.0 - mean / spot.score).clamp(0.0, 1.0);
            let (centre, area, curve) = ((spot.x, spot.y), spot.area as f64, &Trace::new(1));
            events.add_hit(context, &Hit { first, last, centre, area, score, cooling_time: None, curve })
        })
    }
}
