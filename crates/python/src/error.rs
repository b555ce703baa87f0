//! Raises each error kind as its class in `meltwatch/_errors.py`.

use meltwatch::{Error, ErrorKind};
use pyo3::prelude::*;

/// A Python exception, to which `?` also converts the library's errors.
pub struct Exception(PyErr);

pub type Result<T, E = Exception> = std::result::Result<T, E>;

fn get_class_name(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::InvalidParameter => "InvalidParameterError",
        ErrorKind::InvalidInput => "InvalidInputError",
        ErrorKind::ShapeMismatch => "ShapeMismatchError",
        ErrorKind::UnsupportedFormat => "UnsupportedFormatError",
        ErrorKind::CorruptData => "CorruptDataError",
        ErrorKind::LimitExceeded => "LimitExceededError",
        ErrorKind::ModelMismatch => "ModelMismatchError",
        ErrorKind::MissingDependency => "MissingDependencyError",
        ErrorKind::AmbiguousInput => "AmbiguousInputError",
        ErrorKind::Io => "IoError",
        ErrorKind::Cancelled => "CancelledError",
        _ => "MeltwatchError",
    }
}

fn create_exception(py: Python, error: &Error) -> PyResult<PyErr> {
    // The exception of a Python callback passes through the library unchanged.
    if let Error::Other(cause) = error
        && let Some(exception) = cause.downcast_ref::<PyErr>()
    {
        return Ok(exception.clone_ref(py));
    }
    let class = py.import("meltwatch._errors")?.getattr(get_class_name(error.kind()))?;
    let exception = class.call1((error.to_string(),))?;
    exception.setattr("parameter", error.parameter())?;
    exception.setattr("path", error.path())?;
    Ok(PyErr::from_value(exception))
}

impl From<Error> for Exception {
    fn from(error: Error) -> Self {
        Self(Python::attach(|py| create_exception(py, &error).unwrap_or_else(|failure| failure)))
    }
}

impl From<PyErr> for Exception {
    fn from(exception: PyErr) -> Self {
        Self(exception)
    }
}

impl From<Exception> for PyErr {
    fn from(exception: Exception) -> Self {
        exception.0
    }
}

/// The exception for a parameter whose value is out of range.
pub fn invalid_parameter(name: &'static str, actual: impl ToString, expected: impl ToString) -> Exception {
    Error::InvalidParameter { name, actual: actual.to_string(), expected: expected.to_string() }.into()
}

/// The `TypeError` for a parameter whose `value` is not `expected`.
pub fn type_error(name: &str, value: &Bound<PyAny>, expected: &str) -> Exception {
    let to_error =
        |actual| pyo3::exceptions::PyTypeError::new_err(format!("{name} must be {expected}, got {actual}"));
    Exception(value.get_type().name().map_or_else(|failure| failure, to_error))
}
