//! Features that are not local, and take a pass over the full image before any tile.

pub(crate) mod background;
pub(crate) mod canny;
