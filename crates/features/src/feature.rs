use crate::step::{Arithmetic, CustomFilter, Op, Stencil, Step, import, intern};
use crate::{Filter, Gabor};
use std::sync::Arc;

/// One number for each pixel: a source, and the filters and arithmetic that follow it.
/// Settings are checked when the feature joins a [`Bank`](crate::Bank).
///
/// ```
/// use meltwatch_features::Feature;
/// let pixel = Feature::pixel();
/// let blobs = pixel.gaussian(1.0).minus(&pixel.gaussian(4.0));
/// assert_eq!(blobs.name(), "(gaussian 1 of pixel - gaussian 4 of pixel)");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Feature {
    pub(crate) steps: Vec<Step>,
    pub(crate) output: usize,
    pub(crate) name: String,
}

/// Sources.
impl Feature {
    /// The normalised grey value.
    pub fn pixel() -> Self {
        Self::source(Op::Channel(0), "pixel".into())
    }

    /// The normalised value in one of several channels, counted from 0.
    pub fn channel(index: u8) -> Self {
        Self::source(Op::Channel(index), format!("channel {index}"))
    }

    /// 1 in a part and 0 on the bed. An image without parts is 1 throughout.
    pub fn part() -> Self {
        Self::source(Op::Part, "part".into())
    }

    /// The same value everywhere.
    pub fn constant(value: f32) -> Self {
        Self::source(Op::Constant(value), value.to_string())
    }

    /// 1 on Canny's edges and 0 elsewhere. As in OpenCV, the thresholds apply to |dx| + |dy| of the
    /// 3 x 3 Sobel filters, with no blur before them.
    pub fn canny(low: f32, high: f32) -> Self {
        Self::source(Op::Canny { channel: 0, low, high }, "canny".into())
    }

    /// The median level of the part within about `radius` pixels, taken on a coarse grid.
    /// Unlike a wide blur, it is not pulled by an anomaly or by the bed.
    pub fn background(radius: usize) -> Self {
        Self::source(Op::Background { channel: 0, radius }, format!("background {radius}"))
    }

    fn source(op: Op, name: String) -> Self {
        Self { steps: vec![Step { op, inputs: Vec::new() }], output: 0, name }
    }
}

/// Filters.
impl Feature {
    /// A Gaussian blur that extends 4 sigma, as SciPy's and OpenCV's do.
    pub fn gaussian(&self, sigma: f32) -> Self {
        self.gaussian_within(sigma, (4.0 * sigma).round() as usize)
    }

    /// A Gaussian blur cut off beyond `radius` pixels.
    pub fn gaussian_within(&self, sigma: f32, radius: usize) -> Self {
        self.then(Op::Gaussian { sigma, radius }, &format!("gaussian {sigma}"))
    }

    /// The response to a Gabor kernel.
    pub fn gabor(&self, gabor: Gabor) -> Self {
        let Gabor { theta, sigma, wavelength, gamma } = gabor;
        self.then(
            Op::Gabor(gabor),
            &format!("gabor theta {theta} sigma {sigma} wavelength {wavelength} gamma {gamma}"),
        )
    }

    /// The length of the gradient by Roberts' cross, over the pixel and those right of and below it.
    pub fn roberts(&self) -> Self {
        self.then(Op::Stencil(Stencil::Roberts), "roberts")
    }

    /// The length of the gradient with weights 1, 2, 1.
    pub fn sobel(&self) -> Self {
        self.then(Op::Stencil(Stencil::Sobel), "sobel")
    }

    /// The length of the gradient with weights 3, 10, 3.
    pub fn scharr(&self) -> Self {
        self.then(Op::Stencil(Stencil::Scharr), "scharr")
    }

    /// The length of the gradient with weights 1, 1, 1.
    pub fn prewitt(&self) -> Self {
        self.then(Op::Stencil(Stencil::Prewitt), "prewitt")
    }

    /// The median of 3 x 3 pixels.
    pub fn median(&self) -> Self {
        self.then(Op::Stencil(Stencil::Median), "median")
    }

    /// The variance of 3 x 3 pixels.
    pub fn variance(&self) -> Self {
        self.then(Op::Stencil(Stencil::Variance), "variance")
    }

    /// The higher eigenvalue of the Hessian: large in a dark line or spot.
    pub fn hessian_high(&self) -> Self {
        self.then(Op::Stencil(Stencil::HessianHigh), "high curvature")
    }

    /// The lower eigenvalue of the Hessian: far below 0 in a bright line or spot.
    pub fn hessian_low(&self) -> Self {
        self.then(Op::Stencil(Stencil::HessianLow), "low curvature")
    }

    /// The lowest value in a square that extends `radius` pixels to each side.
    pub fn minimum(&self, radius: usize) -> Self {
        self.then(Op::Minimum(radius), &format!("minimum {radius}"))
    }

    /// The highest value in a square that extends `radius` pixels to each side.
    pub fn maximum(&self, radius: usize) -> Self {
        self.then(Op::Maximum(radius), &format!("maximum {radius}"))
    }

    /// The output of a custom filter. A bank that holds one cannot be saved.
    pub fn filter(&self, filter: impl Filter + 'static) -> Self {
        let (name, margin) = (filter.name(), filter.margin());
        self.then(Op::Custom(CustomFilter { filter: Arc::new(filter), margin }), &name)
    }

    fn then(&self, op: Op, name: &str) -> Self {
        let mut steps = self.steps.clone();
        let output = intern(&mut steps, Step { op, inputs: vec![self.output] });
        Self { steps, output, name: format!("{name} of {}", self.name) }
    }
}

/// Arithmetic, pixel by pixel.
impl Feature {
    /// The absolute value.
    pub fn magnitude(&self) -> Self {
        self.then(Op::Magnitude, "magnitude")
    }

    /// The sum.
    pub fn plus(&self, other: &Self) -> Self {
        self.join(Arithmetic::Sum, "+", other)
    }

    /// The difference.
    pub fn minus(&self, other: &Self) -> Self {
        self.join(Arithmetic::Difference, "-", other)
    }

    /// The product.
    pub fn times(&self, other: &Self) -> Self {
        self.join(Arithmetic::Product, "x", other)
    }

    /// The ratio, or 0 where `other` is within 1e-12 of 0.
    pub fn over(&self, other: &Self) -> Self {
        self.join(Arithmetic::Ratio, "/", other)
    }

    /// The larger of the two.
    pub fn at_least(&self, other: &Self) -> Self {
        self.join(Arithmetic::Larger, "at least", other)
    }

    fn join(&self, arithmetic: Arithmetic, symbol: &str, other: &Self) -> Self {
        let mut steps = self.steps.clone();
        let inputs = vec![self.output, import(&mut steps, &other.steps, other.output)];
        let output = intern(&mut steps, Step { op: Op::Arithmetic(arithmetic), inputs });
        Self { steps, output, name: format!("({} {symbol} {})", self.name, other.name) }
    }
}

/// Names.
impl Feature {
    /// The name in importances: its formula, unless it was [named](Self::named).
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sets the name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }
}
