use crate::support::*;
use meltwatch_io::{Layers, ReadOptions};
use std::fs;
use std::time::Duration;

/// A cut may fall after the last pixel, in bytes that nothing needs. Anywhere else it must be refused.
#[test]
fn truncated_file_is_refused_and_never_misread() {
    let directory = tempfile::tempdir().unwrap();
    for file in fixture("stacks").read_dir().unwrap().flatten() {
        fs::copy(file.path(), directory.path().join(file.file_name())).unwrap();
    }
    let files = ["stacks", "images", "lossy"].map(list_fixtures).concat();
    for original in files {
        let (path, bytes) =
            (directory.path().join(original.file_name().unwrap()), fs::read(&original).unwrap());
        let expected = read_values(&open(&original).unwrap()).unwrap();
        for cut in (0..bytes.len()).step_by(37) {
            fs::write(&path, &bytes[..cut]).unwrap();
            match open(&path).and_then(|source| read_values(&source)) {
                Ok(read) => assert!(read == expected, "{path:?} cut at {cut} was misread"),
                Err(error) => assert!(
                    error.to_string().contains(path.file_stem().unwrap().to_str().unwrap()),
                    "{path:?}: {error}"
                ),
            }
        }
        fs::write(&path, bytes).unwrap();
    }
}

fn build_tiff(side: u32, compression: u32) -> Vec<u8> {
    let mut bytes = b"II*\0\x08\0\0\0\x06\0".to_vec();
    for (tag, value) in [(256, side), (257, side), (258, 8), (259, compression), (273, 8), (279, 10)] {
        bytes.extend([tag | 4 << 16, 1, value].into_iter().flat_map(u32::to_le_bytes));
    }
    bytes.resize(100, 0);
    bytes
}

#[test]
fn oversized_dimensions_are_refused_on_open() {
    let directory = tempfile::tempdir().unwrap();
    // The first side is past the limit. The second is within it, but cannot be in so few bytes.
    for (side, kind) in [(1_000_000u32, LimitExceeded), (16_000, CorruptData)] {
        let mut png = fs::read(fixture("images/u8-l.png")).unwrap();
        png[16..24].copy_from_slice([side.to_be_bytes(); 2].as_flattened());
        let checksum = crc32fast::hash(&png[12..29]);
        png[29..33].copy_from_slice(&checksum.to_be_bytes());
        let npy = format!("{{'descr': '|u1', 'fortran_order': True, 'shape': ({side}, {side})}}");
        let files = [
            ("a.tif", build_tiff(side, 1)),
            ("b.tif", build_tiff(side, 5)),
            ("c.png", png),
            (
                "d.nrrd",
                format!("NRRD0004\ntype: uint8\ndimension: 2\nsizes: {side} {side}\nencoding: gzip\n\nxx")
                    .into(),
            ),
            (
                "e.mha",
                format!("NDims=2\nDimSize={side} {side}\nElementType=MET_CHAR\nElementDataFile=LOCAL\n")
                    .into(),
            ),
            ("f.npy", [b"\x93NUMPY\x01\0", &[npy.len() as u8, 0][..], npy.as_bytes()].concat()),
        ];
        for (name, bytes) in files {
            fs::write(directory.path().join(name), bytes).unwrap();
            assert_error(open(directory.path().join(name)), kind, &[name]);
        }
    }
    fs::write(directory.path().join("g.tif"), build_tiff(0, 1)).unwrap();
    assert_error(open(directory.path().join("g.tif")), CorruptData, &["empty", "0 x 0"]);
}

#[test]
fn pages_that_form_a_loop_are_refused() {
    let (directory, mut bytes) = (tempfile::tempdir().unwrap(), build_tiff(3, 1));
    bytes[82] = 8;
    fs::write(directory.path().join("a.tif"), bytes).unwrap();
    assert_error(open(directory.path().join("a.tif")), CorruptData, &["loop"]);
}

#[test]
fn checksums_detect_a_flipped_bit() {
    let directory = tempfile::tempdir().unwrap();
    for name in
        ["stacks/i16-gzip.nrrd", "stacks/f32-zlib.mha", "stacks/f32-deflate-predictor.tif", "images/u16.png"]
    {
        let (mut bytes, path) = (fs::read(fixture(name)).unwrap(), directory.path().join(&name[7..]));
        let at = if name.ends_with("tif") { 400 } else { bytes.len() - 100 };
        bytes[at] ^= 4;
        fs::write(&path, bytes).unwrap();
        assert!(open(&path).and_then(|source| read_values(&source)).is_err(), "{name}");
    }
}

#[test]
fn excess_pixel_data_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.nrrd");
    fs::write(&path, "NRRD0004\ntype: uint8\ndimension: 2\nsizes: 2 2\nencoding: raw\n\n12345678").unwrap();
    assert_error(open(&path), CorruptData, &["8 bytes", "describes 4"]);
}

#[test]
fn unreadable_layer_does_not_affect_others() {
    let directory = tempfile::tempdir().unwrap();
    write_old(directory.path().join("1.png"), b"\x89PNG");
    write_constant(directory.path().join("2.png"), 2);
    let layers = Layers::open(directory.path(), &ReadOptions::default()).unwrap();
    assert_error(layers.read(0), CorruptData, &["1.png", "truncated"]);
    assert_eq!(layers.read(1).unwrap().to_f32()[(0, 0)], 2.0);
}

#[test]
fn incomplete_layer_is_retried_until_complete() {
    let directory = tempfile::tempdir().unwrap();
    let (path, bytes) = (directory.path().join("1.png"), fs::read(fixture("images/u16.png")).unwrap());
    fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
    let layers = Layers::open(directory.path(), &ReadOptions::default()).unwrap();
    let image = std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(150));
            fs::write(&path, &bytes).unwrap();
        });
        layers.read(0).unwrap()
    });
    assert_eq!(image.to_f32(), expected_pattern("u16").index_axis(ndarray::Axis(0), 0));
}
