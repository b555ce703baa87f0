//! The scanner's log of its lasers, and the test that it belongs to the video.

use crate::events::FrameContext;
use crate::params::Config;
use crate::scene::Scene;
use meltwatch_core::{Calibration, Error, Result, check};

/// The most lasers in a log.
const MAX_LASERS: usize = 64;
/// A row applies to a frame that is this many seconds earlier, however its time was rounded.
const TIME_TOLERANCE: f64 = 1e-6;
/// The log is verified after this many comparisons, and at the end of a video that had at least the second number.
const COMPARISON_COUNT: u32 = 400;
const MIN_COMPARISON_COUNT: u32 = 20;
/// The distance in pixels at which foreground is searched for around a logged laser.
const SEARCH_RADIUS: f64 = 2.0;

/// One row of a scanner's log. A laser that is on moves in a straight line to its next row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScanRow {
    /// Seconds, on the scanner's clock.
    pub time: f64,
    /// The column in the video or, if the detector has a calibration, x on the plate in millimetres.
    pub x: f64,
    /// The row in the video, or y on the plate.
    pub y: f64,
    /// Whether the laser is on from now until its next row.
    pub on: bool,
    /// The laser's number, on a machine with several.
    pub laser: u32,
    /// The layer that is being exposed.
    pub layer: Option<u32>,
}

impl ScanRow {
    /// A row of laser 0, with no layer.
    pub fn new(time: f64, x: f64, y: f64, on: bool) -> Self {
        Self { time, x, y, on, laser: 0, layer: None }
    }

    /// Sets the laser.
    #[must_use]
    pub fn laser(self, laser: u32) -> Self {
        Self { laser, ..self }
    }

    /// Sets the layer.
    #[must_use]
    pub fn layer(self, layer: impl Into<Option<u32>>) -> Self {
        Self { layer: layer.into(), ..self }
    }
}

/// The positions of the lasers over time.
#[derive(Clone, Debug)]
pub struct ScanLog {
    /// Each laser's rows, with times in seconds after frame id 0.
    lasers: Vec<Vec<ScanRow>>,
    /// The time at which each layer starts.
    layer_starts: Vec<(f64, u32)>,
    span: (f64, f64),
}

impl ScanLog {
    /// A log from rows in any order. `clock_offset` is the scanner's time at frame id 0, in seconds.
    pub fn new(rows: impl IntoIterator<Item = ScanRow>, clock_offset: f64) -> Result<Self> {
        check::ensure(clock_offset.is_finite(), "clock_offset", clock_offset, "finite")?;
        let mut rows: Vec<_> =
            rows.into_iter().map(|row| ScanRow { time: row.time - clock_offset, ..row }).collect();
        if let Some(index) =
            rows.iter().position(|row| ![row.time, row.x, row.y].iter().all(|value| value.is_finite()))
        {
            return Err(Error::corrupt_data(format!(
                "row {index} of the scan log has a value that is not finite"
            )));
        }
        rows.sort_by(|a, b| a.time.total_cmp(&b.time));
        let Some(span) = rows.first().zip(rows.last()).map(|(first, last)| (first.time, last.time)) else {
            return Err(Error::input("the scan log has no rows"));
        };
        let mut layer_starts: Vec<_> =
            rows.iter().filter(|row| row.on).filter_map(|row| Some((row.time, row.layer?))).collect();
        layer_starts.dedup_by_key(|&mut (_, layer)| layer);
        rows.sort_by_key(|row| row.laser);
        let lasers: Vec<_> = rows.chunk_by(|a, b| a.laser == b.laser).map(<[_]>::to_vec).collect();
        if lasers.len() > MAX_LASERS {
            return Err(Error::limit_exceeded(format!(
                "the scan log has {} lasers, and the limit is {MAX_LASERS}",
                lasers.len()
            )));
        }
        Ok(Self { lasers, layer_starts, span })
    }

    /// The first and the last time in the log, in seconds after frame id 0.
    pub fn span(&self) -> (f64, f64) {
        self.span
    }

    /// The (x, y) of each laser that is on, `time` seconds after frame id 0.
    pub fn positions(&self, time: f64) -> impl Iterator<Item = (f64, f64)> {
        self.lasers.iter().filter_map(move |rows| position(rows, time))
    }

    /// The layer that was started last, `time` seconds after frame id 0. `None` long after the log's end.
    pub(crate) fn layer_at(&self, time: f64) -> Option<u32> {
        let next = self.layer_starts.partition_point(|start| start.0 <= time + TIME_TOLERANCE);
        Some(self.layer_starts[next.checked_sub(1)?].1).filter(|_| time <= self.span.1 + 0.1)
    }

    pub(crate) fn has_layers(&self) -> bool {
        !self.layer_starts.is_empty()
    }

    /// The log in the pixels of a frame of shape `dim`. Fails if it lies entirely outside the frame.
    pub(crate) fn to_pixels(
        &self,
        calibration: Option<&Calibration>,
        (height, width): (usize, usize),
    ) -> Result<Self> {
        let mut log = self.clone();
        if let Some(calibration) = calibration {
            log.lasers
                .iter_mut()
                .flatten()
                .for_each(|row| [row.x, row.y] = calibration.plate_to_pixel([row.x, row.y]));
        }
        let is_inside =
            |row: &ScanRow| (0.0..width as f64).contains(&row.x) && (0.0..height as f64).contains(&row.y);
        if log.lasers.iter().flatten().any(is_inside) {
            return Ok(log);
        }
        Err(mismatch_error(format_args!(
            "no position in the scan log lies in the frame of {width} x {height}"
        )))
    }

    /// Fails if the log has no time in common with a video from `start` to `end`. Returns a note if it covers
    /// only a part.
    pub(crate) fn check_overlap(&self, start: f64, end: f64, fps: f64) -> Result<Option<String>> {
        let (from, to) = self.span;
        let spans = format!(
            "runs from {from:.3} to {to:.3} s after frame 0, and the video from {start:.3} to {end:.3} s"
        );
        if to < start || from > end {
            let message = format!("the scan log {spans}: check its unit of time and `clock_offset`");
            return Err(Error::ambiguous_input(message, "clock_offset"));
        }
        let is_partial = from > start + 1.0 / fps || to < end - 1.0 / fps;
        Ok(is_partial.then(|| format!("The scan log {spans}. The other frames were assessed without it.")))
    }
}

fn position(rows: &[ScanRow], time: f64) -> Option<(f64, f64)> {
    let time = time + TIME_TOLERANCE;
    let next = rows.partition_point(|row| row.time <= time);
    let from = rows.get(next.checked_sub(1)?).filter(|row| row.on)?;
    let Some(to) = rows.get(next) else {
        return (time - from.time < 10.0 * TIME_TOLERANCE).then_some((from.x, from.y));
    };
    let fraction = (time - from.time) / (to.time - from.time);
    Some((from.x + fraction * (to.x - from.x), from.y + fraction * (to.y - from.y)))
}

fn mismatch_error(problem: std::fmt::Arguments) -> Error {
    let remedy = "x and y must be plate millimetres with a `calibration` and pixels without one, and `clock_offset` \
                  must be the log's time at frame 0";
    Error::ambiguous_input(format!("{problem}: {remedy}"), "scan_log")
}

/// Counts how often the video is bright where the log has a laser.
#[derive(Debug, Default)]
pub(crate) struct LogVerifier {
    comparison_count: u32,
    match_count: u32,
}

impl LogVerifier {
    pub fn compare(&mut self, context: &FrameContext, scene: &Scene, config: &Config) -> Result<()> {
        let time = context.now.log_time;
        let Some(log) = context.scan_log.filter(|log| (log.span.0..=log.span.1).contains(&time)) else {
            return Ok(());
        };
        let to_index = |(x, y): (f64, f64)| {
            let (column, row) = ((x - context.origin.0).round(), (y - context.origin.1).round());
            let is_inside =
                (0.0..config.dim.1 as f64).contains(&column) && (0.0..config.dim.0 as f64).contains(&row);
            is_inside.then_some((row as usize, column as usize))
        };
        let is_bright_near = |(x, y): (f64, f64)| {
            let offsets = [(0.0, 0.0), (1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0)];
            let indices = offsets.map(|(dx, dy)| to_index((x + SEARCH_RADIUS * dx, y + SEARCH_RADIUS * dy)));
            indices.into_iter().flatten().any(|index| scene.foreground.contains(0, index))
        };
        let mut laser_count = 0;
        for rows in log.lasers.iter().filter(|rows| position(rows, time).and_then(to_index).is_some()) {
            // The exposure may lie anywhere in the frame's period.
            let mut positions = [0.0, -0.5, 0.5]
                .into_iter()
                .filter_map(|periods| position(rows, time + periods / config.fps));
            self.match_count += u32::from(positions.any(is_bright_near));
            laser_count += 1;
        }
        // A laser that the log does not have is a mismatch too.
        self.comparison_count += laser_count.max(scene.is_scanning_at(context.now.time).into());
        if self.comparison_count >= COMPARISON_COUNT { self.verify() } else { Ok(()) }
    }

    /// Fails if most comparisons since the last call were mismatches.
    pub fn verify(&mut self) -> Result<()> {
        let Self { comparison_count, match_count } = std::mem::take(self);
        if comparison_count < MIN_COMPARISON_COUNT || 2 * match_count >= comparison_count {
            return Ok(());
        }
        Err(mismatch_error(format_args!(
            "the scan log does not follow the lasers in the video, which agree with it in {match_count} of {comparison_count} comparisons"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_are_interpolated_while_a_laser_is_on() {
        let row = |time, x, on, laser| ScanRow::new(time, x, 5.0, on).laser(laser);
        let rows = [
            row(12.0, 20.0, false, 0),
            row(10.0, 0.0, true, 0),
            row(11.0, 50.0, true, 1),
            row(14.0, 80.0, false, 1),
        ];
        let log = ScanLog::new(rows, 10.0).unwrap();
        let columns = |time| log.positions(time).map(|(x, _)| x.round()).collect::<Vec<_>>();
        assert_eq!([-1.0, 0.5, 1.5, 3.0].map(columns), [vec![], vec![5.0], vec![15.0, 55.0], vec![70.0]]);
    }

    #[test]
    fn layer_starts_when_a_laser_is_first_on_in_it() {
        let row = |time, on, layer| ScanRow::new(time, 0.0, 0.0, on).layer(layer);
        let log =
            ScanLog::new([row(1.0, true, 7), row(2.0, false, 8), row(5.0, true, 8), row(6.0, false, 8)], 0.0)
                .unwrap();
        assert_eq!(
            [0.0, 1.0, 3.0, 5.5, 9.0].map(|time| log.layer_at(time)),
            [None, Some(7), Some(7), Some(8), None]
        );
    }
}
