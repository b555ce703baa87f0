//! The search for a node's best split by Gini impurity, one candidate input in each vector lane.

use super::bins::Binned;
use super::bootstrap::{BootstrapEntry, ClassRange};
use super::edges::BINS;
use fearless_simd::{f32x8, prelude::*, u32x8};

/// The inputs that are searched at once.
pub(super) const LANES: usize = 8;
/// Up to this many entries, comparing every pair is faster than scanning a histogram.
const MAX_PAIRWISE_ENTRIES: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    pub input: u16,
    /// The last bin of the lower side.
    pub bin: u8,
    /// The decrease in Gini impurity, times the node's number of entries.
    pub gain: f32,
}

/// The rows of one node.
pub(super) struct NodeRows<'a> {
    pub entries: &'a [BootstrapEntry],
    /// At least two, the largest last.
    pub groups: &'a [ClassRange],
    /// A group with more entries than this is represented by an even sample of them.
    pub sample: usize,
    /// Any number; it chooses among the possible samples.
    pub offset: usize,
}

pub(super) struct Splitter<'a> {
    bins: &'a [u8],
    inputs: usize,
    min_samples_leaf: f32,
    /// (group, bin, lane); all zero between searches.
    histograms: Vec<[[u32; LANES]; BINS]>,
}

/// The running sums of one class during a scan of the thresholds.
#[derive(Clone, Copy)]
struct ClassAccumulator<S: Simd> {
    /// Entries on the lower side.
    lower: f32x8<S>,
    /// The group's fraction of the node.
    fraction: f32,
    /// The entries that each sampled draw stands for.
    scale: f32,
}

/// The best threshold so far in each lane.
struct BestSplits<S: Simd> {
    gain: f32x8<S>,
    bin: f32x8<S>,
    total: f32,
    min_samples_leaf: f32,
}

impl<S: Simd> BestSplits<S> {
    #[inline(always)]
    fn new(simd: S, total: f32, min_samples_leaf: f32) -> Self {
        Self { gain: f32x8::splat(simd, -1.0), bin: f32x8::splat(simd, 0.0), total, min_samples_leaf }
    }

    /// With L of N entries on the lower side, the gain is N / (L (N - L)) times the sum of each class's
    /// squared excess there. Unlike a difference of impurities, this keeps its precision in `f32`.
    /// The excesses sum to 0, which gives that of the largest class without cancellation.
    #[inline(always)]
    fn consider(&mut self, simd: S, accumulators: &[ClassAccumulator<S>], bin: f32x8<S>) {
        let zero = f32x8::splat(simd, 0.0);
        let mut lower = zero;
        for accumulator in accumulators {
            lower += accumulator.lower * accumulator.scale;
        }
        let upper = f32x8::splat(simd, self.total) - lower;
        let (mut sum, mut squares) = (zero, zero);
        for accumulator in &accumulators[..accumulators.len() - 1] {
            let excess = accumulator.lower * accumulator.scale - lower * accumulator.fraction;
            sum += excess;
            squares += excess * excess;
        }
        let gain = (squares + sum * sum) / (lower * upper);
        let allowed = lower.min(upper).simd_ge(self.min_samples_leaf);
        let gain = allowed.select(gain, f32x8::splat(simd, -1.0));
        self.bin = gain.simd_gt(self.gain).select(bin, self.bin);
        self.gain = self.gain.max(gain);
    }

    /// The best of the first `lanes` lanes, and its bin and gain.
    #[inline(always)]
    fn select_best(&self, lanes: usize) -> Option<(usize, u8, f32)> {
        let lane =
            (1..lanes).fold(0, |best, lane| if self.gain[lane] > self.gain[best] { lane } else { best });
        (self.gain[lane] >= 0.0).then(|| (lane, self.bin[lane] as u8, self.gain[lane] * self.total))
    }
}

impl<'a> Splitter<'a> {
    pub fn new(binned: &'a Binned, min_samples_leaf: usize) -> Self {
        Self {
            bins: binned.by_row.as_slice().unwrap_or_default(),
            inputs: binned.inputs(),
            min_samples_leaf: min_samples_leaf as f32,
            histograms: vec![[[0; LANES]; BINS]; binned.classes()],
        }
    }

    /// The best split on up to [`LANES`] inputs, half-way across any gap between its two sides.
    #[inline(always)]
    pub fn best<S: Simd>(&mut self, simd: S, node: &NodeRows, inputs: &[u16]) -> Option<Split> {
        let initial = ClassAccumulator { lower: f32x8::splat(simd, 0.0), fraction: 0.0, scale: 1.0 };
        // Most nodes hold two classes, and an array of known length lives in registers.
        match node.groups.len() {
            2 => self.search(simd, node, inputs, &mut [initial; 2]),
            groups => self.search(simd, node, inputs, &mut vec![initial; groups]),
        }
    }

    #[inline(always)]
    fn search<S: Simd>(
        &mut self,
        simd: S,
        node: &NodeRows,
        inputs: &[u16],
        accumulators: &mut [ClassAccumulator<S>],
    ) -> Option<Split> {
        match node.groups.iter().map(|group| group.len()).sum::<usize>() {
            ..=MAX_PAIRWISE_ENTRIES => self.search_pairs(simd, node, inputs, accumulators),
            _ => self.search_histogram(simd, node, inputs, accumulators),
        }
    }

    #[inline(always)]
    fn row(&self, draw: BootstrapEntry) -> &'a [u8] {
        &self.bins[draw.row() * self.inputs..][..self.inputs]
    }

    #[inline(always)]
    fn search_pairs<S: Simd>(
        &self,
        simd: S,
        node: &NodeRows,
        inputs: &[u16],
        accumulators: &mut [ClassAccumulator<S>],
    ) -> Option<Split> {
        let columns: [usize; LANES] = std::array::from_fn(|lane| inputs[lane.min(inputs.len() - 1)].into());
        let (mut values, mut counts) = ([[0.0; LANES]; MAX_PAIRWISE_ENTRIES], [0.0; MAX_PAIRWISE_ENTRIES]);
        let (mut size, mut total) = (0, 0.0);
        for (group, accumulator) in node.groups.iter().zip(&mut *accumulators) {
            for &draw in group.of(node.entries) {
                let row = self.row(draw);
                let bins = u32x8::from_fn(simd, |lane| row[columns[lane]].into());
                values[size] = bins.to_float::<f32x8<S>>().to_array();
                counts[size] = draw.count() as f32;
                accumulator.fraction += counts[size];
                size += 1;
            }
            total += accumulator.fraction;
        }
        accumulators.iter_mut().for_each(|accumulator| accumulator.fraction /= total);

        let zero = f32x8::splat(simd, 0.0);
        let mut best = BestSplits::new(simd, total, self.min_samples_leaf);
        for threshold in &values[..size] {
            let threshold = f32x8::load_array_ref(simd, threshold);
            let mut start = 0;
            for (group, accumulator) in node.groups.iter().zip(&mut *accumulators) {
                let members = start..start + group.len();
                accumulator.lower = zero;
                for (value, &count) in values[members.clone()].iter().zip(&counts[members]) {
                    let is_lower = f32x8::load_array_ref(simd, value).simd_le(threshold);
                    accumulator.lower += is_lower.select(f32x8::splat(simd, count), zero);
                }
                start += group.len();
            }
            best.consider(simd, accumulators, threshold);
        }
        let (lane, bin, gain) = best.select_best(inputs.len())?;
        let above = |value: u8| if value > bin { value } else { u8::MAX };
        let next = values[..size].iter().map(|value| above(value[lane] as u8)).min()?;
        Some(Split { input: inputs[lane], bin: bin.midpoint(next - 1), gain })
    }

    #[inline(always)]
    fn search_histogram<S: Simd>(
        &mut self,
        simd: S,
        node: &NodeRows,
        inputs: &[u16],
        accumulators: &mut [ClassAccumulator<S>],
    ) -> Option<Split> {
        let mut total = 0.0;
        for (index, (group, accumulator)) in node.groups.iter().zip(&mut *accumulators).enumerate() {
            let step = group.len().div_ceil(node.sample);
            let sample = &group.of(node.entries)[node.offset % step..];
            accumulator.scale = step as f32;
            accumulator.fraction = self.count(index, sample, step, inputs) as f32 * accumulator.scale;
            total += accumulator.fraction;
        }
        accumulators.iter_mut().for_each(|accumulator| accumulator.fraction /= total);

        let histograms = &mut self.histograms[..accumulators.len()];
        let mut best = BestSplits::new(simd, total, self.min_samples_leaf);
        let mut threshold = f32x8::splat(simd, 0.0);
        for bin in 0..BINS - 1 {
            for (accumulator, histogram) in accumulators.iter_mut().zip(&*histograms) {
                let counts = u32x8::load_array_ref(simd, &histogram[bin]).cast_signed();
                accumulator.lower += counts.to_float::<f32x8<S>>();
            }
            best.consider(simd, accumulators, threshold);
            threshold += 1.0;
        }
        let split = best.select_best(inputs.len()).and_then(|(lane, bin, gain)| {
            let occupied =
                |bin: &u8| histograms.iter().any(|histogram| histogram[usize::from(*bin)][lane] > 0);
            let next = (bin + 1..=u8::MAX).find(occupied)?;
            Some(Split { input: inputs[lane], bin: bin.midpoint(next - 1), gain })
        });
        histograms.fill([[0; LANES]; BINS]);
        split
    }

    /// Adds every `step`th draw to a group's histograms, and returns their total count.
    fn count(&mut self, group: usize, entries: &[BootstrapEntry], step: usize, inputs: &[u16]) -> u32 {
        let mut total = 0;
        let columns: [usize; LANES] = std::array::from_fn(|lane| inputs[lane.min(inputs.len() - 1)].into());
        let mut batch = [([0; LANES], 0); 64];
        for entries in entries.chunks(step * batch.len()) {
            // Reading apart from counting lets many rows' cache misses overlap.
            for (slot, &draw) in batch.iter_mut().zip(entries.iter().step_by(step)) {
                let row = self.row(draw);
                *slot = (columns.map(|column| row[column]), draw.count());
            }
            let histogram = &mut self.histograms[group];
            for (bins, count) in &batch[..entries.len().div_ceil(step)] {
                for (lane, &bin) in bins.iter().enumerate().take(inputs.len()) {
                    histogram[usize::from(bin)][lane] += count;
                }
                total += count;
            }
        }
        total
    }
}
