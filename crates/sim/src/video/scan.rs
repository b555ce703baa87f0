//! The beam paths: for each layer and part, the contour and then a meander.

use super::{Stream, VideoParams, random};
use rand::Rng;
use std::collections::BTreeMap;
use std::f64::consts::TAU;

/// The duration of a jump between a contour and a meander, or between two parts, in seconds.
const JUMP_SECONDS: f64 = 0.003;
/// The rotation of the hatch from one layer to the next on a plate of several parts, in degrees.
const LAYER_ROTATION: f64 = 67.0;

/// The cross-section that the laser fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanOutline {
    /// Tracks of equal length.
    Rectangle,
    /// Tracks that shorten towards the corners, where the laser moves slowly across the image.
    Triangle,
    /// A cylinder, seen from above and stretched to the frame.
    Disc,
}

/// One row of a scanner's log. The beam moves in a straight line to its next point.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScanPoint {
    /// Seconds since frame 0.
    pub time: f64,
    /// The column.
    pub x: f64,
    /// The row.
    pub y: f64,
    /// Whether the laser is on until its next point.
    pub on: bool,
    /// The laser's index.
    pub laser: u32,
    /// The layer's index, from 0.
    pub layer: u32,
}

impl ScanPoint {
    /// A point of a [toolpath](VideoParams::toolpaths), in the layer with this index. The video sets its laser.
    pub fn new(time: f64, x: f64, y: f64, on: bool, layer: u32) -> Self {
        Self { time, x, y, on, laser: 0, layer }
    }
}

pub(super) type Point = (f64, f64);

/// The paths of all lasers over the whole video.
#[derive(Clone, Debug)]
pub(super) struct Scan {
    /// Sorted by laser, then by time.
    pub points: Vec<ScanPoint>,
    /// The index in `points` at which each laser starts, and the length of `points`.
    laser_starts: Vec<usize>,
    /// The start and end of each layer's exposure, in seconds.
    pub exposures: Vec<(f64, f64)>,
}

impl Scan {
    pub fn plan(params: &VideoParams) -> Self {
        let parts = part_outlines(params);
        let mut paths = vec![Vec::new(); params.lasers];
        let (mut layer, mut start) = (0, 0.0);
        while start <= params.frames as f64 / params.fps {
            let angle = params.angle + if parts.len() > 1 { LAYER_ROTATION * f64::from(layer) } else { 0.0 };
            let mut end = start;
            for (laser, path) in paths.iter_mut().enumerate() {
                let mut beam = Beam { params, path, time: start, layer };
                for corners in parts.iter().skip(laser).step_by(params.lasers) {
                    beam.trace(corners.iter().chain(&corners[..1]).copied(), 0.0);
                    beam.trace(track_ends(corners, angle, params), params.dwell / 2.0);
                }
                end = path.last().map_or(end, |point| point.time.max(end));
            }
            layer += 1;
            start = end + params.pause;
        }
        Self::from_paths(&paths)
    }

    pub fn from_paths(paths: &[Vec<ScanPoint>]) -> Self {
        let (mut points, mut laser_starts, mut exposures) = (Vec::new(), vec![0], BTreeMap::new());
        for (laser, path) in (0..).zip(paths) {
            for point in path {
                points.push(ScanPoint { laser, ..*point });
                let (start, end) = exposures.entry(point.layer).or_insert((point.time, point.time));
                (*start, *end) = (point.time.min(*start), point.time.max(*end));
            }
            laser_starts.push(points.len());
        }
        Self { points, laser_starts, exposures: exposures.into_values().collect() }
    }

    /// The position of a laser at `time`, if it is on.
    pub fn position(&self, laser: usize, time: f64) -> Option<Point> {
        let points = &self.points[self.laser_starts[laser]..self.laser_starts[laser + 1]];
        let next = points.partition_point(|point| point.time <= time);
        let (from, to) = (points.get(next.checked_sub(1)?)?, points.get(next)?);
        let fraction = (time - from.time) / (to.time - from.time);
        from.on.then_some((from.x + fraction * (to.x - from.x), from.y + fraction * (to.y - from.y)))
    }
}

/// Appends the points of one laser in one layer.
struct Beam<'a> {
    params: &'a VideoParams,
    path: &'a mut Vec<ScanPoint>,
    time: f64,
    layer: u32,
}

impl Beam<'_> {
    /// Scans a polyline, stopping for `dwell` seconds at each vertex, and then jumps.
    fn trace(&mut self, vertices: impl IntoIterator<Item = Point>, dwell: f64) {
        let mut vertices = vertices.into_iter().peekable();
        while let Some((x, y)) = vertices.next() {
            if dwell > 0.0 {
                self.log((x, y), true);
                self.time += dwell;
            }
            let next = vertices.peek();
            self.log((x, y), next.is_some());
            self.time += next
                .map_or(JUMP_SECONDS, |next| (next.0 - x).hypot(next.1 - y).max(1e-3) / self.params.speed);
        }
    }

    fn log(&mut self, point: Point, on: bool) {
        let (x, y) = self.params.project(point);
        self.path.push(ScanPoint::new(self.time, x, y, on, self.layer));
    }
}

/// The corners of each part, in the pixels of a camera without tilt.
fn part_outlines(params: &VideoParams) -> Vec<Vec<Point>> {
    let (rows, columns) = (params.dim.0 as f64, params.dim.1 as f64);
    let count = params.parts.max(params.lasers);
    if count == 1 {
        let scale = |(x, y): Point| ((0.08 + 0.84 * x) * columns, (0.14 + 0.72 * y) * rows);
        return vec![unit_outline(params.outline).into_iter().map(scale).collect()];
    }
    let grid_columns = (count as f64 * columns / rows).sqrt().ceil().min(count as f64) as usize;
    let cell = (columns / grid_columns as f64, rows / count.div_ceil(grid_columns) as f64);
    let part = |index: usize| {
        let mut rng = random(params.seed, Stream::Parts, index as u64);
        let outline = [ScanOutline::Rectangle, ScanOutline::Triangle, ScanOutline::Disc][rng.gen_range(0..3)];
        // The widths range from thin walls to blocks.
        let length = cell.0.min(cell.1) * rng.gen_range(0.3..0.85);
        let width =
            length * if rng.gen_bool(0.5) { rng.gen_range(0.02..0.3) } else { rng.gen_range(0.3..1.0) };
        let (sin, cos) = rng.gen_range(0.0..TAU).sin_cos();
        let (column, row) = ((index % grid_columns) as f64 + 0.5, (index / grid_columns) as f64 + 0.5);
        let transform = |(x, y): Point| {
            let (x, y) = ((x - 0.5) * length, (y - 0.5) * width);
            (column * cell.0 + x * cos - y * sin, row * cell.1 + x * sin + y * cos)
        };
        unit_outline(outline).into_iter().map(transform).collect()
    };
    (0..count).map(part).collect()
}

fn unit_outline(outline: ScanOutline) -> Vec<Point> {
    match outline {
        ScanOutline::Rectangle => vec![(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)],
        ScanOutline::Triangle => vec![(0.0, 0.0), (1.0, 0.0), (0.85, 1.0)],
        ScanOutline::Disc => (0..24)
            .map(|step| (f64::from(step) * TAU / 24.0).sin_cos())
            .map(|(sin, cos)| (0.5 + 0.5 * cos, 0.5 + 0.5 * sin))
            .collect(),
    }
}

/// The points at which each track enters and leaves the convex outline, stripe by stripe in scan order.
fn track_ends(corners: &[Point], angle: f64, params: &VideoParams) -> Vec<Point> {
    let (sin, cos) = angle.to_radians().sin_cos();
    let rotated: Vec<Point> = corners.iter().map(|&(x, y)| (x * cos + y * sin, y * cos - x * sin)).collect();
    let minimum =
        |coordinate: fn(&Point) -> f64| rotated.iter().map(coordinate).fold(f64::INFINITY, f64::min);
    let (mut across, mut tracks) = (minimum(|point| point.1) + params.hatch / 2.0, Vec::new());
    loop {
        let edges = rotated.iter().zip(rotated.iter().cycle().skip(1));
        let mut crossings = edges
            .filter(|(a, b)| (a.1 <= across) != (b.1 <= across))
            .map(|(a, b)| a.0 + (across - a.1) / (b.1 - a.1) * (b.0 - a.0));
        let Some((first, second)) = crossings.next().zip(crossings.next()) else { break };
        tracks.push((first.min(second), first.max(second), across));
        across += params.hatch;
    }
    let (mut stripe_start, mut ends) = (minimum(|point| point.0), Vec::new());
    while tracks.iter().any(|track| track.1 > stripe_start) {
        for &(from, to, across) in &tracks {
            let (from, to) = (from.max(stripe_start), to.min(stripe_start + params.stripe_width));
            if from < to {
                let pair = if ends.len() % 4 == 2 { [to, from] } else { [from, to] };
                ends.extend(pair.map(|along| (along * cos - across * sin, along * sin + across * cos)));
            }
        }
        stripe_start += params.stripe_width;
    }
    ends
}
