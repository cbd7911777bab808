//! An untyped view of a reply that is still growing.

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use structout_core::path::parse_path;
use structout_core::tree::{Style, Tree};

/// A reply that is still growing, or a value within it. Nothing in it has been checked. It is the
/// JSON as the model writes it, where a root that is not an object has a wrapper, and a map is a
/// list of entries.
#[derive(Clone, Copy)]
pub struct Partial<'a> {
    tree: &'a Tree,
    /// The values that have begun and not ended, each as its offset and its path.
    open: &'a [(usize, Arc<str>)],
}

/// Removes the unfinished string from `json`, which is a copy of `tree`, and returns it. Returns
/// `None` if the tree does not end in such a string.
fn drop_growing(tree: &Tree, json: &mut Json) -> Option<Json> {
    // Only the last child can be unfinished. Its span is empty until the reader has seen its end.
    let last = tree
        .parts()
        .next_back()
        .filter(|last| last.span.is_empty())?;
    match (json, tree.members().last(), last.text()) {
        (Json::Array(items), _, Some(_)) => items.pop(),
        (Json::Array(items), _, None) => drop_growing(last, items.last_mut()?),
        (Json::Object(members), Some((key, _)), Some(_)) => members.remove(key.as_ref()),
        (Json::Object(members), Some((key, _)), None) => {
            drop_growing(last, members.get_mut(key.as_ref())?)
        }
        _ => None,
    }
}

impl<'a> Partial<'a> {
    pub(super) fn new(tree: &'a Tree, open: &'a [(usize, Arc<str>)]) -> Self {
        Self { tree, open }
    }

    /// Returns the value at a path such as `items[1].title`, if it has begun.
    pub fn get(self, path: &str) -> Option<Self> {
        Some(Self {
            tree: self.tree.find(&parse_path(path))?,
            ..self
        })
    }

    /// Returns the text so far, if this is a string.
    pub fn as_str(self) -> Option<&'a str> {
        self.tree.text()
    }

    /// Returns true if this value is complete, which is once the stream has yielded its end.
    pub fn is_whole(self) -> bool {
        self.open
            .iter()
            .all(|(start, _)| *start != self.tree.span.start)
    }

    /// Copies this value into a type of your own, whose fields are usually options. A growing
    /// string that the type refuses, such as half an enum value, is left out.
    ///
    /// # Errors
    /// If the value does not fit the type even so.
    pub fn deserialize<U: DeserializeOwned>(self) -> Result<U, serde_json::Error> {
        // `Verbatim` keeps each value as it was read, and does not normalise it.
        let mut json = self.tree.to_plain(Style::Verbatim);
        U::deserialize(&json).or_else(|error| match drop_growing(self.tree, &mut json) {
            Some(_) => U::deserialize(&json),
            None => Err(error),
        })
    }
}

/// Prints the value as JSON, with its unfinished strings and brackets closed.
impl fmt::Display for Partial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.tree.to_plain(Style::Verbatim), f)
    }
}

impl fmt::Debug for Partial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
