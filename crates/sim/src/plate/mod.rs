//! One plate of production-like parts with planted flaws, as its build file and as each sensor sees it.
//!
//! Positions are plate millimetres, and layers count from 1.
//!
//! ```
//! use meltwatch_sim::plate::Plate;
//!
//! let plate = Plate::new(0);
//! assert_eq!((plate.parts().len(), plate.layer(1).dim()), (6, (256, 384)));
//! ```

mod build_file;
mod layers;
mod parts;
mod video;

pub use parts::PlatePart;
pub use video::{VIDEO_FPS, VIDEO_LAYERS, project_to_video};

use crate::ct::{Pose, Specimen};
use crate::random::create_random_stream;
use crate::video::Video;
use meltwatch_core::Result;
use ndarray::Array2;
use rand::Rng;
use std::ops::RangeInclusive;

/// The number of layers.
pub const LAYER_COUNT: u64 = 120;
/// The thickness of a layer in millimetres.
pub const LAYER_HEIGHT: f64 = 0.06;
/// The side of a pixel of the layer images in millimetres.
pub const PIXEL_SIZE: f64 = 0.125;

const SIZE: [f64; 2] = [48.0, 32.0];
const HEIGHT: f64 = LAYER_COUNT as f64 * LAYER_HEIGHT;

fn get_layer_middle(number: u64) -> f64 {
    (number as f64 - 0.5) * LAYER_HEIGHT
}

/// A disc in which the process deviates for some layers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PlantedFlaw {
    /// The part that it lies in.
    pub part_name: &'static str,
    /// Its centre (x, y, z).
    pub position: [f64; 3],
    /// Its radius.
    pub radius: f64,
    /// Its layers.
    pub layers: RangeInclusive<u64>,
    /// The relative change of the layer signal: above 0 is overheating, and -1 is no exposure.
    pub contrast: f64,
}

impl PlantedFlaw {
    fn gain_at(&self, [x, y]: [f64; 2]) -> f64 {
        let distance = (x - self.position[0]).hypot(y - self.position[1]);
        1.0 + self.contrast * (0.5 + (self.radius - distance) / (1.5 * PIXEL_SIZE)).clamp(0.0, 1.0)
    }
}

/// Six parts with holes, a channel, thin fins and a supported overhang. Three of them have flaws.
#[derive(Clone, Debug)]
pub struct Plate {
    seed: u64,
    flaws: Vec<PlantedFlaw>,
}

impl Plate {
    /// A plate whose noise, and whose flaws' exact positions and sizes, follow from `seed`.
    pub fn new(seed: u64) -> Self {
        let mut random = create_random_stream(seed, usize::MAX, 0);
        let plant = |(part_index, [x, y], layers, contrast): (usize, [f64; 2], RangeInclusive<u64>, f64)| {
            let part = parts::PARTS[part_index];
            let z = (get_layer_middle(*layers.start()) + get_layer_middle(*layers.end())) / 2.0;
            let [x, y] =
                [part.centre[0] + x, part.centre[1] + y].map(|value| value + random.gen_range(-0.4..0.4));
            PlantedFlaw {
                part_name: part.name,
                position: [x, y, z],
                radius: random.gen_range(0.5..0.7),
                layers,
                contrast,
            }
        };
        let flaws = [
            (0, [0.2, -1.8], 40..=42, 0.55),
            (0, [-3.8, 1.5], 41..=43, 0.5),
            (0, [-4.2, -2.0], 84..=86, -0.4),
            (1, [2.0, -1.5], 41..=42, 0.5),
            (3, [-4.0, 0.5], 96..=103, -1.0),
        ];
        Self { seed, flaws: flaws.into_iter().map(plant).collect() }
    }

    /// The same plate with no flaw.
    #[must_use]
    pub fn without_flaws(self) -> Self {
        Self { flaws: Vec::new(), ..self }
    }

    /// The parts.
    pub fn parts(&self) -> &'static [PlatePart] {
        &parts::PARTS
    }

    /// The planted flaws.
    pub fn flaws(&self) -> &[PlantedFlaw] {
        &self.flaws
    }

    /// Whether `flaw` is a hot-spot in the [video](Self::video).
    pub fn is_filmed(&self, flaw: &PlantedFlaw) -> bool {
        flaw.contrast > 0.0 && flaw.layers.clone().any(|number| VIDEO_LAYERS.contains(&number))
    }

    /// Whether `flaw` leaves a pore in the [specimen](Self::specimen).
    pub fn is_scanned(&self, flaw: &PlantedFlaw) -> bool {
        flaw.part_name == parts::PARTS[0].name
    }

    /// The end points of each track of the supports in a layer.
    pub fn support_tracks(&self, layer_number: u64) -> Vec<[[f64; 2]; 2]> {
        parts::list_support_tracks(get_layer_middle(layer_number))
    }

    /// The parts and supports as the text of a Common Layer Interface file.
    pub fn build_file(&self) -> String {
        build_file::format_build_file()
    }

    /// Renders the optical tomography image of a layer. Its rows run against y, as a camera's do.
    pub fn layer(&self, number: u64) -> Array2<u16> {
        layers::render_layer(self, number)
    }

    /// The high-speed video of [`VIDEO_LAYERS`], by three lasers. Each overheated flaw is a hot-spot in its layers.
    pub fn video(&self) -> Result<Video> {
        video::build_video(self)
    }

    /// The first part, shrunk and tilted in the CT scanner. Each of its flaws leaves a flat pore, and four gas
    /// pores leave no trace in the other sensors.
    pub fn specimen(&self) -> Result<Specimen> {
        let part = parts::PARTS[0];
        let centre = [part.centre[0], part.centre[1], HEIGHT / 2.0];
        let rotation = create_random_stream(self.seed, usize::MAX, 1).gen_range(0.0..360.0);
        let params = Specimen::params()
            .size(2.0 * part.half_size[0].hypot(part.half_size[1]), HEIGHT)
            .body(move |point| part.signed_distance([0, 1, 2].map(|axis| point[axis] + centre[axis])))
            .pose(Pose { rotation, tilt: 7.0, scale: [0.994; 3], ..Pose::UPRIGHT });
        let params =
            params.voxel_size(0.06).pores(4).pore_diameters(0.18, 0.26).false_anomalies(0).seed(self.seed);
        let flaws = self.flaws.iter().filter(|flaw| self.is_scanned(flaw));
        flaws
            .fold(params, |params, flaw| {
                params.pore([0, 1, 2].map(|axis| flaw.position[axis] - centre[axis]), 0.75 * flaw.radius, 0.4)
            })
            .build()
    }
}
