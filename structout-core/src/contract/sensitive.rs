//! Finds and marks a contract's sensitive fields, and decides which keys of a reply may be shown.
//!
//! A contract describes a type as it looks in JSON, and a node is one position in it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Contract, Form, LIST_WRAPPER, Node, VALUE_WRAPPER};
use crate::path::tuple_key;
use crate::reader::ShownKeys;

/// The number of tuple member names, from `item1`, that count as known keys.
const MAX_TUPLE_KEYS: usize = 16;

impl Contract {
    /// Returns the keys that may be shown: only the type's own names if it has a sensitive field,
    /// and otherwise every key. A key that the model made up could hold a sensitive value.
    pub(crate) fn shown_keys(&self) -> ShownKeys {
        if !self.has_sensitive {
            return ShownKeys::default();
        }
        let tuple_keys: Vec<_> = (0..MAX_TUPLE_KEYS).map(tuple_key).collect();
        let entry_keys = ["key", "value"];
        let own = self
            .field_names()
            .into_iter()
            .chain(entry_keys)
            .chain([LIST_WRAPPER, VALUE_WRAPPER]);
        ShownKeys::only(own.chain(tuple_keys.iter().map(String::as_str)))
    }

    /// Returns true if the node or its items are sensitive, rather than some of its fields.
    pub fn is_marked_sensitive(&self, node: &Node) -> bool {
        let mut pending = vec![node];
        let mut entered = HashSet::new();
        while let Some(node) = pending.pop() {
            match &node.form {
                _ if node.sensitive => return true,
                Form::Object(_) => {}
                Form::Ref(def) => {
                    pending.extend(entered.insert(def).then(|| &self.defs[*def].node))
                }
                _ => pending.extend(node.children()),
            }
        }
        false
    }

    /// Returns the names of the sensitive fields, at any depth. The empty name stands for the whole
    /// value. A bundle stores them beside its exported JSON Schema, which cannot say `sensitive`.
    pub fn sensitive_names(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::from_iter(self.is_marked_sensitive(&self.root).then(String::new));
        for prop in self.nodes().flat_map(Node::props) {
            if self.is_marked_sensitive(&prop.node) {
                names.insert(prop.name.to_string());
            }
        }
        names
    }

    /// Makes every field of these [names](Self::sensitive_names) sensitive, in a contract that was
    /// imported from a bundle's schema.
    pub fn mark_sensitive(&mut self, names: &BTreeSet<String>) {
        self.has_sensitive |= !names.is_empty();
        self.root.sensitive |= names.contains("");

        let defs = Arc::make_mut(&mut self.defs)
            .iter_mut()
            .map(|def| &mut def.node);
        let mut pending: Vec<_> = defs.chain([&mut self.root]).collect();
        while let Some(node) = pending.pop() {
            if let Form::Object(object) = &mut node.form {
                for prop in &mut object.props {
                    prop.node.sensitive |= names.contains(&*prop.name);
                }
            }
            pending.extend(node.children_mut());
        }
    }

    /// Returns true if the node, or anything at any depth inside it, is sensitive.
    pub fn holds_sensitive(&self, node: &Node) -> bool {
        fn is_marked(node: &Node) -> bool {
            node.sensitive || node.children().into_iter().any(is_marked)
        }
        let reached = || self.defs.iter().zip(self.reachable(node, |_| true));
        self.has_sensitive
            && (is_marked(node)
                || reached().any(|(def, is_reached)| is_reached && is_marked(&def.node)))
    }
}
