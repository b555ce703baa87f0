use crate::support::*;
use meltwatch_core::{Frames, Image};
use meltwatch_io::{ColourChannel, Layers, ReadOptions, SampleType, read_image};
use ndarray::Axis;
use rayon::prelude::*;
use std::fs;

#[test]
fn stacks_read_exactly() {
    for path in list_fixtures("stacks") {
        assert_eq!(read_values(&open(&path).unwrap()).unwrap(), expected_pattern(&path), "{path:?}");
    }
}

#[test]
fn every_image_reads_exactly_and_keeps_its_depth() {
    for path in list_fixtures("images") {
        let image = read_image(&path, &ReadOptions::default()).unwrap();
        assert_eq!(image.to_f32(), expected_pattern(&path).index_axis(Axis(0), 0), "{path:?}");
        let name = path.file_name().unwrap().to_str().unwrap();
        assert_eq!(matches!(image, Image::U8(_)), name.starts_with("u8"), "{name}");
        assert_eq!(matches!(image, Image::U16(_)), name.starts_with("u16"), "{name}");
    }
}

#[test]
fn jpeg_is_within_quantisation_error() {
    let error = read_values(&open(fixture("lossy/grey.jpg")).unwrap()).unwrap()
        - expected_pattern("u8").index_axis(Axis(0), 0);
    assert!(error.iter().all(|error| error.abs() <= 2.0));
}

#[test]
fn reads_are_independent_of_order_and_thread() {
    for path in list_fixtures("stacks") {
        let (source, expected) = (open(&path).unwrap(), expected_pattern(&path));
        [2, 0, 1, 1, 2, 0, 0].into_par_iter().for_each(|index| {
            assert_eq!(source.read(index).unwrap().to_f32(), expected.index_axis(Axis(0), index), "{path:?}");
        });
        assert_error(source.read(3), InvalidParameter, &["got 3"]);
    }
}

#[test]
fn rates_and_spacings_come_from_the_file_and_never_from_dpi() {
    for path in list_fixtures("stacks") {
        let (source, name) = (open(&path).unwrap(), path.file_name().unwrap().to_str().unwrap());
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let info = source.info();
        let fps = info.fps.map(|fps| (fps * 1e3).round() / 1e3);
        assert_eq!(fps, has(&["photron", "phantom", "fps"]).then_some(500.0), "{name}");
        let micrometres =
            info.spacing.map(|cell| [cell.x, cell.y, cell.z].map(|size| (size * 1e6).round() / 1e3));
        assert_eq!(
            micrometres,
            has(&[".nrrd", ".nhdr", ".mh", "spacing"]).then_some([125.0, 250.0, 60.0]),
            "{name}"
        );
        assert_eq!(source.pixel_size().is_some(), micrometres.is_some(), "{name}");
        assert_eq!(info.bit_depth == 12, name.starts_with("u12"), "{name}");
    }
}

#[test]
fn false_colour_is_refused_unless_a_channel_is_chosen() {
    for name in ["refused/false-colour.png", "refused/false-colour.jpg"] {
        assert_error(
            read_image(fixture(name), &ReadOptions::default()),
            AmbiguousInput,
            &["false-colour export", "`colour`"],
        );
    }
    let options = ReadOptions { colour: Some(ColourChannel::Blue), ..ReadOptions::default() };
    let blue = read_image(fixture("refused/false-colour.png"), &options).unwrap();
    assert_eq!((blue.to_f32()[(0, 0)], blue.to_f32()[(31, 31)]), (127.0, 0.0));
}

#[test]
fn unsupported_variants_are_named() {
    assert_error(
        open(fixture("refused/hyperstack.tif")),
        UnsupportedFormat,
        &["hyperstack.tif", "2 channels and 2 slices"],
    );
    assert_error(open(fixture("refused/zstandard.tif")), UnsupportedFormat, &["Zstandard", "LZW"]);
    assert_error(open(fixture("make.py")), UnsupportedFormat, &["make.py", "`raw_shape`"]);
    assert_error(
        read_image(fixture("stacks/u16-strips.tif"), &ReadOptions::default()),
        ShapeMismatch,
        &["3 images"],
    );
}

#[test]
fn raw_shape_and_type_must_match_file_length() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("scan.raw");
    let bytes = expected_pattern("u16").into_iter().flat_map(|value| (value as u16).to_be_bytes());
    fs::write(&path, [9; 7].into_iter().chain(bytes).collect::<Vec<_>>()).unwrap();
    let open_as = |shape: &str| {
        let (raw_shape, raw_type) = (shape.parse().ok(), Some(SampleType::U16));
        let options =
            ReadOptions { raw_shape, raw_type, raw_offset: 7, big_endian: true, ..Default::default() };
        meltwatch_io::open(&path, &options)
    };
    for shape in ["20x18", "20x18x3"] {
        assert_eq!(read_values(&open_as(shape).unwrap()).unwrap(), expected_pattern("u16"));
    }
    assert_error(open_as("20x18x2"), ShapeMismatch, &["2160 bytes", "1440"]);
    assert_error(open_as("20x17"), ShapeMismatch, &["`raw_shape`"]);
    assert_error(open(&path), AmbiguousInput, &["scan.raw", "`raw_shape`", "`raw_type`"]);
}

#[test]
fn eos_raw_layer_needs_no_options() {
    let directory = tempfile::tempdir().unwrap();
    let bytes: Vec<u8> = (0..25).flat_map(|value| (value as f32 - 1.5).to_le_bytes()).collect();
    fs::write(directory.path().join("SI246120230518190639_3_000_120_Int_32F.raw"), bytes).unwrap();
    let layers = Layers::open(directory.path(), &ReadOptions::default()).unwrap();
    let image = layers.read(0).unwrap();
    assert_eq!((image.dim(), image.to_f32()[(1, 2)], layers.list()[0].height_mm), ((5, 5), 5.5, Some(0.12)));
}
