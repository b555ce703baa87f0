//! Where each layer is in the build.

use meltwatch_core::{Error, Result, check};
use meltwatch_geometry::Geometry;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct LayerPosition {
    pub number: u64,
    /// The height of its top in millimetres.
    pub height: Option<f64>,
    /// Unknown in the first layer, if it comes from the step in height.
    pub thickness: Option<f64>,
}

impl LayerPosition {
    /// The height at which the build files are sliced for this layer.
    pub fn to_section_height(self) -> Result<f64> {
        const MESSAGE: &str = "build files need the height of each layer: set `layer_height`";
        let height = self.height.ok_or_else(|| Error::ambiguous_input(MESSAGE, "layer_height"))?;
        // A thickness that is still unknown is taken as that of the thinnest layers in use.
        Ok(height - self.thickness.unwrap_or(0.02) / 2.0)
    }
}

/// Derives each layer's position from what is stated about it, and from the layer before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LayerSequence {
    last: Option<LayerPosition>,
    first_number: Option<u64>,
}

impl LayerSequence {
    pub fn new(first_number: Option<u64>) -> Self {
        Self { last: None, first_number }
    }

    pub fn advance(&mut self, stated: LayerPosition, geometry: Option<&Geometry>) -> Result<LayerPosition> {
        let LayerPosition { number, height, thickness } = stated;
        if let Some(last) = self.last {
            check::ensure(number > last.number, "number", number, format!("above {}", last.number))?;
        }
        thickness.map_or(Ok(()), |thickness| check::ensure_positive("thickness", thickness))?;
        let below = self.last.and_then(|last| Some((last.height?, (number - last.number) as f64)));
        if let Some(height) = height {
            let is_valid = height.is_finite() && below.is_none_or(|(below, _)| height > below);
            check::ensure(is_valid, "height", height, "finite and above that of the previous layer")?;
        }

        let ordinal = number.saturating_add((*self.first_number.get_or_insert(number) == 0).into());
        let sliced = geometry.and_then(|geometry| match height {
            Some(top) => geometry.layer_range(geometry.layer_at(top - 1e-3)?),
            None => geometry.layer_range(ordinal.try_into().ok()?),
        });
        let step = height.zip(below).map(|(height, (below, layer_count))| (height - below) / layer_count);
        let height =
            height.or(thickness.map(|thickness| thickness * ordinal as f64)).or(sliced.map(|[_, top]| top));
        let thickness = thickness.or(step).or(sliced.map(|[bottom, top]| top - bottom));
        Ok(*self.last.insert(LayerPosition { number, height, thickness }))
    }
}
