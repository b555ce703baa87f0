//! The pictures of the hot-spot report, to use elsewhere.

use crate::plate::PlateInputs;
use meltwatch_core::{Frames, Result};
use meltwatch_geometry::Rasteriser;
use meltwatch_hotspots::{Clip, CurveSet, Event, Findings, Model};
use meltwatch_report::{Chart, Colour, Picture, Timeline, Window};
use ndarray::{Array2, s};

/// The most curves in a chart.
const MAX_CURVES: usize = 150;

/// When each hot-spot lasted, when it was alarmed, and what was not assessed.
pub fn draw_timeline(video: &dyn Frames, findings: &Findings) -> Timeline {
    let span = |first: u64, last: u64| (first as f64, last as f64 + 1.0);
    let (start, end) = span(video.id(0), video.id(video.info().len.saturating_sub(1)));
    let events = &findings.events;
    let unassessed = |is_gap: bool| {
        let ranges = findings.not_assessed.iter().filter(move |range| range.reason.is_gap() == is_gap);
        ranges.map(move |range| span(range.first_frame, range.last_frame))
    };
    Timeline::new("Timeline", "frame", start, end)
        .lane(
            "hot-spots",
            events.iter().map(|event| span(event.first_frame, event.last_frame)),
            Colour::ORANGE,
        )
        .lane("alarms", events.iter().map(|event| span(event.alarm_frame, event.alarm_frame)), Colour::RED)
        .lane("idle", unassessed(false), Colour::BLUE.paler())
        .lane("not assessed", unassessed(true), Colour::NOT_ASSESSED)
}

/// A ring for each event on the map of exposure, with the nominal outlines of the first layer if they are known.
pub fn draw_map(findings: &Findings, plate: &PlateInputs) -> Result<Option<Picture>> {
    let Some(footage) = &findings.footage else { return Ok(None) };
    // The square root keeps large parts visible beside thin walls, where a laser stays for longer.
    let brightness = footage.exposure.mapv(f32::sqrt);
    let mut picture = Picture::grey(brightness.view(), Window::from_pixels(brightness.view())).fit(960);
    if let PlateInputs { geometry: Some(geometry), calibration: Some(calibration), .. } = plate
        && let Some([bottom, top]) = findings.z_range_mm
    {
        let z = bottom + findings.layer_thickness_mm.unwrap_or(top - bottom) / 2.0;
        let labels =
            Rasteriser::new(geometry, calibration, brightness.dim()).zones(false).rasterise(z)?.to_labels();
        picture = picture.outline(labels.view(), Colour::CYAN).key("nominal outline", Colour::CYAN);
    }
    let add_ring =
        |picture: Picture, event: &Event| picture.ring(event.x, event.y, ring_radius(event), Colour::RED);
    Ok(Some(findings.events.iter().fold(picture.key("hot-spot", Colour::RED), add_ring)))
}

/// The frames of a clip side by side, at most `max_width` pixels wide, with its event ringed.
pub fn draw_strip(clip: &Clip, findings: &Findings, max_width: usize) -> Picture {
    let (height, width) = clip.frames.first().map_or((0, 0), |(_, frame)| frame.dim());
    let mut strip = Array2::from_elem((height, width * clip.frames.len()), f32::MIN);
    for (index, (_, frame)) in clip.frames.iter().enumerate() {
        // The last column stays black, as a separator.
        strip.slice_mut(s![.., index * width..(index + 1) * width - 1]).assign(&frame.slice(s![.., ..-1]));
    }
    let window =
        findings.intensity_range.map(|range| Window::new(range.value_at_contrast(-0.25), range.white));
    let window = window.or_else(|| clip.frames.first().map(|(_, frame)| Window::from_pixels(frame.view())));
    let mut picture = Picture::grey(strip.view(), window.unwrap_or(Window::new(0.0, 1.0))).fit(max_width);
    if let Ok(index) = findings.events.binary_search_by_key(&clip.event_id, |event| event.id) {
        let event = &findings.events[index];
        let (x, y) = (event.x - clip.origin.1 as f64, event.y - clip.origin.0 as f64);
        for index in 0..clip.frames.len() {
            picture = picture.ring(x + (index * width) as f64, y, ring_radius(event), Colour::RED);
        }
    }
    picture
}

/// Each event's brightness since its first frame.
pub fn draw_event_curves(events: &[Event], fps: f64) -> Chart {
    let chart = Chart::new("Cooling of each hot-spot")
        .x("ms since its first frame")
        .y("fraction of white, above the background");
    events.iter().take(MAX_CURVES).enumerate().fold(chart, |chart, (index, event)| {
        let name = if events.len() <= 7 { format!("event {}", index + 1) } else { String::new() };
        chart.line(
            &name,
            to_points(event.curve.values(), 1000.0 * event.curve.step() as f64 / fps),
            Colour::series(index),
        )
    })
}

/// Curves in the colour of their class under `model`, and the centroids of its k-means or else the
/// mean of each class.
pub fn draw_classified_curves(curves: &CurveSet, model: &Model) -> Result<Chart> {
    let (predictions, rows) = (model.classify(curves)?, curves.curves());
    let classes = [("normal", Colour::BLUE), ("hot", Colour::RED)];
    let members = [false, true]
        .map(|is_hot| (0..curves.len()).filter(|&row| predictions[row] == is_hot).collect::<Vec<_>>());
    let mut chart = Chart::new("Curves of bright regions, and their centroids")
        .x("sample")
        .y("fraction of white, above the background");
    for (members, (_, colour)) in members.iter().zip(classes) {
        for &row in members.iter().step_by((3 * members.len()).div_ceil(MAX_CURVES).max(1)) {
            chart = chart.line("", to_points(rows.row(row), 1.0), colour.paler());
        }
    }
    for (class, (name, colour)) in classes.into_iter().enumerate() {
        let centroid = match model.clusters() {
            Some(clusters) => Some(clusters.centroids().row(class).to_owned()),
            None => rows.select(ndarray::Axis(0), &members[class]).mean_axis(ndarray::Axis(0)),
        };
        chart = chart.line(name, to_points(centroid.iter().flatten(), 1.0), colour);
    }
    Ok(chart)
}

fn to_points<'a>(values: impl IntoIterator<Item = &'a f32>, step: f64) -> impl Iterator<Item = (f64, f64)> {
    values.into_iter().enumerate().map(move |(index, &value)| (index as f64 * step, value.into()))
}

/// The radius of a ring that does not cover the event.
fn ring_radius(event: &Event) -> f64 {
    (event.area / std::f64::consts::PI).sqrt() + 3.0
}
