//! Deserializes ("lifts") a [`Tree`] into a user's type, by making the tree a serde `Deserializer`.
//! A map's key is given to serde as its type and not as a string, because serde cannot parse an
//! integer key from a string under `flatten` or `tag`.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer, UnitDeserializer};
use serde::de::{Deserializer, Error, IntoDeserializer, Visitor};

use super::{ForSerde, Tree, Value};
use crate::number::Num;

/// The error of deserializing a tree into a type.
pub(crate) type DecodeError = serde::de::value::Error;

/// A field's name or a map's key, as a serde `Deserializer`.
#[derive(Clone, Copy)]
pub(crate) enum KeyDeserializer<'de> {
    /// The name of an object's field.
    Name(&'de str),
    /// A map's key, which need not be a string.
    Typed(&'de Tree),
}

impl<'de> KeyDeserializer<'de> {
    /// Returns the key if it is a string.
    pub(crate) fn text(self) -> Option<&'de str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Typed(key) => key.text(),
        }
    }
}

impl Tree {
    /// Returns the entries of an object or a map as serde gets them: without absent fields, and
    /// with a flattened map's entries in its place.
    pub(crate) fn serde_entries(&self) -> Vec<(KeyDeserializer<'_>, &Self)> {
        let mut entries: Vec<_> = self
            .entries()
            .iter()
            .map(|[key, value]| (KeyDeserializer::Typed(key), value))
            .collect();
        for (name, member) in self.members() {
            match member.value {
                Value::Absent => {}
                Value::Flattened(_) => entries.extend(member.serde_entries()),
                _ => entries.push((KeyDeserializer::Name(name), member)),
            }
        }
        if let Some(ForSerde::Members(skipped)) = self.for_serde.as_deref() {
            let skipped = skipped.iter();
            entries.extend(skipped.map(|(name, value)| (KeyDeserializer::Name(name), value)));
        }

        // serde tries the earlier untagged variants on this value first. Scalars go first, so that
        // such a variant fails on a small field before it has read the large ones.
        if self.is_later_untagged_variant {
            entries.sort_by_key(|(key, value)| {
                matches!(key, KeyDeserializer::Typed(_)) || value.parts().next().is_some()
            });
        }
        entries
    }
}

impl<'de> Deserializer<'de> for &'de Tree {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        match self.for_serde.as_deref() {
            Some(ForSerde::Instead(tree)) => return tree.deserialize_any(visitor),
            Some(ForSerde::SomeNone) => return self.deserialize_option(visitor),
            Some(ForSerde::Members(_)) | None => {}
        }

        match &self.value {
            Value::Null | Value::Absent => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(Num::Int(int)) => match (u64::try_from(*int), i64::try_from(*int)) {
                (Ok(unsigned), _) => visitor.visit_u64(unsigned),
                (_, Ok(signed)) => visitor.visit_i64(signed),
                _ => visitor.visit_i128(*int),
            },
            Value::Number(Num::Float(float)) => visitor.visit_f64(*float),
            Value::Number(Num::Single(single)) => visitor.visit_f32(*single),
            Value::Text(text) => visitor.visit_borrowed_str(text),
            Value::List(items) | Value::Tuple(items) => {
                SeqDeserializer::new(items.iter()).deserialize_any(visitor)
            }
            Value::Object(_) | Value::Map(_) | Value::Flattened(_) => {
                visitor.visit_map(MapDeserializer::new(self.serde_entries().into_iter()))
            }
            Value::Json(json) => json
                .as_ref()
                .deserialize_any(visitor)
                .map_err(DecodeError::custom),
            // A decoy is a member that no type can read, which makes an earlier untagged variant
            // fail. The bytes are not UTF-8, because a string would accept them if they were.
            Value::Decoy => visitor.visit_bytes(&[0xff]),
            Value::Digits(_) | Value::Unread | Value::Omitted => {
                Err(DecodeError::custom("a part has not been read as its type"))
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        match (&self.value, self.for_serde.as_deref()) {
            (_, Some(ForSerde::Instead(tree))) => tree.deserialize_option(visitor),
            (_, Some(ForSerde::SomeNone)) => visitor.visit_some(UnitDeserializer::new()),
            (Value::Null | Value::Absent, _) => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        match &self.value {
            Value::Text(variant) => visitor.visit_enum(variant.as_str().into_deserializer()),
            Value::Json(json) => json
                .as_ref()
                .deserialize_enum(name, variants, visitor)
                .map_err(DecodeError::custom),
            _ => visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(
                self.serde_entries().into_iter(),
            ))),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

/// Defines `Deserializer` methods that give a name as a string, and defer to a typed key's tree.
macro_rules! forward_keys {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(
            self,
            $($argument: $type,)*
            visitor: V,
        ) -> Result<V::Value, DecodeError> {
            match self {
                Self::Name(name) => visitor.visit_borrowed_str(name),
                Self::Typed(key) => key.$method($($argument,)* visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for KeyDeserializer<'de> {
    type Error = DecodeError;

    forward_keys! {
        deserialize_any()
        deserialize_option()
        deserialize_newtype_struct(name: &'static str)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, DecodeError> for &'de Tree {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> IntoDeserializer<'de, DecodeError> for KeyDeserializer<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
