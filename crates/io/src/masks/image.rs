//! A mask as stored, reduced to one comparable value a pixel.

use crate::bail;
use crate::colour::SampleLayout;
use meltwatch_core::{Image, Result};
use ndarray::{Array2, s};

/// The greatest stored value that is taken for a class number, and not for a brightness.
pub(super) const MAX_CLASS_NUMBER: u16 = 31;

/// Red, green and blue, all equal for a grey value or a class number.
pub(super) type Rgb16 = [u16; 3];

pub(super) const BLACK: Rgb16 = [0; 3];

pub(super) fn is_grey([red, green, blue]: Rgb16) -> bool {
    red == green && green == blue
}

pub(super) fn brightness(colour: Rgb16) -> u32 {
    colour.into_iter().map(u32::from).sum()
}

pub(super) fn distance(a: Rgb16, b: Rgb16) -> u16 {
    (0..3).map(|channel| a[channel].abs_diff(b[channel])).max().unwrap_or(0)
}

pub(super) fn format_value(value @ [red, green, blue]: Rgb16) -> String {
    if is_grey(value) { red.to_string() } else { format!("#{red:02x}{green:02x}{blue:02x}") }
}

/// A mask's pixels.
pub(super) enum MaskImage {
    /// Bytes, and the colour that each stands for: grey and palette masks, which are nearly all.
    Indexed {
        indices: Array2<u8>,
        colours: Box<[Rgb16; 256]>,
        is_palette: bool,
    },
    Direct(Array2<Rgb16>),
}

impl MaskImage {
    pub fn new(image: Image, samples: SampleLayout) -> Result<Self> {
        let channels = match (samples, &image) {
            (SampleLayout::Channels(channels), _) => channels,
            (SampleLayout::Palette(palette) | SampleLayout::Labels(palette), Image::U8(indices)) => {
                return Ok(Self::from_palette(indices.clone(), &palette));
            }
            _ => bail!(UnsupportedFormat, "has a palette of more than 256 colours"),
        };
        let values = match image {
            Image::U8(indices) if channels == 1 => return Ok(Self::from_grey(indices)),
            Image::U8(values) => values.mapv(u16::from),
            Image::U16(values) => values,
            Image::F32(values) => to_integers(&values)?,
        };
        let pixels = values.as_slice().expect("readers leave row-major images").chunks_exact(channels);
        let opaque = if channels % 2 == 0 {
            values.slice(s![.., channels - 1..;channels]).fold(0, |a, &b| b.max(a))
        } else {
            0
        };
        let colour =
            |pixel: &[u16]| if channels < 3 { [pixel[0]; 3] } else { [pixel[0], pixel[1], pixel[2]] };
        let alpha = |pixel: &[u16]| if opaque > 0 { pixel[channels - 1] } else { 0 };
        // Black strokes on a transparent background have their shape in the alpha channel alone.
        let alpha_only = pixels.clone().any(|pixel| alpha(pixel) < opaque)
            && pixels.clone().all(|pixel| alpha(pixel) == 0 || colour(pixel) == BLACK);
        // An image that is fully transparent is empty, whatever colour lies under it.
        let is_clear = channels % 2 == 0
            && opaque == 0
            && pixels.clone().all(|pixel| pixel == &values.as_slice().unwrap_or_default()[..channels]);
        let colours = pixels.map(|pixel| match () {
            () if alpha_only => [alpha(pixel); 3],
            () if is_clear || 2 * u32::from(alpha(pixel)) < u32::from(opaque) => BLACK,
            () => colour(pixel),
        });
        let dim = (values.nrows(), values.ncols() / channels);
        Ok(Self::Direct(Array2::from_shape_vec(dim, colours.collect()).expect("there is one colour a pixel")))
    }

    fn from_grey(indices: Array2<u8>) -> Self {
        Self::Indexed {
            indices,
            colours: Box::new(std::array::from_fn(|index| [index as u16; 3])),
            is_palette: false,
        }
    }

    fn from_palette(indices: Array2<u8>, palette: &[[u8; 4]; 256]) -> Self {
        let colours =
            palette.map(|[r, g, b, alpha]| if alpha == 0 { BLACK } else { [r, g, b].map(u16::from) });
        // ImageJ's inverting lookup table only changes the display: the indices are the values.
        if (0..=255).zip(&colours).all(|(index, &colour)| colour == [255 - index; 3]) {
            return Self::from_grey(indices);
        }
        let mut used = [false; 256];
        for_each_run(&indices, |_, _, index| used[usize::from(index)] = true);
        // Where two entries in use look alike, only their numbers tell them apart.
        let numbers = 0..=usize::from(MAX_CLASS_NUMBER);
        let has_duplicates =
            numbers.clone().any(|a| used[a] && (0..a).any(|b| used[b] && colours[a] == colours[b]));
        if has_duplicates && !used[*numbers.end() + 1..].contains(&true) {
            return Self::from_grey(indices);
        }
        Self::Indexed { indices, colours: Box::new(colours), is_palette: true }
    }

    pub fn dim(&self) -> (usize, usize) {
        match self {
            Self::Indexed { indices, .. } => indices.dim(),
            Self::Direct(colours) => colours.dim(),
        }
    }

    /// Visits each run of one colour in a row, as (row, columns, colour, palette index).
    pub fn for_each_run(&self, mut visit: impl FnMut(usize, std::ops::Range<usize>, Rgb16, Option<u8>)) {
        match self {
            Self::Indexed { indices, colours, is_palette } => for_each_run(indices, |row, columns, index| {
                visit(row, columns, colours[usize::from(index)], is_palette.then_some(index));
            }),
            Self::Direct(colours) => {
                for_each_run(colours, |row, columns, colour| visit(row, columns, colour, None))
            }
        }
    }

    /// The colours within `radius` pixels of a pixel.
    pub fn neighbourhood(
        &self,
        row: usize,
        column: usize,
        radius: usize,
    ) -> impl Iterator<Item = Rgb16> + Clone {
        let (rows, columns) = self.dim();
        let near = move |position: usize, end: usize| {
            position.saturating_sub(radius)..(position + radius + 1).min(end)
        };
        near(row, rows).flat_map(move |row| near(column, columns).map(move |column| (row, column))).map(
            |position| match self {
                Self::Indexed { indices, colours, .. } => colours[usize::from(indices[position])],
                Self::Direct(colours) => colours[position],
            },
        )
    }
}

/// Visits each run of equal values in a row, as (row, columns, value).
pub(super) fn for_each_run<T: Copy + PartialEq>(
    values: &Array2<T>,
    mut visit: impl FnMut(usize, std::ops::Range<usize>, T),
) {
    let rows = values.as_slice().expect("readers leave row-major images").chunks_exact(values.ncols());
    for (index, row) in rows.enumerate() {
        let mut start = 0;
        while let Some(&value) = row.get(start) {
            // Whole blocks compare as vectors.
            let blocks =
                row[start..].as_chunks::<32>().0.iter().take_while(|&block| *block == [value; 32]).count();
            // NaN equals nothing, so the first value is counted apart.
            let end = start + (32 * blocks).max(1);
            let end = end + row[end..].iter().take_while(|&&other| other == value).count();
            visit(index, start..end, value);
            start = end;
        }
    }
}

/// Floats are class numbers, or probabilities, which are thresholded at 0.5.
fn to_integers(values: &Array2<f32>) -> Result<Array2<u16>> {
    let max = if values.iter().all(|value| value.fract() == 0.0) { 65535.0 } else { 1.0 };
    if let Some(((y, x), value)) = values.indexed_iter().find(|(_, value)| !(0.0..=max).contains(*value)) {
        bail!(
            Ambiguous("mask_values"),
            "the value {value} at x = {x}, y = {y} is neither a class number nor a probability: set `mask_values`"
        );
    }
    Ok(values.mapv(|value| value.round() as u16))
}
