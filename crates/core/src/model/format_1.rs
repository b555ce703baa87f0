//! Decodes format 1, which is postcard, with an error type that preserves messages.
//!
//! postcard's own error drops the text of `serde::de::Error::custom`, and with it the reason why a model's
//! check refused a file. Here postcard decodes the numbers and strings, and the nesting is walked around it.

use super::MAX_DEPTH;
use postcard::de_flavors::Slice;
use serde::de::value::{Error, U32Deserializer};
use serde::de::{self, Deserialize, DeserializeOwned, DeserializeSeed, Error as _, Visitor};

/// The newtype name that marks a field whose layout depends on the format version.
pub(super) const VERSIONED_FIELD: &str = "$meltwatch::VersionedField";

pub(super) fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let mut reader =
        Reader { postcard: postcard::Deserializer::from_bytes(bytes), len: bytes.len(), depth: 0 };
    let value = T::deserialize(&mut reader)?;
    match reader.postcard.finalize().map_err(Error::custom)?.len() {
        0 => Ok(value),
        remaining => Err(Error::custom(format_args!("{remaining} trailing bytes"))),
    }
}

struct Reader<'de> {
    postcard: postcard::Deserializer<'de, Slice<'de>>,
    len: usize,
    depth: usize,
}

impl<'de> Reader<'de> {
    fn read_value<T: Deserialize<'de>>(&mut self) -> Result<T, Error> {
        T::deserialize(&mut self.postcard).map_err(Error::custom)
    }

    fn read_nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        if self.depth == MAX_DEPTH {
            return Err(Error::custom("it is nested too deeply"));
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// The length of a list, which cannot have more items than the file has bytes.
    fn read_count(&mut self) -> Result<usize, Error> {
        match self.read_value()? {
            count if count <= self.len => Ok(count),
            count => Err(Error::custom(format_args!("it claims a list of {count} items"))),
        }
    }
}

macro_rules! forward_primitives {
    ($($deserialize:ident $visit:ident)*) => {$(
        fn $deserialize<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.read_value()?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    forward_primitives! {
        deserialize_bool visit_bool deserialize_char visit_char
        deserialize_u8 visit_u8 deserialize_u16 visit_u16 deserialize_u32 visit_u32 deserialize_u64 visit_u64
        deserialize_i8 visit_i8 deserialize_i16 visit_i16 deserialize_i32 visit_i32 deserialize_i64 visit_i64
        deserialize_f32 visit_f32 deserialize_f64 visit_f64
        deserialize_str visit_borrowed_str deserialize_string visit_borrowed_str
        deserialize_bytes visit_borrowed_bytes deserialize_byte_buf visit_borrowed_bytes
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("its type requires a self-describing format"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.read_value()? {
            self.read_nested(|reader| visitor.visit_some(reader))
        } else {
            visitor.visit_none()
        }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, Error> {
        if name == VERSIONED_FIELD { visitor.visit_some(self) } else { visitor.visit_newtype_struct(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let count = self.read_count()?;
        self.deserialize_tuple(count, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, remaining: usize, visitor: V) -> Result<V::Value, Error> {
        self.read_nested(|reader| visitor.visit_seq(Items { reader, remaining }))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(count, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let remaining = self.read_count()?;
        self.read_nested(|reader| visitor.visit_map(Items { reader, remaining }))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.read_nested(|reader| visitor.visit_enum(reader))
    }
}

/// The remaining items of a list, a struct or a map.
struct Items<'a, 'de> {
    reader: &'a mut Reader<'de>,
    remaining: usize,
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(remaining) = self.remaining.checked_sub(1) else { return Ok(None) };
        self.remaining = remaining;
        seed.deserialize(&mut *self.reader).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.remaining)
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.reader)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Reader<'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(U32Deserializer::<Error>::new(self.read_value()?))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Reader<'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, count: usize, visitor: V) -> Result<V::Value, Error> {
        de::Deserializer::deserialize_tuple(self, count, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &[&str], visitor: V) -> Result<V::Value, Error> {
        de::Deserializer::deserialize_tuple(self, fields.len(), visitor)
    }
}
