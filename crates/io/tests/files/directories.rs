use crate::support::*;
use meltwatch_core::Frames;
use meltwatch_io::{Layers, ReadOptions, StackScale, write_image, write_tiff};
use ndarray::{Array2, s};
use std::fs;
use tempfile::TempDir;

/// A directory of flat images, each with its value.
fn write_directory(images: impl IntoIterator<Item = (impl AsRef<str>, u16)>) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    images.into_iter().for_each(|(name, value)| write_constant(directory.path().join(name.as_ref()), value));
    directory
}

fn read_first_pixels(frames: &dyn Frames) -> Vec<f32> {
    read_values(frames).unwrap().slice(s![.., 0, 0]).to_vec()
}

#[test]
fn eos_names_give_order_channel_gaps_and_heights() {
    let heights = [(8, "000_270"), (9, "000_300"), (10, "000_360"), (12, "000_480")];
    let names = heights.into_iter().flat_map(|(layer, height)| {
        [("Int", layer), ("Max", 100 + layer)]
            .map(|(channel, value)| (format!("Prüfkörper é_{layer}_{height}_{channel}_32F.TIFF"), value))
    });
    let build = write_directory(names);
    for junk in ["Thumbs.db", "._Prüfkörper é_8_000_270_Int_32F.TIFF", "notes.txt"] {
        fs::write(build.path().join(junk), "junk").unwrap();
    }
    let layers = Layers::open(build.path(), &ReadOptions::default()).unwrap();
    let actual: Vec<_> = layers.list().iter().map(|layer| (layer.number, layer.height_mm.unwrap())).collect();
    assert_eq!(actual, [(8, 0.27), (9, 0.3), (10, 0.36), (12, 0.48)]);
    assert_eq!((layers.gaps(), layers.channel()), (vec![11..=11], Some("Int")));

    let integrals = open(build.path()).unwrap();
    assert_eq!((read_first_pixels(&integrals), integrals.id(3)), (vec![8.0, 9.0, 10.0, 12.0], 12));
    let options = ReadOptions { channel: Some("max".into()), ..ReadOptions::default() };
    assert_eq!(
        read_first_pixels(&meltwatch_io::open(build.path(), &options).unwrap()),
        [108.0, 109.0, 110.0, 112.0]
    );
}

#[test]
fn max_channel_is_omitted_by_default() {
    let build = write_directory([("l9.png", 9), ("l9_Max.png", 1), ("l10.png", 10), ("l10_Max.png", 1)]);
    assert_eq!(read_first_pixels(&open(build.path()).unwrap()), [9.0, 10.0]);
}

#[test]
fn preview_and_a_second_format_do_not_join_a_video() {
    let video = write_directory([
        ("f1.tif", 1),
        ("f2.tif", 2),
        ("f2.png", 7),
        ("f10.tif", 10),
        ("a preview.png", 99),
    ]);
    let source = open(video.path()).unwrap();
    assert_eq!((read_first_pixels(&source), source.gaps()), (vec![1.0, 2.0, 10.0], vec![3..=9]));
    assert!(source.notes().concat().contains("a preview.png"));
}

#[test]
fn two_series_are_not_joined() {
    let video = write_directory([("cam1_1.png", 1), ("cam1_2.png", 2), ("cam2_1.png", 3), ("cam2_2.png", 4)]);
    assert_error(open(video.path()), AmbiguousInput, &["cam1_1", "cam2_1", "`channel`"]);
    let options = ReadOptions { channel: Some("cam2".into()), ..ReadOptions::default() };
    assert_eq!(read_first_pixels(&meltwatch_io::open(video.path(), &options).unwrap()), [3.0, 4.0]);
    assert_ambiguous(Layers::open(video.path(), &ReadOptions::default()), "channel");
    let layers = Layers::open_collection(video.path(), &ReadOptions::default()).unwrap();
    assert_eq!((layers.len(), layers.is_numbered(), layers.gaps()), (4, false, vec![]));
}

#[test]
fn only_frames_require_equal_shape_and_type() {
    let images = write_directory([("1.png", 1)]);
    write_image(images.path().join("2.png"), &Array2::<u16>::zeros((1, 1)).into()).unwrap();
    write_image(images.path().join("3.png"), &Array2::<u8>::zeros((4, 6)).into()).unwrap();
    let frames = open(images.path()).unwrap();
    assert_error(frames.read(1), ShapeMismatch, &["2.png", "1 x 1", "6 x 4"]);
    assert_error(frames.read(2), ShapeMismatch, &["3.png", "pixel type", "u16"]);
    assert_eq!(Layers::open(images.path(), &ReadOptions::default()).unwrap().read(1).unwrap().dim(), (1, 1));
}

#[test]
fn recording_split_into_stacks_is_joined() {
    let (parts, video) = (tempfile::tempdir().unwrap(), expected_pattern("f32"));
    write_tiff(parts.path().join("part9.tif"), &video.slice(s![..2, .., ..]), StackScale::Unknown).unwrap();
    write_tiff(parts.path().join("part10.tif"), &video.slice(s![2.., .., ..]), StackScale::Unknown).unwrap();
    assert_eq!(read_values(&open(parts.path()).unwrap()).unwrap(), video);
    fs::rename(parts.path().join("part10.tif"), parts.path().join("part11.tif")).unwrap();
    assert_error(open(parts.path()), InvalidInput, &["missing between part9 and part11"]);
}

#[test]
fn pages_of_a_stack_are_layers() {
    let layers = Layers::open(fixture("stacks/u16.nrrd"), &ReadOptions::default()).unwrap();
    assert_eq!((layers.list()[2].stem.as_str(), layers.list()[2].number), ("u16_0002", 2));
    assert_eq!(layers.read(2).unwrap().to_f32(), expected_pattern("u16").slice(s![2, .., ..]));
    assert!((layers.layer_height().unwrap() - 0.06).abs() < 1e-9);
    assert_eq!(layers.pixel_size(), None, "its pixels are not square");
}

#[test]
fn directory_without_images_is_refused() {
    assert_error(open(tempfile::tempdir().unwrap().path()), InvalidInput, &["no TIFF"]);
}

fn with_number_step(step: i64) -> ReadOptions {
    ReadOptions { number_step: Some(step), ..ReadOptions::default() }
}

/// Writes frames 1 to 10 after `prefix`, with modification times that ascend or descend with the number.
fn write_dashed_frames(prefix: &str, is_descending: bool) -> TempDir {
    let directory = write_directory((1..=10).map(|number| (format!("{prefix}-{number:05}.png"), number)));
    for number in 1..=10 {
        let file =
            fs::File::options().write(true).open(directory.path().join(format!("{prefix}-{number:05}.png")));
        let seconds = if is_descending { 100 - number } else { number };
        file.unwrap().set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds)).unwrap();
    }
    directory
}

#[test]
fn dash_is_a_minus_sign_only_with_evidence_or_a_negative_step() {
    let read_first = |directory: &TempDir, options: &ReadOptions| {
        meltwatch_io::open(directory.path(), options).map(|frames| read_first_pixels(&frames)[0])
    };
    let default = ReadOptions::default();
    assert_eq!(read_first(&write_dashed_frames("frame", false), &default).unwrap(), 1.0);
    assert_eq!(read_first(&write_dashed_frames("Img", true), &default).unwrap(), 10.0);
    for directory in [write_dashed_frames("Img", false), write_dashed_frames("frame", true)] {
        assert_ambiguous(read_first(&directory, &default), "number_step");
        assert_eq!(read_first(&directory, &with_number_step(1)).unwrap(), 1.0);
        assert_eq!(read_first(&directory, &with_number_step(-1)).unwrap(), 10.0);
    }
}

#[test]
fn regular_step_is_one_slice_but_ambiguous_for_time_and_height() {
    let directory = write_directory([10, 12, 14, 16, 20].map(|number| (format!("s{number}.png"), number)));
    let mut source = open(directory.path()).unwrap();
    assert_eq!(source.gaps(), [9..=9]);
    assert_ambiguous(source.resolve_fps(Some(300.0)), "number_step");
    assert_ambiguous(
        Layers::open(directory.path(), &ReadOptions::default()).unwrap().z_ranges(Some(0.5)),
        "number_step",
    );
    for (step, gap_count, first_range) in [(1, 4, 4.5..5.0), (2, 1, 2.0..2.5)] {
        let mut source = meltwatch_io::open(directory.path(), &with_number_step(step)).unwrap();
        assert_eq!((source.resolve_fps(Some(300.0)).unwrap(), source.gaps().len()), (300.0, gap_count));
        let layers = Layers::open(directory.path(), &with_number_step(step)).unwrap();
        assert_eq!(layers.z_ranges(Some(0.5)).unwrap().unwrap()[0], first_range);
    }
}

#[test]
fn layer_height_does_not_move_the_origin() {
    let read_ranges = |names: [&str; 2], layer_height| {
        let directory = write_directory(names.map(|name| (name, 1)));
        Layers::open(directory.path(), &ReadOptions::default()).unwrap().z_ranges(layer_height).unwrap()
    };
    assert_eq!(read_ranges(["z7.5.png", "z7.75.png"], None).unwrap(), [7.25..7.5, 7.5..7.75]);
    assert_eq!(read_ranges(["z7.5.png", "z7.75.png"], Some(0.125)).unwrap(), [7.375..7.5, 7.625..7.75]);
    assert_eq!(read_ranges(["z1.png", "z1.25.png"], None).unwrap(), [0.75..1.0, 1.0..1.25]);
    assert_eq!(read_ranges(["l30.png", "l31.png"], Some(0.25)).unwrap(), [7.25..7.5, 7.5..7.75]);
    assert_eq!(read_ranges(["l0.png", "l1.png"], Some(0.25)).unwrap(), [0.0..0.25, 0.25..0.5]);
    assert_eq!(read_ranges(["l0.png", "l1.png"], None), None);
}

#[test]
fn times_in_names_give_rate_and_dropped_frames() {
    let directory = write_directory(
        [998, 0, 2, 4, 8].map(|ms| (format!("20240101_12000{}_{ms:03}.png", u8::from(ms < 900)), ms)),
    );
    let source = open(directory.path()).unwrap();
    assert_eq!((read_first_pixels(&source), source.gaps()), (vec![998.0, 0.0, 2.0, 4.0, 8.0], vec![4..=4]));
    assert!((source.info().fps.unwrap() - 500.0).abs() < 1e-3);
}

#[test]
fn parts_may_start_unnumbered_or_be_numbered_by_frame() {
    let video = ndarray::Array3::from_shape_fn((9, 2, 2), |(index, ..)| index as u8);
    for names in [["run", "run_1", "run_2"], ["f000", "f003", "f006"], ["a.ome", "a_1.ome", "a_2.ome"]] {
        let directory = tempfile::tempdir().unwrap();
        let paths = names.map(|name| directory.path().join(format!("{name}.tif")));
        for (path, part) in paths.iter().zip(video.axis_chunks_iter(ndarray::Axis(0), 3)) {
            write_tiff(path, &part, StackScale::Unknown).unwrap();
        }
        assert_eq!(
            read_values(&open(directory.path()).unwrap()).unwrap(),
            video.mapv(f32::from),
            "{names:?}"
        );
        let layers = Layers::open(directory.path(), &ReadOptions::default()).unwrap();
        assert_eq!((layers.len(), layers.read(7).unwrap().to_f32()[(0, 0)]), (9, 7.0));
        fs::remove_file(&paths[1]).unwrap();
        assert_error(open(directory.path()), InvalidInput, &["missing"]);
    }
}

#[test]
fn mistyped_channel_is_distinguished_from_an_empty_directory() {
    let options = ReadOptions { channel: Some("Itn".into()), ..ReadOptions::default() };
    assert!(!meltwatch_io::has_images(tempfile::tempdir().unwrap().path(), &options).unwrap());
    let directory = write_directory([("l1_Int.png", 1)]);
    assert!(meltwatch_io::has_images(directory.path(), &options).unwrap());
    assert_error(Layers::open(directory.path(), &options), InvalidParameter, &["channel", "Itn"]);
}
