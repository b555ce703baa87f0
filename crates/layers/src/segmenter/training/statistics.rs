//! The first pass over a training set: it validates the layers, and counts and locates their labels.

use super::for_each_layer;
use crate::parts::{OutlineMethod, Parts, every_pixel};
use crate::segmenter::compatibility::TextureRange;
use crate::segmenter::prepare::{
    RoiPolicy, dilate_within, ensure_same_dim, find_unassessable, mask_to_runs, solid_runs, to_views,
    validate_channels,
};
use crate::segmenter::{LabelledLayer, LabelledLayers, SegmenterParams, UNLABELLED};
use meltwatch_core::{Error, Result};
use meltwatch_regions::Run;
use meltwatch_regions::runs::difference;
use ndarray::{Array2, s};

/// The outlines that new models are trained on.
pub(crate) const OUTLINE_METHOD: OutlineMethod = OutlineMethod::Gradient;
/// Normal pixels within this distance of an anomaly are its border.
const BORDER_RADIUS: u32 = 3;
/// The margins around the parts that a model may classify. If none covers the labels, it takes the full image.
pub(crate) const PART_MARGINS: [u8; 3] = [3, 6, 12];

/// The anomalous pixels, and those together with their borders.
pub(super) fn find_labelled_anomalies(labels: &Array2<u8>) -> (Vec<Run>, Vec<Run>) {
    let anomalous = mask_to_runs(labels.mapv(|label| u8::from(label != 0 && label != UNLABELLED)).view());
    let with_borders = dilate_within(&anomalous, BORDER_RADIUS, labels.dim());
    (anomalous, with_borders)
}

pub(super) fn validate_layer(layer: &LabelledLayer, channel_count: usize) -> Result<()> {
    ensure_same_dim(
        "the mask",
        layer.labels.dim(),
        validate_channels(&to_views(&layer.channels), channel_count)?,
    )
}

/// The statistics of the assessable pixels of one layer.
struct LayerStatistics {
    label_counts: [u64; 256],
    border_count: u64,
    /// The normal pixels in or near parts.
    normal_count_in_parts: u64,
    /// `None` for a blank layer.
    has_dark_background: Option<bool>,
    /// The smallest of [`PART_MARGINS`] that covers the anomalies.
    part_margin: Option<u8>,
    /// For each channel, of the full image and of the parts.
    textures: [Vec<Option<TextureRange>>; 2],
}

impl LayerStatistics {
    fn new(layer: &LabelledLayer, channel_count: usize) -> Result<Self> {
        validate_layer(layer, channel_count)?;
        let (channels, dim) = (to_views(&layer.channels), layer.labels.dim());
        let unassessed = find_unassessable(&channels);
        let count_labels = |runs: &[Run]| {
            let mut counts = [0; 256];
            for run in difference(runs, &unassessed) {
                let labels = layer.labels.slice(s![run.row as usize, run.columns()]);
                let normal_count = labels.fold(0u32, |count, &label| count + u32::from(label == 0));
                counts[0] += u64::from(normal_count);
                if normal_count as usize != labels.len() {
                    labels
                        .iter()
                        .filter(|&&label| label != 0)
                        .for_each(|&label| counts[usize::from(label)] += 1);
                }
            }
            counts
        };
        let (label_counts, parts) =
            (count_labels(&every_pixel(dim)), Parts::detect_with(channels[0], OUTLINE_METHOD));
        let (anomalous, with_borders) = find_labelled_anomalies(&layer.labels);
        let mut statistics = Self {
            label_counts,
            border_count: count_labels(&with_borders)[0],
            normal_count_in_parts: label_counts[0],
            has_dark_background: label_counts
                .iter()
                .any(|&count| count > 0)
                .then(|| parts.has_dark_background()),
            part_margin: Some(PART_MARGINS[0]),
            textures: [None, Some(&parts)].map(|parts| TextureRange::measure(&channels, parts)),
        };
        if parts.has_dark_background() {
            let (solid, anomalous) = (solid_runs(&parts), difference(&anomalous, &unassessed));
            let roi = |margin: u8| dilate_within(&solid, margin.into(), dim);
            statistics.part_margin =
                PART_MARGINS.into_iter().find(|&margin| difference(&anomalous, &roi(margin)).is_empty());
            statistics.normal_count_in_parts = count_labels(&roi(PART_MARGINS[0]))[0];
        }
        Ok(statistics)
    }
}

pub(super) struct DatasetStatistics {
    pub channel_count: usize,
    /// The number and the pixel count of each class that occurs, starting with normal.
    pub classes: Vec<(u8, u64)>,
    /// For each layer, the anomalous classes that it contains.
    pub layer_classes: Vec<Vec<u8>>,
    /// The normal pixels that border an anomaly.
    pub border_count: u64,
    /// The approximate number of normal pixels in the regions of interest.
    pub normal_count_in_roi: u64,
    pub roi_policy: RoiPolicy,
    pub texture_ranges: Vec<Option<TextureRange>>,
}

impl DatasetStatistics {
    pub fn collect(layers: &dyn LabelledLayers, params: &SegmenterParams) -> Result<Self> {
        if layers.is_empty() {
            return Err(Error::input("the training set is empty"));
        }
        let channel_count = layers.read(0)?.channels.len().max(1);
        let (mut label_counts, mut border_count, mut normal_count_in_parts) = ([0; 256], 0, 0);
        let (mut non_blank_count, mut dark_count, mut part_margin) = (0, 0, Some(PART_MARGINS[0]));
        let (mut layer_classes, mut textures) = (Vec::new(), [(); 2].map(|()| vec![None; channel_count]));
        let accumulate = |layer: LayerStatistics| {
            label_counts.iter_mut().zip(layer.label_counts).for_each(|(sum, count)| *sum += count);
            border_count += layer.border_count;
            normal_count_in_parts += layer.normal_count_in_parts;
            non_blank_count += usize::from(layer.has_dark_background.is_some());
            dark_count += usize::from(layer.has_dark_background == Some(true));
            part_margin = part_margin.zip(layer.part_margin).map(|(a, b)| a.max(b));
            layer_classes
                .push((1..UNLABELLED).filter(|&class| layer.label_counts[usize::from(class)] > 0).collect());
            for (range, texture) in textures.iter_mut().flatten().zip(layer.textures.into_iter().flatten()) {
                *range = range.iter().copied().chain(texture).reduce(TextureRange::merge);
            }
        };
        let measure = |_, layer: &LabelledLayer| LayerStatistics::new(layer, channel_count);
        for_each_layer(layers, ("reading labels", &params.progress), measure, accumulate)?;

        let classes: Vec<_> = (0..UNLABELLED).zip(label_counts).filter(|&(_, count)| count > 0).collect();
        validate_classes(&classes)?;
        // A crop that its part fills shows no bed, so a minority of dark beds is enough.
        let detects_parts = 4 * dark_count >= non_blank_count;
        let part_margin = part_margin.filter(|_| detects_parts && !params.full_image);
        Ok(Self {
            channel_count,
            classes,
            layer_classes,
            border_count,
            normal_count_in_roi: if part_margin.is_some() { normal_count_in_parts } else { label_counts[0] },
            roi_policy: RoiPolicy { detects_parts, part_margin, outline_method: OUTLINE_METHOD },
            texture_ranges: std::mem::take(&mut textures[usize::from(detects_parts)]),
        })
    }

    /// The index of `label` in `classes`; `None` for [`UNLABELLED`].
    pub fn class_index(&self, label: u8) -> Option<u8> {
        self.classes.iter().position(|&(number, _)| number == label).map(|index| index as u8)
    }
}

fn validate_classes(classes: &[(u8, u64)]) -> Result<()> {
    let problem = match classes {
        [(0, _), _, ..] => return Ok(()),
        [] => "no labelled pixel can be assessed".into(),
        [(0, _)] => "every labelled pixel is of class 0 (normal)".into(),
        [(only, _)] => format!("every labelled pixel is of class {only}"),
        _ => "no pixel is labelled as class 0 (normal)".into(),
    };
    Err(Error::input(format!("{problem}, but training requires both normal and anomalous pixels")))
}
