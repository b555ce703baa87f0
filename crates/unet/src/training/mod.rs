//! Training: patch sampling, augmentation, the loss, the optimiser and early stopping.

mod augmentation;
mod dataset;
mod fit;
pub(crate) mod loss;
mod optimiser;
mod params;
mod sampler;
pub(crate) mod worker;

pub use dataset::TrainingImage;
pub use params::UNetParams;
