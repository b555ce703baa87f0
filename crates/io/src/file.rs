//! Positioned reads, so that several threads share one open file without a lock.

use crate::ensure;
use meltwatch_core::Result;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

/// An open file and its length. Nothing is allocated for bytes that the file does not have.
#[derive(Clone)]
pub(crate) struct Input {
    file: Arc<File>,
    pub len: u64,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        // Opening a named pipe would block, so the type is checked first.
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), UnsupportedFormat, "is not a regular file");
        Ok(Self { file: Arc::new(File::open(path)?), len: metadata.len() })
    }

    /// Fails unless the file has `count` bytes at `offset`.
    pub fn ensure_range(&self, offset: u64, count: u64) -> Result<()> {
        let end = offset.saturating_add(count);
        ensure!(
            end <= self.len,
            CorruptData,
            "is truncated: it has {} bytes, expected at least {end}",
            self.len
        );
        Ok(())
    }

    pub fn read_exact_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.ensure_range(offset, bytes.len() as u64)?;
        Ok(read_exact_at(&self.file, offset, bytes)?)
    }

    pub fn read_bytes(&self, offset: u64, count: u64) -> Result<Vec<u8>> {
        self.ensure_range(offset, count)?;
        let mut bytes = vec![0; count as usize];
        self.read_exact_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    pub fn read_array<const N: usize>(&self, offset: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// A little-endian number.
    pub fn read_u32(&self, offset: u64) -> Result<u32> {
        self.read_array(offset).map(u32::from_le_bytes)
    }

    /// A little-endian number.
    pub fn read_u16(&self, offset: u64) -> Result<u16> {
        self.read_array(offset).map(u16::from_le_bytes)
    }

    /// The first `count` bytes, or all of a shorter file.
    pub fn read_head(&self, count: u64) -> Result<Vec<u8>> {
        self.read_bytes(0, count.min(self.len))
    }

    pub fn read_all(&self, limit: u64) -> Result<Vec<u8>> {
        ensure!(
            self.len <= limit,
            LimitExceeded,
            "has {} bytes, which exceeds the limit of {limit} for this kind of file",
            self.len
        );
        self.read_bytes(0, self.len)
    }

    pub fn reader_at(&self, offset: u64) -> OffsetReader {
        OffsetReader { file: self.file.clone(), offset }
    }
}

/// A file from some offset on.
pub(crate) struct OffsetReader {
    file: Arc<File>,
    offset: u64,
}

impl Read for OffsetReader {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(&*self.file, bytes, self.offset)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(&*self.file, bytes, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

pub(crate) fn read_exact_at(file: &Arc<File>, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    OffsetReader { file: file.clone(), offset }.read_exact(bytes)
}

pub(crate) fn write_all_at(file: &File, mut offset: u64, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::write_at(file, bytes, offset)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_write(file, bytes, offset)?;
        if count == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
        (offset, bytes) = (offset + count as u64, &bytes[count..]);
    }
    Ok(())
}

/// A path's extension in lower case, or "".
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A path's file name without its extension.
pub(crate) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
