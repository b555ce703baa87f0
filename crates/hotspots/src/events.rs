//! Hits at one position become one event, and a rule decides when it is an alarm.

use crate::clock::FrameTime;
use crate::location::Locator;
use crate::{IntensityRange, ScanLog, Trace};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The most events that can be open at one time.
const CAPACITY: usize = 256;
/// Hits within this distance in pixels belong to one event, however small they are.
const MIN_MERGE_RADIUS: f64 = 3.0;

/// One hot-spot. Frames are the ids that were pushed, and lengths are pixels unless their name says otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// Its number, from 1 in the order of the alarms. It is 0 before the alarm.
    pub id: u64,
    /// The frame in which it was first seen apart from the laser.
    pub first_frame: u64,
    /// The frame whose `push` raised the alarm.
    pub alarm_frame: u64,
    /// The last frame in which it has been seen.
    pub last_frame: u64,
    /// Seconds from the start of the first frame to the end of the last.
    pub duration: f64,
    /// The column of its centroid. That of a small spot is refined after the alarm, once the laser has left it.
    pub x: f64,
    /// The row of its centroid.
    pub y: f64,
    /// Its largest area.
    pub area: f64,
    /// From 0 to 1. By default it grows with the time spent hot: 0.5 is 33 ms at white. With the
    /// paper's method, it is the classifier's highest probability.
    pub score: f64,
    /// How often it was classified as hot: by default once a frame, and at most about 500 times a second; once
    /// a curve with the paper's method.
    pub hits: u32,
    /// The time constant of its cooling in seconds, once it has cooled measurably below white.
    pub cooling_time: Option<f64>,
    /// Its layer, from the scan log or from [`first_layer`](crate::DetectorParams::first_layer).
    pub layer: Option<u32>,
    /// Its x on the plate, given a [calibration](crate::DetectorParams::calibration).
    pub plate_x_mm: Option<f64>,
    /// Its y on the plate.
    pub plate_y_mm: Option<f64>,
    /// The height of the middle of its layer.
    pub plate_z_mm: Option<f64>,
    /// The diameter of a disc with its area on the plate.
    pub diameter_mm: Option<f64>,
    /// The part that it lies in. In a live loop, [`Detector::assign_part`](crate::Detector::assign_part) sets it.
    pub part_name: Option<String>,
    /// Its brightness from the first frame on.
    pub curve: Trace,
}

/// Decides when the hits at one position are an alarm. It is called after each hit until it returns true, inside
/// `push`, so it should be fast. A closure from `&Event` to `bool` is one.
pub trait AlarmRule: Send + Sync {
    /// Whether to raise the alarm now. `candidate.alarm_frame` is the current frame.
    fn is_alarm(&self, candidate: &Event) -> bool;
}

impl<F: Fn(&Event) -> bool + Send + Sync> AlarmRule for F {
    fn is_alarm(&self, candidate: &Event) -> bool {
        self(candidate)
    }
}

/// Alarms at the n-th hit at one position. The default rule is `HitsInPlace(1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HitsInPlace(pub u32);

impl AlarmRule for HitsInPlace {
    fn is_alarm(&self, candidate: &Event) -> bool {
        candidate.hits >= self.0
    }
}

/// What the methods know about a frame besides its pixels. They work in the region of interest's coordinates.
pub(crate) struct FrameContext<'a> {
    pub now: FrameTime,
    pub range: IntensityRange,
    pub layer: Option<u32>,
    /// The (x, y) of the region of interest in the frame.
    pub origin: (f64, f64),
    pub scan_log: Option<&'a ScanLog>,
    pub locator: &'a Locator,
}

impl FrameContext<'_> {
    pub fn to_frame(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (x + self.origin.0, y + self.origin.1)
    }

    /// Whether the scan log has a laser within 2 pixels of the box with this centre and half size.
    pub fn has_logged_laser(&self, centre: (f64, f64), half_size: (f64, f64)) -> bool {
        let (x, y) = self.to_frame(centre);
        let is_inside = |laser: (f64, f64)| {
            (laser.0 - x).abs() <= half_size.0 + 2.0 && (laser.1 - y).abs() <= half_size.1 + 2.0
        };
        self.scan_log.is_some_and(|log| log.positions(self.now.log_time).any(is_inside))
    }
}

/// A region that was classified as hot.
pub(crate) struct Hit<'a> {
    pub first: FrameTime,
    pub last: FrameTime,
    pub centre: (f64, f64),
    pub area: f64,
    pub score: f64,
    pub cooling_time: Option<f64>,
    pub curve: &'a Trace,
}

struct OpenEvent {
    event: Event,
    first: FrameTime,
    /// The count of the last frame in which it was hit or known to be occluded.
    last_count: u64,
    is_confirmed: bool,
}

pub(crate) struct EventLog {
    fps: f64,
    rule: Arc<dyn AlarmRule>,
    /// An event ends after this many frames without a hit.
    timeout_frames: u64,
    needs_confirmation: bool,
    open: Vec<OpenEvent>,
    alarm_count: u64,
    pub alarms: Vec<Event>,
    pub ended: Vec<Event>,
}

impl EventLog {
    pub fn new(fps: f64, rule: Arc<dyn AlarmRule>, timeout_frames: u64, needs_confirmation: bool) -> Self {
        let (alarms, ended) = (Vec::with_capacity(CAPACITY), Vec::with_capacity(2 * CAPACITY));
        let open = Vec::with_capacity(CAPACITY);
        Self { fps, rule, timeout_frames, needs_confirmation, open, alarm_count: 0, alarms, ended }
    }

    pub fn begin_frame(&mut self) {
        self.alarms.clear();
        self.ended.clear();
    }

    pub fn has_open_alarm(&self) -> bool {
        self.open.iter().any(|open| open.event.id > 0)
    }

    /// Returns false if the capacity is exceeded.
    pub fn add_hit(&mut self, context: &FrameContext, hit: &Hit) -> bool {
        let centre = context.to_frame(hit.centre);
        let index = match self.find_nearest(centre, hit.area) {
            Some(index) => index,
            None if self.open.len() == CAPACITY => return false,
            None => self.open_event(context, hit),
        };
        let open = &mut self.open[index];
        let event = &mut open.event;
        open.last_count = context.now.count;
        event.last_frame = hit.last.id;
        event.duration = (hit.last.time - open.first.time).max(0.0) + self.fps.recip();
        event.score = event.score.max(hit.score);
        event.hits = event.hits.saturating_add(1);
        let is_same_spot = hit.first.count == open.first.count;
        if is_same_spot {
            (event.curve, event.cooling_time) = (*hit.curve, hit.cooling_time);
        }
        let position = if is_same_spot || event.id == 0 { centre } else { (event.x, event.y) };
        if position != (event.x, event.y) || hit.area > event.area {
            (event.area, (event.x, event.y)) = (event.area.max(hit.area), position);
            context.locator.locate(event);
        }
        self.evaluate_rule(index, context.now);
        true
    }

    /// Keeps the event of this hit open while the laser occludes it.
    pub fn keep_open(&mut self, context: &FrameContext, hit: &Hit) {
        if let Some(index) = self.find_nearest(context.to_frame(hit.centre), hit.area) {
            self.open[index].last_count = context.now.count;
        }
    }

    /// Records that the trained model has found a hot curve at this position.
    #[cfg(feature = "paper")]
    pub fn confirm(&mut self, context: &FrameContext, centre: (f64, f64)) {
        if let Some(index) = self.find_nearest(context.to_frame(centre), f64::INFINITY) {
            self.open[index].is_confirmed = true;
            self.evaluate_rule(index, context.now);
        }
    }

    /// Ends the events that have had no hit for the timeout plus `extra_frames`.
    pub fn end_expired(&mut self, now: FrameTime, extra_frames: u64) {
        let timeout_frames = self.timeout_frames + extra_frames;
        self.end_where(|open| now.count - open.last_count > timeout_frames);
    }

    pub fn end_all(&mut self) {
        self.end_where(|_| true);
    }

    fn end_where(&mut self, has_ended: impl Fn(&OpenEvent) -> bool) {
        let ended = self.open.extract_if(.., |open| has_ended(open));
        self.ended.extend(ended.map(|open| open.event).filter(|event| event.id > 0));
    }

    fn open_event(&mut self, context: &FrameContext, hit: &Hit) -> usize {
        let logged_layer = context.scan_log.and_then(|log| log.layer_at(hit.first.log_time));
        let event = Event {
            id: 0,
            first_frame: hit.first.id,
            alarm_frame: context.now.id,
            last_frame: hit.last.id,
            duration: 0.0,
            x: 0.0,
            y: 0.0,
            area: 0.0,
            score: 0.0,
            hits: 0,
            cooling_time: None,
            layer: logged_layer.or(context.layer),
            plate_x_mm: None,
            plate_y_mm: None,
            plate_z_mm: None,
            diameter_mm: None,
            part_name: None,
            curve: *hit.curve,
        };
        let (last_count, is_confirmed) = (context.now.count, !self.needs_confirmation);
        self.open.push(OpenEvent { event, first: hit.first, last_count, is_confirmed });
        self.open.len() - 1
    }

    fn evaluate_rule(&mut self, index: usize, now: FrameTime) {
        let OpenEvent { event, is_confirmed, .. } = &mut self.open[index];
        if *is_confirmed && event.id == 0 {
            event.alarm_frame = now.id;
            if self.rule.is_alarm(event) {
                self.alarm_count += 1;
                event.id = self.alarm_count;
                self.alarms.push(event.clone());
            }
        }
    }

    /// The closest open event that overlaps the centre of this region, and whose centre the region could overlap.
    fn find_nearest(&self, (x, y): (f64, f64), area: f64) -> Option<usize> {
        let squares = self.open.iter().enumerate().filter_map(|(index, OpenEvent { event, .. })| {
            let square = (event.x - x).powi(2) + (event.y - y).powi(2);
            (square <= MIN_MERGE_RADIUS.powi(2) || 2.0 * square <= event.area.min(area))
                .then_some((index, square))
        });
        squares.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }
}
