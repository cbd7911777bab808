//! An untyped view of a reply that is still growing.

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use structout_core::path::parse_path;
use structout_core::tree::{Style, Tree};

/// A part of a reply that is still growing, in its wire form. Nothing in it has been checked.
#[derive(Clone, Copy)]
pub struct Partial<'a> {
    tree: &'a Tree,
    /// The values that have begun and not ended, each as its offset and its path.
    open: &'a [(usize, Arc<str>)],
}

/// Takes the string that is still growing out of a tree's plain form.
fn drop_growing(tree: &Tree, plain: &mut Json) -> Option<Json> {
    let last = tree
        .parts()
        .next_back()
        .filter(|last| last.span.is_empty())?;
    match (plain, tree.members().last(), last.text()) {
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

    /// Returns the part at a wire path such as `items[1].title`, if it has begun.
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

    /// Returns true if the stream has told of this part's end.
    pub fn is_whole(self) -> bool {
        self.open
            .iter()
            .all(|(start, _)| *start != self.tree.span.start)
    }

    /// Copies this part into a type of your own, whose fields are usually options. A growing string
    /// that the type refuses, such as half an enum value, is left out.
    ///
    /// # Errors
    /// If the part does not fit the type even so.
    pub fn deserialize<U: DeserializeOwned>(self) -> Result<U, serde_json::Error> {
        let mut plain = self.tree.to_plain(Style::Verbatim);
        U::deserialize(&plain).or_else(|error| match drop_growing(self.tree, &mut plain) {
            Some(_) => U::deserialize(&plain),
            None => Err(error),
        })
    }
}

/// Prints the part as JSON, closed where it is still open.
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
