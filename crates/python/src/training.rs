//! Training sets, training parameters and cross-validation.

use crate::convert::{
    FromPython, ImageArray, Keywords, Record, borrow_channels, borrow_labels, call_setters, collect_items,
    ensure_same_length, extract, from_choices, from_text, to_python,
};
use crate::error::{Result, invalid_parameter};
use crate::execution::run_cancellable;
use crate::stages::metrics::to_scores;
use meltwatch::jobs::layers::SegmenterMethod;
use meltwatch::layers::evaluation::{Evaluation, Grouping};
use meltwatch::layers::segmenter::{LabelledLayer, LabelledLayers, Sampling, SegmenterParams};
use meltwatch::ndarray::ArrayView2;
use meltwatch::unet::UNet;
use meltwatch::{Image, PixelView};
use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use std::borrow::Cow;

from_text!(SegmenterMethod);
from_choices!(Sampling; "focused" => Focused, "uniform" => Uniform);

/// Only the keywords of the selected method are accepted, since the other's would have no effect.
pub fn parse_segmenter_params(keywords: &mut Keywords) -> Result<SegmenterParams> {
    let mut params = SegmenterParams::default();
    if keywords.get("method")? == Some(SegmenterMethod::UNet) {
        let mut unet = UNet::params();
        call_setters!(keywords, unet; steps, batch_size, patch_size, learning_rate, weight_decay);
        params = params.unet(
            keywords.get::<Vec<usize>>("widths")?.iter().fold(unet, |unet, widths| unet.widths(widths)),
        );
    } else {
        if keywords.get("paper")? == Some(true) {
            params = SegmenterParams::paper();
        }
        call_setters!(keywords, params; trees, pixels, sampling, select);
    }
    call_setters!(keywords, params; bank, threshold, smoothing, full_image, class_names: Vec<String>,
        channel_names: Vec<String>, pixel_size: f64, seed);
    Ok(params)
}

/// The arrays of a training set.
pub struct LabelledArrays<'py> {
    images: Vec<Vec<ImageArray<'py>>>,
    labels: Vec<PyReadonlyArray2<'py, u8>>,
}

impl<'py> LabelledArrays<'py> {
    pub fn borrow(images: &Bound<'py, PyAny>, labels: &Bound<'py, PyAny>) -> Result<Self> {
        let images = collect_items(images, "images", |image| borrow_channels(image, "each of images"))?;
        let labels = collect_items(labels, "labels", |labels| borrow_labels(labels, "each of labels"))?;
        ensure_same_length(("images", images.len()), ("labels", labels.len()))?;
        Ok(Self { images, labels })
    }

    pub fn view(&self) -> LabelledViews<'_> {
        let channels = self.images.iter().map(|channels| channels.iter().map(ImageArray::view).collect());
        LabelledViews(channels.zip(self.labels.iter().map(|labels| labels.as_array())).collect())
    }
}

/// Copies only the layers that are being read.
pub struct LabelledViews<'a>(Vec<(Vec<PixelView<'a>>, ArrayView2<'a, u8>)>);

fn copy_image(view: &PixelView) -> Image {
    match view {
        PixelView::U8(pixels) => pixels.as_standard_layout().into_owned().into(),
        PixelView::U16(pixels) => pixels.as_standard_layout().into_owned().into(),
        PixelView::F32(pixels) => pixels.as_standard_layout().into_owned().into(),
    }
}

impl LabelledLayers for LabelledViews<'_> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn read(&self, index: usize) -> meltwatch::Result<Cow<'_, LabelledLayer>> {
        let (channels, labels) = &self.0[index];
        Ok(Cow::Owned(LabelledLayer {
            channels: channels.iter().map(copy_image).collect(),
            labels: labels.as_standard_layout().into_owned(),
        }))
    }
}

impl FromPython for Grouping {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        if !value.is_instance_of::<PyString>() {
            return extract(value, name).map(Self::Named);
        }
        match extract::<String>(value, name)?.as_str() {
            "block" => Ok(Self::Block),
            "image" => Ok(Self::Image),
            "part" => Ok(Self::Part),
            actual => Err(invalid_parameter(name, actual, "block, image, part, or a name for each image")),
        }
    }
}

/// Cross-validates a `Segmenter`. Returns the pooled scores of `score_labels`, the table folds with the same
/// columns, and importances.
///
/// The options are those of `Segmenter.fit`, and:
///     folds: the number of folds. Default: 5.
///     hold_out: the fraction to test on, for one split in place of folds.
///     grouping: what is never divided: "block" (the default) of consecutive images, "image", "part", or a list
///         with a group's name for each image.
#[pyfunction]
#[pyo3(signature = (images, labels, *, progress=None, **options))]
pub fn evaluate_segmenter<'py>(
    images: &Bound<'py, PyAny>,
    labels: &Bound<'py, PyAny>,
    progress: Option<&Bound<PyAny>>,
    options: Option<&Bound<PyDict>>,
) -> Result<Record<'py>> {
    let py = images.py();
    let params = Keywords::parse(options, |keywords| {
        let mut params = Evaluation::params().segmenter(parse_segmenter_params(keywords)?);
        call_setters!(keywords, params; folds, hold_out, grouping, seed);
        Ok(params)
    })?;
    let arrays = LabelledArrays::borrow(images, labels)?;
    let layers = arrays.view();
    let evaluation = run_cancellable(py, progress, |progress| params.progress(progress).run(&layers))?;
    let folds = evaluation.folds.iter().map(|fold| {
        let row = to_scores(py, &fold.confusion)?;
        row.set_item("images", Vec::from_iter(fold.layers.iter().map(|&(index, _)| index)))?;
        row.set_item("unassessed", fold.unassessed)?;
        row.set_item("untrained", &fold.untrained)?;
        Ok(row)
    });
    let record = to_scores(py, &evaluation.pooled)?;
    record.set_item("folds", folds.collect::<Result<Vec<_>>>()?)?;
    record.set_item("importances", to_python(py, &evaluation.importances)?)?;
    record.set_item("clean_false_positive_rate", evaluation.clean_false_positive_rate())?;
    Ok(record)
}
