//! NumPy's NPY.

use super::contiguous::Contiguous;
use super::text::{self, MAX_HEADER_BYTES};
use super::{Reader, Stack};
use crate::colour::SampleLayout;
use crate::file::Input;
use crate::limits::MAX_IN_MEMORY_BYTES;
use crate::sample::Raster;
use crate::{SampleType, bail, ensure};
use meltwatch_core::{Image, Result};

pub(super) fn open(input: Input) -> Result<Stack> {
    let (start, count) = match input.read_array(6)? {
        [1] => (10, u64::from(input.read_u16(8)?)),
        _ => (12, u64::from(input.read_u32(8)?)),
    };
    ensure!(count <= MAX_HEADER_BYTES, CorruptData, "is corrupt: it states a header of {count} bytes");
    let header: String =
        String::from_utf8_lossy(&input.read_bytes(start, count)?).split_whitespace().collect();
    let header = header.replace('"', "'");
    let find_value = |before: &str, after: char| match header.split_once(before) {
        Some((_, rest)) => Ok(rest.split(after).next().unwrap_or_default()),
        None => bail!(UnsupportedFormat, "is corrupt, or is not an array of scalars"),
    };

    let descr = find_value("'descr':'", '\'')?;
    let kind = descr.chars().nth(1).map(|kind| if kind == 'b' { 'u' } else { kind });
    let width = descr.get(2..).and_then(|bytes| bytes.parse::<u8>().ok());
    let Some(sample) = kind.zip(width).and_then(|(kind, width)| SampleType::new(kind, 8 * u64::from(width)))
    else {
        bail!(UnsupportedFormat, "has the type {descr:?}, expected bool, an integer or a float")
    };
    let shape =
        find_value("'shape':(", ')')?.split_terminator(',').map(|size| size.trim_end_matches('L').parse());
    let Ok(mut sizes) = shape.rev().collect::<Result<Vec<u64>, _>>() else {
        bail!(CorruptData, "has an invalid shape")
    };
    let channels = match sizes[..] {
        [channels @ (1 | 3 | 4), _, _, _] => Some(channels),
        [channels @ (1 | 3 | 4), columns, rows] if columns.min(rows) > 4 => Some(channels),
        _ => None,
    };
    sizes.drain(..usize::from(channels.is_some()));
    let (len, dim) = text::validate_shape(&sizes)?;
    let channels = channels.unwrap_or(1) as usize;
    let raster = Raster { channels, big_endian: descr.starts_with('>'), ..Raster::new(dim, sample) };

    let contiguous = Contiguous { input, offset: start + count, raster, len };
    if !find_value("'fortran_order':", ',')?.starts_with("True") {
        return contiguous.into_stack("NPY");
    }
    ensure!(
        contiguous.byte_count() <= MAX_IN_MEMORY_BYTES,
        LimitExceeded,
        "is in Fortran order and over {MAX_IN_MEMORY_BYTES} bytes: save it with numpy.ascontiguousarray"
    );
    let bytes = contiguous.input.read_bytes(contiguous.offset, contiguous.byte_count())?;
    Ok(Stack::new("NPY", &raster, len, Fortran { bytes, raster, len }))
}

/// An array whose first axis varies fastest. Each image is spread over the whole file, so it is held in memory.
struct Fortran {
    bytes: Vec<u8>,
    raster: Raster,
    len: usize,
}

impl Reader for Fortran {
    fn read(&self, index: usize, image: &mut Image) -> Result<SampleLayout> {
        let Raster { dim: (rows, columns), channels, bits, .. } = self.raster;
        let width = usize::from(bits / 8);
        self.raster.decode(image, &mut |bytes| {
            for (position, sample) in bytes.chunks_exact_mut(width).enumerate() {
                let (row, column, channel) =
                    (position / channels / columns, position / channels % columns, position % channels);
                let stored_index = index + self.len * (row + rows * (column + columns * channel));
                sample.copy_from_slice(&self.bytes[stored_index * width..][..width]);
            }
            Ok(())
        })?;
        Ok(SampleLayout::Channels(channels))
    }
}
