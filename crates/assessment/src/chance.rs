//! The agreement between sensors that chance explains.
//!
//! The null model places each detection uniformly in its part. It then touches one of another sensor with
//! probability `1 - exp(-v / V)`, where `V` is the part's volume and `v` the sum of their contact volumes.

use crate::Sensor;
use crate::join::{Grouping, Member};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::f64::consts::TAU;

/// How often one sensor's detections share a finding with another's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SensorAgreement {
    /// The sensor whose detections are counted.
    pub sensor: Sensor,
    /// The sensor that they are compared with.
    pub other_sensor: Sensor,
    /// The number of detections, with repeats counted once.
    pub detection_count: usize,
    /// Those that share a finding with the other sensor.
    pub matched_count: usize,
    /// The number expected by chance; `None` if a part's volume is unknown.
    pub expected_by_chance: Option<f64>,
}

/// The sums, over a set of cylinders, of each product of their radii. They give the total contact volume with
/// another cylinder in constant time.
#[derive(Clone, Copy, Default)]
struct RadiusMoments([f64; 8]);

impl RadiusMoments {
    /// The product of the `radii` whose bits are set in `axes`.
    fn multiply(radii: [f64; 3], axes: usize) -> f64 {
        (0..3).filter(|axis| axes >> axis & 1 == 1).map(|axis| radii[axis]).product()
    }

    fn add(&mut self, radii: [f64; 3]) {
        (0..8).for_each(|axes| self.0[axes] += Self::multiply(radii, axes));
    }

    /// The sum of `2 pi (a + radii[0]) (b + radii[1]) (c + radii[2])` over the cylinders `(a, b, c)`.
    fn contact_volume(&self, radii: [f64; 3]) -> f64 {
        TAU * (0..8).map(|axes| self.0[axes] * Self::multiply(radii, !axes)).sum::<f64>()
    }
}

pub(crate) struct ChanceModel<'a> {
    parts: HashMap<&'a str, (Option<f64>, [RadiusMoments; 3])>,
}

impl<'a> ChanceModel<'a> {
    pub fn new(members: &[Member<'a>], get_volume: impl Fn(&str) -> Option<f64>) -> Self {
        let mut parts = HashMap::new();
        for member in members {
            let part_count = member.part_names().count() as f64;
            for name in member.part_names() {
                let (_, moments) =
                    parts.entry(name).or_insert_with(|| (get_volume(name), [RadiusMoments::default(); 3]));
                // A detection that spans several parts is divided among them.
                let [x, y, z] = member.radii;
                moments[member.sensor as usize].add([x.max(y) / part_count, x.min(y), z]);
            }
        }
        Self { parts }
    }

    /// The probability that `member`, at a random position in its part, touches a detection of `sensor`.
    pub fn probability(&self, member: &Member, sensor: Sensor) -> Option<f64> {
        let (volume, moments) = self.parts.get(member.part_name?)?;
        let [x, y, z] = member.radii;
        let contact_volume = moments[sensor as usize].contact_volume([x.max(y), x.min(y), z]);
        Some(-(-contact_volume / volume.filter(|&volume| volume > 0.0)?).exp_m1())
    }

    /// One entry for each pair of `sensors`, in the direction in which they are joined.
    pub fn measure_agreement(
        &self,
        members: &[Member],
        grouping: &Grouping,
        sensors: &[Sensor],
    ) -> Vec<SensorAgreement> {
        let mut sensor_sets = vec![[false; 3]; members.len()];
        members
            .iter()
            .zip(&grouping.anchors)
            .for_each(|(member, &anchor)| sensor_sets[anchor][member.sensor as usize] = true);
        let pairs =
            [(Sensor::Video, Sensor::Layers), (Sensor::Ct, Sensor::Layers), (Sensor::Ct, Sensor::Video)];
        let measure = |(sensor, other_sensor): (Sensor, Sensor)| {
            let indices = (0..members.len())
                .filter(|&index| members[index].sensor == sensor && grouping.repeats[index] == index);
            let is_matched = |&index: &usize| sensor_sets[grouping.anchors[index]][other_sensor as usize];
            let in_parts =
                indices.clone().map(|index| &members[index]).filter(|member| member.part_name.is_some());
            let expected: Option<f64> = in_parts.map(|member| self.probability(member, other_sensor)).sum();
            SensorAgreement {
                sensor,
                other_sensor,
                detection_count: indices.clone().count(),
                matched_count: indices.filter(is_matched).count(),
                expected_by_chance: expected.filter(|_| !self.parts.is_empty()).map(f64::abs),
            }
        };
        pairs.into_iter().filter(|(a, b)| sensors.contains(a) && sensors.contains(b)).map(measure).collect()
    }
}
