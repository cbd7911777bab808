//! Writes a tree as JSON: in the wire form that a model writes, or in the plain form that serde
//! gives its type.

use std::collections::HashSet;

use serde_json::Value as Plain;

use super::{ForSerde, Omission, Tree, Value};
use crate::json::{Json, object};
use crate::number::{Num, fits_f64};
use crate::path::tuple_key;

/// How the plain form writes a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Each value is kept as it is in the tree.
    Verbatim,
    /// Each value is in canonical form, which is the same for equal values however they were
    /// written.
    Canonical,
    /// Each value is as serde reads it, so an object has its skipped fields too.
    ForSerde,
}

/// Parses a number's digits, or returns null if the number is too large for a float.
fn plain_number(digits: &str) -> Plain {
    let int = digits
        .parse::<u64>()
        .map(Plain::from)
        .or_else(|_| digits.parse::<i64>().map(Plain::from));
    int.unwrap_or_else(|_| digits.parse::<f64>().map(Plain::from).unwrap_or_default())
}

impl Tree {
    /// Returns the tree as the text of a reply, inside the contract's `wrapper` field if it has
    /// one.
    pub fn to_reply(&self, wrapper: Option<&str>) -> String {
        match wrapper {
            Some(wrapper) => object! { wrapper: self.to_wire() }.to_text(),
            None => self.to_wire().to_text(),
        }
    }

    /// Returns the items of a list or a tuple, without the omitted ones.
    fn written_items(&self) -> impl Iterator<Item = &Self> {
        self.items()
            .iter()
            .filter(|item| item.value != Value::Omitted)
    }

    /// Converts the tree to the wire form, in which a tuple is an object, a map is a list of
    /// entries, and free-form JSON is a string.
    fn to_wire(&self) -> Json<'_> {
        match &self.value {
            Value::Null | Value::Unread => Json::Null,
            // A field that is left to its default stays out, unless null is known to mean the same.
            Value::Absent if self.omission == Omission::Null => Json::Null,
            Value::Absent if self.omission == Omission::Keep => object! { "update": "keep" },
            Value::Absent | Value::Decoy | Value::Omitted => Json::Omitted,
            Value::Bool(flag) => Json::Bool(*flag),
            Value::Digits(digits) => plain_number(digits).into(),
            Value::Number(number) => Json::Number(*number),
            Value::Text(text) => text.into(),
            Value::List(_) => Json::List(self.written_items().map(Self::to_wire).collect()),
            Value::Object(members) => Json::from_members(
                members
                    .iter()
                    .map(|(key, value)| (key.as_ref(), value.to_wire())),
            ),
            Value::Tuple(members) => Json::from_members(
                members
                    .iter()
                    .enumerate()
                    .map(|(index, item)| (tuple_key(index), item.to_wire())),
            ),
            Value::Map(entries) | Value::Flattened(entries) => Json::List(
                entries
                    .iter()
                    .map(|[key, value]| object! { "key": key.to_wire(), "value": value.to_wire() })
                    .collect(),
            ),
            Value::Json(json) => json.to_string().into(),
        }
    }

    /// Converts the tree to the plain form, which is the JSON that serde gives its type.
    pub fn to_plain(&self, style: Style) -> Plain {
        let entry = |[key, value]: &[Self; 2]| match key.to_plain(style) {
            Plain::String(key) => (key, value.to_plain(style)),
            key => (key.to_string(), value.to_plain(style)),
        };

        let skipped = match self.for_serde.as_deref() {
            _ if style != Style::ForSerde => &[][..],
            Some(ForSerde::Instead(tree)) => return tree.to_plain(style),
            Some(ForSerde::SomeNone) => return Plain::Null,
            Some(ForSerde::Members(members)) => members,
            None => &[],
        };

        match &self.value {
            Value::Null | Value::Absent | Value::Unread | Value::Decoy | Value::Omitted => {
                Plain::Null
            }
            Value::Text(text) if style == Style::Canonical => self
                .canonicalize
                .and_then(|canonicalize| canonicalize(text))
                .unwrap_or_else(|| text.as_str().into()),
            // Negative zero equals zero, so both have one canonical form.
            Value::Number(number @ (Num::Float(_) | Num::Single(_)))
                if style == Style::Canonical && number.as_f64() == 0.0 =>
            {
                0.0.into()
            }
            Value::List(_) if style == Style::Canonical && self.is_set => {
                let mut items: Vec<_> = self
                    .written_items()
                    .map(|item| item.to_plain(style))
                    .collect();
                items.iter_mut().for_each(Plain::sort_all_objects);
                items.sort_by_cached_key(Plain::to_string);
                items.into()
            }
            Value::Bool(flag) => Plain::Bool(*flag),
            Value::Digits(digits) => plain_number(digits),
            Value::Number(number) => serde_json::to_value(number).unwrap_or_default(),
            Value::Text(text) => text.as_str().into(),
            Value::List(_) | Value::Tuple(_) => self
                .written_items()
                .map(|item| item.to_plain(style))
                .collect(),
            Value::Map(entries) | Value::Flattened(entries) => {
                Plain::Object(entries.iter().map(entry).collect())
            }
            Value::Object(members) => {
                let mut object = serde_json::Map::new();
                for (key, member) in members.iter().chain(skipped) {
                    match (&member.value, member.to_plain(style)) {
                        (Value::Absent | Value::Decoy | Value::Omitted, _) => {}
                        (Value::Flattened(_), Plain::Object(entries)) => object.extend(entries),
                        (_, plain) => {
                            object.insert(key.to_string(), plain);
                        }
                    }
                }
                Plain::Object(object)
            }
            Value::Json(json) => (**json).clone(),
        }
    }

    /// Returns the plain form as text, with the keys of its objects sorted so that two such texts
    /// can be compared.
    pub fn to_sorted_text(&self, style: Style) -> String {
        let mut plain = self.to_plain(style);
        plain.sort_all_objects();
        plain.to_string()
    }

    /// Returns true if an object at any depth has a key twice.
    pub fn repeats_key(&self) -> bool {
        self.any(|part| {
            let mut keys = HashSet::new();
            !part.members().iter().all(|(key, _)| keys.insert(key))
        })
    }

    /// Converts a tree from the reader, whose numbers are still digits, to the plain form. Returns
    /// `None` if a key is repeated, or if neither a 64-bit integer nor an `f64` keeps all the
    /// digits of a number.
    pub fn to_plain_lossless(&self) -> Option<Plain> {
        let loses_digits = |part: &Self| match &part.value {
            Value::Digits(digits) => {
                digits.parse::<u64>().is_err()
                    && digits.parse::<i64>().is_err()
                    && !fits_f64(digits)
            }
            _ => false,
        };
        (!self.repeats_key() && !self.any(loses_digits)).then(|| self.to_plain(Style::Verbatim))
    }
}
