//! Axes, timestamps, white levels and orientation in TIFF, EXIF, CINE and MRAW.

use crate::support::*;
use meltwatch_core::{Frames, Image};
use meltwatch_io::{Layers, ReadOptions, Source, read_image};
use ndarray::{Axis, array, s};
use std::fs;

/// Offsets in the CINE fixture: its setup block, and its timestamps after the 900 bytes of that.
const CINE_SETUP: usize = 84;
const CINE_TIMES: usize = CINE_SETUP + 900 + 8;

fn open_patched_cine(patches: &[(usize, &[u8])]) -> (tempfile::TempDir, Source) {
    let (directory, mut bytes) =
        (tempfile::tempdir().unwrap(), fs::read(fixture("stacks/u12-phantom.cine")).unwrap());
    patches.iter().for_each(|(offset, patch)| bytes[*offset..][..patch.len()].copy_from_slice(patch));
    fs::write(directory.path().join("a.cine"), bytes).unwrap();
    let source = open(directory.path().join("a.cine")).unwrap();
    (directory, source)
}

#[test]
fn channels_are_not_read_as_frames() {
    for name in ["channels.ome.tif", "channels.tif", "only-channels.ome.tif"] {
        assert_error(open(fixture("refused").join(name)), UnsupportedFormat, &["2 channels"]);
    }
}

#[test]
fn half_precision_floats_read_exactly() {
    let image = read_image(fixture("other/float16.tif"), &ReadOptions::default()).unwrap();
    assert_eq!(image.to_f32(), array![[0.0, -1.5, 65504.0, 2f32.powi(-24), f32::INFINITY]]);
}

#[test]
fn exif_and_tiff_orientation_is_applied() {
    for path in list_fixtures("oriented") {
        let error =
            read_values(&open(&path).unwrap()).unwrap() - expected_pattern(&path).index_axis(Axis(0), 0);
        let tolerance = if path.extension().unwrap() == "jpg" { 2.0 } else { 0.0 };
        assert!(error.iter().all(|error| error.abs() <= tolerance), "{path:?}");
    }
}

#[test]
fn cine_flips_and_rotation_are_applied() {
    let stored = expected_pattern("u12");
    let read = |offset, value: i32| {
        read_values(&open_patched_cine(&[(CINE_SETUP + offset, &value.to_le_bytes())]).1).unwrap()
    };
    assert_eq!(read(756, 1), stored.slice(s![.., .., ..;-1]));
    assert_eq!(read(760, 1), stored.slice(s![.., ..;-1, ..]));
    // Counter-clockwise: the last column becomes the first row.
    assert_eq!(read(884, 90), stored.slice(s![.., .., ..;-1]).permuted_axes([0, 2, 1]));
}

#[test]
fn timestamps_give_dropped_frames_and_rescale_with_fps() {
    let (_directory, cine) = open_patched_cine(&[(CINE_TIMES + 16, &((4u64 << 32) / 500).to_le_bytes())]);
    for mut source in [cine, open(fixture("stacks/u12-fps-gap.ome.tif")).unwrap()] {
        assert_eq!(source.gaps(), [2..=3]);
        assert!((source.timestamp(2).unwrap() - 0.008).abs() < 1e-9);
        source.resolve_fps(Some(1000.0)).unwrap();
        assert!((source.timestamp(2).unwrap() - 0.004).abs() < 1e-9);
    }
    assert_ambiguous(open(fixture("stacks/u16-strips.tif")).unwrap().resolve_fps(None), "fps");
}

#[test]
fn white_level_is_reported_only_where_stated() {
    for path in list_fixtures("stacks") {
        let layers = Layers::open(&path, &ReadOptions::default()).unwrap();
        let expected = path.file_name().unwrap().to_str().unwrap().starts_with("u12").then_some(4095.0);
        assert_eq!(
            layers.read_with_metadata(0, &mut Image::default()).unwrap().white_level,
            expected,
            "{path:?}"
        );
    }
}
