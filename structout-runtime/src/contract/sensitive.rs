//! What may be quoted from a reply to a type that has a sensitive field.

use std::collections::HashSet;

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
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl ShownKeys {
    pub(crate) fn show<'k>(&self, key: &'k str) -> &'k str {
        if self.0.as_ref().is_none_or(|known| known.contains(&letters(key))) { key } else { REDACTED }
    }
}

impl Contract {
    /// The type's own names if it has a sensitive field, and otherwise every key.
    pub(crate) fn shown_keys(&self) -> ShownKeys {
        if !self.has_sensitive {
            return ShownKeys(None);
        }
        let own = self.field_names().into_iter().chain(["key", "value", "items"]).map(letters);
        ShownKeys(Some(own.chain((0..MAX_TUPLE).map(tuple_key)).collect()))
    }

    pub(crate) fn holds_sensitive(&self, node: &Node) -> bool {
        fn is_marked(node: &Node) -> bool {
            node.sensitive || node.children().into_iter().any(is_marked)
        }
        let reached = || self.defs.iter().zip(self.reachable(node, |_| true));
        self.has_sensitive
            && (is_marked(node) || reached().any(|(def, is_reached)| is_reached && is_marked(&def.node)))
    }
}
