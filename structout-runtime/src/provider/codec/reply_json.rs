//! Reply envelopes, read in one pass. A member that is missing, null or of another type reads as nothing.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Number;
use serde_json::value::RawValue;

/// JSON that borrows its strings and keeps its order.
pub(super) enum ReplyJson<'a> {
    Null,
    Flag(bool),
    Number(Number),
    Text(Cow<'a, str>),
    List(Vec<ReplyJson<'a>>),
    Object(Vec<(ReplyJson<'a>, ReplyJson<'a>)>),
    /// A call's arguments, whose digits and repeated keys are the decoder's to judge.
    Raw(&'a RawValue),
}

impl<'a> ReplyJson<'a> {
    pub(super) fn parse(text: &'a str) -> Self {
        serde_json::from_str(text).unwrap_or(Self::Null)
    }

    fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (&str, &Self)> {
        let members = if let Self::Object(members) = self { &members[..] } else { &[] };
        members.iter().filter_map(|(key, value)| Some((key.as_str()?, value)))
    }

    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        self.members()
            .find(|(name, value)| *name == key && !matches!(value, Self::Null))
            .map(|(_, value)| value)
    }

    pub(super) fn object(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&ReplyJson::Null)
    }

    pub(super) fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub(super) fn list(&self, key: &str) -> &[Self] {
        self.object(key).items()
    }

    /// A string that is not empty.
    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    pub(super) fn number(&self, key: &str) -> Option<u64> {
        if let Self::Number(number) = self.get(key)? { number.as_u64() } else { None }
    }

    pub(super) fn count(&self, key: &str) -> u64 {
        self.number(key).unwrap_or_default()
    }

    /// A call's arguments, which servers send as a string of JSON or as the JSON itself.
    pub(super) fn arguments(&self, key: &str) -> Cow<'a, str> {
        match self.get(key) {
            Some(Self::Raw(raw)) if raw.get() != "null" => {
                serde_json::from_str(raw.get()).unwrap_or(raw.get().into())
            }
            _ => "".into(),
        }
    }

    pub(super) fn to_raw(&self) -> Box<RawValue> {
        // Keys are strings and the writer is a buffer, so this cannot fail.
        serde_json::value::to_raw_value(self).unwrap_or_default()
    }
}

impl Serialize for ReplyJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Flag(flag) => flag.serialize(serializer),
            Self::Number(number) => number.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Object(_) => serializer.collect_map(self.members()),
            Self::Raw(raw) => raw.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for ReplyJson<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Any)
    }
}

struct Any;

macro_rules! scalars {
    ($($method:ident($($value:ident: $type:ty)?) => $made:expr;)*) => {$(
        fn $method<E: Error>(self $(, $value: $type)?) -> Result<ReplyJson<'de>, E> {
            Ok($made)
        }
    )*};
}

impl<'de> Visitor<'de> for Any {
    type Value = ReplyJson<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars! {
        visit_unit() => ReplyJson::Null;
        visit_bool(flag: bool) => ReplyJson::Flag(flag);
        visit_u64(number: u64) => ReplyJson::Number(number.into());
        visit_i64(number: i64) => ReplyJson::Number(number.into());
        visit_f64(number: f64) => Number::from_f64(number).map_or(ReplyJson::Null, ReplyJson::Number);
        visit_borrowed_str(text: &'de str) => ReplyJson::Text(text.into());
        visit_str(text: &str) => ReplyJson::Text(text.to_owned().into());
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<ReplyJson<'de>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element()? {
            items.push(item);
        }
        Ok(ReplyJson::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<ReplyJson<'de>, A::Error> {
        let mut members = Vec::with_capacity(8);
        while let Some(key) = access.next_key::<ReplyJson<'de>>()? {
            let value = match key.as_str() {
                Some("arguments" | "args" | "input") => ReplyJson::Raw(access.next_value()?),
                // How a fraction arrives if another crate turns on serde_json's `arbitrary_precision`.
                Some("$serde_json::private::Number") => {
                    return access
                        .next_value::<String>()?
                        .parse()
                        .map(ReplyJson::Number)
                        .map_err(Error::custom);
                }
                _ => access.next_value()?,
            };
            members.push((key, value));
        }
        Ok(ReplyJson::Object(members))
    }
}
