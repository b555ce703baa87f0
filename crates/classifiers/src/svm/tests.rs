use super::*;
use crate::Examples;
use crate::binary::tests::{assert_serialisation_is_safe, dice, disc};
use meltwatch_core::Progress;
use ndarray::Array2;

fn fit(params: SvmParams, (rows, labels): &(Array2<f32>, Vec<u8>)) -> Result<Svm> {
    params.fit(&Examples::new(rows.view(), labels)?)
}

#[test]
fn decisions_match_scikit_learn() {
    #[derive(Deserialize)]
    struct Fixture {
        rows: Vec<[f32; 3]>,
        labels: Vec<u8>,
        linear: Vec<f64>,
        gaussian: Vec<f64>,
        balanced: Vec<f64>,
    }
    let fixture: Fixture = serde_json::from_str(include_str!("../../tests/fixtures/svm.json")).unwrap();
    let data = (Array2::from(fixture.rows), fixture.labels);
    let params = SvmParams::paper().cost(2.0).gamma(0.4).tolerance(1e-6);
    for (params, expected) in [
        (params.clone().kernel(Kernel::Linear), fixture.linear),
        (params.clone(), fixture.gaussian),
        (params.balance(1.0), fixture.balanced),
    ] {
        let model = fit(params, &data).unwrap();
        for (row, expected) in data.0.rows().into_iter().zip(expected) {
            assert!((model.decision(row).unwrap() - expected).abs() < 1e-3);
        }
    }
}

#[test]
fn small_working_set_converges_to_the_full_solution() {
    let data = disc(1500, 0.1, 1);
    let [full, reduced] = [1500, 500].map(|rows| fit(Svm::params().working_set(rows), &data).unwrap());
    for row in data.0.rows() {
        assert!((full.decision(row).unwrap() - reduced.decision(row).unwrap()).abs() < 0.1);
    }
}

#[test]
fn learns_a_class_with_half_a_percent_prevalence() {
    let model = fit(Svm::params().gamma(4.0).working_set(500), &disc(40_000, 0.005, 1)).unwrap();
    // With the same weights and all the rows, scikit-learn's SVC gave 0.81 to 0.87 on six such draws.
    assert!(dice(&model, 0.005) > 0.81, "{}", dice(&model, 0.005));
}

#[test]
fn label_noise_does_not_dominate_the_working_set() {
    let mut data = disc(20_000, 0.3, 1);
    data.1.iter_mut().step_by(10).for_each(|label| *label ^= 1);
    let model = fit(Svm::params().working_set(500), &data).unwrap();
    assert!(dice(&model, 0.3) > 0.93, "{}", dice(&model, 0.3));
}

#[test]
fn model_is_independent_of_thread_count() {
    let data = disc(3000, 0.1, 1);
    let [one, many] = [1, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        postcard::to_stdvec(&pool.install(|| fit(Svm::params().working_set(200), &data)).unwrap()).unwrap()
    });
    assert_eq!(one, many);
}

#[test]
fn constant_rows_predict_the_majority_class() {
    let data = (Array2::ones((40, 2)), [0, 0, 0, 1].repeat(10));
    for kernel in [Kernel::Linear, Kernel::Gaussian] {
        let model = fit(Svm::params().kernel(kernel), &data).unwrap();
        assert!(model.decision(data.0.row(0)).unwrap() < 0.0);
    }
}

#[test]
fn serialisation_validation_and_cancellation() {
    let data = disc(60, 0.3, 1);
    for kernel in [Kernel::Linear, Kernel::Gaussian] {
        assert_serialisation_is_safe(&fit(Svm::params().kernel(kernel), &data).unwrap());
    }
    assert_eq!(fit(Svm::params().cost(f64::NAN), &data).unwrap_err().parameter(), Some("cost"));
    let progress = Progress::default();
    progress.cancel();
    assert!(matches!(fit(Svm::params().progress(&progress), &data), Err(Error::Cancelled)));
}
