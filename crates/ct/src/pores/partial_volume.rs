//! Pore volumes with partial voxels.
//!
//! Blur conserves the integral of the grey values. So a pore's volume is the sum, over the pore and a halo around
//! it, of each voxel's void fraction: (background - value) / (background - air).

use super::field::FieldOfView;
use meltwatch_core::{Pixel, Run};
use meltwatch_regions::{Region, Regions};
use ndarray::Array2;

/// A region on the border with a larger area is counted in whole voxels. It is usually the outside air.
const MAX_BORDER_AREA: usize = 1024;
/// The number of background samples on each side of a region's bounding box.
const SAMPLES_PER_SIDE: usize = 6;
/// Flags 1, 2 and 4 mark the voids of the previous, the current and the next slice.
const VOID_IN_ALL: u8 = 7;
const VOID_HERE: u8 = 2;
const COUNTED: u8 = 8;

/// The sums over the voxels that are attributed to one void.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PartialVolume {
    /// The sum of the void fractions.
    pub voxels: f64,
    background_sum: f64,
    background_weight: f64,
}

impl PartialVolume {
    pub fn add(&mut self, other: Self) {
        self.voxels += other.voxels;
        self.background_sum += other.background_sum;
        self.background_weight += other.background_weight;
    }

    /// The mean level of the surrounding solid.
    pub fn background(&self) -> Option<f32> {
        (self.background_weight > 0.0).then(|| (self.background_sum / self.background_weight) as f32)
    }
}

#[derive(Clone, Copy)]
pub(super) struct PartialVolumeModel {
    pub air: f32,
    pub material: f32,
    pub threshold: f32,
    /// The width of the halo in the plane of a slice, in pixels.
    pub halo_width: usize,
}

pub(super) struct PartialVolumeMeter<'a> {
    model: PartialVolumeModel,
    field: &'a FieldOfView,
    /// Zero between calls.
    flags: Array2<u8>,
}

impl<'a> PartialVolumeMeter<'a> {
    pub fn new(model: PartialVolumeModel, field: &'a FieldOfView) -> Self {
        Self { model, field, flags: Array2::zeros((field.rows.len(), field.width)) }
    }

    /// Attributes the voxels of `slice` to the voids of the previous, the same and the next slice. Each voxel is
    /// counted once. A missing neighbour is `None`.
    pub fn measure<P: Pixel>(
        &mut self,
        slice: &Array2<P>,
        voids: [Option<&Regions>; 3],
    ) -> [Vec<PartialVolume>; 3] {
        let mut sums = voids.map(|regions| vec![PartialVolume::default(); regions.map_or(0, Regions::len)]);
        let missing_flags = u8::from(voids[0].is_none()) | u8::from(voids[2].is_none()) << 2;
        let mut measured = Vec::new();
        for offset in [1, 0, 2] {
            for (index, region) in voids[offset].into_iter().flat_map(Regions::iter).enumerate() {
                if region.area() > MAX_BORDER_AREA
                    && region.runs().iter().any(|&run| self.field.is_on_border(run))
                {
                    sums[offset][index].voxels = if offset == 1 { region.area() as f64 } else { 0.0 };
                    continue;
                }
                let flag = 1 << offset | if offset == 1 { missing_flags } else { 0 };
                region.pixels().for_each(|pixel| self.flags[pixel] |= flag);
                measured.push((offset, index, region, self.estimate_background(slice, region)));
            }
        }
        for &(offset, index, region, background) in &measured {
            let scale = (background - self.model.air).recip();
            let void_fraction = |value: f32| f64::from(((background - value) * scale).clamp(-0.5, 1.5));
            let mut voxels = 0.0;
            for pixel in region.pixels().filter(|_| offset == 1) {
                // The interior is void whatever its value, which scatter and trapped powder raise.
                voxels += if self.is_interior(pixel) { 1.0 } else { void_fraction(slice[pixel].into()) };
            }
            for pixel in dilate_pixels(region.runs(), self.model.halo_width, self.field) {
                let value: f32 = slice[pixel].into();
                if self.flags[pixel] & (VOID_HERE | COUNTED) == 0 && value > self.model.threshold {
                    self.flags[pixel] |= COUNTED;
                    voxels += void_fraction(value);
                }
            }
            let background_weight = region.area() as f64;
            sums[offset][index] = PartialVolume {
                voxels,
                background_sum: background_weight * f64::from(background),
                background_weight,
            };
        }
        for (_, _, region, _) in measured {
            dilate_pixels(region.runs(), self.model.halo_width, self.field)
                .for_each(|pixel| self.flags[pixel] = 0);
        }
        sums
    }

    fn is_interior(&self, (y, x): (usize, usize)) -> bool {
        let neighbours = [(y, x), (y, x.wrapping_sub(1)), (y, x + 1), (y.wrapping_sub(1), x), (y + 1, x)];
        neighbours
            .into_iter()
            .all(|pixel| self.flags.get(pixel).is_some_and(|flags| flags & VOID_IN_ALL == VOID_IN_ALL))
    }

    /// The interquartile mean of the solid pixels on a rectangle just outside the region's halo.
    fn estimate_background<P: Pixel>(&self, slice: &Array2<P>, region: Region) -> f32 {
        let (bounds, margin) = (region.bounding_box(), self.model.halo_width as isize + 1);
        let [left, top] = [bounds.columns.start, bounds.rows.start].map(|start| start as isize - margin);
        let [width, height] =
            [bounds.columns.len(), bounds.rows.len()].map(|length| length as isize + 2 * margin - 1);
        let (mut values, mut count) = ([0.0; 4 * SAMPLES_PER_SIDE], 0);
        for step in 0..SAMPLES_PER_SIDE as isize {
            let [dx, dy] = [width, height].map(|length| length * step / SAMPLES_PER_SIDE as isize);
            for (x, y) in [(dx, 0), (width, dy), (width - dx, height), (0, height - dy)] {
                let (x, y) = ((left + x) as usize, (top + y) as usize);
                if self.field.rows.get(y).is_some_and(|span| span.contains(&x)) {
                    values[count] = slice[(y, x)].into();
                    count += usize::from(values[count] > self.model.threshold);
                }
            }
        }
        values[..count].sort_unstable_by(f32::total_cmp);
        let central = &values[count / 4..count - count / 4];
        if central.is_empty() {
            self.model.material
        } else {
            central.iter().sum::<f32>() / central.len() as f32
        }
    }
}

/// The pixels in view within `radius` of the runs, with repeats.
fn dilate_pixels<'a>(
    runs: &'a [Run],
    radius: usize,
    field: &'a FieldOfView,
) -> impl Iterator<Item = (usize, usize)> + 'a {
    runs.iter().flat_map(move |run| {
        let (row, columns) = (run.row as usize, run.columns());
        (row.saturating_sub(radius)..field.rows.len().min(row + radius + 1)).flat_map(move |y| {
            let span = &field.rows[y];
            (columns.start.saturating_sub(radius).max(span.start)..span.end.min(columns.end + radius))
                .map(move |x| (y, x))
        })
    })
}
