//! Anomalies, parts and indications in optical tomography layers.

pub mod evaluation;
mod linear;
pub mod monitor;
pub mod parts;
mod run_map;
pub mod segmenter;
