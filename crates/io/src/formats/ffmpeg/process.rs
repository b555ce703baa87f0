//! Runs ffmpeg and checks its log.

use crate::formats::stream::Decoder;
use crate::{bail, ensure};
use meltwatch_core::{Error, Result};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};

/// A message that older versions log for a valid JPEG, which they then decode correctly.
const HARMLESS_MESSAGE: &str = "unable to decode APP fields";

/// For smaller frames, handing each to a decoding thread costs about as much as decoding it.
const MIN_THREADED_PIXELS: usize = 1 << 15;

/// A command for `program` that logs only errors and opens only local files.
pub(super) fn create_command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.args(["-v", "repeat+error", "-protocol_whitelist", "file"]).stdin(Stdio::null());
    command
}

pub(super) fn missing_program_error(error: io::Error) -> Error {
    let message =
        format!("reading this video requires the ffmpeg and ffprobe programs, 4.4 or later ({error})");
    Error::missing_dependency(message).with_source(error)
}

/// ffmpeg conceals corrupt data and continues, so any message in `log` is an error.
pub(super) fn check_log(succeeded: bool, log: &[u8]) -> Result<()> {
    let log = String::from_utf8_lossy(log);
    let message = log.lines().find(|line| !line.contains(HARMLESS_MESSAGE));
    match message.map(|line| line.rsplit("] ").next().unwrap_or(line)) {
        None if succeeded => Ok(()),
        cause => bail!(
            CorruptData,
            "is truncated or corrupt (ffmpeg: {})",
            cause.unwrap_or("the frames end early")
        ),
    }
}

/// One run of ffmpeg that writes raw frames.
pub(super) struct Pipe {
    process: Child,
    frames: BufReader<ChildStdout>,
    log: File,
    /// The part of the log that has been read and not checked: an incomplete line.
    unchecked: Vec<u8>,
}

impl Pipe {
    pub fn start(url: &OsStr, pixel_format: &str, sync_option: &str, pixel_count: usize) -> Result<Self> {
        let log_file = tempfile::NamedTempFile::new()?;
        let log = log_file.reopen()?;
        let mut process = create_command("ffmpeg")
            .args(if pixel_count < MIN_THREADED_PIXELS { &["-threads", "1"][..] } else { &[] })
            .args(["-noautorotate", "-i"])
            .arg(url)
            // Without passthrough, ffmpeg repeats frames to fill gaps, which would look like slow cooling.
            .args(["-map", "0:v:0", sync_option, "passthrough", "-vf", "setpts=N/TB", "-f", "rawvideo"])
            // Threads in the raw encoder, which only copies, cost more than they save.
            .args(["-threads", "1", "-flush_packets", "0", "-pix_fmt", pixel_format, "pipe:1"])
            .stdout(Stdio::piped())
            .stderr(log_file.into_file())
            .spawn()
            .map_err(missing_program_error)?;
        let frames = BufReader::with_capacity(1 << 16, process.stdout.take().expect("the output is piped"));
        Ok(Self { process, frames, log, unchecked: Vec::new() })
    }

    fn check_new_messages(&mut self, succeeded: bool) -> Result<()> {
        self.log.by_ref().take(1 << 20).read_to_end(&mut self.unchecked)?;
        let complete_len =
            self.unchecked.iter().rposition(|&byte| byte == b'\n').map_or(0, |index| index + 1);
        check_log(succeeded, self.unchecked.drain(..complete_len).as_slice())
    }
}

impl Decoder for Pipe {
    fn read_next(&mut self, bytes: &mut [u8]) -> Result<()> {
        // A frame's messages precede its pixels, so those of buffered frames have been checked.
        let is_buffered = self.frames.buffer().len() >= bytes.len();
        let succeeded = self.frames.read_exact(bytes).is_ok();
        if is_buffered { Ok(()) } else { self.check_new_messages(succeeded) }
    }

    fn finish(&mut self) -> Result<()> {
        ensure!(self.frames.read(&mut [0])? == 0, CorruptData, "has more frames than its index lists");
        let succeeded = self.process.wait()?.success();
        self.check_new_messages(succeeded)
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        // The process may have exited already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
