//! What may be quoted from a reply to a type that has a sensitive field.

use std::collections::BTreeSet;
use std::collections::HashSet;

use super::Form;
use super::narrow::children_mut;
use super::{Contract, Node};
use crate::path::tuple_key;
use crate::tree::REDACTED;

/// How many of a tuple's members are shown by name.
const MAX_TUPLE: usize = 16;

/// The keys that a path may show. Any other may belong to a sensitive map, or be a value in a key's place.
#[derive(Clone, Default)]
pub(crate) struct ShownKeys(Option<HashSet<String>>);

/// What is left of a name in any letter case, and with any separators.
fn letters(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

impl ShownKeys {
    pub fn show<'k>(&self, key: &'k str) -> &'k str {
        if self
            .0
            .as_ref()
            .is_none_or(|known| known.contains(&letters(key)))
        {
            key
        } else {
            REDACTED
        }
    }
}

impl Contract {
    /// The type's own names if it has a sensitive field, and otherwise every key.
    pub(crate) fn shown_keys(&self) -> ShownKeys {
        if !self.has_sensitive {
            return ShownKeys(None);
        }
        let own = self
            .field_names()
            .into_iter()
            .chain(["key", "value", "items"])
            .map(letters);
        ShownKeys(Some(own.chain((0..MAX_TUPLE).map(tuple_key)).collect()))
    }

    /// Returns true if the node or its items are sensitive, rather than some of its fields.
    pub fn is_marked_sensitive(&self, node: &Node) -> bool {
        let mut open = vec![node];
        let mut entered = HashSet::new();
        while let Some(node) = open.pop() {
            match &node.form {
                _ if node.sensitive => return true,
                Form::Object(_) => {}
                Form::Ref(def) => open.extend(entered.insert(def).then(|| &self.defs[*def].node)),
                _ => open.extend(node.children()),
            }
        }
        false
    }

    /// Returns the names of the sensitive fields, at any depth. The empty name stands for the whole value.
    pub fn sensitive_names(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::from_iter(self.is_marked_sensitive(&self.root).then(String::new));
        let mut open: Vec<_> = self
            .defs
            .iter()
            .map(|def| &def.node)
            .chain([&self.root])
            .collect();
        while let Some(node) = open.pop() {
            if let Form::Object(object) = &node.form {
                let marked = object
                    .props
                    .iter()
                    .filter(|prop| self.is_marked_sensitive(&prop.node));
                names.extend(marked.map(|prop| prop.name.to_string()));
            }
            open.extend(node.children());
        }
        names
    }

    /// Makes every field of these [names](Self::sensitive_names) sensitive.
    pub fn mark_sensitive(&mut self, names: &BTreeSet<String>) {
        self.has_sensitive |= !names.is_empty();
        self.root.sensitive |= names.contains("");

        let defs = std::sync::Arc::make_mut(&mut self.defs)
            .iter_mut()
            .map(|def| &mut def.node);
        let mut open: Vec<_> = defs.chain([&mut self.root]).collect();
        while let Some(node) = open.pop() {
            if let Form::Object(object) = &mut node.form {
                object
                    .props
                    .iter_mut()
                    .for_each(|prop| prop.node.sensitive |= names.contains(&*prop.name));
            }
            open.extend(children_mut(node));
        }
    }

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
