//! The parameters of a monitor.

use super::{InspectorParams, Monitor};
use crate::segmenter::Segmenter;
use meltwatch_core::{Calibration, Error, Result, check};
use meltwatch_geometry::Geometry;
use std::sync::Arc;

/// The parameters of a [`Monitor`].
#[derive(Clone, Debug)]
#[must_use]
pub struct MonitorParams {
    inspector: InspectorParams,
    pub(super) pixel_size: Option<f64>,
    pub(super) layer_height: Option<f64>,
    pub(super) geometry: Option<Geometry>,
    pub(super) calibration: Option<Calibration>,
    pub(super) channel_layers: usize,
    pub(super) departure: f32,
    pub(super) retain_layers: bool,
    pub(super) use_history: bool,
    pub(super) first_layer: Option<u64>,
}

impl Default for MonitorParams {
    fn default() -> Self {
        Self {
            inspector: InspectorParams::default(),
            pixel_size: None,
            layer_height: None,
            geometry: None,
            calibration: None,
            channel_layers: 10,
            departure: 0.12,
            retain_layers: true,
            use_history: true,
            first_layer: None,
        }
    }
}

impl MonitorParams {
    /// The side of a pixel in millimetres. Default unknown.
    pub fn pixel_size(self, pixel_size: impl Into<Option<f64>>) -> Self {
        Self { pixel_size: pixel_size.into(), ..self }
    }

    /// The thickness of a layer in millimetres. A layer with no stated height has its top at its number times this,
    /// or one layer higher if the numbers start at 0. Default unknown.
    pub fn layer_height(self, layer_height: impl Into<Option<f64>>) -> Self {
        Self { layer_height: layer_height.into(), ..self }
    }

    /// The nominal build. It needs `calibration`, or `pixel_size` so that the images can be aligned with it.
    pub fn geometry(self, geometry: impl Into<Option<Geometry>>) -> Self {
        Self { geometry: geometry.into(), ..self }
    }

    /// The map from pixels to the plate. Default: found from `geometry`, or else the image's own axes.
    pub fn calibration(self, calibration: impl Into<Option<Calibration>>) -> Self {
        Self { calibration: calibration.into(), ..self }
    }

    /// As [`InspectorParams::segmenter`].
    pub fn segmenter(self, segmenter: impl Into<Arc<Segmenter>>) -> Self {
        Self { inspector: self.inspector.segmenter(segmenter), ..self }
    }

    /// As [`InspectorParams::contrast`].
    pub fn contrast(self, contrast: f32) -> Self {
        Self { inspector: self.inspector.contrast(contrast), ..self }
    }

    /// As [`InspectorParams::significance`].
    pub fn significance(self, significance: f32) -> Self {
        Self { inspector: self.inspector.significance(significance), ..self }
    }

    /// Whether each report holds the model's probabilities. Default false.
    pub fn probabilities(mut self, probabilities: bool) -> Self {
        self.inspector.probabilities = probabilities;
        self
    }

    /// Without a nominal cross-section, the number of layers from which an open hole may be designed. Default 10.
    pub fn channel_layers(self, channel_layers: usize) -> Self {
        Self { channel_layers, ..self }
    }

    /// The least relative change of level that is a departure. Default 0.12.
    pub fn departure(self, departure: f32) -> Self {
        Self { departure, ..self }
    }

    /// Whether [`Monitor::results`] holds every indication and the runs of every layer's masks, as CT correlation
    /// needs. Otherwise it holds the 200 most severe indications, and memory does not grow. Default true.
    pub fn retain_layers(self, retain_layers: bool) -> Self {
        Self { retain_layers, ..self }
    }

    /// Whether the layers are one build. If not, each image is assessed by itself. Default true.
    pub fn use_history(self, use_history: bool) -> Self {
        Self { use_history, ..self }
    }

    /// The number of the build's first layer, which tells whether numbers start at 0. Default: the first one pushed.
    pub fn first_layer(self, first_layer: impl Into<Option<u64>>) -> Self {
        Self { first_layer: first_layer.into(), ..self }
    }

    /// Validates the parameters.
    pub fn build(self) -> Result<Monitor> {
        self.pixel_size.map_or(Ok(()), |size| check::ensure_positive("pixel_size", size))?;
        self.layer_height.map_or(Ok(()), |height| check::ensure_positive("layer_height", height))?;
        check::ensure(self.channel_layers > 0, "channel_layers", self.channel_layers, "at least 1")?;
        check::ensure_positive("departure", self.departure)?;
        let calibration = match (self.calibration, self.pixel_size, &self.geometry) {
            (None, Some(size), None) => Some(Calibration::from_pixel_size(size)?),
            (None, None, Some(_)) => {
                return Err(Error::ambiguous_input(
                    "build files need `pixel_size` or `calibration`",
                    "pixel_size",
                ));
            }
            (calibration, ..) => calibration,
        };
        let inspector = self.inspector.clone().build()?;
        inspector.segmenter().map_or(Ok(()), |model| model.check_pixel_size(self.pixel_size))?;
        Ok(Monitor::new(self, inspector, calibration))
    }
}
