use super::bins::Binned;
use super::bootstrap::{Bootstrap, BootstrapEntry, ClassRange};
use super::grow::TreeBuilder;
use super::tree::{Node, VOTE_SCALE};
use super::*;
use crate::Examples;
use meltwatch_core::Progress;
use ndarray::{Array2, ArrayView1, ShapeBuilder, array, s};
use proptest::prelude::*;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Uniform inputs. A row is anomalous inside a disc in the first two, whose edge `noise` blurs.
fn disc(rows: usize, inputs: usize, noise: f32, seed: u64) -> (Array2<f32>, Vec<u8>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let rows = Array2::from_shape_simple_fn((rows, inputs), || rng.gen_range(-1.0..1.0f32));
    let inside = |row: ArrayView1<f32>| row[0].hypot(row[1]) + noise * rng.gen_range(-1.0..1.0) < 0.4;
    let labels = rows.rows().into_iter().map(inside).map(u8::from).collect();
    (rows, labels)
}

/// Integers below `levels`, with random labels.
fn random_labels(shape: (usize, usize), levels: u8, classes: u8, seed: u64) -> (Array2<f32>, Vec<u8>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let rows = Array2::from_shape_simple_fn(shape, || f32::from(rng.gen_range(0..levels)));
    let labels =
        (0..shape.0).map(|row| if row < 2 { row as u8 } else { rng.gen_range(0..classes) }).collect();
    (rows, labels)
}

fn fit(params: ForestParams, (rows, labels): &(Array2<f32>, Vec<u8>)) -> Forest {
    params.fit(&Examples::new(rows.view(), labels).unwrap()).unwrap()
}

fn probabilities(forest: &Forest, rows: ArrayView2<f32>) -> Array2<f32> {
    let mut out = Array2::zeros((rows.nrows(), forest.classes()));
    forest.probabilities(rows, out.view_mut()).unwrap();
    out
}

fn accuracy(forest: &Forest, (rows, labels): &(Array2<f32>, Vec<u8>)) -> f64 {
    let mut actual = vec![0; labels.len()];
    forest.predict(rows.view(), &mut actual).unwrap();
    actual.iter().zip(labels).filter(|(actual, label)| actual == label).count() as f64 / labels.len() as f64
}

/// Reads one subtree, and adds its vote if the row reaches it.
fn reference_vote(
    nodes: &mut &[Node],
    probabilities: &mut &[u16],
    is_lower: &dyn Fn(usize, usize) -> bool,
    reached: bool,
    votes: &mut [f64],
) {
    let weight = f64::from(u8::from(reached));
    match *nodes.split_off_first().unwrap() {
        Node::Split { input, bin } => {
            let lower = is_lower(input.into(), bin.into());
            reference_vote(nodes, probabilities, is_lower, reached && lower, votes);
            reference_vote(nodes, probabilities, is_lower, reached && !lower, votes);
        }
        Node::Pure(class) => votes[usize::from(class)] += weight,
        Node::Mixed => {
            votes[0] += weight;
            for class in 1..votes.len() {
                let fraction =
                    weight * f64::from(*probabilities.split_off_first().unwrap()) / f64::from(VOTE_SCALE);
                votes[class] += fraction;
                votes[0] -= fraction;
            }
        }
    }
}

/// The Gini impurity of some labels, times their number.
fn impurity(labels: impl Iterator<Item = u8>) -> f64 {
    let mut counts = [0.0; 256];
    labels.for_each(|label| counts[usize::from(label)] += 1.0);
    let total: f64 = counts.iter().sum();
    total - counts.iter().map(|count| count * count).sum::<f64>() / total.max(1.0)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn block_and_scalar_prediction_match_the_reference(
        rows in 2..700usize, inputs in 1..12usize, levels in 1..40u8, classes in 2..6u8,
        trees in 1..40usize, depth in 1..20usize, seed: u64,
    ) {
        let data = random_labels((rows, inputs), levels, classes, seed);
        let forest = fit(Forest::params().trees(trees).max_depth(depth), &data);
        // Halves fall exactly on thresholds.
        let rows = random_labels((rows, inputs), 2 * levels, 2, !seed).0 / 2.0;
        let actual = probabilities(&forest, rows.view());
        for (row, actual) in rows.rows().into_iter().zip(actual.rows()) {
            let mut votes = vec![0.0; forest.classes()];
            let is_lower = |input: usize, bin: usize| row[input] <= forest.data.edges[input][bin];
            for tree in &forest.data.trees {
                reference_vote(&mut &tree.nodes[..], &mut &tree.probabilities[..], &is_lower, true, &mut votes);
            }
            for (votes, &actual) in votes.iter().zip(actual) {
                prop_assert!((votes / trees as f64 - f64::from(actual)).abs() < 1e-6);
            }
        }
        for (row, expected) in rows.axis_chunks_iter(ndarray::Axis(0), 3).zip(actual.axis_chunks_iter(ndarray::Axis(0), 3)) {
            prop_assert_eq!(probabilities(&forest, row), expected);
        }
        let mut planes = Array2::zeros(rows.dim().f());
        planes.assign(&rows);
        prop_assert_eq!(probabilities(&forest, planes.view()), actual);
    }

    #[test]
    fn split_matches_exhaustive_search(
        size in prop_oneof![4..33usize, 33..400usize], inputs in 1..12usize, levels in 2..200u8,
        classes in 2..5u8, seed: u64,
    ) {
        let (rows, labels) = random_labels((size, inputs), levels, classes, seed);
        let gain = |input: usize, threshold: f32| {
            let side = |lower| impurity((0..size).filter(|&r| (rows[[r, input]] <= threshold) == lower).map(|r| labels[r]));
            impurity(labels.iter().copied()) - side(true) - side(false)
        };
        let best = rows.indexed_iter().map(|((_, input), &value)| gain(input, value)).fold(0.0, f64::max);

        let binned = Binned::new(&Examples::new(rows.view(), &labels).unwrap());
        let mut entries: Vec<_> = (0..size).map(|row| BootstrapEntry::new(row, 1)).collect();
        let groups = binned.class_starts.windows(2).zip(0..).map(|(rows, class)| ClassRange { class, start: rows[0], end: rows[1] });
        let params = Forest::params().max_depth(1).features_per_split(inputs);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (tree, gains) = TreeBuilder::new(&binned, &params).grow(&mut entries, groups.filter(|g| g.len() > 0).collect(), &mut rng);
        let actual = match tree.nodes[0] {
            Node::Split { input, bin } => gain(input.into(), binned.edges[usize::from(input)].to_vec()[usize::from(bin)]),
            _ => 0.0,
        };
        prop_assert!((actual - best).abs() < 1e-4, "{actual} against {best}");
        prop_assert!((gains.iter().sum::<f64>() - best).abs() < 1e-3);
    }

    #[test]
    fn corrupt_model_is_rejected_or_predicts_valid_probabilities(corruption in prop::collection::vec(any::<(usize, u8)>(), 1..4)) {
        let data = random_labels((30, 3), 3, 3, 0);
        let mut bytes = postcard::to_stdvec(&fit(Forest::params().trees(2), &data)).unwrap();
        let length = bytes.len();
        corruption.iter().for_each(|&(index, byte)| bytes[index % length] = byte);
        if let Ok(forest) = postcard::from_bytes::<Forest>(&bytes) {
            for row in probabilities(&forest, Array2::ones((3, forest.inputs())).view()).rows() {
                prop_assert!((row.sum() - 1.0).abs() < 1e-5 && row.iter().all(|&p| p >= 0.0));
            }
        }
    }
}

#[test]
fn learns_a_disc_and_ranks_its_inputs() {
    let (train, test) = (disc(20_000, 6, 0.0, 1), disc(5000, 6, 0.0, 2));
    for sample in [256, usize::MAX] {
        let forest = fit(Forest::params().trees(30).split_sample(sample), &train);
        assert!(accuracy(&forest, &test) > 0.993);
        let importances = forest.importances().unwrap();
        assert!(
            importances[0] + importances[1] > 0.9 && (importances.iter().sum::<f64>() - 1.0).abs() < 1e-9
        );
    }
}

#[test]
fn linfa_trees_learn_the_disc_at_any_scale() {
    let tiny = |(rows, labels): (Array2<f32>, Vec<u8>)| (rows * 1e-7, labels);
    let params = Forest::params().trees(8).tree_learner(TreeLearner::LinfaTrees);
    let forest = fit(params.clone(), &tiny(disc(1500, 3, 0.0, 1)));
    assert!(accuracy(&forest, &tiny(disc(2000, 3, 0.0, 2))) > 0.97);
    assert!(forest.importances().unwrap()[2] < 0.2);
    // Rows that no split can part.
    assert_eq!(fit(params, &random_labels((200, 2), 2, 3, 0)).trees(), 8);
}

#[test]
fn out_of_bag_fraction_is_one_over_e() {
    let (rows, labels) = disc(50_000, 2, 0.0, 1);
    let binned = Binned::new(&Examples::new(rows.view(), &labels).unwrap());
    for fraction in [1.0, 0.05] {
        let mut entries = Vec::new();
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let groups =
            Bootstrap::new(&binned, None, fraction).unwrap().draw(&mut rng, &mut Vec::new(), &mut entries);
        let entries = &entries[..groups[1].end];
        assert!((entries.len() as f64 / 50_000.0 - (1.0 - f64::exp(-fraction))).abs() < 0.007);
        assert!(
            (entries.iter().map(|draw| f64::from(draw.count())).sum::<f64>() / 50_000.0 / fraction - 1.0)
                .abs()
                < 0.06
        );
    }
}

#[test]
fn weights_determine_probabilities_of_identical_rows() {
    let (rows, mut labels, mut weights) = (Array2::zeros((1000, 1)), vec![0; 1000], vec![1.0; 1000]);
    (labels[7], weights[7]) = (1, 2997.0);
    let examples = Examples::new(rows.view(), &labels).unwrap().weighted(&weights).unwrap();
    let forest = Forest::params().fit(&examples).unwrap();
    assert!((probabilities(&forest, rows.view())[[0, 1]] - 0.75).abs() < 0.01);
    assert_eq!((forest.importances(), forest.used_inputs()), (None, vec![false]));
}

#[test]
fn class_numbers_are_preserved() {
    let (rows, labels) = disc(2000, 2, 0.0, 1);
    let data = (rows, labels.iter().map(|label| 1 + 2 * label).collect());
    let forest = fit(Forest::params().trees(10), &data);
    assert!(accuracy(&forest, &data) > 0.99);
    assert_eq!(
        probabilities(&forest, array![[0.0, 0.0], [0.9, 0.9]].view()),
        array![[0., 0., 0., 1.], [0., 1., 0., 0.]]
    );
}

#[test]
fn binning_resolves_a_rare_class() {
    let rows = Array2::from_shape_fn((100_000, 1), |(row, _)| row as f32);
    let data = (rows, (0..100_000).map(|row| u8::from((70_010..70_060).contains(&row))).collect());
    assert!(accuracy(&fit(Forest::params().trees(5), &data), &data) > 0.9997);
}

#[test]
fn serialised_model_is_independent_of_thread_count_and_round_trips() {
    let data = disc(12_000, 5, 0.2, 1);
    let on = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| fit(Forest::params().trees(9).seed(seed), &data))
    };
    let bytes = |forest: Forest| postcard::to_stdvec(&AnyClassifier::from(forest)).unwrap();
    let expected = bytes(on(1, 0));
    assert!(expected == bytes(on(2, 0)) && expected == bytes(on(7, 0)) && expected != bytes(on(1, 1)));
    let loaded: AnyClassifier = postcard::from_bytes(&expected).unwrap();
    assert_eq!(
        probabilities(loaded.as_forest().unwrap(), data.0.view()),
        probabilities(&on(2, 0), data.0.view())
    );
}

#[test]
fn early_stopping_agrees_with_the_full_vote_for_any_batching() {
    // A third of these rows lie in the blurred edge, far more than in any layer.
    let forest = fit(Forest::params().trees(200), &disc(1000, 3, 0.3, 1));
    let rows = disc(100_000, 3, 0.0, 2).0;
    let full = probabilities(&forest, rows.view());
    let near = |rows: ArrayView2<f32>, threshold| {
        let mut out = Array2::zeros((rows.nrows(), 2));
        forest.probabilities_near(rows, threshold, out.view_mut()).unwrap();
        out
    };
    let mut wrong = 0;
    for threshold in [0.02, 0.1, 0.35, 0.5, 0.8, 1.0] {
        let stopped = near(rows.view(), threshold);
        assert_ne!(stopped, full);
        let sides = stopped.column(1).into_iter().zip(full.column(1));
        wrong += sides.filter(|&(&stopped, &full)| (stopped >= threshold) != (full >= threshold)).count();
        assert_eq!(near(rows.slice(s![37..5000;3, ..]), threshold), stopped.slice(s![37..5000;3, ..]));
    }
    assert!(wrong < 6, "{wrong} of 600,000 differ");
}

#[test]
fn non_finite_used_input_gives_nan() {
    let (mut rows, labels) = disc(500, 3, 0.0, 1);
    rows.column_mut(2).fill(1.0);
    let forest = fit(Forest::params().trees(5), &(rows, labels));
    assert_eq!(forest.used_inputs(), [true, true, false]);
    let rows = array![[0.0, 0.0, f32::NAN], [f32::NAN, 0.0, 1.0], [0.0, f32::INFINITY, 1.0]];
    let actual = probabilities(&forest, rows.view());
    assert!(actual[[0, 1]] == 1.0 && actual.slice(s![1.., ..]).iter().all(|p| p.is_nan()));
    let error = forest.predict(rows.view(), &mut [0; 3]).unwrap_err();
    assert_eq!(error.kind(), meltwatch_core::ErrorKind::InvalidInput);
    assert!(forest.predict(rows.slice(s![.., ..2]), &mut [0; 3]).is_err());
    assert!(forest.predict(rows.slice(s![..0, ..]), &mut []).is_ok());
}

#[test]
fn predicting_one_row_does_not_allocate() {
    let data = disc(300, 3, 0.1, 1);
    let (forest, mut label) = (fit(Forest::params().trees(20).max_depth(4), &data), [0]);
    let allocations =
        allocation_counter::measure(|| forest.predict(data.0.slice(s![..1, ..]), &mut label).unwrap());
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn invalid_parameters_and_cancellation_are_errors() {
    let (rows, labels) = disc(100, 2, 0.0, 1);
    let cancelled = Progress::default();
    cancelled.cancel();
    for (params, name) in [
        (Forest::params().trees(0), "trees"),
        (Forest::params().max_depth(0), "max_depth"),
        (Forest::params().min_samples_leaf(0), "min_samples_leaf"),
        (Forest::params().split_sample(1), "split_sample"),
        (Forest::params().features_per_split(3), "features_per_split"),
        (Forest::params().bootstrap_fraction(f64::NAN), "bootstrap_fraction"),
    ] {
        let error = params.fit(&Examples::new(rows.view(), &labels).unwrap()).unwrap_err();
        assert_eq!(error.parameter(), Some(name));
    }
    let result = Forest::params().progress(&cancelled).fit(&Examples::new(rows.view(), &labels).unwrap());
    assert_eq!(result.unwrap_err().kind(), meltwatch_core::ErrorKind::Cancelled);
}
