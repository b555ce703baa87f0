//! Pores in X-ray CT, and their agreement with the anomalies in the layers.
//!
//! [`Correlation`] is the complete pipeline:
//!
//! ```
//! use meltwatch_ct::Correlation;
//! use meltwatch_sim::ct::Specimen;
//!
//! let specimen = Specimen::params().size(5.0, 4.8).pores(10).false_anomalies(2).build()?;
//! let params = Correlation::params().pixel_size(0.125).layer_height(0.06);
//! // A layer monitor's results can replace the masks.
//! let correlation = params.run(&specimen.scan(), &specimen.layers(), specimen.masks().view())?;
//! assert_eq!((correlation.pores_matched, correlation.pores), (Some(8), 10));
//! # Ok::<(), meltwatch_core::Error>(())
//! ```
//!
//! Its stages also work alone. [`Pores`] reads a scan slice by slice, [`Anomalies`] joins the layers' masks in
//! three dimensions, and [`correlate`] gives their [`Agreement`] under a transform.

mod agreement;
mod anomalies;
mod correlation;
mod defect_fit;
mod mapping;
mod match_rate;
mod pores;

pub use agreement::{Agreement, AgreementParams, MatchStatus, correlate};
pub use anomalies::{Anomalies, Anomaly, LayerMask};
pub use correlation::{
    CorrelatedAnomaly, CorrelatedPore, Correlation, CorrelationParams, CorrelationVolumes,
    IndicationLocation, LayerGap, MachinedFace, MonitoredBuild, MonitoredLayer, MonitoredPart, PartSelector,
    PoseSource, Registration,
};
pub use defect_fit::DefectFit;
pub use match_rate::{DetectionCapability, MatchRate, SizeClass};
pub use pores::{
    IntensityStatistics, Pore, PoreClass, Pores, PoresParams, ScanGap, ScanStatistics, SliceCounts, Wall,
};
