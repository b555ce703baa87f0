//! A bank is a list of steps, each of which reads earlier ones. Equal steps are kept once, which is
//! how features share their blurs.

use crate::Filter;
use meltwatch_core::{Result, check};
use serde::{Deserialize, Serialize, Serializer};
use std::sync::Arc;

/// The maximum radius of a feature, summed over its steps.
pub(crate) const MAX_MARGIN: usize = 256;
/// A Gabor kernel is 9 x 9.
pub(crate) const GABOR_RADIUS: usize = 4;

/// A 9 x 9 Gabor kernel of phase 0, as OpenCV's `getGaborKernel` defines it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gabor {
    /// The direction across the stripes, in degrees from x towards y.
    pub theta: f32,
    /// The envelope's width across the stripes, in pixels.
    pub sigma: f32,
    /// The distance between stripes, in pixels.
    pub wavelength: f32,
    /// The envelope's width across the stripes over its length along them.
    pub gamma: f32,
}

/// Filters of a pixel and its eight neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stencil {
    Roberts,
    Sobel,
    Scharr,
    Prewitt,
    Median,
    Variance,
    HessianHigh,
    HessianLow,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Arithmetic {
    Sum,
    Difference,
    Product,
    Ratio,
    Larger,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Op {
    Channel(u8),
    Part,
    Constant(f32),
    Canny {
        channel: u8,
        low: f32,
        high: f32,
    },
    Background {
        channel: u8,
        radius: usize,
    },
    Gaussian {
        sigma: f32,
        radius: usize,
    },
    Gabor(Gabor),
    Stencil(Stencil),
    Minimum(usize),
    Maximum(usize),
    Magnitude,
    Arithmetic(Arithmetic),
    #[serde(skip_deserializing)]
    Custom(CustomFilter),
}

impl Op {
    pub fn input_count(&self) -> usize {
        match self {
            Self::Channel(_)
            | Self::Part
            | Self::Constant(_)
            | Self::Canny { .. }
            | Self::Background { .. } => 0,
            Self::Arithmetic(_) => 2,
            _ => 1,
        }
    }

    /// The radius of the input window.
    pub fn radius(&self) -> usize {
        match self {
            Self::Gaussian { radius, .. } | Self::Minimum(radius) | Self::Maximum(radius) => *radius,
            Self::Gabor(_) => GABOR_RADIUS,
            Self::Stencil(_) => 1,
            Self::Custom(custom) => custom.margin,
            _ => 0,
        }
    }

    /// The image channel that it reads directly.
    pub fn channel_mut(&mut self) -> Option<&mut u8> {
        match self {
            Self::Channel(channel) | Self::Canny { channel, .. } | Self::Background { channel, .. } => {
                Some(channel)
            }
            _ => None,
        }
    }

    pub fn validate(&self) -> Result<()> {
        match *self {
            Self::Constant(value) => check::ensure_in_range("value", value, -1e6..=1e6)?,
            Self::Canny { low, high, .. } => {
                check::ensure_positive("high", high)?;
                check::ensure_in_range("low", low, 0.0..=high)?;
            }
            Self::Background { radius, .. } => check::ensure_in_range("radius", radius, 8..=1024)?,
            Self::Gaussian { sigma, .. } => check::ensure_in_range("sigma", sigma, 0.1..=64.0)?,
            Self::Gabor(Gabor { theta, sigma, wavelength, gamma }) => {
                check::ensure_in_range("theta", theta, -360.0..=360.0)?;
                check::ensure_in_range("sigma", sigma, 0.1..=64.0)?;
                check::ensure_in_range("wavelength", wavelength, 1.0..=1024.0)?;
                check::ensure_in_range("gamma", gamma, 0.0..=64.0)?;
            }
            _ => {}
        }
        check::ensure_in_range("radius", self.radius(), 0..=MAX_MARGIN)
    }
}

/// A user-supplied filter.
#[derive(Clone)]
pub(crate) struct CustomFilter {
    pub filter: Arc<dyn Filter>,
    pub margin: usize,
}

impl PartialEq for CustomFilter {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.filter, &other.filter)
    }
}

impl std::fmt::Debug for CustomFilter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.filter.name())
    }
}

impl Serialize for CustomFilter {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(serde::ser::Error::custom(format_args!(
            "a bank with the custom filter `{self:?}` cannot be serialised"
        )))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub op: Op,
    /// Indices of earlier steps.
    pub inputs: Vec<usize>,
}

/// The index of `step` in `steps`, to which it is added if it is new.
pub(crate) fn intern(steps: &mut Vec<Step>, step: Step) -> usize {
    steps.iter().position(|existing| *existing == step).unwrap_or_else(|| {
        steps.push(step);
        steps.len() - 1
    })
}

/// Adds step `last` of `from`, with all that it reads, to `steps`, and returns its index there.
pub(crate) fn import(steps: &mut Vec<Step>, from: &[Step], last: usize) -> usize {
    let mut is_needed = vec![false; last + 1];
    is_needed[last] = true;
    for index in (0..=last).rev() {
        if is_needed[index] {
            from[index].inputs.iter().for_each(|&input| is_needed[input] = true);
        }
    }
    let mut new_indices = vec![0; last + 1];
    for index in (0..=last).filter(|&index| is_needed[index]) {
        let inputs = from[index].inputs.iter().map(|&input| new_indices[input]).collect();
        new_indices[index] = intern(steps, Step { op: from[index].op.clone(), inputs });
    }
    new_indices[last]
}
