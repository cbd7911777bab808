//! Finds which kind of JSON a `Deserialize` impl asks for. The impl is given no value, so none of
//! the user's checks run.

use std::fmt;

use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, SeqAccess, Visitor};

/// How many options, newtypes and lists are looked through, since a type can be a list of itself.
const MAX_DEPTH: usize = 8;

/// The kind of JSON that a type asks for first. It doubles as `KindDetector`'s error type, which
/// is how the kind gets out of `deserialize`.
#[derive(Clone, Debug)]
pub enum ExpectedKind {
    /// A boolean.
    Bool,
    /// An integer or a float.
    Number,
    /// A string or a character.
    Text,
    /// A list with items of this kind.
    List(Box<ExpectedKind>),
    /// An object, with the names of its fields if it is a struct.
    Object(&'static [&'static str]),
    /// Anything else.
    Other,
}

/// Returns the kind of JSON that `T` asks its deserializer for.
pub fn expected_kind<T: DeserializeOwned>() -> ExpectedKind {
    detect(|detector| T::deserialize(detector).map(drop))
}

/// Returns the kind of JSON that the function `read` asks its deserializer for.
pub fn detect(read: fn(KindDetector) -> Result<(), ExpectedKind>) -> ExpectedKind {
    let result = read(KindDetector { depth: 0 });
    result.err().unwrap_or(ExpectedKind::Other)
}

impl fmt::Display for ExpectedKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("a boolean"),
            Self::Number => f.write_str("a number"),
            Self::Text => f.write_str("a string"),
            Self::List(item) => write!(f, "a list in which each item is {item}"),
            Self::Object([]) => f.write_str("an object"),
            Self::Object(fields) => write!(f, "an object with {}", fields.join(", ")),
            Self::Other => f.write_str("some value"),
        }
    }
}

impl std::error::Error for ExpectedKind {}

impl de::Error for ExpectedKind {
    fn custom<M: fmt::Display>(_: M) -> Self {
        Self::Other
    }
}

/// A deserializer that fails every request with the kind that was requested.
pub struct KindDetector {
    depth: usize,
}

impl KindDetector {
    /// Returns the detector for a value within this one.
    fn inner(self) -> Result<Self, ExpectedKind> {
        let depth = self.depth + 1;
        (depth <= MAX_DEPTH)
            .then_some(Self { depth })
            .ok_or(ExpectedKind::Other)
    }
}

/// Defines `Deserializer` methods that fail with one kind.
macro_rules! fail_with {
    ($expected_kind:expr => $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, ExpectedKind> {
            Err($expected_kind)
        }
    )*};
}

impl<'de> Deserializer<'de> for KindDetector {
    type Error = ExpectedKind;

    fail_with!(ExpectedKind::Other => deserialize_any);
    fail_with!(ExpectedKind::Bool => deserialize_bool);
    fail_with!(ExpectedKind::Object(&[]) => deserialize_map);
    fail_with!(ExpectedKind::Text => deserialize_char deserialize_str deserialize_string);
    fail_with!(ExpectedKind::Number =>
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_f32 deserialize_f64
    );

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ExpectedKind> {
        visitor.visit_some(self.inner()?)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, ExpectedKind> {
        visitor.visit_newtype_struct(self.inner()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ExpectedKind> {
        let list = OneItem(Some(self.inner()?));
        let as_list = |item| ExpectedKind::List(Box::new(item));
        visitor.visit_seq(list).map_err(as_list)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, ExpectedKind> {
        Err(ExpectedKind::Object(fields))
    }

    serde::forward_to_deserialize_any! {
        bytes byte_buf unit unit_struct tuple tuple_struct enum identifier ignored_any
    }
}

/// A list whose only item is a detector.
struct OneItem(Option<KindDetector>);

impl<'de> SeqAccess<'de> for OneItem {
    type Error = ExpectedKind;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ExpectedKind> {
        self.0.take().map(|item| seed.deserialize(item)).transpose()
    }
}
