//! Lenient reading of providers' reply envelopes (the JSON around a model's text), in one pass. A
//! member that is missing, null or of another type reads as empty.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::json::Json;
use crate::number::Num;

/// The keys under which providers send a tool call's arguments. Their values stay raw, so that the
/// decoder can validate their digits and repeated keys.
const ARGUMENT_KEYS: [&str; 3] = ["arguments", "args", "input"];

/// Splits a JSON array into its items, each as it was written. Any other text has no items.
pub fn items(list: &str) -> Vec<&RawValue> {
    serde_json::from_str(list).unwrap_or_default()
}

impl<'a> Json<'a> {
    /// Parses a text, or returns null if it is not JSON.
    pub fn parse(text: &'a str) -> Self {
        serde_json::from_str(text).unwrap_or(Self::Null)
    }

    fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self {
            Some(text)
        } else {
            None
        }
    }

    /// Returns the member `key`, or null if it is missing, so that lookups can be chained.
    #[inline]
    pub fn get_or_null(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Json::Null)
    }

    /// Returns an array's items. Any other value has none.
    #[inline]
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self {
            items
        } else {
            &[]
        }
    }

    /// Returns the items of the member `key`, if it is an array.
    #[inline]
    pub fn list(&self, key: &str) -> &[Self] {
        self.get_or_null(key).items()
    }

    /// Returns the member `key` if it is a string that is not empty.
    #[inline]
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    /// Returns the member `key` if it is an integer that is not negative.
    #[inline]
    pub fn number(&self, key: &str) -> Option<u64> {
        if let Self::Number(Num::Int(int)) = self.get(key)? {
            u64::try_from(*int).ok()
        } else {
            None
        }
    }

    /// Returns the member `key` as a count, such as of tokens, which defaults to zero.
    #[inline]
    pub fn count(&self, key: &str) -> u64 {
        self.number(key).unwrap_or_default()
    }

    /// Returns the JSON text of a tool call's arguments, which servers send either in a string or
    /// as the JSON itself. The text is empty if they are missing or null. `key` must be one of the
    /// `ARGUMENT_KEYS`.
    pub fn arguments(&self, key: &str) -> Cow<'a, str> {
        match self.get(key) {
            Some(Self::Raw(raw)) if raw.get() != "null" => {
                serde_json::from_str(raw.get()).unwrap_or(raw.get().into())
            }
            _ => "".into(),
        }
    }
}

impl<'de> Deserialize<'de> for Json<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor)
    }
}

/// The serde visitor that builds a [`Json`] from any value.
struct JsonVisitor;

/// Defines the visitor's methods for scalars.
macro_rules! scalars {
    ($($method:ident($($value:ident: $type:ty)?) => $made:expr;)*) => {$(
        fn $method<E: Error>(self $(, $value: $type)?) -> Result<Json<'de>, E> {
            Ok($made)
        }
    )*};
}

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars! {
        visit_unit() => Json::Null;
        visit_bool(flag: bool) => Json::Bool(flag);
        visit_u64(number: u64) => Json::int(number);
        visit_i64(number: i64) => Json::int(number);
        visit_f64(number: f64) => number.into();
        visit_borrowed_str(text: &'de str) => Json::Text(text.into());
        visit_str(text: &str) => Json::Text(text.to_owned().into());
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Json<'de>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element()? {
            items.push(item);
        }
        Ok(Json::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Json<'de>, A::Error> {
        let mut members = Vec::with_capacity(8);
        while let Some(Json::Text(key)) = access.next_key()? {
            let value = match key.as_ref() {
                key if ARGUMENT_KEYS.contains(&key) => Json::Raw(access.next_value()?),
                // A fraction arrives under this key if another crate turns on serde_json's
                // `arbitrary_precision`.
                "$serde_json::private::Number" => {
                    return access
                        .next_value::<String>()?
                        .parse::<f64>()
                        .map(Json::from)
                        .map_err(Error::custom);
                }
                _ => access.next_value()?,
            };
            members.push((key, value));
        }
        Ok(Json::Object(members))
    }
}
