//! Surface and projected areas by Crofton's formula, from how often lines in 13 directions enter a pore.
//! Counting voxel faces instead would overestimate a sphere's area by half.

use meltwatch_regions::{Regions, Run};
use std::array::from_fn;

/// The (x, y, z) steps to the 13 neighbours that precede a voxel: one along its row, three into the previous
/// row, and three into each of three rows of the previous slice.
pub(super) const STEPS: [[i32; 3]; 13] = {
    let (mut steps, mut k) = ([[-1, 0, 0]; 13], 0);
    while k < 12 {
        let (y, z) = if k < 3 { (-1, 0) } else { (k / 3 - 2, -1) };
        steps[k as usize + 1] = [k % 3 - 1, y, z];
        k += 1;
    }
    steps
};

/// The number of times that the lines along each of [`STEPS`] enter a pore.
pub(super) type EntryCounts = [u64; 13];

pub(super) struct Crofton {
    /// The cross-section that one line along each step represents.
    line_areas: [f64; 13],
    /// The fraction of all directions that are nearest to each step.
    weights: [f64; 13],
}

impl Crofton {
    pub fn new(cell_size: [f64; 3]) -> Self {
        const DIRECTION_COUNT: usize = 4000;
        let steps: [[f64; 3]; 13] = STEPS.map(|step| from_fn(|axis| f64::from(step[axis]) * cell_size[axis]));
        let lengths = steps.map(|[x, y, z]| (x * x + y * y + z * z).sqrt());
        let mut weights = [0.0; 13];
        for index in 0..DIRECTION_COUNT {
            let z = (index as f64 + 0.5) / DIRECTION_COUNT as f64;
            let (sin, cos) = (index as f64 * std::f64::consts::PI * (3.0 - 5f64.sqrt())).sin_cos();
            let cosines: [f64; 13] = from_fn(|k| {
                ((steps[k][0] * cos + steps[k][1] * sin) * (1.0 - z * z).sqrt() + steps[k][2] * z).abs()
                    / lengths[k]
            });
            let nearest = (1..13).fold(0, |best, k| if cosines[k] > cosines[best] { k } else { best });
            weights[nearest] += 1.0 / DIRECTION_COUNT as f64;
        }
        Self { line_areas: lengths.map(|length| cell_size.iter().product::<f64>() / length), weights }
    }

    /// The projected area along each step: exact for a convex pore, and an upper bound otherwise.
    pub fn compute_projections(&self, entries: &EntryCounts) -> [f64; 13] {
        from_fn(|k| entries[k] as f64 * self.line_areas[k])
    }

    /// The surface area, which is four times the mean projected area.
    pub fn compute_area(&self, entries: &EntryCounts) -> f64 {
        4.0 * self
            .compute_projections(entries)
            .iter()
            .zip(self.weights)
            .map(|(area, weight)| area * weight)
            .sum::<f64>()
    }

    /// The entries of each region of `slice`, given the runs of the previous slice.
    pub fn count_entries(&self, slice: &Regions, previous: &[Run]) -> Vec<EntryCounts> {
        let (runs, labels) = (slice.runs(), slice.labels());
        let mut entries: Vec<EntryCounts> = slice
            .iter()
            .map(|region| from_fn(|k| if k == 0 { region.runs().len() } else { region.area() } as u64))
            .collect();
        // A voxel whose neighbour is void too is no entry.
        for first_step in [1, 4, 7, 10] {
            let [_, row_offset, slice_offset] = STEPS[first_step];
            let (neighbours, mut first) = (if slice_offset == 0 { runs } else { previous }, 0);
            for (run, &label) in runs.iter().zip(labels) {
                let Some(row) = run.row.checked_add_signed(row_offset) else { continue };
                while neighbours.get(first).is_some_and(|other| (other.row, other.end) < (row, run.start)) {
                    first += 1;
                }
                for other in
                    neighbours[first..].iter().take_while(|other| other.row == row && other.start <= run.end)
                {
                    for (count, offset) in entries[label as usize][first_step..][..3].iter_mut().zip(0..) {
                        *count -= u64::from(
                            (run.end + offset)
                                .min(other.end + 1)
                                .saturating_sub((run.start + offset).max(other.start + 1)),
                        );
                    }
                }
            }
        }
        entries
    }
}
