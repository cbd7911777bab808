use std::borrow::Cow;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value as Json;

use super::{Num, tuple_key};

pub(crate) const REDACTED: &str = "[redacted]";

/// Ordered JSON that remembers which parts are lowered. It serializes as the wire form, and deserializes
/// as the plain serde form.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    /// A field left to its serde default.
    Absent,
    Bool(bool),
    Number(Num),
    Text(String),
    List(Vec<Value>),
    Object(Vec<(Cow<'static, str>, Value)>),
    Tuple(Vec<Value>),
    Map(Vec<(Value, Value)>),
    /// A flattened map: its entries join those of the object that holds it.
    Spliced(Vec<(Value, Value)>),
    Json(Box<Json>),
    Sensitive(Box<Value>),
}

impl Value {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub(crate) fn object<const N: usize>(members: [(&'static str, Self); N]) -> Self {
        Self::Object(members.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    pub(crate) fn exposed(&self) -> &Self {
        match self {
            Self::Sensitive(inner) => inner.exposed(),
            other => other,
        }
    }

    pub(crate) fn has_defaults(&self) -> bool {
        match self.exposed() {
            Self::Absent => true,
            Self::List(items) | Self::Tuple(items) => items.iter().any(Self::has_defaults),
            Self::Object(members) => members.iter().any(|(_, value)| value.has_defaults()),
            Self::Map(entries) | Self::Spliced(entries) => {
                entries.iter().any(|(_, value)| value.has_defaults())
            }
            _ => false,
        }
    }

    pub(crate) fn to_wire(&self) -> String {
        // Keys are strings and the writer is a buffer, so this cannot fail.
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The plain serde form, with sensitive parts replaced if `redact` is set.
    pub(crate) fn to_plain(&self, redact: bool) -> Json {
        let entry = |(key, value): &(Self, Self)| (key.to_plain(redact), value.to_plain(redact));
        let entry = |pair| match entry(pair) {
            (Json::String(key), value) => (key, value),
            (key, value) => (key.to_string(), value),
        };
        match self {
            Self::List(items) | Self::Tuple(items) => {
                items.iter().map(|item| item.to_plain(redact)).collect()
            }
            Self::Map(entries) | Self::Spliced(entries) => Json::Object(entries.iter().map(entry).collect()),
            Self::Object(members) => {
                let mut object = serde_json::Map::new();
                for (key, value) in members {
                    match (value.exposed(), value.to_plain(redact)) {
                        (Self::Absent, _) => {}
                        (Self::Spliced(_), Json::Object(entries)) => object.extend(entries),
                        (_, plain) => {
                            object.insert(key.to_string(), plain);
                        }
                    }
                }
                Json::Object(object)
            }
            Self::Json(json) => (**json).clone(),
            Self::Sensitive(inner) if redact && !matches!(**inner, Self::Null) => REDACTED.into(),
            Self::Sensitive(inner) => inner.to_plain(redact),
            scalar => serde_json::to_value(scalar).unwrap_or_default(),
        }
    }

    /// Collects the text of every string and number within a sensitive part.
    pub(crate) fn secrets(&self, within: bool, out: &mut Vec<String>) {
        match self {
            Self::Text(text) if within => out.push(text.clone()),
            Self::Number(number) if within => out.push(number.to_string()),
            Self::Json(json) if within => out.push(json.to_string()),
            Self::List(items) | Self::Tuple(items) => items.iter().for_each(|item| item.secrets(within, out)),
            Self::Object(members) => members.iter().for_each(|(_, value)| value.secrets(within, out)),
            Self::Map(entries) | Self::Spliced(entries) => {
                entries
                    .iter()
                    .flat_map(|(key, value)| [key, value])
                    .for_each(|part| part.secrets(within, out));
            }
            Self::Sensitive(inner) => inner.secrets(true, out),
            _ => {}
        }
    }
}

#[derive(serde::Serialize)]
struct Entry<'a> {
    key: &'a Value,
    value: &'a Value,
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null | Self::Absent => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(Num::Int(int)) => match (u64::try_from(*int), i64::try_from(*int)) {
                (Ok(unsigned), _) => serializer.serialize_u64(unsigned),
                (_, Ok(signed)) => serializer.serialize_i64(signed),
                _ => serializer.serialize_f64(*int as f64),
            },
            Self::Number(Num::Float(float)) => serializer.serialize_f64(*float),
            Self::Number(Num::Single(single)) => serializer.serialize_f32(*single),
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Object(members) => {
                let mut map = serializer.serialize_map(Some(members.len()))?;
                members.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
                map.end()
            }
            Self::Tuple(items) => {
                serializer.collect_map(items.iter().enumerate().map(|(at, item)| (tuple_key(at), item)))
            }
            Self::Map(entries) | Self::Spliced(entries) => {
                serializer.collect_seq(entries.iter().map(|(key, value)| Entry { key, value }))
            }
            Self::Json(json) => serializer.collect_str(json),
            Self::Sensitive(inner) => inner.serialize(serializer),
        }
    }
}
