//! Anomalies joined across layers.

use super::position::LayerPosition;
use meltwatch_core::Calibration;
use meltwatch_regions::{Region, Run};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// An indication that lasts this many layers is persistent.
const PERSISTENT_LAYERS: usize = 10;
/// The pixels over which the search averages, which therefore count as one observation.
const PIXELS_PER_OBSERVATION: f64 = 40.0;

/// One anomaly through all its layers. Sizes in millimetres are `None` where the pixel size or the heights are unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Indication {
    /// Identifies it in the build. Later layers do not change it, unless they join it to an older indication.
    pub id: u64,
    /// The part that its largest section lies on.
    pub part: Option<u32>,
    /// That part's name in the build files.
    pub part_name: Option<String>,
    /// The names, or else the numbers, of the other parts that it crosses, as a recoater streak does.
    pub other_parts: Vec<String>,
    /// Its [class](super::Inspector::classes).
    pub class: u8,
    /// The name of that class.
    pub class_name: String,
    /// Whether it is a hole that may be designed. It is then a gap in the coverage, and not a finding.
    pub channel: bool,
    /// Whether it stays at one location for 10 layers or more.
    pub persistent: bool,
    /// The number of its first layer.
    pub first_layer: u64,
    /// The number of its last layer.
    pub last_layer: u64,
    /// The layer of its largest section.
    pub largest_layer: u64,
    /// The column and row of one of its pixels in that layer.
    pub largest_pixel: (u32, u32),
    /// The column of its centroid.
    pub x: f64,
    /// The row of its centroid.
    pub y: f64,
    /// The first column and the first row that it covers.
    pub origin: (usize, usize),
    /// The number of columns and of rows that it spans.
    pub span: (usize, usize),
    /// Its pixels in all layers.
    pub pixels: usize,
    /// The pixels of its largest section.
    pub largest_pixels: usize,
    /// Its mean signal against the expected signal: 0.3 is 30% brighter.
    pub contrast: Option<f64>,
    /// Its significance in standard deviations, combined over its area and layers: the measure to rank by.
    pub severity: f64,
    /// Its centroid along the image's x axis.
    pub x_mm: Option<f64>,
    /// Its centroid along the image's y axis.
    pub y_mm: Option<f64>,
    /// The mean height of the tops of its layers.
    pub z_mm: Option<f64>,
    /// The x of its centroid in the plate frame.
    pub plate_x_mm: Option<f64>,
    /// The y of its centroid in the plate frame.
    pub plate_y_mm: Option<f64>,
    /// The mean height of the middles of its layers.
    pub plate_z_mm: Option<f64>,
    /// Its extent along the image's x and y axes.
    pub span_mm: Option<(f64, f64)>,
    /// Its extent along z.
    pub height_mm: Option<f64>,
    /// The area of its largest section.
    pub area_mm2: Option<f64>,
    /// Its volume.
    pub volume_mm3: Option<f64>,
}

/// Anomalous pixels of one class in one layer.
#[derive(Clone, Debug)]
pub(super) struct Fragment {
    pub class: u8,
    /// Not empty.
    pub runs: Vec<Run>,
    pub part: Option<u32>,
    pub contrast: Option<f32>,
    /// Its deviation in standard deviations.
    pub score: f32,
    pub is_persistent: bool,
}

/// What converts an indication to millimetres and names.
pub(super) struct ReportingContext<'a> {
    pub calibration: Option<Calibration>,
    /// Stands in for the thickness of the first layer, which no step in height gives.
    pub first_thickness: Option<f64>,
    pub resolve_part: &'a dyn Fn(u32) -> u32,
    pub part_name: &'a dyn Fn(u32) -> Option<String>,
    pub class_name: &'a dyn Fn(u8) -> String,
}

/// The sums of which an indication is made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct IndicationAccumulator {
    pub id: u64,
    pub is_channel: bool,
    /// Every part that it touches.
    pub parts: BTreeSet<u32>,
    class: u8,
    is_persistent: bool,
    first: LayerPosition,
    last: LayerPosition,
    /// The area, layer, part and one pixel of the largest fragment.
    largest: (usize, u64, Option<u32>, (u32, u32)),
    /// The first column and row, and those after the last.
    bounds: [usize; 4],
    pixels: usize,
    /// The sums of x, y and height over its pixels. The last is NaN if a height is unknown.
    moments: [f64; 3],
    /// The sum of contrast over the pixels that have one, and their number.
    contrast: (f64, usize),
    /// The sum of thickness over the pixels that have one, and the number of the others.
    volume: (f64, usize),
    squared_severity: f64,
}

impl IndicationAccumulator {
    pub fn new(id: u64, fragment: &Fragment, position: LayerPosition) -> Self {
        let region = Region::new(&fragment.runs);
        let (pixels, (x, y), bounds) = (region.area(), region.centroid(), region.bounding_box());
        let (weight, middle) = (pixels as f64, fragment.runs[fragment.runs.len() / 2]);
        Self {
            id,
            is_channel: false,
            parts: fragment.part.into_iter().collect(),
            class: fragment.class,
            is_persistent: fragment.is_persistent,
            first: position,
            last: position,
            largest: (
                pixels,
                position.number,
                fragment.part,
                (middle.start.midpoint(middle.end - 1), middle.row),
            ),
            bounds: [bounds.columns.start, bounds.rows.start, bounds.columns.end, bounds.rows.end],
            pixels,
            moments: [x, y, position.height.unwrap_or(f64::NAN)].map(|value| value * weight),
            contrast: fragment.contrast.map_or((0.0, 0), |contrast| (f64::from(contrast) * weight, pixels)),
            volume: position.thickness.map_or((0.0, pixels), |thickness| (thickness * weight, 0)),
            squared_severity: f64::from(fragment.score).powi(2) * weight / PIXELS_PER_OBSERVATION,
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.id = self.id.min(other.id);
        self.parts.extend(other.parts);
        self.is_persistent |= other.is_persistent;
        self.first = std::cmp::min_by_key(self.first, other.first, |position| position.number);
        self.last = std::cmp::max_by_key(self.last, other.last, |position| position.number);
        self.largest = std::cmp::max_by_key(other.largest, self.largest, |largest| largest.0);
        let pick = |index: usize| if index < 2 { usize::min } else { usize::max };
        self.bounds = std::array::from_fn(|index| pick(index)(self.bounds[index], other.bounds[index]));
        self.pixels += other.pixels;
        self.moments = std::array::from_fn(|axis| self.moments[axis] + other.moments[axis]);
        self.contrast = (self.contrast.0 + other.contrast.0, self.contrast.1 + other.contrast.1);
        self.volume = (self.volume.0 + other.volume.0, self.volume.1 + other.volume.1);
        self.squared_severity += other.squared_severity;
    }

    /// The number of layers from its first to its last.
    pub fn layer_count(&self) -> usize {
        (self.last.number - self.first.number) as usize + 1
    }

    pub fn to_indication(&self, context: &ReportingContext) -> Indication {
        let [x, y, z] = self.moments.map(|sum| sum / self.pixels as f64);
        let [left, top, right, bottom] = self.bounds;
        let (span, z_mm) = ((right - left, bottom - top), Some(z).filter(|z| z.is_finite()));
        let pixel_size = context.calibration.map(|calibration| calibration.pixel_size_at([x, y]));
        let plate = context.calibration.map(|calibration| calibration.pixel_to_plate([x, y]));
        let thickness_sum = match self.volume {
            (sum, 0) => Some(sum),
            (sum, count) => context.first_thickness.map(|thickness| sum + thickness * count as f64),
        };
        let rise = self.last.height.zip(self.first.height).map(|(last, first)| last - first);
        let part = self.largest.2.map(context.resolve_part);
        let others: BTreeSet<_> = self.parts.iter().map(|&number| (context.resolve_part)(number)).collect();
        let to_name = |number: u32| (context.part_name)(number).unwrap_or_else(|| number.to_string());
        Indication {
            id: self.id,
            part,
            part_name: part.and_then(context.part_name),
            other_parts: others.into_iter().filter(|&number| Some(number) != part).map(to_name).collect(),
            class: self.class,
            class_name: (context.class_name)(self.class),
            channel: self.is_channel,
            persistent: self.is_persistent || self.layer_count() >= PERSISTENT_LAYERS,
            first_layer: self.first.number,
            last_layer: self.last.number,
            largest_layer: self.largest.1,
            largest_pixel: self.largest.3,
            x,
            y,
            origin: (left, top),
            span,
            pixels: self.pixels,
            largest_pixels: self.largest.0,
            contrast: (self.contrast.1 > 0).then(|| self.contrast.0 / self.contrast.1 as f64),
            severity: self.squared_severity.sqrt(),
            x_mm: pixel_size.map(|size| size * x),
            y_mm: pixel_size.map(|size| size * y),
            z_mm,
            plate_x_mm: plate.map(|[x, _]| x),
            plate_y_mm: plate.map(|[_, y]| y),
            plate_z_mm: z_mm.map(|z| z - thickness_sum.unwrap_or(0.0) / self.pixels as f64 / 2.0),
            span_mm: pixel_size.map(|size| (size * span.0 as f64, size * span.1 as f64)),
            height_mm: rise
                .zip(self.first.thickness.or(context.first_thickness))
                .map(|(rise, lowest)| rise + lowest),
            area_mm2: pixel_size.map(|size| size * size * self.largest.0 as f64),
            volume_mm3: pixel_size.zip(thickness_sum).map(|(size, sum)| size * size * sum),
        }
    }
}
