//! Translates a wire path, which leads into the JSON that the model writes, to a path into the
//! plain form, which is the JSON that serde writes for the same value. That form has no wrapper
//! field around its root, and in it a map is an object and a tuple is a list.
//!
//! Evaluations need this, because their labels are in the plain form.

use super::node::MAP_VALUE;
use super::{Contract, Form, Node, Role};
use crate::path::Step;

/// One step of a path in the plain form.
#[derive(Clone, Copy, PartialEq)]
pub enum Key<'a> {
    /// An object's field.
    Name(&'a str),
    /// A tuple's member, by its index.
    Member(usize),
    /// A list's item, by its index.
    Item(usize),
    /// The value of a map's entry, whose position the plain form does not keep.
    Entry,
}

impl Contract {
    /// Returns every plain path that a wire path can mean, in any variant. A map's key and a
    /// flattened map are not values in the plain form, so they have no plain path.
    pub fn plain_paths(&self, path: &str) -> Vec<Vec<Key<'_>>> {
        self.interpretations(path)
            .iter()
            .flat_map(|steps| self.plain_keys(&self.root, steps))
            .collect()
    }

    /// Returns the plain paths that `path` can mean, relative to `node`.
    fn plain_keys<'a>(&'a self, node: &'a Node, path: &[Step<'_>]) -> Vec<Vec<Key<'a>>> {
        let Some(first) = path.first() else {
            return vec![Vec::new()];
        };

        let mut found = Vec::new();
        for node in self.alternatives(node) {
            for (child, rest) in node.matching_children(path) {
                let key = match (&node.form, first) {
                    (Form::List { .. }, Step::Item(index)) => Key::Item(*index),
                    (Form::Map { .. }, _) if child == MAP_VALUE => Key::Entry,
                    (Form::Tuple(_), _) => Key::Member(child),
                    (Form::Object(object), _) if object.props[child].role != Role::FlattenedMap => {
                        Key::Name(&object.props[child].name)
                    }
                    _ => continue,
                };
                for mut keys in self.plain_keys(node.children()[child], rest) {
                    keys.insert(0, key);
                    if !found.contains(&keys) {
                        found.push(keys);
                    }
                }
            }
        }
        found
    }
}
