//! Simulated videos, layers and CT scans with known truth.

pub mod ct;
pub mod layers;
pub mod plate;
mod random;
pub mod video;
