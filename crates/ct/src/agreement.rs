//! Which pores have an anomaly, which anomalies have a pore, and how many would by chance.

use crate::anomalies::Cell;
use crate::mapping::ScanMapping;
use crate::match_rate::Trial;
use crate::{Anomalies, Anomaly, DefectFit, DetectionCapability, MatchRate, Pore, Pores, SizeClass};
use meltwatch_core::{Progress, Result, check};
use meltwatch_registration::{Affine, Ct, Ot, Transform};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use std::ops::RangeInclusive;

/// The null distribution takes as many permutations as look up about this many cells, within the range.
const NULL_LOOKUP_COUNT: usize = 300_000;
const PERMUTATION_COUNTS: RangeInclusive<usize> = 4..=400;
/// The number of random positions in the part, and the maximum number of draws to find them.
const POSITION_COUNT: usize = 20_000;
const MAX_DRAW_COUNT: usize = 400_000;
/// An anomaly with a smaller fraction of its volume in the part is a designed hole, or was machined away.
const MIN_FRACTION_IN_PART: f64 = 0.35;
const MAX_ANOMALY_SAMPLE_COUNT: usize = 2000;

/// Maps the pores onto the layers and scores them with the default parameters.
pub fn correlate(pores: &Pores, ct_to_ot: &Affine<Ct, Ot>, anomalies: &Anomalies) -> Result<Agreement> {
    Agreement::params().measure(pores, ct_to_ot, anomalies)
}

/// Whether a pore or an anomaly has a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchStatus {
    /// The index of its largest match.
    Matched(usize),
    /// It has no match.
    Unmatched,
    /// A pore whose centre is in no assessed pixel, or an anomaly that is not in the scanned part.
    NotAssessed,
}

impl MatchStatus {
    fn new(index: Option<usize>, is_assessed: bool) -> Self {
        if is_assessed { index.map_or(Self::Unmatched, Self::Matched) } else { Self::NotAssessed }
    }

    /// Whether it has a match; `None` if it was not assessed.
    pub fn is_matched(self) -> Option<bool> {
        (self != Self::NotAssessed).then_some(self != Self::Unmatched)
    }

    /// The index of its largest match.
    pub fn index(self) -> Option<usize> {
        if let Self::Matched(index) = self { Some(index) } else { None }
    }
}

/// The agreement between a scan's pores and a build's anomalies.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Agreement {
    /// The closed and cut pores that have an anomaly.
    pub pores: MatchRate,
    /// The anomalies that have a pore of any kind.
    pub anomalies: MatchRate,
    /// The detection rate of closed and cut pores by size.
    pub by_size: Vec<SizeClass>,
    /// Their probability of detection.
    pub pod: DetectionCapability,
    /// The status of each of [`Pores::iter`].
    pub pore_statuses: Vec<MatchStatus>,
    /// The status of each of [`Anomalies::as_slice`].
    pub anomaly_statuses: Vec<MatchStatus>,
}

impl Agreement {
    /// The default parameters.
    pub fn params() -> AgreementParams {
        AgreementParams::default()
    }
}

/// The parameters of an [`Agreement`].
#[derive(Clone, Debug)]
#[must_use]
pub struct AgreementParams {
    pub(crate) tolerance: [u32; 2],
    seed: u64,
    progress: Progress,
}

impl Default for AgreementParams {
    fn default() -> Self {
        Self { tolerance: [1, 1], seed: 0, progress: Progress::default() }
    }
}

impl AgreementParams {
    /// A pore and an anomaly match if any of their cells are at most this many pixels apart along x and
    /// y, and this many layers along z. Default: 1 and 1.
    pub fn tolerance(self, pixels: u32, layers: u32) -> Self {
        Self { tolerance: [pixels, layers], ..self }
    }

    /// Seeds the random positions that give the rates expected by chance. Default: 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports progress, and cancels the computation.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.tolerance
            .into_iter()
            .try_for_each(|tolerance| check::ensure_in_range("tolerance", tolerance, 0..=100))
    }

    /// Scores the pores under a transform that was not fitted to them.
    pub fn measure(
        &self,
        pores: &Pores,
        ct_to_ot: &Affine<Ct, Ot>,
        anomalies: &Anomalies,
    ) -> Result<Agreement> {
        Ok(self.score(pores, &ScanMapping::new(*ct_to_ot, None, None), anomalies)?.0)
    }

    /// Scores each pore under a transform that was fitted to other pores.
    pub fn measure_held_out(
        &self,
        pores: &Pores,
        fit: &DefectFit,
        anomalies: &Anomalies,
    ) -> Result<Agreement> {
        Ok(self.score(pores, &ScanMapping::new(fit.transform, None, Some(fit.clone())), anomalies)?.0)
    }

    /// The agreement, and the footprint of each pore.
    pub(crate) fn score(
        &self,
        pores: &Pores,
        mapping: &ScanMapping,
        anomalies: &Anomalies,
    ) -> Result<(Agreement, Vec<Footprint>)> {
        self.check()?;
        self.progress.report("matching pores", 0, 1)?;
        let all_pores: Vec<&Pore> = pores.iter().collect();
        let footprints: Vec<_> =
            all_pores.par_iter().map(|pore| Footprint::new(pore, pores, mapping, anomalies)).collect();
        let mut pore_cells: Vec<Cell> =
            footprints.iter().flat_map(|footprint| &footprint.cells).copied().collect();
        pore_cells.par_sort_unstable();
        let is_in_part = |anomaly: &Anomaly| {
            let stride = anomaly.cell_count() / MAX_ANOMALY_SAMPLE_COUNT + 1;
            let (mut scanned_count, mut inside_count) = (0.0, 0.0);
            for point in anomalies.points(anomaly).step_by(stride) {
                let in_scan = mapping.to_scan(point);
                scanned_count += f64::from(pores.grid().cell_at(in_scan).is_some());
                inside_count += f64::from(
                    pores.is_material(in_scan) || pore_cells.binary_search(&anomalies.locate(point)).is_ok(),
                );
            }
            inside_count > MIN_FRACTION_IN_PART * scanned_count
        };
        let is_assessed: Vec<bool> = anomalies.as_slice().par_iter().map(is_in_part).collect();
        let matcher = Matcher {
            footprints: &footprints,
            anomalies,
            is_assessed: &is_assessed,
            tolerance: self.tolerance.map(i64::from),
        };
        let [pore_matches, anomaly_matches] = matcher.find_matches(|footprint| footprint.centre);
        let pore_statuses: Vec<_> = pore_matches
            .into_iter()
            .zip(&footprints)
            .map(|(index, pore)| MatchStatus::new(index, pore.is_assessed))
            .collect();
        let anomaly_statuses: Vec<_> = anomaly_matches
            .into_iter()
            .zip(&is_assessed)
            .map(|(index, &is_assessed)| MatchStatus::new(index, is_assessed))
            .collect();

        let [pore_chances, anomaly_chances] =
            self.estimate_null_rates(&matcher, &self.draw_positions(pores, mapping, anomalies))?;
        let to_trial = |volume: f64, status: MatchStatus, null_probability: f64| Trial {
            volume,
            is_matched: status.is_matched(),
            null_probability,
        };
        let pore_trials: Vec<_> = (pores.as_slice().iter().enumerate())
            .map(|(index, pore)| {
                (pore.diameter, to_trial(pore.volume, pore_statuses[index], pore_chances[index]))
            })
            .collect();
        let anomaly_trials = (anomalies.as_slice().iter().enumerate()).map(|(index, anomaly)| {
            to_trial(anomaly.volume, anomaly_statuses[index], anomaly_chances[index])
        });
        let anomaly_rate = MatchRate::from_trials(anomaly_trials);
        let agreement = Agreement {
            pores: MatchRate::from_trials(pore_trials.iter().map(|&(_, trial)| trial)),
            anomalies: anomaly_rate,
            by_size: SizeClass::from_trials(&pore_trials),
            pod: DetectionCapability::from_trials(&pore_trials, &anomaly_rate)?,
            pore_statuses,
            anomaly_statuses,
        };
        Ok((agreement, footprints))
    }

    /// Cells drawn uniformly from the material that was both scanned and assessed.
    fn draw_positions(&self, pores: &Pores, mapping: &ScanMapping, anomalies: &Anomalies) -> Vec<Cell> {
        let (grid, mut random) = (pores.grid(), Xoshiro256PlusPlus::seed_from_u64(self.seed));
        let points = (0..MAX_DRAW_COUNT)
            .map(|_| grid.point(grid.shape().map(|count| random.gen_range(0.0..count as f64) - 0.5)));
        let cells = points
            .filter(|&point| pores.is_material(point))
            .map(|point| anomalies.locate(mapping.to_layers(point)));
        cells.filter(|&cell| anomalies.is_assessed(cell)).take(POSITION_COUNT).collect()
    }

    /// The probability that each pore, and each anomaly, has a match when the pores move to random `positions`.
    fn estimate_null_rates(&self, matcher: &Matcher, positions: &[Cell]) -> Result<[Vec<f64>; 2]> {
        let cell_count: usize = matcher.footprints.iter().map(|pore| pore.cells.len()).sum();
        let count = (NULL_LOOKUP_COUNT / cell_count.max(1))
            .clamp(*PERMUTATION_COUNTS.start(), *PERMUTATION_COUNTS.end());
        let permutation_count = if positions.is_empty() { 0 } else { count };
        let zeros = || [matcher.footprints.len(), matcher.is_assessed.len()].map(|len| vec![0u32; len]);
        let permute = |permutation: usize| -> Result<[Vec<u32>; 2]> {
            self.progress.check_cancelled()?;
            let mut random = Xoshiro256PlusPlus::seed_from_u64(!self.seed ^ permutation as u64);
            let matches =
                matcher.find_matches(|_| positions[random.gen_range(0..positions.len() as u64) as usize]);
            Ok(matches.map(|matches| matches.iter().map(|index| u32::from(index.is_some())).collect()))
        };
        let hits = (0..permutation_count).into_par_iter().map(permute).try_reduce(zeros, |a, b| {
            Ok([0, 1].map(|side| a[side].iter().zip(&b[side]).map(|(a, b)| a + b).collect()))
        })?;
        Ok(hits
            .map(|hits| hits.into_iter().map(|count| f64::from(count) / permutation_count as f64).collect()))
    }
}

/// A pore in the cells of the build.
pub(crate) struct Footprint {
    centre: Cell,
    pub cells: Vec<Cell>,
    /// The minimum and the maximum of each index.
    pub bounds: [Cell; 2],
    is_assessed: bool,
}

impl Footprint {
    fn new(pore: &Pore, pores: &Pores, mapping: &ScanMapping, anomalies: &Anomalies) -> Self {
        let pose = mapping.select_held_out(pore);
        let locate = |point| anomalies.locate(pose.apply(mapping.remove_warp(point)));
        let mut cells: Vec<Cell> = pores.points(pore).map(locate).collect();
        cells.sort_unstable();
        cells.dedup();
        let centre = locate(pore.centre);
        let bounds = [i64::min, i64::max].map(|select| {
            [0, 1, 2].map(|axis| cells.iter().map(|cell| cell[axis]).fold(centre[axis], select))
        });
        Self { centre, is_assessed: anomalies.is_assessed(centre), cells, bounds }
    }
}

struct Matcher<'a> {
    footprints: &'a [Footprint],
    anomalies: &'a Anomalies,
    /// Whether each anomaly is in the scanned part.
    is_assessed: &'a [bool],
    tolerance: [i64; 2],
}

impl Matcher<'_> {
    /// The largest match of each pore and of each anomaly, with the assessed pores centred at `position`.
    fn find_matches(&self, mut position: impl FnMut(&Footprint) -> Cell) -> [Vec<Option<usize>>; 2] {
        let (mut of_pores, mut of_anomalies) =
            (vec![None; self.footprints.len()], vec![None; self.is_assessed.len()]);
        for (index, pore) in self.footprints.iter().enumerate() {
            let centre = if pore.is_assessed { position(pore) } else { pore.centre };
            let translate = |cell: Cell| [0, 1, 2].map(|axis| cell[axis] - pore.centre[axis] + centre[axis]);
            if self.anomalies.find_near(pore.bounds.map(translate), self.tolerance).next().is_none() {
                continue;
            }
            for &cell in &pore.cells {
                for anomaly in self
                    .anomalies
                    .find_near([translate(cell); 2], self.tolerance)
                    .filter(|&anomaly| self.is_assessed[anomaly])
                {
                    of_pores[index] = Some(anomaly.min(of_pores[index].unwrap_or(anomaly)));
                    of_anomalies[anomaly].get_or_insert(index);
                }
            }
        }
        [of_pores, of_anomalies]
    }
}
