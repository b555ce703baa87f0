//! The command as a user runs it.

mod browser;
mod ct;
mod demo;
mod frame;
mod hotspots;
mod layers;
mod support;
mod training;
mod watch;
