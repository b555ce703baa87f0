//! Converts serialisable results to and from `meltwatch.Record`, and reads the columns of tables.

use super::{FromPython, collect_items, ensure_same_length};
use crate::error::{Result, invalid_parameter, type_error};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList, PyMapping, PySequence, PyType};
use pythonize::{PythonizeMappingType, PythonizeTypes, PythonizeUnnamedMappingAdapter};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// An instance of `meltwatch.Record`.
pub type Record<'py> = Bound<'py, PyDict>;

/// Makes pythonize create records in place of dictionaries.
struct RecordTypes;

impl PythonizeTypes for RecordTypes {
    type Map = Self;
    type NamedMap = PythonizeUnnamedMappingAdapter<Self>;
    type List = PyList;
}

impl PythonizeMappingType for RecordTypes {
    type Builder<'py> = Record<'py>;

    fn builder<'py>(py: Python<'py>, _length: Option<usize>) -> PyResult<Self::Builder<'py>> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        Ok(CLASS.import(py, "meltwatch._record", "Record")?.call0()?.cast_into()?)
    }

    fn push_item<'py>(
        record: &mut Self::Builder<'py>,
        key: Bound<'py, PyAny>,
        value: Bound<'py, PyAny>,
    ) -> PyResult<()> {
        record.set_item(key, value)
    }

    fn finish<'py>(record: Self::Builder<'py>) -> PyResult<Bound<'py, PyMapping>> {
        Ok(record.into_mapping())
    }
}

pub fn to_python<'py>(py: Python<'py>, value: &(impl Serialize + ?Sized)) -> Result<Bound<'py, PyAny>> {
    Ok(pythonize::pythonize_custom::<RecordTypes, _>(py, value).map_err(PyErr::from)?)
}

/// Converts a struct or a map.
pub fn to_record<'py>(py: Python<'py>, value: &impl Serialize) -> Result<Record<'py>> {
    Ok(to_python(py, value)?.cast_into().map_err(PyErr::from)?)
}

/// The inverse of [`to_record`]. `expected` completes "`name` must be".
pub fn from_record<T: DeserializeOwned>(
    value: &Bound<PyAny>,
    name: &'static str,
    expected: &str,
) -> Result<T> {
    pythonize::depythonize(value)
        .map_err(|cause| invalid_parameter(name, format!("another value ({cause})"), expected))
}

/// A DataFrame, a mapping of columns, or a sequence of rows.
pub struct Table<'a, 'py> {
    table: &'a Bound<'py, PyAny>,
    name: &'static str,
    /// The name and length of the first column that was read.
    first_column: Option<(&'static str, usize)>,
}

impl<'a, 'py> Table<'a, 'py> {
    pub fn new(table: &'a Bound<'py, PyAny>, name: &'static str) -> Self {
        Self { table, name, first_column: None }
    }

    pub fn find_column<T: FromPython>(&mut self, heading: &'static str) -> Result<Option<Vec<T>>> {
        let py = self.table.py();
        let column = match self.table.cast::<PySequence>() {
            Ok(rows) => rows
                .try_iter()?
                .map(|row| row?.get_item(heading))
                .collect::<PyResult<Vec<_>>>()
                .and_then(|cells| Ok(PyList::new(py, cells)?.into_any())),
            Err(_) => self.table.get_item(heading),
        };
        if column.as_ref().is_err_and(|error| error.is_instance_of::<PyKeyError>(py)) {
            return Ok(None);
        }
        let column = column.map_err(|_| type_error(self.name, self.table, "a table"))?;
        let cells = collect_items(&column, heading, |cell| T::from_python(cell, heading))?;
        ensure_same_length(*self.first_column.get_or_insert((heading, cells.len())), (heading, cells.len()))?;
        Ok(Some(cells))
    }

    pub fn require_column<T: FromPython>(&mut self, heading: &'static str) -> Result<Vec<T>> {
        let column = self.find_column(heading)?;
        column.ok_or_else(|| {
            invalid_parameter(self.name, "one without it", format!("a table with the column `{heading}`"))
        })
    }
}
