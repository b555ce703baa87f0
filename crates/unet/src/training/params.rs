use super::{TrainingImage, fit};
use crate::UNet;
use meltwatch_core::{Progress, Result, check};

/// The parameters of a [`UNet`] and of its training.
#[derive(Clone, Debug)]
#[must_use]
pub struct UNetParams {
    pub(super) widths: Vec<usize>,
    pub(super) steps: usize,
    pub(super) batch_size: usize,
    pub(super) patch_size: usize,
    pub(super) learning_rate: f32,
    pub(super) weight_decay: f32,
    pub(super) class_count: Option<usize>,
    pub(super) seed: u64,
    pub(super) progress: Progress,
}

impl Default for UNetParams {
    fn default() -> Self {
        Self {
            widths: vec![8, 16, 32, 64],
            steps: 6000,
            batch_size: 8,
            patch_size: 64,
            learning_rate: 0.01,
            weight_decay: 0.1,
            class_count: None,
            seed: 0,
            progress: Progress::default(),
        }
    }
}

impl UNetParams {
    /// The feature channels of 1 to 5 levels, from the finest: multiples of 8 up to 128. Default: 8, 16, 32, 64.
    pub fn widths(self, widths: &[usize]) -> Self {
        Self { widths: widths.to_vec(), ..self }
    }

    /// The maximum number of optimiser steps. The learning rate decays to 0 over them. Default: 6,000.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// The patches in one step, from 1 to 64. It is also the maximum number of threads in use. Default: 8.
    pub fn batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }

    /// The side of a patch: a multiple of 4 x 2^levels, up to 512. Default: 64.
    pub fn patch_size(self, patch_size: usize) -> Self {
        Self { patch_size, ..self }
    }

    /// The peak learning rate. Default: 0.01.
    pub fn learning_rate(self, learning_rate: f32) -> Self {
        Self { learning_rate, ..self }
    }

    /// The decoupled weight decay of the hidden layers, from 0 to 1. Default: 0.1.
    pub fn weight_decay(self, weight_decay: f32) -> Self {
        Self { weight_decay, ..self }
    }

    /// The number of classes, including class 0. Default: the highest training label plus one.
    pub fn class_count(self, class_count: usize) -> Self {
        Self { class_count: Some(class_count), ..self }
    }

    /// The seed. It gives the same weights on any number of threads. Default: 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports each step, and cancels between steps.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Trains on `training`. If `validation` has anomalies, it is scored 16 times; training stops once its
    /// error has risen for good, and the last weights before the rise are returned.
    pub fn fit(&self, training: &[TrainingImage], validation: &[TrainingImage]) -> Result<UNet> {
        self.validate()?;
        fit::fit(self, training, validation)
    }

    /// Checks the parameters, as [`fit`](Self::fit) does first.
    pub fn validate(&self) -> Result<()> {
        check::ensure_in_range("steps", self.steps, 1..=100_000_000)?;
        check::ensure_in_range("batch_size", self.batch_size, 1..=64)?;
        check::ensure_positive("learning_rate", self.learning_rate)?;
        check::ensure_in_range("weight_decay", self.weight_decay, 0.0..=1.0)?;
        let multiple = crate::architecture::Architecture::new(1, &self.widths, 2)?.width_multiple();
        let is_valid = (1..=512).contains(&self.patch_size) && self.patch_size.is_multiple_of(multiple);
        check::ensure(
            is_valid,
            "patch_size",
            self.patch_size,
            format_args!("a multiple of {multiple}, at most 512"),
        )
    }
}
