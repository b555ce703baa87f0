//! The method of Bugatti and Colosimo: each bright region's mean brightness over the next frames is a
//! curve, and a classifier distinguishes slow cooling from fast cooling.

mod collector;
mod curve_set;
mod fit;
mod inputs;
mod method;
mod model;
mod normalisation;
mod scores;
mod stages;

use collector::{Collector, CurveConfig};
pub use curve_set::{CurveOrigin, CurveSet, CurveSetParams};
pub use fit::ModelParams;
pub use inputs::Inputs;
pub use meltwatch_classifiers::Voting;
pub use method::DetectionMethod;
pub use model::{Method, Model};
pub use scores::ClassifierScores;
pub(crate) use stages::{ModelRole, PaperStages};
