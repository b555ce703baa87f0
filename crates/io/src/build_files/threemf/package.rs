//! The ZIP container of a 3MF file.

use super::model::{Model, find_attribute, parse_model, visit_elements};
use crate::build_files::ensure_within_limit;
use meltwatch_core::{Error, Result};
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::rc::Rc;
use zip::ZipArchive;

/// The most bytes of XML in one file, after decompression.
const MAX_XML_BYTES: u64 = 4 << 30;

pub(super) struct Package {
    archive: ZipArchive<BufReader<File>>,
    models: HashMap<String, Rc<Model>>,
    xml_bytes: u64,
}

impl Package {
    pub fn open(path: &Path) -> Result<Self> {
        let archive = ZipArchive::new(BufReader::new(File::open(path)?)).map_err(|error| {
            Error::corrupt_data(format!("is truncated or not 3MF: {error}")).with_source(error)
        })?;
        Ok(Self { archive, models: HashMap::new(), xml_bytes: 0 })
    }

    /// The path of the model part that has the build items.
    pub fn find_root_path(&mut self) -> Result<String> {
        let mut target = None;
        visit_elements(self.open_part("_rels/.rels")?, |_, element| {
            if let Some(element) = element
                && find_attribute::<String>(element, "Type")?.is_some_and(|kind| kind.ends_with("/3dmodel"))
            {
                target = find_attribute(element, "Target")?;
            }
            Ok(())
        })?;
        target.ok_or_else(|| Error::corrupt_data("has no 3D model relationship"))
    }

    /// Parses the model part at `path`, once.
    pub fn load_model(&mut self, path: &str) -> Result<Rc<Model>> {
        if !self.models.contains_key(path) {
            let model = parse_model(self.open_part(path)?).map_err(|error| error.with_context(path))?;
            self.models.insert(path.into(), Rc::new(model));
        }
        Ok(self.models[path].clone())
    }

    fn open_part(&mut self, path: &str) -> Result<impl BufRead> {
        let entry = self.archive.by_name(path.trim_start_matches('/'));
        let entry =
            entry.map_err(|error| Error::corrupt_data(format!("{path}: {error}")).with_source(error))?;
        let size = entry.size();
        self.xml_bytes = self.xml_bytes.saturating_add(size);
        ensure_within_limit(self.xml_bytes, MAX_XML_BYTES, "bytes of XML")?;
        // Reading past the stated size makes the archive verify the checksum.
        Ok(BufReader::new(entry.take(size + 1)))
    }
}
