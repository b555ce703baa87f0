use crate::directory::{self, Listing};
use crate::stack::Stack;
use crate::{ColourChannel, ReadOptions, SampleType, VolumeGeometry, bail, ensure, formats, with_path};
use meltwatch_core::{Frames, FramesInfo, Image, Result, check};
use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// A video or a volume in a file or a directory. Images are read on demand.
pub struct Source {
    pub(crate) path: PathBuf,
    pub(crate) stack: Stack,
    pub(crate) is_reversed: bool,
    colour: Option<ColourChannel>,
}

/// Opens a file of any supported format, or a directory of images, as [`Frames`].
///
/// ```no_run
/// use meltwatch_core::{Frames, Image};
///
/// let video = meltwatch_io::open("melt-pool.cine", &Default::default())?;
/// let mut frame = Image::default();
/// for index in 0..video.info().len {
///     video.read_into(index, &mut frame)?;
/// }
/// # Ok::<(), meltwatch_core::Error>(())
/// ```
pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Source> {
    let path = path.as_ref();
    let stack = with_path(path, || {
        if path.is_dir() {
            directory::open_sequence(&Listing::read_series(path, options)?, options)
        } else {
            formats::open(path, options)
        }
    })?;
    Ok(Source { path: path.into(), stack, is_reversed: false, colour: options.colour })
}

/// Reads a file that contains one image.
pub fn read_image(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Image> {
    let (path, mut image) = (path.as_ref(), Image::default());
    with_path(path, || {
        let layout = formats::open(path, options)?.into_single()?.read(0, &mut image)?;
        layout.convert_to_grey(&mut image, options.colour)
    })?;
    Ok(image)
}

impl Source {
    /// The name of the format, such as `TIFF`. For a directory, that of its first image.
    pub fn format(&self) -> &'static str {
        self.stack.format
    }

    /// The type of the stored samples.
    pub fn sample_type(&self) -> SampleType {
        self.stack.sample
    }

    /// A pixel's size along x and y in millimetres, which a file may state without a distance between slices.
    pub fn pixel_size(&self) -> Option<[f64; 2]> {
        self.stack.pixel_size
    }

    /// The origin and direction of the voxels, in the order in which they are read.
    pub fn geometry(&self) -> VolumeGeometry {
        self.stack.geometry
    }

    /// A container's rate of 120 fps or less. It may be for playback only, so [`FramesInfo::fps`] omits it.
    pub fn playback_fps(&self) -> Option<f64> {
        self.stack.playback_fps
    }

    /// Returns the camera's frame rate: `fps` if it is given, else the file's. The timestamps are rescaled to it.
    pub fn resolve_fps(&mut self, fps: Option<f64>) -> Result<f64> {
        let stack = &mut self.stack;
        fps.map(|fps| check::ensure_positive("fps", fps)).transpose()?;
        with_path(&self.path, || {
            if let Some(step) = stack.inferred_step {
                bail!(
                    Ambiguous("number_step"),
                    "the file numbers increase by {step}: set `number_step` to {step} if `fps` is the rate of \
                     these images, or to 1 if the frames between them are missing"
                );
            }
            let resolved = match (fps.or(stack.info.fps), stack.playback_fps) {
                (Some(resolved), _) => resolved,
                (None, Some(playback)) => bail!(
                    Ambiguous("fps"),
                    "the container's rate of {} fps may be for playback only: set `fps` to the camera's rate",
                    playback as f32
                ),
                (None, None) => bail!(Ambiguous("fps"), "the file states no frame rate: set `fps`"),
            };
            if let Some(stated) = stack.playback_fps.take().or(stack.info.fps) {
                stack.timestamps.iter_mut().flatten().for_each(|time| *time *= stated / resolved);
            }
            stack.info.fps = Some(resolved);
            Ok(resolved)
        })
    }

    /// Reads the slices from last to first. Ids still ascend, and the [`geometry`](Self::geometry) still gives
    /// each voxel's position in the file's frame.
    #[must_use]
    pub fn reverse_slices(mut self) -> Self {
        let len = self.stack.info.len;
        let id_sum = self.stack.id(0) + self.stack.id(len - 1);
        if let Some(ids) = &mut self.stack.ids {
            *ids = ids.iter().rev().map(|id| id_sum - id).collect();
        }
        self.stack.geometry.invert_axis(2, len);
        (self.stack.timestamps, self.is_reversed) = (None, !self.is_reversed);
        self.stack = self.stack.wrap_reader(move |reader, index, image| reader.read(len - 1 - index, image));
        self
    }

    /// The [ids](Frames::id) that are missing.
    pub fn gaps(&self) -> Vec<RangeInclusive<u64>> {
        find_gaps(self.stack.ids.as_deref().unwrap_or_default())
    }

    /// Remarks on how the source is read, one sentence each.
    pub fn notes(&self) -> &[String] {
        &self.stack.notes
    }

    /// The files that are read.
    pub fn files(&self) -> &[PathBuf] {
        &self.stack.files
    }

    /// The file that contains image `index`, or the directory if that is not known.
    pub(crate) fn image_path(&self, index: usize) -> &Path {
        let Stack { info, files, .. } = &self.stack;
        let has_file_per_image = files.len() == info.len && files[0] != self.path;
        let stored_index = if self.is_reversed { (info.len - 1).wrapping_sub(index) } else { index };
        files.get(stored_index).filter(|_| has_file_per_image).unwrap_or(&self.path)
    }
}

impl Frames for Source {
    fn info(&self) -> FramesInfo {
        self.stack.info
    }

    fn id(&self, index: usize) -> u64 {
        self.stack.id(index)
    }

    fn timestamp(&self, index: usize) -> Option<f64> {
        self.stack.info.fps.and(self.stack.timestamps.as_ref())?.get(index).copied()
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        let Stack { info, sample, .. } = &self.stack;
        with_path(self.image_path(index), || {
            self.stack.read(index, image)?.convert_to_grey(image, self.colour)?;
            let ((rows, columns), (first_rows, first_columns)) = (image.dim(), info.dim);
            ensure!(
                image.dim() == info.dim,
                ShapeMismatch,
                "image {index} has {columns} x {rows} pixels, but the first has {first_columns} x {first_rows}"
            );
            let is_same_type = match image {
                Image::U8(_) => *sample == SampleType::U8,
                Image::U16(_) => *sample == SampleType::U16,
                Image::F32(_) => !matches!(sample, SampleType::U8 | SampleType::U16),
            };
            ensure!(
                is_same_type,
                ShapeMismatch,
                "the pixel type of image {index} differs from the first, {sample}"
            );
            Ok(())
        })
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("path", &self.path)
            .field("info", &self.stack.info)
            .finish_non_exhaustive()
    }
}

/// The ranges that strictly ascending `numbers` omit.
pub(crate) fn find_gaps(numbers: &[u64]) -> Vec<RangeInclusive<u64>> {
    numbers.windows(2).filter(|pair| pair[1] - pair[0] > 1).map(|pair| pair[0] + 1..=pair[1] - 1).collect()
}
