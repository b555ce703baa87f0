//! A rasterised layer.

use meltwatch_core::Run;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

/// How a pixel is exposed. Where several apply, downskin precedes upskin, and upskin precedes contour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Zone {
    /// The interior of a part.
    Bulk,
    /// Within the contour width of a part's edge, which includes all pixels less than half covered.
    Contour,
    /// Part that has powder or a support at the skin depth below it.
    Downskin,
    /// Part that has no part at the skin depth above it.
    Upskin,
    /// A support.
    Support,
}

/// Adjacent pixels of one row with the same body, zone and coverage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The pixels.
    pub run: Run,
    /// Their zone.
    pub zone: Zone,
    /// The fraction of each pixel that is material, from 1 to 255.
    pub coverage: u8,
    pub(super) body: u32,
}

impl Span {
    /// The index into [`Geometry::parts`](crate::Geometry::parts), or `None` for a support.
    pub fn part(self) -> Option<usize> {
        (self.zone != Zone::Support).then_some(self.body as usize)
    }

    /// Whether at least half of each pixel is material.
    pub fn is_solid(self) -> bool {
        self.coverage >= 128
    }
}

/// The parts and supports of one layer, in an image's grid.
#[derive(Clone, Debug, PartialEq)]
pub struct LayerRaster {
    pub(super) shape: (usize, usize),
    pub(super) part_count: usize,
    pub(super) spans: Vec<Span>,
}

impl LayerRaster {
    /// (rows, columns).
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// All pixels that have material, in raster order. Spans do not overlap.
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// For each part, by index, the pixels that are at least half covered.
    pub fn part_runs(&self) -> Vec<Vec<Run>> {
        let mut runs = vec![Vec::new(); self.part_count];
        for span in self.spans.iter().filter(|span| span.is_solid()) {
            if let Some(part) = span.part() {
                append_run(&mut runs[part], span.run);
            }
        }
        runs
    }

    /// The pixels that a support covers to any extent, since a track may be narrower than a pixel.
    pub fn support_runs(&self) -> Vec<Run> {
        collect_runs(self.spans.iter().filter(|span| span.zone == Zone::Support))
    }

    /// The coverage of each pixel by parts, from 0 to 255.
    pub fn to_coverage(&self) -> Array2<u8> {
        self.to_array(|span| span.part().map(|_| span.coverage))
    }

    /// The part's index plus 1 for pixels that are at least half covered, and 0 elsewhere.
    pub fn to_labels(&self) -> Array2<u32> {
        self.to_array(|span| span.part().filter(|_| span.is_solid()).map(|_| span.body + 1))
    }

    /// The zone of each pixel that has material.
    pub fn to_zones(&self) -> Array2<Option<Zone>> {
        self.to_array(|span| Some(Some(span.zone)))
    }

    /// An image of `get_value(span)`, with the default value elsewhere.
    pub fn to_array<T: Copy + Default>(&self, get_value: impl Fn(Span) -> Option<T>) -> Array2<T> {
        let (rows, columns) = self.shape;
        let mut pixels = vec![T::default(); rows * columns];
        for &span in &self.spans {
            if let Some(value) = get_value(span) {
                pixels[span.run.row as usize * columns..][span.run.columns()].fill(value);
            }
        }
        Array2::from_shape_vec(self.shape, pixels).expect("the length is rows x columns")
    }
}

/// The pixels of `spans`, which are in raster order, as maximal runs.
pub(super) fn collect_runs<'a>(spans: impl Iterator<Item = &'a Span>) -> Vec<Run> {
    let mut runs = Vec::new();
    spans.for_each(|span| append_run(&mut runs, span.run));
    runs
}

fn append_run(runs: &mut Vec<Run>, run: Run) {
    match runs.last_mut() {
        Some(last) if last.row == run.row && last.end == run.start => last.end = run.end,
        _ => runs.push(run),
    }
}

/// Appends `span`, or extends the last span if only their columns differ.
#[inline]
pub(super) fn append_span(spans: &mut Vec<Span>, span: Span) {
    let key = |span: &Span| (span.run.row, span.coverage, span.zone, span.body);
    match spans.last_mut() {
        Some(last) if last.run.end == span.run.start && key(last) == key(&span) => {
            last.run.end = span.run.end
        }
        _ => spans.push(span),
    }
}
