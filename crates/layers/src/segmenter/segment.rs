use super::Segmenter;
use super::patch::Patch;
use super::predictor::{PatchProbabilities, classify_runs};
use super::prepare::{PreparedLayer, runs_to_mask, to_views, validate_channels};
use crate::parts::Parts;
use meltwatch_core::{Image, Pixel, PixelView, Result};
use meltwatch_regions::runs::{difference, dilate, intersection, union};
use meltwatch_regions::{Region, Run};
use ndarray::{Array2, Array3, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

/// How far votes that stopped early can move a smoothed probability.
const MAX_ESTIMATE_ERROR: f32 = 0.15;

/// The result of segmenting a layer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Segmentation {
    /// Each pixel's class number: 0 if it is normal or unassessed.
    pub classes: Array2<u8>,
    /// The unassessed pixels, if there are any: those that are not finite, those for which the classifier
    /// returned NaN, or all of a constant layer.
    pub unassessed: Option<Array2<bool>>,
}

/// Anomalous pixels, with their class numbers.
type AnomalousPixels = Vec<((usize, usize), u8)>;

impl Segmenter {
    /// Classifies each pixel of a layer of one channel.
    pub fn segment<P: Pixel>(&self, layer: ArrayView2<P>) -> Result<Segmentation> {
        self.segment_views(&[layer.into()], None)
    }

    /// [`segment_views`](Self::segment_views) for owned images.
    pub fn segment_channels(&self, channels: &[Image], parts: Option<&Parts>) -> Result<Segmentation> {
        self.segment_views(&to_views(channels), parts)
    }

    /// Classifies each pixel of a layer whose `channels` are in the order of training. `parts` supplies the
    /// outlines and levels to normalise by, such as nominal ones; by default they are detected.
    ///
    /// A layer that is [unlike the training set](Self::check_compatibility) is an error.
    pub fn segment_views(&self, channels: &[PixelView], parts: Option<&Parts>) -> Result<Segmentation> {
        let layer = self.prepare(channels, parts)?;
        let tiling = self.data.predictor.tiling(self.smoothing.radius);
        let patches = layer.map_patches(tiling, |patch| self.find_anomalies(patch))?;
        let (mut classes, mut unassessed) = (Array2::zeros(layer.extractor.dim()), layer.unassessed);
        for (anomalous, patch_unassessed) in patches {
            anomalous.into_iter().for_each(|(pixel, class)| classes[pixel] = class);
            unassessed.extend(patch_unassessed);
        }
        let unassessed = (!unassessed.is_empty()).then(|| runs_to_mask(&union(unassessed), classes.dim()));
        Ok(Segmentation { classes, unassessed })
    }

    /// [`probability_maps`](Self::probability_maps) for owned images.
    pub fn probabilities(&self, channels: &[Image], parts: Option<&Parts>) -> Result<Array3<f32>> {
        self.probability_maps(&to_views(channels), parts)
    }

    /// The smoothed probability of each of [`classes`](Self::classes), as (class, row, column), with no early
    /// stopping. It is NaN where a pixel is unassessed. A pixel is anomalous where 1 minus the first plane
    /// reaches [`threshold`](Self::threshold).
    pub fn probability_maps(&self, channels: &[PixelView], parts: Option<&Parts>) -> Result<Array3<f32>> {
        let layer = self.prepare(channels, parts)?;
        let (rows, columns) = layer.extractor.dim();
        let patches = layer.map_patches(self.data.predictor.tiling(self.smoothing.radius), |patch| {
            let probabilities = self.data.predictor.predict(patch, &self.used_inputs, None)?;
            Ok((
                patch.core.to_vec(),
                patch.tile.clone(),
                self.smooth(&probabilities)?,
                probabilities.unassessed,
            ))
        })?;
        let mut maps = Array3::zeros((self.classes().len(), rows, columns));
        for (class, mut map) in maps.outer_iter_mut().enumerate() {
            for (core, tile, planes, unassessed) in &patches {
                let plane = planes.get(class).unwrap_or(&planes[0]);
                for (row, column) in Region::new(core).pixels() {
                    map[(row, column)] = plane[(row - tile.rows.start, column - tile.columns.start)];
                }
                Region::new(unassessed).fill_mask(map.view_mut(), f32::NAN);
            }
            Region::new(&layer.unassessed).fill_mask(map, f32::NAN);
        }
        maps.index_axis_mut(Axis(0), 0).mapv_inplace(|anomalous| 1.0 - anomalous);
        Ok(maps)
    }

    fn prepare(&self, channels: &[PixelView], parts: Option<&Parts>) -> Result<PreparedLayer<'_>> {
        validate_channels(channels, self.channels())?;
        let parts = self.data.roi_policy.resolve_parts(channels[0], parts)?;
        self.check_texture(channels, parts.as_deref())?;
        self.data.roi_policy.prepare(&self.used_bank, channels, parts.as_deref())
    }

    fn smooth(&self, probabilities: &PatchProbabilities) -> Result<Vec<Array2<f32>>> {
        probabilities.planes.outer_iter().map(|plane| self.smoothing.apply(plane)).collect()
    }

    /// The anomalous and the unassessed pixels of a patch. A classifier's votes stop early, and are completed
    /// only around the pixels that are then near the threshold.
    fn find_anomalies(&self, patch: &Patch) -> Result<(AnomalousPixels, Vec<Run>)> {
        let threshold = self.threshold();
        let mut probabilities = self.data.predictor.predict(patch, &self.used_inputs, Some(threshold))?;
        let lower_bound = threshold - MAX_ESTIMATE_ERROR.min(0.6 * threshold);
        if !probabilities.anomaly().fold(false, |any, &probability| any | (probability >= lower_bound)) {
            return Ok((Vec::new(), probabilities.unassessed));
        }
        let estimate = self.smoothing.apply(probabilities.anomaly())?;
        let candidates =
            filter_runs(patch, patch.core, estimate.view(), |probability| probability >= lower_bound);
        // With several anomalous classes, even a clear anomaly needs its full vote to select the class.
        let upper_bound =
            if self.classes().len() > 2 { f32::INFINITY } else { threshold + MAX_ESTIMATE_ERROR };
        if let Some(classifier) = self.classifier() {
            let uncertain =
                filter_runs(patch, &candidates, estimate.view(), |probability| probability < upper_bound);
            let runs = intersection(&dilate(&uncertain, self.smoothing.radius as u32), patch.context);
            classify_runs(&**classifier, patch, &self.used_inputs, &runs, None, &mut probabilities)?;
        }

        let planes = self.smooth(&probabilities)?;
        let classify = |pixel| {
            let local = patch.to_local(pixel);
            let is_anomalous = estimate[local] >= upper_bound || planes[0][local] >= threshold;
            let class =
                (1..planes.len()).rev().max_by(|&a, &b| planes[a][local].total_cmp(&planes[b][local]));
            is_anomalous.then(|| (pixel, self.classes()[class.unwrap_or(1)].number))
        };
        let assessed = difference(&candidates, &probabilities.unassessed);
        Ok((Region::new(&assessed).pixels().filter_map(classify).collect(), probabilities.unassessed))
    }
}

/// The pixels of `runs` whose value in `plane` satisfies `predicate`.
fn filter_runs(
    patch: &Patch,
    runs: &[Run],
    plane: ArrayView2<f32>,
    predicate: impl Fn(f32) -> bool,
) -> Vec<Run> {
    let mut pixels = Vec::new();
    for &run in runs {
        let values = (run.start..).zip(patch.run_values(plane, run)).filter(|&(_, &value)| predicate(value));
        pixels.extend(values.map(|(start, _)| Run { start, end: start + 1, ..run }));
    }
    union(pixels)
}
