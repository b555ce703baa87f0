//! The header of a Common Layer Interface file.

use super::text::read_text_command;
use crate::build_files::{MAX_BODIES, ensure_within_limit, parse_value};
use meltwatch_core::{Error, Result};
use std::collections::BTreeMap;
use std::io::{BufRead, Read};

const MAX_HEADER_BYTES: u64 = 16 << 20;
const HEADER_START: &[u8] = b"$$HEADERSTART";
const HEADER_END: &[u8] = b"$$HEADEREND";

#[derive(Default)]
pub(super) struct Header {
    pub is_binary: bool,
    /// Millimetres for each unit of a coordinate.
    pub units: f64,
    pub labels: BTreeMap<i64, String>,
    pub layer_count: Option<u64>,
    /// The stated minimum (x, y, z) and maximum (x, y, z), in millimetres.
    pub dimension: Option<[f64; 6]>,
}

/// Reads up to the end of `$$HEADEREND`, which binary data may follow at once. Returns that offset too.
pub(super) fn read_header(reader: &mut impl BufRead) -> Result<(Header, u64)> {
    let (mut bytes, mut limited) = (Vec::new(), reader.take(MAX_HEADER_BYTES));
    while !bytes.ends_with(HEADER_END) && limited.read_until(b'D', &mut bytes)? > 0 {}
    let Some(start) = bytes.windows(HEADER_START.len()).position(|window| window == HEADER_START) else {
        return Err(Error::unsupported_format("is not Common Layer Interface: it has no $$HEADERSTART"));
    };
    if !bytes.ends_with(HEADER_END) {
        ensure_within_limit(bytes.len() as u64 + 1, MAX_HEADER_BYTES, "bytes of header")?;
        return Err(Error::corrupt_data("is truncated: it has no $$HEADEREND"));
    }

    let (mut header, mut remaining, mut command) = (Header::default(), &bytes[start..], Vec::new());
    while read_text_command(&mut remaining, &mut command)? > 0 {
        let text = decode_text(&command);
        let (keyword, arguments) = text.split_once('/').unwrap_or((&text, ""));
        match keyword.trim() {
            "BINARY" => header.is_binary = true,
            "UNITS" => header.units = parse_value(arguments, "$$UNITS")?,
            "LAYERS" => header.layer_count = Some(parse_value(arguments, "$$LAYERS")?),
            "DIMENSION" => {
                let values = arguments.split(',').filter_map(|value| value.trim().parse().ok());
                header.dimension = values.collect::<Vec<_>>().try_into().ok();
            }
            "LABEL" => {
                let (id, name) = arguments.split_once(',').unwrap_or((arguments, ""));
                let name = name.lines().next().unwrap_or("").trim().trim_matches('"').trim();
                header.labels.insert(parse_value(id, "$$LABEL id")?, name.into());
                ensure_within_limit(header.labels.len() as u64, MAX_BODIES as u64, "labels")?;
            }
            "ALIGN" => {
                return Err(Error::unsupported_format("$$ALIGN is not supported: export without alignment"));
            }
            _ => {}
        }
    }
    if !(header.units > 0.0 && header.units.is_finite()) {
        return Err(Error::corrupt_data("the header must state $$UNITS greater than 0"));
    }
    Ok((header, bytes.len() as u64))
}

/// The format states no encoding, and Windows slicers write their code page.
fn decode_text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| encoding_rs::WINDOWS_1252.decode(bytes).0, Into::into)
}
