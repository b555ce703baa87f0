//! Groups the detections that are one flaw.
//!
//! Repeats within a sensor merge first: a hot-spot in consecutive layers, or a pore in two scans. Each such
//! group then joins its nearest indication, and a remaining pore its nearest hot-spot. Indications never merge,
//! so two neighbouring flaws stay two findings, where a transitive closure would chain them.

use crate::{Detection, Sensor, SensorResult, Tolerance};
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

/// Keeps detections whose gap equals the tolerance, such as two layers with one between them, apart.
const EPSILON_MM: f64 = 1e-6;

/// A detection, and the upright elliptic cylinder that holds it with its tolerance.
pub(crate) struct Member<'a> {
    pub result_index: usize,
    pub sensor: Sensor,
    pub detection: &'a Detection,
    /// The first of its parts, or the nominal part at its position.
    pub part_name: Option<&'a str>,
    pub radii: [f64; 3],
}

impl<'a> Member<'a> {
    pub fn new(
        result_index: usize,
        result: &SensorResult,
        detection: &'a Detection,
        tolerance: Tolerance,
    ) -> Self {
        let [x, y, z] = detection.extent_mm.map(|side| side / 2.0);
        // A hot-spot's glow is wider than its cause, so only its centre counts.
        let [x, y] = if result.sensor == Sensor::Video { [0.0; 2] } else { [x, y] };
        let radii = [x + tolerance.lateral_mm, y + tolerance.lateral_mm, z + tolerance.vertical_mm];
        let part_name = detection.part_names.first().map(String::as_str);
        Self { result_index, sensor: result.sensor, detection, part_name, radii }
    }

    /// Its part, then any others that it extends into.
    pub fn part_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.part_name.into_iter().chain(self.detection.part_names.iter().skip(1).map(String::as_str))
    }

    fn envelope(&self) -> Option<AABB<[f64; 3]>> {
        let centre = self.detection.centre()?;
        let [low, high] =
            [-1.0, 1.0].map(|sign| [0, 1, 2].map(|axis| centre[axis] + sign * self.radii[axis]));
        Some(AABB::from_corners(low, high))
    }

    /// The squared distance between the centres; `None` unless the cylinders touch within one part.
    fn measure_contact(&self, other: &Self) -> Option<f64> {
        let (a, b) = (self.detection.centre()?, other.detection.centre()?);
        let offset = [0, 1, 2].map(|axis| a[axis] - b[axis]);
        let [x, y, z] =
            [0, 1, 2].map(|axis| offset[axis] / (self.radii[axis] + other.radii[axis] - EPSILON_MM));
        let is_unnamed = self.part_name.is_none() || other.part_name.is_none();
        let is_same_part = || self.part_names().any(|name| other.part_names().any(|other| other == name));
        let is_contact = x * x + y * y <= 1.0 && z.abs() <= 1.0 && (is_unnamed || is_same_part());
        is_contact.then(|| offset.iter().map(|length| length * length).sum())
    }
}

/// The members of one sensor, indexed by position.
struct SpatialIndex<'a> {
    members: &'a [Member<'a>],
    tree: RTree<GeomWithData<Rectangle<[f64; 3]>, usize>>,
}

impl<'a> SpatialIndex<'a> {
    fn new(members: &'a [Member<'a>], sensor: Sensor) -> Self {
        let selected = members.iter().enumerate().filter(|(_, member)| member.sensor == sensor);
        let boxes =
            selected.filter_map(|(index, member)| Some(GeomWithData::new(member.envelope()?.into(), index)));
        Self { members, tree: RTree::bulk_load(boxes.collect()) }
    }

    /// The squared distance and index of each member that touches `query`.
    fn find_contacts(&self, query: &Member) -> impl Iterator<Item = (f64, usize)> {
        let candidates = query
            .envelope()
            .into_iter()
            .flat_map(|envelope| self.tree.locate_in_envelope_intersecting(envelope));
        candidates.filter_map(|entry| Some((query.measure_contact(&self.members[entry.data])?, entry.data)))
    }
}

/// For each member, the index of the member that represents it.
pub(crate) struct Grouping {
    /// Among the repeats within its sensor.
    pub repeats: Vec<usize>,
    /// Among all members of its finding.
    pub anchors: Vec<usize>,
}

pub(crate) fn group_members(members: &[Member]) -> Grouping {
    let of_sensor = |sensor| (0..members.len()).filter(move |&index| members[index].sensor == sensor);
    let [hot_spots, indications] =
        [Sensor::Video, Sensor::Layers].map(|sensor| SpatialIndex::new(members, sensor));

    let mut repeats: Vec<_> = (0..members.len()).collect();
    for index in of_sensor(Sensor::Video) {
        hot_spots.find_contacts(&members[index]).for_each(|(_, other)| unite(&mut repeats, index, other));
    }
    let mut scans = of_sensor(Sensor::Ct).map(|index| members[index].result_index);
    if scans.next().is_some_and(|first| scans.any(|scan| scan != first)) {
        let pores = SpatialIndex::new(members, Sensor::Ct);
        for index in of_sensor(Sensor::Ct) {
            let is_earlier_scan =
                |&(_, other): &(f64, usize)| members[other].result_index < members[index].result_index;
            if let Some((_, other)) =
                select_nearest(pores.find_contacts(&members[index]).filter(is_earlier_scan))
            {
                unite(&mut repeats, index, other);
            }
        }
    }
    // A parent precedes its child, so one ascending pass resolves every root.
    (0..repeats.len()).for_each(|index| repeats[index] = repeats[repeats[index]]);

    let mut anchors = repeats.clone();
    for (sensor, targets) in
        [(Sensor::Video, &indications), (Sensor::Ct, &indications), (Sensor::Ct, &hot_spots)]
    {
        let is_free = |&index: &usize| anchors[index] == repeats[index];
        let mut nearest = vec![None; members.len()];
        for index in of_sensor(sensor).filter(is_free) {
            let best = &mut nearest[repeats[index]];
            *best = select_nearest(targets.find_contacts(&members[index]).chain(*best));
        }
        for index in of_sensor(sensor) {
            if let Some((_, target)) = nearest[repeats[index]] {
                anchors[index] = anchors[target];
            }
        }
    }
    Grouping { repeats, anchors }
}

fn select_nearest(contacts: impl Iterator<Item = (f64, usize)>) -> Option<(f64, usize)> {
    contacts.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))
}

/// Merges two sets of a union-find forest whose roots are their lowest members.
fn unite(parents: &mut [usize], a: usize, b: usize) {
    let [a, b] = [a, b].map(|mut index| {
        while parents[index] != index {
            parents[index] = parents[parents[index]];
            index = parents[index];
        }
        index
    });
    parents[a.max(b)] = a.min(b);
}
