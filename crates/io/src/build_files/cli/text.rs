//! The commands of the ASCII encoding.

use super::{Command, MAX_LAYER_BYTES, PathKind};
use crate::build_files::{ensure_within_limit, parse_value};
use meltwatch_core::{Error, Result};
use std::io::{BufRead, Read};

/// Reads the text up to and including the next `$$` into `command`, without it and without comments.
/// Returns the number of bytes consumed.
pub(super) fn read_text_command(reader: &mut impl BufRead, command: &mut Vec<u8>) -> Result<u64> {
    let (mut consumed, mut chunk, mut is_comment) = (0, Vec::new(), false);
    command.clear();
    loop {
        chunk.clear();
        let length = reader.by_ref().take(MAX_LAYER_BYTES + 1).read_until(b'$', &mut chunk)?;
        consumed += length as u64;
        ensure_within_limit(consumed, MAX_LAYER_BYTES, "bytes in one command")?;
        is_comment = append_without_comments(&chunk, is_comment, command);
        if length == 0 {
            return Ok(consumed);
        }
        if !is_comment && reader.fill_buf()?.starts_with(b"$") {
            reader.consume(1);
            command.pop();
            return Ok(consumed + 1);
        }
    }
}

/// A comment runs from `//` to the next `//` or the end of the line. Returns whether one is still open.
fn append_without_comments(mut chunk: &[u8], mut is_comment: bool, text: &mut Vec<u8>) -> bool {
    loop {
        let slashes = memchr::memmem::find(chunk, b"//");
        let before = &chunk[..slashes.unwrap_or(chunk.len())];
        let line_end = is_comment.then(|| memchr::memchr2(b'\n', b'\r', before)).flatten();
        if !is_comment || line_end.is_some() {
            text.extend_from_slice(&before[line_end.unwrap_or(0)..]);
            is_comment = false;
        }
        let Some(position) = slashes else { return is_comment };
        (chunk, is_comment) = (&chunk[position + 2..], !is_comment);
    }
}

/// Parses the text of one geometry command, and puts its coordinates into `points`.
pub(super) fn parse_text_command(command: &[u8], points: &mut Vec<[f64; 2]>) -> Result<Command> {
    let text = str::from_utf8(command).map_or_else(|_| String::from_utf8_lossy(command), Into::into);
    let (keyword, arguments) = text.split_once('/').unwrap_or((&text, ""));
    let keyword = keyword.trim_ascii();
    let mut values = arguments.trim_ascii_end().trim_end_matches(',').split(',');
    let mut next = || values.next().unwrap_or("");
    let (id, kind) = match keyword {
        "LAYER" => return Ok(Command::Layer(parse_value(arguments, "$$LAYER height")?)),
        "POLYLINE" => {
            (parse_value(next(), "id")?, PathKind::from_direction(parse_value(next(), "direction")?)?)
        }
        "HATCHES" => (parse_value(next(), "id")?, PathKind::Hatches),
        _ if keyword.starts_with("GEOMETRYEND") => return Ok(Command::End),
        // Vendors add commands for power, speed and focus.
        _ => return Ok(Command::Other),
    };
    let point_count = kind.count_points(parse_value(next(), "count")?);
    points.clear();
    while let Some(x) = values.next() {
        points.push([parse_value(x, "coordinate")?, parse_value(values.next().unwrap_or(""), "coordinate")?]);
    }
    if points.len() as u64 != point_count {
        return Err(Error::corrupt_data(format!(
            "$${keyword} states {point_count} points, but has {}",
            points.len()
        )));
    }
    Ok(Command::Path { id, kind, is_short: false })
}
