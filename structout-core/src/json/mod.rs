//! A JSON value for schemas, request bodies and providers' responses. Unlike a `serde_json::Value`,
//! it keeps the order of its members, which in a schema is the order of generation, and it borrows
//! its strings.

mod build;
mod read;

use std::borrow::Cow;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;

pub use self::read::items;
use crate::number::Num;

/// A JSON value with ordered members and borrowed strings.
#[derive(Clone)]
pub enum Json<'a> {
    /// The value of a member that is left out when its object is serialized.
    Omitted,
    /// JSON's `null`.
    Null,
    /// A boolean.
    Bool(bool),
    /// A number.
    Number(Num),
    /// A string.
    Text(Cow<'a, str>),
    /// An array.
    List(Vec<Json<'a>>),
    /// An object.
    Object(Members<'a>),
    /// JSON that passes through as it was written.
    Raw(&'a RawValue),
}

/// The keys and values of an object, in order.
pub(crate) type Members<'a> = Vec<(Cow<'a, str>, Json<'a>)>;

/// Builds a [`Json::Object`] from `key: value` pairs. A value of `None` leaves its member out.
#[macro_export]
macro_rules! object {
    ($($key:tt: $value:expr),* $(,)?) => {
        $crate::json::Json::Object(vec![$(($key.into(), $crate::json::Json::from($value))),*])
    };
}
pub use crate::object;

/// Implements `From` for [`Json`], once for each listed type.
macro_rules! impl_from {
    ($($type:ty => |$value:ident| $out:expr;)*) => {$(
        impl<'a> From<$type> for Json<'a> {
            fn from($value: $type) -> Self {
                $out
            }
        }
    )*};
}

impl_from! {
    &'a str => |text| Self::Text(text.into());
    &'a String => |text| Self::Text(text.into());
    String => |text| Self::Text(text.into());
    &'a RawValue => |raw| Self::Raw(raw);
    bool => |flag| Self::Bool(flag);
    u32 => |int| Self::int(int);
    f64 => |float| Self::Number(Num::Float(float));
    Vec<Json<'a>> => |items| Self::List(items);
}

impl<'a, T: Into<Json<'a>>> From<Option<T>> for Json<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Omitted, Into::into)
    }
}

impl From<serde_json::Value> for Json<'_> {
    fn from(value: serde_json::Value) -> Self {
        use serde_json::Value;
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(flag),
            Value::Number(number) => {
                let int = number.as_i128().map(Self::int);
                int.or(number.as_f64().map(Self::from))
                    .unwrap_or(Self::Null)
            }
            Value::String(text) => text.into(),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(members) => Self::from_members(members),
        }
    }
}

impl<'a> Json<'a> {
    /// Builds an integer.
    pub fn int(int: impl Into<i128>) -> Self {
        Self::Number(Num::Int(int.into()))
    }

    /// Builds a string that borrows nothing.
    pub fn string(text: impl Into<String>) -> Self {
        Self::Text(text.into().into())
    }

    /// Builds an object from keys and values, keeping their order.
    pub fn from_members(
        members: impl IntoIterator<Item = (impl Into<Cow<'a, str>>, impl Into<Self>)>,
    ) -> Self {
        Self::Object(
            members
                .into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
        )
    }

    /// Iterates over an object's members. Any other value has none.
    pub fn members(&self) -> impl Iterator<Item = (&str, &Self)> {
        let members = if let Self::Object(members) = self {
            &members[..]
        } else {
            &[]
        };
        members.iter().map(|(key, value)| (key.as_ref(), value))
    }

    /// Returns the member `key`, unless it is missing or null.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Self> {
        let mut members = self.members();
        members
            .find(|(name, value)| *name == key && !matches!(value, Self::Null))
            .map(|(_, value)| value)
    }

    /// Serializes the value as compact JSON.
    pub fn to_text(&self) -> String {
        // Keys are strings and the writer is a buffer, so this cannot fail.
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Serializes the value as compact JSON that can be embedded in other JSON.
    pub fn to_raw(&self) -> Box<RawValue> {
        serde_json::value::to_raw_value(self).unwrap_or_default()
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Omitted | Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(number) => number.serialize(serializer),
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Object(_) => {
                let present = || {
                    self.members()
                        .filter(|(_, value)| !matches!(value, Self::Omitted))
                };
                // Some formats need the length first.
                let mut map = serializer.serialize_map(Some(present().count()))?;
                present().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
                map.end()
            }
            Self::Raw(raw) => raw.serialize(serializer),
        }
    }
}

/// Returns true if two values are equal, where a missing member counts as null. A model may write
/// either for an empty optional field. `scalars_equal` compares whatever is not a pair of objects
/// or a pair of arrays.
pub fn equal_with(
    a: &serde_json::Value,
    b: &serde_json::Value,
    scalars_equal: fn(&serde_json::Value, &serde_json::Value) -> bool,
) -> bool {
    use serde_json::Value::{Array, Object};
    match (a, b) {
        (Object(ours), Object(theirs)) => (ours.keys())
            .chain(theirs.keys().filter(|key| !ours.contains_key(*key)))
            .all(|key| equal_with(&a[key], &b[key], scalars_equal)),
        (Array(ours), Array(theirs)) => {
            ours.len() == theirs.len()
                && ours
                    .iter()
                    .zip(theirs)
                    .all(|(a, b)| equal_with(a, b, scalars_equal))
        }
        _ => scalars_equal(a, b),
    }
}
