//! Turns assessed layers into reports, verdicts and the result of the build.

use super::Monitor;
use super::assess::AssessedLayer;
use super::indication::{Indication, IndicationAccumulator, ReportingContext};
use super::input::LayerFailure;
use super::linking::resolve_id;
use super::measurement::LayerMeasurement;
use super::position::LayerPosition;
use super::report::LayerReport;
use super::results::{BuildResults, BuildTotals, LayerRecord, PartTotals};
use super::sensor::SensorCheck;
use super::trend::LevelTrends;
use crate::parts::every_pixel;
use meltwatch_core::{Coverage, Error, PartVerdict, PlateFrame, Result, UnassessedReason, Verdict};
use meltwatch_geometry::Body;
use meltwatch_regions::runs::{area, difference, union};
use std::collections::{BTreeMap, BTreeSet};

/// Levels are learnt again when the thickness changes by this fraction, since the process parameters change with it.
const MAX_THICKNESS_CHANGE: f64 = 0.2;

impl Monitor {
    pub(super) fn push_positioned(
        &mut self,
        position: LayerPosition,
        layer: &LayerMeasurement,
    ) -> Result<LayerReport> {
        let is_mismatch = |failure: &&LayerFailure| failure.reason == UnassessedReason::ModelMismatch;
        if let Some(failure) =
            layer.failure.as_ref().filter(is_mismatch).filter(|_| self.state.fingerprint.is_none())
        {
            return Err(Error::model_mismatch(&failure.message));
        }
        let LayerPosition { number, height: height_mm, thickness: thickness_mm } = position;
        let mut report =
            LayerReport { number, height_mm, thickness_mm, dim: layer.dim, ..LayerReport::default() };
        self.advance_to(position, &mut report);
        if layer.failure.is_none()
            && self.state.dim.is_some_and(|dim| dim != layer.dim || !self.params.use_history)
        {
            report.ended.extend(self.finish());
        }
        self.state.classes.clone_from(&layer.classes);

        let checksum = layer.means.checksum();
        report.failure = layer.failure.clone().or_else(|| self.state.sensor.check(layer, checksum));
        if let Some(reason) = report.failure.as_ref().map(|failure| failure.reason) {
            report.coverage.add_unassessed(reason, (layer.dim.0 * layer.dim.1).max(1) as u64);
            report.unassessed = vec![(reason, every_pixel(layer.dim))];
            report.ended.extend(self.add_unassessed_layers(reason, 1));
        } else {
            self.state.dim = Some(layer.dim);
            self.state.fingerprint.get_or_insert(checksum);
            let assessed = self.state.history.push(layer, position, &self.params);
            self.add_assessed_layer(assessed, &mut report);
        }

        self.state.totals.layer_count += 1;
        if self.params.retain_layers {
            let (failure, sections) =
                (report.failure.as_ref().map(|failure| failure.reason), report.sections.clone());
            let unassessed = report.unassessed_runs();
            let record = LayerRecord {
                number,
                height_mm,
                thickness_mm,
                dim: layer.dim,
                failure,
                sections,
                unassessed,
            };
            self.state.totals.layers.push(record);
        }
        Ok(report)
    }

    /// Accounts for skipped layers and a change of thickness.
    fn advance_to(&mut self, position: LayerPosition, report: &mut LayerReport) {
        let previous = self.state.last.replace(position);
        self.state.first_thickness = self.state.first_thickness.or(position.thickness);
        if let Some(top) = position.height {
            let bottom = top - position.thickness.unwrap_or(0.0);
            self.state.totals.height_range.get_or_insert([bottom, top])[1] = top;
        }
        let Some(previous) = previous else { return };
        if previous
            .thickness
            .zip(position.thickness)
            .is_some_and(|(a, b)| (b / a - 1.0).abs() > MAX_THICKNESS_CHANGE)
        {
            self.state.history.trends = LevelTrends::default();
        }
        if let skipped @ 1.. = position.number.saturating_sub(previous.number + 1) {
            report.gap = Some(previous.number + 1..=position.number - 1);
            report.ended = self.add_unassessed_layers(UnassessedReason::Missing, skipped);
        }
    }

    /// Counts layers that were not assessed against the parts of the last layer that was, and ends its indications.
    /// Voids go on, or each piece of a channel would be an indication.
    fn add_unassessed_layers(&mut self, reason: UnassessedReason, count: u64) -> Vec<Indication> {
        let totals = &mut self.state.totals;
        totals.coverage.add_unassessed(reason, count);
        let last_index = totals.assessed_layer_count.checked_sub(1);
        let current = totals.parts.values_mut().filter(|part| part.last_index == last_index);
        current.for_each(|part| part.coverage.add_unassessed(reason, count));
        let ended = self.state.history.linker.finish();
        self.record_ended(ended)
    }

    fn add_assessed_layer(&mut self, assessed: AssessedLayer, report: &mut LayerReport) {
        let AssessedLayer { linked, unassessed, parts, level_test } = assessed;
        report.ended.extend(self.record_ended(linked.ended));
        report.sections = linked.sections;
        report.active_indication_count =
            self.state.history.active().filter(|active| !active.is_channel).count();

        // Each pixel counts under one reason. A flagged pixel has been assessed, unless it is in a channel.
        let flagged = union(report.sections.iter().flat_map(|section| section.runs.iter().copied()));
        let (mut counted, mut part_gaps) = (Vec::new(), BTreeMap::new());
        for (reason, runs) in unassessed {
            let runs =
                if reason == UnassessedReason::PossiblyDesigned { runs } else { difference(&runs, &flagged) };
            let runs = difference(&runs, &counted);
            if !runs.is_empty() {
                report.coverage.add_unassessed(reason, area(&runs) as u64);
                part_gaps.extend(
                    self.state.history.tracker.find_parts(&runs).into_iter().map(|part| (part, reason)),
                );
                counted = union([&counted[..], &runs].concat());
                report.unassessed.push((reason, runs));
            }
        }
        report.coverage.add_assessed((report.dim.0 * report.dim.1).saturating_sub(area(&counted)) as u64);

        let mut departing: Vec<_> =
            level_test.filter(|test| test.departs).map(|test| (None, None, test)).into_iter().collect();
        report.departure = departing.first().map(|(.., test)| test.change);
        let index = self.state.totals.assessed_layer_count;
        for (mut row, test) in parts {
            row.part_name = self.get_part_name(row.part);
            let totals = self.state.totals.parts.entry(row.part).or_default();
            row.absent_layers = totals.last_index.replace(index).map_or(0, |last| index - last - 1);
            match part_gaps.remove(&row.part) {
                Some(reason) => totals.coverage.add_unassessed(reason, 1),
                None => totals.coverage.add_assessed(1),
            }
            departing.extend(
                test.filter(|test| test.departs).map(|test| (Some(row.part), row.part_name.clone(), test)),
            );
            report.parts.push(row);
        }
        report.verdict = Verdict::new(report.active_indication_count + departing.len(), &report.coverage);

        let totals = &mut self.state.totals;
        for (part, reason) in part_gaps {
            totals.parts.entry(part).or_default().coverage.add_unassessed(reason, 1);
        }
        match report.coverage.gaps().max_by_key(|&(_, count)| count) {
            Some((reason, _)) => totals.coverage.add_unassessed(reason, 1),
            None => totals.coverage.add_assessed(1),
        }
        totals.assessed_layer_count += 1;
        totals.add_departures(report, departing, self.params.retain_layers);
        totals.merged_ids.extend(linked.merged_ids.into_iter().filter(|_| self.params.retain_layers));
    }

    fn get_part_name(&self, part: u32) -> Option<String> {
        Some(self.params.geometry.as_ref()?.parts().get(part as usize - 1)?.name.clone())
    }

    fn to_indication(&self, accumulator: &IndicationAccumulator) -> Indication {
        accumulator.to_indication(&ReportingContext {
            calibration: self.state.calibration,
            first_thickness: self.state.first_thickness,
            resolve_part: &|part| self.state.history.tracker.resolve(part),
            part_name: &|part| self.get_part_name(part),
            class_name: &|class| self.state.classes.name(class).into(),
        })
    }

    fn record_ended(&mut self, ended: Vec<IndicationAccumulator>) -> Vec<Indication> {
        let indications: Vec<_> = ended.iter().map(|accumulator| self.to_indication(accumulator)).collect();
        for (accumulator, indication) in ended.into_iter().zip(&indications) {
            self.state.totals.add_indication(
                indication.clone(),
                accumulator.parts.into_iter(),
                self.params.retain_layers,
            );
        }
        indications
    }

    /// The indications that reach the last layer, as they are so far.
    pub fn active_indications(&self) -> Vec<Indication> {
        self.state.history.active().map(|accumulator| self.to_indication(accumulator)).collect()
    }

    /// Ends the build, and returns the indications that were active. Later layers start with no history.
    pub fn finish(&mut self) -> Vec<Indication> {
        (self.state.dim, self.state.sensor) = (None, SensorCheck::default());
        let ended = self.state.history.finish();
        self.record_ended(ended)
    }

    /// The result of the build, as if it ended with the last layer.
    pub fn results(&self) -> BuildResults {
        let (state, mut totals) = (&self.state, self.state.totals.clone());
        for active in state.history.active() {
            totals.add_indication(
                self.to_indication(active),
                active.parts.iter().copied(),
                self.params.retain_layers,
            );
        }
        totals.rank_indications(self.params.retain_layers);
        for section in totals.layers.iter_mut().flat_map(|layer| &mut layer.sections) {
            section.id = resolve_id(&totals.merged_ids, section.id);
        }
        let seen = totals.parts.iter().filter(|(_, part)| part.last_index.is_some());
        let part_count =
            seen.map(|(&part, _)| state.history.tracker.resolve(part)).collect::<BTreeSet<_>>().len();
        let part_verdicts = self.list_part_verdicts(&totals);
        let (rows, columns) = state.dim.map_or((0.0, 0.0), |(rows, columns)| (rows as f64, columns as f64));
        let corners = [[0.0, 0.0], [columns, 0.0], [0.0, rows], [columns, rows]];
        BuildResults {
            verdict: Verdict::new(totals.indication_count + totals.departure_count, &totals.coverage),
            coverage: totals.coverage,
            plate_frame: match (&self.params.geometry, self.params.calibration, state.calibration) {
                (_, _, None) => PlateFrame::Unknown,
                (Some(geometry), ..) => PlateFrame::BuildFiles { fingerprint: geometry.fingerprint() },
                (None, Some(_), _) => PlateFrame::Calibration,
                (None, None, _) => PlateFrame::LayerImage,
            },
            affected_part_count: part_verdicts.iter().filter(|part| part.finding_count > 0).count(),
            part_verdicts,
            geometry: self.params.geometry.clone(),
            pixel_size: self.params.pixel_size,
            calibration: state.calibration,
            alignment_residual_mm: state.alignment_residual,
            nominal_mask_offset: state
                .mask_alignment
                .filter(|fit| !fit.is_identity())
                .map(|fit| fit.offset()),
            resolution_mm: state
                .calibration
                .map(|map| corners.map(|at| map.pixel_size_at(at)).into_iter().fold(0.0, f64::max)),
            layer_thickness_mm: state.first_thickness,
            layers_fingerprint: state.fingerprint.map(|checksum| format!("{checksum:016x}")),
            layer_count: totals.layer_count,
            part_count,
            indication_count: totals.indication_count,
            channel_count: totals.channel_count,
            departure_count: totals.departure_count,
            indications: totals.indications,
            departures: totals.departures,
            layers: totals.layers,
        }
    }

    fn list_part_verdicts(&self, totals: &BuildTotals) -> Vec<PartVerdict> {
        let bodies = self.params.geometry.as_ref().map_or(&[][..], |geometry| geometry.parts());
        let mut parts: BTreeMap<_, PartTotals> =
            (1..=bodies.len() as u32).map(|part| (part, PartTotals::default())).collect();
        for (&number, part) in &totals.parts {
            let merged = parts.entry(self.state.history.tracker.resolve(number)).or_default();
            merged.finding_count += part.finding_count;
            merged.coverage.merge(&part.coverage);
        }
        let to_verdict = |(number, PartTotals { finding_count, mut coverage, .. }): (u32, _)| {
            let Some(body) = bodies.get(number as usize - 1) else {
                return PartVerdict::new(number.to_string(), finding_count, coverage);
            };
            self.add_unobserved_layers(body, &mut coverage);
            PartVerdict::new(&body.name, finding_count, coverage)
        };
        parts.into_iter().map(to_verdict).collect()
    }

    /// Adds a gap for the layers of a nominal part that are not yet counted, and for any of it outside the image.
    fn add_unobserved_layers(&self, body: &Body, coverage: &mut Coverage) {
        let (state, bounds) = (&self.state, body.bounds);
        if let Some(([bottom, top], thickness)) = state.totals.height_range.zip(state.first_thickness) {
            let outside = (bottom - bounds.min[2]).max(0.0) + (bounds.max[2] - top).max(0.0);
            let layer_count = (outside.min(bounds.size()[2]) / thickness - 0.5).round();
            coverage.add_unassessed(UnassessedReason::Missing, layer_count as u64);
        }
        if let Some((calibration, (rows, columns))) = state.calibration.zip(state.dim) {
            // The middles of the sides of its bounding box, which stay near the part whatever the image's rotation.
            let [x, y] = [0, 1].map(|axis| (bounds.min[axis] + bounds.max[axis]) / 2.0);
            let points = [[bounds.min[0], y], [bounds.max[0], y], [x, bounds.min[1]], [x, bounds.max[1]]];
            let is_visible = |[x, y]: [f64; 2]| {
                (-1.5..columns as f64 + 0.5).contains(&x) && (-1.5..rows as f64 + 0.5).contains(&y)
            };
            if !points.into_iter().all(|point| is_visible(calibration.plate_to_pixel(point))) {
                coverage.add_unassessed(UnassessedReason::OutOfView, coverage.assessed_count().max(1));
            }
        }
    }
}
