//! The nominal build.

use crate::mesh::MeshSlicer;
use crate::slices::find_layer;
use crate::{Body, Extent, GeometryBuilder, Outline, Section, SliceReader};
use meltwatch_core::{Error, Result};
use std::sync::Arc;

/// The nominal build: named parts and supports in the plate frame. Clones share their data.
///
/// A height `z` selects the layer with `bottom < z <= top`. Pass the middle of a layer, where a slicer cuts a mesh.
#[derive(Clone)]
pub struct Geometry(Arc<Build>);

pub(crate) struct Build {
    /// The parts, then the supports.
    pub bodies: Vec<Body>,
    pub part_count: usize,
    pub sources: Vec<Source>,
    pub layer_tops: Vec<f64>,
    pub fingerprint: u64,
}

/// The shape of one or more bodies.
pub(crate) struct Source {
    /// Indices into [`Build::bodies`].
    pub bodies: Vec<usize>,
    pub shape: Shape,
}

pub(crate) enum Shape {
    Mesh(MeshSlicer),
    Slices { bottom: f64, reader: Box<dyn SliceReader>, defines_layers: bool },
}

impl Shape {
    pub fn checksum(&self) -> u64 {
        match self {
            Self::Mesh(slicer) => slicer.checksum(),
            Self::Slices { reader, .. } => reader.checksum(),
        }
    }
}

impl Geometry {
    /// Starts an empty build.
    pub fn builder() -> GeometryBuilder {
        GeometryBuilder::default()
    }

    pub(crate) fn new(build: Build) -> Self {
        Self(Arc::new(build))
    }

    /// The parts, in the order in which they were added.
    pub fn parts(&self) -> &[Body] {
        &self.0.bodies[..self.0.part_count]
    }

    /// The supports, in the order in which they were added.
    pub fn supports(&self) -> &[Body] {
        &self.0.bodies[self.0.part_count..]
    }

    /// The index of the part called `name`.
    pub fn part_index(&self, name: &str) -> Option<usize> {
        self.parts().iter().position(|part| part.name == name)
    }

    /// The bounding box of all parts and supports.
    pub fn bounds(&self) -> Extent {
        self.0.bodies.iter().map(|body| body.bounds).fold(Extent::EMPTY, Extent::union)
    }

    /// A hexadecimal hash of the parts' names and shapes, which does not depend on their order.
    pub fn fingerprint(&self) -> String {
        format!("{:016x}", self.0.fingerprint)
    }

    /// The `[bottom, top]` of the layer with this `number`, counted from 1 at the plate.
    /// `None` above the last layer, and if no body is sliced.
    pub fn layer_range(&self, number: u32) -> Option<[f64; 2]> {
        let (tops, index) = (&self.0.layer_tops, (number as usize).checked_sub(1)?);
        let top = *tops.get(index)?;
        Some([tops[..index].last().copied().unwrap_or(0.0), top])
    }

    /// The number of the layer that contains `z`: the inverse of [`layer_range`](Self::layer_range).
    pub fn layer_at(&self, z: f64) -> Option<u32> {
        find_layer(0.0, &self.0.layer_tops, z).map(|index| index as u32 + 1)
    }

    /// The outlines of all bodies at `z`. Fails if a mesh has a gap there, or a file cannot be read.
    pub fn section(&self, z: f64) -> Result<Section> {
        Ok(Section::new(self.slice_bodies(z, |_| true)?, self.0.part_count))
    }

    /// The outline at `z` of the part at `index`, which is empty if there is none.
    pub fn part_section(&self, index: usize, z: f64) -> Result<Outline> {
        let mut outlines = self.slice_bodies(z, |body| body == index && body < self.0.part_count)?;
        Ok(outlines.pop().map(|(_, outline)| outline).unwrap_or_default())
    }

    /// The index of the part that contains the point, or else of the nearest within `tolerance_mm` in x and y.
    /// Failing that, the sections `tolerance_mm` below and above are searched.
    ///
    /// Each call slices the build: for many points at one height, use [`Section::part_at`].
    pub fn part_at(&self, [x, y, z]: [f64; 3], tolerance_mm: f64) -> Result<Option<usize>> {
        let is_near = |index: usize| {
            self.parts().get(index).is_some_and(|Body { bounds: Extent { min, max }, .. }| {
                (min[0] - x).max(x - max[0]).max(min[1] - y).max(y - max[1]) <= tolerance_mm
            })
        };
        for height in [z, z - tolerance_mm, z + tolerance_mm] {
            let section = Section::new(self.slice_bodies(height, is_near)?, self.0.part_count);
            if let Some(index) = section.part_at([x, y], tolerance_mm) {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// The non-empty outlines at `z` of the selected bodies, by body index.
    pub(crate) fn slice_bodies(
        &self,
        z: f64,
        is_selected: impl Fn(usize) -> bool,
    ) -> Result<Vec<(usize, Outline)>> {
        let mut outlines = Vec::new();
        for Source { bodies, shape } in &self.0.sources {
            if !bodies.iter().any(|&index| is_selected(index)) {
                continue;
            }
            match shape {
                Shape::Mesh(slicer) => {
                    let outline = slicer.slice(z).map_err(|[x, y]| {
                        Error::corrupt_data(format!(
                            "the mesh of part {:?} has a gap that cannot be closed at z = {z:.3} mm, \
                             near x = {x:.2} mm, y = {y:.2} mm: repair the mesh",
                            self.0.bodies[bodies[0]].name
                        ))
                    })?;
                    outlines.push((bodies[0], outline));
                }
                Shape::Slices { bottom, reader, .. } => {
                    if let Some(layer) = find_layer(*bottom, reader.layer_tops(), z) {
                        let layer = reader.read_layer(layer)?.into_iter();
                        outlines.extend(
                            layer.filter_map(|(index, outline)| Some((*bodies.get(index)?, outline))),
                        );
                    }
                }
            }
        }
        outlines.retain(|(index, outline)| is_selected(*index) && !outline.is_empty());
        outlines.sort_by_key(|(index, _)| *index);
        Ok(outlines)
    }
}

impl std::fmt::Debug for Geometry {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Geometry").field("bodies", &self.0.bodies).finish_non_exhaustive()
    }
}
