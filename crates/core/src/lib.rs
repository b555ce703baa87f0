//! Errors, pixels, frames, progress, the verdict and calibration, shared by the meltwatch crates.

mod calibration;
#[doc(hidden)]
pub mod check;
mod coverage;
mod error;
pub mod filter;
mod frames;
mod image;
#[cfg(feature = "model")]
pub mod model;
mod plate_frame;
mod progress;
mod run;
mod simd;
mod spacing;
pub mod statistics;
mod verdict;

pub use calibration::{Calibration, RadialDistortion};
pub use coverage::{Coverage, UnassessedReason};
pub use error::{Error, ErrorKind, Result};
pub use frames::{Frames, FramesInfo, ImageMetadata};
pub use image::{Image, Pixel, PixelView, camera_view};
pub use plate_frame::PlateFrame;
pub use progress::Progress;
pub use run::Run;
pub use simd::simd_level;
pub use spacing::Spacing;
pub use verdict::{PartVerdict, Verdict};
