//! Methods for building request bodies.

use serde_json::{Map, Value};

use crate::json::Json;

impl<'a> Json<'a> {
    /// Builds a list, or [`Json::Omitted`] if there are no items.
    pub fn list_or_omitted(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        if items.is_empty() {
            Self::Omitted
        } else {
            Self::List(items)
        }
    }

    /// Puts a member at the end of an object, removing any earlier member with that key. Any other
    /// value is left unchanged.
    pub fn set(&mut self, key: &'a str, value: impl Into<Self>) {
        if let Self::Object(members) = self {
            members.retain(|(name, _)| name != key);
            members.push((key.into(), value.into()));
        }
    }

    /// Applies `extra` as a JSON Merge Patch: objects merge, null removes a member, and anything
    /// else replaces it.
    pub fn merge(&mut self, extra: &'a Map<String, Value>) {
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
}
