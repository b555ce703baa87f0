//! Pictures as RGB and as PNG.

use super::{Ink, Picture};
use crate::Colour;
use flate2::{Compression, write::ZlibEncoder};
use ndarray::{Array2, Array3, Zip, s};
use png::{ColorType, Encoder, chunk::IDAT};
use std::cell::RefCell;
use std::io::Write;

const TINT: f32 = 0.62;
const HEAT: [Colour; 5] =
    [Colour(8, 8, 20), Colour(84, 22, 108), Colour(200, 56, 66), Colour(250, 150, 24), Colour(255, 250, 200)];

thread_local! {
    /// A new compressor for each picture fragments glibc's heap, by 80 kB for each layer of a build.
    static COMPRESSOR: RefCell<ZlibEncoder<Vec<u8>>> = ZlibEncoder::new(Vec::new(), Compression::new(2)).into();
}

impl Picture {
    /// The picture as (row, column, red-green-blue).
    pub fn to_rgb(&self) -> Array3<u8> {
        let (rows, columns) = self.dim();
        let mut rgb = Array3::zeros((rows, columns, 3));
        Zip::from(rgb.rows_mut()).and(&self.shades).and(&self.marks).for_each(|mut pixel, &shade, &mark| {
            let ink = usize::from(mark).checked_sub(1).map(|index| self.inks[index]);
            pixel.assign(&ndarray::aview1(&self.colour(shade, ink).channels()));
        });
        rgb
    }

    /// The picture as a PNG file. It has a palette, so one with marks keeps 128 shades of grey.
    pub fn png(&self) -> Vec<u8> {
        self.encode(if self.inks.is_empty() { 8 } else { 7 })
    }

    /// A smaller file, with 32 shades.
    pub(crate) fn compact_png(&self) -> Vec<u8> {
        self.encode(5)
    }

    fn colour(&self, shade: u8, ink: Option<Ink>) -> Colour {
        let background = if self.heat {
            let along = f32::from(shade) / 255.0 * 4.0;
            let stop = (along as usize).min(3);
            HEAT[stop].blend(HEAT[stop + 1], along - stop as f32)
        } else {
            Colour(shade, shade, shade)
        };
        ink.map_or(background, |ink| background.blend(ink.colour, if ink.opaque { 1.0 } else { TINT }))
    }

    fn encode(&self, shade_bits: u32) -> Vec<u8> {
        // The palette holds the bare shades, then a coarser ramp of them under each ink.
        let ink_bits = (128 / self.inks.len().max(1)).ilog2().min(shade_bits - 2);
        let ramp = |bits: u32, ink| {
            (0..1u32 << bits).map(move |n| self.colour((n * 255 / ((1 << bits) - 1)) as u8, ink))
        };
        let inked = self.inks.iter().flat_map(|&ink| ramp(ink_bits, Some(ink)));
        let palette: Vec<u8> = ramp(shade_bits, None).chain(inked).flat_map(Colour::channels).collect();
        let first_ink = (1u32 << shade_bits) as u8;
        let index = |&shade: &u8, &mark: &u8| {
            let inked = first_ink.wrapping_add(mark.wrapping_sub(1) << ink_bits) | shade >> (8 - ink_bits);
            if mark == 0 { shade >> (8 - shade_bits) } else { inked }
        };
        // PNG has no empty image. Each of its rows starts with a filter's number, and 0 is none.
        let (rows, columns) = self.dim();
        let mut lines = Array2::zeros((rows.max(1), 1 + columns.max(1)));
        Zip::from(lines.slice_mut(s![..rows, 1..1 + columns]))
            .and(&self.shades)
            .and(&self.marks)
            .for_each(|out, shade, mark| *out = index(shade, mark));
        png_file(&lines, palette).expect("writing to memory cannot fail")
    }
}

fn png_file(lines: &Array2<u8>, palette: Vec<u8>) -> std::io::Result<Vec<u8>> {
    let data = COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.write_all(lines.as_slice().unwrap_or_default())?;
        compressor.reset(Vec::new())
    })?;
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, lines.ncols() as u32 - 1, lines.nrows() as u32);
    encoder.set_color(ColorType::Indexed);
    encoder.set_palette(palette);
    encoder.write_header()?.write_chunk(IDAT, &data)?;
    Ok(file)
}
