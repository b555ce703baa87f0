//! Optical tomography layers with known anomalies, and patches laid into real layers.
//!
//! ```
//! use meltwatch_sim::layers::Build;
//!
//! let build = Build::params().layers(20).seed(7).build()?;
//! let layer = build.layer(5);
//! assert_eq!(layer.image.dim(), layer.truth.dim());
//! # Ok::<(), meltwatch_core::Error>(())
//! ```

mod build;
mod inject;
mod params;
mod patch;
mod render;
mod shape;

pub use build::{Build, SimulatedLayer};
pub use inject::{Injection, InjectionParams};
pub use params::BuildParams;
pub use patch::{Patch, PatchKind};

use rand_xoshiro::Xoshiro256PlusPlus as Random;

/// Rises from 0 to 1 around `x = 0`, with the slope of a step blurred by a Gaussian of `sigma`.
fn soft_step(x: f32, sigma: f32) -> f32 {
    let t = (x / (3.76 * sigma) + 0.5).clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}

#[cfg(test)]
mod tests;
