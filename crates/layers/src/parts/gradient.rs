//! Outlines that follow each part's edge.
//!
//! No single threshold serves a plate, because a dim part may be darker than a bright part's halo. The threshold
//! therefore rises in steps within each island, and stops at the contour that has the steepest gradient.

use super::levels::{LayerLevels, estimate_signal};
use super::sampling::{every_pixel, quantile, sample, select_above, with_pixel_view};
use super::{EDGE_FRACTION, MIN_AREA, MIN_RELATIVE_SIGNAL, Part, weighted_mean_signal};
use crate::run_map::clip_runs;
use meltwatch_core::{Pixel, PixelView};
use meltwatch_regions::runs::{area, connected_components, difference, dilate, open, union};
use meltwatch_regions::{Connectivity, Labeller, Region, Run};
use ndarray::ArrayView2;
use rayon::prelude::*;

/// An island with fewer pixels may be spatter, and cannot hold two parts.
pub(crate) const SMALL_AREA: usize = 200;
/// The ratio of successive thresholds: less than that of a dim part's level to its halo.
const THRESHOLD_STEP: f32 = 1.5;
/// The fractions of an island's signal, above [`EDGE_FRACTION`], at which its edge is sought.
const EDGE_CANDIDATES: [f32; 3] = [0.5, 0.6, 0.7];
/// A higher contour must have this multiple of the gradient, so that dim zones remain in the part.
const MIN_GRADIENT_GAIN: f32 = 1.08;
/// An island whose edge has less than this fraction of the layer's typical sharpness is halo.
const MIN_RELATIVE_SHARPNESS: f32 = 0.45;
/// A speck with less than this fraction of the typical signal is ignored.
const MIN_SPECK_SIGNAL: f32 = 0.3;
/// A hole with more than this fraction of the signal around it was exposed.
const MIN_COLD_FRACTION: f32 = 0.45;

/// A connected component at its final threshold.
struct Island {
    runs: Vec<Run>,
    /// The mean gradient along its outline, as a fraction of its signal per pixel.
    sharpness: f32,
    is_spatter: bool,
}

/// The parts without their holes, and the bright specks that are too small to be parts.
pub(super) fn detect_parts(layer: PixelView, levels: &LayerLevels) -> (Vec<Part>, Vec<Run>) {
    let threshold = (levels.signal / 12.0).max(levels.noise.min(EDGE_FRACTION * levels.signal));
    let search = Search { layer, levels };
    let islands = search.find_islands(&every_pixel(layer.dim()), threshold, 0.0);
    let (specks, islands): (Vec<_>, Vec<_>) = islands.into_iter().partition(|island| island.is_spatter);

    let measure = |island: Island| Some((Part::measure(layer, island.runs, 500)?, island.sharpness));
    let (mut parts, sharpness): (Vec<_>, Vec<_>) = islands.into_par_iter().filter_map(measure).unzip();
    let weights = parts.iter().map(|part| f64::from(part.level - levels.background) * part.area() as f64);
    let weighted = weights.clone().zip(&sharpness).map(|(weight, &value)| weight * f64::from(value));
    let min_sharpness = MIN_RELATIVE_SHARPNESS * (weighted.sum::<f64>() / weights.sum::<f64>()) as f32;
    let reference = weighted_mean_signal(&parts, levels.background) as f32;
    let mut sharpness = sharpness.into_iter();
    parts.retain(|part| {
        let ratio = (part.level - levels.background) / reference;
        let is_bright = ratio >= 0.5 || (ratio >= 0.25 && part.area() >= SMALL_AREA);
        let is_bulky =
            || ratio >= MIN_RELATIVE_SIGNAL && 2 * area(&open(&part.runs, 6)) > part.area().max(100);
        sharpness.next().is_some_and(|value| value >= min_sharpness) && (is_bright || is_bulky())
    });
    (parts, union(specks.into_iter().flat_map(|speck| speck.runs)))
}

struct Search<'a, 'b> {
    layer: PixelView<'a>,
    levels: &'b LayerLevels,
}

impl Search<'_, '_> {
    fn select(&self, within: &[Run], threshold: f32) -> Vec<Run> {
        select_above(self.layer, within, self.levels.background + threshold)
    }

    /// The islands in `within`, which is a component of signal `parent_signal` at a lower threshold.
    fn find_islands(&self, within: &[Run], threshold: f32, parent_signal: f32) -> Vec<Island> {
        let mut labeller = Labeller::new(Connectivity::Eight);
        let regions = labeller.label_runs(self.layer.dim(), self.select(within, threshold));
        // Most components are shreds of halo, which are dropped before they are copied.
        let is_candidate = |region: &Region| match region.area() {
            ..3 => false,
            3..MIN_AREA => {
                with_pixel_view!(self.layer, |pixels| region.mean(pixels)) - self.levels.background
                    > MIN_SPECK_SIGNAL / 2.0 * self.levels.signal
            }
            _ => true,
        };
        let components: Vec<_> =
            regions.iter().filter(is_candidate).map(|region| region.runs().to_vec()).collect();
        let refine = |runs: Vec<Run>| {
            let mut values = sample(self.layer, &runs, if area(&runs) < SMALL_AREA { 24 } else { 200 });
            let Some(signal) = estimate_signal(&mut values, self.levels.background) else {
                return Vec::new();
            };
            let edge = EDGE_FRACTION * signal;
            if area(&runs) >= 2 * SMALL_AREA && edge > 1.15 * threshold {
                self.find_islands(&runs, edge.min(THRESHOLD_STEP * threshold), signal)
            } else if signal > 1.25 * threshold {
                let runs = if edge > 1.15 * threshold { self.select(&runs, edge) } else { runs };
                self.follow_edge(runs, threshold, signal, parent_signal)
            } else {
                Vec::new()
            }
        };
        components.into_par_iter().with_min_len(8).flat_map_iter(refine).collect()
    }

    /// Raises the threshold of a component while the gradient along its contour grows.
    fn follow_edge(&self, exposed: Vec<Run>, threshold: f32, signal: f32, parent_signal: f32) -> Vec<Island> {
        let (mut gradient, mut raised) = (mean_edge_gradient(self.layer, &exposed), None::<Vec<Run>>);
        let fractions = EDGE_CANDIDATES.iter().filter(|&fraction| fraction * signal > 1.05 * threshold);
        for fraction in fractions.filter(|_| area(&exposed) >= SMALL_AREA) {
            let runs = self.select(raised.as_ref().unwrap_or(&exposed), fraction * signal);
            let candidate = mean_edge_gradient(self.layer, &runs);
            if candidate < MIN_GRADIENT_GAIN * gradient {
                break;
            }
            (gradient, raised) = (candidate, Some(runs));
        }
        let runs = raised.unwrap_or(exposed);
        let to_island = |runs: Vec<Run>| {
            let pixel_count = area(&runs);
            let is_spatter =
                pixel_count < MIN_AREA || (pixel_count < SMALL_AREA && signal < 0.6 * parent_signal);
            let is_faint = is_spatter && signal < MIN_SPECK_SIGNAL * self.levels.signal;
            (!is_faint).then_some(Island { runs, sharpness: gradient / signal, is_spatter })
        };
        connected_components(runs, 3).into_iter().filter_map(to_island).collect()
    }
}

/// Returns to a part each hole that is not much darker than the solid around it: that is cold, not missing.
pub(super) fn fill_cold_holes(layer: PixelView, part: &mut Part, background: f32) {
    let get_signal = |runs: &[Run]| Some(quantile(&mut sample(layer, runs, 50), 0.5)? - background);
    let is_cold = |hole: &Vec<Run>| {
        let surroundings = || clip_runs(&difference(&dilate(hole, 5), &dilate(hole, 2)), &part.runs);
        get_signal(hole).is_some_and(|signal| {
            signal > 0.5 * EDGE_FRACTION * (part.level - background)
                && get_signal(&surroundings()).is_some_and(|around| signal > MIN_COLD_FRACTION * around)
        })
    };
    let (cold, dark): (Vec<_>, Vec<_>) = std::mem::take(&mut part.holes).into_iter().partition(is_cold);
    part.holes = dark;
    if !cold.is_empty() {
        part.runs = union(part.runs.iter().chain(cold.iter().flatten()).copied());
    }
}

/// The gradients across 2 and across 8 pixels, at about `count` ends of `runs` that are clear of the image border.
fn sample_gradients(layer: PixelView, runs: &[Run], count: usize) -> Vec<[f32; 2]> {
    fn gather<P: Pixel>(layer: ArrayView2<P>, runs: &[Run], count: usize) -> Vec<[f32; 2]> {
        let measure = |row: u32, column: u32, offset: isize| {
            let read = |down: isize, right: isize| -> Option<f32> {
                let index =
                    ((row as usize).wrapping_add_signed(down), (column as usize).wrapping_add_signed(right));
                layer.get(index).map(|&pixel| pixel.into())
            };
            let (dx, dy) = (read(0, offset)? - read(0, -offset)?, read(offset, 0)? - read(-offset, 0)?);
            Some((dx * dx + dy * dy).sqrt()).filter(|step| step.is_finite())
        };
        let ends = runs
            .iter()
            .step_by((2 * runs.len() / count) | 1)
            .flat_map(|run| [(run.row, run.start), (run.row, run.end - 1)]);
        ends.filter_map(|(row, column)| {
            Some([measure(row, column, 1)?, measure(row, column, 4).unwrap_or(0.0)])
        })
        .collect()
    }
    with_pixel_view!(layer, |pixels| gather(pixels, runs, count))
}

fn mean_edge_gradient(layer: PixelView, runs: &[Run]) -> f32 {
    let gradients = sample_gradients(layer, runs, if runs.len() < 16 { 6 } else { 200 });
    gradients.iter().map(|[near, _]| near).sum::<f32>() / (2 * gradients.len().max(1)) as f32
}

/// The median fraction of the step at the outline of `runs` that lies within 2 of 8 pixels: near 1 for a sharp image,
/// and 0.25 for a ramp.
pub(crate) fn measure_focus(layer: PixelView, runs: &[Run]) -> Option<f32> {
    let gradients = sample_gradients(layer, runs, 600);
    // Both sides of a thin feature are background, so it has no step across 8 pixels.
    let steps = gradients.iter().filter(|[near, far]| *far > 0.9 * near);
    let mut ratios: Vec<_> = steps.map(|[near, far]| near / far).collect();
    quantile(&mut ratios, 0.5).filter(|_| ratios.len() >= 20)
}
