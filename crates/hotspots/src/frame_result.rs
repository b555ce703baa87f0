use crate::Event;
use meltwatch_core::{UnassessedReason, Verdict};

/// A conclusion that also holds for the frames before the one that revealed it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Revision {
    /// A gap replaces assessed and idle frames. The warm-up replaces dark frames.
    pub reason: UnassessedReason,
    pub seconds: f64,
}

/// What one [`push`](crate::Detector::push) or [`flush`](crate::Detector::flush) found.
#[derive(Clone, Copy, Debug)]
pub struct FrameResult<'a> {
    pub(crate) alarms: &'a [Event],
    pub(crate) ended: &'a [Event],
    pub(crate) unassessed: Option<UnassessedReason>,
    pub(crate) dropped: u64,
    pub(crate) has_open_event: bool,
    pub(crate) revision: Option<Revision>,
}

impl<'a> FrameResult<'a> {
    /// The hot-spots that are alarmed in this frame. Each is alarmed once.
    pub fn alarms(&self) -> std::slice::Iter<'a, Event> {
        self.alarms.iter()
    }

    /// The alarmed hot-spots that have ended, with their full duration and curve.
    pub fn ended(&self) -> std::slice::Iter<'a, Event> {
        self.ended.iter()
    }

    /// Why this frame, or the interval before it, was not assessed. The warm-up and a pause are no
    /// [gap](UnassessedReason::is_gap).
    pub fn not_assessed(&self) -> Option<UnassessedReason> {
        let dropped = (self.dropped > 0).then_some(UnassessedReason::Dropped);
        self.unassessed.filter(|reason| reason.is_gap()).or(dropped).or(self.unassessed)
    }

    /// The number of frames that are missing before this one.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// The verdict on this frame alone: anomalous while an alarmed hot-spot lasts.
    pub fn verdict(&self) -> Verdict {
        let mut coverage = meltwatch_core::Coverage::default();
        match self.not_assessed() {
            Some(reason) => coverage.add_unassessed(reason, 1),
            None => coverage.add_assessed(1),
        }
        Verdict::new(usize::from(self.has_open_event || !self.alarms.is_empty()), &coverage)
    }
}
