//! Reads a build's layers, and the results of `layers segment`.

use super::CorrelateOptions;
use meltwatch_core::{
    Calibration, Error, Frames, FramesInfo, Image, PlateFrame, Progress, Result, Run, with_pixels,
};
use meltwatch_ct::{IndicationLocation, LayerMask, MonitoredBuild, MonitoredLayer, MonitoredPart};
use meltwatch_io::{Layers, MaskRole, Masks, ReadOptions, UNLABELLED};
use meltwatch_regions::{Connectivity, Labeller, Threshold, runs};
use ndarray::Array2;
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

/// Masks, and the index of each layer's.
struct PairedMasks {
    masks: Masks,
    indices: Vec<Option<usize>>,
}

/// The layer images as [`Frames`], and the files that belong to them.
pub(super) struct BuildFiles {
    pub layers: Layers,
    dim: (usize, usize),
    anomalies: PairedMasks,
    nominal: Option<PairedMasks>,
    /// The parent of the masks, which may be an output directory of `layers segment`.
    results_directory: PathBuf,
}

/// The keys of `layers segment`'s `summary.json` that a correlation uses.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SegmentKeys {
    calibration: Option<Calibration>,
    plate_frame: PlateFrame,
    layers_fingerprint: Option<String>,
}

impl BuildFiles {
    pub fn open(options: &CorrelateOptions, nominal: Option<&Path>) -> Result<Self> {
        let layers = Layers::open(&options.layers, &options.read_layers)?;
        let masks =
            Some(options.masks.join("masks")).filter(|inner| inner.is_dir()).unwrap_or(options.masks.clone());
        let anomalies = Masks::open_as(&masks, MaskRole::Anomalies, &options.read_layers)?;
        let pair_nominal = |path| -> Result<_> {
            let masks = Masks::open_as(path, MaskRole::Nominal, &options.read_layers)?;
            // A single mask applies to every layer.
            let indices =
                if masks.list().len() == 1 { vec![Some(0); layers.len()] } else { masks.pair(&layers)? };
            Ok(PairedMasks { masks, indices })
        };
        // The median of three shapes, so that one odd file is the unreadable one.
        let indices = [0, layers.len() / 2, layers.len() - 1];
        let mut dims: Vec<_> =
            indices.into_iter().filter_map(|index| Some(layers.read(index).ok()?.dim())).collect();
        dims.sort_unstable();
        let dim = dims
            .get(dims.len() / 2)
            .map_or_else(|| layers.read(0).map(|image| image.dim()), |&dim| Ok(dim))?;
        Ok(Self {
            dim,
            anomalies: PairedMasks { indices: anomalies.pair(&layers)?, masks: anomalies },
            nominal: nominal.map(pair_nominal).transpose()?,
            results_directory: masks.join(".."),
            layers,
        })
    }

    pub fn list_paths(&self) -> Vec<PathBuf> {
        let masks = std::iter::once(&self.anomalies).chain(&self.nominal);
        self.layers.files().into_iter().chain(masks.flat_map(|paired| paired.masks.files())).collect()
    }

    pub fn nominal_masks(&self) -> Option<NominalFrames<'_>> {
        self.nominal.as_ref().map(|paired| NominalFrames { paired, files: self })
    }

    /// The monitor's results, and the error of each mask that could not be read.
    pub fn read_results(
        &self,
        layer_height: Option<f64>,
        progress: &Progress,
    ) -> Result<(MonitoredBuild, Vec<Error>)> {
        let (z_ranges, done_count) = (self.layers.z_ranges(layer_height)?, AtomicUsize::new(0));
        let read = |index: usize| {
            progress.report(
                "reading masks",
                done_count.fetch_add(1, Ordering::Relaxed),
                self.layers.len(),
            )?;
            Ok(self.read_mask(index))
        };
        let masks: Vec<_> = (0..self.layers.len()).into_par_iter().map(read).collect::<Result<_>>()?;
        let mut errors = Vec::new();
        let layers =
            self.layers.list().iter().zip(masks).enumerate().map(|(index, (layer, mask))| MonitoredLayer {
                number: layer.number,
                z_range: z_ranges.as_ref().map(|ranges| [ranges[index].start, ranges[index].end]),
                mask: mask.unwrap_or_else(|error| {
                    errors.push(error);
                    None
                }),
            });
        let mut build = MonitoredBuild::new(layers.collect());
        let [summary, indications, parts] =
            ["summary.json", "indications.csv", "parts.csv"].map(|name| self.results_directory.join(name));
        if summary.is_file() && indications.is_file() && parts.is_file() {
            let read_keys = || -> Result<SegmentKeys> {
                serde_json::from_slice(&std::fs::read(&summary)?).map_err(Error::corrupt_data)
            };
            let keys = read_keys().map_err(|error| error.in_file(&summary))?;
            (build.calibration, build.plate_frame, build.layers_fingerprint) =
                (keys.calibration, keys.plate_frame, keys.layers_fingerprint);
            (build.indications, build.parts) = (read_indications(&indications)?, read_parts(&parts)?);
        }
        Ok((build, errors))
    }

    fn read_mask(&self, index: usize) -> Result<Option<LayerMask>> {
        let Some(mask) = self.anomalies.indices[index] else { return Ok(None) };
        let labels = self.anomalies.masks.read_for(mask, self.dim)?.into();
        let anomalous = find_runs(&labels, Threshold::between(1.0, f32::from(UNLABELLED - 1)));
        let mut unassessed = find_runs(&labels, Threshold::at_least(UNLABELLED.into()));
        let path = self.results_directory.join(format!("unassessed/{}.png", self.layers.list()[index].stem));
        if path.is_file() {
            let image = meltwatch_io::read_image(&path, &ReadOptions::default())?;
            self.check_shape(&image).map_err(|error| error.in_file(&path))?;
            unassessed = runs::union(unassessed.into_iter().chain(find_runs(&image, Threshold::above(0.0))));
        }
        Ok(Some(LayerMask { anomalous, unassessed }))
    }

    fn check_shape(&self, image: &Image) -> Result<()> {
        let ((rows, columns), (expected_rows, expected_columns)) = (image.dim(), self.dim);
        let message = || {
            format!("has {columns} x {rows} pixels, but the layers have {expected_columns} x {expected_rows}")
        };
        if image.dim() == self.dim { Ok(()) } else { Err(Error::shape_mismatch(message())) }
    }
}

impl Frames for BuildFiles {
    fn info(&self) -> FramesInfo {
        FramesInfo::new(self.layers.len(), self.dim, 32)
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        self.layers.read_into(index, image)?;
        self.check_shape(image).map_err(|error| error.in_file(&self.layers.list()[index].path))
    }
}

/// The nominal mask of each layer.
pub(super) struct NominalFrames<'a> {
    paired: &'a PairedMasks,
    files: &'a BuildFiles,
}

impl Frames for NominalFrames<'_> {
    fn info(&self) -> FramesInfo {
        self.files.info()
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        let missing = || Error::input("has no nominal mask").in_file(&self.files.layers.list()[index].path);
        let labels: Array2<u8> =
            self.paired.masks.read_for(self.paired.indices[index].ok_or_else(missing)?, self.files.dim)?;
        *image = labels.mapv_into(|label| u8::from(label == 1)).into();
        Ok(())
    }
}

fn find_runs(image: &Image, range: Threshold) -> Vec<Run> {
    with_pixels!(image, |pixels| Labeller::new(Connectivity::Eight)
        .label(pixels.view(), &range)
        .runs()
        .to_vec())
}

/// The columns of `indications.csv`. Release 0.1.0 wrote no id and no pixel inside the indication.
#[derive(Deserialize)]
struct IndicationRow {
    id: Option<u64>,
    first_layer: u64,
    last_layer: u64,
    x: f64,
    y: f64,
    largest_x: Option<f64>,
    largest_y: Option<f64>,
    part_name: Option<String>,
}

/// The columns of `parts.csv`.
#[derive(Deserialize)]
struct PartRow {
    part: String,
    part_name: Option<String>,
    x: Option<f64>,
    y: Option<f64>,
}

fn for_each_row<T: DeserializeOwned>(path: &Path, mut visit: impl FnMut(T)) -> Result<()> {
    let read = |mut reader: csv::Reader<_>| reader.deserialize().try_for_each(|row| row.map(&mut visit));
    csv::Reader::from_path(path)
        .and_then(read)
        .map_err(|error| Error::corrupt_data(&error).with_source(error).in_file(path))
}

fn read_indications(path: &Path) -> Result<Vec<IndicationLocation>> {
    let (mut locations, mut row_count) = (Vec::new(), 0);
    for_each_row(path, |row: IndicationRow| {
        row_count += 1;
        let (id, layers) = (row.id.unwrap_or(row_count), [row.first_layer, row.last_layer]);
        let centroid = IndicationLocation { id, layers, pixel: [row.x, row.y], part_name: row.part_name };
        let inside = row.largest_x.zip(row.largest_y).map(Into::into);
        locations.extend(inside.map(|pixel| IndicationLocation { pixel, ..centroid.clone() }));
        locations.push(centroid);
    })?;
    Ok(locations)
}

/// Each part, with its centroid in its first layer.
fn read_parts(path: &Path) -> Result<Vec<MonitoredPart>> {
    let mut pixels = BTreeMap::new();
    for_each_row(path, |row: PartRow| {
        let pixel: &mut Option<[f64; 2]> = pixels.entry(row.part_name.unwrap_or(row.part)).or_default();
        *pixel = pixel.or(row.x.zip(row.y).map(Into::into));
    })?;
    Ok(pixels.into_iter().map(|(name, pixel)| MonitoredPart { name, pixel }).collect())
}
