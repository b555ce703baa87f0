//! AVI, MP4 and other videos, through a pipe from the `ffmpeg` program.

mod pixels;
mod probe;
mod process;

use super::stream::{Decoder, Stream};
use super::{Stack, mraw};
use crate::file::Input;
use crate::{ReadOptions, ensure, limits};
use meltwatch_core::Result;
use pixels::PixelFormat;
use probe::Probe;
use process::Pipe;
use std::ffi::OsString;
use std::path::Path;

pub(super) const EXTENSIONS: &[&str] = &[
    "3gp", "asf", "avi", "flv", "gif", "h264", "h265", "hevc", "m2ts", "m4v", "mj2", "mjpeg", "mjpg", "mkv",
    "mov", "mp4", "mpeg", "mpg", "mts", "mxf", "nut", "ogv", "ts", "webm", "wmv", "y4m",
];

/// High-speed cameras export for playback at up to this rate. The margin covers rounded time bases.
const MAX_PLAYBACK_FPS: f64 = 120.5;

pub(super) fn open(input: &Input, path: &Path, options: &ReadOptions) -> Result<Stack> {
    let mut url = OsString::from("file:");
    url.push(path);
    let probe = Probe::run(&url)?;
    let fields = &probe.fields;
    ensure!(fields.text("width").is_some(), UnsupportedFormat, "has no video stream");
    let dim = limits::validate_dim(fields.required_number("height")?, fields.required_number("width")?)?;
    let len = limits::validate_len(probe.frame_count as u64)?;

    let format = PixelFormat::select(fields.require("pix_fmt")?, dim, options.colour);
    let (raster, bits, is_luma) = (format.raster, format.bits, format.is_luma());
    let sync_option = probe.sync_option;
    let start = move || -> Result<Box<dyn Decoder>> {
        Ok(format.to_decoder(Pipe::start(&url, &format.name, sync_option, dim.0 * dim.1)?))
    };
    let mut stack = Stack::new("video", &raster, len, Stream::new(raster, len, start));
    if bits != raster.bits {
        stack.set_bit_depth(bits);
    }
    if is_luma && fields.text("color_range") == Some("tv") {
        stack.info.white_level = Some((235u32 << (bits - 8)) as f32);
    }

    let tick = probe.ratio("time_base");
    stack.set_fps(probe.stated_fps());
    if let Some(ticks) = &probe.ticks {
        stack.set_timestamps(&ticks.iter().map(|&count| count as f64 * tick).collect::<Vec<_>>(), tick);
    }
    probe.ensure_complete(input, &stack)?;
    stack.playback_fps = stack.info.fps.take_if(|fps| *fps <= MAX_PLAYBACK_FPS);
    if let Some(recorded) = mraw::read_recorded_fps(path, len)? {
        let stated = stack.playback_fps.take().or(stack.info.fps).unwrap_or(recorded);
        stack.timestamps.iter_mut().flatten().for_each(|time| *time *= stated / recorded);
        stack.set_fps(recorded);
    }
    Ok(stack.orient(probe.orientation()))
}
