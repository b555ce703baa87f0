//! A recorded video, pushed through a detector from start to end.

use crate::footage::Recorder;
use crate::playback::for_each_frame;
use crate::timeline::StatusTimeline;
use crate::{Detector, DetectorParams, Event, Footage, IntensityRange, UnassessedRange};
use meltwatch_core::{Coverage, Frames, PartVerdict, PlateFrame, Result, Verdict};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// All that a detector found in a video.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Findings {
    /// Anomalous if there is a hot-spot; otherwise normal only if the coverage has no gap.
    pub verdict: Verdict,
    /// The frames that were assessed and those that were not, including those missing from the video.
    pub coverage: Coverage,
    /// The hot-spots, in the order of their alarms.
    pub events: Vec<Event>,
    /// The frames that were not assessed, including the warm-up and the pauses.
    pub not_assessed: Vec<UnassessedRange>,
    /// The frame rate that was used.
    pub fps: f64,
    /// The numbers of the layers that were seen, where they are known.
    pub layers: BTreeSet<u32>,
    /// What the events' plate coordinates refer to.
    pub plate_frame: PlateFrame,
    /// The verdict on each part in view, given a geometry.
    pub part_verdicts: Vec<PartVerdict>,
    /// The largest size of a pixel on the plate, at the events and the centre of the view.
    pub resolution_mm: Option<f64>,
    /// The thickness of the first layer that was seen.
    pub layer_thickness_mm: Option<f64>,
    /// The heights of the bottom of the first layer and of the top of the last.
    pub z_range_mm: Option<[f64; 2]>,
    /// The background and white at the end of the video.
    pub intensity_range: Option<IntensityRange>,
    /// Remarks for the user, a sentence each.
    pub notes: Vec<String>,
    /// Pictures, if [`max_clips`](DetectorParams::max_clips) was set. They are not serialised.
    #[serde(skip)]
    pub footage: Option<Footage>,
}

impl DetectorParams {
    /// Pushes every frame of `video` through a new detector, and flushes it. The frame rate is the
    /// video's unless one has been set.
    pub fn detect(&self, video: &dyn Frames) -> Result<Findings> {
        self.for_video(video).build(video.info().dim)?.run(video)
    }

    pub(crate) fn for_video(&self, video: &dyn Frames) -> Self {
        let (mut params, info) = (self.clone(), video.info());
        (params.fps, params.bit_depth) = (self.fps.or(info.fps), self.bit_depth.or(Some(info.bit_depth)));
        params
    }
}

impl Detector {
    pub(crate) fn run(mut self, video: &dyn Frames) -> Result<Findings> {
        let (info, config, progress) = (video.info(), self.config, self.params.progress.clone());
        let mut findings = Findings { fps: config.fps, ..Findings::default() };
        if let Some(log) = self.scan_log.as_ref().filter(|_| info.len > 0) {
            let start = video.id(0) as f64 / config.fps;
            let periods = video.id(info.len - 1).saturating_sub(video.id(0)).max(info.len as u64 - 1);
            findings.notes.extend(log.check_overlap(
                start,
                start + periods as f64 / config.fps,
                config.fps,
            )?);
        }
        let mut recorder =
            (self.params.max_clips > 0).then(|| Recorder::new(self.params.max_clips, info.dim));
        let (mut timeline, mut layer) = (StatusTimeline::default(), None);
        for_each_frame(video, config.fps, &progress, &mut |frames| {
            #[cfg(feature = "paper")]
            {
                self.paper.is_last_frame = self.paper.baseline.is_some() && frames.is_last();
            }
            let result = self.push_with_metadata(frames.id, frames.view(), frames.metadata)?;
            timeline.record(frames.id, &result, config.fps);
            findings.events.extend(result.ended().cloned());
            if result.unassessed.is_none() && layer != self.layer() {
                layer = self.layer();
                findings.layers.extend(layer);
            }
            recorder.iter_mut().for_each(|recorder| recorder.record(&self, frames, &findings.events));
            Ok(())
        })?;
        self.log_verifier.verify()?;
        if self.params.locator.first_layer.is_some()
            && self.scene.layer_index().is_none()
            && self.layer().is_none()
        {
            findings
                .notes
                .push("A gap may have hidden a pause, so the layers after it are not numbered.".into());
        }
        let result = self.flush();
        findings.events.extend(result.ended().cloned());
        result.revision.into_iter().for_each(|revision| timeline.revise(revision, config.fps));
        findings.events.sort_by_key(|event| event.id);

        let locator = &self.params.locator;
        locator.assign_parts(&mut findings.events)?;
        let (coverage, not_assessed) = timeline.finish();
        let first_layer_range = findings.layers.first().and_then(|&layer| locator.layer_range(layer));
        let last_layer_range = findings.layers.last().and_then(|&layer| locator.layer_range(layer));
        Ok(Findings {
            verdict: Verdict::new(findings.events.len(), &coverage),
            coverage,
            not_assessed,
            plate_frame: locator.plate_frame(),
            part_verdicts: locator.part_verdicts(&findings.events, &findings.layers, coverage, &config)?,
            resolution_mm: locator.resolution_mm(&findings.events, &config),
            layer_thickness_mm: first_layer_range.map(|[bottom, top]| top - bottom),
            z_range_mm: first_layer_range.zip(last_layer_range).map(|(first, last)| [first[0], last[1]]),
            intensity_range: self.intensity_range(),
            footage: recorder.map(|recorder| recorder.finish(&findings.events)),
            ..findings
        })
    }
}
