//! Videos that are read through ffmpeg.

use crate::support::*;
use meltwatch_core::Frames;
use meltwatch_io::{ColourChannel, ReadOptions};
use ndarray::{Array3, s};
use std::fs;
use std::path::PathBuf;
use tempfile::TempDir;

/// Encodes `bytes`, which are frames of 20 x 18 pixels in `pixel_format`.
fn encode(
    directory: &TempDir,
    name: &str,
    pixel_format: &str,
    fps: u32,
    bytes: &[u8],
    options: &str,
) -> PathBuf {
    let (input, output) = (directory.path().join("input.raw"), directory.path().join(name));
    fs::write(&input, bytes).unwrap();
    let source = format!("-v error -y -f rawvideo -pix_fmt {pixel_format} -s 20x18 -r {fps} -i");
    let mut command = std::process::Command::new("ffmpeg");
    command.args(source.split(' ')).arg(input).args(options.split(' ')).arg(&output);
    assert!(command.status().unwrap().success());
    output
}

fn get_pattern_bytes() -> Vec<u8> {
    expected_pattern("u8").iter().map(|&value| value as u8).collect()
}

#[test]
#[ignore = "requires ffmpeg"]
fn videos_read_exactly_with_their_gaps() {
    for path in list_fixtures("videos") {
        let video = open(&path).unwrap();
        assert_eq!(read_values(&video).unwrap(), expected_pattern(&path), "{path:?}");
        assert_eq!(video.info().fps, Some(500.0), "{path:?}");
        assert_eq!(video.gaps(), Vec::from_iter(path.ends_with("u16-gap.mov").then_some(2..=5)), "{path:?}");
    }
}

#[test]
#[ignore = "requires ffmpeg"]
fn luma_and_deep_colour_are_not_rescaled() {
    let (directory, luma) = (tempfile::tempdir().unwrap(), get_pattern_bytes());
    let yuv: Vec<u8> = luma.chunks(360).flat_map(|frame| [frame, &[128; 180]].concat()).collect();
    let path = encode(&directory, "a.mkv", "yuv420p", 300, &yuv, "-c:v ffv1");
    assert_eq!(read_values(&open(path).unwrap()).unwrap(), expected_pattern("u8"));

    let red = expected_pattern("u12");
    let frames = red.outer_iter().flat_map(|frame| [0.0; 720].into_iter().chain(frame.to_owned()));
    let gbr: Vec<u8> = frames.flat_map(|value| (value as u16).to_le_bytes()).collect();
    let options = ReadOptions { colour: Some(ColourChannel::Red), ..ReadOptions::default() };
    let video = meltwatch_io::open(encode(&directory, "b.mkv", "gbrp12le", 300, &gbr, "-c:v ffv1"), &options)
        .unwrap();
    assert_eq!((read_values(&video).unwrap(), video.info().white_level), (red, Some(4095.0)));
}

#[test]
#[ignore = "requires ffmpeg"]
fn false_colour_after_a_black_frame_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let rgb = [[[0, 0, 0]; 360], [[0, 0, 200]; 360]];
    let path = encode(
        &directory,
        "a.mkv",
        "rgb24",
        300,
        rgb.as_flattened().as_flattened(),
        "-c:v ffv1 -pix_fmt yuv420p",
    );
    assert_ambiguous(read_values(&open(path).unwrap()), "colour");
}

#[test]
#[ignore = "requires ffmpeg"]
fn container_rate_of_at_most_120_requires_fps() {
    let directory = tempfile::tempdir().unwrap();
    let open_at =
        |fps| open(encode(&directory, "a.avi", "gray", fps, &get_pattern_bytes(), "-c:v ffv1")).unwrap();
    assert_eq!(open_at(125).resolve_fps(None).unwrap(), 125.0);
    let mut video = open_at(120);
    assert_eq!((video.info().fps, video.playback_fps(), video.timestamp(1)), (None, Some(120.0), None));
    assert_ambiguous(video.resolve_fps(None), "fps");
    video.resolve_fps(Some(1000.0)).unwrap();
    assert!((video.timestamp(2).unwrap() - 0.002).abs() < 1e-9);
}

#[test]
#[ignore = "requires ffmpeg"]
fn display_matrix_is_applied() {
    let directory = tempfile::tempdir().unwrap();
    let path = encode(&directory, "a.mov", "gray", 300, &get_pattern_bytes(), "-c:v png");
    let mut bytes = fs::read(&path).unwrap();
    let offset = bytes.windows(4).position(|name| name == b"tkhd").unwrap() + 44;
    // A phone's portrait mode: 90 degrees clockwise.
    bytes[offset..][..20].copy_from_slice([0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes).as_flattened());
    fs::write(&path, bytes).unwrap();
    let expected: Array3<f32> = expected_pattern("u8").slice_move(s![.., ..;-1, ..]).permuted_axes([0, 2, 1]);
    assert_eq!(read_values(&open(path).unwrap()).unwrap(), expected);
}

#[test]
#[ignore = "requires ffmpeg"]
fn truncated_videos_are_refused() {
    let directory = tempfile::tempdir().unwrap();
    for (name, options, cut_len) in [
        // The file ends with the last frame, so this cut is between two frames.
        ("a.mov", "-c:v rawvideo -pix_fmt rgb24 -movflags faststart", 20 * 18 * 3),
        ("a.avi", "-c:v rawvideo", 400),
        ("a.mkv", "-c:v ffv1", 200),
        ("a.y4m", "-strict -1", 100),
        ("a.ts", "-c:v mpeg2video -pix_fmt yuv420p", 100),
    ] {
        let path = encode(&directory, name, "gray", 25, &get_pattern_bytes(), options);
        assert_eq!(read_values(&open(&path).unwrap()).unwrap().dim().0, 3, "{name}");
        let bytes = fs::read(&path).unwrap();
        fs::write(&path, &bytes[..bytes.len() - cut_len]).unwrap();
        assert_error(open(&path).and_then(|video| read_values(&video)), CorruptData, &[name]);
    }
}
