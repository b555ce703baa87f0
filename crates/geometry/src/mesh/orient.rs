//! Makes the triangles of each shell face outwards, so that sections can be filled by the non-zero rule.

use crate::Extent;
use crate::builder::hash_values;
use rustc_hash::FxHashSet;

const NO_NEIGHBOUR: u32 = u32::MAX;

/// A set of triangles connected through edges that exactly two triangles share.
struct Shell {
    triangles: Vec<u32>,
    bounds: Extent,
    /// Negative if the triangles face inwards.
    volume: f64,
    is_closed: bool,
}

/// Corrects flipped triangles and inverted shells. Returns whether each triangle's shell has a boundary.
pub(super) fn orient_shells(vertices: &[[f32; 3]], triangles: &mut Vec<[u32; 3]>) -> Vec<bool> {
    if !is_closed(triangles.iter()) {
        remove_repeats(triangles);
    }
    let (neighbours, has_boundary) = find_neighbours(vertices.len(), triangles);
    let mut is_flipped = vec![None; triangles.len()];
    let mut shells = Vec::new();
    for seed in 0..triangles.len() {
        if is_flipped[seed].is_none() {
            let members = propagate_orientation(seed, triangles, &neighbours, &mut is_flipped);
            shells.push(measure_shell(members, vertices, triangles));
        }
    }

    // An inward shell is a cavity if a larger shell contains it. Otherwise it is inverted, with its cavities.
    shells.sort_by(|a, b| b.volume.abs().total_cmp(&a.volume.abs()));
    let mut outer_shells: Vec<(Extent, bool)> = Vec::new();
    let has_inward_shell = shells.iter().any(|shell| shell.is_closed && shell.volume < 0.0);
    let mut has_inverted_shell = false;
    for shell in shells.iter().filter(|shell| has_inward_shell && shell.is_closed) {
        let is_inward = shell.volume < 0.0;
        let candidates = if is_inward || has_inverted_shell { &outer_shells[..] } else { &[] };
        let container = candidates.iter().find(|(bounds, _)| bounds.contains(shell.bounds)).copied();
        let is_inverted = container.map_or(is_inward, |(_, is_inverted)| is_inverted);
        if container.is_none() {
            outer_shells.push((shell.bounds, is_inverted));
        }
        if is_inverted {
            has_inverted_shell = true;
            shell.triangles.iter().for_each(|&index| triangles[index as usize].swap(0, 1));
        }
    }

    let mut is_open = vec![false; triangles.len()];
    // Solids that touch along an edge or a face split into open shells, whose union is still closed.
    if has_boundary || !is_closed(triangles.iter()) {
        for &index in shells.iter().filter(|shell| !shell.is_closed).flat_map(|shell| &shell.triangles) {
            is_open[index as usize] = true;
        }
    }
    is_open
}

fn triangle_edges([a, b, c]: [u32; 3]) -> [[u32; 2]; 3] {
    [[a, b], [b, c], [c, a]]
}

/// Whether each directed edge is cancelled by an opposite one, by comparing sums of hashes.
fn is_closed<'a>(triangles: impl Iterator<Item = &'a [u32; 3]>) -> bool {
    let hash = |from: u32, to: u32| hash_values([u64::from(from) << 32 | u64::from(to), 0]);
    let edges = triangles.flat_map(|&triangle| triangle_edges(triangle));
    edges.fold(0u64, |sum, [a, b]| sum.wrapping_add(hash(a, b)).wrapping_sub(hash(b, a))) == 0
}

fn remove_repeats(triangles: &mut Vec<[u32; 3]>) {
    let mut seen = FxHashSet::with_capacity_and_hasher(triangles.len(), Default::default());
    triangles.retain(|&[a, b, c]| seen.insert([a, b, c].min([b, c, a]).min([c, a, b])));
}

/// For each edge (3 x triangle + side), the one other edge with the same vertices; and whether any has none.
fn find_neighbours(vertex_count: usize, triangles: &[[u32; 3]]) -> (Vec<u32>, bool) {
    // A counting sort by the lower vertex leaves only a few edges to compare.
    let edges = || triangles.iter().flat_map(|&triangle| triangle_edges(triangle));
    let mut offsets = vec![0u32; vertex_count + 1];
    edges().for_each(|[a, b]| offsets[a.min(b) as usize + 1] += 1);
    (0..vertex_count).for_each(|vertex| offsets[vertex + 1] += offsets[vertex]);
    let mut sorted = vec![(0, 0); 3 * triangles.len()];
    edges().enumerate().for_each(|(edge, [a, b])| {
        let offset = &mut offsets[a.min(b) as usize];
        sorted[*offset as usize] = (a.max(b), edge as u32);
        *offset += 1;
    });

    let (mut neighbours, mut has_boundary, mut start) = (vec![NO_NEIGHBOUR; sorted.len()], false, 0);
    for &end in &offsets[..vertex_count] {
        let bucket = &mut sorted[start..end as usize];
        bucket.sort_unstable_by_key(|&(upper_vertex, _)| upper_vertex);
        for group in bucket.chunk_by(|a, b| a.0 == b.0) {
            if let [(_, first), (_, second)] = *group {
                (neighbours[first as usize], neighbours[second as usize]) = (second, first);
            }
            has_boundary |= group.len() == 1;
        }
        start = end as usize;
    }
    (neighbours, has_boundary)
}

/// Gives the shell of `seed` the orientation of the majority of its triangles, and returns them.
fn propagate_orientation(
    seed: usize,
    triangles: &mut [[u32; 3]],
    neighbours: &[u32],
    is_flipped: &mut [Option<bool>],
) -> Vec<u32> {
    let (mut members, mut stack, mut flipped_count) = (Vec::new(), vec![(seed, false)], 0);
    is_flipped[seed] = Some(false);
    while let Some((index, flip)) = stack.pop() {
        members.push(index as u32);
        flipped_count += usize::from(flip);
        for edge in 3 * index..3 * index + 3 {
            let other_edge = neighbours[edge] as usize;
            if let Some(state @ None) = is_flipped.get_mut(other_edge / 3) {
                // Consistent triangles traverse their common edge in opposite directions.
                let starts = triangles.as_flattened();
                let other_flip = flip ^ (starts[edge] == starts[other_edge]);
                *state = Some(other_flip);
                stack.push((other_edge / 3, other_flip));
            }
        }
    }
    if flipped_count > 0 {
        let minority = Some(2 * flipped_count <= members.len());
        let indices = members.iter().map(|&index| index as usize);
        indices.filter(|&index| is_flipped[index] == minority).for_each(|index| triangles[index].swap(0, 1));
    }
    members
}

fn measure_shell(members: Vec<u32>, vertices: &[[f32; 3]], triangles: &[[u32; 3]]) -> Shell {
    let (mut bounds, mut volume) = (Extent::EMPTY, 0.0);
    for &index in &members {
        let [a, b, c] = triangles[index as usize].map(|vertex| vertices[vertex as usize].map(f64::from));
        bounds = bounds.union(Extent::from_points([a, b, c]));
        // The volume of the prism between the triangle and the plate.
        volume +=
            ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) * (a[2] + b[2] + c[2]) / 6.0;
    }
    let is_closed = is_closed(members.iter().map(|&index| &triangles[index as usize]));
    Shell { triangles: members, bounds, volume, is_closed }
}
