use meltwatch_kmeans::running_minimum;
use serde::{Deserialize, Serialize};

/// The most samples in a curve.
pub(super) const MAX_LENGTH: usize = 100;
/// The numbers after the curve in a row: the logarithm of the area, the eccentricity and the compactness.
pub(super) const SHAPE_INPUT_COUNT: usize = 3;

/// Storage for the inputs of one region.
pub(super) type Buffer = [f32; MAX_LENGTH + SHAPE_INPUT_COUNT];

/// What a classifier receives for a region. Brightness is contrast: 0 is the background and 1 is white.
/// Each kind ends with the logarithm of the area, the eccentricity and the compactness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Inputs {
    /// The curve's mean gradient and its largest drop, as the paper's SVM has them.
    Summary,
    /// The curve as it is, as the paper's network has it.
    Curve,
    /// The curve's running minimum, in which a second pass of the laser does not show.
    Cooling,
}

impl Inputs {
    /// The number of inputs for curves of this length.
    pub fn count(self, length: usize) -> usize {
        SHAPE_INPUT_COUNT + if self == Self::Summary { 2 } else { length }
    }

    pub(super) fn extract<'a>(self, row: &[f32], buffer: &'a mut Buffer) -> &'a [f32] {
        let (curve, shape) = row.split_at(row.len() - SHAPE_INPUT_COUNT);
        let inputs = &mut buffer[..self.count(curve.len())];
        let (brightness, rest) = inputs.split_at_mut(inputs.len() - SHAPE_INPUT_COUNT);
        rest.copy_from_slice(shape);
        if self == Self::Summary {
            brightness[0] = (curve[curve.len() - 1] - curve[0]) / (curve.len() - 1) as f32;
            brightness[1] = curve.windows(2).map(|pair| pair[0] - pair[1]).fold(f32::MIN, f32::max);
        } else {
            brightness.copy_from_slice(curve);
        }
        if self == Self::Cooling {
            running_minimum(brightness);
        }
        inputs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summary_has_the_largest_drop_and_not_the_largest_rise() {
        let row = [250.0, 100.0, 220.0, 190.0, 7.0, 8.0, 9.0];
        let extract = |inputs: Inputs| inputs.extract(&row, &mut [0.0; _]).to_vec();
        assert_eq!(extract(Inputs::Summary), [-20.0, 150.0, 7.0, 8.0, 9.0]);
        assert_eq!(extract(Inputs::Cooling), [250.0, 100.0, 100.0, 100.0, 7.0, 8.0, 9.0]);
        assert_eq!(extract(Inputs::Curve), row);
    }
}
