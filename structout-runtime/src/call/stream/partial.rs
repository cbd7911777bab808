use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::contract::path::{Step, after_name, steps};
use crate::decode::document::{Id, Place, Raw};

/// A part of a reply that is still growing, in its wire form. Nothing in it has been checked.
#[derive(Clone, Copy)]
pub struct Partial<'a> {
    place: Place<'a>,
    open: &'a [(Id, Arc<str>)],
}

impl<'a> Partial<'a> {
    pub(super) fn new(place: Place<'a>, open: &'a [(Id, Arc<str>)]) -> Self {
        Self { place, open }
    }

    fn to(self, id: Id) -> Self {
        Self { place: self.place.to(id), ..self }
    }

    /// The part at a wire path such as `items[1].title`, if it has begun.
    pub fn get(self, path: &str) -> Option<Self> {
        self.follow(&steps(path))
    }

    fn follow(self, path: &[Step<'_>]) -> Option<Self> {
        match (self.place.raw(), path) {
            (_, []) => Some(self),
            (Raw::List(items), [Step::Item(index), rest @ ..]) => self.to(*items.get(*index)?).follow(rest),
            (Raw::Object(members), _) => {
                members.iter().find_map(|(key, id)| self.to(*id).follow(after_name(path, key)?))
            }
            _ => None,
        }
    }

    /// The text so far, if this is a string.
    pub fn as_str(self) -> Option<&'a str> {
        self.place.text()
    }

    /// Whether the stream has told of this part's end.
    pub fn is_whole(self) -> bool {
        self.open.iter().all(|(id, _)| *id != self.place.id)
    }

    /// Copies this part into a type of your own, whose fields are usually options. A growing string that the
    /// type refuses, such as half an enum value, is left out.
    ///
    /// # Errors
    /// If the part does not fit the type even so.
    pub fn deserialize<U: DeserializeOwned>(self) -> Result<U, serde_json::Error> {
        let mut json = self.place.to_json(&mut false);
        U::deserialize(&json).or_else(|error| {
            if self.drop_newest_string(&mut json) { U::deserialize(&json) } else { Err(error) }
        })
    }

    fn drop_newest_string(self, json: &mut Value) -> bool {
        let is_newest = |id: Id| id + 1 == self.place.document.values.len() && self.to(id).as_str().is_some();
        match (self.place.raw(), json) {
            (Raw::List(ids), Value::Array(items)) => match ids.last() {
                Some(&id) if is_newest(id) => items.pop().is_some(),
                Some(&id) => items.last_mut().is_some_and(|item| self.to(id).drop_newest_string(item)),
                None => false,
            },
            (Raw::Object(ids), Value::Object(members)) => match ids.last() {
                Some((key, id)) if is_newest(*id) => members.remove(key).is_some(),
                Some((key, id)) => {
                    members.get_mut(key).is_some_and(|member| self.to(*id).drop_newest_string(member))
                }
                None => false,
            },
            _ => false,
        }
    }
}

/// Prints the part as JSON, closed where it is still open.
impl fmt::Display for Partial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.place.to_json(&mut false), f)
    }
}

impl fmt::Debug for Partial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
