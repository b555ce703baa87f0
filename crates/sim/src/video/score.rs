use super::HotSpot;

/// An alarm farther than this from a hot-spot, in pixels, is not for that hot-spot.
const RADIUS: f64 = 5.0;
/// An alarm may come this many steps after a hot-spot has gone: a curve takes that long to collect.
const GRACE: f64 = 10.0;

/// Alarms compared with the planted truth.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// For each hot-spot, the frames from its onset to its first alarm, or `None` if it was missed.
    pub delays: Vec<Option<u64>>,
    /// Alarms for a hot-spot that had one already.
    pub repeats: usize,
    /// Alarms for no hot-spot.
    pub false_alarms: usize,
}

impl Score {
    /// Scores alarms, given as (frame, x, y). One counts for a hot-spot if it is within 5 pixels of its
    /// centre, and comes during its life or up to 10 frames (at 300 fps) later.
    pub fn new(truth: &[HotSpot], alarms: impl IntoIterator<Item = (u64, f64, f64)>) -> Self {
        let mut score = Self { delays: vec![None; truth.len()], ..Self::default() };
        for (frame, x, y) in alarms {
            let is_for = |spot: &HotSpot| {
                let last = spot.end().saturating_add((GRACE * spot.frames_per_step) as u64);
                (spot.onset..=last).contains(&frame) && (x - spot.x).hypot(y - spot.y) <= RADIUS
            };
            let Some(index) = truth.iter().rposition(is_for) else {
                score.false_alarms += 1;
                continue;
            };
            let (delay, first) = (frame - truth[index].onset, &mut score.delays[index]);
            score.repeats += usize::from(first.is_some());
            *first = Some(first.map_or(delay, |first| first.min(delay)));
        }
        score
    }

    /// Adds the score of another video.
    pub fn add(&mut self, other: &Self) {
        self.delays.extend(&other.delays);
        self.repeats += other.repeats;
        self.false_alarms += other.false_alarms;
    }

    /// The number of hot-spots that were alarmed.
    pub fn found(&self) -> usize {
        self.delays.iter().flatten().count()
    }

    /// The number that were alarmed at most `frames` after their onset.
    pub fn found_within(&self, frames: u64) -> usize {
        self.delays.iter().flatten().filter(|&&delay| delay <= frames).count()
    }

    /// The median delay, in frames, of those that were alarmed.
    pub fn median_delay(&self) -> Option<u64> {
        let mut delays: Vec<u64> = self.delays.iter().flatten().copied().collect();
        delays.sort_unstable();
        delays.get(delays.len() / 2).copied()
    }
}
