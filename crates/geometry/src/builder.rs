//! Assembles a [`Geometry`].

use crate::body::ensure_coordinates;
use crate::geometry::{Build, Shape, Source};
use crate::mesh::MeshSlicer;
use crate::slices::{HEIGHT_TOLERANCE_MM, SliceList, estimate_bottom};
use crate::{Body, Extent, Geometry, Mesh, Outline, Role, Slice, SliceReader};
use meltwatch_core::{Error, Result};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most layers that are inferred between the plate and the lowest slice.
const MAX_INFERRED_LAYERS: f64 = 1e6;

/// Collects the bodies of a [`Geometry`]. A repeated name gets the suffix `_2`, `_3` and so on.
#[derive(Default)]
#[must_use]
pub struct GeometryBuilder {
    bodies: Vec<Body>,
    sources: Vec<Source>,
    first_error: Option<Error>,
}

impl GeometryBuilder {
    /// Adds a triangle mesh. The open surfaces of a support are single laser tracks.
    pub fn mesh(self, name: impl Into<String>, role: Role, mesh: Mesh) -> Self {
        let body = Body { name: name.into(), role, bounds: mesh.bounds() };
        self.add_source(vec![body], Shape::Mesh(MeshSlicer::new(mesh, role)))
    }

    /// Adds `contours` (see [`Outline`]) extruded from `bottom` to `top`.
    pub fn prism(
        mut self,
        name: impl Into<String>,
        role: Role,
        contours: Vec<Vec<[f64; 2]>>,
        [bottom, top]: [f64; 2],
    ) -> Self {
        let outline = Outline::from_contours(contours);
        self.record_error(ensure_coordinates(outline.points().flatten()));
        self.record_error(ensure_heights(&[bottom, top]));
        let body = Body { name: name.into(), role, bounds: measure_bounds(&outline, [bottom, top]) };
        let reader = Box::new(SliceList { tops: vec![top], outlines: vec![outline] });
        self.add_source(vec![body], Shape::Slices { bottom, reader, defines_layers: false })
    }

    /// Adds a body that is sliced into layers, in order of height.
    pub fn slices(mut self, name: impl Into<String>, role: Role, slices: Vec<Slice>) -> Self {
        let (tops, outlines): (Vec<_>, Vec<_>) =
            slices.into_iter().map(|slice| (slice.top, slice.shape)).unzip();
        self.record_error(ensure_coordinates(outlines.iter().flat_map(Outline::points).flatten()));
        let bottoms = std::iter::once(estimate_bottom(&tops)).chain(tops.iter().copied());
        let layers = outlines.iter().zip(bottoms.zip(&tops));
        let bounds = layers.map(|(outline, (bottom, &top))| measure_bounds(outline, [bottom, top]));
        let body = Body { name: name.into(), role, bounds: bounds.fold(Extent::EMPTY, Extent::union) };
        self.reader(vec![body], SliceList { tops, outlines })
    }

    /// Adds `bodies` whose slices `reader` supplies on demand.
    pub fn reader(mut self, bodies: Vec<Body>, reader: impl SliceReader + 'static) -> Self {
        self.record_error(ensure_heights(reader.layer_tops()));
        let bottom = estimate_bottom(reader.layer_tops());
        self.add_source(bodies, Shape::Slices { bottom, reader: Box::new(reader), defines_layers: true })
    }

    /// Fails now if a body that has been added is invalid, so that the caller can name its source.
    pub fn validate(mut self) -> Result<Self> {
        self.first_error.take().map_or(Ok(self), Err)
    }

    /// Fails if there is no body, a body is empty, or a coordinate or the order of heights is invalid.
    pub fn build(self) -> Result<Geometry> {
        let Self { bodies, mut sources, .. } = self.validate()?;
        if bodies.is_empty() {
            return Err(Error::input("the build has no part and no support"));
        }
        // A sum does not depend on the order of the files.
        let fingerprint = sources.iter().fold(0u64, |sum, source| {
            let parts =
                source.bodies.iter().map(|&index| &bodies[index]).filter(|body| body.role == Role::Part);
            let checksum = source.shape.checksum();
            let hashes = parts.map(|part| hash_values(part.name.bytes().map(u64::from).chain([checksum])));
            hashes.fold(sum, u64::wrapping_add)
        });

        let mut ordered: Vec<_> = bodies.into_iter().enumerate().collect();
        ordered.sort_by_key(|(_, body)| body.role == Role::Support);
        let (old_indices, mut bodies): (Vec<_>, Vec<_>) = ordered.into_iter().unzip();
        let new_indices: FxHashMap<_, _> = old_indices.into_iter().zip(0..).collect();
        for index in sources.iter_mut().flat_map(|source| &mut source.bodies) {
            *index = new_indices[index];
        }
        let part_count = bodies.partition_point(|body| body.role == Role::Part);
        deduplicate_names(&mut bodies[..part_count]);
        deduplicate_names(&mut bodies[part_count..]);
        let layer_tops = merge_layer_tops(&sources);
        Ok(Geometry::new(Build { bodies, part_count, sources, layer_tops, fingerprint }))
    }

    fn add_source(mut self, bodies: Vec<Body>, shape: Shape) -> Self {
        if let Some(body) = bodies.iter().find(|body| body.bounds.is_empty()) {
            self.record_error(Err(Error::input(format!("{:?} has no geometry", body.name))));
        }
        self.sources.push(Source { bodies: (self.bodies.len()..).take(bodies.len()).collect(), shape });
        self.bodies.extend(bodies);
        self
    }

    fn record_error(&mut self, result: Result<()>) {
        self.first_error = self.first_error.take().or(result.err());
    }
}

/// A hash that is the same on every platform and in every release, since results store it.
pub(crate) fn hash_values(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0xCBF2_9CE4_8422_2325, |hash, value| {
        let product = (hash ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        product ^ (product >> 29)
    })
}

fn measure_bounds(outline: &Outline, heights: [f64; 2]) -> Extent {
    Extent::from_points(outline.points().flat_map(|[x, y]| heights.map(|z| [x, y, z])))
}

fn ensure_heights(heights: &[f64]) -> Result<()> {
    ensure_coordinates(heights.iter().copied())?;
    match heights.array_windows().find(|[lower, upper]| lower >= upper) {
        Some([lower, upper]) => {
            Err(Error::corrupt_data(format!("heights must increase, got {upper} mm after {lower} mm")))
        }
        None => Ok(()),
    }
}

fn deduplicate_names(bodies: &mut [Body]) {
    let original_names: FxHashSet<_> = bodies.iter().map(|body| body.name.clone()).collect();
    let mut counts = FxHashMap::default();
    for body in bodies {
        let (base, count) = (body.name.clone(), counts.entry(body.name.clone()).or_insert(0));
        *count += 1;
        if *count > 1 {
            while original_names.contains(&format!("{base}_{count}")) {
                *count += 1;
            }
            body.name = format!("{base}_{count}");
        }
    }
}

/// The tops of the machine's layers: those of all sliced sources, continued down to the plate.
fn merge_layer_tops(sources: &[Source]) -> Vec<f64> {
    let mut tops = Vec::new();
    for source in sources {
        if let Shape::Slices { reader, defines_layers: true, .. } = &source.shape {
            tops.extend(reader.layer_tops().iter().filter(|&&top| top > HEIGHT_TOLERANCE_MM));
        }
    }
    tops.sort_by(f64::total_cmp);
    tops.dedup_by(|upper, lower| *upper - *lower < HEIGHT_TOLERANCE_MM);
    let bottom = estimate_bottom(&tops);
    let Some(first) = tops.first().filter(|_| bottom > 0.0) else { return tops };
    let count = (bottom / (first - bottom)).round().min(MAX_INFERRED_LAYERS);
    (1..=count as u32).map(|number| bottom * f64::from(number) / count).chain(tops).collect()
}
