//! A contract for some parts of an answer, to ask for just those.

use std::collections::HashSet;

use super::{Contract, Form, Node, Object, Prop};

/// Providers take a field's name of up to 64 characters.
const LONGEST_KEY: usize = 50;

impl Contract {
    /// An object with a field for each part, in order. A field's name is `prefix` and then the part's path, so that a
    /// whole answer is not taken for it.
    pub fn of_parts(&self, prefix: &str, parts: Vec<(&str, Node)>) -> Self {
        let mut keys = HashSet::new();
        let props = parts.into_iter().enumerate().map(|(at, (path, node))| {
            let words = path
                .split(|c: char| !c.is_ascii_alphanumeric())
                .filter(|word| !word.is_empty());
            let mut key = std::iter::once(prefix)
                .chain(words)
                .collect::<Vec<_>>()
                .join("_");
            key.truncate(LONGEST_KEY);
            while !keys.insert(key.replace('_', "").to_lowercase()) {
                key = format!("{key}_{at}");
            }
            Prop::new(key, node)
        });
        self.part(
            Form::Object(Object {
                props: props.collect(),
                deny_unknown: false,
            })
            .into(),
        )
    }

    /// The names of the fields of a contract for parts.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let props = if let Form::Object(object) = &self.root.form {
            &object.props[..]
        } else {
            &[]
        };
        props.iter().map(|prop| &*prop.name)
    }

    /// The node, or null.
    pub fn nullable(&self, mut node: Node) -> Node {
        if matches!(self.resolve(&node).form, Form::Nullable(_) | Form::Null) {
            return node;
        }
        let docs = std::mem::take(&mut node.docs);
        Node::from(Form::Nullable(Box::new(node))).documented(&docs)
    }
}
