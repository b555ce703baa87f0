use serde::{Deserialize, Serialize};

/// The most samples in a [`Trace`].
const CAPACITY: usize = 32;

/// A brightness curve of any length in fixed memory: when it is full, every second sample is dropped.
/// Values are contrasts: 0 is the background and 1 is white.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "TraceRecord", from = "TraceRecord")]
pub struct Trace {
    values: [f32; CAPACITY],
    len: usize,
    step: u64,
}

impl Trace {
    pub(crate) fn new(step: u64) -> Self {
        Self { values: [0.0; CAPACITY], len: 0, step }
    }

    /// Records the value that was read `age` frames after the first. A sample that was missed is NaN.
    pub(crate) fn record(&mut self, age: u64, value: f32) {
        while age >= self.len as u64 * self.step {
            if self.len == CAPACITY {
                (0..CAPACITY / 2).for_each(|index| self.values[index] = self.values[2 * index]);
                (self.len, self.step) = (CAPACITY / 2, 2 * self.step);
            }
            self.values[self.len] = if age < (self.len as u64 + 1) * self.step { value } else { f32::NAN };
            self.len += 1;
        }
    }

    /// The samples. One that fell into a gap in the frames is NaN.
    pub fn values(&self) -> &[f32] {
        &self.values[..self.len]
    }

    /// The frames from one sample to the next.
    pub fn step(&self) -> u64 {
        self.step
    }
}

impl PartialEq for Trace {
    fn eq(&self, other: &Self) -> bool {
        let bits = |value: &f32| value.to_bits();
        self.step == other.step && self.values().iter().map(bits).eq(other.values().iter().map(bits))
    }
}

/// The serialised form. JSON has no NaN, so a missing sample is `None`.
#[derive(Serialize, Deserialize)]
struct TraceRecord {
    values: Vec<Option<f32>>,
    step: u64,
}

impl From<Trace> for TraceRecord {
    fn from(trace: Trace) -> Self {
        Self {
            values: trace.values().iter().map(|&value| (!value.is_nan()).then_some(value)).collect(),
            step: trace.step,
        }
    }
}

impl From<TraceRecord> for Trace {
    fn from(TraceRecord { values, step }: TraceRecord) -> Self {
        let sample = |index: usize| values.get(index).copied().flatten().unwrap_or(f32::NAN);
        Self { values: std::array::from_fn(sample), len: values.len().min(CAPACITY), step }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_curve_is_subsampled_evenly() {
        let mut trace = Trace::new(1);
        (0..100).for_each(|age| trace.record(age, age as f32));
        assert_eq!(trace.step(), 4);
        assert_eq!(trace.values(), (0..25).map(|index| 4.0 * index as f32).collect::<Vec<_>>());
    }
}
