//! Finds the regions that stand apart from their surroundings.
//!
//! Sound parts have smooth bright and dark swells, and specks of spatter, that a linear filter cannot tell from a
//! flaw. A candidate is therefore scored by its separation: how far even its faint cells lie beyond nearly all the
//! cells around it. It is tried as a disc of three sizes, and as the region that it grows into.

use super::score::{CellScore, Responses, Scale};
use super::window::{Cell, Window, to_runs};
use crate::monitor::cells::CellKind;
use meltwatch_core::statistics::quantile;
use meltwatch_regions::Region;
use meltwatch_regions::runs::{difference, dilate};
use ndarray::Array2;
use std::sync::LazyLock;

/// A cell is tried as a disc, or as any region, from these fractions of the significance.
const DISC_SEED_FRACTION: f32 = 0.36;
const REGION_SEED_FRACTION: f32 = 0.65;
/// A cell is near a peak if no neighbour exceeds it by this fraction of the least contrast.
const PEAK_TOLERANCE: f32 = 0.1;
/// The radius of each disc in cells, and its weight: a wider disc is less often chance.
const DISC_SIZES: [(f32, f32); 3] = [(1.5, 1.1), (2.3, 1.2), (3.2, 1.3)];
/// A disc's ring lies between these distances from it.
const RING_DISTANCES: [f32; 2] = [1.05, 2.7];
/// The quantiles of the inside and of the ring whose difference is the separation.
const SEPARATION_QUANTILES: [f64; 2] = [0.25, 0.84];
/// A grown region has its full weight from this many cells. Below that its shape has been fitted to noise.
const FULL_REGION_CELLS: f32 = 30.0;

/// A grown region needs this multiple of the least contrast, which a stripe overlap does not have.
const REGION_CONTRAST_GAIN: f32 = 1.4;
/// The weight of a region on a thin feature, whose cells hold few pixels.
const THIN_WEIGHT: f32 = 0.7;
/// The weight in a score of the filtered response, beside the separation.
const RESPONSE_WEIGHT: f32 = 0.5;

type Offsets = Vec<(isize, isize)>;

/// The offsets of each disc's cells and of its ring's.
static DISCS: LazyLock<[[Offsets; 2]; 3]> = LazyLock::new(|| {
    DISC_SIZES.map(|(radius, _)| {
        [(-1.0, radius), (radius + RING_DISTANCES[0], radius + RING_DISTANCES[1])].map(|(inner, outer)| {
            let offsets = (-6..=6isize).flat_map(|down| (-6..=6isize).map(move |right| (down, right)));
            offsets
                .filter(|&(down, right)| (inner..=outer).contains(&(down as f32).hypot(right as f32)))
                .collect()
        })
    })
});

/// The limits that a region must exceed.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub significance: f32,
    /// Whether the coarse scale is searched.
    pub has_coarse_scale: bool,
    /// In log signal.
    pub min_contrast: f32,
}

/// How a candidate stands apart from its ring.
#[derive(Clone, Copy, Default)]
pub(super) struct Separation {
    /// Its significance in standard deviations: positive if hot.
    pub score: f32,
    /// Its contrast with the ring, and the ring's own deviation, in log signal.
    pub contrast: f32,
    pub ring_deviation: f32,
}

/// The connected cells around a seed that have at least half of its contrast.
pub(super) struct CellRegion {
    pub positions: Vec<(usize, usize)>,
    pub separation: Separation,
}

/// A cell that may lie in a flaw.
struct Seed<'a> {
    cell: &'a Cell,
    scale: Scale,
    /// 1 if hot, and -1 if cold.
    sign: f32,
    /// The size of its response, in standard deviations.
    strength: f32,
    /// The usual deviation of that response, in log signal.
    deviation: f32,
    /// Multiplies its score and its contrast, for the evidence of earlier layers.
    gain: f32,
}

pub(super) struct RegionSearch<'a> {
    pub responses: &'a Responses<'a>,
    /// The deviation from the expected image before any filter; NaN where a cell is not searched.
    pub unfiltered: &'a Array2<f32>,
    pub limits: Limits,
}

impl RegionSearch<'_> {
    /// The significant regions. `gain` weights the signed score of a cell by the evidence of earlier layers.
    pub fn find_regions(
        &self,
        window: &Window,
        scores: &[CellScore],
        gain: impl Fn(&Cell, f32) -> f32,
    ) -> Vec<CellRegion> {
        let mut regions = Vec::<CellRegion>::new();
        // Coarse seeds grow first, because the fine scale sees only the rim of a wide flaw.
        for scale in [Scale::Coarse, Scale::Fine].into_iter().skip(usize::from(!self.limits.has_coarse_scale))
        {
            let seeds = self.find_seeds(window, scores, scale, &gain);
            if seeds.is_empty() {
                continue;
            }
            let mut is_available = self.unfiltered.mapv(f32::is_finite);
            regions
                .iter()
                .flat_map(|region| &region.positions)
                .for_each(|&position| is_available[position] = false);
            let mut is_rejected = Array2::from_elem(window.dim, false);
            for seed in &seeds {
                let position = seed.cell.position;
                if !is_available[position] {
                    continue;
                }
                let Limits { significance, min_contrast, .. } = self.limits;
                let is_significant = |test: &Separation, min_contrast: f32| {
                    test.score * seed.sign > significance
                        && test.contrast * seed.sign * seed.gain > min_contrast
                };
                let disc = (scale == Scale::Fine).then(|| self.test_discs(seed)).flatten();
                let disc = disc.filter(|test| is_significant(test, min_contrast));
                let is_strong = seed.gain * seed.strength > REGION_SEED_FRACTION * significance;
                if disc.is_some() || (is_strong && !is_rejected[position]) {
                    let region = self.grow_region(seed, &mut is_available);
                    let grown = self
                        .test_region(seed, &region)
                        .filter(|test| is_significant(test, REGION_CONTRAST_GAIN * min_contrast));
                    if let Some(separation) =
                        disc.into_iter().chain(grown).max_by(|a, b| a.score.abs().total_cmp(&b.score.abs()))
                    {
                        regions.push(CellRegion { separation, ..region });
                        continue;
                    }
                    region
                        .positions
                        .iter()
                        .for_each(|&position| (is_available[position], is_rejected[position]) = (true, true));
                }
            }
        }
        regions
    }

    /// The cells near a peak of the response, strongest first.
    fn find_seeds<'a>(
        &self,
        window: &'a Window,
        scores: &[CellScore],
        scale: Scale,
        gain: impl Fn(&Cell, f32) -> f32,
    ) -> Vec<Seed<'a>> {
        let Limits { significance, min_contrast, .. } = self.limits;
        let min_strength =
            significance * if scale == Scale::Fine { DISC_SEED_FRACTION } else { 0.5 * REGION_SEED_FRACTION };
        let to_seed = |(cell, score): (&'a Cell, &CellScore)| {
            let (response, deviation) = (score.responses[scale as usize], score.deviations[scale as usize]);
            let (sign, (row, column)) = (response.signum(), cell.position);
            let get_contrast = |scale, position| sign * self.responses.contrast(scale, position);
            let is_peak = || {
                let neighbours = [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)];
                let limit = get_contrast(scale, cell.position) + PEAK_TOLERANCE * min_contrast;
                neighbours
                    .into_iter()
                    .all(|other| self.unfiltered[other].is_nan() || get_contrast(scale, other) < limit)
            };
            // Sound metal beside a flaw contrasts with the fine background, but not with the coarse one.
            let is_seed = response.abs() > min_strength
                && (scale == Scale::Fine || cell.kind != CellKind::Thin)
                && get_contrast(Scale::Coarse, cell.position) > 0.2 * min_contrast
                && is_peak();
            is_seed.then(|| Seed {
                cell,
                scale,
                sign,
                strength: response.abs(),
                deviation,
                gain: gain(cell, response),
            })
        };
        let mut seeds: Vec<_> = window.cells.iter().zip(scores).filter_map(to_seed).collect();
        seeds.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        seeds
    }

    fn grow_region(&self, seed: &Seed, is_available: &mut Array2<bool>) -> CellRegion {
        let get_contrast = |position| seed.sign * self.responses.contrast(seed.scale, position);
        let outline_contrast = 0.5 * get_contrast(seed.cell.position).max(0.0);
        let (mut positions, mut next) = (vec![seed.cell.position], 0);
        is_available[seed.cell.position] = false;
        while let Some(&(row, column)) = positions.get(next) {
            next += 1;
            for neighbour in [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)] {
                if is_available[neighbour] && get_contrast(neighbour) >= outline_contrast {
                    is_available[neighbour] = false;
                    positions.push(neighbour);
                }
            }
        }
        CellRegion { positions, separation: Separation::default() }
    }

    /// The most significant disc around a seed.
    fn test_discs(&self, seed: &Seed) -> Option<Separation> {
        let (row, column) = seed.cell.position;
        let test = |(shapes, (_, weight)): (&[Offsets; 2], (f32, f32))| {
            let [inside, ring] = shapes.each_ref().map(|offsets| {
                self.gather(
                    seed,
                    offsets.iter().map(|&(down, right)| {
                        (row.wrapping_add_signed(down), column.wrapping_add_signed(right))
                    }),
                )
            });
            // A disc that is cut by the edge rests on fewer cells.
            let support =
                self.responses.support(seed.cell.position) * inside.len() as f32 / shapes[0].len() as f32;
            self.measure_separation(seed, inside, ring, weight * support)
        };
        DISCS.iter().zip(DISC_SIZES).filter_map(test).max_by(|a, b| a.score.abs().total_cmp(&b.score.abs()))
    }

    fn test_region(&self, seed: &Seed, region: &CellRegion) -> Option<Separation> {
        let (cells, count) = (to_runs(region.positions.iter().copied()), region.positions.len() as f32);
        let margin = if seed.scale == Scale::Fine { 1 } else { 2 };
        let ring = self.gather(
            seed,
            Region::new(&difference(&dilate(&cells, 3 * margin), &dilate(&cells, margin))).pixels(),
        );
        let weight = if seed.cell.kind == CellKind::Thin {
            THIN_WEIGHT * (count / (0.2 * FULL_REGION_CELLS)).min(1.0)
        } else {
            let support =
                region.positions.iter().map(|&position| self.responses.support(position)).sum::<f32>()
                    / count;
            support * (count / FULL_REGION_CELLS).min(1.0).sqrt()
        };
        self.measure_separation(seed, self.gather(seed, region.positions.iter().copied()), ring, weight)
    }

    /// The deviations of the searched cells among `positions`, in the direction of the seed.
    fn gather(&self, seed: &Seed, positions: impl Iterator<Item = (usize, usize)>) -> Vec<f32> {
        let mut values = Vec::with_capacity(64);
        values.extend(
            positions
                .filter_map(|position| self.unfiltered.get(position))
                .filter(|value| value.is_finite())
                .map(|value| seed.sign * value),
        );
        values
    }

    fn measure_separation(
        &self,
        seed: &Seed,
        mut inside: Vec<f32>,
        mut ring: Vec<f32>,
        weight: f32,
    ) -> Option<Separation> {
        let gap =
            quantile(&mut inside, SEPARATION_QUANTILES[0])? - quantile(&mut ring, SEPARATION_QUANTILES[1])?;
        let score = seed.gain * weight * (gap / seed.deviation + RESPONSE_WEIGHT * seed.strength).max(0.0);
        let [inside, ring] =
            [quantile(&mut inside, 0.5)?, quantile(&mut ring, 0.5)?].map(|median| seed.sign * median);
        Some(Separation { score: seed.sign * score, contrast: inside - ring, ring_deviation: ring })
    }
}
