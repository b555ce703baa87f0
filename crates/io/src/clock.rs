//! The frame rate and the dropped frames that a sequence of timestamps implies.

use meltwatch_core::statistics::median;

/// The number of consecutive intervals over which a rate must hold to count as sustained.
const WINDOW: usize = 8;
/// The relative deviation of an interval from the period that counts as jitter.
const JITTER: f64 = 0.1;
/// The relative deviation of the measured rate up to which the stated rate is kept.
const RATE_TOLERANCE: f64 = 0.02;
/// Bounds the ids that a corrupt timestamp can produce.
const MAX_ID_STEP: f64 = 1e9;

/// A regular clock at the highest sustained rate of the timestamps.
#[derive(Debug, PartialEq)]
pub(crate) struct Clock {
    pub rate: f64,
    /// The periods from the first image to each. A dropped frame or a lower rate gives a step above 1.
    pub ids: Vec<u64>,
    /// The time of each image from the first.
    pub timestamps: Vec<f64>,
}

impl Clock {
    /// Fits ascending `times` that are rounded to multiples of `resolution`. Returns `None` if they span no time.
    pub fn fit(times: &[f64], resolution: f64, stated_rate: Option<f64>) -> Option<Self> {
        let timestamps: Vec<f64> = times.iter().map(|time| time - times[0]).collect();
        let intervals: Vec<f64> = timestamps.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let duration = *timestamps.last().filter(|duration| duration.is_finite() && **duration > 0.0)?;
        if !times.is_sorted() {
            return None;
        }
        let typical = shortest_sustained_interval(&intervals)?;
        let stated_rate = stated_rate.filter(|rate| rate.is_finite() && *rate > 0.0);

        // With a resolution near the period, one interval cannot tell a dropped frame from rounding.
        if let Some(rate) = stated_rate
            && resolution * rate > 0.4
            && (typical - 1.0 / rate).abs() < 0.999 * resolution
        {
            let max_error = if times[0] == 0.0 { 0.501 } else { 0.999 } * resolution;
            let ids = accumulate_ids(&timestamps, |time, id| ((time - max_error) * rate).ceil() - id as f64);
            if ids[intervals.len()] as f64 / rate <= (1.0 + RATE_TOLERANCE) * duration + resolution {
                let timestamps = ids.iter().map(|&id| id as f64 / rate).collect();
                return Some(Self { rate, ids, timestamps });
            }
        }

        let period = refine_period(&intervals, typical, resolution);
        let rate =
            stated_rate.filter(|rate| (rate * period - 1.0).abs() < RATE_TOLERANCE).unwrap_or(1.0 / period);
        let tolerance = tolerance(period, resolution) * rate;
        // The remainder carries over while the rate is lower, so that ids stay proportional to time.
        let (mut previous_time, mut remainder) = (0.0, 0.0);
        let ids = accumulate_ids(&timestamps, |time, _| {
            let periods = (time - std::mem::replace(&mut previous_time, time)) * rate;
            let elapsed = if periods <= 1.0 + tolerance { 1.0 } else { periods + remainder };
            remainder = elapsed - elapsed.round();
            elapsed.round()
        });
        Some(Self { rate, ids, timestamps })
    }

    /// A note for each of the first ranges of images whose rate is lower than `self.rate`.
    pub fn describe_rate_changes(&self) -> Vec<String> {
        let is_slow =
            |index: &usize| (self.timestamps[index + 1] - self.timestamps[*index]) * self.rate > 1.2;
        let indices: Vec<usize> = (0..self.ids.len() - 1).filter(is_slow).collect();
        let ranges = indices.chunk_by(|a, b| a + 1 == *b).filter(|range| range.len() >= WINDOW / 2);
        let describe = |range: &[usize]| {
            let (first, last) = (range[0], range[0] + range.len());
            let rate = range.len() as f64 / (self.timestamps[last] - self.timestamps[first]);
            format!(
                "The frame rate is {rate:.1} fps from image {first} to {last}, in place of {:.1}.",
                self.rate
            )
        };
        ranges.take(3).map(describe).collect()
    }
}

/// Ids from 0. `count_step` gets an image's time and the previous id, and its result is clamped to at least 1.
fn accumulate_ids(timestamps: &[f64], mut count_step: impl FnMut(f64, u64) -> f64) -> Vec<u64> {
    let later = timestamps[1..].iter().scan(0, |id, &time| {
        *id += (count_step(time, *id).min(MAX_ID_STEP) as u64).max(1);
        Some(*id)
    });
    std::iter::once(0).chain(later).collect()
}

/// The median interval, or that of a window in which it is shorter by more than jitter explains.
fn shortest_sustained_interval(intervals: &[f64]) -> Option<f64> {
    let mut sorted = intervals.to_vec();
    let overall = *sorted.select_nth_unstable_by((intervals.len() - 1) / 2, f64::total_cmp).1;
    let is_steady = |window: &&[f64], centre: f64| {
        window.iter().filter(|interval| (**interval / centre - 1.0).abs() <= JITTER).count() >= WINDOW - 1
    };
    let windows = intervals
        .chunks_exact(WINDOW)
        .filter_map(|window| median(&mut window.to_vec()).filter(|&centre| is_steady(&window, centre)));
    Some(windows.filter(|&interval| interval < (1.0 - JITTER) * overall).fold(overall, f64::min))
}

/// The mean of the intervals that span one period.
fn refine_period(intervals: &[f64], typical: f64, resolution: f64) -> f64 {
    let max_deviation = tolerance(typical, resolution).max(typical / 4.0);
    let is_single = |interval: &&f64| typical == 0.0 || (**interval - typical).abs() <= max_deviation;
    let single = intervals.iter().filter(is_single);
    single.clone().sum::<f64>() / single.count() as f64
}

/// The deviation from `period` that jitter or rounding explains.
fn tolerance(period: f64, resolution: f64) -> f64 {
    let rounding = if period > 1.5 * resolution { 1.001 * resolution } else { 0.0 };
    rounding.max(JITTER * period)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit_rounded(ids: &[u64], fps: f64, resolution: f64, stated_rate: Option<f64>) -> Clock {
        let times: Vec<f64> =
            ids.iter().map(|&id| (id as f64 / fps / resolution).round() * resolution).collect();
        Clock::fit(&times, resolution, stated_rate).unwrap()
    }

    #[test]
    fn dropped_frames_are_exact_at_every_integer_rate() {
        let ids: Vec<u64> = (0..200).filter(|id| id % 41 != 40).collect();
        for fps in (10..=1000).map(f64::from) {
            for resolution in [1.0 / fps, 1e-3, 1.0 / 90_000.0] {
                let clock = fit_rounded(&ids, fps, resolution, Some(fps));
                assert_eq!((clock.rate, &clock.ids), (fps, &ids), "{fps} fps, resolution {resolution}");
            }
        }
    }

    #[test]
    fn drop_count_is_exact_when_timestamps_repeat() {
        let ids: Vec<u64> = (0..200).filter(|id| id % 41 != 40).collect();
        let clock = fit_rounded(&ids, 1500.0, 1e-3, Some(1500.0));
        assert_eq!(clock.ids.last(), Some(&199));
        assert!(clock.ids.iter().zip(&ids).all(|(actual, expected)| actual.abs_diff(*expected) <= 1));
    }

    #[test]
    fn highest_sustained_rate_is_the_base_even_in_the_minority() {
        let ids: Vec<u64> = (0..40).chain((40..2000).step_by(10)).collect();
        for stated_rate in [None, Some(30.0), Some(300.0)] {
            let clock = fit_rounded(&ids, 300.0, 1e-9, stated_rate);
            assert!((clock.rate - 300.0).abs() < 1e-3);
            assert_eq!(clock.ids, ids);
            assert!(clock.describe_rate_changes()[0].contains("30.0 fps from image 40"));
        }
    }

    #[test]
    fn ids_follow_time_at_a_non_integer_rate_ratio() {
        let fast = (0..50).map(|index| f64::from(index) / 300.0);
        let times: Vec<f64> =
            fast.chain((0..=100).map(|index| 50.0 / 300.0 + f64::from(index) / 200.0)).collect();
        assert_eq!(Clock::fit(&times, 1e-9, None).unwrap().ids.last(), Some(&200));
    }

    #[test]
    fn jitter_and_drift_are_not_dropped_frames() {
        let time = |index: u32| (f64::from(index) * 1.005 + 0.08 * f64::from(index * 7).sin()) / 300.0;
        let clock = Clock::fit(&(0..5000).map(time).collect::<Vec<_>>(), 1e-9, Some(300.0)).unwrap();
        assert_eq!((clock.rate, clock.ids.last()), (300.0, Some(&4999)));
    }
}
