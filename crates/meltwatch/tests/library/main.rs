//! The library as an integrator sees it: through the facade alone.

mod allocation;
mod cancelling;
mod ct;
mod real_video;
mod segmenter;
mod simulated_video;
mod stored_models;
mod support;
mod traits;
mod transforms;
