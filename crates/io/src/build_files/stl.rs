//! STL, in millimetres. The `stl_io` crate is not used, because it drops all but the first solid of an ASCII
//! file, and takes a binary file whose header starts with `solid ` for ASCII.

use super::{BuildFile, FileStatistics, MAX_BODIES, MAX_TRIANGLES, ensure_within_limit, parse_value};
use meltwatch_core::{Error, Result};
use meltwatch_geometry::{GeometryBuilder, Mesh};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};

const HEADER_BYTES: u64 = 84;
const TRIANGLE_BYTES: u64 = 50;
const MAX_LINE_BYTES: u64 = 1 << 16;

/// A name, and three vertices for each triangle.
type Solid = (String, Vec<[f32; 3]>);

pub(super) fn read_stl(
    file: &BuildFile,
    mut builder: GeometryBuilder,
) -> Result<(GeometryBuilder, FileStatistics)> {
    let mut reader = BufReader::new(File::open(file.path)?);
    let (length, mut header) = (reader.get_ref().metadata()?.len(), Vec::new());
    reader.by_ref().take(HEADER_BYTES).read_to_end(&mut header)?;
    // The triangle count of a binary file within the limit has a byte below 9, which no text has.
    let is_text = header.iter().all(|&byte| byte >= b'\t');
    let (format, solids) = match header.last_chunk() {
        Some(&count) if !is_text && length >= HEADER_BYTES => (
            "STL, binary",
            vec![(String::new(), read_binary(reader, u32::from_le_bytes(count).into(), length)?)],
        ),
        _ => {
            reader.rewind()?;
            ("STL, ASCII", read_ascii(reader)?)
        }
    };
    let triangle_count = solids.iter().map(|(_, vertices)| vertices.len() as u64 / 3).sum();
    if triangle_count == 0 {
        return Err(Error::corrupt_data("has no STL triangle"));
    }
    for (name, mesh) in assemble_meshes(solids)? {
        let name = if name.is_empty() { file.stem.clone() } else { name };
        builder = builder.mesh(&name, file.get_role(&name), mesh);
    }
    Ok((builder, FileStatistics { format, triangle_count, ..FileStatistics::default() }))
}

/// Closed solids with different names are separate bodies. Otherwise the solids are patches or shells of one.
fn assemble_meshes(solids: Vec<Solid>) -> Result<Vec<(String, Mesh)>> {
    let to_mesh = |vertices: Vec<[f32; 3]>| {
        let triangles =
            (0..vertices.len() as u32).step_by(3).map(|first| [first, first + 1, first + 2]).collect();
        Mesh::new(vertices, triangles)
    };
    if solids.iter().any(|(name, _)| *name != solids[0].0) {
        let meshes = solids.iter().map(|(name, vertices)| Ok((name.clone(), to_mesh(vertices.clone())?)));
        let meshes: Vec<_> = meshes.collect::<Result<_>>()?;
        if meshes.iter().all(|(_, mesh)| mesh.is_closed()) {
            return Ok(meshes);
        }
    }
    Ok(vec![(String::new(), to_mesh(solids.into_iter().flat_map(|(_, vertices)| vertices).collect())?)])
}

fn read_binary(mut reader: impl Read, triangle_count: u64, length: u64) -> Result<Vec<[f32; 3]>> {
    let stored_count = (length - HEADER_BYTES) / TRIANGLE_BYTES;
    if stored_count != triangle_count {
        return Err(Error::corrupt_data(format!(
            "is truncated or not STL: its header states {triangle_count} triangles, but its {length} bytes hold {stored_count}"
        )));
    }
    ensure_within_limit(triangle_count, MAX_TRIANGLES, "triangles")?;
    let (mut vertices, mut record) =
        (Vec::with_capacity(3 * triangle_count as usize), [0; TRIANGLE_BYTES as usize]);
    for _ in 0..triangle_count {
        reader.read_exact(&mut record)?;
        // The stored normal is ignored: the order of the vertices gives it.
        let values = record.as_chunks().0;
        vertices
            .extend([3, 6, 9].map(|first| [0, 1, 2].map(|axis| f32::from_le_bytes(values[first + axis]))));
    }
    Ok(vertices)
}

fn read_ascii(mut reader: impl BufRead) -> Result<Vec<Solid>> {
    let (mut solids, mut current, mut bytes) = (Vec::new(), None::<Solid>, Vec::new());
    let mut vertex_count = 0;
    for line_number in 1u64.. {
        bytes.clear();
        if reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim();
        let (keyword, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let context = |error: Error| error.with_context(format_args!("line {line_number}"));
        match (keyword.to_ascii_lowercase().as_str(), &mut current) {
            ("solid", None) => current = Some((rest.trim().into(), Vec::new())),
            ("vertex", Some((_, vertices))) => {
                let mut words = rest.split_ascii_whitespace();
                let [x, y, z] =
                    [(); 3].map(|()| parse_value(words.next().unwrap_or(""), "coordinate").map_err(context));
                vertices.push([x?, y?, z?]);
                vertex_count += 1;
                ensure_within_limit(vertex_count / 3, MAX_TRIANGLES, "triangles")?;
            }
            ("endsolid", Some((_, vertices))) if vertices.len() % 3 == 0 => {
                solids.extend(current.take().filter(|(_, vertices)| !vertices.is_empty()));
                ensure_within_limit(solids.len() as u64, MAX_BODIES as u64, "solids")?;
            }
            ("facet" | "outer" | "endloop" | "endfacet" | "color", Some((_, vertices)))
                if vertices.len() % 3 == 0 => {}
            ("", _) => {}
            _ => return Err(context(Error::corrupt_data("expected an STL solid of triangular facets"))),
        }
    }
    if current.is_some() {
        return Err(Error::corrupt_data("is truncated: it has no `endsolid`"));
    }
    Ok(solids)
}
