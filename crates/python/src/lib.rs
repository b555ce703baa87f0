//! `meltwatch._native`: converts Python's arguments for the library, and its results for Python.
//!
//! The doc comments of classes and functions are their docstrings. `meltwatch/_native.pyi` has their types.

#![cfg(feature = "extension")]

mod assessment;
mod calibration;
mod commands;
mod convert;
mod ct;
mod detector;
mod error;
mod execution;
mod files;
mod frames;
mod geometry;
mod hotspot_model;
mod monitor;
mod registration;
mod segmenter;
mod simulators;
mod stages;
mod training;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        assessment::assess,
        calibration::{Calibration, fit_calibration},
        commands::{
            run_assess, run_ct_correlate, run_ct_pores, run_demo, run_hotspots_detect, run_hotspots_train,
            run_info, run_layers_evaluate, run_layers_segment, run_layers_train,
        },
        ct::{correlate, find_pores},
        detector::{Detector, FrameResult, detect_hotspots},
        files::{Layers, Masks, read_image},
        frames::Frames,
        geometry::{Geometry, align_layers},
        hotspot_model::HotspotModel,
        monitor::{LayerRecords, Monitor},
        registration::{Solid, fit_landmarks, register_solids, register_volumes, resample_volume},
        segmenter::Segmenter,
        simulators::{simulate_layers, simulate_plate, simulate_specimen, simulate_video},
        stages::{
            features::Bank,
            forest::Forest,
            kmeans::KMeans,
            metrics::{fit_pod, score_labels, split_folds},
            regions::{find_otsu_threshold, label_regions},
        },
        training::evaluate_segmenter,
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const UNLABELLED: u8 = meltwatch::io::UNLABELLED;
}
