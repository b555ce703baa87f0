//! Pickles a model as the bytes of its file.

use pyo3::prelude::*;

/// The result of `__reduce__`: a constructor and its arguments.
pub type Reduced<'py> = PyResult<(Bound<'py, PyAny>, (Bound<'py, PyAny>,))>;

/// Reduces an object that has `to_bytes` and the class method `from_bytes`.
pub fn reduce_model<'py>(model: &Bound<'py, PyAny>) -> Reduced<'py> {
    Ok((model.get_type().getattr("from_bytes")?, (model.call_method0("to_bytes")?,)))
}
