//! What the fuzz targets share.

use meltwatch_core::{Frames, Image};
use std::path::PathBuf;
use std::sync::LazyLock;

/// Writes a file into this process's temporary directory.
pub fn write(name: &str, bytes: &[u8]) -> PathBuf {
    static DIRECTORY: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    let path = DIRECTORY.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// Opens `bytes` as a file with this name, and reads its first and last images. Errors are expected.
pub fn read(name: &str, bytes: &[u8]) {
    let Ok(source) = meltwatch_io::open(write(name, bytes), &Default::default()) else { return };
    let (info, mut image) = (source.info(), Image::default());
    for index in [0, info.len - 1] {
        if source.read_into(index, &mut image).is_ok() {
            assert_eq!(image.dim(), info.dim);
        }
    }
}
