//! Segmentation, registration and correlation against planted truth.

mod pipeline;
mod registration;
mod segmentation;
