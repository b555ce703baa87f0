use crate::Event;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// A part of the frame where a defect was found after the build.
#[derive(Clone, Debug, PartialEq)]
pub struct DefectZone {
    centre: (f64, f64),
    /// Half its width and half its height.
    half_size: (f64, f64),
    is_round: bool,
    frames: RangeInclusive<u64>,
}

impl DefectZone {
    /// The pixels within `radius` of (x, y).
    pub fn disc(x: f64, y: f64, radius: f64) -> Self {
        Self { centre: (x, y), half_size: (radius, radius), is_round: true, frames: 0..=u64::MAX }
    }

    /// The box between two opposite corners, each (x, y).
    pub fn rectangle(from: (f64, f64), to: (f64, f64)) -> Self {
        Self {
            centre: (from.0.midpoint(to.0), from.1.midpoint(to.1)),
            half_size: ((to.0 - from.0).abs() / 2.0, (to.1 - from.1).abs() / 2.0),
            is_round: false,
            frames: 0..=u64::MAX,
        }
    }

    /// Limits it to these frames.
    #[must_use]
    pub fn during(self, frames: RangeInclusive<u64>) -> Self {
        Self { frames, ..self }
    }

    /// Whether it overlaps a video with frames of shape `dim` and these ids.
    pub fn overlaps(&self, (height, width): (usize, usize), frames: RangeInclusive<u64>) -> bool {
        let nearest =
            (self.centre.0.min(width as f64 - 1.0).max(0.0), self.centre.1.min(height as f64 - 1.0).max(0.0));
        let first_frame = *frames.start().max(self.frames.start());
        frames.contains(&first_frame) && self.contains(first_frame, nearest.0, nearest.1)
    }

    fn contains(&self, frame: u64, x: f64, y: f64) -> bool {
        let (dx, dy) = ((x - self.centre.0).abs(), (y - self.centre.1).abs());
        let inside = if self.is_round {
            dx.hypot(dy) <= self.half_size.0
        } else {
            dx <= self.half_size.0 && dy <= self.half_size.1
        };
        inside && self.frames.contains(&frame)
    }
}

/// Labels by position, for one video: a region is hot if its centroid lies in a zone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Zones {
    /// Where the defects are.
    pub zones: Vec<DefectZone>,
    /// Frames with a lower id are skipped: no heat has built up during the contour scan.
    pub skip: u64,
}

impl Zones {
    /// Whether a region with this centroid is hot, or `None` in a skipped frame.
    pub fn label(&self, frame: u64, x: f64, y: f64) -> Option<bool> {
        (frame >= self.skip).then(|| self.zones.iter().any(|zone| zone.contains(frame, x, y)))
    }

    /// Scores alarms against the zones. Events that start in a skipped frame do not count.
    pub fn score(&self, events: &[Event]) -> ZoneScore {
        let labelled = |is_hot| {
            events.iter().filter(move |event| self.label(event.first_frame, event.x, event.y) == Some(is_hot))
        };
        let first_signal = labelled(true).map(|event| event.alarm_frame).min();
        ZoneScore { first_signal, inside: labelled(true).count(), outside: labelled(false).count() }
    }
}

/// The alarms against known defect zones: the paper's two indicators.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ZoneScore {
    /// The frame of the first alarm inside a zone.
    pub first_signal: Option<u64>,
    /// The number of events inside a zone.
    pub inside: usize,
    /// The number of events outside every zone: the misclassifications.
    pub outside: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_depends_on_position_and_frame() {
        let zones = vec![
            DefectZone::disc(10.0, 10.0, 5.0),
            DefectZone::rectangle((40.0, 9.0), (30.0, 0.0)).during(50..=60),
        ];
        let zones = Zones { zones, skip: 20 };
        assert_eq!(zones.label(19, 10.0, 10.0), None);
        assert_eq!([zones.label(20, 13.0, 14.0), zones.label(20, 14.0, 14.0)], [Some(true), Some(false)]);
        assert_eq!([zones.label(60, 40.0, 0.0), zones.label(61, 40.0, 0.0)], [Some(true), Some(false)]);
    }
}
