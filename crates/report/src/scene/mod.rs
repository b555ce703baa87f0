//! Surfaces in three dimensions: a view that the mouse can rotate, and PLY files.

mod mesh;

pub use mesh::DisplayMesh;

use crate::{Block, Colour, format_number};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::html;
use meltwatch_core::Result;
use std::io::Write;

/// More spheres than this hide each other and slow the view.
const MAX_SPHERES: usize = 20_000;

/// Named, coloured objects in one space, in millimetres with z up.
#[derive(Clone, Debug, Default)]
pub struct Scene {
    title: String,
    is_compact: bool,
    objects: Vec<SceneObject>,
}

#[derive(Clone, Debug)]
struct SceneObject {
    name: String,
    colour: Colour,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    TransparentMesh(DisplayMesh),
    Solid(DisplayMesh),
    /// The largest first. A page draws a hollow one as a ring.
    Spheres {
        spheres: Vec<([f64; 3], f64)>,
        is_hollow: bool,
    },
}

impl Scene {
    /// How to operate the view. A compact view leaves it to its page to say.
    pub const INSTRUCTIONS: &str =
        "Drag to rotate, hold Shift to move, scroll to zoom once clicked, double-click to reset.";

    /// An empty scene.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the text that leads the caption.
    #[must_use]
    pub fn title(self, title: impl ToString) -> Self {
        Self { title: title.to_string(), ..self }
    }

    /// Takes half of a page's width, for a grid of views.
    #[must_use]
    pub fn compact(self) -> Self {
        Self { is_compact: true, ..self }
    }

    /// Adds a transparent surface.
    #[must_use]
    pub fn add_transparent_mesh(self, name: impl ToString, mesh: DisplayMesh, colour: Colour) -> Self {
        self.with(name.to_string(), colour, Shape::TransparentMesh(mesh))
    }

    /// Adds an opaque surface.
    #[must_use]
    pub fn add_mesh(self, name: impl ToString, mesh: DisplayMesh, colour: Colour) -> Self {
        self.with(name.to_string(), colour, Shape::Solid(mesh))
    }

    /// Adds a sphere for each (centre, diameter), keeping the largest 20,000. A page shows even the smallest.
    #[must_use]
    pub fn add_spheres(
        self,
        name: impl ToString,
        spheres: impl IntoIterator<Item = ([f64; 3], f64)>,
        colour: Colour,
    ) -> Self {
        self.with_spheres(name.to_string(), spheres, colour, false)
    }

    /// Like [`add_spheres`](Self::add_spheres), but a page draws only their outlines, which hide nothing.
    #[must_use]
    pub fn add_rings(
        self,
        name: impl ToString,
        spheres: impl IntoIterator<Item = ([f64; 3], f64)>,
        colour: Colour,
    ) -> Self {
        self.with_spheres(name.to_string(), spheres, colour, true)
    }

    fn with_spheres(
        self,
        mut name: String,
        spheres: impl IntoIterator<Item = ([f64; 3], f64)>,
        colour: Colour,
        is_hollow: bool,
    ) -> Self {
        let finite =
            |(centre, diameter): &([f64; 3], f64)| (centre.iter().sum::<f64>() + diameter).is_finite();
        let mut spheres: Vec<_> = spheres.into_iter().filter(finite).collect();
        spheres.sort_by(|a, b| b.1.total_cmp(&a.1));
        if spheres.len() > MAX_SPHERES {
            name += &format!(
                " (the largest {} of {})",
                format_number(MAX_SPHERES as f64),
                format_number(spheres.len() as f64)
            );
            spheres.truncate(MAX_SPHERES);
        }
        self.with(name, colour, Shape::Spheres { spheres, is_hollow })
    }

    /// Writes a binary PLY file with coloured vertices, which MeshLab, ParaView and Blender open.
    pub fn write_ply(&self, out: &mut dyn Write) -> Result<()> {
        let (mut vertices, mut faces) = (Vec::new(), Vec::new());
        let (mut vertex_count, mut face_count) = (0, 0);
        for SceneObject { colour, shape, .. } in &self.objects {
            let (mesh, alpha) = match shape {
                Shape::TransparentMesh(mesh) => (mesh, 64),
                Shape::Solid(mesh) => (mesh, 255),
                Shape::Spheres { spheres, .. } => (&DisplayMesh::from_spheres(spheres.iter().copied()), 255),
            };
            for vertex in &mesh.vertices {
                vertices.extend(vertex.iter().flat_map(|value| value.to_le_bytes()));
                vertices.extend([colour.0, colour.1, colour.2, alpha]);
            }
            for triangle in &mesh.triangles {
                faces.push(3);
                faces.extend(triangle.iter().flat_map(|index| (index + vertex_count).to_le_bytes()));
            }
            vertex_count += mesh.vertices.len() as u32;
            face_count += mesh.triangles.len();
        }
        write!(
            out,
            "ply\nformat binary_little_endian 1.0\ncomment millimetres\nelement vertex {vertex_count}\n\
             property float x\nproperty float y\nproperty float z\n\
             property uchar red\nproperty uchar green\nproperty uchar blue\nproperty uchar alpha\n\
             element face {face_count}\nproperty list uchar uint vertex_indices\nend_header\n"
        )?;
        out.write_all(&vertices)?;
        Ok(out.write_all(&faces)?)
    }

    fn with(mut self, name: String, colour: Colour, shape: Shape) -> Self {
        self.objects.push(SceneObject { name, colour, shape });
        self
    }
}

fn encode_base64(words: impl Iterator<Item = [u8; 4]>) -> String {
    STANDARD.encode(words.flatten().collect::<Vec<u8>>())
}

impl From<Scene> for Block {
    fn from(scene: Scene) -> Self {
        let floats =
            |points: &[[f32; 3]]| encode_base64(points.iter().flatten().map(|value| value.to_le_bytes()));
        let surface = |kind, mesh: &DisplayMesh| {
            (
                kind,
                floats(&mesh.vertices),
                encode_base64(mesh.triangles.iter().flatten().map(|index| index.to_le_bytes())),
            )
        };
        Self(html! {
            figure.scene {
                @let (width, height) = if scene.is_compact { (545, 380) } else { (1000, 620) };
                canvas width=(width) height=(height) tabindex="0" aria-label="3D view" {}
                figcaption {
                    @if !scene.title.is_empty() { b.key { (scene.title) } }
                    @for SceneObject { name, colour, shape } in &scene.objects {
                        @let (kind, points, detail) = match shape {
                            Shape::TransparentMesh(mesh) => surface("transparent", mesh),
                            Shape::Solid(mesh) => surface("solid", mesh),
                            Shape::Spheres { spheres, is_hollow } => (
                                if *is_hollow { "rings" } else { "spheres" },
                                floats(&spheres.iter().map(|sphere| sphere.0.map(|value| value as f32)).collect::<Vec<_>>()),
                                encode_base64(spheres.iter().map(|sphere| (sphere.1 as f32).to_le_bytes())),
                            ),
                        };
                        label.key {
                            input type="checkbox" checked style={ "accent-color:" (colour) }
                                data-colour=(colour) data-kind=(kind) data-points=(points) data-detail=(detail);
                            (name)
                        }
                    }
                    @if !scene.is_compact { (Scene::INSTRUCTIONS) }
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ply_body_matches_its_header() {
        let sphere = [([0.0; 3], 1.0)];
        let scene = Scene::new()
            .add_transparent_mesh("a", DisplayMesh::from_spheres(sphere), Colour::GREY)
            .add_spheres("b", sphere, Colour::RED);
        let mut file = Vec::new();
        scene.write_ply(&mut file).unwrap();
        let start = file.windows(11).position(|word| word == b"end_header\n").unwrap() + 11;
        let header = String::from_utf8_lossy(&file[..start]);
        assert!(header.contains("element vertex 140\n") && header.contains("element face 200\n"));
        let (vertices, faces) = file[start..].split_at(140 * 16);
        assert_eq!((faces.len(), &vertices[140 * 16 - 4..]), (200 * 13, &[226, 52, 47, 255][..]));
        // The second sphere's first face starts at its own first vertex.
        assert_eq!(faces[100 * 13..][..5], [3, 70, 0, 0, 0]);
    }
}
