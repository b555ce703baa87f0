use crate::{images, lit, seeded};
use meltwatch_regions::Connectivity::Eight;
use meltwatch_regions::{Histogram, Region, Run};
use ndarray::Array2;
use proptest::prelude::*;
use std::collections::HashSet;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn measures_equal_sums_over_pixels(image in images(), other in images()) {
        let others = lit(other.view(), Eight);
        let other = Region::new(others.runs());
        let other_pixels: HashSet<_> = other.pixels().collect();
        for region in lit(image.view(), Eight).iter().take(4) {
            let pixels: HashSet<_> = region.pixels().collect();
            let mean = |of: &dyn Fn(usize, usize) -> usize| {
                pixels.iter().map(|&(row, column)| of(row, column)).sum::<usize>() as f64 / pixels.len() as f64
            };
            let sides = pixels.iter().flat_map(|&(row, column)| {
                [(row + 1, column), (row.wrapping_sub(1), column), (row, column + 1), (row, column.wrapping_sub(1))]
            });
            prop_assert_eq!(region.area(), pixels.len());
            prop_assert_eq!(region.centroid(), (mean(&|_, column| column), mean(&|row, _| row)));
            prop_assert_eq!(region.mean(image.view()), mean(&|row, column| image[[row, column]].into()) as f32);
            prop_assert_eq!(region.outline_length(), sides.filter(|side| !pixels.contains(side)).count());
            prop_assert_eq!(region.overlap(other), pixels.intersection(&other_pixels).count());
        }
    }

    #[test]
    fn otsu_leaves_the_least_variance(values in prop::collection::vec(0..40u8, 2..60)) {
        let scatter = |class: Vec<f64>| {
            let mean = class.iter().sum::<f64>() / class.len() as f64;
            class.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
        };
        let within = |level: f64| {
            let (dark, bright) = values.iter().map(|&value| f64::from(value)).partition(|&value| value <= level);
            scatter(dark) + scatter(bright)
        };
        let least = (0..40).map(|level| within(level.into())).fold(f64::MAX, f64::min);
        let found = Histogram::from_values(values.iter().copied()).otsu().map_or(0.0, |split| within(split.level.into()));
        prop_assert!((found - least).abs() < 1e-6);
    }
}

#[test]
fn a_turned_ellipse_has_its_axes() {
    let (sin, cos) = 0.5f64.sin_cos();
    let ellipse = |a: f64, b: f64| {
        let image = Array2::from_shape_fn((200, 200), |(row, column)| {
            let (x, y) = (column as f64 - 100.3, row as f64 - 99.6);
            u8::from(((x * cos + y * sin) / a).hypot((y * cos - x * sin) / b) <= 1.0)
        });
        lit(image.view(), Eight).get(0).unwrap().shape()
    };
    let (long, disc) = (ellipse(80.0, 20.0), ellipse(50.0, 50.0));
    assert!((long.length - 160.0).abs() < 0.5 && (long.width - 40.0).abs() < 0.5, "{long:?}");
    assert!(
        (long.eccentricity - (15.0f64 / 16.0).sqrt()).abs() < 0.002 && long.compactness < 0.6,
        "{long:?}"
    );
    assert!(disc.eccentricity < 0.1 && disc.compactness > 0.97, "{disc:?}");
}

#[test]
fn a_mean_sees_nothing_outside_its_region() {
    let mut image = Array2::from_elem((1, 40), f32::NAN);
    image[[0, 38]] = 3.0;
    assert_eq!(Region::new(&[Run { row: 0, start: 38, end: 39 }]).mean(image.view()), 3.0);
    assert!(Region::new(&[Run { row: 0, start: 38, end: 41 }]).mean(image.view()).is_nan());
}

#[test]
fn histograms_leave_out_what_is_not_finite() {
    let histogram = Histogram::from_values([f32::NAN, -1.5, f32::INFINITY, 40000.25]);
    assert_eq!(histogram.bins().collect::<Vec<_>>(), [(-1.5, 1), (40000.25, 1)]);
    assert_eq!(Histogram::from_values([7.0, 7.0]).quantile(0.5), Some(7.0));
    assert_eq!(Histogram::from_values([7.0, 7.0]).otsu(), None);
    assert_eq!(Histogram::from_values([f32::NAN]).quantile(0.5), None);
}
