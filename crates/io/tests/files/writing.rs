use crate::support::*;
use meltwatch_core::{Error, Frames, Spacing};
use meltwatch_io::{
    StackScale, check_not_input, read_mask, write_atomically, write_class_mask, write_mask, write_nrrd,
    write_tiff,
};
use ndarray::{Array3, array};
use std::fs;

#[test]
fn stacks_read_back_with_their_rate_and_spacing() {
    let (directory, cell) = (tempfile::tempdir().unwrap(), Spacing::new(0.125, 0.0053, 0.06));
    let [video, tiff, nrrd] =
        ["video.tif", "volume.tif", "volume.nrrd"].map(|name| directory.path().join(name));
    for name in ["u8-packbits.tif", "u16.mha", "f32.nhdr"] {
        let source = open(fixture("stacks").join(name)).unwrap();
        write_tiff(&video, &source, StackScale::Fps(300.0)).unwrap();
        write_tiff(&tiff, &source, StackScale::Spacing(cell)).unwrap();
        write_nrrd(&nrrd, &source, cell).unwrap();
        for (path, fps, spacing) in
            [(&video, Some(300.0), None), (&tiff, None, Some(cell)), (&nrrd, None, Some(cell))]
        {
            let copy = open(path).unwrap();
            assert_eq!(read_values(&copy).unwrap(), expected_pattern(name));
            assert_eq!(
                (copy.info().fps, copy.info().spacing, copy.sample_type()),
                (fps, spacing, source.sample_type())
            );
        }
    }
}

#[test]
fn all_of_70_000_pages_are_read() {
    let directory = tempfile::tempdir().unwrap();
    let video = Array3::from_shape_fn((70_000, 1, 3), |(page, _, byte)| (page >> (8 * byte)) as u8);
    write_tiff(directory.path().join("long.tif"), &video, StackScale::Unknown).unwrap();
    assert!(read_values(&open(directory.path().join("long.tif")).unwrap()).unwrap() == video.mapv(f32::from));
}

#[test]
fn masks_read_back_from_any_view() {
    let (directory, labels) = (tempfile::tempdir().unwrap(), array![[0, 3, 3], [1, 0, 0]]);
    let path = directory.path().join("mask.png");
    write_mask(&path, labels.t()).unwrap();
    assert_eq!(
        read_values(&open(&path).unwrap()).unwrap(),
        array![[[0.0, 255.0], [255.0, 0.0], [255.0, 0.0]]]
    );
    let palette = [[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]];
    write_class_mask(&path, labels.t(), &palette).unwrap();
    assert_eq!(read_mask(&path).unwrap(), labels.t());
    assert_error(write_class_mask(&path, labels.view(), &palette[..3]), InvalidParameter, &["palette"]);
}

#[test]
fn failed_write_preserves_existing_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.csv");
    fs::write(&path, "old").unwrap();
    let failed = write_atomically(&path, |out| {
        out.write_all(&[7; 1 << 20])?;
        Err(Error::input("the disk is full"))
    });
    assert_error(failed, InvalidInput, &["a.csv", "the disk is full"]);
    assert_eq!(
        (fs::read(&path).unwrap(), directory.path().read_dir().unwrap().count()),
        (b"old".to_vec(), 1)
    );
}

#[test]
fn input_is_detected_through_another_path() {
    let input = [fixture("images/u16.png")];
    assert_error(check_not_input(fixture("stacks/../images/u16.png"), &input), Io, &["is an input"]);
    check_not_input(fixture("images/u8-l.png"), &input).unwrap();
}
