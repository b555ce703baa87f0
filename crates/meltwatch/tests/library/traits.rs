//! Every open trait, implemented from outside and run through what consumes it.

use crate::support::*;
use meltwatch::classifiers::{AnyClassifier, Classifier, Examples, Learner};
use meltwatch::features::{Bank, Feature, Filter, Normalisation};
use meltwatch::hotspots::{AlarmRule, Detector, Event};
use meltwatch::kmeans::{Distance, KMeans};
use meltwatch::layers::evaluation::Evaluation;
use meltwatch::layers::segmenter::{ImageModel, LabelledLayer, Segmenter};
use meltwatch::metrics::{Confusion, Metric};
use meltwatch::ndarray::{Array2, Array3, ArrayView2, ArrayView3, ArrayViewMut2, array, s};
use meltwatch::regions::{Connectivity, Foreground, Labeller};
use meltwatch::registration::{
    Ct, Fit, Interpolation, Ot, Point, Similarity, Transform, TransformModel, Volume,
};
use meltwatch::sim::video::Video;
use meltwatch::{Frames, FramesInfo, Image, Progress, Result, Spacing};

/// A camera whose counter starts at 1,000.
struct Camera(Video);

impl Frames for Camera {
    fn info(&self) -> FramesInfo {
        self.0.info()
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        self.0.read_into(index, image)
    }

    fn id(&self, index: usize) -> u64 {
        1000 + index as u64
    }
}

struct RightOf(f64);

impl AlarmRule for RightOf {
    fn is_alarm(&self, candidate: &Event) -> bool {
        candidate.x > self.0
    }
}

#[test]
fn custom_frames_and_alarm_rule() {
    let camera = Camera(Video::params().hot_spots(6).tau(30..=40).build().unwrap());
    let planted: Vec<_> = camera.0.hot_spots().iter().filter(|spot| spot.x > 60.0).collect();
    let events = Detector::params().alarm_rule(RightOf(60.0)).detect(&camera).unwrap().events;
    assert!((1..6).contains(&planted.len()) && events.len() == planted.len());
    assert!(planted.iter().zip(events).all(|(spot, event)| spot.covers(
        event.alarm_frame - 1000,
        event.x,
        event.y
    )));
}

struct AboveItsColumn;

impl Foreground for AboveItsColumn {
    fn contains(&self, _row: usize, column: usize, value: f32) -> bool {
        value > column as f32
    }
}

#[test]
fn custom_foreground() {
    let mut labeller = Labeller::new(Connectivity::Four);
    let regions = labeller.label(array![[2u8, 2, 2, 4, 4]].view(), &AboveItsColumn);
    assert_eq!(regions.iter().map(|region| region.area()).collect::<Vec<_>>(), [2, 1]);
}

struct LastValue;

impl Distance for LastValue {
    fn name(&self) -> &str {
        "last value"
    }

    fn distance(&self, a: &[f32], b: &[f32]) -> f64 {
        (a[1] - b[1]).abs().into()
    }

    fn centre(&self, members: ArrayView2<f32>, centre: &mut [f32]) {
        centre.fill(members.column(1).mean().unwrap());
    }
}

#[test]
fn custom_distance() {
    let curves = array![[0.0, 1.0], [100.0, 3.0], [0.0, 9.0], [100.0, 11.0]];
    let clusters = KMeans::params().distance(LastValue).fit(curves.view()).unwrap();
    assert_eq!(clusters.centroids(), array![[2.0, 2.0], [10.0, 10.0]]);
}

struct LeftNeighbour;

impl Filter for LeftNeighbour {
    fn name(&self) -> String {
        "left neighbour".into()
    }

    fn margin(&self) -> usize {
        1
    }

    fn apply(&self, window: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) -> Result<()> {
        out.assign(&window.slice(s![1..=out.nrows(), ..out.ncols()]));
        Ok(())
    }
}

struct AtLeast(f32);

impl Classifier for AtLeast {
    fn inputs(&self) -> usize {
        1
    }

    fn classes(&self) -> usize {
        2
    }

    fn probabilities(&self, rows: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) -> Result<()> {
        out.indexed_iter_mut()
            .for_each(|((row, class), p)| *p = f32::from((rows[[row, 0]] >= self.0) == (class == 1)));
        Ok(())
    }
}

struct LowestAnomaly;

impl Learner for LowestAnomaly {
    fn learn(&self, examples: &Examples, _: &Progress) -> Result<AnyClassifier> {
        let anomalous = examples.rows().into_iter().zip(examples.labels()).filter(|pair| *pair.1 == 1);
        Ok(AnyClassifier::custom(AtLeast(anomalous.fold(f32::MAX, |lowest, pair| pair.0.min(lowest)))))
    }
}

struct TruePositives;

impl Metric for TruePositives {
    fn name(&self) -> &str {
        "true positives"
    }

    fn score(&self, confusion: &Confusion) -> Option<f64> {
        Some(confusion.anomalies().true_positives as f64)
    }
}

#[test]
fn custom_filter_learner_classifier_and_metric() {
    // The anomalies lie just right of a bright line, in a tile of their own.
    let (mut image, mut labels) = (Array2::from_elem((30, 200), 100u8), Array2::zeros((30, 200)));
    image.slice_mut(s![5..25, 119]).fill(120);
    labels.slice_mut(s![5..25, 120]).fill(1);
    let bank = Bank::new(Normalisation::None, [Feature::pixel().filter(LeftNeighbour)]).unwrap();
    let params = Segmenter::params().bank(bank).learner(LowestAnomaly);
    let layers = vec![LabelledLayer::new(image, labels); 4];
    let evaluation =
        run_on_threads(2, || Evaluation::params().segmenter(params).folds(2).run(&layers).unwrap());
    assert_eq!(evaluation.scores(&TruePositives).folds, [Some(40.0); 2]);
    assert_eq!(evaluation.pooled.misclassified(), 0);
}

/// Stands in for a network in another runtime: a pixel is anomalous if the one 5 rows above it is bright.
struct ShiftedThreshold;

impl ImageModel for ShiftedThreshold {
    fn input_count(&self) -> usize {
        1
    }

    fn class_count(&self) -> usize {
        2
    }

    fn margin(&self) -> usize {
        5
    }

    fn predict(&self, inputs: ArrayView3<f32>, _: ArrayView2<bool>) -> Result<Array3<f32>> {
        let (_, rows, columns) = inputs.dim();
        Ok(Array3::from_shape_fn((2, rows, columns), |(class, row, column)| {
            f32::from((inputs[[0, row.saturating_sub(5), column]] > 1.2) == (class == 1))
        }))
    }
}

#[test]
fn custom_image_model() {
    // The bright rows and their predictions lie in different windows.
    let (mut image, mut expected) = (Array2::<u16>::zeros((500, 80)), Array2::zeros((500, 80)));
    image.slice_mut(s![10..490, 20..60]).fill(1000);
    image.slice_mut(s![387..391, 30..40]).fill(1400);
    expected.slice_mut(s![392..396, 30..40]).fill(1);
    let model = Segmenter::params().build(ShiftedThreshold).unwrap();
    assert_eq!(model.segment(image.view()).unwrap().classes, expected);
    assert!(model.to_bytes().unwrap_err().to_string().contains("ShiftedThreshold"));
}

struct Squared;

impl Transform<Ot, Ct> for Squared {
    fn apply(&self, point: Point<Ot>) -> Point<Ct> {
        Point::new([point.mm[0].powi(2) / 4.0, point.mm[1], point.mm[2]])
    }
}

#[test]
fn custom_transform() {
    let ramp = Array3::from_shape_fn((2, 2, 5), |(_, _, x)| x as f32);
    let target_grid = *Volume::<Ot>::new(ramp.clone(), Spacing::cube(1.0)).unwrap().grid();
    let warped = Volume::<Ct>::new(ramp, Spacing::cube(1.0)).unwrap().resample(
        &target_grid,
        &Squared,
        Interpolation::Linear,
    );
    assert_eq!(warped.unwrap().values().slice(s![0, 0, ..]), array![0.0, 0.25, 1.0, 2.25, 4.0]);
}

struct Closeness;

impl Similarity for Closeness {
    fn score(&self, moving: &[f32], fixed: &[f32]) -> Option<f64> {
        let sum =
            |term: fn(f32, f32) -> f32| moving.iter().zip(fixed).map(|(&a, &b)| term(a, b)).sum::<f32>();
        Some(f64::from(1.0 - sum(|a, b| (a - b).powi(2)) / sum(|a, b| a * a + b * b)))
            .filter(|score| score.is_finite())
    }
}

#[test]
fn custom_similarity() {
    let blobs = |shift: f64| {
        Array3::from_shape_fn((40, 40, 40), |(z, y, x)| {
            let at = Point::<Ct>::new([x as f64 - shift, y as f64, z as f64]);
            let blob = |centre, size: f64| (-(at.distance(Point::new(centre)) / size).powi(2)).exp();
            (blob([14.0, 15.0, 14.0], 6.0) + blob([26.0, 16.0, 20.0], 4.0) + blob([18.0, 27.0, 27.0], 3.0))
                as f32
        })
    };
    let moving = Volume::<Ct>::new(blobs(0.0), Spacing::cube(1.0)).unwrap();
    let fixed = Volume::<Ot>::new(blobs(2.5), Spacing::cube(1.0)).unwrap();
    let fit = Fit::params().model(TransformModel::Rigid).values(&moving, &fixed, &Closeness).unwrap();
    assert!(fit.best.apply(Point::new([14.0, 15.0, 14.0])).distance(Point::new([16.5, 15.0, 14.0])) < 0.2);
}
