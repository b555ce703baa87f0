//! Finds and measures the pores in a scan, holding a few slices at a time.
//!
//! A survey of sampled slices gives the field of view and the grey levels. One sweep then labels every slice, and
//! keeps a downsampled copy, on which fixtures, open voids and the outer surface are analysed.

mod accumulator;
mod analysis;
mod border;
mod collector;
mod coverage;
mod crofton;
mod exterior;
mod field;
mod fixture;
mod intensity;
mod open;
mod overview;
mod params;
mod partial_volume;
mod phases;
mod pore;
mod run_volume;
mod shading;
mod slices;
mod smoothing;
mod statistics;
mod survey;
mod sweep;

pub use coverage::ScanGap;
pub use intensity::IntensityStatistics;
pub use params::PoresParams;
pub use pore::{Pore, PoreClass, Wall};
pub use statistics::ScanStatistics;

use meltwatch_core::{Error, Result};
use meltwatch_registration::{Ct, Grid, Point, Solid, Volume};

/// The voxel counts of one slice. Outside air and fixtures are in none of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SliceCounts {
    /// The voxels of material.
    pub material: u64,
    /// The voxels of closed and cut pores.
    pub pores: u64,
    /// The volume of those pores in voxels, including partial ones.
    pub pore_volume: f64,
    /// The voxels that are NaN or infinite.
    pub unreadable: u64,
    /// The slice is constant, at a value that is neither air nor material.
    pub is_blank: bool,
}

impl SliceCounts {
    /// The pores' fraction of material and pores together; `None` if there is neither.
    pub fn porosity(&self) -> Option<f64> {
        let part = self.material + self.pores;
        (part > 0).then(|| (self.pore_volume / part as f64).min(1.0))
    }
}

/// The pores of a scan.
///
/// ```
/// use meltwatch_core::Spacing;
/// use meltwatch_ct::Pores;
///
/// let mut scan = ndarray::Array3::from_elem((20, 20, 20), 200u8);
/// scan.slice_mut(ndarray::s![4..8, 4..8, 10..15]).fill(10);
/// let pores = Pores::params().spacing(Spacing::cube(0.5)).find(&scan)?;
/// assert_eq!(pores.as_slice()[0].centre.mm, [6.0, 2.75, 2.75]);
/// assert_eq!(pores.statistics().porosity, Some(0.01));
/// # Ok::<(), meltwatch_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pores {
    grid: Grid<Ct>,
    /// The index in the complete scan of the first slice of the region of interest.
    first_slice: usize,
    field: field::FieldOfView,
    pores: Vec<Pore>,
    open_pores: Vec<Pore>,
    designed_cavities: Vec<Pore>,
    slices: Vec<SliceCounts>,
    rejected_component_count: u64,
    has_air: bool,
    fixture_volume: f64,
    /// `None` for a mask without its scan.
    threshold: Option<f32>,
    intensity_statistics: Option<IntensityStatistics>,
    downsampled_volume: Volume<Ct>,
}

impl Pores {
    /// The default parameters.
    pub fn params() -> PoresParams {
        PoresParams::default()
    }

    /// The closed pores and those that the scan's border cuts, largest first.
    pub fn as_slice(&self) -> &[Pore] {
        &self.pores
    }

    /// The pores that open into the outside air, largest first. They are measured on the
    /// [downsampled volume](Self::downsampled_volume).
    pub fn open_pores(&self) -> &[Pore] {
        &self.open_pores
    }

    /// The closed and cut pores, then the open ones. A pore's id is its position in this order, from 1.
    pub fn iter(&self) -> impl Iterator<Item = &Pore> + Clone {
        self.pores.iter().chain(&self.open_pores)
    }

    /// The channels, holes and engravings, which are no pores: see [`PoresParams::min_feature_size`].
    pub fn designed_cavities(&self) -> &[Pore] {
        &self.designed_cavities
    }

    /// The counts of each slice.
    pub fn slices(&self) -> &[SliceCounts] {
        &self.slices
    }

    /// The index in the scan of the first of [`Self::slices`]: 0, unless a region of interest is set.
    pub fn first_slice(&self) -> usize {
        self.first_slice
    }

    /// The sums of the counts of all slices.
    pub fn total(&self) -> SliceCounts {
        self.slices.iter().fold(SliceCounts::default(), |total, slice| SliceCounts {
            material: total.material + slice.material,
            pores: total.pores + slice.pores,
            pore_volume: total.pore_volume + slice.pore_volume,
            unreadable: total.unreadable + slice.unreadable,
            is_blank: false,
        })
    }

    /// Whether there is air around the part. If not, the material fills the field of view.
    pub fn has_air(&self) -> bool {
        self.has_air
    }

    /// The highest value that counts as void; `None` for a mask without its scan.
    pub fn threshold(&self) -> Option<f32> {
        self.threshold
    }

    /// The scan's voxels, or those of the region of interest.
    pub fn grid(&self) -> &Grid<Ct> {
        &self.grid
    }

    /// The scan after its corrections and without fixtures, averaged down to at most 20 million cells.
    pub fn downsampled_volume(&self) -> &Volume<Ct> {
        &self.downsampled_volume
    }

    /// The part's outline, for registration.
    pub fn solid(&self) -> Result<Solid<Ct>> {
        let missing = || Error::input("a pore mask has no outline of the part: the scan is needed too");
        Solid::from_scan(&self.downsampled_volume, self.threshold.ok_or_else(missing)?)
    }

    /// Points throughout a pore: the centre of each voxel or, in a scan of over 512 voxels a side, a lattice of
    /// them and the pore's extreme voxels.
    pub fn points<'a>(&'a self, pore: &'a Pore) -> impl Iterator<Item = Point<Ct>> + 'a {
        let grid = if pore.is_downsampled { self.downsampled_volume.grid() } else { &self.grid };
        let step = accumulator::compute_lattice_step(grid);
        pore.runs.iter().flat_map(move |&(z, run)| {
            run.columns().step_by(step).map(move |x| grid.point([x as f64, run.row.into(), z.into()]))
        })
    }

    /// Whether a point is in the scanned material.
    #[inline]
    pub(crate) fn is_material(&self, point: Point<Ct>) -> bool {
        let volume = &self.downsampled_volume;
        let is_solid = |[x, y, z]: [usize; 3]| {
            self.threshold.is_none_or(|threshold| volume.values()[(z, y, x)] > threshold)
        };
        volume.grid().cell_at(point).is_some_and(is_solid)
    }

    /// The index in the scan of the slice that holds `point`, if that is in the field of view.
    pub(crate) fn find_slice_in_view(&self, point: Point<Ct>) -> Option<usize> {
        let [x, y, z] = self.grid.cell_at(point)?;
        self.field.rows[y].contains(&x).then_some(self.first_slice + z)
    }

    /// Whether the material reaches the border of the scan or of its field of view.
    pub(crate) fn touches_border(&self) -> bool {
        let is_end_solid =
            [self.slices.first(), self.slices.last()].into_iter().flatten().any(|slice| slice.material > 0);
        let rows = || self.field.rows.iter().enumerate().filter(|(_, span)| !span.is_empty());
        let ends = [rows().next(), rows().next_back()]
            .into_iter()
            .flatten()
            .flat_map(|(y, span)| span.clone().map(move |x| (x, y)));
        // The outermost pixels are averaged with padding in the downsampled volume.
        let inset = overview::compute_binning(&self.grid)[0];
        let sides =
            rows().flat_map(|(y, span)| [(span.start + inset, y), (span.end.saturating_sub(inset + 1), y)]);
        let is_solid = |(x, y): (usize, usize)| {
            (0..self.slices.len())
                .step_by(4)
                .any(|z| self.is_material(self.grid.point([x, y, z].map(|index| index as f64))))
        };
        is_end_solid || ends.chain(sides).any(is_solid)
    }

    /// Sorts all voids into pores and designed cavities by `is_designed`, which replaces the test of their shape.
    pub(crate) fn reclassify(&mut self, is_designed: impl Fn(&Self, &Pore) -> bool) {
        let lists = [&mut self.pores, &mut self.open_pores, &mut self.designed_cavities];
        let mut voids: Vec<Pore> = lists.into_iter().flat_map(std::mem::take).collect();
        voids.sort_by(|a, b| b.volume.total_cmp(&a.volume));
        for void in voids {
            match (is_designed(self, &void), void.wall) {
                (true, _) => self.designed_cavities.push(void),
                (false, Wall::Open) => self.open_pores.push(void),
                (false, _) => self.pores.push(void),
            }
        }
        self.count_pore_voxels();
    }
}
