//! Which part is affected, where, since which layer and how badly.
//!
//! A [`Monitor`] takes the layers of a build in order. It compares each with the image that its geometry and history
//! lead it to expect, and joins what deviates into [`Indication`]s. An [`Inspector`] assesses one layer by itself.
//!
//! ```
//! use meltwatch_layers::monitor::Monitor;
//!
//! let mut monitor = Monitor::params().pixel_size(0.125).layer_height(0.06).build()?;
//! for number in 1..=6 {
//!     let mut layer = ndarray::Array2::<u16>::zeros((80, 80));
//!     layer.slice_mut(ndarray::s![10..70, 10..70]).fill(4000);
//!     if (3..=4).contains(&number) {
//!         layer.slice_mut(ndarray::s![30..38, 40..48]).fill(5200);
//!     }
//!     let report = monitor.push_layer(number, layer.view())?;
//!     println!("layer {number}: {}", report.verdict);
//! }
//! let indication = &monitor.results().indications[0];
//! assert_eq!((indication.part, indication.first_layer, indication.last_layer), (Some(1), 3, 4));
//! # Ok::<(), meltwatch_core::Error>(())
//! ```

mod accounting;
mod assess;
mod cells;
mod expected;
mod indication;
mod input;
mod inspector;
mod linking;
mod measurement;
mod nominal;
mod params;
mod pipeline;
mod position;
mod report;
mod results;
mod sensor;
mod tracking;
mod trend;
mod voids;

pub use indication::Indication;
pub use input::{LayerFailure, LayerInput};
pub use inspector::{Inspection, Inspector, InspectorParams};
pub use measurement::LayerMeasurement;
pub use params::MonitorParams;
pub use pipeline::{Monitor, MonitorState};
pub use report::{AnomalySection, LayerReport, PartStatistics};
pub use results::{BuildResults, Departure, LayerRecord};

#[cfg(test)]
mod tests;
