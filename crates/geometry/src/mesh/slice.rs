//! Intersects a mesh with horizontal planes.

use super::Mesh;
use super::gaps::close_gaps;
use crate::builder::hash_values;
use crate::{Outline, Role};
use rustc_hash::FxHashMap;

const MAX_BIN_COUNT: f64 = 4096.0;

/// A mesh with an index of its triangles by height, so that a section costs time in proportion to its size.
pub(crate) struct MeshSlicer {
    vertices: Vec<[f32; 3]>,
    solid: HeightIndex,
    /// The open surfaces of a support, which enclose nothing.
    surfaces: HeightIndex,
}

impl MeshSlicer {
    pub fn new(Mesh { vertices, triangles, is_open }: Mesh, role: Role) -> Self {
        let select = |is_surface: bool| {
            let flagged = triangles.iter().zip(&is_open);
            let selected = flagged.filter(|&(_, &is_open)| (is_open && role == Role::Support) == is_surface);
            HeightIndex::new(&vertices, selected.map(|(triangle, _)| *triangle))
        };
        Self { solid: select(false), surfaces: select(true), vertices }
    }

    pub fn checksum(&self) -> u64 {
        hash_values(self.vertices.iter().flatten().map(|value| value.to_bits().into()))
    }

    /// The section at `z`, or the position of a gap that cannot be closed.
    pub fn slice(&self, z: f64) -> Result<Outline, [f64; 2]> {
        let (mut contours, open_chains) = self.trace_chains(&self.solid, z);
        contours.extend(close_gaps(open_chains)?);
        let (loops, mut lines) = self.trace_chains(&self.surfaces, z);
        lines.extend(loops.into_iter().map(|mut line| {
            line.push(line[0]);
            line
        }));
        Ok(Outline { contours, lines })
    }

    /// The closed and the open chains of segments at `z`, each with the material on its left.
    fn trace_chains(&self, index: &HeightIndex, z: f64) -> (Vec<Polyline>, Vec<Polyline>) {
        const NONE: u32 = u32::MAX;
        let segments = self.cut_triangles(index.find_candidates(z), z);
        // Segments that start on the same mesh edge form a linked list.
        let mut heads = FxHashMap::with_capacity_and_hasher(segments.len(), Default::default());
        let links =
            segments.iter().zip(0..).map(|([start, _], index)| heads.insert(*start, index).unwrap_or(NONE));
        let links: Vec<u32> = links.collect();

        let mut is_visited = vec![false; segments.len()];
        let (mut closed, mut open) = (Vec::new(), Vec::new());
        for (seed, &[first_edge, mut edge]) in segments.iter().enumerate() {
            if std::mem::replace(&mut is_visited[seed], true) {
                continue;
            }
            let mut points = vec![self.intersect_edge(first_edge, z)];
            while edge != first_edge {
                points.push(self.intersect_edge(edge, z));
                let mut next = heads.get(&edge).copied().unwrap_or(NONE) as usize;
                while is_visited.get(next) == Some(&true) {
                    next = links[next] as usize;
                }
                let Some(segment) = segments.get(next) else { break };
                (is_visited[next], edge) = (true, segment[1]);
            }
            if edge == first_edge { closed.push(points) } else { open.push(points) }
        }
        (closed, open)
    }

    /// The edges on which the segment of each triangle starts and ends.
    /// A vertex on the plane counts as above it, so no segment is degenerate or repeated.
    fn cut_triangles(&self, triangles: &[[u32; 3]], z: f64) -> Vec<[Edge; 2]> {
        // By the bit mask of the corners above the plane: the upper and lower corner of the two edges.
        const CORNERS: [[usize; 4]; 8] = [
            [0; 4],
            [0, 1, 0, 2],
            [1, 2, 1, 0],
            [1, 2, 0, 2],
            [2, 0, 2, 1],
            [0, 1, 2, 1],
            [2, 0, 1, 0],
            [0; 4],
        ];
        let (mut segments, mut count) = (vec![[0; 2]; triangles.len()], 0);
        // Half of the candidates miss the plane, so a branch would be mispredicted.
        for triangle in triangles {
            let [a, b, c] =
                triangle.map(|vertex| usize::from(f64::from(self.vertices[vertex as usize][2]) >= z));
            let mask = a | b << 1 | c << 2;
            let vertices = CORNERS[mask].map(|corner| u64::from(triangle[corner]));
            segments[count] = [vertices[0] << 32 | vertices[1], vertices[2] << 32 | vertices[3]];
            count += usize::from(mask != 0 && mask != 7);
        }
        segments.truncate(count);
        segments
    }

    #[inline]
    fn intersect_edge(&self, edge: Edge, z: f64) -> [f64; 2] {
        let [upper, lower] =
            [(edge >> 32) as u32, edge as u32].map(|vertex| self.vertices[vertex as usize].map(f64::from));
        let fraction = (upper[2] - z) / (upper[2] - lower[2]);
        [0, 1].map(|axis| upper[axis] + fraction * (lower[axis] - upper[axis]))
    }
}

/// The index of the vertex above the plane in the upper half, and of the one below it in the lower.
type Edge = u64;

pub(super) type Polyline = Vec<[f64; 2]>;

/// Triangles in bins of height. A bin is as high as the mean triangle, so a triangle is in two on average.
struct HeightIndex {
    min_z: f64,
    bin_height: f64,
    bins: Vec<Vec<[u32; 3]>>,
}

impl HeightIndex {
    fn new(vertices: &[[f32; 3]], triangles: impl Iterator<Item = [u32; 3]> + Clone) -> Self {
        let ranges = triangles.filter_map(|triangle| {
            let [a, b, c] = triangle.map(|vertex| vertices[vertex as usize][2]);
            let (low, high) = (f64::from(a.min(b).min(c)), f64::from(a.max(b).max(c)));
            (low < high).then_some((triangle, low, high))
        });
        let (mut min_z, mut max_z, mut total_height, mut count) =
            (f64::INFINITY, f64::NEG_INFINITY, 0.0, 0.0);
        for (_, low, high) in ranges.clone() {
            (min_z, max_z) = (min_z.min(low), max_z.max(high));
            (total_height, count) = (total_height + high - low, count + 1.0);
        }
        if count == 0.0 {
            return Self { min_z, bin_height: 1.0, bins: Vec::new() };
        }
        let bin_height = (total_height / count).max((max_z - min_z) / MAX_BIN_COUNT);
        let mut index = Self { min_z, bin_height, bins: Vec::new() };
        index.bins.resize(index.find_bin(max_z) + 1, Vec::new());
        for (triangle, low, high) in ranges {
            let bins = index.find_bin(low)..=index.find_bin(high);
            index.bins[bins].iter_mut().for_each(|bin| bin.push(triangle));
        }
        index
    }

    fn find_bin(&self, z: f64) -> usize {
        (((z - self.min_z) / self.bin_height) as u32) as usize
    }

    fn find_candidates(&self, z: f64) -> &[[u32; 3]] {
        let bin = self.bins.get(self.find_bin(z)).filter(|_| z > self.min_z);
        bin.map_or(&[], Vec::as_slice)
    }
}
