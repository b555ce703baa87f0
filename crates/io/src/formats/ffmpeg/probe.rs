//! A video's metadata and timestamps, from `ffprobe`. No frame is decoded.

use super::process::{check_log, create_command, missing_program_error};
use crate::ensure;
use crate::file::Input;
use crate::formats::text::Fields;
use crate::orientation::Orientation;
use crate::stack::Stack;
use meltwatch_core::Result;
use std::ffi::OsStr;

const ENTRIES: &str = "packet=pts,dts,flags:format=format_name:library_version=name,major,minor";
/// The version of libavformat in ffmpeg 5.1, which replaced `-vsync` by `-fps_mode`.
const FPS_MODE_VERSION: (u32, u32) = (59, 27);

pub(super) struct Probe {
    /// Those of the first video stream and of the container.
    pub fields: Fields,
    pub frame_count: usize,
    /// The presentation times in ascending order, if every frame has one.
    pub ticks: Option<Vec<i64>>,
    /// The option with which this version of ffmpeg passes frames through.
    pub sync_option: &'static str,
}

impl Probe {
    pub fn run(url: &OsStr) -> Result<Self> {
        let output = create_command("ffprobe")
            .args([
                "-select_streams",
                "v:0",
                "-show_streams",
                "-show_entries",
                ENTRIES,
                "-of",
                "compact",
                "-i",
            ])
            .arg(url)
            .output()
            .map_err(missing_program_error)?;
        check_log(output.status.success(), &output.stderr)?;
        let text = String::from_utf8_lossy(&output.stdout);
        let (packets, others): (Vec<&str>, Vec<&str>) =
            text.lines().partition(|line| line.starts_with("packet|"));
        let is_discarded =
            |line: &str| split_pairs(line).any(|(key, flags)| key == "flags" && flags.contains('D'));
        let shown = packets.into_iter().filter(|line| !is_discarded(line));
        let ticks: Vec<Option<i64>> =
            shown.map(|line| split_pairs(line).find_map(|(_, time)| time.parse().ok())).collect();
        let frame_count = ticks.len();
        let mut ticks: Option<Vec<i64>> = ticks.into_iter().collect();
        ticks.iter_mut().for_each(|ticks| ticks.sort_unstable());

        let library = others.iter().filter(|line| line.contains("name=libavformat"));
        let library: Fields = library.flat_map(|line| split_pairs(line)).collect();
        let version = library.number("major")?.zip(library.number("minor")?);
        let sync_option =
            if version.is_some_and(|version| version < FPS_MODE_VERSION) { "-vsync" } else { "-fps_mode" };
        Ok(Self {
            fields: others.into_iter().flat_map(split_pairs).collect(),
            frame_count,
            ticks,
            sync_option,
        })
    }

    /// A field such as `30000/1001`; NaN if it is absent.
    pub fn ratio(&self, key: &str) -> f64 {
        let parse = |text: &str| text.parse().unwrap_or(f64::NAN);
        let parts = self.fields.text(key).and_then(|text| text.split_once('/'));
        parts.map_or(f64::NAN, |(numerator, denominator)| parse(numerator) / parse(denominator))
    }

    /// The nominal frame rate. ffprobe rounds it to a common rate, which an AVI's exact header corrects.
    pub fn stated_fps(&self) -> f64 {
        let (nominal, average) = (self.ratio("r_frame_rate"), self.ratio("avg_frame_rate"));
        let is_avi = self.fields.text("format_name") == Some("avi");
        if is_avi && (average / nominal - 1.0).abs() < 0.1 { average } else { nominal }
    }

    /// The orientation nearest to the display matrix, whose rows are printed as `\nOFFSET: a b u`.
    pub fn orientation(&self) -> Orientation {
        let rows = self.fields.text("displaymatrix").unwrap_or_default().split("\\n");
        let words = rows.filter_map(|row| row.split_once(':')).flat_map(|(_, row)| row.split_whitespace());
        match words.filter_map(|word| word.parse::<i32>().ok()).collect::<Vec<_>>()[..] {
            [a, b, _, c, ..] if b.unsigned_abs() > a.unsigned_abs() => {
                Orientation { transpose: true, flip_rows: b < 0, flip_columns: c < 0 }
            }
            [a, _, _, _, d, ..] => Orientation { transpose: false, flip_rows: d < 0, flip_columns: a < 0 },
            _ => Orientation::default(),
        }
    }

    /// Rejects the truncations that ffmpeg does not report.
    pub fn ensure_complete(&self, input: &Input, stack: &Stack) -> Result<()> {
        match self.fields.text("format_name").unwrap_or_default().split(',').next() {
            Some("avi") => {
                let tick_count = self.fields.number::<u64>("nb_frames").ok().flatten().unwrap_or(0);
                let stated =
                    (tick_count as f64 * self.ratio("time_base") * stack.info.fps.unwrap_or(0.0)) as u64;
                let last = stack.info.len - 1;
                // The last frame lasts as long as the one before it.
                let actual = 2 * stack.id(last) - stack.id(last.saturating_sub(1)) + u64::from(last == 0);
                ensure!(
                    actual >= stated,
                    CorruptData,
                    "is truncated: it has {actual} of its {stated} frames"
                );
            }
            Some("mov") => ensure_complete_boxes(input)?,
            Some("mpegts") => {
                let is_complete =
                    [188, 192, 204].iter().any(|&packet_len| input.len.is_multiple_of(packet_len));
                ensure!(is_complete, CorruptData, "is truncated: it ends within a packet");
            }
            Some("yuv4mpegpipe") => {
                let header_len =
                    input.read_head(1024)?.iter().position(|&byte| byte == b'\n').unwrap_or(0) + 1;
                let frame_len = (input.len - header_len as u64) / self.frame_count as u64;
                let last_marker = input.read_array(input.len - frame_len)?;
                ensure!(&last_marker == b"FRAME", CorruptData, "is truncated: it ends within a frame");
            }
            _ => {}
        }
        Ok(())
    }
}

fn split_pairs(line: &str) -> impl Iterator<Item = (&str, &str)> {
    // Newer versions prefix the keys of side data with its type.
    let pairs = line.split('|').filter_map(|pair| pair.split_once('='));
    pairs.map(|(key, value)| (if key.ends_with(":displaymatrix") { "displaymatrix" } else { key }, value))
}

/// Fails if a MOV or MP4 ends within its media data. The stated frame count cannot show that, as edits omit frames.
fn ensure_complete_boxes(input: &Input) -> Result<()> {
    let mut offset = 0u64;
    while let Ok(header) = input.read_array::<16>(offset) {
        let size = match u32::from_be_bytes([header[0], header[1], header[2], header[3]]) {
            1 => u64::from_be_bytes(input.read_array(offset + 8)?),
            size => size.into(),
        };
        if &header[4..8] == b"mdat" {
            input.ensure_range(offset, size)?;
        }
        // A size of 0 extends to the end of the file.
        if size < 8 {
            break;
        }
        offset = offset.saturating_add(size);
    }
    Ok(())
}
