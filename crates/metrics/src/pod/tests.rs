use super::*;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

#[test]
fn fit_matches_statsmodels() {
    // From fixture.py: the intercept, the slope, a50, a90, a90/95, and the lower bound at the largest size.
    let expected = [
        5.0228722209189804,
        2.709162083135201,
        0.15660451877290923,
        0.352397000693662,
        0.5259956499442069,
        0.9480450757016526,
    ];
    let is_hit =
        |index: i32| f64::from(index * 37 % 101) / 101.0 < likelihood::logistic(f64::from(index - 35) / 9.0);
    let pod = Pod::fit((0..80).map(|index| (0.05 * 1.035f64.powi(index), is_hit(index)))).unwrap();
    let ([intercept, slope], last) = (pod.coefficients.unwrap(), pod.curve.last().unwrap());
    let actual =
        [intercept, slope, pod.a50.unwrap(), pod.a90.unwrap(), pod.a90_95.unwrap(), last.lower_bound];
    for (actual, expected) in actual.into_iter().zip(expected) {
        assert!((actual / expected - 1.0f64).abs() < 1e-5, "{actual} against {expected}");
    }
}

#[test]
fn bound_covers_the_true_a90_in_95_percent_of_simulations() {
    let (a50, slope) = (0.2, 4.0);
    let true_a90 = a50 * 9f64.powf(1.0 / slope);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    for trial_count in [60, 200] {
        let mut simulate = || {
            let trials = (0..trial_count).map(|_| {
                let log_ratio: f64 = random.gen_range(-1.4..1.4);
                (a50 * log_ratio.exp(), random.gen_bool(likelihood::logistic(slope * log_ratio)))
            });
            Pod::fit(trials).unwrap().a90_95
        };
        let bounds: Vec<f64> = (0..500).filter_map(|_| simulate()).collect();
        let coverage = bounds.iter().filter(|&&bound| bound >= true_a90).count() as f64 / bounds.len() as f64;
        println!("{trial_count} trials: {coverage:.3} of {} bounds cover a90", bounds.len());
        assert!(bounds.len() > 480 && (0.91..0.98).contains(&coverage), "{coverage}");
    }
}

#[test]
fn undefined_figures_have_a_reason() {
    use PodUndefinedReason::*;
    let fit = |count: u32, is_hit: fn(u32) -> bool| {
        Pod::fit((1..=count).map(|size| (size.into(), is_hit(size)))).unwrap()
    };
    let cases = [
        (fit(0, |_| true), TooFewTrials),
        (fit(15, |size| size % 2 == 0), TooFewTrials),
        (fit(100, |_| true), TooFewTrials),
        (fit(100, |size| size > 40), Separated),
        (fit(100, |size| size < 40), NotIncreasing),
        (fit(100, |size| size % 2 == 0), NotIncreasing),
        (fit(200, |size| size > 50 && size % 2 == 0), BelowNinetyPercent),
    ];
    for (pod, expected) in cases {
        assert_eq!((pod.undefined_reason, pod.a90, pod.a90_95), (Some(expected), None, None));
    }
    assert_eq!(Pod::fit([(0.0, true)]).unwrap_err().parameter(), Some("size"));
}

#[test]
fn wilson_interval_matches_scipy() {
    // scipy.stats.binomtest(8, 10).proportion_ci(method="wilson")
    let [low, high] = Proportion::new(8, 10).unwrap().confidence_interval;
    assert!((low - 0.490_162).abs() < 1e-5 && (high - 0.943_318).abs() < 1e-5);
    assert_eq!(Proportion::new(0, 0), None);
}
