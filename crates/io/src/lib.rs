//! Videos, layer directories, volumes, masks, tables and model files.
//!
//! | To read | Call |
//! |---|---|
//! | A video or a volume, from a file or a directory | [`open`] |
//! | The layers of a build | [`Layers::open`] |
//! | Images to train on | [`Layers::open_collection`] |
//! | Labels | [`Masks::open_as`], [`MaskVolume::open`], [`read_mask`] |
//! | One image | [`read_image`] |
//! | A table | [`Table::read`] |
//! | A model | [`load_model`] |
//!
//! Values are never stretched, every error names its file, and every write is atomic.

mod atomic;
pub mod build_files;
mod clock;
mod colour;
mod directory;
mod file;
mod formats;
mod layers;
mod limits;
mod masks;
mod model;
mod names;
mod options;
mod orientation;
mod sample;
mod source;
mod stack;
mod table;
mod units;
mod volume_geometry;
mod write;

pub use atomic::{AtomicFile, check_not_input, write_atomically};
pub use colour::ColourChannel;
pub use directory::has_images;
pub use layers::{Layer, Layers};
pub use limits::{MAX_FRAMES, MAX_PIXELS};
pub use masks::{MaskClass, MaskMapping, MaskRole, MaskVolume, Masks, UNLABELLED, read_mask};
pub use meltwatch_core::model::{HOTSPOT_MODEL, LAYER_MODEL};
pub use model::{check_model_output, load_model, model_checksum, model_kind, save_model};
pub use options::{RawShape, ReadOptions};
pub use sample::SampleType;
pub use source::{Source, open, read_image};
pub use table::{Row, Table};
pub use volume_geometry::VolumeGeometry;
pub use write::{StackScale, write_class_mask, write_image, write_mask, write_nrrd, write_tiff};

/// Calls [`bail!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let is_valid: bool = $condition;
        if !is_valid {
            $crate::bail!($($error)+);
        }
    };
}

/// Returns an error of an [`ErrorKind`](meltwatch_core::ErrorKind), or `Ambiguous("parameter")`, with a formatted message.
macro_rules! bail {
    (Ambiguous($parameter:expr), $($message:tt)+) => {
        return Err(meltwatch_core::Error::ambiguous_input(format!($($message)+), $parameter))
    };
    ($kind:ident, $($message:tt)+) => {
        return Err(meltwatch_core::Error::new(meltwatch_core::ErrorKind::$kind, format!($($message)+)))
    };
}

use {bail, ensure};

/// Runs `operation`, and attaches `path` to its error.
fn with_path<T>(
    path: &std::path::Path,
    operation: impl FnOnce() -> meltwatch_core::Result<T>,
) -> meltwatch_core::Result<T> {
    operation().map_err(|error| error.in_file(path))
}

/// An error for data that a decoder rejected with `source`.
fn decode_error(source: impl std::error::Error + Send + Sync + 'static) -> meltwatch_core::Error {
    meltwatch_core::Error::corrupt_data(format!("is truncated or corrupt ({source})")).with_source(source)
}

/// An error for text that does not parse as the parameter `name`.
fn parse_error(name: &'static str, text: &str, expected: &str) -> meltwatch_core::Error {
    meltwatch_core::Error::InvalidParameter { name, actual: format!("{text:?}"), expected: expected.into() }
}
