//! Feeds the layers of a build to the monitor, and writes what it returns.

use super::inputs::{Inputs, LoadedLayer, Setup};
use super::series::PartSeries;
use super::summary::{GapList, SegmentSummary};
use super::tables::Tables;
use super::{SegmentOptions, page, pictures};
use crate::output::OutputDirectory;
use meltwatch_core::{Progress, Result, Verdict};
use meltwatch_io::{write_class_mask, write_image, write_mask};
use meltwatch_layers::monitor::{Inspector, LayerReport, Monitor};
use meltwatch_report::{Colour, Slide, Slider, format_count};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;
use std::collections::BTreeMap;

/// About the most pixels that are in memory at once: two full plates.
const MAX_BATCH_PIXELS: usize = 12_000_000;
/// The number of layers, spread over the build, from which it is aligned.
const ALIGNMENT_LAYERS: usize = 5;

/// What a run keeps besides the monitor.
#[derive(Serialize, Deserialize)]
pub(super) struct RunState {
    /// The number of listed layers that have been processed.
    pub layer_count: usize,
    tables: Tables,
    gaps: GapList,
    slider: Slider,
    series: PartSeries,
    /// The layer that each indication's evidence picture shows.
    evidence_layers: BTreeMap<u64, u64>,
    max_pixel_count: usize,
}

impl RunState {
    pub fn new(slider: Slider) -> Self {
        let (tables, gaps, series, evidence_layers) = Default::default();
        Self { layer_count: 0, tables, gaps, slider, series, evidence_layers, max_pixel_count: 0 }
    }

    /// Whether `output` still holds what was written to it.
    pub fn are_outputs_intact(&self, output: &OutputDirectory) -> bool {
        self.tables.are_intact(output) && output.path().join("masks").is_dir()
    }
}

pub(super) struct BuildRun<'a> {
    options: &'a SegmentOptions,
    setup: &'a Setup,
    output: &'a OutputDirectory,
    pub monitor: Monitor,
    pub state: RunState,
    footprints: OnceCell<pictures::Footprints>,
}

impl<'a> BuildRun<'a> {
    pub fn new(
        options: &'a SegmentOptions,
        setup: &'a Setup,
        output: &'a OutputDirectory,
        monitor: Monitor,
        state: RunState,
    ) -> Self {
        Self { options, setup, output, monitor, state, footprints: OnceCell::new() }
    }

    /// Processes the layers up to index `end`, in batches.
    pub fn extend(&mut self, inputs: &Inputs, end: usize, progress: &Progress) -> Result<()> {
        let plate = &self.setup.plate;
        if self.state.layer_count == 0
            && (plate.masks.is_some() || (plate.geometry.is_some() && plate.calibration.is_none()))
        {
            let count = end.min(ALIGNMENT_LAYERS);
            let indices: Vec<_> = (0..count).map(|sample| (2 * sample + 1) * end / (2 * count)).collect();
            let loaded: Vec<_> = indices.par_iter().map(|&index| inputs.read(index)).collect();
            let layers = indices.iter().zip(&loaded).map(|(&index, layer)| inputs.to_input(index, layer));
            self.monitor.align(&layers.collect::<Vec<_>>(), progress)?;
        }
        while self.state.layer_count < end {
            let start = self.state.layer_count;
            progress.report("layers", start, end)?;
            let batch_size =
                MAX_BATCH_PIXELS.checked_div(self.state.max_pixel_count).map_or(1, |size| size.clamp(1, 64));
            self.process_batch(inputs, start..end.min(start + batch_size), progress)?;
        }
        progress.report("layers", end, end)
    }

    fn process_batch(
        &mut self,
        inputs: &Inputs,
        indices: std::ops::Range<usize>,
        progress: &Progress,
    ) -> Result<()> {
        let loaded: Vec<_> =
            indices.clone().into_par_iter().with_max_len(1).map(|index| inputs.read(index)).collect();
        let layers: Vec<_> =
            indices.clone().zip(&loaded).map(|(index, layer)| inputs.to_input(index, layer)).collect();
        let reports = self.monitor.push_layers(&layers, progress)?;
        let (inspector, slider, output) = (self.monitor.inspector(), &self.state.slider, self.output);
        let write = |((index, report), loaded): ((usize, &LayerReport), &Result<LoadedLayer>)| {
            let (stem, Ok(layer)) = (&inputs.list()[index].stem, loaded) else { return Ok(None) };
            let (mask, unassessed) = (report.mask(), report.unassessed_mask());
            let draw = || {
                slider.slide(
                    stem,
                    &pictures::draw_overlay(
                        &layer.channels[0],
                        report,
                        &mask,
                        unassessed.as_ref(),
                        inspector,
                        slider.side(),
                    ),
                )
            };
            let (written, slide) = rayon::join(
                || write_layer(report, &mask, unassessed.as_ref(), inspector, stem, output),
                draw,
            );
            written.map(|()| Some(slide))
        };
        let items = indices.clone().into_par_iter().zip(&reports).zip(&loaded).with_max_len(1);
        let slides: Vec<_> = items.map(write).collect::<Result<_>>()?;
        for ((index, report), slide) in indices.zip(&reports).zip(slides) {
            self.add_report(&inputs.list()[index].stem, report, slide)?;
        }
        self.state.tables.flush(self.output, &[])
    }

    fn add_report(&mut self, stem: &str, report: &LayerReport, slide: Option<Slide>) -> Result<()> {
        let state = &mut self.state;
        state.layer_count += 1;
        state.max_pixel_count = state.max_pixel_count.max(report.dim.0 * report.dim.1);
        state.tables.add_layer(stem, report, self.monitor.calibration())?;
        state.series.add_layer(report);
        state.gaps.add_layer(report);
        let departing_count = report.parts.iter().filter(|part| part.departs).count();
        let indications = format_count(report.active_indication_count, "indication");
        let note = match &report.failure {
            Some(failure) => format!("not assessed: {}", failure.message),
            None if report.departure.is_some() => format!("{indications}, all parts off their level"),
            None if departing_count > 0 => {
                format!("{indications}, {} off level", format_count(departing_count, "part"))
            }
            None => indications,
        };
        if let Some(slide) = slide {
            let is_flagged = report.verdict == Verdict::Anomalous || report.failure.is_some();
            state.slider.push(slide.flagged(is_flagged).note(format!("layer {}: {note}", report.number)));
        }
        Ok(())
    }

    /// Writes the evidence pictures, the summary and the report, as if the build ended here.
    pub fn publish(&mut self, inputs: &Inputs, finished: bool) -> Result<SegmentSummary> {
        let (results, state) = (self.monitor.results(), &mut self.state);
        state.tables.flush(self.output, &self.monitor.active_indications())?;
        pictures::write_evidence(&results.indications, inputs, &mut state.evidence_layers, self.output)?;
        let footprints =
            self.footprints.get_or_init(|| pictures::compute_footprints(self.setup.plate.geometry.as_ref()));
        let plate_map = pictures::draw_plate(&results, footprints, &state.series);
        let summary =
            SegmentSummary::new(self.options, self.setup, inputs, &self.monitor, results, &state.gaps);
        if finished && summary.layers_unreadable == summary.layers as u64 {
            // A run that read nothing must not replace earlier results.
            summary.ensure_all_read()?;
        }
        let summary = SegmentSummary { finished, ..summary };
        let page = page::create_page(
            self.options,
            &summary,
            inputs.list(),
            plate_map,
            state.slider.clone(),
            &state.series,
        );
        self.output.finish(&summary, &page)?;
        Ok(summary)
    }
}

fn write_layer(
    report: &LayerReport,
    mask: &ndarray::Array2<u8>,
    unassessed: Option<&ndarray::Array2<bool>>,
    inspector: &Inspector,
    stem: &str,
    output: &OutputDirectory,
) -> Result<()> {
    // First, so that a mask never exists without it.
    if let Some(unassessed) = unassessed {
        write_mask(
            output.register_output(&format!("unassessed/{stem}.png"))?,
            unassessed.mapv(u8::from).view(),
        )?;
    }
    let classes = inspector.segmenter().map_or(&[][..], |model| model.classes());
    for (class, map) in
        classes.iter().zip(report.probabilities.iter().flat_map(|maps| maps.outer_iter())).skip(1)
    {
        let suffix = if classes.len() == 2 { String::new() } else { format!("-{}", class.number) };
        write_image(
            output.register_output(&format!("probabilities{suffix}/{stem}.tif"))?,
            &map.to_owned().into(),
        )?;
    }
    let path = output.register_output(&format!("masks/{stem}.png"))?;
    if classes.len() <= 2 {
        return write_mask(path, mask.view());
    }
    let highest = inspector.classes().last().map_or(0, |&(class, _)| class);
    let colours = (1..=highest).map(Colour::class).map(|Colour(red, green, blue)| [red, green, blue]);
    write_class_mask(path, mask.view(), &[[0; 3]].into_iter().chain(colours).collect::<Vec<_>>())
}
