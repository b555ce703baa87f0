//! The part of a layer's image that its geometry explains: contours, corners, thin features and downskin.
//!
//! Cells with the same geometry are expected to have the same brightness. Each class of cell takes its median in the
//! layer itself, so that no brightness is assumed and one deviating corner does not move its class.

use super::window::{Cell, Window};
use crate::monitor::cells::CellKind;
use meltwatch_core::statistics::median;
use ndarray::Array2;

/// Material that has been solid for this many layers is no longer downskin.
const MAX_DOWNSKIN_LAYERS: u8 = 6;
/// A class of this many cells explains half of its median.
const SHRINKAGE_CELLS: f32 = 8.0;
/// A class's median is taken over about this many cells.
const SAMPLE_COUNT: usize = 400;
const CLASS_COUNT: usize = 11;
const INTERIOR_CLASS: usize = CLASS_COUNT - 1;

/// Subtracts from `residuals` what the age and the shape of each cell explain. `adjacent` and `surrounding` are
/// the solid fractions of its 3 x 3 neighbourhood and of a wider one, which measure how well heat can leave.
pub(super) fn subtract_geometry(
    window: &Window,
    adjacent: &Array2<f32>,
    surrounding: &Array2<f32>,
    residuals: &mut Array2<f32>,
) {
    subtract_class_medians(&window.cells, residuals, |cell| match cell.kind {
        CellKind::Thin => 0,
        _ => 1 + cell.state.age.min(MAX_DOWNSKIN_LAYERS),
    });
    subtract_class_medians(&window.cells, residuals, |cell| {
        let bin =
            |limits: &[f32]| limits.iter().filter(|&&limit| surrounding[cell.position] > limit).count() as u8;
        match cell.kind {
            CellKind::Thin => bin(&[0.3, 0.5]),
            _ if adjacent[cell.position] < 0.95 => 3 + bin(&[0.3, 0.5, 0.66]),

            _ => 7 + bin(&[0.75, 0.86, 0.93]),
        }
    });
}

fn subtract_class_medians(cells: &[Cell], residuals: &mut Array2<f32>, classify: impl Fn(&Cell) -> u8) {
    let classes: Vec<_> = cells.iter().map(classify).collect();
    let mut values: [Vec<f32>; CLASS_COUNT] = Default::default();
    cells
        .iter()
        .zip(&classes)
        .for_each(|(cell, &class)| values[class as usize].push(residuals[cell.position]));
    // The interior has no offset, or a wide flaw could fill its class.
    values[INTERIOR_CLASS].clear();
    let offsets = values.map(|values| {
        let mut sample: Vec<_> = values.iter().copied().step_by((values.len() / SAMPLE_COUNT) | 1).collect();
        median(&mut sample).unwrap_or(0.0) * values.len() as f32 / (values.len() as f32 + SHRINKAGE_CELLS)
    });
    cells.iter().zip(classes).for_each(|(cell, class)| residuals[cell.position] -= offsets[class as usize]);
}
