//! Borrows NumPy arrays of any strides, without a copy.

use super::collect_items;
use crate::error::{Result, invalid_parameter, type_error};
use meltwatch::ndarray::{Dimension, Ix2, arr2};
use meltwatch::{Error, PixelView};
use numpy::npyffi::NPY_TYPES;
use numpy::prelude::*;
use numpy::{Element, PyArray, PyArray2, PyReadonlyArray, PyUntypedArray};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

/// An array of one of the pixel types.
pub enum PixelArray<'py, D: Dimension> {
    U8(PyReadonlyArray<'py, u8, D>),
    U16(PyReadonlyArray<'py, u16, D>),
    F32(PyReadonlyArray<'py, f32, D>),
}

pub type ImageArray<'py> = PixelArray<'py, Ix2>;

/// Evaluates `$body` with the typed view of a [`PixelArray`].
macro_rules! with_pixels {
    ($array:expr, |$view:ident| $body:expr) => {
        match $array {
            $crate::convert::PixelArray::U8(array) => {
                let $view = array.as_array();
                $body
            }
            $crate::convert::PixelArray::U16(array) => {
                let $view = array.as_array();
                $body
            }
            $crate::convert::PixelArray::F32(array) => {
                let $view = array.as_array();
                $body
            }
        }
    };
}
pub(crate) use with_pixels;

impl<'py, D: Dimension> PixelArray<'py, D> {
    pub fn borrow(value: &Bound<'py, PyAny>, name: &str) -> Result<Self> {
        const EXPECTED: &str = "uint8, uint16 or float32";
        let array = value.cast::<PyUntypedArray>().map_err(|_| type_error(name, value, "a NumPy array"))?;
        Ok(match array.dtype().num() {
            number if number == NPY_TYPES::NPY_UBYTE as i32 => Self::U8(borrow_array(array, name, EXPECTED)?),
            number if number == NPY_TYPES::NPY_USHORT as i32 => {
                Self::U16(borrow_array(array, name, EXPECTED)?)
            }
            _ => Self::F32(borrow_array(array, name, EXPECTED)?),
        })
    }
}

impl ImageArray<'_> {
    pub fn view(&self) -> PixelView<'_> {
        with_pixels!(self, |view| view.into())
    }
}

fn dtype_error(array: &Bound<PyUntypedArray>, name: &str, expected: &str) -> PyErr {
    PyTypeError::new_err(format!("{name} must have dtype {expected}, got {}", array.dtype()))
}

/// Fails for a masked array, whose masked values would otherwise be read as valid.
fn ensure_unmasked(value: &Bound<PyAny>, name: &str) -> Result<()> {
    if value.is_instance(&value.py().import("numpy.ma")?.getattr("MaskedArray")?)? {
        return Err(type_error(name, value, "an array with no mask (fill it with NaN)"));
    }
    Ok(())
}

/// Borrows an array of exactly this dtype and number of dimensions. Only unaligned data is copied.
fn borrow_array<'py, T: Element, D: Dimension>(
    array: &Bound<'py, PyUntypedArray>,
    name: &str,
    expected_dtype: &str,
) -> Result<PyReadonlyArray<'py, T, D>> {
    if let Some(expected) = D::NDIM.filter(|&expected| expected != array.ndim()) {
        let message = format!("{name} must have {expected} dimensions, got shape {:?}", array.shape());
        return Err(Error::shape_mismatch(message).into());
    }
    if !array.is_aligned() {
        return borrow_array(array.call_method0("copy")?.cast().map_err(PyErr::from)?, name, expected_dtype);
    }
    let typed = match array.cast_exact::<PyArray<T, D>>() {
        Ok(typed) => typed,
        Err(_) => {
            ensure_unmasked(array, name)?;
            array.cast().map_err(|_| dtype_error(array, name, expected_dtype))?
        }
    };
    Ok(typed.try_readonly().map_err(PyErr::from)?)
}

/// Borrows one image, or the images of a sequence of channels.
pub fn borrow_channels<'py>(value: &Bound<'py, PyAny>, name: &'static str) -> Result<Vec<ImageArray<'py>>> {
    match value.cast::<PyUntypedArray>() {
        // A 3D array is refused: it may be (row, column, channel) or (channel, row, column).
        Ok(_) => Ok(vec![ImageArray::borrow(value, name)?]),
        Err(_) => collect_items(value, name, |channel| ImageArray::borrow(channel, name)),
    }
}

/// Converts an array-like whose dtype is of one of these `kinds`. An array of type `T` is not copied.
fn convert_array<'py, T: Element>(
    value: &Bound<'py, PyAny>,
    name: &str,
    kinds: &[u8],
    expected_dtype: &str,
) -> Result<[Bound<'py, PyUntypedArray>; 2]> {
    let py = value.py();
    ensure_unmasked(value, name)?;
    let original: Bound<PyUntypedArray> =
        py.import("numpy")?.call_method1("asarray", (value,))?.cast_into().map_err(PyErr::from)?;
    if !kinds.contains(&original.dtype().kind()) && !original.is_empty() {
        return Err(dtype_error(&original, name, expected_dtype).into());
    }
    let converted =
        original.call_method("astype", (T::get_dtype(py),), Some(&[("copy", false)].into_py_dict(py)?))?;
    Ok([original, converted.cast_into().map_err(PyErr::from)?])
}

/// Borrows an array-like of real numbers as the float type `T`.
pub fn borrow_floats<'py, T: Element, D: Dimension>(
    value: &Bound<'py, PyAny>,
    name: &str,
) -> Result<PyReadonlyArray<'py, T, D>> {
    let [_, converted] = convert_array::<T>(value, name, b"biuf", "float or integer")?;
    borrow_array(&converted, name, "float")
}

/// Borrows an array-like of booleans, or of integers that `T` can hold.
pub fn borrow_labels<'py, T: Element, D: Dimension>(
    value: &Bound<'py, PyAny>,
    name: &'static str,
) -> Result<PyReadonlyArray<'py, T, D>> {
    let [original, converted] = convert_array::<T>(value, name, b"biu", "bool or integer")?;
    let numpy = value.py().import("numpy")?;
    if !converted.is(&original) && !numpy.call_method1("array_equal", (&converted, &original))?.is_truthy()? {
        let actual = format!("{} to {}", original.call_method0("min")?, original.call_method0("max")?);
        return Err(invalid_parameter(name, actual, format!("in the range of {}", converted.dtype())));
    }
    borrow_array(&converted, name, "integer")
}

/// Copies an array of shape (count, `N`).
pub fn to_points<T: Element + Copy, const N: usize>(
    array: PyReadonlyArray<T, Ix2>,
    name: &str,
) -> Result<Vec<[T; N]>> {
    if array.shape()[1] != N {
        return Err(Error::shape_mismatch(format!(
            "{name} must have shape (count, {N}), got {:?}",
            array.shape()
        ))
        .into());
    }
    Ok(array.as_array().outer_iter().map(|row| std::array::from_fn(|axis| row[axis])).collect())
}

pub fn to_matrix<const N: usize>(py: Python<'_>, rows: [[f64; N]; N]) -> Bound<'_, PyArray2<f64>> {
    arr2(&rows).into_pyarray(py)
}

/// Fails unless two sequences, each given as (name, length), are equally long.
pub fn ensure_same_length(
    (name, length): (&str, usize),
    (other_name, other_length): (&str, usize),
) -> Result<()> {
    if length != other_length {
        let message =
            format!("{name} and {other_name} must have the same length, got {length} and {other_length}");
        return Err(Error::shape_mismatch(message).into());
    }
    Ok(())
}
