//! Masks, in whatever form they were saved, as class labels.

mod decoder;
mod image;
mod mapping;
mod statistics;
mod volume;

pub use mapping::{MaskMapping, MaskRole};
pub use volume::MaskVolume;

use crate::{Layer, Layers, ReadOptions, VolumeGeometry, bail, ensure, with_path};
use decoder::{MaskDecoder, StoredMask};
use meltwatch_core::{Error, Image, Result};
use ndarray::Array2;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// The label of a pixel whose class is unknown.
pub const UNLABELLED: u8 = 255;

/// What labelling tools append to an image's stem, after a separator, in lower case.
const STEM_SUFFIXES: [&str; 12] = [
    "mask",
    "masks",
    "label",
    "labels",
    "gt",
    "seg",
    "segmentation",
    "simple segmentation",
    "simple_segmentation",
    "probabilities",
    "object predictions",
    "object identities",
];

/// A class that occurs in a set of masks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MaskClass {
    /// Its label.
    pub number: u8,
    /// Its value or colour in the files, such as `255` or `#ff0000`.
    pub stored_as: String,
    /// The number of pixels that have exactly that value.
    pub pixels: u64,
}

/// The masks in a directory, a stack or a single file, with one numbering of classes for all.
///
/// Small numbers and a palette's indices are kept. Other grey levels and colours are numbered from 1 in ascending
/// order. Probabilities are thresholded at 0.5, and a pixel on a soft edge takes the nearest class. Masks that may
/// be inverted, count from 1, or contain ignore values or instance ids require [`ReadOptions::mask_values`].
#[derive(Debug)]
pub struct Masks {
    layers: Layers,
    decoder: MaskDecoder,
}

/// Reads one mask as [`MaskRole::Labels`]. Use [`Masks`] for several, so that their classes agree.
pub fn read_mask(path: impl AsRef<Path>) -> Result<Array2<u8>> {
    let masks = Masks::open_as(&path, MaskRole::Labels, &ReadOptions::default())?;
    with_path(path.as_ref(), || {
        ensure!(masks.list().len() == 1, ShapeMismatch, "contains {} masks, expected 1", masks.list().len());
        masks.read(0)
    })
}

impl Masks {
    /// Reads all masks once to find their classes. A corrupt file fails only its own read.
    ///
    /// Of `options`, only `mask_values` and `number_step` apply: the others describe the images.
    pub fn open_as(path: impl AsRef<Path>, role: MaskRole, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let listing_options = ReadOptions { number_step: options.number_step, ..ReadOptions::default() };
        // Nominal masks may pair with layers by number, and the others pair by name.
        let layers = match role {
            MaskRole::Nominal => Layers::open(path, &listing_options),
            _ => Layers::open_collection(path, &listing_options),
        }?;
        let (read, get_path) =
            (|index| read_stored(&layers, index), |index: usize| layers.list()[index].path.as_path());
        let decoder = with_path(path, || MaskDecoder::fit(layers.len(), read, get_path, role, options))?;
        Ok(Self { layers, decoder })
    }

    /// The masks, in numeric order.
    pub fn list(&self) -> &[Layer] {
        self.layers.list()
    }

    /// The classes that occur, in ascending order.
    pub fn classes(&self) -> &[MaskClass] {
        &self.decoder.classes
    }

    /// The files that are read.
    pub fn files(&self) -> Vec<PathBuf> {
        self.layers.files()
    }

    /// For each of the `images`, the index of its mask. A mask with no image is an error.
    ///
    /// They pair by stem, to which a mask may append a suffix such as `_mask`, `_gt` or ilastik's
    /// `_Simple Segmentation`. Stacks pair page by page.
    pub fn pair(&self, images: &Layers) -> Result<Vec<Option<usize>>> {
        let by_stem: HashMap<&str, usize> =
            images.list().iter().map(|image| image.stem.as_str()).zip(0..).collect();
        let find_image = |mask: &Layer| {
            let splits =
                mask.stem.match_indices(['_', '-', ' ', '.']).map(|(index, _)| mask.stem.split_at(index));
            let stripped =
                splits.filter(|(_, suffix)| STEM_SUFFIXES.contains(&suffix[1..].to_lowercase().as_str()));
            let mut stems = std::iter::once(mask.stem.as_str()).chain(stripped.map(|(stem, _)| stem));
            stems.find_map(|stem| by_stem.get(stem).copied())
        };
        let by_page = (self.layers.is_stack() || images.is_stack())
            && self.list().iter().all(|mask| find_image(mask).is_none());
        let [geometry, image_geometry] = [&self.layers, images].map(Layers::geometry);
        let is_parallel = geometry
            .axes
            .as_flattened()
            .iter()
            .zip(image_geometry.axes.as_flattened())
            .all(|(a, b)| (a - b).abs() < 1e-3);
        if !is_parallel && geometry != VolumeGeometry::default() {
            let message =
                "the axes in the masks' header differ from the images': resample the masks onto the images";
            return Err(Error::shape_mismatch(message).in_file(&self.list()[0].path));
        }
        let (mask_count, image_count) = (self.list().len(), images.len());
        let mut pairs = vec![None; image_count];
        for (index, mask) in self.list().iter().enumerate() {
            with_path(&mask.path, || {
                let can_pair = !by_page || mask_count == image_count;
                ensure!(
                    can_pair,
                    ShapeMismatch,
                    "{mask_count} masks cannot pair in order with {image_count} images"
                );
                let Some(image) = find_image(mask).or(by_page.then_some(index)) else {
                    let (stem, first) = (&mask.stem, &images.list()[0].stem);
                    bail!(
                        InvalidInput,
                        "this mask has no image: none is named {stem}, and the first is {first}"
                    )
                };
                let is_first = pairs[image].replace(index).is_none();
                ensure!(is_first, InvalidInput, "is a second mask for {}", images.list()[image].stem);
                Ok(())
            })?;
        }
        Ok(pairs)
    }

    /// Reads the labels of mask `index`. Several threads may read at once.
    pub fn read(&self, index: usize) -> Result<Array2<u8>> {
        let stored = read_stored(&self.layers, index)?;
        with_path(&self.list()[index].path, || self.decoder.decode(stored))
    }

    /// As [`read`](Self::read), for an image of shape `dim`: a mask of another size is an error.
    pub fn read_for(&self, index: usize, dim: (usize, usize)) -> Result<Array2<u8>> {
        let labels = self.read(index)?;
        with_path(&self.list()[index].path, || {
            let ((rows, columns), (image_rows, image_columns)) = (labels.dim(), dim);
            ensure!(
                labels.dim() == dim,
                ShapeMismatch,
                "this mask has {columns} x {rows} pixels, but its image has {image_columns} x {image_rows}"
            );
            Ok(labels)
        })
    }
}

fn read_stored(layers: &Layers, index: usize) -> Result<StoredMask> {
    let mut samples = Image::default();
    let (layout, _, is_lossy) = layers.read_samples(index, &mut samples)?;
    Ok(StoredMask { samples, layout, is_lossy })
}
