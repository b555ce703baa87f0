//! Origin, direction, units and data files of NRRD and MetaImage, and masks on a scan's grid.

use crate::support::*;
use meltwatch_core::{Frames, Spacing};
use meltwatch_io::{ColourChannel, MaskVolume, ReadOptions};
use ndarray::{Array3, ArrayView3, array, s};
use std::fs;
use std::path::PathBuf;
use tempfile::TempDir;

fn write_nrrd(directory: &TempDir, name: &str, fields: &str, voxels: ArrayView3<u8>) -> PathBuf {
    let (slices, rows, columns) = voxels.dim();
    let header = format!(
        "NRRD0004\ntype: uint8\ndimension: 3\nsizes: {columns} {rows} {slices}\nencoding: raw\n{fields}\n\n"
    );
    let path = directory.path().join(name);
    fs::write(&path, header.bytes().chain(voxels.iter().copied()).collect::<Vec<_>>()).unwrap();
    path
}

fn write_mha(directory: &TempDir, fields: &str) -> PathBuf {
    let path = directory.path().join("a.mha");
    let header =
        format!("NDims = 3\nDimSize = 1 1 2\nElementType = MET_UCHAR\n{fields}\nElementDataFile = LOCAL\n");
    fs::write(&path, header + "ab").unwrap();
    path
}

#[test]
fn headers_give_positions_in_millimetres_in_lps() {
    let directory = tempfile::tempdir().unwrap();
    let ras = "space: right-anterior-superior\nspace directions: (0,-500,0) (250,0,0) (0,0,-2000)\n\
               space origin: (-1000,-2000,3000)\nspace units: \"um\" \"um\" \"um\"";
    let mha = "ElementSpacing = 500 250 -2000\nPosition = 1000 2000 3000\nDistanceUnits = um\nOrientation = 0 1 0 -1 0 0 0 0 1";
    for path in
        [write_nrrd(&directory, "a.nrrd", ras, Array3::zeros((2, 1, 1)).view()), write_mha(&directory, mha)]
    {
        let source = open(&path).unwrap();
        let (geometry, spacing) = (source.geometry(), source.info().spacing.unwrap());
        assert_eq!((spacing, geometry.millimetres_per_unit), (Spacing::new(0.5, 0.25, 2.0), 1e-3));
        assert_eq!(geometry.voxel_position([2, 4, 1], spacing), [0.0, 3.0, 1.0], "{path:?}");
        assert_eq!(geometry.to_physical_matrix(spacing)[0], [0.0, -1.0, 0.0, 1.0]);
        let reversed = source.reverse_slices().geometry();
        assert_eq!((geometry.is_left_handed(), reversed.is_left_handed()), (true, false));
        assert_eq!(reversed.voxel_position([2, 4, 0], spacing), [0.0, 3.0, 1.0]);
    }
}

#[test]
fn spacing_of_1_without_a_unit_is_a_placeholder() {
    let directory = tempfile::tempdir().unwrap();
    for (fields, pixel_size, has_spacing) in [
        ("ElementSpacing = 1 1 1", None, false),
        ("ElementSpacing = 0.5 0.5 1", Some([0.5; 2]), false),
        ("ElementSpacing = 1 1 1\nDistanceUnits = mm", Some([1.0; 2]), true),
    ] {
        let source = open(write_mha(&directory, fields)).unwrap();
        assert_eq!(
            (source.pixel_size(), source.info().spacing.is_some()),
            (pixel_size, has_spacing),
            "{fields}"
        );
    }
}

#[test]
fn time_and_colour_axes_are_not_slices() {
    let (directory, voxels) = (tempfile::tempdir().unwrap(), array![[[1, 2]], [[3, 4]], [[5, 6]]]);
    let timed =
        write_nrrd(&directory, "t.nrrd", "spacings: 0.5 0.5 2\nunits: \"mm\" \"mm\" \"ms\"", voxels.view());
    let info = open(timed).unwrap().info();
    assert_eq!((info.fps, info.spacing), (Some(500.0), None));
    let rgb = write_nrrd(&directory, "c.nrrd", "kinds: domain domain RGB-color", voxels.view());
    let options = ReadOptions { colour: Some(ColourChannel::Green), ..ReadOptions::default() };
    assert_eq!(read_values(&meltwatch_io::open(rgb, &options).unwrap()).unwrap(), array![[[3.0, 4.0]]]);
}

#[test]
fn listed_patterned_and_text_data_read_exactly() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("s09.raw"), [1, 2]).unwrap();
    fs::write(directory.path().join("s11.raw"), [3, 4]).unwrap();
    let nrrd = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 2 1 2\nencoding: ";
    let mhd = "NDims = 3\nDimSize = 2 1 2\nElementType = MET_UCHAR\n";
    for (name, text) in [
        ("a.nhdr", format!("{nrrd}raw\ndata file: LIST\ns09.raw\ns11.raw\n")),
        ("b.nhdr", format!("{nrrd}raw\ndata file: s%02d.raw 9 11 2\n")),
        ("c.nrrd", format!("{nrrd}ascii\n\n1 2\n3 4\n")),
        ("d.mhd", format!("{mhd}ElementDataFile = LIST\ns09.raw\ns11.raw\n")),
        ("e.mhd", format!("{mhd}ElementDataFile = s%02d.raw 9 11 2\n")),
        ("f.mha", format!("{mhd}BinaryData = False\nElementDataFile = LOCAL\n1 2 3 4")),
    ] {
        fs::write(directory.path().join(name), text).unwrap();
        let values = read_values(&open(directory.path().join(name)).unwrap()).unwrap();
        assert_eq!(values, array![[[1.0, 2.0]], [[3.0, 4.0]]], "{name}");
    }
}

#[test]
fn pore_mask_is_reordered_onto_the_scan_grid() {
    let (directory, mut pores) = (tempfile::tempdir().unwrap(), Array3::<u8>::zeros((5, 6, 7)));
    pores[(1, 2, 4)] = 1;
    let header =
        |directions: &str, origin: &str| format!("space directions: {directions}\nspace origin: {origin}");
    let scan_header = header("(2,0,0) (0,2,0) (0,0,2)", "(10,0,0)");
    let scan_path = write_nrrd(&directory, "scan.nrrd", &scan_header, pores.view());
    let flipped = pores.slice(s![..;-1, .., ..;-1]);
    for (fields, stored) in [
        ("content: no geometry".into(), pores.view()),
        (header("(-2,0,0) (0,2,0) (0,0,-2)", "(22,0,8)"), flipped),
        (header("(0,2,0) (-2,0,0) (0,0,-2)", "(22,0,8)"), flipped.permuted_axes([0, 2, 1])),
        (header("(0,0,-2) (-2,0,0) (0,2,0)", "(22,0,8)"), flipped.permuted_axes([1, 2, 0])),
    ] {
        let path = write_nrrd(&directory, "mask.nrrd", &fields, stored);
        let read = |scan| {
            read_values(&MaskVolume::open(&path, &ReadOptions::default(), Some(&scan)).unwrap()).unwrap()
        };
        assert_eq!(read(open(&scan_path).unwrap()), pores.mapv(f32::from), "{fields}");
        assert_eq!(
            read(open(&scan_path).unwrap().reverse_slices()),
            pores.slice(s![..;-1, .., ..]).mapv(f32::from)
        );
    }
    let shifted =
        write_nrrd(&directory, "mask.nrrd", &header("(2,0,0) (0,2,0) (0,0,2)", "(12,0,0)"), pores.view());
    let result = MaskVolume::open(shifted, &ReadOptions::default(), Some(&open(&scan_path).unwrap()));
    assert_error(result, ShapeMismatch, &["mask.nrrd", "resample"]);
}

#[test]
fn layer_masks_with_other_axes_do_not_pair() {
    let (directory, voxels) = (tempfile::tempdir().unwrap(), Array3::zeros((2, 3, 3)));
    let [images, masks] = [("a.nrrd", "spacings: 2 2 2"), ("b.nrrd", "spacings: -2 2 2")]
        .map(|(name, fields)| write_nrrd(&directory, name, fields, voxels.view()));
    let images = meltwatch_io::Layers::open(images, &ReadOptions::default()).unwrap();
    let masks = open_masks(masks, meltwatch_io::MaskRole::Anomalies).unwrap();
    assert_error(masks.pair(&images), ShapeMismatch, &["b.nrrd", "axes"]);
}
