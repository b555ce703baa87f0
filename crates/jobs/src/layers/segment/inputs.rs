//! Opens the model, the build files and the layers.

use super::SegmentOptions;
use crate::layers::channels::{Channels, find_matching_layer};
use crate::plate::PlateInputs;
use meltwatch_core::{Error, Image, ImageMetadata, Result};
use meltwatch_io::{
    LAYER_MODEL, Layer, MaskRole, Masks, ReadOptions, UNLABELLED, load_model, model_checksum,
};
use meltwatch_layers::monitor::{LayerInput, Monitor};
use meltwatch_layers::segmenter::Segmenter;
use ndarray::Array2;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The inputs that stay the same while layers arrive.
pub(super) struct Setup {
    segmenter: Option<Arc<Segmenter>>,
    pub model_checksum: Option<String>,
    pub plate: PlateInputs,
}

impl Setup {
    pub fn load(options: &SegmentOptions) -> Result<Self> {
        let model = options.model.as_ref();
        Ok(Self {
            segmenter: model.map(|path| load_model(path, LAYER_MODEL).map(Arc::new)).transpose()?,
            model_checksum: model.map(model_checksum).transpose()?,
            plate: options.plate.load()?,
        })
    }

    /// Validates the parameters, with what the files of `inputs` state.
    pub fn build_monitor(
        &self,
        options: &SegmentOptions,
        inputs: Option<&Inputs>,
        is_watched: bool,
    ) -> Result<Monitor> {
        let mut params = (Monitor::params()
            .pixel_size(options.pixel_size.or(inputs.and_then(Inputs::pixel_size))))
        .layer_height(options.layer_height)
        .geometry(self.plate.geometry.clone())
        .calibration(self.plate.calibration)
        .probabilities(options.probabilities)
        .use_history(
            is_watched
                || inputs
                    .is_some_and(|inputs| inputs.channels.first().is_numbered() && inputs.list().len() > 1),
        )
        .first_layer(inputs.map(|inputs| inputs.list()[0].number))
        .retain_layers(false);
        params = options.contrast.into_iter().fold(params, |params, contrast| params.contrast(contrast));
        params = options.significance.into_iter().fold(params, |params, limit| params.significance(limit));
        self.segmenter.iter().fold(params, |params, model| params.segmenter(model.clone())).build()
    }
}

/// The layers that are present, and their nominal masks.
pub(super) struct Inputs {
    pub channels: Channels,
    masks: Option<Masks>,
    /// Whether one nominal mask serves all layers.
    has_single_mask: bool,
    z_ranges: Option<Vec<Range<f64>>>,
}

/// The pixels of one layer.
pub(super) struct LoadedLayer {
    pub channels: Vec<Image>,
    metadata: ImageMetadata,
    nominal_mask: Option<Array2<u8>>,
}

impl Inputs {
    pub fn open(options: &SegmentOptions, setup: &Setup) -> Result<Self> {
        let channels = open_channels(options, setup.segmenter.as_deref())?;
        let path = setup.plate.masks.as_ref();
        let masks = path.map(|path| Masks::open_as(path, MaskRole::Nominal, &options.read)).transpose()?;
        let has_single_mask =
            path.zip(masks.as_ref()).is_some_and(|(path, masks)| path.is_file() && masks.list().len() == 1);
        let z_ranges = channels.first().z_ranges(options.layer_height)?;
        Ok(Self { channels, masks, has_single_mask, z_ranges })
    }

    pub fn list(&self) -> &[Layer] {
        self.channels.first().list()
    }

    /// The pixel size that the files state.
    pub fn pixel_size(&self) -> Option<f64> {
        self.channels.first().pixel_size()
    }

    /// The files that must not be overwritten.
    pub fn files(&self, options: &SegmentOptions) -> Vec<PathBuf> {
        let named = options.layers.iter().chain(&options.model).chain(options.plate.files()).cloned();
        named.chain(self.channels.files()).chain(self.masks.iter().flat_map(Masks::files)).collect()
    }

    /// The file of each of layer `index`'s channels and of its nominal mask, or `None` where it is missing.
    pub fn list_layer_files(&self, index: usize) -> impl Iterator<Item = Option<&Path>> {
        let channels =
            self.channels.matching_indices(index).map(|(layers, position)| (layers.list(), position));
        let mask = self.find_mask(index).map(|(masks, position)| (masks.list(), position));
        channels.chain(mask).map(|(list, position)| Some(list[position?].path.as_path()))
    }

    fn find_mask(&self, index: usize) -> Option<(&Masks, Option<usize>)> {
        let masks = self.masks.as_ref()?;
        Some((
            masks,
            if self.has_single_mask {
                Some(0)
            } else {
                find_matching_layer(masks.list(), &self.list()[index])
            },
        ))
    }

    pub fn read(&self, index: usize) -> Result<LoadedLayer> {
        let read = || {
            let mut loaded =
                LoadedLayer { channels: Vec::new(), metadata: ImageMetadata::default(), nominal_mask: None };
            for (number, (layers, position)) in (1..).zip(self.channels.matching_indices(index)) {
                let position =
                    position.ok_or_else(|| Error::input(format!("has no image in channel {number}")))?;
                let mut image = Image::default();
                let metadata = layers.read_with_metadata(position, &mut image)?;
                match loaded.channels.first() {
                    None => loaded.metadata = metadata,
                    Some(first) if first.dim() == image.dim() => {}
                    Some(_) => {
                        return Err(Error::shape_mismatch(format!("has another size in channel {number}")));
                    }
                }
                loaded.channels.push(image);
            }
            if let Some((masks, position)) = self.find_mask(index) {
                let position = position.ok_or_else(|| Error::input("has no nominal mask"))?;
                let mask = masks.read_for(position, loaded.channels[0].dim())?;
                loaded.nominal_mask =
                    Some(mask.mapv_into(|label| if label == UNLABELLED { 0 } else { label }));
            }
            Ok(loaded)
        };
        read().map_err(|error: Error| error.in_file(&self.list()[index].path))
    }

    /// The monitor's arguments for layer `index`.
    pub fn to_input<'a>(&self, index: usize, loaded: &'a Result<LoadedLayer>) -> (u64, LayerInput<'a>) {
        let input = match loaded {
            Ok(layer) => LayerInput::from_channels(layer.channels.iter().map(Image::view))
                .metadata(layer.metadata)
                .nominal_mask(layer.nominal_mask.as_ref().map(Array2::view)),
            Err(error) => LayerInput::unreadable(error),
        };
        let (layer, range) = (&self.list()[index], self.z_ranges.as_ref().map(|ranges| &ranges[index]));
        let height = range.map(|range| range.end).or(layer.height_mm);
        (layer.number, input.height(height).thickness(range.map(|range| range.end - range.start)))
    }
}

/// Unless the user chooses, a directory's channels are those that the model was trained on.
fn open_channels(options: &SegmentOptions, segmenter: Option<&Segmenter>) -> Result<Channels> {
    let mut channels = Channels::open(&options.layers, &options.read)?;
    let (expected, names) = segmenter.map_or((1, &[][..]), |model| (model.channels(), model.channel_names()));
    let is_unspecified =
        options.read.channel.is_none() && matches!(&options.layers[..], [path] if path.is_dir());
    if is_unspecified
        && !names.is_empty()
        && (expected > 1 || !channels.names().is_empty())
        && channels.names() != names
    {
        let read = ReadOptions { channel: Some(names.join(",")), ..options.read.clone() };
        channels = Channels::open(&options.layers, &read).map_err(|error| {
            error.with_context(format!("the model was trained on {} images", names.join(" and ")))
        })?;
    }
    if channels.count() != expected {
        let subject = if segmenter.is_some() { "the model" } else { "the search with no model" };
        return Err(Error::shape_mismatch(format!(
            "{subject} takes {expected} channel(s), got {}: name a directory for each, or list them in `channel`, as in Int,Max",
            channels.count()
        )));
    }
    Ok(channels)
}
