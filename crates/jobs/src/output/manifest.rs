use super::{ignore_not_found, is_relative_name, with_path};
use meltwatch_core::Result;
use meltwatch_io::write_atomically;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

/// The names of the files that one job wrote to a directory: a hidden file with one JSON string a line.
#[derive(Debug)]
pub(super) struct Manifest {
    file_name: String,
    path: PathBuf,
    names: BTreeSet<String>,
}

impl Manifest {
    pub fn read(root: &Path, job: &str) -> Result<Self> {
        let file_name = format!(".meltwatch-{job}");
        let path = root.join(&file_name);
        Ok(Self { names: read_names(&path)?.into_iter().collect(), file_name, path })
    }

    pub fn file_name(&self) -> &str {
        &self.file_name
    }

    pub fn names(&self) -> &BTreeSet<String> {
        &self.names
    }

    pub fn append(&mut self, name: &str) -> Result<()> {
        if !self.names.contains(name) {
            let file = File::options().create(true).append(true).open(&self.path);
            file.and_then(|mut file| file.write_all(encode_names([name]).as_bytes()))
                .map_err(with_path(&self.path))?;
            self.names.insert(name.into());
        }
        Ok(())
    }

    /// Calls `remove` for each name that satisfies `is_stale`, and then drops those names.
    pub fn remove_where(
        &mut self,
        is_stale: impl Fn(&str) -> bool,
        remove: impl Fn(&str) -> Result<()>,
    ) -> Result<()> {
        let stale: BTreeSet<_> = self.names.iter().filter(|name| is_stale(name)).cloned().collect();
        if stale.is_empty() {
            return Ok(());
        }
        stale.iter().try_for_each(|name| remove(name))?;
        self.names = &self.names - &stale;
        write_atomically(&self.path, |file| Ok(file.write_all(encode_names(&self.names).as_bytes())?))
    }
}

/// The names in a file, in order; none if it is missing. Names that leave the directory are skipped.
pub(super) fn read_names(path: &Path) -> Result<Vec<String>> {
    let bytes = ignore_not_found(fs::read(path)).map_err(with_path(path))?;
    let names = serde_json::Deserializer::from_slice(&bytes).into_iter::<String>().map_while(Result::ok);
    Ok(names.filter(|name| is_relative_name(name)).collect())
}

pub(super) fn encode_names(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| serde_json::Value::from(name.as_ref()).to_string() + "\n").collect()
}
