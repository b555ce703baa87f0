//! Faults of the camera: clipped or invalid pixels, and frozen, dark or defocused layers.

use super::input::LayerFailure;
use super::measurement::{Island, LayerMeasurement};
use crate::parts::{SMALL_AREA, every_pixel, measure_focus, quantile, sample, select_above};
use meltwatch_core::{Pixel, PixelView, UnassessedReason};
use meltwatch_regions::runs::{area, difference, open, translate, union};
use meltwatch_regions::{Connectivity, Labeller, Run, Threshold};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// Clipped pixels can hide a flaw where they fill a square of this side.
const MIN_SATURATED_SIDE: usize = 4;
/// A layer is frozen if it equals one of this many before it.
const FROZEN_HISTORY_LENGTH: usize = 8;
/// A layer is dark if its signal is below this fraction of the last assessed layer's; the second applies if its
/// parts no longer stand out from a bed.
const DARK_RATIOS: [f32; 2] = [0.1, 0.5];
/// A layer is defocused if its edges have less than this fraction of the sharpness of the first few layers.
const DEFOCUS_RATIO: f32 = 0.7;
const FOCUS_REFERENCE_LAYERS: usize = 5;

/// The pixels that are NaN or infinite.
pub(super) fn find_not_finite(layer: PixelView) -> Vec<Run> {
    match layer {
        PixelView::F32(pixels) if !pixels.fold(true, |is_finite, value| is_finite & value.is_finite()) => {
            let mut labeller = Labeller::new(Connectivity::Eight);
            difference(
                &every_pixel(layer.dim()),
                labeller.label(pixels, &Threshold::between(f32::MIN, f32::MAX)).runs(),
            )
        }
        _ => Vec::new(),
    }
}

/// Whether neighbouring pixels differ, in the parts or in the layer as a whole.
pub(super) fn has_noise(layer: PixelView, solid: &[Run]) -> bool {
    [solid, &every_pixel(layer.dim())].into_iter().any(|runs| {
        let inner = runs.iter().filter(|run| run.length() > 9);
        let first: Vec<_> = inner.map(|run| Run { start: run.start + 4, end: run.end - 5, ..*run }).collect();
        let second: Vec<_> = translate(&first, 0, 1).collect();
        let pairs = sample(layer, &first, 400).into_iter().zip(sample(layer, &second, 400));
        let (count, differing) =
            pairs.fold((0, 0), |(count, sum), (a, b)| (count + 1, sum + usize::from(a != b)));
        3 * differing > count
    })
}

/// The patches of `solid` at the white level. If that is not stated, it is the limit of the pixel type or, in a
/// noisy image, the highest value: noise leaves no plateau there unless the sensor clips.
pub(super) fn find_saturated(
    layer: PixelView,
    solid: &[Run],
    white_level: Option<f32>,
    has_noise: bool,
) -> Vec<Run> {
    let limit = match layer {
        _ if white_level.is_some() => white_level,
        PixelView::U8(pixels) if has_noise => Some(pixels.fold(0, |max, &value| max.max(value)).into()),
        PixelView::U16(pixels) if has_noise => Some(pixels.fold(0, |max, &value| max.max(value)).into()),
        PixelView::F32(pixels) if has_noise => Some(
            pixels.fold(f32::MIN, |max, &value| if value > max && value.is_finite() { value } else { max }),
        ),
        PixelView::U8(_) => u8::FULL_SCALE.map(f32::from),
        PixelView::U16(_) => u16::FULL_SCALE.map(f32::from),
        PixelView::F32(_) => None,
    };
    limit.map_or(Vec::new(), |limit| open(&select_above(layer, solid, limit.next_down()), MIN_SATURATED_SIDE))
}

/// The sharpness of the edges of some of the wide islands. A thin feature would seem sharper.
pub(super) fn estimate_focus(layer: PixelView, islands: &[Island]) -> Option<f32> {
    let large: Vec<_> = islands.iter().filter(|island| island.pixel_count >= SMALL_AREA).collect();
    let sampled = large.iter().step_by(large.len() / 16 + 1);
    let wide = union(sampled.flat_map(|island| open(&island.runs, 9)));
    (area(&wide) >= SMALL_AREA).then(|| measure_focus(layer, &wide))?
}

/// Compares each layer with the camera's earlier images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct SensorCheck {
    checksums: VecDeque<u64>,
    /// The median signal of the last assessed layer, if it had a dark background.
    signal: Option<f32>,
    initial_focus: Vec<f32>,
}

impl SensorCheck {
    /// Why the layer cannot be assessed, if the camera has failed.
    pub fn check(&mut self, layer: &LayerMeasurement, checksum: u64) -> Option<LayerFailure> {
        if layer.has_noise && self.checksums.contains(&checksum) {
            return Some(LayerFailure::new(
                UnassessedReason::Frozen,
                "frozen: the image repeats an earlier one",
            ));
        }
        self.checksums.truncate(FROZEN_HISTORY_LENGTH - 1);
        self.checksums.push_front(checksum);

        let (signal, dark_ratio) =
            (layer.median_signal(), DARK_RATIOS[usize::from(!layer.has_dark_background)]);
        if signal.zip(self.signal).is_some_and(|(signal, usual)| signal < dark_ratio * usual) {
            return Some(LayerFailure::new(UnassessedReason::Dark, "the camera went dark"));
        }
        let reference = quantile(&mut self.initial_focus, 0.5);
        if layer.focus.zip(reference).is_some_and(|(focus, reference)| focus < DEFOCUS_RATIO * reference) {
            let message = "the camera is fogged or defocused: edges are wider than in the first layers";
            return Some(LayerFailure::new(UnassessedReason::Defocused, message));
        }
        self.initial_focus.extend(layer.focus.filter(|_| self.initial_focus.len() < FOCUS_REFERENCE_LAYERS));
        self.signal = signal.filter(|_| layer.has_dark_background);
        None
    }
}
