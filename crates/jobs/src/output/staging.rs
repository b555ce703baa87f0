//! Replaces one set of files by another as a transaction.
//!
//! Outputs are written to `new/`. Publishing lists them and their predecessors in two journals, moves the
//! predecessors to `old/` and the outputs into the directory, and commits by removing the journal of outputs.
//! If that journal still exists after an error or a crash, the moves are reversed.

use super::manifest::{Manifest, encode_names, read_names};
use super::{SUMMARY, create_parent, ignore_not_found, with_path};
use meltwatch_core::Result;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(super) const STAGING: &str = ".meltwatch.staging";
const NEW: &str = "new";
const OLD: &str = "old";
const NEW_JOURNAL: &str = "new.journal";
const OLD_JOURNAL: &str = "old.journal";

/// The output directories of this process that have staged outputs.
static STAGED_ROOTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn lock_staged_roots() -> MutexGuard<'static, Vec<PathBuf>> {
    STAGED_ROOTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the process without waiting for its jobs. Their staged outputs are discarded, so the previous results
/// stay intact; a publication that is under way completes first.
pub fn discard_outputs_and_exit(exit_code: u8) -> ! {
    let roots = lock_staged_roots();
    for root in roots.iter() {
        // What remains is removed by the next run.
        let _ = roll_back(root);
    }
    std::process::exit(exit_code.into())
}

/// The unpublished outputs of a run. Dropping it discards them.
#[derive(Debug)]
pub(super) struct Staging {
    root: PathBuf,
    path: PathBuf,
    names: Mutex<BTreeSet<String>>,
}

impl Staging {
    pub fn create(root: &Path) -> Result<Self> {
        let path = root.join(STAGING);
        fs::create_dir(&path).map_err(with_path(&path))?;
        lock_staged_roots().push(root.into());
        Ok(Self { root: root.into(), path, names: Mutex::default() })
    }

    /// Records an output, and returns its staged path.
    pub fn register(&self, name: &str) -> PathBuf {
        self.output_names().insert(name.into());
        self.path.join(NEW).join(name)
    }

    pub fn output_names(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Replaces the files of the `previous` run by the outputs.
    pub fn publish(&self, previous: &Manifest) -> Result<()> {
        let _roots = self.move_files(previous)?;
        let journal = self.path.join(NEW_JOURNAL);
        fs::remove_file(&journal).map_err(with_path(&journal))?;
        sync_directory(&self.path)?;
        // Subdirectories that held only previous results are now empty; removing any other fails.
        for directory in parent_directories(previous.names()).iter().rev() {
            if !directory.as_os_str().is_empty() {
                let _ = fs::remove_dir(self.root.join(directory));
            }
        }
        Ok(())
    }

    /// Everything up to the commit. The guard keeps [`discard_outputs_and_exit`] waiting.
    pub(super) fn move_files(&self, previous: &Manifest) -> Result<MutexGuard<'static, Vec<PathBuf>>> {
        let (new, old) = (self.path.join(NEW), self.path.join(OLD));
        let written: Vec<_> =
            self.output_names().iter().filter(|name| new.join(name).exists()).cloned().collect();
        let manifest = new.join(previous.file_name());
        fs::write(&manifest, encode_names(&written)).map_err(with_path(&manifest))?;
        // The summary leaves first and arrives last, so a directory that has one holds one complete run.
        let in_publishing_order = |names: Vec<String>| {
            let mut names = [vec![previous.file_name().to_owned()], names].concat();
            names.sort_by_key(|name| name == SUMMARY);
            names
        };
        let new_names = in_publishing_order(written);
        let old_names = in_publishing_order(previous.names().iter().cloned().collect());

        let mut unsynced: Vec<_> = new_names.iter().map(|name| new.join(name)).collect();
        for (journal, names) in [(OLD_JOURNAL, &old_names), (NEW_JOURNAL, &new_names)] {
            let path = self.path.join(journal);
            fs::write(&path, encode_names(names)).map_err(with_path(&path))?;
            unsynced.push(path);
        }
        unsynced.par_iter().try_for_each(|path| {
            File::options().write(true).open(path).and_then(|file| file.sync_all()).map_err(with_path(path))
        })?;
        sync_directory(&self.path)?;

        let roots = lock_staged_roots();
        old_names.iter().rev().try_for_each(|name| move_file(name, &self.root, &old))?;
        new_names.iter().try_for_each(|name| move_file(name, &new, &self.root))?;
        parent_directories(&new_names)
            .iter()
            .try_for_each(|directory| sync_directory(&self.root.join(directory)))?;
        Ok(roots)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let mut roots = lock_staged_roots();
        roots.retain(|root| *root != self.root);
        // If this fails, the journals remain, and the next run repeats it.
        let _ = roll_back(&self.root);
    }
}

/// Reverses an uncommitted publication in `root`, and removes the staging directory. It is idempotent.
pub(super) fn roll_back(root: &Path) -> Result<()> {
    let staging = root.join(STAGING);
    let (new, journal) = (staging.join(NEW), staging.join(NEW_JOURNAL));
    if journal.exists() {
        let new_names = read_names(&journal)?;
        let mut published = new_names.iter().rev().filter(|name| !new.join(name).exists());
        published.try_for_each(|name| move_file(name, root, &new))?;
        let old_names = read_names(&staging.join(OLD_JOURNAL))?;
        old_names.iter().try_for_each(|name| move_file(name, &staging.join(OLD), root))?;
        fs::remove_file(&journal).map_err(with_path(&journal))?;
    }
    ignore_not_found(fs::remove_dir_all(&staging)).map_err(with_path(&staging))
}

/// Moves `name` between two directories, if it exists.
fn move_file(name: &str, from: &Path, to: &Path) -> Result<()> {
    let (source, destination) = (from.join(name), to.join(name));
    if source.symlink_metadata().is_err() {
        return Ok(());
    }
    create_parent(&destination)?;
    fs::rename(source, &destination).map_err(with_path(&destination))
}

fn parent_directories<'a>(names: impl IntoIterator<Item = &'a String>) -> BTreeSet<&'a Path> {
    names.into_iter().flat_map(|name| Path::new(name).ancestors().skip(1)).collect()
}

/// Makes a directory's entries durable. Windows cannot open a directory, and journals its renames.
fn sync_directory(path: &Path) -> Result<()> {
    if cfg!(unix) {
        File::open(path).and_then(|directory| directory.sync_all()).map_err(with_path(path))?;
    }
    Ok(())
}
