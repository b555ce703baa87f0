//! Normalises a layer, and selects the pixels to classify.

use crate::parts::{OutlineMethod, Part, Parts, every_pixel, sample, with_pixel_view};
use meltwatch_core::statistics::quantile;
use meltwatch_core::{Error, Image, Pixel, PixelView, Result};
use meltwatch_features::{Bank, FeatureExtractor, Normalisation, Scale};
use meltwatch_regions::runs::{difference, dilate, union};
use meltwatch_regions::{Connectivity, Labeller, Region, Run, Threshold};
use ndarray::{Array2, ArrayView2, Zip, s};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// Pixels within this distance of a part are scaled by its level.
const HALO_RADIUS: u32 = 4;
/// A hole with less than this fraction of its part's signal was not exposed, and counts as powder bed.
const MIN_EXPOSED_FRACTION: f32 = 0.2;

/// How the region of interest of a layer is selected. It is derived from the training set.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct RoiPolicy {
    pub detects_parts: bool,
    /// How far beyond the parts a dark bed is classified, in pixels; `None` for all of it.
    pub part_margin: Option<u8>,
    #[serde(default, deserialize_with = "meltwatch_core::model::since_format_2")]
    pub outline_method: OutlineMethod,
}

/// A layer that is ready to be classified.
pub(super) struct PreparedLayer<'a> {
    pub extractor: FeatureExtractor<'a>,
    /// The region of interest: the pixels to classify, which are all finite.
    pub roi: Vec<Run>,
    pub unassessed: Vec<Run>,
}

pub(super) fn to_views(channels: &[Image]) -> Vec<PixelView<'_>> {
    channels.iter().map(Image::view).collect()
}

/// Checks that there are `expected_count` non-empty channels of one shape, and returns that shape.
pub(super) fn validate_channels(channels: &[PixelView], expected_count: usize) -> Result<(usize, usize)> {
    let Some(dim) = channels.first().map(PixelView::dim).filter(|_| channels.len() == expected_count) else {
        let actual = channels.len();
        return Err(Error::model_mismatch(format!(
            "the model expects {expected_count} channel(s), got {actual}"
        )));
    };
    channels.iter().try_for_each(|channel| ensure_same_dim("a channel", channel.dim(), dim))?;
    if dim.0 == 0 || dim.1 == 0 { Err(Error::input("the layer is empty")) } else { Ok(dim) }
}

pub(super) fn ensure_same_dim(name: &str, actual: (usize, usize), layer: (usize, usize)) -> Result<()> {
    if actual == layer {
        return Ok(());
    }
    Err(Error::shape_mismatch(format!(
        "{name} is {} x {}, but the layer is {} x {}",
        actual.1, actual.0, layer.1, layer.0
    )))
}

impl RoiPolicy {
    /// The parts that normalise the layer: `parts`, or else the detected ones. `None` if the policy uses no
    /// parts, or there are none.
    pub fn resolve_parts<'p>(
        self,
        layer: PixelView,
        parts: Option<&'p Parts>,
    ) -> Result<Option<Cow<'p, Parts>>> {
        parts.map_or(Ok(()), |parts| ensure_same_dim("`parts`", parts.dim(), layer.dim()))?;
        let parts = self.detects_parts.then(|| {
            parts.map_or_else(|| Cow::Owned(Parts::detect_with(layer, self.outline_method)), Cow::Borrowed)
        });
        Ok(parts.filter(|parts| !parts.parts().is_empty()))
    }

    /// `channels` have passed [`validate_channels`], and `parts` is from [`Self::resolve_parts`].
    pub fn prepare<'a>(
        self,
        bank: &'a Bank,
        channels: &[PixelView],
        parts: Option<&Parts>,
    ) -> Result<PreparedLayer<'a>> {
        let dim = channels[0].dim();
        let normalise = |(index, &channel): (usize, &PixelView)| match (bank.normalisation(), parts) {
            (Normalisation::Level, Some(parts)) => Ok(normalise_by_part(channel, index, parts)),
            (normalisation, _) => with_pixel_view!(channel, |pixels| normalisation.apply(pixels)),
        };
        let normalised = channels.iter().enumerate().map(normalise).collect::<Result<_>>()?;
        let extractor =
            FeatureExtractor::new(bank, normalised, parts.map(|parts| exposed_mask(channels[0], parts)))?;

        let unassessed = find_unassessable(channels);
        let roi = match (self.part_margin, parts) {
            (Some(margin), Some(parts)) if parts.has_dark_background() => {
                dilate_within(&solid_runs(parts), margin.into(), dim)
            }
            _ => every_pixel(dim),
        };
        Ok(PreparedLayer { extractor, roi: difference(&roi, &unassessed), unassessed })
    }
}

/// The parts, including their holes.
pub(super) fn solid_runs(parts: &Parts) -> Vec<Run> {
    union(parts.parts().iter().flat_map(Part::filled))
}

/// The pixels of an image of (rows, columns) within `radius` of `runs`.
pub(super) fn dilate_within(runs: &[Run], radius: u32, (rows, columns): (usize, usize)) -> Vec<Run> {
    let inside = dilate(runs, radius).into_iter().filter(|run| (run.row as usize) < rows);
    inside.map(|run| Run { end: run.end.min(columns as u32), ..run }).collect()
}

/// The non-zero pixels of `mask`.
pub(super) fn mask_to_runs(mask: ArrayView2<u8>) -> Vec<Run> {
    Labeller::new(Connectivity::Eight).label(mask, &Threshold::above(0.0)).runs().to_vec()
}

pub(super) fn runs_to_mask(runs: &[Run], dim: (usize, usize)) -> Array2<bool> {
    let mut mask = Array2::from_elem(dim, false);
    Region::new(runs).fill_mask(mask.view_mut(), true);
    mask
}

/// The pixels that are not finite in some channel, or all pixels if a channel is constant.
pub(super) fn find_unassessable(channels: &[PixelView]) -> Vec<Run> {
    fn is_constant<P: Pixel>(pixels: ArrayView2<P>) -> bool {
        let mut values = pixels.iter().map(|&pixel| pixel.into()).filter(|value: &f32| value.is_finite());
        values.next().is_none_or(|first| values.all(|value| value == first))
    }
    union(channels.iter().flat_map(|&channel| match channel {
        _ if with_pixel_view!(channel, |pixels| is_constant(pixels)) => every_pixel(channel.dim()),
        PixelView::F32(pixels) if !pixels.fold(true, |is_finite, value| is_finite & value.is_finite()) => {
            mask_to_runs(pixels.mapv(|value| u8::from(!value.is_finite())).view())
        }
        _ => Vec::new(),
    }))
}

/// The upper middle value of an even count. Saved models depend on this choice.
fn upper_median(mut values: Vec<f32>) -> Option<f32> {
    let probability = 0.5 + 0.25 / values.len() as f64;
    quantile(&mut values, probability)
}

fn sample_median(channel: PixelView, runs: &[Run]) -> Option<f32> {
    upper_median(sample(channel, runs, 2048))
}

/// The parts, including the holes that are cold but were exposed.
fn exposed_mask(layer: PixelView, parts: &Parts) -> Array2<bool> {
    let mut mask = Array2::from_elem(parts.dim(), false);
    for part in parts.parts() {
        let min_level =
            parts.background_level() + MIN_EXPOSED_FRACTION * (part.level - parts.background_level());
        let cold = part
            .holes
            .iter()
            .filter(|hole| sample_median(layer, hole).is_none_or(|level| level >= min_level));
        cold.chain([&part.runs]).for_each(|runs| Region::new(runs).fill_mask(mask.view_mut(), true));
    }
    mask
}

/// Channel `index`, scaled so that the bed is 0 and each part's median is 1.
fn normalise_by_part(channel: PixelView, index: usize, parts: &Parts) -> Array2<f32> {
    let (mut background, mut levels) =
        (parts.background_level(), parts.parts().iter().map(|part| part.level).collect::<Vec<_>>());
    if index > 0 {
        let bed =
            parts.has_dark_background().then(|| difference(&every_pixel(parts.dim()), &solid_runs(parts)));
        background = bed.and_then(|bed| sample_median(channel, &bed)).unwrap_or(0.0);
        levels = parts
            .parts()
            .iter()
            .map(|part| sample_median(channel, &part.runs).unwrap_or(background))
            .collect();
    }
    let layer_scale = Scale::between(background, upper_median(levels.clone()).unwrap_or(background));
    let mut output = Array2::zeros(parts.dim());
    with_pixel_view!(channel, |pixels| Zip::from(&mut output)
        .and(pixels)
        .par_for_each(|output, &pixel| *output = scale_pixel(layer_scale, pixel)));

    // Halos are written first, so that none overwrites a neighbouring part.
    let filled: Vec<_> = parts.parts().iter().map(Part::filled).collect();
    let halos: Vec<_> =
        filled.iter().map(|runs| difference(&dilate_within(runs, HALO_RADIUS, parts.dim()), runs)).collect();
    for (runs, &level) in halos.iter().zip(&levels).chain(filled.iter().zip(&levels)) {
        let scale = Scale::between(background, level);
        for run in runs.iter().filter(|_| scale != layer_scale) {
            let indices = s![run.row as usize, run.columns()];
            with_pixel_view!(channel, |pixels| output
                .slice_mut(indices)
                .zip_mut_with(&pixels.slice(indices), |output, &pixel| *output = scale_pixel(scale, pixel)));
        }
    }
    output
}

#[inline]
fn scale_pixel<P: Pixel>(scale: Scale, pixel: P) -> f32 {
    scale.apply(pixel.into())
}
