//! Completes a sweep from the downsampled scan: fixtures, open voids and distances to the surface.

use super::accumulator::ShapeAccumulator;
use super::crofton::Crofton;
use super::exterior::{Exterior, SurfaceIndex};

use super::fixture::Fixtures;
use super::open::OpenVoidSearch;
use super::overview::compute_binning;
use super::pore::ClassLimits;
use super::run_volume::RunVolume;
use super::{Pore, Pores, SliceCounts, Wall};
use meltwatch_regions::runs;
use rayon::prelude::*;

/// The minimum mean cross-section of an open pore, in cells. Thinner pockets are steps along a concave edge.
const MIN_CROSS_SECTION: f64 = 4.0;

/// For a pore of at most this many voxels, one projection finds its closest point to the surface.
const SMALL_PORE_VOXELS: u64 = 500;

pub(super) struct Analysis {
    pub class_limits: ClassLimits,
    pub min_voxels: u64,
    pub min_feature_size: f64,
    pub finds_open_pores: bool,
}

impl Analysis {
    /// Completes `pores`, and returns the part's outer surface if the scan shows one.
    pub fn run(&self, pores: &mut Pores) -> Option<SurfaceIndex> {
        let [across, down, depth] = compute_binning(&pores.grid);
        let (field, threshold) = (pores.field.binned([across, down]), pores.threshold?);
        let statistics = pores.intensity_statistics;
        let fixtures = statistics.and_then(|statistics| {
            Fixtures::remove(&mut pores.downsampled_volume, &statistics, &field.to_runs())
        });
        if !pores.has_air && fixtures.is_none() {
            return None;
        }
        let is_blank = |z: usize| pores.slices.iter().skip(z * depth).take(depth).any(|slice| slice.is_blank);
        let exterior = Exterior::new(&pores.downsampled_volume, &field, threshold, is_blank);
        let (grid, surface) = (*exterior.volume.grid(), exterior.index_surface());
        let crofton = Crofton::new(grid.cell_size());
        let voxels_per_cell = (across * down * depth) as u64;
        let to_pore = |shape: ShapeAccumulator, wall| {
            let cell_count = shape.voxel_count as f64;
            let pore = shape.into_pore(cell_count, &grid, &crofton, &self.class_limits, wall);
            Pore { voxels: pore.voxels * voxels_per_cell, is_downsampled: true, ..pore }
        };

        if let Some(fixtures) = fixtures {
            let mut fixture_cells = fixtures.cell_count;
            for (z, count) in fixtures.removed_counts.iter().enumerate() {
                for slice in pores.slices.iter_mut().skip(z * depth).take(depth) {
                    slice.material = slice.material.saturating_sub(count * voxels_per_cell / depth as u64);
                }
            }
            // An enclosed region of another phase is no fixture, but a void that holds powder.
            let enclosed = RunVolume::from_fn(grid.dim().0, |z| {
                runs::difference(
                    &runs::difference(fixtures.zone.slice(z), exterior.solid.slice(z)),
                    exterior.air.slice(z),
                )
            });
            let mut filled = enclosed.measure_components(&grid, &crofton);
            filled.retain(|component| component.cells().any(|cell| fixtures.core.contains(cell)));
            let replaced = RunVolume::from_runs(
                grid.dim().0,
                filled.iter().flat_map(|component| component.runs.iter().copied()),
            );
            let is_replaced = |cell| {
                replaced.contains(cell) || (fixtures.zone.contains(cell) && exterior.air.contains(cell))
            };
            pores.pores.retain(|pore| !grid.cell_at(pore.centre).is_some_and(is_replaced));
            for component in filled {
                fixture_cells = fixture_cells.saturating_sub(component.sums.voxel_count);
                pores.pores.push(to_pore(component.sums, Wall::Closed));
            }
            pores.fixture_volume = fixture_cells as f64 * grid.spacing().volume();
            pores.has_air = exterior.air.0.iter().any(|slice| !slice.is_empty());
        }
        pores.pores.sort_by(|a, b| b.volume.total_cmp(&a.volume));

        if self.finds_open_pores {
            let search = OpenVoidSearch {
                exterior: &exterior,
                surface: &surface,
                crofton: &crofton,
                min_feature_size: self.min_feature_size,
            };
            let side = grid.spacing().volume().cbrt();
            for void in search.run() {
                let pore = Pore { surface_distance: Some(0.0), ..to_pore(void.shape, Wall::Open) };
                // A closed pore under a thin skin appears open after downsampling.
                let centre = pores.grid.index(pore.centre).map(|index| index.round() as i32);
                let mut similar = pores.pores.iter().take_while(|closed| 4 * closed.voxels >= pore.voxels);
                let is_duplicate = similar.any(|closed| {
                    (0..3)
                        .all(|axis| (closed.bounds[0][axis]..=closed.bounds[1][axis]).contains(&centre[axis]))
                });
                let is_resolved = pore.volume >= MIN_CROSS_SECTION * side * side * pore.largest_diameter;
                if is_resolved && !is_duplicate && pore.voxels >= self.min_voxels {
                    if void.is_designed { &mut pores.designed_cavities } else { &mut pores.open_pores }
                        .push(pore);
                }
            }
            for list in [&mut pores.open_pores, &mut pores.designed_cavities] {
                list.sort_by(|a, b| b.volume.total_cmp(&a.volume));
            }
        }
        Some(surface)
    }
}

impl Pores {
    /// Sets each closed or cut pore's distance to `surface`.
    pub(super) fn measure_surface_distances(&mut self, surface: &SurfaceIndex) {
        let half_voxel = 0.5 * self.grid.spacing().volume().cbrt();
        let measure = |pore: &Pore| {
            // Alternating projections between the pore and the surface converge on their closest points.
            let (mut point, stride) = (pore.centre, pore.voxels as usize / 2000 + 1);
            let iteration_count = if pore.voxels > SMALL_PORE_VOXELS { 2 } else { 1 };
            for _ in 0..iteration_count {
                let target = surface.find_nearest(point)?;
                point = self
                    .points(pore)
                    .step_by(stride)
                    .min_by(|a, b| a.distance(target).total_cmp(&b.distance(target)))?;
            }
            Some((surface.measure_distance(point)? - half_voxel).max(0.0))
        };
        let distances: Vec<_> = self.pores.par_iter().map(measure).collect();
        self.pores.iter_mut().zip(distances).for_each(|(pore, distance)| pore.surface_distance = distance);
    }

    /// Recomputes the pore counts of each slice from the closed and cut pores.
    pub(super) fn count_pore_voxels(&mut self) {
        let ([across, down, depth], voxel_volume) =
            (compute_binning(&self.grid), self.grid.spacing().volume());
        self.slices
            .iter_mut()
            .for_each(|slice| *slice = SliceCounts { pores: 0, pore_volume: 0.0, ..*slice });
        for pore in &self.pores {
            let (area, depth) = if pore.is_downsampled { ((across * down) as u64, depth) } else { (1, 1) };
            let partial_ratio = pore.volume / (pore.voxels as f64 * voxel_volume);
            for &(z, count) in &pore.slice_voxels {
                for slice in self.slices.iter_mut().skip(z as usize * depth).take(depth) {
                    slice.pores += count * area;
                    slice.pore_volume += (count * area) as f64 * partial_ratio;
                }
            }
        }
    }
}
