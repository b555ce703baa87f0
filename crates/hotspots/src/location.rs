//! Events in the plate frame: their coordinates, their parts, and the verdict on each part.

use crate::Event;
use crate::params::Config;
use meltwatch_core::{
    Calibration, Coverage, Error, PartVerdict, PlateFrame, Result, UnassessedReason, check,
};
use meltwatch_geometry::Geometry;
use std::collections::BTreeSet;

/// An event belongs to a part within this many pixels, plus its own radius, of it.
const PART_TOLERANCE_PIXELS: f64 = 2.0;
/// The most layers at which the parts are compared with the field of view.
const MAX_VIEW_LAYERS: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Locator {
    pub calibration: Option<Calibration>,
    pub geometry: Option<Geometry>,
    pub first_layer: Option<u32>,
    pub layer_height: Option<f64>,
}

impl Locator {
    pub fn validate(&self, has_logged_layers: bool) -> Result<()> {
        self.layer_height.iter().try_for_each(|&height| check::ensure_positive("layer_height", height))?;
        let require = |is_given: bool, what: &str, parameter: &'static str| {
            let message =
                || format!("{what} is unknown, so events cannot be located in the build: set `{parameter}`");
            if is_given { Ok(()) } else { Err(Error::ambiguous_input(message(), parameter)) }
        };
        if self.geometry.is_some() || self.layer_height.is_some() {
            require(self.first_layer.is_some() || has_logged_layers, "the layer", "first_layer")?;
        }
        let Some(geometry) = &self.geometry else { return Ok(()) };
        require(self.calibration.is_some(), "the camera's view of the plate", "calibration")?;
        let [bottom, top] = [geometry.bounds().min[2], geometry.bounds().max[2]];
        let is_sliced = geometry.layer_at(bottom.midpoint(top)).is_some();
        require(is_sliced || self.layer_height.is_some(), "the height of a layer", "layer_height")?;
        self.first_layer.iter().try_for_each(|&layer| {
            let is_in_build = self.layer_middle(layer).is_some_and(|z| (0.0..=top).contains(&z));
            check::ensure(
                is_in_build,
                "first_layer",
                layer,
                format_args!("a layer of the build, which is {top} mm high"),
            )
        })
    }

    /// The heights of a layer's bottom and top. Layers count from 1.
    pub fn layer_range(&self, layer: u32) -> Option<[f64; 2]> {
        let stated = self.geometry.as_ref().and_then(|geometry| geometry.layer_range(layer));
        stated.or_else(|| {
            self.layer_height.map(|height| [(f64::from(layer) - 1.0) * height, f64::from(layer) * height])
        })
    }

    fn layer_middle(&self, layer: u32) -> Option<f64> {
        self.layer_range(layer).map(|[bottom, top]| bottom.midpoint(top))
    }

    pub fn plate_frame(&self) -> PlateFrame {
        match (&self.calibration, &self.geometry) {
            (None, _) => PlateFrame::Unknown,
            (Some(_), None) => PlateFrame::Calibration,
            (Some(_), Some(geometry)) => PlateFrame::BuildFiles { fingerprint: geometry.fingerprint() },
        }
    }

    /// The largest size of a pixel on the plate, among the events and the centre of the view.
    pub fn resolution_mm(&self, events: &[Event], config: &Config) -> Option<f64> {
        let centre = [config.origin.1 + config.dim.1 / 2, config.origin.0 + config.dim.0 / 2]
            .map(|value| value as f64);
        let pixels = events.iter().map(|event| [event.x, event.y]).chain([centre]);
        self.calibration
            .and_then(|calibration| pixels.map(|pixel| calibration.pixel_size_at(pixel)).reduce(f64::max))
    }

    /// Sets the plate coordinates and the diameter, without allocating.
    pub fn locate(&self, event: &mut Event) {
        event.plate_z_mm = event.layer.and_then(|layer| self.layer_middle(layer));
        if let Some(calibration) = &self.calibration {
            let pixel = [event.x, event.y];
            [event.plate_x_mm, event.plate_y_mm] = calibration.pixel_to_plate(pixel).map(Some);
            event.diameter_mm =
                Some(2.0 * (event.area / std::f64::consts::PI).sqrt() * calibration.pixel_size_at(pixel));
        }
    }

    pub fn assign_parts(&self, events: &mut [Event]) -> Result<()> {
        let Some((geometry, calibration)) = self.geometry.as_ref().zip(self.calibration) else {
            return Ok(());
        };
        for events in events.chunk_by_mut(|a, b| a.layer == b.layer) {
            let Some(z) = events[0].plate_z_mm else { continue };
            let section = geometry.section(z)?;
            for event in events {
                let pixel = [event.x, event.y];
                let tolerance = PART_TOLERANCE_PIXELS * calibration.pixel_size_at(pixel)
                    + event.diameter_mm.unwrap_or(0.0) / 2.0;
                let part = section.part_at(calibration.pixel_to_plate(pixel), tolerance);
                event.part_name = part.map(|index| geometry.parts()[index].name.clone());
            }
        }
        Ok(())
    }

    /// The verdict on each part that is in view in one of `layers`. A part that is partly out of view has a gap.
    pub fn part_verdicts(
        &self,
        events: &[Event],
        layers: &BTreeSet<u32>,
        coverage: Coverage,
        config: &Config,
    ) -> Result<Vec<PartVerdict>> {
        let Some((geometry, calibration)) = self.geometry.as_ref().zip(self.calibration) else {
            return Ok(Vec::new());
        };
        let is_in_view = |point: [f64; 2]| {
            let [x, y] = calibration.plate_to_pixel(point);
            let contains = |start: usize, length: usize, value: f64| {
                (-0.5..=length as f64 - 0.5).contains(&(value - start as f64))
            };
            contains(config.origin.1, config.dim.1, x) && contains(config.origin.0, config.dim.0, y)
        };
        let view_centre = [config.origin.1 + config.dim.1 / 2, config.origin.0 + config.dim.0 / 2]
            .map(|value| value as f64);
        // For each part, whether some of its outline is inside the view, and whether some is outside.
        let mut visibility = vec![(false, false); geometry.parts().len()];
        let sampled =
            layers.iter().step_by(layers.len().div_ceil(MAX_VIEW_LAYERS).max(1)).chain(layers.last());
        for z in sampled.filter_map(|&layer| self.layer_middle(layer)) {
            let section = geometry.section(z)?;
            for (index, outline) in section.parts() {
                for &point in outline.contours.iter().chain(&outline.lines).flatten() {
                    let (is_inside, is_outside) = &mut visibility[index];
                    *(if is_in_view(point) { is_inside } else { is_outside }) = true;
                }
            }
            section
                .part_at(calibration.pixel_to_plate(view_centre), 0.0)
                .into_iter()
                .for_each(|index| visibility[index].0 = true);
        }
        let verdicts =
            geometry.parts().iter().zip(visibility).filter_map(|(part, (is_inside, is_outside))| {
                let finding_count =
                    events.iter().filter(|event| event.part_name.as_ref() == Some(&part.name)).count();
                let mut part_coverage = coverage;
                if is_outside {
                    part_coverage = Coverage::default();
                    coverage
                        .unassessed()
                        .for_each(|(reason, count)| part_coverage.add_unassessed(reason, count));
                    part_coverage.add_unassessed(UnassessedReason::OutOfView, coverage.assessed_count());
                }
                (is_inside || finding_count > 0)
                    .then(|| PartVerdict::new(&part.name, finding_count, part_coverage))
            });
        Ok(verdicts.collect())
    }
}
