//! Finds which kind of JSON a `Deserialize` impl asks for. The impl is given no value, so none of
//! the user's checks run.

use std::fmt;

use serde::de::{self, DeserializeOwned, Deserializer, Visitor};

/// The kind of JSON that a type asks for first. It doubles as `KindDetector`'s error type, which is
/// how the kind gets out of `deserialize`.
#[derive(Clone, Copy, Debug)]
pub enum ExpectedKind {
    /// An integer or a float.
    Number,
    /// A string or a character.
    Text,
    /// Anything else.
    Other,
}

/// Returns the kind of JSON that `T` asks its deserializer for.
pub fn expected_kind<T: DeserializeOwned>() -> ExpectedKind {
    T::deserialize(KindDetector)
        .err()
        .unwrap_or(ExpectedKind::Other)
}

impl fmt::Display for ExpectedKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("there is no value")
    }
}

impl std::error::Error for ExpectedKind {}

impl de::Error for ExpectedKind {
    fn custom<M: fmt::Display>(_: M) -> Self {
        Self::Other
    }
}

/// A deserializer that fails every request with the kind that was requested.
struct KindDetector;

/// Defines `Deserializer` methods that fail with one kind.
macro_rules! fail_with {
    ($expected_kind:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, ExpectedKind> {
            Err(ExpectedKind::$expected_kind)
        }
    )*};
}

impl<'de> Deserializer<'de> for KindDetector {
    type Error = ExpectedKind;

    fail_with!(Other: deserialize_any);
    fail_with!(Text: deserialize_char deserialize_str deserialize_string);
    fail_with!(Number:
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_f32 deserialize_f64
    );

    serde::forward_to_deserialize_any! {
        bool bytes byte_buf option unit unit_struct newtype_struct seq tuple tuple_struct map struct
        enum identifier ignored_any
    }
}
