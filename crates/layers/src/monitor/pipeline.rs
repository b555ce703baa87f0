//! The monitor's entry points.

use super::assess::BuildHistory;
use super::input::LayerInput;
use super::inspector::AnomalyClasses;
use super::measurement::LayerMeasurement;
use super::nominal::NominalLayer;
use super::position::{LayerPosition, LayerSequence};
use super::report::LayerReport;
use super::results::BuildTotals;
use super::sensor::SensorCheck;
use super::{Inspector, MonitorParams};
use crate::parts::{is_blank, split_mask};
use meltwatch_core::{Calibration, Error, Progress, Result};
use meltwatch_geometry::{MaskAlignment, Rasteriser, align_layers, align_masks};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Everything that a [`Monitor`] has learnt from its layers. Serialise it to resume a build later.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MonitorState {
    pub(super) history: BuildHistory,
    pub(super) totals: BuildTotals,
    pub(super) sensor: SensorCheck,
    pub(super) classes: AnomalyClasses,
    pub(super) sequence: LayerSequence,
    pub(super) last: Option<LayerPosition>,
    pub(super) first_thickness: Option<f64>,
    /// The shape of the last assessed layer, and the checksum of the first.
    pub(super) dim: Option<(usize, usize)>,
    pub(super) fingerprint: Option<u64>,
    pub(super) calibration: Option<Calibration>,
    pub(super) alignment_residual: Option<f64>,
    pub(super) mask_alignment: Option<MaskAlignment>,
}

/// Assesses the layers of a build in order, against an image expected from their geometry and history.
/// Its memory grows with the area of the parts and with what it finds, but not with the number of layers.
#[derive(Clone, Debug)]
pub struct Monitor {
    pub(super) params: MonitorParams,
    inspector: Inspector,
    pub(super) state: MonitorState,
}

impl Monitor {
    /// The default parameters.
    pub fn params() -> MonitorParams {
        MonitorParams::default()
    }

    pub(super) fn new(params: MonitorParams, inspector: Inspector, calibration: Option<Calibration>) -> Self {
        let (classes, sequence) = (inspector.classes.clone(), LayerSequence::new(params.first_layer));
        let state = MonitorState { calibration, classes, sequence, ..MonitorState::default() };
        Self { params, inspector, state }
    }

    /// The stage that measures each layer, with the model and the classes.
    pub fn inspector(&self) -> &Inspector {
        &self.inspector
    }

    /// The map from pixels to the plate, once it is known.
    pub fn calibration(&self) -> Option<Calibration> {
        self.state.calibration
    }

    /// The state to [`restore`](Self::restore) later.
    pub fn state(&self) -> &MonitorState {
        &self.state
    }

    /// Continues from the state of a monitor that had the same parameters.
    pub fn restore(&mut self, state: MonitorState) {
        self.state = state;
    }

    /// Assesses layer `number`, which must be higher than the last. The report is final.
    pub fn push_layer<'a>(&mut self, number: u64, layer: impl Into<LayerInput<'a>>) -> Result<LayerReport> {
        let mut reports = self.push_layers(&[(number, layer.into())], &Progress::default())?;
        Ok(reports.remove(0))
    }

    /// As [`push_layer`](Self::push_layer) for each of `layers` in turn, but measures them in parallel.
    pub fn push_layers(
        &mut self,
        layers: &[(u64, LayerInput)],
        progress: &Progress,
    ) -> Result<Vec<LayerReport>> {
        let (positions, sequence) = self.locate(layers)?;
        let mut calibrations = Vec::new();
        for (&position, (_, layer)) in positions.iter().zip(layers) {
            self.align_positioned(&[(position, layer)], progress)?;
            calibrations.push(self.state.calibration);
        }
        let measure = |((&position, calibration), (_, layer)): ((&LayerPosition, _), &(u64, LayerInput))| {
            progress.check_cancelled()?;
            self.measure(position, layer, calibration)
        };
        let inputs = positions.par_iter().zip(calibrations).zip(layers).with_max_len(1);
        let measurements: Vec<_> = inputs.map(measure).collect::<Result<_>>()?;
        progress.check_cancelled()?;
        let push = |(position, mut measurement): (_, LayerMeasurement)| {
            let report = self.push_positioned(position, &measurement)?;
            Ok(LayerReport { probabilities: measurement.probabilities.take(), ..report })
        };
        let reports = positions.into_iter().zip(measurements).map(push).collect::<Result<_>>()?;
        self.state.sequence = sequence;
        Ok(reports)
    }

    /// Assesses the [`findings`](super::Inspection::findings) of an [`Inspector`], which may have run on another
    /// thread. `height` is that of the layer's top. The monitor's own model and geometry are not applied to them.
    pub fn push(
        &mut self,
        number: u64,
        height: Option<f64>,
        findings: &LayerMeasurement,
    ) -> Result<LayerReport> {
        let stated = LayerPosition { number, height, thickness: self.params.layer_height };
        let position = self.state.sequence.advance(stated, self.params.geometry.as_ref())?;
        self.push_positioned(position, findings)
    }

    /// Aligns the images with the build files or the nominal masks, from a few layers spread over the build.
    /// Without this call, the first layer that is not blank is used.
    pub fn align(&mut self, layers: &[(u64, LayerInput)], progress: &Progress) -> Result<()> {
        let positioned = self.locate(layers)?.0.into_iter().zip(layers.iter().map(|(_, layer)| layer));
        self.align_positioned(&positioned.collect::<Vec<_>>(), progress)
    }

    /// The position of each of `layers`, and the sequence after them.
    fn locate(&self, layers: &[(u64, LayerInput)]) -> Result<(Vec<LayerPosition>, LayerSequence)> {
        let mut sequence = self.state.sequence;
        let locate = |(number, layer): &(u64, LayerInput)| {
            let thickness = layer.thickness.or(self.params.layer_height);
            let stated = LayerPosition { number: *number, height: layer.height, thickness };
            sequence.advance(stated, self.params.geometry.as_ref())
        };
        Ok((layers.iter().map(locate).collect::<Result<_>>()?, sequence))
    }

    fn align_positioned(
        &mut self,
        layers: &[(LayerPosition, &LayerInput)],
        progress: &Progress,
    ) -> Result<()> {
        let images = || {
            let read = layers
                .iter()
                .filter_map(|(position, layer)| Some((*position, *layer.channels.first()?, layer)));
            read.filter(|(_, image, _)| !is_blank(*image))
        };
        if let (Some(geometry), Some(pixel_size), None) =
            (&self.params.geometry, self.params.pixel_size, self.state.calibration)
        {
            let samples = images().map(|(position, image, _)| Ok((position.to_section_height()?, image)));
            let samples: Vec<_> = samples.collect::<Result<_>>()?;
            if !samples.is_empty() {
                let alignment = align_layers(geometry, &samples, pixel_size, progress)?;
                self.state.calibration = Some(alignment.calibration);
                self.state.alignment_residual = Some(alignment.residual_mm);
            }
        }
        if self.state.mask_alignment.is_none() && layers.iter().any(|(_, layer)| layer.nominal_mask.is_some())
        {
            let pairs: Vec<_> =
                images().filter_map(|(_, image, layer)| Some((layer.nominal_mask?, image))).collect();
            self.state.mask_alignment = (!pairs.is_empty()).then(|| align_masks(&pairs)).transpose()?;
        }
        Ok(())
    }

    fn measure(
        &self,
        position: LayerPosition,
        layer: &LayerInput,
        calibration: Option<Calibration>,
    ) -> Result<LayerMeasurement> {
        if layer.failure.is_some() {
            return Ok(self.inspector.new_measurement((0, 0), layer.failure.clone()));
        }
        let dim = self.inspector.check_input(layer)?;
        let nominal = match (layer.nominal_mask, self.params.geometry.as_ref().zip(calibration)) {
            (Some(_), Some(_)) => {
                return Err(Error::input("a layer has both a nominal mask and build files"));
            }
            (Some(mask), None) => {
                let alignment = self.state.mask_alignment.filter(|alignment| !alignment.is_identity());
                let aligned = alignment.map(|alignment| alignment.apply(mask));
                let sections =
                    split_mask(aligned.as_ref().map_or(mask.view(), |aligned| aligned.view()), dim)?;
                Some(NominalLayer::from_sections(sections))
            }
            (None, Some((geometry, calibration))) => {
                let rasteriser = Rasteriser::new(geometry, &calibration, dim).zones(false);
                Some(NominalLayer::from_raster(&rasteriser.rasterise(position.to_section_height()?)?))
            }
            (None, None) => None,
        };
        let centre = [dim.1 as f64 / 2.0, dim.0 as f64 / 2.0];
        let pixel_size =
            self.params.pixel_size.or(calibration.map(|calibration| calibration.pixel_size_at(centre)));
        Ok(self.inspector.measure(layer, nominal, pixel_size)?.0)
    }
}
