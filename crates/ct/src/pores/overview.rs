//! The size of the downsampled copy of the scan.

use meltwatch_registration::{Ct, Grid};

const MAX_CELL_COUNT: usize = 20_000_000;

/// The number of voxels along x, y and z in one cell. The cells are as close to cubes as possible.
pub(super) fn compute_binning(grid: &Grid<Ct>) -> [usize; 3] {
    let (mut factors, voxel_size, shape) = ([1; 3], grid.cell_size(), grid.shape());
    while grid.binned(factors).shape().iter().product::<usize>() > MAX_CELL_COUNT {
        let next_side = |axis: usize| {
            if factors[axis] < shape[axis] { voxel_size[axis] * (factors[axis] + 1) as f64 } else { f64::MAX }
        };
        let min_side = next_side(0).min(next_side(1)).min(next_side(2));
        factors = [0, 1, 2].map(|axis| factors[axis] + usize::from(next_side(axis) <= 1.01 * min_side));
    }
    factors
}
