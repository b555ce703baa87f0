//! `ct pores` and `ct correlate`.

mod charts;
mod correlate;
pub mod pictures;
mod pores;
mod scan;
mod summary;

pub use correlate::{CorrelateOptions, CorrelateSummary, correlate};
pub use pores::{PoresOptions, PoresSummary, pores};
pub use scan::ScanOptions;
