//! The C interface: the detector, the layer monitor, and the models, geometry and calibrations that they take.
//!
//! `include/meltwatch.h` is generated from this crate, and `docs/c.md` is its guide.
//!
//! # Safety
//!
//! All functions have one contract. A pointer is null, or valid for its type and stated length during the call.
//! A struct with a `struct_size` has that many bytes. A string ends with NUL. A handle comes from this library
//! and has not been freed, and a detector or monitor is used by one thread at a time.

#![allow(unsafe_code, reason = "a C interface takes raw pointers")]
#![allow(clippy::missing_safety_doc, reason = "the crate's documentation states the one contract")]
#![deny(clippy::undocumented_unsafe_blocks)]

mod detector;
mod event;
mod image;
mod indication;
mod inputs;
mod monitor;
mod pointers;
mod status;

pub use detector::*;
pub use event::*;
pub use image::*;
pub use indication::*;
pub use inputs::*;
pub use monitor::*;
pub use status::*;
