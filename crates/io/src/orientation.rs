//! The eight rotations and reflections of an image.

use meltwatch_core::{Image, with_pixels};
use ndarray::{Array2, Axis};

/// Maps a stored image to the displayed one: the transposition is applied first, then the flips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Orientation {
    pub transpose: bool,
    pub flip_rows: bool,
    pub flip_columns: bool,
}

impl Orientation {
    /// From the orientation tag of TIFF and EXIF. An invalid `code` is the identity.
    pub fn from_exif(code: u64) -> Self {
        Self {
            transpose: matches!(code, 5..=8),
            flip_rows: matches!(code, 3 | 4 | 7 | 8),
            flip_columns: matches!(code, 2 | 3 | 6 | 7),
        }
    }

    /// A clockwise rotation by a multiple of 90 degrees.
    pub fn from_clockwise_degrees(degrees: i32) -> Self {
        Self::from_exif([1, 6, 3, 8][(degrees.rem_euclid(360) / 90) as usize])
    }

    /// `self` followed by `next`.
    pub fn then(self, next: Self) -> Self {
        let (rows, columns) = if next.transpose {
            (self.flip_columns, self.flip_rows)
        } else {
            (self.flip_rows, self.flip_columns)
        };
        Self {
            transpose: self.transpose != next.transpose,
            flip_rows: rows != next.flip_rows,
            flip_columns: columns != next.flip_columns,
        }
    }

    /// Reorients `image`, whose pixels have `channel_count` interleaved samples.
    pub fn apply(self, image: &mut Image, channel_count: usize) {
        with_pixels!(image, |samples| *samples = self.apply_to(samples, channel_count));
    }

    fn apply_to<P: Copy>(self, samples: &Array2<P>, channel_count: usize) -> Array2<P> {
        let shape = (samples.nrows(), samples.ncols() / channel_count, channel_count);
        let mut view = samples.view().into_shape_with_order(shape).expect("decoded images are row-major");
        if self.transpose {
            view.swap_axes(0, 1);
        }
        for (axis, is_flipped) in [(0, self.flip_rows), (1, self.flip_columns)] {
            if is_flipped {
                view.invert_axis(Axis(axis));
            }
        }
        let (rows, columns, _) = view.dim();
        let oriented = view.as_standard_layout().into_owned();
        oriented.into_shape_with_order((rows, columns * channel_count)).expect("the layout is standard")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    fn apply_all(orientations: &[Orientation]) -> Array2<u8> {
        orientations.iter().fold(array![[1, 2, 3], [4, 5, 6]], |image, next| next.apply_to(&image, 1))
    }

    #[test]
    fn rotation_is_clockwise() {
        assert_eq!(apply_all(&[Orientation::from_clockwise_degrees(90)]), array![[4, 1], [5, 2], [6, 3]]);
        assert_eq!(apply_all(&[Orientation::from_clockwise_degrees(-90)]), array![[3, 6], [2, 5], [1, 4]]);
    }

    #[test]
    fn composition_equals_sequential_application() {
        for first in (1..=8).map(Orientation::from_exif) {
            for second in (1..=8).map(Orientation::from_exif) {
                assert_eq!(apply_all(&[first.then(second)]), apply_all(&[first, second]));
            }
        }
    }
}
