//! A volume prepared for registration: the outer surface of the solid in it.

mod edges;
mod mask;

use crate::pose::{Vector, hash_index, quantile_or_zero};
use crate::{Grid, KdTree, Point, Space, Volume};
use meltwatch_core::{Error, Result, check};
use ndarray::{Array3, ArrayView3};
use rayon::prelude::*;

const MIN_FACET_COUNT: usize = 100;
/// The number of random cells that are tested for the sample of interior points.
const INTERIOR_TRIAL_COUNT: usize = 20_000;

/// The solid in a volume, without its cavities and small disconnected components. Its surface is located
/// with subcell accuracy from the grey values, independently of the local brightness.
#[derive(Clone, Debug)]
pub struct Solid<S> {
    grid: Grid<S>,
    mask: Array3<u8>,
    surface: Surface,
}

impl<S: Space> Solid<S> {
    /// The solid whose values exceed `level`. It has no surface at the border of the volume.
    pub fn from_scan(volume: &Volume<S>, level: f32) -> Result<Self> {
        Self::from_level(volume, level, false)
    }

    /// The same for a stack of layers, each of which is solid through its thickness: the part ends
    /// half a layer beyond its first and last exposed layers.
    pub fn of_layers(volume: &Volume<S>, level: f32) -> Result<Self> {
        Self::from_level(volume, level, true)
    }

    /// A stack of layers whose outlines are known: `mask` is not 0 in the part. `volume` refines the edges.
    pub fn from_layer_masks(volume: &Volume<S>, mask: ArrayView3<u8>) -> Result<Self> {
        let (actual, expected) = (mask.dim(), volume.grid().dim());
        if actual != expected {
            return Err(Error::shape_mismatch(format!(
                "`mask` has shape {actual:?}, but `volume` has {expected:?}"
            )));
        }
        Self::new(volume, mask.iter().map(|&value| u8::from(value > 0)).collect(), true)
    }

    fn from_level(volume: &Volume<S>, level: f32, is_layered: bool) -> Result<Self> {
        check::ensure(level.is_finite(), "level", level, "finite")?;
        Self::new(volume, mask::binarise(volume.as_slice(), level), is_layered)
    }

    fn new(volume: &Volume<S>, foreground: Vec<u8>, is_layered: bool) -> Result<Self> {
        let grid = *volume.grid();
        let (shape, cell_size) = (grid.shape(), grid.cell_size());
        let mask = mask::extract_body(foreground, shape);
        let masked =
            edges::MaskedVolume { values: volume.as_slice(), mask: &mask, shape, cell_size, is_layered };
        let view =
            [[0.0; 3], shape.map(|count| (count - 1) as f64)].map(|index| Vector::from(grid.point(index).mm));
        let mut facets = masked.extract_facets();
        facets.iter_mut().for_each(|facet| facet.position += view[0]);
        (1..facets.len()).for_each(|index| facets.swap(index, hash_index(index) as usize % (index + 1)));
        if facets.len() < MIN_FACET_COUNT {
            let count = facets.len();
            return Err(Error::input(format!(
                "no outline detected: the solid has {count} surface points, and needs {MIN_FACET_COUNT}"
            )));
        }
        let cells = (0..INTERIOR_TRIAL_COUNT).map(|trial| hash_index(trial) as usize % mask.len());
        let interior = cells.filter(|&cell| mask[cell] > 0).map(|cell| {
            let index = [cell % shape[0], cell / shape[0] % shape[1], cell / (shape[0] * shape[1])];
            Vector::from(grid.point(index.map(|index| index as f64)).mm)
        });
        // A few surface points keep the sample valid for a solid that fills little of its volume.
        let interior = interior.chain(facets[..20].iter().map(|facet| facet.position)).collect();
        let mask = Array3::from_shape_vec(grid.dim(), mask).map_err(Error::shape_mismatch)?;
        Ok(Self { grid, mask, surface: Surface::new(facets, interior, cell_size, view, is_layered) })
    }

    /// The grid of the source volume.
    pub fn grid(&self) -> &Grid<S> {
        &self.grid
    }

    /// 1 in the solid and its cavities, and 0 outside.
    pub fn mask(&self) -> ArrayView3<'_, u8> {
        self.mask.view()
    }

    /// Whether a point is in the solid or one of its cavities.
    pub fn contains(&self, point: Point<S>) -> bool {
        self.grid.cell_at(point).is_some_and(|[x, y, z]| self.mask[(z, y, x)] > 0)
    }

    pub(crate) fn surface(&self) -> &Surface {
        &self.surface
    }
}

/// A surface point and its outward normal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facet {
    pub position: Vector,
    pub normal: Vector,
}

/// A facet whose normal is averaged over its neighbourhood.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patch {
    pub position: Vector,
    pub normal: Vector,
    /// The patch is not on an edge, which each instrument blurs differently.
    pub is_smooth: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Surface {
    /// Shuffled, so that any prefix is a uniform sample.
    pub facets: Vec<Facet>,
    tree: KdTree,
    /// A uniform sample of the enclosed volume.
    pub interior: Vec<Vector>,
    pub cell_size: [f64; 3],
    /// The corners of the volume, and of the solid.
    pub view: [Vector; 2],
    pub bounds: [Vector; 2],
    pub centre: Vector,
    /// The root mean square distance from the centre.
    pub radius: f64,
    pub is_layered: bool,
}

impl Surface {
    fn new(
        facets: Vec<Facet>,
        interior: Vec<Vector>,
        cell_size: [f64; 3],
        view: [Vector; 2],
        is_layered: bool,
    ) -> Self {
        let (positions, count) = (facets.iter().map(|facet| facet.position), facets.len() as f64);
        let centre = positions.clone().sum::<Vector>() / count;
        let radius = (positions.clone().map(|position| (position - centre).norm_squared()).sum::<f64>()
            / count)
            .sqrt();
        let bounds = positions
            .clone()
            .fold([centre; 2], |[min, max], position| [min.inf(&position), max.sup(&position)]);
        let tree = KdTree::new(&positions.map(Into::into).collect::<Vec<_>>());
        Self { facets, tree, interior, cell_size, view, bounds, centre, radius, is_layered }
    }

    /// The longest side of a cell.
    pub fn resolution(&self) -> f64 {
        self.cell_size.into_iter().fold(0.0, f64::max)
    }

    /// The surface area: each facet covers one cell's cross-section along the dominant axis of its normal.
    pub fn area(&self) -> f64 {
        let (cell_size, sample) = (Vector::from(self.cell_size), self.sample(2000));
        let areas =
            sample.iter().map(|facet| cell_size.product() / facet.normal.component_mul(&cell_size).amax());
        areas.sum::<f64>() * self.facets.len() as f64 / sample.len() as f64
    }

    pub fn sample(&self, count: usize) -> &[Facet] {
        &self.facets[..count.min(self.facets.len())]
    }

    /// The nearest facet within `max_distance`.
    pub fn find_nearest(&self, point: Vector, max_distance: f64) -> Option<&Facet> {
        self.tree.find_nearest(point.into(), max_distance, |_| true).map(|index| &self.facets[index])
    }

    /// The nearest facet within `max_distance` whose normal has a dot product above `min_cosine` with `normal`.
    pub fn find_nearest_aligned(
        &self,
        point: Vector,
        max_distance: f64,
        normal: Vector,
        min_cosine: f64,
    ) -> Option<&Facet> {
        let is_aligned = |index: usize| self.facets[index].normal.dot(&normal) > min_cosine;
        self.tree.find_nearest(point.into(), max_distance, is_aligned).map(|index| &self.facets[index])
    }

    /// A sample of the surface, with normals averaged within `radius`.
    pub fn patches(&self, count: usize, radius: f64) -> Vec<Patch> {
        let average = |facet: &Facet| {
            let (mut sum, mut count) = (Vector::zeros(), 0.0);
            self.tree.for_each_within(facet.position.into(), radius, |index| {
                // Excludes the opposite side of a thin wall.
                if self.facets[index].normal.dot(&facet.normal) > -0.5 {
                    sum += self.facets[index].normal;
                    count += 1.0;
                }
            });
            (facet.position, sum.normalize(), 1.0 - sum.norm() / count)
        };
        let averages: Vec<_> = self.sample(count).par_iter().map(average).collect();
        let max_dispersion =
            (3.0 * quantile_or_zero(averages.iter().map(|average| average.2), 0.5)).max(0.008);
        let to_patch = |(position, normal, dispersion)| Patch {
            position,
            normal,
            is_smooth: dispersion < max_dispersion,
        };
        averages.into_iter().map(to_patch).collect()
    }
}
