//! Segments a sampled surface into faces: smooth regions bounded by edges or steps.

use crate::KdTree;
use crate::solid::Patch;
use rayon::prelude::*;

/// Neighbouring patches are on one face if their normals have at least this dot product (20 degrees).
const MIN_NORMAL_COSINE: f64 = 0.94;
/// The neighbourhood radius, in mean distances between patches.
const NEIGHBOUR_RADIUS: f64 = 2.2;
pub(super) const MIN_PATCH_COUNT: usize = 10;
const MAX_FACE_COUNT: usize = 40;

/// The largest faces of a surface.
pub(super) struct Faces {
    /// The patch indices of each face, largest face first.
    pub members: Vec<Vec<usize>>,
    /// The face of each patch; `None` on edges and on small faces.
    pub labels: Vec<Option<usize>>,
    /// The surface area that one patch represents.
    pub patch_area: f64,
}

impl Faces {
    /// Region growing on `patches`, which sample a surface of `area`. Steps above `max_step` separate faces.
    pub fn new(patches: &[Patch], area: f64, max_step: f64) -> Self {
        let patch_area = area / patches.len() as f64;
        let tree = KdTree::new(&patches.iter().map(|patch| patch.position.into()).collect::<Vec<_>>());
        let find_neighbours = |patch: &Patch| {
            let mut neighbours = Vec::new();
            if patch.is_smooth {
                tree.for_each_within(patch.position.into(), NEIGHBOUR_RADIUS * patch_area.sqrt(), |index| {
                    let other = &patches[index];
                    // A chord is perpendicular to the mean of its ends' normals on any plane, cylinder or sphere.
                    let step = 0.5 * (other.position - patch.position).dot(&(other.normal + patch.normal));
                    let is_parallel = other.normal.dot(&patch.normal) > MIN_NORMAL_COSINE;
                    if other.is_smooth && is_parallel && step.abs() < max_step {
                        neighbours.push(index);
                    }
                });
            }
            neighbours
        };
        let mut neighbours: Vec<Vec<usize>> = patches.par_iter().map(find_neighbours).collect();
        let (mut is_visited, mut members) = (vec![false; patches.len()], Vec::new());
        for seed in 0..patches.len() {
            let (mut stack, mut face) = (vec![seed], Vec::new());
            while let Some(index) = stack.pop() {
                if !std::mem::replace(&mut is_visited[index], true) {
                    face.push(index);
                    stack.append(&mut neighbours[index]);
                }
            }
            members.extend((face.len() >= MIN_PATCH_COUNT).then_some(face));
        }
        members.sort_by_key(|face| std::cmp::Reverse(face.len()));
        members.truncate(MAX_FACE_COUNT);
        let mut labels = vec![None; patches.len()];
        for (label, face) in members.iter().enumerate() {
            face.iter().for_each(|&index| labels[index] = Some(label));
        }
        Self { members, labels, patch_area }
    }
}
