//! `hotspots detect` and `hotspots train`.

mod detect;
mod page;
pub mod pictures;
mod summary;
mod tables;
mod train;

pub use detect::{DetectOptions, detect};
pub use summary::{DetectSummary, EventRow};
pub use tables::{read_scan_log, read_zones};
pub use train::{HotspotTrainOptions, HotspotTrainSummary, train};
