use crate::{images, lit, seeded};
use imageproc::image::{GrayImage, Luma};
use imageproc::region_labelling as reference;
use meltwatch_core::camera_view;
use meltwatch_regions::Connectivity::{Eight, Four};
use meltwatch_regions::{Labeller, Region, Regions, Run, Threshold};
use ndarray::{Array2, array};
use proptest::prelude::*;

fn label_image(regions: &Regions) -> Array2<u32> {
    let mut labels = Array2::zeros(regions.dim());
    regions.iter().zip(1..).for_each(|(region, label)| region.fill_mask(labels.view_mut(), label));
    labels
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn labels_equal_imageprocs(image in images()) {
        let (rows, columns) = image.dim();
        let grey = GrayImage::from_fn(columns as u32, rows as u32, |x, y| {
            Luma([image[[y as usize, x as usize]].min(1)])
        });
        for (ours, theirs) in [(Four, reference::Connectivity::Four), (Eight, reference::Connectivity::Eight)] {
            let expected = reference::connected_components(&grey, theirs, Luma([0])).into_raw();
            let regions = lit(image.view(), ours);
            prop_assert_eq!(label_image(&regions).into_raw_vec_and_offset().0, expected.clone());
            for ((row, column), &label) in ndarray::indices((rows, columns)).into_iter().zip(&expected) {
                prop_assert_eq!(regions.at(row, column), (label as usize).checked_sub(1));
            }
        }
    }

    #[test]
    fn every_type_and_layout_gives_the_same_runs(image in images(), low in -9.0f32..270.0, span in 0.0f32..300.0) {
        let threshold = Threshold::between(low, low + span);
        let by_pixel = |_, _, value| low <= value && value <= low + span;
        let mut labeller = Labeller::new(Eight);
        let expected = labeller.label(image.view(), &by_pixel).runs().to_vec();
        let column_major = image.t().as_standard_layout().into_owned();
        prop_assert_eq!(labeller.label(image.view(), &threshold).runs(), &expected);
        prop_assert_eq!(labeller.label(image.mapv(u16::from).view(), &threshold).runs(), &expected);
        prop_assert_eq!(labeller.label(image.mapv(f32::from).view(), &threshold).runs(), &expected);
        prop_assert_eq!(labeller.label(column_major.t(), &threshold).runs(), &expected);
    }
}

#[test]
fn row_padding_makes_no_region() {
    let mut buffer = vec![0xFFFFu16; 128 * 2 + 121];
    buffer.chunks_mut(128).for_each(|row| row[..121].fill(0));
    buffer[128 + 120] = 40_000;
    let regions = lit(camera_view(&buffer, (3, 121), 128).unwrap(), Eight);
    assert_eq!(regions.runs(), [Run { row: 1, start: 120, end: 121 }]);
}

#[test]
fn a_checkerboard_overflows_and_the_next_frame_does_not() {
    let mut labeller = Labeller::with_capacity(Four, 64);
    let board = Array2::from_shape_fn((64, 64), |(row, column)| ((row + column) % 2) as u8);
    let regions = labeller.label(board.view(), &Threshold::above(0.0));
    assert!(regions.overflowed() && regions.is_empty());
    let regions = labeller.label(Array2::<u8>::ones((64, 64)).view(), &Threshold::above(0.0));
    assert!(!regions.overflowed());
    assert_eq!(regions.iter().map(Region::area).collect::<Vec<_>>(), [4096]);
}

#[test]
fn tiny_images_and_nan_are_labelled() {
    assert!(lit(Array2::<u8>::ones((0, 0)).view(), Eight).is_empty());
    assert!(lit(Array2::<u8>::ones((3, 0)).view(), Eight).is_empty());
    assert_eq!(lit(array![[1u16]].view(), Eight).len(), 1);
    assert_eq!(lit(array![[1.0, f32::NAN, f32::INFINITY]].view(), Eight).len(), 2);
}

#[test]
fn given_runs_are_sorted_joined_and_cut() {
    let run = |row, start, end| Run { row, start, end };
    let mut labeller = Labeller::new(Four);
    let regions = labeller.label_runs((2, 8), [run(1, 6, 20), run(0, 2, 4), run(5, 0, 1), run(0, 0, 3)]);
    assert_eq!(regions.runs(), [run(0, 0, 4), run(1, 6, 8)]);
    assert_eq!(regions.labels(), [0, 1]);
}

#[test]
fn only_enclosed_background_is_a_hole() {
    let image = array![[1u8, 0, 0, 1, 0, 1, 0, 1], [0, 0, 1, 0, 1, 1, 0, 1], [0, 0, 0, 1, 0, 1, 1, 1]];
    let holes = lit(image.view(), Eight).holes();
    assert_eq!(holes.len(), 1);
    assert_eq!((holes[0].region, &holes[0].runs[..]), (1, &[Run { row: 1, start: 3, end: 4 }][..]));
    assert!(lit(image.view(), Four).holes().is_empty());
}
