//! The intensity range against which a model's curves are normalised.
//!
//! This estimator is part of the model format: a saved model predicts the same only on the same inputs. Fixed
//! bright pixels can mislead it, so it restarts from the scene model's range when the two disagree.

use crate::IntensityRange;
use crate::scene::{CELL_COUNT, Sample, lattice_point};
use meltwatch_core::statistics::quantile;
use meltwatch_regions::{Region, Regions};
use ndarray::ArrayView2;

/// The interval between two measurements, in seconds.
const SURVEY_SECONDS: f64 = 0.025;
const PEAK_HISTORY_LENGTH: usize = 8;
/// A smaller region may be a faulty pixel.
const MIN_AREA: usize = 4;
/// The largest difference from the scene model's background or white, as a fraction of its range.
const MAX_DISAGREEMENT: f32 = 0.35;

#[derive(Debug)]
pub(super) struct Normaliser {
    survey_frames: u32,
    range: Option<IntensityRange>,
    /// The unlit level at each lattice point. It falls at once and rises slowly, which excludes the laser.
    unlit_levels: [f32; CELL_COUNT],
    peaks: [f32; PEAK_HISTORY_LENGTH],
    /// The centroid of the largest region at the last survey.
    last_centroid: (f64, f64),
    frame_count: u32,
    frames_to_survey: u32,
}

impl Normaliser {
    pub fn new(fps: f64) -> Self {
        Self {
            survey_frames: (SURVEY_SECONDS * fps).ceil() as u32,
            range: None,
            unlit_levels: [0.0; _],
            peaks: [0.0; _],
            last_centroid: (0.0, 0.0),
            frame_count: 0,
            frames_to_survey: 0,
        }
    }

    /// The range for `frame`, from the frames before it.
    pub fn range<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        scene_range: Option<IntensityRange>,
    ) -> Option<IntensityRange> {
        let agrees = |range: IntensityRange, scene: IntensityRange| {
            scene.contrast(range.background).abs().max((scene.contrast(range.white) - 1.0).abs())
                <= MAX_DISAGREEMENT
        };
        match (self.range, scene_range) {
            (None, None) => {
                let background = quantile(&mut read_lattice(frame), 0.26).unwrap_or(0.0);
                let white = frame.fold(f32::MIN, |white, &value| white.max(value.into()));
                self.restart(frame, IntensityRange { background, white });
                return None;
            }
            (range, Some(scene)) if !range.is_some_and(|range| agrees(range, scene)) => {
                self.restart(frame, scene)
            }
            _ => {}
        }
        self.range
    }

    fn restart<P: Sample>(&mut self, frame: &ArrayView2<P>, range: IntensityRange) {
        (self.range, self.unlit_levels) = (Some(range), read_lattice(frame));
        (self.peaks, self.frame_count) = ([range.white; _], 0);
    }

    /// Updates the range from a frame and its regions above a threshold within the range.
    pub fn update<P: Sample>(&mut self, frame: &ArrayView2<P>, regions: &Regions) {
        let Some(range) = self.range else { return };
        let candidates = regions.iter().filter(|region| region.area() >= MIN_AREA);
        let largest = candidates
            .reduce(|largest, region| if region.area() > largest.area() { region } else { largest });
        let light = largest.map(|region| (region, read_peak(frame, region)));
        self.frame_count = self.frame_count.saturating_add(1);
        self.frames_to_survey = self.frames_to_survey.saturating_sub(1);
        let is_brighter = light.is_some_and(|(_, peak)| range.contrast(peak) > 1.1);
        if self.frames_to_survey == 0 || self.frame_count < PEAK_HISTORY_LENGTH as u32 || is_brighter {
            self.frames_to_survey = self.survey_frames;
            self.survey(frame, range, light);
        }
    }

    fn survey<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        range: IntensityRange,
        light: Option<(Region, f32)>,
    ) {
        for (level, value) in self.unlit_levels.iter_mut().zip(read_lattice(frame)) {
            *level = value.min(*level + 0.02 * range.span());
        }
        if let Some((region, peak)) = light {
            // A stationary region is a lamp or is cooling, and must not lower white.
            let (x, y) = region.centroid();
            if peak > range.white || (x - self.last_centroid.0).abs() + (y - self.last_centroid.1).abs() > 3.0
            {
                self.peaks.rotate_right(1);
                self.peaks[0] = peak;
            }
            self.last_centroid = (x, y);
        }
        let lit_level = range.value_at_contrast(0.7);
        let mut levels =
            self.unlit_levels.map(|level| if level < lit_level { level } else { range.background });
        // Zeros around a scene are a mask. A high quantile also excludes the dark surround of a window.
        let nonzero_count = levels.iter().filter(|&&level| level != 0.0).count();
        let count = if nonzero_count >= CELL_COUNT / 10 { nonzero_count } else { CELL_COUNT };
        levels.sort_unstable_by_key(|&level| level == 0.0);
        let background = quantile(&mut levels[..count], 0.651).unwrap_or(0.0);
        // The second highest peak excludes both a flash and frames that show only spatter.
        let white = quantile(&mut self.peaks.clone(), 0.8).unwrap_or(0.0);
        if white > background {
            self.range = Some(IntensityRange { background, white });
        }
    }
}

fn read_lattice<P: Sample>(frame: &ArrayView2<P>) -> [f32; CELL_COUNT] {
    std::array::from_fn(|index| frame[lattice_point(index, frame.dim())].into())
}

/// An estimate of a region's peak, from the middle of three of its rows.
fn read_peak<P: Sample>(frame: &ArrayView2<P>, region: Region) -> f32 {
    let runs = region.runs();
    let readings = [1, 2, 3].map(|quarter| {
        let run = runs[quarter * runs.len() / 4];
        let (row, column) = (run.row as usize, (run.start + run.end) as usize / 2);
        f32::min(frame[(row, column)].into(), frame[(row, column.saturating_sub(1))].into())
    });
    readings.into_iter().fold(f32::MIN, f32::max)
}
