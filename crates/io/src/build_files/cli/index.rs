//! One pass over a Common Layer Interface file, which checks it and finds its layers and bodies.

use super::header::Header;
use super::{Command, CommandReader, MAX_LAYER_BYTES, PathKind, to_signed};
use crate::build_files::{FileStatistics, MAX_BODIES, MAX_LAYERS, ensure_within_limit};
use meltwatch_core::{Error, Result};
use meltwatch_geometry::{Extent, MAX_COORDINATE_MM, estimate_bottom};
use std::collections::BTreeMap;
use std::io::BufRead;

#[derive(Default)]
pub(super) struct Index {
    pub layer_tops: Vec<f64>,
    /// The file offset of each layer's first command, and finally that of the end of the geometry.
    pub offsets: Vec<u64>,
    /// The bounds of each id that has geometry.
    pub bounds: BTreeMap<i64, Extent>,
    /// Whether short coordinates are signed.
    pub is_signed: bool,
    pub checksum: u64,
    pub statistics: FileStatistics,
}

pub(super) fn build_index(
    header: &Header,
    mut commands: CommandReader<impl BufRead>,
    length: u64,
) -> Result<Index> {
    let (mut index, mut hasher) = (Index::default(), crc32fast::Hasher::new());
    // By id, with short coordinates as unsigned and as signed. z is the index of the layer.
    let mut extents = BTreeMap::<i64, [Extent; 2]>::new();
    let mut layer_count = 0;
    let end = loop {
        let offset = length - commands.remaining;
        let context = |error: Error| error.with_context(format_args!("at byte {offset}"));
        ensure_within_limit(
            offset - index.offsets.last().unwrap_or(&offset),
            MAX_LAYER_BYTES,
            "bytes in one layer",
        )?;
        match commands.read_command().map_err(context)? {
            Command::End => break offset,
            Command::Other => {}
            Command::Layer(height) => {
                layer_count += 1;
                ensure_within_limit(layer_count, MAX_LAYERS as u64, "layers")?;
                // Rounding removes the error of single precision.
                let top = (height * header.units * 1e5).round() / 1e5;
                hasher.update(&top.to_le_bytes());
                index.add_layer(top, offset).map_err(context)?;
            }
            Command::Path { id, kind, is_short } => {
                let layer = index.layer_tops.len().checked_sub(1);
                let layer = layer
                    .ok_or_else(|| context(Error::corrupt_data("has geometry before its first layer")))?;
                let points = &commands.points;
                if !points
                    .as_flattened()
                    .iter()
                    .all(|value| (value * header.units).abs() <= MAX_COORDINATE_MM)
                {
                    let message = format!("a coordinate is not within {MAX_COORDINATE_MM} mm of the origin");
                    return Err(context(Error::corrupt_data(message)));
                }
                hasher.update(bytemuck::cast_slice(points));
                let measure = |convert: fn(f64) -> f64| {
                    Extent::from_points(points.iter().map(|&[x, y]| [convert(x), convert(y), layer as f64]))
                };
                let unsigned = measure(|value| value);
                let [first, second] = extents.entry(id).or_insert([Extent::EMPTY; 2]);
                (*first, *second) = (
                    first.union(unsigned),
                    second.union(if is_short { measure(to_signed) } else { unsigned }),
                );
                ensure_within_limit(extents.len() as u64, MAX_BODIES as u64, "ids")?;
                match kind {
                    PathKind::Hatches => index.statistics.hatch_count += points.len() as u64 / 2,
                    PathKind::Open => index.statistics.open_polyline_count += 1,
                    PathKind::Boundary | PathKind::Hole => index.statistics.closed_polyline_count += 1,
                }
            }
        }
    };
    // The binary encoding has no end marker, so only the count reveals a cut between two commands.
    if let Some(stated) = header.layer_count.filter(|&stated| header.is_binary && stated > layer_count) {
        return Err(Error::corrupt_data(format!(
            "is truncated: it states {stated} layers, but has {layer_count}"
        )));
    }
    extents.retain(|_, [extent, _]| !extent.is_empty());
    if extents.is_empty() {
        return Err(Error::input("has no polyline and no hatch"));
    }
    index.offsets.push(end);
    index.checksum = hasher.finalize().into();
    index.statistics.layer_count = Some(layer_count as usize);
    index.statistics.top_z_mm = index.layer_tops.last().copied();
    index.resolve_bounds(header, &extents);
    Ok(index)
}

impl Index {
    /// A repeated height continues its layer.
    fn add_layer(&mut self, top: f64, offset: u64) -> Result<()> {
        let previous = self.layer_tops.last().copied().unwrap_or(-MAX_COORDINATE_MM);
        if !(previous..=MAX_COORDINATE_MM).contains(&top) {
            let message =
                format!("a layer's height must be from {previous} to {MAX_COORDINATE_MM} mm, got {top:.5}");
            return Err(Error::corrupt_data(message));
        }
        if top > previous {
            self.layer_tops.push(top);
            self.offsets.push(offset);
        }
        Ok(())
    }

    /// The format says that short coordinates are unsigned, but slicers also write signed ones. The right
    /// reading agrees with `$$DIMENSION`; without that, it is the one in which the build does not wrap around.
    fn resolve_bounds(&mut self, header: &Header, extents: &BTreeMap<i64, [Extent; 2]>) {
        let [unsigned_error, signed_error] = [0, 1].map(|reading| {
            let extent = extents.values().map(|pair| pair[reading]).fold(Extent::EMPTY, Extent::union);
            let errors = (0..2).map(|axis| match header.dimension {
                Some(stated) => {
                    let excess = (stated[axis] / header.units - extent.min[axis]).max(0.0);
                    excess + (extent.max[axis] - stated[axis + 3] / header.units).max(0.0)
                }
                None => extent.size()[axis],
            });
            errors.sum::<f64>()
        });
        self.is_signed = signed_error < unsigned_error;
        let (tops, bottom) = (&self.layer_tops, estimate_bottom(&self.layer_tops));
        for (&id, pair) in extents {
            let Extent { min, max } = pair[usize::from(self.is_signed)];
            let heights = [tops[..min[2] as usize].last().copied().unwrap_or(bottom), tops[max[2] as usize]];
            let [min, max] = [(min, heights[0]), (max, heights[1])]
                .map(|([x, y, _], z)| [x * header.units, y * header.units, z]);
            self.bounds.insert(id, Extent { min, max });
        }
    }
}
