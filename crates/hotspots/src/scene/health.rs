//! Whether the camera sees the scene: it may be dark, saturated, frozen, obscured or defocused.

use super::background::{FALL_RATE, RISE_RATE};
use super::cells::{CELL_COUNT, CellGrid, CellSet, CellValues, count_cells, select_cells};
use super::noise::NoiseEstimator;
use super::range::IntensityRange;
use super::sample::Sample;
use super::texture::Texture;
use meltwatch_core::UnassessedReason;
use meltwatch_core::statistics::{median, quantile};
use ndarray::ArrayView2;

/// The interval between two measurements of the noise, the level and the texture, in seconds.
const SURVEY_SECONDS: f64 = 0.025;
/// A cell has shifted if its mean differs from its reference by this fraction of the intensity range.
const MIN_SHIFT: f32 = 0.05;
/// A shift is steady after this many readings without change. The glow of a laser flickers.
const STEADY_READINGS: u16 = 3;
/// The numbers of steady cells that are an obstruction, a local light, and a change of the whole view.
const MIN_DARKER_CELLS: u32 = 6;
const MIN_BRIGHTER_CELLS: u32 = 16;
const MIN_GLOBAL_CELLS: u32 = 54;
/// During a pause, a part of the view may be occluded for this many seconds, as by the recoater.
const MAX_OCCLUSION_SECONDS: f64 = 1.0;
/// Darker cells whose power has grown by more than this ratio lie on the edge of an obstruction.
const MAX_SHADED_POWER_RATIO: f32 = 1.5;
/// The view is saturated once this many cells have been clipped for this many seconds. A laser moves on sooner.
const MIN_CLIPPED_CELLS: u32 = 8;
const MAX_CLIPPED_SECONDS: f32 = 0.2;
/// The texture is lost below the first ratio of its power, and is present above the second.
const LOST_POWER_RATIO: f32 = 0.3;
const RETAINED_POWER_RATIO: f32 = 0.4;

/// How the scene differs from the one that was learnt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SceneChange {
    None,
    /// A part of the view has shifted, and the cause is not yet known.
    Pending {
        is_brighter: bool,
    },
    /// The lighting or the gain has changed. If `is_verified`, the texture shows that it is the same scene.
    Illumination {
        gain: f32,
        is_verified: bool,
    },
    /// The view has been blocked for `seconds`.
    Blocked {
        reason: UnassessedReason,
        seconds: f64,
    },
}

/// What [`Health::compare`] needs to know about a reading.
#[derive(Clone, Copy, Debug)]
pub(super) struct ReadingContext {
    pub elapsed: f64,
    /// The intensity range, or an estimate from the noise.
    pub span: f32,
    pub is_paused: bool,
    pub is_learning: bool,
}

#[derive(Debug)]
pub(super) struct Health {
    grid: CellGrid,
    /// The means of the last frame, of the last reading, and of the unlit scene.
    means: CellValues,
    reading_means: CellValues,
    reference: CellValues,
    /// The number of readings for which each cell has been shifted and unchanged.
    steady_counts: [u16; CELL_COUNT],
    /// The seconds for which each cell has been bright and without noise.
    clipped_seconds: CellValues,
    /// The typical number of cells whose mean differs from one frame to the next.
    typical_change_count: f32,
    texture: Texture,
    half_index: usize,
    seconds_to_survey: f64,
    change: SceneChange,
    /// Whether no cell changed in the last frame.
    pub is_unchanged: bool,
    /// Whether a cell was darker than the scene in the last reading.
    pub has_shadow: bool,
    noise: NoiseEstimator,
    /// The median and the lower quartile of the unlit scene.
    pub level: f32,
    pub low_level: f32,
}

impl Health {
    pub fn new(dim: (usize, usize)) -> Self {
        Self {
            grid: CellGrid::new(dim),
            means: [0.0; _],
            reading_means: [0.0; _],
            reference: [0.0; _],
            steady_counts: [0; _],
            clipped_seconds: [0.0; _],
            typical_change_count: 0.0,
            texture: Texture::EMPTY,
            half_index: 0,
            seconds_to_survey: 0.0,
            change: SceneChange::None,
            is_unchanged: false,
            has_shadow: false,
            noise: NoiseEstimator::default(),
            level: 0.0,
            low_level: 0.0,
        }
    }

    /// Takes the last inspected frame as the scene.
    pub fn reset<P: Sample>(&mut self, frame: &ArrayView2<P>) {
        self.noise.measure(&self.grid, frame, false);
        (self.reference, self.reading_means, self.steady_counts) = (self.means, self.means, [0; _]);
        (self.texture, self.change, self.seconds_to_survey) = (Texture::EMPTY, SceneChange::None, 0.0);
        self.measure_levels();
    }

    /// Finds the faults that one frame shows by itself.
    pub fn inspect<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        range: Option<IntensityRange>,
        white_level: Option<f32>,
    ) -> Option<UnassessedReason> {
        let previous = std::mem::replace(&mut self.means, self.grid.read_means(frame));
        let change_count = count_cells(|cell| self.means[cell] != previous[cell]) as f32;
        self.is_unchanged = change_count == 0.0;
        if let Some(range) = range {
            let clip_level = white_level.map_or(range.value_at_contrast(0.9), |white| 0.98 * white);
            let is_lit_scene = self.level > MIN_SHIFT * range.span();
            if is_lit_scene && count_cells(|cell| self.means[cell] >= 0.25 * self.level) == 0 {
                return Some(UnassessedReason::Dark);
            }
            // A laser may clip half of the frame, but it moves and the reference excludes it.
            let clipped_scene_count = count_cells(|cell| self.reference[cell] >= clip_level) as usize;
            if 10 * count_cells(|cell| self.means[cell] >= clip_level) as usize >= 9 * CELL_COUNT
                || 3 * clipped_scene_count >= CELL_COUNT
            {
                return Some(UnassessedReason::Saturated);
            }
        }
        // A few cells may change in a frozen picture, if a clock or telemetry is written over it.
        if 4.0 * self.typical_change_count >= CELL_COUNT as f32
            && 8.0 * change_count <= self.typical_change_count
        {
            return Some(UnassessedReason::Frozen);
        }
        self.typical_change_count += 0.2 * (change_count - self.typical_change_count);
        None
    }

    /// Compares the last inspected frame with the scene, and follows the scene's slow changes.
    pub fn compare<P: Sample>(&mut self, frame: &ArrayView2<P>, context: ReadingContext) -> SceneChange {
        let previous = std::mem::replace(&mut self.reading_means, self.means);
        self.seconds_to_survey -= context.elapsed;
        let is_survey = self.seconds_to_survey <= 0.0;
        if is_survey {
            self.half_index = (self.half_index + 1) % self.grid.halves.len();
            self.seconds_to_survey = SURVEY_SECONDS;
            // The noise and the levels change slowly.
            if context.is_learning || self.half_index == 0 {
                self.noise.measure(&self.grid, frame, true);
                self.measure_levels();
            }
        }
        let tolerance = (MIN_SHIFT * context.span).max(1.5 * self.noise.deviation);
        let shifts: CellValues = std::array::from_fn(|cell| self.means[cell] - self.reference[cell]);
        self.has_shadow = count_cells(|cell| shifts[cell] < -tolerance) > 0;
        let mut steady_count = 0u32;
        for cell in 0..CELL_COUNT {
            let (shift, step) = (shifts[cell].abs(), (self.means[cell] - previous[cell]).abs());
            let is_steady = (shift > tolerance)
                & (shifts[cell] < 0.9 * context.span)
                & (step <= self.noise.deviation + 0.02 * shift);
            self.steady_counts[cell] = if is_steady { self.steady_counts[cell].saturating_add(1) } else { 0 };
            steady_count += u32::from(is_steady);
            let is_clipped = (shifts[cell] > 0.5 * context.span) & (step == 0.0);
            self.clipped_seconds[cell] =
                if is_clipped { self.clipped_seconds[cell] + context.elapsed as f32 } else { 0.0 };
        }
        if count_cells(|cell| self.clipped_seconds[cell] >= MAX_CLIPPED_SECONDS) >= MIN_CLIPPED_CELLS {
            self.change = SceneChange::Blocked {
                reason: UnassessedReason::Saturated,
                seconds: MAX_CLIPPED_SECONDS.into(),
            };
            return self.change;
        }
        let shift = (steady_count >= MIN_DARKER_CELLS)
            .then(|| self.classify_shift(frame, &shifts, context))
            .flatten();
        self.change = match shift {
            Some(change) => change,
            None if is_survey => {
                self.check_focus(frame, select_cells(|cell| shifts[cell].abs() < tolerance), context)
            }
            None if self.is_blocked_by(UnassessedReason::Defocused) => self.change,
            None => SceneChange::None,
        };
        if self.change == SceneChange::None {
            let (rise, fall) = (RISE_RATE * context.span, FALL_RATE * context.span);
            let (ceiling, elapsed) =
                (if context.is_learning { self.low_level } else { f32::MAX }, context.elapsed as f32);
            for (level, &mean) in self.reference.iter_mut().zip(&self.means) {
                let min = |a: f32, b: f32| if a < b { a } else { b };
                let lower_limit = min(*level - fall * elapsed, ceiling);
                *level = min(if mean > lower_limit { mean } else { lower_limit }, *level + rise * elapsed);
            }
        }
        self.change
    }

    /// The standard deviation of a pixel's temporal noise.
    pub fn noise(&self) -> f32 {
        self.noise.deviation
    }

    /// Whether an unlit frame shows that the camera works.
    pub fn has_visible_scene(&self, span: f32) -> bool {
        self.level > MIN_SHIFT * span
            || self.texture.power_ratio(CellSet::MAX, self.noise.deviation, span).is_some()
    }

    fn is_blocked_by(&self, expected: UnassessedReason) -> bool {
        matches!(self.change, SceneChange::Blocked { reason, .. } if reason == expected)
    }

    fn measure_levels(&mut self) {
        // Exact zeros around a scene are a mask, or the corners of a rotated frame.
        let mut levels = self.reference;
        let is_masked = levels.iter().filter(|&&level| level != 0.0).count() >= CELL_COUNT / 4;
        let mut count = 0;
        for level in self.reference.into_iter().filter(|&level| level != 0.0 || !is_masked) {
            levels[count] = level;
            count += 1;
        }
        self.level = median(&mut levels[..count]).unwrap_or(0.0);
        self.low_level = quantile(&mut levels[..count], 0.25).unwrap_or(0.0);
    }

    /// `None` if too few cells have a steady shift.
    fn classify_shift<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        shifts: &CellValues,
        ReadingContext { elapsed, span, is_paused, .. }: ReadingContext,
    ) -> Option<SceneChange> {
        let darker = select_cells(|cell| shifts[cell] < 0.0);
        let shifted_for = |readings: u16| {
            let cells = select_cells(|cell| self.steady_counts[cell] >= readings);
            let is_enough = (cells & darker).count_ones() >= MIN_DARKER_CELLS
                || (cells & !darker).count_ones() >= MIN_BRIGHTER_CELLS;
            is_enough.then_some(cells)
        };
        let shifted = shifted_for(1)?;
        let is_global = shifted.count_ones() >= MIN_GLOBAL_CELLS;
        let is_brighter = (shifted & !darker).count_ones() > (shifted & darker).count_ones();
        let was_obscured = self.is_blocked_by(UnassessedReason::Obscured);
        let occlusion_readings =
            if is_paused && !is_global { (MAX_OCCLUSION_SECONDS / elapsed) as u16 } else { 0 };
        let required_readings = if was_obscured { 1 } else { STEADY_READINGS.max(occlusion_readings) };
        let is_steady = shifted_for(required_readings).is_some();

        if !was_obscured && !matches!(self.change, SceneChange::Pending { .. }) {
            self.texture.restart();
        }
        self.texture.measure(&self.grid, frame, shifted, self.noise.deviation, span, false);
        if !is_steady {
            return Some(SceneChange::Pending { is_brighter });
        }
        // A lower gain scales the level and the texture alike. Fog and a cover do not.
        let mut means = self.means;
        let level_ratio = median(&mut means).unwrap_or(0.0) / self.level;
        let gain = if is_global && (0.2..1.0).contains(&level_ratio) { level_ratio } else { 1.0 };
        let max_ratio = if is_brighter || is_global { f32::MAX } else { MAX_SHADED_POWER_RATIO };
        let seconds = elapsed * f64::from(required_readings + 1);
        Some(match self.texture.quartile_power_ratio(shifted, self.noise.deviation, span) {
            Some(ratio) if (RETAINED_POWER_RATIO * gain * gain..=max_ratio).contains(&ratio) => {
                SceneChange::Illumination { gain, is_verified: true }
            }
            None if (is_global || is_brighter) && !was_obscured => {
                SceneChange::Illumination { gain, is_verified: false }
            }
            _ => SceneChange::Blocked { reason: UnassessedReason::Obscured, seconds },
        })
    }

    /// Measures the texture of the `unlit` cells, in the whole view and in each half.
    fn check_focus<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        unlit: CellSet,
        context: ReadingContext,
    ) -> SceneChange {
        let was_defocused = self.is_blocked_by(UnassessedReason::Defocused);
        if !was_defocused && self.change != SceneChange::None {
            self.texture.restart();
        }
        // The edges of a passing recoater are no texture.
        let unlit = if self.has_shadow { 0 } else { unlit };
        self.texture.measure(&self.grid, frame, unlit, self.noise.deviation, context.span, !was_defocused);
        let min_ratio = if was_defocused { RETAINED_POWER_RATIO } else { LOST_POWER_RATIO };
        let is_lost = |cells: CellSet| {
            self.texture
                .power_ratio(cells, self.noise.deviation, context.span)
                .is_some_and(|ratio| ratio < min_ratio)
        };
        // Once it is lost, every half must regain it. Until then, the halves take turns.
        let halves =
            if was_defocused { &self.grid.halves[..] } else { &self.grid.halves[self.half_index..][..1] };
        if is_lost(CellSet::MAX) || halves.iter().copied().any(is_lost) {
            // The running mean of the power takes up to 10 measurements to fall and be tested.
            return SceneChange::Blocked {
                reason: UnassessedReason::Defocused,
                seconds: 10.0 * SURVEY_SECONDS,
            };
        }
        SceneChange::None
    }
}
