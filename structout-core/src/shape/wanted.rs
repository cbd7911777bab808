//! Asks a `Deserialize` impl what it wants, and gives it nothing, so that none of the user's checks run.

use std::fmt;

use serde::de::{self, DeserializeOwned, Deserializer, Visitor};

/// The kind of JSON that a type asks for first.
#[derive(Clone, Copy, Debug)]
pub enum Wanted {
    Number,
    Text,
    Other,
}

pub fn wanted<T: DeserializeOwned>() -> Wanted {
    T::deserialize(Listener).err().unwrap_or(Wanted::Other)
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("there is no value")
    }
}

impl std::error::Error for Wanted {}

impl de::Error for Wanted {
    fn custom<M: fmt::Display>(_: M) -> Self {
        Self::Other
    }
}

struct Listener;

macro_rules! answer {
    ($wanted:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Wanted> {
            Err(Wanted::$wanted)
        }
    )*};
}

impl<'de> Deserializer<'de> for Listener {
    type Error = Wanted;

    answer!(Other: deserialize_any);
    answer!(Text: deserialize_char deserialize_str deserialize_string);
    answer!(Number: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f32
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_f64);

    serde::forward_to_deserialize_any! {
        bool bytes byte_buf option unit unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier
        ignored_any
    }
}
