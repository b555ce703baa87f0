//! How the part lies in the scanner.

/// How a part has changed, and how it lies, between the printer and the scanner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    /// The rotation about the build axis, in degrees.
    pub rotation: f64,
    /// The build axis's angle to the scanner's, in degrees: 180 is upside down.
    pub tilt: f64,
    /// The direction in which it is tilted, in degrees.
    pub tilt_direction: f64,
    /// The part's size over its printed size, along the printer's x, y and z.
    pub scale: [f64; 3],
    /// The part's centre from the scan's centre, in millimetres.
    pub translation: [f64; 3],
}

impl Pose {
    /// Upright, centred and unshrunk.
    pub const UPRIGHT: Self =
        Self { rotation: 0.0, tilt: 0.0, tilt_direction: 0.0, scale: [1.0; 3], translation: [0.0; 3] };

    /// From the part's own frame to the scanner's, both about their centres.
    pub(super) fn forward(&self, point: [f64; 3]) -> [f64; 3] {
        let mut point = [0, 1, 2].map(|axis| point[axis] * self.scale[axis]);
        for (plane, degrees) in self.rotations() {
            rotate(&mut point, plane, degrees);
        }
        [0, 1, 2].map(|axis| point[axis] + self.translation[axis])
    }

    /// Undoes [`Self::forward`].
    pub(super) fn backward(&self, point: [f64; 3]) -> [f64; 3] {
        let mut point = [0, 1, 2].map(|axis| point[axis] - self.translation[axis]);
        for (plane, degrees) in self.rotations().into_iter().rev() {
            rotate(&mut point, plane, -degrees);
        }
        [0, 1, 2].map(|axis| point[axis] / self.scale[axis])
    }

    fn rotations(&self) -> [((usize, usize), f64); 3] {
        [((0, 1), self.rotation - self.tilt_direction), ((1, 2), self.tilt), ((0, 1), self.tilt_direction)]
    }
}

fn rotate(point: &mut [f64; 3], (a, b): (usize, usize), degrees: f64) {
    let (sin, cos) = degrees.to_radians().sin_cos();
    (point[a], point[b]) = (cos * point[a] - sin * point[b], sin * point[a] + cos * point[b]);
}
