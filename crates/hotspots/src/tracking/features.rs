//! The measurements of a candidate from which its evidence is computed.
//!
//! A laser, its plume and spatter only add light. The minimum of a probe point over a few readings therefore shows
//! the spot itself, even while a laser hatches across it. From such minima come the spot's profile, its cooling
//! (the fall from one window to the next), its drift (a rise anywhere), its steadiness and its symmetry.

use super::probe::{POINT_COUNT, Probe, mean};
use super::series::Series;
use crate::params::Config;
use crate::scene::{IntensityRange, Sample, Scene, sum_bytes};
use fearless_simd::{prelude::*, u8x32};

/// The number of quantities that are measured at every point, and averaged over each of the probe's 4 rings.
const QUANTITY_COUNT: usize = 23;
const RING_FEATURE_COUNT: usize = 4 * QUANTITY_COUNT;
/// The number of [`Candidate::features`].
pub const FEATURE_COUNT: usize = RING_FEATURE_COUNT + 12;

/// In contrast above the pedestal: the level at which values are clipped, the range in which a point is neither
/// dark nor clipped, and the tolerance within which two readings are equal.
const CLIP_LEVEL: f32 = 0.9;
const LINEAR_LEVELS: (f32, f32) = (0.04, 0.7);
const STEADY_TOLERANCE: f32 = 0.07;
/// Added before the square root, so that differences below the noise of a usual camera carry no weight.
const NOISE_FLOOR: f32 = 0.02;

/// A spot that was scored in the last frame.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// The column of its centre.
    pub x: f64,
    /// The row of its centre.
    pub y: f64,
    /// Its area in pixels.
    pub area: f64,
    /// Its profile, cooling, drift, steadiness, size and surroundings. Their order and scaling belong to the
    /// built-in classifier, and may change with it.
    pub features: [f32; FEATURE_COUNT],
    /// The classifier's log odds that it is a hot-spot, from this reading alone.
    pub evidence: f32,
}

/// What a candidate is compared with.
pub(super) struct Surroundings<'a> {
    /// The typical area of a laser's persistent region.
    pub laser_area: f32,
    /// The number of spots in the reading.
    pub spot_count: usize,
    pub scene: &'a Scene,
    pub range: IntensityRange,
}

#[inline(always)]
pub(super) fn compute_features<S: Simd, P: Sample>(
    simd: S,
    probe: &Probe,
    series: &Series,
    surroundings: &Surroundings,
    config: &Config,
) -> [f32; FEATURE_COUNT] {
    let mut features = [0.0; FEATURE_COUNT];
    let (ring_features, shape_features) = features.split_at_mut(RING_FEATURE_COUNT);
    let quantities = measure_points(simd, series);
    let scale = (8.0 * series.bytes_per_contrast).recip();
    for (feature, ring) in ring_features.iter_mut().zip(quantities.as_flattened().as_chunks::<8>().0) {
        *feature = (f32::from(sum_bytes(ring)) * scale + NOISE_FLOOR).sqrt();
    }
    let &Surroundings { laser_area, spot_count, scene, range } = surroundings;
    let (area, lit_area, static_level) =
        (probe.blob.area, scene.typical_lit_area().max(1.0), range.value_at_contrast(0.4));
    let is_static = |point: usize| scene.background.level::<P>(probe.point(point)) > static_level;
    shape_features.copy_from_slice(&[
        f32::from(u8::from(probe.is_peak)),
        log2(area.min(64.0)),
        probe.solidity.clamp(0.4, 1.0),
        log2(probe.elongation.min(8.0)),
        probe.clipped_fraction,
        mean(0..POINT_COUNT, |point| f32::from(u8::from(is_static(point)))),
        log2((area / (laser_area + 10.0)).clamp(0.01, 4.0)),
        log2(spot_count.clamp(6, 32) as f32),
        log2((area / lit_area).clamp(0.002, 2.0)),
        ((scene.foreground.area as f32 - area) / lit_area).clamp(0.0, 1.0),
        log2((config.reading_period / config.min_cooling_time).min(0.5) as f32),
        log2(laser_area.clamp(10.0, 400.0)),
    ]);
    features
}

/// A piecewise linear base-2 logarithm, which is the same on every platform.
#[inline(always)]
fn log2(value: f32) -> f32 {
    value.to_bits() as i32 as f32 / (1 << 23) as f32 - 126.95
}

#[inline(always)]
fn measure_points<S: Simd>(simd: S, series: &Series) -> [[u8; POINT_COUNT]; QUANTITY_COUNT] {
    let byte = |contrast: f32| (contrast * series.bytes_per_contrast) as u8;
    let mut readings = [u8x32::splat(simd, byte(CLIP_LEVEL)); 12];
    for (reading, values) in readings.iter_mut().zip(&series.readings) {
        *reading = reading.min(u8x32::load_array_ref(simd, values));
    }
    // The minima of 4 windows of 3 readings, from the newest, and of their unions.
    let [r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10, r11] = readings;
    let (first, second) = (r0.min(r1).min(r2), r3.min(r4).min(r5));
    let (third, fourth) = (r6.min(r7).min(r8), r9.min(r10).min(r11));
    let (recent, older) = (first.min(second), third.min(fourth));
    let longer = recent.min(third);
    let levels = [byte(STEADY_TOLERANCE), byte(LINEAR_LEVELS.0), byte(LINEAR_LEVELS.1), byte(CLIP_LEVEL)];
    let quantities = [
        // The profile.
        r0,
        first,
        recent,
        longer,
        recent.min(older),
        // The change from one reading to the next.
        absolute_difference(r0, r1),
        absolute_difference(r1, r2),
        // Rise and fall, over increasing times.
        r0.saturating_sub(r2),
        r2.saturating_sub(r0),
        first.saturating_sub(second),
        second.saturating_sub(first),
        recent.saturating_sub(third),
        third.saturating_sub(recent),
        recent.saturating_sub(older),
        older.saturating_sub(recent),
        // Whether the minimum recurs. The flank of a moving laser never gives the same value twice.
        mark_steady(simd, first, &readings[..3], 2, levels),
        mark_steady(simd, recent, &readings[..6], 2, levels),
        mark_steady(simd, longer, &readings[..9], 3, levels),
        // Asymmetry.
        absolute_difference(recent, rotate_rings(simd, recent, 4)),
        absolute_difference(first, rotate_rings(simd, first, 4)),
        absolute_difference(recent, rotate_rings(simd, recent, 1)),
        // The light that has passed over it.
        r0.max(r1).max(r2).max(r3).max(r4).max(r5).saturating_sub(recent),
        r3.max(r4).max(r5).max(r6).max(r7).max(r8).max(r9).max(r10).max(r11),
    ];
    let mut bytes = [[0; POINT_COUNT]; QUANTITY_COUNT];
    for (bytes, quantity) in bytes.iter_mut().zip(&quantities) {
        quantity.store_array(bytes);
    }
    bytes
}

#[inline(always)]
fn absolute_difference<S: Simd>(a: u8x32<S>, b: u8x32<S>) -> u8x32<S> {
    a.max(b) - a.min(b)
}

/// Rotates the 8 points of each ring by `steps`.
#[inline(always)]
fn rotate_rings<S: Simd>(simd: S, values: u8x32<S>, steps: u32) -> u8x32<S> {
    let mut bytes = values.to_array();
    for ring in bytes.as_chunks_mut::<8>().0 {
        *ring = u64::from_le_bytes(*ring).rotate_left(8 * steps).to_le_bytes();
    }
    u8x32::load_array(simd, bytes)
}

/// The clip level at each point whose `minimum` is in the linear range and is met by `min_count` of `readings`.
#[inline(always)]
fn mark_steady<S: Simd>(
    simd: S,
    minimum: u8x32<S>,
    readings: &[u8x32<S>],
    min_count: u8,
    [tolerance, low, high, clip]: [u8; 4],
) -> u8x32<S> {
    let (zero, one) = (u8x32::splat(simd, 0), u8x32::splat(simd, 1));
    let mut count = zero;
    for &reading in readings {
        count += (reading - minimum).simd_le(tolerance).select(one, zero);
    }
    (count.simd_ge(min_count) & minimum.simd_gt(low) & minimum.simd_lt(high))
        .select(u8x32::splat(simd, clip), zero)
}
