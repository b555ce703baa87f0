//! Parses one XML model part of a 3MF package.

use crate::build_files::{MAX_BODIES, MAX_LAYERS, MAX_TRIANGLES, ensure_within_limit, parse_value};
use meltwatch_core::{Error, Result};
use meltwatch_geometry::Slice;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use std::collections::HashMap;
use std::io::BufRead;
use std::str::FromStr;

/// The images of the x, y and z axes, then the translation.
pub(super) type Transform = [[f64; 3]; 4];
pub(super) const IDENTITY: Transform = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0; 3]];

/// Coordinates are in the model's unit.
#[derive(Default)]
pub(super) struct Model {
    pub millimetres_per_unit: f64,
    pub objects: HashMap<u32, Object>,
    pub stacks: HashMap<u32, SliceStack>,
    pub items: Vec<Reference>,
}

#[derive(Default)]
pub(super) struct Object {
    pub name: Option<String>,
    pub is_support: bool,
    /// Whether the mesh only approximates the slices.
    pub is_low_resolution: bool,
    pub stack_id: Option<u32>,
    pub vertices: Vec<[f32; 3]>,
    pub triangles: Vec<[u32; 3]>,
    pub components: Vec<Reference>,
}

#[derive(Default)]
pub(super) struct SliceStack {
    pub bottom: f64,
    pub slices: Vec<Slice>,
    pub references: Vec<Reference>,
}

/// A build item, a component or a slice reference.
#[derive(Clone)]
pub(super) struct Reference {
    pub id: u32,
    /// The model part that defines `id`, if it is another one.
    pub path: Option<String>,
    pub transform: Transform,
}

/// Calls `visit` with each start tag or empty element, and with `None` for each end, with the local name.
pub(super) fn visit_elements(
    input: impl BufRead,
    mut visit: impl FnMut(&str, Option<&BytesStart>) -> Result<()>,
) -> Result<()> {
    let (mut reader, mut buffer, mut depth) = (quick_xml::Reader::from_reader(input), Vec::new(), 0u64);
    reader.config_mut().expand_empty_elements = true;
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).map_err(wrap_xml_error)? {
            Event::Start(element) => {
                depth += 1;
                visit(element.local_name().into_inner(), Some(&element))?;
            }
            Event::End(element) => {
                depth = depth.saturating_sub(1);
                visit(element.local_name().into_inner(), None)?;
            }
            Event::Eof if depth > 0 => return Err(Error::corrupt_data("its XML is truncated")),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn wrap_xml_error(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::corrupt_data(format!("has invalid XML: {error}")).with_source(error)
}

/// The attribute with this local `name`, in any namespace.
pub(super) fn find_attribute<T: FromStr>(element: &BytesStart, name: &str) -> Result<Option<T>> {
    for attribute in element.attributes().with_checks(false) {
        let attribute = attribute.map_err(wrap_xml_error)?;
        if attribute.key.local_name().into_inner() == name {
            return parse_value(
                &attribute.normalized_value(XmlVersion::Implicit1_0).map_err(wrap_xml_error)?,
                name,
            )
            .map(Some);
        }
    }
    Ok(None)
}

fn require_attribute<T: FromStr>(element: &BytesStart, name: &str) -> Result<T> {
    let describe = || format!("a <{}> has no attribute {name}", element.local_name());
    find_attribute(element, name)?.ok_or_else(|| Error::corrupt_data(describe()))
}

fn require_attributes<T: FromStr + Default + Copy, const N: usize>(
    element: &BytesStart,
    names: [&str; N],
) -> Result<[T; N]> {
    let mut values = [T::default(); N];
    for (value, name) in values.iter_mut().zip(names) {
        *value = require_attribute(element, name)?;
    }
    Ok(values)
}

fn parse_reference(element: &BytesStart, id_name: &str, path_name: &str) -> Result<Reference> {
    let mut transform = IDENTITY;
    if let Some(text) = find_attribute::<String>(element, "transform")? {
        let mut words = text.split_ascii_whitespace();
        for value in transform.as_flattened_mut() {
            *value = parse_value(words.next().unwrap_or(""), "transform value")?;
        }
    }
    Ok(Reference {
        id: require_attribute(element, id_name)?,
        path: find_attribute(element, path_name)?,
        transform,
    })
}

fn parse_unit(element: &BytesStart) -> Result<f64> {
    match find_attribute::<String>(element, "unit")?.as_deref() {
        Some("micron") => Ok(0.001),
        None | Some("millimeter") => Ok(1.0),
        Some("centimeter") => Ok(10.0),
        Some("inch") => Ok(25.4),
        Some("foot") => Ok(304.8),
        Some("meter") => Ok(1000.0),
        Some(unit) => Err(Error::corrupt_data(format!("{unit:?} is not a 3MF unit"))),
    }
}

#[derive(Default)]
struct Parser {
    model: Model,
    /// The id of the object or slice stack that is open.
    id: u32,
    object: Object,
    stack: SliceStack,
    slice: Option<Slice>,
    slice_vertices: Vec<[f64; 2]>,
    polygon: Vec<usize>,
    element_count: u64,
}

pub(super) fn parse_model(input: impl BufRead) -> Result<Model> {
    let mut parser = Parser::default();
    visit_elements(input, |name, element| match element {
        Some(element) => parser.open_element(name, element),
        None => parser.close_element(name),
    })?;
    Ok(parser.model)
}

impl Parser {
    fn open_element(&mut self, name: &str, element: &BytesStart) -> Result<()> {
        self.element_count += 1;
        ensure_within_limit(self.element_count, 2 * MAX_TRIANGLES, "XML elements")?;
        match name {
            "model" => self.model.millimetres_per_unit = parse_unit(element)?,
            "vertex" if self.slice.is_some() => {
                self.slice_vertices.push(require_attributes(element, ["x", "y"])?)
            }
            "vertex" => self.object.vertices.push(require_attributes(element, ["x", "y", "z"])?),
            "triangle" => self.object.triangles.push(require_attributes(element, ["v1", "v2", "v3"])?),
            "object" => {
                let get_text = |name| {
                    find_attribute::<String>(element, name).map(|text| text.filter(|text| !text.is_empty()))
                };
                self.id = require_attribute(element, "id")?;
                self.object = Object {
                    name: get_text("name")?.or(get_text("partnumber")?),
                    is_support: get_text("type")?.is_some_and(|kind| kind.ends_with("support")),
                    is_low_resolution: get_text("meshresolution")?.is_some_and(|value| value == "lowres"),
                    stack_id: find_attribute(element, "slicestackid")?,
                    ..Object::default()
                };
            }
            "component" => self.object.components.push(parse_reference(element, "objectid", "path")?),
            "item" => self.model.items.push(parse_reference(element, "objectid", "path")?),
            "slicestack" => {
                self.id = require_attribute(element, "id")?;
                self.stack.bottom = find_attribute(element, "zbottom")?.unwrap_or(0.0);
            }
            "sliceref" => self.stack.references.push(parse_reference(element, "slicestackid", "slicepath")?),
            "slice" => {
                self.slice_vertices.clear();
                self.slice = Some(Slice { top: require_attribute(element, "ztop")?, ..Slice::default() });
            }
            "polygon" => self.polygon = vec![require_attribute(element, "startv")?],
            "segment" => self.polygon.push(require_attribute(element, "v2")?),
            "beamlattice" | "booleanshape" | "displacementmesh" | "levelset"
                if self.object.stack_id.is_none() =>
            {
                return Err(Error::unsupported_format(format!(
                    "3MF <{name}> is not supported: export a mesh or slices"
                )));
            }
            _ => {}
        }
        Ok(())
    }

    fn close_element(&mut self, name: &str) -> Result<()> {
        match name {
            "object" => {
                self.model.objects.insert(self.id, std::mem::take(&mut self.object));
                ensure_within_limit(self.model.objects.len() as u64, MAX_BODIES as u64, "objects")?;
            }
            "slicestack" => {
                self.model.stacks.insert(self.id, std::mem::take(&mut self.stack));
            }
            "slice" => {
                self.stack.slices.extend(self.slice.take());
                ensure_within_limit(self.stack.slices.len() as u64, MAX_LAYERS as u64, "layers")?;
            }
            "polygon" => {
                let points = self.polygon.iter().map(|&index| self.slice_vertices.get(index).copied());
                let (Some(slice), Some(points)) = (&mut self.slice, points.collect::<Option<Vec<_>>>())
                else {
                    return Err(Error::corrupt_data(
                        "a <polygon> refers to a vertex that its slice does not have",
                    ));
                };
                let is_closed = points.len() > 3 && points.first() == points.last();
                if is_closed { slice.shape.contours.push(points) } else { slice.shape.lines.push(points) }
            }
            _ => {}
        }
        Ok(())
    }
}
