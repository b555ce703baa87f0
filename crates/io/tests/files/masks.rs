use crate::support::*;
use meltwatch_io::{Layers, MaskRole, Masks, ReadOptions, UNLABELLED, read_mask, write_image};
use ndarray::{Array2, s};
use tempfile::TempDir;

/// The fixtures' disc and bar, with these values.
fn draw_shapes(disc: u8, bar: u8) -> Array2<u8> {
    Array2::from_shape_fn((32, 40), |(y, x)| match (x as f64 - 12.0).hypot(y as f64 - 14.0) {
        ..=7.5 => disc,
        _ if (28..34).contains(&x) && (4..28).contains(&y) => bar,
        _ => 0,
    })
}

fn write_directory<const N: usize>(images: [(&str, Array2<u8>); N]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, image) in images {
        write_image(directory.path().join(name), &image.into()).unwrap();
    }
    directory
}

fn read_all(directory: &TempDir, role: MaskRole) -> Vec<Array2<u8>> {
    let masks = open_masks(directory.path(), role).unwrap();
    (0..masks.list().len()).map(|index| masks.read(index).unwrap()).collect()
}

#[test]
fn mask_encodings_give_equal_labels() {
    for (directory, expected) in [("binary", draw_shapes(1, 1)), ("classes", draw_shapes(1, 3))] {
        for path in list_fixtures(directory) {
            assert!(read_mask(&path).unwrap() == expected, "{path:?}");
        }
    }
}

#[test]
fn class_numbers_hold_for_a_mask_that_lacks_a_class() {
    let numbers = write_directory([
        ("a.png", draw_shapes(1, 3)),
        ("b.png", draw_shapes(0, 3)),
        ("c.png", draw_shapes(0, 0)),
    ]);
    assert_eq!(
        read_all(&numbers, MaskRole::Labels),
        [draw_shapes(1, 3), draw_shapes(0, 3), draw_shapes(0, 0)]
    );
    let levels = write_directory([("a.png", draw_shapes(128, 0)), ("b.png", draw_shapes(0, 255))]);
    assert_eq!(read_all(&levels, MaskRole::Labels), [draw_shapes(1, 0), draw_shapes(0, 2)]);
    let masks = open_masks(levels.path(), MaskRole::Labels).unwrap();
    let bar = &masks.classes()[2];
    assert_eq!((bar.number, bar.stored_as.as_str(), bar.pixels), (2, "255", 6 * 24));
}

#[test]
fn values_1_and_255_in_separate_masks_are_one_class() {
    let masks = write_directory([
        ("a.png", draw_shapes(1, 1)),
        ("b.png", draw_shapes(255, 255)),
        ("c.png", draw_shapes(0, 0) + 255),
    ]);
    assert_eq!(
        read_all(&masks, MaskRole::Labels),
        [draw_shapes(1, 1), draw_shapes(1, 1), draw_shapes(0, 0) + 1]
    );
}

#[test]
fn soft_edge_is_not_a_class_but_isolated_pixel_is() {
    let mut mask = draw_shapes(0, 255);
    mask.slice_mut(s![4..28, 27]).fill(100);
    mask.slice_mut(s![4..28, 34]).fill(160);
    mask[(1, 1)] = 90;
    let mut expected = draw_shapes(0, 2);
    expected.slice_mut(s![4..28, 34]).fill(2);
    expected[(1, 1)] = 1;
    assert_eq!(read_all(&write_directory([("a.png", mask)]), MaskRole::Labels), [expected]);
}

#[test]
fn labels_are_sparse_only_when_asked_for() {
    let masks = write_directory([("a.png", draw_shapes(1, 2))]);
    assert_eq!(read_all(&masks, MaskRole::Labels), [draw_shapes(1, 2)]);
    assert_eq!(
        read_all(&masks, MaskRole::SparseLabels),
        [draw_shapes(1, 2).mapv(|stored| [UNLABELLED, 0, 1][stored as usize])]
    );
    assert_error(
        open_masks(fixture("binary/blue.png"), MaskRole::SparseLabels),
        AmbiguousInput,
        &["which class is normal"],
    );
}

#[test]
fn mask_with_no_image_or_of_another_size_is_named() {
    let images = write_directory([("a.tif", draw_shapes(9, 9)), ("b.tif", draw_shapes(9, 9))]);
    let images = Layers::open(images.path(), &ReadOptions::default()).unwrap();
    let good = write_directory([("b_mask.png", draw_shapes(1, 1))]);
    let masks = open_masks(good.path(), MaskRole::Labels).unwrap();
    assert_eq!(masks.pair(&images).unwrap(), [None, Some(0)]);
    assert_error(masks.read_for(0, (32, 41)), ShapeMismatch, &["b_mask.png", "40 x 32", "41 x 32"]);
    let orphan = write_directory([("a.png", draw_shapes(1, 1)), ("c.png", draw_shapes(1, 1))]);
    assert_error(
        open_masks(orphan.path(), MaskRole::Labels).unwrap().pair(&images),
        InvalidInput,
        &["c.png", "no image"],
    );
}

#[test]
fn photograph_is_rejected_as_mask() {
    assert_error(read_mask(fixture("images/u8-l.png")), AmbiguousInput, &["u8-l.png", "not look like masks"]);
    assert_error(read_mask(fixture("images/f32-as-f64.tif")), AmbiguousInput, &["-1.5", "x = 0, y = 0"]);
}

fn read_mapped(
    path: &std::path::Path,
    role: MaskRole,
    mappings: &[&str],
) -> meltwatch_core::Result<Array2<u8>> {
    let mask_values = mappings.iter().map(|text| text.parse().unwrap()).collect();
    Masks::open_as(path, role, &ReadOptions { mask_values, ..ReadOptions::default() })?.read(0)
}

#[test]
fn ambiguous_masks_require_a_mapping_in_every_role() {
    let binary = draw_shapes(1, 1);
    for (stored, mapping, expected) in [
        (binary.mapv(|label| 255 - 255 * label), "255=0,0=1", &binary),
        (&binary + 1, "1=0,*=1", &binary),
        (draw_shapes(1, 255), "0=0,1=1,255=ignore", &draw_shapes(1, UNLABELLED)),
        (binary.mapv(|label| 3 + 240 * label), "0..127=0,128..255=1", &binary),
    ] {
        let directory = write_directory([("a.png", stored)]);
        for role in [MaskRole::Labels, MaskRole::Anomalies, MaskRole::Pores, MaskRole::Nominal] {
            assert_ambiguous(read_mapped(directory.path(), role, &[]), "mask_values");
            assert_eq!(read_mapped(directory.path(), role, &[mapping]).unwrap(), expected, "{mapping}");
        }
    }
}

#[test]
fn instance_ids_are_foreground_but_not_classes() {
    let directory = write_directory([("a.png", draw_shapes(7, 63))]);
    assert_ambiguous(read_mapped(directory.path(), MaskRole::Labels, &[]), "mask_values");
    assert_eq!(read_mapped(directory.path(), MaskRole::Labels, &["0=0,1..63=1"]).unwrap(), draw_shapes(1, 1));
    assert_eq!(read_mapped(directory.path(), MaskRole::Nominal, &[]).unwrap(), draw_shapes(1, 1));
}

#[test]
fn probabilities_are_thresholded_at_half_or_as_mapped() {
    let directory = tempfile::tempdir().unwrap();
    let probabilities = draw_shapes(90, 40).mapv(|percent| 0.01 + f32::from(percent) / 100.0);
    write_image(directory.path().join("a.tif"), &probabilities.into()).unwrap();
    assert_eq!(read_mapped(directory.path(), MaskRole::Pores, &[]).unwrap(), draw_shapes(1, 0));
    assert_eq!(read_mapped(directory.path(), MaskRole::Pores, &["0.3..1=1,*=0"]).unwrap(), draw_shapes(1, 1));
}

#[test]
fn mapping_matches_colours_and_indices_within_its_scope() {
    let path = fixture("classes/palette.png");
    let mappings = ["*=0", "nominal:3=1,*=0", "masks:#ff0000=2,3=ignore,0=0"];
    assert_eq!(read_mapped(&path, MaskRole::Labels, &mappings).unwrap(), draw_shapes(2, UNLABELLED));
    assert_eq!(read_mapped(&path, MaskRole::Nominal, &mappings).unwrap(), draw_shapes(0, 1));
    assert_eq!(read_mapped(&path, MaskRole::Pores, &mappings).unwrap(), draw_shapes(0, 0));
    assert_error(
        read_mapped(&path, MaskRole::Labels, &["0=0,1=1"]),
        AmbiguousInput,
        &["value 3", "x = 28, y = 4"],
    );
    for text in ["", "1", "1=255", "2..1=1", "#ff=1", "scan:1=1"] {
        assert_error(text.parse::<meltwatch_io::MaskMapping>(), InvalidParameter, &["mask_values"]);
    }
}

#[test]
fn written_class_masks_keep_unlabelled_pixels_without_options() {
    let directory = tempfile::tempdir().unwrap();
    let partial = draw_shapes(1, 2).mapv(|stored| [UNLABELLED, 0, 1][usize::from(stored)]);
    let expected = [partial, draw_shapes(0, 0) + UNLABELLED, draw_shapes(0, 0) + 1];
    for (index, labels) in expected.iter().enumerate() {
        let path = directory.path().join(format!("{index}.png"));
        meltwatch_io::write_class_mask(path, labels.view(), &[[0; 3], [255; 3]]).unwrap();
    }
    assert_eq!(read_all(&directory, MaskRole::Labels), expected);
    let masks = open_masks(directory.path(), MaskRole::Labels).unwrap();
    assert_eq!((masks.classes().len(), masks.classes()[1].pixels), (2, 6 * 24 + 32 * 40));
}

#[test]
fn ilastik_suffixes_pair_with_images() {
    let images = write_directory(["a_1.tif", "a_2.tif"].map(|name| (name, draw_shapes(9, 9))));
    let masks = write_directory(
        ["a_1_Simple Segmentation.png", "a_2_Labels.png"].map(|name| (name, draw_shapes(1, 1))),
    );
    let images = Layers::open(images.path(), &ReadOptions::default()).unwrap();
    assert_eq!(
        open_masks(masks.path(), MaskRole::Labels).unwrap().pair(&images).unwrap(),
        [Some(0), Some(1)]
    );
}
