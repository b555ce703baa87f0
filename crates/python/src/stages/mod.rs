//! The stages that are useful without a pipeline.

pub mod features;
pub mod forest;
pub mod kmeans;
pub mod metrics;
pub mod regions;
