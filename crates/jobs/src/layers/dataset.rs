//! Labelled images in files.

use super::channels::Channels;
use meltwatch_core::{Error, Result, check};
use meltwatch_io::{MaskRole, Masks, ReadOptions};
use meltwatch_layers::segmenter::{LabelledLayer, LabelledLayers};
use meltwatch_report::format_count;
use ndarray::Array2;
use std::borrow::Cow;
use std::path::PathBuf;

/// The paths of a training set.
#[derive(Clone, Debug, Default)]
pub struct Dataset {
    /// A directory or stack of images for each channel.
    pub images: Vec<PathBuf>,
    /// Their masks, which pair with the first channel by file stem.
    pub masks: PathBuf,
    /// Images with no anomaly, which need no masks: none, or one path for each of `images`.
    pub clean: Vec<PathBuf>,
    /// Whether 0 in a mask means unlabelled. Then 1 is normal, 2 is the first class of anomaly, and so on.
    pub sparse: bool,
    /// How to read the images. `channel` may list several words, as in `Int,Max`.
    pub read: ReadOptions,
}

/// The images that have a mask and the clean images, read on demand.
pub(super) struct LabelledFiles {
    pub channels: Channels,
    clean_channels: Option<Channels>,
    masks: Masks,
    /// The index of each image, and of its mask. A clean image has no mask.
    entries: Vec<(usize, Option<usize>)>,
    /// Notes for the user on how the files are read.
    pub notes: Vec<String>,
}

impl Dataset {
    pub(super) fn open(&self) -> Result<LabelledFiles> {
        let (path_count, clean_path_count) = (self.images.len(), self.clean.len());
        let expected = format_args!("given as many times as `images`, {path_count}");
        check::ensure(
            clean_path_count == 0 || clean_path_count == path_count,
            "clean",
            clean_path_count,
            expected,
        )?;
        let channels = Channels::open_collection(&self.images, &self.read)?;
        let clean_channels =
            (clean_path_count > 0).then(|| Channels::open_collection(&self.clean, &self.read)).transpose()?;
        let role = if self.sparse { MaskRole::SparseLabels } else { MaskRole::Labels };
        let masks = Masks::open_as(&self.masks, role, &self.read)?;
        let (images, mask_indices) = (channels.first(), masks.pair(channels.first())?);
        let mut notes = images.notes().to_vec();
        let unpaired: Vec<_> =
            images.list().iter().zip(&mask_indices).filter(|(_, mask)| mask.is_none()).collect();
        if let Some((first, _)) = unpaired.first() {
            notes.push(format!(
                "Skipped {} with no mask, such as {}.",
                format_count(unpaired.len(), "image"),
                first.stem
            ));
        }
        let labelled: Vec<_> =
            mask_indices.into_iter().enumerate().filter(|(_, mask)| mask.is_some()).collect();
        let clean =
            (0..clean_channels.as_ref().map_or(0, |clean| clean.first().len())).map(|image| (image, None));
        Ok(LabelledFiles {
            entries: interleave(labelled, clean.collect()),
            channels,
            clean_channels,
            masks,
            notes,
        })
    }
}

/// Merges two lists evenly, each in its order, so that every block of consecutive layers has both kinds.
fn interleave<T>(first: Vec<T>, second: Vec<T>) -> Vec<T> {
    let with_positions = |list: Vec<T>| {
        let length = list.len() as f64;
        list.into_iter().enumerate().map(move |(index, item)| ((index as f64 + 0.5) / length, item))
    };
    let mut merged: Vec<_> = with_positions(first).chain(with_positions(second)).collect();
    merged.sort_by(|a, b| a.0.total_cmp(&b.0));
    merged.into_iter().map(|(_, item)| item).collect()
}

impl LabelledFiles {
    /// The channels that contain entry `index`, and its index in them.
    fn locate(&self, index: usize) -> (&Channels, usize) {
        let (image, mask) = self.entries[index];
        (self.clean_channels.as_ref().filter(|_| mask.is_none()).unwrap_or(&self.channels), image)
    }

    pub fn stem(&self, index: usize) -> &str {
        let (channels, image) = self.locate(index);
        &channels.first().list()[image].stem
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let images = self.clean_channels.iter().chain([&self.channels]).flat_map(Channels::files);
        images.chain(self.masks.files()).collect()
    }

    /// The value or colour of `class` in the masks.
    pub fn stored_as(&self, class: u8) -> Option<String> {
        self.masks.classes().iter().find(|entry| entry.number == class).map(|entry| entry.stored_as.clone())
    }
}

impl LabelledLayers for LabelledFiles {
    fn len(&self) -> usize {
        self.entries.len()
    }

    fn read(&self, index: usize) -> Result<Cow<'_, LabelledLayer>> {
        let &(_, mask) = self
            .entries
            .get(index)
            .ok_or_else(|| Error::input(format!("image index {index} is out of range")))?;
        let (channels, image) = self.locate(index);
        let channels = channels.read(image)?;
        let dim = channels[0].dim();
        let labels = mask.map_or_else(|| Ok(Array2::zeros(dim)), |mask| self.masks.read_for(mask, dim))?;
        Ok(Cow::Owned(LabelledLayer { channels, labels }))
    }

    fn name(&self, index: usize) -> String {
        let suffix = if self.entries[index].1.is_none() { " (clean)" } else { "" };
        format!("{}{suffix}", self.stem(index))
    }
}
