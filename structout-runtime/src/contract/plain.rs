//! From a wire path to the same place in a value's plain serde form, which has no wrapper, and in which a map is an
//! object and a tuple a list.

use super::{Contract, Form, Node, Role};
use crate::path::Step;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Key<'a> {
    Name(&'a str),
    /// Of a tuple.
    Member(usize),
    /// Of a list.
    Item(usize),
    /// The value of a map's entry, whose position the plain form does not keep.
    Entry,
}

impl Contract {
    /// `None` also for a map's key and for a flattened map, which are no values in the plain form.
    pub(crate) fn plain_path(&self, path: &str) -> Option<Vec<Key<'_>>> {
        self.readings(path).into_iter().find_map(|steps| self.keys(&self.root, &steps))
    }

    fn keys<'a>(&'a self, node: &'a Node, path: &[Step<'_>]) -> Option<Vec<Key<'a>>> {
        let Some(first) = path.first() else { return Some(Vec::new()) };
        self.alternatives(node).into_iter().find_map(|node| {
            node.ways(path).into_iter().find_map(|(at, rest)| {
                let key = match (&node.form, first) {
                    (Form::List { .. }, Step::Item(index)) => Key::Item(*index),
                    (Form::Map { .. }, _) if at == 1 => Key::Entry,
                    (Form::Tuple(_), _) => Key::Member(at),
                    (Form::Object(object), _) if object.props[at].role != Role::Spliced => {
                        Key::Name(&object.props[at].name)
                    }
                    _ => return None,
                };
                Some([vec![key], self.keys(node.children()[at], rest)?].concat())
            })
        })
    }
}
