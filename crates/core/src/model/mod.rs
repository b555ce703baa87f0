//! The container of a saved model.
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | `MELTWTCH` |
//! | 4 | The format version, little-endian |
//! | 4 | The CRC-32 of the remainder, little-endian |
//! | remainder | The model's kind, then the model |
//!
//! Format 2 encodes both in CBOR, with field and variant names, so a field with a default can be added without a new
//! format. Format 1 is postcard, which is positional, and is decoded into the same types. A serialised type therefore
//! keeps the order and types of its format 1 fields and variants, and marks any change with [`since_format_2`] or
//! [`upgrade`].

mod format_1;

use crate::{Error, Result};
use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use std::fmt::{self, Display};

/// The kind of a model of hot-spot curves.
pub const HOTSPOT_MODEL: &str = "hot-spot detector";
/// The kind of a layer segmentation model.
pub const LAYER_MODEL: &str = "layer segmenter";

const MAGIC: &[u8; 8] = b"MELTWTCH";
const HEADER_LEN: usize = 16;
const CURRENT_VERSION: u32 = 2;
/// Bounds the recursion of the decoders. No model nests this deeply.
const MAX_DEPTH: usize = 64;

/// The leading fields of a saved model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelHeader {
    /// The format version.
    pub version: u32,
    /// The stated CRC-32. [`from_bytes`] verifies it.
    pub checksum: u32,
    /// The purpose of the model, such as [`LAYER_MODEL`].
    pub kind: String,
}

impl ModelHeader {
    /// Parses the start of a saved model, of which 256 bytes suffice. Returns `None` for any other data.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        if bytes.starts_with(MAGIC) { split_header(bytes).map(|(header, _)| Some(header)) } else { Ok(None) }
    }
}

/// Encodes `model` in the current format. [`from_bytes`] requires the same `kind`.
pub fn to_bytes<T: Serialize + ?Sized>(kind: &str, model: &T) -> Result<Vec<u8>> {
    let mut bytes = [MAGIC, &CURRENT_VERSION.to_le_bytes()[..], &[0; 4]].concat();
    let encoded =
        ciborium::into_writer(kind, &mut bytes).and_then(|()| ciborium::into_writer(model, &mut bytes));
    encoded.map_err(|error| match error {
        ciborium::ser::Error::Io(error) => error.into(),
        ciborium::ser::Error::Value(reason) => Error::input(format!("the model cannot be saved: {reason}")),
    })?;
    let checksum = crc32fast::hash(&bytes[HEADER_LEN..]);
    bytes[HEADER_LEN - 4..HEADER_LEN].copy_from_slice(&checksum.to_le_bytes());
    Ok(bytes)
}

/// Decodes a model of this `kind`, in any released format.
pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8], kind: &str) -> Result<T> {
    let (header, mut body) = split_header(bytes)?;
    if crc32fast::hash(&bytes[HEADER_LEN..]) != header.checksum {
        return Err(Error::corrupt_data("the model is corrupt or truncated: its checksum does not match"));
    }
    if header.kind != kind {
        return Err(Error::model_mismatch(format!("expected a {kind} model, got a {} model", header.kind)));
    }
    let invalid = |reason: &dyn Display| Error::corrupt_data(format!("the model is invalid: {reason}"));
    if header.version == 1 {
        return format_1::from_bytes(body).map_err(|error| invalid(&error).with_source(error));
    }
    let model = ciborium::de::from_reader_with_recursion_limit(&mut body, MAX_DEPTH).map_err(|error| {
        match &error {
            ciborium::de::Error::Semantic(_, reason) => invalid(reason),
            ciborium::de::Error::RecursionLimitExceeded => invalid(&"it is nested too deeply"),
            _ => invalid(&"its CBOR is malformed"),
        }
        .with_source(error)
    })?;
    if body.is_empty() { Ok(model) } else { Err(invalid(&format_args!("{} trailing bytes", body.len()))) }
}

/// Returns the header and the encoded model that follows it.
fn split_header(bytes: &[u8]) -> Result<(ModelHeader, &[u8])> {
    let Some(rest) = bytes.strip_prefix(MAGIC) else {
        return Err(Error::unsupported_format("not a meltwatch model: the signature is missing"));
    };
    let Some((&[version, checksum], _)) = rest.as_chunks().0.split_first_chunk() else {
        return Err(Error::corrupt_data("the model is truncated"));
    };
    let (version, checksum) = (u32::from_le_bytes(version), u32::from_le_bytes(checksum));
    let mut body = &bytes[HEADER_LEN..];
    let kind_and_model = match version {
        1 => postcard::take_from_bytes::<String>(body).ok(),
        CURRENT_VERSION => ciborium::from_reader(&mut body).ok().map(|kind| (kind, body)),
        _ => {
            let advice = if version > CURRENT_VERSION { ": upgrade meltwatch" } else { "" };
            return Err(Error::unsupported_format(format!(
                "unknown model format version {version}, expected 1 to {CURRENT_VERSION}{advice}"
            )));
        }
    };
    let (kind, body) = kind_and_model
        .ok_or_else(|| Error::corrupt_data("the model is corrupt or truncated: it states no kind"))?;
    Ok((ModelHeader { version, checksum, kind }, body))
}

/// For `#[serde(default, deserialize_with = "...")]` on a field that format 1 lacks. Format 1 gives `T::default()`.
pub fn since_format_2<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    let visitor = VersionedVisitor { convert: |()| T::default() };
    deserializer.deserialize_newtype_struct(format_1::VERSIONED_FIELD, visitor)
}

/// For `#[serde(deserialize_with = "...::<_, Old, _>")]` on a field whose type was `Old` in format 1.
pub fn upgrade<'de, D, Old, New>(deserializer: D) -> Result<New, D::Error>
where
    D: Deserializer<'de>,
    Old: Deserialize<'de>,
    New: Deserialize<'de> + From<Old>,
{
    let visitor = VersionedVisitor::<Old, New> { convert: New::from };
    deserializer.deserialize_newtype_struct(format_1::VERSIONED_FIELD, visitor)
}

/// The format 1 decoder answers [`format_1::VERSIONED_FIELD`] with `visit_some`; all others see a newtype.
struct VersionedVisitor<Old, New> {
    convert: fn(Old) -> New,
}

impl<'de, Old: Deserialize<'de>, New: Deserialize<'de>> Visitor<'de> for VersionedVisitor<Old, New> {
    type Value = New;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a model field")
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<New, D::Error> {
        Old::deserialize(deserializer).map(self.convert)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<New, D::Error> {
        New::deserialize(deserializer)
    }
}

#[cfg(test)]
mod tests;
