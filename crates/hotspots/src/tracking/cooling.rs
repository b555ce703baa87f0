//! The cooling time constant: a least-squares line through the logarithm of the contrast.

/// The fewest samples, and the smallest fall of the fitted logarithm, that give an estimate.
const MIN_SAMPLES: f32 = 3.0;
const MIN_LOG_DECAY: f32 = 0.02;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CoolingFit {
    count: f32,
    mean_time: f32,
    mean_log: f32,
    time_variation: f32,
    covariation: f32,
}

impl CoolingFit {
    pub fn add(&mut self, time: f32, contrast: f32) {
        let (log, time_step) = (contrast.ln(), time - self.mean_time);
        self.count += 1.0;
        self.mean_time += time_step / self.count;
        self.mean_log += (log - self.mean_log) / self.count;
        self.time_variation += time_step * (time - self.mean_time);
        self.covariation += time_step * (log - self.mean_log);
    }

    /// In the unit of the times; `None` until the spot has cooled measurably.
    pub fn time_constant(&self) -> Option<f32> {
        let time_constant = -self.time_variation / self.covariation;
        let duration = (12.0 * self.time_variation / self.count).sqrt();
        (self.count >= MIN_SAMPLES && duration / time_constant >= MIN_LOG_DECAY).then_some(time_constant)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exponential_gives_its_time_constant_and_a_constant_gives_none() {
        let (mut cooling, mut constant) = (CoolingFit::default(), CoolingFit::default());
        for time in [0.0, 0.01, 0.03, 0.04f32] {
            cooling.add(time, 0.9 * (-time / 0.08).exp());
            constant.add(time, 0.9);
        }
        assert!((cooling.time_constant().unwrap() - 0.08).abs() < 1e-4);
        assert_eq!(constant.time_constant(), None);
    }
}
