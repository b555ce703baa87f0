//! Thresholds and run-length regions in images and across slices.
//!
//! A [`Labeller`] turns the [`Foreground`] of an image into [`Regions`]. Each [`Region`] is a list of
//! [`Run`]s, so the image is free afterwards. [`Curves`] follows regions' brightness through a video, and
//! a [`Linker`] joins them from slice to slice. A [`Histogram`] finds thresholds.

mod contacts;
mod curves;
mod histogram;
mod holes;
mod labeller;
mod linker;
mod region;
pub mod runs;
mod scan;
mod shape;
mod threshold;
mod union_find;

pub use curves::{Curve, Curves, CurvesParams};
pub use histogram::{Histogram, OtsuThreshold};
pub use holes::Hole;
pub use labeller::{Connectivity, Labeller, Regions};
pub use linker::{Linker, Merge};
pub use meltwatch_core::Run;
pub use region::{BoundingBox, Region};
pub use shape::Shape;
pub use threshold::{Foreground, Threshold};
