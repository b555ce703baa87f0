//! Bodies that are already sliced into layers.

use crate::Outline;
use crate::builder::hash_values;
use meltwatch_core::Result;

/// Heights closer than this are equal: files store them in single precision or rounded to micrometres.
pub(crate) const HEIGHT_TOLERANCE_MM: f64 = 1e-4;

/// One layer of one body.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slice {
    /// The height of the layer's top, in millimetres. Its bottom is the top of the previous slice.
    pub top: f64,
    /// The cross-section.
    pub shape: Outline,
}

/// Supplies slices on demand, so that a large file need not be held in memory.
pub trait SliceReader: Send + Sync {
    /// The top of each layer in millimetres, strictly increasing.
    fn layer_tops(&self) -> &[f64];

    /// The outlines in the layer at `index`, each with the index of its body among this reader's bodies.
    fn read_layer(&self, index: usize) -> Result<Vec<(usize, Outline)>>;

    /// A hash of the coordinates, for [`Geometry::fingerprint`](crate::Geometry::fingerprint).
    fn checksum(&self) -> u64;
}

/// The bottom of the first layer, which files do not state. That layer is as thick as the second, or rests
/// on the plate if no other layer fits below it.
pub fn estimate_bottom(layer_tops: &[f64]) -> f64 {
    match *layer_tops {
        [first, second, ..] if first <= 0.0 || first > 1.99 * (second - first) => 2.0 * first - second,
        _ => 0.0,
    }
}

/// The index of the layer with `bottom < z <= top`.
pub(crate) fn find_layer(bottom: f64, tops: &[f64], z: f64) -> Option<usize> {
    let z = z - HEIGHT_TOLERANCE_MM;
    let index = tops.partition_point(|&top| top < z);
    (z > bottom && index < tops.len()).then_some(index)
}

/// The slices of one body, in memory.
pub(crate) struct SliceList {
    pub tops: Vec<f64>,
    pub outlines: Vec<Outline>,
}

impl SliceReader for SliceList {
    fn layer_tops(&self) -> &[f64] {
        &self.tops
    }

    fn read_layer(&self, index: usize) -> Result<Vec<(usize, Outline)>> {
        Ok(vec![(0, self.outlines[index].clone())])
    }

    fn checksum(&self) -> u64 {
        let coordinates = self.outlines.iter().flat_map(Outline::points).flatten();
        hash_values(coordinates.chain(self.tops.iter().copied()).map(f64::to_bits))
    }
}
