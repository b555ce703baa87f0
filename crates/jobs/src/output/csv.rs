use meltwatch_core::Result;
use meltwatch_io::AtomicFile;
use meltwatch_report::{Cell, CsvWriter};
use std::path::PathBuf;

/// A CSV file that is being written. It appears on [`finish`](Self::finish), and not at all if dropped.
pub struct CsvFile {
    writer: CsvWriter<AtomicFile>,
    path: PathBuf,
}

impl CsvFile {
    pub(super) fn create(path: PathBuf, headings: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        Ok(Self { writer: CsvWriter::new(AtomicFile::create(&path)?, headings)?, path })
    }

    /// Writes a row, such as one from [`row!`](meltwatch_report::row).
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) -> Result<()> {
        self.writer.row(cells).map_err(|error| error.in_file(&self.path))
    }

    /// Commits the file.
    pub fn finish(self) -> Result<()> {
        self.writer.finish().and_then(AtomicFile::commit).map_err(|error| error.in_file(self.path))
    }
}
