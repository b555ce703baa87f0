//! A hot-spot, followed from its detection until it has cooled.

use super::cooling::CoolingFit;
use super::probe::{Blob, CORE, Contrasts, NEAR, POINT_COUNT, Probe, mean};
use crate::Trace;
use crate::clock::FrameTime;
use crate::events::Hit;
use crate::scene::{Background, Foreground, Sample};
use ndarray::ArrayView2;

/// An event ends below this contrast, or below the second fraction of its contrast at detection if that is lower.
const END_CONTRAST: f32 = 0.3;
const END_FRACTION: f32 = 0.6;
/// Its track continues down to this contrast, so that the afterglow is not detected again.
const AFTERGLOW_CONTRAST: f32 = 0.12;
/// Outside this range of contrast, a pixel is clipped or is noise, and shows no cooling.
const LINEAR_CONTRASTS: std::ops::Range<f32> = 0.1..0.92;
/// A spot is clear of other light while its surroundings exceed their lowest contrast by less than this.
const MAX_STRAY_LIGHT: f32 = 0.05;
/// The time at white that gives an event the score 0.5, in seconds.
const HALF_SCORE_SECONDS: f32 = 0.033;
/// The position of a spot up to this radius in pixels is refined once it is clear.
const MAX_REFINED_RADIUS: f32 = 2.9;
/// The most pixels by which it moves. With the window, this stays inside the guard rows of the image.
const MAX_REFINEMENT: f32 = 1.4;

/// What a reading shows of a hot-spot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TrackState {
    Visible,
    Occluded,
    Afterglow,
    Lost,
}

#[derive(Clone, Debug)]
pub(super) struct Track {
    probe: Probe,
    /// The background when it was detected, so that a long-lasting spot does not fade into it.
    backgrounds: Contrasts,
    pub blob: Blob,
    start: FrameTime,
    last_time: f64,
    pub last_visible: FrameTime,
    end_contrast: f32,
    has_ended: bool,
    /// The lowest contrast of the surroundings so far.
    min_surroundings: f32,
    /// The integral of its contrast over time, in seconds.
    integrated_contrast: f32,
    cooling: CoolingFit,
    curve: Trace,
}

impl Track {
    /// `earlier` are its contrasts at each reading from `start` up to the one before the current.
    pub fn new<P: Sample>(
        probe: Probe,
        background: &Background,
        start: FrameTime,
        earlier: impl Iterator<Item = (FrameTime, f32)>,
        min_contrast: f32,
        curve_step: u64,
    ) -> Self {
        let mut track = Self {
            backgrounds: std::array::from_fn(|point| background.level::<P>(probe.point(point))),
            blob: probe.blob,
            probe,
            start,
            last_time: start.time,
            last_visible: start,
            end_contrast: END_CONTRAST.min(END_FRACTION * min_contrast),
            has_ended: false,
            min_surroundings: 1.0,
            integrated_contrast: 0.0,
            cooling: CoolingFit::default(),
            curve: Trace::new(curve_step),
        };
        earlier.for_each(|(time, contrast)| track.record(time, contrast));
        track
    }

    /// Whether a candidate is this spot or a fragment of it.
    pub fn absorbs(&self, blob: &Blob) -> bool {
        let radius = self.blob.radius();
        let max_distance = radius + if 4.0 * blob.area < self.blob.area { radius } else { 1.0 };
        (blob.x - self.blob.x).powi(2) + (blob.y - self.blob.y).powi(2) <= max_distance * max_distance
    }

    pub fn update<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        foreground: &Foreground,
        span: f32,
        now: FrameTime,
    ) -> TrackState {
        let mut contrasts = [0.0; POINT_COUNT];
        for point in CORE.chain(NEAR) {
            contrasts[point] = (frame[self.probe.point(point)].into() - self.backgrounds[point]) / span;
        }
        let (core, surroundings) =
            (mean(CORE, |point| contrasts[point]), mean(NEAR, |point| contrasts[point]));
        let is_isolated = surroundings < 0.6 * core;
        // A spot that is bright again after its end has been reheated, and is a new one.
        if core < AFTERGLOW_CONTRAST
            || (self.has_ended && surroundings < 0.2 * core && core > 2.0 * END_CONTRAST)
        {
            return TrackState::Lost;
        }
        self.has_ended |= contrasts[CORE].iter().all(|&contrast| contrast < self.end_contrast);
        if self.has_ended {
            self.last_visible = if is_isolated { now } else { self.last_visible };
            return TrackState::Afterglow;
        }
        self.record(now, core);
        if !is_isolated {
            return TrackState::Occluded;
        }
        self.last_visible = now;
        if surroundings < self.min_surroundings - MAX_STRAY_LIGHT {
            // The readings so far included other light.
            self.cooling = CoolingFit::default();
        }
        if surroundings <= self.min_surroundings {
            self.min_surroundings = surroundings;
            self.refine_position(foreground);
        }
        let is_linear = contrasts[CORE].iter().all(|contrast| LINEAR_CONTRASTS.contains(contrast));
        if is_linear && surroundings < self.min_surroundings + MAX_STRAY_LIGHT {
            self.cooling.add((now.time - self.start.time) as f32, core);
        }
        TrackState::Visible
    }

    fn record(&mut self, now: FrameTime, contrast: f32) {
        self.integrated_contrast +=
            (now.time - std::mem::replace(&mut self.last_time, now.time)) as f32 * contrast.min(1.0);
        self.curve.record(now.count - self.start.count, contrast.min(1.0));
    }

    /// Moves a small spot to the centroid of the light above half of its peak, within 2 pixels.
    fn refine_position(&mut self, foreground: &Foreground) {
        if self.blob.radius() > MAX_REFINED_RADIUS {
            return;
        }
        let (image, Blob { x, y, .. }) = (foreground.excess(0), self.blob);
        let (row, column) = ((y + 0.5) as usize, (x + 0.5) as usize);
        let first = image.offset((row, column)) - 2 * image.stride() - 2;
        let window: [&[u8]; 5] =
            std::array::from_fn(|row| &image.bytes()[first + row * image.stride()..][..5]);
        let floor = window.iter().copied().flatten().max().map_or(0, |peak| peak / 2);
        let (mut total, mut sum_x, mut sum_y) = (0.0, 0.0, 0.0);
        for (dy, dx) in ndarray::indices((5, 5)) {
            let weight = f32::from(window[dy][dx].saturating_sub(floor));
            total += weight;
            sum_x += weight * ((column + dx) as f32 - 2.0);
            sum_y += weight * ((row + dy) as f32 - 2.0);
        }
        if total > 0.0 {
            let Blob { x, y, .. } = self.probe.blob;
            let limit = |value: f32, centre: f32| {
                value.clamp(centre - MAX_REFINEMENT, centre + MAX_REFINEMENT).max(0.0)
            };
            (self.blob.x, self.blob.y) = (limit(sum_x / total, x), limit(sum_y / total, y));
        }
    }

    pub fn to_hit(&self) -> Hit<'_> {
        Hit {
            first: self.start,
            last: self.last_visible,
            centre: (self.blob.x.into(), self.blob.y.into()),
            area: self.blob.area.into(),
            score: (self.integrated_contrast / (self.integrated_contrast + HALF_SCORE_SECONDS)).into(),
            cooling_time: self.cooling.time_constant().map(f64::from),
            curve: &self.curve,
        }
    }
}
