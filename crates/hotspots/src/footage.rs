//! Pictures that are kept while a recording streams past, so that it is read only once.

use crate::playback::RecentFrames;
use crate::scene::WORD;
use crate::{Detector, Event};
use meltwatch_core::{Image, with_pixels};
use ndarray::{Array2, s};

/// The times of a clip's frames, in seconds after the alarm. The first is limited by the frames still in memory.
const CLIP_TIMES: [f64; 5] = [-0.02, 0.0, 0.02, 0.05, 0.12];
/// The smallest and the largest side of a clip, in pixels.
const CLIP_SIDES: (usize, usize) = (32, 256);
/// After each this many readings, the exposure map samples one reading fewer in a row.
const READINGS_PER_STEP: u64 = 2048;

/// A few frames around one alarm, cropped to its surroundings.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Clip {
    /// The [`Event::id`].
    pub event_id: u64,
    /// The (row, column) of the crop in the frame.
    pub origin: (usize, usize),
    /// Each frame's id and pixels.
    pub frames: Vec<(u64, Array2<f32>)>,
}

/// What a report needs to show a recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Footage {
    /// For each pixel of the frame, the number of sampled readings in which it was bright. It shows the parts.
    pub exposure: Array2<f32>,
    /// The clips of the events with the highest scores, in the order of the alarms.
    pub clips: Vec<Clip>,
}

pub(crate) struct Recorder {
    max_clips: usize,
    /// Differences of the exposure along each row, with one more column.
    exposure_steps: Array2<i32>,
    reading_count: u64,
    /// The clips that need more frames, with the time of the alarm and the index of the next of `CLIP_TIMES`.
    recording: Vec<(Clip, f64, usize)>,
    clips: Vec<Clip>,
}

impl Recorder {
    pub fn new(max_clips: usize, (height, width): (usize, usize)) -> Self {
        let exposure_steps = Array2::zeros((height, width + 1));
        Self { max_clips, exposure_steps, reading_count: 0, recording: Vec::new(), clips: Vec::new() }
    }

    /// Records the frame that `detector` has just been given. `ended` are the events so far.
    pub fn record(&mut self, detector: &Detector, frames: &RecentFrames, ended: &[Event]) {
        if detector.scene_update.is_reading && detector.scene_update.unassessed.is_none() {
            self.reading_count += 1;
            if self.reading_count.is_multiple_of(1 + self.reading_count / READINGS_PER_STEP) {
                self.add_exposure(detector);
            }
        }
        let now = detector.clock.now;
        for event in &detector.events.alarms {
            let (earlier_id, earlier) = frames.earlier((-CLIP_TIMES[0] * detector.config.fps) as usize);
            let side = (4.0 * event.area.sqrt()) as usize;
            let (side, dim) = (side.clamp(CLIP_SIDES.0, CLIP_SIDES.1), earlier.dim());
            let start = |centre: f64, size: usize| {
                (centre as usize).saturating_sub(side / 2).min(size.saturating_sub(side))
            };
            let origin = (start(event.y, dim.0), start(event.x, dim.1));
            let first = crop(earlier, origin, (side.min(dim.0), side.min(dim.1)));
            self.recording.push((
                Clip { event_id: event.id, origin, frames: vec![(earlier_id, first)] },
                now.time,
                1,
            ));
        }
        for (clip, alarm_time, next) in &mut self.recording {
            if now.time - *alarm_time >= CLIP_TIMES[*next] {
                clip.frames.push((now.id, crop(frames.earlier(0).1, clip.origin, clip.frames[0].1.dim())));
                *next += 1;
            }
        }
        let complete = self.recording.extract_if(.., |(_, _, next)| *next == CLIP_TIMES.len());
        self.clips.extend(complete.map(|(clip, ..)| clip));
        // Up to 256 events may be open, and have no final score yet.
        if self.clips.len() > 2 * self.max_clips + 512 + ended.len() / 64 {
            self.keep_highest_scores(ended, self.max_clips + 256);
        }
    }

    fn add_exposure(&mut self, detector: &Detector) {
        let (top, left) = detector.config.origin;
        for (row, words) in detector.scene.foreground.rows() {
            let mut steps = self.exposure_steps.row_mut(top + row);
            for (index, &word) in words.iter().enumerate() {
                let mut remaining = word;
                while remaining != 0 {
                    let start = remaining.trailing_zeros() as usize;
                    let end = start + (remaining >> start).trailing_ones() as usize;
                    steps[left + index * WORD + start] += 1;
                    steps[left + index * WORD + end] -= 1;
                    remaining &= u64::MAX.unbounded_shl(end as u32);
                }
            }
        }
    }

    /// Keeps the clips of open events, and then those with the highest scores, `count` in all.
    fn keep_highest_scores(&mut self, ended: &[Event], count: usize) {
        let scores: std::collections::HashMap<u64, f64> =
            ended.iter().map(|event| (event.id, event.score)).collect();
        let score = |clip: &Clip| scores.get(&clip.event_id).copied().unwrap_or(f64::INFINITY);
        self.clips.sort_by(|a, b| score(b).total_cmp(&score(a)).then(a.event_id.cmp(&b.event_id)));
        self.clips.truncate(count);
    }

    pub fn finish(mut self, events: &[Event]) -> Footage {
        self.clips.extend(self.recording.drain(..).map(|(clip, ..)| clip));
        self.keep_highest_scores(events, self.max_clips);
        self.clips.sort_by_key(|clip| clip.event_id);
        self.exposure_steps.accumulate_axis_inplace(ndarray::Axis(1), |&previous, step| *step += previous);
        Footage {
            exposure: self.exposure_steps.slice(s![.., ..-1]).mapv(|count| count as f32),
            clips: self.clips,
        }
    }
}

fn crop(image: &Image, (top, left): (usize, usize), (height, width): (usize, usize)) -> Array2<f32> {
    with_pixels!(image, |pixels| pixels.slice(s![top..top + height, left..left + width]).mapv(Into::into))
}
