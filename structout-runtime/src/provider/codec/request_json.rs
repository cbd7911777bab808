//! Request bodies. A `serde_json::Value` would sort a schema's fields, which are the order of generation.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// A request body, in the order that it is written.
pub(in crate::provider) enum RequestJson<'a> {
    /// A member that is left out.
    Omitted,
    Text(Cow<'a, str>),
    Raw(&'a RawValue),
    Value(Value),
    List(Vec<RequestJson<'a>>),
    Object(Vec<(&'a str, RequestJson<'a>)>),
}

/// A [`RequestJson::Object`] from `key: value` pairs. `None` leaves its member out.
macro_rules! object {
    ($($key:tt: $value:expr),* $(,)?) => {
        $crate::provider::codec::RequestJson::Object(vec![
            $(($key, $crate::provider::codec::RequestJson::from($value))),*
        ])
    };
}
pub(super) use object;

macro_rules! from {
    ($($type:ty => |$value:ident| $out:expr;)*) => {$(
        impl<'a> From<$type> for RequestJson<'a> {
            fn from($value: $type) -> Self {
                $out
            }
        }
    )*};
}

from! {
    &'a str => |text| Self::Text(text.into());
    &'a String => |text| Self::Text(text.into());
    String => |text| Self::Text(text.into());
    &'a RawValue => |raw| Self::Raw(raw);
    bool => |flag| Self::Value(flag.into());
    u32 => |number| Self::Value(number.into());
    f64 => |number| Self::Value(number.into());
    Value => |value| Self::Value(value);
    Vec<RequestJson<'a>> => |items| Self::List(items);
}

impl<'a, T: Into<RequestJson<'a>>> From<Option<T>> for RequestJson<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Omitted, Into::into)
    }
}

impl<'a> RequestJson<'a> {
    /// A list that is left out when it is empty.
    pub(super) fn some_of(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        if items.is_empty() { Self::Omitted } else { Self::List(items) }
    }

    pub(super) fn set(&mut self, key: &'a str, value: impl Into<Self>) {
        if let Self::Object(members) = self {
            members.retain(|(name, _)| *name != key);
            members.push((key, value.into()));
        }
    }

    /// Objects merge, null removes a member, and anything else replaces it.
    pub(super) fn merge(&mut self, extra: &'a Map<String, Value>) {
        for (key, value) in extra {
            let Self::Object(members) = self else { return };
            match (members.iter_mut().find(|(name, _)| name == key), value) {
                (Some((_, inner @ Self::Object(_))), Value::Object(extra)) => inner.merge(extra),
                (_, Value::Object(extra)) => {
                    let mut inner = Self::Object(Vec::new());
                    inner.merge(extra);
                    self.set(key, inner);
                }
                (_, Value::Null) => self.set(key, Self::Omitted),
                _ => self.set(key, value.clone()),
            }
        }
    }

    pub(in crate::provider) fn to_json(&self) -> String {
        // Keys are strings and the writer is a buffer, so this cannot fail.
        serde_json::to_string(self).unwrap_or_default()
    }
}

impl Serialize for RequestJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Omitted => serializer.serialize_unit(),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Raw(raw) => raw.serialize(serializer),
            Self::Value(value) => value.serialize(serializer),
            Self::List(items) => serializer.collect_seq(items),
            Self::Object(members) => serializer.collect_map(
                members
                    .iter()
                    .filter(|(_, value)| !matches!(value, Self::Omitted))
                    .map(|(key, value)| (key, value)),
            ),
        }
    }
}

/// The items of a JSON list, as they are written.
pub(super) fn items(list: &str) -> Vec<&RawValue> {
    serde_json::from_str(list).unwrap_or_default()
}
