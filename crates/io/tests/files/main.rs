//! Files as cameras, printers, scanners and people write them, valid and corrupt.

mod corrupt;
mod directories;
mod formats;
mod geometry;
mod masks;
mod metadata;
mod models;
mod real;
mod support;
mod tables;
mod videos;
mod writing;
