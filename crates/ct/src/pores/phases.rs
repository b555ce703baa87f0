//! Finds the phases of a scan (air, fixtures, the part) from probes of sampled slices.

use super::field::FieldOfView;
use meltwatch_core::statistics::{median, quantile};
use meltwatch_core::{Error, Pixel, Result, filter};
use meltwatch_regions::{Histogram, OtsuThreshold};
use ndarray::Array2;

const PROBES_PER_SLICE: usize = 4000;
/// The distance in pixels between the two ends of a probe: wider than an edge or the noise's correlation.
const PROBE_LAG: usize = 4;
/// Otsu's separation is 0.64 for a normal distribution and 0.75 for a uniform one.
const MIN_BIMODAL_SEPARATION: f32 = 0.8;
/// The maximum change of a phase's level between nearby slices, as a fraction of the contrast.
const MAX_AXIAL_CHANGE: f32 = 0.06;
const BIN_COUNT: usize = 64;
/// Two modes are distinct if they are this many bins apart, and the density between them falls to this fraction.
const MIN_MODE_DISTANCE: usize = 10;
const MAX_VALLEY_RATIO: f32 = 0.35;
/// A phase with less than this fraction of the solid volume is an inclusion.
const MIN_PHASE_FRACTION: f32 = 0.02;
/// A phase with less than this fraction of the brightest phase's contrast is a polymer or foam holder.
const MIN_METAL_CONTRAST: f32 = 0.4;

/// Two nearby positions in a slice.
pub(super) struct Probe {
    /// The index of the sample, and the (row, column) of the first end.
    pub sample: usize,
    pub pixel: (usize, usize),
    /// The pixel at each end, and the mean of the 3 x 3 pixels there.
    pub values: [f32; 2],
    pub means: [f32; 2],
}

impl Probe {
    fn rise(&self) -> f32 {
        (self.means[0] - self.means[1]).abs()
    }

    /// Whether the probe lies inside one phase.
    fn is_flat(&self, contrast: f32) -> bool {
        let is_uniform = |end: usize| (self.values[end] - self.means[end]).abs() < 0.15 * contrast;
        self.rise() < 0.1 * contrast && is_uniform(0) && is_uniform(1)
    }
}

pub(super) fn collect_probes<P: Pixel>(slice: &Array2<P>, index: usize, field: &FieldOfView) -> Vec<Probe> {
    let (rows, columns) = slice.dim();
    let mean = |(y, x): (usize, usize)| {
        let mut sum = 0.0;
        for y in [y.saturating_sub(1), y, (y + 1).min(rows - 1)] {
            for x in [x.saturating_sub(1), x, (x + 1).min(columns - 1)] {
                let value: f32 = slice[(y, x)].into();
                let is_data = value.is_finite() && field.rows[y].contains(&x) && !field.is_padding(value);
                sum += is_data.then_some(value)?;
            }
        }
        Some(sum / 9.0)
    };
    let probe = |(y, x): (usize, usize)| {
        let other = ((y + PROBE_LAG).min(rows - 1), (x + PROBE_LAG).min(columns - 1));
        let means = [mean((y, x))?, mean(other)?];
        Some(Probe {
            sample: index,
            pixel: (y, x),
            values: [slice[(y, x)].into(), slice[other].into()],
            means,
        })
    };
    let stride = (slice.len() / PROBES_PER_SLICE).isqrt().max(1);
    (0..rows)
        .step_by(stride)
        .flat_map(|y| (0..columns).step_by(stride).map(move |x| (y, x)))
        .filter_map(probe)
        .collect()
}

/// The levels of the phases.
#[derive(Clone, Copy)]
pub(super) struct Phases {
    pub air: f32,
    /// An approximate level of the part.
    pub material: f32,
    pub darker: Option<f32>,
    pub brighter: Option<f32>,
}

impl Phases {
    /// `None` if the probes show one phase. `material_level` selects the part among several solid phases.
    /// `read_neighbours` gives the value of each probe's pixel a few slices away.
    pub fn detect(
        probes: &[Probe],
        material_level: Option<f32>,
        read_neighbours: impl FnOnce(&[&Probe]) -> Result<Vec<f32>>,
    ) -> Result<Option<Self>> {
        let Some(split) = split_air_from_solid(probes) else { return Ok(None) };
        let flat: Vec<_> = probes.iter().filter(|probe| probe.is_flat(split.bright - split.dark)).collect();
        let mut modes = find_modes(&flat);
        if modes.len() >= 3 {
            // A face that is parallel to the slices, or a dark end of the scan, is flat within a slice only.
            let neighbours = read_neighbours(&flat)?;
            let samples = flat.chunk_by(|a, b| a.sample == b.sample).scan(0, |start, probes| {
                *start += probes.len();
                Some(probes.iter().copied().zip(&neighbours[*start - probes.len()..]))
            });
            let tolerance = MAX_AXIAL_CHANGE * (modes[modes.len() - 1].level - modes[0].level);
            modes = find_modes(
                &samples.flat_map(|pairs| select_constant(pairs, &modes, tolerance)).collect::<Vec<_>>(),
            );
        }
        if modes.len() < 3 {
            let midpoint = 0.5 * (split.dark + split.bright);
            let dark = || probes.iter().filter(|probe| probe.values[0] <= midpoint);
            let mut values: Vec<f32> = dark().map(|probe| probe.values[0]).collect();
            // The median of the interior voxels, since the voxels on the blurred walls of a void are brighter.
            let interior_fraction =
                dark().filter(|probe| probe.values[1] <= midpoint).count() as f64 / values.len() as f64;
            let air = quantile(&mut values, (0.5 * interior_fraction).max(0.2));
            return Ok(Some(Self {
                air: air.unwrap_or(split.dark),
                material: split.bright,
                darker: None,
                brighter: None,
            }));
        }
        let (air, solids) = (modes[0].level, &modes[1..]);
        let index = select_part(air, solids, material_level)?;
        let level = |index: usize| solids.get(index).map(|mode| mode.level);
        Ok(Some(Self {
            air,
            material: solids[index].level,
            darker: level(index.wrapping_sub(1)),
            brighter: level(index + 1),
        }))
    }

    /// The range of values that are closer to the part than to any other phase.
    pub fn material_range(&self) -> [f32; 2] {
        let midpoint = |level: f32| 0.5 * (level + self.material);
        [midpoint(self.darker.unwrap_or(self.air)), self.brighter.map_or(f32::MAX, midpoint)]
    }
}

/// The probes of one sample whose mode has the same level in the neighbouring slice.
fn select_constant<'a>(
    pairs: impl Iterator<Item = (&'a Probe, &'a f32)>,
    modes: &[Mode],
    tolerance: f32,
) -> Vec<&'a Probe> {
    let mut groups = vec![(Vec::new(), Vec::new()); modes.len()];
    for (probe, neighbour) in pairs {
        let index =
            modes.windows(2).filter(|pair| probe.means[0] > 0.5 * (pair[0].level + pair[1].level)).count();
        groups[index].0.push(probe);
        groups[index].1.push(neighbour - probe.means[0]);
    }
    groups.retain_mut(|(_, changes)| median(changes).is_some_and(|change| change.abs() < tolerance));
    groups.into_iter().flat_map(|(probes, _)| probes).collect()
}

/// Otsu's threshold, unless it merely splits noise or shading.
fn split_air_from_solid(probes: &[Probe]) -> Option<OtsuThreshold> {
    let of_means = Histogram::from_values(probes.iter().map(|probe| probe.means[0])).otsu()?;
    let (midpoint, contrast) = (0.5 * (of_means.dark + of_means.bright), of_means.bright - of_means.dark);
    let crosses = |probe: &&Probe| (probe.means[0] > midpoint) != (probe.means[1] > midpoint);
    let edge_rise =
        median(&mut probes.iter().filter(crosses).map(Probe::rise).collect::<Vec<_>>()).unwrap_or(0.0);
    let typical_rise = median(&mut probes.iter().map(Probe::rise).collect::<Vec<_>>())?;
    // In dense porosity most probes cross an edge, but single pixels are bimodal. Averaging would remove most
    // of the contrast of quantised noise.
    let of_values =
        Histogram::from_values(probes.iter().map(|probe| probe.values[0])).otsu().filter(|split| {
            split.separation > MIN_BIMODAL_SEPARATION && contrast > 0.45 * (split.bright - split.dark)
        });
    let has_edges = edge_rise > 3.0 * typical_rise;
    (edge_rise > 0.25 * contrast).then_some(if has_edges { Some(of_means) } else { of_values }).flatten()
}

struct Mode {
    level: f32,
    probe_count: usize,
}

/// The distinct modes of the probes' means, from dark to bright.
fn find_modes(probes: &[&Probe]) -> Vec<Mode> {
    let mut means: Vec<f32> = probes.iter().map(|probe| probe.means[0]).collect();
    let (Some(min), Some(max)) = (quantile(&mut means, 0.001), quantile(&mut means, 0.999)) else {
        return Vec::new();
    };
    let bin = |probe: &Probe| {
        (((probe.means[0] - min) / (max - min) * BIN_COUNT as f32) as usize).min(BIN_COUNT - 1)
    };
    let mut counts = Array2::<f32>::zeros((1, BIN_COUNT));
    probes.iter().for_each(|probe| counts[(0, bin(probe))] += 1.0);
    let density = filter::gaussian_blur(counts.view(), 1.5).row(0).to_vec();
    let valley = |a: usize, b: usize| {
        (a.min(b)..=a.max(b)).min_by(|&i, &j| density[i].total_cmp(&density[j])).unwrap_or(a)
    };
    let mut order: Vec<usize> = (0..BIN_COUNT).collect();
    order.sort_by(|&a, &b| density[b].total_cmp(&density[a]));
    let mut peaks: Vec<usize> = Vec::new();
    for candidate in order {
        let is_distinct = |&peak: &usize| {
            peak.abs_diff(candidate) >= MIN_MODE_DISTANCE
                && density[valley(peak, candidate)] < MAX_VALLEY_RATIO * density[candidate]
        };
        peaks.extend(peaks.iter().all(is_distinct).then_some(candidate));
    }
    peaks.sort_unstable();
    let boundaries: Vec<usize> = peaks.windows(2).map(|pair| valley(pair[0], pair[1])).collect();
    let mut groups = vec![Vec::new(); peaks.len()];
    probes.iter().for_each(|&probe| groups[boundaries.partition_point(|&end| end < bin(probe))].push(probe));

    let solid_count = probes.len() - groups[0].len();
    let to_mode = |(index, group): (usize, Vec<&Probe>)| {
        let probe_count = group.len();
        let level = median(&mut group.iter().map(|probe| probe.means[0]).collect::<Vec<_>>())?;
        (index == 0 || probe_count as f32 >= MIN_PHASE_FRACTION * solid_count as f32)
            .then_some(Mode { level, probe_count })
    };
    groups.into_iter().enumerate().filter_map(to_mode).collect()
}

/// The index of the part among the solid phases: the brightest, unless a darker metal has more volume.
fn select_part(air: f32, solids: &[Mode], material_level: Option<f32>) -> Result<usize> {
    let brightest = solids.len() - 1;
    if let Some(level) = material_level {
        let distance = |&index: &usize| (solids[index].level - level).abs();
        return Ok((0..solids.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(brightest));
    }
    let is_metal =
        |&index: &usize| solids[index].level - air >= MIN_METAL_CONTRAST * (solids[brightest].level - air);
    let largest = (0..solids.len()).filter(is_metal).max_by_key(|&index| solids[index].probe_count);
    match largest.filter(|&index| index != brightest) {
        None => Ok(brightest),
        Some(index) => Err(Error::ambiguous_input(
            format!(
                "the scan has solids of grey level {} and {}, and the darker has the larger volume: set \
                 `material_level` to the level of the part",
                solids[index].level, solids[brightest].level
            ),
            "material_level",
        )),
    }
}
