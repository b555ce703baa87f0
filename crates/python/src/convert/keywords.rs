//! Applies `**options` to the library's parameters, so that the defaults stay in the library.

use super::FromPython;
use crate::error::Result;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// The keyword arguments of one call. A value of `None` selects the default.
pub struct Keywords<'a, 'py> {
    given: Option<&'a Bound<'py, PyDict>>,
    accepted_names: Vec<&'static str>,
}

impl<'a, 'py> Keywords<'a, 'py> {
    /// Calls `read`, and fails if a keyword is given that it did not look up.
    pub fn parse<T>(
        given: Option<&'a Bound<'py, PyDict>>,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut keywords = Self { given, accepted_names: Vec::new() };
        let output = read(&mut keywords)?;
        for key in given.into_iter().flat_map(|given| given.keys()) {
            if !keywords.accepted_names.contains(&key.extract()?) {
                keywords.accepted_names.sort_unstable();
                keywords.accepted_names.dedup();
                let accepted = keywords.accepted_names.join(", ");
                return Err(PyTypeError::new_err(format!(
                    "unexpected keyword argument '{key}'; expected one of: {accepted}"
                ))
                .into());
            }
        }
        Ok(output)
    }

    pub fn get_object(&mut self, name: &'static str) -> Result<Option<Bound<'py, PyAny>>> {
        self.accepted_names.push(name);
        let value = self.given.map_or(Ok(None), |given| given.get_item(name))?;
        Ok(value.filter(|value| !value.is_none()))
    }

    pub fn get<T: FromPython>(&mut self, name: &'static str) -> Result<Option<T>> {
        self.get_object(name)?.map(|value| T::from_python(&value, name)).transpose()
    }
}

/// For each keyword that is given, calls the setter of the same name. `name: Type` states the argument of a
/// generic setter, and `name(a, b)` spreads a pair over two arguments.
macro_rules! call_setters {
    ($keywords:ident, $params:ident; $($name:ident $(: $type:ty)?),* $(; $($pair:ident($a:ident, $b:ident)),+)?) => {
        $(if let Some(value) = $keywords.get$(::<$type>)?(stringify!($name))? {
            $params = $params.$name(value);
        })*
        $($(if let Some(($a, $b)) = $keywords.get(stringify!($pair))? {
            $params = $params.$pair($a, $b);
        })+)?
    };
}
pub(crate) use call_setters;

/// For each keyword that is given, assigns the field of the same name.
macro_rules! assign_fields {
    ($keywords:ident, $options:expr; $($name:ident),+) => {
        $(if let Some(value) = $keywords.get(stringify!($name))? {
            $options.$name = value;
        })+
    };
}
pub(crate) use assign_fields;
