use crate::{ensure, with_path};
use meltwatch_core::Result;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// A buffered file that is written under a hidden name and renamed when it is committed.
/// If it is dropped before then, it is removed, and an older file is unchanged.
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    writer: BufWriter<NamedTempFile>,
}

impl AtomicFile {
    /// Starts a file. Its directory is created if it is missing.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        with_path(path, || {
            let directory =
                path.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."));
            std::fs::create_dir_all(directory)?;
            // `create_new` gives the default permissions; a temporary file would be private to its owner.
            let file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
            Ok(Self { path: path.into(), writer: BufWriter::with_capacity(1 << 16, file) })
        })
    }

    /// Renames the file, replacing any older one.
    pub fn commit(self) -> Result<()> {
        with_path(&self.path, || {
            let file = self.writer.into_inner().map_err(|error| error.into_error())?;
            file.persist(&self.path).map_err(|error| error.error)?;
            Ok(())
        })
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Writes an [`AtomicFile`] in one call: `path` holds either the old content or all of the new.
pub fn write_atomically(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut file = AtomicFile::create(&path)?;
    with_path(path.as_ref(), || write(&mut file))?;
    file.commit()
}

/// Fails if writing `output` would replace one of the `inputs`, under whatever name.
pub fn check_not_input(output: impl AsRef<Path>, inputs: &[impl AsRef<Path>]) -> Result<()> {
    let output = output.as_ref();
    let Ok(existing) = output.canonicalize() else { return Ok(()) };
    with_path(output, || {
        let is_input =
            inputs.iter().any(|input| input.as_ref().canonicalize().is_ok_and(|input| input == existing));
        ensure!(!is_input, Io, "is an input and would be overwritten: choose another output path");
        Ok(())
    })
}
