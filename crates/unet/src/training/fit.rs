//! The training loop.

use super::UNetParams;
use super::augmentation::Augmentation;
use super::dataset::{TrainingImage, UNLABELLED, fit_scaler};
use super::loss::Loss;
use super::optimiser::{LayerOptimiser, StepParams};
use super::sampler::{PatchSampler, Stratum};
use super::worker::PatchWorker;
use crate::UNet;
use crate::architecture::Architecture;
use crate::kernels::convolution::{PackedWeights, TAPS};
use crate::model::{ChannelScaler, UNetData};
use crate::network::Convolution;
use meltwatch_core::{Error, Result, check};
use ndarray::Axis;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

const WARM_UP_FRACTION: f32 = 0.03;
/// The time constant of the moving average of the weights, as a fraction of the steps so far.
const AVERAGING_FRACTION: f32 = 0.05;
/// A normal patch with this many false positives is drawn again.
const MIN_HARD_NEGATIVE_PIXELS: usize = 4;
const VALIDATION_COUNT: usize = 16;
/// A validation set is small and its error noisy, so later weights are preferred unless their error exceeds
/// the lowest so far by this factor.
const VALIDATION_TOLERANCE: f64 = 1.2;
/// Training stops after this many consecutive validations beyond the tolerance.
const MAX_FAILED_VALIDATIONS: usize = 6;

pub(super) fn fit(
    params: &UNetParams,
    training: &[TrainingImage],
    validation: &[TrainingImage],
) -> Result<UNet> {
    // Outside the pool, each step would hand its work to the pool twice and wait for it.
    rayon::scope(|_| {
        let mut trainer = Trainer::new(params, training, validation)?;
        let (mut accepted, mut min_error, mut failure_count) = (None, f64::INFINITY, 0);
        for step in 1..=params.steps {
            params.progress.report("training the U-Net", step - 1, params.steps)?;
            trainer.step(step)?;
            if !(params.steps - step).is_multiple_of(params.steps.div_ceil(VALIDATION_COUNT)) {
                continue;
            }
            let model = trainer.to_model(step)?;
            let error = measure_error(&model, validation)?.unwrap_or(0.0);
            min_error = min_error.min(error);
            if error <= VALIDATION_TOLERANCE * min_error {
                (accepted, failure_count) = (Some(model), 0);
            } else {
                failure_count += 1;
            }
            if failure_count == MAX_FAILED_VALIDATIONS {
                break;
            }
        }
        params.progress.report("training the U-Net", params.steps, params.steps)?;
        Ok(accepted.expect("the first validation is accepted"))
    })
}

struct Trainer<'a> {
    params: &'a UNetParams,
    images: &'a [TrainingImage],
    architecture: Architecture,
    class_count: usize,
    scalers: Vec<ChannelScaler>,
    sampler: PatchSampler,
    rng: Xoshiro256PlusPlus,
    loss: Loss,
    workers: Vec<PatchWorker>,
    optimisers: Vec<LayerOptimiser>,
    /// The current weights, and their transposes.
    packed_layers: (Vec<PackedWeights>, Vec<PackedWeights>),
}

impl<'a> Trainer<'a> {
    fn new(
        params: &'a UNetParams,
        images: &'a [TrainingImage],
        validation: &[TrainingImage],
    ) -> Result<Self> {
        let sampler = PatchSampler::new(images)?;
        let channel_count = images[0].channel_count();
        if let Some(image) =
            images.iter().chain(validation).find(|image| image.channel_count() != channel_count)
        {
            let actual = image.channel_count();
            return Err(Error::shape_mismatch(format!(
                "an image has {actual} channel(s), but the first has {channel_count}"
            )));
        }
        let class_count = params.class_count.unwrap_or(sampler.class_count());
        check::ensure_in_range("class_count", class_count, sampler.class_count()..=255)?;
        let architecture = Architecture::new(channel_count, &params.widths, class_count)?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(params.seed);
        let optimisers = initialise_layers(&architecture, &mut rng);
        Ok(Self {
            params,
            images,
            class_count,
            scalers: (0..channel_count).map(|channel| fit_scaler(images, channel)).collect(),
            sampler,
            rng,
            loss: Loss::new(params.patch_size.pow(2)),
            workers: (0..params.batch_size)
                .map(|_| PatchWorker::new(&architecture, params.patch_size, class_count))
                .collect(),
            packed_layers: optimisers.iter().map(pack_layer).unzip(),
            optimisers,
            architecture,
        })
    }

    /// Random numbers are drawn before the parallel work and gradients are summed in patch order, so the result
    /// does not depend on the number of threads.
    fn step(&mut self, step: usize) -> Result<()> {
        let UNetParams { steps, batch_size, patch_size, learning_rate, weight_decay, .. } = *self.params;
        let draw = |index: usize| {
            let stratum = Stratum::CYCLE[(step * batch_size + index) % Stratum::CYCLE.len()];
            let location = self.sampler.draw(stratum, &mut self.rng);
            (stratum, location, Augmentation::random(location, patch_size, &mut self.rng))
        };
        let patches: Vec<_> = (0..batch_size).map(draw).collect();
        let (layers, transposed_layers) = &self.packed_layers;
        let batch = self.workers.par_iter_mut().zip(&patches).with_max_len(1);
        let sums: Vec<_> = batch
            .map(|(worker, (_, location, augmentation))| {
                let image = &self.images[location.image as usize];
                augmentation.apply(image, &self.scalers, &mut worker.inputs, &mut worker.targets);
                worker.compute_gradients(&self.architecture, layers, transposed_layers, &self.loss)
            })
            .collect();
        if !sums.iter().all(|sums| sums.loss.is_finite()) {
            return Err(divergence_error(step));
        }
        self.loss.update(&sums);
        for (&(stratum, location, _), sums) in patches.iter().zip(&sums) {
            if stratum == Stratum::Normal && sums.false_positive_count >= MIN_HARD_NEGATIVE_PIXELS {
                self.sampler.add_hard_negative(location);
            }
        }

        let fraction = (step as f32 - 0.5) / steps as f32;
        let learning_rate = learning_rate * (fraction / WARM_UP_FRACTION).min(1.0 - fraction);
        let averaging_rate = 1.0 / (1.0 + AVERAGING_FRACTION * step as f32);
        let update = |(layer, optimiser): (usize, &mut LayerOptimiser)| {
            let gradients = self.workers.iter().map(|worker| &worker.gradients[layer]);
            optimiser.step(gradients, StepParams { step, learning_rate, weight_decay, averaging_rate });
            pack_layer(optimiser)
        };
        self.packed_layers = self.optimisers.par_iter_mut().enumerate().with_max_len(1).map(update).unzip();
        Ok(())
    }

    fn to_model(&self, step_count: usize) -> Result<UNet> {
        let layers = self.optimisers.iter().map(|optimiser| optimiser.average.clone()).collect();
        let (widths, scalers) = (self.params.widths.clone(), self.scalers.clone());
        UNet::try_from(UNetData { widths, class_count: self.class_count, scalers, layers, step_count })
            .map_err(|error| divergence_error(step_count).with_source(error))
    }
}

fn divergence_error(step: usize) -> Error {
    Error::input(format!("training diverged: the loss is not finite at step {step}; lower `learning_rate`"))
}

fn pack_layer(optimiser: &LayerOptimiser) -> (PackedWeights, PackedWeights) {
    (optimiser.parameters.pack(), optimiser.parameters.pack_transposed())
}

/// He's initialisation. The last layer starts small, with most of the probability on class 0.
fn initialise_layers(architecture: &Architecture, rng: &mut impl Rng) -> Vec<LayerOptimiser> {
    let last = architecture.layer_shapes.len() - 1;
    let initialise = |(index, &shape): (usize, &(usize, usize))| {
        let mut layer = Convolution::zeros(shape);
        let bound = (6.0 / (shape.0 * TAPS) as f32).sqrt() * if index == last { 0.1 } else { 1.0 };
        layer.weights.fill_with(|| rng.gen_range(-bound..bound));
        if index == last {
            layer.biases[0] = 3.0;
        }
        LayerOptimiser::new(layer, shape, index != 0 && index != last)
    };
    architecture.layer_shapes.iter().enumerate().map(initialise).collect()
}

/// 1 - Dice at the best of 20 thresholds; `None` if `images` have no anomaly.
fn measure_error(model: &UNet, images: &[TrainingImage]) -> Result<Option<f64>> {
    const BINS: usize = 20;
    let count = |image: &TrainingImage| {
        let mask = image.labels.mapv(|label| label != UNLABELLED);
        let probabilities = model.probabilities(image.inputs(), Some(mask.view()))?;
        let mut histogram = [[0u64; 2]; BINS];
        for (normal, &label) in probabilities.index_axis(Axis(0), 0).iter().zip(&image.labels) {
            let bin = (((1.0 - normal) * BINS as f32) as usize).min(BINS - 1);
            histogram[bin][usize::from(label != 0)] += u64::from(label != UNLABELLED);
        }
        Ok(histogram)
    };
    let histograms = images.par_iter().map(count).collect::<Result<Vec<_>>>()?;
    let count_from = |first_bin: usize, class: usize| {
        histograms.iter().flat_map(|bins| &bins[first_bin..]).map(|counts| counts[class]).sum::<u64>() as f64
    };
    let anomalous = count_from(0, 1);
    let error =
        |bin: usize| 1.0 - 2.0 * count_from(bin, 1) / (anomalous + count_from(bin, 0) + count_from(bin, 1));
    Ok((anomalous > 0.0).then(|| (1..BINS).map(error).fold(1.0, f64::min)))
}
