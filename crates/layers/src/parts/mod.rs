//! Finds the parts in a layer, and the grey level of each.
//!
//! ```
//! use meltwatch_layers::parts::Parts;
//!
//! let mut layer = ndarray::Array2::<u16>::zeros((40, 60));
//! layer.slice_mut(ndarray::s![10..30, 5..25]).fill(4000);
//! layer.slice_mut(ndarray::s![10..30, 35..55]).fill(900);
//! let detected = Parts::detect(layer.view());
//! let levels: Vec<_> = detected.parts().iter().map(|part| part.level).collect();
//! assert_eq!(levels, [4000.0, 900.0]);
//! ```

mod background;
mod fraction;
mod gradient;
mod levels;
mod sampling;

pub(crate) use background::flatten_background;
pub(crate) use gradient::{SMALL_AREA, measure_focus};
pub use sampling::is_blank;
pub(crate) use sampling::{every_pixel, quantile, reborrow, sample, select_above, with_pixel_view};

use crate::run_map::find_overlaps;
use levels::{LayerLevels, estimate_signal};
use meltwatch_core::{Error, Pixel, PixelView, Result};
use meltwatch_regions::runs::{area, connected_components, difference, open, union};
use meltwatch_regions::{BoundingBox, Connectivity, Labeller, Region, Run, Threshold};
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A pixel with less than this fraction of its part's signal is not exposed. A cold zone has 0.5 or more.
pub(crate) const EDGE_FRACTION: f32 = 0.4;
/// An island with fewer pixels is spatter.
const MIN_AREA: usize = 20;
/// The signal of the faintest part, as a fraction of the layer's typical signal.
const MIN_RELATIVE_SIGNAL: f32 = 0.1;

/// How the outline of a part is found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum OutlineMethod {
    /// At 40% of the part's signal, which may include a dim part's halo. Format 1 models were trained on it, and
    /// it is the default so that they load with it.
    #[default]
    LevelFraction,
    /// At the contour with the steepest gradient, on a bed that may be warm or unevenly lit.
    Gradient,
}

/// One connected cross-section in one layer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Part {
    /// The median grey value of a sample of its exposed pixels. The background is not subtracted.
    pub level: f32,
    /// Its exposed pixels, without halo and spatter.
    pub runs: Vec<Run>,
    /// Each dark patch that it encloses or, with a nominal mask, that should have been exposed.
    pub holes: Vec<Vec<Run>>,
    /// The rows that it covers.
    pub rows: Range<usize>,
    /// The columns that it covers.
    pub columns: Range<usize>,
}

impl Part {
    /// The number of exposed pixels.
    pub fn area(&self) -> usize {
        area(&self.runs)
    }

    /// Its exposed pixels and its holes together.
    pub fn filled(&self) -> Vec<Run> {
        union(self.runs.iter().chain(self.holes.iter().flatten()).copied())
    }

    /// A part with no holes; `None` if it has no finite pixel.
    fn measure(layer: PixelView, runs: Vec<Run>, sample_count: usize) -> Option<Self> {
        let level = quantile(&mut sample(layer, &runs, sample_count), 0.5)?;
        let BoundingBox { rows, columns } = Region::new(&runs).bounding_box();
        Some(Self { level, runs, holes: Vec::new(), rows, columns })
    }
}

/// The parts of one layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Parts {
    dim: (usize, usize),
    background_level: f32,
    has_dark_background: bool,
    parts: Vec<Part>,
    specks: Vec<Run>,
}

impl Parts {
    /// Finds bright parts on a darker bed, whatever the gain, down to a tenth of the typical part's signal.
    /// Outlines follow the edge, so they exclude the halo. An island of fewer than 20 pixels is spatter.
    ///
    /// An image with no bed, such as a crop that one part fills or a photograph, is one part.
    pub fn detect<P: Pixel>(layer: ArrayView2<P>) -> Self {
        Self::detect_with(layer.into(), OutlineMethod::Gradient)
    }

    /// As [`detect`](Self::detect), with a choice of outline.
    pub fn detect_with(layer: PixelView, method: OutlineMethod) -> Self {
        let flattened = (method == OutlineMethod::Gradient).then(|| flatten_background(layer)).flatten();
        match &flattened {
            Some(flattened) => Self::detect_on_even_background(flattened.view().into(), method),
            None => Self::detect_on_even_background(layer, method),
        }
    }

    pub(crate) fn detect_on_even_background(layer: PixelView, method: OutlineMethod) -> Self {
        let Some(levels) = LayerLevels::estimate(layer, method) else { return Self::empty(layer.dim()) };
        let (mut parts, specks) = match method {
            OutlineMethod::LevelFraction => (fraction::detect_parts(layer, &levels), Vec::new()),
            OutlineMethod::Gradient => gradient::detect_parts(layer, &levels),
        };
        parts.sort_by_key(|part| part.runs[0]);
        add_holes(&mut parts, layer.dim());
        if method == OutlineMethod::Gradient {
            parts
                .par_iter_mut()
                .with_min_len(8)
                .for_each(|part| gradient::fill_cold_holes(layer, part, levels.background));
        }
        Self { specks, ..Self::new(layer, &levels, parts) }
    }

    /// Takes the parts from a nominal cross-section, in which any value but 0 is solid.
    /// An unexposed patch of the mask that is 3 pixels wide or more is a hole.
    pub fn nominal<P: Pixel>(layer: ArrayView2<P>, mask: ArrayView2<u8>) -> Result<Self> {
        let sections = split_mask(mask, layer.dim())?;
        Ok(Self::from_sections(layer.into(), &sections, OutlineMethod::LevelFraction))
    }

    /// One part for each of the nominal `sections`, unless the layer is black.
    pub(crate) fn from_sections(layer: PixelView, sections: &[Vec<Run>], method: OutlineMethod) -> Self {
        let Some(levels) = LayerLevels::estimate(layer, method) else { return Self::empty(layer.dim()) };
        let min_signal =
            levels.noise.min(EDGE_FRACTION * levels.signal).max(MIN_RELATIVE_SIGNAL * levels.signal);
        let to_part = |section: &Vec<Run>| {
            let signal = estimate_signal(&mut sample(layer, section, 400), levels.background);
            let runs = signal.filter(|&signal| signal > min_signal).map_or(Vec::new(), |signal| {
                select_above(layer, section, levels.background + EDGE_FRACTION * signal)
            });
            let holes = match runs.is_empty() {
                true => vec![section.clone()],
                false => connected_components(open(&difference(section, &runs), 3), 1),
            };
            let level = quantile(&mut sample(layer, &runs, 2048), 0.5);
            let BoundingBox { rows, columns } = Region::new(section).bounding_box();
            Part { level: level.unwrap_or(levels.background + levels.signal), runs, holes, rows, columns }
        };
        Self::new(layer, &levels, sections.par_iter().with_min_len(8).map(to_part).collect())
    }

    fn empty(dim: (usize, usize)) -> Self {
        Self { dim, background_level: 0.0, has_dark_background: false, parts: Vec::new(), specks: Vec::new() }
    }

    fn new(layer: PixelView, levels: &LayerLevels, parts: Vec<Part>) -> Self {
        let dim = layer.dim();
        let mut this = Self { background_level: levels.background, parts, ..Self::empty(dim) };
        let bed = difference(&every_pixel(dim), &this.solid());
        let is_dark = |median: f32| median - levels.background < 0.25 * levels.signal;
        this.has_dark_background = !this.parts.is_empty()
            && 20 * area(&bed) >= dim.0 * dim.1
            && quantile(&mut sample(layer, &bed, 200), 0.5).is_some_and(is_dark);
        this
    }

    /// The layer's (rows, columns).
    pub fn dim(&self) -> (usize, usize) {
        self.dim
    }

    /// Whether these are bright parts on a darker bed that covers a twentieth of the layer or more.
    pub fn has_dark_background(&self) -> bool {
        self.has_dark_background
    }

    /// The grey value of the bed; 0 if none is visible.
    pub fn background_level(&self) -> f32 {
        self.background_level
    }

    /// The parts, from the top of the layer down.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// The pixels of all parts, with their holes.
    pub fn solid(&self) -> Vec<Run> {
        union(self.parts.iter().flat_map(|part| part.holes.iter().flatten().chain(&part.runs)).copied())
    }

    /// Bright islands that are too small to be parts: spatter, or features below the resolution.
    pub(crate) fn specks(&self) -> &[Run] {
        &self.specks
    }

    /// 0 for the bed, and elsewhere 1 more than the index of the part. Holes belong to their part.
    pub fn labels(&self) -> Array2<u32> {
        let mut labels = Array2::zeros(self.dim);
        for (label, part) in (1..).zip(&self.parts) {
            for runs in part.holes.iter().chain([&part.runs]) {
                Region::new(runs).fill_mask(labels.view_mut(), label);
            }
        }
        labels
    }
}

/// The connected components of a nominal mask, which must have the layer's shape.
pub(crate) fn split_mask(mask: ArrayView2<u8>, (rows, columns): (usize, usize)) -> Result<Vec<Vec<Run>>> {
    if mask.dim() != (rows, columns) {
        let (mask_rows, mask_columns) = mask.dim();
        return Err(Error::shape_mismatch(format!(
            "the nominal mask is {mask_columns} x {mask_rows}, but its layer is {columns} x {rows}"
        )));
    }
    let mut labeller = Labeller::new(Connectivity::Eight);
    Ok(labeller.label(mask, &Threshold::above(0.0)).iter().map(|region| region.runs().to_vec()).collect())
}

/// The parts' mean signal, weighted by the light that each emits.
fn weighted_mean_signal(parts: &[Part], background: f32) -> f64 {
    let terms = parts.iter().map(|part| (f64::from(part.level - background), part.area() as f64));
    let (squares, sum) =
        terms.fold((0.0, 0.0), |(a, b), (signal, area)| (a + signal * signal * area, b + signal * area));
    squares / sum
}

/// Gives each of `parts`, which are disjoint and in raster order, the holes that it encloses.
fn add_holes(parts: &mut [Part], dim: (usize, usize)) {
    let mut labeller = Labeller::new(Connectivity::Eight);
    let solid = labeller.label_runs(dim, union(parts.iter().flat_map(|part| part.runs.iter().copied())));
    // The pixel before a part's first pixel lies in the background that surrounds that part.
    let before = |run: Run| Some(Run { start: run.start.checked_sub(1)?, end: run.start, ..run });
    let markers: Vec<_> = parts.iter().filter_map(|part| before(part.runs[0])).collect();
    for hole in solid.holes() {
        // A hole that contains another part is bed, such as the inside of a ring.
        if hole.runs.iter().all(|&run| find_overlaps(&markers, run).next().is_none()) {
            parts[hole.region].holes.push(hole.runs);
        }
    }
}

#[cfg(test)]
mod tests;
