use crate::architecture::Architecture;
use crate::network::Convolution;
use crate::training::loss::{Loss, LossSums};
use crate::training::worker::PatchWorker;
use crate::{TrainingImage, UNet, UNetParams};
use meltwatch_core::{ErrorKind, Progress};
use ndarray::{Array2, Array3, Axis, s};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

#[derive(serde::Deserialize)]
struct Fixture {
    model: UNet,
    image: Vec<f32>,
    probabilities: Vec<f32>,
}

fn load_fixture() -> Fixture {
    serde_json::from_str(include_str!("../tests/fixtures/forward.json")).unwrap()
}

fn random_image(dim: (usize, usize, usize), seed: u64) -> Array3<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    Array3::from_shape_simple_fn(dim, || rng.gen_range(0.0..10.0))
}

/// Noise with a bright horizontal bar of class 1 and an equally bright vertical bar of class 2.
fn draw_bars(seed: u64) -> TrainingImage {
    let (mut labels, offset) = (Array2::<u8>::zeros((40, 48)), seed as usize % 8);
    labels.slice_mut(s![4 + offset..7 + offset, 4..24]).fill(1);
    labels.slice_mut(s![16..36, 30 + offset..33 + offset]).fill(2);
    let inputs = random_image((1, 40, 48), seed) + labels.mapv(|label| 10.0 * f32::from(label > 0));
    TrainingImage::new(inputs, labels).unwrap()
}

fn tiny_params() -> UNetParams {
    UNet::params().widths(&[8, 8]).patch_size(16).steps(20)
}

#[test]
fn forward_pass_matches_pytorch() {
    let Fixture { model, image, probabilities: expected } = load_fixture();
    let actual =
        model.probabilities(Array3::from_shape_vec((2, 12, 20), image).unwrap().view(), None).unwrap();
    assert_eq!(actual.len(), expected.len());
    assert!(actual.iter().zip(&expected).all(|(actual, expected)| (actual - expected).abs() < 1e-5));
}

#[test]
fn tiled_masked_and_cropped_inference_equal_untiled() {
    let (model, image) = (load_fixture().model, random_image((2, 75, 101), 1));
    let untiled = model.predict_tiled(image.view(), None, 1024).unwrap();
    for tile_size in [12, 28, 64] {
        assert_eq!(
            model.predict_tiled(image.view(), None, tile_size).unwrap(),
            untiled,
            "tile size {tile_size}"
        );
    }
    let mask = Array2::from_shape_fn((75, 101), |(row, column)| row > 8 && (row * 101 + column) % 997 == 0);
    let masked = model.predict_tiled(image.view(), Some(mask.view()), 28).unwrap();
    assert_eq!(masked, &untiled * &mask.mapv(f32::from));

    let (start, margin) = (3 * model.alignment(), model.margin());
    let cropped = model.probabilities(image.slice(s![.., start.., start..]), None).unwrap();
    assert_eq!(
        cropped.slice(s![.., margin.., margin..]),
        untiled.slice(s![.., start + margin.., start + margin..])
    );
}

#[test]
fn gradients_match_central_differences() {
    let (model, size) = (load_fixture().model, 32);
    let architecture = Architecture::new(2, model.widths(), 3).unwrap();
    let mut worker = PatchWorker::new(&architecture, size, 3);
    worker.inputs.reshape(3, (size, size));
    random_image((3, size, size), 2)
        .indexed_iter()
        .for_each(|(index, value)| worker.inputs[index] = 0.3 * value - 1.5);
    // Soft targets, with every fifth row unlabelled.
    worker.targets = random_image((size, size, 3), 3) / 30.0;
    worker.targets.slice_mut(s![..;5, .., ..]).fill(0.0);
    let mut loss = Loss::new(size * size);
    loss.update(&[LossSums { intersection: 500.0, total: 1000.0, ..LossSums::default() }]);
    let evaluate = |worker: &mut PatchWorker, layers: &[Convolution]| {
        let (packed, transposed): (Vec<_>, Vec<_>) =
            layers.iter().map(|layer| (layer.pack(), layer.pack_transposed())).unzip();
        worker.compute_gradients(&architecture, &packed, &transposed, &loss).loss
    };
    evaluate(&mut worker, &model.data.layers);
    let mut gradients = model.data.layers.clone();
    gradients
        .iter_mut()
        .zip(&mut worker.gradients)
        .for_each(|(gradient, packed)| gradient.unpack_from(packed));

    type Field = fn(&mut Convolution) -> &mut Vec<f32>;
    let fields: [Field; 2] = [|layer| &mut layer.weights, |layer| &mut layer.biases];
    for (layer, field) in (0..gradients.len()).flat_map(|layer| fields.map(|field| (layer, field))) {
        let gradient = field(&mut gradients[layer]).clone();
        let scale = (gradient.iter().map(|value| value * value).sum::<f32>() / gradient.len() as f32).sqrt();
        for index in (0..gradient.len()).step_by(gradient.len() / 7 + 1) {
            let [lower, upper] = [-1e-3, 1e-3].map(|step| {
                let mut layers = model.data.layers.clone();
                field(&mut layers[layer])[index] += step;
                evaluate(&mut worker, &layers)
            });
            let (expected, actual) = (((upper - lower) / 2e-3) as f32, gradient[index]);
            // A step crosses a few kinks of the ReLU and of the pooling.
            assert!(
                (actual - expected).abs() < 0.05 * scale,
                "layer {layer}, index {index}: {actual} != {expected}"
            );
        }
    }
}

#[test]
fn training_separates_classes_that_differ_only_in_direction() {
    let images: Vec<_> = (0..6).map(draw_bars).collect();
    let model = tiny_params().steps(400).fit(&images[..4], &images[4..5]).unwrap();
    let probabilities = model.probabilities(images[5].inputs(), None).unwrap();
    for class in [1, 2] {
        let predicted = probabilities.index_axis(Axis(0), class.into());
        let errors =
            predicted.iter().zip(images[5].labels()).filter(|&(&p, &label)| (p > 0.5) != (label == class));
        assert!(errors.count() < 12, "class {class}, of 60 pixels");
    }
}

#[test]
fn training_stops_when_the_validation_error_rises() {
    // The validation labels are the complement of what training teaches.
    let image = draw_bars(0);
    let inverted = image.labels().mapv(|label| u8::from(label == 0));
    let validation = TrainingImage::new(image.inputs().to_owned(), inverted).unwrap();
    let stopped = tiny_params().steps(160).fit(&[draw_bars(1)], &[validation]).unwrap();
    let complete = tiny_params().steps(160).fit(&[draw_bars(1)], &[image]).unwrap();
    assert_eq!(complete.step_count(), 160);
    assert!(stopped.step_count() < 160);
}

#[test]
fn weights_depend_on_the_seed_and_not_on_the_thread_count() {
    let fit = |thread_count: usize, seed: u64| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        let model = pool.install(|| tiny_params().seed(seed).fit(&[draw_bars(0)], &[draw_bars(1)])).unwrap();
        serde_json::to_string(&model).unwrap()
    };
    let expected = fit(1, 0);
    assert!(fit(2, 0) == expected && fit(7, 0) == expected && fit(1, 1) != expected);
}

#[test]
fn invalid_input_divergence_and_cancellation_are_errors() {
    let images = [draw_bars(0)];
    let fit = |params: UNetParams| params.fit(&images, &[]).unwrap_err();
    assert_eq!(fit(tiny_params().widths(&[12])).parameter(), Some("widths"));
    assert_eq!(fit(tiny_params().patch_size(24)).parameter(), Some("patch_size"));
    assert_eq!(fit(tiny_params().class_count(2)).parameter(), Some("class_count"));
    assert!(fit(tiny_params().learning_rate(1e20)).to_string().contains("loss is not finite"));
    assert_eq!(tiny_params().fit(&[], &[]).unwrap_err().kind(), ErrorKind::InvalidInput);
    let progress = Progress::default();
    progress.cancel();
    assert_eq!(fit(tiny_params().progress(&progress)).kind(), ErrorKind::Cancelled);

    let model = load_fixture().model;
    let predict = |inputs: Array3<f32>| model.probabilities(inputs.view(), None);
    assert_eq!(predict(Array3::zeros((1, 4, 4))).unwrap_err().kind(), ErrorKind::ModelMismatch);
    assert_eq!(predict(Array3::from_elem((2, 4, 4), f32::NAN)).unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(predict(Array3::zeros((2, 0, 0))).unwrap().dim(), (3, 0, 0));
    assert!((predict(Array3::zeros((2, 1, 1))).unwrap().sum() - 1.0).abs() < 1e-6);
}

#[test]
fn a_model_with_inconsistent_layers_is_rejected() {
    let mut model = serde_json::to_value(load_fixture().model).unwrap();
    model["class_count"] = 4.into();
    assert!(serde_json::from_value::<UNet>(model).is_err());
}
