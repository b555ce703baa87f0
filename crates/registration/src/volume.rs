//! Values on a grid, and resampling them onto another.

use crate::{Grid, Point, Space, Transform};
use meltwatch_core::filter::block_means;
use meltwatch_core::{Error, Result, Spacing, check};
use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis, Zip};
use rayon::prelude::*;
use std::array::from_fn;

/// How a resampled cell gets its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Interpolation {
    /// From the nearest cell: for labels.
    Nearest,
    /// By linear interpolation at its centre.
    Linear,
    /// As the mean over the source cells that it covers, which avoids aliasing on a coarser grid. Equal to
    /// `Linear` on a grid that is not coarser.
    #[default]
    Average,
}

/// A (slice, row, column) array that lies in space `S`.
#[derive(Clone, Debug, PartialEq)]
pub struct Volume<S> {
    values: Array3<f32>,
    grid: Grid<S>,
}

impl<S: Space> Volume<S> {
    /// A volume with the centre of its first cell at the origin.
    pub fn new(values: Array3<f32>, spacing: Spacing) -> Result<Self> {
        let grid = Grid::from_volume_dim(values.dim(), spacing)?;
        Self::from_grid(grid, values)
    }

    /// A volume on a grid of the same shape.
    pub fn from_grid(grid: Grid<S>, values: Array3<f32>) -> Result<Self> {
        if grid.dim() != values.dim() {
            return Err(Error::shape_mismatch(format!(
                "`values` has shape {:?}, but `grid` has {:?}",
                values.dim(),
                grid.dim()
            )));
        }
        let values =
            if values.is_standard_layout() { values } else { values.as_standard_layout().into_owned() };
        Ok(Self { values, grid })
    }

    /// The values.
    pub fn values(&self) -> ArrayView3<'_, f32> {
        self.values.view()
    }

    /// The values, for modification in place.
    pub fn values_mut(&mut self) -> ndarray::ArrayViewMut3<'_, f32> {
        self.values.view_mut()
    }

    /// The grid.
    pub fn grid(&self) -> &Grid<S> {
        &self.grid
    }

    pub(crate) fn as_slice(&self) -> &[f32] {
        self.values.as_slice().expect("the constructor makes the values row-major")
    }

    /// The value at a point, by linear interpolation; `None` outside the grid.
    #[inline]
    pub fn sample(&self, point: Point<S>) -> Option<f32> {
        interpolate(self.as_slice(), self.grid.shape(), self.grid.index(point))
    }

    /// The means of blocks of `factors` cells, given as (x, y, z).
    #[must_use]
    pub fn binned(&self, factors: [usize; 3]) -> Self {
        let grid = self.grid.binned(factors);
        let mut values = Array3::zeros(grid.dim());
        let slabs = self.values.axis_chunks_iter(Axis(0), factors[2].max(1));
        slabs.into_par_iter().zip(values.outer_iter_mut()).for_each(|(slab, mut plane)| {
            for slice in slab.outer_iter() {
                plane += &block_means(slice, (factors[1], factors[0]));
            }
            plane /= slab.len_of(Axis(0)) as f32;
        });
        Self { values, grid }
    }

    /// Resamples this volume onto `target`, with NaN outside the source. `to_source` maps the target space to
    /// this one.
    pub fn resample<To: Space>(
        &self,
        target: &Grid<To>,
        to_source: &(impl Transform<To, S> + ?Sized),
        interpolation: Interpolation,
    ) -> Result<Volume<To>> {
        let source = |index| self.grid.index(to_source.apply(target.point(index)));
        Volume::from_grid(
            *target,
            resample_cells(self.as_slice(), self.grid.shape(), target.shape(), source, interpolation)?,
        )
    }
}

/// [`Volume::resample`] for a (row, column) image that lies on `grid`.
pub fn resample_image<From: Space, To: Space>(
    image: ArrayView2<f32>,
    grid: &Grid<From, 2>,
    target: &Grid<To, 2>,
    to_source: &(impl Transform<To, From, 2> + ?Sized),
    interpolation: Interpolation,
) -> Result<Array2<f32>> {
    let ([columns, rows], [width, height]) = (grid.shape(), target.shape());
    if image.dim() != (rows, columns) {
        return Err(Error::shape_mismatch(format!(
            "`image` has shape {:?}, but `grid` has {:?}",
            image.dim(),
            (rows, columns)
        )));
    }
    let source = |[x, y, _]: [f64; 3]| {
        let [x, y] = grid.index(to_source.apply(target.point([x, y])));
        [x, y, 0.0]
    };
    let values: Vec<f32> = image.iter().copied().collect();
    Ok(resample_cells(&values, [columns, rows, 1], [width, height, 1], source, interpolation)?
        .remove_axis(Axis(0)))
}

/// Fills an array of shape `target`. `source` maps an index in it to a fractional index in `values`.
fn resample_cells(
    values: &[f32],
    shape: [usize; 3],
    target: [usize; 3],
    source: impl Fn([f64; 3]) -> [f64; 3] + Sync,
    interpolation: Interpolation,
) -> Result<Array3<f32>> {
    check::ensure_in_range("target cell count", target.iter().map(|&n| n as u64).product(), 1..=1 << 32)?;
    // One sample for each source cell that an edge of the middle cell passes through.
    let centre_index = target.map(|count| 0.5 * count as f64);
    let steps: [usize; 3] = from_fn(|axis| {
        let (from, to) = (source(centre_index), source(from_fn(|k| centre_index[k] + f64::from(k == axis))));
        let cells = Point::<()>::new(from).distance(Point::new(to));
        if interpolation == Interpolation::Average {
            ((cells - 0.05).ceil() as usize).clamp(1, 256)
        } else {
            1
        }
    });
    let mut out = Array3::zeros((target[2], target[1], target[0]));
    Zip::indexed(&mut out).par_for_each(|(z, y, x), value| {
        let offsets = |axis: usize, centre: usize| {
            (0..steps[axis]).map(move |step| centre as f64 + (step as f64 + 0.5) / steps[axis] as f64 - 0.5)
        };
        let (mut sum, mut count) = (0.0, 0.0);
        for z in offsets(2, z) {
            for y in offsets(1, y) {
                for x in offsets(0, x) {
                    let index = source([x, y, z]);
                    let sample = match interpolation {
                        Interpolation::Nearest => nearest(values, shape, index),
                        _ => interpolate(values, shape, index),
                    };
                    sum += f64::from(sample.unwrap_or(0.0));
                    count += f64::from(sample.is_some());
                }
            }
        }
        *value = (sum / count) as f32;
    });
    Ok(out)
}

#[inline]
fn is_inside(shape: [usize; 3], index: [f64; 3]) -> bool {
    (0..3).all(|axis| index[axis] >= -0.5 && index[axis] + 0.5 < shape[axis] as f64)
}

#[inline]
fn nearest(values: &[f32], shape: [usize; 3], index: [f64; 3]) -> Option<f32> {
    let [x, y, z] = index.map(|index| (index + 0.5) as usize);
    is_inside(shape, index).then(|| values[(z * shape[1] + y) * shape[0] + x])
}

#[inline]
fn interpolate(values: &[f32], shape: [usize; 3], index: [f64; 3]) -> Option<f32> {
    if !is_inside(shape, index) {
        return None;
    }
    let strides = [1, shape[0], shape[0] * shape[1]];
    let (mut offset, mut next, mut fraction) = (0, [0; 3], [0.0; 3]);
    for axis in 0..3 {
        let low = index[axis] as i32;
        offset += low as usize * strides[axis];
        fraction[axis] = (index[axis] - f64::from(low)) as f32;
        // A neighbour with no weight is not read, so that its NaN does not spread.
        next[axis] = if fraction[axis] > 0.0 && low as usize + 1 < shape[axis] { strides[axis] } else { 0 };
    }
    let lerp = |a: f32, b: f32, axis: usize| a + (b - a) * fraction[axis];
    let row = |offset: usize| lerp(values[offset], values[offset + next[0]], 0);
    let slice = |offset: usize| lerp(row(offset), row(offset + next[1]), 1);
    Some(lerp(slice(offset), slice(offset + next[2]), 2))
}
