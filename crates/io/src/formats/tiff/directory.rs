//! TIFF's directories of tagged values, classic and BigTIFF.

use crate::file::Input;
use crate::{bail, ensure};
use meltwatch_core::Result;

/// The maximum length of a tag's text. OME describes every plane in one.
const MAX_TEXT_BYTES: u64 = 64 << 20;

/// A TIFF file and the form of its numbers.
pub(super) struct Container {
    pub input: Input,
    pub big_endian: bool,
    /// The bytes in an offset: 4, or 8 in BigTIFF.
    word: usize,
}

/// The tags of one page.
pub(super) struct Directory<'a> {
    file: &'a Container,
    entries: Vec<Entry>,
    /// The offset of the next directory, or 0.
    pub next: u64,
}

struct Entry {
    tag: u16,
    kind: u16,
    count: u64,
    /// The values if they fit in a word, or else their offset.
    field: [u8; 8],
}

impl Container {
    /// The file, and the offset of its first directory.
    pub fn open(input: Input) -> Result<(Self, u64)> {
        let head: [u8; 4] = input.read_array(0)?;
        let file = Self { input, big_endian: head[0] == b'M', word: if head.contains(&43) { 8 } else { 4 } };
        let first = file.decode_number(&file.input.read_bytes(file.word as u64, file.word as u64)?);
        Ok((file, first))
    }

    fn decode_number(&self, bytes: &[u8]) -> u64 {
        let push = |number, &byte| number << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
    }

    pub fn read_directory(&self, offset: u64) -> Result<Directory<'_>> {
        let (word, counter) = (self.word, if self.word == 8 { 8 } else { 2 });
        self.input.ensure_range(offset, counter as u64)?;
        // One read is enough for nearly every directory.
        let mut bytes = self.input.read_bytes(offset, (self.input.len - offset).min(512))?;
        let count = self.decode_number(&bytes[..counter]);
        ensure!(
            (1..=1024).contains(&count),
            CorruptData,
            "is corrupt or unfinished: a directory has {count} entries"
        );
        let end = counter + count as usize * (4 + 2 * word);
        if bytes.len() < end + word {
            bytes = self.input.read_bytes(offset, (end + word) as u64)?;
        }
        let entries = bytes[counter..end].chunks_exact(4 + 2 * word).map(|entry| {
            let mut field = [0; 8];
            field[..word].copy_from_slice(&entry[4 + word..]);
            let (tag, kind) =
                (self.decode_number(&entry[..2]) as u16, self.decode_number(&entry[2..4]) as u16);
            Entry { tag, kind, count: self.decode_number(&entry[4..4 + word]), field }
        });
        Ok(Directory {
            file: self,
            entries: entries.collect(),
            next: self.decode_number(&bytes[end..end + word]),
        })
    }
}

impl Entry {
    /// The bytes in one number. A fraction is two numbers.
    fn width(&self) -> Result<u64> {
        match self.kind {
            1 | 2 | 6 | 7 => Ok(1),
            3 | 8 => Ok(2),
            4 | 5 | 9 | 13 => Ok(4),
            16..=18 => Ok(8),
            kind => bail!(CorruptData, "is corrupt: tag {} has values of type {kind}", self.tag),
        }
    }

    fn size(&self) -> Result<u64> {
        Ok(self.count.saturating_mul(self.width()? * if self.kind == 5 { 2 } else { 1 }))
    }
}

impl Directory<'_> {
    fn find_entry(&self, tag: u16) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.tag == tag && entry.count > 0)
    }

    /// Fills `bytes` from the start of an entry's values.
    fn read_values(&self, entry: &Entry, bytes: &mut [u8]) -> Result<()> {
        if entry.size()? > self.file.word as u64 {
            return self
                .file
                .input
                .read_exact_at(self.file.decode_number(&entry.field[..self.file.word]), bytes);
        }
        bytes.copy_from_slice(&entry.field[..bytes.len()]);
        Ok(())
    }

    fn read_bytes(&self, entry: &Entry, limit: u64) -> Result<Vec<u8>> {
        let size = entry.size()?.min(limit);
        self.file.input.ensure_range(0, size)?;
        let mut bytes = vec![0; size as usize];
        self.read_values(entry, &mut bytes)?;
        Ok(bytes)
    }

    /// A tag's first number.
    pub fn read_first(&self, tag: u16) -> Result<Option<u64>> {
        let Some(entry) = self.find_entry(tag) else { return Ok(None) };
        let bytes = &mut [0; 8][..entry.width()? as usize];
        self.read_values(entry, bytes)?;
        Ok(Some(self.file.decode_number(bytes)))
    }

    /// Up to `limit` of a tag's numbers; none if it is absent.
    pub fn read_numbers(&self, tag: u16, limit: usize) -> Result<Vec<u64>> {
        let Some(entry) = self.find_entry(tag) else { return Ok(Vec::new()) };
        let width = entry.width()?;
        let bytes = self.read_bytes(entry, width * limit as u64)?;
        Ok(bytes.chunks_exact(width as usize).map(|bytes| self.file.decode_number(bytes)).collect())
    }

    /// A tag's text; "" if it is absent.
    pub fn read_text(&self, tag: u16) -> Result<String> {
        let Some(entry) = self.find_entry(tag) else { return Ok(String::new()) };
        Ok(String::from_utf8_lossy(&self.read_bytes(entry, MAX_TEXT_BYTES)?).trim_end_matches('\0').into())
    }
}
