//! The two built-in banks.

use crate::{Bank, Feature, Gabor, Normalisation};

impl Bank {
    /// The paper's 42 features of the standardised image: the pixel, 32 Gabor filters, Canny, Roberts,
    /// Sobel, Scharr, Prewitt, Gaussians of sigma 3 and 7, and the median and variance of 3 x 3 pixels.
    pub fn paper() -> Self {
        let pixel = Feature::pixel();
        let mut features = vec![pixel.clone()];
        for theta in [0.0, 45.0, 90.0, 135.0] {
            for sigma in [1.0, 3.0] {
                for wavelength in [4.0, 8.0] {
                    features.extend(
                        [0.5, 1.0].map(|gamma| pixel.gabor(Gabor { theta, sigma, wavelength, gamma })),
                    );
                }
            }
        }
        features.extend([
            Feature::canny(1.5, 3.0),
            pixel.roberts(),
            pixel.sobel(),
            pixel.scharr(),
            pixel.prewitt(),
        ]);
        features.extend([pixel.gaussian(3.0), pixel.gaussian(7.0), pixel.median(), pixel.variance()]);
        Self::new(Normalisation::Standard, features).expect("the paper's bank is valid")
    }
}

/// The multi-scale bank, which compares each pixel with its own part.
impl Default for Bank {
    fn default() -> Self {
        let features = [texture(), shapes(), contrasts(), extremes(), edges()].concat();
        Self::new(Normalisation::Level, features).expect("the default bank is valid")
    }
}

/// The finest detail, which locates an outline.
fn texture() -> Vec<Feature> {
    let pixel = Feature::pixel();
    vec![pixel.variance(), pixel.sobel(), pixel.maximum(1), pixel.minimum(1), pixel, level(0.7), level(1.5)]
}

/// Slope and curvature at four scales, and how near the part's edge is.
fn shapes() -> Vec<Feature> {
    let scales = [0.7, 1.5, 3.0, 6.0].map(level);
    let curves = scales.iter().flat_map(|level| [level.sobel(), level.hessian_high(), level.hessian_low()]);
    let nearby = [scales[2].hessian_low().maximum(3), scales[2].hessian_high().minimum(3)];
    curves.chain(nearby).chain([1.5, 6.0].map(|sigma| blur(&Feature::part(), sigma))).collect()
}

/// The level against its surroundings, and against the largest deviation nearby: an anomaly's outline
/// lies at about half its height, whatever that is.
fn contrasts() -> Vec<Feature> {
    let relative_to_background = |(sigma, radius)| level(sigma).over(&Feature::background(radius));
    let mut features = [(0.7, 16), (0.7, 40), (1.5, 16), (3.0, 16), (3.0, 96), (6.0, 40)]
        .map(relative_to_background)
        .to_vec();
    features.extend([level(1.5).over(&level(6.0)), Feature::background(40)]);
    let deviation = relative_to_background((1.0, 16)).minus(&Feature::constant(1.0)).named("departure");
    for peak in [3, 7].map(|radius| deviation.magnitude().maximum(radius)) {
        features.extend([deviation.over(&peak), peak]);
    }
    features
}

/// The level against the highest and the lowest nearby, and against what is left when spots are filled in.
fn extremes() -> Vec<Feature> {
    let (fine, coarse) = (level(1.0), level(1.5));
    let (high, low) = (coarse.maximum(5), coarse.minimum(5));
    let mut features = vec![
        fine.over(&fine.maximum(10).minimum(10).named("closing 10")),
        fine.over(&fine.minimum(10).maximum(10).named("opening 10")),
        coarse.over(&high.plus(&low)),
        coarse.over(&high.minus(&low)),
    ];
    for radius in [3, 8] {
        features.extend([fine.minus(&fine.maximum(radius)), fine.minus(&fine.minimum(radius))]);
    }
    features
}

/// How sharp the steps nearby are, leaving out the part's own edge.
fn edges() -> Vec<Feature> {
    let inside = |sigma: f32| {
        level(sigma).sobel().times(&Feature::part().minimum(3)).named(format!("inner slope {sigma}"))
    };
    let relative = level(1.0).sobel().over(&level(3.0));
    vec![
        blur(&inside(1.0), 4.0),
        inside(1.5).minimum(1),
        inside(1.5).maximum(5),
        blur(&inside(3.0), 3.0),
        relative.maximum(6),
    ]
}

/// A blur that takes in the part alone, so that the bed does not darken its edge.
fn level(sigma: f32) -> Feature {
    let part = Feature::part();
    blur(&Feature::pixel().times(&part), sigma).over(&blur(&part, sigma)).named(format!("level {sigma}"))
}

fn blur(feature: &Feature, sigma: f32) -> Feature {
    feature.gaussian_within(sigma, (2.5 * sigma).ceil() as usize)
}
