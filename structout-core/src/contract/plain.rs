//! From a wire path to the same place in a value's plain serde form, which has no wrapper, and in which a map is an
//! object and a tuple a list.

use super::{Contract, Form, Node, Role};
use crate::path::Step;

#[derive(Clone, Copy, PartialEq)]
pub enum Key<'a> {
    Name(&'a str),
    /// Of a tuple.
    Member(usize),
    /// Of a list.
    Item(usize),
    /// The value of a map's entry, whose position the plain form does not keep.
    Entry,
}

impl Contract {
    /// Every place that the path can mean, in any variant. A map's key and a flattened map are no values in the plain
    /// form, and have none.
    pub fn plain_paths(&self, path: &str) -> Vec<Vec<Key<'_>>> {
        self.readings(path)
            .iter()
            .flat_map(|steps| self.plain_keys(&self.root, steps))
            .collect()
    }

    fn plain_keys<'a>(&'a self, node: &'a Node, path: &[Step<'_>]) -> Vec<Vec<Key<'a>>> {
        let Some(first) = path.first() else {
            return vec![Vec::new()];
        };
        let mut found = Vec::new();
        for node in self.alternatives(node) {
            for (at, rest) in node.ways(path) {
                let key = match (&node.form, first) {
                    (Form::List { .. }, Step::Item(index)) => Key::Item(*index),
                    (Form::Map { .. }, _) if at == 1 => Key::Entry,
                    (Form::Tuple(_), _) => Key::Member(at),
                    (Form::Object(object), _) if object.props[at].role != Role::Spliced => {
                        Key::Name(&object.props[at].name)
                    }
                    _ => continue,
                };
                for mut keys in self.plain_keys(node.children()[at], rest) {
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
