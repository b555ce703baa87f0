//! A small U-Net for segmenting images: training and tiled inference on the CPU.
//!
//! ```
//! use meltwatch_unet::{TrainingImage, UNet};
//! use ndarray::{Array2, Axis, s};
//!
//! let mut labels = Array2::<u8>::zeros((32, 32));
//! labels.slice_mut(s![10..18, 12..20]).fill(1);
//! let image = TrainingImage::new(labels.mapv(f32::from).insert_axis(Axis(0)), labels)?;
//! let model = UNet::params().widths(&[8, 8]).patch_size(16).steps(100).fit(&[image.clone()], &[])?;
//! let probabilities = model.probabilities(image.inputs(), None)?;
//! assert!(probabilities[[1, 14, 16]] > 0.5 && probabilities[[1, 3, 3]] < 0.5);
//! # Ok::<(), meltwatch_core::Error>(())
//! ```

mod architecture;
mod inference;
mod kernels;
mod model;
mod network;
mod tensor;
#[cfg(test)]
mod tests;
mod training;

pub use model::UNet;
pub use training::{TrainingImage, UNetParams};
