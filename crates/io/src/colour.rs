//! From colour and palettes to grey.

use crate::{bail, ensure, parse_error};
use meltwatch_core::{Error, Image, Pixel, Result, with_pixels};
use ndarray::Array2;
use std::collections::HashSet;
use std::str::FromStr;

/// How a colour image becomes grey. Grey saved as colour keeps its values under each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColourChannel {
    /// 0.299 red + 0.587 green + 0.114 blue.
    Luma,
    /// The red channel.
    Red,
    /// The green channel.
    Green,
    /// The blue channel.
    Blue,
}

impl FromStr for ColourChannel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "luma" => Ok(Self::Luma),
            "red" => Ok(Self::Red),
            "green" => Ok(Self::Green),
            "blue" => Ok(Self::Blue),
            _ => Err(parse_error("colour", text, "luma, red, green or blue")),
        }
    }
}

/// The meaning of the samples that a reader writes to an image.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SampleLayout {
    /// Grey; grey and alpha; RGB; or RGBA, interleaved.
    Channels(usize),
    /// `u8` indices into these 256 RGBA colours.
    Palette(Box<[[u8; 4]; 256]>),
    /// As `Palette`, in a mask that states that its indices are labels.
    Labels(Box<[[u8; 4]; 256]>),
}

impl SampleLayout {
    /// A palette of `colours`, padded with black.
    pub fn pad_palette(colours: impl IntoIterator<Item = [u8; 4]>) -> Box<[[u8; 4]; 256]> {
        let mut palette = Box::new([[0, 0, 0, 255]; 256]);
        palette.iter_mut().zip(colours).for_each(|(entry, colour)| *entry = colour);
        palette
    }

    pub fn channel_count(&self) -> usize {
        if let Self::Channels(count) = self { *count } else { 1 }
    }

    /// Makes `image` grey.
    pub fn convert_to_grey(&self, image: &mut Image, colour: Option<ColourChannel>) -> Result<()> {
        match (self, &mut *image) {
            (Self::Channels(1) | Self::Labels(_), _) => {}
            (Self::Palette(palette), Image::U8(indices)) => apply_palette(indices, palette, colour)?,
            (Self::Palette(_), _) => bail!(UnsupportedFormat, "has a palette of more than 256 colours"),
            (&Self::Channels(channels), samples) => {
                *image = with_pixels!(samples, |samples| merge_channels(samples, channels, colour)?.into());
            }
        }
        Ok(())
    }
}

fn to_grey<P: Pixel>([red, green, blue]: [P; 3], colour: Option<ColourChannel>) -> P {
    match colour.unwrap_or(ColourChannel::Luma) {
        ColourChannel::Red => red,
        ColourChannel::Green => green,
        ColourChannel::Blue => blue,
        ColourChannel::Luma if red == green && green == blue => red,
        ColourChannel::Luma => P::from_f32(0.299 * red.into() + 0.587 * green.into() + 0.114 * blue.into()),
    }
}

fn merge_channels<P: Pixel>(
    samples: &Array2<P>,
    channels: usize,
    colour: Option<ColourChannel>,
) -> Result<Array2<P>> {
    let dim = (samples.nrows(), samples.ncols() / channels);
    let pixels = samples.as_slice().expect("readers leave row-major images").chunks_exact(channels);
    let colours =
        pixels.map(|pixel| if channels < 3 { [pixel[0]; 3] } else { [pixel[0], pixel[1], pixel[2]] });
    if colour.is_none() && colours.clone().any(|[red, green, blue]| red != green || green != blue) {
        refuse_false_colour(colours.clone().map(|colour| colour.map(Into::into)))?;
    }
    Ok(Array2::from_shape_vec(dim, colours.map(|rgb| to_grey(rgb, colour)).collect())
        .expect("one value per pixel"))
}

fn apply_palette(
    indices: &mut Array2<u8>,
    palette: &[[u8; 4]; 256],
    colour: Option<ColourChannel>,
) -> Result<()> {
    let colours = palette.map(|[red, green, blue, _]| [red, green, blue]);
    let is_grey = colours.iter().all(|&[red, green, blue]| red == green && green == blue);
    if !is_grey && colour.is_none() {
        // A smooth ramp is a display lookup table, and the indices are the measured values.
        let is_smooth =
            |pair: &[[u8; 3]]| (0..3).all(|channel| pair[0][channel].abs_diff(pair[1][channel]) <= 16);
        if colours.windows(2).all(is_smooth) {
            return Ok(());
        }
        refuse_false_colour(indices.iter().map(|&index| colours[usize::from(index)].map(f32::from)))?;
    }
    let greys = colours.map(|rgb| to_grey(rgb, colour));
    indices.mapv_inplace(|index| greys[usize::from(index)]);
    Ok(())
}

/// A colour map's brightness does not follow the measured value, so its luma would be a silent misread.
/// It shows as vivid colour over much of the image, or as a short list of mostly vivid colours.
pub(crate) fn refuse_false_colour(colours: impl Iterator<Item = [f32; 3]> + Clone) -> Result<()> {
    const MAX_MAP_COLOURS: usize = 257;
    let full_scale = colours.clone().flatten().fold(0.0, f32::max);
    let is_vivid = |[red, green, blue]: [f32; 3]| {
        let high = red.max(green).max(blue);
        // The 32 keeps the noise of a dark frame from counting as colour.
        let min_chroma = if full_scale > 1.0 { (0.25 * full_scale).max(32.0) } else { 0.25 };
        high - red.min(green).min(blue) >= min_chroma.max(0.5 * high)
    };
    let (mut count, mut vivid_count, mut distinct, mut last) = (0usize, 0, HashSet::new(), [f32::NAN; 3]);
    for colour in colours {
        count += 1;
        vivid_count += usize::from(is_vivid(colour));
        if colour != last && distinct.len() <= MAX_MAP_COLOURS {
            distinct.insert(colour.map(f32::to_bits));
            last = colour;
        }
    }
    let distinct_vivid = distinct.iter().filter(|colour| is_vivid(colour.map(f32::from_bits))).count();
    let is_map = distinct.len() <= MAX_MAP_COLOURS && 2 * distinct_vivid >= distinct.len();
    ensure!(
        !is_map && 50 * vivid_count <= count,
        Ambiguous("colour"),
        "looks like a false-colour export, whose brightness is not the measured value. Export it in grey; \
         or, if it is from a colour camera, set `colour` to luma, red, green or blue"
    );
    Ok(())
}
