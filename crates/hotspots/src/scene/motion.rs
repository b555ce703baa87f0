//! Distinguishes a scanning laser from a glint on the recoater, which is small and moves uniformly.

use super::foreground::MovingLight;

/// Light with less than this fraction of the lasers' typical area is no laser.
const MIN_AREA_FRACTION: f32 = 0.05;
/// Light with this fraction of the typical area is a laser, however it moves.
const CERTAIN_AREA_FRACTION: f32 = 0.7;
/// Motion is not uniform if it departs from the prediction by this many pixels, and by half of the step.
const MIN_DEVIATION: f32 = 2.0;
/// The weight of one measurement in the typical area, once there are many.
const MIN_WEIGHT: f32 = 0.02;

#[derive(Debug, Default)]
pub(super) struct MotionFilter {
    /// The time and centre of the last two measurements that had light, the newest first.
    path: [Option<(f64, (f32, f32))>; 2],
    /// One bit for each of the last 8 measurements: whether it resembled a laser.
    votes: u8,
    typical_area: f32,
    sample_count: u32,
}

impl MotionFilter {
    /// Adds a measurement. Returns whether it resembles a laser, as do `min_votes` of the last 8.
    pub fn update(&mut self, time: f64, light: MovingLight, min_votes: u32) -> bool {
        let has_light = light.area > MIN_AREA_FRACTION * self.typical_area;
        let is_large = self.sample_count > 0 && light.area >= CERTAIN_AREA_FRACTION * self.typical_area;
        let is_laser = has_light && (is_large || self.is_accelerating(time, light.centre));
        self.path = if has_light { [Some((time, light.centre)), self.path[0]] } else { self.path };
        self.votes = self.votes << 1 | u8::from(is_laser);
        let is_scanning = is_laser && self.votes.count_ones() >= min_votes;
        if is_scanning {
            self.sample_count = self.sample_count.saturating_add(1);
            self.typical_area +=
                (self.sample_count as f32).recip().max(MIN_WEIGHT) * (light.area - self.typical_area);
        }
        is_scanning
    }

    fn is_accelerating(&self, time: f64, (x, y): (f32, f32)) -> bool {
        let [Some((last_time, last)), Some((first_time, first))] = self.path else { return false };
        let scale = ((time - last_time) / (last_time - first_time)) as f32;
        let step = (scale * (last.0 - first.0), scale * (last.1 - first.1));
        let error = (x - last.0 - step.0).abs() + (y - last.1 - step.1).abs();
        error > MIN_DEVIATION.max(0.5 * (step.0.abs() + step.1.abs()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_scanning(filter: &mut MotionFilter, area: f32, x: impl Fn(u16) -> u16) -> usize {
        let light = |index| MovingLight { area, centre: (x(index).into(), 5.0) };
        (0..40).filter(|&index| filter.update(index.into(), light(index), 3)).count()
    }

    #[test]
    fn hatching_is_scanning_and_a_small_uniform_glint_is_not() {
        let mut filter = MotionFilter::default();
        assert!(count_scanning(&mut filter, 50.0, |index| 10 * (index % 2)) >= 35);
        assert_eq!(count_scanning(&mut filter, 0.0, |_| 0), 0);
        assert_eq!(count_scanning(&mut filter, 10.0, |index| 3 * index), 0);
        assert!(count_scanning(&mut filter, 50.0, |index| 3 * index) >= 38);
    }
}
