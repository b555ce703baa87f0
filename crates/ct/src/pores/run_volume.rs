//! Run-length sets of cells in three dimensions, for the analysis of the downsampled scan.

use super::accumulator::{ShapeAccumulator, compute_lattice_step};
use super::crofton::Crofton;
use meltwatch_core::Run;
use meltwatch_regions::{Connectivity, Labeller, Linker, Merge, Region, Regions, Threshold, runs};
use meltwatch_registration::{Ct, Grid, Volume};
use rayon::prelude::*;

/// The runs of each slice, in raster order.
#[derive(Clone, Debug)]
pub(super) struct RunVolume(pub Vec<Vec<Run>>);

/// A connected set of cells: runs, each with its slice, and any sums over them.
pub(super) struct Component<T> {
    pub runs: Vec<(u32, Run)>,
    pub sums: T,
}

impl<T: Merge> Merge for Component<T> {
    fn merge(&mut self, mut other: Self) {
        if other.runs.len() > self.runs.len() {
            std::mem::swap(&mut self.runs, &mut other.runs);
        }
        self.runs.append(&mut other.runs);
        self.sums.merge(other.sums);
    }
}

impl<T> Component<T> {
    pub fn cells(&self) -> impl Iterator<Item = [usize; 3]> + Clone {
        self.runs.iter().flat_map(|&(z, run)| run.columns().map(move |x| [x, run.row as usize, z as usize]))
    }
}

impl RunVolume {
    /// The cells of `volume` that are in `range` and in `field`.
    pub fn from_threshold(volume: &Volume<Ct>, range: Threshold, field: &[Run]) -> Self {
        let values = volume.values();
        let slices = values.outer_iter().into_par_iter().map_init(
            || Labeller::new(Connectivity::Four),
            |labeller, slice| runs::intersection(labeller.label(slice, &range).runs(), field),
        );
        Self(slices.collect())
    }

    pub fn from_runs(slice_count: usize, runs: impl IntoIterator<Item = (u32, Run)>) -> Self {
        let mut slices = vec![Vec::new(); slice_count];
        runs.into_iter().for_each(|(z, run)| slices[z as usize].push(run));
        Self(slices.into_par_iter().map(runs::union).collect())
    }

    pub fn from_fn(slice_count: usize, slice: impl Fn(usize) -> Vec<Run> + Sync + Send) -> Self {
        Self((0..slice_count).into_par_iter().map(slice).collect())
    }

    /// The runs of slice `z`; none beyond the ends.
    pub fn slice(&self, z: usize) -> &[Run] {
        self.0.get(z).map_or(&[], Vec::as_slice)
    }

    pub fn contains(&self, [x, y, z]: [usize; 3]) -> bool {
        let slice = self.slice(z);
        let next = slice.partition_point(|run| (run.row as usize, run.end as usize) <= (y, x));
        slice.get(next).is_some_and(|run| run.row as usize == y && run.start as usize <= x)
    }

    /// Erosion by a cube of 3 cells. The first and last slice are replicated.
    pub fn erode(&self) -> Self {
        let last = self.0.len() - 1;
        Self::from_fn(self.0.len(), |z| {
            let neighbours = runs::intersection(&self.0[z.saturating_sub(1)], &self.0[last.min(z + 1)]);
            runs::erode(&runs::intersection(&self.0[z], &neighbours))
        })
    }

    /// Dilation by a cube of 2 `radius` + 1 cells, restricted to `field`.
    pub fn dilate(&self, radius: usize, field: &[Run]) -> Self {
        Self::from_fn(self.0.len(), |z| {
            let slab =
                runs::union((z.saturating_sub(radius)..=z + radius).flat_map(|z| self.slice(z)).copied());
            runs::intersection(&runs::dilate(&slab, radius as u32), field)
        })
    }

    /// The connected components. `measure(regions, z)` gives the sums of each region of a slice.
    pub fn label<T: Merge>(
        &self,
        grid: &Grid<Ct>,
        connectivity: Connectivity,
        mut measure: impl FnMut(&Regions, usize) -> Vec<T>,
    ) -> Vec<Component<T>> {
        let (mut labeller, mut components) = (Labeller::new(connectivity), Vec::new());
        let mut linker = Linker::new(u8::from(connectivity == Connectivity::Eight));
        for (z, slice) in self.0.iter().enumerate() {
            let regions = labeller.label_runs((grid.dim().1, grid.dim().2), slice.iter().copied());
            let mut sums = measure(regions, z).into_iter();
            components.extend(linker.push(regions, |_, region: Region, _| Component {
                runs: region.runs().iter().map(|&run| (z as u32, run)).collect(),
                sums: sums.next().expect("`measure` returns one value per region"),
            }));
        }
        components.extend(linker.finish());
        components
    }

    /// The 26-connected components, with their shapes.
    pub fn measure_components(&self, grid: &Grid<Ct>, crofton: &Crofton) -> Vec<Component<ShapeAccumulator>> {
        let lattice_step = compute_lattice_step(grid) as u32;
        self.label(grid, Connectivity::Eight, |regions, z| {
            let entries = crofton.count_entries(regions, self.slice(z.wrapping_sub(1)));
            let to_shape =
                |(region, entries)| ShapeAccumulator::from_region(region, z as u32, entries, lattice_step);
            regions.iter().zip(entries).map(to_shape).collect()
        })
    }
}
