//! Measures one layer by itself.

use super::cells::{CellMeans, InteriorCells};
use super::input::{LayerFailure, LayerInput};
use super::measurement::{Island, LayerMeasurement};
use super::nominal::NominalLayer;
use super::{Monitor, sensor};
use crate::parts::{OutlineMethod, Parts, flatten_background, is_blank, split_mask};
use crate::run_map::subtract_runs;
use crate::segmenter::Segmenter;
use meltwatch_core::{Error, Image, Pixel, PixelView, Result, UnassessedReason, check};
use meltwatch_regions::runs::{area, union};
use meltwatch_regions::{Connectivity, Labeller, Run, Threshold};
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The parameters of the search for hot and cold regions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SearchParams {
    pub contrast: f32,
    pub significance: f32,
}

impl Default for SearchParams {
    fn default() -> Self {
        Self { contrast: 0.2, significance: 5.9 }
    }
}

/// The number and name of each class of anomaly. The last two are missing and extra material.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct AnomalyClasses(pub Vec<(u8, String)>);

impl AnomalyClasses {
    pub const HOT: u8 = 1;
    pub const COLD: u8 = 2;

    fn new(mut classes: Vec<(u8, String)>) -> Self {
        let last = classes.last().map_or(0, |&(number, _)| number);
        classes.extend([(last.saturating_add(1), "missed".into()), (last.saturating_add(2), "extra".into())]);
        Self(classes)
    }

    pub fn missed(&self) -> u8 {
        self.0[self.0.len() - 2].0
    }

    pub fn extra(&self) -> u8 {
        self.0[self.0.len() - 1].0
    }

    pub fn name(&self, class: u8) -> &str {
        self.0.iter().find(|&&(number, _)| number == class).map_or("", |(_, name)| name)
    }
}

impl Default for AnomalyClasses {
    fn default() -> Self {
        Self::new(vec![(Self::HOT, "hot".into()), (Self::COLD, "cold".into())])
    }
}

/// The parameters of an [`Inspector`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct InspectorParams {
    segmenter: Option<Arc<Segmenter>>,
    search: SearchParams,
    pub(super) probabilities: bool,
}

impl InspectorParams {
    /// Finds anomalies with a trained model, in place of the search for hot and cold regions.
    pub fn segmenter(self, segmenter: impl Into<Arc<Segmenter>>) -> Self {
        Self { segmenter: Some(segmenter.into()), ..self }
    }

    /// The fraction by which the faintest flaw to be found is off its expected signal. Default 0.2.
    pub fn contrast(mut self, contrast: f32) -> Self {
        self.search.contrast = contrast;
        self
    }

    /// The number of standard deviations from which a deviation is flagged. Default 5.9.
    pub fn significance(mut self, significance: f32) -> Self {
        self.search.significance = significance;
        self
    }

    /// Validates the parameters.
    pub fn build(self) -> Result<Inspector> {
        check::ensure_in_range("contrast", self.search.contrast, 0.02..=1.0)?;
        check::ensure_in_range("significance", self.search.significance, 1.0..=15.0)?;
        check::ensure(
            !self.probabilities || self.segmenter.is_some(),
            "probabilities",
            true,
            "false without a model",
        )?;
        let classes = self.segmenter.as_ref().map_or_else(AnomalyClasses::default, |model| {
            AnomalyClasses::new(
                model.classes().iter().skip(1).map(|class| (class.number, class.name.clone())).collect(),
            )
        });
        Ok(Inspector { params: self, classes })
    }
}

/// The result of inspecting one layer with no history.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inspection {
    /// Each pixel's [class](Inspector::classes): 0 where it is normal or was not assessed.
    pub mask: Array2<u8>,
    /// The pixels that were not assessed; `None` if all were.
    pub unassessed: Option<Array2<bool>>,
    /// The parts.
    pub parts: Parts,
    /// The argument of [`Monitor::push`], which assesses the layer again with its history.
    pub findings: LayerMeasurement,
}

/// Finds the parts and the anomalies of single layers. It keeps no state, so threads can share one.
#[derive(Clone, Debug)]
pub struct Inspector {
    params: InspectorParams,
    pub(super) classes: AnomalyClasses,
}

impl Inspector {
    /// The default parameters, with no model.
    pub fn params() -> InspectorParams {
        InspectorParams::default()
    }

    /// The number and name of each class of anomaly: the model's, or else `hot` and `cold`; then `missed` and `extra`.
    pub fn classes(&self) -> &[(u8, String)] {
        &self.classes.0
    }

    /// The model, if there is one.
    pub fn segmenter(&self) -> Option<&Segmenter> {
        self.params.segmenter.as_deref()
    }

    /// Inspects a layer against its geometry and surroundings.
    pub fn inspect<P: Pixel>(&self, layer: ArrayView2<P>) -> Result<Inspection> {
        self.inspect_input(layer.into())
    }

    /// Inspects a layer that has as many channels as the model, with the `nominal` cross-section if it is known.
    pub fn inspect_channels(
        &self,
        channels: &[Image],
        nominal: Option<ArrayView2<u8>>,
    ) -> Result<Inspection> {
        let input = LayerInput::from_channels(channels.iter().map(Image::view));
        self.inspect_input(input.nominal_mask(nominal.as_ref().map(|mask| mask.view())))
    }

    fn inspect_input(&self, input: LayerInput) -> Result<Inspection> {
        let dim = self.check_input(&input)?;
        let sections = input.nominal_mask.map(|mask| split_mask(mask, dim)).transpose()?;
        let (findings, parts) = self.measure(&input, sections.map(NominalLayer::from_sections), None)?;
        let report = Monitor::params().use_history(false).build()?.push(0, None, &findings)?;
        Ok(Inspection { mask: report.mask(), unassessed: report.unassessed_mask(), parts, findings })
    }

    /// The layer's (rows, columns), if its channels suit the model.
    pub(super) fn check_input(&self, input: &LayerInput) -> Result<(usize, usize)> {
        let (actual, expected) = (input.channels.len(), self.segmenter().map_or(1, Segmenter::channels));
        match input.channels.first().map(PixelView::dim) {
            Some((0, _) | (_, 0)) => Err(Error::shape_mismatch("the layer has no pixels")),
            Some(dim) if actual == expected => Ok(dim),
            _ => Err(Error::shape_mismatch(format!("expected {expected} channel(s), got {actual}"))),
        }
    }

    pub(super) fn new_measurement(
        &self,
        dim: (usize, usize),
        failure: Option<LayerFailure>,
    ) -> LayerMeasurement {
        LayerMeasurement {
            dim,
            failure,
            params: self.params.search,
            classes: self.classes.clone(),
            ..Default::default()
        }
    }

    /// Measures an input that has passed [`check_input`](Self::check_input).
    pub(super) fn measure(
        &self,
        input: &LayerInput,
        nominal: Option<NominalLayer>,
        pixel_size: Option<f64>,
    ) -> Result<(LayerMeasurement, Parts)> {
        let original = input.channels[0];
        let flattened = flatten_background(original);
        let layer =
            flattened.as_ref().map_or_else(|| crate::parts::reborrow(&original), |image| image.view().into());
        let detected = Parts::detect_on_even_background(layer, OutlineMethod::Gradient);
        // A model of photographs assesses an image in which no part is detected.
        let expects_parts = self.segmenter().is_none_or(Segmenter::dark_bed);
        if let Some(failure) = find_failure(layer, &detected, nominal.as_ref(), expects_parts) {
            return Ok((self.new_measurement(layer.dim(), Some(failure)), detected));
        }

        let mut result = self.new_measurement(layer.dim(), None);
        let not_finite = sensor::find_not_finite(layer);
        (result.specks, result.has_dark_background) =
            (detected.specks().to_vec(), detected.has_dark_background());
        let parts = match &nominal {
            Some(nominal) => {
                let parts = Parts::from_sections(layer, &nominal.sections, OutlineMethod::Gradient);
                let (islands, differences) = nominal.compare(layer, &parts, &detected, &not_finite);
                (result.islands, result.nominal) = (islands, Some(differences));
                result.unassessed.push((UnassessedReason::Unresolved, nominal.unresolved.clone()));
                parts
            }
            None => {
                let measure = |part| {
                    let mut island = Island::measure(layer, part, detected.background_level());
                    island.holes.retain(|hole| {
                        expects_parts && 2 * area(&subtract_runs(hole, &not_finite)) > area(hole)
                    });
                    island
                };
                result.islands = detected.parts().par_iter().with_min_len(8).map(measure).collect();
                detected
            }
        };
        result.solid = union(result.islands.iter().flat_map(|island| island.runs.iter().copied()));
        result.means = Arc::new(CellMeans::new(layer, parts.background_level()));
        result.interior = InteriorCells::new(layer, &result.solid, &result.means);
        result.has_noise = sensor::has_noise(original, &result.solid);
        result.focus =
            result.has_dark_background.then(|| sensor::estimate_focus(layer, &result.islands)).flatten();
        let saturated =
            sensor::find_saturated(original, &result.solid, input.metadata.white_level, result.has_noise);
        result
            .unassessed
            .extend([(UnassessedReason::Saturated, saturated), (UnassessedReason::NotFinite, not_finite)]);

        if let Some(model) = self.segmenter() {
            let own_parts = match (model.outline_method(), &nominal) {
                (OutlineMethod::Gradient, _) => None,
                (method, Some(nominal)) => Some(Parts::from_sections(original, &nominal.sections, method)),
                (method, None) => Some(Parts::detect_with(original, method)),
            };
            self.apply_model(
                model,
                &input.channels,
                own_parts.as_ref().unwrap_or(&parts),
                pixel_size,
                &mut result,
            )?;
        }
        Ok((result, parts))
    }

    fn apply_model(
        &self,
        model: &Segmenter,
        channels: &[PixelView],
        parts: &Parts,
        pixel_size: Option<f64>,
        result: &mut LayerMeasurement,
    ) -> Result<()> {
        let segmentation = match model
            .check_pixel_size(pixel_size)
            .and_then(|()| model.segment_views(channels, Some(parts)))
        {
            Err(error) if error.kind() == meltwatch_core::ErrorKind::ModelMismatch => {
                // Clipping removes the texture, which is no fault of the model.
                let is_clipped = |(reason, runs): &(_, Vec<Run>)| {
                    *reason == UnassessedReason::Saturated && 4 * area(runs) > area(&result.solid)
                };
                result.failure = Some(match result.unassessed.iter().any(is_clipped) {
                    true => LayerFailure::new(UnassessedReason::Saturated, "the parts are saturated"),
                    false => LayerFailure::new(UnassessedReason::ModelMismatch, error),
                });
                return Ok(());
            }
            outcome => outcome?,
        };
        let mut labeller = Labeller::new(Connectivity::Eight);
        let mut to_runs = |mask: ArrayView2<u8>, value: u8| -> Vec<Run> {
            labeller.label(mask, &Threshold::between(value.into(), value.into())).runs().to_vec()
        };
        let classes = model.classes().iter().skip(1).map(|class| class.number);
        result.model_runs =
            Some(classes.map(|class| (class, to_runs(segmentation.classes.view(), class))).collect());
        if let Some(mask) = segmentation.unassessed {
            result.unassessed.push((UnassessedReason::NotFinite, to_runs(mask.mapv(u8::from).view(), 1)));
        }
        if self.params.probabilities {
            result.probabilities = Some(model.probability_maps(channels, Some(parts))?);
        }
        Ok(())
    }
}

fn find_failure(
    layer: PixelView,
    detected: &Parts,
    nominal: Option<&NominalLayer>,
    expects_parts: bool,
) -> Option<LayerFailure> {
    let is_empty = !detected.has_dark_background() && is_blank(layer);
    let (reason, message) = match nominal {
        _ if !is_empty && (!expects_parts || !detected.parts().is_empty()) => return None,
        Some(nominal) if nominal.sections.is_empty() => (UnassessedReason::Idle, "no part is to be exposed"),
        _ if is_empty => {
            (UnassessedReason::Dark, "the image holds one level and noise, as a dark camera's does")
        }
        _ if !detected.specks().is_empty() => (UnassessedReason::Unresolved, "no part detected, only specks"),
        _ => (UnassessedReason::Dark, "no part detected"),
    };
    Some(LayerFailure::new(reason, message))
}
