//! Builds a contract for some parts of an answer, so that a re-ask can request only those.
//!
//! A contract describes a type as it looks in JSON. A part is a value inside the answer, given by
//! its path and by its node in the contract.

use std::collections::HashSet;

use super::{Contract, Form, Node, Object, Prop};

/// The length at which a field's name is cut. A suffix still fits within the 64 characters that
/// providers accept.
const MAX_KEY_LENGTH: usize = 50;

impl Contract {
    /// Returns the contract of an object with one field for each part, in order. A field's name is
    /// `prefix` followed by the words of the part's path. The prefix keeps a complete answer from
    /// being mistaken for this object.
    pub fn for_parts(&self, prefix: &str, parts: Vec<(&str, Node)>) -> Self {
        let mut keys = HashSet::new();
        let props = parts.into_iter().enumerate().map(|(index, (path, node))| {
            let words = path
                .split(|c: char| !c.is_ascii_alphanumeric())
                .filter(|word| !word.is_empty());
            let mut key = std::iter::once(prefix)
                .chain(words)
                .collect::<Vec<_>>()
                .join("_");
            key.truncate(MAX_KEY_LENGTH);

            // Decoding ignores case and underscores in names, so keys must differ by more than
            // those.
            while !keys.insert(key.replace('_', "").to_lowercase()) {
                key = format!("{key}_{index}");
            }
            Prop::new(key, node)
        });
        self.with_root(
            Form::Object(Object {
                props: props.collect(),
                ..Object::default()
            })
            .into(),
        )
    }

    /// Returns the field names of a contract from [`Self::for_parts`], in the order of its parts.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.root.props().iter().map(|prop| &*prop.name)
    }
}
