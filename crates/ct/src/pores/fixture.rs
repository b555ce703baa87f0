//! Removes fixtures from the downsampled scan.
//!
//! The blurred edge between air and material passes through every intermediate value, so a fixture is a region of
//! another phase's level that survives an erosion.

use super::IntensityStatistics;
use super::run_volume::RunVolume;
use meltwatch_core::Run;
use meltwatch_regions::{Region, Threshold};
use meltwatch_registration::{Ct, Volume};
use rayon::prelude::*;

/// The dilation that restores an eroded fixture with its blurred edges, in cells.
const ZONE_RADIUS: usize = 3;

/// The regions of other phases than air and the part.
pub(super) struct Fixtures {
    /// Their eroded interior.
    pub core: RunVolume,
    /// The cells whose values were changed.
    pub zone: RunVolume,
    /// For each slice, the number of cells that fell below the threshold.
    pub removed_counts: Vec<u64>,
    pub cell_count: u64,
}

impl Fixtures {
    /// Replaces the fixtures in `volume` with air. `None` if the scan has no other phase.
    pub fn remove(volume: &mut Volume<Ct>, statistics: &IntensityStatistics, field: &[Run]) -> Option<Self> {
        let IntensityStatistics { air, material, darker_phase, brighter_phase, .. } = *statistics;
        let (air, threshold, [min, max]) = (air?, statistics.threshold(), statistics.material_range());
        let phases = [
            darker_phase.map(|level| (level, Threshold::between(0.5 * (air + level), min))),
            brighter_phase.map(|level| (level, Threshold::above(max))),
        ];
        let slice_count = volume.grid().dim().0;
        let (mut cores, mut zones) = (Vec::new(), Vec::new());
        let (mut removed_counts, mut cell_count) = (vec![0; slice_count], 0);
        for (level, range) in phases.into_iter().flatten() {
            let core = RunVolume::from_threshold(volume, range, field).erode();
            let zone = core.dilate(ZONE_RADIUS, field);
            // Stretching a darker phase's level down to air keeps its interface with the part at half contrast.
            let gain = if level < material { (material - air) / (material - level) } else { 0.0 };
            let mut values = volume.values_mut();
            let slices = values.outer_iter_mut().into_par_iter().zip(&zone.0).zip(&mut removed_counts);
            let remap =
                |((mut slice, zone), removed_count): ((ndarray::ArrayViewMut2<f32>, &Vec<Run>), &mut u64)| {
                    let mut fixture_count = 0;
                    for pixel in Region::new(zone).pixels() {
                        let value = slice[pixel];
                        slice[pixel] = value.min(air + gain * (value - level).max(0.0));
                        let is_void = slice[pixel] <= threshold;
                        *removed_count += u64::from(is_void && value > threshold);
                        fixture_count += u64::from(is_void && value > 0.5 * (air + level));
                    }
                    fixture_count
                };
            cell_count += slices.map(remap).sum::<u64>();
            cores.push(core);
            zones.push(zone);
        }
        let unite = |volumes: &[RunVolume]| {
            RunVolume::from_fn(slice_count, |z| {
                meltwatch_regions::runs::union(volumes.iter().flat_map(|volume| volume.slice(z)).copied())
            })
        };
        (cell_count > 0).then(|| Self {
            core: unite(&cores),
            zone: unite(&zones),
            removed_counts,
            cell_count,
        })
    }
}
