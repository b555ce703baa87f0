//! Rasterises sections into an image's grid.

mod fill;
mod layer;
mod zones;

pub use layer::{LayerRaster, Span, Zone};

use crate::outline::{contour_edges, distance};
use crate::{Geometry, Outline};
use fill::EdgeAccumulator;
use layer::append_span;
use meltwatch_core::{Calibration, Error, Result, Run, check};

/// Lens distortion bends edges, so they are divided into segments of at most this many pixels.
const MAX_SEGMENT_PIXELS: f64 = 8.0;
const MAX_SEGMENTS_PER_EDGE: f64 = 4096.0;
const MAX_CONTOUR_PIXELS: f64 = 64.0;
/// The largest number of rows or columns.
const MAX_SIDE: usize = 1 << 24;

/// Rasterises the layers of a [`Geometry`] into the grid of a calibrated image.
#[derive(Clone, Debug)]
#[must_use]
pub struct Rasteriser {
    geometry: Geometry,
    calibration: Calibration,
    shape: (usize, usize),
    contour_width: f64,
    skin_depth: f64,
    track_width: f64,
    has_zones: bool,
    only_part: Option<usize>,
}

impl Rasteriser {
    /// For images of `shape` (rows, columns), whose pixel centres `calibration` maps to the plate.
    pub fn new(geometry: &Geometry, calibration: &Calibration, shape: (usize, usize)) -> Self {
        Self {
            geometry: geometry.clone(),
            calibration: *calibration,
            shape,
            contour_width: 0.25,
            skin_depth: 0.18,
            track_width: 0.15,
            has_zones: true,
            only_part: None,
        }
    }

    /// The width of [`Zone::Contour`] in millimetres, rounded to at least 1 pixel. Default: 0.25.
    pub fn contour_width(self, contour_width: f64) -> Self {
        Self { contour_width, ..self }
    }

    /// The depth of [`Zone::Downskin`] and [`Zone::Upskin`] in millimetres. Default: 0.18.
    pub fn skin_depth(self, skin_depth: f64) -> Self {
        Self { skin_depth, ..self }
    }

    /// The width in millimetres with which open lines and hatches are drawn. Default: 0.15.
    pub fn track_width(self, track_width: f64) -> Self {
        Self { track_width, ..self }
    }

    /// Whether to divide parts into zones, which takes three sections a layer. Otherwise all of a part is
    /// [`Zone::Bulk`]. Default: `true`.
    pub fn zones(self, has_zones: bool) -> Self {
        Self { has_zones, ..self }
    }

    /// Draws the part at `index`, and no other part or support.
    pub fn only_part(self, index: usize) -> Self {
        Self { only_part: Some(index), ..self }
    }

    /// The layer whose middle is at height `z`.
    pub fn rasterise(&self, z: f64) -> Result<LayerRaster> {
        self.validate(z)?;
        let mut spans = self.fill_bodies(z, true)?;
        if self.has_zones {
            // The plate is solid, so the first layers are no downskin.
            let skins = [(z - self.skin_depth, Zone::Downskin), (z + self.skin_depth, Zone::Upskin)];
            for (height, zone) in
                skins.into_iter().filter(|&(height, _)| height > crate::slices::HEIGHT_TOLERANCE_MM)
            {
                let solid = zones::collect_solid_runs(&self.fill_bodies(height, false)?);
                spans = zones::assign_outside(&spans, &solid, zone);
            }
            let centre = [self.shape.1 as f64 / 2.0, self.shape.0 as f64 / 2.0];
            let radius = (self.contour_width / self.calibration.pixel_size_at(centre)).round();
            spans = zones::assign_contour(&spans, radius.clamp(1.0, MAX_CONTOUR_PIXELS) as u32, self.shape);
        }
        Ok(self.wrap_spans(spans))
    }

    /// Rasterises outlines that have already been sliced, without zones.
    pub(crate) fn rasterise_outlines(&self, outlines: &[(usize, Outline)]) -> Result<LayerRaster> {
        Ok(self.wrap_spans(self.fill_outlines(outlines)?))
    }

    fn wrap_spans(&self, spans: Vec<Span>) -> LayerRaster {
        LayerRaster { shape: self.shape, part_count: self.geometry.parts().len(), spans }
    }

    fn validate(&self, z: f64) -> Result<()> {
        check::ensure(z.is_finite(), "z", z, "finite")?;
        check::ensure_positive("contour_width", self.contour_width)?;
        check::ensure_positive("skin_depth", self.skin_depth)?;
        check::ensure_positive("track_width", self.track_width)?;
        check::ensure_in_range("shape", self.shape.0.max(self.shape.1), 0..=MAX_SIDE)?;
        let part_count = self.geometry.parts().len();
        self.only_part.map_or(Ok(()), |index| {
            check::ensure(index < part_count, "only_part", index, format_args!("below {part_count}"))
        })
    }

    fn fill_bodies(&self, z: f64, with_supports: bool) -> Result<Vec<Span>> {
        let part_count = self.geometry.parts().len();
        let is_selected =
            |index| self.only_part.map_or(with_supports || index < part_count, |part| part == index);
        self.fill_outlines(&self.geometry.slice_bodies(z, is_selected)?)
    }

    fn fill_outlines(&self, outlines: &[(usize, Outline)]) -> Result<Vec<Span>> {
        let (mut edges, mut spans) = (EdgeAccumulator::new(self.shape), Vec::new());
        for (index, outline) in outlines {
            for contour in &outline.contours {
                self.add_polygon(contour, &mut edges)?;
            }
            for segment in outline.line_segments() {
                self.add_polygon(&widen_segment(segment, self.track_width), &mut edges)?;
            }
            let zone = if *index < self.geometry.parts().len() { Zone::Bulk } else { Zone::Support };
            let body = *index as u32;
            edges.drain_runs(|run, coverage| append_span(&mut spans, Span { run, zone, coverage, body }));
        }
        Ok(if outlines.len() > 1 { merge_bodies(spans) } else { spans })
    }

    fn add_polygon(&self, polygon: &[[f64; 2]], edges: &mut EdgeAccumulator) -> Result<()> {
        let project = |point: [f64; 2]| {
            let pixel = self.calibration.plate_to_pixel(point).map(|value| value + 0.5);
            if pixel.iter().all(|value| value.is_finite()) {
                return Ok(pixel);
            }
            Err(Error::input(format!("`calibration` maps the plate point {point:?} to no pixel")))
        };
        let Some(&first) = polygon.first() else { return Ok(()) };
        let (mut previous, is_distorted) = (project(first)?, self.calibration.distortion().is_some());
        for [from, to] in contour_edges(polygon) {
            let end = project(to)?;
            if is_distorted {
                let count = (distance(previous, end) / MAX_SEGMENT_PIXELS).ceil().min(MAX_SEGMENTS_PER_EDGE);
                for fraction in (1..count as u32).map(|step| f64::from(step) / count) {
                    let next = project([0, 1].map(|axis| from[axis] + fraction * (to[axis] - from[axis])))?;
                    edges.add_edge(std::mem::replace(&mut previous, next), next);
                }
            }
            edges.add_edge(std::mem::replace(&mut previous, end), end);
        }
        Ok(())
    }
}

/// The counter-clockwise rectangle of `width` around a segment.
fn widen_segment([a, b]: [[f64; 2]; 2], width: f64) -> [[f64; 2]; 4] {
    let scale = width / 2.0 / distance(a, b).max(1e-12);
    let (x, y) = ((a[1] - b[1]) * scale, (b[0] - a[0]) * scale);
    [[a[0] - x, a[1] - y], [b[0] - x, b[1] - y], [b[0] + x, b[1] + y], [a[0] + x, a[1] + y]]
}

/// Sorts the spans of several bodies into raster order, and gives each shared pixel to one of them.
fn merge_bodies(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| u64::from(span.run.row) << 32 | u64::from(span.run.start));
    let (mut merged, mut pixels) = (Vec::with_capacity(spans.len()), Vec::new());
    let mut remaining = &spans[..];
    while let [first, following @ ..] = remaining {
        let Run { row, start, mut end } = first.run;
        let overlapping = following.iter().take_while(|span| {
            let overlaps = span.run.row == row && span.run.start < end;
            end = if overlaps { end.max(span.run.end) } else { end };
            overlaps
        });
        let group;
        (group, remaining) = remaining.split_at(1 + overlapping.count());
        if group.len() == 1 {
            merged.push(*first);
            continue;
        }
        pixels.clear();
        pixels.resize((end - start) as usize, None);
        for &span in group {
            for pixel in &mut pixels[(span.run.start - start) as usize..][..span.run.columns().len()] {
                *pixel = Some(pixel.map_or(span, |other| resolve_overlap(other, span)));
            }
        }
        for (column, span) in (start..).zip(pixels.iter().flatten()) {
            append_span(&mut merged, Span { run: Run { row, start: column, end: column + 1 }, ..*span });
        }
    }
    merged
}

/// A solid part keeps its pixel; otherwise the larger coverage does. Coverages of one role add up, so that
/// bodies that touch leave no seam.
fn resolve_overlap(a: Span, b: Span) -> Span {
    let rank =
        |span: Span| (span.part().is_some() && span.is_solid(), span.coverage, std::cmp::Reverse(span.body));
    let winner = if rank(a) >= rank(b) { a } else { b };
    if a.zone == b.zone { Span { coverage: a.coverage.saturating_add(b.coverage), ..winner } } else { winner }
}
