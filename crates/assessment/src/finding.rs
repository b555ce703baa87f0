//! Findings, and their ranking.

use crate::Sensor;
use crate::chance::ChanceModel;
use crate::join::{Grouping, Member};
use serde::{Deserialize, Serialize};

/// Identifies a detection among the assessment's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DetectionRef {
    /// Its sensor.
    pub sensor: Sensor,
    /// The index of its [`SensorResult`](crate::SensorResult).
    pub result_index: usize,
    /// Its id in that result.
    pub id: u64,
}

/// One flaw: the events, indication and pores that lie together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its rank, from 1.
    pub id: u64,
    /// The parts that it lies in, the most affected first.
    pub part_names: Vec<String>,
    /// The centre (x, y, z) of its indication; else the mean of its events; else that of its pores.
    pub position_mm: [Option<f64>; 3],
    /// The first and last layer of its events and indication, or else of its pores.
    pub layers: Option<[u64; 2]>,
    /// The largest size among its detections.
    pub size_mm: Option<f64>,
    /// Its detections, ordered by sensor.
    pub sources: Vec<DetectionRef>,
    /// The probability that as many sensors would agree on it by chance; `None` for one sensor.
    pub chance_probability: Option<f64>,
    /// Whether it makes a part anomalous.
    pub exceeds_limits: bool,
}

impl Finding {
    /// The sensors that detected it, in order.
    pub fn sensors(&self) -> impl Iterator<Item = Sensor> {
        self.sources.chunk_by(|a, b| a.sensor == b.sensor).map(|sources| sources[0].sensor)
    }

    /// Its sensors' names, such as `video+layers+ct`.
    pub fn sensor_names(&self) -> String {
        self.sensors().map(Sensor::as_str).collect::<Vec<_>>().join("+")
    }

    /// The part that it affects most.
    pub fn part_name(&self) -> Option<&str> {
        self.part_names.first().map(String::as_str)
    }
}

/// The members of one finding, and its ranking key.
struct Group<'a> {
    sensor_count: usize,
    exceeds_limits: bool,
    size_mm: Option<f64>,
    indices: &'a [usize],
}

/// Builds the findings, ranked by the number of sensors, then by whether they exceed a limit, then by size.
pub(crate) fn rank_findings(
    members: &[Member],
    grouping: &Grouping,
    is_rejected: &[bool],
    chance: &ChanceModel,
) -> Vec<Finding> {
    let anchors = &grouping.anchors;
    let mut order: Vec<_> = (0..members.len()).collect();
    order.sort_by_key(|&index| (anchors[index], members[index].sensor));
    let mut groups: Vec<_> = (order.chunk_by(|&a, &b| anchors[a] == anchors[b]))
        .map(|indices| {
            let sensor_count = indices.chunk_by(|&a, &b| members[a].sensor == members[b].sensor).count();
            let size_mm =
                indices.iter().filter_map(|&index| members[index].detection.size_mm).reduce(f64::max);
            Group {
                sensor_count,
                exceeds_limits: indices.iter().any(|&index| is_rejected[index]),
                size_mm,
                indices,
            }
        })
        .collect();
    // Sizes are finite and not negative, so their bits sort as they do.
    groups.sort_by_key(|group| {
        std::cmp::Reverse((group.sensor_count, group.exceeds_limits, group.size_mm.map(f64::to_bits)))
    });

    let build = |(id, Group { sensor_count, exceeds_limits, size_mm, indices })| {
        let (anchor, group) = (&members[anchors[indices[0]]], indices.iter().map(|&index| &members[index]));
        let locating = group.clone().filter(|member| member.sensor == anchor.sensor);
        let mean = |axis: usize| {
            let sum: Option<f64> = locating.clone().map(|member| member.detection.position_mm[axis]).sum();
            Some(sum? / locating.clone().count() as f64)
        };
        let named = locating.clone().chain(group.clone()).find(|member| member.part_name.is_some());
        let others = Sensor::ALL
            .into_iter()
            .filter(|&sensor| sensor != anchor.sensor && group.clone().any(|member| member.sensor == sensor));
        // A pore spans layers that were exposed normally, so it counts only where no other sensor says.
        let dating =
            group.clone().filter(|member| member.sensor != Sensor::Ct || anchor.sensor == Sensor::Ct);
        let layers = dating.filter_map(|member| member.detection.layers);
        let to_reference = |member: &Member| DetectionRef {
            sensor: member.sensor,
            result_index: member.result_index,
            id: member.detection.id,
        };
        Finding {
            id,
            part_names: named.into_iter().flat_map(Member::part_names).map(String::from).collect(),
            position_mm: [0, 1, 2].map(mean),
            layers: layers.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]),
            size_mm,
            chance_probability: others
                .map(|sensor| chance.probability(anchor, sensor))
                .product::<Option<f64>>()
                .filter(|_| sensor_count > 1),
            sources: group.map(to_reference).collect(),
            exceeds_limits,
        }
    };
    (1..).zip(groups).map(build).collect()
}
