//! The local level of the material, and a scan that is corrected for it as it is read.

use super::field::FieldOfView;
use super::intensity::IntensityStatistics;
use super::slices::read_slice;
use meltwatch_core::statistics::median;
use meltwatch_core::{Frames, FramesInfo, Image, Pixel, Result};
use ndarray::{Array2, Zip, s};

/// The maximum gain, which limits the amplification of noise. Further shading is corrected by an offset.
const MAX_GAIN: f32 = 1.4;

/// A scan whose contrast is scaled so that the material has one level everywhere.
pub(super) struct FlattenedScan<'a> {
    pub scan: &'a dyn Frames,
    pub field: &'a FieldOfView,
    pub statistics: IntensityStatistics,
}

impl Frames for FlattenedScan<'_> {
    fn info(&self) -> FramesInfo {
        self.scan.info()
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        read_slice(self.scan, index, image)?;
        if self.field.is_blank(image) {
            return Ok(());
        }
        let mut slice = match std::mem::take(image) {
            Image::F32(slice) => slice,
            other => other.to_f32().into_owned(),
        };
        let (corrections, side) = (self.compute_corrections(&slice), compute_block_side(slice.dim()));
        let locate = |pixel: usize, block_count: usize| {
            let position = ((pixel as f32 + 0.5) / side as f32 - 0.5).clamp(0.0, (block_count - 1) as f32);
            (position as usize, position.ceil() as usize, position.fract())
        };
        let lerp = |a: f32, b: f32, fraction: f32| a + fraction * (b - a);
        let [gains, offsets] = [0, 1].map(|term| {
            Array2::from_shape_fn((corrections.nrows(), slice.ncols()), |(row, x)| {
                let (left, right, fraction) = locate(x, corrections.ncols());
                lerp(corrections[(row, left)][term], corrections[(row, right)][term], fraction)
            })
        });
        for (y, row) in slice.rows_mut().into_iter().enumerate() {
            let (upper, lower, fraction) = locate(y, corrections.nrows());
            Zip::from(row)
                .and(gains.row(upper))
                .and(gains.row(lower))
                .and(offsets.row(upper))
                .and(offsets.row(lower))
                .for_each(|value, &gain_a, &gain_b, &offset_a, &offset_b| {
                    *value = *value * lerp(gain_a, gain_b, fraction) + lerp(offset_a, offset_b, fraction);
                });
        }
        *image = slice.into();
        Ok(())
    }
}

impl FlattenedScan<'_> {
    /// For each block, the gain and the offset that map its material level to the median level.
    fn compute_corrections(&self, slice: &Array2<f32>) -> Array2<[f32; 2]> {
        let IntensityStatistics { air, material, shading, .. } = self.statistics;
        let (air, [min_level, max_level]) = (air.unwrap_or_default(), self.statistics.shading_limits());
        let [min, max] = self.statistics.material_range();
        let min =
            if self.statistics.min_material.is_some() { min } else { min.max(0.5 * (air + shading[0])) };
        let blocks = compute_block_levels(slice, self.field, [min, max]);
        Array2::from_shape_fn(blocks.dim(), |block| {
            // The median over the neighbourhood, since a flat pore can darken a complete block.
            let level = median(&mut gather_neighbourhood(&blocks, block))
                .unwrap_or(material)
                .max(min_level)
                .min(max_level);
            let gain = (material - air) / (level - air).max((material - air) / MAX_GAIN);
            [gain, material - gain * level]
        })
    }
}

pub(super) fn compute_block_side((rows, columns): (usize, usize)) -> usize {
    (rows.max(columns) / 32).max(8)
}

/// The finite levels of the 3 x 3 blocks around `(y, x)`.
pub(super) fn gather_neighbourhood(blocks: &Array2<f32>, (y, x): (usize, usize)) -> Vec<f32> {
    let window =
        s![y.saturating_sub(1)..blocks.nrows().min(y + 2), x.saturating_sub(1)..blocks.ncols().min(x + 2)];
    blocks.slice(window).iter().copied().filter(|level| level.is_finite()).collect()
}

/// The median of each block's values in `(min, max]`; NaN where those are not the majority of its pixels in view.
pub(super) fn compute_block_levels<P: Pixel>(
    slice: &Array2<P>,
    field: &FieldOfView,
    [min, max]: [f32; 2],
) -> Array2<f32> {
    let ((rows, columns), side) = (slice.dim(), compute_block_side(slice.dim()));
    let mut values = Vec::new();
    Array2::from_shape_fn((rows.div_ceil(side), columns.div_ceil(side)), |(row, column)| {
        let indices =
            |block: usize, end: usize| (block * side..end.min((block + 1) * side)).step_by(side / 4);
        values.clear();
        let mut view_count = 0;
        for y in indices(row, rows) {
            let in_view = indices(column, columns).filter(|x| field.rows[y].contains(x));
            view_count += in_view.clone().count();
            values.extend(
                in_view.map(|x| slice[(y, x)].into()).filter(|&value: &f32| value > min && value <= max),
            );
        }
        let is_material = 2 * values.len() > view_count.max(4);
        is_material.then(|| median(&mut values)).flatten().unwrap_or(f32::NAN)
    })
}
