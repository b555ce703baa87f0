use super::*;
use meltwatch_metrics::Score;
use ndarray::s;
use std::sync::Mutex;

/// Three square parts in a row on a dark bed. With `hot`, each has a bright patch of 25 pixels.
fn draw_plate(number: usize, hot: bool) -> LabelledLayer {
    let (mut image, mut labels) = (Array2::<f32>::zeros((40, 120)), Array2::zeros((40, 120)));
    for left in [5, 45, 85] {
        for ((y, x), value) in image.slice_mut(s![5..35, left..left + 30]).indexed_iter_mut() {
            *value = 1000.0 + ((7 * x + 13 * y + number) % 11) as f32;
        }
        if hot {
            let patch = s![10 + number..15 + number, left + 10..left + 15];
            image.slice_mut(patch).mapv_inplace(|value| 1.5 * value);
            labels.slice_mut(patch).fill(1);
        }
    }
    LabelledLayer::new(image, labels)
}

fn draw_plates(count: usize) -> Vec<LabelledLayer> {
    (0..count).map(|number| draw_plate(number, true)).collect()
}

fn fast_params() -> EvaluationParams {
    Evaluation::params().segmenter(Segmenter::params().trees(8).pixels(2000).threshold(0.5).smoothing(0.0))
}

/// Each fold's (training, test) layers.
fn partitions(params: EvaluationParams, count: usize) -> Vec<(Vec<usize>, Vec<usize>)> {
    let layers = draw_plates(count);
    let partitions = params.grouping.split(&layers, params.scheme, params.seed, &params.progress).unwrap();
    partitions.into_iter().map(|(train, test)| (train.indices, test.indices)).collect()
}

#[test]
fn blocks_are_consecutive_and_named_groups_are_not_split() {
    let blocks = [(vec![2, 3, 4], vec![0, 1]), (vec![0, 1], vec![2, 3, 4])];
    assert_eq!(partitions(fast_params().folds(2), 5), blocks);
    assert_eq!(partitions(fast_params().hold_out(0.1), 10), [((0..9).collect(), vec![9])]);
    assert_eq!(partitions(fast_params(), 3).len(), 3);
    let builds = Grouping::Named(["a", "b", "a", "a", "b"].map(String::from).into());
    assert_eq!(
        partitions(fast_params().grouping(builds), 5),
        [(vec![1, 4], vec![0, 2, 3]), (vec![0, 2, 3], vec![1, 4])]
    );
}

#[test]
fn each_pixel_is_tested_once() {
    for grouping in [Grouping::Block, Grouping::Image, Grouping::Part] {
        let evaluation = fast_params().folds(3).grouping(grouping).run(&draw_plates(3)).unwrap();
        assert_eq!(evaluation.pooled.total(), 3 * 40 * 120);
        assert_eq!(evaluation.mean.row(1).sum(), 75.0);
        assert!(evaluation.scores(&Score::Dice).mean.unwrap() > 0.9);
        assert!((evaluation.importances.iter().map(|feature| feature.1).sum::<f64>() - 1.0).abs() < 1e-3);
    }
}

#[test]
fn held_out_part_is_unlabelled_in_training() {
    let layers = draw_plates(2);
    for (train, test) in
        Grouping::Part.split(&layers, SplitScheme::default(), 0, &Progress::default()).unwrap()
    {
        for index in 0..2 {
            let (train, test) = (train.read(index).unwrap(), test.read(index).unwrap());
            assert!(
                train.labels.iter().zip(&test.labels).all(|(&a, &b)| (a == UNLABELLED) != (b == UNLABELLED))
            );
            assert_eq!(test.labels.iter().filter(|&&label| label == 1).count(), 25);
        }
    }
}

#[test]
fn random_labels_do_not_leak() {
    // A split by pixels would score well here: the patch's neighbours would leak its label.
    let mut layers: Vec<_> = (0..4).map(|number| draw_plate(number, false)).collect();
    for (number, layer) in layers.iter_mut().enumerate() {
        layer.labels.slice_mut(s![8 + 6 * number..13 + 6 * number, 15..20]).fill(1);
    }
    assert!(fast_params().run(&layers).unwrap().pooled.anomalies().dice().unwrap() < 0.2);
}

#[test]
fn folds_without_anomalies_are_undefined_or_untrained() {
    let layers = [draw_plate(0, true), draw_plate(1, false), draw_plate(2, false)];
    let evaluation = fast_params().run(&layers).unwrap();
    let untrained: Vec<_> = evaluation.folds.iter().map(|fold| fold.untrained.is_some()).collect();
    assert_eq!(untrained, [true, false, false]);
    assert_eq!(evaluation.scores(&Score::Recall).mean, None);
    assert_eq!(evaluation.clean_false_positive_rate(), Some(0.0));
    assert_eq!(fast_params().run(&layers[1..]).unwrap_err().kind(), meltwatch_core::ErrorKind::InvalidInput);
}

#[test]
fn blank_layer_is_unassessed() {
    let mut layers = draw_plates(3);
    layers[2].channels[0] = Array2::<f32>::zeros((40, 120)).into();
    let predictions = Mutex::new(Vec::new());
    let inspect = |prediction: &Prediction| {
        predictions.lock().unwrap().push((prediction.index, prediction.classes[(0, 0)]))
    };
    let evaluation = fast_params().hold_out(0.67).run_inspecting(&layers, inspect).unwrap();
    assert_eq!((evaluation.folds[0].unassessed, evaluation.pooled.total()), (40 * 120, 40 * 120));
    assert!(predictions.into_inner().unwrap().contains(&(2, UNLABELLED)));
}

#[test]
fn invalid_splits_and_cancellation_are_errors() {
    let layers = draw_plates(3);
    assert_eq!(fast_params().folds(4).run(&layers).unwrap_err().parameter(), Some("folds"));
    assert!(
        fast_params().hold_out(f64::NAN).run(&layers).is_err() && fast_params().run(&layers[..1]).is_err()
    );
    assert!(fast_params().grouping(Grouping::Named(Vec::new())).run(&layers).is_err());
    let progress = Progress::default();
    progress.cancel();
    assert!(matches!(fast_params().progress(&progress).run(&layers), Err(Error::Cancelled)));
}
