//! The air around the part in the downsampled scan, and the distance to it.

use super::border::{BorderContact, ScanBorder};
use super::field::FieldOfView;
use super::run_volume::RunVolume;
use meltwatch_core::Run;
use meltwatch_regions::{Connectivity, Merge, Threshold, runs};
use meltwatch_registration::{Ct, KdTree, Point, Volume};
use rayon::prelude::*;

/// The surface is thinned so that this many runs give about as many points as one does at full density.
const RUNS_PER_STRIDE: usize = 300_000;

impl Merge for BorderContact {
    fn merge(&mut self, other: Self) {
        self.add(other);
    }
}

/// The cells of a downsampled scan, by phase.
pub(super) struct Exterior<'a> {
    pub volume: &'a Volume<Ct>,
    pub field: &'a FieldOfView,
    pub threshold: f32,
    pub solid: RunVolume,
    /// The voids that are connected to the outside air.
    pub air: RunVolume,
}

impl<'a> Exterior<'a> {
    /// `is_blank(z)` tells whether a slice of `volume` lacks data. Such a slice is neither solid nor air.
    pub fn new(
        volume: &'a Volume<Ct>,
        field: &'a FieldOfView,
        threshold: f32,
        is_blank: impl Fn(usize) -> bool + Sync,
    ) -> Self {
        let (slice_count, field_runs) = (volume.grid().dim().0, field.to_runs());
        let solid = RunVolume::from_threshold(volume, Threshold::above(threshold), &field_runs);
        let voids = RunVolume::from_fn(slice_count, |z| match is_blank(z) {
            true => Vec::new(),
            false => runs::difference(&field_runs, solid.slice(z)),
        });
        let border = ScanBorder::new(field, slice_count);
        let mut components = voids.label(volume.grid(), Connectivity::Four, |regions, z| {
            regions.iter().map(|region| border.measure_contact(region, z)).collect()
        });
        components.retain(|component| component.sums.is_cut);
        let cell_count = |runs: &[(u32, Run)]| runs.iter().map(|(_, run)| run.length() as u64).sum();
        let contacts: Vec<_> =
            components.iter().map(|component| (component.sums, cell_count(&component.runs))).collect();
        let solid_count = solid.0.iter().map(|slice| runs::area(slice) as u64).sum();
        let is_air =
            border.classify_air(&contacts, solid_count, (0..slice_count).filter(|&z| !is_blank(z)).count());
        let air = components
            .into_iter()
            .zip(is_air)
            .filter(|(_, is_air)| *is_air)
            .flat_map(|(component, _)| component.runs);
        Self { volume, field, threshold, air: RunVolume::from_runs(slice_count, air), solid }
    }

    /// Indexes the points at which the values cross the threshold between the air and the solid.
    pub fn index_surface(&self) -> SurfaceIndex {
        let (values, grid) = (self.volume.values(), self.volume.grid());
        let stride = 2 + self.air.0.iter().map(Vec::len).sum::<usize>() / RUNS_PER_STRIDE;
        let in_slice = |z: usize| {
            let mut points = Vec::new();
            for (axis, [dx, dy, dz]) in [[1, 0, 0], [0, 1, 0], [0, 0, 1]].into_iter().enumerate() {
                for (first, second) in [(&self.air, &self.solid), (&self.solid, &self.air)] {
                    let shifted: Vec<_> = runs::translate(first.slice(z.wrapping_sub(dz)), dy, dx).collect();
                    for run in runs::intersection(&shifted, second.slice(z)) {
                        let y = run.row as usize;
                        for x in run.columns().filter(|x| (x + y + z).is_multiple_of(stride)) {
                            let (before, after) = (values[(z - dz, y - dy, x - dx)], values[(z, y, x)]);
                            let mut index = [x, y, z].map(|index| index as f64);
                            index[axis] -= f64::from((self.threshold - after) / (before - after));
                            points.push(grid.point(index).mm);
                        }
                    }
                }
            }
            points
        };
        let points: Vec<_> = (0..grid.dim().0).into_par_iter().flat_map_iter(in_slice).collect();
        SurfaceIndex { tree: KdTree::new(&points), points }
    }
}

/// The outer surface of the part, including the walls of open cavities.
#[derive(Clone, Debug)]
pub(super) struct SurfaceIndex {
    points: Vec<[f64; 3]>,
    tree: KdTree,
}

impl SurfaceIndex {
    pub fn find_nearest(&self, point: Point<Ct>) -> Option<Point<Ct>> {
        self.tree.find_nearest(point.mm, f64::INFINITY, |_| true).map(|index| Point::new(self.points[index]))
    }

    pub fn measure_distance(&self, point: Point<Ct>) -> Option<f64> {
        Some(self.find_nearest(point)?.distance(point))
    }
}
