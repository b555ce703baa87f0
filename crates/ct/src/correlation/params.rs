//! The parameters of a correlation, and its steps.

use super::footprint::PartFootprint;
use super::frame::LayerFrame;
use super::outline::{LayerStacker, NominalMasks, PartOutline};
use super::placement::Placement;
use super::{
    Correlation, CorrelationVolumes, DetectionCapability, LayerGap, MonitoredBuild, PartSelector, nominal,
    rows,
};
use crate::{AgreementParams, Anomalies, Pore, Pores, PoresParams};
use meltwatch_core::{Calibration, Error, Frames, PartVerdict, Progress, Result, UnassessedReason, Verdict};
use meltwatch_geometry::Geometry;
use meltwatch_regions::Region;
use meltwatch_registration::{Affine, Ct, Landmark, Ot};

/// The parameters of a [`Correlation`].
#[derive(Clone, Default)]
#[must_use]
pub struct CorrelationParams<'a> {
    pores: PoresParams,
    pore_mask: Option<&'a dyn Frames>,
    geometry: Option<Geometry>,
    nominal_masks: Option<&'a dyn Frames>,
    part: Option<PartSelector>,
    agreement: AgreementParams,
    pub(super) pixel_size: Option<f64>,
    pub(super) layer_height: Option<f64>,
    pub(super) calibration: Option<Calibration>,
    pub(super) landmarks: Option<Vec<Landmark<Ct, Ot>>>,
    pub(super) transform: Option<Affine<Ct, Ot>>,
    pub(super) is_left_handed: bool,
    pub(super) progress: Progress,
}

/// The selected part.
struct SelectedPart {
    name: Option<String>,
    outline: PartOutline,
    /// The images that gave no section, by index.
    gaps: Vec<(usize, UnassessedReason, Option<Error>)>,
}

impl<'a> CorrelationParams<'a> {
    /// How the pores are found.
    pub fn pores(self, pores: PoresParams) -> Self {
        Self { pores, ..self }
    }

    /// Takes the pores from a mask of the scan's shape: see [`PoresParams::measure_mask`].
    pub fn pore_mask(self, pore_mask: &'a dyn Frames) -> Self {
        Self { pore_mask: Some(pore_mask), ..self }
    }

    /// The side of a layer's pixel in millimetres. Default: what the results, the layers or the calibration state.
    pub fn pixel_size(self, pixel_size: f64) -> Self {
        Self { pixel_size: Some(pixel_size), ..self }
    }

    /// The thickness in millimetres of layers whose heights the results do not state.
    pub fn layer_height(self, layer_height: f64) -> Self {
        Self { layer_height: Some(layer_height), ..self }
    }

    /// The nominal build. The scan is fitted to the part's design without its supports, and designed cavities are
    /// no pores. Default: the geometry of the results, or else the outline in the layer images.
    pub fn geometry(self, geometry: Geometry) -> Self {
        Self { geometry: Some(geometry), ..self }
    }

    /// The design as one mask for each layer image, above 0 in the parts, if there is no geometry.
    pub fn nominal_masks(self, nominal_masks: &'a dyn Frames) -> Self {
        Self { nominal_masks: Some(nominal_masks), ..self }
    }

    /// The map from pixels to the plate. Default: that of the results, or else an alignment to the geometry.
    pub fn calibration(self, calibration: Calibration) -> Self {
        Self { calibration: Some(calibration), ..self }
    }

    /// The scanned part, by name or by a pixel. It is needed if the plate has several.
    pub fn part(self, part: impl Into<PartSelector>) -> Self {
        Self { part: Some(part.into()), ..self }
    }

    /// At least three points that are known in both the scan and the layers.
    pub fn landmarks(self, landmarks: &[Landmark<Ct, Ot>]) -> Self {
        Self { landmarks: Some(landmarks.to_vec()), ..self }
    }

    /// A known transform, which replaces registration.
    pub fn transform(self, transform: Affine<Ct, Ot>) -> Self {
        Self { transform: Some(transform), ..self }
    }

    /// Whether the scan's (column, row, slice) axes are left-handed. Default: false.
    pub fn left_handed(self, is_left_handed: bool) -> Self {
        Self { is_left_handed, ..self }
    }

    /// See [`AgreementParams::tolerance`].
    pub fn tolerance(self, pixels: u32, layers: u32) -> Self {
        Self { agreement: self.agreement.tolerance(pixels, layers), ..self }
    }

    /// See [`AgreementParams::seed`].
    pub fn seed(self, seed: u64) -> Self {
        Self { agreement: self.agreement.seed(seed), ..self }
    }

    /// Reports progress, and cancels the run.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Finds the pores of `scan`, registers it to `layers`, and scores the pores against `results`.
    ///
    /// Both are read one image at a time. A layer that cannot be read is not assessed, and is no error.
    pub fn run(
        &self,
        scan: &dyn Frames,
        layers: &dyn Frames,
        results: impl Into<MonitoredBuild>,
    ) -> Result<Correlation> {
        self.run_on_build(scan, layers, results.into())
    }

    fn run_on_build(
        &self,
        scan: &dyn Frames,
        layers: &dyn Frames,
        mut build: MonitoredBuild,
    ) -> Result<Correlation> {
        let agreement_params = self.agreement.clone().progress(&self.progress);
        agreement_params.check()?;
        let geometry = self.geometry.clone().or(build.geometry.take());
        let frame = LayerFrame::new(self, layers, &build, geometry.as_ref())?;
        let SelectedPart { name: part_name, outline, gaps } = match &geometry {
            Some(geometry) => {
                let index = nominal::select_part(geometry, self.part.as_ref(), &frame)?;
                let outline = nominal::rasterise_part(geometry, index, &frame, &self.progress)?;
                SelectedPart { name: Some(geometry.parts()[index].name.clone()), outline, gaps: Vec::new() }
            }
            None => self.stack_layers(layers, &build, &frame)?,
        };
        let (anomalies, layer_gaps) = join_masks(&mut build, &frame, gaps)?;
        let pores_params = self.pores.clone().progress(&self.progress);
        let mut pores = match self.pore_mask {
            Some(mask) => pores_params.measure_mask(mask, Some(scan))?,
            None => pores_params.find(scan)?,
        };

        let ot_to_plate = frame.linearise(outline.volume.grid().centre())?;
        let placement = Placement::find(self, &pores, &outline, &anomalies, &ot_to_plate)?;
        let mapping = placement.source.is_ok().then_some(&placement.mapping);
        if let Some(mapping) = mapping.filter(|_| outline.is_nominal) {
            pores.reclassify(|pores: &Pores, void: &Pore| {
                let points = pores.points(void).step_by(void.voxels as usize / 5000 + 1);
                points
                    .map(|point| if outline.contains(mapping.to_layers(point)) { -1 } else { 1 })
                    .sum::<i64>()
                    > 0
            });
        }
        let (agreement, footprints) =
            mapping.map(|mapping| agreement_params.score(&pores, mapping, &anomalies)).transpose()?.unzip();
        let registration = placement.describe(self, &pores, outline.is_nominal, &ot_to_plate);
        let ct_to_ot = mapping.map(|mapping| mapping.ct_to_ot);
        let [tolerance_pixels, tolerance_layers] = agreement_params.tolerance;
        let footprints = footprints.unwrap_or_default();
        let volumes = CorrelationVolumes::new(
            pores,
            anomalies,
            outline,
            placement,
            frame,
            &footprints,
            agreement_params.tolerance,
        );
        let (scan, coverage) = (volumes.pores.statistics(), volumes.compute_coverage());
        let correlated_anomalies =
            rows::describe_anomalies(&volumes, agreement.as_ref(), &build.indications, part_name.as_deref());
        let correlated_pores = rows::describe_pores(
            &volumes,
            agreement.as_ref(),
            &footprints,
            &correlated_anomalies,
            part_name.as_deref(),
        );
        let undefined = || DetectionCapability {
            reason: Some("the scan is not registered".into()),
            ..Default::default()
        };
        Ok(Correlation {
            verdict: Verdict::new(correlated_pores.len(), &coverage),
            coverage,
            plate_frame: volumes.frame.plate_frame.clone(),
            part_verdicts: part_name
                .iter()
                .map(|name| PartVerdict::new(name, correlated_pores.len(), coverage))
                .collect(),
            part_name,
            layers_fingerprint: build.layers_fingerprint,
            resolution_mm: scan.voxel_size_mm.into_iter().fold(0.0, f64::max)
                + registration.uncertainty_mm.unwrap_or(0.0),
            ct_to_ot: ct_to_ot.map(|transform| transform.matrix()),
            ct_to_plate: ct_to_ot.map(|transform| transform.then(&ot_to_plate).matrix()),
            pores: agreement.as_ref().map_or(scan.pores, |agreement| agreement.pores.total),
            pores_matched: agreement.as_ref().map(|agreement| agreement.pores.matched),
            pores_with_anomaly: agreement.as_ref().map(|agreement| agreement.pores),
            anomalies_with_pore: agreement.as_ref().map(|agreement| agreement.anomalies),
            pod: agreement.as_ref().map_or_else(undefined, |agreement| agreement.pod.clone()),
            by_size: agreement.map(|agreement| agreement.by_size).unwrap_or_default(),
            tolerance_pixels,
            tolerance_layers,
            first_layer: volumes.frame.first_number,
            pixel_size_mm: volumes.frame.pixel_size,
            layer_gaps,
            registration,
            scan,
            correlated_pores,
            correlated_anomalies,
            volumes: Some(Box::new(volumes)),
        })
    }

    /// Finds the part and its outline in the layer images, or in the nominal masks.
    fn stack_layers(
        &self,
        layers: &dyn Frames,
        build: &MonitoredBuild,
        frame: &LayerFrame,
    ) -> Result<SelectedPart> {
        let located = || {
            build
                .parts
                .iter()
                .filter_map(|part| Some((&part.name, part.pixel?.map(|index| index.round() as usize))))
        };
        let only_name = if let [only] = &build.parts[..] { Some(&only.name) } else { None };
        let pixel = match &self.part {
            None => None,
            Some(PartSelector::Pixel(pixel)) => Some(*pixel),
            Some(PartSelector::Name(name)) if only_name == Some(name) => None,
Some(PartSelector::Name(name)) => Some(located().find(|(other, _)| *other == name).map(|(_, pixel)| pixel).ok_or_else(|| {
                Error::ambiguous_input(format!("the position of part {name} is unknown: give the build files, or set `part` to X,Y"), "part")
            })?),
        };
        let nominal = self.nominal_masks.map(|masks| NominalMasks::new(masks, layers)).transpose()?;
        let footprint = PartFootprint::find(layers, nominal.as_ref(), pixel, &self.progress)?;
        let stacked = LayerStacker { layers, nominal: nominal.as_ref(), footprint: &footprint, frame }
            .run(&self.progress)?;
        let bounds = Region::new(&footprint.runs).bounding_box();
        let enclosed = located().filter(|(_, [x, y])| bounds.rows.contains(y) && bounds.columns.contains(x));
        let covers = |[x, y]: [usize; 2]| {
            footprint.runs.iter().any(|run| run.row as usize == y && run.columns().contains(&x))
        };
        let name =
            enclosed.min_by_key(|&(_, pixel)| !covers(pixel)).map(|(name, _)| name).or(only_name).cloned();
        let dark = stacked.dark_indices.into_iter().map(|index| (index, UnassessedReason::Dark, None));
        let unreadable = stacked
            .unreadable
            .into_iter()
            .map(|(index, error)| (index, UnassessedReason::Unreadable, Some(error)));
        Ok(SelectedPart { name, outline: stacked.outline, gaps: dark.chain(unreadable).collect() })
    }
}

/// Joins the masks across layers, and lists the layers that are not assessed in full.
fn join_masks(
    build: &mut MonitoredBuild,
    frame: &LayerFrame,
    image_gaps: Vec<(usize, UnassessedReason, Option<Error>)>,
) -> Result<(Anomalies, Vec<LayerGap>)> {
    let mut masks = vec![None; frame.thicknesses.len()];
    let mut reasons = vec![Some((UnassessedReason::Missing, None)); masks.len()];
    for (layer, &index) in build.layers.iter_mut().zip(&frame.stack_indices) {
        masks[index] = layer.mask.take();
        if let Some(mask) = &masks[index] {
            reasons[index] = (!mask.unassessed.is_empty()).then_some((UnassessedReason::Obscured, None));
        }
    }
    for (image, reason, error) in image_gaps {
        let index = frame.stack_indices[image];
        // A dark layer that the monitor reported is an unexposed one, which is a finding.
        if reason != UnassessedReason::Dark
            || masks[index].as_ref().is_none_or(|mask| mask.anomalous.is_empty())
        {
            (masks[index], reasons[index]) = (None, Some((reason, error.map(|error| error.to_string()))));
        }
    }
    let mut next = frame.first_number;
    let gaps = reasons.chunk_by(PartialEq::eq).filter_map(|range| {
        next += range.len() as u64;
        let (reason, error) = range[0].clone()?;
        Some(LayerGap { reason, first_layer: next - range.len() as u64, last_layer: next - 1, error })
    });
    let gaps = gaps.collect();
    Ok((Anomalies::new(frame.dim, frame.pixel_size, frame.thicknesses.iter().copied().zip(masks))?, gaps))
}
