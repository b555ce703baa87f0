//! 3MF, with components, the production extension's model parts, and the slice extension.
//!
//! The `threemf` crate has no slices, and `lib3mf` refuses flipped meshes and mirroring transforms.

mod model;
mod package;

use super::{BuildFile, FileStatistics, MAX_BODIES, MAX_TRIANGLES, ensure_within_limit};
use meltwatch_core::{Error, Result};
use meltwatch_geometry::{GeometryBuilder, Mesh, Outline, Role, Slice};
use model::{IDENTITY, Object, Reference, Transform};
use package::Package;

/// The deepest nesting of components, which also stops a cycle.
const MAX_DEPTH: usize = 32;
const MAX_INSTANCES: u64 = 10 * MAX_BODIES as u64;
/// A transform keeps slices horizontal if its tilt is below this many radians.
const MAX_TILT: f64 = 1e-6;

/// The material of one build item that has one role.
#[derive(Default)]
struct Material {
    /// The name of the first object that has one.
    name: Option<String>,
    vertices: Vec<[f32; 3]>,
    triangles: Vec<[u32; 3]>,
    stacks: Vec<Vec<Slice>>,
}

/// Flattens build items into bodies.
struct Flattener<'a> {
    file: &'a BuildFile<'a>,
    package: Package,
    statistics: FileStatistics,
    instance_count: u64,
    point_count: u64,
    part: Material,
    support: Material,
}

pub(super) fn read_3mf(
    file: &BuildFile,
    mut builder: GeometryBuilder,
) -> Result<(GeometryBuilder, FileStatistics)> {
    let mut package = Package::open(file.path)?;
    let root_path = package.find_root_path()?;
    let root = package.load_model(&root_path)?;
    if root.items.is_empty() {
        return Err(Error::input("has no build item"));
    }
    ensure_within_limit(root.items.len() as u64, MAX_BODIES as u64, "build items")?;
    let statistics = FileStatistics { format: "3MF", ..FileStatistics::default() };
    let (part, support) = Default::default();
    let mut flattener =
        Flattener { file, package, statistics, instance_count: 0, point_count: 0, part, support };
    let to_millimetres = IDENTITY.map(|row| row.map(|value| value * root.millimetres_per_unit));
    for (item, number) in root.items.iter().zip(1..) {
        flattener.add_object(item, &root_path, &to_millimetres, (None, false), 0)?;
        for (material, role) in [(&mut flattener.part, Role::Part), (&mut flattener.support, Role::Support)] {
            let Material { name, vertices, triangles, stacks } = std::mem::take(material);
            let default_name =
                if root.items.len() == 1 { file.stem.clone() } else { format!("{}_{number}", file.stem) };
            let name = name.unwrap_or(default_name);
            if !triangles.is_empty() {
                builder = builder.mesh(&name, role, Mesh::new(vertices, triangles)?);
            }
            builder = stacks.into_iter().fold(builder, |builder, slices| builder.slices(&name, role, slices));
        }
    }
    Ok((builder, flattener.statistics))
}

impl Flattener<'_> {
    /// Adds the object of `reference`, which is in the model part at `path`. It inherits its parent's name and role.
    fn add_object(
        &mut self,
        reference: &Reference,
        path: &str,
        parent_transform: &Transform,
        (parent_name, is_parent_support): (Option<&str>, bool),
        depth: usize,
    ) -> Result<()> {
        self.instance_count += 1;
        ensure_within_limit(depth as u64, MAX_DEPTH as u64, "levels of components")?;
        ensure_within_limit(self.instance_count, MAX_INSTANCES, "components")?;
        let path = reference.path.as_deref().unwrap_or(path);
        let model = self.package.load_model(path)?;
        let object =
            model.objects.get(&reference.id).ok_or_else(|| report_missing("object", reference.id))?;
        let transform = compose(parent_transform, &reference.transform);
        let own_name = object.name.as_deref();
        let is_support = is_parent_support
            || object.is_support
            || self.file.get_role(own_name.unwrap_or("")) == Role::Support;
        let name = parent_name.or(own_name);

        // Slices are what the machine builds, so they take precedence over the mesh.
        let [x_axis, y_axis, z_axis, _] = transform;
        let is_planar =
            [x_axis[2], y_axis[2], z_axis[0], z_axis[1]].iter().all(|tilt| tilt.abs() < MAX_TILT * z_axis[2]);
        let slices = object
            .stack_id
            .filter(|_| is_planar)
            .map(|id| self.load_slices(path, id, &transform))
            .transpose()?;
        if slices.is_none() {
            if object.is_low_resolution {
                return Err(Error::corrupt_data("a transform tilts an object whose shape is in its slices"));
            }
            self.statistics.triangle_count += object.triangles.len() as u64;
            ensure_within_limit(self.statistics.triangle_count, MAX_TRIANGLES, "triangles")?;
            self.count_points(object.vertices.len())?;
            for component in &object.components {
                self.add_object(component, path, &transform, (name, is_support), depth + 1)?;
            }
        }
        let material = if is_support { &mut self.support } else { &mut self.part };
        if slices.is_some() || !object.triangles.is_empty() {
            material.name = material.name.take().or(name.map(String::from));
        }
        match slices {
            Some(slices) => material.stacks.push(slices),
            None => append_mesh(object, &transform, material)?,
        }
        Ok(())
    }

    fn count_points(&mut self, count: usize) -> Result<()> {
        self.point_count += count as u64;
        ensure_within_limit(self.point_count, 3 * MAX_TRIANGLES, "vertices")
    }

    fn load_slices(&mut self, path: &str, id: u32, transform: &Transform) -> Result<Vec<Slice>> {
        let model = self.package.load_model(path)?;
        let stack = model.stacks.get(&id).ok_or_else(|| report_missing("slice stack", id))?;
        let mut slices = Vec::new();
        self.append_slices(&stack.slices, transform, &mut slices)?;
        for reference in &stack.references {
            let other = self.package.load_model(reference.path.as_deref().unwrap_or(path))?;
            let stack =
                other.stacks.get(&reference.id).ok_or_else(|| report_missing("slice stack", reference.id))?;
            self.append_slices(&stack.slices, transform, &mut slices)?;
        }
        let statistics = &mut self.statistics;
        statistics.layer_count = statistics.layer_count.max(Some(slices.len()));
        statistics.top_z_mm =
            slices.last().map(|slice| slice.top).into_iter().chain(statistics.top_z_mm).reduce(f64::max);
        // An empty slice marks the stated bottom.
        let bottom = apply(transform, [0.0, 0.0, stack.bottom])[2];
        if slices.first().is_some_and(|first| first.top > bottom) {
            slices.insert(0, Slice { top: bottom, ..Slice::default() });
        }
        Ok(slices)
    }

    fn append_slices(
        &mut self,
        source: &[Slice],
        transform: &Transform,
        slices: &mut Vec<Slice>,
    ) -> Result<()> {
        for Slice { top, shape } in source {
            self.count_points(1 + shape.points().count())?;
            self.statistics.closed_polyline_count += shape.contours.len() as u64;
            self.statistics.open_polyline_count += shape.lines.len() as u64;
            let map_path = |path: &Vec<[f64; 2]>| {
                let points = path.iter().map(|&[x, y]| apply(transform, [x, y, 0.0])).map(|[x, y, _]| [x, y]);
                if is_mirroring(transform) { points.rev().collect() } else { points.collect() }
            };
            let [contours, lines] =
                [&shape.contours, &shape.lines].map(|paths| paths.iter().map(map_path).collect());
            slices.push(Slice {
                top: apply(transform, [0.0, 0.0, *top])[2],
                shape: Outline { contours, lines },
            });
        }
        Ok(())
    }
}

fn append_mesh(object: &Object, transform: &Transform, material: &mut Material) -> Result<()> {
    if let Some(&index) =
        object.triangles.iter().flatten().find(|&&index| index as usize >= object.vertices.len())
    {
        return Err(report_missing("vertex", index));
    }
    let (first, is_mirrored) = (material.vertices.len() as u32, is_mirroring(transform));
    let vertices = object
        .vertices
        .iter()
        .map(|vertex| apply(transform, vertex.map(f64::from)).map(|value| value as f32));
    material.vertices.extend(vertices);
    let triangles = object.triangles.iter().map(|&[a, b, c]| if is_mirrored { [b, a, c] } else { [a, b, c] });
    material.triangles.extend(triangles.map(|triangle| triangle.map(|index| first + index)));
    Ok(())
}

fn report_missing(kind: &str, id: u32) -> Error {
    Error::corrupt_data(format!("refers to {kind} {id}, which it does not define"))
}

fn apply([x_axis, y_axis, z_axis, origin]: &Transform, [x, y, z]: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|axis| x * x_axis[axis] + y * y_axis[axis] + z * z_axis[axis] + origin[axis])
}

/// `inner`, then `outer`.
fn compose(outer: &Transform, inner: &Transform) -> Transform {
    let linear = [outer[0], outer[1], outer[2], [0.0; 3]];
    [apply(&linear, inner[0]), apply(&linear, inner[1]), apply(&linear, inner[2]), apply(outer, inner[3])]
}

fn is_mirroring([a, b, c, _]: &Transform) -> bool {
    (0..3).map(|i| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3])).sum::<f64>()
        < 0.0
}
