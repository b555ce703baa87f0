//! Accumulates the shape of a void, slice by slice.

use super::crofton::{Crofton, EntryCounts, STEPS};
use super::pore::{ClassLimits, Pore, Wall};
use meltwatch_regions::{Merge, Region, Run};
use meltwatch_registration::{Ct, Grid};
use std::array::from_fn;
use std::f64::consts::PI;

/// Pores keep the runs of every n-th row and slice, which bounds their memory. This is n.
pub(super) fn compute_lattice_step(grid: &Grid<Ct>) -> usize {
    grid.shape().into_iter().fold(1, usize::max).div_ceil(512)
}

/// The two voxels with the lowest and the highest projection onto a step.
type Extremes = [[i32; 3]; 2];

#[derive(Debug)]
pub(super) struct ShapeAccumulator {
    pub voxel_count: u64,
    /// Twice the sum of the voxels' columns, and the sums of their rows and slices.
    index_sums: [u128; 3],
    pub entries: EntryCounts,
    extremes: [Extremes; 13],
    /// Slices, possibly repeated, with the voxel count in each.
    pub slice_voxels: Vec<(u32, u64)>,
    runs: Vec<(u32, Run)>,
}

fn extend_extremes(extremes: &mut Extremes, step: [i32; 3], [low, high]: Extremes) {
    let project = |voxel: [i32; 3]| step[0] * voxel[0] + step[1] * voxel[1] + step[2] * voxel[2];
    if project(low) < project(extremes[0]) {
        extremes[0] = low;
    }
    if project(high) > project(extremes[1]) {
        extremes[1] = high;
    }
}

impl ShapeAccumulator {
    /// One region of slice `z`. It keeps its runs on a lattice of `lattice_step`.
    pub fn from_region(region: Region, z: u32, entries: EntryCounts, lattice_step: u32) -> Self {
        let ends = |run: &Run| [run.end - 1, run.start].map(|x| [x as i32, run.row as i32, z as i32]);
        let (mut voxel_count, mut sums, mut in_plane) = (0, [0u64; 2], [ends(&region.runs()[0]); 4]);
        in_plane[3].reverse();
        for run in region.runs() {
            let (length, [last, first]) = (run.length() as u64, ends(run));
            voxel_count += length;
            sums[0] += length * u64::from(run.start + run.end - 1);
            sums[1] += length * u64::from(run.row);
            for k in 0..4 {
                extend_extremes(
                    &mut in_plane[k],
                    STEPS[k],
                    if k == 3 { [first, last] } else { [last, first] },
                );
            }
        }
        // Within a slice, each step is parallel or antiparallel to one of the first four.
        let extremes = from_fn(|k| match (0..4).find(|&j| STEPS[j][..2] == STEPS[k][..2]) {
            Some(parallel) => in_plane[parallel],
            None => {
                let opposite = (0..4).find(|&j| [-STEPS[j][0], -STEPS[j][1]] == STEPS[k][..2]).unwrap_or(0);
                [in_plane[opposite][1], in_plane[opposite][0]]
            }
        });
        let runs = if z.is_multiple_of(lattice_step) { region.runs() } else { &[] };
        Self {
            voxel_count,
            index_sums: [sums[0].into(), sums[1].into(), u128::from(voxel_count) * u128::from(z)],
            entries,
            extremes,
            slice_voxels: vec![(z, voxel_count)],
            runs: runs
                .iter()
                .filter(|run| run.row.is_multiple_of(lattice_step))
                .map(|&run| (z, run))
                .collect(),
        }
    }

    /// The pore, whose volume including partial voxels is `volume_voxels`.
    pub fn into_pore(
        mut self,
        volume_voxels: f64,
        grid: &Grid<Ct>,
        crofton: &Crofton,
        limits: &ClassLimits,
        wall: Wall,
    ) -> Pore {
        let mut extremes = self.extremes.as_flattened().to_vec();
        extremes.sort_unstable();
        extremes.dedup();
        let points: Vec<_> = extremes.iter().map(|voxel| grid.point(voxel.map(f64::from))).collect();
        let distances = (0..points.len())
            .flat_map(|k| (0..k).map(move |j| (j, k)))
            .map(|(j, k)| points[j].distance(points[k]));
        let bounds = [i32::min, i32::max].map(|select| {
            from_fn(|axis| extremes.iter().map(|voxel| voxel[axis]).fold(extremes[0][axis], select))
        });
        if compute_lattice_step(grid) > 1 {
            let to_run =
                |&[x, y, z]: &[i32; 3]| (z as u32, Run { row: y as u32, start: x as u32, end: x as u32 + 1 });
            self.runs.extend(extremes.iter().map(to_run));
        }
        self.runs.shrink_to_fit();
        let (voxel_count, voxel_volume) = (self.voxel_count as f64, grid.spacing().volume());
        let [whole_diameter, diameter] =
            [voxel_count, volume_voxels].map(|voxels| (6.0 * voxels * voxel_volume / PI).cbrt());
        let sphericity = (PI * whole_diameter.powi(2) / crofton.compute_area(&self.entries)).min(1.0);
        let largest_diameter = (distances.fold(0.0, f64::max) + voxel_volume.cbrt()).max(diameter);
        // No shape projects to less than the sphere of equal volume, or to more than a disc of its extent.
        let [min_area, max_area] =
            [diameter, largest_diameter].map(|diameter| 0.25 * PI * diameter * diameter);
        let projected_area = crofton.compute_projections(&self.entries).into_iter().fold(min_area, f64::max);
        let [x, y, z] = self.index_sums.map(|sum| sum as f64 / voxel_count);
        Pore {
            centre: grid.point([0.5 * x, y, z]),
            voxels: self.voxel_count,
            volume: volume_voxels * voxel_volume,
            diameter,
            largest_diameter,
            sqrt_area: projected_area.min(max_area.max(voxel_volume.cbrt().powi(2))).sqrt(),
            surface_distance: None,
            sphericity,
            class: limits.classify(self.voxel_count, diameter, sphericity),
            wall,
            thin: (0..3).any(|axis| bounds[0][axis] == bounds[1][axis]),
            bounds,
            runs: self.runs,
            slice_voxels: self.slice_voxels,
            is_downsampled: false,
        }
    }
}

impl Merge for ShapeAccumulator {
    fn merge(&mut self, mut other: Self) {
        self.voxel_count += other.voxel_count;
        self.index_sums = from_fn(|axis| self.index_sums[axis] + other.index_sums[axis]);
        self.entries = from_fn(|k| self.entries[k] + other.entries[k]);
        (0..13).for_each(|k| extend_extremes(&mut self.extremes[k], STEPS[k], other.extremes[k]));
        for (z, count) in other.slice_voxels {
            // The outside air absorbs many small regions of each slice, which must not each add an entry.
            match self.slice_voxels.iter_mut().rev().take(8).find(|(existing, _)| *existing == z) {
                Some((_, total)) => *total += count,
                None => self.slice_voxels.push((z, count)),
            }
        }
        self.runs.append(&mut other.runs);
    }
}
