//! The fields of text headers.

use crate::{bail, ensure, limits};
use meltwatch_core::Result;
use std::str::FromStr;

/// The maximum size of a header.
pub(super) const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Keys and values. Keys match whatever their case and spaces.
#[derive(Default)]
pub(super) struct Fields(Vec<(String, String)>);

impl Fields {
    /// The lines of `text` that have the `separator`.
    pub fn parse(text: &str, separator: char) -> Self {
        text.lines().filter_map(|line| line.split_once(separator)).collect()
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        let key = normalise_key(key);
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| value.as_str())
    }

    pub fn require(&self, key: &str) -> Result<&str> {
        match self.text(key) {
            Some(value) => Ok(value),
            None => bail!(CorruptData, "the header has no {key:?}"),
        }
    }

    /// The field's numbers, or none if it is absent.
    pub fn numbers<T: FromStr>(&self, key: &str) -> Result<Vec<T>> {
        let text = self.text(key).unwrap_or_default();
        match text.split_whitespace().map(str::parse).collect() {
            Ok(numbers) => Ok(numbers),
            Err(_) => bail!(CorruptData, "the header's {key:?} is {text:?}, which is not a valid number"),
        }
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.numbers(key)?.into_iter().next())
    }

    pub fn required_number<T: FromStr>(&self, key: &str) -> Result<T> {
        match self.number(key)? {
            Some(number) => Ok(number),
            None => bail!(CorruptData, "the header has no {key:?}"),
        }
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Fields {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (normalise_key(key), value.trim().into())).collect())
    }
}

fn normalise_key(key: &str) -> String {
    key.split_whitespace().collect::<String>().to_lowercase()
}

/// The length of the lines of `bytes` up to and including the first for which `is_last` holds.
pub(super) fn find_header_len(bytes: &[u8], is_last: impl Fn(&[u8]) -> bool) -> Option<usize> {
    let mut len = 0;
    bytes.split_inclusive(|&byte| byte == b'\n').find_map(|line| {
        len += line.len();
        is_last(line.trim_ascii()).then_some(len)
    })
}

/// The number of images and their (rows, columns), from sizes along x, y and z.
pub(super) fn validate_shape(sizes: &[u64]) -> Result<(usize, (usize, usize))> {
    ensure!(
        sizes.len() >= 2 && sizes.iter().skip(3).all(|&size| size == 1),
        UnsupportedFormat,
        "has {} axes, expected 2 for an image or 3 for a sequence",
        sizes.len()
    );
    Ok((limits::validate_len(sizes.get(2).copied().unwrap_or(1))?, limits::validate_dim(sizes[1], sizes[0])?))
}
