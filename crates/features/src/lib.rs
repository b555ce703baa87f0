//! Image filters and feature banks for classifying pixels: tiled, vectorised and threaded.
//!
//! A [`Feature`] is a formula over the image, a [`Bank`] is a list of them, and a [`FeatureExtractor`] computes a bank
//! over any [`Tile`]s of an image, so that the features of a large layer never have to be held at once.
//! [`Bank::paper`] and [`Bank::default`] are built in, and a [`Filter`] adds a custom one.
//!
//! Images are mirrored at their edges, as OpenCV's default border and SciPy's `mirror_index` are.

mod bank;
mod extractor;
mod feature;
mod filter;
mod global;
#[cfg(feature = "imageproc")]
mod imageproc_filter;
mod kernels;
mod normalise;
mod plane;
mod presets;
mod step;
mod tile;

pub use bank::Bank;
pub use extractor::{FeatureExtractor, TileFeatures};
pub use feature::Feature;
pub use filter::Filter;
pub use normalise::{Normalisation, Scale};
pub use step::Gabor;
pub use tile::Tile;
#[cfg(feature = "imageproc")]
pub use {imageproc, imageproc_filter::ImageprocFilter};
