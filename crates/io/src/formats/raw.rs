//! Headerless data: of a shape and type that the user gives, or an EOS OT export.

use super::Stack;
use super::contiguous::Contiguous;
use crate::file::{Input, stem};
use crate::sample::Raster;
use crate::{RawShape, ReadOptions, SampleType, bail, ensure, limits, names};
use meltwatch_core::Result;
use std::path::Path;

/// EOS OT images are this many pixels wide and high.
const EOS_SIDE: u64 = 2000;

pub(super) fn open(input: Input, path: &Path, options: &ReadOptions) -> Result<Stack> {
    let is_eos = names::has_word(&stem(path), "32F");
    let actual = input.len.saturating_sub(options.raw_offset);
    let Some(sample) = options.raw_type.or(is_eos.then_some(SampleType::F32)) else {
        bail!(
            Ambiguous("raw_type"),
            "has no header: open the .mhd or .nhdr file that describes it, or set `raw_shape` and `raw_type`"
        )
    };
    let RawShape { columns, rows, images } = match options.raw_shape {
        Some(shape) => shape,
        None => {
            let side = (actual / (u64::from(sample.bits()) / 8)).isqrt();
            ensure!(is_eos, Ambiguous("raw_shape"), "has no header: set `raw_shape`");
            ensure!(
                side * side * u64::from(sample.bits()) / 8 == actual,
                Ambiguous("raw_shape"),
                "is truncated, or is not a square image such as EOS OT's {EOS_SIDE} x {EOS_SIDE}: set `raw_shape`"
            );
            RawShape { columns: side, rows: side, images: Some(1) }
        }
    };
    let raster = Raster {
        big_endian: options.big_endian,
        ..Raster::new(limits::validate_dim(rows, columns)?, sample)
    };
    let len = limits::validate_len(images.unwrap_or(actual.div_ceil(raster.byte_count())))?;
    let contiguous = Contiguous { input, offset: options.raw_offset, raster, len };
    ensure!(
        contiguous.byte_count() == actual,
        ShapeMismatch,
        "has {actual} bytes of pixels, but {columns} x {rows} x {len} values of {sample} take {}: \
         it is truncated, or `raw_shape`, `raw_type` or `raw_offset` is wrong",
        contiguous.byte_count()
    );
    contiguous.into_stack("raw")
}
