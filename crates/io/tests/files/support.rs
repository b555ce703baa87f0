pub use meltwatch_core::ErrorKind::*;
use meltwatch_core::{ErrorKind, Frames, Image, Result};
use meltwatch_io::{MaskRole, Masks, ReadOptions, Source};
use ndarray::{Array2, Array3};
use std::fmt::Debug;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// The files in a directory of fixtures, apart from the data that a header points to.
pub fn list_fixtures(directory: &str) -> Vec<PathBuf> {
    let files = fixture(directory).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.extension().unwrap() != "raw").collect();
    assert!(!files.is_empty());
    files
}

/// What the fixture at `path` holds, by the type that starts its name.
pub fn expected_pattern(path: impl AsRef<Path>) -> Array3<f32> {
    let name = path.as_ref().file_name().unwrap().to_str().unwrap();
    Array3::from_shape_fn((3, 18, 20), |(page, row, column)| {
        let at = (page * 18 + row) * 20 + column;
        let ramp = (at * 7919 % 65536) as f32;
        match name.split(['-', '.']).next().unwrap() {
            "u8" => ramp % 256.0,
            "u12" => ramp % 4096.0,
            "u16" => *[0.0, 255.0, 256.0, 4095.0, 40000.0, 65535.0].get(at).unwrap_or(&ramp),
            "i16" => ramp - 32768.0,
            _ => *[-1.5, 40000.25].get(at).unwrap_or(&(ramp / 4.0 - 100.0)),
        }
    })
}

pub fn open(path: impl AsRef<Path>) -> Result<Source> {
    meltwatch_io::open(path, &ReadOptions::default())
}

pub fn read_values(frames: &dyn Frames) -> Result<Array3<f32>> {
    let (info, mut image) = (frames.info(), Image::default());
    let mut all = Array3::zeros((info.len, info.dim.0, info.dim.1));
    for (index, mut page) in all.outer_iter_mut().enumerate() {
        frames.read_into(index, &mut image)?;
        page.assign(&image.to_f32());
    }
    Ok(all)
}

pub fn open_masks(path: impl AsRef<Path>, role: MaskRole) -> Result<Masks> {
    Masks::open_as(path, role, &ReadOptions::default())
}

/// Asserts that a call failed with this `kind`, and with each of `words` in its message.
#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    let message = error.to_string();
    assert_eq!(error.kind(), kind, "{message}");
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}

/// Asserts that a call failed as ambiguous, naming `parameter`.
#[track_caller]
pub fn assert_ambiguous<T: Debug>(result: Result<T>, parameter: &str) {
    assert_eq!(result.as_ref().unwrap_err().parameter(), Some(parameter), "{result:?}");
    assert_error(result, ErrorKind::AmbiguousInput, &[&format!("`{parameter}`")]);
}

/// Writes a 4 x 6 image of one value.
pub fn write_constant(path: impl AsRef<Path>, value: u16) {
    meltwatch_io::write_image(path, &Array2::from_elem((4, 6), value).into()).unwrap();
}

/// Writes a file with an old modification time, so that readers do not wait for it.
pub fn write_old(path: impl AsRef<Path>, bytes: &[u8]) {
    fs::write(&path, bytes).unwrap();
    let file = File::options().write(true).open(path).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
}
