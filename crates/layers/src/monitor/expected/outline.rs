//! Outlines a region of cells in pixels.

use super::regions::{CellRegion, RegionSearch};
use super::window::Window;
use crate::monitor::cells::to_pixel_runs;
use crate::run_map::clip_runs;
use meltwatch_regions::Run;
use meltwatch_regions::runs::{dilate, union};

/// The pixels of `solid`, in and beside `region`, whose interpolated contrast with its ring is at least half of
/// its own.
pub(super) fn trace_region(
    region: &CellRegion,
    window: &Window,
    search: &RegionSearch,
    side: usize,
    solid: &[Run],
) -> Vec<Run> {
    let cells = dilate(&window.to_layer_runs(region.positions.iter().copied()), 1);
    let to_cell = |pixel: u32| (pixel as f32 + 0.5) / side as f32 - 0.5;
    let is_inside = |row: u32, column: u32| {
        let (y, x) = window.to_position((to_cell(row), to_cell(column)));
        let (top, left) = ((y as usize).min(window.dim.0 - 2), (x as usize).min(window.dim.1 - 2));
        let get = |down, right| {
            // The filters round off corners, and the unfiltered cells are noisy.
            let position = (top + down, left + right);
            let (smoothed, unfiltered) = (search.responses.smoothed(position), search.unfiltered[position]);
            if unfiltered.is_nan() { smoothed } else { smoothed.midpoint(unfiltered) }
        };
        let interpolate = |a: f32, b: f32, fraction: f32| a + (b - a) * fraction.min(1.0);
        let [upper, lower] = [0, 1].map(|down| interpolate(get(down, 0), get(down, 1), x - left as f32));
        (interpolate(upper, lower, y - top as f32) - region.separation.ring_deviation)
            / region.separation.contrast
            >= 0.5
    };
    let candidates = clip_runs(&to_pixel_runs(&cells, side), solid).into_iter();
    let pixels = candidates
        .flat_map(|run| (run.start..run.end).map(move |start| Run { start, end: start + 1, ..run }));
    union(pixels.filter(|pixel| is_inside(pixel.row, pixel.start)))
}
