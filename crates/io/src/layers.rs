use crate::colour::SampleLayout;
use crate::directory::{Listing, open_split_recording};
use crate::file::stem;
use crate::source::find_gaps;
use crate::stack::Stack;
use crate::{ReadOptions, VolumeGeometry, bail, formats, with_path};
use meltwatch_core::{Image, ImageMetadata, Result, check};
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A file that has not changed for this long is complete.
const STABLE_DURATION: Duration = Duration::from_secs(2);
/// The maximum wait for a file that keeps changing.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

/// One image of a build, as its name describes it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Layer {
    /// The file name without its extension. A page of a stack has its index appended, as in `build_0012`.
    pub stem: String,
    /// The file.
    pub path: PathBuf,
    /// The counter in the name, its height in layers, or else its position.
    pub number: u64,
    /// The top of the layer above the build plate, if the name states it.
    pub height_mm: Option<f64>,
}

/// The images in a directory, a stack or a single file. They may differ in size and type,
/// and a file that cannot be read fails only its own [`read`](Self::read).
pub struct Layers {
    layers: Vec<Layer>,
    listing: Listing,
    /// The first file, if it opens. It contains all layers if `is_stack`.
    first: Option<Stack>,
    is_stack: bool,
    options: ReadOptions,
}

impl Layers {
    /// Lists the layers of one build, in order. A directory with more than one series is refused.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        with_path(path.as_ref(), || Self::open_path(path.as_ref(), options, false))
    }

    /// Lists images that need not be one series, such as a training set from several builds.
    pub fn open_collection(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        with_path(path.as_ref(), || Self::open_path(path.as_ref(), options, true))
    }

    fn open_path(path: &Path, options: &ReadOptions, is_collection: bool) -> Result<Self> {
        let mut listing = match (path.is_dir(), is_collection) {
            (true, true) => Listing::read_collection(path, options)?,
            (true, false) => Listing::read_series(path, options)?,
            (false, _) => Listing::from_files(vec![(stem(path), path.into())]),
        };
        let mut layers = listing.to_layers(is_collection);
        // In a directory, an unreadable first file fails only its own read.
        let first = formats::open(&layers[0].path, options);
        let first = if path.is_dir() { first.ok() } else { Some(first?) };
        let joined = match &first {
            Some(first) if !is_collection || listing.series.is_some() => {
                open_split_recording(&listing, &layers, first.info.len, options)?
            }
            _ => None,
        };
        let is_stack =
            joined.is_some() || layers.len() == 1 && first.as_ref().is_some_and(|file| file.info.len > 1);
        if joined.is_some() {
            listing.notes.clear();
        } else if !is_collection {
            listing.notes.extend(listing.describe_unnumbered(None));
        }
        let first = joined.or(first);
        listing.notes.extend(first.iter().flat_map(|file| file.notes.clone()));
        if let Some(stack) = first.as_ref().filter(|_| is_stack) {
            let (name, path) =
                (stem(&stack.files[0]), if layers.len() == 1 { &layers[0].path } else { path });
            let to_page = |number| Layer {
                stem: format!("{name}_{number:04}"),
                path: path.into(),
                number,
                height_mm: None,
            };
            layers = (0..stack.info.len).map(|index| to_page(stack.id(index))).collect();
        }
        Ok(Self { layers, listing, first, is_stack, options: options.clone() })
    }

    /// The layers, in ascending order of number.
    pub fn list(&self) -> &[Layer] {
        &self.layers
    }

    /// The number of layers.
    #[expect(clippy::len_without_is_empty, reason = "an empty directory is refused")]
    pub fn len(&self) -> usize {
        self.layers.len()
    }

    /// Whether the layers are one ordered series, and not unrelated images.
    pub fn is_numbered(&self) -> bool {
        self.is_stack || self.listing.series.is_some()
    }

    /// Whether the layers are the pages of a stack.
    pub(crate) fn is_stack(&self) -> bool {
        self.is_stack
    }

    /// The layer numbers that are missing.
    pub fn gaps(&self) -> Vec<RangeInclusive<u64>> {
        find_gaps(&self.layers.iter().map(|layer| layer.number).collect::<Vec<_>>())
    }

    /// The channel that is read, such as EOS OT's `Int` or `Max`, if the names have one.
    pub fn channel(&self) -> Option<&str> {
        self.listing.channel.as_deref()
    }

    /// The side of a square pixel in millimetres, if the first file states it.
    pub fn pixel_size(&self) -> Option<f64> {
        let [x, y] = self.first.as_ref()?.pixel_size?;
        ((x - y).abs() <= 1e-6 * x).then_some(x)
    }

    /// The distance between layers in millimetres, if the first file states it.
    pub fn layer_height(&self) -> Option<f64> {
        Some(self.first.as_ref()?.info.spacing?.z)
    }

    /// The origin and direction that the first file states.
    pub fn geometry(&self) -> VolumeGeometry {
        self.first.as_ref().map(|file| file.geometry).unwrap_or_default()
    }

    /// Each layer's bottom and top above the build plate, in millimetres, or `None` if no thickness is known.
    ///
    /// A height in a name is the layer's top, and `layer_height` is then only the thickness. Otherwise the top is
    /// the layer's number times the thickness, counting the first layer as 1 if the numbers start at 0.
    pub fn z_ranges(&self, layer_height: Option<f64>) -> Result<Option<Vec<Range<f64>>>> {
        layer_height.map(|height| check::ensure_positive("layer_height", height)).transpose()?;
        let layers = &self.layers;
        let tops: Option<Vec<f64>> = layers.iter().map(|layer| layer.height_mm).collect();
        if let Some(tops) = tops {
            let get_thickness = |index: usize| {
                let (lower, upper) = (index.max(1) - 1, index.max(1));
                Some((tops.get(upper)? - tops[lower]) / (layers[upper].number - layers[lower].number) as f64)
            };
            let to_range = |(index, &top): (usize, &f64)| {
                let stated = get_thickness(index).filter(|&thickness| thickness > 0.0);
                Some(top - layer_height.or(stated).or(self.layer_height())?..top)
            };
            return Ok(tops.iter().enumerate().map(to_range).collect());
        }
        let Some(thickness) = layer_height.or(self.layer_height()) else { return Ok(None) };
        if let Some((step, _)) = self.listing.series.as_ref().and_then(|series| series.regular_step())
            && !self.is_stack
        {
            bail!(
                Ambiguous("number_step"),
                "the layer numbers increase by {step}: set `number_step` to {step} if these images are \
                 {thickness} mm apart, or to 1 if the layers between them are missing"
            );
        }
        let offset = u64::from(layers[0].number == 0);
        let to_range = |layer: &Layer| {
            let count = (layer.number + offset) as f64;
            (count - 1.0) * thickness..count * thickness
        };
        Ok(Some(layers.iter().map(to_range).collect()))
    }

    /// Remarks on how the layers are read, one sentence each.
    pub fn notes(&self) -> &[String] {
        &self.listing.notes
    }

    /// The files that are read.
    pub fn files(&self) -> Vec<PathBuf> {
        match &self.first {
            Some(stack) if self.is_stack || self.len() == 1 => stack.files.clone(),
            _ => self.layers.iter().map(|layer| layer.path.clone()).collect(),
        }
    }

    /// Reads layer `index` into new memory.
    pub fn read(&self, index: usize) -> Result<Image> {
        let mut image = Image::default();
        self.read_into(index, &mut image)?;
        Ok(image)
    }

    /// Reads layer `index` into `image`, reusing its memory. Several threads may read at once.
    ///
    /// A file that is still being written is retried until it is complete or has not changed for 2 s.
    pub fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        self.read_with_metadata(index, image).map(|_| ())
    }

    /// As [`read_into`](Self::read_into), and returns the white level and timestamp that the file states.
    pub fn read_with_metadata(&self, index: usize, image: &mut Image) -> Result<ImageMetadata> {
        let (layout, metadata, _) = self.read_samples(index, image)?;
        with_path(&self.layers[index].path, || layout.convert_to_grey(image, self.options.colour))?;
        Ok(metadata)
    }

    /// Reads the stored samples of layer `index`. Also returns whether their compression is lossy.
    pub(crate) fn read_samples(
        &self,
        index: usize,
        image: &mut Image,
    ) -> Result<(SampleLayout, ImageMetadata, bool)> {
        let len = self.len();
        check::ensure(index < len, "index", index, format_args!("less than the layer count, {len}"))?;
        let path = &self.layers[index].path;
        let mut read = |stack: &Stack, index: usize| {
            let timestamp = stack.info.fps.and(stack.timestamps.as_ref()).map(|times| times[index]);
            let metadata = ImageMetadata::default().white_level(stack.info.white_level).timestamp(timestamp);
            Ok((stack.read(index, image)?, metadata, stack.is_lossy))
        };
        with_path(path, || match &self.first {
            Some(stack) if self.is_stack => read(stack, index),
            _ => retry_until_stable(path, || read(&formats::open(path, &self.options)?.into_single()?, 0)),
        })
    }
}

/// Repeats a failing `read` while the file at `path` is changing.
fn retry_until_stable<T>(path: &Path, mut read: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        let result = read();
        let is_changing = || Some(path.metadata().ok()?.modified().ok()?.elapsed().ok()? < STABLE_DURATION);
        if result.is_ok() || is_changing() != Some(true) || start.elapsed() > WRITE_TIMEOUT {
            return result;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

impl fmt::Debug for Layers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layers")
            .field("first", &self.layers[0])
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
