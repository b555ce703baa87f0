//! The directory that a job writes its results to.

mod csv;
mod manifest;
mod staging;
#[cfg(test)]
mod tests;

pub use self::csv::CsvFile;
pub use staging::discard_outputs_and_exit;

use manifest::Manifest;
use meltwatch_core::{Error, Result};
use meltwatch_io::write_atomically;
use meltwatch_report::Page;
use serde::Serialize;
use staging::Staging;
use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

const REPORT: &str = "report.html";
pub(crate) const SUMMARY: &str = "summary.json";
const LOCK: &str = ".meltwatch.lock";

/// A locked directory of results, which several threads may write to.
///
/// A job replaces only the files that its own manifest lists, and never an input. Outputs are staged, and
/// [`finish`](Self::finish) publishes them together; until then the previous results are intact.
#[derive(Debug)]
pub struct OutputDirectory {
    root: PathBuf,
    job: String,
    inputs: BTreeSet<PathBuf>,
    manifest: Mutex<Manifest>,
    /// `None` if files are written in place. Declared before the lock, so that it is cleaned up while locked.
    staging: Option<Staging>,
    _lock: File,
}

impl OutputDirectory {
    /// Creates and locks the directory, for a run that replaces the previous results of `job`.
    pub fn create(
        root: impl AsRef<Path>,
        job: &str,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self> {
        let mut directory = Self::resume(root, job, inputs)?;
        directory.staging = Some(Staging::create(&directory.root)?);
        Ok(directory)
    }

    /// Like [`create`](Self::create), for a job that extends its previous results in place, file by file.
    pub fn resume(
        root: impl AsRef<Path>,
        job: &str,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self> {
        let root = root.as_ref().to_owned();
        if root.is_file() {
            return Err(conflict(ErrorKind::NotADirectory, "is a file, not a directory", &root));
        }
        fs::create_dir_all(&root).map_err(with_path(&root))?;
        let lock = lock_directory(&root)?;
        staging::roll_back(&root)?;
        let manifest = Manifest::read(&root, job)?;
        let previous_names = manifest.names().clone();
        let inputs = inputs.into_iter().filter_map(|input| input.as_ref().canonicalize().ok()).collect();
        let directory =
            Self { root, job: job.into(), inputs, manifest: manifest.into(), staging: None, _lock: lock };
        // Fail before the work starts, where the conflict is already known.
        for name in [SUMMARY, REPORT].into_iter().chain(previous_names.iter().map(String::as_str)) {
            directory.ensure_replaceable(name, &previous_names)?;
        }
        Ok(directory)
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// Records `name`, such as `masks/a.png`, as an output. Returns the path to write it to, atomically.
    pub fn register_output(&self, name: &str) -> Result<PathBuf> {
        if !is_relative_name(name) {
            return Err(Error::input(format!("output name {name} is not inside {}", self.root.display())));
        }
        let mut manifest = self.manifest();
        self.ensure_replaceable(name, manifest.names())?;
        let path = match &self.staging {
            Some(staging) => staging.register(name),
            None => manifest.append(name).map(|()| self.root.join(name))?,
        };
        create_parent(&path)?;
        Ok(path)
    }

    /// Writes a file.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.write_with(name, |file| Ok(file.write_all(bytes.as_ref())?))
    }

    /// Writes a file incrementally.
    pub fn write_with(&self, name: &str, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        write_atomically(self.register_output(name)?, write)
    }

    /// Starts a CSV file.
    pub fn csv(&self, name: &str, headings: impl IntoIterator<Item = impl ToString>) -> Result<CsvFile> {
        CsvFile::create(self.register_output(name)?, headings)
    }

    /// Removes at once the job's published files whose names satisfy `is_stale`. For a resumed directory.
    pub fn remove_where(&self, is_stale: impl Fn(&str) -> bool) -> Result<()> {
        self.manifest().remove_where(is_stale, |name| {
            let path = self.root.join(name);
            ignore_not_found(fs::remove_file(&path)).map_err(with_path(&path))
        })
    }

    /// Writes `report.html` and `summary.json`, which gains the version and the job's name, and publishes all outputs.
    pub fn finish(&self, summary: &impl Serialize, page: &Page) -> Result<()> {
        #[derive(Serialize)]
        struct Document<'a, T> {
            meltwatch: &'static str,
            job: &'a str,
            #[serde(flatten)]
            summary: T,
        }
        let document = Document { meltwatch: env!("CARGO_PKG_VERSION"), job: &self.job, summary };
        let json = serde_json::to_string_pretty(&document).map_err(io::Error::from)?;
        self.write(REPORT, page.html())?;
        self.write(SUMMARY, json + "\n")?;
        let Some(staging) = &self.staging else { return Ok(()) };
        let manifest = self.manifest();
        // A file may have appeared during the run.
        staging.output_names().iter().try_for_each(|name| self.ensure_replaceable(name, manifest.names()))?;
        staging.publish(&manifest)
    }

    fn ensure_replaceable(&self, name: &str, previous_names: &BTreeSet<String>) -> Result<()> {
        let path = self.root.join(name);
        if self.is_input(name) {
            return Err(conflict(ErrorKind::AlreadyExists, "is, or is inside, an input of this run", &path));
        }
        match path.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() || !previous_names.contains(name) => {
                Err(conflict(ErrorKind::AlreadyExists, "exists, and was not written by this job", &path))
            }
            _ => Ok(()),
        }
    }

    /// Whether `name` is an input, or lies in a subdirectory that is one.
    fn is_input(&self, name: &str) -> bool {
        let ancestors = Path::new(name).ancestors().filter(|ancestor| !ancestor.as_os_str().is_empty());
        ancestors
            .filter_map(|ancestor| self.root.join(ancestor).canonicalize().ok())
            .any(|path| self.inputs.contains(&path))
    }

    fn manifest(&self) -> MutexGuard<'_, Manifest> {
        self.manifest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Takes an exclusive lock, which the operating system releases when the process ends.
fn lock_directory(root: &Path) -> Result<File> {
    let file = File::options().create(true).append(true).open(root.join(LOCK)).map_err(with_path(root))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            Err(conflict(ErrorKind::ResourceBusy, "is in use by another run", root))
        }
        Err(TryLockError::Error(error)) => Err(with_path(root)(error)),
    }
}

/// Keeps a run from replacing the results in `root` while they are read. Fails if one is under way.
pub(crate) fn lock_for_reading(root: &Path) -> Result<Option<File>> {
    root.read_dir().map_err(with_path(root))?;
    let file = ignore_not_found(File::open(root.join(LOCK)).map(Some)).map_err(with_path(root))?;
    match file.as_ref().map_or(Ok(()), File::try_lock_shared) {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(with_path(root)(io::Error::new(
            ErrorKind::ResourceBusy,
            "holds an unfinished run: its job is still running",
        ))),
        Err(TryLockError::Error(error)) => Err(with_path(root)(error)),
    }
}

fn conflict(kind: ErrorKind, cause: &str, path: &Path) -> Error {
    with_path(path)(io::Error::new(kind, format!("{cause}: choose another `output_directory`")))
}

fn is_relative_name(name: &str) -> bool {
    !name.is_empty()
        && Path::new(name).components().all(|component| matches!(component, Component::Normal(_)))
}

fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).map_err(with_path(parent)))
}

fn ignore_not_found<T: Default>(result: io::Result<T>) -> io::Result<T> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}

fn with_path(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::from(error).in_file(path)
}
