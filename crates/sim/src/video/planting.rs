//! The positions and onsets of a video's hot-spots.

use super::hot_spot::GaussianProfile;
use super::scan::Scan;
use super::{HotSpot, Stream, TICK, VideoParams, random};
use meltwatch_core::{Error, Result};
use rand::Rng;

impl VideoParams {
    /// Gives each hot-spot an equal interval of the video, and starts it under a laser early in that interval.
    pub(super) fn plant_hot_spots(&self, scan: &Scan) -> Result<Vec<HotSpot>> {
        let mut rng = random(self.seed, Stream::HotSpots, 0);
        let to_frames = |ticks: f64| (ticks * TICK * self.fps).ceil() as u64;
        let lead_in = to_frames(20.0);
        let interval = (self.frames as u64).saturating_sub(lead_in) / self.hot_spots.max(1) as u64;
        let duration = to_frames(f64::from(*self.tau.end()) + 10.0);
        let slack = interval.saturating_sub(duration);
        let plant = |index: usize| {
            let (earliest, shift) = (lead_in + index as u64 * interval, rng.gen_range(0..slack.max(1)));
            let position = |frame: u64| {
                (index..index + self.lasers)
                    .find_map(|laser| scan.position(laser % self.lasers, frame as f64 / self.fps))
            };
            let (frame, (x, y)) = (0..slack)
                .map(|step| earliest + (shift + step) % slack)
                .find_map(|frame| Some((frame, position(frame)?)))
                .ok_or_else(|| Error::InvalidParameter {
                    name: "hot_spots",
                    actual: self.hot_spots.to_string(),
                    expected: format!(
                        "few enough for each to have {duration} of the {} frames, starting under a laser",
                        self.frames
                    ),
                })?;
            let (area, tau) = (self.areas[index % self.areas.len()], rng.gen_range(self.tau.clone()));
            let gaussian = self.gaussian_hot_spots.then(|| GaussianProfile {
                peak: rng.gen_range(1.0..2.5),
                aspect_ratio: 2.5f64.powf(rng.gen_range(-1.0..1.0)),
            });
            let (x, y) = if gaussian.is_some() { (x, y) } else { (x.round(), y.round()) };
            Ok(HotSpot {
                frames_per_step: TICK * self.fps,
                gaussian,
                ..HotSpot::new(x, y, area, frame + 1, tau)
            })
        };
        (0..self.hot_spots).map(plant).collect()
    }
}
