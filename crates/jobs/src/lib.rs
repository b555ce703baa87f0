//! Files in, results out: one function for each meltwatch command.

pub mod assess;
pub mod ct;
pub mod demo;
pub mod hotspots;
pub mod info;
pub mod layers;
pub mod output;
pub mod plate;
