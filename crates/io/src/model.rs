//! Model files. [`meltwatch_core::model`] defines their format.

use crate::file::Input;
use crate::limits::MAX_IN_MEMORY_BYTES;
use crate::{bail, ensure, with_path, write_atomically};
use meltwatch_core::Result;
use meltwatch_core::model::{self, ModelHeader};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::Path;

/// Fails unless `path` is absent, an empty file or a model of this `kind`. Call it before training starts.
pub fn check_model_output(path: impl AsRef<Path>, kind: &str) -> Result<()> {
    let path = path.as_ref();
    with_path(path, || {
        if !path.try_exists()? || path.is_file() && path.metadata()?.len() == 0 {
            return Ok(());
        }
        // The checksum is not verified, so that a truncated model can be replaced.
        let is_same_kind = matches!(read_header(path), Ok(Some(header)) if header.kind == kind);
        ensure!(
            is_same_kind,
            Io,
            "exists and is not a {kind} model, so it is not replaced: set `model` to another path"
        );
        Ok(())
    })
}

/// Saves a model atomically. It replaces only a model of the same `kind`: see [`check_model_output`].
pub fn save_model<T: Serialize + ?Sized>(path: impl AsRef<Path>, kind: &str, model: &T) -> Result<()> {
    check_model_output(&path, kind)?;
    let bytes = model::to_bytes(kind, model)?;
    write_atomically(path, |writer| Ok(writer.write_all(&bytes)?))
}

/// Loads a model that was saved as this `kind`.
pub fn load_model<T: DeserializeOwned>(path: impl AsRef<Path>, kind: &str) -> Result<T> {
    let path = path.as_ref();
    with_path(path, || model::from_bytes(&Input::open(path)?.read_all(MAX_IN_MEMORY_BYTES)?, kind))
}

/// The kind of model in a file, or `None` if it is not a model file.
pub fn model_kind(path: impl AsRef<Path>) -> Result<Option<String>> {
    with_path(path.as_ref(), || Ok(read_header(path.as_ref())?.map(|header| header.kind)))
}

/// The checksum that a model file states, as eight hexadecimal digits. Loading verifies it.
pub fn model_checksum(path: impl AsRef<Path>) -> Result<String> {
    with_path(path.as_ref(), || match read_header(path.as_ref())? {
        Some(header) => Ok(format!("{:08x}", header.checksum)),
        None => bail!(UnsupportedFormat, "not a meltwatch model: the signature is missing"),
    })
}

fn read_header(path: &Path) -> Result<Option<ModelHeader>> {
    if path.is_dir() { Ok(None) } else { ModelHeader::parse(&Input::open(path)?.read_head(256)?) }
}
