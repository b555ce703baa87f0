//! `ct correlate`.

mod build;
mod exports;
mod hints;
mod page;
mod summary;

pub use summary::CorrelateSummary;

use super::{ScanOptions, pictures};
use crate::output::OutputDirectory;
use crate::plate::PlateOptions;
use build::BuildFiles;
use meltwatch_core::{Error, Progress, Result, UnassessedReason};
use meltwatch_ct::{Correlation, CorrelationParams, PartSelector};
use meltwatch_io::ReadOptions;
use meltwatch_report::format_count;
use std::path::PathBuf;

/// The options of [`correlate`].
#[derive(Clone, Debug, Default)]
pub struct CorrelateOptions {
    /// The scan, and how its pores are found.
    pub scan: ScanOptions,
    /// A directory or a stack of layer images.
    pub layers: PathBuf,
    /// Their anomaly masks, or the output directory of `layers segment`. Beside the masks, `unassessed/` marks
    /// unassessed pixels, `indications.csv` gives the ids, and `summary.json` the calibration.
    pub masks: PathBuf,
    /// The directory for the results.
    pub output_directory: PathBuf,
    /// The side of a layer's pixel in millimetres, which overrides the file's.
    pub pixel_size: Option<f64>,
    /// The thickness of a layer in millimetres. Heights that the file names state are kept.
    pub layer_height: Option<f64>,
    /// The build files and the calibration.
    pub plate: PlateOptions,
    /// The scanned part, if the plate has several.
    pub part: Option<PartSelector>,
    /// A table of points in millimetres: `ct_x`, `ct_y`, `ct_z` in the physical frame of the scan's file, and
    /// `ot_x`, `ot_y`, `ot_z`.
    pub landmarks: Option<PathBuf>,
    /// A known transform, which replaces registration: an earlier `summary.json`, or 4 rows of 4 numbers.
    pub transform: Option<PathBuf>,
    /// The maximum distance between a pore and its anomaly in pixels and in layers; 1 and 1 by default.
    pub tolerance: Option<[u32; 2]>,
    /// How the layers and their masks are read.
    pub read_layers: ReadOptions,
}

/// Registers a scan to the layers of its build, and scores its pores against their anomalies.
///
/// Writes `pores.csv`, `cavities.csv`, `evidence/`, `report.html` and `summary.json`; if the pose is determined,
/// also `anomalies.csv`, `pore-masks/`, `ct_to_ot.tfm`, `scene.ply` and `overlay.vtk`. A layer or mask that
/// cannot be read is not assessed: the results are written, and then its error is returned.
pub fn correlate(options: &CorrelateOptions, progress: &Progress) -> Result<CorrelateSummary> {
    let (scan, plate) = (options.scan.open()?, options.plate.load()?);
    let volume =
        scan.volume.as_ref().ok_or_else(|| Error::input("`pore_mask` must be another file than the scan"))?;
    let files = BuildFiles::open(options, plate.masks.as_deref())?;
    let tables = options.landmarks.iter().chain(&options.transform).chain(options.plate.files());
    let mut inputs = files.list_paths();
    inputs.extend(scan.files().chain(tables).cloned());
    let output = OutputDirectory::create(&options.output_directory, "ct-correlate", inputs)?;

    let nominal_masks = files.nominal_masks();
    let mut params =
        Correlation::params().pores(scan.params.clone()).left_handed(scan.is_left_handed).progress(progress);
    params = scan.mask.iter().fold(params, |params, mask| params.pore_mask(mask));
    params = nominal_masks.iter().fold(params, |params, masks| params.nominal_masks(masks));
    params = options
        .pixel_size
        .or(files.layers.pixel_size())
        .into_iter()
        .fold(params, CorrelationParams::pixel_size);
    params = options.layer_height.into_iter().fold(params, CorrelationParams::layer_height);
    params = plate.geometry.into_iter().fold(params, CorrelationParams::geometry);
    params = plate.calibration.into_iter().fold(params, CorrelationParams::calibration);
    params = options.part.clone().into_iter().fold(params, CorrelationParams::part);
    params = options
        .tolerance
        .into_iter()
        .fold(params, |params, [pixels, layers]| params.tolerance(pixels, layers));
    if let Some(path) = &options.landmarks {
        params = params.landmarks(
            &hints::read_landmarks(path, &scan.to_physical.inverse()).map_err(|error| error.in_file(path))?,
        );
    }
    if let Some(path) = &options.transform {
        params = params.transform(hints::read_transform(path).map_err(|error| error.in_file(path))?);
    }
    let (results, mask_errors) = files.read_results(options.layer_height, progress)?;
    let mut correlation = params.run(volume, &files, results)?;

    let volumes = correlation.volumes.take().expect("a run keeps its volumes");
    let (pores, anomalies) = (
        std::mem::take(&mut correlation.correlated_pores),
        std::mem::take(&mut correlation.correlated_anomalies),
    );
    let notes = scan.notes().chain(files.layers.notes()).cloned().collect();
    let summary = CorrelateSummary::new(correlation, options, plate.calibration_fit, &mask_errors, notes);
    let exports =
        exports::Exports { output: &output, scan: &scan, volumes: &volumes, pores: &pores, progress };
    let is_registered = summary.correlation.ct_to_ot.is_some();
    let (written, page) = rayon::join(
        || {
            exports.write_pores(volume).and_then(|()| {
                if is_registered { exports.write_registered(&anomalies, &files.layers) } else { Ok(()) }
            })
        },
        || {
            let scene = is_registered.then(|| pictures::draw_overlay_scene(&volumes));
            scene
                .iter()
                .try_for_each(|scene| output.write_with("scene.ply", |file| scene.write_ply(file)))?;
            page::build_page(options, &summary, &volumes, &pores, scene)
        },
    );
    written.and_then(|()| progress.check_cancelled())?;
    output.finish(&summary, &page?)?;

    let unreadable =
        summary.correlation.layer_gaps.iter().filter(|gap| gap.reason == UnassessedReason::Unreadable);
    let messages: Vec<String> = unreadable
        .filter_map(|gap| gap.error.clone())
        .chain(mask_errors.iter().map(Error::to_string))
        .collect();
    match &messages[..] {
        [] => Ok(summary),
        [first, ..] => Err(Error::corrupt_data(format!(
            "{first}; {} could not be read, and the results in {} cover the rest",
            format_count(messages.len(), "layer"),
            options.output_directory.display()
        ))),
    }
}
