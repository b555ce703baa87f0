//! The commands of the binary encoding, which is little-endian.

use super::{Command, MAX_LAYER_BYTES, PathKind};
use crate::build_files::ensure_within_limit;
use meltwatch_core::{Error, Result};
use std::io::Read;

const LAYER_LONG: u16 = 127;
const LAYER_SHORT: u16 = 128;
const POLYLINE_SHORT: u16 = 129;
const POLYLINE_LONG: u16 = 130;
const HATCHES_SHORT: u16 = 131;
const HATCHES_LONG: u16 = 132;

/// Reads one command from the `remaining` bytes, which it reduces, and puts its coordinates into `points`.
/// Short coordinates are read as unsigned.
pub(super) fn read_binary_command(
    reader: &mut impl Read,
    remaining: &mut u64,
    bytes: &mut Vec<u8>,
    points: &mut Vec<[f64; 2]>,
) -> Result<Command> {
    let mut input = Input { reader, remaining, bytes };
    // Some writers put a line break after the header or the last command.
    let [low] = input.read_array()?;
    if low.is_ascii_whitespace() {
        return Ok(Command::Other);
    }
    let code = u16::from_le_bytes([low, input.read_array::<1>()?[0]]);
    let is_short = matches!(code, LAYER_SHORT | POLYLINE_SHORT | HATCHES_SHORT);
    let (id, kind) = match code {
        LAYER_LONG => return Ok(Command::Layer(f32::from_le_bytes(input.read_array()?).into())),
        LAYER_SHORT => return Ok(Command::Layer(input.read_integer(true)?.into())),
        POLYLINE_SHORT | POLYLINE_LONG => {
            (input.read_integer(is_short)?, PathKind::from_direction(input.read_integer(is_short)?)?)
        }
        HATCHES_SHORT | HATCHES_LONG => (input.read_integer(is_short)?, PathKind::Hatches),
        _ => return Err(Error::corrupt_data(format!("expected a command from 127 to 132, got {code}"))),
    };
    let point_count = kind.count_points(input.read_integer(is_short)?);
    points.clear();
    if is_short {
        let values = input.read_bytes(4 * point_count)?.as_chunks().0;
        points.extend(
            values.as_chunks().0.iter().map(|point| point.map(|value| f64::from(u16::from_le_bytes(value)))),
        );
    } else {
        let values = input.read_bytes(8 * point_count)?.as_chunks().0;
        points.extend(
            values.as_chunks().0.iter().map(|point| point.map(|value| f64::from(f32::from_le_bytes(value)))),
        );
    }
    Ok(Command::Path { id: (id as i32).into(), kind, is_short })
}

struct Input<'a, R> {
    reader: &'a mut R,
    remaining: &'a mut u64,
    bytes: &'a mut Vec<u8>,
}

impl<R: Read> Input<'_, R> {
    fn reserve_bytes(&mut self, length: u64) -> Result<()> {
        let remaining = *self.remaining;
        *self.remaining = remaining.checked_sub(length).ok_or_else(|| {
            Error::corrupt_data(format!(
                "is truncated: a command needs {length} bytes, but {remaining} remain"
            ))
        })?;
        ensure_within_limit(length, MAX_LAYER_BYTES, "bytes in one command")
    }

    fn read_bytes(&mut self, length: u64) -> Result<&[u8]> {
        self.reserve_bytes(length)?;
        self.bytes.resize(length as usize, 0);
        self.reader.read_exact(self.bytes)?;
        Ok(self.bytes)
    }

    fn read_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        self.reserve_bytes(N as u64)?;
        self.reader.read_exact(&mut array)?;
        Ok(array)
    }

    fn read_integer(&mut self, is_short: bool) -> Result<u32> {
        Ok(if is_short {
            u16::from_le_bytes(self.read_array()?).into()
        } else {
            u32::from_le_bytes(self.read_array()?)
        })
    }
}
