//! The time of each frame, from its id and timestamp: gaps, repeats, reversals, and counters that wrap.

/// An interval of more than this many periods between two timestamps has frames missing.
const MAX_PERIODS: f64 = 1.75;

/// A frame's position in time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct FrameTime {
    /// The camera's id.
    pub id: u64,
    /// The number of frame periods since the first frame. It never wraps or decreases.
    pub count: u64,
    /// Seconds since the first frame. It never decreases.
    pub time: f64,
    /// Seconds since frame id 0, as a scan log counts them.
    pub log_time: f64,
}

/// How a frame follows its predecessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// It is later, and `dropped` frames are missing in between.
    Forward {
        dropped: u64,
    },
    /// The camera has restarted its counter or its clock, so the interval is unknown.
    Restart,
    Repeat,
    Reversal,
}

#[derive(Clone, Debug)]
pub(crate) struct Clock {
    fps: f64,
    /// The last frame that was accepted.
    pub now: FrameTime,
    is_started: bool,
    is_continuous: bool,
    timestamp: Option<f64>,
    /// The id and timestamp of the last frame, if it was a reversal.
    reversal: Option<(u64, Option<f64>)>,
    /// The frames that the counter has lost by wrapping.
    wrapped_count: f64,
}

impl Clock {
    pub fn new(fps: f64) -> Self {
        let now = FrameTime::default();
        Self {
            fps,
            now,
            is_started: false,
            is_continuous: false,
            timestamp: None,
            reversal: None,
            wrapped_count: 0.0,
        }
    }

    /// Accepts any id next, without counting frames as dropped.
    pub fn interrupt(&mut self) {
        self.is_continuous = false;
    }

    /// The id that a frame with only a timestamp gets: the number of frame periods since the first.
    pub fn id_at(&self, timestamp: f64) -> u64 {
        match self.timestamp.map(|last| timestamp - last) {
            Some(0.0) => self.now.id,
            Some(interval) => self.now.id.saturating_add(1).saturating_add(self.count_missing(interval)),
            None => self.now.id.saturating_add(self.is_started.into()),
        }
    }

    fn count_missing(&self, interval: f64) -> u64 {
        if interval * self.fps > MAX_PERIODS { (interval * self.fps).round() as u64 - 1 } else { 0 }
    }

    pub fn advance(&mut self, id: u64, timestamp: Option<f64>) -> Step {
        let (last_id, reversal) = (self.now.id, self.reversal.take());
        let interval = timestamp.zip(self.timestamp).map(|(now, last)| now - last);
        let wrap = (id < last_id && self.is_started).then(|| count_dropped_in_wrap(last_id, id)).flatten();
        let id_gap = if id > last_id { Some(id - last_id - 1) } else { wrap };
        let step = match id_gap.filter(|_| interval.is_none_or(|interval| interval >= 0.0)) {
            _ if !self.is_continuous => Step::Forward { dropped: 0 },
            Some(0) => Step::Forward { dropped: interval.map_or(0, |interval| self.count_missing(interval)) },
            Some(dropped) => Step::Forward { dropped },
            None if id == last_id => return Step::Repeat,
            None if reversal.is_some_and(|(first_id, first_time)| {
                id >= first_id && (id, timestamp) > (first_id, first_time)
            }) =>
            {
                Step::Restart
            }
            None => {
                self.reversal = Some((id, timestamp));
                return Step::Reversal;
            }
        };
        if let Some(dropped) = wrap {
            self.wrapped_count += (last_id - id) as f64 + dropped as f64 + 1.0;
        }
        let periods = match step {
            Step::Forward { dropped } => dropped.saturating_add(1).min(1 << 32),
            _ => 1,
        };
        let interval = interval.filter(|&interval| interval >= 0.0 && step != Step::Restart);
        let counter_time = (self.wrapped_count + id as f64) / self.fps;
        self.now = FrameTime {
            id,
            count: self.now.count.saturating_add(periods),
            time: self.now.time + interval.unwrap_or(periods as f64 / self.fps).min(1e6),
            log_time: interval.map_or(counter_time, |interval| self.now.log_time + interval),
        };
        (self.is_started, self.is_continuous, self.timestamp) = (true, true, timestamp);
        step
    }
}

/// The frames lost between `last` and `id`, if a counter of a usual width has just wrapped.
fn count_dropped_in_wrap(last: u64, id: u64) -> Option<u64> {
    [8, 16, 24, 31, 32, 48, 64].into_iter().find_map(|bits| {
        let max_id = u64::MAX >> (64 - bits);
        max_id.checked_sub(last)?.checked_add(id).filter(|&dropped| dropped <= (max_id / 64).min(1000))
    })
}

#[cfg(test)]
mod tests {
    use super::{Step::*, *};

    const NEXT: Step = Forward { dropped: 0 };

    fn steps<const N: usize>(ids: [u64; N]) -> [Step; N] {
        let mut clock = Clock::new(100.0);
        ids.map(|id| clock.advance(id, None))
    }

    #[test]
    fn gaps_repeats_and_reversals_are_distinguished() {
        assert_eq!(
            steps([0, 1, 2, 7, 7, 6, 8]),
            [NEXT, NEXT, NEXT, Forward { dropped: 4 }, Repeat, Reversal, NEXT]
        );
    }

    #[test]
    fn counter_may_wrap_or_restart() {
        assert_eq!(steps([65_534, 65_535, 0]), [NEXT; 3]);
        assert_eq!(steps([u64::MAX - 1, 2]), [NEXT, Forward { dropped: 3 }]);
        assert_eq!(steps([5000, 0, 1, 2]), [NEXT, Reversal, Restart, NEXT]);
    }

    #[test]
    fn log_time_continues_across_a_wrap() {
        let mut clock = Clock::new(100.0);
        let times = [254, 255, 0, 2].map(|id| (clock.advance(id, None), clock.now.log_time).1);
        assert_eq!(times, [2.54, 2.55, 2.56, 2.58]);
    }

    #[test]
    fn timestamps_reveal_dropped_frames_and_a_clock_reset() {
        let mut clock = Clock::new(100.0);
        let steps =
            [7.0, 7.012, 7.02, 7.06, 0.0, 0.01].map(|time| clock.advance(clock.id_at(time), Some(time)));
        assert_eq!(steps, [NEXT, NEXT, NEXT, Forward { dropped: 3 }, Reversal, Restart]);
        assert_eq!(clock.now.id, 7);
    }
}
