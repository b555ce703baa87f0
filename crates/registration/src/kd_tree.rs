//! A k-d tree for nearest-neighbour queries.

/// Ranges of at most this length are searched linearly.
const LEAF_SIZE: usize = 16;

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// Relative to the tree's origin, which keeps the precision of `f32` sufficient.
    position: [f32; 3],
    index: u32,
}

/// A static index of points in three dimensions.
///
/// ```
/// let tree = meltwatch_registration::KdTree::new(&[[0.0; 3], [3.0, 0.0, 0.0]]);
/// assert_eq!(tree.find_nearest([2.0, 0.0, 0.0], 5.0, |_| true), Some(1));
/// ```
#[derive(Clone, Debug)]
pub struct KdTree {
    origin: [f64; 3],
    /// Node `n` has the children `2n` and `2n + 1`, which hold the two halves of its entries.
    entries: Vec<Entry>,
    /// Each node's axis, with the largest coordinate in its lower half and the smallest in its upper.
    splits: Vec<(usize, f32, f32)>,
}

impl KdTree {
    /// Indexes `points`.
    pub fn new(points: &[[f64; 3]]) -> Self {
        let splits = vec![(0, 0.0, 0.0); points.len().div_ceil(LEAF_SIZE).next_power_of_two()];
        let mut tree =
            Self { origin: points.first().copied().unwrap_or_default(), entries: Vec::new(), splits };
        tree.entries = points
            .iter()
            .zip(0..)
            .map(|(&point, index)| Entry { position: tree.to_local(point), index })
            .collect();
        split_node(&mut tree.entries, 1, &mut tree.splits);
        tree
    }

    fn to_local(&self, point: [f64; 3]) -> [f32; 3] {
        [0, 1, 2].map(|axis| (point[axis] - self.origin[axis]) as f32)
    }

    /// The index of the nearest point within `max_distance` that `accepts` admits.
    pub fn find_nearest(
        &self,
        point: [f64; 3],
        max_distance: f64,
        accepts: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let (mut nearest, mut limit) = (None, (max_distance as f32).powi(2));
        self.search(
            &self.entries,
            1,
            self.to_local(point),
            &mut limit,
            &mut |index, squared_distance, limit| {
                if accepts(index) {
                    (nearest, *limit) = (Some(index), squared_distance);
                }
            },
        );
        nearest
    }

    /// Calls `visit` with the index of each point within `radius`.
    pub fn for_each_within(&self, point: [f64; 3], radius: f64, mut visit: impl FnMut(usize)) {
        let mut limit = (radius as f32).powi(2);
        self.search(&self.entries, 1, self.to_local(point), &mut limit, &mut |index, _, _| visit(index));
    }

    /// Visits the entries whose squared distance is under `limit`, which the visitor may lower.
    fn search(
        &self,
        entries: &[Entry],
        node: usize,
        point: [f32; 3],
        limit: &mut f32,
        visit: &mut impl FnMut(usize, f32, &mut f32),
    ) {
        if entries.len() <= LEAF_SIZE {
            for entry in entries {
                let [x, y, z] = [0, 1, 2].map(|axis| entry.position[axis] - point[axis]);
                let squared_distance = x * x + y * y + z * z;
                if squared_distance < *limit {
                    visit(entry.index as usize, squared_distance, limit);
                }
            }
            return;
        }
        let ((axis, below, above), (lower, upper)) = (self.splits[node], entries.split_at(entries.len() / 2));
        let lower = (lower, 2 * node, point[axis] - below);
        let upper = (upper, 2 * node + 1, above - point[axis]);
        for (half, child, gap) in if lower.2 < upper.2 { [lower, upper] } else { [upper, lower] } {
            if gap * gap.abs() < *limit {
                self.search(half, child, point, limit, visit);
            }
        }
    }
}

fn split_node(entries: &mut [Entry], node: usize, splits: &mut [(usize, f32, f32)]) {
    if entries.len() <= LEAF_SIZE {
        return;
    }
    let extent = |axis: usize| {
        let sample = entries.iter().step_by(entries.len() / 32 + 1).map(|entry| entry.position[axis]);
        sample.clone().fold(f32::MIN, f32::max) - sample.fold(f32::MAX, f32::min)
    };
    let [x, y, z] = [0, 1, 2].map(extent);
    let axis = if x >= y.max(z) { 0 } else { 1 + usize::from(z > y) };
    let middle = entries.len() / 2;
    entries.select_nth_unstable_by(middle, |a, b| a.position[axis].total_cmp(&b.position[axis]));
    let (lower, upper) = entries.split_at_mut(middle);
    let lower_max = lower.iter().map(|entry| entry.position[axis]).fold(f32::MIN, f32::max);
    splits[node] = (axis, lower_max, upper[0].position[axis]);
    split_node(lower, 2 * node, splits);
    split_node(upper, 2 * node + 1, splits);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pose::{Vector, hash_index};

    #[test]
    fn queries_match_linear_search() {
        let point = |index: usize| Vector::from_fn(|axis, _| (hash_index(3 * index + axis) % 1000) as f64);
        for count in [0, 1, 16, 17, 33, 1000] {
            let tree = KdTree::new(&(0..count).map(|index| point(index).into()).collect::<Vec<_>>());
            for query in (5000..5100).map(point) {
                let distance = |index: usize| (point(index) - query).norm();
                let expected =
                    (0..count).step_by(2).map(distance).filter(|&d| d < 200.5).min_by(f64::total_cmp);
                assert_eq!(
                    tree.find_nearest(query.into(), 200.5, |index| index % 2 == 0).map(distance),
                    expected
                );
                let mut visit_count = 0;
                tree.for_each_within(query.into(), 200.5, |_| visit_count += 1);
                assert_eq!(visit_count, (0..count).filter(|&index| distance(index) < 200.5).count());
            }
        }
    }
}
