//! Trains a U-Net, in two passes: cut the layers into crops, of which a bounded sample stays in memory, and
//! select the threshold on the validation layers.

use super::sample::hash_pixel;
use super::{FittedPredictor, TrainingSet};
use crate::segmenter::patch::{Patch, Tiling};
use crate::segmenter::predictor::Predictor;
use crate::segmenter::{Subset, UNLABELLED};
use meltwatch_core::Result;
use meltwatch_features::{Bank, Feature, Normalisation};
use meltwatch_regions::Region;
use meltwatch_unet::{TrainingImage, UNetParams};
use ndarray::Array2;

/// Crops have a margin of unlabelled context around their labelled pixels.
const CROP_TILING: Tiling = Tiling { cell_size: 384, smoothing_radius: 0, model_margin: 24, alignment: 1 };
/// The memory for training crops with anomalies, and again for those without.
const MAX_TRAINING_BYTES: usize = 256 << 20;
/// The same for the validation crops that stop training. It bounds the time of each validation.
const MAX_VALIDATION_BYTES: usize = 8 << 20;
/// One layer in this many is held out.
const VALIDATION_PERIOD: usize = 6;
/// The most validation layers with anomalies, and again without.
const MAX_VALIDATION_LAYERS: usize = 32;
const MAX_THRESHOLD: f32 = 0.95;

/// The normalised pixel, and its contrast to the local median of its part, which removes uneven illumination.
/// A model of full images, such as photographs, also gets the mean absolute contrast over a wide area: it shows
/// what lies beyond a training patch.
fn default_bank(is_full_image: bool) -> Result<Bank> {
    let background = Feature::background(40).at_least(&Feature::constant(0.25));
    let contrast = Feature::pixel().minus(&Feature::background(40)).over(&background).times(&Feature::part());
    let activity =
        is_full_image.then(|| contrast.magnitude().gaussian_within(30.0, 60).named("mean absolute contrast"));
    Bank::new(
        Normalisation::Level,
        [Feature::pixel(), contrast.named("local contrast")].into_iter().chain(activity),
    )
}

pub(super) fn fit(dataset: TrainingSet, unet_params: &UNetParams) -> Result<FittedPredictor> {
    let TrainingSet { params, layers, statistics } = dataset;
    let bank = params
        .bank
        .clone()
        .map_or_else(|| default_bank(statistics.roi_policy.part_margin.is_none()), Ok)?
        .for_channels(statistics.channel_count)?;
    let validation_layers = select_validation_layers(&statistics.layer_classes);
    let class_indices: Vec<_> =
        (0..=u8::MAX).map(|label| statistics.class_index(label).unwrap_or(UNLABELLED)).collect();
    let cut_crop = |patch: &Patch, labels: &Array2<u8>, &layer: &usize| {
        let mut crop_labels = Array2::from_elem(patch.tile.dim(), UNLABELLED);
        for pixel in Region::new(patch.core).pixels() {
            crop_labels[patch.to_local(pixel)] = class_indices[usize::from(labels[pixel])];
        }
        let crop = TrainingImage::new(patch.stack_features(bank.feature_count()), crop_labels)?;
        Ok((layer, hash_pixel(params.seed, layer, (0, patch.index)), crop))
    };
    let (mut training, mut validation) =
        (CropReservoir::new(MAX_TRAINING_BYTES), CropReservoir::new(MAX_VALIDATION_BYTES));
    dataset.for_each_patch(
        ("cutting crops", &bank, CROP_TILING),
        |layer, _| layer,
        cut_crop,
        |(layer, key, crop)| {
            let reservoir = if validation_layers.contains(&layer) { &mut validation } else { &mut training };
            reservoir.insert(key, crop);
        },
    )?;

    let (training, validation) = (training.into_crops(), validation.into_crops());
    let unet_params = unet_params.clone().class_count(statistics.classes.len()).seed(params.seed);
    let predictor = Predictor::UNet(unet_params.progress(&params.progress).fit(&training, &validation)?);
    let pixel_count =
        training.iter().flat_map(TrainingImage::labels).filter(|&&label| label != UNLABELLED).count();
    drop((training, validation));

    let held_out = TrainingSet { layers: &Subset::new(layers, &validation_layers), ..dataset };
    let operating_point =
        held_out.tune(&bank, predictor.tiling(0), MAX_THRESHOLD, |_, _| Some(&predictor))?;
    Ok(FittedPredictor { bank, predictor, operating_point, pixel_count })
}

/// Evenly spaced layers, from those with anomalies and from those without. The last layer with some class is
/// never held out.
fn select_validation_layers(layer_classes: &[Vec<u8>]) -> Vec<usize> {
    let mut training_counts = [0; 256];
    layer_classes.iter().flatten().for_each(|&class| training_counts[usize::from(class)] += 1);
    let (clean, anomalous): (Vec<_>, Vec<_>) =
        (0..layer_classes.len()).partition(|&layer| layer_classes[layer].is_empty());
    let mut selected = Vec::new();
    for stratum in [anomalous, clean] {
        let period = stratum.len().div_ceil(MAX_VALIDATION_LAYERS).max(VALIDATION_PERIOD);
        for layer in stratum.into_iter().skip(VALIDATION_PERIOD / 2).step_by(period) {
            let classes = layer_classes[layer].iter().map(|&class| usize::from(class));
            if classes.clone().all(|class| training_counts[class] > 1) {
                classes.for_each(|class| training_counts[class] -= 1);
                selected.push(layer);
            }
        }
    }
    selected
}

/// A uniform sample of a stream of crops: those with the lowest random keys that fit in a memory budget. Crops
/// with anomalies have a budget of their own, so normal ones cannot displace them.
struct CropReservoir {
    max_bytes: usize,
    /// Without and with anomalies: the total size, and the crops in ascending order of key.
    strata: [(usize, Vec<(f32, TrainingImage)>); 2],
}

impl CropReservoir {
    fn new(max_bytes: usize) -> Self {
        Self { max_bytes, strata: Default::default() }
    }

    fn insert(&mut self, key: f32, crop: TrainingImage) {
        let Some(max_label) = crop.labels().into_iter().copied().filter(|&label| label != UNLABELLED).max()
        else {
            return;
        };
        let byte_count = |crop: &TrainingImage| size_of::<f32>() * crop.inputs().len() + crop.labels().len();
        let (total_bytes, crops) = &mut self.strata[usize::from(max_label > 0)];
        *total_bytes += byte_count(&crop);
        crops.insert(crops.partition_point(|(other, _)| *other <= key), (key, crop));
        while *total_bytes > self.max_bytes && crops.len() > 1 {
            *total_bytes -= crops.pop().map_or(0, |(_, crop)| byte_count(&crop));
        }
    }

    fn into_crops(self) -> Vec<TrainingImage> {
        self.strata.into_iter().flat_map(|(_, crops)| crops).map(|(_, crop)| crop).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::Array3;

    #[test]
    fn validation_is_stratified_and_leaves_every_class_in_training() {
        let mut layer_classes: Vec<Vec<u8>> =
            (0..20).map(|layer| if layer < 12 { vec![1] } else { vec![] }).collect();
        assert_eq!(select_validation_layers(&layer_classes), [3, 9, 15]);
        layer_classes[3].push(2);
        assert_eq!(select_validation_layers(&layer_classes), [9, 15]);
        assert!(select_validation_layers(&layer_classes[..3]).is_empty());
    }

    #[test]
    fn reservoir_is_bounded_and_keeps_rare_anomalous_crops() {
        // A crop takes 500 bytes.
        let crop = |label| {
            TrainingImage::new(Array3::zeros((1, 10, 10)), Array2::from_elem((10, 10), label)).unwrap()
        };
        let mut reservoir = CropReservoir::new(1500);
        reservoir.insert(0.99, crop(1));
        (0..50).for_each(|index| reservoir.insert(index as f32 / 100.0, crop([0, UNLABELLED][index % 2])));
        assert_eq!(reservoir.into_crops(), [0, 0, 0, 1].map(crop));
    }
}
