//! Whether a laser is scanning, and the count of the layers between the pauses.

use super::foreground::MovingLight;
use super::motion::MotionFilter;

/// The number of the last 8 measurements that must resemble a laser.
const MIN_VOTES: u32 = 3;
/// While a laser is scanning, it is measured at this interval in seconds, and otherwise at every reading.
const SCANNING_INTERVAL: f64 = 0.012;

#[derive(Debug)]
pub(super) struct Activity {
    min_pause: f64,
    filter: MotionFilter,
    last_scan_time: Option<f64>,
    is_layer_ended: bool,
    /// The number of pauses between exposures; `None` once one may have been missed.
    layer_index: Option<u32>,
    /// The typical foreground area while a laser is scanning.
    pub lit_area: f32,
    lit_area_count: u32,
}

impl Activity {
    pub fn new(min_pause: f64) -> Self {
        Self {
            min_pause,
            filter: MotionFilter::default(),
            last_scan_time: None,
            is_layer_ended: false,
            layer_index: Some(0),
            lit_area: 0.0,
            lit_area_count: 0,
        }
    }

    pub fn is_due(&self, time: f64) -> bool {
        self.is_layer_ended
            || self.seconds_since_scan(time).is_none_or(|seconds| seconds >= SCANNING_INTERVAL)
    }

    /// Adds a measurement, and returns whether a laser is scanning.
    pub fn update(&mut self, time: f64, light: MovingLight) -> bool {
        let is_scanning = self.filter.update(time, light, MIN_VOTES);
        if is_scanning {
            let starts_layer = self.last_scan_time.is_some() && (self.is_layer_ended || self.is_paused(time));
            self.layer_index = self.layer_index.map(|index| index.saturating_add(starts_layer.into()));
            (self.last_scan_time, self.is_layer_ended) = (Some(time), false);
        }
        is_scanning
    }

    pub fn add_lit_area(&mut self, area: f32) {
        self.lit_area_count = (self.lit_area_count + 1).min(32);
        self.lit_area += (area - self.lit_area) / self.lit_area_count as f32;
    }

    pub fn seconds_since_scan(&self, time: f64) -> Option<f64> {
        self.last_scan_time.map(|last| time - last)
    }

    pub fn is_paused(&self, time: f64) -> bool {
        self.seconds_since_scan(time).is_some_and(|seconds| seconds >= self.min_pause)
    }

    pub fn end_layer(&mut self) {
        self.is_layer_ended = true;
    }

    /// Records that nothing was observed for the `seconds` before `time`. A gap as long as a pause may hide any number of layers.
    pub fn skip(&mut self, time: f64, seconds: f64) {
        if self.is_layer_ended || seconds <= 0.0 {
            return;
        }
        if seconds >= self.min_pause {
            self.layer_index = None;
        }
        // Time that was not observed is no evidence of a pause.
        if !self.is_paused(time - seconds) {
            self.last_scan_time = self.last_scan_time.map(|last| last + seconds);
        }
    }

    pub fn layer_index(&self) -> Option<u32> {
        self.layer_index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(activity: &mut Activity, start: f64) -> Option<u32> {
        for step in 0..10u8 {
            let light = MovingLight { area: 50.0, centre: (f32::from(step % 2) * 20.0, 0.0) };
            activity.update(start + 0.002 * f64::from(step), light);
        }
        activity.layer_index()
    }

    #[test]
    fn pauses_and_explicit_ends_count_layers_until_a_long_gap() {
        let mut activity = Activity::new(0.15);
        assert_eq!([0.0, 0.1, 1.0].map(|start| scan(&mut activity, start)), [Some(0), Some(0), Some(1)]);
        activity.end_layer();
        assert_eq!(scan(&mut activity, 1.05), Some(2));
        activity.skip(1.3, 0.2);
        assert_eq!(scan(&mut activity, 2.0), None);
    }
}
