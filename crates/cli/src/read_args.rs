//! The options for reading, which every command shares.

use meltwatch::io::{ColourChannel, MaskMapping, RawShape, ReadOptions, SampleType};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadArgs {
    /// Shape of headerless data; without the count, the file's length gives it
    #[arg(long, value_name = "WIDTHxHEIGHT[xCOUNT]")]
    raw_shape: Option<RawShape>,
    /// Type of headerless data: u8, i8, u16, i16, u32, i32, u64, i64, f16, f32 or f64
    #[arg(long, value_name = "TYPE")]
    raw_type: Option<SampleType>,
    /// Bytes to skip before headerless data
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    raw_offset: u64,
    /// Headerless data has its most significant byte first
    #[arg(long)]
    big_endian: bool,
    /// In a directory, read only the images with this word in their name, or named like layer_#
    /// [default: Int, if there are also Max images]
    #[arg(long, value_name = "WORD")]
    channel: Option<String>,
    /// Difference between the numbers of consecutive images in a directory; -1 if the dash in Img-00200 is a minus sign
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    number_step: Option<i64>,
    /// Read a colour camera's images as luma, red, green or blue [default: luma, refusing false colour]
    #[arg(long, alias = "color", value_name = "CHANNEL")]
    colour: Option<ColourChannel>,
    /// Class of each value in masks, such as 1=0,2=1,255=ignore. A value may be a range (1..63), a colour (#ff0000)
    /// or *. Repeat it with the prefix masks:, pore-mask: or nominal: to address one input
    #[arg(long, value_name = "VALUE=CLASS,...", allow_hyphen_values = true)]
    mask_values: Vec<MaskMapping>,
}

impl ReadArgs {
    pub fn options(self) -> ReadOptions {
        let Self { raw_shape, raw_type, raw_offset, big_endian, channel, number_step, colour, mask_values } =
            self;
        ReadOptions { raw_shape, raw_type, raw_offset, big_endian, channel, colour, number_step, mask_values }
    }
}
