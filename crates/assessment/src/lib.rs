//! Joins the results of video, layers and CT in the plate frame, and gives each part a verdict.
//!
//! Each pipeline's result converts to a [`SensorResult`]. [`AssessmentParams::run`] joins their detections into
//! ranked [`Finding`]s, and applies the acceptance [`Limits`] to each part.

mod chance;
mod compatibility;
mod conversions;
mod finding;
mod input;
mod join;
mod limits;
mod params;
mod parts;
mod records;
#[cfg(test)]
mod tests;

pub use chance::SensorAgreement;
pub use finding::{DetectionRef, Finding};
pub use input::{Detection, DetectionKind, PartMeasurement, Sensor, SensorResult, Tolerance};
pub use limits::{Limits, PartLimits};
pub use params::{Assessment, AssessmentParams};
pub use parts::{PartAssessment, SensorCoverage};
pub use records::{DetectionRecord, SummaryRecord};
