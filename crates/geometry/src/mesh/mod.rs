//! Triangle meshes: welding, repair of orientation, and slicing.

mod gaps;
mod orient;
mod slice;

pub(crate) use slice::MeshSlicer;

use crate::Extent;
use crate::body::ensure_coordinates;
use meltwatch_core::{Error, Result};
use rustc_hash::FxHashMap;

/// A triangle mesh in plate millimetres, with counter-clockwise triangles as seen from outside.
#[derive(Clone, Debug)]
pub struct Mesh {
    vertices: Vec<[f32; 3]>,
    triangles: Vec<[u32; 3]>,
    /// Whether each triangle belongs to a shell that has a boundary.
    is_open: Vec<bool>,
}

impl Mesh {
    /// Merges identical vertices, drops degenerate and repeated triangles, and corrects flipped ones.
    /// Fails if a coordinate is not finite or an index is out of range.
    pub fn new(vertices: Vec<[f32; 3]>, mut triangles: Vec<[u32; 3]>) -> Result<Self> {
        ensure_coordinates(vertices.iter().flatten().map(|&value| f64::from(value)))?;
        if let Some(index) = triangles.iter().flatten().find(|&&index| index as usize >= vertices.len()) {
            let count = vertices.len();
            return Err(Error::corrupt_data(format!(
                "a triangle has vertex index {index}, but there are {count} vertices"
            )));
        }
        let vertices = weld_vertices(&vertices, &mut triangles);
        triangles.retain(|[a, b, c]| a != b && b != c && c != a);
        let is_open = orient::orient_shells(&vertices, &mut triangles);
        Ok(Self { vertices, triangles, is_open })
    }

    /// The distinct vertices.
    pub fn vertices(&self) -> &[[f32; 3]] {
        &self.vertices
    }

    /// The triangles, as indices into [`vertices`](Self::vertices).
    pub fn triangles(&self) -> &[[u32; 3]] {
        &self.triangles
    }

    /// Whether the mesh encloses a volume, with no boundary edge.
    pub fn is_closed(&self) -> bool {
        !self.is_open.contains(&true)
    }

    /// The bounding box.
    pub fn bounds(&self) -> Extent {
        Extent::from_points(self.vertices.iter().map(|vertex| vertex.map(f64::from)))
    }
}

/// Returns the distinct vertices that `triangles` use, and renumbers `triangles` to match.
fn weld_vertices(vertices: &[[f32; 3]], triangles: &mut [[u32; 3]]) -> Vec<[f32; 3]> {
    const UNVISITED: u32 = u32::MAX;
    // A closed mesh has half as many vertices as triangles.
    let mut indices = FxHashMap::with_capacity_and_hasher(triangles.len() / 2, Default::default());
    let (mut distinct, mut new_indices) = (Vec::new(), vec![UNVISITED; vertices.len()]);
    for index in triangles.as_flattened_mut() {
        let (vertex, new_index) = (vertices[*index as usize], &mut new_indices[*index as usize]);
        if *new_index == UNVISITED {
            // Adding 0 turns -0 into +0.
            *new_index = *indices.entry(vertex.map(|value| (value + 0.0).to_bits())).or_insert_with(|| {
                distinct.push(vertex);
                distinct.len() as u32 - 1
            });
        }
        *index = *new_index;
    }
    distinct
}
