//! Converts the values of parameters. Every error names its parameter.

use crate::error::{Result, invalid_parameter, type_error};
use meltwatch::Spacing;
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyString};
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

/// Like PyO3's `FromPyObject`, which this crate cannot implement for the library's types.
pub trait FromPython: Sized {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self>;
}

pub fn extract<T: FromPython>(value: &Bound<PyAny>, name: &'static str) -> Result<T> {
    T::from_python(value, name)
}

/// Converts each item of an iterable.
pub fn collect_items<'py, T>(
    value: &Bound<'py, PyAny>,
    name: &str,
    convert: impl Fn(&Bound<'py, PyAny>) -> Result<T>,
) -> Result<Vec<T>> {
    value.try_iter().map_err(|_| type_error(name, value, "a sequence"))?.map(|item| convert(&item?)).collect()
}

fn to_fixed_length<'py, const N: usize>(
    value: &Bound<'py, PyAny>,
    name: &'static str,
) -> Result<[Bound<'py, PyAny>; N]> {
    let items = collect_items(value, name, |item| Ok(item.clone()))?;
    items
        .try_into()
        .map_err(|items: Vec<_>| invalid_parameter(name, items.len(), format!("a sequence of {N} values")))
}

macro_rules! from_primitives {
    ($($($type:ty),+ => $expected:literal;)+) => {$($(
        impl FromPython for $type {
            fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
                value.extract().map_err(|error: PyErr| match error.is_instance_of::<PyOverflowError>(value.py()) {
                    true => invalid_parameter(name, value, concat!("in the range of ", stringify!($type))),
                    false => type_error(name, value, $expected),
                })
            }
        }
    )+)+};
}

from_primitives! {
    u8, u32, u64, usize, i64 => "an integer";
    f32, f64 => "a number";
    bool => "a bool";
    String => "a str";
    PathBuf => "a path";
}

/// Implements [`FromPython`] for an enum, from the names of its variants.
macro_rules! from_choices {
    ($type:ty; $($choice:literal => $variant:ident),+) => {
        impl $crate::convert::FromPython for $type {
            fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
                match $crate::convert::extract::<String>(value, name)?.as_str() {
                    $($choice => Ok(Self::$variant),)+
                    actual => Err($crate::error::invalid_parameter(name, actual, format!("one of {}", [$($choice),+].join(", ")))),
                }
            }
        }
    };
}
pub(crate) use from_choices;

/// Implements [`FromPython`] for types that parse from the same text as the command's options.
macro_rules! from_text {
    ($($type:ty),+) => {$(
        impl $crate::convert::FromPython for $type {
            fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
                Ok($crate::convert::extract::<String>(value, name)?.parse()?)
            }
        }
    )+};
}
pub(crate) use from_text;

/// Implements [`FromPython`] for the type that a frozen class wraps.
macro_rules! from_class {
    ($class:ident => $type:ty) => {
        impl $crate::convert::FromPython for $type {
            fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
                let to_error = |_| $crate::error::type_error(name, value, concat!("a ", stringify!($class)));
                Ok(value.cast::<$class>().map_err(to_error)?.get().0.clone())
            }
        }
    };
}
pub(crate) use from_class;

impl<T: FromPython> FromPython for Option<T> {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        (!value.is_none()).then(|| extract(value, name)).transpose()
    }
}

/// A single string, path or mapping stands for a list of one.
impl<T: FromPython> FromPython for Vec<T> {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        if value.is_instance_of::<PyString>()
            || value.is_instance_of::<PyMapping>()
            || value.hasattr("__fspath__")?
        {
            return Ok(vec![extract(value, name)?]);
        }
        collect_items(value, name, |item| extract(item, name))
    }
}

impl<T: FromPython, const N: usize> FromPython for [T; N] {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        let items = to_fixed_length::<N>(value, name)?
            .iter()
            .map(|item| extract(item, name))
            .collect::<Result<Vec<T>>>()?;
        Ok(items.try_into().ok().expect("there are N items"))
    }
}

impl<A: FromPython, B: FromPython> FromPython for (A, B) {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        let [first, second] = to_fixed_length(value, name)?;
        Ok((extract(&first, name)?, extract(&second, name)?))
    }
}

/// From (start, stop).
impl<T: FromPython> FromPython for Range<T> {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        extract(value, name).map(|(start, end)| start..end)
    }
}

/// From (first, last).
impl<T: FromPython> FromPython for RangeInclusive<T> {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        extract(value, name).map(|(first, last)| first..=last)
    }
}

/// From the side of a cube, or from (x, y, z).
impl FromPython for Spacing {
    fn from_python(value: &Bound<PyAny>, name: &'static str) -> Result<Self> {
        match value.len() {
            Ok(_) => extract(value, name).map(|[x, y, z]: [f64; 3]| Self::new(x, y, z)),
            Err(_) => extract(value, name).map(Self::cube),
        }
    }
}
