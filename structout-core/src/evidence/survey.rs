//! What an answer's values say of where its records are, before any has a place.

use std::collections::{HashMap, HashSet};

use crate::source::Sources;
use crate::tree::{Quoting, Tree, Value};

/// A shorter value, like a grade from 1 to 5, is in most texts by chance, unless its field has many such.
const LEAST_BYTES: usize = 3;
const MANY_VALUES: usize = 6;
/// A field is copied if at most one in so many of its values is not in the sources.
const REWORDED: usize = 5;

#[derive(Default)]
pub(super) struct Survey {
    /// How often the answer has each value.
    pub(super) uses: HashMap<(Quoting, String), usize>,
    /// By a field's name, its values that are not `quoted`.
    fields: HashMap<String, Field>,
}

#[derive(Default)]
struct Field {
    count: usize,
    not_found: usize,
    distinct: HashSet<String>,
}

impl Tree {
    /// What a source is searched for, if this is a text or a number.
    pub fn sought(&self) -> Option<(Quoting, String)> {
        match &self.value {
            Value::Text(text) => Some((self.quoting?, text.clone())),
            Value::Number(number) => Some((self.quoting?, number.to_string())),
            _ => None,
        }
    }
}

impl Survey {
    pub(super) fn count(&mut self, tree: &Tree, field: &str, sources: &Sources) {
        if let Some((quoting, value)) = tree.sought() {
            if !tree.is_quoted {
                let field = self.fields.entry(field.to_owned()).or_default();
                field.count += 1;
                field.not_found += usize::from(sources.find(quoting, &value).is_empty());
                field.distinct.insert(value.clone());
            }
            *self.uses.entry((quoting, value)).or_default() += 1;
        }
        match &tree.value {
            Value::Object(members) => members
                .iter()
                .for_each(|(name, member)| self.count(member, name, sources)),
            _ => tree
                .parts()
                .for_each(|part| self.count(part, field, sources)),
        }
    }

    /// Whether a value that is not `quoted` was taken from the sources all the same, and is not there by chance.
    pub(super) fn is_copied(&self, field: &str, value: &str) -> bool {
        self.fields.get(field).is_some_and(|field| {
            field.not_found * REWORDED <= field.count
                && (value.len() >= LEAST_BYTES || field.distinct.len() >= MANY_VALUES)
        })
    }
}
