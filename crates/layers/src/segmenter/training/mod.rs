//! Training. The layers are streamed: one pass collects their statistics, and each method makes its own passes.

mod classifier;
mod sample;
mod statistics;
mod tuning;
#[cfg(feature = "unet")]
mod unet;

pub(super) use statistics::{OUTLINE_METHOD, PART_MARGINS};

use super::params::TrainingMethod;
use super::patch::{Patch, Tiling};
use super::predictor::Predictor;
use super::prepare::to_views;
use super::{LabelledLayer, LabelledLayers, Segmenter, SegmenterData, SegmenterParams};
use meltwatch_core::{Progress, Result};
use meltwatch_features::Bank;
use ndarray::Array2;
use rayon::prelude::*;
use statistics::{DatasetStatistics, validate_layer};
use tuning::OperatingPoint;

const MAX_CONCURRENT_LAYERS: usize = 8;

/// The output of a training method.
struct FittedPredictor {
    bank: Bank,
    predictor: Predictor,
    operating_point: OperatingPoint,
    pixel_count: usize,
}

pub(super) fn fit(params: &SegmenterParams, layers: &dyn LabelledLayers) -> Result<Segmenter> {
    let statistics = DatasetStatistics::collect(layers, params)?;
    let classes = params.name_classes(&statistics.classes)?;
    let dataset = TrainingSet { params, layers, statistics: &statistics };
    let FittedPredictor { bank, predictor, operating_point, pixel_count } = match &params.method {
        TrainingMethod::Forest => classifier::fit(dataset, None)?,
        TrainingMethod::Learner(learner) => classifier::fit(dataset, Some(learner.as_ref()))?,
        #[cfg(feature = "unet")]
        TrainingMethod::UNet(unet_params) => unet::fit(dataset, unet_params)?,
    };
    Segmenter::try_from(SegmenterData {
        channel_count: statistics.channel_count,
        channel_names: params.channel_names.clone(),
        pixel_size: params.pixel_size,
        roi_policy: statistics.roi_policy,
        has_dark_background: statistics.roi_policy.detects_parts,
        bank,
        predictor,
        classes,
        smoothing: operating_point.smoothing,
        threshold: operating_point.threshold,
        held_out_dice: operating_point.held_out_dice,
        training_layer_count: layers.len(),
        training_pixel_count: pixel_count,
        seed: params.seed,
        texture_ranges: statistics.texture_ranges,
    })
}

#[derive(Clone, Copy)]
struct TrainingSet<'a> {
    params: &'a SegmenterParams,
    layers: &'a dyn LabelledLayers,
    statistics: &'a DatasetStatistics,
}

impl TrainingSet<'_> {
    /// One pass over the patches of every layer. `prepare_labels` runs once for each layer, with its index and
    /// labels, and `process` gets its result for each patch. `consume` gets the results in order.
    fn for_each_patch<L: Sync, T: Send>(
        &self,
        (task, bank, tiling): (&str, &Bank, Tiling),
        prepare_labels: impl Fn(usize, &Array2<u8>) -> L + Sync,
        process: impl Fn(&Patch, &Array2<u8>, &L) -> Result<T> + Sync,
        mut consume: impl FnMut(T),
    ) -> Result<()> {
        let (progress, policy) = (&self.params.progress, self.statistics.roi_policy);
        let process_layer = |index: usize, layer: &LabelledLayer| {
            validate_layer(layer, self.statistics.channel_count)?;
            let (channels, context) = (to_views(&layer.channels), prepare_labels(index, &layer.labels));
            let parts = policy.resolve_parts(channels[0], None)?;
            policy.prepare(bank, &channels, parts.as_deref())?.map_patches(tiling, |patch| {
                progress.check_cancelled()?;
                process(patch, &layer.labels, &context)
            })
        };
        for_each_layer(self.layers, (task, progress), process_layer, |results| {
            results.into_iter().for_each(&mut consume)
        })
    }
}

/// Runs `process` on each layer, a few at a time, and passes the results to `consume` in order.
fn for_each_layer<T: Send>(
    layers: &dyn LabelledLayers,
    (task, progress): (&str, &Progress),
    process: impl Fn(usize, &LabelledLayer) -> Result<T> + Sync,
    mut consume: impl FnMut(T),
) -> Result<()> {
    let batch_size = (2 * rayon::current_num_threads()).min(MAX_CONCURRENT_LAYERS);
    let process_layer = |index: usize| {
        process(index, &*layers.read(index)?).map_err(|error| error.with_context(layers.name(index)))
    };
    for first in (0..layers.len()).step_by(batch_size) {
        progress.report(task, first, layers.len())?;
        let results: Vec<_> =
            (first..layers.len().min(first + batch_size)).into_par_iter().map(process_layer).collect();
        results.into_iter().try_for_each(|result| result.map(&mut consume))?;
    }
    progress.report(task, layers.len(), layers.len())
}
