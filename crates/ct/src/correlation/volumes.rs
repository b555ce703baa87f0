//! The volumes behind a correlation: for pictures, pore masks and the coverage of the part.

use super::frame::LayerFrame;
use super::outline::PartOutline;
use super::placement::Placement;
use crate::agreement::Footprint;
use crate::mapping::ScanMapping;
use crate::{Anomalies, Pores};
use meltwatch_core::{Coverage, Run, UnassessedReason};
use meltwatch_regions::{Region, runs};
use meltwatch_registration::{Affine, Ct, Ot, Point, Volume};
use ndarray::{Array2, ArrayView3};

/// A section of the part is not assessed if the scan lacks more than this fraction of it.
const MAX_UNSCANNED_FRACTION: f64 = 0.02;

/// The volumes from which a [`Correlation`](super::Correlation) was computed.
#[derive(Clone, Debug)]
pub struct CorrelationVolumes {
    /// The pores, and the downsampled scan.
    pub pores: Pores,
    /// The anomalies of the layers.
    pub anomalies: Anomalies,
    pub(super) outline: PartOutline,
    pub(super) frame: LayerFrame,
    mapping: ScanMapping,
    is_registered: bool,
    /// The pixels of each layer that hold a pore's voxel.
    pore_runs: Vec<Vec<Run>>,
    tolerance: [u32; 2],
}

impl CorrelationVolumes {
    /// The label of a pixel in a [pore mask](Self::compute_pore_mask) for which the scan gives no truth.
    pub const UNLABELLED: u8 = 255;

    pub(super) fn new(
        pores: Pores,
        anomalies: Anomalies,
        outline: PartOutline,
        placement: Placement,
        frame: LayerFrame,
        footprints: &[Footprint],
        tolerance: [u32; 2],
    ) -> Self {
        let mut pore_runs = vec![Vec::new(); frame.thicknesses.len()];
        for cell in footprints.iter().flat_map(|footprint| &footprint.cells) {
            if let [Ok(x), Ok(y), Ok(z)] = cell.map(u32::try_from) {
                pore_runs
                    .get_mut(z as usize)
                    .into_iter()
                    .for_each(|runs| runs.push(Run { row: y, start: x, end: x + 1 }));
            }
        }
        let pore_runs = pore_runs.into_iter().map(runs::union).collect();
        Self {
            pores,
            anomalies,
            outline,
            frame,
            mapping: placement.mapping,
            is_registered: placement.source.is_ok(),
            pore_runs,
            tolerance,
        }
    }

    /// The part in the frame of the layers: about 1 inside and 0 outside.
    pub fn outline(&self) -> &Volume<Ot> {
        &self.outline.volume
    }

    /// 1 in the part and 0 outside, on the grid of [`Self::outline`].
    pub fn outline_mask(&self) -> ArrayView3<'_, u8> {
        self.outline.mask.view()
    }

    /// The best transform, even if the pose is not determined.
    pub fn best_transform(&self) -> &Affine<Ct, Ot> {
        &self.mapping.ct_to_ot
    }

    /// Maps a point of the scan to the layers, correcting for warp; `None` if the pose is not determined.
    pub fn map_to_layers(&self, point: Point<Ct>) -> Option<Point<Ot>> {
        self.mapping().map(|mapping| mapping.to_layers(point))
    }

    pub(super) fn mapping(&self) -> Option<&ScanMapping> {
        self.is_registered.then_some(&self.mapping)
    }

    /// Training labels for layer image `index`: 1 at pores, 0 in sound scanned material, and
    /// [`UNLABELLED`](Self::UNLABELLED) elsewhere, in unassessed pixels, and within the tolerance around a pore.
    /// `None` if the pose is not determined, or there is no such image.
    pub fn compute_pore_mask(&self, index: usize) -> Option<Array2<u8>> {
        let (mapping, layer) = (self.mapping()?, *self.frame.stack_indices.get(index)?);
        let mut labels = Array2::from_elem(self.frame.dim, Self::UNLABELLED);
        let grid = self.outline.volume.grid();
        let corners =
            [[-0.5; 3], grid.shape().map(|count| count as f64 - 0.5)].map(|index| grid.point(index).mm);
        let [columns, rows] = [(0, self.frame.dim.1), (1, self.frame.dim.0)].map(|(axis, count)| {
            let [start, end] =
                corners.map(|corner| ((corner[axis] / self.frame.pixel_size).ceil() as usize).min(count));
            start..end
        });
        let is_assessed =
            |(y, x): (usize, usize)| self.anomalies.is_assessed([x, y, layer].map(|index| index as i64));
        for y in rows {
            for x in columns.clone() {
                let point = self.anomalies.point(x as f64, y as f64, layer);
                if self.outline.contains(point)
                    && self.pores.is_material(mapping.to_scan(point))
                    && is_assessed((y, x))
                {
                    labels[(y, x)] = 0;
                }
            }
        }
        let gather = |[pixels, layers]: [u32; 2]| {
            let nearby = &self.pore_runs[layer.saturating_sub(layers as usize)
                ..self.pore_runs.len().min(layer + layers as usize + 1)];
            runs::dilate(&runs::union(nearby.iter().flatten().copied()), pixels)
        };
        // Where voxels are larger than cells, some cells of a pore hold no voxel's centre.
        let is_void = |&(y, x): &(usize, usize)| {
            let point = self.anomalies.point(x as f64, y as f64, layer);
            labels.get((y, x)) == Some(&Self::UNLABELLED)
                && self.outline.contains(point)
                && self.pores.grid().cell_at(mapping.to_scan(point)).is_some()
        };
        let neighbourhood = gather([1, 1]);
        let pore_pixels: Vec<_> = Region::new(&neighbourhood)
            .pixels()
            .filter(is_void)
            .chain(Region::new(&self.pore_runs[layer]).pixels())
            .collect();
        for pixel in Region::new(&gather(self.tolerance)).pixels() {
            labels.get_mut(pixel).into_iter().for_each(|label| *label = Self::UNLABELLED);
        }
        pore_pixels.into_iter().filter(|&pixel| is_assessed(pixel)).for_each(|pixel| labels[pixel] = 1);
        Some(labels)
    }

    /// The scan's coverage of the part, in layers.
    pub(super) fn compute_coverage(&self) -> Coverage {
        let (mut coverage, gaps) = (Coverage::default(), self.pores.gaps());
        // A part that lies wholly in the scan lacks only what was cut off.
        let is_cropped = self.pores.touches_border();
        for (z, section) in self.outline.mask.outer_iter().enumerate() {
            let Some(mapping) = self.mapping() else {
                coverage.add_unassessed(
                    UnassessedReason::Unregistered,
                    u64::from(section.iter().any(|&cell| cell > 0)),
                );
                continue;
            };
            let mut cells = Coverage::default();
            for ((y, x), _) in
                section.slice(ndarray::s![..;2, ..;2]).indexed_iter().filter(|(_, cell)| **cell > 0)
            {
                let point = mapping
                    .to_scan(self.outline.volume.grid().point([2 * x, 2 * y, z].map(|index| index as f64)));
                let reason = match self.pores.find_slice_in_view(point) {
                    None => is_cropped.then_some(UnassessedReason::OutOfView),
                    Some(slice) => gaps
                        .get(gaps.partition_point(|gap| gap.last_slice < slice))
                        .filter(|gap| gap.first_slice <= slice)
                        .map(|gap| gap.reason),
                };
                match reason {
                    Some(reason) => cells.add_unassessed(reason, 1),
                    None => cells.add_assessed(1),
                }
            }
            match (cells.fraction(), cells.gaps().max_by_key(|&(_, count)| count)) {
                (Some(fraction), Some((reason, _))) if fraction < 1.0 - MAX_UNSCANNED_FRACTION => {
                    coverage.add_unassessed(reason, 1)
                }
                (fraction, _) => coverage.add_assessed(fraction.is_some().into()),
            }
        }
        coverage
    }
}
