//! An open sequence of images: its metadata and its reader.

use crate::clock::Clock;
use crate::colour::SampleLayout;
use crate::orientation::Orientation;
use crate::sample::Raster;
use crate::{SampleType, VolumeGeometry, ensure, limits, with_path};
use meltwatch_core::{FramesInfo, Image, Result, Spacing, check};
use std::path::{Path, PathBuf};

/// Decodes the images of one source.
pub(crate) trait Reader: Send + Sync {
    /// Writes the samples of image `index`, which is in range, to `image`.
    fn read(&self, index: usize, image: &mut Image) -> Result<SampleLayout>;
}

impl<F: Fn(usize, &mut Image) -> Result<SampleLayout> + Send + Sync> Reader for F {
    fn read(&self, index: usize, image: &mut Image) -> Result<SampleLayout> {
        self(index, image)
    }
}

/// An open file or directory.
pub(crate) struct Stack {
    pub format: &'static str,
    pub sample: SampleType,
    pub info: FramesInfo,
    /// Along x and y, in millimetres. A single image has this, but no `info.spacing`.
    pub pixel_size: Option<[f64; 2]>,
    pub geometry: VolumeGeometry,
    /// The source's number for each image, where that may differ from its index.
    pub ids: Option<Vec<u64>>,
    /// Seconds from the first image, at `info.fps` or `playback_fps`.
    pub timestamps: Option<Vec<f64>>,
    /// A container's rate that need not be the camera's. `info.fps` is then `None`.
    pub playback_fps: Option<f64>,
    /// The constant step of the numbers in the file names, if it was inferred and is above 1.
    pub inferred_step: Option<u64>,
    /// Whether compression has changed the values.
    pub is_lossy: bool,
    pub notes: Vec<String>,
    pub files: Vec<PathBuf>,
    pub reader: Box<dyn Reader>,
}

impl Stack {
    pub fn new(format: &'static str, raster: &Raster, len: usize, reader: impl Reader + 'static) -> Self {
        let is_native = matches!(raster.sample, SampleType::U8 | SampleType::U16);
        let colour_note =
            (raster.channels >= 3).then(|| "The images are stored in colour and read as grey.".into());
        let mut stack = Self {
            format,
            sample: raster.sample,
            info: FramesInfo::new(len, raster.dim, if is_native { raster.sample.bits() } else { 32 }),
            pixel_size: None,
            geometry: VolumeGeometry::default(),
            ids: None,
            timestamps: None,
            playback_fps: None,
            inferred_step: None,
            is_lossy: false,
            notes: colour_note.into_iter().collect(),
            files: Vec::new(),
            reader: Box::new(reader),
        };
        if raster.is_packed() {
            stack.set_bit_depth(raster.bits);
        }
        stack
    }

    /// Joins `files`, of which `self` is the first, with one image each. Each is opened when it is read.
    pub fn join_images(
        mut self,
        files: Vec<PathBuf>,
        open: impl Fn(&Path) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        (self.info.len, self.files, self.timestamps) = (files.len(), files.clone(), None);
        self.reader = Box::new(move |index: usize, image: &mut Image| {
            with_path(&files[index], || open(&files[index])?.into_single()?.read(0, image))
        });
        self
    }

    /// Joins `parts`, each with its path, into one sequence with the metadata of the first.
    pub fn concatenate(parts: Vec<(PathBuf, Self)>) -> Result<Self> {
        let (mut starts, mut ids, mut files) = (Vec::new(), Vec::<u64>::new(), Vec::new());
        for (_, part) in &parts {
            starts.push(ids.len());
            limits::validate_len((ids.len() + part.info.len) as u64)?;
            let first_id = ids.last().map_or(0, |last| last + 1);
            ids.extend((0..part.info.len).map(|index| first_id + part.id(index)));
            files.extend_from_slice(&part.files);
        }
        let mut parts = parts.into_iter();
        let (first_path, mut stack) = parts.next().expect("the caller lists at least one file");
        (stack.info.len, stack.files, stack.timestamps) = (ids.len(), files, None);
        stack.ids = Some(ids);
        let readers: Vec<_> = std::iter::once((first_path, stack.reader))
            .chain(parts.map(|(path, part)| (path, part.reader)))
            .collect();
        stack.reader = Box::new(move |index: usize, image: &mut Image| {
            let part = starts.partition_point(|&start| start <= index) - 1;
            let (path, reader) = &readers[part];
            with_path(path, || reader.read(index - starts[part], image))
        });
        Ok(stack)
    }

    /// Fails unless there is exactly one image.
    pub fn into_single(self) -> Result<Self> {
        ensure!(self.info.len == 1, ShapeMismatch, "contains {} images, expected 1", self.info.len);
        Ok(self)
    }

    /// Reads the samples of image `index`.
    pub fn read(&self, index: usize, image: &mut Image) -> Result<SampleLayout> {
        let len = self.info.len;
        check::ensure(index < len, "index", index, format_args!("less than the image count, {len}"))?;
        self.reader.read(index, image)
    }

    pub fn id(&self, index: usize) -> u64 {
        self.ids.as_ref().and_then(|ids| ids.get(index).copied()).unwrap_or(index as u64)
    }

    /// Replaces the reader by `read`, which gets the previous one.
    pub fn wrap_reader(
        mut self,
        read: impl Fn(&dyn Reader, usize, &mut Image) -> Result<SampleLayout> + Send + Sync + 'static,
    ) -> Self {
        let inner = self.reader;
        self.reader = Box::new(move |index: usize, image: &mut Image| read(&*inner, index, image));
        self
    }

    /// Applies `orientation` to every image.
    pub fn orient(mut self, orientation: Orientation) -> Self {
        if orientation == Orientation::default() {
            return self;
        }
        if orientation.transpose {
            self.info.dim = (self.info.dim.1, self.info.dim.0);
            self.pixel_size = self.pixel_size.map(|[x, y]| [y, x]);
            self.info.spacing = self.info.spacing.map(|Spacing { x, y, z }| Spacing::new(y, x, z));
        }
        self.notes.push("The images are rotated or flipped as the file's orientation states.".into());
        self.wrap_reader(move |reader, index, image| {
            let layout = reader.read(index, image)?;
            orientation.apply(image, layout.channel_count());
            Ok(layout)
        })
    }

    /// Records that the sensor uses the lowest `bits` of each sample.
    pub fn set_bit_depth(&mut self, bits: u8) {
        (self.info.bit_depth, self.info.white_level) = (bits, Some(((1u32 << bits) - 1) as f32));
    }

    /// Records a stated frame rate, if it is positive and finite.
    pub fn set_fps(&mut self, fps: f64) {
        self.info.fps = Some(fps).filter(|fps| fps.is_finite() && *fps > 0.0);
    }

    /// Takes the rate and the ids from `times` in seconds, one for each image. Call it after [`Self::set_fps`].
    pub fn set_timestamps(&mut self, times: &[f64], resolution: f64) {
        let Some(clock) = Clock::fit(times, resolution, self.info.fps) else { return };
        if let Some(stated) = self.info.fps.filter(|&stated| stated != clock.rate) {
            self.notes.push(format!("The timestamps give {:.1} fps, not the header's {stated}.", clock.rate));
        }
        self.notes.extend(clock.describe_rate_changes());
        self.set_fps(clock.rate);
        (self.ids, self.timestamps) = (Some(clock.ids), Some(clock.timestamps));
    }

    /// Records the leading sizes along x, y and z that are positive and finite, in millimetres.
    pub fn set_spacing(&mut self, sizes: &[f64]) {
        let known_count = sizes.iter().take_while(|size| size.is_finite() && **size > 0.0).count();
        self.pixel_size = (known_count >= 2).then(|| [sizes[0], sizes[1]]);
        self.info.spacing = (known_count >= 3).then(|| Spacing::new(sizes[0], sizes[1], sizes[2]));
    }
}
