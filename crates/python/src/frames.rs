//! Sequences of images: as a class, and as the argument that also takes an array or a path.

use crate::convert::{Keywords, PixelArray, extract, with_pixels};
use crate::error::{Result, type_error};
use crate::execution::{run_cancellable, run_detached};
use crate::files::parse_read_options;
use meltwatch::io::{ReadOptions, Source};
use meltwatch::ndarray::{Array2, Array3, Ix3};
use meltwatch::{Error, Frames as _, Image, Pixel, Progress};
use numpy::{IntoPyArray, PyArray3, PyUntypedArray};
use pyo3::exceptions::{PyIndexError, PyMemoryError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyRange};
use std::path::PathBuf;
use std::sync::Arc;

/// A video, a stack or a volume, in a file or a directory. Each image is read when it is indexed.
///
/// Options, for what a file does not state, as in the commands: raw_shape ("640x480"), raw_type ("u16"),
/// raw_offset, big_endian, channel, colour, number_step and mask_values.
#[pyclass(frozen, sequence, module = "meltwatch")]
pub struct Frames {
    frames: Arc<dyn meltwatch::Frames>,
    file: Option<OpenFile>,
}

struct OpenFile {
    path: PathBuf,
    options: ReadOptions,
    source: Arc<Source>,
}

impl Frames {
    pub fn from_frames(frames: impl meltwatch::Frames + 'static) -> Self {
        Self { frames: Arc::new(frames), file: None }
    }

    fn open(py: Python, path: PathBuf, options: ReadOptions) -> Result<Self> {
        let source = Arc::new(run_detached(py, || meltwatch::io::open(&path, &options))?);
        Ok(Self { frames: source.clone(), file: Some(OpenFile { path, options, source }) })
    }
}

#[pymethods]
impl Frames {
    #[new]
    #[pyo3(signature = (path, **options))]
    fn new(py: Python, path: PathBuf, options: Option<&Bound<PyDict>>) -> Result<Self> {
        Self::open(py, path, Keywords::parse(options, parse_read_options)?)
    }

    fn __len__(&self) -> usize {
        self.frames.info().len
    }

    fn __getitem__<'py>(&self, py: Python<'py>, index: isize) -> Result<Bound<'py, PyAny>> {
        let index = resolve_index(index, self.__len__())?;
        Ok(to_numpy(py, run_detached(py, || self.frames.read(index))?))
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        iterate_by_index(this)
    }

    fn __repr__(&self) -> String {
        format!("<meltwatch.Frames of shape {:?}>", self.shape())
    }

    /// (images, rows, columns).
    #[getter]
    fn shape(&self) -> (usize, usize, usize) {
        let info = self.frames.info();
        (info.len, info.dim.0, info.dim.1)
    }

    /// The number that the source gave each image. A step of more than 1 is a gap.
    #[getter]
    fn ids(&self) -> Vec<u64> {
        (0..self.__len__()).map(|index| self.frames.id(index)).collect()
    }

    /// The time of each image in seconds, if the source states it.
    #[getter]
    fn timestamps(&self) -> Option<Vec<f64>> {
        (0..self.__len__()).map(|index| self.frames.timestamp(index)).collect()
    }

    /// The camera's frame rate, if the source states it.
    #[getter]
    fn fps(&self) -> Option<f64> {
        self.frames.info().fps
    }

    /// The (x, y, z) size of a voxel in millimetres, if the source states it.
    #[getter]
    fn spacing(&self) -> Option<(f64, f64, f64)> {
        self.frames.info().spacing.map(|spacing| (spacing.x, spacing.y, spacing.z))
    }

    /// The number of bits that a value uses.
    #[getter]
    fn bit_depth(&self) -> u8 {
        self.frames.info().bit_depth
    }

    /// The value at which the sensor saturates, if the source states it.
    #[getter]
    fn white_level(&self) -> Option<f32> {
        self.frames.info().white_level
    }

    /// Remarks on how the file is read.
    #[getter]
    fn notes(&self) -> Vec<String> {
        self.file.as_ref().map_or_else(Vec::new, |file| file.source.notes().to_vec())
    }

    /// Reads every image into one array of (image, row, column).
    #[pyo3(signature = (*, progress=None))]
    fn to_array<'py>(&self, py: Python<'py>, progress: Option<&Bound<PyAny>>) -> Result<Bound<'py, PyAny>> {
        let frames = &*self.frames;
        Ok(match run_detached(py, || frames.read(0))? {
            Image::U8(_) => read_stack::<u8>(py, frames, progress)?.into_pyarray(py).into_any(),
            Image::U16(_) => read_stack::<u16>(py, frames, progress)?.into_pyarray(py).into_any(),
            Image::F32(_) => read_stack::<f32>(py, frames, progress)?.into_pyarray(py).into_any(),
        })
    }
}

/// Reads all images as `P`, which is either their type or `f32`.
pub fn read_stack<P: Pixel>(
    py: Python,
    frames: &dyn meltwatch::Frames,
    progress: Option<&Bound<PyAny>>,
) -> Result<Array3<P>> {
    let info = frames.info();
    let shape = (info.len, info.dim.0, info.dim.1);
    // A failed allocation would abort the interpreter.
    let mut values = Vec::new();
    values
        .try_reserve_exact(shape.0.saturating_mul(shape.1 * shape.2))
        .map_err(|_| PyMemoryError::new_err(format!("cannot allocate an array of shape {shape:?}")))?;
    run_cancellable(py, progress, |progress: &Progress| {
        let mut image = Image::default();
        for index in 0..info.len {
            frames.read_into(index, &mut image)?;
            match P::unwrap_mut(&mut image) {
                Some(pixels) => {
                    values.extend_from_slice(pixels.as_standard_layout().as_slice().unwrap_or_default())
                }
                None => values.extend(image.to_f32().iter().map(|&value| P::from_f32(value))),
            }
            progress.report("reading", index + 1, info.len)?;
        }
        Array3::from_shape_vec(shape, values).map_err(Error::shape_mismatch)
    })
}

/// Moves an image into a NumPy array.
pub fn to_numpy(py: Python<'_>, image: Image) -> Bound<'_, PyAny> {
    match image {
        Image::U8(pixels) => pixels.into_pyarray(py).into_any(),
        Image::U16(pixels) => pixels.into_pyarray(py).into_any(),
        Image::F32(pixels) => pixels.into_pyarray(py).into_any(),
    }
}

/// Applies Python's rules for the index of a sequence.
pub fn resolve_index(index: isize, length: usize) -> PyResult<usize> {
    let resolved = if index < 0 { length.checked_add_signed(index) } else { Some(index.unsigned_abs()) };
    resolved
        .filter(|&resolved| resolved < length)
        .ok_or_else(|| PyIndexError::new_err(format!("index {index} is out of range for {length} images")))
}

/// `map(sequence.__getitem__, range(len(sequence)))`.
pub fn iterate_by_index<'py>(sequence: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let indices = PyRange::new(sequence.py(), 0, sequence.len()?.cast_signed())?;
    sequence.py().import("builtins")?.call_method1("map", (sequence.getattr("__getitem__")?, indices))
}

/// Images that a function renders on demand.
pub struct RenderedFrames<F> {
    pub info: meltwatch::FramesInfo,
    pub first_id: u64,
    pub render: F,
}

impl<P: Pixel, F: Fn(usize) -> Array2<P> + Send + Sync> meltwatch::Frames for RenderedFrames<F> {
    fn info(&self) -> meltwatch::FramesInfo {
        self.info
    }

    fn read_into(&self, index: usize, image: &mut Image) -> meltwatch::Result<()> {
        *image = (self.render)(index).into();
        Ok(())
    }

    fn id(&self, index: usize) -> u64 {
        self.first_id + index as u64
    }
}

/// An argument that is a 3D array, a [`Frames`] or a path.
pub enum FramesArgument<'py> {
    Array(PixelArray<'py, Ix3>),
    Class(Bound<'py, Frames>),
}

impl<'py> FramesArgument<'py> {
    pub fn borrow(value: &Bound<'py, PyAny>, name: &'static str) -> Result<Self> {
        if value.is_instance_of::<PyUntypedArray>() {
            return Ok(Self::Array(PixelArray::borrow(value, name)?));
        }
        if let Ok(frames) = value.cast::<Frames>() {
            return Ok(Self::Class(frames.clone()));
        }
        let path =
            extract(value, name).map_err(|_| type_error(name, value, "a NumPy array, a Frames or a path"))?;
        Ok(Self::Class(Bound::new(value.py(), Frames::open(value.py(), path, ReadOptions::default())?)?))
    }

    /// Like [`Self::borrow`], and also takes an array of bool.
    pub fn borrow_mask(value: &Bound<'py, PyAny>, name: &'static str) -> Result<Self> {
        match value.is_instance_of::<PyArray3<bool>>() {
            true => Self::borrow(&value.call_method1("view", ("uint8",))?, name),
            false => Self::borrow(value, name),
        }
    }

    pub fn view(&self) -> Arc<dyn meltwatch::Frames + '_> {
        match self {
            Self::Array(array) => with_pixels!(array, |view| Arc::new(view)),
            Self::Class(frames) => frames.get().frames.clone(),
        }
    }

    fn file(&self) -> Option<&OpenFile> {
        match self {
            Self::Array(_) => None,
            Self::Class(frames) => frames.get().file.as_ref(),
        }
    }

    /// The frames of a video that was recorded at `fps`. A file is opened again, to rescale its timestamps.
    pub fn view_video(&self, py: Python, fps: Option<f64>) -> Result<Arc<dyn meltwatch::Frames + '_>> {
        let Some(file) = self.file().filter(|file| fps.is_some() || file.source.info().fps.is_none()) else {
            return Ok(self.view());
        };
        let source = run_detached(py, || {
            let mut source = meltwatch::io::open(&file.path, &file.options)?;
            source.resolve_fps(fps)?;
            Ok(source)
        })?;
        Ok(Arc::new(source))
    }

    /// Whether a file's header states that its voxels are a mirror image.
    pub fn is_left_handed(&self) -> bool {
        self.file().is_some_and(|file| file.source.geometry().is_left_handed())
    }
}
