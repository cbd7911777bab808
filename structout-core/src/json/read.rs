//! Reply envelopes, read in one pass. A member that is missing, null or of another type reads as nothing.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::json::Json;
use crate::number::Num;

impl<'a> Json<'a> {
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

    pub fn object(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Json::Null)
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self {
            items
        } else {
            &[]
        }
    }

    pub fn list(&self, key: &str) -> &[Self] {
        self.object(key).items()
    }

    /// A string that is not empty.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        if let Self::Number(Num::Int(int)) = self.get(key)? {
            u64::try_from(*int).ok()
        } else {
            None
        }
    }

    pub fn count(&self, key: &str) -> u64 {
        self.number(key).unwrap_or_default()
    }

    /// A call's arguments, which servers send as a string of JSON or as the JSON itself.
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
        deserializer.deserialize_any(Any)
    }
}

struct Any;

macro_rules! scalars {
    ($($method:ident($($value:ident: $type:ty)?) => $made:expr;)*) => {$(
        fn $method<E: Error>(self $(, $value: $type)?) -> Result<Json<'de>, E> {
            Ok($made)
        }
    )*};
}

impl<'de> Visitor<'de> for Any {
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
                // Their digits and repeated keys are the decoder's to judge.
                "arguments" | "args" | "input" => Json::Raw(access.next_value()?),
                // How a fraction arrives if another crate turns on serde_json's `arbitrary_precision`.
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
