//! Spaces, and the points and grids that belong to one.

use meltwatch_core::{Result, Spacing, check};
use std::fmt::Debug;
use std::marker::PhantomData;

/// A frame of reference. Any unit struct that derives the supertraits is one.
pub trait Space: Copy + Debug + PartialEq + Send + Sync + 'static {}

impl<S: Copy + Debug + PartialEq + Send + Sync + 'static> Space for S {}

/// The space of a CT scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ct;

/// The space of the OT layers: z is the build axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ot;

/// A position in space `S`: (x, y, z), or (x, y) when `N` is 2, in millimetres.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point<S, const N: usize = 3> {
    /// The coordinates.
    pub mm: [f64; N],
    space: PhantomData<S>,
}

impl<S: Space, const N: usize> Point<S, N> {
    /// The point at these coordinates.
    pub const fn new(mm: [f64; N]) -> Self {
        Self { mm, space: PhantomData }
    }

    /// The distance to another point of the same space.
    pub fn distance(self, other: Self) -> f64 {
        self.mm.iter().zip(other.mm).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
    }
}

/// The positions of an array's cells in space `S`. Its arrays are in the order (x, y, z).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid<S, const N: usize = 3> {
    shape: [usize; N],
    cell_size: [f64; N],
    origin: Point<S, N>,
}

impl<S: Space> Grid<S, 3> {
    /// The grid of a (slice, row, column) array, with the centre of its first cell at the origin.
    pub fn from_volume_dim((slices, rows, columns): (usize, usize, usize), spacing: Spacing) -> Result<Self> {
        Self::new([columns, rows, slices], [spacing.x, spacing.y, spacing.z])
    }

    /// The array's (slices, rows, columns).
    pub fn dim(&self) -> (usize, usize, usize) {
        (self.shape[2], self.shape[1], self.shape[0])
    }

    /// The size of a cell.
    pub fn spacing(&self) -> Spacing {
        Spacing::new(self.cell_size[0], self.cell_size[1], self.cell_size[2])
    }
}

impl<S: Space, const N: usize> Grid<S, N> {
    /// A grid of `shape` cells of size `cell_size`, with the centre of the first at the origin.
    pub fn new(shape: [usize; N], cell_size: [f64; N]) -> Result<Self> {
        cell_size.iter().try_for_each(|&side| check::ensure_positive("cell_size", side))?;
        shape.iter().try_for_each(|&count| check::ensure_in_range("shape", count, 1..=1 << 20))?;
        Ok(Self { shape, cell_size, origin: Point::new([0.0; N]) })
    }

    /// The same grid with the centre of its first cell at `origin`.
    #[must_use]
    pub fn with_origin(self, origin: Point<S, N>) -> Self {
        Self { origin, ..self }
    }

    /// The number of cells along each axis.
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// The size of a cell along each axis.
    pub fn cell_size(&self) -> [f64; N] {
        self.cell_size
    }

    /// The point at a fractional (column, row, slice).
    #[inline]
    pub fn point(&self, index: [f64; N]) -> Point<S, N> {
        Point::new(std::array::from_fn(|axis| self.origin.mm[axis] + index[axis] * self.cell_size[axis]))
    }

    /// The fractional (column, row, slice) of a point, which may be outside the grid.
    #[inline]
    pub fn index(&self, point: Point<S, N>) -> [f64; N] {
        std::array::from_fn(|axis| (point.mm[axis] - self.origin.mm[axis]) / self.cell_size[axis])
    }

    /// The (column, row, slice) of the cell that holds a point, if one does.
    #[inline]
    pub fn cell_at(&self, point: Point<S, N>) -> Option<[usize; N]> {
        let index = self.index(point).map(|index| index + 0.5);
        let is_inside = (0..N).all(|axis| index[axis] >= 0.0 && index[axis] < self.shape[axis] as f64);
        is_inside.then(|| index.map(|index| index as usize))
    }

    /// The centre of the grid.
    pub fn centre(&self) -> Point<S, N> {
        self.point(self.shape.map(|count| 0.5 * (count - 1) as f64))
    }

    /// The grid whose cells each cover `factors` cells of this one. The last cells may be partial.
    #[must_use]
    pub fn binned(&self, factors: [usize; N]) -> Self {
        let factors = factors.map(|factor| factor.max(1));
        Self {
            shape: std::array::from_fn(|axis| self.shape[axis].div_ceil(factors[axis])),
            cell_size: std::array::from_fn(|axis| self.cell_size[axis] * factors[axis] as f64),
            origin: self.point(factors.map(|factor| 0.5 * (factor - 1) as f64)),
        }
    }
}
