//! Limits on size. Each is checked before the memory is allocated.

use crate::ensure;
use meltwatch_core::Result;

/// The maximum pixel count of one image: 16,384 x 16,384.
pub const MAX_PIXELS: usize = 1 << 28;
/// The maximum image count of one file or directory.
pub const MAX_FRAMES: usize = 100_000_000;
/// The maximum size of a table or of voxels stored as text.
pub(crate) const MAX_TEXT_BYTES: u64 = 256 << 20;
/// The maximum size of data that must be held in memory.
pub(crate) const MAX_IN_MEMORY_BYTES: u64 = 2 << 30;

/// Deflate's maximum ratio of decoded to stored bytes.
pub(crate) const DEFLATE_RATIO: u64 = 1032;

/// Returns (rows, columns) if they are within the limit.
pub(crate) fn validate_dim(rows: u64, columns: u64) -> Result<(usize, usize)> {
    ensure!(rows > 0 && columns > 0, CorruptData, "the image is empty: {columns} x {rows} pixels");
    ensure!(
        rows.saturating_mul(columns) <= MAX_PIXELS as u64,
        LimitExceeded,
        "an image of {columns} x {rows} pixels exceeds the limit of {MAX_PIXELS} pixels"
    );
    Ok((rows as usize, columns as usize))
}

/// Returns `image_count` if it is within the limit.
pub(crate) fn validate_len(image_count: u64) -> Result<usize> {
    ensure!(image_count > 0, InvalidInput, "contains no images");
    ensure!(
        image_count <= MAX_FRAMES as u64,
        LimitExceeded,
        "{image_count} images exceed the limit of {MAX_FRAMES}"
    );
    Ok(image_count as usize)
}

/// Rejects `stored` bytes that cannot decode to `decoded` bytes at the codec's `max_ratio`.
pub(crate) fn ensure_expansion(decoded: u64, stored: u64, max_ratio: u64) -> Result<()> {
    ensure!(
        decoded <= stored.saturating_mul(max_ratio),
        CorruptData,
        "is truncated or corrupt: {stored} bytes cannot encode the stated {decoded} bytes of pixels"
    );
    Ok(())
}
