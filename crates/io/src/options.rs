use crate::{ColourChannel, MaskMapping, SampleType, parse_error};
use meltwatch_core::{Error, Result};
use std::str::FromStr;

/// Settings for what a file does not state. The default reads every file that is not ambiguous.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// The shape of headerless data.
    pub raw_shape: Option<RawShape>,
    /// The type of headerless data.
    pub raw_type: Option<SampleType>,
    /// The bytes to skip before headerless data.
    pub raw_offset: u64,
    /// Whether headerless data has its most significant byte first.
    pub big_endian: bool,
    /// In a directory, read only the files with this word in their name, such as `Max`, or with this name, such
    /// as `layer_#`, where `#` is a number.
    pub channel: Option<String>,
    /// How to make colour images grey. Without it, those that look like false colour are refused.
    pub colour: Option<ColourChannel>,
    /// The difference between the numbers in the names of consecutive images. It is negative if the dash in
    /// `Img-00200` is a minus sign.
    pub number_step: Option<i64>,
    /// The classes that the values in masks stand for. The first mapping that applies to an input is used.
    pub mask_values: Vec<MaskMapping>,
}

/// The shape of headerless data, written `WIDTHxHEIGHT` or `WIDTHxHEIGHTxIMAGES`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawShape {
    /// The width.
    pub columns: u64,
    /// The height.
    pub rows: u64,
    /// The number of images. Without it, the file's length decides.
    pub images: Option<u64>,
}

impl FromStr for RawShape {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let sizes: Option<Vec<u64>> =
            text.split(['x', 'X', ',']).map(|size| size.trim().parse().ok()).collect();
        match sizes.as_deref() {
            Some(&[columns, rows]) => Ok(Self { columns, rows, images: None }),
            Some(&[columns, rows, images]) => Ok(Self { columns, rows, images: Some(images) }),
            _ => Err(parse_error("raw_shape", text, "WIDTHxHEIGHT or WIDTHxHEIGHTxIMAGES")),
        }
    }
}
