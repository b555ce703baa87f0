//! Outlines at a fixed fraction of each part's level, on which format 1 models were trained.

use super::levels::{LayerLevels, estimate_signal};
use super::sampling::{every_pixel, sample, select_above};
use super::{EDGE_FRACTION, MIN_AREA, MIN_RELATIVE_SIGNAL, Part, weighted_mean_signal};
use meltwatch_core::PixelView;
use meltwatch_regions::Run;
use meltwatch_regions::runs::{area, connected_components, open};
use rayon::prelude::*;

/// The parts, without their holes.
pub(super) fn detect_parts(layer: PixelView, levels: &LayerLevels) -> Vec<Part> {
    let threshold = (levels.signal / 16.0).max(levels.noise.min(EDGE_FRACTION * levels.signal));
    let islands = find_islands(layer, &every_pixel(layer.dim()), levels.background, threshold);
    let mut parts: Vec<_> =
        islands.into_par_iter().filter_map(|runs| Part::measure(layer, runs, 2048)).collect();
    let reference = weighted_mean_signal(&parts, levels.background);
    parts.retain(|part| {
        let ratio = (f64::from(part.level - levels.background) / reference) as f32;
        let is_bulky = || 2 * area(&open(&part.runs, 6)) > part.area().max(100);
        ratio >= 0.5 || (ratio >= MIN_RELATIVE_SIGNAL && is_bulky())
    });
    parts
}

/// Raises `threshold` within each island until it reaches [`EDGE_FRACTION`] of that island's signal.
fn find_islands(layer: PixelView, within: &[Run], background: f32, threshold: f32) -> Vec<Vec<Run>> {
    let islands = connected_components(select_above(layer, within, background + threshold), MIN_AREA);
    let refine = |island: Vec<Run>| match estimate_signal(&mut sample(layer, &island, 200), background) {
        Some(signal) if EDGE_FRACTION * signal > 1.15 * threshold => {
            find_islands(layer, &island, background, (EDGE_FRACTION * signal).min(2.0 * threshold))
        }
        // A fragment of halo barely exceeds the threshold that separated it.
        Some(signal) if signal > 1.5 * threshold => connected_components(open(&island, 3), MIN_AREA),
        _ => Vec::new(),
    };
    islands.into_par_iter().with_min_len(8).flat_map_iter(refine).collect()
}
