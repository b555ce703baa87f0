//! The parts and supports on the plate, as signed distances in plate millimetres.

use super::HEIGHT;

/// One part.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PlatePart {
    /// Its name in the build file.
    pub name: &'static str,
    /// The centre (x, y) of its footprint.
    pub centre: [f64; 2],
    /// Half the sides of a rectangle that holds its footprint.
    pub half_size: [f64; 2],
    /// The signed distance about `centre`, with z from the build plate.
    shape: fn([f64; 3]) -> f64,
}

impl PlatePart {
    /// The closed contours of a layer, anticlockwise around material.
    pub fn contours(&self, layer_number: u64) -> Vec<Vec<[f64; 2]>> {
        super::build_file::trace_contours(self, super::get_layer_middle(layer_number))
    }

    /// Negative inside the part, and never further from 0 than the distance to its surface.
    pub fn signed_distance(&self, [x, y, z]: [f64; 3]) -> f64 {
        (self.shape)([x - self.centre[0], y - self.centre[1], z]).max(distance_to_interval(z, 0.0, HEIGHT))
    }
}

pub(super) const PARTS: [PlatePart; 6] = [
    PlatePart { name: "bracket", centre: [9.0, 23.0], half_size: [6.0, 4.5], shape: bracket_distance },
    PlatePart { name: "manifold", centre: [25.0, 24.0], half_size: [5.0, 3.5], shape: manifold_distance },
    PlatePart { name: "nozzle", centre: [40.0, 23.0], half_size: [4.5, 4.5], shape: nozzle_distance },
    PlatePart { name: "hinge", centre: [9.0, 8.0], half_size: [6.0, 3.0], shape: hinge_distance },
    PlatePart { name: "heat sink", centre: [25.0, 9.0], half_size: [5.0, 4.0], shape: heat_sink_distance },
    PlatePart { name: "witness", centre: [39.0, 8.0], half_size: [3.0, 3.0], shape: witness_distance },
];

/// The height of the underside of the hinge's arm.
const ARM_BOTTOM: f64 = 3.6;

/// The tracks of the supports under the hinge's arm at height `z`, as pairs of end points.
pub(super) fn list_support_tracks(z: f64) -> Vec<[[f64; 2]; 2]> {
    if z > ARM_BOTTOM {
        return Vec::new();
    }
    let along_y = (8..=14).map(f64::from).map(|x| [[x, 5.5], [x, 10.5]]);
    along_y.chain((6..=10).map(f64::from).map(|y| [[7.5, y], [14.5, y]])).collect()
}

fn distance_to_interval(value: f64, low: f64, high: f64) -> f64 {
    (low - value).max(value - high)
}

fn distance_to_box(x: f64, y: f64, [left, right]: [f64; 2], [bottom, top]: [f64; 2]) -> f64 {
    distance_to_interval(x, left, right).max(distance_to_interval(y, bottom, top))
}

fn measure_radius(x: f64, y: f64) -> f64 {
    (x * x + y * y).sqrt()
}

/// A base with two bolt holes, an upright flange and a gusset between them.
fn bracket_distance([x, y, z]: [f64; 3]) -> f64 {
    let base = distance_to_box(x, y, [-6.0, 6.0], [-4.5, 4.5]).max(z - 3.6);
    let flange = distance_to_box(x, y, [-6.0, -2.5], [-4.5, 4.5]);
    let gusset = distance_to_box(x, y, [-3.0, 2.0], [2.5, 4.5]).max(0.6 * (x + 2.5) + 0.8 * (z - 6.9));
    let holes = (measure_radius(x - 3.6, y - 2.0) - 1.2).min(measure_radius(x - 3.8, y + 2.3) - 0.8);
    base.min(flange).min(gusset).max(-holes)
}

/// A block with a horizontal channel and a vertical port.
fn manifold_distance([x, y, z]: [f64; 3]) -> f64 {
    let channel = measure_radius(y - 1.0, z - 4.5) - 1.2;
    let port = (measure_radius(x + 2.5, y - 1.0) - 0.9).max(4.5 - z);
    distance_to_box(x, y, [-5.0, 5.0], [-3.5, 3.5]).max(-channel.min(port))
}

/// A hollow cone on a flange.
fn nozzle_distance([x, y, z]: [f64; 3]) -> f64 {
    let (radius, wall_centre) = (measure_radius(x, y), 3.2 - 0.25 * z);
    let wall = 0.97 * ((radius - wall_centre).abs() - 0.7);
    wall.min(distance_to_interval(radius, 2.5, 4.5).max(z - 0.9))
}

/// A post with an arm that overhangs on supports.
fn hinge_distance([x, y, z]: [f64; 3]) -> f64 {
    let post = distance_to_box(x, y, [-6.0, -2.0], [-3.0, 3.0]);
    post.min(distance_to_box(x, y, [-6.0, 6.0], [-3.0, 3.0]).max(distance_to_interval(z, ARM_BOTTOM, 5.4)))
}

/// Five fins of 0.8 mm on a base.
fn heat_sink_distance([x, y, z]: [f64; 3]) -> f64 {
    let fins = ((x + 1.0).rem_euclid(2.0) - 1.0).abs() - 0.4;
    distance_to_box(x, y, [-5.0, 5.0], [-4.0, 4.0]).max(fins.min(z - 1.5))
}

/// A plain cylinder.
fn witness_distance([x, y, _]: [f64; 3]) -> f64 {
    measure_radius(x, y) - 3.0
}
