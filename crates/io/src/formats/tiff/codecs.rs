//! TIFF's compression schemes. Each decoder returns `None` unless it fills its output.

use crate::sample::Raster;
use flate2::{Decompress, FlushDecompress};
use weezl::{BitOrder, LzwStatus};

/// A chunk's stored bytes, and the codecs' tables, which are kept from chunk to chunk.
#[derive(Default)]
pub(super) struct Decoders {
    pub stored: Vec<u8>,
    lzw: Option<weezl::decode::Decoder>,
    deflate: Option<Decompress>,
}

impl Decoders {
    pub fn decode_lzw(&mut self, mut out: &mut [u8]) -> Option<()> {
        let lzw = self.lzw.get_or_insert_with(|| {
            weezl::decode::Configuration::with_tiff_size_switch(BitOrder::Msb, 8)
                .with_yield_on_full_buffer(true)
                .build()
        });
        lzw.reset();
        let mut stored = self.stored.as_slice();
        while !out.is_empty() {
            let step = lzw.decode_bytes(stored, out);
            (stored, out) = (&stored[step.consumed_in..], &mut out[step.consumed_out..]);
            if !matches!(step.status, Ok(LzwStatus::Ok)) {
                break;
            }
        }
        out.is_empty().then_some(())
    }

    pub fn decode_deflate(&mut self, out: &mut [u8]) -> Option<()> {
        let deflate = self.deflate.get_or_insert_with(|| Decompress::new(true));
        deflate.reset(true);
        deflate.decompress(&self.stored, out, FlushDecompress::None).ok()?;
        (deflate.total_out() == out.len() as u64).then_some(())
    }
}

/// PackBits: a count, then that many bytes as they are or, if it is negative, one byte to repeat.
pub(super) fn unpack_runs(mut stored: &[u8], mut out: &mut [u8]) -> Option<()> {
    while !out.is_empty() {
        let code = *stored.split_off_first()? as i8;
        let count = (usize::from(code.unsigned_abs()) + 1).min(out.len());
        match code {
            -128 => {}
            ..0 => out.split_off_mut(..count)?.fill(*stored.split_off_first()?),
            0.. => out.split_off_mut(..count)?.copy_from_slice(stored.split_off(..count)?),
        }
    }
    Some(())
}

pub(super) fn codec_name(code: u64) -> String {
    match code {
        2..=4 => "CCITT Group 3".into(),
        6 | 7 => "JPEG".into(),
        34712 => "JPEG 2000".into(),
        34925 => "LZMA".into(),
        50000 => "Zstandard".into(),
        _ => format!("number {code}"),
    }
}

/// CCITT Group 4, into rows of one bit per pixel in which black is 1.
pub(super) fn decode_group_4(stored: &[u8], chunk: &Raster, out: &mut [u8]) -> Option<()> {
    out.fill(0);
    let (width, mut rows) = (chunk.dim.1 as u32, out.chunks_exact_mut(chunk.row_bytes()));
    fax::decoder::decode_g4(stored.iter().copied(), width, Some(rows.len() as u32), |transitions| {
        let Some(row) = rows.next() else { return };
        for (column, colour) in fax::decoder::pels(transitions, width).enumerate() {
            row[column / 8] |= u8::from(colour == fax::Color::Black) << (7 - column % 8);
        }
    })
}
