//! Finds defects in laser powder bed fusion while the part is printed, and checks them against CT.
//!
//! | To | Start at |
//! |---|---|
//! | Alarm on hot-spots in video | [`hotspots::Detector`] |
//! | Find parts and anomalies in layer images, with or without a model | [`layers::monitor`] |
//! | Learn from labelled layers | [`layers::segmenter::Segmenter`] |
//! | Find pores in a CT scan, and check the anomalies against them | [`ct`] |
//! | Give each part one verdict from all three sensors | [`assessment::Assessment`] |
//! | Name the parts, and map pixels to the plate | [`geometry`], [`Calibration`] |
//! | Compose a custom pipeline | [`regions`], [`kmeans`], [`features`], [`classifiers`], [`unet`], [`registration`], [`metrics`] |
//! | Read files, draw results, simulate data, or run a complete command | [`io`], [`report`], [`sim`], [`jobs`] |
//!
//! Each module but `regions` and `geometry` is a cargo feature of the same name, and is on by default.
//!
//! # A first program
//!
//! Everything is made in one way: `params()`, setters, then `build` or `fit`, which checks the settings.
//!
//! ```
//! use meltwatch::hotspots::Detector;
//! use meltwatch::ndarray::{Array2, s};
//!
//! let mut detector = Detector::params().fps(300.0).build((64, 128))?;
//! let mut alarms = Vec::new();
//! for id in 0..40 {
//!     // A laser crosses a grey bed. From frame 20, it leaves a spot behind.
//!     let (mut frame, x) = (Array2::from_elem((64, 128), 90u8), 12 * id % 108);
//!     frame.slice_mut(s![20..36, x..x + 16]).fill(255);
//!     if id >= 20 {
//!         frame.slice_mut(s![26..31, 16..21]).fill(250 - id as u8);
//!     }
//!     let outcome = detector.push(id as u64, frame.view())?;
//!     alarms.extend(outcome.alarms().map(|event| (event.x.round(), event.y.round())));
//!     // The first frames initialise the model of the scene.
//!     assert_eq!(outcome.not_assessed().is_some(), id < 3);
//! }
//! assert_eq!(alarms, [(18.0, 28.0)]);
//! # Ok::<(), meltwatch::Error>(())
//! ```
//!
//! # Conventions
//!
//! - A [`Verdict`] is normal, anomalous or **not assessed**, and comes with its [`Coverage`]. Missing data is never normal.
//! - Invalid input gives an [`Error`], whose [`ErrorKind`] callers can match on, and never a panic.
//! - Arrays are (row, column) and points are (x, y, z). Lengths are millimetres from the centre of the
//!   first cell. [`camera_view`] wraps a camera's padded buffer.
//! - Long calls use the caller's rayon pool, and take a [`Progress`] that can cancel them.
//! - One seed gives the same result on any number of threads.

#[cfg(feature = "assessment")]
pub use meltwatch_assessment as assessment;
#[cfg(feature = "classifiers")]
pub use meltwatch_classifiers as classifiers;
pub use meltwatch_core::*;
#[cfg(feature = "ct")]
pub use meltwatch_ct as ct;
#[cfg(feature = "features")]
pub use meltwatch_features as features;
pub use meltwatch_geometry as geometry;
#[cfg(feature = "hotspots")]
pub use meltwatch_hotspots as hotspots;
#[cfg(feature = "io")]
pub use meltwatch_io as io;
#[cfg(feature = "jobs")]
pub use meltwatch_jobs as jobs;
#[cfg(feature = "kmeans")]
pub use meltwatch_kmeans as kmeans;
#[cfg(feature = "layers")]
pub use meltwatch_layers as layers;
#[cfg(feature = "metrics")]
pub use meltwatch_metrics as metrics;
pub use meltwatch_regions as regions;
#[cfg(feature = "registration")]
pub use meltwatch_registration as registration;
#[cfg(feature = "report")]
pub use meltwatch_report as report;
#[cfg(feature = "sim")]
pub use meltwatch_sim as sim;
#[cfg(feature = "unet")]
pub use meltwatch_unet as unet;
pub use ndarray;

/// Runs the README's programs as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
