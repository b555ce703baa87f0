//! The default method: a hot-spot stays in one position and cools slowly while the lasers move on.
//!
//! At every reading, the candidates are the regions that have been foreground for about 3 ms, and the small peaks
//! that have lasted for about 10 ms. A classifier scores the recent history of each, and a sequential test sums
//! the scores at each position. A hot-spot then gets a track.

mod classifier;
mod cooling;
mod evidence;
mod features;
mod peaks;
mod probe;
mod series;
mod track;
#[rustfmt::skip]
mod weights;

pub use features::{Candidate, FEATURE_COUNT};

use crate::clock::FrameTime;
use crate::events::{EventLog, FrameContext};
use crate::params::Config;
use crate::scene::{Foreground, HISTORY_LENGTH, Sample, Scene, WORD};
use evidence::EvidenceAccumulator;
use fearless_simd::dispatch;
use features::Surroundings;
use meltwatch_core::simd_level;
use meltwatch_regions::{Connectivity, Labeller, Region};
use ndarray::ArrayView2;
use peaks::{MAX_PEAKS, PeakFinder};
use probe::{Blob, Probe};
use series::Series;
use track::{Track, TrackState};

/// The most hot-spots, including afterglows, at one time.
const MAX_TRACKS: usize = 512;
/// The most regions that are scored in one reading.
const MAX_REGIONS: usize = 1024;
/// A smaller region is not resolved: it could be a faulty pixel.
const MIN_AREA: usize = 4;
/// A larger region is scored only while it is apart from other light. A smaller one may lie under a laser.
const MAX_OCCLUDED_AREA: usize = 50;
/// In multiples of `min_cooling_time`: how long a region and a peak must last, and how long a hot-spot may be
/// occluded.
const REGION_PERSISTENCE: f64 = 0.1875;
const PEAK_PERSISTENCE: f64 = 0.6;
const OCCLUSION_TIMEOUT: f64 = 12.5;
/// Peaks are searched for if a laser's persistent region is typically smaller than this many pixels. In a closer
/// view, a hot-spot is larger than a peak.
const MAX_LASER_AREA_FOR_PEAKS: f32 = 200.0;
/// With at least this many frames from one reading to the next, its work is spread over them.
const MIN_SPREAD_FRAMES: u64 = 6;

/// The next piece of a reading's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Task {
    LabelRegions,
    FindPeaks,
    /// Update the track, or score the region or the peak, that has this number among all three.
    Item(usize),
    Done,
}

#[derive(Debug)]
pub(crate) struct Tracker {
    config: Config,
    tracks: Vec<Track>,
    /// The times of the readings, from the newest.
    reading_times: [FrameTime; HISTORY_LENGTH],
    /// The persistent foreground of the last reading.
    mask_rows: Vec<u32>,
    mask_words: Vec<u64>,
    labeller: Labeller,
    /// The indices of the regions that are large enough to score.
    region_indices: Vec<usize>,
    peak_finder: PeakFinder,
    /// The typical area of the largest persistent region while a laser is scanning.
    laser_area: f32,
    laser_area_count: u32,
    accumulator: EvidenceAccumulator,
    task: Task,
    is_overflowed: bool,
    pub candidates: Vec<Candidate>,
}

impl Tracker {
    pub fn new(config: Config) -> Self {
        let (height, width) = config.dim;
        Self {
            config,
            tracks: Vec::with_capacity(MAX_TRACKS),
            reading_times: Default::default(),
            mask_rows: Vec::with_capacity(height),
            mask_words: Vec::with_capacity(height * width.div_ceil(WORD)),
            labeller: Labeller::with_capacity(Connectivity::Eight, config.max_runs),
            region_indices: Vec::with_capacity(MAX_REGIONS),
            peak_finder: PeakFinder::new(config.dim),
            laser_area: 0.0,
            laser_area_count: 0,
            accumulator: EvidenceAccumulator::new(),
            task: Task::Done,
            is_overflowed: false,
            candidates: Vec::with_capacity(MAX_REGIONS + MAX_PEAKS),
        }
    }

    pub fn clear(&mut self) {
        self.tracks.clear();
        self.accumulator.clear();
        (self.task, self.reading_times) = (Task::Done, Default::default());
    }

    /// Processes a frame. Returns false if there are more spots than can be followed.
    pub fn push<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        scene: &Scene,
        context: &FrameContext,
        is_reading: bool,
        events: &mut EventLog,
    ) -> bool {
        if is_reading {
            self.accumulator.begin_reading();
            self.reading_times.rotate_right(1);
            // After dropped frames, the last reading's work may be incomplete. This reading repeats it.
            (self.reading_times[0], self.task) = (context.now, Task::LabelRegions);
        }
        let task_count = match self.task {
            _ if self.config.reading_step < MIN_SPREAD_FRAMES => usize::MAX,
            Task::LabelRegions if is_reading => 0,
            Task::Item(_) => self.item_count().div_ceil((self.config.reading_step as usize - 3).div_ceil(2)),
            _ => 1,
        };
        for _ in 0..task_count {
            self.task = match self.task {
                Task::LabelRegions => self.label_regions(scene),
                Task::FindPeaks => self.find_peaks(scene),
                Task::Item(number) => self.process_item(number, frame, scene, context, events),
                Task::Done => break,
            };
        }
        !self.is_overflowed
    }

    fn item_count(&self) -> usize {
        self.tracks.len() + self.region_indices.len() + self.peak_finder.peaks.len()
    }

    /// The number of readings that span `duration`, in multiples of `min_cooling_time`.
    fn count_readings(&self, duration: f64) -> usize {
        1 + (duration * self.config.min_cooling_time / self.config.reading_period).ceil() as usize
    }

    fn label_regions(&mut self, scene: &Scene) -> Task {
        scene.foreground.intersect(
            self.count_readings(REGION_PERSISTENCE),
            &mut self.mask_rows,
            &mut self.mask_words,
        );
        let regions = self.labeller.label_bits(self.config.dim, &self.mask_rows, &self.mask_words);
        let mut resolved = regions.iter().enumerate().filter(|(_, region)| region.area() >= MIN_AREA);
        self.region_indices.clear();
        self.region_indices.extend(resolved.by_ref().take(MAX_REGIONS).map(|(index, _)| index));
        self.is_overflowed = regions.overflowed() || resolved.next().is_some();
        if scene.is_scanning_at(self.reading_times[0].time) {
            let largest = regions.iter().map(|region| region.area()).max().unwrap_or(0);
            self.laser_area_count = (self.laser_area_count + 1).min(32);
            self.laser_area += (largest as f32 - self.laser_area) / self.laser_area_count as f32;
        }
        Task::FindPeaks
    }

    fn find_peaks(&mut self, scene: &Scene) -> Task {
        self.peak_finder.peaks.clear();
        if self.laser_area < MAX_LASER_AREA_FOR_PEAKS {
            self.peak_finder.find(
                &scene.foreground,
                self.count_readings(PEAK_PERSISTENCE),
                self.config.dim.1,
            );
            self.is_overflowed |= self.peak_finder.peaks.len() == MAX_PEAKS;
        }
        self.item_count().checked_sub(1).map_or(Task::Done, Task::Item)
    }

    /// Items are processed in descending order: the tracks, then the regions, then the peaks.
    fn process_item<P: Sample>(
        &mut self,
        number: usize,
        frame: &ArrayView2<P>,
        scene: &Scene,
        context: &FrameContext,
        events: &mut EventLog,
    ) -> Task {
        let peak_count = self.peak_finder.peaks.len();
        if let Some(index) = number.checked_sub(peak_count + self.region_indices.len()) {
            self.update_track(index, frame, scene, context, events);
        } else if self.place_probe(number, scene).is_some_and(|probe| self.score::<P>(probe, scene, context))
        {
            self.update_track(self.tracks.len() - 1, frame, scene, context, events);
        }
        number.checked_sub(1).map_or(Task::Done, Task::Item)
    }

    /// The probe of a peak or a region, unless it is a known hot-spot or is plainly a laser.
    fn place_probe(&self, number: usize, scene: &Scene) -> Option<Probe> {
        let (peaks, dim) = (&self.peak_finder.peaks, self.config.dim);
        let is_new = |blob: &Blob| !self.tracks.iter().any(|track| track.absorbs(blob));
        if let Some(&peak) = peaks.get(number) {
            return Some(Blob::from_peak(peak)).filter(is_new).map(|blob| Probe::from_peak(blob, dim));
        }
        let region = self.labeller.regions().get(self.region_indices[number - peaks.len()])?;
        if is_large_and_changing(region, &scene.foreground, dim.1) {
            return None;
        }
        Some(Blob::from_region(region)).filter(is_new).map(|blob| Probe::from_region(region, blob, dim))
    }

    /// Returns true if the candidate is a hot-spot, and has been given a track.
    fn score<P: Sample>(&mut self, probe: Probe, scene: &Scene, context: &FrameContext) -> bool {
        let surroundings = Surroundings {
            laser_area: self.laser_area,
            spot_count: self.region_indices.len().max(self.peak_finder.peaks.len()),
            scene,
            range: context.range,
        };
        let (features, evidence) = classifier::classify::<P>(&probe, &surroundings, &self.config);
        let (centre, radius) = ((probe.blob.x.into(), probe.blob.y.into()), probe.blob.radius().into());
        let (x, y) = context.to_frame(centre);
        self.candidates.push(Candidate { x, y, area: probe.blob.area.into(), features, evidence });
        let total_evidence = self.accumulator.add(&probe.blob, evidence);
        if total_evidence <= self.config.min_evidence
            || scene.is_illumination_pending
            || context.has_logged_laser(centre, (radius, radius))
        {
            return false;
        }
        if self.tracks.len() == MAX_TRACKS {
            self.is_overflowed = true;
            return false;
        }
        let series = dispatch!(simd_level(), simd => Series::read(simd, &probe, &scene.foreground));
        let known_count = self.reading_times.iter().take_while(|time| time.count > 0).count();
        let first_age = series.first_visible_age().min(known_count.saturating_sub(1));
        let earlier = (1..=first_age).rev().map(|age| (self.reading_times[age], series.core_contrast(age)));
        let min_contrast = (0..3).map(|age| series.core_contrast(age)).fold(f32::MAX, f32::min);
        let start = self.reading_times[first_age];
        self.tracks.push(Track::new::<P>(
            probe,
            &scene.background,
            start,
            earlier,
            min_contrast,
            self.config.curve_step,
        ));
        true
    }

    fn update_track<P: Sample>(
        &mut self,
        index: usize,
        frame: &ArrayView2<P>,
        scene: &Scene,
        context: &FrameContext,
        events: &mut EventLog,
    ) {
        let (track, now) = (&mut self.tracks[index], context.now);
        let state = track.update(frame, &scene.foreground, context.range.span(), now);
        match state {
            TrackState::Visible => self.is_overflowed |= !events.add_hit(context, &track.to_hit()),
            TrackState::Occluded => events.keep_open(context, &track.to_hit()),
            TrackState::Afterglow | TrackState::Lost => {}
        }
        if state == TrackState::Lost
            || now.time - track.last_visible.time > OCCLUSION_TIMEOUT * self.config.min_cooling_time
        {
            self.tracks.swap_remove(index);
        }
    }
}

/// Whether a large persistent region has new light along its outline, as that of a laser has. This is much
/// cheaper to test than to score.
fn is_large_and_changing(region: Region, foreground: &Foreground, width: usize) -> bool {
    const SAMPLE_COUNT: usize = 8;
    if region.area() <= MAX_OCCLUDED_AREA {
        return false;
    }
    let (runs, mut newly_lit_count) = (region.runs(), 0);
    let margin = 1 + runs.len() / 12;
    for run in (0..SAMPLE_COUNT).map(|sample| runs[(2 * sample + 1) * runs.len() / (2 * SAMPLE_COUNT)]) {
        for column in
            [(run.start as usize).saturating_sub(margin + 1), (run.end as usize + margin).min(width - 1)]
        {
            let index = (run.row as usize, column);
            newly_lit_count += usize::from(foreground.contains(0, index) & !foreground.contains(1, index));
        }
    }
    newly_lit_count > SAMPLE_COUNT / 4
}

#[cfg(test)]
mod tests;
