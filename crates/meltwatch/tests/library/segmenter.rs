//! Training and segmenting simulated layers, against their planted truth.

use crate::support::*;
use meltwatch::classifiers::{AnyClassifier, Examples};
use meltwatch::features::imageproc::filter::median_filter;
use meltwatch::features::{Bank, Feature, ImageprocFilter};
use meltwatch::{ErrorKind, Image};

use meltwatch::layers::segmenter::{LabelledLayer, Segmenter, SegmenterParams, UNLABELLED};
use meltwatch::metrics::Confusion;
use meltwatch::ndarray::{Array2, Axis, s};
use meltwatch::sim::layers::Build;
use meltwatch::unet::UNet;
use std::sync::LazyLock;

static MODEL: LazyLock<Segmenter> = LazyLock::new(|| Segmenter::params().fit(&crops(16, 1)).unwrap());

fn compute_confusion(model: &Segmenter, layers: &[LabelledLayer]) -> Confusion {
    let mut confusion = Confusion::new(4).unwrap();
    for layer in layers {
        let predicted = model.segment_channels(&layer.channels, None).unwrap();
        confusion.add(layer.labels.view(), predicted.classes.view()).unwrap();
    }
    confusion
}

fn dice(model: &Segmenter, layers: &[LabelledLayer]) -> f64 {
    compute_confusion(model, layers).anomalies().dice().unwrap()
}

#[test]
fn default_outperforms_the_paper_configuration() {
    let paper = SegmenterParams::paper().trees(50).pixels(200_000).fit(&crops(16, 1)).unwrap();
    let [default_dice, paper_dice] = [&*MODEL, &paper].map(|model| dice(model, &crops(16, 2)));
    // benches/peers/accuracy.py measures the margin, on larger sets.
    assert!(paper_dice > 0.75 && default_dice > paper_dice + 0.02, "{default_dice} against {paper_dice}");
}

#[test]
fn model_transfers_from_crops_to_plates() {
    let plate = Build::params().dim((900, 1300)).parts(6).fill(0.1).anomalous(0.03).level(21_000.0);
    let layers = plate
        .samples(3)
        .unwrap()
        .into_iter()
        .map(|layer| LabelledLayer::new(layer.image.clone(), layer.anomalous()));
    assert!(dice(&MODEL, &layers.collect::<Vec<_>>()) > dice(&MODEL, &crops(16, 2)) - 0.03);
}

#[test]
fn model_and_masks_are_independent_of_thread_count() {
    let [one, two, seven] = [1, 2, 7].map(|threads| {
        run_on_threads(threads, || {
            let model = Segmenter::params().trees(20).fit(&crops(5, 1)).unwrap();
            (model.to_bytes().unwrap(), compute_confusion(&model, &crops(2, 2)))
        })
    });
    assert!(one == two && one == seven);
}

#[test]
fn serialisation_round_trips() {
    let loaded = Segmenter::from_bytes(&MODEL.to_bytes().unwrap()).unwrap();
    let layer = &crops(1, 2)[0].channels;
    assert_eq!(loaded.probabilities(layer, None).unwrap(), MODEL.probabilities(layer, None).unwrap());
}

#[test]
fn early_stopping_changes_under_one_pixel_in_100_000() {
    let model = Segmenter::params().trees(500).fit(&crops(10, 1)).unwrap();
    let differing = crops(30, 2).into_iter().map(|layer| {
        let normal = model.probabilities(&layer.channels, None).unwrap().index_axis_move(Axis(0), 0);
        let mask = model.segment_channels(&layer.channels, None).unwrap().classes;
        normal.iter().zip(&mask).filter(|&(p, &class)| (1.0 - p >= model.threshold()) != (class > 0)).count()
    });
    assert!(differing.sum::<usize>() * 100_000 < 30 * 217 * 217);
}

#[test]
fn class_numbers_are_preserved() {
    let renumbered = |seed| -> Vec<_> {
        let crops = Build::params().seed(seed).samples(12).unwrap().into_iter();
        crops
            .map(|layer| LabelledLayer::new(layer.image, layer.truth.mapv(|class| [0, 1, 3][class as usize])))
            .collect()
    };
    let predicted = compute_confusion(&Segmenter::params().fit(&renumbered(1)).unwrap(), &renumbered(2));
    assert!([1, 3].iter().all(|&class| predicted.class(class).dice().unwrap() > 0.75), "{predicted:?}");
    assert_eq!(predicted.class(2).dice(), None);
}

#[test]
fn trains_on_sparse_labels_and_mixed_sizes() {
    let mut layers = crops(12, 1);
    let wide = Build::params().dim((150, 400)).parts(2).samples(1).unwrap().remove(0);
    layers.push(LabelledLayer::new(wide.image.clone(), wide.anomalous()));
    for layer in &mut layers {
        layer
            .labels
            .indexed_iter_mut()
            .filter(|((row, _), _)| row % 6 != 0)
            .for_each(|(_, label)| *label = UNLABELLED);
    }
    assert!(dice(&Segmenter::params().fit(&layers).unwrap(), &crops(8, 2)) > 0.8);
}

#[test]
fn detects_an_anomaly_in_the_second_channel() {
    let pairs = |seed| -> Vec<_> {
        let [clean, anomalous] =
            [0.0, 0.02].map(|fraction| Build::params().anomalous(fraction).seed(seed).samples(8).unwrap());
        let pair = clean.into_iter().zip(anomalous);
        pair.map(|(clean, layer)| {
            LabelledLayer::new(clean.image, layer.anomalous()).with_channel(layer.image)
        })
        .collect()
    };
    let model = Segmenter::params().fit(&pairs(1)).unwrap();
    assert!(dice(&model, &pairs(2)) > 0.8);
    assert_eq!(
        model.segment(Array2::<u16>::ones((9, 9)).view()).unwrap_err().kind(),
        ErrorKind::ModelMismatch
    );
}

#[test]
fn labels_on_the_bed_enable_full_image_classification() {
    let spattered = |seed| {
        let mut layers = crops(6, seed);
        for layer in &mut layers {
            let mut image = layer.channels[0].to_f32().into_owned();
            image.slice_mut(s![2..6, 2..6]).fill(2500.0);
            layer.labels.slice_mut(s![2..6, 2..6]).fill(1);
            layer.channels[0] = image.into();
        }
        layers
    };
    let model = Segmenter::params().fit(&spattered(1)).unwrap();
    assert!(model.full_image() && !MODEL.full_image());
    assert_eq!(model.segment_channels(&spattered(2)[0].channels, None).unwrap().classes[[3, 3]], 1);
}

#[test]
fn non_finite_pixels_and_blank_layers_are_unassessed() {
    let mut image = crops(1, 2)[0].channels[0].to_f32().into_owned();
    (image[[100, 100]], image[[5, 5]]) = (f32::NAN, f32::INFINITY);
    let unassessed = |image: Image| {
        let mask = MODEL.segment_channels(&[image], None).unwrap().unassessed.unwrap();
        mask.iter().filter(|&&is_unassessed| is_unassessed).count()
    };
    assert_eq!(unassessed(image.into()), 2);
    assert_eq!(unassessed(Array2::<u16>::zeros((20, 30)).into()), 600);
    assert_eq!(unassessed(Array2::<u8>::ones((1, 1)).into()), 1);
    assert!(MODEL.segment(Array2::<u8>::zeros((0, 0)).view()).is_err());
}

#[test]
fn trains_with_selection_linfa_trees_and_imageproc_filters() {
    let (training, held_out) = (crops(8, 1), crops(4, 2));
    let selected = Segmenter::params().select(10).fit(&training).unwrap();
    assert!(selected.bank().feature_count() == 10 && dice(&selected, &held_out) > 0.75);

    assert!(
        dice(&Segmenter::params().linfa_trees().trees(5).pixels(1500).fit(&training).unwrap(), &held_out)
            > 0.5
    );

    let median =
        ImageprocFilter::from_u8_filter("wide median", 3, 0.0..2.0, |image| median_filter(image, 3, 3));
    let bank = Bank::default().with(Feature::pixel().filter(median)).unwrap();
    let model = Segmenter::params().bank(bank).trees(20).fit(&training).unwrap();
    assert!(dice(&model, &held_out) > 0.75);
    assert!(model.to_bytes().unwrap_err().to_string().contains("wide median"));
}

#[test]
fn layers_unlike_the_training_set_are_rejected() {
    let image = crops(1, 2)[0].channels[0].to_f32().into_owned();
    // Uniform noise with a deviation of 20%, from a multiplicative hash.
    let noise = |index: usize| {
        ((index as u64).pow(2).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as f32 / (1 << 24) as f32 - 0.5
    };
    let noisy = Array2::from_shape_fn(image.dim(), |(y, x)| image[[y, x]] * (1.0 + 0.7 * noise(217 * y + x)));
    let replicated = Array2::from_shape_fn((4 * 217, 4 * 217), |(y, x)| image[[y / 4, x / 4]]);
    let finer = meltwatch::filter::gaussian_blur(replicated.view(), 2.0);
    for unlike in [noisy, finer] {
        assert_eq!(MODEL.segment(unlike.view()).unwrap_err().kind(), ErrorKind::ModelMismatch);
        assert!(MODEL.check_compatibility(&[unlike.view().into()], None, None).is_err());
        assert!(MODEL.clone().without_texture_check().segment(unlike.view()).is_ok());
    }
    MODEL.check_compatibility(&[(&image * 3.0).view().into()], None, Some(0.1)).unwrap();

    let model = Segmenter::params()
        .trees(1)
        .threshold(0.5)
        .smoothing(0.0)
        .pixel_size(0.125)
        .fit(&crops(2, 1))
        .unwrap();
    assert!(model.check_pixel_size(None).is_ok() && model.check_pixel_size(Some(0.13)).is_ok());
    assert_eq!(model.check_pixel_size(Some(0.06)).unwrap_err().kind(), ErrorKind::ModelMismatch);
}

#[test]
fn nan_from_a_custom_classifier_is_unassessed() {
    let learner =
        |_: &Examples| Ok(AnyClassifier::from_fn(1, |row| if row[0] > 1.2 { f32::NAN } else { 0.0 }));
    let bank = Bank::new(meltwatch::features::Normalisation::Level, [Feature::pixel()]).unwrap();
    let model =
        Segmenter::params().bank(bank).learner(learner).fit(&crops(3, 1)).unwrap().without_texture_check();
    let mut image = Array2::<u16>::zeros((60, 60));
    image.slice_mut(s![10..50, 10..50]).fill(1000);
    image.slice_mut(s![20..23, 20..24]).fill(1400);
    let expected = image.mapv(|value| value == 1400);
    assert_eq!(model.segment(image.view()).unwrap().unassessed, Some(expected.clone()));
    let maps = model.probability_maps(&[image.view().into()], None).unwrap();
    assert_eq!(maps.index_axis(Axis(0), 0).mapv(f32::is_nan), expected);
}

#[test]
fn clean_images_remove_false_positives_on_an_unlabelled_pattern() {
    // A bright stripe that no labelled image shows, as from a reflection.
    let striped = |seed| {
        let layers = Build::params().anomalous(0.0).seed(seed).samples(6).unwrap().into_iter();
        let add_stripe = |mut image: Array2<u16>| {
            image.slice_mut(s![100..104, ..]).mapv_inplace(|value| value + value / 2);
            LabelledLayer::from_clean_image(image)
        };
        layers.map(|layer| add_stripe(layer.image)).collect::<Vec<_>>()
    };
    let layers: Vec<_> = crops(6, 1).into_iter().zip(striped(1)).flat_map(<[_; 2]>::from).collect();
    let model = Segmenter::params().trees(30).fit(&layers).unwrap();
    let [before, after] =
        [&*MODEL, &model].map(|model| compute_confusion(model, &striped(2)).misclassified());
    assert!(before > 1000 && 10 * after < before, "{before} false positives, then {after}");
}

fn tiny_unet(steps: usize) -> SegmenterParams {
    Segmenter::params().unet(UNet::params().widths(&[8, 8]).patch_size(32).batch_size(4).steps(steps))
}

#[test]
fn unet_learns_several_classes_from_sparse_labels_and_round_trips() {
    let labelled = |seed| -> Vec<_> {
        let crops = Build::params().seed(seed).samples(8).unwrap().into_iter();
        crops
            .map(|crop| LabelledLayer::new(crop.image, crop.truth.mapv(|class| [0, 1, 3][class as usize])))
            .collect()
    };
    let mut layers = labelled(1);
    layers.iter_mut().for_each(|layer| layer.labels.slice_mut(s![..;2, ..]).fill(UNLABELLED));
    let model = tiny_unet(400).fit(&layers).unwrap();
    let confusion = compute_confusion(&model, &labelled(2));
    assert!([1, 3].iter().all(|&class| confusion.class(class).dice().unwrap() > 0.6), "{confusion:?}");
    assert!(model.held_out_dice().is_some() && model.classifier().is_none());

    let (loaded, channels) =
        (Segmenter::from_bytes(&model.to_bytes().unwrap()).unwrap(), &layers[0].channels);
    let maps = model.probabilities(channels, None).unwrap();
    assert_eq!(loaded.probabilities(channels, None).unwrap(), maps);
    let is_anomalous = maps.index_axis(Axis(0), 0).mapv(|normal| 1.0 - normal >= model.threshold());
    assert_eq!(model.segment_channels(channels, None).unwrap().classes.mapv(|class| class > 0), is_anomalous);
}

#[test]
fn unet_on_two_channels_is_independent_of_thread_count() {
    let with_second_channel = |layer: LabelledLayer| layer.clone().with_channel(layer.channels[0].clone());
    let layers: Vec<_> = crops(4, 1).into_iter().map(with_second_channel).collect();
    let [one, two, seven] = [1, 2, 7]
        .map(|threads| run_on_threads(threads, || tiny_unet(3).fit(&layers).unwrap().to_bytes().unwrap()));
    assert!(one == two && one == seven);
}

#[test]
fn patched_unet_inference_equals_the_full_image() {
    let mut labels = Array2::<u8>::zeros((32, 32));
    labels.slice_mut(s![8..16, 8..16]).fill(1);
    let training =
        meltwatch::unet::TrainingImage::new(labels.mapv(f32::from).insert_axis(Axis(0)), labels).unwrap();
    let network = UNet::params().widths(&[8, 8, 8]).patch_size(32).steps(5).fit(&[training], &[]).unwrap();
    let image = Array2::from_shape_fn((401, 790), |(y, x)| ((31 * y + 17 * x) % 23) as f32 / 23.0);
    let expected = network.probabilities(image.view().insert_axis(Axis(0)), None).unwrap();
    let bank = Bank::new(meltwatch::features::Normalisation::None, [Feature::pixel()]).unwrap();
    let model = Segmenter::params().bank(bank).full_image(true).build(network).unwrap();
    let actual = model.probability_maps(&[image.view().into()], None).unwrap();
    assert!((actual - expected).iter().all(|difference| difference.abs() < 1e-6));
}
