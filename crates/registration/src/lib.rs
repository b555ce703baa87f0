//! Typed affine transforms, resampling and registration of volumes.
//!
//! A [`Point`], [`Grid`] or [`Volume`] belongs to a [`Space`], and an [`Affine`] maps one space
//! to another, so a transform cannot be applied backwards. There are three ways to fit one:
//!
//! | From | Call |
//! |---|---|
//! | Pairs of points | [`fit_landmarks`] |
//! | The outlines of two [`Solid`]s | [`register`], or [`FitParams::outlines`] |
//! | The values of two [`Volume`]s, under a [`Similarity`] | [`FitParams::values`] |

mod affine;
pub mod calibration;
mod fit;
mod kd_tree;
mod landmarks;
mod outline;
mod params;
mod pose;
mod similarity;
mod solid;
mod space;
mod values;
mod volume;
mod warp;

pub use affine::{Affine, Decomposition, Transform};
pub use fit::{EndTruncation, Fit, MachinedSurface, RegistrationIssue, TerminationReason};
pub use kd_tree::KdTree;
pub use landmarks::{Landmark, LandmarkFit, TransformModel, fit_landmarks};
pub use params::{FitParams, register};
pub use similarity::{CrossCorrelation, MutualInformation, Overlap, Similarity};
pub use solid::Solid;
pub use space::{Ct, Grid, Ot, Point, Space};
pub use volume::{Interpolation, Volume, resample_image};
