//! Links the voids of successive slices, and sorts them into pores, noise and outside air.

use super::accumulator::{ShapeAccumulator, compute_lattice_step};
use super::border::{BorderContact, ScanBorder};
use super::crofton::Crofton;
use super::partial_volume::{PartialVolume, PartialVolumeMeter};
use super::sweep::{LabelledSlice, MAX_NOISE_VOXELS, Sweep};
use super::{Pore, SliceCounts, Wall};
use meltwatch_core::{Error, Image, Result, Run, with_pixels};
use meltwatch_regions::{Connectivity, Linker, Merge, runs};
use std::collections::VecDeque;

const MAX_PORE_COUNT: usize = 5_000_000;

#[derive(Default)]
pub(super) struct SweepResult {
    pub pores: Vec<Pore>,
    /// Their pore counts are not filled in yet.
    pub slices: Vec<SliceCounts>,
    pub rejected_component_count: u64,
    pub has_air: bool,
}

/// A connected void that is not yet classified.
struct VoidComponent {
    shape: ShapeAccumulator,
    partial_volume: PartialVolume,
    contact: BorderContact,
    is_significant: bool,
}

impl Merge for VoidComponent {
    fn merge(&mut self, other: Self) {
        self.shape.merge(other.shape);
        self.partial_volume.add(other.partial_volume);
        self.contact.add(other.contact);
        self.is_significant |= other.is_significant;
    }
}

pub(super) struct PoreCollector<'a> {
    sweep: &'a Sweep<'a>,
    border: ScanBorder<'a>,
    crofton: Crofton,
    meter: Option<PartialVolumeMeter<'a>>,
    /// The slices that are not linked yet, since their partial volumes depend on later ones.
    window: VecDeque<LabelledSlice>,
    linker: Linker<VoidComponent>,
    previous_runs: Vec<Run>,
    on_border: Vec<VoidComponent>,
    result: SweepResult,
}

impl<'a> PoreCollector<'a> {
    pub fn new(sweep: &'a Sweep<'a>) -> Self {
        Self {
            sweep,
            border: ScanBorder::new(sweep.field, sweep.grid.dim().0),
            crofton: Crofton::new(sweep.grid.cell_size()),
            meter: sweep.partial_volumes.map(|model| PartialVolumeMeter::new(model, sweep.field)),
            window: VecDeque::new(),
            linker: Linker::new(u8::from(sweep.connectivity == Connectivity::Eight)),
            previous_runs: Vec::new(),
            on_border: Vec::new(),
            result: SweepResult::default(),
        }
    }

    /// Adds the next slice, and returns an image buffer that is no longer needed.
    pub fn push(&mut self, slice: LabelledSlice) -> Result<Option<Image>> {
        self.window.push_back(slice);
        let buffer = self.window.len().checked_sub(2).map(|index| self.measure_partial_volumes(index));
        if self.window.len() == 3 {
            self.link_oldest()?;
        }
        Ok(buffer)
    }

    fn measure_partial_volumes(&mut self, index: usize) -> Image {
        let (image, indices) =
            (std::mem::take(&mut self.window[index].image), [index.wrapping_sub(1), index, index + 1]);
        if let Some(meter) = self.meter.as_mut().filter(|_| !self.window[index].is_blank) {
            let voids = indices.map(|index| {
                self.window.get(index).filter(|slice| !slice.is_blank).map(|slice| &slice.regions)
            });
            for (index, sums) in
                indices.into_iter().zip(with_pixels!(&image, |pixels| meter.measure(pixels, voids)))
            {
                let totals =
                    self.window.get_mut(index).into_iter().flat_map(|slice| &mut slice.partial_volumes);
                totals.zip(sums).for_each(|(total, sum)| total.add(sum));
            }
        }
        image
    }

    fn link_oldest(&mut self) -> Result<()> {
        let Some(slice) = self.window.pop_front() else { return Ok(()) };
        let LabelledSlice { z, regions, is_blank, non_finite_count, .. } = &slice;
        let is_beside_blank = self.result.slices.last().is_some_and(|previous| previous.is_blank)
            || self.window.front().is_some_and(|next| next.is_blank);
        let unavailable = runs::area(regions.runs()) as u64 + non_finite_count;
        self.result.slices.push(SliceCounts {
            material: if *is_blank { 0 } else { self.sweep.field.area().saturating_sub(unavailable) },
            unreadable: *non_finite_count,
            is_blank: *is_blank,
            ..SliceCounts::default()
        });
        let entries = self.crofton.count_entries(regions, &self.previous_runs);
        regions.runs().clone_into(&mut self.previous_runs);
        let lattice_step = compute_lattice_step(&self.sweep.grid) as u32;
        let completed = self.linker.push(regions, |index, region, _| {
            let mut contact = self.border.measure_contact(region, *z);
            contact.is_cut |= is_beside_blank;
            VoidComponent {
                shape: ShapeAccumulator::from_region(region, *z as u32, entries[index], lattice_step),
                partial_volume: slice.partial_volumes[index],
                contact,
                is_significant: slice.is_significant[index],
            }
        });
        self.add_completed(completed)
    }

    fn add_completed(&mut self, components: Vec<VoidComponent>) -> Result<()> {
        for component in components {
            if component.contact.is_cut { self.on_border.push(component) } else { self.record(component) }
        }
        if self.result.pores.len() + self.on_border.len() > MAX_PORE_COUNT {
            return Err(Error::limit_exceeded(format!(
                "the scan has more than {MAX_PORE_COUNT} pores: lower `threshold`, or raise `min_voxels`"
            )));
        }
        Ok(())
    }

    fn record(&mut self, VoidComponent { shape, partial_volume, contact, is_significant }: VoidComponent) {
        let Sweep { grid, class_limits, min_voxels, material_range: [min, max], .. } = self.sweep;
        let is_in_fixture = partial_volume.background().is_some_and(|level| level < *min || level > *max);
        let is_significant = is_significant || shape.voxel_count >= MAX_NOISE_VOXELS as u64;
        if is_in_fixture || !is_significant || shape.voxel_count < *min_voxels {
            shape
                .slice_voxels
                .iter()
                .for_each(|&(z, count)| self.result.slices[z as usize].material += count);
            self.result.rejected_component_count += u64::from(!is_in_fixture);
            return;
        }
        let whole_voxels = shape.voxel_count as f64;
        let voxels =
            if self.meter.is_some() { partial_volume.voxels.max(0.5 * whole_voxels) } else { whole_voxels };
        let wall = if contact.is_cut { Wall::Cut } else { Wall::Closed };
        self.result.pores.push(shape.into_pore(voxels, grid, &self.crofton, class_limits, wall));
    }

    pub fn finish(mut self) -> Result<SweepResult> {
        if let Some(last) = self.window.len().checked_sub(1) {
            self.measure_partial_volumes(last);
        }
        while !self.window.is_empty() {
            self.link_oldest()?;
        }
        let completed = self.linker.finish();
        self.add_completed(completed)?;
        let on_border = std::mem::take(&mut self.on_border);
        let contacts: Vec<_> = on_border.iter().map(|void| (void.contact, void.shape.voxel_count)).collect();
        let material = self.result.slices.iter().map(|slice| slice.material).sum();
        let data_slice_count = self.result.slices.iter().filter(|slice| !slice.is_blank).count();
        let is_air = self.border.classify_air(&contacts, material, data_slice_count);
        on_border
            .into_iter()
            .zip(&is_air)
            .filter(|(_, is_air)| !**is_air)
            .for_each(|(void, _)| self.record(void));
        Ok(SweepResult { has_air: is_air.contains(&true), ..self.result })
    }
}
