//! The outline of a part from the build files, without its supports.

use super::PartSelector;
use super::frame::LayerFrame;
use super::outline::{PartOutline, compute_binning, compute_cell_depth};
use meltwatch_core::{Error, Progress, Result};
use meltwatch_geometry::{Geometry, Rasteriser};
use meltwatch_registration::{Grid, Point, Volume};
use ndarray::Array3;
use rayon::prelude::*;

/// The margin around the part, in cells.
const MARGIN: f64 = 8.0;
const MAX_LISTED_PARTS: usize = 60;
/// The number of heights at which a pixel is tested against the parts.
const SEARCH_HEIGHT_COUNT: usize = 24;

/// The index of the selected part, or of the only one.
pub(super) fn select_part(
    geometry: &Geometry,
    selector: Option<&PartSelector>,
    frame: &LayerFrame,
) -> Result<usize> {
    let parts = geometry.parts();
    let selected = match selector {
        None => (parts.len() == 1).then_some(0),
        Some(PartSelector::Name(name)) => geometry.part_index(name),
        Some(PartSelector::Pixel(pixel)) => {
            let (point, bounds) =
                (frame.calibration.pixel_to_plate(pixel.map(|index| index as f64)), geometry.bounds());
            let mut selected = None;
            for step in 0..SEARCH_HEIGHT_COUNT {
                let z = bounds.min[2]
                    + (bounds.max[2] - bounds.min[2]) * (step as f64 + 0.5) / SEARCH_HEIGHT_COUNT as f64;
                selected = if selected.is_none() {
                    geometry.section(z)?.part_at(point, frame.pixel_size)
                } else {
                    selected
                };
            }
            // The centre of a ring or an L is not on the part.
            selected.or_else(|| {
                parts.iter().position(|part| {
                    (0..2).all(|axis| (part.bounds.min[axis]..=part.bounds.max[axis]).contains(&point[axis]))
                })
            })
        }
    };
    selected.ok_or_else(|| {
        let names =
            parts.iter().take(MAX_LISTED_PARTS).map(|part| part.name.as_str()).collect::<Vec<_>>().join(", ");
        let cause = selector.map_or(format!("the build has {} parts", parts.len()), |selector| {
            format!("the build has no part {selector}")
        });
        Error::ambiguous_input(format!("{cause}: set `part` to one of {names}"), "part")
    })
}

/// Rasterises the part at `index` in the frame of the layers, over its full height.
pub(super) fn rasterise_part(
    geometry: &Geometry,
    index: usize,
    frame: &LayerFrame,
    progress: &Progress,
) -> Result<PartOutline> {
    let bounds = geometry.parts()[index].bounds;
    let corners = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(i, j)| {
        frame.calibration.plate_to_pixel([[bounds.min, bounds.max][i][0], [bounds.min, bounds.max][j][1]])
    });
    let [min, max] = [f64::min, f64::max].map(|select| {
        [0, 1].map(|axis| corners.iter().map(|corner| corner[axis]).fold(corners[0][axis], select))
    });
    let (depth, bottom) =
        (compute_cell_depth(&frame.thicknesses), frame.z_origin - 0.5 * frame.thicknesses[0]);
    let [first, end] =
        [((bounds.min[2] - bottom) / depth).floor(), ((bounds.max[2] - bottom) / depth).ceil()];
    let step = compute_binning((max[0] - min[0] + 1.0) * (max[1] - min[1] + 1.0) * (end - first)) as f64;
    let origin = min.map(|pixel| (pixel - MARGIN * step).floor());
    let [columns, rows] = [0, 1].map(|axis| ((max[axis] - origin[axis]) / step + MARGIN).ceil() as usize);
    let first_z = bottom + (first + 0.5) * depth;
    let grid = Grid::new(
        [columns, rows, (end - first) as usize],
        [step * frame.pixel_size, step * frame.pixel_size, depth],
    )?;
    let grid = grid.with_origin(Point::new([
        origin[0] * frame.pixel_size,
        origin[1] * frame.pixel_size,
        first_z - frame.z_origin,
    ]));

    let rasteriser = Rasteriser::new(geometry, &frame.calibration.for_window(origin, step)?, (rows, columns))
        .only_part(index)
        .zones(false);
    let mut values = Array3::zeros(grid.dim());
    values.outer_iter_mut().into_par_iter().enumerate().try_for_each(|(z, mut plane)| -> Result<()> {
        progress.check_cancelled()?;
        let coverage = rasteriser.rasterise(first_z + z as f64 * depth)?.to_coverage();
        plane.zip_mut_with(&coverage, |value, &coverage| *value = f32::from(coverage) / 255.0);
        Ok(())
    })?;
    let mask = values.mapv(|value: f32| u8::from(value >= 0.5));
    Ok(PartOutline { volume: Volume::from_grid(grid, values)?, mask, is_nominal: true })
}
