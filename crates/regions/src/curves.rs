use crate::{Region, Run};
use meltwatch_core::{Error, Pixel, Result, check};
use ndarray::ArrayView2;

/// The mean brightness of one region's pixels, from the frame where it was found onwards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Curve<'a> {
    /// The frame where the region was found.
    pub frame: u64,
    /// The region as it was then.
    pub region: Region<'a>,
    /// The samples. The first is from that frame.
    pub values: &'a [f32],
}

/// The parameters of [`Curves`].
#[derive(Clone, Debug)]
#[must_use]
pub struct CurvesParams {
    length: usize,
    step: usize,
    max_regions: usize,
    max_runs: usize,
}

impl Default for CurvesParams {
    fn default() -> Self {
        Self { length: 10, step: 1, max_regions: 256, max_runs: 4096 }
    }
}

impl CurvesParams {
    /// The samples in a curve, L. Default 10.
    pub fn length(self, length: usize) -> Self {
        Self { length, ..self }
    }

    /// The frames from one sample to the next. Default 1.
    pub fn step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    /// The most regions, and runs of them, that one frame may start. Default 256 and 4,096.
    pub fn capacity(self, max_regions: usize, max_runs: usize) -> Self {
        Self { max_regions, max_runs, ..self }
    }

    /// Validates the parameters and allocates all the memory that is needed, 1 GB at most.
    pub fn build(self) -> Result<Curves> {
        let Self { length, step, max_regions, max_runs } = self;
        check::ensure_in_range("length", length, 1..=1000)?;
        check::ensure_in_range("step", step, 1..=10_000)?;
        check::ensure_in_range("max_regions", max_regions, 1..=1 << 20)?;
        check::ensure_in_range("max_runs", max_runs, 1..=1 << 24)?;
        let frames = (length - 1) * step + 1;
        let bytes = frames * (max_runs * size_of::<Run>() + max_regions * (length + 2) * size_of::<f32>());
        if bytes > 1_000_000_000 {
            return Err(Error::limit_exceeded(format!(
                "the open curves need {bytes} bytes, and the limit is 1 GB"
            )));
        }
        let batch = |_| Batch {
            frame: 0,
            runs: Vec::with_capacity(max_runs),
            ends: Vec::with_capacity(max_regions),
            values: Vec::with_capacity(max_regions * length),
        };
        Ok(Curves { params: self, batches: (0..frames).map(batch).collect(), newest: 0 })
    }
}

/// Follows each region's mean brightness through the next frames. It keeps runs, not frames, and
/// never allocates after [`build`](CurvesParams::build).
#[derive(Debug)]
pub struct Curves {
    params: CurvesParams,
    /// A ring with one batch for each frame that a curve spans.
    batches: Vec<Batch>,
    newest: usize,
}

/// The curves that began in one frame.
#[derive(Debug)]
struct Batch {
    frame: u64,
    runs: Vec<Run>,
    ends: Vec<usize>,
    values: Vec<f32>,
}

impl Batch {
    fn clear(&mut self) {
        self.runs.clear();
        self.ends.clear();
        self.values.clear();
    }
}

fn regions<'a>(runs: &'a [Run], ends: &'a [usize]) -> impl Iterator<Item = Region<'a>> {
    ends.iter().scan(0, |start, &end| Some(Region::new(&runs[std::mem::replace(start, end)..end])))
}

impl Curves {
    /// The default parameters.
    pub fn params() -> CurvesParams {
        CurvesParams::default()
    }

    /// Starts a curve for each of `new_regions`, and samples the open ones from `image`, which must be the
    /// next frame (see [`clear`](Self::clear)). Returns how many regions exceeded the capacity.
    pub fn push<'a, P: Pixel>(
        &mut self,
        frame: u64,
        image: ArrayView2<P>,
        new_regions: impl IntoIterator<Item = Region<'a>>,
    ) -> usize {
        let CurvesParams { length, step, max_regions, max_runs } = self.params;
        let frames = self.batches.len();
        self.newest = (self.newest + 1) % frames;
        let batch = &mut self.batches[self.newest];
        batch.clear();
        batch.frame = frame;
        let mut dropped = 0;
        for region in new_regions {
            if batch.ends.len() < max_regions && batch.runs.len() + region.runs().len() <= max_runs {
                batch.runs.extend_from_slice(region.runs());
                batch.ends.push(batch.runs.len());
            } else {
                dropped += 1;
            }
        }
        batch.values.resize(batch.ends.len() * length, 0.0);

        for sample in 0..length {
            let Batch { runs, ends, values, .. } =
                &mut self.batches[(self.newest + frames - sample * step) % frames];
            for (region, curve) in regions(runs, ends).zip(values.chunks_exact_mut(length)) {
                curve[sample] = region.mean(image);
            }
        }
        dropped
    }

    /// The curves that the last [`push`](Self::push) completed.
    pub fn finished(&self) -> impl Iterator<Item = Curve<'_>> {
        let Batch { frame, runs, ends, values } = &self.batches[(self.newest + 1) % self.batches.len()];
        let curves = regions(runs, ends).zip(values.chunks_exact(self.params.length));
        curves.map(|(region, values)| Curve { frame: *frame, region, values })
    }

    /// Drops every open curve. Call it at a gap in the frames, which would imitate a fast decay.
    pub fn clear(&mut self) {
        self.batches.iter_mut().for_each(Batch::clear);
    }
}
