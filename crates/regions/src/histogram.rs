use meltwatch_core::statistics::quantile_index;
use meltwatch_core::{Pixel, Result, check};

/// Counts of grey values, from which thresholds and levels are read. NaN and infinities are left out.
///
/// ```
/// # use meltwatch_regions::Histogram;
/// let histogram = Histogram::from_values([10u8, 11, 12, 200, 210]);
/// assert_eq!(histogram.quantile(0.5), Some(12.0));
/// assert_eq!(histogram.otsu().map(|split| split.level), Some(12.0));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    /// The value at the centre of the first bin, and the distance between centres.
    first: f64,
    width: f64,
    counts: Vec<u64>,
}

/// A division of grey values into a dark and a bright class.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct OtsuThreshold {
    /// The highest value of the dark class.
    pub level: f32,
    /// The mean of the dark class.
    pub dark: f32,
    /// The mean of the bright class.
    pub bright: f32,
    /// The fraction of the variance that lies between the classes: 0.64 for a normal distribution, 1 for two constant classes.
    pub separation: f32,
}

impl Histogram {
    /// An empty histogram of `bins` bins, whose centres run from `lowest` to `highest`. Values beyond
    /// them count in the end bins. `new(0.0, 255.0, 256)` has one bin for each 8-bit value.
    pub fn new(lowest: f32, highest: f32, bins: usize) -> Result<Self> {
        check::ensure_in_range("bins", bins, 2..=1 << 24)?;
        check::ensure_positive("highest - lowest", f64::from(highest) - f64::from(lowest))?;
        Ok(Self::spanning(lowest, highest, bins))
    }

    fn spanning(lowest: f32, highest: f32, bins: usize) -> Self {
        let range = (f64::from(highest) - f64::from(lowest)).max(f32::MIN_POSITIVE.into());
        Self { first: lowest.into(), width: range / (bins - 1) as f64, counts: vec![0; bins] }
    }

    /// The histogram of `values`: a bin for each integer, or 65,536 bins over the range of floats.
    pub fn from_values<P: Pixel>(values: impl IntoIterator<Item = P, IntoIter: Clone>) -> Self {
        let values = values.into_iter();
        let mut histogram = match P::FULL_SCALE {
            Some(full_scale) => Self::spanning(0.0, full_scale.into(), usize::from(full_scale) + 1),
            None => {
                let finite = values.clone().map(Into::<f32>::into).filter(|value| value.is_finite());
                let (low, high) =
                    finite.fold((f32::MAX, f32::MIN), |(low, high), v| (low.min(v), high.max(v)));
                Self::spanning(low, high, 1 << 16)
            }
        };
        histogram.add(values);
        histogram
    }

    /// Counts more values.
    pub fn add<P: Pixel>(&mut self, values: impl IntoIterator<Item = P>) {
        let (scale, last) = (self.width.recip(), self.counts.len() - 1);
        let finite = values.into_iter().map(Into::<f32>::into).filter(|value| value.is_finite());
        finite.for_each(|value| {
            let bin = ((f64::from(value) - self.first) * scale + 0.5) as u32;
            self.counts[last.min(bin as usize)] += 1;
        });
    }

    /// Clears the counts, and keeps the bins.
    pub fn clear(&mut self) {
        self.counts.fill(0);
    }

    /// The number of values counted.
    pub fn total(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The centre and the count of each bin that is not empty, from dark to bright.
    pub fn bins(&self) -> impl DoubleEndedIterator<Item = (f32, u64)> + Clone {
        let filled = self.counts.iter().enumerate().filter(|&(_, &count)| count > 0);
        filled.map(|(bin, &count)| ((self.first + bin as f64 * self.width) as f32, count))
    }

    /// The lowest value that at least a fraction `probability` of the values do not exceed; `None` if there are none.
    pub fn quantile(&self, probability: f64) -> Option<f32> {
        let index = quantile_index(self.total() as usize, probability)? as u64;
        let mut cumulative_count = 0;
        self.bins().find_map(|(value, count)| {
            cumulative_count += count;
            (cumulative_count > index).then_some(value)
        })
    }

    /// Otsu's split, which minimises the variance within the classes; `None` unless values differ.
    pub fn otsu(&self) -> Option<OtsuThreshold> {
        let total = self.total() as f64;
        let bins = self.bins().map(|(value, count)| (f64::from(value), count as f64));
        let mean = bins.clone().map(|(value, count)| value * count).sum::<f64>() / total;
        let variance = bins.clone().map(|(value, count)| (value - mean).powi(2) * count).sum::<f64>() / total;
        let (mut below, mut offset, mut max_variance, mut best) = (0.0, 0.0, 0.0, None);
        for (value, count) in bins {
            below += count;
            offset += (value - mean) * count;
            let between = offset * offset / (below * (total - below));
            if below < total && between > max_variance {
                max_variance = between;
                best = Some(OtsuThreshold {
                    level: value as f32,
                    dark: (mean + offset / below) as f32,
                    bright: (mean - offset / (total - below)) as f32,
                    separation: (between / variance) as f32,
                });
            }
        }
        best
    }
}
